"""Matched cubes on one grid, joined: dates stack in time, and scenes of one day form a mosaic."""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import reduce

import numpy as np
import pandas as pd
import xarray as xr

from shrug_cube.bands.conversion import witnesses
from shrug_cube.bands.schema import BAND_SCHEMA, SCHEMA, STAND_INS
from shrug_cube.core.layers import LAYERS, Quality
from shrug_cube.errors import BandError


def join(cubes: Mapping[str, xr.Dataset], fill_missing: bool) -> xr.Dataset:
    """One cube of the bands that all ``cubes`` have or, with ``fill_missing``, that any has.

    They are all dated, or else all parts of one image.
    """
    attrs = _attrs(cubes)
    for band, stand_in in STAND_INS.items():
        lacking = [name for name, cube in cubes.items() if band not in cube and stand_in in cube]
        if lacking and not all(stand_in in cube for cube in cubes.values()):
            cubes = {**cubes, **{name: cubes[name].rename({stand_in: band}) for name in lacking}}
            attrs["band_substitutions"] = f"{stand_in} stands in for {band} on some dates"
    bands = [
        band for band in SCHEMA if (any if fill_missing else all)(band in cube for cube in cubes.values())
    ]
    if not bands:
        raise BandError(f"{' and '.join(list(cubes)[:2])} have no band in common. Load each on its own.")
    if any("quality" in cube for cube in cubes.values()):
        bands.append("quality")
    parts = [_with_layers(cube, bands) for cube in cubes.values()]
    if "time" not in parts[0].dims:
        return reduce(_overlay, parts).drop_attrs(deep=False).assign_attrs(attrs)

    days = defaultdict(list)
    for part in parts:
        for i, time in enumerate(part.indexes["time"]):
            days[pd.Timestamp(time).date()].append(part.isel(time=[i]))
    slices = [reduce(_overlay, days[day]) for day in sorted(days)]
    joined = xr.concat(slices, "time", data_vars="all", coords="minimal", compat="override", join="override")
    return joined.drop_attrs(deep=False).assign_attrs(attrs)


def _with_layers(cube: xr.Dataset, names: Sequence[str]) -> xr.Dataset:
    """``cube`` with just these layers. A missing band is no data, and a missing ``quality`` is clear."""
    like = next(cube[band] for band in SCHEMA if band in cube).drop_attrs(deep=False)
    lacking = {
        name: xr.full_like(like, Quality.CLEAR, "uint8").assign_attrs(LAYERS[name].attrs)
        if name == "quality"
        else xr.full_like(like, np.nan)
        for name in names
        if name not in cube
    }
    return cube.assign(lacking)[list(names)]


def _overlay(top: xr.Dataset, bottom: xr.Dataset) -> xr.Dataset:
    """``top``, with whole pixels of ``bottom`` in its gaps."""
    telling = witnesses([band for band in SCHEMA if band in top])
    seen = reduce(lambda a, b: a & b, (top[band].variable.notnull() for band in telling))
    layers = {name: top[name].variable.where(seen, bottom[name].variable).data for name in top.data_vars}
    return top.copy(data=layers, deep=False)


def _attrs(cubes: Mapping[str, xr.Dataset]) -> dict[str, str]:
    sensors = sorted({cube.attrs.get("sensor", "unknown") for cube in cubes.values()})
    records = {name: json.loads(cube.attrs.get("radiometry", "{}")) for name, cube in cubes.items()}
    first = next(iter(records.values()))
    record = (
        first
        if all(each == first for each in records.values())
        else {"source": "each scene", "scenes": list(records.values())}
    )
    attrs = {"band_schema": BAND_SCHEMA, "sensor": ", ".join(sensors), "radiometry": json.dumps(record)}
    names = next(iter(cubes.values())).attrs.get("band_names")
    return attrs | {"band_names": names} if names else attrs
