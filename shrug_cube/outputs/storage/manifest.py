"""``dataset.json``: what a folder's COGs do not hold of a result, so that it reopens as it was."""

import json
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from shrug_cube.errors import OutputError

FORMAT_VERSION = 1
NAME = "dataset.json"


def check_version(version: Any, path: Path) -> None:
    """Refuse a result that a later release wrote."""
    if not str(version).isdecimal() or int(version) > FORMAT_VERSION:
        raise OutputError(
            f"{path} is in result format version {version}, which is newer than this shrug-cube reads "
            f"({FORMAT_VERSION}). Upgrade shrug-cube."
        )


@dataclass(frozen=True)
class Manifest:
    """A result without its pixels. ``job`` identifies what made it, and ``entries`` are its folder's."""

    job: str
    entries: list[str]
    attrs: dict[str, Any]
    sizes: dict[str, int]
    coords: dict[str, dict[str, Any]]
    layers: dict[str, dict[str, Any]]

    @classmethod
    def of(cls, result: xr.Dataset, job: str, entries: list[str]) -> Manifest:
        coords = {
            str(name): {"dims": coord.dims, "data": coord.values, "attrs": coord.attrs}
            for name, coord in result.coords.items()
        }
        layers = {
            str(name): {"dims": layer.dims, "dtype": layer.dtype.name, "attrs": layer.attrs}
            for name, layer in result.items()
        }
        return cls(
            job, entries, result.attrs, {str(dim): n for dim, n in result.sizes.items()}, coords, layers
        )

    def dataset(self) -> xr.Dataset:
        """The result, with placeholders for pixels."""
        layers = {}
        for name, layer in self.layers.items():
            blank = np.broadcast_to(np.zeros((), layer["dtype"]), [self.sizes[dim] for dim in layer["dims"]])
            layers[name] = xr.Variable(layer["dims"], blank, layer["attrs"])
        return xr.Dataset(
            layers, {name: xr.Variable(**coord) for name, coord in self.coords.items()}, self.attrs
        )

    def write(self, folder: Path) -> None:
        content = {"format_version": FORMAT_VERSION} | _plain(vars(self))
        (folder / NAME).write_text(json.dumps(content), encoding="utf-8")

    @classmethod
    def read(cls, folder: Path) -> Manifest:
        try:
            content = json.loads((folder / NAME).read_bytes(), object_hook=_typed)
            check_version(content["format_version"], folder)
            return cls(*(content[field.name] for field in fields(cls)))
        except (OSError, ValueError, LookupError, TypeError) as error:
            raise OutputError(
                f"{folder / NAME} is missing or damaged ({error}). Copy the whole folder, or score again."
            ) from error


def _plain(value: Any) -> Any:
    """Strict JSON. NumPy values keep their type, and dates and NaN become text."""
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, np.ndarray | np.generic) or (isinstance(value, float) and not np.isfinite(value)):
        array = np.asarray(value)
        if array.dtype.kind == "O":
            return {"numpy": "O", "values": _plain(array.tolist())}
        exact = array.dtype.kind in "biuf" and np.isfinite(array).all()
        text = array.astype("i8") if array.dtype.kind == "m" else array if exact else array.astype(str)
        return {"numpy": array.dtype.str, "values": text.tolist()}
    return value if isinstance(value, str | int | float | None) else str(value)


def _typed(item: dict[str, Any]) -> Any:
    return np.array(item["values"], item["numpy"])[()] if item.keys() == {"numpy", "values"} else item
