"""Score real chips with the models that a recipe fitted without their place."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from recipes.imagery import WORK, Scene
from shrug_cube.core.layers import LAYERS, Decision, Quality
from shrug_cube.core.signals import OOD_SIGNALS, confusion, pixel_signals, tile_f1
from shrug_cube.core.tiling import cores
from shrug_cube.core.uncertainty import MEASURES
from shrug_cube.model.model import Model
from shrug_cube.model.settings import Settings
from shrug_cube.simulation.shifts import UNLABELLED


@dataclass
class Run:
    """What ``python -m recipes.NAME`` left in ``build/models``."""

    name: str

    @cached_property
    def folds(self) -> dict[str, int]:
        if not (WORK / self.name).is_dir():
            raise SystemExit(f"{WORK / self.name} is missing. Run `make models` first.")
        return json.loads((WORK / self.name / "folds.json").read_text())

    @cached_property
    def models(self) -> dict[int | None, Model]:
        files = {fold: f"without-{fold}" for fold in set(self.folds.values())} | {None: "all"}
        return {fold: Model.load(WORK / self.name / f"{stem}.shrug") for fold, stem in files.items()}

    def tiles(self) -> pd.DataFrame:
        """The out-of-fold tiles that the selector learnt from."""
        return pd.read_parquet(WORK / self.name / "tiles.parquet")

    def unseen(self, scene: Scene) -> Model:
        return self.models[self.folds.get(scene.place)]


def score(model: Model, scene: Scene, mask_unlabelled: bool = False) -> dict[str, NDArray]:
    quality = np.where(mask_unlabelled & (scene.label == UNLABELLED), Quality.CLOUD, 0).astype(np.uint8)
    return Settings(tuple(LAYERS), resolution=scene.resolution)(model, [*scene.image, quality])


def tile_table(scene: Scene, layers: dict[str, NDArray]) -> pd.DataFrame:
    """A row per tile that has labelled data: signals, decision and errors."""
    rows = []
    for row, col, *core in cores(*scene.shape):
        p, label = layers["probability"][*core], scene.label[*core]
        if (counts := confusion(p, label))["valid"]:
            rows.append(
                {"scene": scene.name, "place": scene.place, **counts, "f1": tile_f1(**counts)}
                | {"unlabelled": 1 - counts["valid"] / np.count_nonzero(~np.isnan(p))}
                | {name: layers[name][row, col] for name in (*OOD_SIGNALS, "risk", "decision", "reason")}
                | pixel_signals({name: layers[name][*core] for name in MEASURES})
            )
    return pd.DataFrame(rows)


def score_all(run: Run, scenes: Iterable[Scene], **options: bool) -> tuple[pd.DataFrame, NDArray, NDArray]:
    """The tile table, and the probability and label of every labelled pixel."""
    tables, pixels = [], []
    for scene in scenes:
        layers = score(run.unseen(scene), scene, **options)
        tables.append(tile_table(scene, layers))
        known = (scene.label != UNLABELLED) & ~np.isnan(layers["probability"])
        pixels.append(np.stack([layers["probability"][known], scene.label[known]]))
    tiles = pd.concat(tables, ignore_index=True)
    return tiles.assign(accepted=tiles["decision"] == Decision.ACCEPT), *np.concatenate(pixels, axis=1)


def pooled_f1(tiles: pd.DataFrame) -> float:
    return tile_f1(tiles["hits"].sum(), tiles["false_alarms"].sum(), tiles["misses"].sum(), 0)
