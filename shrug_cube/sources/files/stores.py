"""NetCDF files and Zarr stores, as lazy cubes of stored values."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr

from shrug_cube.bands.layout import spatial_ref, standardise
from shrug_cube.sources.files.lazy import GAP, Skip, lazy_array, skipping
from shrug_cube.sources.files.listing import File, reading, stamp

_SUFFIXES = (".nc", ".nc4", ".netcdf", ".cdf", ".zarr")
_ZARR_MARKS = ("zarr.json", ".zgroup")
_DAMAGE = (RuntimeError, ValueError, KeyError)


def is_store(file: File) -> bool:
    path = file.path
    return not file.member and (
        path.suffix.lower() in _SUFFIXES or any((path / mark).exists() for mark in _ZARR_MARKS)
    )


def open_store(file: File) -> xr.Dataset:
    """The standardised cube in a store, with no pixels read and no scaling applied."""
    options: dict[str, Any] = (
        {"engine": "zarr", "consolidated": False} if file.path.is_dir() else {"engine": "netcdf4"}
    )
    with reading(file, *_DAMAGE):
        # Closed at once: each read reopens it, so that it can be replaced on disk meanwhile.
        with xr.open_dataset(
            file.path, mask_and_scale=False, decode_timedelta=False, cache=False, **options
        ) as cube:
            cube = cube.assign_coords(
                {name: cube[name].load() for name in cube.variables if cube[name].ndim < 2}
            )
        if file.path.is_file():
            with file.path.open("rb") as stream:
                # The NetCDF 3 library reads the missing end of a file as zeros.
                size = sum(layer.nbytes for layer in cube.data_vars.values())
                if stream.read(3) == b"CDF" and file.path.stat().st_size < size:
                    raise EOFError("it is smaller than its header says")
    cube = standardise(_with_snap_grid(cube))
    return cube.drop_vars(
        [name for name, layer in cube.variables.items() if name not in cube.data_vars and layer.ndim > 1]
    )


def _with_snap_grid(cube: xr.Dataset) -> xr.Dataset:
    """SNAP keeps a projected grid in two attributes of its own."""
    attrs = cube["crs"].attrs if "crs" in cube.variables else {}
    if not ({"wkt", "i2m"} <= attrs.keys() and {"y", "x"} <= set(cube.dims)):
        return cube
    across, _, _, down, left, top = map(float, attrs["i2m"].split(","))
    y, x = top + down * (np.arange(cube.sizes["y"]) + 0.5), left + across * (np.arange(cube.sizes["x"]) + 0.5)
    return cube.assign_coords(y=y, x=x, spatial_ref=spatial_ref(attrs["wkt"]))


@dataclass(frozen=True)
class _Reader:
    """One variable of a store, which names the file when a read fails."""

    variable: xr.Variable
    file: File
    identity: object
    skip: Skip | None

    @property
    def shape(self) -> tuple[int, ...]:
        return self.variable.shape

    @property
    def ndim(self) -> int:
        return self.variable.ndim

    @property
    def stored(self) -> np.dtype:
        """NetCDF 3 has no unsigned types, and marks their stand-ins."""
        dtype = self.variable.dtype
        unsigned = str(self.variable.attrs.get("_Unsigned")).lower() == "true" and dtype.kind == "i"
        return np.dtype(f"u{dtype.itemsize}") if unsigned else dtype

    @property
    def dtype(self) -> np.dtype:
        return np.promote_types(self.stored, np.int16) if self.skip else self.stored

    def __dask_tokenize__(self) -> object:
        return self.identity, bool(self.skip)

    def __getitem__(self, key: tuple[slice, ...]) -> np.ndarray:
        block = self.variable[key]
        with skipping(self.file, self.skip), reading(self.file, *_DAMAGE):
            return block.values.astype(self.stored, copy=False).astype(self.dtype, copy=False)
        return np.full(block.shape, GAP, self.dtype)


def lazy_cube(
    cube: xr.Dataset, file: File, window: Mapping[str, slice], chunks: Mapping[Any, Any], skip: Skip | None
) -> xr.Dataset:
    """``window`` of a cube from ``open_store``, on dask."""
    cube = cube.isel(window)
    version = [stamp(path) for path in (file.path, *sorted(file.path.rglob("*"))) if path.is_file()]
    lazy = {}
    for name, layer in cube.data_vars.items():
        if layer.dtype.kind in "iuf" and {"y", "x"} <= set(layer.dims):
            reader = _Reader(layer.variable, file, (version, name, dict(window)), skip)
            stored = layer.encoding.get("preferred_chunks", {})
            sizes = tuple(chunks.get(dim, stored.get(dim, 1)) for dim in layer.dims)
            fills = {
                key: np.asarray(value).astype(reader.stored)
                for key, value in layer.attrs.items()
                if key == "_FillValue" and reader.stored != layer.dtype
            }
            lazy[name] = layer.copy(data=lazy_array(reader, sizes), deep=False).assign_attrs(fills)
    return cube.drop_vars(list(cube.data_vars)).assign(lazy)
