"""Lay a function over blocks of whole tiles, each with its rim, however the cube is chunked.

dask's ``map_overlap`` moves chunk borders when the last chunk is thinner than the rim, which would
move the tiles, and it makes nine tasks per band where these are nine in all.
"""

from collections.abc import Callable, Sequence
from itertools import accumulate, product
from typing import Any

import dask.array as da
import numpy as np
from dask.base import tokenize
from dask.delayed import Delayed
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import List, Task, TaskRef
from numpy.typing import NDArray

from shrug_cube.core.tiling import CHUNK_TILES, CORE, MARGIN, tile_count


def block_chunks(dates: int, height: int, width: int) -> tuple[tuple[int, ...], ...]:
    """One date a block. A small cube gets smaller blocks, so that every core has work."""
    tiles = dates * tile_count(height) * tile_count(width)
    side = next((side for side in (CHUNK_TILES, 3, 2) if tiles >= 8 * side**2), 1)
    return da.core.normalize_chunks((1, side * CORE, side * CORE), (dates, height, width))


def _overlaps(blocks: Sequence[int], chunks: Sequence[int], rim: int) -> list[list[tuple[int, slice, slice]]]:
    """For each block along an axis: the chunks that it needs, the part of each, and where that goes."""
    edges = np.array([0, *accumulate(chunks)])
    out = []
    for size, end in zip(blocks, accumulate(blocks), strict=True):
        low, high = end - size - rim, end + rim
        parts = []
        reached = int(np.searchsorted(edges, low, "right")) - 1, int(np.searchsorted(edges, high))
        for index in range(max(reached[0], 0), min(reached[1], len(chunks))):
            first = int(edges[index])
            start, stop = max(low, first), min(high, int(edges[index + 1]))
            parts.append((index, slice(start - first, stop - first), slice(start - low, stop - low)))
        out.append(parts)
    return out


def _piece(chunks: list[NDArray], part: tuple[slice, ...]) -> list[NDArray]:
    """A rim is copied, so that it does not keep its whole chunk in memory."""
    views = [chunk[part][0] for chunk in chunks]
    return [view.copy() for view in views] if min(views[0].shape) <= MARGIN else views


def _run(
    function: Callable[..., Any],
    shared: Any,
    shape: tuple[int, int],
    fills: Sequence[float],
    places: Sequence[Any],
    pieces: list[list[NDArray]],
) -> Any:
    planes = []
    for index, fill in enumerate(fills):
        plane = np.empty(shape, pieces[0][index].dtype)
        plane[:MARGIN] = plane[-MARGIN:] = plane[:, :MARGIN] = plane[:, -MARGIN:] = fill
        for place, piece in zip(places, pieces, strict=True):
            plane[place] = piece[index]
        planes.append(plane)
    return function(shared, planes) | {"shape": (shape[0] - 2 * MARGIN, shape[1] - 2 * MARGIN)}


def map_blocks(
    function: Callable[..., Any], shared: Delayed, arrays: Sequence[da.Array], fills: Sequence[float]
) -> da.Array:
    """``function(shared, planes)`` for each block of the ``(time, y, x)`` ``arrays``, with ``fills`` beyond them.

    Each chunk of the array that comes back is the dict from ``function``, with its ``shape``. ``shared`` is one node of
    the graph, so it travels to each worker once.
    """
    arrays = da.core.unify_chunks(*(item for array in arrays for item in (array, "tyx")), warn=False)[1]
    chunks = block_chunks(*arrays[0].shape)
    axes = list(map(_overlaps, chunks, arrays[0].chunks, (0, MARGIN, MARGIN)))
    token = tokenize(function, shared.key, [array.name for array in arrays])
    name = f"score-{token}"
    tasks: dict[Any, Task] = {}
    for block in product(*(range(len(sizes)) for sizes in chunks)):
        keys, places = [], []
        for parts in product(*(axis[index] for axis, index in zip(axes, block, strict=True))):
            source, part, place = zip(*parts, strict=True)
            key: Any = (f"piece-{token}", *block, *source)
            tasks[key] = Task(key, _piece, List(*(TaskRef((array.name, *source)) for array in arrays)), part)
            keys.append(TaskRef(key))
            places.append(place[1:])
        shape = (chunks[1][block[1]] + 2 * MARGIN, chunks[2][block[2]] + 2 * MARGIN)
        key = (name, *block)
        tasks[key] = Task(
            key, _run, function, TaskRef(shared.key), shape, tuple(fills), tuple(places), List(*keys)
        )
    graph = HighLevelGraph.from_collections(name, tasks, dependencies=[*arrays, shared])
    return da.Array(graph, name, chunks, meta=np.empty((0, 0, 0), object))
