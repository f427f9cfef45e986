"""Where a result may go, and how it takes its place there without harm to other work."""

import os
from collections.abc import Collection
from pathlib import Path

from shrug_cube.errors import OutputError
from shrug_cube.outputs.storage import catalogue, manifest, stores
from shrug_cube.staging import UNFINISHED

FOLDER_WORKSHOP = f".shrug-cube{UNFINISHED}"

_ASK = "Write elsewhere, or replace it with --overwrite (overwrite=True)."


def store_is_done(path: Path, job: str, overwrite: bool) -> bool:
    """Whether ``path`` already holds this job's result. Raises if it holds something that must stay."""
    if not os.path.lexists(path):
        return False
    if path.is_dir() and not any((path / name).exists() for name in (".zgroup", "zarr.json")):
        if any(path.iterdir()):
            raise OutputError(f"{path} is a folder of other files, which is never replaced. Write elsewhere.")
        return False
    if overwrite:
        return False
    try:
        with stores.open_store(path) as stored:
            if stored.attrs.get(stores.JOB_ATTR) == job:
                return True
    except OutputError:
        pass
    raise OutputError(f"{path} already exists, and is not this result. {_ASK}")


def folder_is_done(path: Path, entries: Collection[str], job: str, overwrite: bool) -> bool:
    """Whether ``path`` already holds this job's result. Raises if ``entries`` would replace what must stay."""
    if os.path.lexists(path) and not path.is_dir():
        raise OutputError(f"{path} is a file. Name a folder, or a path that ends in .zarr or .nc.")
    earlier = _earlier(path)
    if earlier and not overwrite:
        finished = (path / catalogue.NAME).exists()
        if earlier.job != job:
            raise OutputError(f"{path} holds a result of another input, model or setting. {_ASK}")
        if finished and not all((path / name).exists() for name in earlier.entries):
            raise OutputError(f"{path} holds this result, but some of its files are gone. {_ASK}")
        if finished:
            return True
    for name in entries:
        if os.path.lexists(path / name) and not (earlier and name in earlier.entries):
            if (path / name).is_dir():
                raise OutputError(
                    f"{path / name} is in the way, and is no result's folder. Move it, or write elsewhere."
                )
            if not overwrite:
                raise OutputError(f"{path / name} already exists. {_ASK}")
    return False


def publish_folder(parts: Collection[Path], path: Path, bin: Path) -> None:
    """Move ``parts`` into ``path``, and the result that was there into ``bin``.

    The catalogue goes first and comes last, so a folder that has one is whole. The manifest goes last and
    comes first, so after a kill it still says which entries are ours.
    """
    rank = {manifest.NAME: 0, catalogue.NAME: 2}
    earlier = _earlier(path)
    names = {part.name for part in parts} | set(earlier.entries if earlier else ())
    for name in sorted(names & {each.name for each in path.iterdir()}, key=lambda name: -rank.get(name, 1)):
        (path / name).rename(bin / name)
    for part in sorted(parts, key=lambda part: rank.get(part.name, 1)):
        part.rename(path / part.name)


def publish_store(store: Path, path: Path, bin: Path) -> None:
    """Move ``store`` to ``path``. A folder cannot replace another in one step, as a file can."""
    if os.path.lexists(path) and (store.is_dir() or path.is_dir()):
        path.rename(bin / path.name)
    store.replace(path)


def _earlier(path: Path) -> manifest.Manifest | None:
    try:
        return manifest.Manifest.read(path)
    except OutputError:
        return None
