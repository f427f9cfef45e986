"""Ground where the event is known to be old: permanent water, or an earlier fire's perimeter."""

from os import PathLike
from pathlib import Path
from typing import Any

import dask.array as da
import numpy as np
import rioxarray
import xarray as xr
from numpy.typing import NDArray
from rasterio.errors import RasterioIOError

from shrug_cube.core.tiling import CHUNK
from shrug_cube.errors import InputError, SourceError
from shrug_cube.grids.ground import Ground
from shrug_cube.operators.chunks import chunked, ground_of
from shrug_cube.sources.align import align, check_overlap
from shrug_cube.sources.vectors import rasterize, read_vectors

_RASTERS = (".tif", ".tiff", ".vrt", ".jp2", ".img", ".nc")
_WHAT = "The layer to exclude"


def read_exclusion(source: Any, result: xr.Dataset, ground: Ground) -> tuple[da.Array, xr.DataArray]:
    """A boolean ``(1, y, x)`` layer on ``ground`` from polygons or a raster of 0 and 1, and that raster."""
    raster = _raster(source, result)
    own = ground_of(raster.to_dataset(name="inside"))
    check_overlap(own, ground, _WHAT)
    values = chunked(raster.to_dataset(name="inside"), ["inside"], own)["inside"]
    inside = values.map_blocks(_ones, raster.rio.nodata, meta=np.empty((0, 0, 0), np.uint8))
    return align(inside, 0, own, ground, _WHAT) > 0, raster


def _raster(source: Any, result: xr.Dataset) -> xr.DataArray:
    plane = result["mask"].isel(time=0, missing_dims="ignore").transpose("y", "x")
    if isinstance(source, str | PathLike) and Path(source).suffix.lower() in _RASTERS:
        try:
            source = rioxarray.open_rasterio(Path(source).expanduser(), chunks={"y": CHUNK, "x": CHUNK})
        except RasterioIOError as error:
            raise SourceError(
                f"Cannot read {source} as a raster to exclude. Check the path and file."
            ) from error
    if isinstance(source, np.ndarray):
        if source.shape != (result.sizes["y"], result.sizes["x"]):
            raise InputError(f"{_WHAT} has the shape {source.shape}. A bare array must be the cube's (y, x).")
        return xr.DataArray(source, plane.coords, ("y", "x"))
    if isinstance(source, xr.Dataset) and len(source.data_vars) == 1:
        (source,) = source.data_vars.values()
    if not isinstance(source, xr.Dataset | xr.DataArray):
        return rasterize(read_vectors(source), plane.chunk(y=CHUNK, x=CHUNK))

    names = {"lat": "y", "latitude": "y", "lon": "x", "longitude": "x"}
    source = source.rename({old: new for old, new in names.items() if old in source.dims})
    source = source.squeeze([dim for dim in source.dims if dim not in ("y", "x") and source.sizes[dim] == 1])
    if isinstance(source, xr.Dataset) or set(source.dims) != {"y", "x"}:
        raise InputError(
            f"{_WHAT} must be one band on one date, with the dimensions y and x. Select it first."
        )
    return source


def _ones(values: NDArray, nodata: float | None) -> NDArray[np.uint8]:
    odd = (values != 0) & (values != 1) & (values != nodata) & ~np.isnan(values)
    if odd.any():
        raise InputError(
            f"{_WHAT} holds {values[odd][0]}, but may hold only 1 (exclude), 0 and its no-data value. "
            "Say which values count, as in exclude=occurrence >= 80."
        )
    return (values == 1).view(np.uint8)
