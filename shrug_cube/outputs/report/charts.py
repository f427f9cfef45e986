"""The lines of an evaluation's charts. The page draws them."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from shrug_cube.core.selective import kept_means
from shrug_cube.outputs.report.packing import significant

Chart = dict[str, Any]

_POINTS = 200
_BINS = 24
_RISK_BINS = np.linspace(0, 1, 6)


def _line(label: str, style: str, x: ArrayLike, y: ArrayLike) -> dict[str, Any]:
    points = significant(np.column_stack([x, y]), 4)
    across, up = points[np.isfinite(points).all(1)].T.tolist()
    return {"label": label, "style": style, "x": across, "y": up}


def coverage(tiles: pd.DataFrame) -> Chart:
    """The failure rate among the tiles kept, least risky first, beside the best and a random order."""
    failed = tiles["failed"].to_numpy(float)
    kept = np.unique(np.linspace(0, len(tiles) - 1, _POINTS).round().astype(int))
    orders = [
        ("by risk", "main", tiles["risk"]),
        ("best", "dashed", failed),
        ("random", "dotted", 0 * failed),
    ]
    lines = []
    for label, style, order in orders:
        rates = kept_means(order, failed)
        lines.append(_line(f"{label}: AURC {rates.mean():.3f}", style, (kept + 1) / len(tiles), rates[kept]))
    return {"x": "share of tiles kept", "y": "share of those that fail", "lines": lines}


def reliability(tiles: pd.DataFrame, calibration: pd.DataFrame) -> Chart:
    """Predicted chances against observed frequencies: of the event by pixel, and of failure by tile."""
    bins = tiles.groupby(pd.cut(tiles["risk"], _RISK_BINS, include_lowest=True), observed=True)
    lines = [
        _line("", "dotted", [0, 1], [0, 1]),
        _line("event, by pixel", "second dots", calibration["probability"], calibration["frequency"]),
        _line("failure, by tile", "main dots", bins["risk"].mean(), bins["failed"].mean()),
    ]
    return {"x": "predicted chance", "y": "observed frequency", "lines": lines}


def _area(label: str, style: str, edges: NDArray, shares: NDArray) -> dict[str, Any]:
    return _line(
        label, f"{style} area", np.repeat(edges, 2), np.pad(np.repeat(shares / np.diff(edges), 2), 1)
    )


def distances(scored: pd.Series, percentiles: pd.Series) -> Chart:
    """The density of scored tiles' distances, over that of the reference's where its percentiles are known."""
    values, known = scored.dropna().to_numpy(float), np.sort(percentiles.dropna().to_numpy(float))
    ends = [np.percentile(each, [0, 99], method="higher") for each in (values, known) if len(each)]
    edges = np.histogram_bin_edges(np.ravel(ends), _BINS)
    lines = []
    if len(known):
        shares = np.diff(np.interp(edges, known, np.linspace(0, 1, len(known))))
        lines.append(_area("reference", "main", edges, shares))
    if len(values):
        lines.append(_area("these tiles", "second", edges, np.histogram(values, edges)[0] / len(values)))
    return {"x": "distance", "y": "density", "lines": lines}
