"""The work on one block of pixels: finding fill, testing the radiometry, converting to reflectance."""

import numpy as np

from shrug_cube.bands.masks import decode_quality
from shrug_cube.bands.radiometry import Doubt, Radiometry
from shrug_cube.errors import RadiometryError

CELL = 192
"""Values are judged in squares of this side. Blocks are cut between squares, so chunks change no verdict."""

FILL_BANDS = 3
"""It takes this many bands at one value to tell fill from dark ground."""

_FILL_BELOW = -9999
_ENOUGH_SAMPLES = 64


def survey(
    *bands: np.ndarray, nodata: tuple[tuple[float, ...], ...], doubt: Doubt | None, shape: tuple[int, int]
) -> np.ndarray:
    """Where a block holds undeclared fill: the same value, zero or less, in every band.

    Raises:
        RadiometryError: If the block bears out ``doubt``. ``shape`` is that of the whole cube.
    """
    fill = np.zeros(bands[0].shape, bool)
    if len(bands) >= FILL_BANDS and (dark := bands[0] <= 0).any():
        for band in bands[1:]:
            dark &= band == bands[0]
        fill = dark
    if doubt is not None:
        step = 4 if min(shape) >= CELL // 2 else 1
        enough = min(_ENOUGH_SAMPLES, shape[0] * shape[1] // 2)
        sample = (..., slice(None, None, step), slice(None, None, step))
        verdicts = [
            _suspect_cells(band[sample], fill[sample], values, doubt, CELL // step, enough)
            for band, values in zip(bands, nodata, strict=True)
        ]
        if (np.any if doubt.outside else np.all)(verdicts, axis=0).any():
            raise RadiometryError(doubt.message)
    return fill


def _suspect_cells(
    sample: np.ndarray, fill: np.ndarray, nodata: tuple[float, ...], doubt: Doubt, side: int, enough: int
) -> np.ndarray:
    """For each cell, whether enough of its values, and most of them, are those that ``doubt`` describes."""
    starts = [np.arange(0, size, side) for size in sample.shape[-2:]]

    def count(flags: np.ndarray) -> np.ndarray:
        return np.add.reduceat(np.add.reduceat(flags, starts[1], axis=-1, dtype=np.int32), starts[0], axis=-2)

    sample = np.ascontiguousarray(sample)
    low, high = doubt.bounds
    suspect = (sample < low) | (sample > high) if doubt.outside else (sample > low) & (sample < high)
    if not suspect.any():
        return np.zeros((*sample.shape[:-2], *map(len, starts)), bool)
    seen = np.isfinite(sample) & (sample != 0) & (sample > _FILL_BELOW) & ~fill & ~np.isin(sample, nodata)
    suspects = count(suspect & seen)
    return (suspects >= enough) & (2 * suspects > count(seen))


def reflectance(
    values: np.ndarray, fill: np.ndarray, *, radiometry: Radiometry, nodata: tuple[float, ...]
) -> np.ndarray:
    """Float32 reflectance, NaN where there is no data. ``values`` itself, if it is that already."""
    gaps = [fill, *(values == value for value in nodata)]
    if radiometry.offset < 0 and radiometry.scale != 1:
        gaps.append(values == 0)  # Products have an offset so that 0 can mean no data.
    if values.dtype.kind != "u" and np.fmin.reduce(values, axis=None).item() <= _FILL_BELOW:
        gaps.append(values <= _FILL_BELOW)
    if values.dtype.kind == "f" and np.fmax.reduce(values, axis=None).item() > 1e30:
        gaps.append(values > 1e30)
    gaps = [gap for gap in gaps if gap.any()]
    if radiometry.is_identity and values.dtype == np.float32 and not gaps:
        return values
    with np.errstate(over="ignore"):
        result = np.multiply(values, np.float32(radiometry.scale), dtype=np.float32, order="C")
    if radiometry.offset:
        result += np.float32(radiometry.offset)
    for gap in gaps:
        np.copyto(result, np.float32(np.nan), where=gap)
    return result


def quality(values: np.ndarray, *, scheme: str, radiometry: Radiometry) -> np.ndarray:
    """Decoded mask classes."""
    if scheme == "QUALITY" and not radiometry.is_identity and values.dtype != np.uint8:
        # Arithmetic that turned a whole matched cube into counts did the same to its classes.
        values = np.where(values > 255, values * radiometry.scale + radiometry.offset, values)
    return decode_quality(values, scheme)


def rescale_counts(values: np.ndarray, *bands: np.ndarray, radiometry: Radiometry) -> np.ndarray:
    """Apply ``radiometry`` only to the pixels that hold counts: those above 10 in any of ``bands``."""
    is_counts = np.logical_or.reduce([band > 10 for band in bands])
    return np.where(is_counts, values * radiometry.scale + radiometry.offset, values).astype(np.float32)
