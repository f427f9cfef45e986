"""A job, worked out from metadata before any pixel is read: its scenes, bands and grid."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any

import pystac
import shapely
from affine import Affine
from odc.geo.geobox import GeoBox

from shrug_cube.bands.names import BandNames, identify
from shrug_cube.bands.radiometry import check_arguments
from shrug_cube.bands.schema import BAND_WORDS, SCHEMA, STAND_INS
from shrug_cube.bands.sensors import SENTINEL_2
from shrug_cube.core.tiling import tile_count
from shrug_cube.errors import BandError, InputError, SourceError
from shrug_cube.sources import grids
from shrug_cube.sources.area import Area
from shrug_cube.sources.stac import rasters, readahead
from shrug_cube.sources.stac.client import CONNECTIONS
from shrug_cube.sources.stac.items import as_items, footprint, noted_area, when
from shrug_cube.sources.stac.overpasses import distinct, is_undecidable, overpasses
from shrug_cube.sources.stac.scenes import QUALITY, Scene, offsets, scene_of


@dataclass(frozen=True)
class Job:
    """Where scenes overlap in one slice, the earlier in ``scenes`` wins. ``outlines`` are theirs."""

    scenes: list[Scene]
    outlines: list[shapely.Geometry]
    bands: list[str]
    grid: GeoBox
    area: Area | None
    skip_unreadable: bool

    @property
    def dates(self) -> int:
        return len({scene.time for scene in self.scenes})

    @property
    def tiles(self) -> int:
        return self.dates * tile_count(self.grid.height) * tile_count(self.grid.width)


def plan(
    source: Any,
    *,
    bands: BandNames | None = None,
    scale: float | None = None,
    offset: float | None = None,
    bbox: Any = None,
    aoi: Any = None,
    resolution: float | None = None,
    crs: Any = None,
    skip_unreadable: bool = False,
) -> Job:
    """The job that ``load_items`` does with these arguments."""
    check_arguments(scale, offset)
    rasters.close_all()
    readahead.reset()
    items = _usable(as_items(source), offset)
    given = Area.of(bbox, aoi)
    area = given or noted_area(items)

    mapping = bands if isinstance(bands, Mapping) else None
    wanted = None if bands is None or mapping else _schema_names(bands)
    slices = [(item, min(map(when, group))) for group in overpasses(items) for item in group]
    own_offsets = offsets([item for item, _ in slices], offset)
    scenes = [scene_of(*pair, mapping, scale, each) for pair, each in zip(slices, own_offsets, strict=True)]
    names = _bands(scenes, wanted)
    scenes = [replace(scene, assets={band: scene.assets[band] for band in names}) for scene in scenes]

    with ThreadPoolExecutor(CONNECTIONS) as pool:
        natives = list(pool.map(lambda scene: _native(scene, skip_unreadable), scenes))
    outlines = {native: grids.outline(native) for native in dict.fromkeys(natives) if native is not None}
    if not outlines:
        raise SourceError(
            f"None of the {len(scenes)} items can be read. Load them without skipping to see why."
        )
    outlines = {native: shape for native, shape in outlines.items() if not area or area.touches(shape)}
    if not outlines:
        raise InputError(f"None of the {len(scenes)} items covers the area ({area}). Put longitude first.")
    target = grids.choose(outlines, area, not given and bool(area and area.is_box), resolution, crs)
    if target.crs and target.crs.geographic and target.boundingbox.right > 180 + target.resolution.x:
        raise InputError("The area crosses the antimeridian, where longitudes break. Pass a projected crs=.")

    shapes = [
        footprint(scene.item) or grids.outline(target) if native is None else outlines.get(native)
        for scene, native in zip(scenes, natives, strict=True)
    ]
    scenes = [scene for scene, shape in zip(scenes, shapes, strict=True) if shape]
    return Job(scenes, list(filter(None, shapes)), names, target, area, skip_unreadable)


def _usable(items: list[pystac.Item], offset: float | None) -> list[pystac.Item]:
    """Each item once, less the undecidable ones that another item can replace."""
    unique = {(item.id, *(asset.href for asset in item.assets.values())): item for item in items}.values()
    if not unique:
        raise InputError("There are no items to load. Widen the search.")
    spare = {id(item) for item in unique if offset is None and is_undecidable(item)}
    if spare:
        spare -= set(map(id, distinct(unique)))
    return [item for item in unique if id(item) not in spare]


def _schema_names(bands: Any) -> list[str]:
    names = bands.split(",") if isinstance(bands, str) else list(bands)
    naming = identify(names, None, SENTINEL_2)
    if len(naming.bands) + bool(naming.mask) < len(names):
        raise BandError(f"For STAC items, bands= picks among {', '.join(SCHEMA)}. It cannot be {bands}.")
    return list(naming.bands)


def _bands(scenes: Sequence[Scene], wanted: list[str] | None) -> list[str]:
    """The bands that every product has. An item that lacks one of its product's counts as unreadable."""
    present = {band for scene in scenes for band, asset in scene.assets.items() if asset.file.href}
    shared = [b for b in (*SCHEMA, QUALITY) if b in present and all(b in scene.assets for scene in scenes)]
    if QUALITY in present and QUALITY not in shared:
        bare = next(scene.item.id for scene in scenes if QUALITY not in scene.assets)
        raise InputError(f"{bare} has no cloud mask, while other items do. Load each product by itself.")
    if not set(shared) - {QUALITY}:
        raise BandError("The items have no band in common. Load each product by itself.")
    if wanted is None:
        return shared
    sources = {band: band if band in shared else STAND_INS.get(band) for band in wanted}
    if missing := [f"{band} ({BAND_WORDS[band]})" for band in wanted if sources[band] not in shared]:
        raise BandError(
            f"The items lack {', '.join(missing)}: they have {', '.join(shared)}. Search another collection."
        )
    return [band for band in shared if band in sources.values() or band == QUALITY]


def _native(scene: Scene, skip_unreadable: bool) -> GeoBox | None:
    """The scene's own grid, from its item or else from its file's header. None if that is skipped."""
    asset = scene.item.assets.get(scene.keys[scene.witness])
    fields = scene.item.properties | (asset.extra_fields if asset else {})
    crs = fields.get("proj:epsg") or fields.get("proj:code") or fields.get("proj:wkt2")
    if crs and fields.get("proj:shape") and fields.get("proj:transform"):
        return GeoBox(tuple(fields["proj:shape"]), Affine(*fields["proj:transform"][:6]), grids.crs_of(crs))
    try:
        return scene.assets[scene.witness].file.use(lambda level: grids.grid_of(level(None)))
    except SourceError:
        if skip_unreadable:
            return None
        raise
