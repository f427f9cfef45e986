"""A result cut into the same chunks of whole tiles, however it came, and work laid over them."""

import warnings
from collections.abc import Callable, Collection, Iterable, Mapping
from datetime import date
from functools import partial
from typing import Any, NamedTuple
from uuid import uuid4

import dask.array as da
import numpy as np
import pandas as pd
import xarray as xr
from dask.base import tokenize
from dask.delayed import Delayed
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import DataNode, List, Task, TaskRef
from numpy.typing import NDArray
from rasterio.errors import NotGeoreferencedWarning

from shrug_cube.core.composite import COMPOSITE_LAYERS
from shrug_cube.core.layers import CHANGE_LAYERS, LAYERS
from shrug_cube.core.tiling import CHUNK, CORE
from shrug_cube.errors import InputError
from shrug_cube.grids.axes import dates_of, flips, north_up, tile_offsets
from shrug_cube.grids.ground import Ground, crs_of, transform_of

_KNOWN = LAYERS | CHANGE_LAYERS | COMPOSITE_LAYERS

# rasterio hides this for its own scratch rasters, but in a way that threads undo for each other.
warnings.filterwarnings("ignore", category=NotGeoreferencedWarning, module=r"rasterio\.(features|warp)")


class Place(NamedTuple):
    """A chunk's date and first pixel, its first tile, and how much of that tile lies before it."""

    date: int
    top: int
    left: int
    row: int
    col: int
    offsets: tuple[int, int]
    ground: Ground

    def pixel_areas(self) -> NDArray:
        """The area of a pixel in each of the chunk's tiles."""
        return self.ground.pixel_areas(self.row, self.col)


def need(result: Any, purpose: str, *, all_of: Collection[str] = (), any_of: Collection[str] = ()) -> None:
    """Raise unless ``result`` is a result with pixels and with these layers."""
    if not isinstance(result, xr.Dataset) or not {"y", "x"} <= set(result.dims):
        raise InputError(f"{purpose} needs a whole result: the Dataset that score or open_result returns.")
    if extra := set(result.dims) - {"time", "y", "x"}:
        raise InputError(f"{purpose} cannot use the dimension {extra.pop()!r}. Select one value of it first.")
    if 0 in result.sizes.values():
        raise InputError(f"{purpose} got a result with no pixels or dates. Check the order of slice bounds.")
    missing = " and ".join(name for name in all_of if name not in result)
    if any_of and not any(name in result for name in any_of):
        missing = " or ".join(any_of)
    if missing:
        raise InputError(f"{purpose} needs the layer {missing}. Score first, and leave it in layers=.")


def days_in_order(result: xr.Dataset) -> list[tuple[int, date | None]]:
    """The index and day of each date, earliest first. The day is ``None`` where it is not known."""
    dates = dates_of(result)
    if not isinstance(dates, pd.DatetimeIndex) or dates.hasnans:
        return [(index, None) for index in range(result.sizes.get("time", 1))]
    return [(index, dates[index].date()) for index in dates.argsort(kind="stable").tolist()]


def ground_of(result: xr.Dataset) -> Ground:
    """The result's grid, turned north-up."""
    # rioxarray would look at every layer in turn, and all have one grid.
    upright = north_up(
        result[[name for name in result if {"y", "x"} <= set(result.variables[name].dims)][:1]] or result
    )
    shape = upright.sizes["y"], upright.sizes["x"]
    return Ground(transform_of(upright), crs_of(upright), shape, tile_offsets(upright))


def chunked(result: xr.Dataset, names: Iterable[str], ground: Ground) -> dict[str, da.Array]:
    """Those of ``names`` that the result has, north-up, as ``(time, y, x)`` in chunks of whole tiles."""
    chunks = dict(zip("yx", ground.chunks, strict=True))
    if "time" in result.dims:
        chunks["time"] = (1,) * result.sizes["time"]
    upright, out = north_up(result), {}
    for name in names:
        if name in upright:
            layer = upright[name].variable.transpose(..., "y", "x")
            # A name of its own spares dask from hashing every pixel of a layer that is in memory.
            array = layer.chunk({dim: chunks[str(dim)] for dim in layer.dims}, name=uuid4().hex).data
            if (known := _KNOWN.get(name)) and array.dtype.kind == "f" and known.dtype != "float32":
                # Dataset.where, and opening a file with xarray alone, turn classes into floats with NaN.
                array = da.where(da.isnan(array), known.fill, array).astype(known.dtype)
            out[name] = array if array.ndim == 3 else array[None]
    return out


