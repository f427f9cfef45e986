"""How the UDF finds the model that its context names."""

import os
from functools import lru_cache
from pathlib import Path

from shrug_cube.errors import ModelError
from shrug_cube.model.model import Model

ARCHIVED = Path(__file__).with_name("archived")
"""In an archive, this holds the self-contained model, named by the checksum of the one it was made from."""

_offered: dict[tuple[str, str | None], Model] = {}


def offer(model: Model, source: object) -> str:
    """Let UDFs in this process use ``model``, which may be in no file. Returns its path, or else its name."""
    path = Path(source).expanduser() if isinstance(source, str | os.PathLike) else None
    name = str(path.resolve()) if path and path.is_file() else model.name
    _offered[name, model.checksum] = model
    return name


@lru_cache(maxsize=4)
def find(name: str, checksum: str | None) -> Model:
    """The model, opened once in each process."""
    if (name, checksum) in _offered:
        return _offered[name, checksum]
    remedy = (
        "Build an archive of the job's model with `shrug-cube openeo --model`, and pass it as archive_url=."
    )
    path = next(ARCHIVED.glob("*.shrug"), None)
    try:
        model = Model.load(path or name)
    except ModelError as error:
        raise ModelError(f"The worker cannot open the model. {error} {remedy}") from error
    found = path.stem if path else model.checksum
    if (found != checksum) if checksum else (path and name != model.name):
        raise ModelError(
            f"The job asks for the model {name!r} ({(checksum or 'any version')[:12]}), but the worker has "
            f"{model.name!r} ({found[:12]}). {remedy}"
        )
    return model
