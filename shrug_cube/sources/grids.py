"""The grid of a cube: the scenes' own pixels, wherever the arguments allow."""

import math
from collections import defaultdict
from functools import cache
from numbers import Real
from typing import Any

import geopandas as gpd
import numpy as np
import shapely
from affine import Affine
from odc.geo import CRS
from odc.geo.crs import CRSError
from odc.geo.geobox import GeoBox

from shrug_cube.errors import InputError
from shrug_cube.sources.area import Area, beside, together
from shrug_cube.sources.vectors import lonlat, project

METRES_PER_DEGREE = 111_320
_WIDEST_UTM = 18
"""Degrees of longitude. Beyond that, one UTM zone would overstate areas by several percent."""

crs_of = cache(CRS)


def outline(grid: GeoBox) -> shapely.Geometry:
    """A grid's edge, in longitude and latitude."""
    return lonlat(gpd.GeoDataFrame(geometry=[grid.extent.geom], crs=grid.crs.proj))[0]  # type: ignore[union-attr]


def choose(
    outlines: dict[GeoBox, shapely.Geometry],
    area: Area | None,
    clip: bool,
    resolution: float | None,
    crs: Any,
) -> GeoBox:
    """The grid that holds the area, or else all the scenes. With ``clip``, it ends where they do."""
    if resolution is not None and not (isinstance(resolution, Real) and 0 < resolution < math.inf):
        raise InputError(f"resolution must be a pixel size above 0, in metres, not {resolution!r}.")
    region = area.shape if area else together(list(outlines.values()))
    native = _reference(outlines, region)
    target = _target(crs, native, region)
    size = resolution or pixel_metres(native) / (METRES_PER_DEGREE if target.geographic else 1)
    if target.geographic and size >= 1:
        raise InputError(
            f"In {target.proj.name}, resolution is in degrees: for {size:g} m, pass {size / METRES_PER_DEGREE:.3g}."
        )
    origin = native.transform if target == native.crs else Affine.identity()
    sizes = (origin.a, -origin.e) if target == native.crs and not resolution else (size, size)

    def bounds(shape: shapely.Geometry) -> tuple[float, ...]:
        return tuple(project(np.array([beside(shape, region)]), target.proj)[0].bounds)

    boxes = [bounds(area.shape)] if area else []
    if clip or not area:
        each = [tuple(g.boundingbox) if g.crs == target else bounds(shape) for g, shape in outlines.items()]
        boxes.append((*np.min(each, axis=0)[:2], *np.max(each, axis=0)[2:]))
    (west, south), (east, north) = np.max(boxes, axis=0)[:2], np.min(boxes, axis=0)[2:]
    if not np.isfinite([west, south, east, north]).all():
        raise InputError(f"The area lies beyond what {target.proj.name} can hold. Choose another crs=.")
    left, right = _cells(west - origin.c, east - origin.c, abs(sizes[0]))
    bottom, top = _cells(south - origin.f, north - origin.f, abs(sizes[1]))
    dx, dy = map(abs, sizes)
    return GeoBox(
        (top - bottom, right - left), Affine(dx, 0, origin.c + left * dx, 0, -dy, origin.f + top * dy), target
    )


def _cells(low: float, high: float, size: float) -> tuple[int, int]:
    """The first and last edges of the cells that cover a span, give or take a hundredth of one."""
    first = math.floor(low / size + 0.01)
    return first, max(math.ceil(high / size - 0.01), first + 1)


def pixel_metres(grid: GeoBox) -> float:
    assert grid.crs is not None
    unit = METRES_PER_DEGREE if grid.crs.geographic else grid.crs.proj.axis_info[0].unit_conversion_factor
    return abs(grid.resolution.y) * unit


def _reference(outlines: dict[GeoBox, shapely.Geometry], region: shapely.Geometry) -> GeoBox:
    """Of the coarsest grids, the most central one in the CRS that covers most of the region."""
    coarsest = max(map(pixel_metres, outlines))
    by_crs = defaultdict(list)
    for grid, shape in outlines.items():
        if pixel_metres(grid) > 0.99 * coarsest:
            by_crs[grid.crs].append((grid, beside(shape, region)))
    middle, options = region.centroid, []
    for grids in by_crs.values():
        cover = (
            shapely.union_all([shape for _, shape in grids]) & region.envelope
        ).area / region.envelope.area
        options += [((-round(cover, 2), shape.centroid.distance(middle)), grid) for grid, shape in grids]
    return min(options, key=lambda option: option[0])[1]


def _target(crs: Any, native: GeoBox, region: shapely.Geometry) -> CRS:
    if crs is not None:
        try:
            return CRS(crs)
        except CRSError:
            raise InputError(f"Unknown crs {crs!r}. Write it as 'EPSG:32633'.") from None
    assert native.crs is not None
    west, south, east, north = region.bounds
    if native.crs.proj.utm_zone and east - west > _WIDEST_UTM:
        return CRS(f"+proj=laea +lon_0={(west + east) / 2:.0f} +lat_0={(south + north) / 2:.0f} +datum=WGS84")
    return native.crs


def grid_of(dataset: Any) -> GeoBox:
    """An open raster's grid."""
    if dataset.crs is None:
        raise OSError("it has no CRS")
    return GeoBox(dataset.shape, dataset.transform, crs_of(dataset.crs.to_string()))
