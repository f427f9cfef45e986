"""Draw labelled windows at random from chips."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, Protocol

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from shrug_cube.core.layers import Quality
from shrug_cube.core.tiling import CORE, MARGIN, WINDOW
from shrug_cube.core.windows import INNER, Window
from shrug_cube.errors import LabelError
from shrug_cube.simulation.fields import fractal, patches
from shrug_cube.simulation.shifts import UNLABELLED, Example


class Chip(Protocol):
    """A labelled piece of imagery of any size. Chips of one ``place`` are never split between folds."""

    @property
    def place(self) -> str: ...

    @property
    def shape(self) -> tuple[int, int]: ...

    @property
    def weight(self) -> float:
        """How often to draw from it, relative to the others."""

    def read(self, rows: slice, cols: slice) -> tuple[NDArray, NDArray]:
        """``(band, y, x)`` float32 reflectance, NaN for no data or masked cloud, and uint8 labels."""


Augment = Callable[[Example, Any, Generator], Example]
"""Changes an example, given the chip that it came from."""


def vary_light(example: Example, chip: Chip, rng: Generator) -> Example:
    """The default augmentation: a little more or less light, overall and in each band."""
    gains = np.exp(rng.normal(0, 0.08) + rng.normal(0, 0.025, (len(example.image), 1, 1)), dtype=np.float32)
    return replace(example, image=example.image * gains)


def cut_example(chip: Chip, wavelengths: NDArray, rng: Generator) -> tuple[Example, tuple[int, int]]:
    """A turned or mirrored window, and the tile of the chip that it centres on. A small chip is mirrored out."""
    spans, pads = [], []
    for size in chip.shape:
        start = int(np.clip(rng.integers(-CORE // 2, size - CORE // 2), 0, max(size - CORE, 0))) - MARGIN
        start -= int(rng.integers(max(CORE - size, 0) + 1))
        spans.append(slice(max(start, 0), min(start + WINDOW, size)))
        pads.append((spans[-1].start - start, start + WINDOW - spans[-1].stop))
    image, label = chip.read(*spans)
    image, label = np.pad(image, [(0, 0), *pads], "symmetric"), np.pad(label, pads, "symmetric")
    if rng.random() < 0.5:
        image, label = image.swapaxes(1, 2), label.T
    turn: Any = (..., *(slice(None, None, step) for step in rng.choice([-1, 1], 2)))
    example = Example(
        np.ascontiguousarray(image[turn], np.float32), np.ascontiguousarray(label[turn]), wavelengths
    )
    row, col = ((span.start + span.stop) // 2 // CORE for span in spans)
    return example, (row, col)


def crop_and_mask(example: Example, rng: Generator) -> Window:
    """Give the window edges, gaps and masked cloud at random, so that none of these tells where it is from."""
    quality = np.zeros((WINDOW, WINDOW), np.uint8)
    if example.cloud is not None:
        quality[example.cloud] = Quality.CLOUD
    if rng.random() < 0.15:
        quality[patches(fractal(quality.shape, rng, 1.9), rng.uniform(0.02, 0.6)) > 0.5] = Quality.CLOUD
    if rng.random() < 0.08:
        y, x = np.indices(quality.shape) - WINDOW // 2
        angle = rng.uniform(0, 2 * np.pi)
        quality[y * np.sin(angle) + x * np.cos(angle) > rng.uniform(-50, 80)] = Quality.NO_DATA
    if rng.random() < 0.5:
        for view in (quality, quality.T):
            view[: MARGIN * (rng.random() < 0.6)] = Quality.NO_DATA
            view[MARGIN + rng.integers(40, WINDOW + 40) :] = Quality.NO_DATA
    return Window.prepare(example.image.astype(np.float32, order="C"), quality)


class Sampler:
    """An endless, seeded supply of windows that hold labels."""

    def __init__(self, chips: Sequence[Chip], wavelengths: NDArray, augment: Augment, rng: Generator) -> None:
        self.chips, self.wavelengths, self.augment, self.rng = chips, wavelengths, augment, rng
        self.odds = np.cumsum([chip.weight for chip in chips])

    def draw(
        self, shift: Callable[[Example, Generator], Example] | None = None
    ) -> tuple[Window, Example, tuple[int, ...]]:
        """A window, its example with the label cut to the valid core, and its chip and tile."""
        for _ in range(500):
            index = int(np.searchsorted(self.odds, self.rng.random() * self.odds[-1]))
            example, tile = cut_example(self.chips[index], self.wavelengths, self.rng)
            if np.isnan(example.image[0][INNER]).mean() > 0.995 or (example.label[INNER] == UNLABELLED).all():
                continue
            example = self.augment(example, self.chips[index], self.rng)
            if shift is not None:
                example = shift(example, self.rng)
            window = crop_and_mask(example, self.rng)
            label = np.where(window.valid, example.label[INNER], np.uint8(UNLABELLED))
            if np.count_nonzero(label != UNLABELLED) >= 128:
                return window, replace(example, label=label), (index, *tile)
        raise LabelError(
            "Hardly any window holds both imagery and labels. Check that the labels lie on valid pixels."
        )
