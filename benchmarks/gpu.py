"""Scoring on a CUDA GPU against peers on the same card, and against the CPU. The scene is simulated."""

import argparse
import os

import numpy as np
import torch
import xarray as xr

import shrug_cube as sc
from benchmarks import peers
from benchmarks.timing import Timed, timed
from shrug_cube.core.signals import confusion, tile_f1
from shrug_cube.core.tiling import WINDOW, tile_count
from shrug_cube.core.uncertainty import MEASURES
from shrug_cube.simulation.landscape import landscape


def show(name: str, found: Timed, note: str = "") -> None:
    print(f"{name:<46}{found!s:<26} {note}", flush=True)


def parity(cube: xr.Dataset, truth: np.ndarray, model: sc.Model) -> None:
    cpu, gpu = (cube.shrug.score(model, device=device).compute() for device in ("cpu", "cuda"))
    f1 = [tile_f1(**confusion(result["probability"].values, truth), slack=0) for result in (cpu, gpu)]
    print(
        f"F1 {f1[0]:.4f} on the CPU and {f1[1]:.4f} on the GPU; "
        f"{float((cpu['decision'] != gpu['decision']).mean()):.2%} of decisions differ; "
        f"probability moves by at most {float(abs(cpu['probability'] - gpu['probability']).max()):.4f}"
    )


def race(cube: xr.Dataset, model: sc.Model, repeats: int) -> None:
    tiles = tile_count(cube.sizes["x"]) ** 2
    network, ready = peers.our_network(model, "cuda"), torch.rand(36, len(model.bands), WINDOW, WINDOW).cuda()
    show("The network alone, tiles on the card", timed(lambda: network(ready).sum().item(), 36, repeats))
    array, rivals = cube.to_dataarray(), []
    for peer in (peers.terratorch, peers.xbatcher):
        runs = {batch: timed(peer(model, array, batch, "cuda"), tiles, repeats) for batch in (16, 36, 144)}
        batch = min(runs, key=lambda size: runs[size].per_tile)
        show(f"{peer.__name__} with our network, batch {batch}", runs[batch])
        rivals.append(runs[batch].per_tile)
    for name, layers, device in (
        ("Our accessor, the peers' four layers", MEASURES, "cuda"),
        ("Our accessor, all layers", None, "cuda"),
        (f"Our accessor, all layers, {os.cpu_count()} CPU cores", None, "cpu"),
    ):
        result = cube.shrug.score(model, layers=layers, device=device)
        found = timed(result.compute, tiles, repeats)
        show(name, found, f"{min(rivals) / found.per_tile:.2f}x as fast as the faster peer (2.5x)")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="burn-scar")
    parser.add_argument("--repeats", type=int, default=5)
    args = parser.parse_args()
    model = sc.Model.load(args.model)
    cube, truth = landscape(2304, cloud=False, seed=2027)
    cube = cube.drop_vars("quality")
    print(torch.cuda.get_device_name())
    parity(cube, truth["burned"].values.astype(np.uint8), model)
    for copies in (1, 3):
        side = copies * cube.sizes["x"]
        print(f"{side} x {side} pixels")
        bands = {name: (("y", "x"), np.tile(band.values, (copies, copies))) for name, band in cube.items()}
        race(xr.Dataset(bands), model, args.repeats)


if __name__ == "__main__":
    main()
