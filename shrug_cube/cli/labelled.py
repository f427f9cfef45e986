"""The options of ``fit`` and ``evaluate`` that name labelled data."""

import argparse
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

from tqdm.auto import tqdm

from shrug_cube.errors import OutputError
from shrug_cube.sources.labelled.opening import READING
from shrug_cube.staging import writing


def _numbers(text: str) -> list[float]:
    return [float(word) for word in text.split(",")]


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "data",
        nargs="+",
        metavar="DATA",
        help="a folder of chips and their labels, or imagery that --labels labels",
    )
    add = parser.add_argument_group("labels").add_argument
    add("--labels", metavar="PATH", help="polygons, a label raster, or a folder of masks")
    add("--area", metavar="FILE", help="polygons of the ground that was labelled (default: all of it)")
    add("--date-column", metavar="NAME", help="the polygons' dates, where the column has an unusual name")
    add(
        "--event-values",
        type=_numbers,
        metavar="N,...",
        help="the values of a label raster that are the event",
    )
    add(
        "--split",
        metavar="NAME,...",
        help="train, val, test or all (default: test or val is for evaluation only)",
    )
    add(
        "--failure-f1",
        type=float,
        metavar="X",
        help="a tile fails below this F1 (default: 0.6, or as fitted)",
    )
    add(
        "--slack",
        type=float,
        metavar="X",
        help="the share of a tile added to both sides of F1 (0.01, or as fitted)",
    )

    add = parser.add_argument_group(
        "imagery, as for score; published data sets need none of these"
    ).add_argument
    add("--bands", metavar="B02,B03,...", help="in file order; to skip the first, write --bands=-,B02,...")
    add("--sensor", metavar="NAME", help="whose band numbers they are")
    add("--scale", type=float, metavar="X", help="reflectance = value * scale + offset")
    add("--offset", type=float, metavar="X", help="see --scale")


def arguments(args: argparse.Namespace, *others: str) -> dict[str, Any]:
    """The keywords that these options, and ``others``, set."""
    given = {name: getattr(args, name) for name in (*READING, "labels", "failure_f1", "slack", *others)}
    data = args.data[0] if len(args.data) == 1 else args.data
    return {"data": data} | {name: value for name, value in given.items() if value is not None}


@contextmanager
def plain_warnings() -> Iterator[None]:
    """Show warnings as sentences, without a line of source."""
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: tqdm.write(f"Note: {message}", sys.stderr)
        yield


def model_path(path: Path, overwrite: bool) -> Path:
    """Where a model can be written. Better to learn that it cannot before the work than after it."""
    path = path.expanduser()
    if path.is_dir():
        raise OutputError(
            f"{path} is a folder, and a model is one file. Name it, as in {path / 'mine.shrug'}."
        )
    if path.exists() and not overwrite:
        raise OutputError(f"{path} exists. Choose another name, or pass --overwrite.")
    with (
        writing(path),
        TemporaryFile(dir=next(folder for folder in path.absolute().parents if folder.exists())),
    ):
        return path
