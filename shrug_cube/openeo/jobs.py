"""Job options, and a connection that sends them with every batch job."""

from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from shrug_cube.errors import InputError
from shrug_cube.model.model import Model

if TYPE_CHECKING:
    from openeo import BatchJob, Connection

    from shrug_cube.operators.scoring import AnyModel

ARCHIVES = "udf-dependency-archives"
FOLDER = "shrug_cube_archive"
"""Where the UDF looks for the unpacked archive."""

# Megabytes of address space, which is what the back end limits. benchmarks/udf.py measures them.
_LEAST, _BASE, _PER_MODEL_MB = 1800, 1200, 5


def job_options(model: "AnyModel", archive_url: str | None = None) -> dict[str, Any]:
    """The options of a batch job that runs ``model`` from the archive at ``archive_url``."""
    megabytes = len(Model.load(model).content) // 2**20
    options: dict[str, Any] = {
        "python-memory": f"{max(_LEAST, _BASE + _PER_MODEL_MB * megabytes)}m",
        "executor-memory": "2G",
    }
    if archive_url is not None:
        address = urlsplit(str(archive_url).strip())
        if not address.netloc:
            raise InputError(
                "archive_url (--archive-url) must be a URL that the back end can download, not a file of "
                "yours. Upload the archive, and give its https:// address."
            )
        options[ARCHIVES] = [address._replace(fragment=FOLDER).geturl()]
    return options


class ConnectionWithOptions:
    """A connection whose batch jobs get ``options``. Cubes pass it on to those made from them."""

    def __init__(self, connection: "Connection", options: dict[str, Any]) -> None:
        self._connection, self._options = connection, options

    def create_job(self, *args: Any, job_options: dict[str, Any] | None = None, **more: Any) -> "BatchJob":
        """The caller's options win key by key, but archives add up."""
        additional = dict(more.pop("additional", None) or {})
        given = additional.pop("job_options", {}) | (job_options or {})
        options = self._options | given
        if ARCHIVES not in options:
            raise InputError(
                "The back end needs shrug-cube's archive. Build it with `shrug-cube openeo`, upload it, and "
                "pass its address to sc.openeo.score as archive_url=. If its workers have shrug-cube "
                f"installed, pass job_options={{{ARCHIVES!r}: []}} here."
            )
        if not any(url.endswith(f"#{FOLDER}") for url in options[ARCHIVES]):
            options[ARCHIVES] = [*options[ARCHIVES], *self._options.get(ARCHIVES, ())]
        return self._connection.create_job(*args, job_options=options, additional=additional, **more)

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_connection"), name)

    # The client refuses to mix cubes of different connections.
    def __eq__(self, other: object) -> bool:
        return other == self._connection

    def __hash__(self) -> int:
        return hash(self._connection)
