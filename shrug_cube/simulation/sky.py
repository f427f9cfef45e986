"""What the air, cloud, shadow and snow do to reflectance. Wavelengths are in micrometres."""

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from shrug_cube.bands.schema import SCHEMA
from shrug_cube.simulation.fields import blend, fractal

WAVELENGTHS = dict(
    zip(
        SCHEMA,
        (0.443, 0.49, 0.56, 0.665, 0.705, 0.74, 0.783, 0.842, 0.865, 0.945, 1.375, 1.61, 2.19),
        strict=True,
    )
)


def _bands(values: NDArray) -> NDArray:
    return values.astype(np.float32)[:, None, None]


def _air(wavelengths: NDArray, aerosol: float) -> tuple[NDArray, NDArray]:
    """The light that air scatters to the sensor, and the share of the ground's light that it lets through."""
    scattered = 0.062 * (0.49 / wavelengths) ** 4 + aerosol * (0.55 / wavelengths) ** 1.1
    return _bands(scattered), _bands(np.exp(-2.2 * scattered) * np.where(wavelengths > 2, 0.9, 0.97))


def add_air(image: NDArray, wavelengths: NDArray, aerosol: float = 0.01) -> NDArray:
    """Surface reflectance as seen from the top of the atmosphere. An ``aerosol`` of 0.05 is hazy."""
    scattered, passed = _air(wavelengths, aerosol)
    return image * passed + scattered


def remove_air(image: NDArray, wavelengths: NDArray, aerosol: float = 0.005) -> NDArray:
    scattered, passed = _air(wavelengths, aerosol)
    return (image - scattered) / passed


def shade(image: NDArray, wavelengths: NDArray, depth: NDArray) -> NDArray:
    """Take away ``depth`` of the direct sun. The sky's light remains, and it is blue."""
    skylight = _bands(0.08 + 0.35 * (0.49 / wavelengths) ** 2)
    return image * (1 - depth * (1 - skylight))


def cloud(image: NDArray, wavelengths: NDArray, opacity: NDArray, rng: Generator) -> NDArray:
    spectrum = np.interp(
        wavelengths, [0.5, 0.9, 1.6, 2.2], [1, 1.05, rng.uniform(0.7, 0.95), rng.uniform(0.5, 0.7)]
    )
    tops = rng.uniform(0.3, 0.75) * np.exp(0.18 * fractal(opacity.shape, rng, 1.8, 60))
    return blend(image, _bands(spectrum) * tops, opacity)


def snow(image: NDArray, wavelengths: NDArray, cover: NDArray, rng: Generator) -> NDArray:
    spectrum = np.interp(wavelengths, [0.5, 0.7, 0.9, 1.6, 2.2], [1, 0.97, 0.85, 0.09, 0.08]) * rng.uniform(
        0.45, 0.95
    )
    return blend(image, _bands(spectrum) * np.exp(0.12 * fractal(cover.shape, rng, 1.2, 40)), cover)
