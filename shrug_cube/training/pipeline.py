"""From labelled chips to a model: heads, reference and selector, cross-validated by place."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from tqdm.auto import tqdm

from shrug_cube.core.ood import Reference
from shrug_cube.core.scoring import Runtime
from shrug_cube.core.selective import aurc
from shrug_cube.core.signals import FAILURE_F1, OOD_SIGNALS, SLACK, tile_f1
from shrug_cube.core.tiling import CORE
from shrug_cube.errors import LabelError
from shrug_cube.model.archive import Arrays
from shrug_cube.model.model import Manifest, Model
from shrug_cube.model.onnx_runtime import OnnxRuntime
from shrug_cube.simulation.sky import WAVELENGTHS
from shrug_cube.training.encoders.loading import Encoder
from shrug_cube.training.examples import Augment, Chip, Sampler, vary_light
from shrug_cube.training.export import export, weights_of
from shrug_cube.training.heads.table import build_head
from shrug_cube.training.loop import Schedule, train
from shrug_cube.training.network import Network
from shrug_cube.training.pool import Pool, fill_pool, standardise
from shrug_cube.training.references import fit_reference
from shrug_cube.training.selection import CLEAN, DIRECTIONS, fit_selection, held_out_tiles
from shrug_cube.training.torch_runtime import TorchRuntime


@dataclass(frozen=True)
class Recipe:
    """All choices of one fit. ``chips`` give ``bands`` as reflectance, or as stored values over ``unit``."""

    name: str
    event: str
    new_event: str
    bands: Sequence[str]
    resolution: Sequence[float] | None = None
    unit: float | None = None
    head: Mapping[str, Any] = field(default_factory=lambda: {"kind": "light"})
    schedule: Schedule = field(default_factory=Schedule)
    windows: int = 1000  # in the pool that heads learn from
    tiles: int = 600  # held out, that the selector learns from
    folds: int | Mapping[str, int] = 3  # how many, or each place's
    k: int | str = 15
    failure_f1: float = FAILURE_F1
    slack: float = SLACK
    augment: Augment = vary_light
    judged_on: Sequence[Chip] | None = None  # the chips under other labels, for the selector
    reference: Any = None  # a function from the Network to the Features of other imagery than the chips
    embed_encoder: bool = True
    no_guarantee: str = Manifest.no_guarantee
    training: Mapping[str, Any] = field(default_factory=dict)  # recorded in the model
    seed: int = 0
    device: str | None = None
    progress: bool = True


@dataclass
class Fit:
    """A model, and the evidence behind it: held-out ``tiles``, and the parts fitted without each fold."""

    model: Model
    tiles: pd.DataFrame
    folds: Mapping[str, int]
    parts: Sequence[tuple[Arrays, Reference]]

    def without(self, fold: int) -> Model:
        """The model whose heads, reference, selector and thresholds learnt nothing from ``fold``'s labels."""
        forest, thresholds, _ = fit_selection(
            self.tiles[self.tiles["fold"] != fold], self.model.manifest.failure_f1
        )
        return Model.assemble(
            replace(self.model.manifest, quality={}), self.model.graph, *self.parts[fold], forest, thresholds
        )


def assign_folds(chips: Sequence[Chip], count: int) -> dict[str, int]:
    """Each place's fold, so that folds weigh about the same."""
    weights: Counter[str] = Counter()
    for chip in chips:
        weights[chip.place] += chip.weight  # type: ignore[assignment]
    if len(weights) < 2:
        raise LabelError("All labels come from one place, so nothing can be held out. Label a second area.")
    loads, folds = np.zeros(min(count, len(weights))), {}
    for place, weight in weights.most_common():
        folds[place] = int(loads.argmin())
        loads[folds[place]] += weight
    return folds


