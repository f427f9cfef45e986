"""What a product's own metadata says of its bands: Sentinel-2 SAFE, Landsat MTL, SNAP, Copernicus Browser."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from xml.etree import ElementTree

import numpy as np
import pandas as pd

from shrug_cube.bands.names import is_mask, plain
from shrug_cube.bands.radiometry import COLLECTION_2
from shrug_cube.bands.schema import SCHEMA
from shrug_cube.bands.sensors import SENTINEL_2
from shrug_cube.errors import RadiometryError, SourceError
from shrug_cube.sources.files.filenames import date_in, sensor_in
from shrug_cube.sources.files.listing import File, reading
from shrug_cube.sources.files.rasters import Band

_SNAP_TIFF_TAG = 65000
_LEVEL_2 = "LEVEL2_SURFACE_REFLECTANCE_PARAMETERS"
_BROWSER = re.compile(r"(Sentinel-2_L1C|Sentinel-2_L2A|Landsat_.*_L[12])_B\w\w_\(Raw\)", re.IGNORECASE)


@dataclass(frozen=True)
class Scene:
    """The bands of one place and time. ``name`` is for messages."""

    name: str
    bands: tuple[Band, ...]
    date: pd.Timestamp | None
    sensor: str | None


def is_metadata(file: File) -> bool:
    return bool(re.search(r"(^MTD_MSIL(1C|2A)\.xml|MTL\.(txt|xml|json))$", file.location.name, re.IGNORECASE))


def describe(name: str, bands: Sequence[Band], metadata: Sequence[File]) -> Scene:
    """The scene of these bands, with all that their names and the nearest of ``metadata`` tell."""
    location = bands[0].file.location
    titles = (
        [location.name] if len({band.file for band in bands}) == 1 else [location.name, location.parent.name]
    )
    date = next(filter(None, map(date_in, titles)), None)
    scene = Scene(
        name, tuple(map(_by_file_name, bands)), date, next(filter(None, map(sensor_in, titles)), None)
    )
    if (
        len(titles) == 1
        and len(bands) > 1
        and not bands[0].file.member
        and location.suffix.lower() in (".tif", ".tiff")
    ):
        return _snap(scene)
    around = [file for file in metadata if file.location.parent in location.parents]
    for file in sorted(around, key=lambda file: -len(file.location.parts)):
        title = file.location.name.upper()
        if title.startswith("MTD_"):
            if file.location.parent == location.parent or "IMG_DATA" in location.parts:
                return _safe(scene, file)
        elif file.location.parent == location.parent and (
            location.name.upper().startswith(title.rpartition("MTL.")[0]) or not sensor_in(location.name)
        ):
            return _landsat(scene, file)
    return scene


def _by_file_name(band: Band) -> Band:
    """Radiometry that a provider fixes for all the files that it names in one way."""
    name = band.file.location.name
    if (band.scale, band.offset) != (1, 0) or np.dtype(band.dtype).kind == "f":
        return band
    if _BROWSER.search(name):  # Reflectance from 0 to 1 fills the integer type.
        return replace(band, scale=1 / np.iinfo(band.dtype).max)
    if (
        re.match(r"L[COTE]0\d_L2S[PR]_\d{6}_\d{8}_\d{8}_02_.._SR_B", name, re.IGNORECASE)
        and band.dtype == "uint16"
    ):
        return replace(band, scale=COLLECTION_2[0], offset=COLLECTION_2[1])
    if re.match(r"L[COTE]0\d_L1.._\d{6}_\d{8}_\d{8}_01_.._sr_band", name, re.IGNORECASE):
        return replace(band, scale=1e-4)
    return band


def _number(band: Band) -> str | None:
    found = re.search(r"b(?:and)?0?(\d+a?)$", plain(band.name))
    return found[1] if found else None


def _scaled(band: Band, scale: float, offset: float) -> Band:
    return replace(band, scale=scale, offset=offset, nodata=0 if band.nodata is None else band.nodata)


def _safe(scene: Scene, file: File) -> Scene:
    level = "2A" if "2A" in file.location.name.upper() else "1C"
    kind = {
        "2A": ("BOA_QUANTIFICATION_VALUE", "BOA_ADD_OFFSET"),
        "1C": ("QUANTIFICATION_VALUE", "RADIO_ADD_OFFSET"),
    }
    unit_tag, offset_tag = kind[level]
    with reading(file, ElementTree.ParseError, ValueError):
        elements = list(ElementTree.fromstring(file.read_text()).iter())
        # Products from before 2018 put "L2A_" before the name.
        texts = {
            element.tag.rpartition("}")[2].removeprefix("L2A_"): element.text or "" for element in elements
        }
        if not float(texts.get(unit_tag, 0)) > 0:
            raise ValueError(f"it gives no {unit_tag}")
        unit = float(texts[unit_tag])
        offsets = {e.get("band_id"): float(e.text or "") for e in elements if e.tag.endswith(offset_tag)}
        has_offsets = bool(offsets) or float(texts.get("PROCESSING_BASELINE", 0)) >= 4
        start = texts.get("PRODUCT_START_TIME")
        date = pd.to_datetime(start, utc=True).tz_localize(None).floor("s") if start else scene.date

        def scaled(band: Band) -> Band:
            name = SENTINEL_2.bands.get(_number(band) or "")
            if name is None:
                return band
            if has_offsets and str(SCHEMA.index(name)) not in offsets:
                raise ValueError(f"it gives no {offset_tag} for {name}")
            return _scaled(band, 1 / unit, offsets.get(str(SCHEMA.index(name)), 0) / unit)

        return Scene(scene.name, tuple(map(scaled, scene.bands)), date, f"sentinel-2-l{level.lower()}")


def _landsat(scene: Scene, file: File) -> Scene:
    text = file.read_text()

    def field(key: str, after: str = "") -> str:
        """A value from the text, XML or JSON form of the file, which all put it straight after its key."""
        found = re.search(rf'\b{key}"?\s*[=:>]\s*"?([^"<\s,]+)', text[text.find(after) :])
        return found[1] if found else ""

    def scaled(band: Band) -> Band:
        if is_mask(band.name) or plain(band.name).startswith(("srband", "toaband")):
            return band
        # A Level-2 file also lists the factors of the Level-1 product that it was made from.
        group = _LEVEL_2 if _LEVEL_2 in text else ""
        scale, offset = (field(f"REFLECTANCE_{part}_BAND_{_number(band)}", group) for part in ("MULT", "ADD"))
        if not (scale and offset):
            return band
        sun = 1.0 if group else math.sin(math.radians(float(field("SUN_ELEVATION"))))
        if sun <= 0:
            raise RadiometryError(
                f"{scene.name} was taken at night, so it has no reflectance. Use a day scene."
            )
        return _scaled(band, float(scale) / sun, float(offset) / sun)

    if field("SENSOR_ID") == "MSS":
        raise SourceError(
            f"{scene.name} is from Landsat's MSS, which has no blue or SWIR bands. Use TM or later."
        )
    with reading(file, ValueError):
        day = f"{field('DATE_ACQUIRED')} {field('SCENE_CENTER_TIME')[:8]}"
        date = pd.Timestamp(day) if field("DATE_ACQUIRED") else scene.date
        bands = tuple(map(scaled, scene.bands))
    return Scene(scene.name, bands, date, field("SPACECRAFT_ID") or scene.sensor)


def _snap(scene: Scene) -> Scene:
    """SNAP writes raw counts, and keeps names and scaling in a private TIFF tag that GDAL does not show."""
    file = scene.bands[0].file
    if "Dimap_Document" not in (header := _tiff_tag(file, _SNAP_TIFF_TAG)):
        return scene
    with reading(file, ElementTree.ParseError, ValueError):
        document = ElementTree.fromstring(header.strip("\0 \n"))
        entries = [
            entry
            for entry in document.iter("Spectral_Band_Info")
            if entry.findtext("VIRTUAL_BAND") != "true" and entry.find("Filter_Band_Info") is None
        ]
        bands = tuple(
            replace(
                band,
                name=entry.findtext("BAND_NAME", ""),
                scale=float(entry.findtext("SCALING_FACTOR", 1)),
                offset=float(entry.findtext("SCALING_OFFSET", 0)),
                nodata=float(entry.findtext("NO_DATA_VALUE", 0))
                if entry.findtext("NO_DATA_VALUE_USED") == "true"
                else band.nodata,
            )
            for band, entry in zip(scene.bands, entries, strict=True)
        )
        start = document.findtext(".//PRODUCT_SCENE_RASTER_START_TIME")
        date = pd.Timestamp(start).floor("s") if start else scene.date
    return Scene(scene.name, bands, date, scene.sensor or sensor_in(document.findtext(".//DATASET_NAME", "")))


def _tiff_tag(file: File, tag: int) -> str:
    from PIL.TiffImagePlugin import ImageFileDirectory_v2

    with file.path.open("rb") as stream:
        header = stream.read(16)
        if header[:4] not in (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"):
            return ""
        directory = ImageFileDirectory_v2(header if b"+" in header[2:4] else header[:8])
        stream.seek(directory.next)
        directory.load(stream)
        return str(directory.get(tag, ""))
