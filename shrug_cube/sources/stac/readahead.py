"""Fetching a chunk's other bands as soon as one is asked for, so that their waits overlap.

dask gives each band of a chunk its own task and has a thread per core, which would wait for each in turn.
"""

import sys
import threading
from collections import Counter
from collections.abc import Callable, Hashable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

_LAG = 8
"""A band that has been asked for this many times fewer than another is no longer in use."""

_pool = ThreadPoolExecutor(16, "shrug-cube-readahead")
_lock = threading.Lock()
_asked: Counter[str] = Counter()
_started: set[Hashable] = set()


def announce(chunk: Hashable, band: str, others: Mapping[str, Callable[[], object]]) -> None:
    """Say that ``band`` of ``chunk`` is being read. Those of ``others`` that are in use too start fetching.

    A fetch only fills GDAL's block cache: the band's own task gives the values, and reports any fault.
    """
    with suppress(KeyError, ValueError):
        sys.modules["distributed"].get_worker()
        return  # On a cluster, other workers may get the other bands.
    with _lock:
        _asked[band] += 1
        if chunk not in _started:
            _started.add(chunk)
            for name, fetch in others.items():
                if _asked[name] > max(_asked[band] - _LAG, 0):
                    _pool.submit(fetch)


def reset() -> None:
    """Start a new job, in which no band is in use yet."""
    with _lock:
        _asked.clear()
        _started.clear()
