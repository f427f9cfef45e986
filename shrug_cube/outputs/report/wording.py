"""Numbers, signals and reasons as the page words them."""

from shrug_cube.core.layers import Reason

REASONS = {
    Reason.UNCERTAIN: "The chance that its map fails is above the threshold.",
    Reason.UNFAMILIAR_SPECTRA: "Its spectra are unlike the ground that the model knows.",
    Reason.UNFAMILIAR_SCENE: "It looks unlike the scenes that the model knows.",
    Reason.TOO_MUCH_CLOUD: "Cloud hides too much of it.",
    Reason.SHADOW: "Its event lies mostly in cloud shadow, which can look the same.",
    Reason.IMPOSSIBLE_REFLECTANCE: "Its reflectance is physically impossible: check scale and offset.",
    Reason.OFFSET_SUSPECTED: "It is brighter by about 0.1 in every band: an offset may have been left in.",
    Reason.RESOLUTION_OUT_OF_RANGE: "Its pixel size is outside what the model was trained on.",
}

SIGNALS = {
    "event_fraction": ("Share mapped as event", "neither"),
    "probability_event": ("Probability of that event", "lower"),
    "entropy_event": ("Entropy over the event", "higher"),
    "variance_event": ("Variance over the event", "higher"),
    "mutual_information_event": ("Mutual information", "higher"),
    "input_ood": ("Strangeness of spectra", "higher"),
    "embedding_ood": ("Strangeness of scene", "higher"),
    "input_distance": ("Spectral distance", "higher"),
    "embedding_distance": ("Embedding distance", "higher"),
    "input_ncdd": ("Spectral NCDD", "lower"),
    "embedding_ncdd": ("Embedding NCDD", "lower"),
    "cloud_fraction": ("Share under cloud", "higher"),
}
"""The signals that a tile's panel shows, and which way each is worse."""

_HEADINGS = {
    "f1": "F1",
    "iou": "IoU",
    "miou": "Mean IoU of event and background",
    "ece": "Expected calibration error",
    "ace": "Adaptive calibration error",
    "aurc": "Area under risk-coverage",
    "mean_scene_f1": "Mean F1 of scenes",
    "failure_rate": "Share of tiles that fail",
    "accepted": "Share of tiles accepted",
    "accepted_failure_rate": "Share of accepted tiles that fail",
    "accepted_f1": "F1 in accepted tiles",
    "withheld": "Share of tiles withheld",
}


def heading(name: str) -> str:
    """A measure's or record's name, in words."""
    return _HEADINGS.get(name, sentence_case(name.replace("_", " ")))


def amount(value: float, unit: str) -> str:
    """``1,234 ha`` or ``5.6 ha``. A small area is never rounded to nothing."""
    decimals = 0 if unit != "ha" or value >= 100 or value < 1e-6 else 1 if value >= 1 else 2
    return f"{max(value, 0):,.{decimals}f} {unit}".strip()


def percent(share: float) -> str:
    """A share that is never rounded to none or all."""
    return "<1%" if 1e-9 < share < 0.005 else ">99%" if 0.995 <= share < 1 - 1e-9 else f"{abs(share):.0%}"


def sentence_case(text: str) -> str:
    return text[:1].upper() + text[1:]
