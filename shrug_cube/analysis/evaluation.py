"""``evaluate``: models against labels, as the paper's tables and curves."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import geopandas as gpd
import numpy as np
import pandas as pd
from tqdm.auto import tqdm

from shrug_cube.analysis import metrics, rankings
from shrug_cube.analysis.measuring import Criterion, Measured, measure
from shrug_cube.core.risk_control import MAX_RISK
from shrug_cube.core.selective import aurc
from shrug_cube.core.signals import COUNTS
from shrug_cube.errors import InputError, LabelError
from shrug_cube.model.model import Model
from shrug_cube.operators.previews import Preview
from shrug_cube.sources.labelled.opening import open_labelled
from shrug_cube.sources.labelled.scenes import Scene
from shrug_cube.sources.vectors import LONLAT

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SETTINGS = (
    *("model", "model_checksum", "event", "new_event", "max_risk", "risk_threshold", "guarantee"),
    *("risk_levels", "familiar_ranges", "radiometry"),
)
_WORST, _SPREAD = 40, 20
"""How many scenes keep a picture, over all models: the worst, and others at even steps."""


@dataclass(frozen=True, repr=False, eq=False)
class Evaluation:
    """Models measured on one data set. Every table has a ``model`` column.

    Attributes:
        tiles: A row per tile with labels: its signals, decision, pixel counts, ``f1`` and ``failed``.
        scenes: A row per scene, with its metrics.
        summary: A row per model, as in the paper's Table 2, with what its decisions achieve.
        calibration: The event's frequency in each bin of probability.
        reference: Percentiles of the distances of familiar tiles, and where the model was fitted.
        attrs: Each model's settings, by name.
        previews: Small pictures of some scenes, by model and scene.
    """

    tiles: pd.DataFrame
    scenes: pd.DataFrame
    summary: pd.DataFrame
    calibration: pd.DataFrame
    reference: pd.DataFrame
    attrs: dict[str, dict[str, Any]]
    previews: dict[tuple[str, str], Preview]

    def signals(self, signals: Sequence[str] = rankings.SIGNALS, by: str = "tile") -> pd.DataFrame:
        """The paper's Table 3: how well the selector (``risk``) and each signal rank tiles, or scenes."""
        names = [signals] if isinstance(signals, str) else signals
        return _stack({name: rankings.ranking(rows, names) for name, rows in self._rows(by)})

    def risk_coverage(self, signal: str = "risk", by: str = "tile") -> pd.DataFrame:
        """Risk-coverage and discard curves: failure rate, F1, IoU and accuracy among the safest share kept."""
        return _stack({name: rankings.curve(rows, signal) for name, rows in self._rows(by)})

    def plot(self, by: str = "tile") -> Figure:
        """A row of charts per model: risk-coverage, discard curves, F1 by decision, and calibration."""
        from shrug_cube.outputs.evaluations.figures import overview

        return overview(dict(self._rows(by)), self.calibration, by)

    def report(self, path: str | PathLike[str]) -> Path:
        """Write the dashboard as one HTML file."""
        from shrug_cube.outputs.report import evaluation_report

        return evaluation_report(self, path)

    def save(self, path: str | PathLike[str], *, overwrite: bool = False) -> Path:
        """Write a folder of tables, charts and the dashboard, which ``open_evaluation`` reads again."""
        from shrug_cube.outputs.evaluations.files import save_evaluation

        return save_evaluation(self, path, overwrite)

    def _rows(self, by: str) -> list[tuple[str, pd.DataFrame]]:
        if by not in ("tile", "scene"):
            raise InputError(f"by= is 'tile' or 'scene', not {by!r}.")
        return list((self.tiles if by == "tile" else self.scenes).groupby("model", sort=False))

    def __repr__(self) -> str:
        return self.summary.set_index("model").astype(object).T.map(_short).to_string()

    def _repr_html_(self) -> str:
        from shrug_cube.outputs.notebook import evaluation_html

        return evaluation_html(self)


