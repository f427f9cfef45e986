"""The lists beside a data set's files, which give each chip's split and place."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from pathlib import Path, PurePosixPath

from shrug_cube.errors import LabelError
from shrug_cube.sources.labelled.layouts import SPLITS
from shrug_cube.sources.tables.columns import find
from shrug_cube.sources.tables.files import read_table

TABLE = "chips.csv"
_NAME_COLUMNS = ("chip", "file", "filename", "image")
_PLACE_COLUMNS = ("place", "region", "scene", "event", "site", "group")
_SPLIT_LIST = re.compile(r"/splits/(?:.*/)?(?:flood_)?(train|valid|val|test|bolivia)(?:_data)?\.(?:csv|txt)$")
_ENDING = re.compile(r"(_S[12]Hand|_merged)?(\.(tiff?|png|jpe?g|jp2|bmp|h5|0))?$", re.IGNORECASE)


def _stem(name: str) -> str:
    """A chip's name without folders or endings. A spreadsheet writes 007 as 7 or 7.0."""
    stem = _ENDING.sub("", PurePosixPath(name.strip().replace("\\", "/")).name, count=1).lower()
    return str(int(stem)) if stem.isdecimal() else stem


def listed_splits(root: Path, paths: Iterable[str], images: Sequence[str]) -> dict[str, str]:
    """The split of each image that a file under ``splits/`` names, as in Sen1Floods11 and HLS Burn Scars."""
    splits: dict[str, str] = {}
    for path in paths:
        if found := _SPLIT_LIST.search(path):
            lines = (root / path[1:]).read_text("utf-8-sig", errors="replace").splitlines()
            splits |= {_stem(line.split(",")[0]): SPLITS.get(found[1], found[1]) for line in lines}
    return {image: splits[_stem(image)] for image in images if _stem(image) in splits}


def tabled(path: Path, images: Sequence[str]) -> tuple[dict[str, str], dict[str, str]]:
    """The place and the split of each image, where ``chips.csv`` has a column for them.

    The column ``chip``, or else the first, names the chips, by file name or by the number in it.
    """
    table = read_table(path)
    key = find(table, *_NAME_COLUMNS) or table.columns[0]
    place, split = find(table.drop(columns=key), *_PLACE_COLUMNS), find(table, "split")
    if place is None and split is None:
        return {}, {}
    rows: dict[str, tuple[str, ...]] = {}
    for name, *cells in zip(table[key], *(table[column] for column in (place, split) if column), strict=True):
        row = tuple(" ".join(unicodedata.normalize("NFKC", cell).split()) for cell in cells)
        if rows.setdefault(_stem(name), row) != row:
            raise LabelError(
                f"{path} has two rows for {name} that disagree. Keep one, and name chips uniquely."
            )
    found = {}
    for image in images:
        names = [_stem(image), *(str(int(number)) for number in re.findall(r"\d+", _stem(image))[-1:])]
        found[image] = next((rows[name] for name in names if name in rows), ())
        if not found[image] or not all(found[image]):
            raise LabelError(
                f"{path} gives no {' and '.join(filter(None, (place, split)))} for {image[1:]}. Give every chip a "
                "full row, with its file name in a column named chip."
            )
    return (
        {image: row[0].casefold() for image, row in found.items() if place},
        {image: SPLITS.get(row[-1].lower(), row[-1].lower()) for image, row in found.items() if split},
    )
