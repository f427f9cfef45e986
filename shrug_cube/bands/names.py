"""Which schema band, or which kind of cloud mask, each name of a cube means."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from shrug_cube.bands.masks import SCHEMES
from shrug_cube.bands.schema import SCHEMA, SHARED_BANDS
from shrug_cube.bands.sensors import SENSORS, SENTINEL_2, Sensor
from shrug_cube.core.layers import LAYERS
from shrug_cube.errors import BandError

BandNames = Sequence[str | None] | Mapping[Any, Any] | str
"""The ``bands=`` argument: names in file order, or a mapping between the cube's names and band names."""

# Keys are lower case, without punctuation. Plain "nir" depends on the sensor.
_WORDS = {
    word: band
    for band, words in {
        "B01": "coastal coastalaerosol ultrablue",
        "B02": "blue",
        "B03": "green",
        "B04": "red",
        "B05": "rededge1 re1",
        "B06": "rededge2 re2",
        "B07": "rededge3 re3",
        "B08": "nir1 nirbroad broadnir nirwide widenir",
        "B8A": "nir08 nir2 nirnarrow narrownir rededge4",
        "B09": "nir09 watervapor watervapour",
        "B10": "cirrus",
        "B11": "swir1 swir16",
        "B12": "swir2 swir22 swir3",
        "nir": "nir nearinfrared",
    }.items()
    for word in words.split()
}
_MASKS = {
    "scl": "SCL",
    "qualitysceneclassification": "SCL",
    "qapixel": "QA_PIXEL",
    "pixelquality": "QA_PIXEL",
    "fmask": "HLS_FMASK",
    "oafmask": "DEA_FMASK",
    "pixelqa": "PIXEL_QA",
    "bqa": "BQA",
    "qa60": "QA60",
    "quality": "QUALITY",
    LAYERS["quality"].long_name.replace(" ", ""): "QUALITY",
}
# What exporters put around a name: "B04_10m", "B4_median", "B4 (665 nm)", "Band 3: B4", "nbart_red".
_DECORATION = re.compile(
    r"^(band ?\d+: *|nbart?_|\d+_)|(_[126]0m|_median|_mean|_p50| *\(.*\)|, central wavelength.*)$"
)
_NUMBERED = re.compile(r"(?P<prefix>b|s[rt]b|srband|toaband)(?P<zero>0?)(?P<number>8a|1[0-2]|[1-9])")


def plain(name: object) -> str:
    """A name in lower case, without punctuation or decoration."""
    return re.sub(r"[\W_]", "", _DECORATION.sub("", str(name).strip().lower()))


def is_known(name: object) -> bool:
    """Whether some sensor has a band or a cloud mask of this name."""
    word = plain(name)
    return word in _WORDS or word in _MASKS or bool(_NUMBERED.fullmatch(word))


def is_mask(name: object) -> bool:
    """Whether some product has a cloud mask of this name."""
    return plain(name) in _MASKS


@dataclass(frozen=True)
class Naming:
    """The position in the cube of each schema band, and the position and scheme of its cloud mask."""

    bands: dict[str, int]
    mask: tuple[int, str] | None
    sensor: Sensor | None


def identify(
    labels: Sequence[Any], bands: BandNames | None, sensor: Sensor | None, ordered: bool = True
) -> Naming:
    """Work out the bands of a cube whose layers are called ``labels``.

    A list of bands that the cube has anyway picks those out, unless the layers are ``ordered``, as in a
    stack, and it has a name for each. Variables and band files have no order to rely on.

    Raises:
        BandError: If the names, with ``bands`` and ``sensor``, leave any doubt.
    """
    bands = bands.split(",") if isinstance(bands, str) else bands
    if bands is not None and not isinstance(bands, Mapping) and not (ordered and len(bands) == len(labels)):
        with suppress(BandError):
            if all(map(is_known, bands)) and any(map(is_known, labels)):
                whole = identify(labels, None, sensor)
                wanted = identify(list(bands), None, whole.sensor).bands
                if wanted.keys() <= whole.bands.keys():
                    return replace(whole, bands={band: whole.bands[band] for band in wanted})
    given = {} if bands is None else _given_names(labels, bands)
    own = {i: label for i, label in enumerate(labels) if i not in given}
    names = own | given
    if sensor and bands is None and not any(map(is_known, labels)):
        return Naming(_stack(len(labels), sensor), None, sensor)

    masks = {_MASKS[word]: i for i, name in names.items() if (word := plain(name)) in _MASKS}
    sensor = sensor or _sensor_of(names, masks)
    found = _schema_bands(given, sensor)
    if not given or sensor:
        found = _schema_bands(own, sensor) | found
    else:  # The sensor is unknown, so the numbers that the mapping leaves out mean nothing.
        found = (
            _schema_bands({i: n for i, n in own.items() if n in SHARED_BANDS or plain(n) in _WORDS}, None)
            | found
        )
    if not found:
        raise BandError(
            f"No band has a name that says which it is ({_listed(labels)}). Pass "
            "bands= (--bands) with a name for each, in order, and _ for those to skip: _,B02,B03,B04,..."
        )
    if not all(names[i] in SCHEMA for i in found.values()):
        masks.pop("QUALITY", None)  # Someone else's layer of that name.
    if "HLS_FMASK" in masks and any(str(name).startswith("nbar") for name in names.values()):
        masks["DEA_FMASK"] = masks.pop("HLS_FMASK")
    mask = next(((masks[scheme], scheme) for scheme in SCHEMES if scheme in masks), None)
    return Naming({band: found[band] for band in SCHEMA if band in found}, mask, sensor)


