"""Cubes, or files that ``sc.load`` reads, with polygons or label rasters."""

import warnings
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from os import PathLike
from pathlib import Path
from typing import Any

import dask.array as da
import geopandas as gpd
import numpy as np
import pandas as pd
import xarray as xr

from shrug_cube.bands.layout import standardise
from shrug_cube.bands.matching import match
from shrug_cube.core.tiling import CHUNK
from shrug_cube.errors import LabelError
from shrug_cube.grids.axes import dates_of, flips, north_up
from shrug_cube.grids.ground import Ground, crs_of, transform_of
from shrug_cube.sources.files.listing import File
from shrug_cube.sources.files.scenes import find_scenes
from shrug_cube.sources.labelled import polygons
from shrug_cube.sources.labelled.layouts import is_picture
from shrug_cube.sources.labelled.rasters import Classes, Raster, labels_on, open_raster
from shrug_cube.sources.labelled.scenes import Labelled, Reading, Scene, with_places
from shrug_cube.sources.loading import load

type Day = pd.Timestamp | None


@dataclass(frozen=True)
class _Imagery:
    """``grid`` has the cube's coordinates, and ``date`` gives one of its dates as a ``Scene`` does."""

    name: str
    grid: xr.Dataset
    date: Callable[[int, bool], xr.Dataset]

    @property
    def days(self) -> list[Day]:
        return _days(self.grid)


def open_cubes(
    data: Any, labels: Any, reading: Reading, event_values: Any, area: Any, date_column: str | None
) -> Labelled:
    """Imagery, or a list of it, with one source of labels for all or a list with one for each."""
    if isinstance(labels, list | tuple):
        if not isinstance(data, list | tuple) or len(data) != len(labels):
            raise LabelError(
                f"There are {len(labels)} sources of labels. Give one, or as many images in a list."
            )
        images = [_imagery(each, reading) for each in data]
        sources = [_read(each, date_column) for each in labels]
    else:
        images = [_imagery(each, reading) for each in _separate(data)]
        sources = [_read(labels, date_column)] * len(images)
    limit = None if area is None else polygons.read_dated(area)
    rasters = [_rasters(source, image.grid) for source, image in zip(sources, images, strict=True)]
    classes = Classes.of(event_values, (raster for each in rasters for raster in each.values()))

    looks: dict[Ground, list[pd.Timestamp]] = defaultdict(list)
    for image in images:
        looks[_ground(image.grid)] += filter(None, image.days)
    scenes = []
    for site, (image, source, by_date) in enumerate(zip(images, sources, rasters, strict=True)):
        ground, grid = _ground(image.grid), image.grid
        blank = da.zeros(ground.shape, chunks=CHUNK)
        like = xr.Dataset({"blank": (("y", "x"), blank)}, grid.drop_vars("time", errors="ignore").coords)
        for index, day in enumerate(image.days):
            where = (limit, like, day, looks[ground])
            if isinstance(source, gpd.GeoDataFrame):
                label = partial(polygons.burn, source, *where)
            elif index in by_date:
                label = partial(_from_raster, by_date[index], classes, ground, where)
            else:
                continue
            name = " ".join(filter(None, [image.name, day and f"{day:%Y-%m-%d}"])) or "scene"
            scenes.append(Scene(name, ground, partial(image.date, index), label, site))
    if isinstance(sources[0], gpd.GeoDataFrame) and not isinstance(labels, list | tuple):
        polygons.check_overlap(sources[0], scenes)
    undated = isinstance(sources[0], gpd.GeoDataFrame) and sources[0]["since"].isna().all()
    if undated and len(days := max(map(set, looks.values()), key=len)) > 1:
        warnings.warn(
            f"The polygons have no date, so they mark the event on all {len(days)} dates. If some dates precede "
            "it, add a date column, or name yours with date_column= (--date-column).",
            stacklevel=2,
        )
    return Labelled(with_places(list(_named_apart(scenes))), {"layout": "imagery and labels"})


def _separate(data: Any) -> list[Any]:
    """The cubes of a list, or the scenes among files: far-apart ones are never put on one grid."""
    several = list(data) if isinstance(data, list | tuple) else [data]
    if several and all(isinstance(each, xr.Dataset | xr.DataArray) for each in several):
        return several
    paths = [Path(each).expanduser().absolute() for each in several if isinstance(each, str | PathLike)]
    if not paths or not all(path.exists() and path.suffix.lower() != ".json" for path in paths):
        return [data]
    files = (
        (found.path,)
        if isinstance(found, File)
        else tuple(dict.fromkeys(band.file.path for band in found.bands))
        for found in find_scenes(paths, None)
    )
    distinct = list(dict.fromkeys(files))
    return [data] if len(distinct) == 1 else [list(each) for each in distinct]


