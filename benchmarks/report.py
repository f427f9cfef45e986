"""Size, cost and opening time of the dashboard of a large result.

    python -m benchmarks.report [--side 10980] [--dates 1]

The result is the demo's simulated landscape, scored once and repeated, so that scoring costs nothing here.
Each chunk's picture and tile signals get their own noise, so that repetition does not help compression.
"""

import argparse
import resource
import tempfile
import time

import dask
import dask.array as da
import numpy as np
import pandas as pd
import xarray as xr
from playwright.sync_api import sync_playwright

from shrug_cube.core.layers import LAYERS, PICTURE
from shrug_cube.core.tiling import spread
from shrug_cube.simulation.landscape import landscape
from tests.events.builders import grid
from tests.report.dashboard import Dashboard, launch

CHUNK = 1152


def repeated(small, side, dates):
    def layer(name):
        pattern = np.pad(small[name].values, [(0, CHUNK - size) for size in small[name].shape], "wrap")
        noise = np.random.default_rng(0).integers(0, 24, (CHUNK, CHUNK), "uint8")

        def block(block_info):
            _, height, width = block_info[None]["chunk-shape"]
            rng = np.random.default_rng(block_info[None]["chunk-location"])
            values = pattern[:height, :width]
            if name in PICTURE:
                return (values.clip(0, 230) + np.roll(noise, rng.integers(CHUNK), 0)[:height, :width])[None]
            if LAYERS[name].per_tile and values.dtype.kind == "f":
                return (values * spread(rng.uniform(0.7, 1, (6, 6)).astype("float32"), height, width))[None]
            return values[None].copy()

        chunks = da.core.normalize_chunks((1, CHUNK, CHUNK), (dates, side, side))
        return ("time", "y", "x"), da.map_blocks(block, chunks=chunks, meta=pattern[None, :0], name=name)

    empty = grid((side, side), pixel=10).assign_coords(time=pd.date_range("2021-06-01", periods=dates))
    attrs = {key: value for key, value in small.attrs.items() if not key.startswith("tile_origin")}
    return xr.Dataset({name: layer(name) for name in small}, empty.coords, attrs)


def cpu_seconds(work):
    start = time.process_time()
    return work(), time.process_time() - start


def opening(dashboard):
    """Seconds from navigation to the drawn map."""
    with dashboard.page as page:
        dashboard.settle()
        return page.evaluate("performance.now()") / 1000


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--side", type=int, default=10980)
    parser.add_argument("--dates", type=int, default=1)
    args = parser.parse_args()
    result = repeated(landscape()[0].shrug.score("burn-scar").compute(), args.side, args.dates)
    with tempfile.TemporaryDirectory() as folder, dask.config.set(num_workers=2):
        table, tables = cpu_seconds(result.shrug.tiles)
        path, both = cpu_seconds(lambda: result.shrug.report(folder))
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3
        print(f"{len(table):,} tiles: {path.stat().st_size / 1e6:.2f} MB, built in a peak of {peak:.0f} MB")
        print(f"CPU: {both:.1f} s, {both / tables:.2f} times the tile table alone, which it includes")
        print(f"plot(): {cpu_seconds(lambda: result.shrug.plot().canvas.draw())[1]:.1f} s of CPU")
        with sync_playwright() as playwright:
            browser = launch(playwright)
            opened = [opening(Dashboard(browser, path)) for _ in range(5)]
        print(f"Opens in {np.median(opened):.2f} s (the median of five)")


if __name__ == "__main__":
    main()
