"""A user-defined process: one JSON file with which anyone can score Sentinel-2, without shrug-cube."""

import re
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from openeo import DataCube
from openeo.api.process import Parameter
from openeo.rest.udp import build_process_dict

from shrug_cube.core.risk_control import MAX_RISK
from shrug_cube.errors import InputError
from shrug_cube.model.model import Model
from shrug_cube.openeo.graph import score

COLLECTION = "SENTINEL2_L2A"

_SECRET = re.compile("sig|token|credential|secret|password|key|auth", re.IGNORECASE)


def build_process(
    model: Model, archive_url: str | None, *, layers: str | None = None, resolution: float | None = None
) -> dict[str, Any]:
    """The process, with the archive and the memory that it needs as its default job options."""
    address = urlsplit(archive_url or "")
    if address.username or any(_SECRET.search(key) for key, _ in parse_qsl(address.query)):
        raise InputError(
            "The archive's URL is signed or holds a password, and a process is made to be published. "
            "Give --archive-url a public address."
        )
    place, dates = Parameter.spatial_extent(), Parameter.temporal_interval()
    max_risk = Parameter(
        "max_risk",
        description="The failure rate allowed among accepted tiles.",
        schema={"type": "number", "minimum": 0, "maximum": 1},
        default=MAX_RISK,
    )
    cube = DataCube.load_collection(COLLECTION, spatial_extent=place, temporal_extent=dates)
    scored = score(
        cube, model, archive_url=archive_url, layers=layers, resolution=resolution, max_risk=max_risk
    )
    return build_process_dict(
        scored,
        process_id="shrug_cube_" + re.sub(r"\W+", "_", model.name, flags=re.ASCII),
        summary=f"Map {model.event} in Sentinel-2 imagery, and say tile by tile whether to trust the map",
        description=(
            f"Scores each date of {COLLECTION} with the shrug-cube model {model.name} ({model.checksum[:12]}). "
            "In `mask`, 0 is no event, 1 the event, 2 withheld and 255 no data or cloud. In `decision`, "
            f"0 is no data, 1 accept, 2 review and 3 abstain. At the default `max_risk`: {model.guarantee()}"
        ),
        parameters=[place, dates, max_risk],
        returns={
            "description": "A band for each layer.",
            "schema": {"type": "object", "subtype": "datacube"},
        },
        default_job_options=scored.job_options,
    )
