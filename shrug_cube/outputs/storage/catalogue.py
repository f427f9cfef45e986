"""The static STAC 1.1 catalogue of a saved result. Links within it are relative, so the folder can move."""

import json
import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import shapely
import xarray as xr
from rasterio.warp import transform_bounds, transform_geom
from shapely.affinity import translate

from shrug_cube import __version__
from shrug_cube.grids.ground import Ground
from shrug_cube.operators.chunks import ground_of
from shrug_cube.outputs.storage.manifest import FORMAT_VERSION
from shrug_cube.outputs.storage.provenance import skips_by_scene, sources_by_scene
from shrug_cube.outputs.storage.rasters import Raster, scene_dates, scene_names

NAME = "catalog.json"
PLACEHOLDER_DATE = pd.Timestamp("1970-01-01")

_COG = "image/tiff; application=geotiff; profile=cloud-optimized"
_JSON, _GEOJSON = "application/json", "application/geo+json"
_MEDIA_TYPES = {
    ".csv": "text/csv",
    ".gpkg": "application/geopackage+sqlite3",
    ".html": "text/html",
    ".json": _JSON,
    ".parquet": "application/vnd.apache.parquet",
}
_EXTENSIONS = {"projection": "v2.0.0", "classification": "v2.0.0"}
_RECORDED = ("model", "model_checksum", "event", "max_risk", "guarantee", "sensor", "band_substitutions")


def write_items(result: xr.Dataset, folder: Path) -> None:
    """Write an item into each scene's folder."""
    shared, sources, skips = _shared_fields(result), sources_by_scene(result), skips_by_scene(result)
    for name, date, used, skipped in zip(
        scene_names(result), scene_dates(result), sources, skips, strict=True
    ):
        lists = {"shrug:source_items": used, "shrug:skipped_assets": skipped}
        properties = _dates(result, date) | shared["properties"] | {k: v for k, v in lists.items() if v}
        links = [_link(rel, f"../{NAME}", _JSON) for rel in ("root", "parent")]
        links += [_link("derived_from", each["href"], _GEOJSON) for each in used if each.get("href")]
        item = {"type": "Feature", "stac_version": "1.1.0", "id": name} | shared
        _write(item | {"properties": properties, "links": links}, folder / name / f"{name}.json")


def write_catalogue(result: xr.Dataset, folder: Path, related: list[str]) -> None:
    """Write the catalogue of the items, which links the ``related`` files too."""
    names = scene_names(result)
    links = [_link("root", f"./{NAME}", _JSON)]
    links += [_link("item", f"./{name}/{name}.json", _GEOJSON) for name in names]
    links += [_link("related", f"./{name}", _MEDIA_TYPES[Path(name).suffix]) for name in related]
    event = result.attrs.get("event", "an event")
    catalogue = {
        "type": "Catalog",
        "stac_version": "1.1.0",
        "id": "shrug-cube",
        "description": f"Maps of {event}, with a decision for each tile. {result.attrs.get('guarantee', '')}",
        "shrug:format_version": FORMAT_VERSION,
        "links": links,
    }
    _write(catalogue, folder / NAME)


def _write(content: dict[str, Any], path: Path) -> None:
    text = json.dumps(content, indent=2, default=lambda value: np.asarray(value).tolist())
    path.write_text(text + "\n", encoding="utf-8")


def _link(rel: str, href: str, media_type: str) -> dict[str, str]:
    return {"rel": rel, "href": href, "type": media_type}


def _shared_fields(result: xr.Dataset) -> dict[str, Any]:
    """All that the items have in common."""
    ground = ground_of(result)
    properties = {f"shrug:{key}": result.attrs[key] for key in _RECORDED if key in result.attrs}
    if "radiometry" in result.attrs:
        properties["shrug:radiometry"] = json.loads(result.attrs["radiometry"])
    properties["shrug:version"] = __version__
    assets = {str(name): _asset(Raster.of(layer)) for name, layer in result.items()}
    classified = any(key.startswith("classification:") for asset in assets.values() for key in asset)
    return {
        "stac_extensions": [
            f"https://stac-extensions.github.io/{name}/{version}/schema.json"
            for name, version in _EXTENSIONS.items()
            if classified or name != "classification"
        ],
        **_footprint(ground),
        "properties": _projection(ground) | properties,
        "assets": assets,
    }


def _dates(result: xr.Dataset, date: pd.Timestamp | None) -> dict[str, Any]:
    def text(date: pd.Timestamp) -> str:
        return f"{date.tz_convert(None).isoformat() if date.tz else date.isoformat()}Z"

    if date is not None:
        return {"datetime": text(date)}
    if days := re.findall(r"\d{8}", result.attrs.get("composite_dates", "").replace("-", "")):
        first, last = pd.Timestamp(min(days)), pd.Timestamp(max(days))
        end = last + pd.Timedelta(days=1, seconds=-1)
        return {"datetime": text(last), "start_datetime": text(first), "end_datetime": text(end)}
    return {"datetime": text(PLACEHOLDER_DATE), "shrug:datetime_unknown": True}


def _projection(ground: Ground) -> dict[str, Any]:
    authority = ground.crs and ground.crs.to_authority(min_confidence=90)
    fields: dict[str, Any] = {"proj:code": ":".join(authority) if authority else None}
    if ground.crs and not authority:
        fields["proj:wkt2"] = ground.crs.to_wkt()
    return fields | {"proj:shape": list(ground.shape), "proj:transform": list(ground.transform)[:6]}


def _footprint(ground: Ground) -> dict[str, Any]:
    """The outline in degrees, cut at the antimeridian, where a box's west is greater than its east."""
    if ground.crs is None:
        return {"geometry": None}
    outline = ground.place(shapely.box(0, 0, *ground.shape[::-1]).segmentize(max(ground.shape) / 4))
    crs = ground.crs.to_wkt()
    geometry = shapely.geometry.shape(transform_geom(crs, "EPSG:4326", outline))
    if geometry.bounds[2] > 180:  # Only a grid in degrees runs on past the antimeridian.
        halves = (shapely.clip_by_rect(translate(geometry, by), -180, -90, 180, 90) for by in (0, -360))
        geometry = shapely.union_all(list(halves))
    west, south, east, north = transform_bounds(crs, "EPSG:4326", *shapely.bounds(outline))
    west, east = (lon if abs(lon) <= 180 else (lon + 180) % 360 - 180 for lon in (west, east))
    return {
        "geometry": shapely.orient_polygons(geometry).__geo_interface__,
        "bbox": [west, south, east, north],
    }


def _asset(raster: Raster) -> dict[str, Any]:
    asset: dict[str, Any] = {
        "href": f"./{raster.file}",
        "type": _COG,
        "title": raster.title,
        "roles": ["data"],
    }
    asset["data_type"] = raster.dtype.name
    if raster.nodata is not None:
        asset["nodata"] = "nan" if np.isnan(raster.nodata) else raster.nodata
    if raster.bit_flags:
        asset["classification:bitfields"] = [
            {
                "name": name,
                "offset": bit.bit_length() - 1,
                "length": 1,
                "classes": [{"value": 0, "name": "no"}, {"value": 1, "name": "yes"}],
            }
            for bit, name in raster.classes.items()
        ]
    elif raster.classes:
        asset["classification:classes"] = [
            {"value": value, "name": name}
            | ({"color_hint": raster.colours[value][1:].upper()} if value in raster.colours else {})
            | ({"nodata": True} if value == raster.nodata else {})
            for value, name in raster.classes.items()
        ]
    return asset
