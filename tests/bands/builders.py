"""Small cubes in which every band and pixel has its own value, so that a mix-up shows."""

import numpy as np
import xarray as xr

SIX = ("B02", "B03", "B04", "B8A", "B11", "B12")


def counts(bands=6, shape=(40, 50), seed=0):
    """Reflectance x 10000, as ``(band, y, x)``."""
    return np.random.default_rng(seed).integers(100, 5000, (bands, *shape)).astype("uint16")


def cube(values, names=SIX):
    coords = {"y": 4e6 - 30.0 * np.arange(values.shape[1]), "x": 5e5 + 30.0 * np.arange(values.shape[2])}
    return xr.Dataset({name: (("y", "x"), band) for name, band in zip(names, values, strict=True)}, coords)


def reflectance(bands=6, shape=(40, 50), seed=0):
    return (counts(bands, shape, seed) / 1e4).astype("float32")


def assert_holds(matched, expected, names=SIX):
    matched = matched.compute(scheduler="sync")
    found = np.stack([matched[name].values for name in names])
    assert found.dtype == "float32"
    np.testing.assert_allclose(found.squeeze(), np.squeeze(expected), atol=2e-6)


def refuse_to_compute(*args, **kwargs):
    raise AssertionError("something was computed")
