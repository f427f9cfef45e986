"""From held-out tiles to a selector and its thresholds."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from shrug_cube.analysis.selector import Selector
from shrug_cube.core.decisions import decide
from shrug_cube.core.forest import Forest
from shrug_cube.core.risk_control import Thresholds
from shrug_cube.core.scoring import Runtime, Tile, measure
from shrug_cube.core.signals import confusion, tile_f1
from shrug_cube.core.uncertainty import MEASURES, REGIONS
from shrug_cube.simulation.shifts import SHIFTS
from shrug_cube.training.examples import Sampler

DIRECTIONS = {
    **{f"{name}_{region}": int(name != "probability") for region in REGIONS for name in MEASURES},
    "event_fraction": 0,
    "possible_fraction": 0,
    "near_threshold_fraction": 1,
    "near_threshold_ratio": 1,
    "expected_f1": -1,
    "input_ood": 1,
    "embedding_ood": 1,
    "cloud_fraction": 1,
}
"""The selector's signals, and the way in which risk may move with each. A tile's size is not one."""

CLEAN = "none"
_SHIFTED = 0.25


def held_out_tiles(
    sampler: Sampler, runtime: Runtime, count: int, slack: float
) -> Iterator[tuple[Tile, dict[str, Any]]]:
    """Score windows of places that the network never saw, some of them degraded, against their labels."""
    for _ in range(count):
        shift = str(sampler.rng.choice(list(SHIFTS))) if sampler.rng.random() < _SHIFTED else CLEAN
        window, example, source = sampler.draw(SHIFTS.get(shift))
        [(measures, tile)] = measure([window], runtime, slack)
        counts = confusion(measures["probability"], example.label)
        facts = {
            "place": sampler.chips[source[0]].place,
            "shift": shift,
            "familiar": example.familiar and shift == CLEAN,
        }
        yield tile, facts | counts | {"f1": 0.0 if example.hidden else tile_f1(**counts, slack=slack)}


def fit_selection(
    tiles: pd.DataFrame, failure_f1: float, seed: int = 0
) -> tuple[Forest, Thresholds, np.ndarray]:
    """The selector, its thresholds, and each tile's risk from a selector that did not see its place."""
    selector = Selector(failure_f1=failure_f1, directions=DIRECTIONS, random_state=seed)
    risk = selector.fit(tiles[list(DIRECTIONS)], tiles["f1"], tiles["place"]).held_out_risk_
    # Tiles that a rule stops are never accepted, so they say nothing of the threshold.
    _, ruled = decide({name: tiles[name].to_numpy() for name in tiles}, risk, 1.0)
    open_to_risk = ruled == 0 if (ruled == 0).any() else np.ones(len(risk), bool)
    return (
        selector.forest_,
        Thresholds.calibrate(risk[open_to_risk], tiles["f1"][open_to_risk] < failure_f1),
        risk,
    )
