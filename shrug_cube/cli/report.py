"""``shrug-cube report``."""

import argparse
from pathlib import Path

from shrug_cube.outputs.evaluations.files import is_evaluation, open_evaluation
from shrug_cube.outputs.report import evaluation_report, report
from shrug_cube.outputs.storage.reopen import open_result


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", type=Path, help="a saved result or evaluation")
    parser.add_argument(
        "--out", type=Path, metavar="FILE", help="default: report.html in a folder, NAME.html beside a file"
    )


def _beside(source: Path) -> Path:
    if source.suffix.lower() == ".json":
        return source.parent
    return source if source.is_dir() and source.suffix.lower() != ".zarr" else source.with_suffix(".html")


def run(args: argparse.Namespace) -> None:
    source = args.source
    if is_evaluation(source):
        written = evaluation_report(open_evaluation(source), args.out or _beside(source))
    else:
        written = report(open_result(source), args.out or _beside(source))
    print(f"Wrote {written}")
