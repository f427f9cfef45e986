import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

import shrug_cube as sc
from shrug_cube.bands.matching import match, select
from shrug_cube.bands.schema import SCHEMA
from shrug_cube.bands.sensors import find_sensor
from tests.bands.builders import SIX, assert_holds, cube, reflectance

SPELLINGS = [
    ("B02 B03 B04 B8A B11 B12", None),
    ("B02 B03 B04 B8A B11 B12", "landsat-5"),
    ("b2 b3 b4 b8a b11 b12", None),
    ("B02_10m B03_10m B04_10m B8A_20m B11_20m B12_20m", None),
    ("B2_median B3_median B4_median B8A_median B11_median B12_median", None),
    ("blue green red nir08 swir16 swir22", None),
    ("Blue Green Red NIR SWIR1 SWIR2", "landsat-8"),
    ("BLUE GREEN RED NIR_NARROW SWIR_1 SWIR_2", None),
    ("nbart_blue nbart_green nbart_red nbart_nir_2 nbart_swir_2 nbart_swir_3", None),
    ("SR_B2 SR_B3 SR_B4 SR_B5 SR_B6 SR_B7", None),
    ("SR_B1 SR_B2 SR_B3 SR_B4 SR_B5 SR_B7", "landsat-7"),
    ("B1 B2 B3 B4 B5 B7", "LANDSAT_5"),
    ("B2 B3 B4 B5 B6 B7", "landsat-9"),
    ("B02 B03 B04 B05 B06 B07", "hls-l30"),
    ("B02 B03 B04 B8A B11 B12", "hls-s30"),
]


@pytest.mark.parametrize(("names", "sensor"), SPELLINGS)
def test_spellings(names, sensor):
    values = reflectance()
    matched = match(cube(values, names.split()), sensor=sensor)
    assert tuple(matched) == SIX
    assert_holds(matched, values)


@given(
    st.sampled_from(SPELLINGS),
    st.permutations(range(6)),
    st.permutations(["band", "y", "x"]),
    st.sampled_from([str.lower, str.upper]),
)
def test_order_and_case_change_nothing(spelling, order, dims, case):
    values = reflectance(shape=(5, 7))
    stack = cube(values, map(case, spelling[0].split())).to_dataarray("band")
    assert_holds(match(stack.isel(band=order).transpose(*dims), sensor=spelling[1]), values)


@given(st.sets(st.sampled_from(SCHEMA), min_size=1))
def test_any_subset_of_sentinel_2_is_itself(names):
    names = sorted(names)
    values = reflectance(len(names), (3, 4))
    matched = match(cube(values, names), sensor="sentinel-2")
    assert_holds(matched, values, names)
    assert_holds(match(matched), values, names)


@pytest.mark.parametrize(
    "names",
    [
        "B2 B3 B4 B5 B6 B7",
        "B02 B03 B04 B05 B06 B07",
        "SR_B1 SR_B2 SR_B3 SR_B4 SR_B5 SR_B7",
        "B2 B3 B4",
        "B2 B3 B4 B5 B8 B11",
    ],
)
def test_numbers_that_fit_several_sensors_are_refused(names):
    with pytest.raises(sc.BandError, match="sensor="):
        match(cube(reflectance(len(names.split())), names.split()))


def test_landsat_thermal_and_panchromatic_bands_are_left_out():
    values = reflectance(11)
    matched = match(cube(values, [f"B{n}" for n in range(1, 12)]), sensor="landsat-8")
    assert_holds(matched, values[[0, 1, 2, 3, 4, 8, 5, 6]], list(matched))
    assert list(matched) == ["B01", "B02", "B03", "B04", "B8A", "B10", "B11", "B12"]


@pytest.mark.parametrize(
    ("names", "sensor"),
    [
        (" ".join(SCHEMA), "landsat-8"),
        ("SR_B2 SR_B3 SR_B4", "sentinel-2"),
        ("SR_B2 SR_B5 SR_B6 SR_B7", "landsat-5"),
    ],
)
def test_a_sensor_that_contradicts_the_names_is_refused(names, sensor):
    with pytest.raises(sc.BandError, match="Correct sensor="):
        match(cube(reflectance(len(names.split())), names.split()), sensor=sensor)


def test_one_band_under_two_names_is_refused():
    with pytest.raises(sc.BandError, match="B04 and red"):
        match(cube(reflectance(2), ["B04", "red"]))


def test_unnamed_bands():
    values = reflectance(8)
    stack = xr.DataArray(values, dims=("band", "y", "x"))
    assert_holds(match(stack, bands=["-", *SIX, "elevation"]), values[1:7])
    assert_holds(match(stack, bands="-, B02,B03,B04,B8A,B11,B12,"), values[1:7])
    assert_holds(match(stack[:7], sensor="landsat-8"), values[1:7])
    for arguments in ({}, {"sensor": "sentinel-2"}, {"bands": SIX}):
        with pytest.raises(sc.BandError, match="bands="):
            match(stack, **arguments)


def test_a_mapping_works_in_either_direction_and_may_be_partial():
    values = reflectance()
    source = cube(values, ["B02", "green", "c", "d", "e", "f"])
    mapping = dict(zip("cdef", SIX[2:], strict=True))
    assert_holds(match(source, bands=mapping), values)
    assert_holds(match(source, bands={new: old for old, new in mapping.items()}), values)
    with pytest.raises(sc.BandError, match="own names"):
        match(source, bands={"g": "B04"})


def test_a_list_of_the_variables_own_names_swaps_nothing():
    values = reflectance()
    assert_holds(match(cube(values), bands=SIX[::-1]), values)
    in_words = cube(values, ["blue", "green", "red", "nir08", "swir16", "swir22"])
    assert_holds(match(in_words[sorted(in_words)], bands=SIX), values)


def test_a_shorter_list_picks_bands():
    assert list(match(cube(reflectance()).to_dataarray(), bands=["red", "B12"])) == ["B04", "B12"]


def test_wide_nir_stands_in_and_is_recorded():
    values = reflectance()
    chosen = select(match(cube(values, ["B02", "B03", "B04", "B08", "B11", "B12"])), SIX)
    assert_holds(chosen, values)
    assert chosen.attrs["band_substitutions"] == "B08 stands in for B8A"
    both = select(match(cube(values[:2], ["B08", "B8A"])), ["B8A"])
    np.testing.assert_array_equal(both.B8A, values[1])
    assert "band_substitutions" not in both.attrs


def test_missing_bands_are_named():
    with pytest.raises(sc.BandError, match=r"B11 \(SWIR1\), B12 \(SWIR2\).*only B02, B03, B04, B8A"):
        select(match(cube(reflectance(4), SIX[:4])), SIX)


def test_sensor_names():
    assert [find_sensor(name).name for name in ("Sentinel-2B", "S2_L2A", "LC08", "HLSL30")] == [
        "sentinel-2",
        "sentinel-2-l2a",
        "landsat-8",
        "hls-l30",
    ]
    with pytest.raises(sc.BandError, match="Choose one of"):
        find_sensor("landsat-6")
