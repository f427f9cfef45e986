"""``sc.openeo.score``: the process graph around the UDF."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr

from shrug_cube.bands.matching import select
from shrug_cube.bands.names import BandNames, identify
from shrug_cube.bands.radiometry import Radiometry, check_arguments, resolve
from shrug_cube.bands.sensors import Sensor, find_sensor
from shrug_cube.core.layers import CHANGE_LAYERS, LAYERS
from shrug_cube.core.risk_control import MAX_RISK
from shrug_cube.core.tiling import CORE, MARGIN
from shrug_cube.errors import BandError, InputError, RadiometryError
from shrug_cube.model.model import Model
from shrug_cube.model.settings import choose_layers
from shrug_cube.openeo.imagery import Collection, Imagery, described
from shrug_cube.openeo.jobs import ConnectionWithOptions, job_options
from shrug_cube.openeo.periods import BEFORE, bands_for_comparison
from shrug_cube.openeo.source import AS_STORED, PYTHON, udf
from shrug_cube.sources.dates import parse_date

if TYPE_CHECKING:
    from openeo import DataCube

    from shrug_cube.operators.scoring import AnyModel

_MASK_NAMES = {"HLS_FMASK": "Fmask", "DEA_FMASK": "oa_fmask"}
"""Band names for the cloud-mask schemes that do not go by their own."""


def score(
    cube: "DataCube",
    model: "AnyModel",
    *,
    archive_url: str | None = None,
    bands: BandNames | None = None,
    sensor: str | None = None,
    scale: float | None = None,
    offset: float | None = None,
    resolution: float | None = None,
    layers: str | Iterable[str] | None = None,
    max_risk: float = MAX_RISK,
    before: "DataCube | None" = None,
) -> "DataCube":
    """A ``DataCube`` whose bands are the layers of ``cube.shrug.score``. Open its download with ``open_result``.

    Its batch jobs, and those of cubes made from it, get the options in its ``job_options``.

    Args:
        cube: Imagery on a back end or a ``LocalConnection``, with its cloud mask among the bands.
        model: A built-in name, a path or a ``Model``.
        archive_url: Where the back end downloads the archive that ``shrug-cube openeo`` built for ``model``.
        bands: The cube's band names in order, or a mapping, where its own names do not say.
        sensor: Which sensor's band names these are, such as ``"landsat-8"``.
        scale: With ``offset``, reflectance = value * scale + offset. Known for SENTINEL2_L2A on the
            Copernicus Data Space, and needed for any other collection.
        offset: See ``scale``.
        resolution: The pixel size to resample to, in the units of the cube's CRS. By default that
            collection is scored at 20 m, and any other cube, or one that you resampled, as it is.
        layers: The layers to keep; all by default.
        max_risk: The failure rate allowed among accepted tiles.
        before: Imagery from before the event, read with the same arguments. The job then scores both times,
            and ``open_result(download, model=model)`` gives ``change``, and the severity of a burn.
    """
    from openeo import DataCube

    for given in (cube,) if before is None else (cube, before):
        if not isinstance(given, DataCube):
            raise InputError(
                f"sc.openeo.score takes openEO DataCubes, as from connection.load_collection, not "
                f"{type(given).__name__}. Score an xarray cube with cube.shrug.score."
            )
    model = Model.load(model)
    options = job_options(model, archive_url)
    reading: dict[str, Any] = {"bands": bands, "sensor": sensor, "scale": scale, "offset": offset}
    imagery, settings = _select(cube, model, **reading)
    imagery = _resample(imagery, model, resolution)
    if before is None:
        scored = _apply(imagery, model, settings, choose_layers(layers), max_risk)
    else:
        earlier, earlier_settings = _select(before, model, **reading)
        _check_dates(earlier, imagery)
        now, then = bands_for_comparison(choose_layers(layers, LAYERS | CHANGE_LAYERS), model)
        earlier = _apply(earlier.resample_cube_spatial(imagery), model, earlier_settings, then, max_risk)
        earlier = earlier.rename_labels(
            earlier.metadata.band_dimension.name, [BEFORE + name for name in then], then
        )
        scored = _apply(imagery, model, settings, now, max_risk).merge_cubes(earlier)
    if cube.connection and not _is_local(cube):
        scored = DataCube(
            scored.result_node(),
            connection=ConnectionWithOptions(cube.connection, options),
            metadata=scored.metadata,
        )
    scored.job_options = options
    return scored


def _select(
    cube: "DataCube",
    model: Model,
    bands: BandNames | None,
    sensor: str | None,
    scale: float | None,
    offset: float | None,
) -> tuple["DataCube", dict[str, Any]]:
    """The model's bands and the cloud mask, and how the UDF is to read them."""
    imagery = Imagery.of(cube)
    known = imagery.known
    labels = imagery.labels or (list(map(str, bands)) if isinstance(bands, Mapping) else [])
    if not labels:
        raise BandError(
            "The cube does not say which bands it has. List them when you load it, with bands=[...]."
        )
    sensor = sensor or (known.sensor if known else None)
    naming = identify(labels, bands, find_sensor(sensor) if sensor else None)
    positions = select(xr.Dataset(naming.bands), model.bands)
    names = {position: band for band, position in naming.bands.items()}
    names = {int(position): names[int(position)] for position in positions.values()}
    if naming.mask and not imagery.composite:  # An average of class codes is no class.
        position, scheme = naming.mask
        names[position] = _MASK_NAMES.get(scheme, scheme)
    elif known and not imagery.composite:
        warnings.warn("The cube has no SCL band, so clouds will not be masked. Load SCL too.", stacklevel=3)

    settings: dict[str, Any] = {
        "bands": {labels[position]: name for position, name in names.items()},
        "sensor": "sentinel-2",  # The new names are the schema's, whatever the sensor.
    }
    if model.manifest.unit is None or scale is not None:
        radiometry = _radiometry(known, naming.sensor, scale, offset)
        settings |= {"scale": radiometry.scale, "offset": radiometry.offset}
    return described(cube, labels).filter_bands(list(settings["bands"])), settings


