"""What the readers of rasters and of stores share."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import dask.array as da
import numpy as np
from dask.base import tokenize

from shrug_cube.errors import SourceError
from shrug_cube.sources.files.listing import File

GAP = -32768
"""Read in place of pixels that a file lacks. Matching takes it for no data, in bands and in masks."""

Skip = Callable[[File, SourceError], None]
"""Takes note of a file that could not be read."""


@contextmanager
def skipping(file: File, skip: Skip | None) -> Iterator[None]:
    """With ``skip``, report a failure to read ``file`` and go on after the block."""
    try:
        yield
    except SourceError as error:
        if skip is None:
            raise
        skip(file, error)


def lazy_array(reader: Any, chunks: Any) -> da.Array:
    """A dask array of ``reader``, whose name is the same in every process until a file changes."""
    meta = np.empty((0,) * reader.ndim, reader.dtype)
    name = f"read-{tokenize(reader, chunks)}"
    # Not from_array's own getter: dask would push later slices into it, and decode a block once per band.
    return da.from_array(reader, chunks, name=name, getitem=_read, fancy=False, meta=meta)


def _read(reader: Any, key: tuple[slice, ...]) -> np.ndarray:
    return reader[key]
