"""The scoring function as lazy operators on a cube."""

import json
from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from typing import Any

import dask.array as da
import numpy as np
import xarray as xr
from dask.delayed import Delayed
from dask.task_spec import DataNode
from numpy.typing import NDArray

from shrug_cube.bands.matching import match, select
from shrug_cube.core.layers import CHANGE_LAYERS, LAYERS, Quality
from shrug_cube.core.risk_control import MAX_RISK
from shrug_cube.core.signals import OOD_SIGNALS
from shrug_cube.core.tiling import CORE, MARGIN, spread, tile_count
from shrug_cube.core.uncertainty import MEASURES
from shrug_cube.errors import InputError, RadiometryError
from shrug_cube.grids.axes import flips, north_up, pixel_size
from shrug_cube.model.model import Model
from shrug_cube.model.settings import Settings, choose_layers
from shrug_cube.operators.blocks import map_blocks

AnyCube = xr.Dataset | xr.DataArray
AnyModel = str | PathLike[str] | Model


def score(
    cube: AnyCube,
    model: AnyModel,
    *,
    bands: Sequence[str] | Mapping[Any, Any] | None = None,
    sensor: str | None = None,
    scale: float | None = None,
    offset: float | None = None,
    layers: str | Iterable[str] | None = None,
    max_risk: float = MAX_RISK,
    before: AnyCube | None = None,
    exclude: Any = None,
    device: str = "cpu",
) -> xr.Dataset:
    """A lazy Dataset of ``([time,] y, x)`` layers on the cube's grid: the map, and whether to trust it.

    Args:
        cube: Imagery, matched or not.
        model: A built-in name, a path or a ``Model``.
        bands: The cube's band names in order, or a mapping, where its own names do not say.
        sensor: Which sensor's band names these are, such as ``"landsat-8"``.
        scale: With ``offset``, reflectance = value * scale + offset.
        offset: See ``scale``.
        layers: The layers to keep; all by default.
        max_risk: The failure rate allowed among accepted tiles.
        before: Imagery from before the event, which adds ``change``. Unless it is already matched, it
            is read with the same ``bands``, ``sensor``, ``scale`` and ``offset``.
        exclude: Permanent water or an old perimeter, as polygons or a raster. It adds ``change`` too.
        device: ``"cpu"``, or ``"cuda"`` with the ``train`` extra.
    """
    model = Model.load(model)
    reading = {"bands": bands, "sensor": sensor, "scale": scale, "offset": offset}
    cube = _matched(cube, model, reading)
    if before is None and exclude is None:
        return _result(cube, model, layers=choose_layers(layers), max_risk=max_risk, device=device)

    from shrug_cube.operators.change import compare

    after, earlier = _result(cube, model, max_risk=max_risk, device=device), None
    if before is not None:
        if not isinstance(before, AnyCube):
            raise InputError(
                f"before= takes a cube, not {type(before).__name__}. Open it with sc.load first."
            )
        before = _matched(before, model, {} if "band_schema" in before.attrs else reading)
        earlier = _result(before, model, max_risk=max_risk, device=device)
    result = compare(after, earlier, exclude=exclude, after_cube=cube, before_cube=before)
    known = {name: layer for name, layer in (LAYERS | CHANGE_LAYERS).items() if name in result}
    return result if layers is None else result[list(choose_layers(layers, known))]


def predict(cube: AnyCube, model: AnyModel, *, device: str = "cpu", **reading: Any) -> xr.Dataset:
    """The map and its pixel uncertainty alone: no tile is judged, so none is withheld.

    ``reading`` is ``bands``, ``sensor``, ``scale`` and ``offset``, as for ``score``.
    """
    model = Model.load(model)
    layers = ("mask", "quality", *MEASURES)
    return _result(_matched(cube, model, reading), model, layers=layers, withhold=False, device=device)


def ood(cube: AnyCube, model: AnyModel, *, device: str = "cpu", **reading: Any) -> xr.Dataset:
    """How strange each tile is, in its spectra and in its embedding. Arguments as for ``predict``."""
    model = Model.load(model)
    return _result(_matched(cube, model, reading), model, layers=OOD_SIGNALS, device=device)


