"""The light head against the paper's decoder, and ensemble against dropout against single, on unseen places.

The decoder's defaults are the paper's width, and take a CUDA GPU some minutes. On a CPU, try
``--width 128 --members 3 --steps 150 --batch 3``.
"""

import argparse
import time
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
import torch
from PIL import Image

from recipes import imagery
from recipes.imagery import DATA, Scene
from shrug_cube.analysis import metrics
from shrug_cube.core.selective import aurc
from shrug_cube.core.signals import FAILURE_F1, confusion, tile_f1
from shrug_cube.core.uncertainty import MEASURES, pixel_uncertainty, tile_uncertainty
from shrug_cube.simulation.shifts import UNLABELLED
from shrug_cube.simulation.sky import WAVELENGTHS
from shrug_cube.training.encoders.table import TIMM_DINO
from shrug_cube.training.examples import Sampler, vary_light
from shrug_cube.training.heads.table import build_head
from shrug_cube.training.loop import train
from shrug_cube.training.network import Network
from shrug_cube.training.options import HEADS, METHODS, Options
from shrug_cube.training.pipeline import Recipe
from shrug_cube.training.pool import encode, fast_math, fill_pool, standardise, tensors

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
Split = tuple[tuple[str, ...], list[Scene], list[Scene]]


def water() -> Split:
    """Three floods and every other region to fit on; Bolivia and the other regions to test on."""
    scenes = imagery.flood_chips() + imagery.water_chips()
    regions = sorted({scene.place for scene in scenes if scene.place.startswith("region")})
    unseen = {"Bolivia", *regions[1::2]}
    scenes = imagery.weighted(scenes, {"Bolivia": 16, "India": 5, "Spain": 5, "USA": 5})
    return imagery.BANDS, *([s for s in scenes if (s.place in unseen) == test] for test in (False, True))


def landslide() -> Split:
    """Scenes S1 and S3 to fit on; S2 and S4 to test on. Bytes stand for reflectances of 0 to 0.5."""
    scenes = []
    chips = (
        pd.read_csv(DATA / "landslide/chips.csv").sample(frac=1, random_state=0).groupby("scene").head(600)
    )
    for chip, place in chips[["png_id", "scene"]].to_numpy():
        image = np.asarray(Image.open(DATA / f"landslide/images/image_{chip}.png").convert("RGB"))
        label = np.asarray(Image.open(DATA / f"landslide/masks/mask_{chip}.png").convert("L")) > 0
        scenes.append(
            Scene(str(chip), place, image.transpose(2, 0, 1) / np.float32(510), label.view(np.uint8), 10)
        )
    scenes = imagery.weighted(scenes, {"S1": 4})
    return ("B04", "B03", "B02"), *(
        [s for s in scenes if (s.place in ("S2", "S4")) == test] for test in (False, True)
    )


@torch.no_grad()
def quality(head: Any, tiles: list[tuple[torch.Tensor, torch.Tensor, np.ndarray]]) -> dict[str, float]:
    """Pooled F1 and ECE, the share of tiles that fail, and AURC with tiles ranked by entropy."""
    rows, histogram = [], 0
    for image, tokens, label in tiles:
        with fast_math(DEVICE):
            logits = head(image, tokens).float().cpu().numpy()
        known = label != UNLABELLED
        layers = {
            name: np.where(known, x[0], np.nan)
            for name, x in zip(MEASURES, pixel_uncertainty(logits), strict=True)
        }
        counts = confusion(layers["probability"], label)
        histogram += metrics.histogram(layers["probability"][known], label[known])
        rows.append(counts | {"failed": tile_f1(**counts) < FAILURE_F1} | tile_uncertainty(layers))
    table = pd.DataFrame(rows)
    return {
        "F1": tile_f1(*table[["hits", "false_alarms", "misses"]].sum(), 0),
        "ECE": metrics.calibration_errors(histogram)["ece"],
        "failed": table["failed"].mean(),
        "AURC": aurc(table["entropy_possible"], table["failed"]),
    }


