"""The dashboard of a result."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from dask.delayed import Delayed, delayed

from shrug_cube.grids.ground import Ground
from shrug_cube.operators.areas import event_name, periods
from shrug_cube.operators.chunks import ground_of, need
from shrug_cube.operators.composite import composite
from shrug_cube.operators.previews import Preview, lazy_previews, middle
from shrug_cube.operators.tables import lazy_tiles
from shrug_cube.outputs.ordering import ChunkByChunk
from shrug_cube.outputs.report import page, provenance
from shrug_cube.outputs.report.packing import BYTES_PER_PIXEL, legends, pack_scene
from shrug_cube.outputs.report.sheets import pack_places, pack_sheet
from shrug_cube.outputs.report.slider import slider_for
from shrug_cube.outputs.report.totals import area_totals
from shrug_cube.outputs.report.wording import sentence_case

MAX_SIDE = 2000
_PLACES_SHARE = 0.1
_COMPOSITE_SHARE = 0.25
_TABLE_SHARE = 0.6


@dataclass(frozen=True)
class _Subject:
    """What the page needs of a result besides its pixels. ``budgets`` are bytes, by sheet."""

    attrs: dict[str, Any]
    event: str
    ground: Ground
    labels: list[str]
    budgets: list[float]


def report(result: xr.Dataset, path: str | PathLike[str] = "report.html") -> Path:
    """Write the dashboard: one file of at most 10 MB that opens offline. Returns its path."""
    target = page.destination(path)
    with ChunkByChunk():
        return page.write(lazy_page(result).compute(), target)


def lazy_page(result: xr.Dataset) -> Delayed:
    """The dashboard's HTML, to compute together with other things that need the same pixels."""
    need(result, "A report")
    ground, labels = ground_of(result), periods(result)
    room = page.BUDGET * (1 - _PLACES_SHARE)
    parts = [(result, room / len(labels))]
    if len(labels) > 1 and {"mask", "decision"} <= set(result):
        share = max(_COMPOSITE_SHARE, 1 / (len(labels) + 1))
        parts = [(composite(result), room * share), (result, room * (1 - share) / len(labels))]
        labels = [f"all {len(labels)} dates", *labels]
    budgets = [budget for each, budget in parts for _ in range(each.sizes.get("time", 1))]
    slenderness = max(ground.shape) / min(ground.shape)
    tables = [lazy_tiles(each) for each, _ in parts]
    previews = [
        lazy_previews(each, int(np.clip(np.sqrt(budget / BYTES_PER_PIXEL * slenderness), 1, MAX_SIDE)))
        for each, budget in parts
    ]
    subject = _Subject(dict(result.attrs), event_name(result), ground, labels, budgets)
    return delayed(_page)(delayed(subject, traverse=False), tables, previews)


def _grid(ground: Ground, preview: Preview) -> list[tuple[str, str]]:
    size = f"{ground.shape[1]:,} \N{MULTIPLICATION SIGN} {ground.shape[0]:,} pixels"
    if ground.crs is None or preview.pixel is None:
        return [("Grid", f"{size}, with no CRS: areas are in pixels")]
    return [("Grid", f"{size} of about {np.prod(preview.pixel) ** 0.5:.3g} m, {ground.crs.name}")]


def _place(ground: Ground) -> str:
    if ground.crs is None:
        return ""
    (lon, *_), (lat, *_) = middle(ground)
    return f"{abs(lat):.2f}° {'NS'[int(lat < 0)]}, {abs(lon):.2f}° {'EW'[int(lon < 0)]}"


def _page(subject: _Subject, tables: list[pd.DataFrame], previews: list[list[Preview]]) -> str:
    attrs, ground = subject.attrs, subject.ground
    count = (len(ground.edges(0)) - 1) * (len(ground.edges(1)) - 1)
    dated = [table.iloc[start : start + count] for table in tables for start in range(0, len(table), count)]
    shown = [preview for each in previews for preview in each]
    sheets = []
    first: dict[Any, Any] = {}
    for label, budget, table, preview in zip(subject.labels, subject.budgets, dated, shown, strict=True):
        slider = slider_for(table, attrs)
        totals = area_totals(table, slider, ground.unit, subject.event)
        sheet = pack_sheet(table, attrs, slider, totals, budget * _TABLE_SHARE)
        scene = pack_scene(preview, budget - sum(map(len, sheet.values())))
        sheets.append(sheet | {"label": sentence_case(label), "scenes": [scene]})
        first = first or totals[slider.start]
    named = {
        name: key for each in previews for name, key in legends(each[0], attrs.get("event", "event")).items()
    }
    dates = subject.labels[len(tables) - 1 :]
    period = " to ".join(dict.fromkeys([min(dates), max(dates)]))
    return page.render(
        {"sheets": sheets, "legends": named, "places": pack_places(dated[0], page.BUDGET * _PLACES_SHARE)},
        title=sentence_case(subject.event),
        subtitle=[
            attrs.get("title"),
            period,
            _place(ground),
            f"model {attrs['model']}" if "model" in attrs else "",
        ],
        sheet_word="Date",
        totals=first,
        note=attrs.get("guarantee", ""),
        provenance=[provenance.recorded(attrs) + _grid(ground, shown[0])],
        sources=provenance.sources(attrs),
        summary=None,
    )
