"""A scene or a store, opened: where it lies is known, and any window of it can be had as a matched cube."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass

import pandas as pd
import xarray as xr
from odc.geo.geobox import GeoBox

from shrug_cube.bands.conversion import Stored
from shrug_cube.bands.matching import match, naming_attrs, to_reflectance
from shrug_cube.bands.names import BandNames, identify
from shrug_cube.bands.sensors import find_sensor
from shrug_cube.errors import InputError
from shrug_cube.sources.files import placement
from shrug_cube.sources.files.filenames import date_in
from shrug_cube.sources.files.lazy import Skip
from shrug_cube.sources.files.listing import File
from shrug_cube.sources.files.products import Scene
from shrug_cube.sources.files.rasters import common_grid, lazy_layers
from shrug_cube.sources.files.stores import lazy_cube, open_store

Window = Mapping[str, slice]


@dataclass(frozen=True)
class Options:
    """The arguments of ``load`` that every file is read with."""

    bands: BandNames | None
    sensor: str | None
    scale: float | None
    offset: float | None
    chunks: Mapping[str, int]
    skip: Skip | None = None


@dataclass(frozen=True)
class Image:
    """``date`` is what its name or header says, and ``cube`` has no time unless the file has."""

    name: str
    grid: GeoBox | None
    date: pd.Timestamp | None
    cube: Callable[[Window], xr.Dataset]


@contextmanager
def blaming(name: str) -> Iterator[None]:
    """Say which source a refusal is about."""
    try:
        yield
    except InputError as error:
        raise type(error)(f"{name}: {error}") from None


def open_scene(scene: Scene, options: Options) -> Image:
    sensor = options.sensor or scene.sensor
    labels = [band.name or position for position, band in enumerate(scene.bands, 1)]
    ordered = len({band.file for band in scene.bands}) < len(labels)
    with blaming(scene.name):
        naming = identify(labels, options.bands, find_sensor(sensor) if sensor else None, ordered)
    used = {i: scene.bands[i] for i in (*naming.bands.values(), *(naming.mask or ())[:1])}
    whole = common_grid(list(used.values()))

    def cube(window: Window) -> xr.Dataset:
        grid = whole[window["y"], window["x"]] if window else whole
        chunks = placement.chunks_from_north_west({"y": grid.height, "x": grid.width}, options.chunks, grid)
        layers = lazy_layers(used, grid, (chunks["y"], chunks["x"]), options.skip)
        stored = Stored.pick(placement.coordinates(grid), layers, naming)
        with blaming(scene.name):
            return to_reflectance(
                stored, naming.sensor, options.scale, options.offset, naming_attrs(naming, options.bands)
            )

    return Image(scene.name, whole, scene.date, cube)


def open_file(file: File, options: Options) -> Image:
    with blaming(str(file)):
        whole = open_store(file)
    grid = placement.grid_of(whole)

    def cube(window: Window) -> xr.Dataset:
        chunks = placement.chunks_from_north_west(whole.isel(window).sizes, options.chunks, grid)
        lazy = lazy_cube(whole, file, window, chunks, options.skip)
        with blaming(str(file)):
            return match(
                lazy, bands=options.bands, sensor=options.sensor, scale=options.scale, offset=options.offset
            )

    return Image(str(file), grid, date_in(file.path.name), cube)
