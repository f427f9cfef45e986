"""The UDF as the client sends it: constant text, and a context."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr

from shrug_cube.bands.names import BandNames
from shrug_cube.bands.radiometry import resolve
from shrug_cube.bands.sensors import find_sensor
from shrug_cube.core.risk_control import MAX_RISK
from shrug_cube.core.tiling import MARGIN
from shrug_cube.model.model import Model
from shrug_cube.model.settings import choose_layers
from shrug_cube.openeo.context import Context
from shrug_cube.openeo.models import offer

if TYPE_CHECKING:
    from openeo import UDF

    from shrug_cube.operators.scoring import AnyModel

PYTHON = "3.11"
"""The Python of the back end's workers."""

AS_STORED = xr.Variable((), np.float32(0))
"""A band as a back end hands it over: floats, with no scale of their own."""

_SHIPPED = Path(__file__).with_name("shipped")
_SOURCE = (_SHIPPED if _SHIPPED.is_dir() else Path(__file__).parents[2] / "udf") / "score.py"


def udf(
    model: "AnyModel",
    *,
    bands: BandNames | None = None,
    sensor: str | None = None,
    scale: float | None = None,
    offset: float | None = None,
    layers: str | Iterable[str] | None = None,
    max_risk: float = MAX_RISK,
    overlap: int = MARGIN,
) -> "UDF":
    """The UDF alone, for a process graph of your own. ``sc.openeo.score`` builds the usual one.

    ``overlap`` is the rim that the back end adds to each chunk and cuts off again: 16 in
    ``apply_neighborhood`` with a size of 192, and 0 for a whole cube. The other arguments are those of
    ``cube.shrug.score``. ``max_risk`` may be an openEO ``Parameter``.
    """
    from openeo import UDF
    from openeo.api.process import Parameter

    loaded = Model.load(model)
    if loaded.manifest.unit is not None and scale is None:
        scale, offset = 1, 0
    parameter = isinstance(max_risk, Parameter)
    context = Context(
        model=offer(loaded, model),
        checksum=loaded.checksum,
        bands={str(old): new for old, new in bands.items()} if isinstance(bands, Mapping) else bands,
        sensor=sensor,
        scale=scale,
        offset=offset,
        layers=choose_layers(layers),
        max_risk=MAX_RISK if parameter else max_risk,
        overlap=overlap,
    )
    # What would fail on the back end fails here instead.
    loaded.thresholds.at(context.max_risk)
    resolve(AS_STORED, find_sensor(sensor) if sensor else None, scale, offset)
    values = {key: _plain(value) for key, value in asdict(context).items() if value is not None}
    if parameter:
        values["max_risk"] = {"from_parameter": max_risk.name}  # type: ignore[attr-defined]
    return UDF(_SOURCE.read_text(encoding="utf-8"), runtime="Python", context=values)


def _plain(value: Any) -> Any:
    """A value as JSON holds it."""
    return np.asarray(value).tolist() if isinstance(value, tuple | np.ndarray | np.generic) else value
