"""A folder of chips and their labels."""

import os
import re
import warnings
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import xarray as xr

from shrug_cube.bands.matching import match
from shrug_cube.errors import InputError, LabelError, RadiometryError
from shrug_cube.grids.ground import Ground
from shrug_cube.sources.files.listing import File
from shrug_cube.sources.files.opening import blaming
from shrug_cube.sources.files.placement import coordinates
from shrug_cube.sources.files.products import describe
from shrug_cube.sources.files.rasters import Band, read_header
from shrug_cube.sources.labelled import layouts, lists
from shrug_cube.sources.labelled.layouts import Layout, Pair
from shrug_cube.sources.labelled.rasters import (
    Classes,
    ground_of_band,
    labels_on,
    open_raster,
    pixels,
    read_hdf5,
    unplaced,
)
from shrug_cube.sources.labelled.scenes import Labelled, Reading, Scene, with_places


def open_folder(
    root: Path,
    masks: Path | None,
    reading: Reading,
    event_values: Any,
    split: str | Sequence[str] | None,
    fitting: bool,
) -> Labelled:
    """The chips under ``root``, whose labels lie there too or under ``masks``."""
    paths = _paths(root)
    layout, pairs = _pair(root, paths, masks)
    images = [pair.image for pair in pairs]
    places, splits = lists.tabled(root / lists.TABLE, images) if f"/{lists.TABLE}" in paths else ({}, {})
    splits = splits or lists.listed_splits(root, paths, images) or {i: layouts.split_in(i) for i in images}  # type: ignore[misc]
    wanted = _choose({splits.get(image) for image in images}, split, fitting)
    pairs = sorted((pair for pair in pairs if splits.get(pair.image) in wanted), key=_natural)

    labels = [(masks or root) / pair.label[1:] for pair in pairs]
    classes = layout.classes or Classes.of(event_values, map(open_raster, labels))
    scenes = []
    for site, (pair, label) in enumerate(zip(pairs, labels, strict=True)):
        path = root / pair.image[1:]
        header = None if path.suffix == ".h5" else read_header(File(path))
        ground = ground_of_band(header[0]) if header else unplaced(read_hdf5(label, "mask").shape)
        cube = partial(_cube, path, header, layout, reading)
        name, place = pair.image[1:].rpartition(".")[0], places.get(pair.image, pair.place)
        scenes.append(Scene(name, ground, cube, partial(_label, label, classes, ground), site, place))
    about = {
        "data": root.name,
        "layout": layout.name,
        "split": ", ".join(sorted(filter(None, wanted))) or "all",
    }
    return Labelled(with_places(scenes), about, *layout.events)


def _paths(root: Path) -> list[str]:
    """Every file, as "/folder/name"."""

    def walk() -> Iterator[str]:
        for parent, folders, names in os.walk(root, followlinks=True):
            here = Path(parent)
            loops = here.is_symlink() and here.resolve() in here.parent.resolve().joinpath("_").parents
            if loops or ({"catalog.json", "evaluation.json"} & set(names) and here != root):
                names.clear()
                folders.clear()
            folders[:] = [name for name in folders if not name.startswith((".", "__MACOSX"))]
            yield from (f"/{(here / name).relative_to(root).as_posix()}" for name in names if name[0] != ".")

    return sorted(walk())


def _natural(pair: Pair) -> list[str]:
    """A sort key that puts 2 before 10, and so keeps a run of neighbouring chips together."""
    return [part.zfill(20) if part.isdecimal() else part for part in re.split(r"(\d+)", pair.image)]


def _pair(root: Path, paths: Sequence[str], masks: Path | None) -> tuple[Layout, list[Pair]]:
    pictures = list(filter(layouts.is_picture, paths))
    if masks is None:
        # The folder's own name counts, as it may be one split or region of a published set.
        top = f"/{root.name}"
        for layout in layouts.LAYOUTS:
            if pairs := layout.pairs(top + path for path in paths):
                return layout, [Pair(p.image[len(top) :], p.label[len(top) :], p.place) for p in pairs]
        labels = list(filter(layouts.is_label, pictures))
        images = sorted(set(pictures) - set(labels))
    else:
        labels = list(filter(layouts.is_picture, _paths(masks)))
        images = [path for path in pictures if masks not in (root / path[1:]).parents]
    pairs, lone = layouts.plain_pairs(images, labels)
    if not pairs:
        raise LabelError(
            f"{root} holds {len(images)} images and {len(labels)} labels, of which none pair up. Name them alike, as "
            "images/a.tif and masks/a.tif, or a.tif and a_mask.tif; or give polygons with labels= (--labels)."
        )
    if lone:
        warnings.warn(f"Left out {len(lone)} images that have no label, such as {lone[0][1:]}.", stacklevel=2)
    return layouts.PLAIN, pairs


def _choose(present: set[str | None], split: str | Sequence[str] | None, fitting: bool) -> set[str | None]:
    """By default the test split, or else the validation split, is kept for evaluation."""
    if split is None:
        kept = next((name for name in ("test", "val") if name in present), None)
        others = present & {"train", "val"} - {kept} or present - {kept}
        return present if kept is None or not others else others if fitting else {kept}
    names = [name.strip().lower() for name in (split.split(",") if isinstance(split, str) else split)]
    wanted: set[str | None] = {layouts.SPLITS.get(name, name) for name in names}
    if wanted == {"all"}:
        return present
    if missing := wanted - present:
        choices = ", ".join([*sorted(filter(None, present)), "all"])
        raise InputError(f"The data have no split {missing.pop()!r} with labels. Choose from: {choices}.")
    return wanted


def _label(path: Path, classes: Any, ground: Ground) -> Any:
    return labels_on(open_raster(path), classes, ground)


def _cube(
    path: Path, header: list[Band] | None, layout: Layout, reading: Reading, stored: bool
) -> xr.Dataset:
    if layout.unscaled and not stored and reading.scale is None:
        raise RadiometryError(f"{layout.name} is not reflectance. Use a model that was fitted on it.")
    given = vars(reading.stored() if stored else reading)
    options: dict[str, Any] = vars(layout.reading) | {
        key: value for key, value in given.items() if value is not None
    }
    with blaming(str(path)):
        if header is None:
            return match(xr.DataArray(read_hdf5(path, "img"), dims=("y", "x", "band")), **options)
        scene = describe(str(path), header, [])
        options["sensor"] = options["sensor"] or scene.sensor
        return match(_stack(scene.bands), **options)


def _stack(bands: Sequence[Band]) -> xr.DataArray:
    """A file as rioxarray would give it. Setting up a lazy cube takes longer than reading a small one."""
    attrs = {
        "long_name": [band.name for band in bands],
        "scales": [band.scale for band in bands],
        "offsets": [band.offset for band in bands],
        "nodatavals": [band.nodata for band in bands],
    }
    stack = xr.DataArray(pixels(bands), {"band": range(1, len(bands) + 1)}, ("band", "y", "x"), attrs=attrs)
    return stack.assign_coords(coordinates(bands[0].grid).coords)
