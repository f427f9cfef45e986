"""Which tiles are accepted at each position of the risk slider."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from shrug_cube.core.layers import Reason
from shrug_cube.core.risk_control import ABSTAIN_RISK


@dataclass(frozen=True)
class Slider:
    """``thresholds`` by position, of which ``start`` is the one that was used.

    Each tile is accepted from its position in ``firsts`` up. One past the last position means never.
    """

    thresholds: NDArray[np.float64]
    start: int
    firsts: NDArray[np.intp]

    def accepted(self, amounts: ArrayLike) -> NDArray[np.float64]:
        """The sum of ``amounts`` over the tiles that each position accepts."""
        count = len(self.thresholds)
        return np.bincount(self.firsts, np.asarray(amounts, float), count + 1)[:count].cumsum()


def slider_for(table: pd.DataFrame, attrs: Mapping[str, Any]) -> Slider:
    """A slider over this tile table. It has one position if the table lacks what others need."""
    accepted = (
        (table["decision"] == "accept").to_numpy() if "decision" in table else np.zeros(len(table), bool)
    )
    if not {"risk", "decision", "reason"} <= set(table):
        return Slider(np.zeros(1), 0, np.where(accepted, 0, 1))
    risk = table["risk"].to_numpy(np.float32)
    used = float(attrs.get("risk_threshold", risk[accepted].max(initial=0)))
    steps = np.arange(round(ABSTAIN_RISK * 100) + 1) / 100
    thresholds = np.sort(np.append(steps[np.abs(steps - used) > 1e-6], used))
    start = int(np.searchsorted(thresholds, used))
    reached = np.searchsorted(thresholds.astype(np.float32), risk)
    movable = (table["decision"] == "review") & (table["reason"] == Reason.UNCERTAIN.value)
    gained = np.where(movable, np.maximum(reached, start + 1), len(thresholds))
    return Slider(thresholds, start, np.where(accepted, np.minimum(reached, start), gained))


def notes(slider: Slider, attrs: Mapping[str, Any]) -> list[str]:
    """What may be said of the accepted tiles at each position."""
    levels = json.loads(attrs.get("risk_levels", "[]"))
    out = []
    for threshold in slider.thresholds:
        level = min((level for level, allowed in levels if allowed >= threshold), default=None)
        hint = f" Scoring with max_risk={level:g} accepts at least these tiles." if level is not None else ""
        out.append(
            f"A what-if: the saved files and their promise belong to the threshold that was used.{hint}"
        )
    out[slider.start] = str(
        attrs.get("guarantee", "This result does not record what its threshold promises.")
    )
    return out
