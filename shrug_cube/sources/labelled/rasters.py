"""Label rasters: which of their values mean what, and their pixels on an image's grid."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

import dask.array as da
import numpy as np
import pyproj
from affine import Affine
from numpy.typing import NDArray

from shrug_cube.core.tiling import CHUNK
from shrug_cube.errors import LabelError
from shrug_cube.grids.ground import Ground
from shrug_cube.sources.align import align
from shrug_cube.sources.files.lazy import lazy_array
from shrug_cube.sources.files.listing import File, reading
from shrug_cube.sources.files.rasters import Band, Reader, read_header
from shrug_cube.sources.labelled.scenes import UNLABELLED

_WHITE = 255
_ENOUGH_MASKS = 50


@dataclass(frozen=True)
class Raster:
    """The ``(band, y, x)`` values of a label raster, in NumPy or dask."""

    name: str
    values: Any
    ground: Ground
    nodata: float | None = None


def ground_of_band(band: Band) -> Ground:
    crs = pyproj.CRS(band.grid.crs.proj) if band.grid.crs else None
    on_earth = crs and (crs.is_projected or crs.is_geographic)
    return Ground(band.grid.affine, crs if on_earth else None, (band.grid.height, band.grid.width), (0, 0))


def unplaced(shape: tuple[int, ...]) -> Ground:
    return Ground(Affine.identity(), None, (shape[0], shape[1]), (0, 0))


def read_hdf5(path: Path, key: str) -> NDArray:
    import netCDF4

    with reading(path, IndexError), netCDF4.Dataset(path) as file:
        return np.asarray(file[key][:])


def pixels(bands: Sequence[Band]) -> Any:
    """The ``(band, y, x)`` values of one file: NumPy if it is small, and otherwise dask."""
    reader = Reader(tuple(bands), bands[0].grid, None)
    return reader[:, :, :] if max(reader.shape) <= CHUNK else lazy_array(reader, (-1, CHUNK, CHUNK))


def open_raster(path: Path) -> Raster:
    """The colour bands of a label file. Transparency is not a label, and hides none."""
    if path.suffix.lower() == ".h5":
        values = read_hdf5(path, "mask")
        return Raster(str(path), values[None], unplaced(values.shape))
    header = read_header(File(path))
    greyscale_with_alpha = len(header) == 2 and header[0].masked
    bands = tuple(replace(band, masked=False) for band in header[: 1 if greyscale_with_alpha else 3])
    return Raster(str(path), pixels(bands), ground_of_band(bands[0]), bands[0].nodata)


def marks_white(rasters: Iterable[Raster]) -> bool:
    """Whether 255 marks the event, as in a picture. Beside a 1, or declared as no data, it marks a gap."""
    found = False
    for raster in islice((raster for raster in rasters if (raster.values > 0).any()), _ENOUGH_MASKS):
        if raster.nodata == _WHITE or (raster.values == 1).any():
            return False
        found = found or bool((raster.values == _WHITE).any())
    return found


@dataclass(frozen=True)
class Classes:
    """``event`` holds the values that mark it. With ``strict``, the only background is 0."""

    event: Collection[float]
    strict: bool

    @classmethod
    def of(cls, event_values: Any, rasters: Iterable[Raster]) -> Classes:
        if event_values is not None:
            return cls(np.ravel(event_values).astype(float).tolist(), strict=False)
        return cls([_WHITE if marks_white(rasters) else 1], strict=True)

    def __call__(self, values: NDArray, raster_name: str, nodata: float | None) -> NDArray[np.uint8]:
        """Labels from ``(band, y, x)`` values. With one class, 0 is background even if declared as no data."""
        plane = values.max(0)
        event = np.isin(plane, list(self.event))
        missing = nodata if nodata or not self.strict else None
        gap = ~event & (~(plane >= 0) | (plane == _WHITE) | (plane == missing))
        if self.strict and (odd := ~event & ~gap & (plane != 0)).any():
            raise LabelError(
                f"{raster_name} holds the value {plane[odd][0]:g}. Labels are 1 (or 255 throughout) for the event, "
                "0 for background, and -1 or the no-data value for neither. If it has several classes, say which "
                "are the event with event_values= (--event-values)."
            )
        return np.where(gap, np.uint8(UNLABELLED), event.view(np.uint8))


def labels_on(raster: Raster, classes: Any, target: Ground) -> Any:
    """The raster's labels on an image's grid. Where either lacks a CRS, pixels pair by position."""
    if isinstance(raster.values, np.ndarray):
        labels = classes(raster.values, raster.name, raster.nodata)
    else:
        labels = raster.values.rechunk({0: -1}).map_blocks(
            classes, raster.name, raster.nodata, drop_axis=0, meta=np.empty((0, 0), np.uint8)
        )
    own = raster.ground
    if own.crs is None or target.crs is None:
        if own.shape != target.shape:
            raise LabelError(
                f"{raster.name} has {own.shape[0]} x {own.shape[1]} pixels and its image {target.shape[0]} x "
                f"{target.shape[1]}, with no CRS to align them by. Give both one size, or georeference both."
            )
        return labels
    if own == target:
        return labels
    return align(da.asarray(labels)[None], UNLABELLED, own, target, raster.name)[0]
