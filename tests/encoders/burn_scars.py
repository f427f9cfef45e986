"""A folder in the layout of HLS Burn Scars: scars simulated on real ground, at made-up places."""

import geopandas as gpd
import numpy as np
import rasterio
import shapely

from recipes import imagery
from shrug_cube.simulation.fields import fractal, patches
from shrug_cube.simulation.fire import burn


def write_burn_scars(root, training, validation):
    """Returns a file of made-up basins that lie under the scenes."""
    rng = np.random.default_rng(0)
    by_place = {s.place: s.image for s in imagery.water_chips() if s.familiar and (s.label == 0).mean() > 0.6}
    grounds = [image for image in by_place.values() if np.isfinite(image).all()]
    boxes = []
    for index, ground in enumerate(grounds[: training + validation]):
        extent = patches(fractal(ground.shape[1:], rng, 2), rng.uniform(0.1, 0.5))
        image = burn(ground, extent, rng.uniform(0.5, 1.1), rng).astype(np.float32)
        folder = root / ("training" if index < training else "validation")
        folder.mkdir(parents=True, exist_ok=True)
        stem = f"subsetted_512x512_HLS.S30.T10SA{chr(65 + index)}.2020{200 + index}.v1.4"
        left, top = 300_000 + 80_000 * (index % 5), 4_000_000 + 80_000 * (index // 5)
        grid = {"crs": "EPSG:32610", "transform": rasterio.Affine(30, 0, left, 0, -30, top)}
        for suffix, values in (("_merged", image), (".mask", (extent[None] >= 0.5).astype(np.int16))):
            path = folder / f"{stem}{suffix}.tif"
            with rasterio.open(path, "w", "GTiff", *values.shape[::-1], dtype=values.dtype, **grid) as file:
                file.write(values)
        boxes.append(shapely.Point(left, top).buffer(20_000))
    columns = {
        name: rng.integers(100, size=len(boxes)) for name in ("ele_mt_sav", "pst_pc_sse", "ria_ha_ssu")
    }
    gpd.GeoDataFrame(columns, geometry=boxes, crs=32610).to_crs(4326).to_file(root.parent / "basins.gpkg")
    return root.parent / "basins.gpkg"
