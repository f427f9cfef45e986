"""A table's columns as numbers and places, however they were typed."""

from difflib import get_close_matches

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from shrug_cube.errors import InputError

MISSING = {"", "-", "--", "na", "n/a", "#n/a", "nan", "none", "null"}
"""What people and programs write for no value."""

_POINT = r"[-+]?(?:(?:[1-9]\d{0,2}(?:,\d{3})+|\d+)(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?"
_COMMA = r"[-+]?(?:(?:[1-9]\d{0,2}(?:\.\d{3})+|\d+)(?:,\d*)?|,\d+)(?:e[-+]?\d+)?"
_PLACES = (("lon", "lat"), ("longitude", "latitude"), ("long", "lat"), ("lng", "lat"))


def find(table: pd.DataFrame, *names: str) -> str | None:
    """The table's spelling of the first of ``names`` that it has, ignoring case."""
    spellings = {str(name).lower(): name for name in table.columns}
    found = (name if name in table else spellings.get(str(name).lower()) for name in names)
    return next((name for name in found if name is not None), None)


def column(table: pd.DataFrame, name: str) -> str:
    """The table's spelling of a column that it must have."""
    if (found := find(table, name)) is not None:
        return found
    known = [str(each) for each in table.columns]
    choices = get_close_matches(str(name), known, 5) or known
    raise InputError(f"The table has no column {name!r}. Choose from: {', '.join(choices)}.")


def _tidy(cells: pd.Series) -> pd.Series:
    """Text without padding, digit-group spaces or typographic signs. Missing cells become NA."""
    text = cells.astype("string").str.normalize("NFKC").str.lower().str.replace("\N{MINUS SIGN}", "-")
    text = text.str.strip().str.replace(r"(?<=\d)[\s'\u2019](?=\d{3}\b)|^'", "", regex=True)
    return text.mask(text.isin(MISSING))


def _readable(text: pd.Series) -> tuple[pd.Series, pd.Series]:
    """Which cells are numbers with a decimal point, and which with a decimal comma."""
    digits = text.dropna().str.rstrip("% ")
    return digits.str.fullmatch(_POINT), digits.str.fullmatch(_COMMA)


def _marks(text: pd.Series) -> set[str]:
    """The decimal marks that some cell proves. ``1.234`` and ``1,234`` prove none."""
    point, comma = _readable(text)
    return {mark for mark, proof in ((".", point & ~comma), (",", comma & ~point)) if proof.any()}


def holds_numbers(cells: pd.Series) -> bool:
    """Whether a column is of numbers, if perhaps stored as text or with a stray word."""
    if pd.api.types.is_numeric_dtype(cells):
        return True
    point, comma = _readable(_tidy(cells))
    return len(point) > 0 and (point | comma).mean() > 0.5


def _decimal_mark(table: pd.DataFrame, name: str, text: pd.Series) -> str:
    marks = _marks(text)
    if len(marks) > 1:
        raise InputError(f"Column {name!r} mixes decimal points and decimal commas. Use one of them.")
    if not marks and text.str.contains("[.,]").any():
        others = table.select_dtypes(["object", "string"])
        marks = marks.union(*(_marks(_tidy(cells)) for _, cells in others.items()))
    if len(marks) == 1:
        return marks.pop()
    if len(unclear := text[text.str.contains(",", na=False)]):
        raise InputError(
            f"Column {name!r} holds {unclear.iloc[0]!r}, whose comma may mark decimals or thousands. "
            "Write it with a decimal point and no thousands separator."
        )
    return "."


def _parse(table: pd.DataFrame, name: str) -> pd.Series:
    text = _tidy(table[name]).reset_index(drop=True)
    point, comma = _readable(text)
    if len(words := point.index[~(point | comma)]):
        raise InputError(
            f"Column {name!r} must hold numbers, but data row {words[0] + 1} has "
            f"{table[name].iloc[words[0]]!r}. Correct it, or leave the cell empty."
        )
    mark = _decimal_mark(table, name, text)
    digits = text.str.rstrip("% ").str.replace("," if mark == "." else ".", "").str.replace(",", ".")
    return digits.astype("Float64") / np.where(text.str.endswith("%", na=False), 100, 1)


def numbers(table: pd.DataFrame, name: str) -> NDArray[np.float64]:
    """A column as floats, NaN where a value is missing. ``"12%"`` is 0.12."""
    name = column(table, name)
    cells = table[name] if pd.api.types.is_numeric_dtype(table[name]) else _parse(table, name)
    values = cells.to_numpy(float, na_value=np.nan)
    return np.where(np.isfinite(values), values, np.nan)


def has_places(table: pd.DataFrame) -> bool:
    """Whether ``places`` can say where the rows are."""
    return getattr(table, "crs", None) is not None or any(
        find(table, x) and find(table, y) for x, y in _PLACES
    )


def places(table: pd.DataFrame) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The longitude and latitude of each row's centre, NaN where it has none."""
    import shapely
    from pyproj import Transformer

    if (crs := getattr(table, "crs", None)) is not None:
        x, y = shapely.bounds(shapely.centroid(table.geometry.to_numpy()))[:, :2].T
        lon, lat = Transformer.from_crs(crs, 4326, always_xy=True).transform(x, y)
    elif names := next(((x, y) for x, y in _PLACES if find(table, x) and find(table, y)), None):
        lon, lat = (numbers(table, name) for name in names)
    else:
        raise InputError(
            "The table does not say where its rows are. Give it a geometry and CRS, or lon and lat columns."
        )
    if (np.abs(lat) > 90).any() or (np.abs(lon) > 360).any():
        raise InputError(
            "The table's coordinates are not degrees of longitude and latitude. Check their order and CRS."
        )
    known = np.isfinite(lon + lat)
    return np.where(known, np.where(lon > 180, lon - 360, lon), np.nan), np.where(known, lat, np.nan)
