"""Ways in which a scene can be unlike those that a model learnt from."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy import ndimage

from shrug_cube.simulation import sky
from shrug_cube.simulation.fields import fractal, patches

UNLABELLED = 255


@dataclass(frozen=True)
class Example:
    """A labelled window: ``image`` is ``(band, y, x)`` with NaN for no data, ``label`` 0, 1 or ``UNLABELLED``."""

    image: NDArray
    label: NDArray
    wavelengths: NDArray
    familiar: bool = True  # clear ground, fit for an OOD reference
    hidden: bool = False  # its ground cannot be seen, so any map of it fails
    cloud: NDArray | None = None  # where a product's mask would flag cloud


def _cloud(example: Example, rng: Generator) -> Example:
    opacity = patches(fractal(example.label.shape, rng, 1.7), rng.uniform(0.55, 1), rng.uniform(0.4, 1.2))
    return replace(example, image=sky.cloud(example.image, example.wavelengths, opacity, rng), hidden=True)


def _snow(example: Example, rng: Generator) -> Example:
    cover = patches(fractal(example.label.shape, rng, 1.2), rng.uniform(0.55, 1), 0.6)
    return replace(example, image=sky.snow(example.image, example.wavelengths, cover, rng), hidden=True)


def _haze(example: Example, rng: Generator) -> Example:
    return replace(example, image=sky.add_air(example.image, example.wavelengths, rng.uniform(0.06, 0.25)))


def _swap(example: Example, rng: Generator) -> Example:
    """Any other order of the bands."""
    order = np.arange(len(example.image))
    while len(order) > 1 and (np.diff(order) > 0).all():
        rng.shuffle(order)
    return replace(example, image=example.image[order])


def _offset(amount: float) -> Callable[[Example, Generator], Example]:
    return lambda example, rng: replace(example, image=example.image + np.float32(amount))


def _noise(example: Example, rng: Generator) -> Example:
    deviation = rng.uniform(0.03, 0.2)
    noise = rng.standard_normal(example.image.shape, np.float32) * np.float32(deviation)
    return replace(example, image=example.image + noise, hidden=deviation > 0.1)


def _stripes(example: Example, rng: Generator) -> Example:
    """Detectors with the wrong gain, or dead ones that were not declared as no data."""
    y, x = np.indices(example.label.shape)
    period = rng.integers(4, 32)
    striped = (y + x * rng.uniform(-0.2, 0.2)) % period < period * rng.uniform(0.15, 0.5)
    gain = rng.choice([0.0, rng.uniform(0.2, 0.6), rng.uniform(1.5, 2.5)])
    return replace(example, image=np.where(striped, example.image * np.float32(gain), example.image))


def _blur(example: Example, rng: Generator) -> Example:
    seen, width = np.isfinite(example.image), (0, *[rng.uniform(2, 8)] * 2)
    total, weight = (
        ndimage.gaussian_filter(a, width) for a in (np.nan_to_num(example.image), seen.astype(np.float32))
    )
    return replace(example, image=np.where(seen, total / np.maximum(weight, 1e-6), np.nan))


def _resolution(example: Example, rng: Generator) -> Example:
    """Pixels four or eight times too coarse, repeated over the same grid."""
    step = rng.choice([4, 8])
    bands, height, width = example.image.shape
    cells = example.image.reshape(bands, height // step, step, width // step, step).mean((2, 4))
    return replace(example, image=cells.repeat(step, 1).repeat(step, 2))


SHIFTS: dict[str, Callable[[Example, Generator], Example]] = {
    "cloud": _cloud,
    "snow": _snow,
    "haze": _haze,
    "swapped bands": _swap,
    "offset left in": _offset(0.1),
    "offset removed twice": _offset(-0.1),
    "noise": _noise,
    "stripes": _stripes,
    "blur": _blur,
    "resolution": _resolution,
}
