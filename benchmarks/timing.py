"""Timing, and the scenes that are timed."""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
import rioxarray  # noqa: F401  (registers .rio)
import xarray as xr

from shrug_cube.bands.schema import SHARED_BANDS


@dataclass
class Timed:
    seconds: list[float]
    tiles: int
    result: Any = None
    ratios: list[float] = field(default_factory=list)  # to a yardstick

    @property
    def ratio(self) -> float:
        return float(np.median(self.ratios))

    @property
    def times(self) -> str:
        return f"{self.ratio:.2f}x ({min(self.ratios):.2f} to {max(self.ratios):.2f})"

    @property
    def per_tile(self) -> float:
        return float(np.median(self.seconds)) / self.tiles

    def __str__(self) -> str:
        spread = np.ptp(self.seconds) / 2 / np.median(self.seconds)
        return f"{self.per_tile * 1e3:9.2f} ms a tile " + (
            f"±{spread:3.0%}" if len(self.seconds) > 1 else "once"
        )


def timed(job: Callable[[], Any], tiles: int, repeats: int, warm: bool = True) -> Timed:
    result, seconds = job() if warm else None, []
    for _ in range(repeats):
        del result
        start = time.perf_counter()
        result = job()
        seconds.append(time.perf_counter() - start)
    return Timed(seconds, tiles, result)


def paired(
    job: Callable[[], Any], tiles: int, repeats: int, yardstick: Callable[[], float], warm: bool = True
) -> Timed:
    """Time ``job`` between runs of ``yardstick``, which gives seconds a tile: a shared machine's speed drifts."""
    found, marks = Timed([], tiles, job() if warm else None), [yardstick()]
    for _ in range(repeats):
        found.result = None
        once = timed(job, tiles, 1, warm=False)
        marks.append(yardstick())
        found.result = once.result
        found.seconds += once.seconds
        found.ratios.append(once.per_tile / float(np.mean(marks[-2:])))
    return found


def command(*words: object) -> float:
    """Run ``shrug-cube`` in a process of its own, and return its peak memory in GB."""
    # A child's own count starts from its parent's size, so a small process goes between.
    watch = (
        "import resource as r, subprocess as s, sys; s.run(sys.argv[1:], check=True, stdout=s.DEVNULL);"
        "print(r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss)"
    )
    line = [sys.executable, "-c", watch, sys.executable, "-m", "shrug_cube", *map(str, words)]
    return (
        int(subprocess.run(line, check=True, stdout=subprocess.PIPE).stdout)
        * (1 if sys.platform == "darwin" else 1024)
        / 1e9
    )


def write_cog(cube: xr.Dataset, side: int, path: Path) -> Path:
    """``cube`` as deflated counts, repeated to fill ``side`` pixels."""
    counts = (cube[list(SHARED_BANDS)].to_dataarray().values * 1e4).clip(1).astype(np.uint16)
    shape = {"width": side, "height": side, "count": len(counts), "dtype": "uint16", "nodata": 0}
    options = {
        "compress": "deflate",
        "level": 1,
        "predictor": 2,
        "overviews": "none",
        "num_threads": os.cpu_count(),
    }
    with rasterio.open(
        path, "w", "COG", crs=cube.rio.crs, transform=cube.rio.transform(), **shape, **options
    ) as file:
        file.write(
            np.pad(counts[:, :side, :side], [(0, 0), *[(0, max(side - counts.shape[1], 0))] * 2], "wrap")
        )
        file.descriptions, file.scales = SHARED_BANDS, [1e-4] * len(counts)
    return path
