"""Cubes of any shape, laid out as named layers of ``([time,] y, x)`` with their CRS in ``spatial_ref``."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from shrug_cube.errors import InputError

_DIMENSIONS = {
    "y": ("y", "lat", "latitude", "northing", "row", "rows"),
    "x": ("x", "lon", "long", "longitude", "easting", "col", "cols", "column"),
    "time": ("time", "t", "date", "datetime"),
}
_PER_BAND = {"scales": "scale_factor", "offsets": "add_offset", "nodatavals": "_FillValue"}


def standardise(cube: xr.Dataset | xr.DataArray) -> xr.Dataset:
    """``cube`` as a Dataset whose dimensions are called ``time``, ``y`` and ``x``, with ``spatial_ref``."""
    if isinstance(cube, xr.DataArray):
        cube = cube.to_dataset(name="band_data" if cube.name is None else cube.name).assign_attrs(cube.attrs)
    if not isinstance(cube, xr.Dataset):
        raise InputError(f"Expected an xarray Dataset or DataArray, not {type(cube).__name__}.")
    found = {name: _dimension(cube, name) for name in _DIMENSIONS}
    if found["y"] is None or found["x"] is None:
        raise InputError(
            f"The cube's dimensions are ({', '.join(map(str, cube.dims))}). "
            "Rename the two spatial ones to y and x, or to lat and lon."
        )
    reference = _spatial_ref(cube, geographic=str(found["y"]).lower().startswith("lat"))
    renames = {old: new for new, old in found.items() if old not in (None, new)}
    cube = cube.drop_vars([*renames.values(), "spatial_ref"], errors="ignore").rename(renames)
    if empty := [name for name in _DIMENSIONS if cube.sizes.get(name) == 0]:
        raise InputError(f"The cube is empty along {empty[0]}. Check the selection that made it.")
    if "time" in cube.indexes and cube["time"].dtype.kind != "m" and not _is_plain_time(cube["time"]):
        dates = pd.to_datetime(
            cube["time"].to_index().astype(str), utc=True, format="ISO8601", errors="coerce"
        )
        if not dates.hasnans:
            cube = cube.assign_coords(time=dates.tz_localize(None))
    return cube if reference is None else cube.assign_coords(spatial_ref=reference)


def _is_plain_time(time: xr.DataArray) -> bool:
    return isinstance(time.dtype, np.dtype) and time.dtype.kind in "Miuf"


def _dimension(cube: xr.Dataset, name: str) -> Hashable | None:
    dims = {str(dim).lower(): dim for dim in cube.dims}
    found = [dims[alias] for alias in _DIMENSIONS[name] if alias in dims]
    if name == "time":
        found += [dim for dim in cube.dims if cube[dim].dtype.kind == "M"]
    return found[0] if found else None


def _spatial_ref(cube: xr.Dataset, geographic: bool) -> xr.Variable | None:
    """The CRS, from wherever rioxarray, odc, stackstac or a CF file keeps it."""
    layers = [layer for layer in cube.data_vars.values() if layer.ndim >= 2]
    names = [(layer.encoding | layer.attrs).get("grid_mapping") for layer in layers]
    own = cube.variables.get("spatial_ref")
    mappings = [
        cube.variables[name].attrs for name in (*names, "spatial_ref", "crs") if name in cube.variables
    ]
    for attrs in mappings:
        if wkt := attrs.get("crs_wkt") or attrs.get("spatial_ref"):
            if own is not None and own.attrs is attrs and not own.ndim and "crs_wkt" in attrs:
                return own  # Untouched, so that results align with the user's other arrays.
            return xr.Variable((), 0, attrs | {"crs_wkt": wkt, "spatial_ref": wkt})
    codes = [
        cube[name].item() for name in ("epsg", "spatial_ref") if name in cube.coords and not cube[name].ndim
    ]
    stated = [
        *(attrs for attrs in mappings if "grid_mapping_name" in attrs),
        *(holder.attrs.get("crs") for holder in (cube, *layers)),
        *codes,
        4326 if geographic else None,
    ]
    crs = next((crs for crs in stated if crs), None)
    return None if crs is None else spatial_ref(crs)


def spatial_ref(crs: Any) -> xr.Variable:
    """The coordinate that holds ``crs``: anything that pyproj reads, or a CF grid mapping."""
    import pyproj

    try:
        attrs = (
            pyproj.CRS.from_cf(crs) if isinstance(crs, dict) else pyproj.CRS.from_user_input(crs)
        ).to_cf()
    except pyproj.exceptions.CRSError as error:
        raise InputError(
            f"The cube's CRS cannot be read ({error}). Set it with cube.rio.write_crs()."
        ) from error
    return xr.Variable((), 0, attrs | {"spatial_ref": attrs["crs_wkt"]})


def grid_coords(cube: xr.Dataset) -> xr.Coordinates:
    """The coordinates of a standardised cube that say where and when."""
    keep = ("time", "y", "x", "spatial_ref")
    return cube.drop_vars([name for name in cube.variables if name not in keep]).coords


def split(cube: xr.Dataset) -> tuple[list[Any], list[xr.Variable]]:
    """The labels and the ``([time,] y, x)`` values of the layers of a standardised cube, in order."""
    layers: list[tuple[Any, xr.Variable]] = []
    for name, array in cube.data_vars.items():
        if not {"y", "x"} <= set(array.dims):
            continue
        others = [dim for dim in array.dims if dim not in _DIMENSIONS]
        variable = array.variable.squeeze([dim for dim in others if array.sizes[dim] == 1])
        others = [dim for dim in others if array.sizes[dim] > 1]
        if len(others) > 1:
            raise InputError(
                f"{name} has the dimensions {others[0]} and {others[1]} besides time, y and x, and only one "
                "can hold bands. Select along the other, or rename it to time."
            )
        variable = variable.transpose(*others, "time", "y", "x", missing_dims="ignore")
        if others:
            layers += _unstack(variable, array[others[0]].values.tolist())
        else:
            layers.append((_lone_label(array), variable))
    return [label for label, _ in layers], [layer for _, layer in layers]


def _lone_label(array: xr.DataArray) -> Any:
    """A layer's name; for one that rioxarray numbered, or one band picked from a stack, the band's."""
    if array.name != "band_data" and not str(array.name).removeprefix("band_").isdigit():
        return array.name
    picked = [array[name].item() for name in ("band", "bands", "variable") if name in array.coords]
    return next((n for n in (*picked, array.attrs.get("long_name")) if isinstance(n, str)), array.name)


def _unstack(stack: xr.Variable, labels: list[Any]) -> list[tuple[Any, xr.Variable]]:
    """Split along the first dimension. rioxarray numbers bands from 1, with their names in attributes."""

    def entry(key: str, i: int) -> Any:
        values = stack.attrs.get(key)
        if not isinstance(values, tuple | list | np.ndarray):
            return None
        if all(isinstance(label, int) and 1 <= label <= len(values) for label in labels):
            return values[labels[i] - 1]  # Still right after bands were picked or reordered.
        return values[i] if len(values) == len(labels) else None

    layers = []
    for i, label in enumerate(labels):
        layer = stack[i]
        layer.attrs = stack.attrs | {
            new: entry(old, i) for old, new in _PER_BAND.items() if entry(old, i) is not None
        }
        label = label.decode() if isinstance(label, bytes) else label
        layers.append((label if isinstance(label, str) else entry("long_name", i) or label, layer))
    return layers
