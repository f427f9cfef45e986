import json

import dask
import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

import shrug_cube as sc
from shrug_cube.bands.matching import match
from shrug_cube.core.layers import Quality
from tests.bands.builders import SIX, assert_holds, counts, cube, reflectance, refuse_to_compute

OLI = ["B2", "B3", "B4", "B5", "B6", "B7"]


def test_counts_need_a_scale_and_sentinel_2_an_offset():
    raw = cube(counts() + 1000)
    with pytest.raises(sc.RadiometryError, match="scale="):
        match(raw)
    with pytest.raises(sc.RadiometryError, match="offset="):
        match(raw, scale=1e-4)
    matched = match(raw, scale=1e-4, offset=-0.1)
    assert_holds(matched, reflectance())
    assert json.loads(matched.attrs["radiometry"]) == {"scale": 1e-4, "offset": -0.1, "source": "arguments"}


def test_landsat_offset_follows_from_its_scale():
    second = np.rint((reflectance() + 0.2) / 2.75e-5).astype("uint16")
    assert_holds(match(cube(counts(), OLI), sensor="landsat-8", scale=1e-4), reflectance())
    assert_holds(match(cube(second, OLI), sensor="landsat-8", scale=2.75e-5), second * 2.75e-5 - 0.2)
    with pytest.raises(sc.RadiometryError, match=r"0\.0000275"):
        match(cube(second, OLI), sensor="landsat-8", scale=1e-4)
    with pytest.raises(sc.RadiometryError, match="sun"):
        match(cube(second, OLI), sensor="landsat-8", scale=2e-5)


def test_declared_radiometry_applies_and_arguments_override_it():
    raw = cube(counts() + 1000).to_dataarray().assign_attrs(scale_factor=1e-4, add_offset=-0.1)
    assert_holds(match(raw), reflectance())
    assert_holds(match(raw, scale=1e-4), reflectance())
    assert_holds(match(raw, offset=0), reflectance() + 0.1)


def test_hls_counts_have_one_scale():
    assert_holds(match(cube(counts().astype("int16")), sensor="hls-s30"), reflectance())


@pytest.mark.parametrize(
    "arguments",
    [{"scale": 10000}, {"scale": 0}, {"scale": np.nan}, {"scale": "0.1"}, {"scale": 1e-4, "offset": -1000}],
)
def test_impossible_arguments(arguments):
    with pytest.raises(sc.RadiometryError, match="must be"):
        match(cube(counts()), **arguments)


def test_scale_one_passes_anything_through_and_keeps_doing_so():
    matched = match(cube(counts(3), SIX[:3]), scale=1, offset=0)
    assert_holds(match(matched), counts(3), SIX[:3])


def test_reflectance_is_not_scaled_again():
    with pytest.raises(sc.RadiometryError, match="already hold reflectance"):
        match(cube(reflectance()), scale=1e-4, offset=0)


CHUNKS = st.fixed_dictionaries(
    {"y": st.sampled_from([50, 64, 192, 384, -1]), "x": st.sampled_from([97, 192, -1])}
)


@given(CHUNKS, st.sampled_from(["everywhere", "one tile", "one band"]))
def test_lazy_counts_as_floats_are_refused_on_compute(chunks, where):
    values = reflectance(shape=(385, 193))
    values[{"everywhere": np.s_[:], "one tile": np.s_[:, 192:384], "one band": np.s_[4]}[where]] *= 1e4
    with dask.config.set(scheduler=refuse_to_compute):
        matched = match(cube(values).chunk(chunks))
    with pytest.raises(sc.RadiometryError, match="probably counts"):
        matched.B02.compute(scheduler="sync")


@given(CHUNKS)
def test_strays_cloud_and_zeros_pass_in_any_chunking(chunks):
    values = reflectance(shape=(385, 193))
    values[:, :192] = 1.4
    values[:, 200:264, :64] = 6.5
    values[:, 300:384] = 0
    values[:, 384, :] = values[:, :, 192] = 3000  # Alone in their ragged chunks.
    expected = np.where(values == 0, np.nan, values)
    assert_holds(match(cube(values).chunk(chunks)).compute(scheduler="sync"), expected)


@pytest.mark.parametrize("shape", [(1, 1), (3, 3), (1, 500), (97, 97)])
def test_counts_as_floats_are_refused_in_small_cubes(shape):
    with pytest.raises(sc.RadiometryError):
        match(cube(counts(shape=shape).astype("float32")))


