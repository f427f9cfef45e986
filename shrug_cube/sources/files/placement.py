"""The part of a file's grid that is wanted, and other grids to resample it to."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr
from affine import Affine
from dask.base import tokenize
from odc.geo.geobox import GeoBox

from shrug_cube.bands.layout import spatial_ref
from shrug_cube.core.layers import Quality
from shrug_cube.core.tiling import CHUNK
from shrug_cube.errors import InputError, LimitError

MAX_PIXELS = 10**10


def coordinates(grid: GeoBox) -> xr.Dataset:
    """A cube with no bands on ``grid``. Pixels that have no place on Earth get no coordinates."""
    if grid.crs is None and grid.affine.is_identity:
        return xr.Dataset()
    step = grid.affine
    y, x = step.f + step.e * (np.arange(grid.height) + 0.5), step.c + step.a * (np.arange(grid.width) + 0.5)
    cube = xr.Dataset(coords={"y": y, "x": x})
    if grid.crs is None:
        return cube
    reference = spatial_ref(grid.crs.wkt)
    reference.attrs["GeoTransform"] = " ".join(map(str, step.to_gdal()))
    return cube.assign_coords(spatial_ref=reference)


def grid_of(cube: xr.Dataset) -> GeoBox | None:
    """The grid of a standardised cube, if it has a CRS and evenly spaced coordinates."""
    if not {"y", "x", "spatial_ref"} <= cube.coords.keys():
        return None
    reference = cube["spatial_ref"].attrs
    stated = Affine.from_gdal(*map(float, reference.get("GeoTransform", "0 0 0 0 0 0").split()))
    axes = []
    for dim, lone in (("x", stated.a), ("y", stated.e)):
        labels = cube[dim].values.astype(float)
        step = (labels[-1] - labels[0]) / (len(labels) - 1) if len(labels) > 1 else lone
        if not step or not np.allclose(np.diff(labels), step, rtol=0.1, atol=0):
            return None
        axes.append((step, labels[0] - step / 2))
    (across, left), (down, top) = axes
    return GeoBox(
        (cube.sizes["y"], cube.sizes["x"]), Affine(across, 0, left, 0, down, top), reference["crs_wkt"]
    )


def placed(grid: GeoBox | None, name: object) -> GeoBox:
    """``grid``, if it lies anywhere."""
    if grid is None or grid.crs is None:
        raise InputError(
            f"{name} has no CRS or no regular grid, so it cannot be cropped, resampled or laid on other "
            "scenes. Georeference it, or load it alone and without bbox, aoi, resolution and crs."
        )
    return grid


def check_size(grid: GeoBox) -> None:
    """Refuse a grid whose graph would not fit in memory."""
    if grid.width * grid.height > MAX_PIXELS:
        raise LimitError(
            f"The grid would be {grid.height:,} x {grid.width:,} pixels, and one may have {MAX_PIXELS:,}. "
            "Pass a coarser resolution= or a smaller bbox=, or load scenes of different places one at a time."
        )


def window(grid: GeoBox, target: GeoBox) -> dict[str, slice] | None:
    """The rows and columns of ``grid`` that lie under ``target``, if any."""
    bounds = tuple(
        (target.extent if target.crs == grid.crs else target.footprint(str(grid.crs), 1)).boundingbox
    )
    cols, rows = np.array([~grid.affine @ bounds[:2], ~grid.affine @ bounds[2:]]).round(2).T
    spans = {
        dim: slice(max(math.floor(edges.min()), 0), min(math.ceil(edges.max()), size))
        for dim, edges, size in (("y", rows, grid.height), ("x", cols, grid.width))
    }
    return spans if all(span.start < span.stop for span in spans.values()) else None


def chunks_from_north_west(
    sizes: Mapping[Any, int], chunks: Mapping[str, int], grid: GeoBox | None
) -> dict[str, tuple[int, ...]]:
    """Chunk sizes, with the ragged ones in the south and east whichever way ``grid`` runs."""
    backwards = {} if grid is None or grid.crs is None else {"y": grid.affine.e > 0, "x": grid.affine.a < 0}
    result = {}
    for dim in chunks.keys() & sizes.keys():
        whole, rest = divmod(sizes[dim], side := sizes[dim] if chunks[dim] == -1 else chunks[dim])
        result[dim] = ((side,) * whole + (rest,) * bool(rest))[:: -1 if backwards.get(dim) else 1]
    return result


def same(one: GeoBox, other: GeoBox) -> bool:
    """Whether two grids differ by no more than rounding."""
    corners = np.array([(0, one.width), (0, one.height)])
    moved = (~other.affine @ one.affine) @ tuple(corners)
    return (
        one.shape == other.shape and one.crs == other.crs and np.allclose(moved, corners, rtol=0, atol=0.01)
    )


def resample(cube: xr.Dataset, source: GeoBox, target: GeoBox) -> xr.Dataset:
    """A matched cube on ``target``: the mean reflectance where pixels grow, and otherwise the nearest."""
    from odc.geo.xr import wrap_xr, xr_reproject

    coords = coordinates(target).coords
    if same(source, target):
        return cube.assign_coords(coords)
    growth = math.sqrt(
        abs(source.width * source.height * target.affine.determinant)
        / source.extent.to_crs(str(target.crs)).area
    )
    # A task holds all the pixels under its chunk, so chunks shrink as pixels grow.
    side = max(CHUNK // math.ceil(growth / 2), 16)
    layers = {}
    for name, layer in cube.data_vars.items():
        nodata = int(Quality.NO_DATA) if name == "quality" else np.nan
        method = "average" if growth > 1.25 and name != "quality" else "nearest"
        located = wrap_xr(
            layer.data,
            source,
            nodata=nodata,
            axis=layer.ndim - 2,
            time=cube.get("time") if layer.ndim > 2 else None,
        )
        moved = xr_reproject(located, target, resampling=method, dst_nodata=nodata, chunks=(side, side)).data
        # odc-geo names its tasks at random, and resuming a run needs names that repeat.
        token = tokenize(layer.data.name, target.affine[:6], target.shape.yx, str(target.crs))
        moved = moved.map_blocks(np.asarray, name=f"resample-{token}", meta=moved._meta)
        layers[name] = xr.Variable(layer.dims, moved, layer.attrs, layer.encoding)
    return cube.drop_dims(["y", "x"]).assign_coords(coords).assign(layers)
