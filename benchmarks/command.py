"""The figures of docs/scaling.md: ``shrug-cube score``, from COGs to COGs, tables and report.

Run ``python -m benchmarks.command [SIDExDATES ...]``. The scenes are mosaics of the real Sen1Floods11 chips in
../shared/data. Each job is a process of its own, and the network's time is taken inside that same run.
"""

import json
import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import rasterio
from rasterio.transform import from_origin

CHIPS = Path(__file__).parents[2] / "shared" / "data" / "sen1floods11" / "S2Hand"
BANDS = {"B02": 2, "B03": 3, "B04": 4, "B8A": 9, "B11": 12, "B12": 13}
JOBS = ("192x1", "2304x1", "10980x1", "2304x50")

_TIMED = """
import json, re, sys, time
from shrug_cube.cli import main
from shrug_cube.model.onnx_runtime import OnnxRuntime
calls, run = [], OnnxRuntime.__call__
def timed(*args):
    start = time.thread_time()
    outputs = run(*args)
    calls.append(time.thread_time() - start)
    return outputs
OnnxRuntime.__call__ = timed
assert main(sys.argv[1:]) == 0
print(json.dumps([len(calls), sum(calls), re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]]))
"""


def write_mosaic(path: Path, side: int) -> None:
    chips = []
    for chip in sorted(CHIPS.glob("*.tif")):
        with rasterio.open(chip) as file:
            chips.append(file.read(list(BANDS.values())))
    profile = {"width": side, "height": side, "count": 6, "dtype": "int16", "nodata": 0, "crs": "EPSG:32720"}
    profile |= {
        "tiled": True,
        "blockxsize": 512,
        "blockysize": 512,
        "compress": "deflate",
        "predictor": 2,
        "zlevel": 1,
    }
    rng = np.random.default_rng(0)
    with rasterio.open(path, "w", transform=from_origin(3e5, 8.5e6, 10, 10), **profile) as file:
        file.descriptions = list(BANDS)
        for _, window in file.block_windows():
            file.write(chips[rng.integers(len(chips))][:, : window.height, : window.width], window=window)


def measure(side: int, dates: int, folder: Path) -> dict[str, float]:
    paths = [folder / f"scene_{day:%Y-%m-%d}.tif" for day in pd.date_range("2021-01-01", periods=dates)]
    write_mosaic(paths[0], side)
    for path in paths[1:]:
        path.hardlink_to(paths[0])
    words = ["score", *map(str, paths), "--scale", "0.0001", "--offset", "0", "--model", "water"]
    start, before = time.perf_counter(), os.times()
    printed = subprocess.check_output([sys.executable, "-c", _TIMED, *words, "--out", str(folder / "out")])
    wall, after = time.perf_counter() - start, os.times()
    cpu = after.children_user + after.children_system - before.children_user - before.children_system
    tiles, network, peak = json.loads(printed.splitlines()[-1])
    written = sum(path.stat().st_size for path in (folder / "out").rglob("*"))
    return {
        "tiles": tiles,
        "wall s": wall,
        "CPU s": cpu,
        "CPU ms/tile": cpu / tiles * 1e3,
        "network ms/tile": network / tiles * 1e3,
        "times the network": cpu / network,
        "peak MB": int(peak) / 1e3,
        "kB/tile": written / tiles / 1e3,
    }


def main() -> None:
    rows = {}
    for job in sys.argv[1:] or JOBS:
        with TemporaryDirectory() as folder:
            side, dates = map(int, job.split("x"))
            rows[job] = measure(side, dates, Path(folder))
    print(pd.DataFrame(rows).T.round(2).to_string())


if __name__ == "__main__":
    main()
