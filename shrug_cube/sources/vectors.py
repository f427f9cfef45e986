"""Polygons from the files that people have, and as masks on a cube's grid."""

import warnings
import zipfile
from collections.abc import Mapping
from os import PathLike
from pathlib import Path, PurePosixPath
from typing import Any

import dask
import dask.array as da
import geopandas as gpd
import numpy as np
import pyogrio
import rioxarray  # noqa: F401  (registers .rio)
import shapely
import xarray as xr
from affine import Affine
from dask.base import tokenize
from numpy.typing import NDArray
from pyogrio.errors import DataLayerError, DataSourceError
from rasterio.errors import NotGeoreferencedWarning
from rasterio.features import geometry_mask

from shrug_cube.errors import InputError, SourceError

LONLAT = "EPSG:4326"
_LAYER = "|layername="
_ZIPPED = (".shp", ".gpkg", ".geojson", ".json", ".kml", ".fgb", ".gdb")
_STEP = 0.01
"""Degrees. An edge this short stays straight, to well under a pixel, in another CRS."""

# rasterio hushes this for its in-memory scratch rasters, but not safely across threads.
warnings.filterwarnings("ignore", category=NotGeoreferencedWarning, module=r"rasterio\.(features|warp)")


def read_vectors(source: Any) -> gpd.GeoDataFrame:
    """The valid, 2-D polygons of a file, GeoDataFrame, geometry or GeoJSON dict, with their attributes.

    Features without an area are dropped. A bare geometry is in longitude and latitude.
    ``"areas.gpkg|layername=fires"`` picks one of several layers, as in QGIS.
    """
    name = str(source) if isinstance(source, str | PathLike) else "The geometry"
    frame = _read_file(name) if isinstance(source, str | PathLike) else _as_frame(source)
    frame = frame[~frame.geometry.isna() & ~frame.geometry.is_empty]
    if frame.crs is None or not (frame.crs.is_geographic or frame.crs.is_projected):
        raise InputError(
            f"{name} has no coordinate reference system. A shapefile keeps it in the .prj file beside it. "
            "Restore that, or assign one in QGIS or with GeoDataFrame.set_crs."
        )
    shapes = shapely.force_2d(frame.geometry.to_numpy())
    if frame.crs.is_geographic and (np.abs(shapely.get_coordinates(shapes)) > (360, 90.001)).any():
        raise InputError(
            f"{name} should be in longitude and latitude, but spans {frame.total_bounds.round(2)}. "
            "Put longitude first or, if these are metres, save it with its CRS, as a GeoPackage."
        )
    shapes = unwrap(shapes) if frame.crs.is_geographic else _repair(shapes)
    frame = frame.assign(**{frame.geometry.name: gpd.array.from_shapely(shapes, frame.crs)})
    frame = frame[~frame.geometry.is_empty]
    if frame.empty:
        raise InputError(f"{name} holds no polygons. Draw the area as a polygon, or buffer points and lines.")
    return frame if frame.geometry.name == "geometry" else frame.rename_geometry("geometry")


def lonlat(frame: gpd.GeoDataFrame) -> NDArray:
    """The polygons in longitude and latitude. One that crosses the antimeridian runs on past 180."""
    shapes = frame.geometry
    if frame.crs.is_projected:
        shapes = shapes.segmentize(1000 / frame.crs.axis_info[0].unit_conversion_factor)
    return unwrap(shapes.to_crs(LONLAT).to_numpy())


def project(shapes: NDArray, crs: Any) -> NDArray:
    """Shapes in longitude and latitude, in ``crs``, with their edges bent to match."""
    return gpd.GeoSeries(shapely.segmentize(shapes, _STEP), crs=LONLAT).to_crs(crs).to_numpy()


def shift(shapes: Any, degrees: float) -> Any:
    """The same shapes, further east."""
    return shapely.transform(shapes, lambda points: np.add(points, (degrees, 0)))


def rasterize(frame: gpd.GeoDataFrame, like: xr.Dataset | xr.DataArray) -> xr.DataArray:
    """A lazy ``(y, x)`` mask, chunked as ``like`` is, of the pixels whose centre lies in a polygon."""
    if like.rio.crs is None:
        raise InputError("Polygons cannot be placed on a cube with no CRS. Give it one with .rio.write_crs.")
    shapes = frame.geometry.to_numpy() if frame.crs == like.rio.crs else _near(frame, like)
    transform = like.rio.transform(recalc=True)
    chunks = tuple(like.chunksizes.get(dim, (like.sizes[dim],)) for dim in "yx")
    token = tokenize(shapely.to_wkb(shapes).tolist(), tuple(transform), chunks)
    shared = dask.delayed(shapely.GeometryCollection(list(shapes)), name=f"polygons-{token}")
    inside = da.map_blocks(
        _burn, shared, tuple(transform)[:6], chunks=chunks, meta=np.empty((0, 0), bool), name=f"in-{token}"
    )
    coords = {name: coord for name, coord in like.coords.items() if name in ("y", "x", "spatial_ref")}
    return xr.DataArray(inside, coords, ("y", "x"))


def _burn(shapes: shapely.Geometry, transform: tuple[float, ...], block_info: Any = None) -> NDArray:
    (top, bottom), (left, right) = block_info[None]["array-location"]
    grid = Affine(*transform)
    around = shapely.box(*(grid @ (left - 1, top - 1)), *(grid @ (right + 1, bottom + 1)))
    parts = shapely.clip_by_rect(shapely.get_parts(shapes), *around.bounds)
    parts = parts[shapely.area(parts) > 0]
    size = (bottom - top, right - left)
    if not len(parts):
        return np.zeros(size, bool)
    return geometry_mask(parts, size, grid @ Affine.translation(left, top), invert=True)


