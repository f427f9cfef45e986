"""Sensors as tables: what their band numbers mean, and how their counts are scaled."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

from shrug_cube.bands.schema import SCHEMA, SHARED_BANDS
from shrug_cube.errors import BandError


@dataclass(frozen=True)
class Sensor:
    """A sensor or product.

    Attributes:
        bands: The schema band of each of its own band numbers. Thermal and panchromatic bands have none.
        stacks: The schema bands of a file without band names, for each band count that leaves no doubt.
        nir: The schema band that plain "nir" means.
        scale: The scale of its integer counts, if all its products share one and have no offset.
        may_have_offset: Whether counts of 1/10000 may or may not include an added 1000.
    """

    name: str
    bands: Mapping[str, str]
    stacks: tuple[tuple[str | None, ...], ...]
    nir: str
    scale: float | None = None
    may_have_offset: bool = False


_MSI = {band[1:].lstrip("0").lower(): band for band in SCHEMA}
_OLI = {"1": "B01", "2": "B02", "3": "B03", "4": "B04", "5": "B8A", "6": "B11", "7": "B12", "9": "B10"}
_TM = dict(zip("123457", SHARED_BANDS, strict=True))

_L2A_STACK = tuple(band for band in SCHEMA if band != "B10")
_OLI_STACKS = (SHARED_BANDS, ("B01", *SHARED_BANDS))

SENTINEL_2 = Sensor("sentinel-2", _MSI, (SCHEMA, _L2A_STACK), "B08", may_have_offset=True)
_LANDSAT_TM = Sensor("landsat-5", _TM, (SHARED_BANDS,), "B8A")
_LANDSAT_OLI = Sensor(
    "landsat-8", _OLI, (*_OLI_STACKS, ("B01", *SHARED_BANDS, None, "B10", None, None)), "B8A"
)

SENSORS = {
    sensor.name: sensor
    for sensor in (
        SENTINEL_2,
        replace(SENTINEL_2, name="sentinel-2-l1c", stacks=(SCHEMA,)),
        replace(SENTINEL_2, name="sentinel-2-l2a"),
        replace(_LANDSAT_TM, name="landsat-4"),
        _LANDSAT_TM,
        replace(_LANDSAT_TM, name="landsat-7"),
        _LANDSAT_OLI,
        replace(_LANDSAT_OLI, name="landsat-9"),
        Sensor("hls-l30", _OLI, _OLI_STACKS, "B8A", scale=1e-4),
        Sensor("hls-s30", _MSI, (SCHEMA, SHARED_BANDS), "B08", scale=1e-4),
    )
}

# Other spellings, as patterns on the lower-case name without punctuation.
_SPELLINGS = {
    r"(?:sentinel|s)2[a-d]?(?:msi)?": "sentinel-2",
    r"(?:sentinel|s)2[a-d]?(?:msi)?(l1c|l2a)": r"sentinel-2-\1",
    r"(?:landsat|l[ctoe]?)0?(\d)": r"landsat-\1",
    r"(?:hls2?)?([ls]30)": r"hls-\1",
}


def find_sensor(name: str) -> Sensor:
    """The sensor of this name, in any usual spelling: ``landsat-8``, ``LANDSAT_8``, ``Sentinel-2B``."""
    plain = re.sub(r"[\W_]", "", str(name).lower())
    for pattern, template in _SPELLINGS.items():
        if (found := re.fullmatch(pattern, plain)) and (key := found.expand(template)) in SENSORS:
            return SENSORS[key]
    raise BandError(f"Unknown sensor {name!r}. Choose one of {', '.join(SENSORS)}.")
