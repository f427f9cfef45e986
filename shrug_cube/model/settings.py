"""What a user's choices mean for one model: shared by the accessor and the openEO UDF."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from shrug_cube.core.decisions import resolution_factor
from shrug_cube.core.layers import LAYERS, Layer
from shrug_cube.core.risk_control import MAX_RISK
from shrug_cube.core.scoring import score_block
from shrug_cube.errors import InputError
from shrug_cube.model.model import Model


def choose_layers(layers: str | Iterable[str] | None, known: Mapping[str, Layer] = LAYERS) -> tuple[str, ...]:
    """The names asked for, in that order: all of ``known`` by default."""
    if layers is None:
        return tuple(known)
    words = layers.split(",") if isinstance(layers, str) else layers
    names = tuple(dict.fromkeys(str(word).strip().lower() for word in words))
    if unknown := [name for name in names if name not in known] or not names:
        asked = (
            f"There is no layer {unknown[0]!r} here"
            if isinstance(unknown, list)
            else "No layer was asked for"
        )
        raise InputError(f"{asked}. Choose from: {', '.join(known)}.")
    return names


@dataclass(frozen=True)
class Settings:
    """Small enough to ride in every task; the model does not."""

    layers: tuple[str, ...] = tuple(LAYERS)
    max_risk: float = MAX_RISK
    resolution: float | None = None  # of the cube, in metres
    overlap: int = 0
    withhold: bool = True
    device: str = "cpu"

    def __call__(self, model: Model, planes: Sequence[NDArray]) -> dict[str, NDArray]:
        """Score one north-up block. ``planes`` are the model's bands, then the quality classes if any."""
        count = len(model.bands)
        return score_block(
            planes[:count],
            planes[count] if len(planes) > count else None,
            model.runtime(self.device),
            model.judge,
            threshold=model.thresholds.at(self.max_risk)[0],
            resolution_factor=resolution_factor(self.resolution, model.manifest.resolution),
            overlap=self.overlap,
            layers=self.layers,
            withhold=self.withhold,
        )

    def attrs(self, model: Model) -> dict[str, Any]:
        """What a result records of its model and settings."""
        levels = zip(model.thresholds.levels.tolist(), model.thresholds.thresholds.tolist(), strict=True)
        return {
            "Conventions": "CF-1.10",
            "model": model.name,
            "model_checksum": model.checksum,
            "event": model.event,
            "new_event": model.manifest.new_event,
            "max_risk": float(self.max_risk),
            "risk_threshold": model.thresholds.at(self.max_risk)[0],
            "guarantee": model.guarantee(self.max_risk),
            "risk_levels": json.dumps(list(levels)),
            "familiar_ranges": json.dumps(model.manifest.familiar_ranges),
        }
