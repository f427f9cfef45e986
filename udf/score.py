"""The shrug-cube UDF: imagery in, a map and its reliability out, as bands.

This text never changes: the model and all settings are in the context, which sc.openeo.udf() writes.
"""

import sys
from importlib import import_module
from pathlib import Path
from types import ModuleType

from openeo.metadata import CubeMetadata
from openeo.udf import OpenEoUdfException, UdfData, XarrayDataCube

ARCHIVE = "shrug_cube_archive"


def _worker() -> ModuleType:
    folder = str(Path.cwd() / ARCHIVE)
    if folder not in sys.path and Path(folder).is_dir():
        sys.path.insert(0, folder)
    try:
        return import_module("shrug_cube.openeo.worker")
    except ImportError as error:
        raise OpenEoUdfException(
            f"The shrug-cube archive is missing, or was not built for this worker's Python ({error}). "
            "Build it with `shrug-cube openeo`, put it where the back end can download it, and run a batch "
            f"job with archive_url=, or with the job option udf-dependency-archives: ['<URL>#{ARCHIVE}']."
        ) from error


def apply_metadata(metadata: CubeMetadata, context: dict) -> CubeMetadata:
    layers = (context or {}).get("layers") or _worker().Context.read(context).layers
    return metadata.rename_labels(dimension=metadata.band_dimension.name, target=list(layers))


def apply_udf_data(data: UdfData) -> None:
    (chunk,) = data.get_datacube_list()
    scored = _worker().score_chunk(chunk.get_array(), data.user_context, data.proj)
    data.set_datacube_list([XarrayDataCube(scored)])
