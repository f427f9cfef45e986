"""Labelled scenes, scored as any other cube is, against their labels."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, islice
from typing import Any

import dask
import dask.array as da
import geopandas as gpd
import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from shrug_cube.analysis import metrics
from shrug_cube.bands.matching import select
from shrug_cube.core.signals import COUNTS, count, tile_f1
from shrug_cube.core.tiling import cores, tile_count
from shrug_cube.grids.axes import flips, pixel_size
from shrug_cube.model.model import Model
from shrug_cube.operators.chunks import Place, chunked, each_chunk, ground_of
from shrug_cube.operators.previews import Preview, lazy_previews
from shrug_cube.operators.scoring import score
from shrug_cube.operators.tables import lazy_tiles, summarise
from shrug_cube.sources.labelled.scenes import UNLABELLED, Scene

PREVIEW_SIDE = 384

_BATCH_TILES = 64


@dataclass(frozen=True)
class Criterion:
    """A tile or scene fails when its F1, extended by ``slack``, is below ``failure_f1``."""

    failure_f1: float
    slack: float

    def f1(self, counts: Any) -> float:
        pixels = sum(counts[name] for name in COUNTS)
        return tile_f1(counts["hits"], counts["false_alarms"], counts["misses"], pixels, self.slack)


@dataclass
class Measured:
    """``tiles`` are those with a labelled pixel that was seen, and ``row`` sums them up. ``crs`` is theirs."""

    tiles: pd.DataFrame
    row: dict[str, Any]
    crs: Any
    histogram: NDArray
    attrs: dict[str, Any]
    preview: Preview


def measure(
    scenes: Iterable[Scene], model: Model, criterion: Criterion, max_risk: float, device: str
) -> Iterator[Measured | None]:
    """For each scene in turn; None if no labelled pixel of it was seen. Each chunk is read and scored once."""
    for batch, cubes in _batches(scenes, model):
        stack = _as_dates(cubes)
        result = score(stack, model, max_risk=max_risk, device=device)
        result["label"] = ("time", "y", "x"), da.stack([_lazy(scene.label()) for scene in batch])
        ground = ground_of(result)
        table, parts, previews = dask.compute(
            lazy_tiles(result),
            each_chunk(_count, ground, chunked(result, ("probability", "label"), ground)),
            lazy_previews(result, PREVIEW_SIDE),
        )
        counts = pd.DataFrame([row for rows, _ in parts for row in rows])
        table = _judged(table.merge(counts, on=["time", "row", "col"]), criterion)
        chunks = len(parts) // len(batch)
        for index, tiles in table.groupby("time"):
            scene, cube = batch[index], cubes[index]
            fine = np.sum([fine for _, fine in parts[index * chunks : (index + 1) * chunks]], axis=0)
            if not fine.any():
                yield None
                continue
            move = scene.ground.transform @ ~batch[0].ground.transform
            tiles = tiles.set_geometry(tiles.geometry.affine_transform(move.to_shapely())).drop(
                columns="time"
            )
            tiles, row = _of_scene(tiles, scene, model, criterion)
            names = {"scene": scene.name, "place": scene.place}
            if "time" in cube.coords:
                names["time"] = cube["time"].values[()]
            row |= metrics.calibration_errors(fine)
            yield Measured(
                tiles.assign(**names), names | row, scene.ground.crs, fine, result.attrs, previews[index]
            )


def _batches(scenes: Iterable[Scene], model: Model) -> Iterator[tuple[list[Scene], list[xr.Dataset]]]:
    """Runs of scenes that score alike. A lazy result takes ten times longer to set up than a chip to score."""

    def kind(pair: tuple[Scene, xr.Dataset]) -> tuple:
        scene, cube = pair
        metres = scene.ground.crs and pixel_size(cube)
        return scene.ground.shape, list(flips(cube)), "quality" in cube, metres and round(metres, 2)

    stored = model.manifest.unit is not None
    opened = ((scene, select(scene.cube(stored), model.bands)) for scene in scenes)
    for ((height, width), *_), alike in groupby(opened, kind):
        while batch := list(islice(alike, max(_BATCH_TILES // (tile_count(height) * tile_count(width)), 1))):
            yield [scene for scene, _ in batch], [cube for _, cube in batch]


def _as_dates(cubes: Sequence[xr.Dataset]) -> xr.Dataset:
    """Cubes of one shape as the dates of the first. No tile depends on another date."""
    first = cubes[0].drop_vars("time", errors="ignore")
    layers = {
        name: (("time", "y", "x"), da.stack([_lazy(cube.variables[name].data) for cube in cubes]))
        for name in first.data_vars
    }
    return xr.Dataset(layers, first.coords, first.attrs).assign_coords(time=range(len(cubes)))


def _lazy(values: Any) -> da.Array:
    return values if isinstance(values, da.Array) else da.from_array(values, chunks=-1, name=False)


def _judged(table: gpd.GeoDataFrame, criterion: Criterion) -> gpd.GeoDataFrame:
    f1 = np.array([criterion.f1(each) for each in table[COUNTS].to_dict("records")])
    accuracy = metrics.scores(table)["accuracy"]
    return table.assign(f1=f1, iou=f1 / (2 - f1), accuracy=accuracy, failed=f1 < criterion.failure_f1)


def _of_scene(
    tiles: gpd.GeoDataFrame, scene: Scene, model: Model, criterion: Criterion
) -> tuple[pd.DataFrame, dict[str, Any]]:
    """The tiles that can be judged, and the scene's row."""
    labelled, event = (int(tiles.pop(name).sum()) for name in ("labelled", "event"))
    tiles = tiles[tiles["accuracy"].notna()]
    total = dict(tiles[COUNTS].sum())
    fingerprint = scene.fingerprint(labelled, event)
    telling = event > 0 or scene.ground.crs is not None  # Empty chips of one name may be anyone's.
    row = summarise(tiles.drop(columns=[*total, "f1", "iou", "accuracy", "failed"])).iloc[0].to_dict()
    return pd.DataFrame(tiles), {
        **metrics.scores(total),
        "failed": criterion.f1(total) < criterion.failure_f1,
        **total,
        "unseen_event": event - total["hits"] - total["misses"],
        **row,
        "fitted_on": telling and fingerprint in model.manifest.training.get("fingerprints", ""),
        "fingerprint": fingerprint,
    }


def _count(place: Place, layers: dict[str, NDArray]) -> tuple[list[dict[str, Any]], NDArray]:
    """Withholding changes ``mask`` and leaves ``probability``, so every seen pixel counts."""
    probability, label = layers["probability"], layers["label"]
    known = (label != UNLABELLED) & (probability >= 0)
    rows = []
    for row, col, *window in cores(*label.shape):
        p, truth = probability[*window], label[*window]
        rows.append(
            {
                "time": place.date,
                "row": place.row + row,
                "col": place.col + col,
                "labelled": np.count_nonzero(truth != UNLABELLED),
                "event": np.count_nonzero(truth == 1),
                **count(p, truth),
            }
        )
    return rows, metrics.histogram(probability[known], label[known])
