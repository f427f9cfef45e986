"""Paths, sorted into scenes: which files are the bands of one image, and which are images of their own."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from shrug_cube.bands.names import is_known, is_mask, plain
from shrug_cube.errors import SourceError
from shrug_cube.sources.files.filenames import date_in, split_band
from shrug_cube.sources.files.lazy import Skip, skipping
from shrug_cube.sources.files.listing import File, contents, is_archive
from shrug_cube.sources.files.products import Scene, describe, is_metadata
from shrug_cube.sources.files.rasters import Band, read_header
from shrug_cube.sources.files.stores import is_store

_RASTERS = (".tif", ".tiff", ".jp2", ".img")
# Landsat's thermal bands, gap masks and angles, which have band numbers in their names.
_NOT_REFLECTANCE = re.compile(r"_(ST_B\d+|VCID_\d|GM_B\d|S(OLAR|ENSOR)_\w*B\w+)$", re.IGNORECASE)
_RESOLUTION_FOLDER = re.compile(r"R\d0m")


def find_scenes(paths: Sequence[Path], skip: Skip | None) -> list[Scene | File]:
    """The raster scenes, and the NetCDF and Zarr stores, that ``paths`` hold."""
    found: list[Scene | File] = []
    loose = []
    for path in map(_product, paths):
        if is_store(File(path)):
            found.append(File(path))
        elif path.is_dir() or is_archive(path):
            with skipping(File(path), skip):
                found += _inside(path, skip)
        else:
            loose.append(File(path))
    # A SAFE product's metadata lies up to four folders above its bands.
    folders = {folder for file in loose for folder in _homes(file.path.parent)}
    return [*found, *_group(loose, _metadata_in(folders), skip, chosen=True)]


def _product(path: Path) -> Path:
    """The folder of a product whose header was named, as one does to open it in SNAP or QGIS."""
    if path.suffix.lower() == ".dim":
        return path.with_suffix(".data")
    return path.parent if is_metadata(File(path)) or path.name.lower() == "manifest.safe" else path


def _homes(folder: Path) -> list[Path]:
    return [folder, *folder.parents[:4]] if "GRANULE" in folder.parts else [folder]


def _metadata_in(folders: set[Path]) -> list[File]:
    return sorted(
        file
        for folder in folders
        for path in folder.glob("*[Mm][Tt][DLdl]*")
        if is_metadata(file := File(path))
    )


def _inside(path: Path, skip: Skip | None) -> list[Scene | File]:
    files = contents(path)
    rasters = [
        file
        for file in files
        if file.location.suffix.lower() in _RASTERS and not _NOT_REFLECTANCE.search(file.location.stem)
    ]
    on_top = [file for file in rasters if file.location.parent == path]
    rasters = [file for file in rasters if "IMG_DATA" in file.location.parts] or on_top or rasters
    if rasters:
        metadata = [file for file in files if is_metadata(file)] + _metadata_in(set(_homes(path)[1:]))
        return list(_group(rasters, metadata, skip, chosen=False))
    if products := [
        file.path for file in files if not file.member and (is_store(file) or is_archive(file.path))
    ]:
        return find_scenes(products, skip)
    raise SourceError(
        f"{path} holds no imagery. Expected GeoTIFF or JPEG 2000 files, or, outside an archive, NetCDF or Zarr."
    )


def _group(
    files: Sequence[File], metadata: Sequence[File], skip: Skip | None, chosen: bool
) -> Iterator[Scene]:
    """Scenes of band files, and of stacks. Band files displace stacks that the user has not ``chosen``."""
    named = [file for file in files if split_band(file.location.stem)[0]]
    headers = _headers(named, skip)
    if chosen or not any(_is_band_file(bands) and not is_mask(_label(bands[0])) for bands in headers):
        headers += _headers([file for file in files if not split_band(file.location.stem)[0]], skip)
    singles = [replace(bands[0], name=_label(bands[0])) for bands in headers if _is_band_file(bands)]
    stacks = [bands for bands in headers if not _is_band_file(bands)]
    spectral = [band for band in singles if is_known(band.name) and not is_mask(band.name)]

    for bands in stacks if chosen or not spectral else []:
        location = bands[0].file.location
        beside = [
            band
            for band in singles
            if is_mask(band.name) and band.file.location.stem.startswith(f"{location.stem}_")
        ]
        scene = describe(str(location), bands, metadata)
        yield replace(scene, bands=(*scene.bands, *beside))
    if spectral or not stacks:
        if not chosen:
            singles = sorted(singles, key=lambda band: _natural(str(band.file)))
            singles = [band for band in singles if is_known(band.name) or not spectral]
        for bands in _band_sets(singles):
            others = f" and {len(bands) - 1} more" if len(bands) > 1 else ""
            yield describe(f"{bands[0].file}{others}", bands, metadata)


def _headers(files: Sequence[File], skip: Skip | None) -> list[list[Band]]:
    headers = []
    for file in files:
        with skipping(file, skip):
            headers.append(read_header(file))
    return headers


def _is_band_file(bands: Sequence[Band]) -> bool:
    """The Copernicus Browser may add a second band, which marks the pixels with data."""
    return len(bands) == 1 or (len(bands) == 2 and "(raw)" in bands[0].file.location.name.lower())


def _label(band: Band) -> str:
    stem = band.file.location.stem
    return split_band(stem)[0] or (band.name if is_known(band.name) else stem)


def _natural(text: str) -> list[tuple[int, str]]:
    """A sort key that puts 2 before 10."""
    return [(int(part), "") if part.isdigit() else (0, part.lower()) for part in re.split(r"(\d+)", text)]


def _folder(band: Band) -> Path:
    folder = band.file.location.parent
    return folder.parent if _RESOLUTION_FOLDER.fullmatch(folder.name) else folder


def _band_sets(bands: Sequence[Band]) -> Iterator[list[Band]]:
    """Band files by folder and date and, where a band still comes twice, by the rest of their names."""
    by_date = defaultdict(list)
    for band in bands:
        date = date_in(band.file.location.name)
        by_date[_folder(band), date and date.date()].append(band)
    for found in by_date.values():
        repeats = len({plain(band.name) for band in found}) < len(found)
        by_name: dict[str, dict[str, Band]] = defaultdict(dict)
        for band in found:
            scene = by_name[split_band(band.file.location.stem)[1] if repeats else ""]
            # A SAFE product has most bands at several resolutions.
            rival = scene.setdefault(plain(band.name), band)
            scene[plain(band.name)] = max(rival, band, key=lambda each: each.grid.width)
        yield from (list(scene.values()) for scene in by_name.values())
