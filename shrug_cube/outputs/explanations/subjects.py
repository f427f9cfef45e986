"""The table behind whatever ``shrug-cube explain`` is given."""

from pathlib import Path

import pandas as pd

from shrug_cube.analysis.evaluation import Evaluation
from shrug_cube.errors import InputError
from shrug_cube.operators.tables import tiles
from shrug_cube.outputs.evaluations.files import is_evaluation, open_evaluation
from shrug_cube.outputs.storage import catalogue
from shrug_cube.outputs.storage.reopen import open_result
from shrug_cube.sources.tables.columns import has_places
from shrug_cube.sources.tables.files import read_table

_RESULT_FILES = (".nc", ".tif", ".tiff")


def _of_model(evaluation: Evaluation, model: str | None) -> tuple[pd.DataFrame, pd.DataFrame | None]:
    names = list(evaluation.attrs)
    if model not in names and (model is not None or len(names) > 1):
        raise InputError(f"Choose one of this evaluation's models with --model: {', '.join(names)}.")
    rows, reference = (
        each[each["model"] == (model or names[0])] for each in (evaluation.tiles, evaluation.reference)
    )
    return rows, reference if has_places(reference.dropna(axis=1, how="all")) else None


def open_subject(path: Path, model: str | None = None) -> tuple[pd.DataFrame, pd.DataFrame | None]:
    """The rows of a saved evaluation, result or table, and the model's reference places if it records them."""
    if is_evaluation(path):
        return _of_model(open_evaluation(path), model)
    if path.is_dir() or path.name == catalogue.NAME or path.suffix.lower() in _RESULT_FILES:
        return tiles(open_result(path)), None
    return read_table(path), None