def _near(frame: gpd.GeoDataFrame, like: xr.Dataset | xr.DataArray) -> NDArray:
    """The parts of the polygons around the cube, in its CRS, where far ones may have no image."""
    west, south, east, north = like.rio.transform_bounds(LONLAT, recalc=True)
    east += 360 * (east < west)
    south, north = sorted((south, north))
    window = shapely.box(west, south, east, north).buffer(10 * _STEP, join_style="mitre")
    shapes = lonlat(frame)
    turns = np.concatenate([shift(shapes, degrees) for degrees in (-360, 0, 360)])
    return project(shapely.intersection(turns[shapely.intersects(turns, window)], window), like.rio.crs)


def unwrap(shapes: Any) -> NDArray:
    """Valid polygons, in which an edge from longitude 179 to -179 goes the short way round."""
    shapes = np.array(shapes)
    west, _, east, _ = shapely.bounds(shapes).T
    for index in np.flatnonzero(east - west > 180):
        rings = shapely.get_rings(shapely.get_parts(shapes[index]))
        jumps = [np.abs(np.diff(shapely.get_coordinates(ring)[:, 0])) for ring in rings]
        if any(((jump > 270) & (jump < 360)).any() for jump in jumps):
            shapes[index] = shapely.transform(shapes[index], lambda p: p + (p[:, :1] < 0) * (360, 0))
    return _repair(shapes)


def _repair(shapes: NDArray) -> NDArray:
    """Valid polygons and multipolygons; empty for a shape with no area."""
    shapes = shapes.copy()
    broken = ~shapely.is_valid(shapes)
    shapes[broken] = shapely.make_valid(shapes[broken], method="structure", keep_collapsed=False)
    polygonal = (shapely.GeometryType.POLYGON, shapely.GeometryType.MULTIPOLYGON)
    for index in np.flatnonzero(~np.isin(shapely.get_type_id(shapes), polygonal)):
        parts = shapely.get_parts(shapes[index])
        shapes[index] = shapely.union_all(parts[shapely.area(parts) > 0])
    return shapes


def _as_frame(source: Any) -> gpd.GeoDataFrame:
    if isinstance(source, gpd.GeoDataFrame):
        return source
    if isinstance(source, gpd.GeoSeries):
        return gpd.GeoDataFrame(geometry=source)
    geojson = getattr(source, "__geo_interface__", source)
    if not isinstance(geojson, Mapping):
        raise InputError(
            f"Polygons must be a path, GeoDataFrame, geometry or GeoJSON dict, not a {type(source).__name__}."
        )
    try:
        crs = getattr(source, "crs", None) or (geojson.get("crs") or {}).get("properties", {}).get("name")
        feature = geojson if geojson["type"] == "Feature" else {"geometry": geojson}
        features = [{"properties": {}, **each} for each in geojson.get("features", [feature])]
        return gpd.GeoDataFrame.from_features(features, crs=str(crs or LONLAT))
    except (KeyError, TypeError, ValueError, AttributeError, shapely.errors.ShapelyError) as error:
        raise InputError(f"The dict is not valid GeoJSON ({error!r}). Pass a Polygon or Feature.") from error


def _read_file(name: str) -> gpd.GeoDataFrame:
    text, _, wanted = name.partition(_LAYER)
    path = Path(text).expanduser().absolute()
    if not path.exists():
        raise SourceError(f"There is no file {text}. Check the path.")
    try:
        if path.suffix.lower() in (".parquet", ".geoparquet"):
            return gpd.read_parquet(path)
        layers = [
            (dataset, layer)
            for dataset in _datasets(path)
            for layer, kind in pyogrio.list_layers(dataset)
            if kind and not any(word in kind for word in ("Point", "Line"))
        ]
        chosen = [(dataset, layer) for dataset, layer in layers if wanted in ("", layer)]
        frames = [gpd.read_file(dataset, layer=layer, on_invalid="fix") for dataset, layer in chosen]
    except (DataSourceError, DataLayerError, zipfile.BadZipFile, ValueError) as error:
        raise SourceError(
            f"Cannot read polygons from {text}: {str(error).split('; ')[0].rstrip('.')}. "
            "Give a GeoJSON, GeoPackage or KML file, or a shapefile with its .shx, .dbf and .prj."
        ) from error
    frames = [frame for frame in frames if (shapely.get_dimensions(frame.geometry.to_numpy()) == 2).any()]
    if len(frames) == 1:
        return frames[0]
    if len(frames) > 1 or (wanted and layers and not chosen):
        names = ", ".join(layer for _, layer in layers)
        raise InputError(f'{text} has the layers {names}. Name one, as in "{text}{_LAYER}{layers[0][1]}".')
    raise InputError(f"{text} holds no polygons. Draw the area as a polygon, or buffer points and lines.")


def _datasets(path: Path) -> list[str]:
    """What GDAL should open: the file itself, or the vector files at any depth of an archive."""
    if path.suffix.lower() not in (".zip", ".kmz"):
        return [str(path)]
    with zipfile.ZipFile(path) as archive:
        members = [PurePosixPath(name) for name in archive.namelist()]
    found = {each for member in members for each in (member, member.parent) if each.suffix.lower() in _ZIPPED}
    return [f"/vsizip/{{{path}}}/{member}" for member in sorted(found) if not member.name.startswith("._")]
