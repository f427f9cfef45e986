"""Which product an item holds, from its metadata alone, so that a mirrored item is known too."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

import pystac

from shrug_cube.bands.radiometry import COLLECTION_2
from shrug_cube.bands.schema import SCHEMA, SHARED_BANDS

ESA_OFFSET = -0.1
FIRST_BASELINE_WITH_OFFSET = 4.0
_FLAGS = ("earthsearch:boa_offset_applied", "sentinel:boa_offset_applied")


@dataclass(frozen=True)
class Product:
    """Where a product keeps each schema band, and how it stores reflectance.

    Attributes:
        keys: The asset of each band.
        mask: The cloud mask's asset and scheme.
        offset: None where nothing decides it.
        overrules: Whether ``offset`` holds even against the one that the item declares.
    """

    sensor: str
    provider: str | None
    keys: Mapping[str, str]
    mask: tuple[str, str] | None
    scale: float = 1e-4
    offset: float | None = 0.0
    nodata: float = 0
    overrules: bool = False


def _keys(names: str, pattern: str = "{}") -> dict[str, str]:
    """Asset keys listed in schema order, with a dash for a band that the product lacks."""
    return {
        band: pattern.format(name) for band, name in zip(SCHEMA, names.split(), strict=True) if name != "-"
    }


_COMMON = "coastal blue green red rededge1 rededge2 rededge3 nir nir08 nir09 cirrus swir16 swir22"
_NUMBERS = dict(zip(SCHEMA, SCHEMA, strict=True))
_CDSE = "01_60 02_10 03_10 04_10 05_20 06_20 07_20 08_10 8A_20 09_60 - 11_20 12_20"
_DEA_S2 = "coastal_aerosol blue green red red_edge_1 red_edge_2 red_edge_3 nir_1 nir_2 - - swir_2 swir_3"
_DEA_LANDSAT = "coastal_aerosol blue green red - - - - nir - - swir_1 swir_2"
_DEA_MASK, _HLS_MASK = ("oa_fmask", "DEA_FMASK"), ("Fmask", "HLS_FMASK")

_SENTINEL_2 = (
    Product("sentinel-2-l2a", "earth-search", _keys(_COMMON), ("scl", "SCL")),
    Product("sentinel-2-l2a", "planetary-computer", _NUMBERS, ("SCL", "SCL")),
    Product("sentinel-2-l2a", "cdse", _keys(_CDSE, "B{}m"), ("SCL_20m", "SCL")),
)
_LANDSAT = tuple(
    Product("landsat", provider, keys, (mask, "QA_PIXEL"), *COLLECTION_2)
    for provider, keys, mask in (
        ("earth-search", _keys("coastal blue green red - - - - nir08 - - swir16 swir22"), "qa_pixel"),
        ("deafrica", _keys("1 2 3 4 - - - - 5 - - 6 7", "SR_B{}"), "QA_PIXEL"),
    )
)
_LANDSAT_TM = replace(_LANDSAT[1], keys=_keys("- 1 2 3 - - - - 4 - - 5 7", "SR_B{}"))
_HLS = {
    "L30": Product("hls-l30", "cmr", _keys("1 2 3 4 - - - - 5 - 9 6 7", "B0{}"), _HLS_MASK, nodata=-9999),
    "S30": Product("hls-s30", "cmr", _NUMBERS, _HLS_MASK, nodata=-9999),
}
_DEA = (
    Product("sentinel-2", "dea", _keys(_DEA_S2, "nbart_{}"), _DEA_MASK, nodata=-999),
    Product("landsat", "dea", _keys(_DEA_LANDSAT, "nbart_{}"), _DEA_MASK, nodata=-999),
)


def recognise(item: pystac.Item) -> Product | None:
    """The item's product, or None if it is not one of the table's."""
    text, collection = _names(item), item.collection_id or ""
    if any(key.startswith("nbart_") for key in item.assets):
        return _laid_out(item, _DEA[0]) if platform(item).startswith("sentinel") else _landsat(item, _DEA[1])
    if found := re.search(r"(?i)HLS2?[._-]?([LS]30)", text):
        provider = "planetary-computer" if collection.startswith("hls2") else "cmr"
        return _laid_out(item, replace(_HLS[found[1].upper()], provider=provider))
    if platform(item).startswith("sentinel-2"):
        return _sentinel_2(item) if re.search(r"(?i)l2a|l1c|msi2a|msi1c", text) else None
    if re.search(r"L2S[PR]|landsat-c2-?l2|\bls\d_sr\b", text):
        is_tm = platform(item) in ("landsat-4", "landsat-5", "landsat-7")
        product = _landsat(item, _LANDSAT[0], _LANDSAT_TM if is_tm else _LANDSAT[1])
        if product and "c2l2" in collection:
            return replace(product, provider="usgs")
        if product and ("tilejson" in item.assets or ".blob." in str([*item.assets.values()])):
            return replace(product, provider="planetary-computer")
        return product
    return None


def platform(item: pystac.Item) -> str:
    """The satellite, in one spelling: ``sentinel-2b``, ``landsat-8``. For HLS without one, ``hls-l30``."""
    text = f"{item.properties.get('platform', '')} {_names(item)}".lower()
    for pattern, template in (
        (r"^landsat[ _-]?(\d)", r"landsat-\1"),
        (r"^sentinel[ _-]?2([a-d])", r"sentinel-2\1"),
        (r"hls2?[._-]?([ls]30)", r"hls-\1"),
        (r"\bs2([a-d])_", r"sentinel-2\1"),
        (r"\b(?:l[cote]0|ls)(\d)_", r"landsat-\1"),
        (r"sentinel[ _-]?2|\bs2_", "sentinel-2"),
    ):
        if found := re.search(pattern, text):
            return found.expand(template)
    return str(item.properties.get("platform", "")).lower()


def tile(item: pystac.Item) -> str | None:
    """The MGRS tile or the Landsat path and row."""
    properties = item.properties
    if found := re.search(r"[_.]T?(\d{1,2}[C-X][A-Z]{2})[_.]", _names(item)):
        return found[1].zfill(5)
    if "landsat:wrs_path" in properties:
        return f"{properties['landsat:wrs_path']:0>3}{properties.get('landsat:wrs_row', ''):0>3}"
    return properties.get("odc:region_code") or properties.get("grid:code")


def baseline(item: pystac.Item) -> float | None:
    """Sentinel-2's processing baseline."""
    for key in ("s2:processing_baseline", "sentinel:processing_baseline", "processing:version"):
        if re.fullmatch(r"\d\d?\.\d\d?", str(item.properties.get(key))):
            return float(item.properties[key])
    found = re.search(r"_N(\d{4})_", _names(item))
    return int(found[1]) / 100 if found else None


