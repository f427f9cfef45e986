"""Grids, mosaics and areas, on simulated items."""

import json
import subprocess
import sys

import numpy as np
import pystac
import pytest
import shapely
import xarray as xr
from dask.base import tokenize
from pyproj import Transformer
from rasterio.warp import transform_bounds

import shrug_cube as sc
from shrug_cube.core.layers import Quality
from tests.stac import builders as make


def box_of(on):
    return transform_bounds(str(on.crs), 4326, *on.boundingbox)


def degrees(cube):
    return Transformer.from_crs(cube.rio.crs, 4326, always_xy=True).transform(*np.meshgrid(cube.x, cube.y))


def test_loading_is_lazy_and_gives_a_matched_cube(server):
    cube = sc.load(make.sentinel(server.folder, url=server.url))
    assert server.log == []
    assert {name: (layer.dims, layer.dtype.name) for name, layer in cube.items()} == dict.fromkeys(
        make.NUMBERS, (("time", "y", "x"), "float32")
    ) | {"quality": (("time", "y", "x"), "uint8")}
    assert cube.odc.geobox == make.GRID
    assert json.loads(cube.radiometry) == {"scale": 1e-4, "offset": -0.1, "source": "provider table"}
    cube.B04.compute()
    assert {route.rsplit("/")[-1] for _, route, _ in server.log} == {"red.tif"}
    xr.testing.assert_identical(cube.shrug.match(), cube)


def test_halves_with_different_offsets_join_and_other_orbits_stay_apart(tmp_path):
    west = np.where(np.arange(40) < 30, 3000, 0)
    items = [
        make.older(tmp_path, "east", True, counts=2000, on=make.grid(450_400), time="2021-09-14T18:00:09Z"),
        make.sentinel(tmp_path, "west", counts=west, scl=np.where(west, 4, 0)),
        make.sentinel(tmp_path, "next orbit", time="2021-09-14T19:40:00Z"),
    ]
    cube = sc.load(items + items[:1])
    assert cube.sizes == {"time": 2, "y": 40, "x": 60}
    np.testing.assert_allclose(cube.B11[0], 0.2, atol=1e-6)
    assert (cube.quality[0] == Quality.CLEAR).all()
    assert (cube.quality[1, :, 40:] == Quality.NO_DATA).all()
    records = [(each["id"], each["time"][11:16], each["offset"]) for each in json.loads(cube.source_items)]
    assert records == [("west", "18:00", -0.1), ("east", "18:00", 0), ("next orbit", "19:40", -0.1)]


def test_a_box_keeps_landsat_pixels_where_they_are(tmp_path):
    on = make.grid(449_985, -3_077_085, 60, 30, 32656)
    counts = np.random.default_rng(0).integers(8000, 20000, on.shape, dtype="uint16")
    feature = make.fill(
        make.item("LC08_L2SP_088080", on, collection="landsat-c2-l2"), tmp_path, {"red": counts}, on
    )
    cube = sc.load(feature, bbox=box_of(on[20:40, 10:30]))
    rows, columns = on.overlap_roi(cube.odc.geobox)
    assert 20 <= cube.sizes["x"] <= 22
    np.testing.assert_allclose(cube.B04[0], counts[rows, columns] * 2.75e-5 - 0.2, atol=1e-6)


def test_bands_of_two_resolutions_and_masks_that_keep_their_classes(tmp_path):
    fine, coarse = make.grid(size=240, resolution=10), make.grid(size=120)
    random = np.random.default_rng(0)
    red, swir = (random.integers(1500, 4000, on.shape, dtype="uint16") for on in (fine, coarse))
    feature = make.fill(
        make.item("S2A_L2A", fine, **{"s2:processing_baseline": "03.00"}), tmp_path, {"red": red}, fine
    )
    # Vegetation and cloud, whose mean in an overview is water.
    scl = np.where(random.random(coarse.shape) < 0.9, 8, 4).astype("uint8")
    make.fill(
        feature, tmp_path, {"swir22": swir, "scl": scl}, coarse, nodata=0, overview_count=2, blocksize=128
    )
    cube = sc.load(feature).isel(time=0)
    np.testing.assert_allclose(cube.B04, red / 1e4, atol=1e-6)
    np.testing.assert_allclose(cube.B12, np.kron(swir, np.ones((2, 2))) / 1e4, atol=1e-6)
    cube = sc.load(feature, resolution=80).isel(time=0)
    np.testing.assert_allclose(cube.B04, red.reshape(30, 8, 30, 8).mean((1, 3)) / 1e4, atol=1e-6)
    np.testing.assert_allclose(cube.B12, swir.reshape(30, 4, 30, 4).mean((1, 3)) / 1e4, atol=2e-4)
    assert (cube.quality == Quality.CLOUD).all()


