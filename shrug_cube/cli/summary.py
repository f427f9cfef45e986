"""The few lines that a command prints about a result."""

import json
from contextlib import suppress
from pathlib import Path

import pandas as pd
import pyarrow.parquet as pq
import xarray as xr

from shrug_cube.core.layers import Reason, reason_words
from shrug_cube.errors import InputError
from shrug_cube.operators.areas import event_name, lazy_areas, unit
from shrug_cube.operators.tables import lazy_tiles
from shrug_cube.outputs.storage import products
from shrug_cube.outputs.storage.rasters import scene_dates
from shrug_cube.outputs.storage.streaming import compute_here

_GROUND = {"accepted": "accepted", "review": "to review", "withheld": "withheld", "unobserved": "unobserved"}
_EVENT = {"event_accepted": "accepted", "event_review": "to review"}
_EARLIER = {"already_there": "already there", "gone": "gone"}
_MAIN_REASONS = 3


def print_summary(result: xr.Dataset, saved: Path | None = None) -> None:
    """Print what was mapped and how far to trust it. The tables of a ``saved`` folder spare a pass."""
    areas, tiles = _saved_tables(saved) if saved and (saved / products.TILES).is_file() else _tables(result)
    lines = [] if areas is None else _area_lines(result, areas.iloc[-1])
    lines += [] if tiles is None else _tile_lines(tiles, result.sizes.get("time", 1))
    if "guarantee" in result.attrs:
        lines.append(result.attrs["guarantee"])
    if "band_substitutions" in result.attrs:
        lines.append(f"Bands: {result.attrs['band_substitutions']}.")
    if skipped := json.loads(result.attrs.get("skipped_assets", "[]")):
        lines.append(
            f"Skipped as unreadable, and left as no data: {len(skipped)} asset(s), the first {skipped[0]['band']} "
            f"of {skipped[0]['id']}. To try them again, add --overwrite."
        )
    print("\n".join(lines))


def _saved_tables(folder: Path) -> tuple[pd.DataFrame | None, pd.DataFrame]:
    areas = folder / products.AREAS
    with pq.ParquetFile(folder / products.TILES) as tiles:
        return pd.read_csv(areas) if areas.is_file() else None, tiles.read(["decision", "reason"]).to_pandas()


def _tables(result: xr.Dataset) -> tuple[pd.DataFrame | None, pd.DataFrame | None]:
    areas = tiles = None
    with suppress(InputError):
        areas = lazy_areas(result)
    with suppress(InputError):
        tiles = lazy_tiles(result[list(result.keys() & {"decision", "reason"})])
    areas, tiles = compute_here(areas, tiles)
    return areas, tiles


def _area_lines(result: xr.Dataset, headline: pd.Series) -> list[str]:
    suffix = unit(result)
    values = {
        str(k).removesuffix(f"_{suffix}"): v for k, v in headline.items() if str(k).endswith(f"_{suffix}")
    }

    def amount(name: str) -> str:
        value = values[name]
        digits = 0 if suffix == "px" or value >= 100 or not value else 1 if value >= 1 else 2
        return f"{value:,.{digits}f} {'ha' if suffix == 'ha' else 'pixels'}"

    def split(labels: dict[str, str]) -> str:
        return ", ".join(f"{amount(name)} {label}" for name, label in labels.items() if name in values)

    name = event_name(result)
    spread = f" (range {amount('event_low')} to {amount('event_high')})" if "event_low" in values else ""
    mapped = amount("event") + spread
    if (
        not values["event"]
        and values.get("withheld", 0) + values.get("unobserved", 0) >= values["total"] * 0.9999
    ):
        mapped = "unknown, since all of the ground was withheld or unobserved"
    grades = {
        key: key.removeprefix("severity_").replace("_", " ") for key in values if key.startswith("severity_")
    }
    details = {
        "Of that": split(_EVENT) if values["event"] else "",
        "Severity": split({key: label for key, label in grades.items() if values[key]}),
        "Not counted": split(_EARLIER),
        "Ground": f"{amount('total')}: {split(_GROUND)}".rstrip(": "),
    }
    lines = [f"{name[:1].upper()}{name[1:]}{_when(result)}: {mapped}"]
    return lines + [f"  {label:<12} {text}" for label, text in details.items() if text]


def _when(result: xr.Dataset) -> str:
    dates, count = [date for date in scene_dates(result) if date], result.sizes.get("time", 1)
    if count > 1:
        return f", composite of {count} dates" + (
            f" from {min(dates):%Y-%m-%d} to {max(dates):%Y-%m-%d}" if dates else ""
        )
    return f" on {dates[0]:%Y-%m-%d}" if dates else ""


def _tile_lines(tiles: pd.DataFrame, dates: int) -> list[str]:
    lines = []
    if "decision" in tiles:
        counts = tiles["decision"].value_counts()
        words = {
            "accept": "accepted",
            "review": "to review",
            "abstain": "withheld",
            "no data": "with no data",
        }
        parts = ", ".join(f"{counts[key]:,} {word}" for key, word in words.items() if key in counts)
        lines.append(f"  {'Tiles':<12} {parts}{' (all dates)' * (dates > 1)}")
    if "reason" in tiles:
        found = pd.Series(
            {reason_words(flag): (tiles["reason"] & flag.value).astype(bool).sum() for flag in Reason}
        )
        main = found[found > 0].nlargest(_MAIN_REASONS)
        if len(main):
            parts = ", ".join(f"{name} ({count:,} tile{'s' * (count > 1)})" for name, count in main.items())
            lines.append(f"  {'Main reasons':<12} {parts}")
    return lines
