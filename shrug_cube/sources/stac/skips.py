"""The record of assets that were skipped as unreadable, which only computing can find.

On a cluster it is kept by the scheduler, so that it outlives the worker that met the fault.
"""

import sys
import warnings
from contextlib import suppress
from typing import Any

import xarray as xr

_TOPIC = "shrug-cube-skips"
_local: dict[str, dict[str, dict[str, str]]] = {}


def skipped_assets(result: xr.Dataset) -> list[dict[str, str]]:
    """What computing a cube or result has skipped so far: ``id``, ``band``, ``href``, ``time``, ``error``."""
    found: dict[str, dict[str, str]] = {}
    for log in (value for name, value in result.attrs.items() if name.endswith("skip_log")):
        found |= _local.get(log, {})
        if client := _client():
            found |= client.get_metadata([_TOPIC, log], {})
    return [found[key] for key in sorted(found)]


def start(log: str) -> None:
    """Forget what an earlier run of the same job skipped."""
    _local[log] = {}
    if client := _client():
        client.set_metadata([_TOPIC, log], {})


def record(log: str, entry: dict[str, str]) -> None:
    key = f"{entry['time']} {entry['id']} {entry['band']}"
    if client := _client():
        client.set_metadata([_TOPIC, log, key], entry)
    else:
        _local.setdefault(log, {})[key] = entry
    warnings.warn(f"Skipped {entry['band']} of {entry['id']}: {entry['error']}.", stacklevel=1)


def _client() -> Any:
    with suppress(KeyError, ValueError):
        return sys.modules["distributed"].get_client()