def _listed(names: Any) -> str:
    words = [str(name) for name in names]
    return ", ".join(words[:16]) + (", ..." if len(words) > 16 else "")


def _given_names(labels: Sequence[Any], bands: BandNames) -> dict[int, Any]:
    """The names that the user gave, by position."""
    if isinstance(bands, Mapping):
        positions = {str(i + 1): i for i in range(len(labels))}
        positions |= {str(label).lower(): i for i, label in enumerate(labels)}
        for pairs in (list(bands.items()), [(new, old) for old, new in bands.items()]):
            if all(str(old).lower() in positions and (new is None or is_known(new)) for old, new in pairs):
                return {positions[str(old).lower()]: new for old, new in pairs}
        raise BandError(
            f"bands= must map the cube's own names ({_listed(labels)}) to band names such as B04 or red, "
            f"but it is {dict(bands)}."
        )
    if len(bands) == len(labels):
        return dict(enumerate(bands))
    raise BandError(
        f"bands= (--bands) has {len(bands)} names, but there are {len(labels)} bands ({_listed(labels)}). "
        "Give a name for each, in order, and _ for those to skip."
    )


def _stack(count: int, sensor: Sensor) -> dict[str, int]:
    for stack in sensor.stacks:
        if len(stack) == count:
            return {band: stack.index(band) for band in SCHEMA if band in stack}
    raise BandError(
        f"The {count} bands have no names, and {sensor.name} has no one usual order for {count} bands. "
        "Pass bands= (--bands) with a name for each, in order, and _ for those to skip."
    )


def _numbered(names: Mapping[int, Any]) -> dict[int, re.Match[str]]:
    return {i: found for i, name in names.items() if (found := _NUMBERED.fullmatch(plain(name)))}


def _sensor_of(names: Mapping[int, Any], masks: Mapping[str, int]) -> Sensor | None:
    """The sensor, where the names fit only one numbering."""
    numbered = _numbered(names).values()
    numbers = {found["number"] for found in numbered}
    prefixed = {found["prefix"] + found["number"] for found in numbered}
    if prefixed & {"srb6", "srband6", "stb10"}:
        return SENSORS["landsat-8"]
    if "stb6" in prefixed:
        return SENSORS["landsat-5"]
    if masks.keys() & {"SCL", "QA60"}:
        return SENTINEL_2
    if numbers & {"8a", "12"}:  # With none of the bands that only Sentinel-2 has, these may be schema names.
        return SENTINEL_2 if numbers & set("56789") else None
    # Landsat's band 8 is panchromatic, and nobody takes it without the infrared bands 5 to 7.
    return SENTINEL_2 if "8" in numbers and not numbers & set("567") else None


def _schema_bands(names: Mapping[int, Any], sensor: Sensor | None) -> dict[str, int]:
    """The position of each schema band among ``names``."""
    words = {i: plain(name) for i, name in names.items()}
    meanings = {i: _WORDS[word] for i, word in words.items() if word in _WORDS}
    if "swir3" in words.values():  # Digital Earth Australia counts Sentinel-2's cirrus band as SWIR 1.
        meanings |= {i: "B11" for i, word in words.items() if word == "swir2"}
    nir = "B08" if sensor is None or "B8A" in meanings.values() else sensor.nir
    meanings = {i: nir if band == "nir" else band for i, band in meanings.items()}

    numbered = _numbered(names)
    table = _numbering(numbered, names, sensor)
    meanings |= {
        i: table[n["number"]] for i, n in numbered.items() if n["number"] in table and n["prefix"] != "stb"
    }
    found: dict[str, int] = {}
    for i, band in sorted(meanings.items()):
        if found.setdefault(band, i) != i:
            raise BandError(
                f"Both {names[found[band]]} and {names[i]} are {band}. Drop one, or pass bands= (--bands)."
            )
    return found


def _numbering(
    numbered: Mapping[int, re.Match[str]], names: Mapping[int, Any], sensor: Sensor | None
) -> Mapping[str, str]:
    """The table in which to look up band numbers."""
    numbers = {found["number"] for found in numbered.values()}
    listed = _listed(names[i] for i in numbered)
    if sensor is None:
        unpadded = any(len(found["zero"] + found["number"]) < 2 for found in numbered.values())
        if not numbers & {"8a", "12"} and (unpadded or numbers & set("567")):
            raise BandError(
                f"The band names {listed} mean different things on different sensors: Landsat 8's B5 is "
                f"Sentinel-2's B8A. Pass sensor= (--sensor), one of {', '.join(SENSORS)}."
            )
        return SENTINEL_2.bands
    if numbers & {"8a", "12"} and "12" not in sensor.bands:
        if numbers & set("5678"):
            raise BandError(
                f"The bands {listed} are Sentinel-2's, not {sensor.name}'s. Correct sensor= (--sensor)."
            )
        return SENTINEL_2.bands  # Landsat bands that already have their schema names.
    prefixes = {found["prefix"] for found in numbered.values()}
    if ("12" in sensor.bands and prefixes - {"b"}) or (
        "6" not in sensor.bands
        and (numbers & {"9", "10", "11"} or "srb6" in (n[0] for n in numbered.values()))
    ):
        raise BandError(f"{sensor.name} has no bands called {listed}. Correct sensor= (--sensor).")
    return sensor.bands
