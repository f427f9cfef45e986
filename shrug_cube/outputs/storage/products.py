"""What stands beside a result's rasters: tables, polygons, the composite and the report."""

import io
import warnings
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import geopandas as gpd
import xarray as xr
from dask.delayed import Delayed

from shrug_cube.errors import InputError
from shrug_cube.operators.areas import lazy_areas, write_csv
from shrug_cube.operators.composite import composite
from shrug_cube.operators.polygons import lazy_polygons
from shrug_cube.operators.tables import lazy_tiles
from shrug_cube.outputs.ordering import ChunkByChunk
from shrug_cube.outputs.report import lazy_page
from shrug_cube.outputs.storage import catalogue
from shrug_cube.outputs.storage.manifest import Manifest
from shrug_cube.outputs.storage.rasters import scene_names
from shrug_cube.outputs.storage.scenes import SceneWriter
from shrug_cube.outputs.storage.streaming import compute_here, consuming
from shrug_cube.staging import writing

TILES, AREAS, EVENTS, REPORT, COMPOSITE = (
    "tiles.parquet",
    "areas.csv",
    "events.gpkg",
    "report.html",
    "composite",
)


def names(result: xr.Dataset) -> list[str]:
    """All that ``write_products`` may write."""
    return [TILES, AREAS, EVENTS, REPORT] + [COMPOSITE] * (result.sizes.get("time", 1) > 1)


def check_options(result: xr.Dataset, zones: Any, min_area: float) -> None:
    """Raise now, rather than after scoring, if these cannot be used."""
    if zones is not None:
        lazy_areas(result, zones)
    if min_area:
        lazy_polygons(result, min_area)


def write_products(saved: xr.Dataset, folder: Path, target: Path, zones: Any, min_area: float) -> list[str]:
    """Write all that the layers allow, in one pass, and return the paths to link from the catalogue."""
    plans: dict[str, tuple[Callable[[], Delayed], Callable[[Any, Path], Any]]] = {
        TILES: (lambda: lazy_tiles(saved), gpd.GeoDataFrame.to_parquet),
        AREAS: (lambda: lazy_areas(saved, zones), write_csv),
        EVENTS: (lambda: lazy_polygons(saved, min_area), _write_geopackage),
        REPORT: (lambda: lazy_page(saved), lambda page, path: path.write_text(page, encoding="utf-8")),
    }
    lazy, merged, blocks = {}, None, []
    for name, (build, _) in plans.items():
        with suppress(InputError):
            lazy[name] = build()
    if COMPOSITE in names(saved):
        with suppress(InputError):
            merged = composite(saved)
    if merged is not None:
        writer = SceneWriter(merged, folder / COMPOSITE, target)
        # Optimising would rename the composite's tasks, which the other products share.
        blocks = consuming(writer.blocks, writer.add).to_delayed(optimize_graph=False).ravel().tolist()
    with ChunkByChunk():
        contents, _ = compute_here(lazy, blocks)
    with writing(target):
        for name, content in contents.items():
            plans[name][1](content, folder / name)
        if merged is None:
            return list(contents)
        catalogue.write_items(merged, folder / COMPOSITE)
        catalogue.write_catalogue(merged, folder / COMPOSITE, [])
        Manifest.of(merged, "", [*scene_names(merged), catalogue.NAME]).write(folder / COMPOSITE)
    return [*contents, f"{COMPOSITE}/{catalogue.NAME}"]


def _write_geopackage(events: gpd.GeoDataFrame, path: Path) -> None:
    """Built in memory, since GDAL does not say that a disk is full. Version 1.3 opens in older QGIS too."""
    content = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "'crs' was not provided")
        events.to_file(content, driver="GPKG", layer=path.stem, geometry_type="Polygon", VERSION="1.3")
    path.write_bytes(content.getbuffer())
