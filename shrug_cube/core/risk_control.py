"""From the failure rate that a user allows among accepted tiles, to a threshold on risk."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from shrug_cube.errors import InputError

MAX_RISK = 0.1
ABSTAIN_RISK = 0.5
CONFIDENCE = 0.9

_LEVELS = np.arange(1, 51) / 100
_BETS = np.array([1.0, 0.7, 0.45, 0.25])
_STAKES = np.array([0.55, 0.15, 0.15, 0.15])


def _ceiling(max_risk: float) -> float:
    """The highest threshold on offer.

    Easy tiles would otherwise pay for coin tosses, and a scene with few easy tiles would then fail
    far more often than allowed.
    """
    return min(2.5 * max_risk, ABSTAIN_RISK - 1e-6)


def empirical_threshold(risk: NDArray, failed: NDArray, max_risk: float) -> float:
    """The highest threshold at which these tiles fail no more often than allowed."""
    order = np.argsort(risk, kind="stable")
    risk = risk[order]
    rates = np.cumsum(failed[order]) / np.arange(1, len(risk) + 1)
    candidates = np.linspace(0, _ceiling(max_risk), 101)
    kept = np.searchsorted(risk, candidates, side="right")
    # Where no tile is kept there is no evidence, and only the risk's own calibration to go by.
    allowed = np.where(kept > 0, rates[np.maximum(kept - 1, 0)] <= max_risk, candidates <= max_risk)
    return float(candidates[allowed].max())


def certified_threshold(
    risk: NDArray, failed: NDArray, groups: ArrayLike, max_risk: float, confidence: float = CONFIDENCE
) -> float | None:
    """A threshold whose accepted tiles fail at most at ``max_risk``, with ``confidence``; None if none shows.

    Learn-then-test with a betting test. Each group is one independent observation and counts equally,
    whatever its size. If the rate is too high, a group's mean of accepted * (failed - max_risk) has a
    positive expectation, so wealth staked against that has an expectation of at most 1, and by Markov's
    inequality reaches 1 / (1 - confidence) too rarely. Thresholds are tried in an order fixed
    beforehand, up to the first that fails, which costs no further confidence.
    """
    _, group, sizes = np.unique(np.asarray(groups), return_inverse=True, return_counts=True)
    best = None
    for threshold in np.linspace(min(max_risk, _ceiling(max_risk)), _ceiling(max_risk), 16):
        loss = np.bincount(group, (risk <= threshold) * (failed - max_risk)) / sizes
        gains = np.maximum(1 - _BETS[:, None] * loss / (1 - max_risk), 1e-300)
        wealth = np.logaddexp.reduce(np.log(gains).sum(1) + np.log(_STAKES))
        if wealth < -np.log(1 - confidence):
            break
        best = float(threshold)
    return best


@dataclass(frozen=True)
class Thresholds:
    """The threshold for each allowed failure rate, and whether it is guaranteed."""

    levels: NDArray
    thresholds: NDArray
    guaranteed: NDArray

    @classmethod
    def calibrate(cls, risk: ArrayLike, failed: ArrayLike, groups: ArrayLike | None = None) -> "Thresholds":
        """Give ``groups`` only for real tiles that fitting never saw: with them, a guarantee is sought."""
        risks, failures = np.asarray(risk, float), np.asarray(failed, float)
        thresholds, guaranteed = [], []
        for level in _LEVELS:
            found = None if groups is None else certified_threshold(risks, failures, groups, level)
            thresholds.append(empirical_threshold(risks, failures, level) if found is None else found)
            guaranteed.append(found is not None)
        # A stricter level never accepts more. Guaranteed thresholds stay as they were tested.
        strictest = np.minimum.accumulate(thresholds[::-1])[::-1]
        return cls(_LEVELS, np.where(guaranteed, thresholds, strictest), np.array(guaranteed))

    def at(self, max_risk: float) -> tuple[float, bool]:
        """The threshold of the nearest level at or below ``max_risk``, and whether it is guaranteed."""
        if not 0 <= max_risk <= 1:
            raise InputError(
                f"max_risk is the share of accepted tiles that may fail, from 0 to 1, not {max_risk}. "
                "For 10%, pass 0.1."
            )
        index = int(np.searchsorted(self.levels, max_risk + 1e-9)) - 1
        if index < 0:
            return float(self.thresholds[0] * max_risk / self.levels[0]), False
        return float(self.thresholds[index]), bool(self.guaranteed[index])
