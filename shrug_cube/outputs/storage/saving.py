"""``save``: a result as a STAC catalogue of COGs with its tables and report, or as Zarr or NetCDF.

Every format starts as COGs in a hidden folder, which is the only time that the network runs, and what lets a
killed job resume. All else is made from those files.
"""

import re
import sys
from os import PathLike
from pathlib import Path
from typing import Any

import xarray as xr
from dask.base import tokenize
from tqdm import tqdm
from tqdm.dask import TqdmCallback

from shrug_cube import __version__
from shrug_cube.errors import InputError
from shrug_cube.operators.chunks import need
from shrug_cube.outputs.storage import catalogue, destinations, manifest, products, stores
from shrug_cube.outputs.storage.folders import open_folder
from shrug_cube.outputs.storage.manifest import Manifest
from shrug_cube.outputs.storage.provenance import settle_skips
from shrug_cube.outputs.storage.rasters import check_storable, scene_names
from shrug_cube.outputs.storage.scenes import SceneWriter
from shrug_cube.outputs.storage.streaming import stream
from shrug_cube.staging import UNFINISHED, workshop, writing


def save(
    result: xr.Dataset,
    path: str | PathLike[str],
    *,
    zones: Any = None,
    min_area: float = 0,
    overwrite: bool = False,
    progress: bool = False,
) -> Path:
    """Compute a result and write it, whole or not at all. ``open_result`` reads it back.

    After a kill or an error, saving the same result again keeps the scenes that were finished. If ``path``
    already holds the same result, nothing is done.

    Args:
        result: What ``score``, ``composite`` or ``open_result`` returned, or a part of it.
        path: A folder, for a STAC catalogue of COGs with the tile table, areas, polygons, report and, of
            several dates, the composite. A path that ends in ``.zarr`` or ``.nc`` gives just the layers.
        zones: Polygons, or a file of them, to give areas for.
        min_area: The hectares under which an event gets no polygon.
        overwrite: Replace an earlier result. Other files in the folder stay.
        progress: Show a progress bar, if there is a terminal.
    """
    need(result, "Saving")
    check_storable(result)
    if re.match(r"\w\w+:/", str(path)):
        raise InputError("A result is saved to a local path, not a URL. Save it here, then copy it there.")
    path = Path(path).expanduser()
    if path.suffix.lower() in (".tif", ".tiff"):
        raise InputError(
            f"A result is several GeoTIFFs, not one. Name a folder, such as {path.with_suffix('')}."
        )
    pixels = tokenize(__version__, result)
    if path.suffix.lower() not in stores.ENGINES:
        _save_folder(result, path, pixels, zones, min_area, overwrite, progress)
    elif zones is not None or min_area:
        raise InputError(
            f"A {path.suffix} result has no tables or polygons. Save to a folder to use zones or min_area."
        )
    else:
        _save_store(result, path, pixels, overwrite, progress)
    return path


def _save_folder(
    result: xr.Dataset, path: Path, pixels: str, zones: Any, min_area: float, overwrite: bool, progress: bool
) -> None:
    if zones is not None:
        from shrug_cube.sources.vectors import read_vectors

        zones = read_vectors(zones)
    products.check_options(result, zones, min_area)
    job = tokenize(pixels, None if zones is None else zones.to_wkt().to_csv(), float(min_area))
    scenes = scene_names(result)
    entries = [*scenes, *products.names(result), catalogue.NAME, manifest.NAME]
    with writing(path):
        if destinations.folder_is_done(path, entries, job, overwrite):
            return
    with workshop(path / destinations.FOLDER_WORKSHOP, pixels, path) as folder:
        saved, draft, bin = _stage(result, folder, path, progress)
        with TqdmCallback(desc="Tables and report", tqdm_class=tqdm, **_bar(progress)):
            related = products.write_products(saved, draft, path, zones, min_area)
        with writing(path):
            catalogue.write_items(saved, folder)
            catalogue.write_catalogue(saved, draft, related)
            parts = [*(folder / name for name in scenes), *draft.iterdir(), draft / manifest.NAME]
            Manifest.of(saved, job, sorted(part.name for part in parts)).write(draft)
            # Hours may have passed since the first look.
            if not destinations.folder_is_done(path, entries, job, overwrite):
                destinations.publish_folder(parts, path, bin)


def _save_store(result: xr.Dataset, path: Path, job: str, overwrite: bool, progress: bool) -> None:
    with writing(path):
        if destinations.store_is_done(path, job, overwrite):
            return
    with workshop(path.with_name(f".{path.name}{UNFINISHED}"), job, path) as folder:
        saved, draft, bin = _stage(result, folder, path, progress)
        with TqdmCallback(desc=f"Writing {path.name}", tqdm_class=tqdm, **_bar(progress)):
            stores.write_store(saved, draft / path.name, job, path)
        with writing(path):
            if not destinations.store_is_done(path, job, overwrite):
                destinations.publish_store(draft / path.name, path, bin)


def _stage(result: xr.Dataset, folder: Path, target: Path, progress: bool) -> tuple[xr.Dataset, Path, Path]:
    """Write the missing scenes. Gives the result as read from them, a folder for drafts and one for rubbish."""
    writer = SceneWriter(result, folder, target)
    if writer.reused and progress:
        print(f"Resuming: {writer.reused} of {len(scene_names(result))} scenes are done.", file=sys.stderr)
    if writer.scenes:
        with tqdm(desc="Scoring", total=writer.tiles, unit=" tiles", **_bar(progress)) as bar:
            stream(writer.blocks, lambda block: bar.update(writer.add(block)))
    draft, bin = folder / f"draft{UNFINISHED}", folder / f"bin{UNFINISHED}"
    with writing(target):
        draft.mkdir()
        bin.mkdir()
    return open_folder(folder, Manifest.of(settle_skips(result), "", [])), draft, bin


def _bar(progress: bool) -> dict[str, Any]:
    """The options of a bar that shows only on a terminal, and leaves no trace."""
    return {"leave": False, "disable": None if progress else True}
