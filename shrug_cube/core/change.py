"""What is new between two looks at the same pixels.

``gather`` reduces the looks to a few facts per pixel. ``classify`` weighs each pixel's with its neighbours'.
``settle`` gives each tile the worse of the two decisions. A look may hold ``red``, ``nir`` and ``swir2``
reflectance, which shows shadows that no mask flagged.
"""

from enum import IntFlag, auto

import numpy as np
from numpy.typing import NDArray

from shrug_cube.core.layers import Change, Decision, Mask, Quality
from shrug_cube.core.looks import flagged_pixels, is_burn, verdicts, withhold
from shrug_cube.core.severity import BREAKS, dnbr
from shrug_cube.core.tallies import Layers

Pixels = NDArray[np.bool_]

REACH = 4
"""``classify`` reads this many times its ``slack`` beyond a pixel."""

_POSSIBLE, _SURE = 0.3, 0.7
_LEAFY, _GREEN, _BROWNING = 0.2, 0.4, 0.15
_DIM_NIR, _DIM_SWIR2 = 0.8, 0.6


class Fact(IntFlag):
    NO_DATA = auto()
    EXCLUDED = auto()
    EVENT = auto()
    HIDDEN = auto()
    POSSIBLE = auto()
    SURE = auto()
    WAS_EVENT = auto()
    WAS_HIDDEN = auto()
    WAS_POSSIBLE = auto()
    WAS_SURE = auto()
    WAS_FLAGGED = auto()
    WAS_CLOUD = auto()
    WAS_DIM = auto()
    WAS_UNLIKE = auto()
    """The earlier spectrum is not one that the event would have had."""
    WAS_GREEN = auto()
    """Living leaves showed, which they do even in shade, so there was no event."""


def gather(after: Layers, before: Layers | None, excluded: Pixels | None, event: str) -> NDArray[np.uint16]:
    """Each pixel's ``Fact`` bits."""
    found = _state(after)
    found[Fact.NO_DATA] = after["mask"] == Mask.NO_DATA.value
    if "quality" in after:
        found[Fact.NO_DATA] &= after["quality"] >= Quality.NO_DATA.value
        found[Fact.HIDDEN] |= (after["quality"] == Quality.SNOW.value) & ~found[Fact.EVENT]
    if excluded is not None:
        found[Fact.EXCLUDED] = excluded
    if before is not None:
        found |= {Fact[f"WAS_{fact.name}"]: pixels for fact, pixels in _state(before).items()}
        if "quality" in before:
            found[Fact.WAS_FLAGGED] = flagged_pixels(before["quality"])
            found[Fact.WAS_CLOUD] = before["quality"] == Quality.CLOUD.value
        if "nir" in before and "nir" in after:
            found |= {
                fact: at | found.get(fact, False) for fact, at in _spectra(after, before, event).items()
            }
    facts = np.zeros(after["mask"].shape, np.uint16)
    for fact, pixels in found.items():
        facts |= pixels * np.uint16(fact)
    return facts


def classify(facts: NDArray[np.uint16], slack: int = 1) -> NDArray[np.uint8]:
    """Each pixel's ``Change``, allowing for the dates being up to ``slack`` pixels out of register."""

    def has(fact: Fact) -> Pixels:
        return facts & np.uint16(fact) > 0

    event, hidden, excluded = has(Fact.EVENT), has(Fact.HIDDEN), has(Fact.EXCLUDED)
    # A shadow is wider than its flag, and an odd spectrum in a mere sliver is misregistration.
    fringe = _near(has(Fact.WAS_FLAGGED | Fact.WAS_CLOUD), 2 * slack) | _broad(has(Fact.WAS_UNLIKE), slack)
    dim = _broad(has(Fact.WAS_DIM), slack) & (event | has(Fact.WAS_EVENT))
    doubted = has(Fact.WAS_FLAGGED) | dim | (fringe & has(Fact.WAS_EVENT))
    was_event = has(Fact.WAS_EVENT) & ~doubted
    was_hidden = has(Fact.WAS_HIDDEN) | (doubted & ~has(Fact.WAS_GREEN))
    known = ~hidden & (~was_hidden | (excluded & event))

    old = was_event | excluded
    gained, lost = known & event & ~old, known & was_event & ~event
    new_doubt = ~has(Fact.SURE) & _near(has(Fact.WAS_POSSIBLE) & ~doubted, slack)
    gone_doubt = ~has(Fact.WAS_SURE) & _near(has(Fact.POSSIBLE), slack)
    beside_old, beside_event = _near(old, slack), _near(event, slack)
    new = _anchored(gained, beside_old | _near(was_hidden, slack) | new_doubt, slack)
    gone = _anchored(lost, beside_event | _near(hidden, slack) | gone_doubt, slack)

    change = np.full(facts.shape, Change.UNKNOWN, np.uint8)
    change[known & ~event & (~was_event | beside_event)] = Change.NONE
    change[known & event & beside_old] = Change.ALREADY_THERE
    change[new] = Change.NEW
    change[gone] = Change.GONE
    change[has(Fact.NO_DATA)] = Change.NO_DATA
    return change


