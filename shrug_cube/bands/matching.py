"""``match``: any cube to float32 reflectance under schema names."""

import json
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from shrug_cube.bands import pixels
from shrug_cube.bands.layout import CHUNK, grid_coords, split, standardise
from shrug_cube.bands.names import BandNames, Naming, identify
from shrug_cube.bands.radiometry import COUNTS, Doubt, Radiometry, check_arguments, doubt, resolve
from shrug_cube.bands.schema import BAND_SCHEMA, BAND_WORDS, SCHEMA, SHARED_BANDS, STAND_INS
from shrug_cube.bands.sensors import SENTINEL_2, find_sensor
from shrug_cube.core.layers import LAYERS
from shrug_cube.errors import BandError

_FILL_ATTRS = ("_FillValue", "nodata", "missing_value")


def match(
    cube: xr.Dataset | xr.DataArray,
    *,
    bands: BandNames | None = None,
    sensor: str | None = None,
    scale: float | None = None,
    offset: float | None = None,
) -> xr.Dataset:
    """The cube as float32 reflectance under SSL4EO band names, with NaN for no data.

    A lazy cube stays lazy. A cloud mask among the bands becomes the ``quality`` variable. Matching a matched
    cube changes nothing, even with the same arguments.

    Args:
        cube: Bands as variables or along a dimension, in any order, with or without time.
        bands: A name for each band, in order, with ``"-"`` for those to skip; or a mapping from the cube's
            names to band names.
        sensor: Whose band numbers the names are, such as ``"landsat-8"``. Needed where they could be several.
        scale: With ``offset``: reflectance = value * scale + offset. Needed for counts that declare none.
            ``scale=1, offset=0`` takes the values as they are.
        offset: Needed for Sentinel-2 counts: -0.1 if they hold the +1000 of baseline 04.00, otherwise 0.

    Raises:
        BandError: If the names do not say which band is which.
        RadiometryError: If reflectance would be a guess. For floats in a lazy cube, on compute.
    """
    check_arguments(scale, offset)
    cube = standardise(cube)
    labelled = split(cube)
    labels, layers = [label for label, _ in labelled], [layer for _, layer in labelled]
    matched = cube.attrs.get("band_schema") == BAND_SCHEMA and any(label in SCHEMA for label in labels)
    attrs = {k: v for k, v in cube.attrs.items() if matched and isinstance(v, str | int | float | np.number)}

    instrument = find_sensor(sensor) if sensor else None
    if matched and (bands is None or attrs.get("band_names") == _text(bands)):
        naming = identify(
            [label if label in (*SCHEMA, "quality") or "quality" not in labels else None for label in labels],
            None,
            SENTINEL_2,
        )
    else:
        if isinstance(bands, list | tuple) and set(bands) == set(labels) == set(cube.data_vars):
            bands = None  # Variables have no order, so a list of their own names renames nothing.
        naming = identify(labels, bands, instrument)
        instrument = naming.sensor
        attrs["sensor"] = instrument.name if instrument else "unknown"
        if bands is not None:
            attrs["band_names"] = _text(bands)

    stored = {band: layers[i] for band, i in naming.bands.items()}
    if matched and all(layer.dtype.kind == "f" for layer in stored.values()):
        before = json.loads(str(attrs.get("radiometry", "{}")))
        recorded = (before.get("scale"), before.get("offset"))
        if scale is not None and scale < COUNTS:
            if offset is None and scale == recorded[0] and isinstance(recorded[1], float):
                offset = recorded[1]
            counts = (
                Radiometry(scale, offset, "arguments")
                if offset is not None
                else resolve(layers[0], instrument, scale, None)
            )
            return _convert(cube, layers, naming, dict.fromkeys(stored, _AS_GIVEN), None, attrs, counts)
        if scale in (None, recorded[0]) and offset in (None, recorded[1]):
            unchecked = (scale, offset) == (1, 0) or (
                recorded == (1, 0) and before.get("source") == "arguments"
            )
            same = _AS_GIVEN if unchecked else Radiometry(1.0, 0.0, "an earlier match")
            worry = doubt(same, np.dtype("float32"), None, stored, True)
            return _convert(cube, layers, naming, dict.fromkeys(stored, same), worry, attrs)

    radiometry = {band: resolve(layer, instrument, scale, offset) for band, layer in stored.items()}
    first = _witnesses(stored)[0]
    worry = doubt(radiometry[first], stored[first].dtype, instrument, stored, offset is not None)
    attrs |= {"band_schema": BAND_SCHEMA, "radiometry": _record(radiometry)}
    return _convert(cube, layers, naming, radiometry, worry, attrs)


_AS_GIVEN = Radiometry(1.0, 0.0, "arguments")


def select(matched: xr.Dataset, names: Sequence[str]) -> xr.Dataset:
    """A matched cube with just the bands ``names``, and its ``quality``. B08 may stand in for B8A."""
    sources = {name: name if name in matched else STAND_INS.get(name, name) for name in names}
    if missing := [name for name, source in sources.items() if source not in matched]:
        raise BandError(
            f"The model needs {', '.join(f'{name} ({BAND_WORDS[name]})' for name in missing)}, but the cube has "
            f"only {', '.join(name for name in SCHEMA if name in matched)}. Load the missing bands too or, if they "
            "are there under other names, pass bands= (--bands) or sensor= (--sensor)."
        )
    if "quality" in matched:
        sources["quality"] = "quality"
    chosen = xr.Dataset(
        {name: matched.variables[source] for name, source in sources.items()}, matched.coords, matched.attrs
    )
    if stand_ins := [f"{source} stands in for {name}" for name, source in sources.items() if source != name]:
        return chosen.assign_attrs(band_substitutions="; ".join(stand_ins))
    return chosen


