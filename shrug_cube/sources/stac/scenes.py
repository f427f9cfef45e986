"""What to read from each item: its assets under schema names, each with settled radiometry."""

import math
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import numpy as np
import pandas as pd
import pystac
import xarray as xr

from shrug_cube.bands.names import identify, is_known
from shrug_cube.bands.radiometry import Radiometry, resolve
from shrug_cube.bands.sensors import Sensor, find_sensor
from shrug_cube.errors import BandError, RadiometryError
from shrug_cube.sources.stac.client import is_url
from shrug_cube.sources.stac.overpasses import is_undecidable
from shrug_cube.sources.stac.products import Product, is_radiance, platform, recognise
from shrug_cube.sources.stac.rasters import File

QUALITY = "quality"


@dataclass(frozen=True)
class Asset:
    """One band of one item. A cloud mask has a ``scheme``, and reflectance has ``radiometry``."""

    file: File
    index: int = 1
    nodata: float | None = None
    radiometry: Radiometry | None = None
    scheme: str | None = None


@dataclass(frozen=True)
class Scene:
    """An item, the time of the slice that it goes into, and its assets by band."""

    item: pystac.Item
    time: pd.Timestamp
    sensor: str
    assets: Mapping[str, Asset]
    keys: Mapping[str, str]

    @property
    def witness(self) -> str:
        """The band that stands for the scene: red, which is among the finest."""
        present = [band for band, asset in self.assets.items() if asset.radiometry and asset.file.href]
        return "B04" if "B04" in present else (present or list(self.assets))[0]


def scene_of(
    item: pystac.Item,
    time: pd.Timestamp,
    names: Mapping[str, str] | None,
    scale: float | None,
    offset: float | None,
) -> Scene:
    """The item's scene. ``names`` maps asset keys to bands, for an item whose own names do not tell."""
    if is_radiance(item):
        raise RadiometryError(
            f"{item.id} is a Level-1 product, whose scale gives radiance, not reflectance. Search a surface "
            "reflectance collection instead, such as collection='landsat-c2-l2' (--collection)."
        )
    product = recognise(item)
    if product and not names:
        places = {band: (key, 1) for band, key in product.keys.items()}
        places |= {QUALITY: (product.mask[0], 1)} if product.mask else {}
        sensor, scheme = product.sensor, product.mask[1] if product.mask else None
    else:
        places, scheme, sensor = _by_name(item, names)

    assets = {}
    for band, (key, index) in places.items():
        file = File(item.id, band, _href(item.assets.get(key)), product.provider if product else None)
        fields = _declared(item.assets.get(key), index)
        if band == QUALITY:
            assets[band] = Asset(file, index, scheme=scheme)
            continue
        if product:
            radiometry = _of_product(item, product, fields, scale, offset)
        else:
            radiometry = _of_stranger(item, file, index, fields, scale, offset)
        nodata = fields.get("nodata", product and product.nodata)
        nodata = None if nodata is None or math.isnan(float(nodata)) else float(nodata)
        assets[band] = Asset(file, index, nodata, radiometry)
    return Scene(item, time, sensor, assets, {band: key for band, (key, _) in places.items()})


def offsets(items: Sequence[pystac.Item], offset: float | None) -> list[float | None]:
    """The user's offset for each item. Where it settles undecidable items, the others keep their own."""
    doubtful = [is_undecidable(item) for item in items]
    return [offset if each or not any(doubtful) else None for each in doubtful]


def _of_product(
    item: pystac.Item, product: Product, fields: Mapping[str, Any], scale: float | None, offset: float | None
) -> Radiometry:
    known_scale, known_offset, source = product.scale, product.offset, "provider table"
    declared = fields.get("scale", 1), fields.get("offset", 0)
    if declared != (1, 0):
        known_scale = declared[0]
        if not product.overrules and ("offset" in fields or known_scale != product.scale):
            known_offset, source = declared[1], "metadata"
    if offset is None and known_offset is None:
        raise RadiometryError(
            f"The offset of {item.id} is undecidable: its metadata do not say whether its counts hold the "
            "+1000 of processing baseline 04.00. Search collection='sentinel-2-c1-l2a' or "
            "catalog='planetary-computer' instead, or pass offset=-0.1 (--offset) if its darkest pixels are "
            "near 1000, and offset=0 if near 0."
        )
    known = Radiometry(float(known_scale), float(known_offset or 0), source)
    if scale is None and offset is None:
        return known
    given = Radiometry(
        float(scale or known.scale), known.offset if offset is None else float(offset), "arguments"
    )
    if known_offset is not None and replace(given, source=source) != known:
        message = f"scale= and offset= overrule the items' own, {known.scale:g} and {known.offset:g}."
        warnings.warn(message, stacklevel=1)
    return given


