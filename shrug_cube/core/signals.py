"""What is known about one tile, as numbers that the selector and the tile table share."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from shrug_cube.core.layers import Quality
from shrug_cube.core.uncertainty import tile_uncertainty

FAILURE_F1 = 0.6
SLACK = 0.01

COUNTS = ["rejections", "misses", "false_alarms", "hits"]
"""Pixels by 2 * predicted + labelled."""

OOD_SIGNALS = (
    "input_distance",
    "input_ncdd",
    "input_ood",
    "embedding_distance",
    "embedding_ncdd",
    "embedding_ood",
)


def tile_f1(hits: float, false_alarms: float, misses: float, valid: float, slack: float = SLACK) -> float:
    """F1, extended so that a correctly empty tile scores 1 and a few stray pixels matter little."""
    agreed = 2 * hits + slack * valid
    total = agreed + false_alarms + misses
    return agreed / total if total else 1.0


def count(probability: NDArray, label: NDArray) -> dict[str, int]:
    """The four ``COUNTS``, over the pixels that have a probability and a label of 0 or 1."""
    known = (label <= 1) & ~np.isnan(probability)
    counts = np.bincount(2 * (probability[known] >= 0.5) + label[known], minlength=4)
    return dict(zip(COUNTS, counts.tolist(), strict=True))


def confusion(probability: NDArray, label: NDArray) -> dict[str, int]:
    """The arguments of ``tile_f1``."""
    counts = count(probability, label)
    return {name: counts[name] for name in ("hits", "false_alarms", "misses")} | {
        "valid": sum(counts.values())
    }


def pixel_signals(layers: Mapping[str, NDArray], slack: float = SLACK) -> dict[str, float]:
    """The signals that follow from one tile's pixel layers. Absent layers give none."""
    out: dict[str, float] = {}
    if "probability" in layers:
        out = tile_uncertainty(layers)
        p = layers["probability"]
        near = np.count_nonzero(np.abs(p - 0.5) < 0.3)
        valid = int(np.count_nonzero(p >= 0))
        out["near_threshold_fraction"] = near / max(valid, 1)
        # Doubt counts against the size of the event: it sinks a faint event, not an empty tile.
        event = out["event_fraction"]
        out["near_threshold_ratio"] = near / max(valid, 1) / (event + slack + 1e-9)
        hits = out["probability_event"] * event
        out["expected_f1"] = tile_f1(hits, event - hits, max(out["probability_all"] - hits, 0), 1, slack)
    if "quality" in layers:
        quality = layers["quality"]
        seen = max(int(np.count_nonzero(quality < Quality.NO_DATA.value)), 1)
        for kind in (Quality.CLOUD, Quality.SHADOW, Quality.SNOW):
            out[f"{kind.name.lower()}_fraction"] = np.count_nonzero(quality == kind.value) / seen
    return out