def _text(bands: BandNames) -> str:
    if isinstance(bands, Mapping):
        return ",".join(f"{old}={new}" for old, new in bands.items())
    return bands if isinstance(bands, str) else ",".join(map(str, bands))


def _record(radiometry: Mapping[str, Radiometry]) -> str:
    """JSON: a number where all bands agree, and otherwise a number for each band."""
    record = {}
    for field in ("scale", "offset", "source"):
        values = {band: getattr(each, field) for band, each in radiometry.items()}
        record[field] = values if len(set(values.values())) > 1 else values.popitem()[1]
    return json.dumps(record)


def _witnesses(bands: Mapping[str, Any]) -> list[str]:
    """The bands that reveal fill and wrong radiometry. Models read these anyway, so they cost no reading."""
    shared = [band if band in bands else STAND_INS.get(band) for band in SHARED_BANDS]
    found = [band for band in shared if band is not None and band in bands]
    return found if len(found) >= 3 else list(bands)


def _nodata(layer: xr.Variable) -> tuple[float, ...]:
    declared = [value for key in _FILL_ATTRS for value in np.ravel(layer.attrs.get(key, [])).tolist()]
    return tuple(
        sorted({value for value in declared if isinstance(value, int | float) and np.isfinite(value)})
    )


def _convert(
    cube: xr.Dataset,
    layers: Sequence[xr.Variable],
    naming: Naming,
    radiometry: Mapping[str, Radiometry],
    worry: Doubt | None,
    attrs: Mapping[Any, Any],
    counts: Radiometry | None = None,
) -> xr.Dataset:
    stored = {band: layers[i] for band, i in naming.bands.items()}
    witnesses = _witnesses(stored)
    nodata = {band: _nodata(layer) for band, layer in stored.items()}
    if naming.mask:
        stored["quality"] = layers[naming.mask[0]]
    sizes = {
        dim: cube.sizes[dim] for dim in ("time", "y", "x") if any(dim in v.dims for v in stored.values())
    }
    arrays = _on_common_blocks(stored, sizes, whole_cells=worry is not None)
    if counts:
        rescale = partial(pixels.rescale_counts, radiometry=counts)
        arrays |= {
            b: _blockwise(rescale, "float32", arrays[b], *(arrays[w] for w in witnesses))
            for b in naming.bands
        }

    survey = partial(
        pixels.survey, nodata=tuple(nodata[w] for w in witnesses), doubt=worry, shape=(sizes["y"], sizes["x"])
    )
    fill = _blockwise(survey, "bool", *(arrays[w] for w in witnesses))
    encoding = {"grid_mapping": "spatial_ref"} if "spatial_ref" in cube.coords else {}
    variables = {}
    for band in naming.bands:
        convert = partial(pixels.reflectance, radiometry=radiometry[band], nodata=nodata[band])
        values = _blockwise(convert, "float32", arrays[band], fill)
        variables[band] = xr.Variable(
            list(sizes), values, {"long_name": f"{BAND_WORDS[band]} reflectance", "units": "1"}, encoding
        )
    if naming.mask:
        scheme = (
            "DEA_FMASK"
            if naming.mask[1] == "HLS_FMASK" and nodata[witnesses[0]] == (-999,)
            else naming.mask[1]
        )
        decode = partial(pixels.quality, scheme=scheme, radiometry=counts or radiometry[witnesses[0]])
        variables["quality"] = xr.Variable(
            list(sizes), _blockwise(decode, "uint8", arrays["quality"]), LAYERS["quality"].attrs, encoding
        )
    return xr.Dataset(variables, grid_coords(cube), attrs)


def _on_common_blocks(
    layers: Mapping[str, xr.Variable], sizes: Mapping[str, int], whole_cells: bool
) -> dict[str, Any]:
    """The layers' arrays, of one shape: all in memory, or all lazy with the same chunks."""
    if not all(layer._in_memory for layer in layers.values()):
        chunks: dict[Any, Any] = {dim: 1 if dim == "time" else CHUNK for dim in sizes}
        chunks |= next((layer.chunksizes for layer in layers.values() if layer.chunks), {})
        if whole_cells:
            chunks |= {dim: _snapped(chunks[dim]) for dim in "yx" if isinstance(chunks[dim], tuple)}
        layers = {
            name: layer.chunk({dim: chunks[dim] for dim in layer.dims}) for name, layer in layers.items()
        }
        return {
            n: v.data if v.ndim == len(sizes) else v.set_dims(sizes).chunk(chunks).data
            for n, v in layers.items()
        }
    return {name: layer.set_dims(sizes).data for name, layer in layers.items()}


def _snapped(chunks: tuple[int, ...]) -> tuple[int, ...]:
    """The nearest chunks that cut between cells."""
    size = sum(chunks)
    cuts = {min(round(cut / pixels.CELL) * pixels.CELL, size) for cut in np.cumsum(chunks[:-1]).tolist()}
    return tuple(np.diff(sorted({0, size, *cuts})).tolist())


def _blockwise(function: Callable[..., np.ndarray], dtype: str, *arrays: Any) -> Any:
    if isinstance(arrays[0], np.ndarray):
        return function(*arrays)
    return arrays[0].map_blocks(function, *arrays[1:], meta=np.empty((0,) * arrays[0].ndim, dtype))
