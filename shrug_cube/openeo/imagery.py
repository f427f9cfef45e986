"""What a ``DataCube`` holds, as far as its graph and metadata tell."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

if TYPE_CHECKING:
    from openeo import DataCube


@dataclass(frozen=True)
class Collection:
    """A collection whose numbers are known. ``resolution`` is that of its shortwave infrared, in metres."""

    bands: tuple[str, ...]
    sensor: str
    scale: float
    offset: float
    resolution: int


COLLECTIONS = {
    "SENTINEL2_L2A": Collection(
        ("B01", "B02", "B03", "B04", "B05", "B06", "B07", "B08", "B8A", "B09", "B11", "B12", "SCL"),
        sensor="sentinel-2",
        scale=1e-4,
        offset=0,  # The back end has already removed the +1000.
        resolution=20,
    )
}
"""As the Copernicus Data Space serves them."""

# Another provider may give the same id to other numbers. A driver on one's own machine is taken at its word.
_HOSTS = (".dataspace.copernicus.eu", ".localhost", ".127.0.0.1", ".test")

_SELECTING = ("filter_", "mask", "resample_spatial", "resample_cube_spatial")
_REDUCING = ("reduce_dimension", "aggregate_temporal", "aggregate_temporal_period")
_AVERAGES = {"first", "last", "max", "mean", "median", "min"}


@dataclass(frozen=True)
class Imagery:
    """``known`` is the collection, if the cube still holds its numbers. A ``composite`` mixes dates."""

    labels: list[str]
    known: Collection | None
    resampled: bool
    composite: bool
    dates: tuple[str | None, str | None]  # the first, and the first left out

    @classmethod
    def of(cls, cube: "DataCube") -> "Imagery":
        steps = [cube.result_node()]
        while isinstance(data := steps[-1].arguments.get("data"), dict) and "from_node" in data:
            steps.append(data["from_node"])
        *later, load = steps
        known = (
            COLLECTIONS.get(str(load.arguments.get("id"))) if load.process_id == "load_collection" else None
        )
        if cube.metadata and cube.metadata.has_band_dimension():
            labels = cube.metadata.band_names
        else:
            chosen = (step.arguments.get("bands") for step in steps)
            labels = next(
                (bands for bands in chosen if isinstance(bands, list)), list(known.bands) if known else []
            )
        extents = (
            step.arguments.get("extent" if step.process_id == "filter_temporal" else "temporal_extent")
            for step in steps
        )
        extent = next((each for each in extents if isinstance(each, list | tuple)), (None, None))
        start, end = (date if isinstance(date, str) else None for date in extent)
        host = urlsplit(getattr(cube.connection, "root_url", "//localhost")).hostname
        trusted = f".{host}".endswith(_HOSTS) and all(map(_keeps_units, later))
        return cls(
            [str(label) for label in labels if label != "spatial_ref"],  # Local files list it as a band.
            known if trusted else None,
            resampled=any(step.process_id.startswith("resample_") for step in later),
            composite=any(_reducers(step) - {"first", "last"} for step in later),
            dates=(start, end),
        )


def described(cube: "DataCube", labels: Sequence[str]) -> "DataCube":
    """The cube with metadata, which the client lacks for some sources. Dimensions then have the usual names."""
    from openeo import DataCube
    from openeo.metadata import CollectionMetadata

    if cube.metadata and cube.metadata.has_band_dimension():
        return cube
    kinds = {"x": "spatial", "y": "spatial", "t": "temporal"}
    dimensions = {name: {"type": kind} for name, kind in kinds.items()}
    spec = {"cube:dimensions": dimensions | {"bands": {"type": "bands", "values": labels}}}
    return DataCube(cube.result_node(), connection=cube.connection, metadata=CollectionMetadata(spec))


def _reducers(step: Any) -> set[str]:
    """The processes with which a step combines dates."""
    if step.process_id not in _REDUCING:
        return set()
    return {node["process_id"] for node in step.arguments["reducer"]["process_graph"].flat_graph().values()}


def _keeps_units(step: Any) -> bool:
    reducers = _reducers(step)
    return reducers <= _AVERAGES if reducers else step.process_id.startswith(_SELECTING)
