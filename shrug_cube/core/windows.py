"""One window of imagery: made ready for the network, then measured with what the network gave."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from shrug_cube.core.layers import Quality
from shrug_cube.core.ood import band_statistics, sample_spectra
from shrug_cube.core.signals import SLACK, pixel_signals
from shrug_cube.core.tiling import CORE, MARGIN, fill_gaps

INNER = np.s_[..., MARGIN : MARGIN + CORE, MARGIN : MARGIN + CORE]
"""The core of a window."""

_CLOUD, _SHADOW, _NO_DATA = Quality.CLOUD.value, Quality.SHADOW.value, Quality.NO_DATA.value


@dataclass
class Window:
    """``image`` has no gaps left, unless no pixel of the core is valid. ``valid`` covers the core."""

    image: NDArray
    quality: NDArray
    valid: NDArray[np.bool_]
    count: int

    @classmethod
    def prepare(cls, image: NDArray, quality: NDArray | None = None) -> "Window":
        """Take over a contiguous float32 ``(band, WINDOW, WINDOW)`` image and its quality classes."""
        missing = ~np.isfinite(image).all(0)
        if quality is None:
            quality = missing.view(np.uint8) * np.uint8(_NO_DATA)
        else:
            quality[missing & (quality != _CLOUD) & (quality < _NO_DATA)] = _NO_DATA
        usable = (quality != _CLOUD) & (quality < _NO_DATA)
        count = int(np.count_nonzero(usable[INNER]))
        if count:
            fill_gaps(image, usable)
        return cls(image, quality, usable[INNER], count)

    def features(self) -> tuple[NDArray, NDArray]:
        """The band statistics and sampled spectra of the core's valid pixels."""
        pixels = self.image[INNER].reshape(len(self.image), -1)
        if self.count < self.valid.size:
            pixels = pixels.compress(self.valid.ravel(), axis=1)
        pixels = pixels.clip(-10, 10)
        return band_statistics(pixels), sample_spectra(pixels)

    def signals(self, measures: Mapping[str, NDArray], slack: float = SLACK) -> dict[str, float]:
        """The signals of the core, given its uncertainty ``measures`` with NaN on invalid pixels."""
        quality = self.quality[INNER]
        out = pixel_signals({**measures, "quality": quality}, slack)
        # Scene classifiers take scars and floods for shadow, so shadow counts only with cloud in sight.
        if measures and out["shadow_fraction"] and (self.quality == _CLOUD).any():
            event = measures["probability"] >= 0.5
            judged = event if out["event_fraction"] > slack / 2 else self.valid
            out["shadowed"] = np.count_nonzero(judged & (quality == _SHADOW)) / np.count_nonzero(judged)
        return out
