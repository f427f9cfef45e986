"""What reading over a network costs: the time against local files, and the bytes fetched.

python -m benchmarks.remote [--size 4608] [--repeats 3]

The scene is simulated, and laid out as Earth Search's Sentinel-2 COGs are. The server is on loopback.
"""

import argparse
import statistics
import tempfile
import time
from pathlib import Path

import dask
import numpy as np
from dask.system import CPU_COUNT
from rasterio.warp import transform_bounds

import shrug_cube as sc
from shrug_cube.simulation.landscape import landscape
from tests.stac import builders as make
from tests.stac.servers import Server

LATENCY = 0.05


def write_scene(folder, size):
    """An item of local files, with ``size`` pixels of 10 m a side."""
    cube, _ = landscape(384, cloud=False)
    random = np.random.default_rng(0)
    feature = make.item(
        "S2A_T13TDE_L2A", make.grid(size=size, resolution=10), **{"s2:processing_baseline": "05.00"}
    )
    for key, band in zip(make.COMMON, make.NUMBERS, strict=True):
        step = 1 if key in ("blue", "green", "red") else 2
        on = make.grid(size=size // step, resolution=10 * step)
        counts = (1000 + 1e4 * cube[band].values.clip(0)).astype("uint16")[::step, ::step]
        counts = np.pad(counts, (0, on.width - len(counts)), "symmetric")
        counts += random.integers(0, 32, on.shape, "uint16")
        make.fill(feature, folder, {key: counts}, on, nodata=0, blocksize=1024 // step, predictor=2)
    return make.fill(feature, folder, {"scl": np.uint8(4)}, on, nodata=0)


def served(feature, folder, url):
    assets = {key: {"href": a["href"].replace(folder.as_uri(), url)} for key, a in feature["assets"].items()}
    return feature | {"assets": assets}


def seconds(feature, threads, **area):
    start = time.perf_counter()
    with dask.config.set(scheduler="threads", num_workers=threads):
        sc.load(feature, **area).shrug.score("burn-scar", layers=["mask", "decision"]).compute()
    return time.perf_counter() - start


def remotely(feature, folder, threads, **area):
    """The time, bytes and requests of a job. Each has its own server, so nothing is cached."""
    with Server(folder, LATENCY) as server:
        return (
            seconds(served(feature, folder, server.url), threads, **area),
            sum(server.sent),
            len(server.log),
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=4608)
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        feature = write_scene(folder, args.size)
        total = sum(path.stat().st_size for path in folder.rglob("*.tif"))
        print(f"Scene of {args.size} x {args.size} pixels: {total / 1e6:.1f} MB in seven files")

        box = transform_bounds(
            32613, 4326, *make.grid(size=args.size, resolution=10)[1300:1600, 1300:1600].boundingbox
        )
        _, sent, requests = remotely(feature, folder, CPU_COUNT, bbox=box)
        print(f"A box of 3 km: {sent / 1e6:.1f} MB ({sent / total:.1%}) in {requests} requests")

        ratios = {CPU_COUNT: [], CPU_COUNT + 2: []}
        for _ in range(args.repeats):
            local = seconds(feature, CPU_COUNT)
            for threads, measured in ratios.items():
                remote, sent, requests = remotely(feature, folder, threads)
                measured.append(remote / local)
        print(f"The whole scene: {sent / 1e6:.1f} MB ({sent / total:.1%}) in {requests} requests")
        for threads, measured in ratios.items():
            print(
                f"With {LATENCY * 1000:.0f} ms of latency and {threads} threads: {statistics.median(measured):.2f}x "
                f"the local time of {local:.1f} s ({min(measured):.2f} to {max(measured):.2f}; target 1.3)"
            )


if __name__ == "__main__":
    main()
