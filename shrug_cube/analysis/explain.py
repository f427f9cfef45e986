"""Rank attributes by their link to failure or unfamiliarity."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from shrug_cube.analysis.basins import attribute_numbers
from shrug_cube.analysis.deciles import classes_of, deciles
from shrug_cube.errors import InputError
from shrug_cube.sources.tables.columns import column, find, has_places, numbers, places

SCORES = ("f1", "iou", "failed", "risk")
OOD_SCORES = (
    "embedding_ood",
    "embedding_ncdd",
    "ncdd_embeddings_MOCO",
    "ncdd_embeddings",
    "ncdd",
    "input_ood",
)
"""The columns that are explained unless others are named: the first of each list that a table has."""

MIN_ROWS = 10
MIN_BLOCKS = 5
MAX_CLASSES = 30
_GRID = 8
_RESAMPLES = 1000

# Names, places and what a model made, in our tables and the paper's: none says anything about the ground.
_NOT_GROUND = re.compile(
    r"geometry|model|scene|place|time|date|row|col|name|set|split|lon|long|lng|lat|longitude|latitude|(.*_)?f?id"
    r"|(.*_)?(f1|iou|accuracy|ood|fraction|rank)|precision|recall|failed|risk|decision|reasons?|ece(_.*)?"
    r"|.*(hectares|pixels|ncdd).*|(probability|entropy|variance|mutual.information|near_threshold)(_.*)?"
    r"|(input|embedding|normalized)_distance.*|cluster_.*|cl_count_emb",
    re.IGNORECASE,
)
_TILE_TABLE = re.compile(
    rf"{_NOT_GROUND.pattern}|top|left|height|width|.*_(ha|px)|hits|misses|false_alarms|rejections",
    re.IGNORECASE,
)


def attribute_columns(table: pd.DataFrame) -> list[str]:
    """The columns that may describe the ground."""
    ours = _TILE_TABLE if {"top", "left", "row", "col"} <= set(table.columns) else _NOT_GROUND
    return [name for name in table.columns if not ours.fullmatch(str(name))]


def default_targets(table: pd.DataFrame) -> list[str]:
    """The table's measure of failure and its OOD score, or the one of them that it has."""
    targets = [name for name in (find(table, *SCORES), find(table, *OOD_SCORES)) if name]
    if not targets:
        raise InputError(
            f"The table has none of the columns {', '.join(SCORES + OOD_SCORES)}. "
            "Name the one to explain with --target."
        )
    return targets


def _blocks(table: pd.DataFrame) -> NDArray[np.intp]:
    """Groups of rows that are resampled together, since neighbours are not independent.

    They are equally full cells of the map, and never split a place or scene when there are several.
    """
    names = filter(None, (find(table, "place"), find(table, "scene")))
    unit = next((table[name] for name in names if table[name].nunique() > 1), None)
    units = np.arange(len(table)) if unit is None else pd.factorize(unit, use_na_sentinel=False)[0]
    if not has_places(table):
        return units % _RESAMPLES
    spots = (
        pd.DataFrame(dict(zip("xy", places(table), strict=True))).fillna(0).groupby(units).transform("mean")
    )
    strip = np.ceil(spots.x.rank(pct=True) * _GRID)
    return pd.factorize(strip * _GRID + np.ceil(spots.y.groupby(strip).rank(pct=True) * _GRID))[0]


def _rank_correlation(weights: NDArray, block: NDArray, x: NDArray, y: NDArray) -> NDArray:
    """Pearson's correlation of the ranks ``x`` and ``y`` under each row of block weights."""
    n, sx, sy, sxx, syy, sxy = (weights @ np.bincount(block, v) for v in (x**0, x, y, x * x, y * y, x * y))
    return (n * sxy - sx * sy) / np.sqrt((n * sxx - sx**2) * (n * syy - sy**2))


