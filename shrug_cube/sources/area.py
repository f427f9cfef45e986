"""The area of interest: a box or polygons, in longitude and latitude."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import shapely
import xarray as xr

from shrug_cube.core.layers import LAYERS, Quality
from shrug_cube.errors import InputError
from shrug_cube.sources.vectors import lonlat, rasterize, read_vectors, shift

Bounds = tuple[float, float, float, float]


@dataclass(frozen=True)
class Area:
    """``shape`` runs on past 180 where it crosses the antimeridian. Only polygons, not boxes, mask pixels."""

    shape: shapely.Geometry
    is_box: bool

    @classmethod
    def of(cls, bbox: Any, aoi: Any) -> Area | None:
        """The area that the user's arguments give: with both, the part of ``aoi`` inside ``bbox``."""
        box = None if bbox is None else _box(bbox)
        if aoi is None:
            return None if box is None else cls(box, True)
        shape = together(lonlat(read_vectors(aoi)))
        if box is not None and (shape := shape & beside(box, shape)).area == 0:
            raise InputError("bbox and aoi do not overlap. Give just one of them.")
        return cls(shape, False)

    def touches(self, footprint: shapely.Geometry | None) -> bool:
        shapely.prepare(self.shape)
        return footprint is None or self.shape.intersects(beside(footprint, self.shape))

    def mask(self, cube: xr.Dataset) -> xr.Dataset:
        """The matched cube with no data beyond the polygons, and ``quality`` saying why."""
        if self.is_box:
            return cube
        inside = rasterize(read_vectors(self.shape), cube).variable
        layers = {name: cube.variables[name] for name in cube.data_vars}
        band = next(layer for name, layer in layers.items() if name != "quality")
        clear = xr.full_like(band, Quality.CLEAR, np.uint8)
        clear.attrs = LAYERS["quality"].attrs
        masked = {}
        for name, layer in ({**layers, "quality": layers.get("quality", clear)}).items():
            fill = np.uint8(Quality.OUTSIDE_AREA) if name == "quality" else np.float32(np.nan)
            masked[name] = layer.copy(deep=False, data=np.where(inside.data, layer.data, fill))
            masked[name].encoding = band.encoding
        return cube.assign(masked)

    @property
    def boxes(self) -> list[Bounds]:
        """Boxes that cover the area: two if it crosses the antimeridian, which servers handle unevenly."""
        west, south, east, north = self.shape.bounds
        if east <= 180:
            return [(west, south, east, north)]
        return [(west, south, 180, north), (-180, south, east - 360, north)]

    def __str__(self) -> str:
        west, south, east, north = self.shape.bounds
        return f"longitude {west:.4g} to {east - 360 * (east > 180):.4g}, latitude {south:.4g} to {north:.4g}"


def beside(shape: shapely.Geometry, other: shapely.Geometry) -> shapely.Geometry:
    """``shape``, with each part moved by the whole turns that bring it nearest to ``other``."""
    parts = shapely.get_parts(shape)
    middles = shapely.bounds(parts)[:, ::2].mean(axis=1)
    turns = np.round((np.mean(other.bounds[::2]) - middles) / 360)
    if not turns.any():
        return shape
    return shapely.union_all([shift(part, 360 * turn) for part, turn in zip(parts, turns, strict=True)])


def together(shapes: Any) -> shapely.Geometry:
    """The union of shapes, on whichever side of the globe makes it narrower."""
    union = shapely.union_all(shapes)
    options = [beside(union, shapely.Point(middle, 0)) for middle in (0, 180)]
    best = min(options, key=lambda shape: round(shape.bounds[2] - shape.bounds[0], 6))
    return shift(best, 360) if best.bounds[0] < -180 else best


def _box(bbox: Any) -> shapely.Geometry:
    try:
        west, south, east, north = map(
            float, bbox.replace(",", " ").split() if isinstance(bbox, str) else bbox
        )
    except TypeError, ValueError:
        raise InputError(f"bbox must be four numbers (west, south, east, north), not {bbox!r}.") from None
    width = east - west + 360 * (east < west)
    if not (-90 <= south < north <= 90 and abs(west) <= 360 and 0 < width <= (360 if east > west else 180)):
        raise InputError(
            f"bbox must be west, south, east, north in degrees, with longitude first, not {bbox!r}. "
            "For an area in another CRS, pass aoi= (--aoi)."
        )
    return together([shapely.box(west, south, east + 360 * (east < west), north)])
