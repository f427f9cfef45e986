"""What the two recipes share: their command line, their size, and where their products go."""

import argparse
import json
from collections.abc import Sequence
from dataclasses import replace

from recipes.imagery import BANDS, WORK, Scene
from shrug_cube.model.model import BUILT_IN
from shrug_cube.training.encoders.loading import load_encoder
from shrug_cube.training.loop import Schedule
from shrug_cube.training.pipeline import Recipe, fit_chips

DINO = "timm:vit_small_patch16_224.dino"


def build(scenes: Sequence[Scene], recipe: Recipe) -> None:
    """Fit, and keep the models that left out each fold, on which ``benchmarks`` measures."""
    parser = argparse.ArgumentParser(description=f"Fit the built-in {recipe.name} model.")
    parser.add_argument("--encoder", default=DINO, help="such as ssl4eo-s12-moco")
    parser.add_argument("--head-alone", action="store_true", help="leave the encoder's tokens out of the map")
    parser.add_argument(
        "--size", type=float, default=1.0, help="a fraction of the windows and steps, for a trial"
    )
    parser.add_argument(
        "--trial", metavar="NAME", help="write under this name, and leave the built-in model as it is"
    )
    args = parser.parse_args()
    recipe = replace(
        recipe,
        resolution=(10, 30),
        head={"kind": "light", "context": 0} if args.head_alone else {"kind": "light"},
        schedule=Schedule(steps=round(3000 * args.size), patience=None),
        windows=round(5000 * args.size),
        tiles=400 if args.head_alone else round(3600 * args.size),
        embed_encoder=False,
    )
    fit = fit_chips(scenes, load_encoder(args.encoder, BANDS, depth=2), recipe)
    folder = WORK / (args.trial or recipe.name + "-head-alone" * args.head_alone)
    fit.model.save(folder / "all.shrug")
    for fold in range(len(fit.parts)):
        fit.without(fold).save(folder / f"without-{fold}.shrug")
    fit.tiles.to_parquet(folder / "tiles.parquet")
    (folder / "folds.json").write_text(json.dumps(dict(fit.folds)))
    if not args.trial and not args.head_alone:
        fit.model.save(BUILT_IN / f"{recipe.name}.shrug")
    print(fit.model, fit.model.manifest.quality)
