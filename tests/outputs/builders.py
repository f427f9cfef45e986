"""Results and scenes made by hand, and ways to look at what was written."""

from operator import getitem

import dask
import dask.array as da
import numpy as np
import rasterio
from rasterio.transform import from_origin

from shrug_cube.core.layers import LAYERS, PICTURE
from shrug_cube.core.signals import OOD_SIGNALS
from shrug_cube.core.tiling import spread, tile_count
from tests.events.builders import mixed

BANDS = ("B02", "B03", "B04", "B8A", "B11", "B12")


def full(shape=(230, 420), dates=2, seed=0, **grid):
    """A result with every layer. ``dates=0`` gives an undated one."""
    result = mixed(shape, max(dates, 1), seed, **grid)
    rng = np.random.default_rng(seed)
    size, tiles = result["mask"].shape, (max(dates, 1), *map(tile_count, shape))
    seen = result["mask"].values != 255
    more = {name: spread(rng.random(tiles), *shape) for name in OOD_SIGNALS}
    more |= {name: np.where(seen, rng.random(size), np.nan) for name in ("entropy", "mutual_information")}
    more |= {name: rng.integers(1, 256, size) for name in PICTURE}
    for name, values in more.items():
        result[name] = (("time", "y", "x"), values.astype(LAYERS[name].dtype), LAYERS[name].attrs)
    result = result[list(LAYERS)].assign_attrs(
        model="made-up",
        model_checksum="0123abcd",
        max_risk=0.1,
        risk_threshold=0.2,
        guarantee="No guarantee holds.",
        radiometry='{"scale": 0.0001, "offset": 0, "source": "arguments"}',
    )
    return result if dates else result.isel(time=0, drop=True)


def watched(result, call, chunks=-1):
    """The same result, lazily. As in scoring, one task gives all layers of a chunk; it runs ``call(index)``."""
    token = dask.base.tokenize(result)
    chunked = result.chunk({"time": 1, "y": chunks, "x": chunks})

    def bundle(*layers, block_id):
        call(block_id)
        return dict(zip(names, layers, strict=True))

    names = list(result)
    bundles = da.map_blocks(
        bundle, *(layer.data for layer in chunked.values()), meta=np.empty((0, 0, 0), object)
    )
    # The name leaves `call` out, as a model's tasks do not depend on what goes wrong with them.
    name = f"bundle-{token}"
    graph = dict(bundles.dask) | {(name, *i): (bundles.name, *i) for i in np.ndindex(bundles.numblocks)}
    bundles = da.Array(graph, name, bundles.chunks, meta=bundles._meta)
    return chunked.copy(
        data={k: bundles.map_blocks(getitem, k, meta=v.data._meta) for k, v in chunked.items()}
    )


def write_scene(path, shape=(200, 390), seed=0, crs="EPSG:32613"):
    """Simulated reflectance: vegetation, with a lake in the north-west that grows with ``seed``."""
    rng = np.random.default_rng(seed)
    lake = np.zeros(shape, bool)
    lake[20 : 90 + 10 * seed, 30:150] = True
    green, water = np.array([[0.03, 0.06, 0.04, 0.35, 0.17, 0.08], [0.04, 0.05, 0.03, 0.015, 0.006, 0.004]])
    values = np.where(lake, water[:, None, None], green[:, None, None]) * rng.uniform(0.9, 1.1, (6, *shape))
    profile = {"height": shape[0], "width": shape[1], "count": 6, "dtype": "float32", "crs": crs}
    with rasterio.open(path, "w", transform=from_origin(500_000, 4_400_000, 30, 30), **profile) as file:
        file.write(values.astype("float32"))
        file.descriptions = BANDS
    return path


def snapshot(folder):
    """Every file under a folder, hidden ones included, with its content."""
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}
