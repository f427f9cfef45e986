"""``shrug-cube openeo``: the archive and the user-defined process for an openEO back end."""

import argparse
import json
from pathlib import Path

from shrug_cube.errors import OutputError
from shrug_cube.model.model import Model
from shrug_cube.openeo.archive import build_archive
from shrug_cube.openeo.process import build_process
from shrug_cube.staging import whole_file


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--model", required=True, metavar="NAME|FILE", help="burn-scar, water, or a model file")
    add(
        "--out",
        required=True,
        metavar="DIR",
        help="the folder for the archive (.zip) and the process (.json)",
    )
    add("--archive-url", metavar="URL", help="where you will put the archive, for the process's job options")
    add("--layers", metavar="NAME,...", help="the process returns only these layers")
    add("--resolution", type=float, metavar="METRES", help="the process's pixel size; 20 by default")
    add("--overwrite", action="store_true", help="replace an earlier archive and process")


def run(args: argparse.Namespace) -> None:
    model = Model.load(args.model)
    process = build_process(model, args.archive_url, layers=args.layers, resolution=args.resolution)
    archive, definition = (Path(args.out).expanduser() / (process["id"] + end) for end in (".zip", ".json"))
    for path in (archive, definition):
        if path.exists() and not args.overwrite:
            raise OutputError(f"{path} exists. Pass --overwrite, or choose another --out.")
    build_archive(model, archive)
    with whole_file(definition) as draft:
        draft.write_text(json.dumps(process, indent=2) + "\n", encoding="utf-8")
    print(f"Archive: {archive} ({archive.stat().st_size / 1e6:.0f} MB)")
    print(f"Process: {definition}")
    print("Upload the archive to where the back end can download it, and pass that address as archive_url=.")
    if args.archive_url is None:
        print("The process names no archive yet. To share it, run this again with --archive-url.")