def evaluate(
    model: Any,
    data: Any,
    labels: Any = None,
    *,
    max_risk: float = MAX_RISK,
    failure_f1: float | None = None,
    slack: float | None = None,
    device: str = "cpu",
    progress: bool = True,
    **reading: Any,
) -> Evaluation:
    """Score labelled scenes and measure the maps, their probabilities and the decisions. It needs no torch.

    Pixel metrics count every labelled pixel that was seen, whether its tile was accepted or withheld.

    Args:
        model: A built-in name, a path or a ``Model``; a list of them; or a mapping from names to them.
        data: A folder of chips with their labels; or a cube, imagery that ``sc.load`` reads, or a list of them.
        labels: For imagery: polygons, a raster, or a list with one for each. For chips: a folder of masks.
        max_risk: The failure rate allowed among accepted tiles.
        failure_f1: A tile fails below this F1. By default, as the model was fitted.
        slack: The share of a tile's pixels that is added to both sides of its F1. By default, likewise.
        device: ``"cpu"``, or ``"cuda"`` with the ``train`` extra.
        progress: Whether to show a progress bar.
        **reading: ``bands``, ``sensor``, ``scale`` and ``offset``, as for ``sc.load``. ``split``: which of a
            folder's splits, or ``"all"``. ``area``: polygons of what was labelled. ``date_column``: the
            polygons' dates. ``event_values``: the values of a label raster that are the event.
    """
    check_criterion(failure_f1, slack)
    models = _named(model)
    labelled = open_labelled(data, labels, **reading)
    tiles, scenes, summary, calibration, attrs = {}, {}, {}, {}, {}
    previews: dict[tuple[str, str], Preview] = {}
    for name, each in models.items():
        spec = each.manifest
        criterion = Criterion(failure_f1 or spec.failure_f1, spec.slack if slack is None else slack)
        run = _Run(labelled.scenes, len(models))
        measured = measure(labelled.scenes, each, criterion, max_risk, device)
        for found in tqdm(measured, f"Evaluating {name}", len(labelled.scenes), False, disable=not progress):
            run.add(found)
        tiles[name], scenes[name] = run.tables()
        summary[name] = pd.DataFrame([_summary(tiles[name], scenes[name], run.histogram)])
        calibration[name] = metrics.reliability(run.histogram)
        attrs[name] = run.attrs | labelled.about | vars(criterion)
        previews |= {(name, scene): preview for scene, (_, preview) in (run.worst | run.spread).items()}
        if seen := scenes[name]["fitted_on"].sum():
            warnings.warn(f"{name} learnt from {seen} of these scenes, which flatters it.", stacklevel=2)
    reference = _stack({name: _reference(each) for name, each in models.items()})
    return Evaluation(
        tiles=_placed(_stack(tiles)),
        scenes=_placed(_stack(scenes)),
        summary=_stack(summary),
        calibration=_stack(calibration),
        reference=reference,
        attrs=attrs,
        previews=previews,
    )


def check_criterion(failure_f1: float | None, slack: float | None) -> None:
    if failure_f1 is not None and not (isinstance(failure_f1, Real) and 0 < failure_f1 <= 1):
        raise InputError(f"failure_f1 is an F1 above 0 and at most 1, such as 0.6, not {failure_f1!r}.")
    if slack is not None and not (isinstance(slack, Real) and 0 <= slack < 1):
        raise InputError(f"slack is a share of a tile from 0 to below 1, such as 0.01, not {slack!r}.")


