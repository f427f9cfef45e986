"""The real imagery, as chips of the six shared bands."""

import warnings
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import rasterio
from numpy.typing import NDArray

from shrug_cube.bands.schema import SHARED_BANDS
from shrug_cube.simulation.shifts import UNLABELLED
from shrug_cube.simulation.sky import WAVELENGTHS

DATA = Path(__file__).parents[2] / "shared" / "data"
WORK = Path(__file__).parents[1] / "build" / "models"
BANDS = SHARED_BANDS
MICRONS = np.array([WAVELENGTHS[band] for band in BANDS])

SHARE_ALIKE = ("cloud-congo", "coast-brazil", "cropland-denmark", "wetland-thailand")
"""Reference chips whose licence keeps them out of the weights. They are only ever measured on."""

SPARED = ("Bolivia_103757", "Bolivia_432776")
"""The chips on which ``water`` is measured for a flood that it knows: the first and last by name."""

STRANGE = ("cloud", "thincloud", "snow", "seaice")
_RADIOMETRY = {
    "DN": (1, 0),
    "DN/10000": (1e-4, 0),
    "(DN-1000)/10000": (1e-4, -0.1),
    "(2e-5*DN-0.1)/0.9044": (2e-5 / 0.9044, -0.1 / 0.9044),
}


@dataclass(frozen=True)
class Scene:
    """A chip in memory. ``label`` marks water, or in the fire scenes the scar."""

    name: str
    place: str
    image: NDArray
    label: NDArray
    resolution: float
    top_of_atmosphere: bool = False
    familiar: bool = True
    weight: float = 1.0

    @property
    def shape(self) -> tuple[int, int]:
        return self.label.shape

    def read(self, rows: slice, cols: slice) -> tuple[NDArray, NDArray]:
        return self.image[:, rows, cols], self.label[rows, cols]

    def cropped(self, top: int, left: int, size: int) -> Scene:
        image, label = self.read(slice(top, top + size), slice(left, left + size))
        return replace(self, image=image, label=label)

    def coarser(self, step: int) -> Scene:
        height, width = (size // step for size in self.shape)

        def cells(array: NDArray) -> NDArray:
            part = array[..., : height * step, : width * step]
            return part.reshape(*array.shape[:-2], height, step, width, step).mean((-3, -1), dtype=np.float32)

        label = np.where(cells(self.label == UNLABELLED) > 0.3, UNLABELLED, cells(self.label == 1) >= 0.5)
        return replace(
            self, image=cells(self.image), label=label.astype(np.uint8), resolution=self.resolution * step
        )


def _read(path: Path) -> tuple[NDArray, dict[str, str], tuple[str, ...]]:
    with warnings.catch_warnings(action="ignore"), rasterio.open(path) as file:
        return file.read(), file.tags(), file.descriptions


def _reflectance(stored: NDArray, scale: float = 1e-4, offset: float = 0) -> NDArray:
    return np.where((stored == 0).all(0), np.nan, stored * scale + offset).astype(np.float32)


def mndwi(image: NDArray) -> NDArray:
    return (image[1] - image[4]) / (np.abs(image[1] + image[4]) + 1e-6)


def water_chips() -> list[Scene]:
    scenes = []
    for chip, region in pd.read_csv(DATA / "water/chips.csv").to_numpy():
        stored = _read(DATA / f"water/images/{chip}.tif")[0]
        label = (_read(DATA / f"water/labels/{chip}.png")[0][0] > 0).astype(np.uint8)
        clear = region not in (9, 51)  # these two hold snow
        scenes.append(
            Scene(f"water-{chip}", f"region-{region}", _reflectance(stored[1:7]), label, 30, familiar=clear)
        )
    return scenes


def flood_chips() -> list[Scene]:
    scenes = []
    for path in sorted(DATA.glob("sen1floods11/S2Hand/*.tif")):
        stored = _read(path)[0][[1, 2, 3, 8, 11, 12]]
        image = np.where((stored == 0).any(0), np.nan, _reflectance(stored))
        label = _read(Path(str(path).replace("S2Hand", "LabelHand")))[0][0].astype(np.uint8)
        scenes.append(
            Scene(path.stem.removesuffix("_S2Hand"), path.stem.split("_")[0], image, label, 10, True)
        )
    return scenes


def reference_chips() -> list[Scene]:
    """Unlabelled, and judged by a model to hold no fire."""
    scenes = []
    for path in sorted(DATA.glob("reference/*.tif")):
        stored, tags, names = _read(path)
        if tags["TO_REFLECTANCE"] in _RADIOMETRY:
            landsat = "landsat" in path.stem
            picks = range(1, 7) if landsat else [names.index(band) for band in BANDS]
            image = _reflectance(stored[list(picks)], *_RADIOMETRY[tags["TO_REFLECTANCE"]])
            kind, place = path.stem.split("-")[:2]
            label = np.full(image.shape[1:], UNLABELLED, np.uint8)
            scenes.append(
                Scene(
                    path.stem,
                    place,
                    image,
                    label,
                    30 if landsat else 10,
                    tags["LEVEL"] != "L2A",
                    kind not in STRANGE,
                )
            )
    return scenes


def fire(name: str, date: str = "post") -> Scene:
    """One of the six-band fire scenes."""
    folder = DATA / "burn" / name
    stored = _read(folder / f"{date}.tif")[0]
    image = _reflectance(stored if len(stored) == 6 else stored[1:7], 1 if name.startswith("bc") else 1e-4)
    labelled = (folder / "mask.tif").exists()
    label = _read(folder / "mask.tif")[0][0] if labelled else np.full(image.shape[1:], UNLABELLED)
    return Scene(name, name, image, label.astype(np.uint8), 30, name.startswith("madeira"))


def weighted(scenes: list[Scene], shares: dict[str, float]) -> list[Scene]:
    """Each place is drawn equally often, however many chips it has, unless ``shares`` says otherwise."""
    counts = pd.Series([scene.place for scene in scenes]).value_counts()
    return [replace(s, weight=shares.get(s.place, 1.0) / counts[s.place]) for s in scenes]
