"""Labelled scenes, however they were stored."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import shapely
import xarray as xr
from rasterio.warp import transform_bounds
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from shrug_cube.bands.names import BandNames
from shrug_cube.grids.ground import Ground

UNLABELLED = 255

NEIGHBOURHOOD = 0.1
"""Degrees. Scenes closer than this are one place."""


@dataclass(frozen=True)
class Reading:
    """What the user says of the imagery, as to ``sc.load``."""

    bands: BandNames | None = None
    sensor: str | None = None
    scale: float | None = None
    offset: float | None = None

    def stored(self) -> Reading:
        """The reading that leaves values as they are, unless the user scaled them."""
        return replace(self, scale=1, offset=0) if self.scale is None and self.offset is None else self


@dataclass(frozen=True)
class Scene:
    """One date of imagery, and its labels. Pixels are read only on request.

    Attributes:
        cube: Gives the matched ``(y, x)`` cube: reflectance or, if passed True, the values as stored.
        label: Gives a NumPy or dask array of 0, 1 and ``UNLABELLED``, in the cube's pixel order.
        site: Shared by the dates of one cube, and counted up along a folder's chips.
        place: Shared by scenes that are not independent. None where nothing says which those are.
    """

    name: str
    ground: Ground
    cube: Callable[[bool], xr.Dataset]
    label: Callable[[], Any]
    site: int
    place: str | None = None

    def bounds(self) -> tuple[float, float, float, float] | None:
        """West, south, east and north, in degrees. East may pass 180."""
        if self.ground.crs is None:
            return None
        corners = self.ground.place(np.array([shapely.box(0, 0, *self.ground.shape[::-1])]))[0].bounds
        west, south, east, north = transform_bounds(self.ground.crs.to_wkt(), "EPSG:4326", *corners)
        return west, south, east + 360 * (east < west), north

    def fingerprint(self, labelled: int, event: int) -> str:
        """Tells this scene from others, given its counts of labelled and event pixels."""
        facts = self.name.rpartition("/")[2], self.ground.shape, self.ground.transform[:6], labelled, event
        return hashlib.sha256(" ".join(map(str, facts)).encode()).hexdigest()[:10]


@dataclass(frozen=True)
class Labelled:
    """A data set. ``about`` says what was read, and ``event`` is what its labels mark, if that is known."""

    scenes: Sequence[Scene]
    about: dict[str, Any] = field(default_factory=dict)
    event: str | None = None
    new_event: str | None = None


def with_places(scenes: Sequence[Scene]) -> list[Scene]:
    """Name a place for each georeferenced scene without one. Neighbours, and their neighbours, share it."""
    found = {i: box for i, scene in enumerate(scenes) if scene.place is None and (box := scene.bounds())}
    out = list(scenes)
    if found:
        distinct, which = np.unique(np.array(list(found.values())), axis=0, return_inverse=True)
        boxes = shapely.box(*distinct.T)
        pairs = shapely.STRtree(boxes).query(boxes, "dwithin", NEIGHBOURHOOD)
        links = coo_array((np.ones(pairs.shape[1]), tuple(pairs)), (len(boxes),) * 2)
        groups = connected_components(links, directed=False)[1]
        for index, group in zip(found, groups[which.ravel()], strict=True):
            out[index] = replace(out[index], place=f"place {group + 1}")
    return out
