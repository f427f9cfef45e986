"""A sheet is what the page shows at one time: a date of a result, or a model of an evaluation."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
import shapely
from pyproj import Transformer

from shrug_cube.operators.tables import DECISION_WORDS
from shrug_cube.outputs.report.packing import pack, pack_first_fitting, significant
from shrug_cube.outputs.report.slider import Slider, notes
from shrug_cube.outputs.report.totals import Totals
from shrug_cube.outputs.report.wording import SIGNALS

_WINDOW = ["scene", "row", "col", "top", "left", "height", "width"]
_MEASURED = ["risk", "f1", "event_ha", "event_px"]


def _plainer_places(table: pd.DataFrame) -> Iterator[pd.DataFrame]:
    windows = pd.DataFrame(table).filter(_WINDOW)
    if (crs := getattr(table, "crs", None)) is not None:
        shapes = table.geometry.to_numpy()
        rings = shapely.get_exterior_ring(shapely.orient_polygons(shapes))
        points = [shapely.centroid(shapes), *(shapely.get_point(rings, corner) for corner in range(4))]
        x, y = shapely.bounds(points)[..., :2].T
        lon, lat = np.round(Transformer.from_crs(crs, 4326, always_xy=True).transform(x, y), 5)
        centres = windows.assign(lon=lon[:, 0], lat=lat[:, 0])
        yield centres.assign(corners=np.dstack([lon, lat])[:, 1:].tolist())
        yield centres
    yield windows


def pack_places(table: pd.DataFrame, budget: float) -> str:
    """Where each tile lies: in its scene and, if there is room, on the Earth."""
    return pack_first_fitting(_plainer_places(table), budget)


def _plainer_tiles(table: pd.DataFrame, slider: Slider) -> Iterator[pd.DataFrame]:
    tiles = pd.DataFrame(table).filter(["reason"])
    if "decision" in table:
        tiles["decision"] = table["decision"].map({word: code for code, word in DECISION_WORDS.items()})
        tiles["first"] = slider.firsts
    tiles = tiles.assign(**{name: significant(table[name], 3) for name in _MEASURED if name in table})
    for digits in (3, 2):
        yield tiles.assign(**{name: significant(table[name], digits) for name in SIGNALS if name in table})
    yield tiles
    yield tiles.filter(["decision", "first", "reason"])


def pack_sheet(
    table: pd.DataFrame,
    attrs: Mapping[str, Any],
    slider: Slider,
    totals: list[Totals],
    budget: float,
    **more: Any,
) -> dict[str, str]:
    """A sheet's totals, and as much of its tile table as fits in ``budget`` bytes."""
    ranges = json.loads(attrs.get("familiar_ranges", "{}"))
    facts = {
        "thresholds": slider.thresholds.tolist(),
        "start": slider.start,
        "notes": notes(slider, attrs),
        "totals": totals,
        "ranges": {name: ranges[name] for name in SIGNALS if np.isfinite(ranges.get(name, np.nan)).all()},
    }
    packed = pack(facts | more)
    return {"facts": packed, "tiles": pack_first_fitting(_plainer_tiles(table, slider), budget - len(packed))}
