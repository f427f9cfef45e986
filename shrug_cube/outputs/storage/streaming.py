"""Bring the blocks of a dask array to this process as they finish, wherever they are computed."""

from collections.abc import Callable
from concurrent.futures import CancelledError, ThreadPoolExecutor
from typing import Any
from uuid import uuid4

import dask
import dask.array as da
import dask.threaded
import numpy as np
from dask.base import get_scheduler
from dask.system import CPU_COUNT

from shrug_cube.errors import OutputError


def compute_here(*collections: Any) -> tuple[Any, ...]:
    """Compute on this process's threads, none of which runs on after an error or Ctrl-C."""
    with ThreadPoolExecutor(dask.config.get("num_workers", None) or CPU_COUNT) as pool:
        if get_scheduler() is dask.get:
            return dask.compute(*collections)
        return dask.compute(*collections, scheduler=dask.threaded.get, pool=pool)


def consuming(blocks: da.Array, consume: Callable[[Any], Any]) -> da.Array:
    """An array of zeros that, computed here, calls ``consume`` on each block."""

    def consumed(block: Any) -> np.ndarray:
        consume(block)
        return np.zeros((1,) * blocks.ndim)

    return blocks.map_blocks(consumed, meta=np.zeros((0,) * blocks.ndim), name=f"write-{uuid4().hex}")


def stream(blocks: da.Array, consume: Callable[[Any], Any]) -> None:
    """Call ``consume`` here on each block, in any order and perhaps from several threads.

    With a ``distributed`` client the blocks are computed on its workers, which need not see our disk.
    """
    client = getattr(get_scheduler(), "__self__", None)
    if client is None:
        compute_here(consuming(blocks, consume))
        return

    from distributed import KilledWorker, as_completed, futures_of

    futures = futures_of(client.persist(blocks))
    try:
        for future in as_completed(futures, loop=client.loop):
            consume(future.result())
            future.release()
    except (KilledWorker, CancelledError) as error:
        raise OutputError(
            f"The cluster gave up: {str(error).splitlines()[0]} Check its logs and its workers' memory, "
            "then run this again to resume."
        ) from error
    finally:
        for future in futures:
            future.release()
