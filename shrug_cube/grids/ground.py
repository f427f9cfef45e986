"""Where a result's pixels and tiles lie, and how much ground they cover."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import pyproj
import rioxarray  # noqa: F401  (registers .rio)
import shapely
import xarray as xr
from affine import Affine
from numpy.typing import NDArray

from shrug_cube.core.tiling import CHUNK, CHUNK_TILES, CORE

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

    def pixel_areas(self, first_row: int, first_col: int) -> NDArray:
        """For a chunk's tiles, the hectares of ellipsoid under the middle pixel; 1 where there is no CRS."""
        ys, xs = self.edges(0)[first_row:][: CHUNK_TILES + 1], self.edges(1)[first_col:][: CHUNK_TILES + 1]
        col, row = np.meshgrid((xs[:-1] + xs[1:]) / 2, (ys[:-1] + ys[1:]) / 2)
        if self.crs is None:
            return np.ones(col.shape, np.int64)
        to_degrees, to_space = _transformers(self.crs.srs)
        across, down = np.array([[-0.5, 0.5, 0, 0], [0, 0, -0.5, 0.5]])[..., None, None]
        lon, lat = to_degrees.transform(*(self.transform @ (col + across, row + down)))
        points = to_space.transform(lon, lat, np.zeros_like(lon))
        west, east, north, south = np.stack(points, -1)
        return np.linalg.norm(np.cross(east - west, north - south), axis=-1) / SQUARE_METRES_PER_HECTARE

    def place(self, shapes: NDArray) -> NDArray:
        """Shapes in pixels, in the grid's coordinates."""
        return shapely.transform(shapes, lambda x, y: self.transform @ (x, y), interleaved=False)


@lru_cache
def _transformers(crs: str) -> tuple[pyproj.Transformer, pyproj.Transformer]:
    to_degrees = pyproj.Transformer.from_crs(crs, "EPSG:4326", always_xy=True)
    return to_degrees, pyproj.Transformer.from_pipeline("+proj=cart +ellps=WGS84")


def crs_of(result: xr.Dataset | xr.DataArray) -> pyproj.CRS | None:
    """The CRS, if there is one that ties the grid to the Earth."""
    crs = result.rio.crs
    return pyproj.CRS(crs.to_wkt()) if crs and (crs.is_projected or crs.is_geographic) else None


def transform_of(result: xr.Dataset | xr.DataArray) -> Affine:
    """From pixels to coordinates, whatever slicing has done since the result was made."""
    return result.rio.transform(recalc=True) if {"y", "x"} <= set(result.coords) else Affine.identity()
