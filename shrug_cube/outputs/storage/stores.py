"""A result as one Zarr store or NetCDF file."""

import errno
import json
import warnings
from collections.abc import Hashable
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from shrug_cube.core.tiling import CHUNK
from shrug_cube.errors import OutputError
from shrug_cube.grids.ground import crs_of
from shrug_cube.outputs.storage.manifest import FORMAT_VERSION, check_version
from shrug_cube.outputs.storage.streaming import compute_here
from shrug_cube.staging import writing

ENGINES = {".zarr": "zarr", ".nc": "netcdf4"}
VERSION_ATTR, JOB_ATTR = "shrug_format_version", "shrug_job"
_ADDED = "shrug_added"


def write_store(result: xr.Dataset, path: Path, job: str, target: Path) -> None:
    """Write a result that this process can compute, in the format of ``path``'s suffix."""
    stored = result.drop_encoding().chunk({"y": CHUNK, "x": CHUNK})
    stored.attrs = _flat(result.attrs) | {VERSION_ATTR: FORMAT_VERSION, JOB_ATTR: job}
    for name, variable in stored.variables.items():
        added = {key: value for key, value in _placing(result, name).items() if key not in variable.attrs}
        variable.attrs = _flat(variable.attrs) | added | ({_ADDED: " ".join(added)} if added else {})
    with writing(target):
        if ENGINES[path.suffix.lower()] == "zarr":
            # Version 2 is the one that GDAL, and so QGIS, reads.
            compute_here(stored.to_zarr(path, zarr_format=2, consolidated=True, compute=False))
            return
        encoding = {
            name: {
                "zlib": True,
                "complevel": 1,
                "chunksizes": [min(n[0], CHUNK // 3) for n in layer.chunks or ()],
            }
            for name, layer in stored.items()
        }
        try:
            compute_here(stored.to_netcdf(path, engine="netcdf4", encoding=encoding, compute=False))
        except RuntimeError as error:  # HDF5 does not pass on the system's reason.
            raise OSError(errno.ENOSPC, f"{error}, most likely from a full disk") from error


def _placing(result: xr.Dataset, name: Hashable) -> dict[str, str]:
    """The CF attributes without which GDAL cannot place a store on the map."""
    crs = crs_of(result)
    if crs is None:
        return {}
    if name in result.data_vars:
        return {"grid_mapping": "spatial_ref"}
    return next((axis for axis in crs.cs_to_cf() if axis["axis"].lower() == name), {})


def _flat(attrs: dict[Any, Any]) -> dict[Any, Any]:
    """Attributes that both formats can hold: any other becomes JSON text."""

    def fits(value: Any) -> bool:
        numbers = isinstance(value, int | float | np.number | np.ndarray) and np.ndim(value) < 2
        return isinstance(value, str) or (numbers and np.asarray(value).dtype.kind in "iuf")

    return {key: value if fits(value) else json.dumps(value, default=str) for key, value in attrs.items()}


def open_store(path: Path) -> xr.Dataset:
    """What a store holds, lazily, with the attributes that mark it as ours, if it is."""
    chunks = {"time": 1, "t": 1, "y": CHUNK, "x": CHUNK}
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The specified chunks separate")
            stored = xr.open_dataset(path, engine=ENGINES[path.suffix.lower()], chunks=chunks)
    except (OSError, ValueError, KeyError) as error:
        raise OutputError(
            f"Cannot read {path}: it is damaged, or not what its suffix says ({error})."
        ) from error
    check_version(stored.attrs.get(VERSION_ATTR, FORMAT_VERSION), path)
    return stored


def restore_store(stored: xr.Dataset) -> xr.Dataset:
    """The result that ``write_store`` was given."""
    result = stored.copy()
    del result.attrs[VERSION_ATTR], result.attrs[JOB_ATTR]
    for layer in result.variables.values():
        for key in layer.attrs.pop(_ADDED, "").split():
            layer.attrs.pop(key, None)
        for key in {"flag_values", "flag_masks"} & layer.attrs.keys():
            if layer.dtype != bool:  # A comparison keeps the flags of the layer that it came from.
                layer.attrs[key] = np.array(layer.attrs[key], layer.dtype)
    return result
