"""From the labels alone: the blocks of ground to learn from, their places, and how often to draw each."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import dask.array as da
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from shrug_cube.core.tiling import CHUNK
from shrug_cube.errors import LabelError
from shrug_cube.sources.labelled.scenes import UNLABELLED, Scene

CELL = 64
MIN_PIXELS = 200
"""Of each class."""

_SIDES = {6: 6, 4: 3, 2: 3, 1: 2}
"""A block's side in cells, and at how many spots the event must then lie. Larger blocks keep more context."""

_HALVINGS = 3
_EVENT_SHARE = 0.5


def count_cells(label: Any) -> NDArray:
    """``(2, row, col)``: the labelled and the event pixels in each square of ``CELL`` pixels."""
    if isinstance(label, da.Array):
        label = label.rechunk(CHUNK)
        cells = [tuple(-(-size // CELL) for size in sizes) for sizes in label.chunks]
        return label.map_blocks(count_cells, chunks=((2,), *cells), new_axis=0, dtype=np.int32).compute()
    counts = np.stack([label != UNLABELLED, label == 1])
    for axis in (2, 1):
        counts = np.add.reduceat(counts, np.arange(0, counts.shape[axis], CELL), axis, np.int32)
    return counts


def check_classes(labelled: int, event: int, where: str = "") -> None:
    """Refuse counts of pixels that nothing can be learnt from."""
    if not labelled:
        raise LabelError(
            f"No labelled pixel lies on the imagery{where}. Check the labels' place, CRS and dates."
        )
    if not event:
        raise LabelError(
            f"The labels hold one class only: no event{where}. Fitting needs both event and background. Check the "
            "labels' place and dates, or say which values are the event with event_values= (--event-values)."
        )
    if event == labelled:
        raise LabelError(
            f"The labels hold one class only: all is event{where}. Fitting needs background too. Take in more ground."
        )
    if (rarer := min(event, labelled - event)) < MIN_PIXELS:
        raise LabelError(
            f"The labels are too few: {rarer} {'event' if rarer == event else 'background'} pixels{where}, where "
            f"fitting needs at least {MIN_PIXELS}, and thousands to do well. Label more."
        )


def plan_blocks(scenes: Sequence[Scene], cells: Sequence[NDArray]) -> pd.DataFrame:
    """A row per labelled block: its ``scene``, its window, its ``place`` and its ``weight``.

    The scenes' own places are kept if at least two hold the event. Otherwise the ground is cut into regions.
    """
    check_classes(sum(int(each[0].sum()) for each in cells), sum(int(each[1].sum()) for each in cells))
    spans = [scene.bounds() or (i := 1e6 * scene.site, 0, i + 1, 1) for scene in scenes]
    for side, spots in _SIDES.items():
        blocks = pd.DataFrame(
            {"scene": index, "place": scenes[index].place, **block}
            for index, (each, span) in enumerate(zip(cells, spans, strict=True))
            for block in _cut(each, side, span)
        )
        holding = blocks[blocks["event"] > 0]
        if not blocks["place"].hasnans and holding["place"].nunique() > 1:
            return _weighted(blocks)
        if len(holding[["x", "y"]].drop_duplicates()) >= spots:
            regions = _halve(blocks[["x", "y"]].to_numpy(), blocks["event"].to_numpy() > 0, _HALVINGS)
            return _weighted(blocks.assign(place=[f"region {region + 1}" for region in regions]))
    raise LabelError(
        "The labels are too few: the whole event lies at one spot, so none of it can be held out. Label a second."
    )


def _cut(cells: NDArray, side: int, span: Sequence[float]) -> list[dict[str, Any]]:
    """Labelled blocks of about ``side`` cells. ``x`` and ``y`` say roughly where in ``span`` each lies."""
    _, height, width = cells.shape
    rows, cols = (np.linspace(0, n, max(round(n / side), 1) + 1).round().astype(int) for n in (height, width))
    west, south, east, north = span
    blocks = []
    for top, bottom in pairwise(rows):
        for left, right in pairwise(cols):
            labelled, event = cells[:, top:bottom, left:right].sum((1, 2))
            if labelled:
                blocks.append(
                    {
                        "rows": slice(top * CELL, bottom * CELL),
                        "cols": slice(left * CELL, right * CELL),
                        "labelled": labelled,
                        "event": event,
                        "x": west + (east - west) * (left + right) / 2 / width,
                        "y": north - (north - south) * (top + bottom) / 2 / height,
                    }
                )
    return blocks


def _halve(points: NDArray, holding: NDArray, times: int) -> NDArray:
    """Each point's region. Every cut runs across the event's longer extent, and leaves half of it on each side."""
    extents = np.ptp(points[holding], axis=0)
    regions = np.zeros(len(points), int)
    if times and extents.any():
        along = points[:, extents.argmax()]
        spots = np.unique(along[holding])
        beyond = along > spots[len(spots) // 2 - 1 :][:2].mean()
        for side in (False, True):
            half = beyond == side
            regions[half] = 2 * _halve(points[half], holding[half], times - 1) + side
    return regions


def _weighted(blocks: pd.DataFrame) -> pd.DataFrame:
    """A place counts by the root of its area, so that no one drowns the rest. A rare event is drawn more often."""
    weight = blocks["labelled"] / np.sqrt(blocks.groupby("place")["labelled"].transform("sum"))
    holding = blocks["event"] > 0
    share = weight[holding].sum() / weight.sum()
    if share < _EVENT_SHARE:
        weight = weight * np.where(holding, _EVENT_SHARE / share, (1 - _EVENT_SHARE) / (1 - share))
    return blocks.assign(weight=weight)
