"""Accept, review or abstain: a threshold on risk, and rules that hold however sure the heads are."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from shrug_cube.core.layers import Decision, Reason
from shrug_cube.core.ood import SpectralMixture
from shrug_cube.core.risk_control import ABSTAIN_RISK


@dataclass(frozen=True)
class Rule:
    """A tile goes to review when ``signal`` passes ``review``, and abstains when it passes ``abstain``."""

    reason: Reason
    signal: str
    review: float
    abstain: float = np.inf


RULES = (
    Rule(Reason.UNFAMILIAR_SPECTRA, "input_excess", 3.0, 7.0),
    Rule(Reason.UNFAMILIAR_SPECTRA, "snow_fraction", 0.5),
    Rule(Reason.UNFAMILIAR_SCENE, "embedding_excess", 2.75, 6.0),
    Rule(Reason.TOO_MUCH_CLOUD, "cloud_fraction", 0.5, 0.9),
    Rule(Reason.TOO_MUCH_CLOUD, "veiled_fraction", 0.4, 0.9),
    Rule(Reason.SHADOW, "shadowed", 0.5),
    Rule(Reason.IMPOSSIBLE_REFLECTANCE, "impossible_fraction", 0.1, 0.3),
    Rule(Reason.OFFSET_SUSPECTED, "offset_evidence", 0.0),
    Rule(Reason.RESOLUTION_OUT_OF_RANGE, "resolution_factor", 1.35, 3.0),
)

_OFFSET = np.float32(0.1)


def physical_signals(spectra: NDArray, bands: Sequence[str], mixture: SpectralMixture) -> dict[str, float]:
    """Signs that ``(band, pixel)`` is not the reflectance of ground."""
    # Correction for the air leaves water a little below zero, and one band may dip far; several do not.
    impossible = ((spectra < -0.04).sum(0) >= 2) | ((spectra < -0.25) | (spectra > 2)).any(0)
    out: dict[str, float] = {"impossible_fraction": np.count_nonzero(impossible) / len(impossible)}
    band = dict(zip(bands, spectra, strict=True))
    if "B02" in band and "B04" in band:
        # Cloud that no mask flagged, by the haze-optimised transform. Snow is dark in SWIR1.
        veiled = (band["B02"] - band["B04"] / 2 > 0.085) & (band["B02"] > 0.135) & (band.get("B11", 1) > 0.1)
        out["veiled_fraction"] = np.count_nonzero(veiled) / len(veiled)
    # Sentinel-2's +1000, left in, puts a floor of 0.1 under every band. Desert has such a floor too, so
    # it counts only where the darkest pixels sit on it, or where the tile is likelier without it.
    darkest = np.partition(spectra, 2, axis=1)[:, 2]
    if darkest.min() > 0.085:
        few = spectra[:, :128]
        gain = float(np.median(mixture.surprise(few) - mixture.surprise(few - _OFFSET)))
        out["offset_evidence"] = 1.0 if darkest.max() < 0.16 else gain
    return out


def resolution_factor(resolution: float | None, trained: Sequence[float] | None) -> float:
    """How many times too fine or too coarse the pixels are. 1 inside the range, or where it is unknown."""
    if resolution is None or trained is None:
        return 1.0
    return max(trained[0] / resolution, resolution / trained[1], 1.0)


def decide(signals: Mapping[str, NDArray], risk: NDArray, threshold: float) -> tuple[NDArray, NDArray]:
    """The decision and the reason of each tile. A rule whose signal is absent or NaN does not apply."""
    reason = np.where(risk > threshold, Reason.UNCERTAIN.value, 0).astype(np.uint8)
    abstain = risk >= ABSTAIN_RISK
    for rule in RULES:
        if rule.signal in signals:
            reason[signals[rule.signal] > rule.review] |= rule.reason.value
            abstain |= signals[rule.signal] > rule.abstain
    decision = np.select([abstain, reason > 0], [Decision.ABSTAIN, Decision.REVIEW], Decision.ACCEPT)
    return decision.astype(np.uint8), reason
