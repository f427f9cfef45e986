"""Areas for a briefing: of the event, and of the ground that was accepted, withheld or never seen."""

import csv
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from dask.delayed import Delayed, delayed
from numpy.typing import NDArray

from shrug_cube.core.tallies import AREA_LAYERS, Layers, area_classes, cropped_cores
from shrug_cube.grids.axes import dates_of
from shrug_cube.grids.ground import crs_of
from shrug_cube.operators.chunks import Place, chunked, each_chunk, ground_of, need
from shrug_cube.operators.composite import composite
from shrug_cube.operators.zones import Zones, read_zones

ALL_DATES = "all dates"
WHOLE_AREA = "whole area"

_USED = (*AREA_LAYERS, "reason", "clear_looks")
"""The composite needs ``reason``. Were it read apart, each date's other layers would wait in memory."""


def areas(result: xr.Dataset, zones: Any = None) -> pd.DataFrame:
    """Hectares of event and of ground, a row per date and, of several dates, one from their composite.

    ``event_ha`` is the new event where there is a ``change`` layer. ``event_low_ha`` and ``event_high_ha``
    are its range, and ``accepted_ha``, ``review_ha``, ``withheld_ha`` and ``unobserved_ha`` add up to
    ``total_ha``. Where there is no CRS, the columns end in ``_px`` and count pixels.

    ``zones`` (a polygon file or GeoDataFrame) puts the same rows for each polygon before those of the
    whole area. Either way the last row is the headline.
    """
    need(result, "Measuring areas", any_of=("mask", "change"))
    return lazy_areas(result[[name for name in _USED if name in result]], zones).compute()


def lazy_areas(result: xr.Dataset, zones: Any = None) -> Delayed:
    """``areas``, to compute together with other things that need the same pixels."""
    need(result, "Measuring areas", any_of=("mask", "change"))
    ground = ground_of(result)
    placed = None if zones is None else delayed(read_zones(zones, ground), traverse=False)
    several = result.sizes.get("time", 1) > 1
    parts = [
        each_chunk(_measure, ground, chunked(each, _USED, ground), placed)
        for each in ([result, composite(result)] if several else [result])
    ]
    labels = periods(result) + [ALL_DATES] * several
    return delayed(_assemble, pure=True)(labels, ground.unit, placed, *parts)


def unit(result: xr.Dataset) -> str:
    """What the result's areas are measured in: ``"ha"``, or ``"px"`` where there is no CRS."""
    return "px" if crs_of(result) is None else "ha"


def event_name(result: xr.Dataset) -> str:
    """What ``event_ha`` measures, in words. Only a comparison makes water a flood."""
    event = result.attrs.get("event", "event")
    return result.attrs.get("new_event", f"new {event}") if "change" in result else event


def write_csv(table: pd.DataFrame, path: str | PathLike) -> None:
    """Write a table for a spreadsheet. Text that it would run as a formula gets a leading apostrophe."""
    text = table.select_dtypes(exclude=["number", "bool", "datetime", "datetimetz"])
    safe = table.round({name: 4 for name in table if str(name).endswith("_ha")})
    safe[text.columns] = text.astype(object).map(_inert)
    # Without the byte order mark, Excel misreads accents.
    safe.rename(columns=_inert).to_csv(path, index=False, encoding="utf-8-sig", quoting=csv.QUOTE_NONNUMERIC)


def _inert(value: Any) -> Any:
    live = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{value}" if live else value


def periods(result: xr.Dataset) -> list[str]:
    """A label for each date."""
    dates = dates_of(result)
    if dates is None:
        return [ALL_DATES if "clear_looks" in result else "undated"]
    if not isinstance(dates, pd.DatetimeIndex):
        return list(dates.astype(str))
    return list(dates.strftime("%Y-%m-%d" if dates.normalize().is_unique else "%Y-%m-%d %H:%M:%S"))


def _measure(place: Place, layers: Layers, zones: Zones | None) -> pd.DataFrame:
    """One chunk's areas, indexed by date and zone. The whole area is zone -1."""
    sums: dict[tuple[int, int], NDArray] = {}
    shape, pixel_areas = next(iter(layers.values())).shape, place.pixel_areas()
    inside = [] if zones is None else list(zones.masks(place, shape))
    for row, col, window in cropped_cores(shape, place.offsets):
        classes = area_classes({name: values[window] for name, values in layers.items()})
        counts = {-1: [np.count_nonzero(found) for found in classes.values()]}
        for zone in inside:
            if overlap := zone.within(window):
                part, mask = overlap
                counts[zone.number] = [np.count_nonzero(found[part] & mask) for found in classes.values()]
        for index, count in counts.items():
            area = np.multiply(count, pixel_areas[row, col])
            sums[place.date, index] = sums.get((place.date, index), 0) + area
    return pd.DataFrame(np.array(list(sums.values())), pd.MultiIndex.from_tuples(sums), list(classes))


def _assemble(
    labels: list[str], suffix: str, zones: Zones | None, *parts: list[pd.DataFrame]
) -> pd.DataFrame:
    frames = [pd.concat(each) for each in parts]
    frames[1:] = [frame.rename(index={0: len(labels) - 1}, level=0) for frame in frames[1:]]
    named = pd.DataFrame() if zones is None else zones.table
    rows = pd.MultiIndex.from_product([[*range(len(named)), -1], range(len(labels))])
    table = pd.concat(frames).groupby(level=[1, 0]).sum().reindex(rows, fill_value=0).add_suffix(f"_{suffix}")
    table.insert(0, "period", labels * (len(named) + 1))
    table = table.droplevel(1)
    if zones is not None:
        table.insert(0, "zone", named["zone"].reindex(table.index, fill_value=WHOLE_AREA))
        described = named.drop(columns="zone").reindex(table.index)
        described.columns = [f"zone_{name}" if name in table else name for name in described]
        table = pd.concat([table, described], axis=1)
    return table.reset_index(drop=True)
