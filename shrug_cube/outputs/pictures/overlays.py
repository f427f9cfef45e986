"""A preview's layers in colour, with legends. Plots and the report draw the same ones."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from shrug_cube.core.layers import Change, Decision, Mask, Quality, Severity
from shrug_cube.core.tiling import CORE
from shrug_cube.operators.previews import LEVELS, MAXIMA, UNCERTAINTIES, UNKNOWN, Preview
from shrug_cube.outputs.pictures.palette import COLOURS, ERRORS, RAMPS, STRIPE

_STRIPED = 254
_WITHHELD = 253
_UNSEEN = ("unobserved", COLOURS["mask"][Mask.NO_DATA])

TITLES = {
    "change": "Change",
    "errors": "Errors",
    "mask": "Map",
    "label": "Labels",
    "latest": "Latest state",
    "severity": "Severity",
    "probability": "Probability",
    **dict.fromkeys(UNCERTAINTIES, "Uncertainty"),
    "risk": "Risk",
    "decision": "Decisions",
    "quality": "Cloud",
}


@dataclass(frozen=True)
class Overlay:
    """``codes`` index the RGBA ``palette``. Code 0 means nothing there, and is clear.

    ``classes`` are the legend's words and colours, of which ``striped`` is drawn in stripes. A quantity also
    has a ``ramp`` of colours from 0 to ``maximum``.
    """

    title: str
    codes: NDArray[np.uint8]
    palette: NDArray[np.uint8]
    classes: list[tuple[str, str]]
    striped: str | None
    ramp: tuple[str, ...] = ()
    maximum: float = 1.0
    measure: str = ""


def _rgba(colour: str) -> list[int]:
    return [*bytes.fromhex(colour[1:]), 255]


def _palette(colours: dict[int, str]) -> NDArray[np.uint8]:
    palette = np.zeros((256, 4), np.uint8)
    for code, colour in (colours | {_WITHHELD: COLOURS["mask"][Mask.WITHHELD], _STRIPED: STRIPE}).items():
        palette[code] = _rgba(colour)
    return palette


def _stripe(
    codes: NDArray[np.uint8], where: NDArray[np.bool_], step: int, see_through: bool = False
) -> NDArray[np.uint8]:
    """Stripes over ``where``, with the layer's own values between them if ``see_through``."""
    if not where.any():
        return codes
    period = max(8, min(max(codes.shape) // 40, CORE // step // 3))
    rows, cols = (np.arange(size, dtype=np.int16) for size in codes.shape)
    phase = (rows[:, None] + cols) % period
    out = codes.copy()
    out[where & ((phase < period // 2) | (not see_through))] = _WITHHELD
    out[where & (phase < period // 4)] = _STRIPED
    return out


def _words(name: str, event: str) -> dict[int, str]:
    if name in ("mask", "latest", "label"):
        unseen = "unlabelled" if name == "label" else _UNSEEN[0]
        return {Mask.NO_EVENT: "none", Mask.EVENT: event, Mask.NO_DATA: unseen}
    if name == "decision":
        return {Decision.ACCEPT: "accepted", Decision.REVIEW: "to review", Decision.NO_DATA: _UNSEEN[0]}
    kinds = {"change": Change, "severity": Severity, "quality": Quality}[name]
    return {kind: kind.name.lower().replace("_", " ") for kind in kinds if kind is not Change.UNKNOWN}


def _unanswered(name: str, layers: dict[str, NDArray[np.uint8]]) -> tuple[str | None, NDArray[np.bool_]]:
    """What to call the ground where this layer has no answer, and where that is."""
    if name in ("change", "severity") and "change" in layers:
        return "unknown", layers["change"] == Change.UNKNOWN
    if name == "decision" or (name in MAXIMA and "mask" not in layers and "decision" in layers):
        return "withheld", layers["decision"] == Decision.ABSTAIN
    if name not in ("quality", "label") and "mask" in layers:
        return "withheld", layers["mask"] == Mask.WITHHELD
    return None, np.zeros(1, bool)


def _errors(mask: NDArray[np.uint8], label: NDArray[np.uint8]) -> NDArray[np.uint8]:
    codes = np.full((256, 256), UNKNOWN, np.uint8)
    codes[:2, :2] = [[0, 3], [2, 1]]
    return codes[mask, label]


def _overlay(name: str, preview: Preview, event: str) -> Overlay:
    layers = preview.layers
    striped, unanswered = _unanswered(name, layers)
    extra = [(striped, COLOURS["mask"][Mask.WITHHELD])] if striped else []
    if name in MAXIMA:
        ramp = RAMPS["probability" if name == "probability" else "doubt"]
        palette = _palette({UNKNOWN: _UNSEEN[1]})
        stops = np.array([_rgba(colour) for colour in ramp])
        stops[0, 3] = 0
        levels = np.linspace(0, len(ramp) - 1, LEVELS + 1)
        palette[: LEVELS + 1] = np.column_stack([np.interp(levels, range(len(ramp)), c) for c in stops.T])
        codes = _stripe(layers[name], unanswered, preview.step, see_through=True)
        measure = name.replace("_", " ")
        return Overlay(TITLES[name], codes, palette, [*extra, _UNSEEN], striped, ramp, MAXIMA[name], measure)
    if name == "errors":
        codes = _errors(layers["mask"], layers["label"])
        colours = COLOURS["mask"] | dict(enumerate(ERRORS.values(), 1))
        words = {0: "rightly none"} | dict(enumerate(ERRORS, 1)) | {UNKNOWN: "unobserved or unlabelled"}
    else:
        codes, colours, words = layers[name], COLOURS.get(name, COLOURS["mask"]), _words(name, event)
    palette = _palette(colours)
    if name != "decision":
        palette[0, 3] = 0
    classes = [(word, colours[code]) for code, word in words.items()]
    return Overlay(
        TITLES[name],
        _stripe(codes, unanswered, preview.step),
        palette,
        classes[:-1] + extra + classes[-1:],
        striped,
    )


def overlays(preview: Preview, event: str) -> Iterator[tuple[str, Overlay]]:
    """Each layer that the preview can show, by name. ``event`` is what its mask maps, in words."""
    names = set(preview.layers)
    if {"mask", "label"} <= names:
        names.add("errors")
    return ((name, _overlay(name, preview, event)) for name in TITLES if name in names)
