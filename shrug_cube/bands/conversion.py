"""The per-block work of ``pixels``, laid over a whole cube: at once in memory, and lazily on dask."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from shrug_cube.bands import pixels
from shrug_cube.bands.layout import grid_coords
from shrug_cube.bands.names import Naming
from shrug_cube.bands.radiometry import Doubt, Radiometry
from shrug_cube.bands.schema import SHARED_BANDS, STAND_INS
from shrug_cube.core.layers import LAYERS
from shrug_cube.core.tiling import CHUNK

_DEA_NODATA = (-999,)


@dataclass(frozen=True)
class Stored:
    """Values as the source stores them: a layer for each schema band, and the cloud mask with its scheme."""

    coords: xr.Coordinates
    bands: dict[str, xr.Variable]
    mask: tuple[xr.Variable, str] | None

    @classmethod
    def pick(cls, grid: xr.Dataset, layers: Mapping[int, xr.Variable], naming: Naming) -> "Stored":
        """The layers that ``naming`` found, on the coordinates of ``grid``."""
        bands = {band: layers[i] for band, i in naming.bands.items()}
        if naming.mask is None:
            return cls(grid_coords(grid), bands, None)
        position, scheme = naming.mask
        if scheme == "HLS_FMASK" and _nodata(next(iter(bands.values()))) == _DEA_NODATA:
            scheme = "DEA_FMASK"  # Digital Earth Australia's mask has the same name and other codes.
        return cls(grid_coords(grid), bands, (layers[position], scheme))


def witnesses(bands: Collection[str]) -> list[str]:
    """The bands that reveal fill and wrong radiometry. Models read these anyway, so they cost no reading."""
    shared = [band if band in bands else STAND_INS.get(band, band) for band in SHARED_BANDS]
    found = [band for band in shared if band in bands]
    return found if len(found) >= pixels.FILL_BANDS else list(bands)


def convert(
    stored: Stored,
    radiometry: Mapping[str, Radiometry],
    doubt: Doubt | None,
    counts: Radiometry | None = None,
) -> xr.Dataset:
    """Reflectance and ``quality``. With ``counts``, pixels that hold counts are first scaled by it."""
    layers = stored.bands | ({"quality": stored.mask[0]} if stored.mask else {})
    sizes = {dim: v.sizes[dim] for dim in ("time", "y", "x") for v in layers.values() if dim in v.dims}
    arrays = _on_common_blocks(layers, sizes, whole_cells=doubt is not None)
    nodata = {band: _nodata(layer) for band, layer in stored.bands.items()}
    telling = witnesses(stored.bands)
    if counts:
        rescale = partial(pixels.rescale_counts, radiometry=counts)
        evidence = [arrays[band] for band in telling]
        arrays |= {band: _blockwise(rescale, "float32", arrays[band], *evidence) for band in stored.bands}

    survey = partial(
        pixels.survey,
        nodata=tuple(nodata[band] for band in telling),
        doubt=doubt,
        shape=(sizes["y"], sizes["x"]),
    )
    fill = _blockwise(survey, "bool", *(arrays[band] for band in telling))
    encoding = {"grid_mapping": "spatial_ref"} if "spatial_ref" in stored.coords else {}
    variables = {}
    for band in stored.bands:
        scale = partial(pixels.reflectance, radiometry=radiometry[band], nodata=nodata[band])
        # rioxarray writes long_name as a GeoTIFF's band description, so that file matches again.
        attrs = {"long_name": band, "units": "1"}
        variables[band] = xr.Variable(
            list(sizes), _blockwise(scale, "float32", arrays[band], fill), attrs, encoding
        )
    if stored.mask:
        decode = partial(pixels.quality, scheme=stored.mask[1], radiometry=counts or radiometry[telling[0]])
        classes = _blockwise(decode, "uint8", arrays["quality"])
        variables["quality"] = xr.Variable(list(sizes), classes, LAYERS["quality"].attrs, encoding)
    return xr.Dataset(variables, stored.coords)


def _nodata(layer: xr.Variable) -> tuple[float, ...]:
    keys = ("_FillValue", "nodata", "missing_value")
    declared = {value for key in keys for value in np.ravel(layer.attrs.get(key, [])).tolist()}
    return tuple(sorted(value for value in declared if isinstance(value, int | float) and np.isfinite(value)))


def _on_common_blocks(
    layers: Mapping[str, xr.Variable], sizes: Mapping[Any, int], whole_cells: bool
) -> dict[str, Any]:
    """The layers' arrays, of one shape: all in memory, or all lazy with the same chunks."""
    if all(layer._in_memory for layer in layers.values()):
        return {name: layer.set_dims(sizes).data for name, layer in layers.items()}
    chunks: dict[Any, Any] = {dim: 1 if dim == "time" else CHUNK for dim in sizes}
    chunks |= next((layer.chunksizes for layer in layers.values() if layer.chunks), {})
    if whole_cells:
        chunks |= {dim: _between_cells(chunks[dim]) for dim in "yx" if isinstance(chunks[dim], tuple)}
    lazy = {name: layer.chunk({dim: chunks[dim] for dim in layer.dims}) for name, layer in layers.items()}
    return {
        name: (v if v.ndim == len(sizes) else v.set_dims(sizes).chunk(chunks)).data
        for name, v in lazy.items()
    }


def _between_cells(chunks: tuple[int, ...]) -> tuple[int, ...]:
    """The nearest chunks that cut no cell."""
    size = sum(chunks)
    cuts = {min(round(cut / pixels.CELL) * pixels.CELL, size) for cut in np.cumsum(chunks[:-1]).tolist()}
    return tuple(np.diff(sorted({0, size, *cuts})).tolist())


def _blockwise(function: Callable[..., np.ndarray], dtype: str, *arrays: Any) -> Any:
    if isinstance(arrays[0], np.ndarray):
        return function(*arrays)
    return arrays[0].map_blocks(function, *arrays[1:], meta=np.empty((0,) * arrays[0].ndim, dtype))