def _radiometry(
    known: Collection | None, sensor: Sensor | None, scale: float | None, offset: float | None
) -> Radiometry:
    check_arguments(scale, offset)
    if known:
        if offset:
            warnings.warn("The back end has already removed this collection's offset.", stacklevel=4)
        return Radiometry(float(scale or known.scale), float(offset or known.offset), "collection table")
    if scale is None:
        raise RadiometryError(
            "The cube's radiometry is not known: only that of SENTINEL2_L2A is, as the Copernicus Data Space "
            "serves it, and before any arithmetic. Pass scale= and offset=, where reflectance = value * scale "
            "+ offset: scale=1, offset=0 for reflectance; scale=0.0001 for Sentinel-2 counts, with offset=0 if "
            "the back end removes the +1000 and -0.1 if not; scale=0.0000275, offset=-0.2 for Landsat "
            "Collection 2 Level-2."
        )
    return resolve(AS_STORED, sensor, scale, offset)


def _check_dates(before: "DataCube", after: "DataCube") -> None:
    """What the comparison would refuse only once the job has been paid for."""
    if before.metadata.has_temporal_dimension() != after.metadata.has_temporal_dimension():
        raise InputError(
            "Only one of the cube and before= has dates. Give the other one too: "
            "cube.add_dimension('t', '2021-07-01', type='temporal')."
        )
    then, now = Imagery.of(before).dates, Imagery.of(after).dates
    if then != now and then[1] and now[0] and parse_date(then[1]) > parse_date(now[0]):
        raise InputError(
            f"before= runs to {then[1]}, but the cube starts on {now[0]}. "
            "Swap them if they are the wrong way round, or end the time before earlier."
        )


def _resample(cube: "DataCube", model: Model, resolution: float | None) -> "DataCube":
    """By nearest neighbour, which keeps the cloud mask's classes."""
    if resolution is None:
        imagery = Imagery.of(cube)
        if imagery.resampled or not imagery.known or not model.manifest.resolution:
            return cube
        finest, coarsest = map(round, model.manifest.resolution)
        resolution = min(max(imagery.known.resolution, finest), coarsest)
    if not (isinstance(resolution, Real) and 0 < resolution < np.inf):
        raise InputError(f"resolution is a pixel size above 0, such as 20, not {resolution!r}.")
    # The client's own method adds an argument that some versions of the process lack.
    return cube.process("resample_spatial", data=cube, resolution=float(resolution), method="near")


def _apply(
    cube: "DataCube", model: Model, settings: Mapping[str, Any], outputs: Sequence[str], max_risk: float
) -> "DataCube":
    """The UDF over the cube, with the bands that it returns labelled."""
    local, dimension = _is_local(cube), cube.metadata.band_dimension.name
    code = udf(model, max_risk=max_risk, overlap=0 if local else MARGIN, **settings)
    code.context["layers"] = labels = list(outputs)
    if local:  # It has no apply_neighborhood, and refuses to rename a label to itself.
        metadata = cube.metadata.rename_labels(dimension, labels)
        arguments = {"data": cube, "udf": code.code, "runtime": "Python", "context": code.context}
        return cube.process("run_udf", arguments, metadata=metadata)
    code.version = PYTHON
    size, overlap = ([{"dimension": dim, "value": n, "unit": "px"} for dim in "xy"] for n in (CORE, MARGIN))
    if cube.metadata.has_temporal_dimension():
        size.append({"dimension": cube.metadata.temporal_dimension.name, "value": "P1D"})
    return cube.apply_neighborhood(code, size, overlap).rename_labels(dimension, labels)


def _is_local(cube: "DataCube") -> bool:
    """Whether the cube is on a ``LocalConnection``, whose class imports only where it is installed."""
    return hasattr(cube.connection, "local_collections_path")
