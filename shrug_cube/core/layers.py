"""The layers of a result and the classes that they hold."""

from dataclasses import dataclass
from enum import IntEnum, IntFlag
from typing import Any

import numpy as np


class Mask(IntEnum):
    NO_EVENT = 0
    EVENT = 1
    WITHHELD = 2
    NO_DATA = 255


class Quality(IntEnum):
    CLEAR = 0
    CLOUD = 1
    SHADOW = 2
    SNOW = 3
    NO_DATA = 4
    OUTSIDE_AREA = 5


class Decision(IntEnum):
    """Ordered: among tiles with data, a larger value is a worse one."""

    NO_DATA = 0
    ACCEPT = 1
    REVIEW = 2
    ABSTAIN = 3


class Reason(IntFlag):
    """Why a tile is not accepted.

    ``UNCERTAIN`` means that its risk is above the threshold. Each of the others comes from a rule
    that holds whatever the threshold.
    """

    UNCERTAIN = 1
    UNFAMILIAR_SPECTRA = 2
    UNFAMILIAR_SCENE = 4
    TOO_MUCH_CLOUD = 8
    SHADOW = 16
    IMPOSSIBLE_REFLECTANCE = 32
    OFFSET_SUSPECTED = 64
    RESOLUTION_OUT_OF_RANGE = 128


class Change(IntEnum):
    NONE = 0
    NEW = 1
    ALREADY_THERE = 2
    GONE = 3
    UNKNOWN = 4
    NO_DATA = 255


class Severity(IntEnum):
    """The dNBR classes of Key and Benson (2006), inside a new scar."""

    OUTSIDE_SCAR = 0
    UNBURNED = 1
    LOW = 2
    MODERATE_LOW = 3
    MODERATE_HIGH = 4
    HIGH = 5
    NO_DATA = 255


@dataclass(frozen=True)
class Layer:
    """One layer of a result. ``fill`` is its value where nothing was seen."""

    long_name: str
    dtype: str = "float32"
    fill: float = np.nan
    per_tile: bool = False
    classes: type[IntEnum] | type[IntFlag] | None = None

    @property
    def attrs(self) -> dict[str, Any]:
        """CF attributes."""
        attrs: dict[str, Any] = {"long_name": self.long_name}
        if self.classes is None:
            return attrs | {"units": "1"}
        members = self.classes.__members__
        key = "flag_masks" if issubclass(self.classes, IntFlag) else "flag_values"
        attrs[key] = np.array(list(members.values()), self.dtype)
        return attrs | {"flag_meanings": " ".join(members).lower()}


LAYERS: dict[str, Layer] = {
    "mask": Layer("mapped event", "uint8", Mask.NO_DATA, classes=Mask),
    "quality": Layer("what the sensor saw", "uint8", Quality.NO_DATA, classes=Quality),
    "probability": Layer("mean probability of the event"),
    "entropy": Layer("entropy of the mean probability, in nats"),
    "variance": Layer("variance of the probability between members"),
    "mutual_information": Layer("mutual information between map and member, in nats"),
    "input_distance": Layer("distance of band statistics to the nearest cluster", per_tile=True),
    "input_ncdd": Layer("nearest-centroid distance deficit of band statistics", per_tile=True),
    "embedding_distance": Layer("distance of the embedding to the nearest cluster", per_tile=True),
    "embedding_ncdd": Layer("nearest-centroid distance deficit of the embedding", per_tile=True),
    "input_ood": Layer("share of familiar tiles with less strange spectra", per_tile=True),
    "embedding_ood": Layer("share of familiar tiles with a less strange embedding", per_tile=True),
    "risk": Layer("chance that the tile's map fails", per_tile=True),
    "decision": Layer("decision", "uint8", Decision.NO_DATA, per_tile=True, classes=Decision),
    "reason": Layer("why the tile is not accepted", "uint8", 0, per_tile=True, classes=Reason),
    "image_r": Layer("false-colour picture, red channel", "uint8", 0),
    "image_g": Layer("false-colour picture, green channel", "uint8", 0),
    "image_b": Layer("false-colour picture, blue channel", "uint8", 0),
}
"""What scoring one date gives."""

CHANGE_LAYERS: dict[str, Layer] = {
    "change": Layer("change since the time before", "uint8", Change.NO_DATA, classes=Change),
    "dnbr": Layer("differenced normalised burn ratio, inside the new scar"),
    "severity": Layer("burn severity", "uint8", Severity.NO_DATA, classes=Severity),
}
"""What a comparison with the time before adds."""

PICTURE = ("image_r", "image_g", "image_b")


def reason_words(reason: int) -> str:
    """A ``reason`` value in words: ``"uncertain, too much cloud"``."""
    names = (name for name, flag in Reason.__members__.items() if int(reason) & flag)
    return ", ".join(names).lower().replace("_", " ")
