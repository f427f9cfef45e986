"""A cube's axes: their direction, dates and pixel size. An openEO worker can import this."""

from functools import lru_cache
from typing import Any, TypeVar

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from shrug_cube.core.tiling import CORE

Cube = TypeVar("Cube", xr.Dataset, xr.DataArray)


def flips(cube: xr.Dataset | xr.DataArray) -> dict[str, slice]:
    """The reversals that put the north-west pixel first, and that undo it again.

    Without a CRS, a ``y`` that counts rows from 0 or 0.5 is a picture's, whose top row is first.
    """
    out = {}
    for dim, sign in (("y", -1), ("x", 1)):
        if dim in cube.coords and cube.sizes[dim] > 1:
            first, second = cube[dim].values[:2].astype(float)
            rows = (
                dim == "y" and "spatial_ref" not in cube.coords and second - first == 1 and first in (0, 0.5)
            )
            if (second - first) * sign < 0 and not rows:
                out[dim] = slice(None, None, -1)
    return out


def north_up(cube: Cube) -> Cube:
    return cube.isel(flips(cube))


def dates_of(result: xr.Dataset) -> pd.Index | None:
    """The result's dates, also where only one was selected."""
    if "time" not in result.coords and "time" not in result.dims:
        return None
    return pd.Index(np.atleast_1d(result["time"].values), name="time")


def tile_offsets(result: xr.Dataset) -> tuple[int, int]:
    """How many rows and columns of the first tile were sliced off a result, to the north and west."""
    result = north_up(result)
    offsets = []
    for dim in ("y", "x"):
        origin = result.attrs.get(f"tile_origin_{dim}")
        if origin is None or dim not in result.coords or result.sizes[dim] < 2:
            offsets.append(0)
            continue
        labels = result[dim].values.astype(float)
        offsets.append(round((labels[0] - origin) * (len(labels) - 1) / (labels[-1] - labels[0])) % CORE)
    return offsets[0], offsets[1]


def pixel_size(cube: xr.Dataset | xr.DataArray) -> float | None:
    """The ``ground_size`` of a cube's pixels. None without a CRS."""
    import rioxarray  # noqa: F401

    if cube.rio.crs is None or "x" not in cube.coords or "y" not in cube.coords:
        return None
    return ground_size(cube.rio.crs.to_wkt(), cube["x"].values, cube["y"].values)


def ground_size(crs: str, x: NDArray, y: NDArray) -> float | None:
    """The side in metres of a square as large on the ground as the middle pixel of a grid."""
    if (tools := _geodesy(crs)) is None or min(len(x), len(y)) < 2:
        return None
    to_degrees, earth = tools
    corners = (
        (float(labels[0]) + float(labels[-1])) / 2
        + float(labels[-1] - labels[0]) / (len(labels) - 1) * np.array(steps)
        for labels, steps in ((x, [0, 1, 1, 0]), (y, [0, 0, 1, 1]))
    )
    size = abs(earth.polygon_area_perimeter(*to_degrees.transform(*corners))[0]) ** 0.5
    return size if size > 0 else None


@lru_cache
def _geodesy(text: str) -> tuple[Any, Any] | None:
    from pyproj import CRS, Geod, Transformer

    crs = CRS.from_user_input(text)
    if crs.geodetic_crs is None:
        return None
    return Transformer.from_crs(crs, crs.geodetic_crs, always_xy=True), Geod(ellps="WGS84")
