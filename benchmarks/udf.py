"""The figures of docs/openeo.md. Times are CPU time, on one thread.

Run ``python -m benchmarks.udf`` after ``make test``, which builds the bare worker's environment.
"""

import json
import time
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import rioxarray
import xarray as xr
from threadpoolctl import threadpool_limits

import shrug_cube as sc
from shrug_cube.bands.matching import match
from shrug_cube.bands.schema import SHARED_BANDS
from shrug_cube.model.settings import Settings
from shrug_cube.openeo.archive import build_archive
from tests.openeo.backend import call
from tests.openeo.worker import unpack, work

ROOT = Path(__file__).parents[1]
SCENE = ROOT.parent / "shared" / "data" / "sen1floods11" / "S2Hand" / "Spain_7370579_S2Hand.tif"
WORKER = ROOT / ".venv" / "environments" / "openeo-worker" / "bin" / "python"
COUNTS = {"scale": 1e-4, "offset": 0}


def window() -> xr.DataArray:
    """A chunk of real Sentinel-2 counts, with an SCL band that says that all is clear."""
    values = rioxarray.open_rasterio(SCENE).values[[1, 2, 3, 8, 11, 12, 0], :224, :224].astype("float32")
    values[-1] = 4
    steps = np.arange(224, dtype="float32") * 20
    coords = {"bands": [*SHARED_BANDS, "SCL"], "y": 5600010 - steps, "x": 600010 + steps}
    return xr.DataArray(values, coords, list(coords))


def per_tile(model: sc.Model, chunk: xr.DataArray) -> None:
    """The two take turns, so that a busy machine slows both alike."""
    udf, planes = sc.openeo.udf(model, **COUNTS), [band.values for band in match(chunk, **COUNTS).values()]
    runs = partial(Settings(overlap=16), model, planes), partial(call, udf.code, udf.context, chunk, 32631)
    seconds = np.empty((100, len(runs)))
    with threadpool_limits(1):
        for turn, which in np.ndindex(seconds.shape):
            start = time.process_time()
            runs[which]()
            seconds[turn, which] = time.process_time() - start
    core, whole = np.median(seconds, axis=0) * 1000
    print(f"time per tile: {whole:.1f} ms, against the core's {core:.1f} ms: {whole / core:.2f}x")


def on_worker(model: sc.Model, chunk: xr.DataArray, dates: list[int]) -> None:
    udf = sc.openeo.udf(model, **COUNTS)
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        build_archive(model, folder / "archive.zip")
        size, own = (folder / "archive.zip").stat().st_size / 1e6, len(model.self_contained().content) / 1e6
        print(f"archive: {size:.0f} MB, with a model of {own:.0f} MB")
        unpack(folder / "archive.zip", sc.openeo.job_options(model, "https://example.org/a.zip"), folder)
        for count in dates:
            done = work(WORKER, folder, udf, chunk.expand_dims(t=count))
            assert done.returncode == 0, done.stderr
            used = json.loads(done.stdout)
            print(
                f"{count} date(s) in a new process: {used['seconds']:.2f} s, {used['udf_seconds']:.2f} s of it in the "
                f"UDF; peak {used['VmPeak']:.0f} MB of address space, {used['VmHWM']:.0f} MB resident"
            )


def main() -> None:
    model, chunk = sc.Model.load("burn-scar"), window()
    per_tile(model, chunk)
    on_worker(model, chunk, [1, 50])
    print("With 100 MB of padding among the model's weights:")
    weights = model.weights() | {"padding": np.zeros(10**8, "uint8")}
    on_worker(model.self_contained().revised(weights=weights), chunk, [1])


if __name__ == "__main__":
    main()
