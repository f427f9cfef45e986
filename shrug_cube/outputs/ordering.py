"""Keep memory bounded when several products are made from the same chunks."""

from typing import Any

from dask.callbacks import Callback


def _place_then_date(key: Any) -> tuple[tuple, tuple]:
    index = key[1:] if isinstance(key, tuple) and all(isinstance(part, int) for part in key[1:]) else ()
    return index[-2:], index[:-2]


class ChunkByChunk(Callback):
    """Within this context, dask's local schedulers read all layers and dates of one place before the next.

    Left alone, they finish one product first, and hold every chunk that it read until the others have run.
    """

    def _start_state(self, graph: Any, state: dict[str, Any]) -> None:
        state["ready"].sort(key=_place_then_date, reverse=True)
