"""Cloud-optimised GeoTIFFs from blocks that arrive in any order, each pixel compressed once.

``encode`` runs where a block is computed, and ``CogWriter`` where the disk is. Overviews take every
second pixel, so they hold real values, invent no class, and agree between layers.
"""

import warnings
import zlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from rasterio.errors import NotGeoreferencedWarning
from rasterio.io import MemoryFile

from shrug_cube.core.tiling import CHUNK, cut
from shrug_cube.outputs.storage import tiff

# A block is CHUNK pixels a side, which is a whole number of TIFF tiles at each of the first _LOCAL levels.
_LOCAL = 3
_TILE, _OVERVIEW_TILE = 384, 288
_SMALLEST = 512


Codec = Literal["deflate", "zstd"]
"""Each at level 1, with no predictor: the low bytes of floats are noise, so more effort finds little more."""


@dataclass(frozen=True)
class Encoded:
    """One block of one layer: framed tiles by level, row and column, and the pixels of the next level."""

    tiles: dict[tuple[int, int, int], bytes]
    rest: bytes


def pyramid(height: int, width: int) -> list[tiff.Level]:
    """An image and its overviews."""
    levels: list[tiff.Level] = []
    while True:
        tile = _OVERVIEW_TILE if levels else _TILE
        # Readers take a tile exactly as wide as its image for a strip.
        levels.append(tiff.Level(height, width, tile // 2 if tile == width else tile))
        if max(height, width) <= _SMALLEST:
            return levels
        height, width = -(-height // 2), -(-width // 2)


def _tiles(pixels: NDArray, size: int, codec: Codec) -> Iterator[tuple[int, int, bytes]]:
    for row, col in np.ndindex(tiff.Level(pixels.shape[0], pixels.shape[1], size).grid):
        tile = cut(pixels, row * size, col * size, 0, size).data
        packed = (
            zlib.compress(tile, 1) if codec == "deflate" else pa.Codec(codec, 1).compress(tile, asbytes=True)
        )
        yield row, col, tiff.framed(packed)


def encode(block: NDArray, row: int, col: int, levels: list[tiff.Level], codec: Codec) -> Encoded:
    """Compress the block at this row and column of blocks."""
    tiles = {}
    for index, level in enumerate(levels[:_LOCAL]):
        across = (CHUNK >> index) // level.tile
        for y, x, tile in _tiles(block[:: 2**index, :: 2**index], level.tile, codec):
            tiles[index, row * across + y, col * across + x] = tile
    if len(levels) <= _LOCAL:
        return Encoded(tiles, b"")
    return Encoded(tiles, cut(block[:: 2**_LOCAL, :: 2**_LOCAL], 0, 0, 0, CHUNK >> _LOCAL).tobytes())


def tags(
    codec: Codec, name: str, metadata: Mapping[str, Any], colours: Mapping[int, str], **profile: Any
) -> tiff.Tags:
    """The tags that GDAL gives a band of this name, metadata, ``#rrggbb`` colours and rasterio profile."""
    profile |= {"compress": codec, "tiled": True, "sparse_ok": True}
    with warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning), MemoryFile() as memory:
        with memory.open(driver="GTiff", width=1, height=1, count=1, endianness="little", **profile) as file:
            file.set_band_description(1, name)
            file.update_tags(**metadata)
            if colours:
                file.write_colormap(1, {int(k): tuple(bytes.fromhex(v[1:])) for k, v in colours.items()})
        return tiff.read_tags(memory.read())


class CogWriter:
    """Spools one layer's blocks beside ``path``, then puts them in order. It keeps no file open."""

    def __init__(self, path: Path, levels: list[tiff.Level], dtype: np.dtype, codec: Codec) -> None:
        self.path, self.levels, self.dtype, self.codec = path, levels, dtype, codec
        self.spool = path.with_suffix(".spool")
        self.spans = [np.zeros((*level.grid, 2), np.int64) for level in levels]
        self.rests: dict[tuple[int, int], int] = {}

    def add(self, row: int, col: int, block: Encoded) -> None:
        """Take the block at this row and column of blocks."""
        with self.spool.open("ab") as spool:
            for (level, y, x), tile in block.tiles.items():
                self.spans[level][y, x] = spool.tell(), spool.write(tile)
            if block.rest:
                self.rests[row, col] = spool.tell()
                spool.write(block.rest)

    def finish(self, tags: tiff.Tags) -> None:
        """Write the file, once every block is in."""
        if self.rests:
            self._add_coarse_levels()
        with self.spool.open("rb") as spool, self.path.open("wb") as file:
            file.write(tiff.header(tags, self.levels, [spans[..., 1] for spans in self.spans]))
            for spans in reversed(self.spans):
                for start, size in spans.reshape(-1, 2).tolist():
                    spool.seek(start)
                    file.write(spool.read(size))
        self.spool.unlink()

    def _add_coarse_levels(self) -> None:
        side = CHUNK >> _LOCAL
        rows, cols = (last + 1 for last in max(self.rests))
        mosaic = np.empty((rows, side, cols, side), self.dtype)
        for (row, col), start in self.rests.items():
            mosaic[row, :, col] = np.fromfile(self.spool, self.dtype, side**2, offset=start).reshape(
                side, side
            )
        pixels = mosaic.reshape(rows * side, cols * side)
        for index, level in enumerate(self.levels[_LOCAL:], _LOCAL):
            tiles = _tiles(pixels[: level.height, : level.width], level.tile, self.codec)
            self.add(0, 0, Encoded({(index, y, x): tile for y, x, tile in tiles}, b""))
            pixels = pixels[::2, ::2]