def _of_stranger(
    item: pystac.Item,
    file: File,
    index: int,
    fields: Mapping[str, Any],
    scale: float | None,
    offset: float | None,
) -> Radiometry:
    """An unknown product is read as a file would be, with the item's word taken before the file's."""
    declared, dtype = (fields.get("scale", 1), fields.get("offset", 0)), "uint16"
    if declared == (1, 0) and (scale is None or offset is None):
        with_file = file.use(lambda level: (level(None).scales, level(None).offsets, level(None).dtypes))
        *declared, dtype = (values[index - 1] for values in with_file)  # type: ignore[assignment]
    layer = xr.Variable((), np.zeros((), dtype), {"scale_factor": declared[0], "add_offset": declared[1]})
    try:
        return resolve(layer, _sensor(item), scale, offset)
    except RadiometryError as error:
        raise RadiometryError(f"{item.id}: {error}") from None


def _by_name(
    item: pystac.Item, names: Mapping[str, str] | None
) -> tuple[dict[str, tuple[str, int]], str | None, str]:
    """Each band's asset and index, the mask's scheme and the sensor, from the names of assets and bands."""
    labels: dict[str, tuple[str, int]] = {}
    for key, asset in item.assets.items():
        listed = asset.extra_fields.get("eo:bands") or asset.extra_fields.get("bands") or []
        if len(listed) < 2 and (is_known(key) or key in (names or ())):
            labels[key] = (key, 1)
        elif not {"visual", "thumbnail", "overview"} & {key, *(asset.roles or ())}:
            for index, band in enumerate(listed, 1):
                words = (band.get(field) for field in ("name", "common_name", "eo:common_name"))
                labels.setdefault(next(filter(is_known, words), f"{key}.{index}"), (key, index))
    if not any(map(is_known, labels)) and not names:
        raise BandError(
            f"{item.id} is no known reflectance product, and its assets ({', '.join(item.assets)}) name "
            "no bands. Search another collection, or pass bands= with a mapping from asset keys to bands."
        )
    try:
        naming = identify(list(labels), names, _sensor(item))
    except BandError as error:
        raise BandError(f"{item.id}: {error}") from None
    where = list(labels.values())
    places = {band: where[position] for band, position in naming.bands.items()}
    places |= {QUALITY: where[naming.mask[0]]} if naming.mask else {}
    return places, naming.mask[1] if naming.mask else None, naming.sensor.name if naming.sensor else "unknown"


def _sensor(item: pystac.Item) -> Sensor | None:
    try:
        return find_sensor(platform(item))
    except BandError:
        return None


def _declared(asset: pystac.Asset | None, index: int) -> dict[str, Any]:
    """The scale, offset and nodata that an asset declares, in the words of STAC 1.0 or 1.1."""
    fields = dict(asset.extra_fields) if asset else {}
    for listing in ("bands", "raster:bands"):
        fields |= next(iter(fields.get(listing, [])[index - 1 :]), {})
    plain = {name.removeprefix("raster:"): value for name, value in fields.items() if value is not None}
    return {name: plain[name] for name in ("scale", "offset", "nodata") if name in plain}


def _href(asset: pystac.Asset | None) -> str:
    """Empty for an asset that is not there."""
    if asset is None:
        return ""
    # pystac would look for a mirror's absolute path on the server of the item's self link.
    is_complete = is_url(asset.href) or Path(asset.href).is_absolute()
    href = asset.href if is_complete else asset.get_absolute_href() or asset.href
    if urlsplit(href).hostname == "landsatlook.usgs.gov":  # That address leads to a login.
        return asset.extra_fields.get("alternate", {}).get("s3", {}).get("href", href)
    return href
