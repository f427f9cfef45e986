"""``load``: files or STAC items as a lazy, matched cube."""

import glob
import re
from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import xarray as xr

from shrug_cube.bands.names import BandNames
from shrug_cube.bands.radiometry import check_arguments
from shrug_cube.errors import InputError, SourceError
from shrug_cube.sources.chunking import Chunks, chunk_sizes


def load(
    source: Any,
    *,
    bands: BandNames | None = None,
    sensor: str | None = None,
    scale: float | None = None,
    offset: float | None = None,
    bbox: Any = None,
    aoi: Any = None,
    resolution: float | None = None,
    crs: Any = None,
    date: Any = None,
    chunks: Chunks = None,
    skip_unreadable: bool = False,
) -> xr.Dataset:
    """Imagery as a lazy Dataset of float32 reflectance, ``([time,] y, x)``, under SSL4EO band names.

    It has the schema bands that the source has, and ``quality`` if the source has a cloud mask.

    Args:
        source: STAC items, or their JSON file; or one or more paths: a raster, NetCDF file or Zarr store, a
            folder or archive of band files, or a Sentinel-2, Landsat or HLS product. Dates stack in time.
        bands: For files, a name for each band, in order, with ``"_"`` for those to skip; or a mapping from
            the file's names to band names. For items, the bands to load.
        sensor: Whose band numbers a file's names are, such as ``"landsat-8"``. Items say so themselves.
        scale: With ``offset``: reflectance = value * scale + offset. They override the source's metadata.
        offset: Needed for Sentinel-2 counts: -0.1 if they hold the +1000 of baseline 04.00, otherwise 0.
        bbox: West, south, east, north, in degrees.
        aoi: Polygons, as a file, GeoDataFrame or geometry. Pixels outside them are no data.
        resolution: The pixel size to resample to, in metres, or in degrees if it is a fraction and the CRS geographic.
        crs: The CRS to resample to.
        date: The date of a file, or a list with a date for each source.
        chunks: The side of a chunk in pixels, or sizes by dimension. By default one date by 1152 x 1152.
        skip_unreadable: Give no data, with a warning, where a file cannot be read.

    Raises:
        BandError: If the names do not say which band is which.
        RadiometryError: If reflectance would be a guess. For floats, on compute.
        SourceError: If a file cannot be read. For damage past its header, on compute.
    """
    check_arguments(scale, offset)
    sizes = chunk_sizes(chunks)
    shared = {
        "bbox": bbox,
        "aoi": aoi,
        "resolution": resolution,
        "crs": crs,
        "skip_unreadable": skip_unreadable,
    }
    if isinstance(source, xr.Dataset | xr.DataArray):
        raise InputError("This cube is loaded already. Use cube.shrug.match(), or score it as it is.")
    several = isinstance(source, Iterable) and not isinstance(source, str | Mapping)
    sources = list(source) if several else [source]
    are_files = list(map(_is_file, sources))
    if sources and all(are_files):
        from shrug_cube.sources.files.loading import load_files
        from shrug_cube.sources.files.opening import Options

        paths = [path for each in sources for path in _existing(each)]
        return load_files(paths, Options(bands, sensor, scale, offset, sizes), date=date, **shared)
    if any(are_files):
        raise InputError("Files and STAC items cannot be loaded together. Load each kind on its own.")
    if date is not None:
        raise InputError(
            "STAC items have their own dates. Leave out date= (--date), and search by datetime=."
        )

    from shrug_cube.sources.stac.loading import load_items

    items = sources if several else source
    return load_items(
        items, bands=bands, scale=scale, offset=offset, chunks=None if chunks is None else sizes, **shared
    )


def _is_file(source: Any) -> bool:
    """Whether this is a path to imagery, and not a STAC item or its address."""
    if not isinstance(source, str | PathLike):
        return False
    if not re.match(r"\w\w+://", str(source)):
        return not str(source).lower().endswith("json")
    name = urlsplit(str(source)).path.rstrip("/").rpartition("/")[2]
    if re.search(r"(?i)\.(tiff?|jp2|nc|zarr|zip|tar)$", name):
        raise SourceError(f"{name} is not a local file. Download it, or load its STAC item.")
    return False


def _existing(source: str | PathLike) -> list[Path]:
    """The path itself or, if there is none of that name, those that match it as a pattern."""
    path = Path(source).expanduser().absolute()
    if str(source).strip() and path.exists():
        return [path.resolve() if ".." in path.parts else path]
    pattern = glob.escape(str(path)).replace("[*]", "*")
    if "*" in str(source) and (found := sorted(map(Path, glob.glob(pattern)))):  # noqa: PTH207
        return found
    raise SourceError(f"There is no file or folder {source}. Check the path.")
