"""Which pixels count towards which area, and the tiles of a block that may start inside one."""

from collections.abc import Iterator, Mapping

import numpy as np
from numpy.typing import NDArray

from shrug_cube.core.layers import Change, Decision, Mask, Quality, Severity
from shrug_cube.core.tiling import cores

Layers = Mapping[str, NDArray]
Window = tuple[slice, slice]

AREA_LAYERS = ("mask", "decision", "quality", "probability", "variance", "change", "severity", "sightings")

SPREAD = 2.0
"""The range of an area moves every probability by this many of the members' standard deviations."""


def cropped_cores(shape: tuple[int, ...], offsets: tuple[int, int]) -> Iterator[tuple[int, int, Window]]:
    """Like ``cores``, for a block whose first tile starts ``offsets`` pixels north and west of it."""
    up, left = offsets
    for row, col, ys, xs in cores(shape[0] + up, shape[1] + left):
        window = slice(max(ys.start - up, 0), ys.stop - up), slice(max(xs.start - left, 0), xs.stop - left)
        yield row, col, window


def event_pixels(layers: Layers) -> NDArray[np.bool_]:
    """The event that headlines count: the new one, where there was a comparison."""
    if "change" in layers:
        return layers["change"] == Change.NEW.value
    return layers["mask"] == Mask.EVENT.value


def answered_pixels(layers: Layers) -> NDArray[np.bool_]:
    """Where the map says yes or no."""
    if "change" in layers:
        return layers["change"] < Change.UNKNOWN.value
    return layers["mask"] < Mask.WITHHELD.value


def area_classes(layers: Layers) -> dict[str, NDArray[np.bool_]]:
    """The pixels behind each area. Those that need an absent layer are left out.

    ``accepted``, ``review``, ``withheld`` and ``unobserved`` divide ``total`` between them.
    """
    event, answered = event_pixels(layers), answered_pixels(layers)
    out = {"event": event}
    if "probability" in layers and "variance" in layers:
        margin = layers["probability"] - 0.5
        doubtful = margin * margin < SPREAD**2 * layers["variance"]
        if "sightings" in layers:
            doubtful |= ~event & (layers["sightings"] > 0)
        possible = layers["change"] == Change.NONE.value if "change" in layers else answered
        out |= {"event_low": event & ~doubtful, "event_high": event | (doubtful & possible)}
    if "decision" in layers:
        accepted = answered & (layers["decision"] == Decision.ACCEPT.value)
        out |= {"event_accepted": event & accepted, "event_review": event & ~accepted}
        out |= {"accepted": accepted, "review": answered & ~accepted}
    total = layers["quality"] != Quality.OUTSIDE_AREA.value if "quality" in layers else np.ones_like(event)
    if "mask" in layers:
        withheld = ~answered & (layers["mask"] == Mask.WITHHELD.value)
        out |= {"withheld": withheld, "unobserved": total & ~answered & ~withheld}
    out["total"] = total
    if "change" in layers:
        for kind in (Change.ALREADY_THERE, Change.GONE):
            out[kind.name.lower()] = layers["change"] == kind.value
    if "severity" in layers:
        for grade in list(Severity)[1:]:
            name = "unknown" if grade is Severity.NO_DATA else grade.name.lower()
            out[f"severity_{name}"] = event & (layers["severity"] == grade.value)
    return out
