"""The one scoring function: a block of reflectance in, every layer out."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from shrug_cube.core.decisions import RULES, decide, physical_signals
from shrug_cube.core.forest import Forest
from shrug_cube.core.layers import LAYERS, PICTURE, Decision, Mask, Quality, Reason
from shrug_cube.core.ood import Reference
from shrug_cube.core.signals import OOD_SIGNALS, SLACK
from shrug_cube.core.tiling import CORE, MARGIN, WINDOW, cores, cut, spread, tile_count
from shrug_cube.core.uncertainty import MEASURES
from shrug_cube.core.windows import INNER, Window

_FEW_PIXELS = CORE**2 / 5


class Runtime(Protocol):
    """Runs the network on up to ``batch`` windows at once."""

    batch: int

    def __call__(self, images: Sequence[NDArray], valid: Sequence[NDArray]) -> Sequence[Sequence[NDArray]]:
        """For each window: the four ``MEASURES`` of its core, then its embedding."""


@dataclass(frozen=True)
class Judge:
    """All that a model knows besides its network."""

    reference: Reference
    forest: Forest
    bands: Sequence[str]
    signals: Sequence[str]  # the forest's columns
    picture: Sequence[int]  # the bands shown as red, green and blue
    unit: float | None = None  # for a model of unscaled values, the value that stands for a reflectance of 1
    slack: float = SLACK


@dataclass
class Tile:
    """What the network and the pixels say of one tile, before any reference is consulted."""

    signals: dict[str, float]
    statistics: NDArray
    spectra: NDArray
    embedding: NDArray
    pixels: int

    @classmethod
    def of(cls, window: Window, measures: Mapping[str, NDArray], embedding: NDArray, slack: float) -> "Tile":
        return cls(window.signals(measures, slack), *window.features(), embedding, window.count)

    def against(self, reference: Reference, bands: Sequence[str], unit: float | None) -> dict[str, float]:
        """All of the tile's signals. Physics says nothing of unscaled values."""
        out = self.signals | reference.scores(self.statistics, self.spectra, self.embedding)
        # The mean of a few tokens strays by chance, and a sliver at a scene's edge is not strange for that.
        out["embedding_excess"] *= min(self.pixels / _FEW_PIXELS, 1) ** 0.5
        return out | physical_signals(self.spectra, bands, reference.spectra) if unit is None else out


def _run(windows: Sequence[Window], runtime: Runtime) -> Iterator[tuple[dict[str, NDArray], NDArray]]:
    """The pixel measures, NaN where a pixel is not valid, and the embedding of each window."""
    outputs = runtime([window.image for window in windows], [window.valid for window in windows])
    for window, (*layers, embedding) in zip(windows, outputs, strict=True):
        if window.count < window.valid.size:
            for layer in layers:
                np.copyto(layer, np.nan, where=~window.valid)
        yield dict(zip(MEASURES, layers, strict=True)), embedding


def measure(
    windows: Sequence[Window], runtime: Runtime, slack: float = SLACK
) -> Iterator[tuple[dict[str, NDArray], Tile]]:
    """Run one batch of windows that hold data: the pixel measures and the ``Tile`` of each."""
    for window, (measures, embedding) in zip(windows, _run(windows, runtime), strict=True):
        yield measures, Tile.of(window, measures, embedding, slack)


def _picture(band: NDArray) -> NDArray:
    """A square-root stretch of reflectance 0 to 0.6 over 1 to 255, with 0 for no data."""
    levels = np.sqrt((band * np.float32(255**2 / 0.6)).clip(1, 255**2))
    return np.fmax(levels, 0, out=levels).astype(np.uint8)


