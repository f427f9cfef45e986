"""Tiles: a 224-pixel window scores its 192-pixel core. Cores start at the north-west pixel."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

WINDOW = 224
CORE = 192
MARGIN = (WINDOW - CORE) // 2

CHUNK_TILES = 6
"""Tiles along the side of a chunk: 36 tiles hold about 100 MB, layers included."""
CHUNK = CHUNK_TILES * CORE


def tile_count(pixels: int) -> int:
    """How many tiles cover ``pixels`` along one axis."""
    return -(-pixels // CORE)


def cores(height: int, width: int) -> Iterator[tuple[int, int, slice, slice]]:
    """Each tile's row, column and the pixels of its core, ragged edges included."""
    for row, top in enumerate(range(0, height, CORE)):
        for col, left in enumerate(range(0, width, CORE)):
            yield row, col, slice(top, min(top + CORE, height)), slice(left, min(left + CORE, width))


def cut(
    block: NDArray, top: int, left: int, fill: float, size: int = WINDOW, out: NDArray | None = None
) -> NDArray:
    """A copy of the square of ``block`` from ``(top, left)``, with ``fill`` beyond its edges."""
    if out is None:
        out = np.empty((*block.shape[:-2], size, size), block.dtype)
    y, x = max(-top, 0), max(-left, 0)
    part = block[..., top + y : top + size, left + x : left + size]
    if part.shape != out.shape:
        out[:] = fill
    out[..., y : y + part.shape[-2], x : x + part.shape[-1]] = part
    return out


def spread(values: NDArray, height: int, width: int) -> NDArray:
    """Repeat one value per tile over the tile's pixels."""
    rows = np.repeat(values, CORE, axis=-1)[..., :width]
    return np.repeat(rows, CORE, axis=-2)[..., :height, :]


def _nearest_in_row(valid: NDArray[np.bool_]) -> tuple[NDArray, NDArray]:
    """For each pixel, the column of the nearest valid pixel in its row, and how far that is."""
    far = np.int16(4 * valid.shape[1])
    columns = np.arange(valid.shape[1], dtype=np.int16)
    before = np.maximum.accumulate(np.where(valid, columns, -far), axis=1)
    after = np.minimum.accumulate(np.where(valid, columns, far)[:, ::-1], axis=1)[:, ::-1]
    nearest = np.where(columns - before <= after - columns, before, after)
    return nearest, np.abs(nearest - columns)


def fill_gaps(window: NDArray, valid: NDArray[np.bool_]) -> None:
    """Overwrite invalid pixels with the nearest valid one of their row or column, in place.

    Attention would spread one NaN over the window, and a constant would draw an edge that the
    heads map. ``valid`` must hold at least one true pixel.
    """
    pixels = window.reshape(len(window), -1)
    height, width = valid.shape
    while not valid.all():
        column, across = _nearest_in_row(valid)
        row, down = (part.T for part in _nearest_in_row(valid.T))
        todo = ~valid & (np.minimum(across, down) < max(height, width))
        targets = np.flatnonzero(todo)
        y, x = np.divmod(targets, width)
        sideways = across[todo] <= down[todo]
        sources = np.where(sideways, y, row[todo]) * width + np.where(sideways, column[todo], x)
        for band in pixels:
            band[targets] = band[sources]
        valid = valid | todo
