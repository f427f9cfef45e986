"""Group a table's rows by deciles of one column, and average others."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from shrug_cube.analysis.basins import attribute_numbers
from shrug_cube.errors import InputError
from shrug_cube.sources.tables.columns import MISSING, column, holds_numbers


def classes_of(table: pd.DataFrame, name: str) -> pd.Series | None:
    """A column of words or class codes as categories, or None for a column of quantities."""
    cells = table[name].reset_index(drop=True)
    if isinstance(cells.dtype, pd.CategoricalDtype):
        return cells
    if not holds_numbers(cells):
        words = cells.astype("string").str.normalize("NFKC").str.strip()
        same = words.str.casefold().str.rstrip(".")
        return words.groupby(same.mask(same.isin(MISSING))).transform("first").astype("category")
    if str(name)[3:7].lower() == "_cl_":
        return pd.Series(attribute_numbers(table, name)).astype("Int64").astype("category")
    return None


def _groups(values: pd.Series, count: int) -> pd.Series:
    """Groups 1, 2, ... of about equal size. Equal values stay together, so heavy ties give fewer."""
    if values.nunique() > count:
        values = (values.rank() - 0.5) * count // values.count()
    return values.rank(method="dense").astype("Int64").rename("decile")


def deciles(
    table: pd.DataFrame | str | Path, by: str, values: str | Sequence[str] | None = None, groups: int = 10
) -> pd.DataFrame:
    """The means of ``by`` and ``values`` in each decile of ``by``, and each decile's ``count`` of rows.

    ``table`` is a DataFrame or a file, and ``values`` defaults to every column of numbers. Numbers may be
    stored as text. Rows without ``by`` are left out, and a mean skips missing values. Equal values of ``by``
    always share a group, and a column of classes gives a group per class.
    """
    if not isinstance(table, pd.DataFrame):
        from shrug_cube.sources.tables.files import read_table

        table = read_table(table)
    if groups < 2:
        raise InputError(f"groups must be 2 or more, not {groups}.")
    by = column(table, by)
    if values is None:
        values = [
            name
            for name in table.select_dtypes(["number", "bool", "object", "string"])
            if holds_numbers(table[name])
        ]
    names = [column(table, name) for name in ([values] if isinstance(values, str) else values)]
    key = classes_of(table, by)
    names = [by, *names] if key is None else [name for name in names if name != by]
    frame = pd.DataFrame({name: attribute_numbers(table, name) for name in names}, np.arange(len(table)))
    if key is None:
        key = _groups(frame[by], groups)
    if key.isna().all():
        raise InputError(f"Column {by!r} has no values to group by.")
    grouped = frame.groupby(key, observed=True)
    return grouped.mean().assign(**{"rows" if "count" in frame else "count": grouped.size()})
