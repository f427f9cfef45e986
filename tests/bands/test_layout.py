import subprocess
import sys

import dask
import numpy as np
import pandas as pd
import pytest
import rioxarray
import xarray as xr
from odc.geo.xr import assign_crs

import shrug_cube as sc
from shrug_cube.bands.matching import match
from tests.bands.builders import SIX, assert_holds, cube, reflectance, refuse_to_compute


def test_lat_lon_south_up_with_time_last():
    values = reflectance().astype("float64")
    coords = {
        "lat": np.linspace(40, 41, 40),
        "lon": np.linspace(5, 6, 50),
        "t": ["2021-09-14T10:00:00+02:00"],
        "bands": list(SIX),
    }
    source = xr.DataArray(values[..., None], coords, ("bands", "lat", "lon", "t")).transpose(
        "lon", "lat", ...
    )
    matched = source.shrug.match()
    assert matched.B02.dims == ("time", "y", "x")
    assert matched.time.values[0] == np.datetime64("2021-09-14T08:00")
    np.testing.assert_array_equal(matched.y, coords["lat"])
    assert matched.rio.crs == "EPSG:4326"
    assert_holds(matched, values)


@pytest.mark.parametrize(
    "place",
    [
        lambda cube: cube.rio.write_crs(32633),
        lambda cube: cube.rio.write_crs(32633, grid_mapping_name="projection").reset_coords(),
        lambda cube: assign_crs(cube, "EPSG:32633"),
        lambda cube: cube.assign_attrs(crs="epsg:32633"),
        lambda cube: cube.to_dataarray("band").assign_coords(epsg=32633, title=("band", list("abcdef"))),
    ],
    ids=["rioxarray", "cf", "odc", "attribute", "stackstac"],
)
def test_the_crs_is_found_wherever_libraries_keep_it(place):
    matched = match(place(cube(reflectance())))
    assert matched.rio.crs == matched.B02.rio.crs == "EPSG:32633"
    assert set(matched.coords) == {"y", "x", "spatial_ref"}


@pytest.mark.parametrize(
    "opener",
    [
        rioxarray.open_rasterio,
        lambda path: rioxarray.open_rasterio(path, masked=True, chunks=100),
        lambda path: rioxarray.open_rasterio(path).isel(band=slice(None, None, -1)),
        lambda path: rioxarray.open_rasterio(path).sel(band=[2, 3, 4, 5, 6, 7]),
        lambda path: rioxarray.open_rasterio(path, band_as_variable=True),
        lambda path: xr.open_dataset(path, engine="rasterio"),
    ],
)
def test_cubes_from_rioxarray(data, opener):
    path = data / "burn/cold-springs-colorado-2016/pre.tif"
    with dask.config.set(scheduler=refuse_to_compute):
        matched = match(opener(path), sensor="landsat-8", scale=1e-4)
    assert matched.B02.chunks
    assert_holds(matched, rioxarray.open_rasterio(path).values[1:] / 1e4)


def test_the_cubes_own_spatial_ref_is_kept():
    source = assign_crs(cube(reflectance()), "EPSG:32633")
    xr.testing.assert_identical(match(source).spatial_ref, source.spatial_ref)


def test_a_mask_without_time_serves_every_date():
    source = (
        cube(reflectance())
        .expand_dims(time=pd.date_range("2021-01-01", periods=2))
        .assign(SCL=(("y", "x"), np.full((40, 50), 9)))
    )
    for each in (source, source.chunk(time=1)):
        assert match(each).quality.values.sum() == 2 * 40 * 50


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda cube: cube.rename(y="a", x="b"), "Rename the two spatial"),
        (lambda cube: cube.sel(y=slice(0, 1)), "empty along y"),
        (lambda cube: cube.to_dataarray().expand_dims(run=2), "only one"),
    ],
)
def test_unusable_shapes(spoil, message):
    with pytest.raises(sc.InputError, match=message):
        match(spoil(cube(reflectance())))


def test_matching_needs_only_xarray():
    script = """
import sys
class Absent:
    def find_spec(self, name, *_):
        if name in ("dask", "rioxarray", "pyproj", "rasterio", "odc", "scipy"):
            raise ModuleNotFoundError(name, name=name)
sys.meta_path.insert(0, Absent())
import numpy, xarray
from shrug_cube.bands.matching import match
cube = xarray.DataArray(numpy.full((2, 3, 3), 2500.0), {"bands": ["B04", "B8A"]}, ("bands", "y", "x"))
print(float(match(cube, scale=1e-4, offset=0).B04.max()))
"""
    assert float(subprocess.check_output([sys.executable, "-c", script])) == pytest.approx(0.25)