def _imagery(source: Any, reading: Reading) -> _Imagery:
    def options(stored: bool) -> dict[str, Any]:
        return vars(reading.stored() if stored else reading)

    if isinstance(source, xr.Dataset | xr.DataArray):
        cube = standardise(source)
        grid = cube.drop_vars(
            [name for name in cube.variables if name not in ("time", "y", "x", "spatial_ref")]
        )
        sized = grid.assign(blank=(list(cube.dims), da.zeros(tuple(cube.sizes.values()), chunks=-1)))
        return _Imagery("", sized, lambda index, stored: match(_one_date(cube, index), **options(stored)))
    loaded = cache(lambda stored: load(source, **options(stored)))
    first = source[0] if isinstance(source, list | tuple) else source
    name = Path(first).stem if isinstance(first, str | PathLike) else ""
    return _Imagery(name, loaded(True), lambda index, stored: _one_date(loaded(stored), index))


def _one_date(cube: xr.Dataset, index: int) -> xr.Dataset:
    return cube.isel(time=index, missing_dims="ignore")


def _days(cube: xr.Dataset) -> list[Day]:
    dates = dates_of(cube)
    if isinstance(dates, pd.DatetimeIndex) and not dates.hasnans:
        return list(dates.normalize())
    return [None] * cube.sizes.get("time", 1)


def _ground(cube: xr.Dataset) -> Ground:
    return Ground(transform_of(cube), crs_of(cube), (cube.sizes["y"], cube.sizes["x"]), (0, 0))


def _read(labels: Any, date_column: str | None) -> gpd.GeoDataFrame | Raster | xr.Dataset:
    if isinstance(labels, str | PathLike) and is_picture(str(labels)):
        return open_raster(Path(labels).expanduser())
    if isinstance(labels, str | PathLike) and Path(labels).suffix.lower() in (".nc", ".zarr"):
        labels = xr.open_dataset(Path(labels).expanduser(), chunks={}, decode_coords="all")
    if isinstance(labels, np.ndarray) and labels.ndim in (2, 3):
        labels = xr.DataArray(labels, dims=("time", "y", "x")[-labels.ndim :])
    if not isinstance(labels, xr.Dataset | xr.DataArray):
        return polygons.read_dated(labels, date_column)
    cube = standardise(labels)
    others = [dim for dim in cube.dims if dim not in ("time", "y", "x")]
    if len(cube.data_vars) != 1 or any(cube.sizes[dim] > 1 for dim in others):
        raise LabelError(
            "A label raster has one variable, with the dimensions ([time,] y, x). Select it first."
        )
    return cube.squeeze(others, drop=True)


def _rasters(source: gpd.GeoDataFrame | Raster | xr.Dataset, grid: xr.Dataset) -> dict[int, Raster]:
    """The label raster of each of the grid's dates that has one."""
    days = _days(grid)
    if not isinstance(source, xr.Dataset):
        return dict.fromkeys(range(len(days)), source) if isinstance(source, Raster) else {}
    if crs_of(source) is None or crs_of(grid) is None:
        source = north_up(source).isel(flips(grid)) if {"y", "x"} <= set(source.coords) else source
    (layer,) = source.data_vars.values()
    nodata = layer.attrs.get("_FillValue", layer.attrs.get("nodata"))
    if layer.encoding.get("_FillValue") == 0:
        layer = layer.fillna(0)
    values = layer.transpose(..., "y", "x").data.reshape(-1, source.sizes["y"], source.sizes["x"])
    planes = [
        Raster("The label raster", values[i : i + 1], _ground(source), nodata) for i in range(len(values))
    ]
    own = _days(source)
    if own[0] is not None and days[0] is not None and len(own) * len(days) > 1:
        if found := {index: planes[own.index(day)] for index, day in enumerate(days) if day in own}:
            return found
        raise LabelError("The label raster shares no date with the imagery. Give it the days that it shows.")
    if len(planes) not in (1, len(days)):
        raise LabelError(f"The label raster has {len(planes)} dates and the imagery {len(days)}. Date both.")
    return {index: planes[index % len(planes)] for index in range(len(days))}


def _from_raster(raster: Raster, classes: Classes, ground: Ground, where: tuple) -> Any:
    return polygons.within(labels_on(raster, classes, ground), *where)


def _named_apart(scenes: Sequence[Scene]) -> Iterator[Scene]:
    totals = Counter(scene.name for scene in scenes)
    seen: Counter[str] = Counter()
    for scene in scenes:
        seen[scene.name] += 1
        yield replace(scene, name=f"{scene.name} ({seen[scene.name]})") if totals[scene.name] > 1 else scene
