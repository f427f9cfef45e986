"""The options of ``shrug-cube score`` that name imagery, and the cubes that they give."""

import argparse
from collections.abc import Sequence
from pathlib import Path

import pandas as pd
import xarray as xr

from shrug_cube.cli import catalogue
from shrug_cube.errors import InputError
from shrug_cube.grids.axes import dates_of
from shrug_cube.model.model import Model
from shrug_cube.sources.dates import parse_range
from shrug_cube.sources.loading import load

_FILES_ONLY = ("bands", "sensor", "date")
_SEARCH_ONLY = ("catalog", "collection", "max_cloud")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "sources",
        nargs="*",
        metavar="SOURCE",
        help="GeoTIFF, NetCDF, Zarr, product folders or STAC items; without any, a catalogue is searched",
    )
    add = parser.add_argument_group("imagery").add_argument
    add("--bands", metavar="B02,B03,...", help="the bands in file order, where the files do not name them")
    add("--sensor", metavar="NAME", help="whose band numbers they are, such as landsat-8 or sentinel-2")
    add("--scale", type=float, metavar="X", help="reflectance = value * scale + offset")
    add(
        "--offset",
        type=float,
        metavar="X",
        help="-0.1 for Sentinel-2 counts that hold the +1000, otherwise 0",
    )
    add("--date", metavar="DATE", help="the date of a scene that does not give its own")
    add("--before", metavar="RANGE|FILE", help="the time before the event, to map what is new")


def cubes(args: argparse.Namespace, model: Model) -> tuple[xr.Dataset, xr.Dataset | None]:
    """The cube to score, and that of the time before, if any."""
    before_range = args.before if args.before and _is_range(args.before) else None
    before_file = None if before_range else args.before
    _refuse_unused(args, before_file)
    before = _load(args, model, [before_file], None) if before_file else None
    if not args.sources:
        cube = catalogue.cube(args, args.datetime, model.bands)
        return cube, catalogue.cube(args, before_range, model.bands) if before_range else before

    whole = _load(args, model, args.sources, args.date)
    cube = _within(whole, args.datetime, "--datetime") if args.datetime else whole
    if before_range:
        before = _within(whole, before_range, "--before")
        later = (cube["time"] > before["time"].max()).values
        if not later.any():
            raise InputError(
                f"No date to score comes after --before {before_range}. Give an earlier range, or a file."
            )
        cube = cube.isel(time=later)
    return cube, before


def _is_range(before: str) -> bool:
    """Whether ``--before`` is a range of dates. A file of that name wins."""
    if Path(before).expanduser().exists():
        return False
    try:
        parse_range(before)
    except InputError as error:
        raise InputError(
            f"--before {before} is no file that exists, and no range of dates. {error}"
        ) from error
    return True


def _refuse_unused(args: argparse.Namespace, before_file: str | None) -> None:
    if not (args.sources or args.bbox or args.aoi):
        raise InputError(
            "Name the files to score, or search a catalogue with --bbox or --aoi, and --datetime."
        )
    for name in _SEARCH_ONLY if args.sources else ("date",) if before_file else _FILES_ONLY:
        if getattr(args, name) is not None:
            needs = "a search, and files were named" if args.sources else "files, and none was named"
            raise InputError(f"--{name.replace('_', '-')} applies to {needs}. Leave it out.")


def _load(args: argparse.Namespace, model: Model, sources: Sequence[str], date: str | None) -> xr.Dataset:
    shared = ("bands", "sensor", "scale", "offset", "bbox", "aoi", "resolution", "skip_unreadable")
    options = {name: getattr(args, name) for name in shared}
    if model.manifest.unit is not None and args.scale is None:
        options |= {"scale": 1, "offset": 0}  # The model was fitted on values as they are stored.
    return load(sources[0] if len(sources) == 1 else sources, date=date, **options)


def _within(cube: xr.Dataset, text: str, option: str) -> xr.Dataset:
    """The cube on those of its dates that lie in a range."""
    dates = dates_of(cube)
    if not isinstance(dates, pd.DatetimeIndex):
        raise InputError(
            f"{option} {text} picks dates from the files, which give none. Leave it out, or name a file."
        )
    start, end = parse_range(text)
    inside = [i for i, date in enumerate(dates) if (start or date) <= date <= (end or date)]
    if not inside:
        raise InputError(
            f"{option} {text} picks dates from the files, which run from {dates.min():%Y-%m-%d} to "
            f"{dates.max():%Y-%m-%d}. Give a range that holds one."
        )
    return cube.isel(time=inside, missing_dims="ignore")
