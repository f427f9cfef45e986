"""The paper's pixel metrics, from counts that add up over tiles, scenes and data sets."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import logit

from shrug_cube.core.signals import COUNTS

BINS = 15

_ODDS = 17  # Log odds beyond this are 0 or 1 in float32.
_STEPS = 64  # per unit of log odds
_SIZE = 2 * _ODDS * _STEPS + BINS


def scores(counts: Any) -> dict[str, Any]:
    """Metrics of a mapping or table of ``COUNTS``. One is NaN where it would divide by zero.

    ``iou`` is the event's, and ``miou`` its mean with the background's.
    """
    rejections, misses, false_alarms, hits = (np.asarray(counts[name], float)[()] for name in COUNTS)
    wrong = misses + false_alarms
    with np.errstate(invalid="ignore"):
        iou = hits / (hits + wrong)
        return {
            "f1": 2 * hits / (2 * hits + wrong),
            "iou": iou,
            "miou": (iou + rejections / (rejections + wrong)) / 2,
            "accuracy": (hits + rejections) / (hits + rejections + wrong),
            "precision": hits / (hits + false_alarms),
            "recall": hits / (hits + misses),
        }


def histogram(probability: NDArray, label: NDArray) -> NDArray:
    """``(3, bin)``: pixels, their summed probability and their event pixels, in narrow bins of probability.

    No bin straddles an edge of ECE's, and they narrow towards 0 and 1, where most pixels lie.
    """
    odds = (logit(probability).clip(-_ODDS, _ODDS) + _ODDS) * _STEPS
    index = odds.astype(np.intp) + _coarse(probability)
    return np.stack([np.bincount(index, weights, _SIZE) for weights in (None, probability, label)])


def _coarse(probability: NDArray) -> NDArray:
    return np.minimum((probability.astype(float) * BINS).astype(np.intp), BINS - 1)


def _even_bins(fine: NDArray) -> NDArray:
    fine = fine[:, fine[0] > 0]
    return np.stack([np.bincount(_coarse(fine[1] / fine[0]), row, BINS) for row in fine])


def calibration_errors(fine: NDArray) -> dict[str, float]:
    """How far the event's frequency lies from its probability: in bins of one width, and of one pixel count."""
    total = fine[0].sum()
    if not total:
        return {"ece": np.nan, "ace": np.nan}
    _, expected, found = _even_bins(fine)
    pixels, surplus = (np.append(0, np.cumsum(row[fine[0] > 0])) for row in (fine[0], fine[1] - fine[2]))
    gaps = np.diff(np.interp(np.linspace(0, total, BINS + 1), pixels, surplus))
    return {"ece": np.abs(expected - found).sum() / total, "ace": np.abs(gaps).sum() / total}


def reliability(fine: NDArray) -> pd.DataFrame:
    """For each of ECE's bins that holds pixels: their mean probability, and the share labelled as event."""
    bins = _even_bins(fine)
    pixels, expected, found = bins[:, bins[0] > 0]
    return pd.DataFrame(
        {"probability": expected / pixels, "frequency": found / pixels, "pixels": pixels.astype(np.int64)}
    )
