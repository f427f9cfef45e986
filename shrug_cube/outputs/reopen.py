"""``open_result``: a saved or downloaded result as a lazy Dataset."""

from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

import xarray as xr

from shrug_cube.core.risk_control import MAX_RISK
from shrug_cube.errors import InputError, OutputError
from shrug_cube.outputs import catalogue, manifest, stores
from shrug_cube.outputs.destinations import FOLDER_WORKSHOP
from shrug_cube.outputs.downloads import open_geotiffs, restore
from shrug_cube.outputs.folders import open_folder

if TYPE_CHECKING:
    from shrug_cube.model.model import Model

_GEOTIFF = (".tif", ".tiff")


def open_result(
    source: str | PathLike[str] | xr.Dataset | xr.DataArray,
    *,
    model: "str | PathLike[str] | Model | None" = None,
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
    if isinstance(source, xr.Dataset | xr.DataArray):
        result = restore(source, "The cube")
    else:
        result = _open(Path(source).expanduser())
    if "spatial_ref" in result.coords:
        for layer in result.values():
            if "grid_mapping" not in layer.attrs:
                layer.encoding["grid_mapping"] = "spatial_ref"
    if model is None:
        return result

    from shrug_cube.model.model import Model
    from shrug_cube.model.settings import Settings

    if "model_checksum" in result.attrs:
        raise InputError(f"{source} records its own model, {result.attrs.get('model')}. Leave model= out.")
    return result.assign_attrs(Settings(max_risk=max_risk).attrs(Model.load(model)))


def _open(path: Path) -> xr.Dataset:
    if not path.exists():
        raise OutputError(f"{path} does not exist. Name the folder or file that the result was saved to.")
    if path.suffix.lower() in stores.ENGINES:
        stored = stores.open_store(path)
        return stores.restore_store(stored) if stores.VERSION_ATTR in stored.attrs else restore(stored, path)
    if path.suffix.lower() in _GEOTIFF and path.is_file():
        return restore(open_geotiffs([path]), path)
    folder = path.parent if path.name == catalogue.NAME else path
    if not folder.is_dir():
        raise OutputError(
            f"{path} is not a result. Name a folder, its {catalogue.NAME}, a .zarr or a .nc file."
        )
    if (folder / catalogue.NAME).exists():
        return open_folder(folder, manifest.Manifest.read(folder))
    if (folder / FOLDER_WORKSHOP).exists():
        raise OutputError(f"The result in {folder} is unfinished. Run the same command again to finish it.")
    files = sorted(each for each in folder.iterdir() if each.is_file() and not each.name.startswith("."))
    netcdfs = [each for each in files if each.suffix.lower() == ".nc"]
    geotiffs = [each for each in files if each.suffix.lower() in _GEOTIFF]
    if geotiffs and not netcdfs:
        return restore(open_geotiffs(geotiffs), folder)
    if len(netcdfs) == 1 and not geotiffs:
        return _open(netcdfs[0])
    raise OutputError(
        f"{folder} holds no {catalogue.NAME}, and is not one openEO download. Name the result's own folder or file."
    )
