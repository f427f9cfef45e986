"""Where a result's pixels and tiles lie, and how much ground they cover."""

from dataclasses import dataclass

import numpy as np
import pyproj
import rioxarray  # noqa: F401  (registers .rio)
import shapely
import xarray as xr
from affine import Affine
from numpy.typing import NDArray

from shrug_cube.core.tiling import CORE

CHUNK = 6 * CORE
_GEOCENTRIC = "+proj=cart +ellps=WGS84"
SQUARE_METRES_PER_HECTARE = 1e4


@dataclass(frozen=True)
class Ground:
    """A north-up grid. ``offsets`` is how many pixels of its first tiles lie north and west of it."""

    transform: Affine
    crs: pyproj.CRS | None
    shape: tuple[int, int]
    offsets: tuple[int, int]

    @property
    def unit(self) -> str:
        """The suffix of area columns."""
        return "px" if self.crs is None else "ha"

    @property
    def chunks(self) -> list[tuple[int, ...]]:
        """Chunk sizes along y and x that cut no tile."""
        return [tuple(np.diff(self.edges(axis, CHUNK)).tolist()) for axis in (0, 1)]

    def edges(self, axis: int, step: int = CORE) -> NDArray[np.intp]:
        """The pixels at which tiles start along ``axis``, and the end of the last."""
        size = self.shape[axis]
        return np.append(np.arange(-self.offsets[axis], size, step).clip(0), size)

    def pixel_areas(self) -> NDArray:
        """For each tile, the hectares of ellipsoid under its middle pixel; 1 where there is no CRS."""
        rows, cols = ((edges[:-1] + edges[1:]) / 2 for edges in (self.edges(0), self.edges(1)))
        col, row = np.meshgrid(cols, rows)
        if self.crs is None:
            return np.ones(col.shape, np.int64)
        to_degrees = pyproj.Transformer.from_crs(self.crs, "EPSG:4326", always_xy=True)
        across, down = np.array([[-0.5, 0.5, 0, 0], [0, 0, -0.5, 0.5]])[..., None, None]
        lon, lat = to_degrees.transform(*(self.transform * (col + across, row + down)))
        points = pyproj.Transformer.from_pipeline(_GEOCENTRIC).transform(lon, lat, np.zeros_like(lon))
        west, east, north, south = np.stack(points, -1)
        return np.linalg.norm(np.cross(east - west, north - south), axis=-1) / SQUARE_METRES_PER_HECTARE

    def place(self, shapes: NDArray) -> NDArray:
        """Shapes in pixels, in the grid's coordinates."""
        return shapely.transform(shapes, lambda x, y: self.transform * (x, y), interleaved=False)


def crs_of(result: xr.Dataset | xr.DataArray) -> pyproj.CRS | None:
    """The CRS, if there is one that ties the grid to the Earth."""
    crs = result.rio.crs
    return pyproj.CRS(crs.to_wkt()) if crs and (crs.is_projected or crs.is_geographic) else None


def transform_of(result: xr.Dataset | xr.DataArray) -> Affine:
    """From pixels to coordinates, whatever slicing has done since the result was made."""
    return result.rio.transform(recalc=True) if {"y", "x"} <= set(result.coords) else Affine.identity()
