"""A result reduced to the size of a screen, one chunk at a time.

Every layer keeps the same sample of pixels. Nothing is averaged, so classes stay classes and layers line up.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import xarray as xr
from dask.delayed import Delayed, delayed
from numpy.typing import NDArray
from pyproj import Geod, Transformer

from shrug_cube.core.layers import PICTURE
from shrug_cube.grids.ground import Ground
from shrug_cube.operators.chunks import Place, chunked, each_chunk, ground_of, need

UNKNOWN = 255
LEVELS = 20
"""A quantity is kept as 0 to ``LEVELS``, or ``UNKNOWN``."""

UNCERTAINTIES = {"entropy": np.log(2), "mutual_information": np.log(2), "variance": 0.25}
MAXIMA = {"probability": 1.0, "risk": 1.0} | UNCERTAINTIES
_CLASSES = ("change", "mask", "latest", "severity", "quality", "decision", "label")


@dataclass(frozen=True)
class Preview:
    """One date, north-up. Each uint8 pixel of ``layers`` stands for ``step`` by ``step`` pixels of ``shape``.

    ``pixel`` is the width and height of one of those on the ground, in metres, where there is a CRS.
    """

    layers: dict[str, NDArray[np.uint8]]
    shape: tuple[int, int]
    step: int
    pixel: tuple[float, float] | None = None

    @property
    def size(self) -> tuple[int, int]:
        """The rows and columns of each layer."""
        return next(iter(self.layers.values())).shape

    def picture(self) -> NDArray[np.uint8] | None:
        """The false-colour image, if the result kept it."""
        return (
            np.dstack([self.layers[name] for name in PICTURE]) if set(PICTURE) <= set(self.layers) else None
        )

    def coarser(self, factor: float) -> Preview:
        """This with a step at least ``factor`` times as long."""
        step = int(np.ceil(self.step * factor))
        rows, cols = (_centres(size, step) // self.step for size in self.shape)
        return replace(self, layers={name: v[rows][:, cols] for name, v in self.layers.items()}, step=step)


def preview(result: xr.Dataset, side: int) -> Preview:
    """The result's first date, at most ``side`` pixels long."""
    return lazy_previews(result, side).compute()[0]


def lazy_previews(result: xr.Dataset, side: int) -> Delayed:
    """A ``Preview`` per date, to compute together with other things that need the same pixels."""
    need(result, "A picture", any_of=(*_CLASSES, *MAXIMA))
    ground = ground_of(result)
    uncertainty = [name for name in UNCERTAINTIES if name in result][:1]
    layers = chunked(result, (*PICTURE, *_CLASSES, "probability", *uncertainty, "risk"), ground)
    step = -(-max(ground.shape) // side)
    parts = each_chunk(_sample, ground, layers, *ground.shape, step)
    return delayed(_assemble, pure=True)(parts, delayed(ground, pure=True, traverse=False), step)


def _centres(size: int, step: int) -> NDArray[np.intp]:
    return np.minimum(np.arange(0, size, step) + step // 2, size - 1)


def _sample(place: Place, layers: dict[str, NDArray], height: int, width: int, step: int) -> tuple:
    """The chunk's date, the window of the preview that it fills, and its pixels there."""
    window, picks = [], []
    sizes = next(iter(layers.values())).shape
    for whole, start, size in zip((height, width), (place.top, place.left), sizes, strict=True):
        centres = _centres(whole, step)
        window.append(slice(*np.searchsorted(centres, (start, start + size))))
        picks.append(centres[window[-1]] - start)
    out = {}
    for name, values in layers.items():
        kept = values[picks[0]].take(picks[1], axis=1)
        if name in MAXIMA:
            kept = np.rint(kept * np.float32(LEVELS / MAXIMA[name])).clip(0, LEVELS)
        out[name] = np.nan_to_num(kept, nan=UNKNOWN).astype(np.uint8, copy=False)
    return place.date, tuple(window), out


def middle(ground: Ground) -> tuple[NDArray, NDArray]:
    """The longitudes and latitudes of the grid's centre, and of the spots one pixel east and south of it."""
    row, col = np.array(ground.shape) / 2
    spots = ground.transform @ (col + np.array([0, 1, 0]), row + np.array([0, 0, 1]))
    return Transformer.from_crs(ground.crs, 4326, always_xy=True).transform(*spots)


def _pixel_metres(ground: Ground) -> tuple[float, float] | None:
    if ground.crs is None:
        return None
    lon, lat = middle(ground)
    across, down = Geod(ellps="WGS84").inv(lon[[0, 0]], lat[[0, 0]], lon[1:], lat[1:])[2]
    return (float(across), float(down)) if across > 0 and down > 0 else None


def _assemble(parts: Sequence[tuple], ground: Ground, step: int) -> list[Preview]:
    size = [-(-whole // step) for whole in ground.shape]
    dates: dict[int, dict[str, NDArray[np.uint8]]] = {}
    for date, window, layers in parts:
        if date not in dates:
            dates[date] = {name: np.empty(size, np.uint8) for name in layers}
        for name, values in layers.items():
            dates[date][name][window] = values
    pixel = _pixel_metres(ground)
    return [Preview(layers, ground.shape, step, pixel) for layers in dates.values()]
