"""The state of the ground before an event, from one date or several."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from shrug_cube.core.layers import Mask
from shrug_cube.core.looks import Grade, grades, mix
from shrug_cube.core.tallies import Layers, event_pixels


class Baseline(NamedTuple):
    """The best and latest look, sightings less absences, and the sightings since the last absence."""

    best: Layers
    lead: NDArray[np.int16]
    streak: NDArray[np.int16]


def add_look(past: Baseline | None, look: Layers) -> Baseline:
    """The baseline after one more date, which must be later than the others."""
    graded = {**look, "grade": grades(look)}
    clear = graded["grade"] >= Grade.REVIEW.value
    seen = clear & event_pixels(look)
    empty = clear & ~seen
    past = past or Baseline(graded, *np.zeros((2, *seen.shape), np.int16))
    best = mix(past.best, graded, graded["grade"] >= past.best["grade"])
    return Baseline(best, past.lead + seen - empty, (past.streak + seen) * ~empty)


def conclude(baseline: Baseline) -> dict[str, NDArray]:
    """The best look, with no answer where the other dates leave it in doubt.

    An event on the last date alone may be a shadow or a recent fire. Its absence on that date alone
    may be a miss.
    """
    best, lead, streak = baseline
    unsettled = np.where(event_pixels(best), (lead <= 0) & (streak < 2), (lead > 0) | (streak > 0))
    unsettled &= best["grade"] >= Grade.REVIEW.value
    return {**best, "mask": np.where(unsettled, Mask.NO_DATA.value, best["mask"])}
