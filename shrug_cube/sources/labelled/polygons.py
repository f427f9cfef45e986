"""Polygons as labels, on each date of a cube."""

from collections.abc import Sequence
from typing import Any

import dask.array as da
import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
import xarray as xr

from shrug_cube.errors import InputError, LabelError
from shrug_cube.sources.dates import parse_date
from shrug_cube.sources.labelled.scenes import UNLABELLED, Scene
from shrug_cube.sources.tables.columns import MISSING, column, find
from shrug_cube.sources.vectors import lonlat, rasterize, read_vectors, shift

DATE_COLUMNS = (
    *("date", "datetime", "time", "start", "start_date", "event_date", "fire_date", "firedate"),
    *("ig_date", "alarm_date", "acq_date"),
)


def read_dated(source: Any, date_column: str | None = None) -> gpd.GeoDataFrame:
    """Polygons with the day that each is from, and the day ``until`` which it holds: NaT where none is given."""
    frame = read_vectors(source).reset_index(drop=True)
    names = {
        "since": column(frame, date_column) if date_column else find(frame, *DATE_COLUMNS),
        "until": find(frame, "until"),
    }
    days = {key: _days(frame[name]) if name else pd.NaT for key, name in names.items()}
    return frame[["geometry"]].assign(**days)


def _days(cells: pd.Series) -> pd.Series:
    def day(cell: Any) -> pd.Timestamp:
        if str(cell).strip().lower() in MISSING:
            return pd.NaT
        try:
            return parse_date(int(cell) if isinstance(cell, float) else cell).normalize()
        except InputError as error:
            raise LabelError(
                f"Column {cells.name!r} of the polygons: {error} If it does not date them, rename it."
            ) from None

    return pd.to_datetime(cells.map({cell: day(cell) for cell in cells.dropna().unique()}))


def check_overlap(frame: gpd.GeoDataFrame, scenes: Sequence[Scene]) -> None:
    """Refuse polygons that all lie elsewhere: every pixel would pass for background."""
    shapes = lonlat(frame)
    boxes = np.array([shapely.box(*box) for scene in scenes if (box := scene.bounds())])
    tree = shapely.STRtree(shapes)
    if len(boxes) and not any(tree.query(shift(boxes, turn), "intersects").size for turn in (-360, 0, 360)):
        ours, theirs = (shapely.total_bounds(each).round(2).tolist() for each in (shapes, boxes))
        raise LabelError(
            f"The labels miss the imagery: no polygon overlaps it. They span {ours} in degrees, and it spans "
            f"{theirs}. Check the file and its CRS."
        )


def _states(
    frame: gpd.GeoDataFrame, day: pd.Timestamp | None, days: Sequence[pd.Timestamp]
) -> tuple[Any, Any]:
    """Which polygons hold on ``day``, one of the ``days`` of the imagery, and which may or may not.

    A scar lasts and a flood does not, so without ``until`` a polygon is trusted only at the first look.
    """
    if day is None:
        return np.ones(len(frame), bool), np.zeros(len(frame), bool)
    previous = max((other for other in days if other < day), default=pd.NaT)
    begun, ended = ~(frame["since"] > day), frame["until"] < day
    stale = frame["until"].isna() & (frame["since"] <= previous)
    return begun & ~ended & ~stale, stale


def burn(
    events: gpd.GeoDataFrame,
    area: gpd.GeoDataFrame | None,
    like: xr.Dataset,
    day: pd.Timestamp | None,
    days: Sequence[pd.Timestamp],
) -> da.Array:
    """Lazy labels on the grid of ``like``, for one day."""
    holding, doubtful = _states(events, day, days)
    background = da.where(_inside(events[doubtful], like), np.uint8(UNLABELLED), np.uint8(0))
    return within(da.where(_inside(events[holding], like), np.uint8(1), background), area, like, day, days)


def within(
    labels: Any,
    area: gpd.GeoDataFrame | None,
    like: xr.Dataset,
    day: pd.Timestamp | None,
    days: Sequence[pd.Timestamp],
) -> Any:
    """``labels``, with none outside the area that was labelled."""
    if area is None:
        return labels
    return da.where(_inside(area[_states(area, day, days)[0]], like), labels, np.uint8(UNLABELLED))


def _inside(frame: gpd.GeoDataFrame, like: xr.Dataset) -> da.Array:
    if frame.empty:
        return da.zeros(
            (like.sizes["y"], like.sizes["x"]), dtype=bool, chunks=[like.chunksizes[d] for d in "yx"]
        )
    return rasterize(frame, like).data
