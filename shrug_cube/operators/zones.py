"""A user's polygons, named and laid on a result's pixels. They may overlap."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import geopandas as gpd
import numpy as np
import pandas as pd
import pyproj
import shapely
from affine import Affine
from numpy.typing import NDArray
from rasterio.features import geometry_mask

from shrug_cube.core.tallies import Window
from shrug_cube.errors import InputError
from shrug_cube.grids.ground import SQUARE_METRES_PER_HECTARE, Ground
from shrug_cube.operators.chunks import Place
from shrug_cube.sources.align import footprint
from shrug_cube.sources.vectors import lonlat, project, read_vectors, shift


class ZoneMask(NamedTuple):
    """The pixels of one zone, in a box that starts at ``(top, left)`` of a chunk."""

    number: int
    top: int
    left: int
    inside: NDArray[np.bool_]

    def within(self, window: Window) -> tuple[Window, NDArray[np.bool_]] | None:
        """The part of ``window`` that the box covers, and the mask there."""
        (ys, xs), (height, width) = window, self.inside.shape
        top, bottom = max(ys.start, self.top), min(ys.stop, self.top + height)
        left, right = max(xs.start, self.left), min(xs.stop, self.left + width)
        if top >= bottom or left >= right:
            return None
        part = slice(top - ys.start, bottom - ys.start), slice(left - xs.start, right - xs.start)
        return part, self.inside[top - self.top : bottom - self.top, left - self.left : right - self.left]


@dataclass(frozen=True)
class Zones:
    """Each zone's name, whole area and attributes, and its outline in pixels."""

    table: pd.DataFrame
    outlines: shapely.STRtree

    def masks(self, place: Place, shape: tuple[int, ...]) -> Iterator[ZoneMask]:
        """For each zone in a chunk, the pixels whose centre it holds."""
        start, stop = (place.left, place.top), (place.left + shape[1], place.top + shape[0])
        for number in self.outlines.query(shapely.box(*start, *stop)).tolist():
            part = shapely.clip_by_rect(self.outlines.geometries[number], *start, *stop)
            if part.area:
                left, top = np.floor(part.bounds[:2]).astype(int).tolist()
                right, bottom = np.ceil(part.bounds[2:]).astype(int).tolist()
                size, corner = (bottom - top, right - left), Affine.translation(left, top)
                inside = geometry_mask([part], size, corner, invert=True)
                yield ZoneMask(number, top - place.top, left - place.left, inside)


def read_zones(source: Any, ground: Ground) -> Zones:
    """The polygons of ``source``, on the pixels of ``ground``."""
    if ground.crs is None:
        raise InputError("Zones cannot be placed on a result with no CRS. Give it one with .rio.write_crs.")
    frame = read_vectors(source)
    to_pixels = ~ground.transform
    outlines = shapely.transform(_projected(frame, ground), lambda *xy: to_pixels @ xy, interleaved=False)
    if not shapely.intersects(outlines, shapely.box(0, 0, *ground.shape[::-1])).any():
        raise InputError("No zone overlaps the result. Check the zones' file and its CRS.")

    table = pd.DataFrame(frame.drop(columns="geometry")).rename(columns=str)
    names = _names(table)
    table = table.drop(columns=[names.name], errors="ignore").reset_index(drop=True)
    table = table.rename(columns={"zone": "zone_zone", "zone_ha": "zone_zone_ha"})
    geod = pyproj.Geod(ellps="WGS84")
    whole = [geod.geometry_area_perimeter(shape)[0] for shape in shapely.orient_polygons(lonlat(frame))]
    table.insert(0, "zone", names.to_numpy())
    table.insert(1, "zone_ha", np.divide(whole, SQUARE_METRES_PER_HECTARE))
    return Zones(table, shapely.STRtree(outlines))


def _projected(frame: gpd.GeoDataFrame, ground: Ground) -> NDArray:
    """Each zone's part near the result, in its CRS, where the far parts may have no image."""
    if frame.crs == ground.crs:
        return frame.geometry.to_numpy()
    shapes, around = lonlat(frame), footprint(ground).buffer(0.1).envelope
    turns = [shapely.intersection(shift(shapes, turn), around) for turn in (-360, 0, 360)]
    return project(shapely.union_all(turns, axis=0), ground.crs)


def _names(table: pd.DataFrame) -> pd.Series:
    """The text column that tells the zones apart best, one called a name first; else their index."""

    def fitness(column: str) -> tuple[bool, int]:
        return column.lower() == "zone" or "name" in column.lower(), table[column].astype(str).nunique()

    numbers = table.index.to_series(name=None).astype(str)
    text = [c for c in table.columns if table[c].map(type).eq(str).any() or c.lower() == "zone"]
    if not text:
        return numbers
    column = table[max(text, key=fitness)]
    return column.astype(str).where(column.notna(), numbers.to_numpy())
