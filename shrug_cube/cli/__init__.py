"""The ``shrug-cube`` command. Each subcommand is a module with ``configure(parser)`` and ``run(args)``."""

import argparse
import gc
import sys
import threading
from collections.abc import Sequence
from importlib import import_module

from tqdm import tqdm

from shrug_cube import __version__
from shrug_cube.errors import ShrugError

COMMANDS = {
    "demo": "score a simulated landscape, to see what a result looks like",
    "score": "map an event in files, or in a catalogue's scenes of a place and date",
    "report": "write the dashboard of a saved result or evaluation",
    "models": "list the built-in models, or describe one",
    "fit": "fit a model to your own labels",
    "evaluate": "measure models against labels",
    "explain": "rank the attributes that go with failure or unfamiliarity",
    "openeo": "build the archive and process for an openEO back end",
}


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status."""
    words = list(sys.argv[1:] if argv is None else argv)
    parser = argparse.ArgumentParser(
        prog="shrug-cube", description="Maps that say, tile by tile, whether to trust them."
    )
    parser.add_argument("--version", action="version", version=f"shrug-cube {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    try:
        for name, summary in COMMANDS.items():
            subparser = commands.add_parser(name, help=summary, description=summary)
            if words[:1] == [name]:
                command = import_module(f"shrug_cube.cli.{name}")
                command.configure(subparser)
        args = parser.parse_args(words)
        command.run(args)
    except (ShrugError, OSError) as error:
        print(f"shrug-cube: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("shrug-cube: interrupted", file=sys.stderr)
        return 130
    return 0


def program() -> int:
    """``main`` as a process of its own. Imports make many objects and no garbage, so collect rarely."""
    gc.set_threshold(100_000)
    tqdm.set_lock(threading.RLock())  # Its own lock would start a process, to watch a semaphore.
    status = main()
    gc.freeze()
    return status
