"""``shrug-cube report``."""

import argparse
from pathlib import Path

from shrug_cube.outputs.reopen import open_result
from shrug_cube.outputs.report import report


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", type=Path, help="a saved result or evaluation")
    parser.add_argument(
        "--out", type=Path, metavar="FILE", help="default: report.html in or beside the source"
    )


def run(args: argparse.Namespace) -> None:
    source = args.source
    inside = source.is_dir() and source.suffix.lower() != ".zarr"
    print(f"Wrote {report(open_result(source), args.out or (source if inside else source.parent))}")
