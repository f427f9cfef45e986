"""Class colours, shared by plots, the report and COG colour tables.

The classes of a layer stay apart under the three kinds of colour blindness.
"""

from shrug_cube.core.layers import Change, Decision, Mask, Quality, Severity

_UNSEEN = "#8c8c8c"
_NOTHING = "#f7f7f2"
_EVENT = "#f97d1c"
_WITHHELD = "#3b1f6b"

COLOURS: dict[str, dict[int, str]] = {
    "mask": {Mask.NO_EVENT: _NOTHING, Mask.EVENT: _EVENT, Mask.WITHHELD: _WITHHELD, Mask.NO_DATA: _UNSEEN},
    "quality": {
        Quality.CLEAR: _NOTHING,
        Quality.CLOUD: "#f0e442",
        Quality.SHADOW: "#0050a0",
        Quality.SNOW: "#56b4e9",
        Quality.NO_DATA: _UNSEEN,
        Quality.OUTSIDE_AREA: "#262626",
    },
    "decision": {
        Decision.NO_DATA: _UNSEEN,
        Decision.ACCEPT: "#a6d8f5",
        Decision.REVIEW: "#f5c518",
        Decision.ABSTAIN: _WITHHELD,
    },
    "change": {
        Change.NONE: _NOTHING,
        Change.NEW: _EVENT,
        Change.ALREADY_THERE: "#2f8fe0",
        Change.GONE: "#f0e442",
        Change.UNKNOWN: _WITHHELD,
        Change.NO_DATA: _UNSEEN,
    },
    "severity": {
        Severity.OUTSIDE_SCAR: _NOTHING,
        Severity.UNBURNED: "#56b4e9",
        Severity.LOW: "#fee391",
        Severity.MODERATE_LOW: "#fe9929",
        Severity.MODERATE_HIGH: "#cc4c02",
        Severity.HIGH: "#4d1503",
        Severity.NO_DATA: _UNSEEN,
    },
}
"""Layer name to class value to ``"#rrggbb"``."""

COLOURS["latest"] = COLOURS["mask"]

RAMPS = {
    "probability": (_NOTHING, "#fed976", _EVENT, "#a31515"),
    "doubt": (_NOTHING, "#7fcdbb", "#1d91c0", "#08407d"),
}
"""Colours from low to high. Each darkens steadily, so it reads in grey too."""

STRIPE = "#e4d9f7"
"""Ground without an answer is striped in this colour, so that no colour vision can take it for empty."""

ERRORS = {"found": _EVENT, "false alarm": "#f0e442", "missed": "#2f8fe0"}
"""A map against its labels."""
