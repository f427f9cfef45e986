"""Tables as people save them: delimited text, Parquet, spreadsheets and vector files."""

import csv
import io
from collections import Counter
from itertools import islice
from pathlib import Path

import geopandas as gpd
import pandas as pd
import pyarrow.parquet as pq
from pyogrio.errors import DataLayerError, DataSourceError

from shrug_cube.errors import InputError, SourceError


def _filled(row: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)


def _separator(text: str) -> str:
    """The separator that splits most of the first lines into the same number of cells."""

    def agreement(separator: str) -> int:
        widths = Counter(len(row) for row in islice(csv.reader(io.StringIO(text), delimiter=separator), 100))
        return max((count for width, count in widths.items() if width > 1), default=0)

    return max("\t;|,", key=agreement)


def _read_text(path: Path) -> pd.DataFrame:
    """Every cell as text. Titles, a closing total, empty rows and unnamed columns are left out."""
    text = path.read_text(encoding="utf-8-sig")
    reader = csv.reader(io.StringIO(text), delimiter=_separator(text), skipinitialspace=True, strict=True)
    rows = [(reader.line_num, row) for row in reader if _filled(row) and not row[0].startswith("#")]
    if rows and rows[-1][1][0].strip(" :").lower() in ("total", "totals", "grand total", "sum"):
        rows.pop()
    if len(rows) < 2:
        raise InputError(f"{path} needs a header and at least one row.")
    widest = max(_filled(row) for _, row in rows)
    start = next(i for i, (_, row) in enumerate(rows) if 2 * _filled(row) > widest)
    header = [name.strip() for name in rows[start][1]]
    if repeated := [name for name, count in Counter(header).items() if name and count > 1]:
        raise InputError(f"{path} has more than one column named {repeated[0]!r}. Rename one.")
    for line, row in rows[start + 1 :]:
        if _filled(row[len(header) :]):
            raise InputError(
                f"Line {line} of {path} has more cells than the header. Quote cells that hold the separator."
            )
    cells = [(row + [""] * len(header))[: len(header)] for _, row in rows[start + 1 :]]
    return pd.DataFrame(cells, columns=header).drop(columns="", errors="ignore")


def read_table(path: str | Path) -> pd.DataFrame:
    """The table in a file: a GeoDataFrame where it has a geometry."""
    path = Path(path)
    try:
        if path.suffix.lower() in (".csv", ".tsv", ".txt"):
            return _read_text(path)
        if path.suffix.lower() in (".parquet", ".geoparquet"):
            is_geo = b"geo" in (pq.read_schema(path).metadata or {})
            return gpd.read_parquet(path) if is_geo else pd.read_parquet(path)
        return gpd.read_file(path)
    except UnicodeDecodeError as error:
        raise SourceError(f"{path} is not UTF-8 text. Save it as CSV UTF-8.") from error
    except InputError:
        raise
    except (OSError, ValueError, csv.Error, DataSourceError, DataLayerError) as error:
        raise SourceError(
            f"Cannot read {path} as a table ({error}). Give a CSV, Parquet, XLSX or vector file."
        ) from error
