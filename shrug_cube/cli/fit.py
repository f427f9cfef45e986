"""``shrug-cube fit``."""

import argparse
from dataclasses import fields
from pathlib import Path

from shrug_cube.cli import labelled
from shrug_cube.training.encoders.table import DEFAULT, ENCODERS, TIMM_DINO
from shrug_cube.training.fitting import fit
from shrug_cube.training.options import HEADS, METHODS, Options

_PASSED = ("event", "model_bands", "pixel_size", "steps", "windows", "tiles", "folds", "seed", "device")


def _k(text: str) -> int | str:
    return int(text) if text.isdecimal() else text


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--out", required=True, type=Path, metavar="FILE", help="the model, such as mine.shrug"
    )
    parser.add_argument("--overwrite", action="store_true", help="replace the file if it exists")
    labelled.configure(parser)

    add = parser.add_argument_group("model").add_argument
    add("--name", help="what results call the model (default: its file's name)")
    add("--event", metavar="WORDS", help="what the labels mark, such as 'burn scar'")
    add(
        "--model-bands",
        metavar="B02,B03,...",
        help="the bands that the model will need (default: all there are)",
    )
    add("--pixel-size", type=float, metavar="M", help="in metres, for imagery with no georeference")
    encoders = f"{', '.join(ENCODERS)}, {TIMM_DINO} or another timm ViT, or a checkpoint"
    add("--encoder", metavar="NAME|FILE", help=f"{encoders} (default: {DEFAULT})")
    add("--weights", metavar="PATH", help="a folder that holds the encoder's weights, or a file of them")
    add(
        "--depth",
        type=int,
        metavar="N",
        help="the encoder's blocks to run (default: 2; all for the paper's head)",
    )
    add("--head", choices=HEADS, help="default: light")
    add("--width", type=int, metavar="N", help="of the head (default: 12; 1280 for the paper's)")
    add("--method", choices=METHODS, help="default: ensemble")
    add("--members", type=int, metavar="N", help="ensemble members or dropout passes (default: 10)")
    add("--k", type=_k, metavar="N|elbow", help="OOD clusters (default: 15)")
    add("--reference", metavar="PATH", help="imagery to take as familiar (default: the labelled imagery)")
    add("--reference-tiles", type=int, metavar="N", help="the most to draw from it (default: 5000)")

    add = parser.add_argument_group("effort, which by default follows the amount of labels").add_argument
    add("--steps", type=int, metavar="N", help="the most steps for each fit of the heads")
    add("--windows", type=int, metavar="N", help="windows that the heads learn from")
    add("--tiles", type=int, metavar="N", help="held-out windows that the selector learns from")
    add("--folds", type=int, metavar="N", help="groups of places, held out in turn (default: 3)")
    add("--seed", type=int, metavar="N", help="default: 0")
    add("--device", help="cpu or cuda (default: cuda where there is one)")


def run(args: argparse.Namespace) -> None:
    out = labelled.model_path(args.out, args.overwrite)
    options = labelled.arguments(args, *_PASSED, *(field.name for field in fields(Options)))
    with labelled.plain_warnings():
        model = fit(name=args.name or out.stem, **options)
    model.save(out, overwrite=True)
    spec = model.manifest
    print(f"Fitted {spec.name} on {spec.training['scenes']} scenes, from {' '.join(spec.bands)}.")
    print(
        f"On {spec.training['places']} places left out in turn: F1 {spec.quality['f1']:.2f}, and "
        f"{spec.quality['failure_rate']:.0%} of tiles fail."
    )
    print(model.guarantee())
    print(f"Saved to {out}. Measure it on other scenes with: shrug-cube evaluate DATA --model {out}")
