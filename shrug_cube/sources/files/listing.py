"""The files in a folder, zip or tar archive, seen alike."""

import os
import tarfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path, PurePosixPath

from shrug_cube.errors import LimitError, SourceError

MAX_FILES = 20_000
_MAX_METADATA_BYTES = 2**24
# A SAFE product keeps masks with band names in QI_DATA.
_NOT_IMAGERY = {"__MACOSX", "QI_DATA", "AUX_DATA"}


@contextmanager
def reading(name: object, *errors: type[Exception]) -> Iterator[None]:
    """Turn a failure to read into one line that names the file."""
    errors = (OSError, EOFError, *errors)
    try:
        yield
    except errors as error:
        cause: BaseException = error
        while cause.__cause__:
            cause = cause.__cause__
        detail = " ".join(str(cause).split()).rstrip(".")[:200] or type(cause).__name__
        remedy = (
            "Check its permissions."
            if isinstance(error, PermissionError)
            else "It is cut short, damaged or not imagery: download or export it again."
        )
        raise SourceError(f"Cannot read {name} ({detail}). {remedy}") from error


def stamp(path: Path) -> tuple[str, int, int]:
    """What changes when a file does."""
    status = path.stat()
    return str(path), status.st_size, status.st_mtime_ns


def is_archive(path: Path) -> bool:
    return path.name.lower().endswith((".zip", ".tar", ".tar.gz", ".tgz"))


@dataclass(frozen=True, order=True)
class File:
    """A file on disk at ``path``, or the ``member`` of the archive there."""

    path: Path
    member: str = ""

    def __str__(self) -> str:
        return str(self.location)

    @property
    def location(self) -> Path:
        """Its path, as if archives were folders."""
        return self.path / self.member

    @property
    def gdal_name(self) -> str:
        if not self.member:
            return str(self.path)
        return f"/vsi{'zip' if self._zipped else 'tar'}/{{{self.path}}}/{self.member.removeprefix('./')}"

    @property
    def _zipped(self) -> bool:
        return self.path.suffix.lower() == ".zip"

    def read_text(self) -> str:
        """The text of a metadata file."""
        with reading(self, zipfile.BadZipFile, tarfile.TarError):
            if not self.member:
                with self.path.open("rb") as stream:
                    content = stream.read(_MAX_METADATA_BYTES)
            elif self._zipped:
                with zipfile.ZipFile(self.path) as archive:
                    content = archive.open(self.member).read(_MAX_METADATA_BYTES)
            else:
                with tarfile.open(self.path) as tar:
                    member = tar.extractfile(self.member)
                    content = member.read(_MAX_METADATA_BYTES) if member else b""
        return content.decode("utf-8-sig", errors="replace")


def contents(path: Path) -> list[File]:
    """Every file in a folder or archive that may be imagery or its metadata. A Zarr store counts as one."""
    files = list(islice(_walk(path) if path.is_dir() else _members(path), MAX_FILES + 1))
    if len(files) > MAX_FILES:
        raise LimitError(
            f"{path} holds more than {MAX_FILES} files. Name the folder of one product, or its files."
        )
    return sorted(files)


def _wanted(name: str) -> bool:
    return not name.startswith(".") and name not in _NOT_IMAGERY


def _walk(top: Path) -> Iterator[File]:
    for parent, folders, names in os.walk(top):
        here = Path(parent)
        if here != top and "catalog.json" in names:  # A saved result.
            folders.clear()
            continue
        stores = [name for name in folders if name.lower().endswith(".zarr")]
        folders[:] = [name for name in folders if _wanted(name) and name not in stores]
        yield from (File(here / name) for name in names + stores if _wanted(name))


def _members(path: Path) -> Iterator[File]:
    with reading(path, zipfile.BadZipFile, tarfile.TarError):
        if path.suffix.lower() == ".zip":
            with zipfile.ZipFile(path) as archive:
                names = [entry.filename for entry in archive.infolist() if not entry.is_dir()]
        else:
            with tarfile.open(path) as tar:
                names = [entry.name for entry in tar if entry.isfile()]
    return (File(path, name) for name in names if all(map(_wanted, PurePosixPath(name.lstrip("/")).parts)))