def fit_chips(chips: Sequence[Chip], encoder: Encoder, recipe: Recipe) -> Fit:
    """Fit the whole model. The same chips, recipe and machine give the same model."""
    rng = np.random.default_rng(recipe.seed)
    folds = assign_folds(chips, recipe.folds) if isinstance(recipe.folds, int) else recipe.folds
    fold_of_chip = np.array([folds[chip.place] for chip in chips])
    wavelengths = np.array([WAVELENGTHS[band] for band in recipe.bands])
    head = {
        "bands": len(recipe.bands),
        "width": encoder.module.width,
        "grid": encoder.module.grid,
        **recipe.head,
    }
    device = recipe.device or ("cuda" if torch.cuda.is_available() else "cpu")

    with torch.random.fork_rng(), TemporaryDirectory(prefix="shrug-cube-") as folder:
        torch.manual_seed(recipe.seed)
        network = Network(encoder.module, build_head(head)).to(device).eval()
        sampler = Sampler(chips, wavelengths, recipe.augment, rng)
        standardise(network, sampler, min(96, recipe.windows))
        shared = fit_reference(recipe.reference(network), recipe.k, rng) if recipe.reference else None
        pool = fill_pool(
            network,
            sampler,
            recipe.windows,
            min(8 * recipe.schedule.pixels, CORE**2),
            Path(folder),
            recipe.progress,
        )
        parts = _fit_parts(
            network, pool, fold_of_chip[pool.source[:, 0]], int(fold_of_chip.max()) + 1, shared, recipe, rng
        )
        del pool
        graph, graph_weights = export(network, len(recipe.bands))
        config = {"encoder": encoder.config, "head": head}

        held_out = []
        for fold, (weights, reference) in enumerate(parts[:-1]):
            runtime: Runtime = (
                OnnxRuntime(graph, {name: weights[name] for name in graph_weights})
                if device == "cpu"
                else TorchRuntime.of(config, weights, device)
            )
            own = Sampler(
                [chip for chip in recipe.judged_on or chips if folds[chip.place] == fold],
                wavelengths,
                recipe.augment,
                rng,
            )
            count = recipe.tiles // (len(parts) - 1)
            scored = tqdm(
                held_out_tiles(own, runtime, count, recipe.slack),
                f"Scoring fold {fold + 1}",
                count,
                False,
                disable=not recipe.progress,
            )
            held_out += [(tile, row | {"fold": fold}, reference) for tile, row in scored]

    familiar = [
        (ref.spectra.strangeness(t.spectra), ref.embeddings.strangeness(t.embedding))
        for t, row, ref in held_out
        if row["familiar"]
    ]
    inputs, embeddings = np.ascontiguousarray(np.quantile(familiar, np.linspace(0, 1, 201), axis=0).T)
    hub = None if recipe.embed_encoder else encoder.hub
    hub_weights = {f"encoder.{ours}": theirs for ours, theirs in encoder.hub_weights.items()} if hub else {}
    parts = [
        (
            {k: v for k, v in weights.items() if k not in hub_weights},
            replace(reference, input_familiar=inputs, embedding_familiar=embeddings),
        )
        for weights, reference in parts
    ]
    tiles = pd.DataFrame(
        [row | tile.against(parts[row["fold"]][1], recipe.bands, recipe.unit) for tile, row, _ in held_out]
    )
    forest, thresholds, tiles["risk"] = fit_selection(tiles, recipe.failure_f1, recipe.seed)
    good = tiles[tiles["familiar"] & (tiles["f1"] >= recipe.failure_f1)]
    manifest = Manifest(
        name=recipe.name,
        event=recipe.event,
        new_event=recipe.new_event,
        bands=list(recipe.bands),
        resolution=None if recipe.resolution is None else [float(size) for size in recipe.resolution],
        network=config,
        graph_weights=graph_weights,
        signals=list(DIRECTIONS),
        picture=_picture(recipe.bands),
        unit=recipe.unit,
        failure_f1=recipe.failure_f1,
        slack=recipe.slack,
        hub=asdict(hub) if hub else None,
        hub_weights=hub_weights,
        no_guarantee=recipe.no_guarantee,
        familiar_ranges={
            name: good[name].quantile([0.05, 0.5, 0.95]).tolist()
            for name in (*DIRECTIONS, *OOD_SIGNALS)
            if len(good)
        },
        reference_distances={
            name: tiles[name][tiles["familiar"]].quantile(np.linspace(0, 1, 101)).tolist()
            for name in ("input_distance", "embedding_distance")
        },
        training={
            "encoder": encoder.name,
            "chips": len(chips),
            "places": len(folds),
            "seed": recipe.seed,
            **recipe.training,
        },
        quality=_quality(tiles, recipe.failure_f1),
    )
    return Fit(Model.assemble(manifest, graph, *parts[-1], forest, thresholds), tiles, folds, parts[:-1])


def _fit_parts(
    network: Network,
    pool: Pool,
    fold_of_row: NDArray,
    count: int,
    shared: Reference | None,
    recipe: Recipe,
    rng: np.random.Generator,
) -> list[tuple[Arrays, Reference]]:
    """Weights and a reference without each fold in turn, and last with all. The first fit sets how long to fit."""
    if (share := pool.label.mean()) in (0, 1):
        raise LabelError(
            f"The labels hold {'only the' if share else 'no'} event. Fitting needs both event and background."
        )
    untrained = {name: tensor.clone() for name, tensor in network.head.state_dict().items()}
    frozen = weights_of(network)
    schedule, parts = recipe.schedule, []
    for fold in range(count + 1):
        rows, left_out = np.flatnonzero(fold_of_row != fold), np.flatnonzero(fold_of_row == fold)
        label = (
            (f"Fitting fold {fold + 1}" if fold < count else "Fitting on all places")
            if recipe.progress
            else None
        )
        network.head.load_state_dict(untrained)
        steps = train(
            network.head, pool, rows, schedule, rng, left_out if fold == 0 and len(left_out) else None, label
        )
        schedule = replace(schedule, steps=steps)
        reference = shared or fit_reference(pool.ood[rows[pool.familiar[rows]]], recipe.k, rng)
        parts.append(
            (frozen | {f"head.{name}": array for name, array in weights_of(network.head).items()}, reference)
        )
    return parts


def _picture(bands: Sequence[str]) -> list[int]:
    """The bands to show: SWIR2, NIR and red where there are such, or else the three longest."""
    wanted = ("B12", "B8A" if "B8A" in bands else "B08", "B04")
    if set(wanted) <= set(bands):
        return [bands.index(band) for band in wanted]
    return (sorted(range(len(bands)), key=lambda index: -WAVELENGTHS[bands[index]]) * 3)[:3]


def _quality(tiles: pd.DataFrame, failure_f1: float) -> dict[str, Any]:
    clean = tiles[tiles["shift"] == CLEAN]
    failed = clean["f1"] < failure_f1
    return {
        "measured_on": "augmented windows of places left out in turn",
        "f1": float(tile_f1(clean["hits"].sum(), clean["false_alarms"].sum(), clean["misses"].sum(), 0)),
        "failure_rate": float(failed.mean()),
        "aurc": aurc(clean["risk"], failed),
    }
