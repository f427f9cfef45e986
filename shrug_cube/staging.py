"""Outputs appear whole or not at all: they are written out of sight, then renamed into place."""

import errno
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from shrug_cube.errors import OutputError

UNFINISHED = ".unfinished"
"""The suffix of anything that is still being written."""


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turn a failure to write ``path`` into an error that says what to do."""
    try:
        yield
    except OSError as error:
        full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        remedy = (
            "Free some space, or write to another disk." if full else "Choose a place that you can write to."
        )
        raise OutputError(f"Cannot write {path}: {error.strerror or error}. {remedy}") from error


@contextmanager
def whole_file(path: str | os.PathLike[str]) -> Iterator[Path]:
    """A temporary path, with the same suffix, that replaces ``path`` if the block succeeds."""
    path = Path(path).expanduser()
    temporary = path.with_name(f".{path.stem}.{os.getpid()}{UNFINISHED}{path.suffix}")
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield temporary
            temporary.replace(path)
        finally:
            temporary.unlink(missing_ok=True)


def remove(paths: Iterable[Path]) -> None:
    """Delete files and folders. A link goes, and what it points to stays."""
    for path in paths:
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)


@contextmanager
def workshop(root: Path, job: str, target: Path) -> Iterator[Path]:
    """A private folder under ``root`` in which to prepare ``target``.

    What ``job`` finished there outlasts a failure or a kill, and is there again for the same job.
    Whatever ends in ``UNFINISHED`` does not. Success removes ``root``.
    """
    from filelock import FileLock, Timeout

    folder = root / job
    created = [path for path in (root, *root.parents) if not os.path.lexists(path)]
    lock = FileLock(root / "lock", blocking=False)
    with writing(target):
        root.mkdir(parents=True, exist_ok=True)
        try:
            lock.acquire()
        except Timeout:
            raise OutputError(
                f"Another process is writing {target}. Wait for it, or write elsewhere."
            ) from None
    try:
        with writing(target):
            remove(root.glob(f"*/*{UNFINISHED}"))
            folder.mkdir(exist_ok=True)
        yield folder
        remove(path for path in root.iterdir() if path.is_dir())
    finally:
        remove(folder.glob(f"*{UNFINISHED}"))
        lock.release()
        with suppress(OSError):  # Each of these stops at a folder that holds something.
            if folder.exists():
                folder.rmdir()
            (root / "lock").unlink(missing_ok=True)
            for path in dict.fromkeys([root, *created]):
                path.rmdir()
