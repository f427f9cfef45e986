"""What the UDF does with a chunk. A worker has only the archive and the openEO client's dependencies."""

from collections.abc import Hashable, Mapping
from functools import lru_cache
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from shrug_cube.bands.conversion import Stored
from shrug_cube.bands.layout import split, standardise
from shrug_cube.bands.matching import match, select, to_reflectance
from shrug_cube.bands.names import identify
from shrug_cube.bands.sensors import find_sensor
from shrug_cube.core.layers import LAYERS
from shrug_cube.core.tiling import spread
from shrug_cube.errors import BandError, InputError
from shrug_cube.grids.axes import flips, ground_size
from shrug_cube.model import onnx_runtime as onnx_runtime  # Fail where the UDF can blame the archive.
from shrug_cube.model.model import Model
from shrug_cube.model.settings import Settings
from shrug_cube.openeo.context import Context as Context
from shrug_cube.openeo.models import find
from shrug_cube.openeo.periods import spectra_of

_STANDARD = ("time", "y", "x")
_NOWHERE = xr.Dataset()


def score_chunk(chunk: xr.DataArray, context: Any, proj: Mapping[str, Any] | None) -> xr.DataArray:
    """Float32 layers as bands, with the dimensions of ``chunk``. The rim holds each layer's no-data value."""
    asked = Context.read(context)
    model = find(asked.model, asked.checksum)
    cube, dims, bands = _standardise(chunk)
    if chunk.chunks and not asked.overlap:
        values, attrs = _lazily(cube, model, asked)
    else:
        values, attrs = _at_once(cube, model, asked, _pixel_size(cube, proj)), chunk.attrs
    layers = xr.Variable((bands, *dims), values, attrs).transpose(*chunk.dims)

    # Indexes are slow to build, so they are reused.
    names = _labels(bands, tuple(asked.layers))
    place = {name: coord for name, coord in chunk.coords.variables.items() if bands not in coord.dims}
    indexes = {name: index for name, index in chunk.xindexes.items() if name in place}
    return xr.DataArray(layers, xr.Coordinates(place | dict(names.variables), indexes | dict(names.xindexes)))


@lru_cache
def _labels(dim: Hashable, names: tuple[str, ...]) -> xr.Coordinates:
    return xr.Coordinates({dim: list(names)})


def _standardise(chunk: xr.DataArray) -> tuple[xr.Dataset, list[Hashable], Hashable]:
    """The chunk under our names, its own names for ``[time,] y, x``, and its band dimension."""
    if "dim_0" in chunk.dims:
        raise InputError(
            "The UDF got a cube whose dimensions have no names or labels, as apply and apply_dimension "
            "may give. Run it with sc.openeo.score, apply_neighborhood or a plain run_udf."
        )
    cube = standardise(chunk)
    (variable,) = cube.data_vars.values()
    own = dict(zip(variable.dims, chunk.dims, strict=True))
    if len(others := own.keys() - _STANDARD) != 1:
        raise BandError(
            f"The UDF needs one dimension of bands besides time, y and x, but the cube has {chunk.dims}. "
            "Load it with all of the model's bands, and reduce any other dimension."
        )
    return cube, [own[dim] for dim in _STANDARD if dim in own], own[others.pop()]


def _pixel_size(cube: xr.Dataset, proj: Mapping[str, Any] | None) -> float | None:
    if "spatial_ref" in cube.coords:
        crs = cube.variables["spatial_ref"].attrs["crs_wkt"]
    elif proj and proj.get("EPSG"):
        crs = f"EPSG:{proj['EPSG']}"
    else:
        return None
    labels = [cube.variables[dim].values for dim in "xy" if dim in cube.coords]
    return ground_size(crs, *labels) if len(labels) == 2 else None


def _reflectance(cube: xr.Dataset, model: Model, asked: Context) -> xr.Dataset:
    """What ``match`` and ``select`` give, without the coordinates, which are slow to carry."""
    labels, layers = split(cube)
    naming = identify(labels, asked.bands, find_sensor(asked.sensor) if asked.sensor else None)
    stored = Stored.pick(_NOWHERE, dict(enumerate(layers)), naming)
    return select(to_reflectance(stored, naming.sensor, asked.scale, asked.offset, {}), model.bands)


def _at_once(cube: xr.Dataset, model: Model, asked: Context, resolution: float | None) -> NDArray:
    """``(layer, [time,] y, x)``, scored one date at a time."""
    matched, turns = _reflectance(cube, model, asked), flips(cube)
    upright: Any = (..., *(turns.get(dim, slice(None)) for dim in "yx"))
    planes = {name: matched.variables[name].values[upright] for name in matched}
    shape = planes[model.bands[0]].shape
    rim = asked.overlap if min(shape[-2:]) > 2 * asked.overlap else 0  # So small a chunk cannot have one.
    height, width = (size - 2 * rim for size in shape[-2:])
    core = np.s_[rim : rim + height, rim : rim + width]
    settings = Settings(_scored(asked), asked.max_risk, resolution, rim)

    out = np.empty((len(asked.layers), *shape), np.float32)
    for date in np.ndindex(shape[:-2]):
        scored = settings(model, [plane[date] for plane in planes.values()])
        for name, layer in zip(asked.layers, out[upright], strict=True):
            if name not in LAYERS:
                layer[date] = planes[spectra_of(model)[name]][date]
                continue
            layer[date] = LAYERS[name].fill
            values = scored[name]
            if LAYERS[name].per_tile and values.size > 1:
                values = spread(values, height, width)
            layer[date][core] = values
    return out


def _lazily(cube: xr.Dataset, model: Model, asked: Context) -> tuple[Any, dict[Hashable, Any]]:
    """Local processing hands over the whole cube on dask, which may not fit in memory. Attributes survive it."""
    from shrug_cube.operators.scoring import score

    matched = match(cube, bands=asked.bands, sensor=asked.sensor, scale=asked.scale, offset=asked.offset)
    matched = select(matched, model.bands)
    result = score(matched, model, layers=_scored(asked), max_risk=asked.max_risk)
    result = result.assign({role: matched[band] for role, band in spectra_of(model).items()})
    attrs = {key: value for key, value in result.attrs.items() if key not in ("sensor", "band_names")}
    return result[list(asked.layers)].astype(np.float32).to_dataarray().data, attrs


def _scored(asked: Context) -> tuple[str, ...]:
    return tuple(name for name in asked.layers if name in LAYERS)