@pytest.mark.parametrize(
    ("meridian", "zones", "crs"),
    [(-108, (32612, 32613), None), (-108, (32612, 32613), "EPSG:4326"), (180, (32660, 32601), None)],
)
def test_an_area_across_two_zones_or_the_antimeridian(meridian, zones, crs, tmp_path):
    """Each file's counts give its pixels' longitude, so a misplaced pixel shows."""
    items = []
    for zone, side in zip(zones, (-1, 1), strict=True):
        x, y = Transformer.from_crs(4326, zone, always_xy=True).transform(meridian + side * 0.02, 40)
        on = make.grid(round(x, -2) - 2400, round(y, -2) + 2400, 160, 30, zone)
        centres = np.meshgrid(*(on.coordinates[dim].values for dim in "xy"))
        lon, _ = Transformer.from_crs(zone, 4326, always_xy=True).transform(*centres)
        counts = 6000 + ((lon - meridian + 180) % 360 - 180) * 5e4
        items.append(make.sentinel(tmp_path, f"S2A_{zone}", counts.round(), on=on, keys=["red"]))
    box = (meridian - 0.03, 39.99, (meridian + 180.03) % 360 - 180, 40.01)
    (tmp_path / "items.json").write_text(json.dumps({"type": "FeatureCollection", "features": items}))
    cube = sc.load(sc.search(box, catalog=tmp_path / "items.json"), crs=crs)
    east = (degrees(cube)[0] - meridian + 180) % 360 - 180
    assert cube.sizes["time"] == 1
    assert -0.032 < east.min() < -0.029 < 0.029 < east.max() < 0.032
    np.testing.assert_allclose(cube.B04[0], 0.5 + 5 * east, atol=5 * 0.0003)
    assert sc.load(items).sizes["x"] < 300
    if meridian == 180:
        with pytest.raises(sc.InputError, match="antimeridian"):
            sc.load(items, crs=4326)


def test_a_file_stored_south_up_is_turned(tmp_path):
    counts = np.arange(2000, 3600).reshape(40, 40)
    cube = sc.load(make.sentinel(tmp_path, counts=counts[::-1], on=make.GRID.flipy(), keys=["red"]))
    assert cube.odc.geobox == make.GRID
    np.testing.assert_allclose(cube.B04[0], counts / 1e4 - 0.1, atol=1e-6)


@pytest.mark.parametrize(("resolution", "crs"), [(15, None), (7, None), (15, "EPSG:32612")])
def test_resampling_leaves_no_seam_between_chunks(resolution, crs, tmp_path):
    on = make.grid(size=2000, resolution=10)[:60]
    feature = make.sentinel(tmp_path, counts=2000 + np.arange(2000), on=on, keys=["red"])
    red = sc.load(feature, resolution=resolution, crs=crs).B04[0]
    x, y = Transformer.from_crs(red.rio.crs, 32613, always_xy=True).transform(*np.meshgrid(red.x, red.y))
    inside = shapely.contains_xy(on.extent.geom.buffer(-10), x, y)
    assert len(red.chunks[1]) > 1
    np.testing.assert_allclose((red.values * 1e4 - 1000)[inside], (x[inside] - 450_005) / 10, atol=0.7)


@pytest.mark.parametrize("mask", [True, False])
def test_pixels_outside_a_polygon_are_no_data(mask, tmp_path):
    west, south, east, north = box_of(make.GRID[5:35, 5:35])
    triangle = shapely.Polygon([(west, south), (east, south), (west, north)])
    feature = make.sentinel(tmp_path)
    if not mask:
        del feature["assets"]["scl"]
    cube = sc.load(feature, aoi=triangle).isel(time=0)
    inside = shapely.contains_xy(triangle, *degrees(cube))
    assert (cube.B02.dtype, cube.quality.dtype, cube.rio.crs) == ("float32", "uint8", "EPSG:32613")
    np.testing.assert_array_equal(cube.B02.notnull(), inside)
    np.testing.assert_array_equal(cube.quality, np.where(inside, Quality.CLEAR, Quality.OUTSIDE_AREA))


