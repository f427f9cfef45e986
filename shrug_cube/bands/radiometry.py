"""How stored values become reflectance: known from arguments, metadata or a table, or else refused."""

import math
from dataclasses import dataclass
from numbers import Real

import numpy as np
import xarray as xr

from shrug_cube.bands.sensors import Sensor
from shrug_cube.errors import RadiometryError

COLLECTION_2 = (2.75e-5, -0.2)
"""The scale and offset of Landsat Collection 2 surface reflectance."""

COUNTS = 0.01
"""A scale below this one is for counts."""

_ARGUMENTS = "Pass scale= and offset= (--scale, --offset), where reflectance = value * scale + offset: "
_SENTINEL_2 = (
    "for Sentinel-2, scale=0.0001 with offset=-0.1 if the counts still hold the +1000 of processing baseline "
    "04.00 and later, or with offset=0 if not (older products, openEO, Earth Engine's HARMONIZED collections)"
)
_LANDSAT = "for Landsat Collection 2 Level-2, scale=0.0000275 and offset=-0.2"
_HLS = "for HLS and Landsat Collection 1 surface reflectance, scale=0.0001 and offset=0"


@dataclass(frozen=True)
class Radiometry:
    """reflectance = value * scale + offset, and who said so."""

    scale: float
    offset: float
    source: str

    @property
    def is_identity(self) -> bool:
        return (self.scale, self.offset) == (1, 0)


AS_GIVEN = Radiometry(1.0, 0.0, "arguments")
"""The user's word that the values need no scaling and no check."""


@dataclass(frozen=True)
class Doubt:
    """Stored values that would show the radiometry to be wrong, if they filled most of a tile.

    They lie inside ``bounds`` in every band or, with ``outside``, beyond them in any band.
    """

    bounds: tuple[float, float]
    message: str
    outside: bool = False


def _remedy(sensor: Sensor | None) -> str:
    if sensor is None or sensor.may_have_offset:
        return f"{_ARGUMENTS}{_SENTINEL_2}; {_LANDSAT}; {_HLS}."
    return f"{_ARGUMENTS}{_HLS}." if sensor.scale else f"{_ARGUMENTS}{_LANDSAT}; {_HLS}."


def check_arguments(scale: float | None, offset: float | None) -> None:
    """Refuse a scale or offset that no product has."""
    if scale is not None and not (isinstance(scale, Real) and 0 < scale <= 1):
        raise RadiometryError(
            f"scale must be above 0 and at most 1, not {scale!r}. "
            "It multiplies: counts of 1/10000 have scale=0.0001."
        )
    if offset is not None and not (isinstance(offset, Real) and -1 <= offset <= 1):
        raise RadiometryError(
            f"offset must be between -1 and 1, not {offset!r}. "
            "It is added after scaling: Sentinel-2's +1000 is offset=-0.1."
        )


def resolve(
    layer: xr.Variable, sensor: Sensor | None, scale: float | None, offset: float | None
) -> Radiometry:
    """The radiometry of one band. The user's arguments come first, then its attributes, then its sensor."""
    if layer.dtype.kind not in "iuf":
        raise RadiometryError(f"Bands must hold numbers, not {layer.dtype}.")
    known = Radiometry(
        float(layer.attrs.get("scale_factor", 1)), float(layer.attrs.get("add_offset", 0)), "metadata"
    )
    if known.is_identity:
        known = Radiometry(1.0, 0.0, "floats in the range of reflectance")
        if layer.dtype.kind != "f" and sensor and sensor.scale:
            known = Radiometry(sensor.scale, 0.0, "sensor table")
        elif layer.dtype.kind != "f" and scale is None:
            raise RadiometryError(
                f"The bands hold {layer.dtype} counts with no known scale. {_remedy(sensor)}"
            )
    if scale is None:
        return known if offset is None else Radiometry(known.scale, float(offset), "arguments")
    if offset is None:
        offset = known.offset if math.isclose(scale, known.scale, rel_tol=1e-6) else _offset_of(scale, sensor)
    return Radiometry(float(scale), float(offset), "arguments")


def _offset_of(scale: float, sensor: Sensor | None) -> float:
    """The offset that goes with a scale, where only one does."""
    if math.isclose(scale, COLLECTION_2[0], rel_tol=1e-3):
        return COLLECTION_2[1]
    if math.isclose(scale, 2e-5, rel_tol=1e-3):
        raise RadiometryError(
            "Landsat Level-1 counts need offset= as well as scale=, both divided by the sine of the sun's "
            "elevation. Load the product's folder, with its MTL file, or pass both."
        )
    if math.isclose(scale, 1e-4, rel_tol=1e-3) and (sensor is None or sensor.may_have_offset):
        raise RadiometryError(
            f"These counts may be Sentinel-2's, so they need offset= (--offset) as well as scale=: "
            f"{_SENTINEL_2}; {_HLS}."
        )
    return 0.0


def doubt(
    radiometry: Radiometry, dtype: np.dtype, sensor: Sensor | None, may_be_collection_2: bool
) -> Doubt | None:
    """What to look out for in the values, which a lazy cube does not show until it is computed."""
    if radiometry == AS_GIVEN:
        return None
    if radiometry.scale == 1:
        message = (
            f"The bands hold floats far outside the range of reflectance, probably counts. {_remedy(sensor)}"
        )
        return Doubt((-0.25 - radiometry.offset, 2 - radiometry.offset), message, outside=True)
    if radiometry.scale < COUNTS and dtype.kind == "f":
        return Doubt(
            (-1, 1),
            f"The bands already hold reflectance, so the scale of {radiometry.scale:g} from the "
            f"{radiometry.source} would apply twice. Pass scale=1 and offset=0 (--scale 1 --offset 0).",
        )
    # Collection 2 stores black as 7273, and not even cloud is that bright in SWIR2.
    if may_be_collection_2 and radiometry == Radiometry(1e-4, 0, "arguments"):
        return Doubt((7000, np.inf), f"At scale=0.0001 every band is brighter than 0.7. {_remedy(sensor)}")
    return None
