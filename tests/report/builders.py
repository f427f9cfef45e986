"""A hand-made result whose picture shows where its event is, so that a screenshot can check the overlays."""

import json

import numpy as np
import xarray as xr

from shrug_cube.core.layers import PICTURE, Reason
from shrug_cube.core.tiling import spread
from tests.events import builders

SHAPE = (500, 700)
RISKS = np.array([[0.01, 0.05, 0.15, 0.25], [0.35, 0.8, 0.02, 0.45], [0.03, 0.04, 0.06, 0.07]], "float32")
THRESHOLD = 0.2
SHADOWED = (1, 2)
"""A tile that a rule sends to review, whatever the threshold."""

GROUND, SCAR = (20, 120, 20), (20, 20, 230)
MARKUP = '=</script><img src=x onerror="window.hit=1"><!--'

ATTRS = builders.BURN | {
    "model": MARKUP,
    "risk_threshold": THRESHOLD,
    "guarantee": "At most 10% of accepted tiles fail.",
    "risk_levels": json.dumps([[0.1, THRESHOLD], [0.2, 0.4]]),
    "familiar_ranges": json.dumps({"input_ood": [0.05, 0.5, 0.95], "embedding_ood": [0.05, 0.5, 0.95]}),
    "source_items": json.dumps([{"id": MARKUP, "href": "https://me:pw@host.invalid/a?sig=secret"}]),
}


def scene(event=None, **options):
    """Twelve tiles with the ``RISKS``. By default the event spans four of them, of which one abstains."""
    event = builders.box((100, 260), (130, 330), SHAPE) if event is None else event
    reason = (RISKS > THRESHOLD) * Reason.UNCERTAIN.value
    reason[SHADOWED] = Reason.SHADOW
    decision = np.select([RISKS >= 0.5, reason > 0], [3, 2], 1)
    cloud = builders.box((400, 500), (0, 150), SHAPE)
    result = builders.result(event, decision=decision, attrs=ATTRS, cloud=cloud, **options)
    tiles = {
        "risk": RISKS,
        "reason": reason.astype("uint8"),
        "input_ood": RISKS + 0.1,
        "embedding_ood": 1 - RISKS,
    }
    layers = {name: spread(values, *SHAPE) for name, values in tiles.items()}
    layers |= {
        name: np.where(event, *pair).astype("uint8")
        for name, *pair in zip(PICTURE, SCAR, GROUND, strict=True)
    }
    return result.assign({name: xr.Variable(("y", "x"), values) for name, values in layers.items()})


def two_dates():
    return builders.series(scene(), scene(builders.box((20, 120), (450, 650), SHAPE)))
