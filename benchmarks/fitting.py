"""Fit and evaluate on real labels: python benchmarks/fitting.py DATA [flood] [landslide] [growth]

DATA holds sen1floods11/ and landslide/. Times are CPU seconds, and the wall time beside them.
"""

import argparse
import time
import warnings
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import rioxarray
import shapely
import xarray as xr
from rasterio.features import shapes
from sklearn.metrics import roc_auc_score

import shrug_cube as sc
from shrug_cube.sources.labelled.opening import open_labelled

QUIET = {"progress": False}
ENCODER = {"encoder": "timm:vit_small_patch16_224.dino", **QUIET}
COLUMNS = ["tiles", "f1", "ece", "failure_rate", "mean_risk", "aurc", "accepted", "accepted_failure_rate"]


@contextmanager
def timed(what):
    times = {}
    cpu, wall = time.process_time(), time.perf_counter()
    yield times
    times["cpu"] = time.process_time() - cpu
    print(f"{what}: {times['cpu']:.1f} s of CPU, {time.perf_counter() - wall:.1f} s of wall time", flush=True)


def only(labelled, scenes):
    return replace(labelled, scenes=list(scenes))


def outlines(mask, like):
    found = shapes(mask.astype(np.uint8), mask, transform=like.rio.transform(recalc=True))
    return gpd.GeoDataFrame(geometry=[shapely.geometry.shape(shape) for shape, _ in found], crs=like.rio.crs)


def flood(data):
    """The first three Bolivian chips by name, side by side as one cube, with polygons. The other two test."""
    folder = data / "sen1floods11"
    paths = sorted(folder.glob("S2Hand/Bolivia*"))
    chips = [sc.load(path, scale=1e-4, offset=0) for path in paths[:3]]
    step = float(chips[0].x[1] - chips[0].x[0])
    cube = xr.concat([chip.assign_coords(y=chips[0].y) for chip in chips], "x")
    cube = cube.assign_coords(x=float(chips[0].x[0]) + step * np.arange(cube.sizes["x"]))
    labels = [rioxarray.open_rasterio(str(path).replace("S2Hand", "LabelHand"))[0] for path in paths[:3]]
    label = np.hstack(labels)

    chips = open_labelled(folder)
    test = only(chips, (scene for scene in chips.scenes if any(p.stem in scene.name for p in paths[3:])))
    with timed("fit"):
        model = sc.fit(cube, outlines(label == 1, cube), event="water", **ENCODER)
    evaluation = sc.evaluate(model, test, **QUIET)
    print(evaluation.summary[COLUMNS].round(3).to_string(index=False))
    print(evaluation.scenes[["scene", "f1", "precision", "recall"]].round(3).to_string(index=False))


def landslide(data):
    """Fit on the north of scene S1. Test on its south, past a gap of two rows, and on the three other scenes."""
    chips = open_labelled(data / "landslide")
    table = pd.read_csv(data / "landslide/chips.csv", index_col="png_id")
    rows = [table.loc[int(scene.name.rpartition("_")[2]), "row"] for scene in chips.scenes]
    first = [(scene, row) for scene, row in zip(chips.scenes, rows, strict=True) if scene.place == "s1"]
    border = np.quantile([row for _, row in first], 0.8)
    north = [replace(scene, place=f"rows {row // 6}") for scene, row in first if row < border - 2]
    south = [scene for scene, row in first if row >= border]
    with timed(f"fit on {len(north)} chips"):
        model = sc.fit(only(chips, north), event="landslide", windows=480, tiles=300, steps=600, **ENCODER)

    tests = {"s1, seen": south[::4]}
    tests |= {place: [s for s in chips.scenes if s.place == place] for place in ("s2", "s3", "s4")}
    found = {name: sc.evaluate(model, only(chips, scenes), **QUIET) for name, scenes in tests.items()}
    summary = pd.concat({name: each.summary for name, each in found.items()}).droplevel(1)[COLUMNS]
    seen = found["s1, seen"].tiles
    for signal in ("risk", "input_ood", "embedding_ood"):
        summary[f"{signal} AUROC"] = [
            roc_auc_score([0] * len(seen) + [1] * len(each.tiles), [*seen[signal], *each.tiles[signal]])
            for each in found.values()
        ]
    print(summary.round(3).to_string())


def growth(data):
    """Chips and ten times as many. ``fit`` has a small fixed effort, which leaves the part that grows."""
    chips = open_labelled(data / "landslide")
    effort = {"steps": 20, "windows": 100, "tiles": 30, "depth": 1}
    model = sc.fit(only(chips, chips.scenes[::100]), **effort | {"windows": 24}, **ENCODER)  # Warms up.
    sc.evaluate(model, only(chips, chips.scenes[1:3]), **QUIET)
    jobs = {
        "fit": (190, lambda scenes: sc.fit(scenes, **effort, **ENCODER)),
        "evaluate": (15, lambda scenes: sc.evaluate(model, scenes, **QUIET)),
    }
    for name, (count, job) in jobs.items():
        times = []
        for size in (count, 10 * count):
            with timed(f"{name}, {size} chips") as taken:
                job(only(chips, chips.scenes[:size]))
            times.append(taken["cpu"])
        print(f"{name}: ten times the chips take {times[1] / times[0]:.1f} times as long")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (flood, landslide, growth)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", default=list(parts))
    args = parser.parse_args()
    warnings.filterwarnings("ignore", "The imagery is not known|.* learnt from")
    for name in args.parts:
        print(f"\n{name}: {parts[name].__doc__}")
        parts[name](args.data)
