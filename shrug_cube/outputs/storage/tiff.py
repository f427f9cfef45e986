"""The header of a cloud-optimised TIFF whose tiles are compressed already.

GDAL cannot take compressed tiles, so it supplies the tags and this module lays them out.
"""

import struct
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Tags = dict[int, tuple[int, int, bytes]]
"""Each tag's type, count and little-endian value."""

CLASSIC_LIMIT = 2**32 - 2**26
"""Bytes of tiles past which a file is a BigTIFF."""

_SUBFILE, _WIDTH, _HEIGHT, _TILE_WIDTH, _TILE_HEIGHT, _OFFSETS, _SIZES = 254, 256, 257, 322, 323, 324, 325
_FULL_SIZE_ONLY = (33550, 33922, 34264, 34735, 34736, 34737, 42112)  # Georeferencing and GDAL's metadata.
_TYPE_SIZES = {1: 1, 2: 1, 3: 2, 4: 4, 5: 8, 12: 8}
_PROMISES = (
    b"LAYOUT=IFDS_BEFORE_DATA\nBLOCK_ORDER=ROW_MAJOR\nBLOCK_LEADER=SIZE_AS_UINT4\n"
    b"BLOCK_TRAILER=LAST_4_BYTES_REPEATED\nKNOWN_INCOMPATIBLE_EDITION=NO\n "
)
_LAYOUT = b"GDAL_STRUCTURAL_METADATA_SIZE=%06d bytes\n%s" % (len(_PROMISES), _PROMISES)


@dataclass(frozen=True)
class Level:
    """The full image or one of its overviews."""

    height: int
    width: int
    tile: int

    @property
    def grid(self) -> tuple[int, int]:
        """Rows and columns of tiles."""
        return -(-self.height // self.tile), -(-self.width // self.tile)


def framed(tile: bytes) -> bytes:
    """A compressed tile as it lies in the file: between its size and its last four bytes."""
    return b"".join((struct.pack("<I", len(tile)), tile, tile[-4:]))


def read_tags(tiff: bytes) -> Tags:
    """The tags of the first image of a classic little-endian TIFF."""
    (start,) = struct.unpack_from("<I", tiff, 4)
    (entries,) = struct.unpack_from("<H", tiff, start)
    tags = {}
    for entry in range(start + 2, start + 2 + 12 * entries, 12):
        tag, kind, count, offset = struct.unpack_from("<HHII", tiff, entry)
        size = count * _TYPE_SIZES[kind]
        at = offset if size > 4 else entry + 8
        tags[tag] = kind, count, tiff[at : at + size]
    return tags


def header(tags: Tags, levels: Sequence[Level], sizes: Sequence[NDArray]) -> bytes:
    """All that precedes the framed tiles, which follow row by row from the last level to the first.

    ``sizes`` holds the size of each framed tile of each level.
    """
    totals = [int(level.sum()) for level in sizes]
    big = sum(totals) > CLASSIC_LIMIT

    def lay_out(length: int) -> bytes:
        images = []
        for index, (level, size) in enumerate(zip(levels, sizes, strict=True)):
            starts = length + sum(totals[index + 1 :]) + np.cumsum(size) - size.ravel()
            image = {tag: value for tag, value in tags.items() if not (index and tag in _FULL_SIZE_ONLY)}
            image |= {_WIDTH: _longs(level.width), _HEIGHT: _longs(level.height)}
            image |= {_TILE_WIDTH: _longs(level.tile), _TILE_HEIGHT: _longs(level.tile)}
            image |= {_OFFSETS: _longs(starts + 4, big), _SIZES: _longs(size - 8)}
            images.append(image | {_SUBFILE: _longs(1)} if index else image)
        return _directories(images, big)

    return lay_out(len(lay_out(0)))


def _longs(values: int | NDArray, big: bool = False) -> tuple[int, int, bytes]:
    array = np.asarray(values, "<u8" if big else "<u4")
    return 16 if big else 4, array.size, array.tobytes()


def _directories(images: Sequence[Tags], big: bool) -> bytes:
    """The signature, a directory for each image, then the values too long to stand in one."""
    signature, counter, word = (b"II+\0\x08\0\0\0", "<Q", "Q") if big else (b"II*\0", "<H", "I")
    pointer = struct.Struct(f"<{word}")
    entry = struct.Struct(f"<HH{word}{pointer.size}s")
    layout = _even(_LAYOUT)
    first = len(signature) + pointer.size + len(layout)
    end = first + sum(struct.calcsize(counter) + entry.size * len(image) + pointer.size for image in images)
    head, values = bytearray(signature + pointer.pack(first) + layout), bytearray()
    for image in images:
        head += struct.pack(counter, len(image))
        for tag, (kind, count, value) in sorted(image.items()):
            fits = len(value) <= pointer.size
            head += entry.pack(tag, kind, count, value if fits else pointer.pack(end + len(values)))
            values += b"" if fits else _even(value)
        head += pointer.pack(0 if image is images[-1] else len(head) + pointer.size)
    return bytes(head + values)


def _even(value: bytes) -> bytes:
    return value + b"\0" * (len(value) % 2)