def _class_correlation(weights: NDArray, block: NDArray, codes: NDArray, y: NDArray) -> NDArray:
    """The correlation ratio of the ranks ``y`` among classes, less what chance gives so many classes."""
    kinds = codes.max() + 1
    counts, sums = (
        weights @ np.bincount(block * kinds + codes, v, weights.shape[1] * kinds).reshape(-1, kinds)
        for v in (y**0, y)
    )
    n, squares = counts.sum(1), weights @ np.bincount(block, y * y)
    within = (squares - (sums**2 / np.maximum(counts, 1)).sum(1)) / (n - (counts > 0).sum(1))
    explained = 1 - within / ((squares - sums.sum(1) ** 2 / n) / (n - 1))
    explained[1:] += explained[0] - np.nanmean(explained[1:])  # Repeated rows flatter every resample.
    return np.sqrt(explained.clip(0, 1))


def _link(pairs: pd.DataFrame, is_class: bool) -> dict[str, float]:
    """The correlation of ``x`` with ``y``, and its 95% interval from resampling each ``block``."""
    block, distinct = pd.factorize(pairs["block"])
    count = len(distinct)
    resamples = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), _RESAMPLES)
    weights = np.vstack([np.ones(count), resamples])
    y = pairs["y"].rank(pct=True).to_numpy()
    with np.errstate(divide="ignore", invalid="ignore"):
        if is_class:
            links = _class_correlation(weights, block, pd.factorize(pairs["x"])[0], y)
        else:
            links = _rank_correlation(weights, block, pairs["x"].rank(pct=True).to_numpy(), y)
    finite = links[1:][np.isfinite(links[1:])]
    low, high = np.percentile(finite, [2.5, 97.5]) if count >= MIN_BLOCKS else (np.nan, np.nan)
    return {"correlation": links[0], "low": low, "high": high, "rows": len(pairs), "blocks": count}


def rank_attributes(
    table: pd.DataFrame, targets: Sequence[str] | None = None, attributes: Sequence[str] | None = None
) -> pd.DataFrame:
    """A row per target and attribute, the strongest link first.

    ``correlation`` is Spearman's for a quantity, and the correlation ratio of ranks (0 to 1) for classes.
    ``low`` and ``high`` bound its 95% interval. ``groups``, ``smallest_group``, ``lowest_mean`` and
    ``highest_mean`` describe the target's means in ``deciles``. Constant columns and those of too many
    classes are left out.
    """
    targets = [column(table, name) for name in targets or default_targets(table)]
    names = [column(table, name) for name in attributes or attribute_columns(table)]
    outcomes = {target: numbers(table, target) for target in targets}
    block = _blocks(table)
    rows: list[dict[str, Any]] = []
    for name in (name for name in names if name not in targets):
        classes = classes_of(table, name)
        if classes is not None and classes.nunique() > min(MAX_CLASSES, len(table) / 2):
            continue
        x = attribute_numbers(table, name) if classes is None else classes
        for target, y in outcomes.items():
            pairs = pd.DataFrame({"x": x, "y": y, "block": block}).dropna()
            if len(pairs) < MIN_ROWS or pairs["x"].nunique() < 2 or pairs["y"].nunique() < 2:
                continue
            groups = deciles(pairs, "x", "y")
            rows.append(
                {"target": target, "attribute": name, "kind": "quantity" if classes is None else "classes"}
                | _link(pairs, classes is not None)
                | {"groups": len(groups), "smallest_group": groups["count"].min()}
                | {"lowest_mean": groups["y"].min(), "highest_mean": groups["y"].max()}
            )
    if not rows:
        raise InputError(
            f"Nothing to rank: it takes {MIN_ROWS} rows in which an attribute and {' or '.join(targets)} are "
            "known and vary. Add attributes with --attributes FILE, and check that it covers these places."
        )
    rows.sort(key=lambda row: (targets.index(row["target"]), -abs(row["correlation"])))
    return pd.DataFrame(rows)
