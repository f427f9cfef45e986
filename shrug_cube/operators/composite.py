"""One answer from many dates."""

import xarray as xr

from shrug_cube.core.composite import COMPOSITE_LAYERS, History, add_look, conclude
from shrug_cube.core.layers import CHANGE_LAYERS, LAYERS
from shrug_cube.core.looks import is_burn
from shrug_cube.core.signals import OOD_SIGNALS
from shrug_cube.core.tallies import Layers
from shrug_cube.operators.chunks import (
    Place,
    as_layers,
    chunked,
    days_in_order,
    fold,
    ground_of,
    map_chunks,
    need,
    unpack,
)

_CARRIED = [name for name in LAYERS | CHANGE_LAYERS if name not in OOD_SIGNALS]


def composite(result: xr.Dataset) -> xr.Dataset:
    """A lazy result without ``time``, of the event's greatest extent. Clouds are filled from other dates.

    The event is the new one where there is a ``change`` layer. Each pixel takes its layers from its best
    look, and gains ``latest`` (the latest accepted state), ``last_look`` and ``first_seen`` (as YYYYMMDD),
    ``clear_looks`` and ``sightings``. What one doubtful date shows and a better one refutes is left out.
    """
    need(result, "A composite", all_of=("mask", "decision"))
    if "clear_looks" in result and "time" not in result.dims:
        return result
    ground = ground_of(result)
    layers = chunked(result, _CARRIED, ground)
    event = result.attrs.get("event", "")
    lasting = is_burn(event) or "landslide" in event.lower()
    days = days_in_order(result)
    history = fold(add_look, ground, layers, [(index, (day, lasting)) for index, day in days])
    dtypes = {name: layer.dtype for name, layer in (layers | COMPOSITE_LAYERS).items()}
    arrays = unpack(map_chunks(_conclude, ground, history), dtypes)

    dated = [name for name in result.coords if name == "time" or "time" in result[name].dims]
    like = result.drop_vars(dated).isel(time=0, missing_dims="ignore")
    attrs = result.attrs | {"composite_dates": ", ".join(str(day) for _, day in days if day)}
    return xr.Dataset(as_layers(arrays, like), like.coords, attrs)


def _conclude(place: Place, history: History) -> Layers:
    return conclude(history, place.offsets)
