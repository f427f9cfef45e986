"""An evaluation as a folder of Parquet, CSV, JSON and plain arrays. Nothing in it is a pickle."""

import json
import zipfile
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from shrug_cube.analysis.evaluation import Evaluation
from shrug_cube.errors import OutputError
from shrug_cube.operators.areas import write_csv
from shrug_cube.operators.previews import Preview
from shrug_cube.outputs.storage.products import REPORT
from shrug_cube.sources.tables.files import read_table
from shrug_cube.staging import UNFINISHED, writing

MARKER = "evaluation.json"

_FORMAT = {"format": "shrug-cube-evaluation", "format_version": 1}
_TABLES = ("tiles", "scenes", "summary", "calibration", "reference")
_PREVIEWS = "previews.npz"


def is_evaluation(path: str | PathLike[str]) -> bool:
    """Whether ``path`` is a saved evaluation's folder, or the marker in it."""
    return (_folder(path) / MARKER).is_file()


def _folder(path: str | PathLike[str]) -> Path:
    path = Path(path).expanduser()
    return path.parent if path.name == MARKER else path


def check_target(path: str | PathLike[str], overwrite: bool) -> Path:
    """Refuse a folder in which saving would lose something."""
    folder = Path(path).expanduser()
    if folder.is_file():
        raise OutputError(f"{folder} is a file, and an evaluation is a folder. Choose another path.")
    if folder.is_dir() and any(folder.iterdir()) and not overwrite:
        raise OutputError(
            f"{folder} is not empty. Choose another folder, or pass overwrite=True (--overwrite)."
        )
    return folder


def save_evaluation(evaluation: Evaluation, path: str | PathLike[str], overwrite: bool) -> Path:
    """Files are prepared out of sight, and the marker is the last to arrive."""
    folder = check_target(path, overwrite)
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(UNFINISHED, ".", folder) as scratch:
            _write(evaluation, Path(scratch))
            (folder / MARKER).unlink(missing_ok=True)
            for file in sorted(Path(scratch).iterdir(), key=lambda file: file.name == MARKER):
                file.replace(folder / file.name)
    return folder


def _write(evaluation: Evaluation, folder: Path) -> None:
    for name in _TABLES:
        getattr(evaluation, name).to_parquet(folder / f"{name}.parquet")
    write_csv(evaluation.summary, folder / "summary.csv")
    write_csv(evaluation.signals(), folder / "signals.csv")
    write_csv(evaluation.scenes.drop(columns="geometry", errors="ignore"), folder / "scenes.csv")
    evaluation.plot().savefig(folder / "curves.png", dpi=110)
    evaluation.report(folder / REPORT)

    previews = []
    arrays: dict[str, Any] = {}
    for index, (key, preview) in enumerate(evaluation.previews.items()):
        previews.append(vars(preview) | {"key": key, "layers": list(preview.layers)})
        arrays |= {f"{index}.{name}": values for name, values in preview.layers.items()}
    np.savez_compressed(folder / _PREVIEWS, allow_pickle=False, **arrays)
    (folder / MARKER).write_text(json.dumps(_FORMAT | {"attrs": evaluation.attrs, "previews": previews}))


def open_evaluation(path: str | PathLike[str]) -> Evaluation:
    """Read what ``Evaluation.save`` or ``shrug-cube evaluate --out`` wrote."""
    folder = _folder(path)
    try:
        stored = json.loads((folder / MARKER).read_bytes())
        if {key: stored[key] for key in _FORMAT} != _FORMAT:
            raise OutputError(f"{folder} is an evaluation of another format. Upgrade shrug-cube.")
        with np.load(folder / _PREVIEWS, allow_pickle=False) as arrays:
            previews = {
                tuple(each["key"]): Preview(
                    {name: arrays[f"{index}.{name}"] for name in each["layers"]},
                    tuple(each["shape"]),
                    each["step"],
                    each["pixel"] and tuple(each["pixel"]),
                )
                for index, each in enumerate(stored["previews"])
            }
        tables = {name: read_table(folder / f"{name}.parquet") for name in _TABLES}
        return Evaluation(**tables, attrs=stored["attrs"], previews=previews)
    except (OSError, EOFError, KeyError, TypeError, ValueError, zipfile.BadZipFile) as error:
        raise OutputError(
            f"{folder} is not a whole evaluation ({error}). Copy all of its folder, or evaluate again."
        ) from error
