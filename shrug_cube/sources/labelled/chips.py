"""Blocks read once and kept on disk, from which fitting cuts its windows. No source is read per window."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import dask
import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray
from tqdm.auto import tqdm

from shrug_cube.bands.matching import select
from shrug_cube.bands.schema import SCHEMA
from shrug_cube.core.layers import Quality
from shrug_cube.errors import LabelError, RadiometryError
from shrug_cube.grids.axes import pixel_size
from shrug_cube.sources.files.opening import blaming
from shrug_cube.sources.labelled.blocks import check_classes
from shrug_cube.sources.labelled.scenes import UNLABELLED, Scene

_TOGETHER = 12
_BRIGHT = 0.55
"""The reflectance that bright ground of unscaled imagery is shown to the network as."""

_MAX_REFLECTANCE = 2
_COUNTS = 200


@dataclass(frozen=True)
class StoredChip:
    """A block on disk, in half precision. ``gain`` times its values are what the network is shown."""

    path: Path
    place: str
    shape: tuple[int, int]
    weight: float
    gain: float
    labelled: int
    event: int
    scene: str
    metres: float | None

    def read(self, rows: slice, cols: slice) -> tuple[NDArray, NDArray]:
        planes = np.load(self.path, "r")[:, rows, cols].astype(np.float32)
        return planes[:-1] * np.float32(self.gain), planes[-1].astype(np.uint8)


@dataclass(frozen=True)
class Chips:
    """``unit`` is None for reflectance, and otherwise the stored value that the network is shown as 1."""

    chips: list[StoredChip]
    bands: list[str]
    unit: float | None


def store_chips(
    scenes: Sequence[Scene],
    blocks: pd.DataFrame,
    bands: Sequence[str] | None,
    pixels: int,
    folder: Path,
    rng: np.random.Generator,
    progress: bool,
) -> Chips:
    """Read about ``pixels`` of the blocks, drawn by weight. Imagery of unknown radiometry is taken as stored."""
    first = blocks.loc[blocks["event"].idxmax()]
    cube, stored = _probe(scenes[first["scene"]], first)
    bands = list(bands or (band for band in SCHEMA if band in cube))
    # Priority sampling: a block that was lucky to be drawn stands for those that were not.
    priority = blocks["weight"] / (1 - rng.random(len(blocks)))
    waiting = blocks.assign(priority=priority).sort_values("priority", ascending=False)
    chips: list[StoredChip] = []
    while len(waiting) and (room := pixels - sum(chip.labelled for chip in chips)) > pixels / 2:
        count = int(np.searchsorted(waiting["labelled"].cumsum(), room)) + 1
        drawn, waiting = waiting[:count].sort_index(), waiting[count:]
        with tqdm(desc="Reading imagery", total=len(drawn), leave=False, disable=not progress) as bar:
            for index, own in drawn.groupby("scene"):
                chips += _store(scenes[index], own, bands, stored, folder)
                bar.update(len(own))
    check_classes(
        sum(c.labelled for c in chips), sum(c.event for c in chips), " where it is clear and has data"
    )
    if len({chip.place for chip in chips if chip.event}) < 2:
        raise LabelError(
            "The labels are too few: clear imagery shows the event at one place only. Label a second."
        )
    floor = waiting["priority"].max() if len(waiting) else 0
    unit = _unit(chips, stored)
    chips = [replace(chip, weight=max(chip.weight, floor), gain=chip.gain / (unit or 1)) for chip in chips]
    return Chips(chips, bands, unit)


def _probe(scene: Scene, block: pd.Series) -> tuple[xr.Dataset, bool]:
    """A scene's cube, and whether it has to be taken as stored. A scale that the user gave is never dropped."""
    try:
        return scene.cube(False).isel(y=block["rows"], x=block["cols"]).compute(), False
    except RadiometryError:
        return scene.cube(True), True


def _store(
    scene: Scene, blocks: pd.DataFrame, bands: Sequence[str], stored: bool, folder: Path
) -> Iterator[StoredChip]:
    cube, label = scene.cube(stored), scene.label()
    with blaming(scene.name):
        cube = select(cube, bands)
    metres = pixel_size(cube) if scene.ground.crs else None
    layers = [*(cube.variables[name].data for name in cube.data_vars), label]
    for start in range(0, len(blocks), _TOGETHER):
        batch: list[Any] = list(blocks[start : start + _TOGETHER].itertuples())
        [read] = dask.compute([[layer[block.rows, block.cols] for layer in layers] for block in batch])
        for block, (*planes, truth) in zip(batch, read, strict=True):
            image = np.stack(planes[: len(bands)])
            seen = np.isfinite(image).all(0)
            if "quality" in cube:
                seen &= (planes[-1] != Quality.CLOUD) & (planes[-1] < Quality.NO_DATA)
            truth = np.where(seen, truth, UNLABELLED)
            if labelled := int(np.count_nonzero(truth != UNLABELLED)):
                gain = max(float(np.quantile(image[:, seen][:, ::7], 0.99)), 1e-3)
                image = np.where(seen, (image / gain).clip(-1e4, 1e4), np.nan)
                path = folder / f"{block.Index}.npy"
                np.save(path, np.concatenate([image, truth[None]], dtype=np.float16))
                weight, event = block.weight * labelled / block.labelled, int(np.count_nonzero(truth == 1))
                yield StoredChip(
                    path, block.place, truth.shape, weight, gain, labelled, event, scene.name, metres
                )


def _unit(chips: Sequence[StoredChip], stored: bool) -> float | None:
    typical = float(np.median([chip.gain for chip in chips]))
    dim, bright = (pick(chips, key=lambda chip: chip.gain) for pick in (min, max))
    if 0.02 < dim.gain < 1 and bright.gain > _COUNTS:
        raise RadiometryError(
            f"{bright.scene} has values near {bright.gain:.0f} and {dim.scene} near {dim.gain:.2g}. "
            "Store all chips on one scale."
        )
    return float(f"{typical / _BRIGHT:.4g}") if stored or typical > _MAX_REFLECTANCE else None
