"""How well a signal puts the failures last: risk-coverage curves, and the paper's discard curves."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from shrug_cube.core.selective import kept_means
from shrug_cube.core.uncertainty import REGIONS
from shrug_cube.sources.tables.columns import column, numbers

SIGNALS = (
    "risk",
    "decision",
    *(f"{name}_{region}" for region in REGIONS for name in ("variance", "entropy", "mutual_information")),
    *("-probability_event", "-expected_f1", "near_threshold_fraction", "near_threshold_ratio"),
    *("input_distance", "-input_ncdd", "input_ood"),
    *("embedding_distance", "-embedding_ncdd", "embedding_ood"),
    "cloud_fraction",
    "random",
    "oracle",
)
"""Higher is discarded first, and a minus sign turns a signal round. No sign is chosen from the labels."""

_DECISIONS = {"accept": 0, "review": 2, "abstain": 4}
_KEPT = {"failure_rate": "failed", "f1": "f1", "iou": "iou", "accuracy": "accuracy"}


def _order(table: pd.DataFrame, signal: str) -> NDArray:
    if signal == "random":
        return np.zeros(len(table))
    if signal == "oracle":
        return 2 * table["failed"].to_numpy(float) - table["f1"].fillna(1).to_numpy()
    if signal == "decision":
        return (table["decision"].map(_DECISIONS) + table["risk"]).to_numpy(float)
    values = numbers(table, column(table, signal.removeprefix("-")))
    return -values if signal.startswith("-") else values


def curve(table: pd.DataFrame, signal: str) -> pd.DataFrame:
    """As ever more rows are kept, safest first: their share, failure rate, and mean F1, IoU and accuracy."""
    order = _order(table, signal)
    means = {"coverage": np.arange(1, len(table) + 1) / len(table)}
    for name, source in _KEPT.items():
        values = table[source].astype(float)
        with np.errstate(invalid="ignore"):
            means[name] = kept_means(order, values.fillna(0)) / kept_means(order, values.notna())
    return pd.DataFrame(means)


def ranking(table: pd.DataFrame, signals: Sequence[str]) -> pd.DataFrame:
    """The paper's Table 3: for failure rate and F1, the area under the curve and its value at half coverage."""
    rows = []
    for signal in signals:
        kept = curve(table, signal)
        half = kept.iloc[(len(kept) - 1) // 2]
        rows.append(
            {
                "signal": signal,
                "aurc": kept["failure_rate"].mean(),
                "failure_rate_at_half": half["failure_rate"],
                "f1_area": kept["f1"].mean(),
                "f1_at_half": half["f1"],
            }
        )
    return pd.DataFrame(rows)