def embed(cube: AnyCube, model: AnyModel, *, device: str = "cpu", **reading: Any) -> xr.Dataset:
    """``embedding``, of dimensions ``([time,] y, x, feature)``: the mean token of each tile's valid pixels.

    ``y`` and ``x`` are the centres of the tiles. Arguments as for ``predict``.
    """
    model = Model.load(model)
    matched = _matched(cube, model, reading)
    upright = north_up(matched)
    blocks = _blocks(upright, model, Settings(("embedding",), overlap=MARGIN, device=device))
    dates, *sides = blocks.chunks
    chunks = (
        dates,
        *(tuple(map(tile_count, sizes)) for sizes in sides),
        (len(model.judge.reference.embeddings.mean),),
    )
    values = blocks.map_blocks(_embedding, chunks=chunks, new_axis=3, meta=np.empty((0,) * 4, np.float32))
    coords = {name: coord for name, coord in upright.coords.items() if not {"y", "x"} & set(coord.dims)}
    for dim in upright.coords.keys() & {"y", "x"}:
        labels = upright[dim].values
        coords[dim] = (
            dim,
            [labels[i : i + CORE].mean() for i in range(0, len(labels), CORE)],
            upright[dim].attrs,
        )
    if "spatial_ref" in coords:
        coords["spatial_ref"] = coords["spatial_ref"].copy()
        coords["spatial_ref"].attrs.pop("GeoTransform", None)
    embedding = xr.Variable(("time", "y", "x", "feature"), values, {"long_name": "mean encoder token"})
    out = xr.Dataset({"embedding": embedding if "time" in upright.dims else embedding[0]}, coords)
    return out.isel(flips(matched)).assign_attrs(
        matched.attrs, model=model.name, model_checksum=model.checksum
    )


def _matched(cube: AnyCube, model: Model, reading: Mapping[str, Any]) -> xr.Dataset:
    """The model's bands. A model of unscaled values takes them as they are stored."""
    if model.manifest.unit is None:
        return select(match(cube, **reading), model.bands)
    if reading.get("scale") is None and "band_schema" not in cube.attrs:
        reading = {**reading, "scale": 1, "offset": 0}
    matched = match(cube, **reading)
    if json.loads(matched.attrs.get("radiometry", "{}")).get("scale", 1) != 1:
        raise RadiometryError(
            f"The model {model.name!r} was fitted on values as they are stored, but these were scaled to "
            "reflectance. Load them with scale=1 and offset=0."
        )
    return select(matched, model.bands)


def _blocks(cube: xr.Dataset, model: Model, settings: Settings) -> da.Array:
    """One task per block of the north-up ``cube``, each giving a dict of layers."""
    model.thresholds.at(settings.max_risk)
    if not all(cube.sizes.values()):
        raise InputError(
            f"The cube is empty: its sizes are {dict(cube.sizes)}. Check the slice that made it."
        )
    fills = dict.fromkeys(model.bands, np.nan) | (
        {"quality": Quality.NO_DATA.value} if "quality" in cube else {}
    )
    cube = cube[list(fills)]
    cube = cube if "time" in cube.dims else cube.drop_vars("time", errors="ignore").expand_dims("time")
    variables = (cube[name].variable.set_dims(dict(cube.sizes)).transpose("time", "y", "x") for name in fills)
    arrays = [v.data if v.chunks else da.from_array(v.values, chunks=-1, name=False) for v in variables]
    key = f"model-{model.checksum}"
    return map_blocks(settings, Delayed(key, {key: DataNode(key, model)}), arrays, list(fills.values()))


def _result(matched: xr.Dataset, model: Model, **choices: Any) -> xr.Dataset:
    cube = north_up(matched)
    settings = Settings(resolution=pixel_size(cube), overlap=MARGIN, **choices)
    blocks = _blocks(cube, model, settings)
    variables = {}
    for name in settings.layers:
        layer = LAYERS[name]
        values = blocks.map_blocks(
            _layer, name, meta=np.empty((0, 0, 0), layer.dtype), name=f"{name}-{blocks.name}"
        )
        encoding = {"grid_mapping": "spatial_ref"} if "spatial_ref" in cube.coords else {}
        dated = xr.Variable(("time", "y", "x"), values, layer.attrs, encoding)
        variables[name] = dated if "time" in cube.dims else dated[0]
    origin = {f"tile_origin_{dim}": float(cube[dim].values[0]) for dim in ("x", "y") if dim in cube.coords}
    attrs = (
        {key: value for key, value in cube.attrs.items() if key != "band_schema"}
        | settings.attrs(model)
        | origin
    )
    return xr.Dataset(variables, cube.coords, attrs).isel(flips(matched))


def _layer(block: Mapping[str, Any], name: str) -> NDArray:
    return (spread(block[name], *block["shape"]) if LAYERS[name].per_tile else block[name])[None]


def _embedding(block: Mapping[str, NDArray]) -> NDArray:
    return block["embedding"][None]