@torch.no_grad()
def milliseconds(network: Network, image: torch.Tensor) -> float:
    """Processor time for one tile, encoder included, in torch and float32."""
    network, times = deepcopy(network).cpu(), []
    while len(times) < 3 and sum(times) < 1:
        start = time.process_time()
        network(image.cpu(), torch.ones(1, 192, 192))
        times.append(time.process_time() - start)
    return 1000 * min(times)


def compare(split: Split, kind: str, args: argparse.Namespace) -> Iterator[dict[str, Any]]:
    """A row for each method. They share one pool of windows, and all heads are tested on the same tiles."""
    bands, seen, unseen = split
    wavelengths = np.array([WAVELENGTHS[band] for band in bands])
    paper = kind == "paper"
    pool, tiles, ensemble = None, [], None
    with TemporaryDirectory() as folder:
        for method in args.methods:
            members = args.members if paper and method == "ensemble" else 10
            size = {"width": args.width} if paper else {"depth": args.light_depth}
            options = Options(args.encoder, head=kind, method=method, members=members, **size)
            encoder, recipe = options.apply(Recipe("", "", "", bands))
            schedule = recipe.schedule
            if paper:  # The light head's loss, and a rate for a short fit.
                schedule = replace(
                    schedule, steps=args.steps, batch=args.batch, rate=args.rate, loss="cross-entropy"
                )
            torch.manual_seed(args.seed)
            shape = {"bands": len(bands), "width": encoder.module.width, "grid": encoder.module.grid}
            network = Network(encoder.module, build_head(shape | dict(recipe.head))).to(DEVICE).eval()
            network.head.recompute = False  # These members fit in memory together.
            sampler = Sampler(seen, wavelengths, vary_light, np.random.default_rng(args.seed))
            standardise(network, sampler, 32)
            if pool is None:
                windows = min(args.windows, schedule.batch * schedule.steps)
                pool = fill_pool(network, sampler, windows, 4 * schedule.pixels, Path(folder), False)
                tests = Sampler(unseen, wavelengths, lambda example, *_: example, np.random.default_rng(0))
                for window, example, _ in (tests.draw() for _ in range(args.tiles)):
                    image = tensors([window], DEVICE)[0]
                    tiles.append((image, encode(network, image), example.label))
            if ensemble and method == "single":  # The ensemble's first member, which saves a fit.
                network.head.decoders = ensemble[:1]
            else:
                train(network.head, pool, np.arange(len(pool.at)), schedule, np.random.default_rng(args.seed))
            ensemble = ensemble or getattr(network.head, "decoders", None)
            row = {"head": kind, "method": method, **quality(network.head, tiles)}
            yield row | {"ms": milliseconds(network, tiles[0][0])}


def main() -> None:
    tasks = {"water": water, "landslide": landslide}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", nargs="+", choices=tasks, default=list(tasks))
    parser.add_argument("--heads", nargs="+", choices=HEADS, default=HEADS)
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=METHODS)
    parser.add_argument("--encoder", default=TIMM_DINO)
    parser.add_argument("--light-depth", type=int, help="encoder blocks under the light head")
    parser.add_argument("--width", type=int, default=1280, help="of the decoder")
    parser.add_argument("--members", type=int, default=3, help="decoders in the ensemble")
    parser.add_argument("--steps", type=int, default=1200, help="for each decoder")
    parser.add_argument("--batch", type=int, default=8, help="windows in a decoder's step")
    parser.add_argument("--rate", type=float, default=5e-4, help="the decoder's learning rate")
    parser.add_argument("--windows", type=int, default=3000, help="to fit on")
    parser.add_argument("--tiles", type=int, default=300, help="to test on")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    torch.set_num_threads(1)
    print("| Task | Head | Method | F1 | ECE | Tiles failed | AURC | ms a tile |\n" + "| --- " * 8 + "|")
    for task in args.tasks:
        split = tasks[task]()
        for kind in args.heads:
            for row in compare(split, kind, args):
                cells = "{head} | {method} | {F1:.3f} | {ECE:.3f} | {failed:.2f} | {AURC:.3f} | {ms:.0f}"
                print(f"| {task} | {cells.format(**row)} |", flush=True)


if __name__ == "__main__":
    main()
