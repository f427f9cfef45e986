"""``match``: any cube to float32 reflectance under schema names."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr

from shrug_cube.bands.conversion import Stored, convert, witnesses
from shrug_cube.bands.layout import split, standardise
from shrug_cube.bands.names import BandNames, Naming, identify, is_known, is_mask
from shrug_cube.bands.radiometry import AS_GIVEN, COUNTS, Radiometry, check_arguments, doubt, resolve
from shrug_cube.bands.schema import BAND_SCHEMA, BAND_WORDS, SCHEMA, STAND_INS
from shrug_cube.bands.sensors import SENSORS, SENTINEL_2, Sensor, find_sensor
from shrug_cube.errors import BandError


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
        bands: A name for each band, in order, with ``"_"`` for those to skip; or a mapping from the cube's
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
    instrument = find_sensor(sensor) if sensor else None
    cube = standardise(cube)
    labels, layers = split(cube)
    matched = cube.attrs.get("band_schema") == BAND_SCHEMA and any(label in SCHEMA for label in labels)
    attrs = {k: v for k, v in cube.attrs.items() if matched and isinstance(v, str | int | float | np.number)}

    if (
        matched
        and _still_named(labels, instrument)
        and (bands is None or attrs.get("band_names") == _text(bands))
    ):
        naming = identify(labels, None, SENTINEL_2)
        instrument = instrument or SENSORS.get(str(attrs.get("sensor")))
    else:
        naming = identify(
            labels, bands, instrument, ordered=len(labels) > sum(v.ndim > 1 for v in cube.data_vars.values())
        )
        instrument = naming.sensor
        attrs |= naming_attrs(naming, bands)

    stored = Stored.pick(cube, dict(enumerate(layers)), naming)
    if matched and all(layer.dtype.kind == "f" for layer in stored.bands.values()):
        return _rematch(stored, instrument, scale, offset, attrs)
    return to_reflectance(stored, instrument, scale, offset, attrs)


def select(matched: xr.Dataset, names: Sequence[str]) -> xr.Dataset:
    """A matched cube with just the bands ``names``, and its ``quality``. B08 may stand in for B8A."""
    sources = {name: name if name in matched else STAND_INS.get(name, name) for name in names}
    if missing := [name for name, source in sources.items() if source not in matched]:
        raise BandError(
            f"The model needs {', '.join(f'{name} ({BAND_WORDS[name]})' for name in missing)}, but the "
            f"cube has only {', '.join(name for name in SCHEMA if name in matched)}. Load the missing bands "
            "too or, if they are there under other names, pass bands= (--bands) or sensor= (--sensor)."
        )
    if "quality" in matched:
        sources["quality"] = "quality"
    chosen = xr.Dataset(
        {name: matched.variables[source] for name, source in sources.items()}, matched.coords, matched.attrs
    )
    if stand_ins := [f"{source} stands in for {name}" for name, source in sources.items() if source != name]:
        return chosen.assign_attrs(band_substitutions="; ".join(stand_ins))
    return chosen


def naming_attrs(naming: Naming, bands: BandNames | None) -> dict[str, str]:
    """The attributes that record how bands got their names."""
    attrs = {"sensor": naming.sensor.name if naming.sensor else "unknown"}
    return attrs if bands is None else attrs | {"band_names": _text(bands)}


def to_reflectance(
    stored: Stored, sensor: Sensor | None, scale: float | None, offset: float | None, attrs: Mapping[Any, Any]
) -> xr.Dataset:
    """The matched cube of bands that have been named but not yet scaled."""
    radiometry = {band: resolve(layer, sensor, scale, offset) for band, layer in stored.bands.items()}
    first = witnesses(stored.bands)[0]
    worry = doubt(
        radiometry[first], stored.bands[first].dtype, sensor, offset is None and "B12" in radiometry
    )
    attrs = {**attrs, "band_schema": BAND_SCHEMA, "radiometry": _record(radiometry)}
    return convert(stored, radiometry, worry).assign_attrs(attrs)


def _rematch(
    stored: Stored, sensor: Sensor | None, scale: float | None, offset: float | None, attrs: Mapping[Any, Any]
) -> xr.Dataset:
    """Match floats that claim to be matched. Attributes outlive arithmetic, so the claim is checked."""
    record = json.loads(attrs.get("radiometry", "{}"))
    earlier = Radiometry(record.get("scale"), record.get("offset"), record.get("source"))
    if scale is not None and scale < COUNTS:
        if offset is None and (scale, 0) == (earlier.scale, earlier.offset):
            offset = 0
        counts = resolve(next(iter(stored.bands.values())), sensor, scale, offset)
        return convert(stored, dict.fromkeys(stored.bands, AS_GIVEN), None, counts).assign_attrs(attrs)
    if scale == 1 and not offset:
        same = AS_GIVEN
    elif scale in (None, earlier.scale) and offset in (None, earlier.offset):
        same = AS_GIVEN if earlier == AS_GIVEN else Radiometry(1, 0, "earlier match")
    else:
        return to_reflectance(stored, sensor, scale, offset, attrs)
    worry = doubt(same, np.dtype("float32"), sensor, False)
    return convert(stored, dict.fromkeys(stored.bands, same), worry).assign_attrs(attrs)


def _still_named(labels: Sequence[Any], sensor: Sensor | None) -> bool:
    """Whether a matched cube's bands have not been renamed since, as to Landsat's numbers."""
    names = {label for label in labels if is_known(label) and not is_mask(label)}
    lacks_red_edge = sensor is not None and "B05" not in sensor.bands.values()
    return names <= set(SCHEMA) and not (lacks_red_edge and "B05" in names)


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
