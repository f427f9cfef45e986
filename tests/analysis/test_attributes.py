import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import rasterio
import shapely
from rasterio.transform import from_origin

import shrug_cube as sc
from shrug_cube.analysis.attributes import join_attributes
from shrug_cube.analysis.basins import ATTRIBUTES
from shrug_cube.analysis.geophysical import geophysical_signals


def basins():
    """Three basins in BasinATLAS's layout, a degree wide from 10 E."""
    stored = dict.fromkeys([*ATTRIBUTES, "tmp_dc_syr"], (1, 2, 3)) | {
        "HYBAS_ID": [7121092500, 7121092510, 7121092520],
        "ele_mt_sav": [-28, 500, -9999],
        "slp_dg_sav": [47, -999, 5],
        "hft_ix_s09": [363, 9, -9999],
    }
    shapes = [shapely.box(x, 45, x + 1, 46) for x in (10, 11, 12)]
    return gpd.GeoDataFrame(
        {name: np.array(v, "float64") for name, v in stored.items()}, geometry=shapes, crs=4326
    )


@pytest.fixture(params=["geodatabase", "folder", "shapefile"])
def atlas(request, tmp_path):
    path = tmp_path / ("BasinATLAS_v10.gdb" if request.param == "geodatabase" else "BasinATLAS_v10_shp")
    for level, frame in (("01", basins().assign(ele_mt_sav=0)), ("12", basins())):
        layer = f"BasinATLAS_v10_lev{level}"
        if request.param == "geodatabase":
            frame.astype({"ele_mt_sav": "int16"}).to_file(path, layer=layer, driver="OpenFileGDB")
        else:
            path.mkdir(exist_ok=True)
            frame.to_file(path / f"{layer}.shp")
    return path / "BasinATLAS_v10_lev12.shp" if request.param == "shapefile" else path


def test_tiles_get_the_atlas_attributes_in_true_units(atlas):
    centres = gpd.GeoSeries.from_xy([12.5, 10.98, 11.5, 14, 10.98], [45.5] * 5, crs=4326).to_crs(32632)
    tiles = gpd.GeoDataFrame({"risk": range(5)}, geometry=centres.buffer(5000).values, index=[3, 3, 1, 0, 9])
    joined = join_attributes(tiles, atlas)
    assert list(joined.columns) == ["risk", "geometry", *ATTRIBUTES]
    assert len(ATTRIBUTES) == 20
    assert joined.crs == tiles.crs
    assert joined["HYBAS_ID"].tolist() == [7121092520, 7121092500, 7121092510, pd.NA, 7121092500]
    np.testing.assert_allclose(joined["ele_mt_sav"], [np.nan, -28, 500, np.nan, -28])
    np.testing.assert_allclose(joined["slp_dg_sav"], [0.5, 4.7, np.nan, np.nan, 4.7])
    np.testing.assert_allclose(joined["hft_ix_s09"], [np.nan, 36.3, 0.9, np.nan, 36.3])


def test_rows_on_a_border_or_nowhere_stay_once(atlas):
    table = pd.DataFrame({"Lon": ["11", "", "100"], "Lat": ["45,5", "", "0"]})
    assert join_attributes(table, atlas)["HYBAS_ID"].notna().tolist() == [True, False, False]
    assert join_attributes(table[1:], atlas)["ele_mt_sav"].isna().tolist() == [True, True]


def test_any_polygon_layer_works_in_its_own_crs(tmp_path):
    path = tmp_path / "land.gpkg"
    soils = basins()[["geometry"]].assign(soil=["clay", "sand", "peat"], risk=[7, 8, 9]).to_crs(3857)
    soils.to_file(path, layer="soils")
    soils.to_file(path, layer="other")
    table = pd.DataFrame({"lon": [12.2, 10.1], "lat": [45.1, 45.9], "risk": [0.1, 0.2]})
    with pytest.raises(sc.InputError, match="layers soils, other"):
        join_attributes(table, path)
    joined = join_attributes(table, f"{path}|layername=soils")
    assert joined[["risk", "soil", "land_risk"]].to_numpy().tolist() == [[0.1, "peat", 9], [0.2, "clay", 7]]


def test_a_raster_is_sampled_scaled_and_masked(tmp_path):
    profile = {"width": 2, "height": 2, "count": 1, "dtype": "int16", "nodata": -1, "crs": 32632}
    with rasterio.open(tmp_path / "dem.tif", "w", transform=from_origin(5e5, 5e6, 90, 90), **profile) as dem:
        dem.write(np.array([[[10, 20], [-1, 40]]], "int16"))
        dem.scales = [0.5]
    x, y = 5e5 + np.array([100, 10, 100, -10]), 5e6 - np.array([10, 100, 100, 10])
    table = gpd.GeoDataFrame(geometry=[*shapely.points(x, y), None], crs=32632).to_crs(4326)
    np.testing.assert_allclose(
        join_attributes(table, tmp_path / "dem.tif")["dem"], [10, np.nan, 20, np.nan, np.nan]
    )


def test_what_cannot_be_joined_is_refused_by_cause(tmp_path):
    table = pd.DataFrame({"lon": [10.0], "lat": [45.0]})
    with pytest.raises(sc.SourceError, match="Cannot read"):
        join_attributes(table, tmp_path / "absent.tif")
    with pytest.raises(sc.InputError, match="does not say where"):
        join_attributes(table[["lon"]], tmp_path)
    with pytest.raises(sc.InputError, match="not degrees"):
        join_attributes(table * 1000, tmp_path)


def test_geophysical_signals_against_a_regular_reference():
    lon, lat = np.meshgrid(np.arange(-2, 2.01, 0.1), np.arange(-2, 2.01, 0.1))
    reference = pd.DataFrame({"lon": lon.ravel(), "lat": lat.ravel(), "height": np.arange(lon.size)})
    table = pd.DataFrame(
        {"lon": [0.03, 0.03, 40], "lat": [0.02, 0.02, 0], "height": ["840", "", "9000"], "other": 1}
    )
    signals = geophysical_signals(table, reference)
    np.testing.assert_allclose(signals["height_rank"], [0.5, np.nan, 1])
    np.testing.assert_allclose(signals["geophysical_ood"], [0, np.nan, 1])
    assert signals["reference_density"][0] == pytest.approx(10_000 / 11.12**2, rel=0.2)
    assert signals["reference_density"][2] < 0.01
    with pytest.raises(sc.InputError, match="share no attribute"):
        geophysical_signals(table[["other"]], reference)
