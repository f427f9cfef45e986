"""Small simulated imagery with a dark event, and files of it."""

import geopandas as gpd
import numpy as np
import rasterio
import rioxarray  # noqa: F401
import shapely
import xarray as xr
from affine import Affine

from shrug_cube.bands.schema import SHARED_BANDS

UTM = "EPSG:32610"
WEST, NORTH = 600_000, 4_400_000
GRID = Affine(30, 0, WEST, 0, -30, NORTH)
TINY = {
    "encoder": "timm:vit_small_patch16_224.dino",
    **{"depth": 1, "steps": 120, "windows": 40, "tiles": 40, "folds": 2, "members": 3, "progress": False},
}


def patch(shape=(32, 32)):
    """A label that no flip or turn leaves the same."""
    label = np.zeros(shape, np.uint8)
    label[2 : shape[0] // 2, 4 : shape[1] // 3] = 1
    return label


def imagery(label, seed=0):
    """Six bands of reflectance: vegetation, and water where ``label`` is 1."""
    land, water = np.array([[0.04, 0.07, 0.05, 0.32, 0.2, 0.1], [0.05, 0.06, 0.04, 0.02, 0.01, 0.01]])
    values = np.where(label == 1, water[:, None, None], land[:, None, None])
    return (values * np.random.default_rng(seed).normal(1, 0.05, values.shape)).astype(np.float32)


def cube(label, dates=None):
    y, x = (np.arange(size) * 30 + 15 for size in label.shape)
    bands = {band: (("y", "x"), plane) for band, plane in zip(SHARED_BANDS, imagery(label), strict=True)}
    out = xr.Dataset(bands, {"y": NORTH - y, "x": WEST + x}).rio.write_crs(UTM)
    return out if dates is None else out.expand_dims(time=np.array(dates, "M8[ns]"))


def boxes(*windows, **columns):
    """Polygons over ``(top, left, bottom, right)`` pixels of ``GRID``."""
    shapes = [shapely.box(*(GRID @ (x0, y1)), *(GRID @ (x1, y0))) for y0, x0, y1, x1 in windows]
    return gpd.GeoDataFrame(columns, geometry=shapes, crs=UTM)


def write(path, values, names=None, **profile):
    values = values.reshape(-1, *values.shape[-2:])
    path.parent.mkdir(parents=True, exist_ok=True)
    count, height, width = values.shape
    with rasterio.open(path, "w", None, width, height, count, dtype=values.dtype, **profile) as file:
        file.write(values)
        if names:
            file.descriptions = names
    return path


def labels_of(labelled):
    return [np.asarray(scene.label()) for scene in labelled.scenes]
