"""The UDF's context: all that the client tells a worker."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from numbers import Real
from typing import Any

from shrug_cube.bands.names import BandNames
from shrug_cube.bands.radiometry import check_arguments
from shrug_cube.core.layers import LAYERS
from shrug_cube.core.risk_control import MAX_RISK
from shrug_cube.core.tiling import MARGIN
from shrug_cube.errors import InputError
from shrug_cube.openeo.periods import SPECTRA

OUTPUTS = (*LAYERS, *SPECTRA)
"""The bands that the UDF can return."""

_REMEDY = "Make the UDF with sc.openeo.udf(model, scale=, offset=), and pass its context to run_udf."


@dataclass(frozen=True)
class Context:
    """``model`` is a name or a path, and ``checksum`` says exactly which. The rest are as for ``udf``."""

    model: str
    checksum: str | None = None
    bands: BandNames | None = None
    sensor: str | None = None
    scale: float | None = None
    offset: float | None = None
    layers: Sequence[str] = tuple(LAYERS)
    max_risk: float = MAX_RISK
    overlap: int = MARGIN

    def __post_init__(self) -> None:
        check_arguments(self.scale, self.offset)
        if not isinstance(self.max_risk, Real):
            raise InputError(f"max_risk is a number from 0 to 1, such as 0.1, not {self.max_risk!r}.")
        if not isinstance(self.overlap, int) or self.overlap < 0:
            raise InputError(
                f"overlap is the width in pixels of each chunk's rim, not {self.overlap!r}. "
                "Pass apply_neighborhood's overlap, or 0 for a whole cube."
            )
        names = list(self.layers) if isinstance(self.layers, list | tuple) else []
        if not names or any(name not in OUTPUTS or names.count(name) > 1 for name in names):
            raise InputError(
                f"The context's layers are {self.layers!r}. Give a list, each once, from: {', '.join(OUTPUTS)}."
            )

    @classmethod
    def read(cls, context: Any) -> "Context":
        if not isinstance(context, Mapping) or not context.get("model"):
            raise InputError(f"The UDF's context names no model. {_REMEDY}")
        # A context that is shared with apply_neighborhood may hold settings for the back end's executors.
        given = {key: value for key, value in context.items() if not key.startswith("executor-")}
        if unknown := sorted(given.keys() - {field.name for field in fields(cls)}):
            raise InputError(
                f"The UDF's context has the unknown key {unknown[0]!r}. {_REMEDY} "
                "If shrug-cube was upgraded, build the archive again."
            )
        return cls(**given)
