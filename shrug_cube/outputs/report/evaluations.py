"""The dashboard of an evaluation."""

from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from shrug_cube.outputs.report import charts, page, provenance
from shrug_cube.outputs.report.packing import legends, pack_scene
from shrug_cube.outputs.report.sheets import pack_places, pack_sheet
from shrug_cube.outputs.report.slider import Slider, slider_for
from shrug_cube.outputs.report.totals import Totals, tile_parts
from shrug_cube.outputs.report.wording import heading, percent

if TYPE_CHECKING:
    from shrug_cube.analysis.evaluation import Evaluation

_TABLE_SHARE = 0.25


def _totals(tiles: pd.DataFrame, slider: Slider, failure_f1: float, fitted_on: int) -> list[Totals]:
    """How often the accepted tiles fail, at each position of the slider."""
    rate, mean = tiles["failed"].mean(), tiles["f1"].mean()
    overall = f"Of all {len(tiles):,}, {percent(rate)} fail, with a mean F1 of {mean:.2f}."
    shared = {
        "warning": f"The model learnt from {fitted_on} of these scenes, which flatters it." * (fitted_on > 0)
    }
    sums = (slider.accepted(values) for values in (np.ones(len(tiles)), tiles["failed"], tiles["f1"]))
    out = []
    for count, failed, f1, parts in zip(*sums, tile_parts(tiles, slider), strict=True):
        totals: Totals = {
            "figure": "None",
            "caption": "of the tiles is accepted",
            "detail": overall,
            "point": None,
        }
        if count:
            totals = {
                "figure": percent(failed / count),
                "caption": f"of accepted tiles fail (F1 below {failure_f1:g})",
                "detail": f"That is {failed:,.0f} of {count:,.0f}, with a mean F1 of {f1 / count:.2f}. {overall}",
                "point": [count / len(tiles), failed / count],
            }
        out.append(totals | shared | {"parts": parts[:-1]})
    return out


def model_totals(evaluation: Evaluation, name: str) -> tuple[pd.DataFrame, Slider, list[Totals]]:
    """One model's tiles, and their totals at each position of its slider."""
    tiles, attrs = _of(evaluation.tiles, name), evaluation.attrs[name]
    slider = slider_for(tiles, attrs)
    fitted_on = int(_of(evaluation.scenes, name)["fitted_on"].sum())
    return tiles, slider, _totals(tiles, slider, attrs["failure_f1"], fitted_on)


def measures(evaluation: Evaluation) -> list[dict[str, str]]:
    """The summary in words: a row per measure, a column per model."""
    summary = evaluation.summary.set_index("model")
    return [
        {" ": heading(name)} | {model: _figure(value) for model, value in column.items()}
        for name, column in summary.items()
    ]


def _figure(value: Any) -> str:
    return "\N{EN DASH}" if pd.isna(value) else f"{value:.3f}" if isinstance(value, float) else str(value)


def _of(table: pd.DataFrame, name: str) -> pd.DataFrame:
    return table[table["model"] == name]


def _charts(evaluation: Evaluation, name: str, tiles: pd.DataFrame) -> dict[str, charts.Chart]:
    spaces = ["input_distance", "embedding_distance"]
    reference = _of(evaluation.reference, name).reindex(columns=spaces)
    return {
        "coverage": charts.coverage(tiles),
        "reliability": charts.reliability(tiles, _of(evaluation.calibration, name)),
        **{space: charts.distances(tiles[space], reference[space]) for space in spaces},
    }


def _scenes(evaluation: Evaluation, name: str, budget: float) -> list[dict[str, Any]]:
    """The scenes that kept a picture, worst first."""
    scores = _of(evaluation.scenes, name).set_index("scene")["f1"].sort_values(kind="stable")
    kept = {scene: f1 for scene, f1 in scores.items() if (name, scene) in evaluation.previews}
    return [
        pack_scene(evaluation.previews[name, scene], budget / len(kept))
        | {"name": scene, "label": f"{'no event' if np.isnan(f1) else f'F1 {f1:.2f}'} · {scene}"}
        for scene, f1 in kept.items()
    ]


def evaluation_report(evaluation: Evaluation, path: str | PathLike[str]) -> Path:
    """Write the dashboard: one file of at most 10 MB that opens offline. Returns its path."""
    target = page.destination(path)
    budget = page.BUDGET / len(evaluation.attrs)
    sheets, headlines = [], []
    for name, attrs in evaluation.attrs.items():
        tiles, slider, totals = model_totals(evaluation, name)
        drawn = _charts(evaluation, name, tiles)
        sheet = pack_sheet(tiles, attrs, slider, totals, budget * _TABLE_SHARE, charts=drawn)
        sheet["places"] = pack_places(tiles, budget * _TABLE_SHARE)
        scenes = _scenes(evaluation, name, budget - sum(map(len, sheet.values())))
        sheets.append(sheet | {"label": name, "scenes": scenes})
        headlines.append(totals[slider.start])
    first = next(iter(evaluation.attrs.values()))
    named = legends(next(iter(evaluation.previews.values())), first["event"]) if evaluation.previews else {}
    html = page.render(
        {"sheets": sheets, "legends": named},
        title=f"Evaluation: {first['event']}",
        subtitle=[f"{evaluation.scenes['scene'].nunique():,} labelled scenes", ", ".join(evaluation.attrs)],
        sheet_word="Model",
        totals=headlines[0],
        note=first["guarantee"],
        provenance=[provenance.recorded(attrs) for attrs in evaluation.attrs.values()],
        sources=[],
        summary=measures(evaluation),
    )
    return page.write(html, target)
