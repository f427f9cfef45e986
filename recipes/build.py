"""What the two recipes share: their command line, their size, and where their products go."""

import argparse
import json
from collections.abc import Collection, Sequence
from dataclasses import replace

from recipes.imagery import BANDS, WORK, Scene
from shrug_cube.model.model import BUILT_IN
from shrug_cube.training.encoders.loading import load_encoder
from shrug_cube.training.loop import Schedule
from shrug_cube.training.pipeline import Recipe, fit_chips

DINO = "timm:vit_small_patch16_224.dino"


def build(scenes: Sequence[Scene], recipe: Recipe, spared: Collection[str] = ()) -> None:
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
    if spared:
        parser.add_argument(
            "--spare", action="store_true", help=f"fit without {' and '.join(spared)}, to measure on them"
        )
    args = parser.parse_args(namespace=argparse.Namespace(spare=False))
    variant = "-head-alone" * args.head_alone + "-spared" * args.spare
    if args.spare:
        scenes, recipe = [scene for scene in scenes if scene.name not in spared], replace(recipe, folds=2)
    recipe = replace(
        recipe,
        resolution=(10, 30),
        head={"kind": "light", "context": 0} if args.head_alone else {"kind": "light"},
        schedule=Schedule(steps=round(6000 * args.size), patience=None),
        windows=round(7000 * args.size),
        tiles=400 if variant else round(3600 * args.size),
        embed_encoder=False,
    )
    fit = fit_chips(scenes, load_encoder(args.encoder, BANDS, depth=2), recipe)
    folder = WORK / (args.trial or recipe.name + variant)
    fit.model.save(folder / "all.shrug")
    for fold in range(len(fit.parts)):
        fit.without(fold).save(folder / f"without-{fold}.shrug")
    fit.tiles.to_parquet(folder / "tiles.parquet")
    (folder / "folds.json").write_text(json.dumps(dict(fit.folds)))
    if not args.trial and not variant:
        fit.model.save(BUILT_IN / f"{recipe.name}.shrug")
    print(fit.model, fit.model.manifest.quality)
