"""Burn scars laid over ground, in the six bands from blue to SWIR2, as surface reflectance."""

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from shrug_cube.simulation.fields import blend, fractal

# Rounded class means. The first three are of a scar on Madeira (Landsat 8, less the air's share); the
# next two of scars in Shan State (Sentinel-2, SWIR1 interpolated); the next of a crown fire in British
# Columbia (visible bands estimated). The others are our own estimates of black char, of ash, and of char
# that soil shows through.
CHAR = np.array(
    [
        [0.024, 0.025, 0.031, 0.052, 0.100, 0.118],
        [0.029, 0.035, 0.045, 0.075, 0.135, 0.150],
        [0.036, 0.043, 0.057, 0.098, 0.160, 0.164],
        [0.027, 0.034, 0.048, 0.077, 0.140, 0.145],
        [0.031, 0.041, 0.058, 0.111, 0.170, 0.157],
        [0.026, 0.031, 0.037, 0.056, 0.104, 0.127],
        [0.030, 0.036, 0.042, 0.062, 0.095, 0.092],
        [0.050, 0.061, 0.073, 0.098, 0.170, 0.190],
        [0.046, 0.060, 0.076, 0.120, 0.205, 0.205],
        [0.058, 0.076, 0.097, 0.145, 0.240, 0.235],
    ],
    np.float32,
)
# Needles that were scorched but not consumed: a light burn in Chile (Landsat 5), and our own estimate.
SCORCH = np.array(
    [[0.022, 0.034, 0.042, 0.100, 0.095, 0.068], [0.034, 0.048, 0.066, 0.140, 0.180, 0.145]], np.float32
)


def burn(ground: NDArray, extent: NDArray, severity: float, rng: Generator) -> NDArray:
    """Burn ``extent``, from 0 to 1, with a severity that varies around ``severity``.

    The ground's own relief and texture show through. Lightly burned vegetation is scorched, not charred.
    """
    shape = extent.shape
    local = (severity + rng.uniform(0.04, 0.28) * fractal(shape, rng, rng.uniform(1.1, 1.9), 50)).clip(
        0.15, 1
    )
    first, second = CHAR[rng.integers(len(CHAR), size=2)] * np.exp(
        rng.normal(0, 0.04, (2, 6)), dtype=np.float32
    )
    char = blend(first[:, None, None], second, (0.5 + 0.4 * fractal(shape, rng, 1.3, 40)).clip(0, 1))
    greenness = ((ground[3] - ground[2]) / (np.abs(ground[3] + ground[2]) + 0.01) / 0.6).clip(0, 1)
    openness = np.clip((np.nanmedian(ground[4, ::4, ::4]) - 0.09) / 0.08 + rng.normal(0, 0.3), 0, 1)
    scorch = SCORCH[0] + (SCORCH[1] - SCORCH[0]) * np.float32(openness)
    char = blend(char, scorch, (rng.uniform(0.5, 2) * (1 - local)).clip(0, 1) * greenness)
    brightness = (ground[3] + ground[4]).clip(0.02)
    relief = (brightness / np.nanmedian(brightness[::4, ::4])).clip(0.3, 1.7) ** np.float32(
        rng.uniform(0.4, 1)
    )
    grain = np.exp(
        rng.uniform(0, 0.12) * fractal(shape, rng, rng.uniform(1, 1.7), 25) + np.float32(rng.normal(0, 0.12))
    )
    # Dry grass and litter burn off whole, and with them goes what keeps SWIR2 below SWIR1.
    stripped = ground.copy()
    stripped[4] -= (1 - greenness**2) * (ground[4] - 1.05 * ground[5]).clip(0)
    stripped[3] -= (1 - greenness**2) * (ground[3] - 1.4 * ground[2]).clip(0)
    return blend(ground, blend(stripped, char * (relief * grain), local), extent)
