"""How each layer of a result is stored as a raster."""

import re
from dataclasses import dataclass
from typing import Any
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import xarray as xr

from shrug_cube.core.composite import COMPOSITE_LAYERS
from shrug_cube.core.layers import CHANGE_LAYERS, LAYERS
from shrug_cube.errors import InputError
from shrug_cube.grids.axes import dates_of
from shrug_cube.outputs.pictures.palette import COLOURS
from shrug_cube.outputs.storage.cog import Codec

KNOWN_LAYERS = LAYERS | CHANGE_LAYERS | COMPOSITE_LAYERS


@dataclass(frozen=True)
class Raster:
    """One layer's file. ``classes`` names its values or, with ``bit_flags``, its bits."""

    name: str
    title: str
    dtype: np.dtype
    nodata: float | None
    classes: dict[int, str]
    bit_flags: bool
    codec: Codec

    @classmethod
    def of(cls, layer: xr.DataArray) -> Raster:
        name, attrs = str(layer.name), layer.attrs
        dtype = np.dtype("uint8") if layer.dtype == bool else layer.dtype.newbyteorder("=")
        known, bit_flags = KNOWN_LAYERS.get(name), "flag_masks" in attrs
        values = np.ravel(attrs.get("flag_values", attrs.get("flag_masks", []))).tolist()
        classes = dict(zip(values, attrs.get("flag_meanings", "").split(), strict=False))
        nodata = np.nan if dtype.kind == "f" else None
        if nodata is None and known and known.dtype == dtype and not bit_flags:
            nodata = int(known.fill)
        # Class maps are nearly as quick in deflate, which every program reads.
        codec: Codec = "deflate" if classes else "zstd"
        return cls(name, str(attrs.get("long_name", name)), dtype, nodata, classes, bit_flags, codec)

    @property
    def file(self) -> str:
        return f"{self.name}.tif"

    @property
    def colours(self) -> dict[int, str]:
        return COLOURS.get(self.name, {}) if self.dtype == np.uint8 else {}

    @property
    def metadata(self) -> dict[str, Any]:
        """What the file says of itself, in CF's words."""
        flags = {
            "flag_masks" if self.bit_flags else "flag_values": " ".join(map(str, self.classes)),
            "flag_meanings": " ".join(self.classes.values()),
        }
        return {"long_name": self.title} | (flags if self.classes else {})

    def legend(self) -> bytes | None:
        """The ``.aux.xml`` from which GDAL, and so QGIS, reads the names of classes."""
        if not self.classes or self.bit_flags or self.dtype != np.uint8:
            return None
        root = ElementTree.Element("PAMDataset")
        names = ElementTree.SubElement(
            ElementTree.SubElement(root, "PAMRasterBand", band="1"), "CategoryNames"
        )
        for value in range(int(max(self.classes)) + 1):
            ElementTree.SubElement(names, "Category").text = self.classes.get(value, "").replace("_", " ")
        return ElementTree.tostring(root)


def scene_dates(result: xr.Dataset) -> list[pd.Timestamp | None]:
    """Each scene's date, or None where it is unknown."""
    dates = dates_of(result)
    if not isinstance(dates, pd.DatetimeIndex):
        return [None] * result.sizes.get("time", 1)
    return [None if pd.isna(date) else date for date in dates]


def scene_names(result: xr.Dataset) -> list[str]:
    """Each scene's folder and item: its day, with a count where a day has several."""
    days = pd.Series([f"{date:%Y-%m-%d}" if date else "scene" for date in scene_dates(result)])
    counted = days + "_" + (days.groupby(days).cumcount() + 1).astype(str)
    return counted.where(days.duplicated(keep=False), days).tolist()


def check_storable(result: xr.Dataset) -> None:
    """Raise unless every variable is a raster of numbers on an even grid, with a name that suits a file."""
    for name, layer in result.items():
        if set(layer.dims) != set(result.dims) or layer.dtype.kind not in "biuf" or layer.dtype == np.float16:
            raise InputError(
                f"{name} cannot be saved: a layer holds numbers, along {', '.join(map(str, result.dims))}. "
                f"Drop it with drop_vars({name!r})."
            )
        if not re.fullmatch(r"\w[\w -]*", str(name)):
            raise InputError(f"{name!r} cannot name a file. Rename it to letters, digits and underscores.")
    if not result.data_vars:
        raise InputError("The result has no layers to save. Keep at least one.")
    for dim in result.coords.keys() & {"y", "x"}:
        labels = result[dim].values.astype(float)
        even, step = np.linspace(labels[0], labels[-1], len(labels)), np.ptp(labels) / max(len(labels) - 1, 1)
        if np.abs(labels - even).max() > step / 4:
            raise InputError(
                f"The result's {dim} is unevenly spaced, which a GeoTIFF cannot hold. Select with a slice."
            )
