"""Looks: one date's layers for a block of pixels. How far each pixel's can be trusted, and mixing them."""

import re
from collections.abc import Iterator
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from shrug_cube.core.layers import Change, Decision, Mask, Quality
from shrug_cube.core.signals import tile_f1
from shrug_cube.core.tallies import Layers, Window, answered_pixels, cropped_cores

MINOR = 0.05
"""A share of a tile that is too small to sway its decision."""

_AGREEMENT = 0.9


class Grade(IntEnum):
    """Ordered from the least useful look to the best. From ``FLAGGED`` on, the map says yes or no."""

    NO_DATA = 0
    CLOUD = 1
    WITHHELD = 2
    NOT_COMPARED = 3
    FLAGGED = 4
    REVIEW = 5
    ACCEPTED = 6


def is_burn(event: str) -> bool:
    """Whether an event's name says that it is fire damage."""
    return bool(re.search("burn|fire", event, re.IGNORECASE))


def flagged_pixels(quality: NDArray) -> NDArray[np.bool_]:
    """Where the product's mask says shadow or snow. The ground is mapped there, with less to go on."""
    return (quality == Quality.SHADOW.value) | (quality == Quality.SNOW.value)


def grades(look: Layers) -> NDArray[np.uint8]:
    """Each pixel's ``Grade``."""
    answered = answered_pixels(look)
    out = np.zeros(answered.shape, np.uint8)
    if "quality" in look:
        out[look["quality"] == Quality.CLOUD.value] = Grade.CLOUD
    out[look["mask"] == Mask.WITHHELD.value] = Grade.WITHHELD
    np.copyto(out, Grade.NOT_COMPARED.value, where=look["mask"] < Mask.WITHHELD.value)
    np.copyto(out, Grade.REVIEW.value, where=answered)
    out += answered & (look["decision"] == Decision.ACCEPT.value)
    if "quality" in look:
        out[answered & flagged_pixels(look["quality"])] = Grade.FLAGGED
    return out


def mix(base: Layers, other: Layers, where: NDArray[np.bool_]) -> dict[str, NDArray]:
    """``base`` with the pixels of ``other`` at ``where``. Neither is changed."""
    if where.all() or not where.any():
        return dict(other if where.flat[0] else base)
    return {name: np.where(where, other[name], values) for name, values in base.items()}


def verdicts(
    look: Layers, answered: NDArray[np.bool_], claims: NDArray[np.bool_], offsets: tuple[int, int]
) -> Iterator[tuple[Window, dict[str, float]]]:
    """One decision, reason and risk for each tile of a look whose pixels bring their own.

    A tile abstains if nearly all its observed pixels are withheld. It is for review if most are, if more than
    ``MINOR`` of the answers are, or if those among ``claims`` (of an event) would change its map much.
    """
    for _, _, window in cropped_cores(answered.shape, offsets):
        tile = {name: look[name][window] for name in ("mask", "decision", "reason", "risk") if name in look}
        decision, speakers = _decide(tile, answered[window], claims[window])
        verdict: dict[str, float] = {"decision": decision}
        if "reason" in tile:
            verdict["reason"] = np.bitwise_or.reduce(tile["reason"][speakers])
        if "risk" in tile:
            verdict["risk"] = np.fmax.reduce(tile["risk"][speakers])
        yield window, verdict


def withhold(layers: Layers) -> dict[str, NDArray]:
    """``mask`` and ``change`` without their answers where the tile abstains."""
    abstains = (layers["decision"] == Decision.ABSTAIN.value) & (layers["mask"] != Mask.NO_DATA.value)
    blanks = {"mask": Mask.WITHHELD.value, "change": Change.UNKNOWN.value}
    return {name: np.where(abstains, blank, layers[name]) for name, blank in blanks.items() if name in layers}


def _decide(tile: Layers, answered: NDArray[np.bool_], claims: NDArray[np.bool_]) -> tuple[int, NDArray]:
    """A tile's decision, and the pixels whose reasons and risk stand for it."""
    withheld = tile["mask"] == Mask.WITHHELD.value
    review = answered & (tile["decision"] != Decision.ACCEPT.value)
    answers, refusals = int(np.count_nonzero(answered)), int(np.count_nonzero(withheld))
    if not answers + refusals:
        worst = tile["decision"].max()
        return worst, tile["decision"] == worst
    if answers <= MINOR * (answers + refusals):
        return Decision.ABSTAIN, withheld
    if refusals > answers:
        return Decision.REVIEW, withheld | review
    firm, doubtful = int(np.count_nonzero(claims & ~review)), int(np.count_nonzero(claims & review))
    if np.count_nonzero(review) > MINOR * answers or tile_f1(firm, doubtful, 0, answers) < _AGREEMENT:
        return Decision.REVIEW, review
    return Decision.ACCEPT, answered & ~review
