"""Pixel uncertainty from the members of an ensemble, and its means over a tile."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

MEASURES = ("probability", "entropy", "variance", "mutual_information")

REGIONS = {"event": 0.5, "possible": 0.2, "all": 0.0}
"""The parts of a tile that measures are averaged over, by their lowest probability."""


def pixel_uncertainty(logits: Any, xp: Any = np) -> tuple[Any, Any, Any, Any]:
    """The four ``MEASURES`` from logits of shape ``(tile, member, ...)``.

    ``xp`` is NumPy or torch: the exported network runs these same lines. With t = tanh(z / 2), a member's
    probability is (1 + t) / 2 and its entropy needs one logarithm, which is the dearest step.
    """
    members, shape = logits.shape[1], (len(logits), *logits.shape[2:])
    shares = xp.ones_like(logits.reshape(len(logits), members, -1)[:1, :, :1]).mT / members

    def mean(values: Any) -> Any:
        """ONNX Runtime multiplies matrices faster than it takes means."""
        return (shares @ values.reshape(len(logits), members, -1)).reshape(shape)

    lean = xp.tanh(logits * 0.5)
    mean_lean = mean(lean)
    spread = lean - mean_lean[:, None]
    minor = 0.5 - 0.5 * abs(lean)
    member_entropy = mean(abs(logits) * minor - xp.log(1 - minor))
    p, q = (0.5 + 0.5 * mean_lean).clip(0.0, 1.0), (0.5 - 0.5 * mean_lean).clip(0.0, 1.0)
    entropy = (-(p * xp.log(p + 1e-12) + q * xp.log(q + 1e-12))).clip(min=0.0)
    information = xp.minimum((entropy - member_entropy).clip(min=0.0), entropy)
    return p, entropy, mean(spread * spread) * 0.25, information


def tile_uncertainty(layers: Mapping[str, NDArray]) -> dict[str, float]:
    """Each measure's mean over each of ``REGIONS``, and each region's share of the valid pixels.

    ``layers`` holds one tile's measures, NaN where there is no data. The mean over an empty region
    is 0, as in the paper.
    """
    names = [name for name in MEASURES if name in layers]
    values = np.stack([layers[name].ravel() for name in names])
    probability = layers["probability"].ravel()
    regions = probability >= np.array(list(REGIONS.values()), np.float32)[:, None]
    counts = [int(np.count_nonzero(region)) for region in regions]
    if counts[-1] < probability.size:
        np.copyto(values, 0, where=~regions[-1])
    out = {}
    for region, inside, count in zip(REGIONS, regions, counts, strict=True):
        sums = (values * inside if 0 < count < counts[-1] else values).sum(1)
        for name, total in zip(names, sums.tolist(), strict=True):
            out[f"{name}_{region}"] = total / count if count else 0.0
        if region != "all":
            out[f"{region}_fraction"] = count / max(counts[-1], 1)
    return out
