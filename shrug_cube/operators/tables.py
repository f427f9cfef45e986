"""A result as tables: a row per tile and date, or a row per date."""

from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
import xarray as xr
from dask.delayed import Delayed, delayed

from shrug_cube.core.layers import LAYERS, Decision, reason_words
from shrug_cube.core.signals import pixel_signals
from shrug_cube.core.tallies import AREA_LAYERS, Layers, area_classes, cropped_cores
from shrug_cube.core.uncertainty import MEASURES, REGIONS
from shrug_cube.grids.axes import dates_of
from shrug_cube.grids.ground import Ground
from shrug_cube.operators.chunks import Place, chunked, each_chunk, ground_of, need

DECISION_WORDS = {decision.value: decision.name.lower().replace("_", " ") for decision in Decision}

_PER_TILE = [name for name, layer in LAYERS.items() if layer.per_tile]
_USED = list(dict.fromkeys([*_PER_TILE, *MEASURES, *AREA_LAYERS]))
_FIRST = ("time", "row", "col", "decision", "reasons", "reason", "risk")
_WINDOW = ("top", "left", "height", "width")


def tiles(result: xr.Dataset) -> gpd.GeoDataFrame:
    """A row per tile and date: its decision, reasons in words, risk, signals, areas and outline.

    Rows and columns count from the north-west. Areas end in ``_ha``, or in ``_px`` where there is no CRS.
    Columns that need a layer which the result lacks are left out.
    """
    return lazy_tiles(result).compute()


def scenes(result: xr.Dataset) -> gpd.GeoDataFrame:
    """A row per date: its decision and reasons, tiles by decision, mean signals and total areas.

    A scene is accepted if all its tiles with data are, and abstains if at least half of them do.
    """
    return summarise(tiles(result))


def lazy_tiles(result: xr.Dataset) -> Delayed:
    """``tiles``, to compute together with other things that need the same pixels."""
    need(result, "The tile table", any_of=[name for name in LAYERS if name in _USED])
    ground = ground_of(result)
    parts = each_chunk(_describe, ground, chunked(result, _USED, ground))
    return delayed(_assemble, pure=True)(parts, delayed(ground, pure=True, traverse=False), dates_of(result))


def summarise(table: gpd.GeoDataFrame) -> gpd.GeoDataFrame:
    """``scenes``, from a tile table."""
    # Two slices may bear one date, so a scene starts at each first tile rather than at each new time.
    starts = (table["row"] == table["row"].iloc[0]) & (table["col"] == table["col"].iloc[0])
    rows = [_scene(part) for _, part in table.groupby(starts.cumsum())]
    return gpd.GeoDataFrame(rows, crs=table.crs)


def _describe(place: Place, layers: Layers) -> pd.DataFrame:
    rows, pixel_areas, unit = [], place.pixel_areas(), place.ground.unit
    for row, col, window in cropped_cores(next(iter(layers.values())).shape, place.offsets):
        tile = {name: values[window] for name, values in layers.items()}
        record: dict[str, Any] = {"time": place.date, "row": place.row + row, "col": place.col + col}
        record |= {name: np.fmax.reduce(tile[name], axis=None) for name in _PER_TILE if name in tile}
        record |= pixel_signals(tile)
        if "probability" in tile:
            record["pixels"] = np.count_nonzero(tile["probability"] >= 0)
            if not record["pixels"]:
                # Of a tile with no data, a 0 would read as certainty and an F1 of 1 as success.
                unknown = pixel_signals({name: tile[name][:1, :1] for name in MEASURES if name in tile})
                record |= dict.fromkeys(unknown, np.nan)
        if "mask" in tile or "change" in tile:
            for name, found in area_classes(tile).items():
                record[f"{name}_{unit}"] = np.count_nonzero(found) * pixel_areas[row, col]
        rows.append(record)
    return pd.DataFrame(rows)


def _assemble(parts: list[pd.DataFrame], ground: Ground, dates: pd.Index | None) -> gpd.GeoDataFrame:
    table = pd.concat(parts).sort_values(["time", "row", "col"], ignore_index=True)
    row, col = table["row"].to_numpy(), table["col"].to_numpy()
    if dates is None:
        del table["time"]
    else:
        table["time"] = dates[table["time"]]
    if "decision" in table:
        table["decision"] = table["decision"].map(DECISION_WORDS)
    if "reason" in table:
        table["reasons"] = table["reason"].map({bits: reason_words(bits) for bits in set(table["reason"])})

    ys, xs = ground.edges(0), ground.edges(1)
    table[list(_WINDOW)] = np.column_stack([ys[row], xs[col], np.diff(ys)[row], np.diff(xs)[col]])
    outlines = ground.place(shapely.box(xs[col], ys[row], xs[col + 1], ys[row + 1]))
    order = dict.fromkeys([*(name for name in _FIRST if name in table), *table])
    return gpd.GeoDataFrame(table[list(order)], geometry=outlines, crs=ground.crs)


def _scene(part: gpd.GeoDataFrame) -> dict[str, object]:
    out: dict[str, object] = {"time": part["time"].iloc[0]} if "time" in part else {}
    counts = {}
    if "decision" in part:
        counts = {word: int((part["decision"] == word).sum()) for word in DECISION_WORDS.values()}
        out["decision"] = _scene_decision(counts)
    if "reason" in part:
        bits = int(np.bitwise_or.reduce(part["reason"].to_numpy()))
        out |= {"reasons": reason_words(bits), "reason": bits}
    out["tiles"] = len(part)
    out |= {f"tiles_{word.replace(' ', '_')}": count for word, count in counts.items()}
    numbers = pd.DataFrame(part.drop(columns=list(_FIRST[:-1]), errors="ignore")).select_dtypes("number")
    columns = {name: values.to_numpy() for name, values in numbers.items()}
    for name in numbers.columns.drop(list(_WINDOW)):
        summed = name.endswith(("_ha", "_px")) or name == "pixels"
        out[name] = columns[name].sum() if summed else _mean(columns, name)
    return out | {"geometry": shapely.box(*part.total_bounds)}


def _scene_decision(counts: dict[str, int]) -> str:
    seen = sum(counts.values()) - counts["no data"]
    if not seen:
        return "no data"
    if 2 * counts["abstain"] >= seen:
        return "abstain"
    return "accept" if counts["accept"] == seen else "review"


def _mean(columns: Layers, name: str) -> float:
    """A signal over the scene: each tile weighs as many pixels as its value speaks for."""
    region = name.rpartition("_")[2]
    if name in ("cloud_fraction", "shadow_fraction", "snow_fraction") or "pixels" not in columns:
        weights = columns["height"] * columns["width"]
    elif region in REGIONS and f"{region}_fraction" in columns:
        weights = columns["pixels"] * columns[f"{region}_fraction"]
    else:
        weights = columns["pixels"]
    known = ~np.isnan(columns[name])
    if not known.any():
        return np.nan
    total = weights[known].sum()
    return float(columns[name][known] @ weights[known] / total) if total else 0.0
