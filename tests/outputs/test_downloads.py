"""Files in the layouts that openEO back ends deliver, written here from results whose truth is known."""

import numpy as np
import pandas as pd
import pytest
import rasterio
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

import shrug_cube as sc
from shrug_cube.core.layers import LAYERS
from shrug_cube.grids.axes import tile_offsets
from tests.outputs.builders import full, write_scene

CROP = {"y": slice(57, None), "x": slice(130, None)}


@pytest.fixture(scope="module")
def whole():
    return full()


def as_delivered(result):
    layers = {
        name: (layer.dims, layer.where(layer != LAYERS[name].fill).values.astype("float32"))
        for name, layer in result.items()
    }
    coords = {dim: result[dim].values for dim in result.dims}
    return xr.Dataset(layers, coords).rename({"time": "t"} if "time" in coords else {})


def write_netcdf(result, folder):
    wkt = result.rio.crs.to_wkt()
    delivered = as_delivered(result).map(lambda layer: layer.assign_attrs(grid_mapping="crs", units=""))
    delivered["crs"] = ((), np.array(b"", "S1"), {"crs_wkt": wkt, "spatial_ref": wkt})
    delivered.assign_attrs(Conventions="CF-1.9", institution="openEO platform").to_netcdf(
        folder / "openEO.nc"
    )
    return folder / "openEO.nc"


def write_geotiff(scene, path):
    values = as_delivered(scene).to_dataarray().values
    profile = dict(
        zip(("count", "height", "width"), values.shape, strict=True), dtype="float32", nodata=np.nan
    )
    with rasterio.open(
        path, "w", crs=scene.rio.crs, transform=scene.rio.transform(recalc=True), **profile
    ) as file:
        file.write(values)
        file.descriptions = list(scene)
    return path


def write_geotiffs(result, folder):
    for index, date in enumerate(result.indexes["time"]):
        write_geotiff(result.isel(time=index), folder / f"openEO_{date:%F}Z.tif")
    (folder / "job-results.json").write_text("{}")
    return folder


@pytest.mark.parametrize("write", [write_netcdf, write_geotiffs, lambda *args: write_netcdf(*args).parent])
def test_a_download_gets_back_its_types_flags_and_tiles(whole, tmp_path, write):
    result = whole.isel(CROP)
    opened = sc.open_result(write(result, tmp_path))
    assert all(layer.chunks for layer in opened.values())
    assert opened.rio.crs == result.rio.crs and tile_offsets(opened) == (57, 130)
    for name, layer in result.items():
        assert opened[name].dtype == layer.dtype
        xr.testing.assert_identical(opened[name].variable, layer.variable)
    pd.testing.assert_frame_equal(opened.shrug.tiles(), result.shrug.tiles(), check_dtype=False)


def test_a_download_can_be_plotted_reported_and_saved(whole, tmp_path):
    opened = sc.open_result(write_netcdf(whole.isel(CROP), tmp_path))
    assert opened.shrug.plot().axes
    out = opened.shrug.save(tmp_path / "out")
    assert "no guarantee is stated" in (out / "report.html").read_text(encoding="utf-8")
    xr.testing.assert_identical(sc.open_result(out).compute(), opened.compute())


def test_one_geotiff_of_one_layer_needs_no_date(whole, tmp_path):
    scene = whole[["mask"]].isel(time=0, drop=True)
    opened = sc.open_result(write_geotiff(scene, tmp_path / "openEO.tif"))
    xr.testing.assert_identical(opened["mask"].variable, scene["mask"].variable)


@given(st.integers(0, 190), st.integers(0, 380), st.booleans())
def test_the_tile_origin_is_found_in_any_crop(whole, top, left, south_up):
    result = whole[["input_distance"]].isel(y=slice(top, None), x=slice(left, None))
    cube = as_delivered(result).to_dataarray("bands").transpose("bands", "t", "x", "y")
    opened = sc.open_result(cube.isel(y=slice(None, None, -1 if south_up else 1)))
    assert tile_offsets(opened) == (top, left % 192)


def test_an_empty_first_date_and_a_single_tile_do_not_mislead(whole):
    result = whole[["input_distance"]].isel(CROP).copy(deep=True)
    result["input_distance"][0] = np.nan
    assert tile_offsets(sc.open_result(as_delivered(result))) == (57, 130)
    result["input_distance"][:, :, :62] = result["input_distance"][:, :, 254:] = np.nan
    assert tile_offsets(sc.open_result(as_delivered(result))) == (57, 130)


def test_a_resampled_download_is_refused(whole):
    with pytest.raises(sc.OutputError, match="resampled"):
        sc.open_result(as_delivered(whole.isel(x=slice(None, None, 2))))


def test_imagery_and_mixed_folders_are_refused(whole, tmp_path):
    with pytest.raises(sc.OutputError, match=r"not a result: it holds B02.*sc\.load"):
        sc.open_result(write_scene(tmp_path / "openEO_2021-08-01Z.tif", (8, 8)))
    write_geotiffs(whole, tmp_path)
    write_geotiff(whole.isel(CROP | {"time": 0}), tmp_path / "openEO_2021-09-01Z.tif")
    with pytest.raises(sc.OutputError, match="another grid"):
        sc.open_result(tmp_path)


def test_the_model_restores_the_event_and_guarantee(whole):
    model = sc.Model.load("burn-scar")
    opened = sc.open_result(as_delivered(whole), model="burn-scar", max_risk=0.2)
    assert (opened.attrs["event"], opened.attrs["guarantee"]) == (model.event, model.guarantee(0.2))
    recorded = as_delivered(whole).assign_attrs(opened.attrs)
    assert sc.open_result(recorded).attrs == sc.open_result(recorded, model=model).attrs == opened.attrs
    with pytest.raises(sc.InputError, match="another model"):
        sc.open_result(recorded, model="water")
