"""The chunks of a loaded cube."""

from collections.abc import Mapping
from numbers import Integral

from shrug_cube.core.tiling import CHUNK
from shrug_cube.errors import InputError

Chunks = int | Mapping[str, int] | None
"""The ``chunks=`` argument: the side in pixels, or sizes for any of ``time``, ``y`` and ``x``. -1 is all."""


def chunk_sizes(chunks: Chunks) -> dict[str, int]:
    """The size along ``time``, ``y`` and ``x``."""
    sizes = {"time": 1, "y": CHUNK, "x": CHUNK}
    given = chunks if isinstance(chunks, Mapping) else {} if chunks is None else {"y": chunks, "x": chunks}
    if not all(
        dim in sizes and isinstance(n, Integral) and (int(n) > 0 or n == -1) for dim, n in given.items()
    ):
        raise InputError(
            f'chunks must be a side in pixels or a dict such as {{"y": 576, "x": 576}}, not {chunks!r}.'
        )
    return sizes | dict(given)
