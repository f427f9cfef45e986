"""``shrug-cube score``: files or a catalogue in, a saved result and a summary out."""

import argparse
from collections.abc import Iterator
from contextlib import contextmanager

import dask
import dask.threaded
from dask.system import CPU_COUNT

from shrug_cube.cli import catalogue, inputs
from shrug_cube.cli.summary import print_summary
from shrug_cube.core.risk_control import MAX_RISK
from shrug_cube.errors import InputError
from shrug_cube.model.model import Model
from shrug_cube.operators.scoring import score
from shrug_cube.outputs.storage.products import REPORT
from shrug_cube.outputs.storage.reopen import open_result
from shrug_cube.outputs.storage.saving import save

PATIENCE = 15
"""Seconds to wait for a scheduler to answer."""

_READERS = 2
"""Threads beyond the cores, for a job that waits on a catalogue's servers."""


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--model", required=True, metavar="NAME|FILE", help="burn-scar, water, or a model file")
    add("--out", required=True, metavar="DIR", help="a folder, or a path that ends in .zarr or .nc")
    inputs.configure(parser)
    catalogue.configure(parser)

    add = parser.add_argument_group("result").add_argument
    add(
        "--max-risk",
        type=float,
        default=MAX_RISK,
        metavar="X",
        help="the failure rate allowed among accepted tiles (%(default)s)",
    )
    add("--layers", metavar="NAME,...", help="keep only these layers")
    add("--exclude", metavar="FILE", help="permanent water or an old perimeter, as polygons or a raster")
    add("--zones", metavar="FILE", help="polygons to give areas for")
    add("--min-area", type=float, default=0, metavar="HA", help="give no polygon to a smaller event")
    add("--overwrite", action="store_true", help="replace an earlier result; other files stay")

    add = parser.add_argument_group("where it runs").add_argument
    add("--device", default="cpu", help="cpu, or cuda with the train extra")
    add("--scheduler", metavar="ADDRESS", help="a dask.distributed scheduler, such as tcp://10.0.0.5:8786")


def run(args: argparse.Namespace) -> None:
    model = Model.load(args.model)
    with _scheduler(args.scheduler, readers=0 if args.sources else _READERS):
        cube, before = inputs.cubes(args, model)
        result = score(
            cube,
            model,
            layers=args.layers,
            max_risk=args.max_risk,
            before=before,
            exclude=args.exclude,
            device=args.device,
        )
        if args.scheduler is None:
            model.runtime(args.device)  # Any download of weights comes before the progress bar.
        out = save(
            result,
            args.out,
            zones=args.zones,
            min_area=args.min_area,
            overwrite=args.overwrite,
            progress=True,
        )
        print_summary(open_result(out), out)
    print(f"Saved to {out}" + (f". Open {out / REPORT}" if (out / REPORT).is_file() else ""))


@contextmanager
def _scheduler(address: str | None, readers: int) -> Iterator[None]:
    if address is None:
        threads = dask.config.get("num_workers", CPU_COUNT + readers)
        # Left unsaid, or given by name, the first two make dask import distributed to look for a client.
        with dask.config.set(
            {"scheduler": dask.threaded.get, "array.rechunk.method": "tasks", "num_workers": threads}
        ):
            yield
        return

    from distributed import Client

    try:
        client = Client(address, timeout=PATIENCE)
    except (OSError, ValueError) as error:
        raise InputError(
            f"Cannot reach a dask scheduler at {address} ({error}). Start one with `dask scheduler`, "
            "or leave --scheduler out."
        ) from error
    with client:
        if not client.nthreads():
            print(f"Waiting for a worker to join {address}.", flush=True)
        yield
