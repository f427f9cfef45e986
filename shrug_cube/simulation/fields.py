"""Random fields and shapes."""

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy import fft


def fractal(shape: tuple[int, ...], rng: Generator, smoothness: float = 1.6, largest: float = 150) -> NDArray:
    """Noise of mean 0 and deviation 1, with detail at every size up to about ``largest`` pixels."""
    down, across = fft.fftfreq(shape[0]).astype(np.float32), fft.rfftfreq(shape[1]).astype(np.float32)
    falloff = (down[:, None] ** 2 + across**2 + np.float32(largest**-2)) ** np.float32(-smoothness / 2)
    waves = rng.standard_normal((*falloff.shape, 2), np.float32).view(np.complex64)[..., 0]
    field = fft.irfft2(waves * falloff, shape)
    return (field - field.mean()) / field.std()


def patches(field: NDArray, cover: float, softness: float = 0.1) -> NDArray:
    """From 0 to 1: the highest ``cover`` share of ``field``, with edges ``softness`` deviations wide."""
    level = np.float32(np.quantile(field[::4, ::4], 1 - cover))
    return ((field - level) / np.float32(softness) + 0.5).clip(0, 1)


def parcels(shape: tuple[int, ...], rng: Generator, side: float) -> NDArray:
    """A random number from 0 to 1 for each field of a tilted patchwork of rectangles."""
    angle = rng.uniform(0, np.pi / 2) * (rng.random() < 0.7)
    y, x = np.indices(shape, np.float32)
    reach = 2 * sum(shape)
    count = int(2 * reach / side) + 2

    def index(position: NDArray) -> NDArray:
        return np.searchsorted(np.cumsum(rng.uniform(0.5, 1.8, count)) * side - reach, position)

    row = index(y * np.cos(angle) + x * np.sin(angle))
    stagger = rng.uniform(0, side, count + 1)[row] * (rng.random() < 0.6)
    return rng.random((count + 1, count + 1), np.float32)[
        row, index(x * np.cos(angle) - y * np.sin(angle) + stagger)
    ]


def blend(image: NDArray, other: NDArray, share: NDArray | float) -> NDArray:
    """``share`` of the way from ``image`` to ``other``, which may be one spectrum."""
    other = np.asarray(other, np.float32)
    return image + ((other[:, None, None] if other.ndim == 1 else other) - image) * np.asarray(
        share, np.float32
    )
