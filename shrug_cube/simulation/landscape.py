"""A whole simulated scene: hills with forest and farms, a lake, a fire and a cloud."""

import numpy as np
import xarray as xr
from numpy.typing import NDArray
from odc.geo.geobox import GeoBox
from odc.geo.xr import xr_coords

from shrug_cube.bands.schema import SHARED_BANDS
from shrug_cube.core.layers import Quality
from shrug_cube.simulation import sky
from shrug_cube.simulation.fields import blend, fractal, parcels, patches
from shrug_cube.simulation.fire import burn

_FOREST = np.array([0.020, 0.038, 0.026, 0.250, 0.130, 0.058], np.float32)
_MEADOW = np.array([0.042, 0.074, 0.066, 0.300, 0.240, 0.130], np.float32)
_CROP = np.array([0.028, 0.060, 0.036, 0.400, 0.190, 0.085], np.float32)
_STUBBLE = np.array([0.070, 0.105, 0.140, 0.270, 0.350, 0.250], np.float32)
_LAKE = np.array([0.020, 0.030, 0.018, 0.010, 0.006, 0.004], np.float32)


def landscape(
    size: int = 768, *, fire: bool = True, cloud: bool = True, seed: int = 7
) -> tuple[xr.Dataset, xr.Dataset]:
    """Simulated 30 m surface reflectance with a cloud mask, and the true ``burned`` and ``water`` masks.

    The ground depends on ``size`` and ``seed`` alone, so ``fire=False`` gives the same place beforehand.
    """
    ground, flames, weather = (np.random.default_rng([seed, part]) for part in range(3))
    shape = (size, size)
    y, x = np.indices(shape, np.float32) / size
    wavelengths = np.array([sky.WAVELENGTHS[band] for band in SHARED_BANDS])

    def blob(row: float, col: float, radius: float, rng: np.random.Generator) -> NDArray:
        """Positive inside a ragged round shape."""
        return 1 - np.hypot(y - row, (x - col) / 1.3) / radius + 0.22 * fractal(shape, rng, 1.8, size / 5)

    height = fractal(shape, ground, 2.1, 110)
    lake = blob(0.78, 0.25, 0.11, ground) - 0.12 * height
    farmed = (blob(0.9, 0.75, 0.36, ground) * 12).clip(0, 1)
    image = blend(
        _FOREST[:, None, None], _MEADOW, patches(fractal(shape, ground, 1.3, 70) - height / 2, 0.3, 1.6)
    )
    fields = parcels(shape, ground, 16)
    image = blend(image, blend(_CROP[:, None, None], _STUBBLE, (fields * 1.6 - 0.4).clip(0, 1)), farmed)
    image *= np.exp(0.06 * fractal(shape, ground, 0.9, 30) * (1 - farmed / 2))
    image[3] *= np.exp(0.07 * fractal(shape, ground, 1.2, 40))
    slopes = np.gradient(height, axis=1) + np.gradient(height, axis=0)
    image = sky.shade(image, wavelengths, (0.14 * slopes / slopes.std() * (1 - farmed)).clip(-0.4, 0.8))
    water = (lake * 40 + 0.5).clip(0, 1)
    image = blend(image, _LAKE, water)

    extent = (blob(0.36, 0.42, 0.19, flames) * 25 + 0.5).clip(0, 1) * (1 - water) * fire
    image = burn(image, extent, 0.85, flames)

    quality = np.zeros(shape, np.uint8)
    if cloud:
        opacity = (blob(0.13, 0.87, 0.13, weather) * 3).clip(0, 1)
        shadow = np.roll(opacity, (size // 25, -size // 30), (0, 1)) * (x > 0.5)
        image = sky.cloud(sky.shade(image, wavelengths, 0.8 * shadow), wavelengths, opacity, weather)
        quality[shadow > 0.3], quality[opacity > 0.05] = Quality.SHADOW, Quality.CLOUD
    image += ground.normal(0, 0.0008, image.shape)

    west, south = 300_000, 4_400_000
    grid = GeoBox.from_bbox(
        (west, south, west + 30 * size, south + 30 * size), "EPSG:32610", resolution=30, tight=True
    )
    layers = dict(zip(SHARED_BANDS, image.astype(np.float32), strict=True)) | {"quality": quality}
    truth = {"burned": extent >= 0.5, "water": water >= 0.5}
    cube, masks = ({name: (("y", "x"), values) for name, values in part.items()} for part in (layers, truth))
    return xr.Dataset(cube, xr_coords(grid), {"source": "simulated"}), xr.Dataset(masks, xr_coords(grid))