def test_dark_water_in_float_counts_is_not_taken_for_reflectance():
    values = counts().astype("float32")
    values[3:] = 0.5
    assert_holds(match(cube(values), scale=1e-4, offset=0), values / 1e4)


@pytest.mark.parametrize(
    ("dtype", "fill"),
    [("uint16", 0), ("int16", -9999), ("int16", -999), ("float32", -3.4e38), ("float64", -1.7e308)],
)
def test_undeclared_fill_is_no_data(dtype, fill):
    values = counts().astype(dtype)
    values[:, :30] = fill
    values[5, 35, 0] = 0  # Dark in one band is data.
    expected = values.astype(float) / 1e4
    expected[:, :30] = np.nan
    assert_holds(match(cube(values), scale=1e-4, offset=0), expected)


def test_fill_that_the_user_scaled_is_no_data():
    values = reflectance()
    values[:, :30] = -0.2
    assert_holds(match(cube(values)), np.where(values < 0, np.nan, values))


def test_declared_nodata_and_infinities_leave_the_input_untouched():
    values = reflectance()
    values[0, :30], values[1, 0, :2] = 255, (np.inf, -np.inf)
    source = cube(values.copy())
    source.B02.attrs["nodata"] = 255
    assert_holds(match(source), np.where(np.abs(values) > 2, np.nan, values))
    np.testing.assert_array_equal(source.to_dataarray(), values)


def test_clean_float32_is_not_copied():
    values = reflectance()
    values[:, 0] = np.nan
    assert np.shares_memory(match(cube(values)).B04.values, values)


class TestMatchedCube:
    ARGUMENTS = {"sensor": "landsat-8", "scale": 1e-4, "offset": -0.1, "bands": [*OLI, "QA_PIXEL"]}  # noqa: RUF012

    @pytest.fixture
    def matched(self):
        values = counts(7) + 1000
        values[6], values[6, :5] = 21824, 22280
        return match(cube(values, "abcdefg"), **self.ARGUMENTS)

    def check(self, matched):
        assert_holds(matched, reflectance(7)[:6])
        assert matched.quality.dtype == "uint8"
        assert (matched.quality[:5] == Quality.CLOUD).all() and (matched.quality[5:] == Quality.CLEAR).all()

    def test_matching_again_changes_nothing(self, matched):
        xr.testing.assert_identical(match(matched), matched)
        xr.testing.assert_identical(match(matched, **self.ARGUMENTS), matched)

    @pytest.mark.parametrize("keep_attrs", [True, False])
    @pytest.mark.parametrize(
        "work",
        [
            lambda cube: cube.where(cube.B02 > 0),
            lambda cube: cube.to_dataarray(),
            lambda cube: cube * 1.0,
            lambda cube: cube.astype("float64"),
            lambda cube: xr.concat([cube.isel(y=slice(9)), cube.isel(y=slice(9, None))], "y"),
            lambda cube: xr.concat([cube, cube], "time").median("time"),
        ],
    )
    def test_it_survives_ordinary_work(self, matched, work, keep_attrs):
        self.check(match(work(matched) if keep_attrs else work(matched).drop_attrs()))

    def test_it_survives_netcdf(self, matched, tmp_path):
        matched.to_netcdf(tmp_path / "cube.nc")
        with xr.open_dataset(tmp_path / "cube.nc") as reopened:
            self.check(match(reopened))

    def test_turned_back_into_counts(self, matched):
        raw = (matched * 1e4).assign_attrs(matched.attrs)
        with pytest.raises(sc.RadiometryError, match="probably counts"):
            match(raw)
        self.check(match(raw, scale=1e-4, offset=0))
        self.check(match(raw.round().astype("uint16"), scale=1e-4, offset=0))

    @pytest.mark.parametrize("names", [OLI, ["B02", "B03", "B04", "B05", "B06", "B07"]])
    def test_renamed_to_landsat_numbers(self, matched, names):
        renamed = matched.drop_vars("quality").rename(dict(zip(SIX, names, strict=True)))
        assert_holds(match(renamed, sensor="hls-l30"), reflectance(7)[:6])

    def test_a_forgotten_offset_can_be_removed_later(self):
        matched = match(cube(counts() + 1000), scale=1e-4, offset=0)
        assert_holds(match(matched, offset=-0.1), reflectance())
