"""Files as one lazy, matched cube."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import combinations
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr
from dask.base import tokenize
from odc.geo import CRS
from odc.geo.geobox import GeoBox

from shrug_cube.errors import InputError, SourceError
from shrug_cube.sources.dates import parse_date
from shrug_cube.sources.files import placement
from shrug_cube.sources.files.lazy import skipping
from shrug_cube.sources.files.listing import File
from shrug_cube.sources.files.opening import Image, Options, open_file, open_scene
from shrug_cube.sources.files.scenes import find_scenes
from shrug_cube.sources.files.stacking import join
from shrug_cube.sources.stac import skips

if TYPE_CHECKING:
    from shrug_cube.sources.area import Area


def load_files(
    paths: Sequence[Path],
    options: Options,
    *,
    bbox: Any,
    aoi: Any,
    resolution: float | None,
    crs: Any,
    date: Any,
    skip_unreadable: bool,
) -> xr.Dataset:
    """The files as a matched cube. ``sc.load`` describes the arguments."""
    attrs = {}
    if skip_unreadable:
        attrs["skip_log"] = tokenize(list(map(str, paths)))
        skips.start(attrs["skip_log"])
        options = replace(options, skip=partial(_skip, attrs["skip_log"]))
    images = _open(paths, options, date)
    if not images:
        raise SourceError(f"None of the files of {paths[0]} can be read. Download or export them again.")

    area = None
    if bbox is not None or aoi is not None:
        from shrug_cube.sources.area import Area

        area = Area.of(bbox, aoi)
    cubes = _on_one_grid(images, area, resolution, crs)
    if len(cubes) > 1:
        _check_dates(cubes, {image.name: image.grid for image, _ in images})
    cube = join(cubes, fill_missing=skip_unreadable) if len(cubes) > 1 else next(iter(cubes.values()))
    cube = cube.chunk(placement.chunks_from_north_west(cube.sizes, options.chunks, placement.grid_of(cube)))
    return (area.mask(cube) if area else cube).assign_attrs(attrs)


def _skip(log: str, file: File, error: SourceError) -> None:
    cause = str(error).rpartition("). ")[0].removeprefix(f"Cannot read {file} (")
    skips.record(
        log, {"id": file.location.name, "band": "pixels", "href": str(file), "time": "", "error": cause}
    )


def _open(paths: Sequence[Path], options: Options, date: Any) -> list[tuple[Image, pd.Timestamp | None]]:
    """Each image, and the date that the user gave it."""
    if isinstance(date, list | tuple | np.ndarray | pd.Index):
        if len(date) != len(paths):
            raise InputError(f"date= has {len(date)} dates for {len(paths)} sources. Give one for each.")
        return [image for path, day in zip(paths, date, strict=True) for image in _open([path], options, day)]
    given = None if date is None else parse_date(date)
    images = []
    for found in find_scenes(paths, options.skip):
        with skipping(found if isinstance(found, File) else found.bands[0].file, options.skip):
            images.append(
                (open_file(found, options) if isinstance(found, File) else open_scene(found, options), given)
            )
    return images


def _on_one_grid(
    images: Sequence[tuple[Image, pd.Timestamp | None]],
    area: Area | None,
    resolution: float | None,
    crs: Any,
) -> dict[str, xr.Dataset]:
    """The cube of each image that meets the area. Pixels are resampled only if asked, or to share a grid."""
    first = images[0][0].grid
    as_they_are = (
        resolution is None
        and crs is None
        and all(
            image.grid is first
            or (image.grid is not None and first is not None and placement.same(image.grid, first))
            for image, _ in images
        )
    )
    if as_they_are and area is None:
        return {image.name: _dated(image, {}, date) for image, date in images}

    from shrug_cube.sources.area import Area
    from shrug_cube.sources.grids import choose, outline

    located = [(image, date, placement.placed(image.grid, image.name)) for image, date in images]
    outlines = {grid: outline(grid) for _, _, grid in located}
    outlines = {grid: shape for grid, shape in outlines.items() if area is None or area.touches(shape)}
    cubes = {}
    if outlines:
        place = next(iter(outlines)).extent
        if (
            crs is None
            and isinstance(resolution, Real)
            and resolution >= 1
            and place.crs
            and place.crs.geographic
        ):
            crs = CRS.utm(place)  # The resolution is in metres, and the file in degrees.
        target = choose(outlines, area, True, resolution, crs)
        placement.check_size(target)
        for image, date, grid in located:
            if grid in outlines and (window := placement.window(grid, target)):
                cube = _dated(image, window, date)
                cubes[image.name] = (
                    cube if as_they_are else placement.resample(cube, grid[window["y"], window["x"]], target)
                )
    if not cubes:
        image, _, grid = located[0]
        raise InputError(
            f"The area ({area}) lies outside {image.name} ({Area(outline(grid), True)}). "
            "A bbox is west, south, east, north, in degrees."
        )
    return cubes


def _dated(image: Image, window: Mapping[str, slice], given: pd.Timestamp | None) -> xr.Dataset:
    """The image's cube, dated by the user, or else by its own time coordinate, or else by its name."""
    cube = image.cube(window)
    if "time" in cube.coords and "time" not in cube.dims:
        cube = cube.expand_dims("time") if cube["time"].ndim == 0 else cube.drop_vars("time")
    if "time" not in cube.dims:
        date = given or image.date
        return cube if date is None else cube.expand_dims(time=[date.as_unit("ns").to_datetime64()])
    if given is None:
        return cube
    if cube.sizes["time"] > 1:
        raise InputError(f"{image.name} has {cube.sizes['time']} dates of its own. Leave out date= (--date).")
    return cube.assign_coords(time=[given.as_unit("ns").to_datetime64()])


def _check_dates(cubes: Mapping[str, xr.Dataset], places: Mapping[str, GeoBox | None]) -> None:
    """Refuse images that would hide one another because nothing tells their dates apart."""
    remedy = "Put the date in each name (scene_2021-09-14.tif), pass a list as date=, or load one at a time."
    times = {
        name: set(cube.indexes["time"])
        if "time" in cube.indexes and cube["time"].dtype.kind == "M"
        else set()
        for name, cube in cubes.items()
    }
    if len({(cube.sizes["y"], cube.sizes["x"]) for cube in cubes.values()}) > 1:
        raise InputError(
            f"{' and '.join(list(cubes)[:2])} differ in size and have no CRS. Load one at a time."
        )
    undated = [name for name in cubes if not times[name]]
    if undated and any("time" in cube.dims for cube in cubes.values()):
        raise InputError(f"{undated[0]} has no date, so it cannot be stacked with the others. {remedy}")
    for one, other in combinations(cubes, 2):
        if (undated or times[one] & times[other]) and _overlap(places[one], places[other]) > (
            0.05 if undated else 0.99
        ):
            raise InputError(
                f"{one} and {other} show one place, and have {'no' if undated else 'the same'} date. {remedy}"
            )


def _overlap(one: GeoBox | None, other: GeoBox | None) -> float:
    """The share of the larger grid's ground that both cover."""
    if one is None or other is None or one.crs is None or other.crs is None:
        return 1
    return (one.extent & other.extent.to_crs(one.crs)).area / max(
        one.extent.area, other.extent.to_crs(one.crs).area
    )
