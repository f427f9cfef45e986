"""Published encoder weights: from a folder that the user names, or downloaded once."""

import hashlib
import os
from dataclasses import dataclass
from pathlib import Path

from shrug_cube.errors import ModelError

WEIGHTS_VARIABLE = "SHRUG_CUBE_WEIGHTS"


@dataclass(frozen=True)
class HubFile:
    """A file on the Hugging Face Hub. With a checksum, nothing else is accepted in its place."""

    repo: str
    filename: str
    revision: str = "main"
    sha256: str | None = None

    @property
    def url(self) -> str:
        return f"https://huggingface.co/{self.repo}/resolve/{self.revision}/{self.filename}"

    def fetch(self, folder: str | os.PathLike[str] | None = None) -> Path:
        """The file's checked local path. With ``folder`` or SHRUG_CUBE_WEIGHTS, nothing is downloaded."""
        folder = folder or os.environ.get(WEIGHTS_VARIABLE)
        path = self._find(Path(folder).expanduser()) if folder else self._download()
        if self.sha256 and checksum(path) != self.sha256:
            raise ModelError(
                f"{path.resolve()} does not have the checksum of the {self.repo} weights: it is damaged or "
                f"another file. Delete it, and download it again from {self.url}"
            )
        return path

    def _find(self, folder: Path) -> Path:
        for path in (folder / self.repo / self.filename, folder / self.filename):
            if path.is_file():
                return path
        raise ModelError(f"The weights folder {folder} holds no {self.filename}. Put {self.url} there.")

    def _download(self) -> Path:
        from huggingface_hub import hf_hub_download, try_to_load_from_cache

        # Looking first spares every later start an HTTP client.
        if isinstance(
            cached := try_to_load_from_cache(self.repo, self.filename, revision=self.revision), str
        ):
            return Path(cached)
        try:
            return Path(hf_hub_download(self.repo, self.filename, revision=self.revision))
        except Exception as error:  # The hub's client lets its HTTP library's errors through.
            cause = error.strerror if isinstance(error, OSError) and error.strerror else type(error).__name__
            raise ModelError(
                f"The encoder weights {self.repo} could not be downloaded ({cause}). Check the network and that "
                f"the cache (HF_HOME) is writable, or fetch {self.url} elsewhere, put it in a folder and name that "
                f"folder in {WEIGHTS_VARIABLE}."
            ) from error


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
