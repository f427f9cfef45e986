"""Burn severity from the fall in the normalised burn ratio."""

import numpy as np
from numpy.typing import NDArray

from shrug_cube.core.layers import Change, Severity
from shrug_cube.core.tallies import Layers

BREAKS = (0.1, 0.27, 0.44, 0.66)
"""The dNBR at which the low, moderate-low, moderate-high and high classes begin."""


def dnbr(before: Layers, after: Layers) -> NDArray[np.float32]:
    """NBR before less NBR after, from ``nir`` and ``swir2``. NaN where a date is too dark for a ratio."""
    return _nbr(before) - _nbr(after)


def severity_layers(change: NDArray, fall: NDArray, lit: NDArray[np.bool_]) -> dict[str, NDArray]:
    """``dnbr`` and ``severity`` inside the new scar.

    Shade dims SWIR more than NIR and so inflates dNBR: both need the earlier date to be ``lit``.
    """
    new = change == Change.NEW.value
    fall = np.where(new & lit, fall, np.nan)
    severity = np.full(change.shape, Severity.NO_DATA, np.uint8)
    severity[~new & (change < Change.UNKNOWN.value)] = Severity.OUTSIDE_SCAR
    known = ~np.isnan(fall)
    severity[known] = Severity.UNBURNED + np.digitize(fall[known], np.array(BREAKS, np.float32))
    return {"dnbr": fall, "severity": severity}


def _nbr(look: Layers) -> NDArray[np.float32]:
    nir, swir2 = look["nir"].clip(min=0), look["swir2"].clip(min=0)
    total = nir + swir2
    return (nir - swir2) / np.where(total > 0, total, np.nan)
