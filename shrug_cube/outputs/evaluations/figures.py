"""An evaluation's charts."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from shrug_cube.analysis.rankings import curve
from shrug_cube.core.layers import Decision
from shrug_cube.outputs.pictures.palette import COLOURS

_LINES: dict[str, dict[str, Any]] = {
    "risk": {"label": "selector", "color": "#0072b2", "linewidth": 2.2},
    "variance_event": {"label": "variance over the event", "color": "#d55e00"},
    "-embedding_ncdd": {"label": "embedding NCDD", "color": "#009e73"},
    "random": {"label": "random", "color": "#777777", "linestyle": ":"},
    "oracle": {"label": "oracle", "color": "#222222", "linestyle": "--"},
}
_DISCARDS = {"f1": "F1", "iou": "IoU", "accuracy": "accuracy"}
_DECISIONS = (Decision.ACCEPT, Decision.REVIEW, Decision.ABSTAIN)
_RISK_BINS = np.linspace(0, 1, 6)


def overview(tables: Mapping[str, pd.DataFrame], calibration: pd.DataFrame, by: str) -> Figure:
    """Six charts for each model's table of tiles or scenes."""
    figure = Figure(figsize=(12, 7 * len(tables)), layout="constrained")
    for part, (name, table) in zip(
        figure.subfigures(len(tables), squeeze=False).flat, tables.items(), strict=True
    ):
        part.suptitle(name, parse_math=False)
        coverage, decisions, reliability, *discards = part.subplots(2, 3).flat
        for signal, style in _LINES.items():
            kept = curve(table, signal)
            label = f"{style['label']}: {kept['failure_rate'].mean():.3f}"
            coverage.plot(kept["coverage"], kept["failure_rate"], **style | {"label": label})
            for axes, metric in zip(discards, _DISCARDS, strict=True):
                axes.plot(1 - kept["coverage"], kept[metric], **style)
        coverage.set(xlabel=f"share of {by}s kept", ylabel="failure rate of those kept", xlim=(0, 1))
        coverage.legend(title="AURC", fontsize="small")
        for axes, words in zip(discards, _DISCARDS.values(), strict=True):
            axes.set(xlabel=f"share of {by}s discarded", ylabel=f"mean {words} of those kept", xlim=(0, 1))
        _decisions(decisions, table.dropna(subset="f1"), by)
        _reliability(reliability, table, calibration[calibration["model"] == name], by)
    return figure


def _decisions(axes: Axes, table: pd.DataFrame, by: str) -> None:
    words = [decision.name.lower() for decision in _DECISIONS]
    axes.hist(
        [table["f1"][table["decision"] == word] for word in words],
        np.linspace(0, 1, 21).tolist(),
        stacked=True,
        color=[COLOURS["decision"][decision] for decision in _DECISIONS],
        label=words,
    )
    axes.set(xlabel="F1", ylabel=f"{by}s")
    axes.legend(fontsize="small")


def _reliability(axes: Axes, table: pd.DataFrame, pixels: pd.DataFrame, by: str) -> None:
    bins = table.groupby(pd.cut(table["risk"], _RISK_BINS, include_lowest=True), observed=True)
    axes.plot([0, 1], [0, 1], color="#777777", linestyle=":")
    axes.plot(pixels["probability"], pixels["frequency"], "o-", color="#cc79a7", label="event, by pixel")
    axes.plot(bins["risk"].mean(), bins["failed"].mean(), "s-", color="#0072b2", label=f"failure, by {by}")
    axes.set(xlabel="predicted chance", ylabel="observed frequency")
    axes.legend(fontsize="small")
