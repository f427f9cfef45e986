"""Before and after: the bands that one job returns for both times, and the ``change`` made from them.

A tile's change depends on its neighbours' maps, which a UDF does not see. So the back end scores both
times, and they are compared on opening, by the code that compares local results.
"""

from collections.abc import Callable, Sequence

import xarray as xr

from shrug_cube.core.layers import CHANGE_LAYERS, LAYERS
from shrug_cube.errors import InputError, OutputError
from shrug_cube.model.model import Model

BEFORE = "before_"
COMPARED = ("mask", "quality", "probability", "decision", "reason", "risk")
"""The layers that a comparison reads."""

SPECTRA = {"red": ("B04",), "nir": ("B8A", "B08"), "swir2": ("B12",)}
"""Reflectance that the UDF can hand on, for burn severity and unflagged shadow, and the bands that give it."""

CARRIED = frozenset([*SPECTRA, *(BEFORE + name for name in (*COMPARED, *SPECTRA))])
"""The bands of a download that are not layers of a result."""


def spectra_of(model: Model) -> dict[str, str]:
    """The model's band for each of ``SPECTRA``, or nothing if it lacks one."""
    found = {role: band for role, bands in SPECTRA.items() for band in bands[::-1] if band in model.bands}
    return found if len(found) == len(SPECTRA) else {}


def bands_for_comparison(layers: Sequence[str], model: Model) -> tuple[list[str], list[str]]:
    """What the UDF must return after and before the event, for a result with ``layers``."""
    needed = [*COMPARED, *spectra_of(model)]
    return list(dict.fromkeys([*(name for name in layers if name not in CHANGE_LAYERS), *needed])), needed


def is_pair(download: xr.Dataset) -> bool:
    return f"{BEFORE}mask" in download


def before_and_after(download: xr.Dataset, restore: Callable[[xr.Dataset], xr.Dataset]) -> xr.Dataset:
    """The result with ``change``. ``restore`` gives float layers their types and attributes back."""
    from shrug_cube.operators.change import compare

    (after, after_cube), (before, before_cube) = (_period(download, prefix) for prefix in ("", BEFORE))
    after, before = restore(after), restore(before)
    if "event" not in after.attrs:
        raise InputError(
            "This download holds the times before and after an event, and how they are compared depends on "
            "the event. Pass the model that the job ran: sc.open_result(path, model='burn-scar')."
        )
    return compare(after, before, after_cube=after_cube, before_cube=before_cube)


def _period(download: xr.Dataset, prefix: str) -> tuple[xr.Dataset, xr.Dataset]:
    """The layers and the reflectance of one of the two times, on its own dates."""
    quality = download.get(f"{prefix}quality")
    if quality is None or not (scored := quality.notnull().any(["y", "x"]).values).any():
        raise OutputError(
            f"The download holds nothing from {'before' if prefix else 'after'} the event. Keep all of the "
            "job's bands and files together, and check that both ranges of dates have scenes."
        )
    if "time" in download.dims:
        download = download.isel(time=scored)
    layers = {name: download[prefix + name] for name in LAYERS if prefix + name in download}
    bands = {
        names[0]: download[prefix + role] for role, names in SPECTRA.items() if prefix + role in download
    }
    return xr.Dataset(layers), xr.Dataset(bands)
