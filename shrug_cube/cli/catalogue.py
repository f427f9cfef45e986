"""The options of ``shrug-cube score`` that search a catalogue, and the cube that they give."""

import argparse
from collections.abc import Sequence

import xarray as xr

from shrug_cube.errors import InputError, LimitError
from shrug_cube.sources.stac.providers import PROVIDERS

MAX_TILES = 50_000


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("place, time and catalogue").add_argument
    add("--bbox", nargs=4, type=float, metavar=("W", "S", "E", "N"), help="the area, in degrees")
    add("--aoi", metavar="FILE", help="the area as polygons: GeoJSON, GeoPackage, KML or (zipped) shapefile")
    add("--datetime", metavar="RANGE", help="2021-09, 2021-09-14 or 2021-09-01/2021-09-20, in UTC")
    add("--catalog", metavar="NAME|URL", help=f"{', '.join(PROVIDERS)}, a STAC API, or a STAC file")
    add("--collection", metavar="ID[,ID]", help="default: the catalogue's surface reflectance")
    add("--max-cloud", type=percent, metavar="PERCENT", help="leave out cloudier scenes")
    add("--resolution", type=float, metavar="METRES", help="default: the product's own")
    add("--max-tiles", type=int, default=MAX_TILES, metavar="N", help="refuse a larger job (%(default)s)")
    add("--skip-unreadable", action="store_true", help="leave an unreadable file out, and record that")


def percent(text: str) -> float:
    return float(text.removesuffix("%"))


def cube(args: argparse.Namespace, datetime: str | None, bands: Sequence[str]) -> xr.Dataset:
    """Search, say how large the job is, and load it lazily."""
    from shrug_cube.sources.grids import pixel_metres
    from shrug_cube.sources.stac.loading import build
    from shrug_cube.sources.stac.planning import plan
    from shrug_cube.sources.stac.search import search

    area = {"bbox": args.bbox, "aoi": args.aoi}
    if not (args.bbox or args.aoi) or not datetime:
        raise InputError("A search needs a place (--bbox or --aoi) and a time (--datetime).")
    items = search(
        datetime=datetime, max_cloud=args.max_cloud, catalog=args.catalog, collection=args.collection, **area
    )
    job = plan(
        items,
        bands=bands,
        scale=args.scale,
        offset=args.offset,
        resolution=args.resolution,
        skip_unreadable=args.skip_unreadable,
        **area,
    )
    sensors = sorted({scene.sensor for scene in job.scenes})
    print(
        f"Found {_count(job.dates, 'scene')} in {_count(len(job.scenes), 'item')} ({', '.join(sensors)}): "
        f"{job.grid.width} x {job.grid.height} pixels of {pixel_metres(job.grid):.3g} m, "
        f"{_count(job.tiles, 'tile')} in all.",
        flush=True,
    )
    if job.tiles > args.max_tiles:
        raise LimitError(
            f"The job has {job.tiles:,} tiles, and the limit is {args.max_tiles:,}. Choose a smaller area, "
            f"fewer dates or a coarser --resolution, or pass --max-tiles {job.tiles}."
        )
    return build(job)


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
