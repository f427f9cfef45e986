"""Whatever ``fit`` and ``evaluate`` are given, as labelled scenes."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from shrug_cube.bands.names import BandNames
from shrug_cube.bands.radiometry import check_arguments
from shrug_cube.errors import InputError, LabelError, SourceError
from shrug_cube.sources.labelled.cubes import open_cubes
from shrug_cube.sources.labelled.folders import open_folder
from shrug_cube.sources.labelled.scenes import Labelled, Reading

READING = ("bands", "sensor", "scale", "offset", "split", "area", "date_column", "event_values")
"""The options that say how to read labelled data."""


def open_labelled(
    data: Any,
    labels: Any = None,
    *,
    fitting: bool = False,
    bands: BandNames | None = None,
    sensor: str | None = None,
    scale: float | None = None,
    offset: float | None = None,
    split: str | Sequence[str] | None = None,
    area: Any = None,
    date_column: str | None = None,
    event_values: float | Sequence[float] | None = None,
) -> Labelled:
    """Labelled scenes, of which nothing but the headers has been read. ``sc.evaluate`` describes the arguments."""
    check_arguments(scale, offset)
    if isinstance(data, Labelled):
        return data
    reading = Reading(bands, sensor, scale, offset)
    root, masks = _folder(data), _folder(labels)
    if root and (labels is None or masks):
        if area is not None or date_column is not None:
            raise InputError(
                "area= and date_column= go with polygons or a label raster, not a folder of masks."
            )
        return open_folder(root, masks, reading, event_values, split, fitting)
    if labels is None:
        if isinstance(data, str | PathLike) and not Path(data).expanduser().exists():
            raise SourceError(f"There is no file or folder {data}. Check the path.")
        raise LabelError(
            "There are no labels. Give polygons or a raster with labels= (--labels), or a folder of chips."
        )
    if split is not None:
        raise InputError(
            "split= (--split) picks from a folder of chips. Leave it out, and slice the cube instead."
        )
    return open_cubes(data, labels, reading, event_values, area, date_column)


def _folder(source: Any) -> Path | None:
    if not isinstance(source, str | PathLike):
        return None
    path = Path(source).expanduser().resolve()
    return path if path.is_dir() and path.suffix.lower() not in (".zarr", ".gdb") else None
