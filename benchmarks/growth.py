"""Processor time at the usual size and at ten times it. The scenes and the table are simulated."""

import contextlib
import io
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import xarray as xr

import shrug_cube as sc
from benchmarks.timing import write_cog
from shrug_cube import cli
from shrug_cube.simulation.landscape import landscape


def seconds(job: Callable[[], object]) -> float:
    start = time.process_time()
    with contextlib.redirect_stdout(io.StringIO()):
        job()
    return time.process_time() - start


def measure(cube: xr.Dataset, times: float) -> dict[str, float]:
    """A scene of ``times`` 2304 x 2304 pixels, and a table of ``times`` 1000 rows."""
    with TemporaryDirectory() as folder:
        scene = write_cog(cube, round(2304 * times**0.5), Path(folder, "scene.tif"))
        out, table, rng = Path(folder, "out"), Path(folder, "table.csv"), np.random.default_rng(0)
        names = ["f1", "lon", "lat", *(f"attribute_{index}" for index in range(20))]
        pd.DataFrame(rng.random((round(1000 * times), len(names))), columns=names).to_csv(table, index=False)
        jobs = {
            "load": lambda: sc.load(scene).mean().compute(),
            "score and save": lambda: sc.load(scene).shrug.score("burn-scar").shrug.save(out),
            "tiles": lambda: sc.open_result(out).shrug.tiles(),
            "report": lambda: sc.open_result(out).shrug.report(Path(folder, "report.html")),
            "explain": lambda: cli.main(["explain", str(table), "--out", str(Path(folder, "explained"))]),
        }
        return {name: seconds(job) for name, job in jobs.items()}


if __name__ == "__main__":
    imagery = landscape(2304, cloud=False, seed=2027)[0]
    measure(imagery, 0.05)  # Warms up.
    found = pd.DataFrame({"usual": measure(imagery, 1), "ten times": measure(imagery, 10)})
    print(found.assign(ratio=found["ten times"] / found["usual"]).round(2))
