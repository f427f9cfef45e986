"""Results made by hand, so that the right answer is known whatever the models do."""

import dask
import numpy as np
import pandas as pd
import rioxarray  # noqa: F401
import xarray as xr

from shrug_cube.core.layers import LAYERS, Decision, Quality, Reason
from shrug_cube.core.tiling import spread, tile_count

ACCEPT, REVIEW, ABSTAIN = Decision.ACCEPT, Decision.REVIEW, Decision.ABSTAIN
BURN = {"event": "burn scar", "new_event": "new burn scar"}
WATER = {"event": "surface water, including permanent", "new_event": "flood"}
WEST, NORTH = 500_000.0, 4_400_000.0
HECTARES = 0.09 / 0.9996**2
"""The ground under a 30 m pixel on a UTM zone's central meridian."""


def box(rows, cols, shape=(192, 192)):
    out = np.zeros(shape, bool)
    out[slice(*rows), slice(*cols)] = True
    return out


def blobs(shape, seed, share=0.3, size=3):
    from scipy.ndimage import gaussian_filter

    field = gaussian_filter(np.random.default_rng(seed).normal(size=shape).astype("float32"), size)
    return field > np.quantile(field, 1 - share)


def grid(shape, crs="EPSG:32613", pixel=30.0, west=WEST, north=NORTH):
    coords = {
        "y": north - pixel * (np.arange(shape[0]) + 0.5),
        "x": west + pixel * (np.arange(shape[1]) + 0.5),
    }
    empty = xr.Dataset(coords=coords)
    return empty.rio.write_crs(crs) if crs else empty


def result(event, *, decision=ACCEPT, reason=Reason.UNCERTAIN, attrs=WATER, variance=0.001, **more):
    """One date. ``more`` holds masks named after ``Quality`` classes, and the grid's arguments."""
    probability = np.where(event, 0.95, 0.02) if event.dtype == bool else event
    quality = np.zeros(event.shape, "uint8")
    for kind in Quality:
        quality[more.pop(kind.name.lower(), np.zeros(event.shape, bool))] = kind
    unseen = np.isin(quality, (Quality.CLOUD, Quality.NO_DATA, Quality.OUTSIDE_AREA))
    probability = np.where(unseen, np.nan, probability)
    tiles = np.broadcast_to(np.uint8(decision), tuple(map(tile_count, event.shape)))
    decisions = spread(tiles, *event.shape)
    layers = {
        "mask": np.select([unseen, decisions == ABSTAIN], [255, 2], probability >= 0.5),
        "quality": quality,
        "probability": probability,
        "variance": np.where(unseen, np.nan, variance),
        "decision": decisions,
        "reason": np.where(decisions > ACCEPT, int(reason), 0),
        "risk": np.array([np.nan, 0.02, 0.3, 0.8])[decisions],
    }
    out = grid(event.shape, **more).assign(
        {k: (("y", "x"), v.astype(LAYERS[k].dtype), LAYERS[k].attrs) for k, v in layers.items()}
    )
    return out.assign_attrs(attrs, tile_origin_x=float(out.x[0]), tile_origin_y=float(out.y[0]))


def series(*results, start="2021-08-01", every="5D"):
    times = pd.date_range(start, periods=len(results), freq=every, name="time")
    return xr.concat(results, times, data_vars="all", coords="minimal", compat="override")


def mixed(shape=(420, 500), dates=3, seed=0, **options):
    """Several dates of blotchy events, clouds, shadows and all three decisions."""
    rng = np.random.default_rng(seed)
    return series(
        *(
            result(
                blobs(shape, seed + date % 2) * rng.uniform(0.4, 1, shape),
                cloud=blobs(shape, seed + 10 + date, 0.2, 6),
                shadow=blobs(shape, seed + 20 + date, 0.1, 6),
                decision=rng.choice([1, 1, 2, 3], tuple(map(tile_count, shape))),
                **options,
            )
            for date in range(dates)
        )
    )


def nothing_computes():
    def refuse(*args, **kwargs):
        raise AssertionError("computed while building")

    return dask.config.set(scheduler=refuse)