class _Run:
    """One model's measurements so far. Only tables grow with the data."""

    def __init__(self, scenes: Sequence[Scene], models: int) -> None:
        self.room = max(_WORST // models, 1)
        self.chosen = {scene.name for scene in scenes[:: -(-len(scenes) * models // _SPREAD)]}
        self.parts: dict[Any, tuple[list[pd.DataFrame], list[dict[str, Any]]]] = {}
        self.histogram = metrics.histogram(np.empty(0), np.empty(0))
        self.worst: dict[str, tuple[float, Preview]] = {}
        self.spread: dict[str, tuple[float, Preview]] = {}
        self.attrs: dict[str, Any] = {}

    def add(self, found: Measured | None) -> None:
        if found is None:
            return
        tiles, rows = self.parts.setdefault(found.crs, ([], []))
        tiles.append(found.tiles)
        rows.append(found.row)
        self.histogram = self.histogram + found.histogram
        self.attrs = self.attrs or {key: found.attrs[key] for key in _SETTINGS}
        kept = self.spread if found.row["scene"] in self.chosen else self.worst
        kept[found.row["scene"]] = np.nan_to_num(found.row["f1"], nan=1), found.preview
        if len(self.worst) > self.room:
            del self.worst[max(self.worst, key=lambda scene: self.worst[scene][0])]

    def tables(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Tiles and scenes, with outlines in longitude and latitude."""
        if not self.parts:
            raise LabelError(
                "No labelled pixel lies on clear imagery. Check the labels' place, CRS and dates, and the clouds."
            )
        tiles = [_lonlat(pd.concat(tiles), crs) for crs, (tiles, _) in self.parts.items()]
        scenes = [_lonlat(pd.DataFrame(rows), crs) for crs, (_, rows) in self.parts.items()]
        return pd.concat(tiles), pd.concat(scenes)


def _lonlat(table: pd.DataFrame, crs: Any) -> pd.DataFrame:
    table = table[list(dict.fromkeys(["scene", "place", *table]))]
    outlines = table.pop("geometry").to_numpy()
    return (
        table if crs is None else table.assign(geometry=gpd.GeoSeries(outlines, crs=crs).to_crs(LONLAT).array)
    )


def _placed(table: pd.DataFrame) -> pd.DataFrame:
    return gpd.GeoDataFrame(table, crs=LONLAT) if "geometry" in table else table


def _named(model: Any) -> dict[str, Model]:
    if isinstance(model, Mapping):
        named = {str(name): Model.load(each) for name, each in model.items()}
    else:
        named = {}
        for index, each in enumerate(
            map(Model.load, model if isinstance(model, list | tuple) else [model]), 1
        ):
            named[f"{each.name} ({index})" if each.name in named else each.name] = each
    if not named:
        raise InputError("There is no model to evaluate. Give at least one.")
    return named


def _stack(tables: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(tables, names=["model"]).reset_index(0).reset_index(drop=True)


def _summary(tiles: pd.DataFrame, scenes: pd.DataFrame, histogram: np.ndarray) -> dict[str, Any]:
    accepted = tiles[tiles["decision"] == "accept"]
    return {
        **metrics.scores(tiles[COUNTS].sum()),
        **metrics.calibration_errors(histogram),
        "mean_scene_f1": scenes["f1"].mean(),
        "failure_rate": tiles["failed"].mean(),
        "mean_risk": tiles["risk"].mean(),
        "aurc": aurc(tiles["risk"], tiles["failed"]),
        "accepted": len(accepted) / len(tiles),
        "accepted_failure_rate": accepted["failed"].mean(),
        "accepted_f1": metrics.scores(accepted[COUNTS].sum())["f1"],
        "withheld": (tiles["decision"] == "abstain").mean(),
        "tiles": len(tiles),
        "scenes": len(scenes),
    }


def _reference(model: Model) -> pd.DataFrame:
    """The columns are not paired row by row."""
    columns = model.manifest.reference_distances | model.manifest.training.get("locations", {})
    return pd.DataFrame({name: pd.Series(values, dtype=float) for name, values in columns.items()})


def _short(value: Any) -> str:
    return "-" if pd.isna(value) else f"{value:.3f}" if isinstance(value, float) else str(value)
