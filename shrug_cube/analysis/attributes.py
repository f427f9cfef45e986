"""Attributes of the ground under each row of a table, from BasinATLAS or any polygon layer or raster."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import pyogrio
import rasterio
import shapely
from numpy.typing import NDArray
from pyogrio.errors import DataSourceError
from pyproj import Transformer
from rasterio.enums import ColorInterp
from rasterio.errors import RasterioIOError

from shrug_cube.analysis import basins
from shrug_cube.errors import InputError, SourceError
from shrug_cube.sources.tables.columns import column, places

_BATCH = 10_000


def _project(spots: NDArray, crs: object, source: Path) -> NDArray:
    if crs is None:
        raise InputError(f"{source} has no CRS, so nothing can be placed on it. Give it one.")
    return np.column_stack(Transformer.from_crs(4326, crs, always_xy=True).transform(*spots.T))


def _choose_layer(source: Path, layers: list[str], layer: str) -> str:
    level_12 = [name for name in layers if name.endswith("lev12")]
    choices = [name for name in layers if name == layer] if layer else level_12 or layers
    if len(choices) != 1:
        raise InputError(
            f'Name one of the layers {", ".join(layers)}, as in "{source}|layername={layers[0]}".'
        )
    return choices[0]


def _from_polygons(source: Path, layer: str, spots: NDArray, columns: Sequence[str] | None) -> pd.DataFrame:
    """The first polygon that holds each spot. Polygons stream past in batches, so any box fits in memory."""
    info = pyogrio.read_info(source, layer=layer)
    if not any(kind in (info["geometry_type"] or "") for kind in ("Polygon", "Unknown")):
        raise InputError(f"{source} holds no polygons. Give a polygon layer or a raster.")
    fields = pd.DataFrame(columns=info["fields"])
    is_atlas = basins.KEY in fields
    if columns is None:
        columns = [name for name in basins.ATTRIBUTES if name in fields] if is_atlas else list(fields)
    names = [column(fields, name) for name in columns]
    xy = _project(spots, info["crs"], source)
    usable = np.flatnonzero(np.isfinite(xy).all(1))
    tree = shapely.STRtree(shapely.points(xy[usable]))
    parts = []
    if len(usable):
        box = (*xy[usable].min(0), *xy[usable].max(0))
        options = {"layer": layer, "columns": names, "bbox": box, "batch_size": _BATCH}
        with pyogrio.open_arrow(source, use_pyarrow=True, **options) as (meta, batches):
            for batch in batches:
                shapes = shapely.from_wkb(batch[meta["geometry_name"] or "wkb_geometry"], on_invalid="fix")
                polygon, spot = tree.query(shapes, predicate="intersects")
                parts.append(batch.select(names).take(polygon).to_pandas().set_axis(usable[spot]))
    found = pd.concat(parts) if parts else pd.DataFrame(columns=names, dtype=float)
    found = found[~found.index.duplicated()]
    return basins.true_units(found) if is_atlas else found


def _from_raster(source: Path, spots: NDArray, columns: Sequence[str] | None) -> pd.DataFrame:
    """Each band at each spot, scaled as the file says. A band with a colour table holds classes."""
    try:
        with rasterio.open(source) as raster:
            xy = _project(spots, raster.crs, source)
            usable = np.flatnonzero(np.isfinite(xy).all(1))
            samples = [s.astype(float).filled(np.nan) for s in raster.sample(xy[usable], masked=True)]
            values = np.reshape(samples, (-1, raster.count)) * raster.scales + raster.offsets
            names = [
                text or (source.stem if raster.count == 1 else f"{source.stem}_{band}")
                for band, text in enumerate(raster.descriptions, 1)
            ]
            classes = [
                n for n, kind in zip(names, raster.colorinterp, strict=True) if kind == ColorInterp.palette
            ]
    except RasterioIOError as error:
        raise SourceError(f"Cannot read {source} as polygons or as a raster: {error}") from error
    found = pd.DataFrame(values, index=usable, columns=names).astype(dict.fromkeys(classes, "category"))
    return found if columns is None else found[[column(found, name) for name in columns]]


def join_attributes(
    table: pd.DataFrame, source: str | Path, columns: str | Sequence[str] | None = None
) -> pd.DataFrame:
    """``table`` with the attributes of the polygon or pixel under each row's centre.

    BasinATLAS (its geodatabase, shapefile folder or level 12 shapefile) gives the paper's 20 attributes in
    true units. Any other polygon layer or raster gives all of its fields or bands. ``columns`` picks others,
    and ``"areas.gpkg|layername=soils"`` picks a layer. Every row stays, with missing values where nothing
    lies under it. A name that the table already has gets the file's name in front.
    """
    text, _, layer = str(source).partition("|layername=")
    path = Path(text).expanduser()
    columns = [columns] if isinstance(columns, str) else columns
    centres = np.nan_to_num(np.column_stack(places(table)), nan=np.inf)
    spots, which = np.unique(centres, axis=0, return_inverse=True)
    try:
        layers = list(pyogrio.list_layers(path)[:, 0])
    except DataSourceError:
        layers = []
    if layers:
        found = _from_polygons(path, _choose_layer(path, layers, layer), spots, columns)
    else:
        found = _from_raster(path, spots, columns)
    found = found.reindex(which.ravel()).set_axis(table.index)
    return table.assign(**{f"{path.stem}_{n}" if n in table else n: cells for n, cells in found.items()})