def is_radiance(item: pystac.Item) -> bool:
    """Whether the item's scale gives radiance, as Landsat Level-1's does."""
    if str(item.properties.get("landsat:correction")).startswith("L1"):
        return True
    return any(
        "steradian" in str(band.get("unit"))
        for key in ("red", "B04")
        if key in item.assets
        for band in item.assets[key].extra_fields.get("raster:bands", [item.assets[key].extra_fields])
    ) or bool(re.match(r"landsat-c2-?l1", item.collection_id or ""))


def _names(item: pystac.Item) -> str:
    """Every name that the item goes by."""
    keys = ("s2:product_uri", "s2:product_type", "product:type", "sentinel:product_id", "landsat:correction")
    others = (str(item.properties[key]) for key in (*keys, "odc:product") if key in item.properties)
    return " ".join((item.id, item.collection_id or "", *others))


def _laid_out(item: pystac.Item, *products: Product) -> Product | None:
    """The first of ``products`` whose asset keys the item uses."""
    return next((p for p in products if any(p.keys[band] in item.assets for band in SHARED_BANDS)), None)


def _landsat(item: pystac.Item, *products: Product) -> Product | None:
    product = _laid_out(item, *products)
    name = platform(item)
    if product is None or not name.startswith("landsat-"):
        return product
    keys = {band: key for band, key in product.keys.items() if band != "B01" or name >= "landsat-8"}
    return replace(product, sensor=name, keys=keys)


def _sentinel_2(item: pystac.Item) -> Product | None:
    product, version = _laid_out(item, *_SENTINEL_2), baseline(item)
    if product is None:
        return None
    offset = None if version is None else ESA_OFFSET if version >= FIRST_BASELINE_WITH_OFFSET else 0.0
    if re.search(r"(?i)l1c|msi1c", _names(item)):
        return replace(product, sensor="sentinel-2-l1c", mask=None, offset=offset)
    product = replace(product, keys={band: key for band, key in product.keys.items() if band != "B10"})
    flags = [item.properties[key] for key in _FLAGS if key in item.properties]
    # Earth Search's older COGs. Some had the 1000 taken off, and only a true flag says so reliably.
    if flags or re.search(r"_\d{8}_\d+_L2A\b|\bs2_l2a\b|l2a-cogs", _names(item)):
        offset = 0.0 if offset == 0 or True in flags else None
        return replace(product, provider="earth-search", offset=offset, overrules=True)
    return replace(product, offset=offset)
