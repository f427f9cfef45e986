import json
import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import rioxarray
import xarray as xr

from shrug_cube.bands.schema import SHARED_BANDS
from shrug_cube.cli import main


def stack(path, date):
    raster = rioxarray.open_rasterio(path, masked=True).load()
    names = np.atleast_1d(raster.attrs["long_name"])
    raster = raster.rename(band="bands").assign_coords(bands=names).drop_attrs(deep=False)
    return raster.expand_dims(t=pd.to_datetime([date]))


@pytest.fixture(scope="session")
def fire(data):
    """Cold Springs before and after, as a back end holds it: ``(t, bands, y, x)`` counts, as floats."""
    folder = data / "burn" / "cold-springs-colorado-2016"
    return {
        name: xr.concat([stack(folder / f"{name}{part}.tif", date) for part in ("", "_qa")], "bands")
        for name, date in (("pre", "2016-07-07"), ("post", "2016-07-23"))
    }


@pytest.fixture(scope="session")
def flood(data):
    """A real Sentinel-2 scene on two dates, with a simulated SCL band that puts a cloud on the second."""
    scene = stack(data / "sen1floods11" / "S2Hand" / "Spain_7370579_S2Hand.tif", "2019-09-17")
    scene = scene.sel(bands=["B2", "B3", "B4", "B8A", "B11", "B12", "B1"])[..., :300, :400]
    cube = xr.concat([scene, scene.assign_coords(t=pd.to_datetime(["2019-09-22"]))], "t")
    cube = cube.assign_coords(bands=[*SHARED_BANDS, "SCL"])
    cube[:, -1] = 4
    cube[1, -1, 150:230, 100:260] = 9
    cube[1, :, :40, 350:] = np.nan
    return cube


@pytest.fixture
def chunk():
    """One window of simulated reflectance counts."""
    spectrum = np.array([400, 700, 500, 3000, 1700, 800])[:, None, None]
    values = spectrum * np.random.default_rng(0).uniform(0.8, 1.2, (6, 224, 224))
    values[:, 40:100, 60:150] *= np.array([1, 0.8, 1.3, 0.3, 1.1, 2.4])[:, None, None]
    steps = np.arange(224, dtype="float32") * 20
    coords = {"bands": list(SHARED_BANDS), "y": 5600010 - steps, "x": 600010 + steps}
    return xr.DataArray(values.astype("float32"), coords, ("bands", "y", "x"))


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    """The archive and the process that the command writes. The first fetches wheels with pip."""
    out = tmp_path_factory.mktemp("built")
    url = "https://files.example.org/burn.zip"
    assert main(["openeo", "--model", "burn-scar", "--out", str(out), "--archive-url", url]) == 0
    return out / "shrug_cube_burn_scar.zip", json.loads((out / "shrug_cube_burn_scar.json").read_text())


@pytest.fixture(scope="session")
def example():
    return runpy.run_path(Path(__file__).parents[2] / "examples" / "openeo_job.py")
