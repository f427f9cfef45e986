"""Real items of seven providers, with their assets mirrored to small local rasters."""

import json

import numpy as np
import pystac
import pytest

import shrug_cube as sc
from shrug_cube.core.layers import Quality
from shrug_cube.sources.stac.providers import bucket_access, find_provider
from shrug_cube.sources.stac.scenes import scene_of
from tests.stac import builders as make
from tests.stac.servers import is_local

ROLES = dict(zip(("blue", "green", "red", "nir_narrow", "swir1", "swir2"), make.NUMBERS, strict=True))
CLEAR_CLOUD_SHADOW = {
    "SCL": (4, 9, 3),
    "QA_PIXEL": (21824, 22280, 23888),
    "HLS_FMASK": (0, 2, 8),
    "DEA_FMASK": (1, 2, 3),
}
FILES = """cdse_l2a_pb0500_sensed2020 cdse_l2a_pb0512 cmr_hls_l30_v15 dea_landsat8_ard dea_s2a_ard
deafrica_c1_pb0510 es_c1_pb0511 es_l1c_pb0511 es_l2a_pb0214_false es_l2a_pb0509_true es_l2a_pb0511_true
es_landsat8 es_v0_2020 es_v0_pb0400 pc_landsat9 pc_s2_pb0212 pc_s2_pb0400 pc_s2_pb0510 usgs_landsat7_sr
usgs_landsat8_sr"""


@pytest.fixture
def real(data):
    return lambda name: json.loads((data / "stac_items" / f"{name}.json").read_text())


@pytest.fixture
def expected(real):
    return real("expected")


def mirror(feature, answer, folder):
    """Each band holds its own count, but for nodata in the first pixel. No file has a nodata tag."""
    red = feature["properties"] | feature["assets"][answer["bands"]["red"]["asset"]]
    crs = red.get("proj:epsg") or int(red.get("proj:code", "EPSG:32701")[5:])
    size, _, x, _, _, y = red.get("proj:transform", [30, 0, 499980, 0, -30, 5100000])[:6]
    on = make.grid(x, y, 6, size, crs)
    for key, asset in feature["assets"].items():
        asset["href"] = (folder / f"{key}.absent").as_uri()
        asset.pop("alternate", None)
    for fields in (feature["properties"], *feature["assets"].values()):
        if "proj:shape" in fields:
            fields["proj:shape"] = [6, 6]
    for number, band in enumerate(answer["bands"].values()):
        values = np.full((6, 6), 9000 + 100 * number, "int16" if band["nodata"] else "uint16")
        values[0, 0] = band["nodata"]
        feature["assets"][band["asset"]]["href"] = make.write(folder / f"{number}.tif", values, on)
    if mask := answer["mask"]:
        codes = np.repeat(np.uint16(CLEAR_CLOUD_SHADOW[mask["scheme"]]), 2)
        feature["assets"][mask["asset"]]["href"] = make.write(folder / "mask.tif", codes, on)
    assert all(is_local(asset["href"]) for asset in feature["assets"].values())
    return feature


def test_every_reflectance_item_is_listed(expected):
    names = [name.removesuffix(".json") for name, each in expected.items() if each["quantity"] != "radiance"]
    assert sorted(names) == FILES.split()


@pytest.mark.parametrize("name", FILES.split())
def test_reflectance(name, real, expected, tmp_path):
    answer = expected[f"{name}.json"]
    feature = mirror(real(name), answer, tmp_path)
    cube = sc.load(pystac.Item.from_dict(feature)).isel(time=0)
    for number, (role, band) in enumerate(answer["bands"].items()):
        values = cube[ROLES[role]].values.ravel()
        assert np.isnan(values[0])
        np.testing.assert_allclose(
            values[1:], (9000 + 100 * number) * band["scale"] + band["offset"], atol=1e-6
        )
    if answer["mask"]:
        assert cube.quality.values[1, ::2].tolist() == [Quality.CLEAR, Quality.CLOUD, Quality.SHADOW]
    else:
        assert "quality" not in cube
    if name != "cmr_hls_l30_v15":  # Only its collection says what it is.
        assert sc.load(feature | {"collection": "my-mirror"}).radiometry == cube.radiometry


def test_radiance_is_refused(real, tmp_path):
    feature = real("pc_landsat5_mss_l1")
    for asset in feature["assets"].values():
        asset["href"] = (tmp_path / "absent.tif").as_uri()
    with pytest.raises(sc.RadiometryError, match=r"LM05.*radiance.*landsat-c2-l2"):
        sc.load(feature)


@pytest.mark.parametrize("flag", [{"earthsearch:boa_offset_applied": False}, {}])
def test_a_derived_undecidable_item_is_refused_until_the_offset_is_given(flag, real, expected, tmp_path):
    feature = mirror(real("es_l2a_pb0509_true"), expected["es_l2a_pb0509_true.json"], tmp_path)
    del feature["properties"]["earthsearch:boa_offset_applied"]
    feature["properties"] |= flag
    with pytest.raises(sc.RadiometryError, match=r"S2A_13TDE.*undecidable.*sentinel-2-c1-l2a.*offset="):
        sc.load(feature)
    assert float(sc.load(feature, offset=-0.1).B02.max()) == pytest.approx(0.8)


