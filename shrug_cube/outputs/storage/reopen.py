"""``open_result``: a saved or downloaded result as a lazy Dataset."""

from os import PathLike
from pathlib import Path

import xarray as xr

from shrug_cube.core.risk_control import MAX_RISK
from shrug_cube.errors import InputError, OutputError
from shrug_cube.model.model import Model
from shrug_cube.outputs.storage import catalogue, manifest, stores
from shrug_cube.outputs.storage.destinations import FOLDER_WORKSHOP
from shrug_cube.outputs.storage.folders import open_folder

_GEOTIFF = (".tif", ".tiff")


def open_result(
    source: str | PathLike[str] | xr.Dataset | xr.DataArray,
    *,
    model: str | PathLike[str] | Model | None = None,
    max_risk: float = MAX_RISK,
) -> xr.Dataset:
    """What ``save`` wrote, equal to what it was given; or what an openEO back end delivered, with its types back.

    Args:
        source: A folder, its ``catalog.json``, a ``.zarr`` or a ``.nc``. From a back end: a NetCDF file, a
            GeoTIFF, a folder of either, or the cube that ``execute`` returns.
        model: For a download, which does not record them: the model that the job ran, and its ``max_risk``.
            They restore the name of the event, the guarantee and the thresholds.
        max_risk: See ``model``.
    """
    in_memory = isinstance(source, xr.Dataset | xr.DataArray)
    found = source if isinstance(source, xr.Dataset | xr.DataArray) else _find(Path(source).expanduser())
    if isinstance(found, Path):
        result = open_folder(found, manifest.Manifest.read(found))
    elif isinstance(found, xr.Dataset) and stores.VERSION_ATTR in found.attrs:
        result = stores.restore_store(found)
    else:
        from shrug_cube.outputs.storage.downloads import open_download

        result = open_download(found, "The cube" if in_memory else source, model, max_risk)
    if model is not None and result.attrs.get("model_checksum") != Model.load(model).checksum:
        raise InputError("This result records another model than the one given. Leave model= out.")
    if "spatial_ref" in result.coords:
        for layer in result.values():
            if "grid_mapping" not in layer.attrs:
                layer.encoding["grid_mapping"] = "spatial_ref"
    return result


def _find(path: Path) -> Path | list[Path] | xr.Dataset:
    """What ``path`` holds: a folder that ``save`` wrote, GeoTIFFs, or a store, which is opened."""
    if not path.exists():
        raise OutputError(f"{path} does not exist. Name the folder or file that the result was saved to.")
    if path.suffix.lower() in stores.ENGINES:
        return stores.open_store(path)
    if path.suffix.lower() in _GEOTIFF and path.is_file():
        return [path]
    folder = path.parent if path.name == catalogue.NAME else path
    if not folder.is_dir():
        raise OutputError(
            f"{path} is not a result. Name a folder, its {catalogue.NAME}, a .zarr or a .nc file."
        )
    if (folder / catalogue.NAME).exists():
        return folder
    if (folder / FOLDER_WORKSHOP).exists():
        raise OutputError(f"The result in {folder} is unfinished. Run the same command again to finish it.")
    files = sorted(each for each in folder.iterdir() if each.is_file() and not each.name.startswith("."))
    netcdfs = [each for each in files if each.suffix.lower() == ".nc"]
    geotiffs = [each for each in files if each.suffix.lower() in _GEOTIFF]
    if geotiffs and not netcdfs:
        return geotiffs
    if len(netcdfs) == 1 and not geotiffs:
        return _find(netcdfs[0])
    raise OutputError(
        f"{folder} holds no {catalogue.NAME}, and is not one openEO download. Name the result's own folder or file."
    )
