"""A folder of COGs as a lazy result."""

import warnings
from pathlib import Path
from threading import Lock

import dask.array as da
import numpy as np
import rasterio
import xarray as xr
from dask.base import tokenize
from numpy.typing import NDArray
from rasterio.errors import NotGeoreferencedWarning, RasterioError

from shrug_cube.core.tiling import CHUNK
from shrug_cube.errors import OutputError
from shrug_cube.grids.axes import flips
from shrug_cube.operators.chunks import ground_of
from shrug_cube.outputs.storage.manifest import Manifest
from shrug_cube.outputs.storage.rasters import scene_names

_QUIET = Lock()  # Warning filters belong to the whole process.


def open_folder(folder: Path, manifest: Manifest) -> xr.Dataset:
    """The result that ``manifest`` describes, in chunks of whole tiles."""
    blank = manifest.dataset()
    ground, scenes, flipped = ground_of(blank), scene_names(blank), flips(blank)
    chunks = ((1,) * len(scenes), *(tuple(np.diff(ground.edges(axis, CHUNK)).tolist()) for axis in (0, 1)))
    layers = {}
    for name, layer in blank.items():
        paths = [folder.resolve() / scene / f"{name}.tif" for scene in scenes]
        reader = _Reader(paths, layer.dtype)
        array = da.map_blocks(
            reader,
            chunks=chunks,
            meta=np.empty((0, 0, 0), layer.dtype),
            name=f"read-{name}-{tokenize(paths, reader.stamps, chunks)}",
        )
        variable = xr.Variable(("time", "y", "x"), array, layer.attrs).isel(flipped)
        layers[name] = variable.isel({} if "time" in layer.dims else {"time": 0}).transpose(
            *map(str, layer.dims)
        )
    return xr.Dataset(layers, blank.coords, blank.attrs)


def _stamp(path: Path) -> tuple[int, int]:
    try:
        status = path.stat()
    except FileNotFoundError:
        raise OutputError(
            f"{path} is missing. Copy the whole folder, or score again with --overwrite."
        ) from None
    return status.st_size, status.st_mtime_ns


class _Reader:
    """Opens a file for each block: no handle is shared between threads, and GDAL's cache stays empty."""

    def __init__(self, paths: list[Path], dtype: np.dtype) -> None:
        self.paths, self.dtype, self.stamps = paths, dtype, list(map(_stamp, paths))

    def __call__(self, block_info: dict) -> NDArray:
        (scene, _), rows, cols = block_info[None]["array-location"]
        path = self.paths[scene]
        if _stamp(path) != self.stamps[scene]:
            raise OutputError(f"{path} has been replaced since it was opened. Open the result again.")
        try:
            with rasterio.Env(GDAL_DISABLE_READDIR_ON_OPEN="EMPTY_DIR"):
                # The manifest has the grid, and GDAL takes longer to look up a CRS than to read a block.
                with _QUIET, warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning):
                    file = rasterio.open(path, driver="GTiff", sharing=False, georef_sources="NONE")
                with file:
                    return file.read(window=(rows, cols)).astype(self.dtype, copy=False)
        except RasterioError as error:
            raise OutputError(
                f"Cannot read {path}: it is damaged. Copy it again, or score again with --overwrite."
            ) from error