def test_chunks_beyond_the_polygons_are_not_read(server):
    on = make.grid(size=2400, resolution=10)
    feature = make.sentinel(server.folder, on=on, url=server.url, keys=["red"])
    corners = shapely.MultiPolygon([shapely.box(*box_of(on[a:b, a:b])) for a, b in ((9, 19), (2380, 2390))])
    red = sc.load(feature, aoi=corners).B04
    assert red.chunks[1][:2] == (1152, 1152)
    assert red[0, 1152:2304, :1152].isnull().all()
    assert server.log == []
    assert 200 <= red.count() <= 220


def test_the_search_area_is_the_default(tmp_path):
    (tmp_path / "item.json").write_text(json.dumps(make.sentinel(tmp_path)))
    part = box_of(make.GRID[10:20, 30:])
    items = sc.search((part[0], part[1], part[2] + 0.01, part[3]), catalog=tmp_path / "item.json")
    items.save_object(str(tmp_path / "saved.json"))
    for source in (items, items[0], list(items), tmp_path / "saved.json"):
        assert sc.load(source).sizes["x"] in (10, 11)
    assert sc.load(items, bbox=box_of(make.GRID)).sizes["x"] >= 40


def test_items_in_any_container(tmp_path):
    feature = make.sentinel(tmp_path)
    expected = sc.load(feature).compute().drop_attrs()
    for asset in feature["assets"].values():
        asset["href"] = asset["href"].removeprefix(f"{tmp_path.as_uri()}/")
    path = tmp_path / "my item [1].json"
    path.write_text(json.dumps(feature), encoding="utf-8-sig")
    item = pystac.Item.from_dict(feature, href=str(path))
    for source in (path, str(path), [path], item, pystac.ItemCollection([item])):
        xr.testing.assert_equal(sc.load(source).drop_attrs(), expected)


def test_a_mirrors_absolute_paths_stay_local(tmp_path, nowhere):
    feature = make.sentinel(tmp_path) | {"links": [{"rel": "self", "href": f"{nowhere}/item.json"}]}
    for asset in feature["assets"].values():
        asset["href"] = asset["href"].removeprefix("file://")
    np.testing.assert_allclose(sc.load(pystac.Item.from_dict(feature)).B04, 0.2, atol=1e-6)


@pytest.mark.parametrize(
    ("arguments", "error", "words"),
    [
        ({"bbox": (10, 10, 11, 11)}, sc.InputError, "None of the 1 items covers the area"),
        ({"bbox": (39.9, -105.6, 40.1, -105.5)}, sc.InputError, "longitude first"),
        ({"bbox": (-105.5, 39.9, -105.6, 40.1)}, sc.InputError, "west, south, east, north"),
        ({"bbox": (1, 2, 3)}, sc.InputError, "four numbers"),
        ({"resolution": 0}, sc.InputError, "above 0"),
        ({"resolution": 30, "crs": 4326}, sc.InputError, "in degrees"),
        ({"resolution": 0.0003}, sc.LimitError, "coarser resolution"),
        ({"crs": "nonsense"}, sc.InputError, "Unknown crs"),
        ({"bands": ["B04", "B05"]}, sc.BandError, r"lack B05 \(red edge 1\)"),
        ({"bands": ["B04", "purple"]}, sc.BandError, "picks among"),
    ],
)
def test_bad_arguments(arguments, error, words, tmp_path):
    with pytest.raises(error, match=words):
        sc.load(make.sentinel(tmp_path), **arguments)


def test_task_names_follow_the_job_and_not_the_process_or_signature(tmp_path, nowhere):
    def token(signature, **arguments):
        feature = make.older(tmp_path, "a", False)
        for key, asset in feature["assets"].items():
            asset["href"] = f"{nowhere}/{key}.tif?se=1&sig={signature}"
        (tmp_path / "item.json").write_text(json.dumps(feature))
        cube = sc.load(feature, **({"offset": 0, "aoi": area} | arguments))
        assert signature not in repr(cube.attrs)
        return tokenize(cube), cube.B04.data.name

    area = shapely.box(*box_of(make.GRID)).__geo_interface__
    others = [{"offset": -0.1}, {"resolution": 30}, {"aoi": shapely.box(*box_of(make.GRID[1:]))}]
    assert len({token("first", **each)[1] for each in [{}, *others]}) == 4
    assert token("first") == token("second")
    code = f"print(tokenize(sc.load({str(tmp_path / 'item.json')!r}, offset=0, aoi={area})))"
    command = [sys.executable, "-c", f"import shrug_cube as sc; from dask.base import tokenize; {code}"]
    assert subprocess.check_output(command, text=True).strip() == token("first")[0]
