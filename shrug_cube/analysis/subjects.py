"""The table behind whatever ``shrug-cube explain`` is given."""

from pathlib import Path

import pandas as pd

from shrug_cube.analysis.table_files import read_table
from shrug_cube.operators.tables import tiles
from shrug_cube.outputs.reopen import open_result

_RESULT_FILES = (".nc", ".tif", ".tiff")


def open_subject(path: Path, model: str | None = None) -> tuple[pd.DataFrame, pd.DataFrame | None]:
    """The rows to explain, and the places of the model's reference where those are known."""
    if path.is_dir() or path.name == "catalog.json" or path.suffix.lower() in _RESULT_FILES:
        return tiles(open_result(path)), None
    return read_table(path), None
