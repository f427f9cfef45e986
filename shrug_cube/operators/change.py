"""What is new: a result set against the time before, or against a layer of what was always there."""

from math import ceil
from typing import Any

import dask.array as da
import numpy as np
import xarray as xr
from dask.delayed import delayed
from numpy.typing import NDArray

from shrug_cube.core import baseline
from shrug_cube.core.change import REACH, classify, gather, settle, was_lit
from shrug_cube.core.layers import CHANGE_LAYERS, LAYERS
from shrug_cube.core.looks import is_burn
from shrug_cube.core.severity import dnbr, severity_layers
from shrug_cube.core.tallies import Layers
from shrug_cube.core.tiling import MARGIN
from shrug_cube.errors import InputError
from shrug_cube.grids.axes import pixel_size
from shrug_cube.grids.ground import Ground
from shrug_cube.operators.blocks import map_blocks
from shrug_cube.operators.chunks import (
    Place,
    as_layers,
    chunked,
    days_in_order,
    fold,
    ground_of,
    map_chunks,
    need,
    unpack,
)
from shrug_cube.operators.exclusion import read_exclusion
from shrug_cube.sources.align import align, check_overlap

_SEEN = ("mask", "quality", "probability")
_JUDGED = ("mask", "decision", "reason", "risk")
_BANDS = {"red": ("B04",), "nir": ("B8A", "B08"), "swir2": ("B12",)}
_WHAT = "The time before"

Arrays = dict[str, da.Array]


def compare(
    after: xr.Dataset,
    before: xr.Dataset | None = None,
    *,
    exclude: Any = None,
    after_cube: xr.Dataset | None = None,
    before_cube: xr.Dataset | None = None,
) -> xr.Dataset:
    """The result ``after`` with a lazy ``change`` layer, and in each tile the worse of two decisions.

    ``before`` is a result of the same model, of one or several earlier dates, on any grid. ``exclude`` is
    polygons, or a raster of 0 and 1, where the event is known to be old. The matched cubes that the results
    came from reveal shadows that no mask flagged, and give ``dnbr`` and ``severity`` of a burn.
    """
    need(after, "A comparison", all_of=("mask", "decision"))
    if before is None and exclude is None:
        raise InputError("There is nothing to compare with. Give before=, exclude= or both.")
    if "change" in after:
        raise InputError("This result has been compared already. Give before= and exclude= in one call.")
    ground, event = ground_of(after), after.attrs.get("event", "")
    now = chunked(after, (*_SEEN, *_JUDGED), ground)
    then: Arrays = {}
    excluded, attrs, sizes = None, dict(after.attrs), [pixel_size(after)]
    if before is not None:
        _check(after, before)
        bands = _reflectance(after_cube, ground), _reflectance(before_cube, ground_of(before))
        now |= bands[0] if all(bands) else {}
        then = _baseline(before, bands[1] if all(bands) else {}, ground)
        sizes.append(pixel_size(before))
        attrs["before_dates"] = ", ".join(str(day) for _, day in days_in_order(before) if day)
        kept = ("sensor", "radiometry", "source_items", "skip_log")
        attrs |= {f"before_{name}": before.attrs[name] for name in kept if name in before.attrs}
    if exclude is not None:
        excluded, raster = read_exclusion(exclude, after, ground)
        sizes.append(pixel_size(raster))
        attrs["excluded"] = "a layer of earlier events"

    looks = [_only(look, *_SEEN, *_BANDS) for look in (now, then)]
    facts = map_chunks(_gather, ground, *looks, excluded, event, dtype="uint16")
    # The coarser grid's pixel is the misregistration to allow for.
    slack = max(ceil((size or 0) / (sizes[0] or np.inf) - 0.2) for size in sizes)
    blocks = map_blocks(_classify, delayed(min(max(slack, 1), MARGIN // REACH), pure=True), [facts], [0])
    arrays = {"change": unpack(blocks, {"change": "uint8"})["change"].rechunk(facts.chunks)}
    if then:
        judged = _only(now, *_JUDGED)
        settled = map_chunks(_settle, ground, judged, _only(then, *_JUDGED), arrays["change"])
        arrays = unpack(settled, {name: layer.dtype for name, layer in (arrays | judged).items()})
    if "nir" in then and is_burn(event):
        # Taken early, so that no reflectance waits in memory for the neighbouring chunks.
        fall = map_chunks(_dnbr, ground, _only(now, *_BANDS), _only(then, *_BANDS), dtype="float32")
        graded = map_chunks(_severity, ground, arrays["change"], fall, facts)
        arrays |= unpack(graded, {name: CHANGE_LAYERS[name].dtype for name in ("dnbr", "severity")})
    return after.assign(as_layers(arrays, after)).assign_attrs(attrs)


def _check(after: xr.Dataset, before: xr.Dataset) -> None:
    need(before, _WHAT, all_of=("mask", "decision"))
    events = [result.attrs["event"] for result in (after, before) if "event" in result.attrs]
    if len(set(events)) > 1:
        raise InputError(f"The results map {events[0]!r} and {events[1]!r}. Score both with one model.")
    first, last = days_in_order(after)[0][1], days_in_order(before)[-1][1]
    if first and last and last > first:
        raise InputError(
            f"{_WHAT} runs to {last}, but the scored cube starts on {first}. "
            "Swap them if they are the wrong way round, or end the time before earlier."
        )
    check_overlap(ground_of(before), ground_of(after), _WHAT)


def _only(arrays: Arrays, *names: str) -> Arrays:
    return {name: arrays[name] for name in names if name in arrays}


def _reflectance(cube: xr.Dataset | None, ground: Ground) -> Arrays:
    """Red, near infrared and SWIR2, or nothing if one is missing."""
    found = {role: [name for name in names if cube and name in cube] for role, names in _BANDS.items()}
    if cube is None or not all(found.values()):
        return {}
    arrays = chunked(cube, [names[0] for names in found.values()], ground)
    return dict(zip(found, arrays.values(), strict=True))


def _baseline(before: xr.Dataset, bands: Arrays, ground: Ground) -> Arrays:
    """The dates before as one look, on ``ground``."""
    own = ground_of(before)
    layers = chunked(before, (*_SEEN, *_JUDGED), own) | bands
    if len(days := days_in_order(before)) > 1:
        state = fold(_add_look, own, layers, [(index, ()) for index, _ in days])
        best = state.map_blocks(baseline.conclude, meta=state._meta)
        layers = unpack(best, {name: layer.dtype for name, layer in layers.items()})
    fills = {name: LAYERS[name].fill if name in LAYERS else np.nan for name in layers}
    return {name: align(layer, float(fills[name]), own, ground, _WHAT) for name, layer in layers.items()}


def _add_look(past: baseline.Baseline | None, look: Layers, _: tuple[int, int]) -> baseline.Baseline:
    return baseline.add_look(past, look)


def _classify(slack: int, planes: list[NDArray]) -> Layers:
    return {"change": classify(planes[0], slack)[MARGIN:-MARGIN, MARGIN:-MARGIN]}


def _gather(_: Place, after: Layers, before: Layers, excluded: NDArray | None, event: str) -> NDArray:
    return gather(after, before or None, excluded, event)[None]


def _settle(place: Place, after: Layers, before: Layers, change: NDArray) -> Layers:
    return settle(after, before, change, place.offsets)


def _dnbr(_: Place, after: Layers, before: Layers) -> NDArray:
    return dnbr(before, after)[None]


def _severity(_: Place, change: NDArray, fall: NDArray, facts: NDArray) -> Layers:
    return severity_layers(change, fall, was_lit(facts))
