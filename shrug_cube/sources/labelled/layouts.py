"""Published data sets, as a table: how their files are named, and what their values mean."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from shrug_cube.bands.schema import SCHEMA, SHARED_BANDS
from shrug_cube.errors import LabelError
from shrug_cube.sources.labelled.scenes import UNLABELLED, Reading

SPLITS = {
    **dict.fromkeys(("train", "training", "traindata"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "validdata"), "val"),
    **dict.fromkeys(("test", "testing", "testdata"), "test"),
}

_WATER = ("surface water, including permanent", "flood")
_LANDSLIDE = ("landslide", "new landslide")
_IMAGE_WORDS = {"image", "images", "img", "imgs", "chip", "chips", "input", "inputs", "sat", "merged"}
_LABEL_WORDS = {"mask", "masks", "label", "labels", "gt", "annotation", "annotations", "target", "targets"}
_PICTURES = (".tif", ".tiff", ".png", ".jpg", ".jpeg", ".jp2", ".bmp")
_WORD = re.compile(r"[^\W\d_]+|\d+")


class Pair(NamedTuple):
    """An image and its label, as paths in the data set's folder."""

    image: str
    label: str
    place: str | None


def _world_floods(values: NDArray, name: str, nodata: float | None) -> NDArray[np.uint8]:
    """Version 1 has one band: 1 land, 2 water, 3 cloud. Version 2 has the sky (1 clear), then land and water."""
    known = np.isin(values[-1], (1, 2)) & (values[0] == 1 if len(values) > 1 else True)
    return np.where(known, values[-1] == 2, UNLABELLED).astype(np.uint8)


@dataclass(frozen=True)
class Layout:
    """An image and a label pair up when the groups of their patterns agree, and they lie in one split.

    Attributes:
        sign: A pattern that some other file matches, where the two alone could be anyone's.
        place: A pattern whose match in an image's path names its place.
        unscaled: Whether the values are known not to be reflectance, or counts of it.
    """

    name: str
    image: str = ""
    label: str = ""
    sign: str = ""
    place: str | None = None
    reading: Reading = field(default_factory=Reading)
    unscaled: bool = False
    events: tuple[str, str] | tuple[None, None] = (None, None)
    classes: Callable[[NDArray, str, float | None], NDArray] | None = None

    def pairs(self, paths: Iterable[str]) -> list[Pair]:
        paths = list(paths)
        if not any(re.search(self.sign, path) for path in paths):
            return []
        images, labels = (
            {(split_in(path), found.groups()): path for path in paths if (found := re.search(pattern, path))}
            for pattern in (self.image, self.label)
        )
        return [Pair(path, labels[key], self._place(path)) for key, path in images.items() if key in labels]

    def _place(self, path: str) -> str | None:
        found = re.search(self.place, path) if self.place else None
        return found[0] if found else None


LAYOUTS = (
    Layout(
        "HLS Burn Scars",
        r"([^/]*HLS\.[^/]+)_merged\.tif$",
        r"([^/]*HLS\.[^/]+)\.mask\.tif$",
        place=r"(?<=\.)T\d\d[A-Z]{3}(?=\.)",
        reading=Reading(SHARED_BANDS, "hls-s30"),
        events=("burn scar", "new burn scar"),
    ),
    Layout(
        "Sen1Floods11",
        r"([^/]+)_S2Hand\.tif$",
        r"([^/]+)_LabelHand\.tif$",
        place=r"[^/]+(?=_\d+_S2Hand\.tif$)",
        reading=Reading(SCHEMA, "sentinel-2-l1c", 1e-4, 0),
        events=_WATER,
    ),
    Layout(
        "WorldFloods",
        r"/(?:train|val|test)/S2/([^/]+)\.tif$",
        r"/(?:train|val|test)/gt/([^/]+)\.tif$",
        place=r"(?<=/)EMSR\d+(?=[^/]*$)",
        reading=Reading(dict(enumerate(SCHEMA, 1)), "sentinel-2-l1c", 1e-4, 0),
        events=_WATER,
        classes=_world_floods,
    ),
    Layout(
        "Landslide4Sense",
        r"/image_(\d+)\.h5$",
        r"/mask_(\d+)\.h5$",
        reading=Reading([*(band for band in SCHEMA if band != "B8A"), "-", "-"], "sentinel-2"),
        unscaled=True,
        events=_LANDSLIDE,
    ),
    Layout(
        "CAS Landslide",
        r"(.*)/img/([^/]+)\.\w+$",
        r"(.*)/mask/([^/]+)\.\w+$",
        sign=r"/label/[^/]+$",
        place=r"[^/]+(?=/img/[^/]+$)",
        events=_LANDSLIDE,
    ),
)

PLAIN = Layout("images and masks")


def split_in(path: str) -> str | None:
    """The split that the nearest of a file's folders names."""
    words = (word for folder in path.lower().split("/")[-2::-1] for word in _WORD.findall(folder))
    return next((SPLITS[word] for word in words if word in SPLITS), None)


def is_picture(path: str) -> bool:
    return path.lower().endswith(_PICTURES)


def is_label(path: str) -> bool:
    """Whether a file's name says that it is a label or, failing that, its nearest folder that says."""
    for part in reversed(PurePosixPath(path.lower()).with_suffix("").parts):
        words = set(_WORD.findall(part))
        if words & _LABEL_WORDS:
            return True
        if words & _IMAGE_WORDS - {"chip", "chips"} and "/" + part + "/" in path.lower():
            return False
    return False


def plain_pairs(images: Iterable[str], labels: Iterable[str]) -> tuple[list[Pair], list[str]]:
    """Files whose paths agree but for words like "image" and "mask", and the images left over.

    Subfolders other than splits are places.
    """
    keyed: list[dict[tuple[str, ...], list[str]]] = [defaultdict(list), defaultdict(list)]
    for side, paths in zip(keyed, (images, labels), strict=True):
        for path in paths:
            side[_key(path)].append(path)
    pairs, lone = [], []
    for key, found in keyed[0].items():
        if key not in keyed[1]:
            lone += found
        elif len(rivals := max(found, keyed[1][key], key=len)) > 1:
            raise LabelError(
                f"Both {rivals[0][1:]} and {rivals[1][1:]} could belong to one chip. Move one out of the folder."
            )
        else:
            place = "/".join(part for part in key[:-1] if part not in SPLITS.values())
            pairs.append(Pair(found[0], keyed[1][key][0], place or None))
    return pairs, lone


def _key(path: str) -> tuple[str, ...]:
    *folders, stem = (
        " ".join(
            SPLITS.get(word, word) for word in _WORD.findall(part) if word not in _IMAGE_WORDS | _LABEL_WORDS
        )
        for part in PurePosixPath(path.lower()).with_suffix("").parts
    )
    return *filter(None, folders), stem