def test_an_offset_for_undecidable_items_leaves_the_others_alone(tmp_path):
    items = [
        make.older(tmp_path, "known", True, counts=2000),
        make.older(tmp_path, "doubtful", False, counts=3000, time="2021-09-19T18:00:00Z"),
    ]
    np.testing.assert_allclose(sc.load(items, offset=-0.1).B04, 0.2, atol=1e-6)
    with pytest.warns(UserWarning, match="overrule"):
        np.testing.assert_allclose(sc.load(items[:1], offset=-0.1).B04, 0.1, atol=1e-6)


def test_hls_l30_mixes_with_s30(tmp_path):
    def granule(kind, keys, time):
        feature = make.item(f"HLS.{kind}.T13TDE.2021257T180000.v2.0", collection=f"HLS{kind}_2.0")
        feature["properties"] = {"datetime": time}
        layers = {key: np.int16(100 * number - 100) for number, key in enumerate(keys.split())}
        return make.fill(feature, tmp_path, layers | {"Fmask": np.uint8(0)})

    cube = sc.load(
        [
            granule("S30", "B02 B03 B04 B8A B11 B12 B05 B06 B07 B08", "2021-09-14T18:00:00Z"),
            granule("L30", "B02 B03 B04 B05 B06 B07 B10 B11", "2021-09-14T17:45:00Z"),
        ]
    )
    assert list(cube) == [*make.NUMBERS, "quality"]
    assert cube.sensor == "hls-l30, hls-s30"
    means = cube[list(make.NUMBERS)].to_dataarray().mean(["y", "x"]).T
    np.testing.assert_allclose(means, [np.arange(-1, 5) / 100] * 2, atol=1e-6)


@pytest.mark.parametrize(("satellite", "numbers"), [(8, "234567"), (7, "123457")])
def test_derived_digital_earth_africa_landsat(satellite, numbers, tmp_path):
    feature = make.item("a-uuid", collection=f"ls{satellite}_sr", platform=f"landsat-{satellite}")
    layers = {f"SR_B{number}": np.uint16(10000 + 1000 * i) for i, number in enumerate(numbers)}
    cube = sc.load(make.fill(feature, tmp_path, layers))
    np.testing.assert_allclose(
        cube.to_dataarray().mean(["time", "y", "x"]), 0.075 + 0.0275 * np.arange(6), atol=1e-6
    )


def test_an_unknown_product_is_read_by_its_band_names_and_never_guessed(tmp_path):
    stack = np.uint16([1000, 2000, 3000])[:, None, None]
    feature = make.fill(make.item("mine", collection="mine"), tmp_path, {"image": stack})
    with pytest.raises(sc.BandError, match=r"mine is no known reflectance product.*bands="):
        sc.load(feature)
    assert float(sc.load(feature, bands={"image": "red"}, scale=1e-4, offset=0).B04.max()) == pytest.approx(
        0.1
    )
    feature["assets"]["image"]["eo:bands"] = [{"common_name": name} for name in ("swir22", "nir08", "red")]
    with pytest.raises(sc.RadiometryError, match=r"mine.*no known scale"):
        sc.load(feature)
    feature["assets"]["image"]["raster:bands"] = [{"scale": scale} for scale in (1e-4, 1e-4, 2e-4)]
    cube = sc.load(feature)
    assert {band: round(float(cube[band].max()), 5) for band in cube} == {"B04": 0.6, "B8A": 0.2, "B12": 0.1}


def test_a_mirror_that_already_holds_reflectance_is_not_scaled_twice(tmp_path):
    feature = make.fill(make.sentinel(tmp_path), tmp_path, {"red": np.float32(0.2)})
    with pytest.raises(sc.RadiometryError, match="already hold reflectance"):
        sc.load(feature).B04.compute()


@pytest.mark.parametrize(
    ("name", "provider", "setting"),
    [
        ("usgs_landsat8_sr", "usgs", "AWS_REQUEST_PAYER"),
        ("es_l1c_pb0511", "earth-search", "AWS_REQUEST_PAYER"),
        ("cdse_l2a_pb0512", "cdse", "AWS_VIRTUAL_HOSTING"),
        ("dea_s2a_ard", "dea", "AWS_NO_SIGN_REQUEST"),
        ("deafrica_c1_pb0510", "deafrica", "AWS_S3_ENDPOINT"),
    ],
)
def test_buckets_get_their_settings(name, provider, setting, real):
    """From metadata only: nothing is loaded."""
    scene = scene_of(pystac.Item.from_dict(real(name)), None, None, None, None)
    owner, settings = bucket_access(scene.assets["B04"].file.href)
    assert owner == provider
    assert setting in settings


def test_catalogue_names_in_any_spelling():
    assert find_provider("Earth Search") is find_provider("earthsearch") is not None
    assert find_provider("PC") is find_provider("planetary_computer") is not None
    assert find_provider("elsewhere") is None
