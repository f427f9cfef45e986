"""Which source items went into a result, and which of their assets were skipped."""

import json
from typing import Any

import pandas as pd
import xarray as xr

from shrug_cube.outputs.storage.rasters import scene_dates

Records = list[dict[str, Any]]


def settle_skips(result: xr.Dataset) -> xr.Dataset:
    """The result with the assets skipped so far as ``skipped_assets``, in place of the log of a live cube."""
    logs = [key for key in result.attrs if key.endswith("skip_log")]
    if not logs:
        return result
    from shrug_cube.sources.stac.skips import skipped_assets

    settled = result.assign_attrs(skipped_assets=json.dumps(skipped_assets(result)))
    for key in logs:
        del settled.attrs[key]
    return settled


def sources_by_scene(result: xr.Dataset) -> list[Records]:
    """Each scene's source items."""
    sources = _by_date(result, "source_items")
    return [sources.get(date, []) for date in scene_dates(result)]


def skips_by_scene(result: xr.Dataset) -> list[Records]:
    """The skipped assets that bear on each scene: its own, and those of the time before."""
    skips, dates = _by_date(result, "skipped_assets"), scene_dates(result)
    earlier = [each for date in sorted(skips.keys() - set(dates)) for each in skips[date]]
    return [skips.get(date, []) + earlier for date in dates]


def _by_date(result: xr.Dataset, attr: str) -> dict[Any, Records]:
    grouped: dict[Any, Records] = {}
    for record in json.loads(result.attrs.get(attr, "[]")):
        grouped.setdefault(pd.Timestamp(record["time"]).tz_localize(None), []).append(record)
    return grouped
