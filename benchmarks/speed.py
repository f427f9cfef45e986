"""Speed as ratios from one run, on two cores, with the F1 of each map beside it. The scene is simulated."""

import argparse
import os
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import dask
import dask.array as da
import numpy as np
import xarray as xr
from dask.base import collections_to_expr
from numpy.typing import NDArray

import shrug_cube as sc
from benchmarks.timing import Timed, command, paired, timed, write_cog
from shrug_cube.core.signals import confusion, tile_f1
from shrug_cube.core.tiling import CORE, WINDOW, tile_count
from shrug_cube.simulation.landscape import landscape

SIDE, CORES = 2304, 2
TILES = tile_count(SIDE) ** 2


class Race:
    def __init__(self, repeats: int, folder: Path) -> None:
        self.repeats, self.folder, self.model = repeats, folder, sc.Model.load("burn-scar")
        cube, truth = landscape(SIDE, cloud=False, seed=2027)
        self.cube, self.truth = cube.drop_vars("quality"), truth["burned"].values.astype(np.uint8)
        ready = self.cube.to_dataarray().values[None, :, :WINDOW, :WINDOW].copy()
        self.feed = {"image": ready, "valid": np.ones((1, CORE, CORE), np.float32)}
        self.show("Our ONNX session alone", timed(self.infer, TILES, repeats))
        ours = paired(self.score, TILES, 2 * repeats, self.session)
        quality = self.f1(ours.result["probability"].values)
        self.show("Our accessor, all layers", ours, f"{quality}; {ours.times} the session (at most 1.25x)")

    def infer(self) -> int:
        run = self.model.runtime().session.run
        with ThreadPoolExecutor(CORES) as pool:
            return sum(pool.map(lambda _: len(run(None, self.feed)), range(TILES)))

    def score(self, threads: int = CORES) -> xr.Dataset:
        return self.cube.shrug.score(self.model).compute(scheduler="threads", num_workers=threads)

    def session(self) -> float:
        return timed(self.infer, TILES, 1, warm=False).per_tile

    def accessor(self) -> float:
        return timed(self.score, TILES, 1, warm=False).per_tile

    def f1(self, probability: NDArray) -> str:
        return f"F1 {tile_f1(**confusion(probability, self.truth), slack=0):.4f}"

    def show(self, name: str, found: Timed | None, note: str = "") -> None:
        print(f"{name:<46}{found or ''!s:<26} {note}", flush=True)

    def lead(self, found: Timed, target: float) -> str:
        return f"we are {found.times} as fast (at least {target}x)"

    def peers(self) -> None:
        import torch

        from benchmarks import peers

        torch.set_num_threads(CORES)
        found = paired(peers.paper_recipe(), 1, min(self.repeats, 2), self.accessor)
        self.show("The paper's recipe", found, self.lead(found, 300))
        batch = min((1, 4, 16), key=lambda size: timed(peers.bare_vit(16, size), 16, 1).per_tile)
        found = paired(peers.bare_vit(32, batch), 32, self.repeats, self.accessor)
        self.show(f"Bare ViT-S/16, batch {batch}", found, self.lead(found, 2))
        array = self.cube.to_dataarray()
        for peer in (peers.terratorch, peers.xbatcher):
            batch = min(
                (1, 2, 4, 16),
                key=lambda size: timed(peer(self.model, array[:, :768, :768], size), 16, 1).per_tile,
            )
            found = paired(peer(self.model, array, batch), TILES, self.repeats, self.accessor)
            self.show(
                f"{peer.__name__} with our network, batch {batch}",
                found,
                f"{self.f1(found.result)}; {self.lead(found, 2.5)}",
            )

    def cores(self) -> None:
        from distributed import Client

        one = paired(lambda: self.score(1), TILES, self.repeats, self.accessor)
        self.show("One thread", one, f"two are {one.times} as fast (at least 1.8x)")
        scene = write_cog(self.cube, 3 * SIDE // 2, self.folder / "cluster.tif")
        options = {"threads_per_worker": 1, "dashboard_address": "127.0.0.1:0", "host": "127.0.0.1"}
        with (
            Client(n_workers=1, set_as_default=False, **options) as single,
            Client(n_workers=CORES, set_as_default=False, **options) as double,
        ):

            def job(client: Client) -> object:
                with dask.config.set(scheduler=client.get):
                    return sc.load(scene).shrug.score(self.model).shrug.areas()

            job(double)
            tiles = 9 * TILES // 4
            both = lambda: timed(lambda: job(double), tiles, 1, warm=False).per_tile  # noqa: E731
            one = paired(lambda: job(single), tiles, self.repeats, both)
        self.show("One distributed worker, COG to areas", one, f"two are {one.times} as fast (at least 1.8x)")

    def commands(self) -> None:
        def run(sources: list[Path], tiles: int, repeats: int) -> Timed:
            def job() -> float:
                shutil.rmtree(self.folder / "out", ignore_errors=True)
                return command("score", *sources, "--model", "burn-scar", "--out", self.folder / "out")

            return paired(job, tiles, repeats, self.session, warm=repeats > 1)

        chip = run([write_cog(self.cube, 200, self.folder / "chip.tif")], 1, self.repeats)
        self.show("Command, a small chip", None, f"{chip.per_tile:.2f} s from start to exit (at most 3 s)")
        usual = run([write_cog(self.cube, SIDE, self.folder / "usual.tif")], TILES, self.repeats)
        day = write_cog(self.cube, SIDE // 2, self.folder / "day.tif")
        days = [
            self.folder / f"scene_{date}.tif"
            for date in np.arange("2024-06-01", "2024-07-21", dtype="datetime64[D]")
        ]
        for path in days:
            path.hardlink_to(day)
        jobs = {
            f"{SIDE} pixels": usual,
            "10980 pixels": run(
                [write_cog(self.cube, 10980, self.folder / "large.tif")], tile_count(10980) ** 2, 1
            ),
            f"50 dates of {SIDE // 2} pixels": run(days, 50 * TILES // 4, 1),
        }
        for name, found in jobs.items():
            ratios = f"{found.times} the session (at most 2x), "
            ratios += f"{found.ratio / usual.ratio:.2f}x the usual (1.15x)"
            self.show(f"Command, {name}", found, f"{ratios}, {found.result:.2f} GB (1.5 GB)")

    def graph(self) -> None:
        side, start = 317 * CORE, time.perf_counter()
        bands = {
            band: (("y", "x"), da.full((side, side), 0.1 + i / 50, np.float32, chunks=1152))
            for i, band in enumerate(self.model.bands)
        }
        result = xr.Dataset(bands).shrug.score(self.model)
        built = time.perf_counter() - start
        tasks = len(collections_to_expr([v.data for v in result.values()]).optimize().__dask_graph__())
        per_chunk = tasks / result["mask"].data.npartitions
        self.show(
            "The graph of 100,489 tiles",
            None,
            f"{built:.1f} s to build, {time.perf_counter() - start - built:.1f} s to optimise, "
            f"{per_chunk:.0f} tasks a chunk",
        )


def main() -> None:
    parts = ("cores", "commands", "graph", "peers")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="*", choices=parts, default=parts)
    parser.add_argument("--repeats", type=int, default=5)
    args = parser.parse_args()
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:CORES])
    with TemporaryDirectory() as folder, dask.config.set(num_workers=CORES):
        race = Race(args.repeats, Path(folder))
        for part in args.only:
            getattr(race, part)()


if __name__ == "__main__":
    main()
