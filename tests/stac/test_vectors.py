import json
import zipfile

import geopandas as gpd
import numpy as np
import pandas as pd
import pyogrio
import pyproj
import pytest
import shapely
from odc.geo.geobox import GeoBox
from odc.geo.xr import xr_zeros

from shrug_cube import InputError, SourceError
from shrug_cube.sources.vectors import rasterize, read_vectors

SHAPE = shapely.Polygon([(-105.5, 39.96), (-105.46, 39.97), (-105.48, 40.0)])
FRAME = gpd.GeoDataFrame({"name": ["Río Frío"]}, geometry=[SHAPE], crs=4326)


def assert_is_the_shape(frame):
    (shape,) = frame.to_crs(4326).geometry
    assert shape.symmetric_difference(SHAPE).area < 1e-4 * SHAPE.area
    assert not shape.has_z


@pytest.mark.parametrize("name", ["a.geojson", "a.gpkg", "a.shp", "a.fgb", "a.kml"])
@pytest.mark.parametrize("crs", [4326, 32613, 2232])
def test_formats_in_any_crs_with_upper_case_names_and_heights(tmp_path, name, crs):
    folder = tmp_path / "mes zones [été] (2)"
    folder.mkdir()
    FRAME.set_geometry(FRAME.force_3d(2500)).to_crs(crs).to_file(folder / name)
    for path in list(folder.iterdir()):
        path.rename(path.with_name(path.name.upper()))
    assert_is_the_shape(read_vectors(folder / name.upper()))


@pytest.mark.parametrize(("name", "inside"), [("a.zip", ""), ("my área.ZIP", "export/fire 1/")])
def test_a_zipped_shapefile(tmp_path, name, inside):
    FRAME.to_crs(3857).to_file(tmp_path / "fire.shp")
    with zipfile.ZipFile(tmp_path / name, "w") as archive:
        for path in tmp_path.glob("fire.*"):
            archive.write(path, inside + path.name)
            archive.writestr(f"__MACOSX/{inside}._{path.name}", "resource fork")
    frame = read_vectors(tmp_path / name)
    assert_is_the_shape(frame)
    assert frame["name"].tolist() == ["Río Frío"]


def test_a_byte_order_mark_and_geoparquet(tmp_path):
    (tmp_path / "a.json").write_text(FRAME.to_json(), encoding="utf-8-sig")
    FRAME.to_parquet(tmp_path / "a.parquet")
    assert_is_the_shape(read_vectors(tmp_path / "a.json"))
    assert_is_the_shape(read_vectors(tmp_path / "a.parquet"))


@pytest.mark.parametrize(
    "source",
    [
        SHAPE,
        shapely.GeometryCollection([SHAPE, shapely.Point(0, 0)]),
        SHAPE.__geo_interface__,
        {"type": "Feature", "geometry": SHAPE.__geo_interface__},
        json.loads(FRAME.to_crs(32613).to_json()),
        FRAME.geometry.to_crs(32613),
        FRAME.rename_geometry("outline"),
        gpd.GeoDataFrame(geometry=[None, SHAPE, shapely.Point(0, 0)], crs=4326),
    ],
)
def test_objects(source):
    assert_is_the_shape(read_vectors(source))


def test_invalid_polygons_keep_all_their_ground():
    bow_tie = shapely.Polygon([(0, 0), (2, 2), (2, 0), (0, 2)])
    overlapping = shapely.MultiPolygon([shapely.box(0, 0, 2, 2), shapely.box(1, 1, 3, 3)])
    shapes = read_vectors(gpd.GeoSeries([bow_tie, overlapping], crs=32613)).geometry
    assert shapes.is_valid.all()
    assert shapes.area.tolist() == [2, 7]


def test_layers(tmp_path):
    path = tmp_path / "a.gpkg"
    FRAME.set_geometry([SHAPE.centroid]).to_file(path, layer="ignition")
    FRAME.to_file(path, layer="fire")
    pyogrio.write_dataframe(pd.DataFrame({"style": ["red"]}), path, layer="layer_styles")
    assert_is_the_shape(read_vectors(path))
    FRAME.set_geometry([SHAPE.envelope]).to_file(path, layer="county")
    for name in (path, f"{path}|layername=fires"):
        with pytest.raises(InputError, match=r"layers fire, county.*\|layername=fire"):
            read_vectors(name)
    assert_is_the_shape(read_vectors(f"{path}|layername=fire"))


def test_faults_are_named(tmp_path):
    FRAME.to_file(tmp_path / "a.shp")
    (tmp_path / "a.prj").unlink()
    with pytest.raises(InputError, match=r"no coordinate reference system.*\.prj"):
        read_vectors(tmp_path / "a.shp")
    (tmp_path / "a.shx").unlink()
    (tmp_path / "cut.geojson").write_text(FRAME.to_json()[:150])
    (tmp_path / "text.zip").write_text("not an archive")
    for name in ("a.shp", "cut.geojson", "text.zip", "absent.gpkg"):
        with pytest.raises(SourceError, match=name):
            read_vectors(tmp_path / name)
    with pytest.raises(InputError, match="if these are metres"):
        read_vectors(FRAME.to_crs(32613).geometry[0])
    with pytest.raises(InputError, match="no polygons"):
        read_vectors(SHAPE.centroid)
    with pytest.raises(InputError, match="not valid GeoJSON"):
        read_vectors({"type": "Polygon"})


@pytest.mark.parametrize("flip", [1, -1])
@pytest.mark.parametrize(
    ("crs", "bounds", "drawn", "meant"),
    [
        (32613, (455000, 4420000, 463000, 4430000), SHAPE, SHAPE),
        (32613, (455000, 4420000, 463000, 4430000), *[shapely.box(-170, 39.98, 60, 80)] * 2),
        (
            32760,
            (810000, 8110000, 830000, 8125000),
            shapely.box(179.95, -17.03, -179.95, -16.98),
            shapely.box(-180.05, -17.03, -179.95, -16.98),
        ),
    ],
)
def test_the_mask_is_the_pixel_centres_inside(crs, bounds, drawn, meant, flip):
    grid = GeoBox.from_bbox(bounds, crs, resolution=100)
    like = xr_zeros(grid).to_dataset(name="a").isel(y=slice(None, None, flip)).chunk(37)
    mask = rasterize(read_vectors(drawn), like)
    lon, lat = pyproj.Transformer.from_crs(crs, 4326, always_xy=True).transform(*np.meshgrid(like.x, like.y))
    expected = shapely.contains_xy(meant, lon % 360 - 360, lat)
    assert mask.chunks == like.a.chunks
    assert 0 < expected.mean() < 1
    assert (mask.values != expected).sum() <= 1
