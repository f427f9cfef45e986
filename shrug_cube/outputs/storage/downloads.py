"""A result as an openEO back end delivers it: all float32, NaN for no data, and none of our attributes."""

import re
from collections.abc import Sequence
from functools import partial
from numbers import Number
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import rioxarray
import xarray as xr
from numpy.typing import NDArray
from rasterio.errors import RasterioError

from shrug_cube.bands.layout import grid_coords, split, standardise
from shrug_cube.core.tiling import CHUNK, CORE
from shrug_cube.errors import OutputError
from shrug_cube.grids.axes import north_up
from shrug_cube.model.model import Model
from shrug_cube.model.settings import Settings
from shrug_cube.openeo import periods
from shrug_cube.operators.scoring import AnyModel
from shrug_cube.outputs.storage.rasters import KNOWN_LAYERS

NO_GUARANTEE = "These files do not name their model, so no guarantee is stated for them."

_DATE = re.compile(r"(\d{4}-\d\d-\d\d)(?:T(\d\d)\D?(\d\d)\D?(\d\d))?")
_TILE_WITNESSES = (
    "embedding_distance",
    "input_distance",
    *(k for k, v in KNOWN_LAYERS.items() if v.per_tile),
)


def open_download(
    source: list[Path] | xr.Dataset | xr.DataArray, origin: object, model: AnyModel | None, max_risk: float
) -> xr.Dataset:
    """The result in GeoTIFFs or a cube. Only enough is read to find where tiles start."""
    if isinstance(source, list):
        source = _open_geotiffs(source)
    attrs: dict[str, Any] = {"guarantee": NO_GUARANTEE}
    if "model_checksum" in source.attrs:
        attrs = {key: value for key, value in source.attrs.items() if isinstance(value, str | Number)}
    elif model is not None:
        attrs = Settings(max_risk=max_risk).attrs(Model.load(model))
    floats, restore = _layers(source, origin), partial(_restore, attrs=attrs, origin=origin)
    return periods.before_and_after(floats, restore) if periods.is_pair(floats) else restore(floats)


def _restore(floats: xr.Dataset, attrs: dict[str, Any], origin: object) -> xr.Dataset:
    layers = {}
    for name, values in floats.items():
        if layer := KNOWN_LAYERS.get(str(name)):
            filled = values.variable if layer.dtype == "float32" else values.variable.fillna(int(layer.fill))
            layers[name] = xr.Variable(values.dims, filled.astype(layer.dtype).data, layer.attrs)
    return xr.Dataset(layers, floats.coords, attrs | _tile_origin(north_up(floats), origin))


def _open_geotiffs(paths: Sequence[Path]) -> xr.Dataset:
    """GeoTIFFs whose band descriptions name layers, one for each date, which is in its name."""
    scenes, dates = [], [_date(path) for path in paths]
    for path in paths:
        try:
            stack = rioxarray.open_rasterio(
                path, masked=True, lock=False, chunks={"band": -1, "y": CHUNK, "x": CHUNK}
            )
        except RasterioError as error:
            raise OutputError(f"Cannot read {path}: {error} Download it again.") from error
        assert isinstance(stack, xr.DataArray)
        scenes.append(_layers(stack, path))
    if dates == [None]:
        return scenes[0]
    if None in dates or len(set(dates)) < len(dates):
        raise OutputError(
            f"The GeoTIFFs in {paths[0].parent} are not one for each date, named like openEO_2023-07-01Z.tif. "
            "Name the one file to open."
        )
    for path, scene in zip(paths, scenes, strict=True):
        if set(scene) != set(scenes[0]) or not scene.coords.equals(scenes[0].coords):
            raise OutputError(
                f"{path} has another grid or other layers than {paths[0]}. Open each by itself."
            )
    times, order = pd.DatetimeIndex(dates, name="time").sort_values(return_indexer=True)
    return xr.concat([scenes[i] for i in order], times, data_vars="all", coords="minimal", compat="override")


def _date(path: Path) -> pd.Timestamp | None:
    found = _DATE.search(path.stem)
    date = found and pd.to_datetime("{}T{}:{}:{}".format(*found.groups("00")), errors="coerce")
    return None if pd.isna(date) else date


def _layers(download: xr.Dataset | xr.DataArray, origin: object) -> xr.Dataset:
    """A variable for each band or variable that is named as a layer."""
    download = standardise(download)
    labels, variables = split(download)
    wanted = KNOWN_LAYERS.keys() | periods.CARRIED
    layers = {name: values for name, values in zip(labels, variables, strict=True) if name in wanted}
    if not layers.keys() - {"quality", *periods.SPECTRA}:
        names = ", ".join(map(str, labels))
        raise OutputError(
            f"{origin} is not a result: it holds {names}, where a result has layers such as mask and risk. "
            "Imagery opens with sc.load."
        )
    return xr.Dataset(layers, grid_coords(download))


def _tile_origin(upright: xr.Dataset, origin: object) -> dict[str, float]:
    """The centre of the first tile's north-west pixel, which may lie outside the download."""
    witness = next((upright[name].variable for name in _TILE_WITNESSES if name in upright), None)
    starts = (0, 0) if witness is None else _tile_starts(witness, origin)
    out = {}
    for dim, start in zip("yx", starts, strict=True):
        if dim in upright.coords:
            labels = upright[dim].values.astype(float)
            step = (labels[-1] - labels[0]) / max(len(labels) - 1, 1)
            out[f"tile_origin_{dim}"] = float(labels[0] - (-start % CORE) * step)
    return out


def _tile_starts(witness: xr.Variable, origin: object) -> tuple[int, int]:
    """A row and a column at which tiles start: a per-tile layer changes its value nowhere else."""
    values = witness.data if witness.ndim == 3 else witness.data[None]
    borders: list[set[int]] = [set(), set()]
    first_seen = list(values.shape[1:])
    for date, *chunk in np.ndindex(len(values), *(-(-size // CHUNK) for size in values.shape[1:])):
        top, left = corner = np.multiply(chunk, CHUNK)
        block: NDArray = np.asarray(values[date, top : top + CHUNK + 1, left : left + CHUNK + 1], float)
        for axis in (0, 1):
            steps = np.flatnonzero((np.abs(np.diff(block, axis=axis)) > 0).any(1 - axis)) + 1
            borders[axis] |= set(((steps + corner[axis]) % CORE).tolist())
            seen = np.flatnonzero(np.isfinite(block).any(1 - axis)) + corner[axis]
            first_seen[axis] = int(seen.min(initial=first_seen[axis]))
        if all(borders):
            break
    if max(map(len, borders)) > 1:
        raise OutputError(
            f"The tiles of {origin} are not {CORE} pixels apart, so it was resampled or merged after scoring. "
            "Download it on the grid that it was scored on."
        )
    # With no border along an axis, the data lie within one tile, which may as well start with them.
    fallback = [first % size for first, size in zip(first_seen, values.shape[1:], strict=True)]
    row, col = (min(found, default=first) for found, first in zip(borders, fallback, strict=True))
    return row, col