def map_chunks(work: Callable, ground: Ground, *args: Any, dtype: str = "object") -> da.Array:
    """``work(place, *args)`` for every chunk and date. The chunks of the result hold whatever it returns.

    An array among ``args``, alone or in a dict, arrives as its ``(y, x)`` chunk. The first has dates.
    """
    groups = [tuple(arg) if isinstance(arg, dict) else None for arg in args]
    flat = [each for arg in args for each in (arg.values() if isinstance(arg, dict) else [arg])]
    meta = np.empty((0, 0, 0), dtype)
    return da.map_blocks(partial(_run, work, tuple(groups), ground), *flat, meta=meta)


def each_chunk(work: Callable, ground: Ground, *args: Any) -> Delayed:
    """The results of ``map_chunks`` as a list, north-west first.

    The graph is left as it is: optimising would rename the scoring tasks, and each table would run them anew.
    """
    done = map_chunks(work, ground, *args)
    key = f"list-{done.name}"
    parts = List(*(TaskRef((done.name, *chunk)) for chunk in np.ndindex(done.numblocks)))
    return Delayed(key, HighLevelGraph.from_collections(key, {key: Task(key, list, parts)}, [done]))


def fold(
    step: Callable, ground: Ground, layers: dict[str, da.Array], dates: Iterable[tuple[int, tuple]]
) -> da.Array:
    """For each chunk, ``step(state, look, offsets, *args)`` over ``(index, args)`` in turn, from ``None``.

    The graph is spelt out because dask would fuse a chain of ``map_blocks`` into one task holding every date.
    """
    first, dates = next(iter(layers.values())), list(dates)
    name = f"fold-{tokenize(step, ground.offsets, layers, dates)}"
    graph: dict[Any, Task] = {}
    for chunk in np.ndindex(first.numblocks[1:]):
        state, offsets = None, _offsets(ground, *chunk)
        for turn, (index, args) in enumerate(dates, 1):
            key: Any = (name, 0, *chunk) if turn == len(dates) else (f"step-{name}", turn, *chunk)
            look = [TaskRef((array.name, index, *chunk)) for array in layers.values()]
            graph[key] = Task(key, _step, step, tuple(layers), DataNode(None, (offsets, *args)), state, *look)
            state = TaskRef(key)
    merged = HighLevelGraph.from_collections(name, graph, list(layers.values()))
    return da.Array(merged, name, ((1,), *first.chunks[1:]), meta=np.empty((0, 0, 0), object))


def unpack(bundle: da.Array, dtypes: Mapping[str, Any]) -> dict[str, da.Array]:
    """Arrays from chunks that each hold a dict of layers."""
    return {name: bundle.map_blocks(_pick, name, meta=np.empty((0, 0, 0), dtypes[name])) for name in dtypes}


def as_layers(arrays: Mapping[str, da.Array], like: xr.Dataset) -> dict[str, Any]:
    """North-up arrays as variables with their attributes, turned the way ``like`` lies."""
    out = {}
    for name, array in arrays.items():
        model = like[name if name in like else "mask"]
        attrs = model.attrs if name in like else _KNOWN[name].attrs
        link = {key: value for key, value in model.attrs.items() if key == "grid_mapping"}
        encoding = {key: value for key, value in model.encoding.items() if key == "grid_mapping"}
        layer = xr.Variable(("time", "y", "x"), array, attrs | link, encoding).isel(flips(like))
        out[name] = layer if "time" in like.dims else layer[0]
    return out


def _offsets(ground: Ground, down: int, across: int) -> tuple[int, int]:
    return 0 if down else ground.offsets[0], 0 if across else ground.offsets[1]


def _run(work: Callable, groups: tuple, ground: Ground, *flat: Any, block_id: Any = None) -> Any:
    when, down, across = block_id
    up, before = ground.offsets
    top, left = max(down * CHUNK - up, 0), max(across * CHUNK - before, 0)
    cut = _offsets(ground, down, across)
    place = Place(when, top, left, down * CHUNK // CORE, across * CHUNK // CORE, cut, ground)
    values = (each[0] if isinstance(each, np.ndarray) and each.ndim == 3 else each for each in flat)
    args = [next(values) if names is None else {name: next(values) for name in names} for names in groups]
    return work(place, *args)


def _step(step: Callable, names: tuple[str, ...], args: tuple, state: Any, *look: NDArray) -> Any:
    return step(state, {name: values[0] for name, values in zip(names, look, strict=True)}, *args)


def _pick(bundle: Mapping[str, NDArray], name: str) -> NDArray:
    return bundle[name][None]
