"""``shrug-cube evaluate``."""

import argparse
from pathlib import Path

from shrug_cube.analysis.evaluation import evaluate
from shrug_cube.analysis.recalibration import recalibrated
from shrug_cube.cli import labelled
from shrug_cube.errors import InputError
from shrug_cube.model.model import Model
from shrug_cube.outputs.evaluations.files import check_target
from shrug_cube.outputs.storage.products import REPORT


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--model", required=True, action="append", metavar="NAME|FILE", help="repeat it to compare models")
    add("--out", type=Path, metavar="DIR", help="save the tables, charts and dashboard")
    add(
        "--recalibrate",
        type=Path,
        metavar="FILE",
        help="save a copy of the model whose risk fits these scenes",
    )
    add("--overwrite", action="store_true", help="replace earlier outputs; other files stay")
    add(
        "--max-risk",
        type=float,
        metavar="X",
        help="the failure rate allowed among accepted tiles (default: 0.1)",
    )
    add(
        "--by",
        choices=("tile", "scene"),
        default="tile",
        help="what the printed signals rank (default: tile)",
    )
    add("--device", help="cpu, or cuda with the train extra")
    labelled.configure(parser)


def run(args: argparse.Namespace) -> None:
    models = [Model.load(name) for name in args.model]
    if args.recalibrate:
        if len(models) > 1:
            raise InputError("--recalibrate writes one model. Give --model once.")
        labelled.model_path(args.recalibrate, args.overwrite)
    if args.out:
        check_target(args.out, args.overwrite)
    with labelled.plain_warnings():
        evaluation = evaluate(models, **labelled.arguments(args, "max_risk", "device"))
        print(evaluation)
        for name, signals in evaluation.signals(by=args.by).groupby("model", sort=False):
            print(f"\n{name}: how well each signal ranks {args.by}s. risk is the selector.")
            table = signals.drop(columns="model").sort_values("aurc", kind="stable")
            print(table.to_string(index=False, float_format="{:.3f}".format))
        if args.out:
            print(
                f"\nSaved to {args.out}. Open {evaluation.save(args.out, overwrite=args.overwrite) / REPORT}"
            )
        if args.recalibrate:
            model = recalibrated(models[0], evaluation)
            print(
                f"\nSaved {model.save(args.recalibrate, overwrite=True)}. The figures above are from before it."
            )
            print(model.guarantee(evaluation.attrs[models[0].name]["max_risk"]))
