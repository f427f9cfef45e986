"""The mapped events as polygons. Each chunk traces its own, and those that touch its border are joined."""

from datetime import date
from typing import NamedTuple

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
import xarray as xr
from affine import Affine
from dask.delayed import Delayed, delayed
from numpy.typing import NDArray
from rasterio.features import shapes

from shrug_cube.core.layers import Decision
from shrug_cube.core.tallies import Layers, event_pixels
from shrug_cube.core.tiling import CORE
from shrug_cube.errors import InputError
from shrug_cube.operators.chunks import Place, chunked, days_in_order, each_chunk, ground_of, need
from shrug_cube.operators.composite import composite

_JOINED = {"area": "sum", "review": "sum", "first_seen": "min", "start": "min"}


class _Traced(NamedTuple):
    """One chunk's pieces, and which piece (or -1) holds each pixel of its four sides."""

    place: Place
    pieces: pd.DataFrame
    north: NDArray
    south: NDArray
    west: NDArray
    east: NDArray


def polygons(result: xr.Dataset, min_area: float = 0) -> gpd.GeoDataFrame:
    """The events as polygons, largest first, with their area, first date and decision.

    They are the new events where there is a ``change`` layer, and the composite's where there are
    several dates. One is accepted only if all of it is; ``review_ha`` says how much is not.
    Those under ``min_area`` hectares (pixels, where there is no CRS) are dropped.
    """
    return lazy_polygons(result, min_area).compute()


def lazy_polygons(result: xr.Dataset, min_area: float = 0) -> Delayed:
    """``polygons``, to compute together with other things that need the same pixels."""
    need(result, "Tracing polygons", any_of=("mask", "change"))
    if not 0 <= min_area < np.inf:
        raise InputError(f"min_area is {min_area}. Give hectares, 0 or more.")
    if result.sizes.get("time", 1) > 1:
        result = composite(result)
    ground = ground_of(result)
    layers = chunked(result, ("change" if "change" in result else "mask", "decision", "first_seen"), ground)
    parts = each_chunk(_trace, ground, layers, min_area)
    return delayed(_assemble, pure=True)(parts, days_in_order(result)[0][1], min_area)


def _trace(place: Place, layers: Layers, min_area: float) -> _Traced:
    event = event_pixels(layers)
    y, x = np.divmod(np.flatnonzero(event), event.shape[1])
    labels, outlines = _outline(event, place) if len(y) else (np.zeros(event.shape, np.int32), np.empty(0))
    piece, count = labels[y, x] - 1, len(outlines)

    up, before = place.offsets
    area = place.pixel_areas()[(y + up) // CORE, (x + before) // CORE]
    table = {"area": np.bincount(piece, area, count), "start": np.full(count, np.iinfo(np.int64).max)}
    np.minimum.at(table["start"], piece, ((y + place.top) << 32) + x + place.left)
    if "decision" in layers:
        table["review"] = np.bincount(piece, area * (layers["decision"][y, x] != Decision.ACCEPT), count)
    if "first_seen" in layers:
        table["first_seen"] = np.full(count, np.iinfo(np.int32).max, np.int32)
        np.minimum.at(table["first_seen"], piece, layers["first_seen"][y, x])

    sides = labels[0], labels[-1], labels[:, 0], labels[:, -1]
    keep = _large(table["area"], min_area) | np.isin(np.arange(1, count + 1), np.concatenate(sides))
    renumber = np.append(-1, np.cumsum(keep) - 1)
    pieces = pd.DataFrame(table | {"geometry": outlines})[keep]
    return _Traced(place, pieces, *(renumber[side] for side in sides))


def _outline(event: NDArray[np.bool_], place: Place) -> tuple[NDArray, NDArray]:
    """Each pixel's piece, from 1, and the pieces' outlines in the pixels of the whole result."""
    from scipy.ndimage import find_objects, label

    labels, count = label(event)
    ys, xs = box = find_objects(event.view(np.uint8))[0]
    corner = Affine.translation(place.left + xs.start, place.top + ys.start)
    found, pieces = zip(*shapes(labels[box], event[box], transform=corner), strict=True)
    rings = [ring for each in found for ring in each["coordinates"]]
    points = np.array([point for ring in rings for point in ring])
    starts = [np.cumsum([0, *map(len, rings)]), np.cumsum([0, *(len(each["coordinates"]) for each in found)])]
    outlines = np.empty(count, object)
    outlines[np.array(pieces, int) - 1] = shapely.from_ragged_array(
        shapely.GeometryType.POLYGON, points, starts
    )
    return labels, outlines


def _large(area: NDArray, min_area: float) -> NDArray[np.bool_]:
    return np.round(area, 9) >= min_area


def _groups(parts: list[_Traced]) -> NDArray:
    """For each piece, a number that it shares with the pieces that it touches across chunk borders."""
    firsts = np.cumsum([0, *(len(part.pieces) for part in parts)])
    across = sum(part.place.top == 0 for part in parts)
    links = [np.empty((2, 0), int)]
    for here, part in enumerate(parts):
        borders = [(here - across, part.north, "south")] if part.place.top else []
        borders += [(here - 1, part.west, "east")] if part.place.left else []
        for there, side, facing in borders:
            pairs = np.stack([side, getattr(parts[there], facing)])
            links.append(np.unique(pairs[:, (pairs >= 0).all(0)], axis=1) + firsts[[here, there], None])
    ends = np.concatenate(links, axis=1)
    if not ends.size:
        return np.arange(firsts[-1])

    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    graph = coo_array((np.ones(ends.shape[1], bool), tuple(ends)), shape=(firsts[-1],) * 2)
    return connected_components(graph, directed=False)[1]


def _assemble(parts: list[_Traced], day: date | None, min_area: float) -> gpd.GeoDataFrame:
    pieces = pd.concat([part.pieces for part in parts], ignore_index=True)
    group, ground = _groups(parts), parts[0].place.ground
    table = pieces.groupby(group).agg({name: how for name, how in _JOINED.items() if name in pieces})
    outlines = np.empty(len(table), object)
    outlines[group] = pieces["geometry"]
    large = _large(table["area"].to_numpy(), min_area)
    split = ((np.bincount(group) > 1) & large)[group]
    for index, same in pieces["geometry"][split].groupby(group[split]):
        # Corners are whole pixels, so the union is exact and the seam's vertices can go.
        outlines[index] = shapely.union_all(same.to_numpy()).simplify(0, preserve_topology=False)
    table = table.assign(geometry=outlines)[large]
    table = table.sort_values(["area", "start"], ascending=[False, True], ignore_index=True)

    out = pd.DataFrame({f"area_{ground.unit}": table["area"]})
    if "first_seen" in table:
        out["first_seen"] = pd.to_datetime(table["first_seen"].astype(str), format="%Y%m%d", errors="coerce")
    else:
        out["first_seen"] = pd.Series(day, out.index, "datetime64[ns]")
    if "review" in table:
        out["decision"] = np.where(table["review"] > 0, "review", "accept")
        out[f"review_{ground.unit}"] = table["review"]
    return gpd.GeoDataFrame(out, geometry=ground.place(table["geometry"].to_numpy()), crs=ground.crs)