def score_block(
    image: Sequence[NDArray] | NDArray,
    quality: NDArray | None,
    runtime: Runtime,
    judge: Judge,
    *,
    threshold: float,
    resolution_factor: float = 1.0,
    overlap: int = 0,
    layers: Collection[str] = tuple(LAYERS),
    withhold: bool = True,
) -> dict[str, NDArray]:
    """Score a north-up ``(band, y, x)`` block. Its rim of ``overlap`` pixels is context only.

    Pixel layers come back without the rim, and per-tile layers with one value a tile. ``"embedding"``
    may be asked for too. Each tile depends on its own window alone, so blocks can be cut anywhere on
    the tile grid.
    """
    height, width = (size - 2 * overlap for size in image[0].shape)
    grid = (tile_count(height), tile_count(width))
    out = {
        name: np.empty((height, width), LAYERS[name].dtype)
        for name in layers
        if name in LAYERS and not LAYERS[name].per_tile
    }
    columns = {
        name: np.full(grid, np.nan) for name in (*judge.signals, *OOD_SIGNALS, *(r.signal for r in RULES))
    }
    embeddings = np.full((*grid, len(judge.reference.embeddings.mean)), np.nan, np.float32)

    def put(
        place: tuple[int, int, slice, slice], pixels: Mapping[str, NDArray], signals: Mapping[str, float]
    ) -> None:
        row, col, rows, cols = place
        for name in out.keys() & pixels.keys():
            out[name][rows, cols] = pixels[name][: rows.stop - rows.start, : cols.stop - cols.start]
        for name in columns.keys() & signals.keys():
            columns[name][row, col] = signals[name]

    def with_data() -> Iterator[tuple[tuple[int, int, slice, slice], Window]]:
        for place in cores(height, width):
            window, pixels = _open(
                image, quality, place[2], place[3], overlap, judge, not out.keys().isdisjoint(PICTURE)
            )
            if window.count:
                put(place, pixels, {})
                yield place, window
            else:
                empty = {
                    name: np.broadcast_to(LAYERS[name].fill, (CORE, CORE)) for name in ("mask", *MEASURES)
                }
                put(place, pixels | empty, window.signals({}))

    # Signals and OOD scores are much of the work, so they are left out where no layer needs them.
    judged = (withhold and "mask" in out) or any(LAYERS[name].per_tile for name in LAYERS.keys() & layers)
    pending = with_data()
    while batch := list(islice(pending, runtime.batch)):
        places, windows = zip(*batch, strict=True)
        for place, window, (measures, embedding) in zip(places, windows, _run(windows, runtime), strict=True):
            mask = (measures["probability"] >= 0.5).view(np.uint8)
            if window.count < window.valid.size:
                mask[~window.valid] = Mask.NO_DATA.value
            signals = {}
            if judged:
                tile = Tile.of(window, measures, embedding, judge.slack)
                signals = tile.against(judge.reference, judge.bands, judge.unit)
            put(place, measures | {"mask": mask}, signals)
            embeddings[place[:2]] = embedding

    columns["resolution_factor"][:] = resolution_factor
    tiles = _verdicts(columns, judge, threshold) | {"embedding": embeddings}
    abstains = tiles["decision"] == Decision.ABSTAIN
    if withhold and "mask" in out and abstains.any():
        out["mask"][spread(abstains, height, width) & (out["mask"] != Mask.NO_DATA.value)] = (
            Mask.WITHHELD.value
        )
    return out | {name: tiles[name] for name in layers if name in tiles}


def _open(
    image: Sequence[NDArray] | NDArray,
    quality: NDArray | None,
    rows: slice,
    cols: slice,
    overlap: int,
    judge: Judge,
    draw: bool,
) -> tuple[Window, dict[str, NDArray]]:
    """The window around a core, and the layers of that core that need no network."""
    top, left = rows.start + overlap - MARGIN, cols.start + overlap - MARGIN
    values = np.empty((len(image), WINDOW, WINDOW), np.float32)
    for plane, target in zip(image, values, strict=True):
        cut(plane, top, left, np.nan, out=target)
    if judge.unit is not None:
        values /= np.float32(judge.unit)
    pixels = {
        name: _picture(values[band][INNER]) for name, band in zip(PICTURE, judge.picture, strict=True) if draw
    }
    window = Window.prepare(
        values, None if quality is None else cut(quality, top, left, Quality.NO_DATA.value)
    )
    return window, pixels | {"quality": window.quality[INNER]}


def _verdicts(columns: Mapping[str, NDArray], judge: Judge, threshold: float) -> dict[str, NDArray]:
    """The per-tile layers, from each signal's grid of values."""
    scored = ~np.isnan(columns["input_ood"])
    risk = np.full(scored.shape, np.nan, np.float32)
    risk[scored] = judge.forest.risk(np.stack([columns[name][scored] for name in judge.signals], axis=1))
    decision, reason = decide(columns, risk, threshold)
    overcast = ~scored & (columns["cloud_fraction"] > 0)
    decision[~scored], reason[~scored] = Decision.NO_DATA, 0
    risk[overcast], decision[overcast], reason[overcast] = 1, Decision.ABSTAIN, Reason.TOO_MUCH_CLOUD
    ood = {name: columns[name].astype(np.float32) for name in OOD_SIGNALS}
    return ood | {"risk": risk, "decision": decision, "reason": reason}
