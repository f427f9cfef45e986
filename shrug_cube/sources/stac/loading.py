"""STAC items as a lazy, matched cube."""

import json
import re
from collections.abc import Iterator
from dataclasses import asdict, replace
from typing import Any

import odc.stac
import pystac
import rioxarray  # noqa: F401  (registers .rio)
import shapely
import xarray as xr
from dask.base import tokenize

from shrug_cube.bands.schema import BAND_SCHEMA
from shrug_cube.core.layers import LAYERS
from shrug_cube.core.tiling import CHUNK
from shrug_cube.errors import LimitError
from shrug_cube.sources.area import beside
from shrug_cube.sources.chunking import Chunks, chunk_sizes
from shrug_cube.sources.grids import outline
from shrug_cube.sources.stac import skips
from shrug_cube.sources.stac.items import when
from shrug_cube.sources.stac.planning import Job, plan
from shrug_cube.sources.stac.providers import unsigned
from shrug_cube.sources.stac.reader import READER, Driver, Reader
from shrug_cube.sources.stac.scenes import QUALITY, Asset, Scene

MAX_TILES = 2_000_000
"""The most that one cube may hold. The graph of a larger one would not fit in memory."""

_RIM = 0.003
"""Degrees around an outline, so that simplifying it loses no pixel."""


def load_items(items: Any, *, chunks: Chunks = None, **arguments: Any) -> xr.Dataset:
    """The items as a matched cube, with a slice per overpass. ``sc.load`` describes the arguments."""
    sizes = chunk_sizes(chunks)
    return build(plan(items, **arguments)).chunk(sizes)


def build(job: Job) -> xr.Dataset:
    """The job's cube."""
    if job.tiles > MAX_TILES:
        raise LimitError(
            f"The cube would have {job.tiles:,} tiles, and one may have {MAX_TILES:,}. "
            "Load a smaller area or fewer dates at a time, or pass a coarser resolution=."
        )
    attrs = _attrs(job.scenes)
    if job.skip_unreadable:
        assets = [_name(asset) for scene in job.scenes for asset in scene.assets.values()]
        attrs["skip_log"] = tokenize(assets, job.grid)
        skips.start(attrs["skip_log"])
    loaded = odc.stac.load(
        _uniform_items(job, attrs.get("skip_log")),
        job.bands,
        geobox=job.grid,
        chunks={"time": 1, "y": CHUNK, "x": CHUNK},
        preserve_original_order=True,
        driver=Driver(job.bands),
    )
    time, y, x = (loaded[dim].to_numpy() for dim in loaded[job.bands[0]].dims)
    cube = xr.Dataset(coords={"time": time, "y": y, "x": x}, attrs=attrs)
    cube = (
        cube.rio.write_crs(str(job.grid.crs))
        .rio.write_coordinate_system()
        .rio.write_transform(job.grid.transform)
    )

    for band in job.bands:
        about = LAYERS[band].attrs if band == QUALITY else {"long_name": band, "units": "1"}
        cube[band] = xr.Variable(
            ("time", "y", "x"), loaded[band].data, about, {"grid_mapping": "spatial_ref"}
        )
    return job.area.mask(cube) if job.area else cube


def _uniform_items(job: Job, skip_log: str | None) -> Iterator[pystac.Item]:
    """The scenes as items of one made-up collection, whose footprints leave out needless chunks."""
    frame = outline(job.grid)
    reach = frame if job.area is None or job.area.is_box else beside(job.area.shape, frame)
    reach = reach.simplify(_RIM / 3).buffer(_RIM, quad_segs=2)
    for number, (scene, shape) in enumerate(zip(job.scenes, job.outlines, strict=True)):
        near = beside(shape, frame).simplify(_RIM / 3).buffer(_RIM, quad_segs=2) & reach
        geometry = shapely.geometry.mapping(near if near.area else reach)
        item = pystac.Item(str(number), geometry, None, scene.time.to_pydatetime(), {})
        assets = tuple(scene.assets.values())
        for band, asset in scene.assets.items():
            reader = Reader(asset, assets, scene.time.isoformat(), skip_log)
            # odc-stac names its tasks by href alone, so the href must stand for all that decides the values.
            href = f"shrug://{tokenize(_name(asset), reader.time, skip_log)}"
            item.add_asset(band, pystac.Asset(href, extra_fields={READER: reader}))
        yield item


def _name(asset: Asset) -> str:
    """Everything about an asset but its signature. Any other query may be what tells two files apart."""
    href = asset.file.href
    if re.search(r"(?i)[?&][\w-]*(sig|signature|token|key)=", href):
        href = unsigned(href)
    return repr(replace(asset, file=replace(asset.file, href=href)))


def _attrs(scenes: list[Scene]) -> dict[str, Any]:
    sources = []
    for scene in scenes:
        asset = scene.assets[scene.witness]
        assert asset.radiometry is not None
        href = scene.item.get_self_href() or asset.file.href
        times = {"datetime": f"{when(scene.item).isoformat()}Z", "time": scene.time.isoformat()}
        sources.append({"id": scene.item.id, "href": unsigned(href), **times, **asdict(asset.radiometry)})
    radiometry = {}
    for field in ("scale", "offset", "source"):
        values = {source["id"]: source[field] for source in sources}
        radiometry[field] = values if len(set(values.values())) > 1 else sources[0][field]
    return {
        "band_schema": BAND_SCHEMA,
        "sensor": ", ".join(sorted({scene.sensor for scene in scenes})),
        "radiometry": json.dumps(radiometry),
        "source_items": json.dumps(sources),
    }