def was_lit(facts: NDArray[np.uint16]) -> Pixels:
    """Where nothing says that the earlier look was in shade or under snow."""
    return facts & np.uint16(Fact.WAS_FLAGGED | Fact.WAS_DIM) == 0


def settle(after: Layers, before: Layers, change: NDArray, offsets: tuple[int, int]) -> dict[str, NDArray]:
    """``change``, and the later look's ``mask``, ``decision``, ``reason`` and ``risk`` for both dates."""
    worse = {"decision": np.maximum, "reason": np.bitwise_or, "risk": np.fmax}
    out = {name: after[name].copy() for name in worse if name in after}
    answered = before["mask"] < Mask.WITHHELD.value
    for window, verdict in verdicts(before, answered, change == Change.NEW.value, offsets):
        if after["decision"][window].max() != Decision.NO_DATA:
            for name in verdict.keys() & out.keys():
                tile = out[name][window]
                worse[name](tile, tile.dtype.type(verdict[name]), out=tile)
    unseen = (before["mask"] == Mask.WITHHELD.value) & (change == Change.UNKNOWN.value)
    mask = np.where(unseen & (after["mask"] != Mask.NO_DATA.value), Mask.WITHHELD.value, after["mask"])
    return out | withhold({"mask": mask, "change": change, "decision": out["decision"]})


def _state(look: Layers) -> dict[Fact, Pixels]:
    event = look["mask"] == Mask.EVENT.value
    graded = "probability" in look
    return {
        Fact.EVENT: event,
        Fact.HIDDEN: look["mask"] >= Mask.WITHHELD.value,
        Fact.POSSIBLE: look["probability"] >= _POSSIBLE if graded else event,
        Fact.SURE: look["probability"] >= _SURE if graded else event,
    }


def _spectra(after: Layers, before: Layers, event: str) -> dict[Fact, Pixels]:
    """Shadow that passes for the event, and ground that shows through it."""
    is_event, was_event = (look["mask"] == Mask.EVENT.value for look in (after, before))
    greenness = _greenness(before)
    browned = greenness - _greenness(after) >= _BROWNING
    green = (greenness >= _GREEN) & (browned | ~is_event)
    if is_burn(event):
        # Fire does not brighten the near infrared, and an old scar does not look more burnt later.
        burnt = dnbr(before, after) >= BREAKS[0]
        shadow = is_event & ~was_event & ~burnt & _dimmer(after, before)
        dim = _dimmer(before, after)
        return {Fact.WAS_DIM: dim, Fact.WAS_UNLIKE: burnt, Fact.WAS_GREEN: green, Fact.HIDDEN: shadow}
    if "water" in event.lower() or "flood" in event.lower():
        # Leaves may stand in water, so they cast doubt on it but do not rule it out.
        leafy = (greenness >= _LEAFY) & (browned | ~is_event)
        return {Fact.WAS_UNLIKE: leafy, Fact.WAS_GREEN: green & ~was_event}
    return {}


def _dimmer(look: Layers, other: Layers) -> Pixels:
    return (look["nir"] < _DIM_NIR * other["nir"]) & (look["swir2"] < _DIM_SWIR2 * other["swir2"])


def _greenness(look: Layers) -> NDArray[np.float32]:
    """NDVI, damped so that the noise of very dark pixels does not pass for leaves."""
    nir, red = look["nir"].clip(min=0), look["red"].clip(min=0)
    return (nir - red) / (nir + red + 0.02)


def _near(pixels: Pixels, distance: int) -> Pixels:
    """Within ``distance`` rows and columns of one of ``pixels``."""
    out = pixels.copy()
    for view in (out, out.T) if pixels.any() else ():
        for _ in range(distance):
            view[1:] |= view[:-1]
            view[:-1] |= view[1:]
    return out


def _broad(pixels: Pixels, distance: int) -> Pixels:
    """``pixels`` without the parts that are no more than twice ``distance`` wide."""
    return _near(~_near(~pixels, distance), distance)


def _anchored(pixels: Pixels, explicable: Pixels, distance: int) -> Pixels:
    """Those of ``pixels`` that nothing else explains, and the others that adjoin them.

    So a change two pixels wide keeps both, and a thin one away from any shore is kept whole.
    """
    return pixels & _near(pixels & ~explicable, distance)
