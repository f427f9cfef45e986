"""Geophysical OOD: how unusual a place is among the places of the reference."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.neighbors import BallTree

from shrug_cube.analysis.basins import attribute_numbers
from shrug_cube.analysis.deciles import classes_of
from shrug_cube.analysis.explain import attribute_columns
from shrug_cube.errors import InputError
from shrug_cube.sources.tables.columns import has_places, places

_EARTH_KM = 6371.0
_NEIGHBOURS = 10


def _percentile_ranks(values: NDArray, reference: NDArray) -> NDArray:
    known = np.sort(reference[~np.isnan(reference)])
    below = (np.searchsorted(known, values, "left") + np.searchsorted(known, values, "right")) / 2
    return np.where(np.isnan(values), np.nan, below / (len(known) or np.nan))


def _density(table: pd.DataFrame, reference: pd.DataFrame) -> NDArray:
    """Distinct reference places per 10,000 km², in the smallest circle that holds ten of them."""
    spots, known = (np.radians(np.column_stack(places(each)[::-1])) for each in (table, reference))
    known = np.unique(known[np.isfinite(known).all(1)], axis=0)
    located = np.isfinite(spots).all(1)
    density = np.full(len(table), np.nan)
    if len(known) and located.any():
        count = min(_NEIGHBOURS, len(known))
        angle = BallTree(known, metric="haversine").query(spots[located], count)[0][:, -1]
        area = 4 * np.pi * (_EARTH_KM * np.sin(angle / 2)) ** 2
        density[located] = 10_000 * count / np.maximum(area, 1)
    return density


def geophysical_signals(
    table: pd.DataFrame, reference: pd.DataFrame, attributes: Sequence[str] | None = None
) -> pd.DataFrame:
    """``table`` with signals for a selector, from the attributes and places that both tables have.

    - ``<attribute>_rank``: the share of the reference with a lower value, counting ties as half.
    - ``geophysical_ood``: the ranks' mean distance from the median, from 0 (typical) to 1 (extreme).
    - ``reference_density``: reference places per 10,000 km² around the row.
    """
    if attributes is None:
        shared = (name for name in attribute_columns(table) if name in reference)
        attributes = [name for name in shared if classes_of(table, name) is None]
    signals = {
        f"{name}_rank": _percentile_ranks(attribute_numbers(table, name), attribute_numbers(reference, name))
        for name in attributes
    }
    if signals:
        signals["geophysical_ood"] = (2 * pd.DataFrame(signals) - 1).abs().mean(axis=1).to_numpy()
    if has_places(table) and has_places(reference):
        signals["reference_density"] = _density(table, reference)
    if not signals:
        raise InputError(
            "The table and the reference share no attribute, and one has no places. "
            "Join the same attributes to both with join_attributes."
        )
    return table.assign(**signals)
