"""Layers moved from one grid to another by nearest neighbour, which keeps classes and flags as they are."""

import dask.array as da
import geopandas as gpd
import numpy as np
import shapely
from dask.base import tokenize

from shrug_cube.core.tiling import CHUNK
from shrug_cube.errors import InputError
from shrug_cube.grids.ground import Ground
from shrug_cube.sources.vectors import lonlat, shift


def align(layer: da.Array, fill: float, source: Ground, target: Ground, what: str) -> da.Array:
    """A north-up ``(1, y, x)`` layer on the grid and chunks of ``target``, with ``fill`` beyond its edges."""
    if not _same(source, target):
        from odc.geo.geobox import GeoBox
        from odc.geo.xr import wrap_xr, xr_reproject

        if source.crs is None or target.crs is None:
            raise InputError(
                f"{what} is on another grid than the scored cube, and one has no CRS to align them by. "
                "Give both a CRS with .rio.write_crs, or the same size and coordinates."
            )
        old, new = (GeoBox(ground.shape, ground.transform, ground.crs) for ground in (source, target))
        plain = wrap_xr(layer[0], old, nodata=fill)
        moved = xr_reproject(plain, new, resampling="nearest", chunks=(CHUNK, CHUNK)).data[None]
        # odc-geo names its tasks at random, and resuming a job needs names that repeat.
        name = f"aligned-{tokenize(layer, fill, *((box.shape.yx, box.affine, str(box.crs)) for box in (old, new)))}"
        layer = moved.map_blocks(np.asarray, meta=moved._meta, name=name)
    return layer.rechunk((1, *target.chunks))


def check_overlap(source: Ground, target: Ground, what: str) -> None:
    """Raise if two georeferenced grids share no ground."""
    if source.crs and target.crs and not _same(source, target):
        old, new = footprint(source), footprint(target)
        if not any(shapely.intersection(shift(old, turn), new).area for turn in (-360, 0, 360)):
            raise InputError(f"{what} does not overlap the scored cube. Check its place and its CRS.")


def footprint(ground: Ground) -> shapely.Geometry:
    """A grid's outline in longitude and latitude."""
    outline = ground.place(np.array([shapely.box(0, 0, *ground.shape[::-1])]))
    return lonlat(gpd.GeoDataFrame(geometry=outline, crs=ground.crs))[0]


def _same(one: Ground, other: Ground) -> bool:
    """Whether no pixel of one grid is a hundredth of its size from the other's."""
    if one.shape != other.shape or one.crs != other.crs:
        return False
    corners = np.array([[0, one.shape[1]], [0, one.shape[0]]])
    return np.allclose(~other.transform @ (one.transform @ tuple(corners)), corners, rtol=0, atol=0.01)
