import json

import geopandas as gpd
import numpy as np
import odc.stac
import pandas as pd
import pystac
import pytest
import rasterio
import rasterio.shutil
import shapely
from geopandas.testing import assert_geodataframe_equal
from pystac.validation import JsonSchemaSTACValidator, validate_dict
from rio_cogeo.cogeo import cog_validate

from shrug_cube.core.layers import LAYERS
from tests.outputs.builders import full

SOURCES = [
    {"id": "A", "href": "https://example.invalid/A.json", "time": "2021-08-01T00:00:00", "offset": -0.1},
    {"id": "B", "href": None, "time": "2021-08-06T00:00:00", "offset": 0},
]


@pytest.fixture(scope="module")
def result():
    return full((200, 600)).assign_attrs(source_items=json.dumps(SOURCES))


@pytest.fixture(scope="module")
def saved(result, tmp_path_factory):
    zones = gpd.GeoDataFrame(
        {"name": ["=1+1"]}, geometry=[shapely.box(500_000, 4_397_000, 503_000, 4_400_000)], crs=32613
    )
    return result.shrug.save(tmp_path_factory.mktemp("saved") / "out", zones=zones, min_area=5)


def items(folder):
    """The items, once every STAC file has passed as strict JSON and against pystac's own schemas."""

    def refuse(constant):
        raise AssertionError(f"{constant} is not JSON")

    for path in folder.rglob("*.json"):
        content = json.loads(path.read_text(), parse_constant=refuse)
        if path.name != "dataset.json":
            assert content["stac_version"] == "1.1.0"
            validate_dict(content, validator=JsonSchemaSTACValidator(allow_list=[]))
            local = [link["href"] for link in content["links"] if link["rel"] != "derived_from"]
            assert all((path.parent / href).is_file() for href in local)
    return list(pystac.Catalog.from_file(folder / "catalog.json").get_items(recursive=True))


def test_each_scene_is_an_item_with_a_valid_cog_for_each_layer(saved):
    found = items(saved)
    assert [f"{item.datetime:%F}" for item in found] == ["2021-08-01", "2021-08-06"]
    for item in found:
        assert list(item.assets) == list(LAYERS)
        for asset in item.assets.values():
            assert cog_validate(asset.get_absolute_href(), strict=True, quiet=True) == (True, [], [])


def test_odc_stac_loads_the_same_grid_types_and_values(result, saved):
    loaded = odc.stac.load(items(saved), bands=["mask", "probability", "reason"])
    assert loaded.odc.crs.epsg == 32613
    for name in ("time", "y", "x", "mask", "probability", "reason"):
        np.testing.assert_array_equal(loaded[name], result[name])
    assert (loaded["mask"].dtype, loaded["mask"].attrs["nodata"]) == ("uint8", 255)


def test_an_item_records_its_model_radiometry_and_own_sources(saved):
    first, second = items(saved)
    assert first.properties["shrug:model_checksum"] == "0123abcd"
    assert first.properties["shrug:radiometry"]["scale"] == 0.0001
    assert [item.properties["shrug:source_items"] for item in (first, second)] == [SOURCES[:1], SOURCES[1:]]
    assert [link.target for link in first.get_links("derived_from")] == [SOURCES[0]["href"]]
    assert not second.get_links("derived_from")


def test_gdal_finds_the_colours_and_names_of_classes(saved, tmp_path):
    path = saved / "2021-08-01" / "mask.tif"
    with rasterio.open(path) as file:
        assert (file.nodata, file.descriptions) == (255, ("mask",))
        assert file.colormap(1)[1] == (0xF9, 0x7D, 0x1C, 255)
        assert file.tags()["flag_meanings"] == "no_event event withheld no_data"
    rasterio.shutil.copy(path, tmp_path / "seen.vrt", driver="VRT")
    assert "<Category>withheld</Category>" in (tmp_path / "seen.vrt").read_text()
    with rasterio.open(path.with_name("reason.tif")) as file:
        assert file.nodata is None  # 0 is an accepted tile.


def test_the_tables_and_report_are_those_of_the_result(result, saved):
    assert_geodataframe_equal(gpd.read_parquet(saved / "tiles.parquet"), result.shrug.tiles())
    events, expected = gpd.read_file(saved / "events.gpkg"), result.shrug.polygons(min_area=5)
    assert 0 < len(events) < len(result.shrug.polygons())
    assert events.geom_equals(expected.geometry).all()
    np.testing.assert_array_equal(events["area_ha"], expected["area_ha"])
    areas = pd.read_csv(saved / "areas.csv")
    assert list(areas["zone"].unique()) == ["'=1+1", "whole area"]
    np.testing.assert_allclose(areas["event_ha"].iloc[3:], result.shrug.areas()["event_ha"], atol=1e-4)
    assert "No guarantee holds." in (saved / "report.html").read_text(encoding="utf-8")


def test_the_composite_spans_its_dates(saved):
    (item,) = items(saved / "composite")
    assert item.properties["start_datetime"] == "2021-08-01T00:00:00Z"
    assert item.properties["end_datetime"] == "2021-08-06T23:59:59Z"


@pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
def test_an_unknown_date_and_place_are_marked_and_not_invented(tmp_path):
    picture = full(dates=0, crs=None)[["probability"]].drop_vars(["x", "y"])
    (item,) = items(picture.shrug.save(tmp_path))
    assert item.properties["shrug:datetime_unknown"] is True
    assert (item.geometry, item.bbox, item.properties["proj:code"]) == (None, None, None)
    with rasterio.open(item.assets["probability"].get_absolute_href()) as file:
        assert file.crs is None
        np.testing.assert_array_equal(file.read(1), picture["probability"])


def test_a_south_up_result_is_written_north_up(tmp_path):
    upright = full(dates=0)[["probability"]]
    upright.isel(y=slice(None, None, -1)).shrug.save(tmp_path)
    with rasterio.open(tmp_path / "scene" / "probability.tif") as file:
        assert file.transform == upright.rio.transform()
        np.testing.assert_array_equal(file.read(1), upright["probability"])


@pytest.mark.parametrize(
    "grid",
    [
        {"crs": "EPSG:32760", "west": 814_000.0, "north": 8_130_000.0},
        {"crs": "EPSG:4326", "pixel": 0.0003, "west": 179.95, "north": -16.9},
    ],
)
def test_a_footprint_is_cut_at_the_antimeridian(tmp_path, grid):
    (item,) = items(full(dates=0, **grid)[["mask"]].shrug.save(tmp_path))
    west, _, east, _ = item.bbox
    assert 179.9 < west < 180 and -180 < east < -179.9
    footprint = shapely.geometry.shape(item.geometry)
    assert footprint.area < 0.01 and footprint.bounds[::2] == (-180, 180)


def test_a_crs_without_a_code_is_spelt_out(tmp_path):
    result = full(dates=0, crs="+proj=laea +lat_0=40 +lon_0=-105 +ellps=WGS84", west=0.0, north=0.0)[["mask"]]
    (item,) = items(result.shrug.save(tmp_path))
    assert rasterio.CRS.from_wkt(item.properties["proj:wkt2"]) == result.rio.crs
