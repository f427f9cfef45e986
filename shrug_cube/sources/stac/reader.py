"""An odc-stac driver that converts each item to reflectance and mask classes before items merge."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pystac
from odc.geo.geobox import GeoBox
from odc.geo.overlap import compute_reproject_roi
from odc.geo.roi import roi_is_empty, w_
from odc.geo.warp import rio_reproject
from odc.loader import RasterBandMetadata, RasterGroupMetadata, RasterLoadParams, RasterSource, RioDriver

from shrug_cube.bands import pixels
from shrug_cube.bands.masks import decode_quality
from shrug_cube.bands.radiometry import doubt
from shrug_cube.core.layers import Quality
from shrug_cube.errors import RadiometryError
from shrug_cube.sources.grids import grid_of
from shrug_cube.sources.stac import readahead, skips
from shrug_cube.sources.stac.client import local_path
from shrug_cube.sources.stac.providers import unsigned
from shrug_cube.sources.stac.rasters import Opener, UnreadableError
from shrug_cube.sources.stac.scenes import QUALITY, Asset

Window = tuple[slice, slice]

READER = "shrug:reader"
"""The field of an asset that holds its ``Reader``."""

_NOTHING = np.s_[0:0, 0:0]
_AVERAGE_FROM = 1.4
"""Pixels this much coarser than the file's are averaged. Others take the nearest value, unmixed."""


@dataclass(frozen=True)
class Reader:
    """Reads one asset onto any part of a grid. ``neighbours`` are its item's assets.

    With a ``skip_log``, a fault is recorded and not raised.
    """

    asset: Asset
    neighbours: tuple[Asset, ...]
    time: str
    skip_log: str | None

    def read(self, cfg: RasterLoadParams, grid: GeoBox, **_: Any) -> tuple[Window, np.ndarray]:
        file = self.asset.file
        others = {
            other.file.band: partial(other.file.use, partial(_fetch, other, grid))
            for other in self.neighbours
            if other.file != file and not local_path(other.file.href)
        }
        readahead.announce((file.item, grid.transform), file.band, others)
        try:
            found = file.use(partial(_fetch, self.asset, grid))
        except UnreadableError as error:
            if self.skip_log is None:
                raise
            entry = {"id": file.item, "band": file.band, "href": unsigned(file.href), "time": self.time}
            skips.record(self.skip_log, entry | {"error": error.fault})
            found = None
        if found is None:
            return _NOTHING, np.empty((0, 0), cfg.dtype)

        stored, nodata, source, plan = found
        values = self._convert(stored, nodata)
        part, fill = grid[plan.roi_dst], cfg.fill_value
        if plan.paste_ok and (source.shape, source.resolution) == (part.shape, part.resolution):
            return plan.roi_dst, values
        method = "nearest" if plan.scale < _AVERAGE_FROM else "mode" if self.asset.scheme else "average"
        out = np.full(part.shape.yx, fill, values.dtype)
        return plan.roi_dst, rio_reproject(values, out, source, part, method, fill, fill)

    def _convert(self, stored: np.ndarray, tagged: float | None) -> np.ndarray:
        asset = self.asset
        if asset.radiometry is None:
            return decode_quality(stored, str(asset.scheme))
        nodata = tuple(value for value in {asset.nodata, tagged} if value is not None and np.isfinite(value))
        fill = np.broadcast_to(False, stored.shape)
        if worry := doubt(asset.radiometry, stored.dtype, None, False):
            try:
                pixels.survey(stored, nodata=(nodata,), doubt=worry, shape=(len(stored), len(stored.T)))
            except RadiometryError as error:
                raise RadiometryError(f"{asset.file.item}: {error}") from None
        return pixels.reflectance(stored, fill, radiometry=asset.radiometry, nodata=nodata)


def _fetch(asset: Asset, grid: GeoBox, level: Opener) -> tuple[np.ndarray, float | None, GeoBox, Any] | None:
    """The stored values under ``grid``, their nodata and grid, and how to place them."""
    dataset, index = level(None), asset.index
    source = grid_of(dataset)
    plan = compute_reproject_roi(source, grid)
    # Overviews mix mask classes, and mix in fill that the file does not declare.
    if not asset.scheme and dataset.nodata is not None and plan.scale > _AVERAGE_FROM:
        fine_enough = [factor for factor in dataset.overviews(index) if factor <= plan.scale * 1.001]
        if fine_enough:
            dataset = level(len(fine_enough) - 1)
            source = grid_of(dataset)
            plan = compute_reproject_roi(source, grid)
    if roi_is_empty(plan.roi_src) or roi_is_empty(plan.roi_dst):
        return None
    return dataset.read(index, window=w_[plan.roi_src]), dataset.nodata, source[plan.roi_src], plan


class Driver(RioDriver):
    """Loads items whose assets are keyed by band and carry their own ``Reader``."""

    def __init__(self, bands: Sequence[str]) -> None:
        super().__init__(md_parser=_Parser(bands))

    def open(self, src: RasterSource, ctx: Any) -> Any:
        return src.driver_data

    def capture_env(self) -> dict[str, Any]:
        return {}

    @contextmanager
    def restore_env(self, env: dict[str, Any], load_state: Any) -> Iterator[Any]:
        yield None


@dataclass(frozen=True)
class _Parser:
    bands: Sequence[str]

    def extract(self, md: Any) -> RasterGroupMetadata:
        mask, reflectance = (
            RasterBandMetadata("uint8", int(Quality.NO_DATA)),
            RasterBandMetadata("float32", np.nan),
        )
        return RasterGroupMetadata(
            {(band, 1): mask if band == QUALITY else reflectance for band in self.bands}
        )

    def driver_data(self, md: pystac.Item, band_key: tuple[str, int]) -> Reader:
        return md.assets[band_key[0]].extra_fields[READER]
