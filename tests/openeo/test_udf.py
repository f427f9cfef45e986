import json
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from openeo.udf import execute_local_udf
from openeo.udf.run_code import load_module_from_string

import shrug_cube as sc
from shrug_cube.core.layers import LAYERS, Decision, Mask, Quality, Reason
from tests.openeo.backend import call, metadata, windows

COUNTS = {"scale": 1e-4, "offset": 0}


def run(chunk, epsg=32631, **options):
    udf = sc.openeo.udf("burn-scar", **COUNTS | options)
    return call(udf.code, json.loads(json.dumps(udf.context)), chunk, epsg)


def assert_same(bands, result):
    for name, layer in result.items():
        np.testing.assert_allclose(bands.sel(bands=name), layer, rtol=0, atol=1e-4, err_msg=name)


@pytest.mark.parametrize(("size", "per_date"), [(192, True), (192, False), (384, True)])
def test_windows_equal_the_accessor_on_a_real_flood(flood, size, per_date):
    udf = sc.openeo.udf("water", **COUNTS)
    result = flood.shrug.score("water", **COUNTS).compute()
    assert (result["mask"] == Mask.EVENT).any()
    assert {Quality.CLEAR, Quality.CLOUD, Quality.NO_DATA} == set(np.unique(result["quality"]))
    assert_same(windows(udf.code, udf.context, flood, size, per_date=per_date), result)


def test_windows_equal_the_accessor_on_a_real_fire(fire):
    udf = sc.openeo.udf("burn-scar", sensor="landsat-8", **COUNTS)
    result = fire["post"].shrug.score("burn-scar", sensor="landsat-8", **COUNTS).compute()
    assert (result["mask"] == Mask.EVENT).any()
    assert_same(windows(udf.code, udf.context, fire["post"]), result)


@pytest.mark.parametrize("shape", [(224, 224), (1, 5), (193, 100)])
def test_a_whole_cube_of_any_size_equals_the_accessor(chunk, shape):
    cube = chunk[:, : shape[0], : shape[1]]
    assert_same(run(cube, None, overlap=0), cube.shrug.score("burn-scar", **COUNTS).compute())


def test_a_chunk_too_small_for_a_rim_is_scored_whole(chunk):
    xr.testing.assert_equal(run(chunk[:, :30, :30]), run(chunk[:, :30, :30], overlap=0))


@pytest.mark.parametrize(
    "order", [("bands", "t", "y", "x"), ("x", "y", "t", "bands"), ("t", "x", "bands", "y")]
)
def test_any_order_of_dimensions_comes_back_as_it_went_in(chunk, order):
    dated = chunk.expand_dims(t=np.array(["2021-07-01", "2021-07-06"], "datetime64[ns]"))
    out = run(dated.transpose(*order))
    assert (out.dims, out.dtype) == (order, "float32")
    np.testing.assert_array_equal(out["t"], dated["t"])
    xr.testing.assert_equal(out.isel(t=1, drop=True).transpose(*chunk.dims), run(chunk))


def test_a_cube_that_runs_south_to_north_gives_the_same_map(chunk):
    turn = {"y": slice(None, None, -1), "x": slice(None, None, -1)}
    xr.testing.assert_equal(run(chunk.isel(turn), overlap=0).isel(turn), run(chunk, overlap=0))


def test_the_rim_is_context_and_is_not_scored(chunk):
    out = run(chunk)
    seen = np.zeros((224, 224), bool)
    seen[16:-16, 16:-16] = True
    np.testing.assert_array_equal(out.sel(bands="probability").notnull(), seen)
    np.testing.assert_array_equal(out.sel(bands="mask") != Mask.NO_DATA, seen)
    bare = run(chunk.where(seen))
    np.testing.assert_array_equal(bare.sel(bands="probability").notnull(), seen)
    assert not bare.sel(bands="probability").equals(out.sel(bands="probability"))


def test_a_chunk_of_nothing_is_no_data(chunk):
    out = run(chunk * np.nan)
    for name, layer in LAYERS.items():
        np.testing.assert_array_equal(out.sel(bands=name), np.full((224, 224), layer.fill), name)


def test_coarse_pixels_abstain_where_the_crs_is_known(chunk):
    coarse = chunk.assign_coords(x=600000 + np.arange(224) * 250.0, y=5600000 - np.arange(224) * 250.0)
    centre = {"x": 100, "y": 100}
    for cube, epsg, flagged in ((coarse, 32631, True), (chunk, 32631, False), (coarse, None, False)):
        decision, reason = run(cube, epsg, layers="decision,reason").isel(centre).values.astype(int)
        assert bool(reason & Reason.RESOLUTION_OUT_OF_RANGE) == flagged
        assert decision == Decision.ABSTAIN or not flagged


@settings(max_examples=8)
@given(st.lists(st.sampled_from(list(LAYERS)), min_size=1, unique=True))
def test_metadata_and_bands_agree_for_any_layers(layers):
    udf = sc.openeo.udf("water", layers=layers, overlap=0)
    bands = list(sc.Model.load("water").bands)
    out = call(
        udf.code, udf.context, xr.DataArray(np.full((6, 8, 8), 0.2), {"bands": bands}, ("bands", "y", "x"))
    )
    declared = load_module_from_string(udf.code)["apply_metadata"](metadata(bands), udf.context)
    assert declared.band_names == out["bands"].values.tolist() == layers


def test_a_context_written_by_hand_has_the_defaults(chunk):
    code, context = (
        sc.openeo.udf("water").code,
        {"model": "burn-scar", "executor-memoryOverhead": "2G", **COUNTS},
    )
    xr.testing.assert_equal(call(code, context, chunk, 32631), run(chunk))
    declared = load_module_from_string(code)["apply_metadata"](metadata(["B02"]), context)
    assert declared.band_names == list(LAYERS)


def test_the_code_is_constant_and_the_settings_are_json():
    odd = sc.openeo.udf("water", bands={"a'\n": "red"}, max_risk=np.float32(0.25), layers="risk")
    shipped = (Path(__file__).parents[2] / "udf" / "score.py").read_text()
    assert odd.code == sc.openeo.udf("burn-scar", **COUNTS).code == shipped
    assert json.loads(json.dumps(odd.context)) == odd.context
    assert "\ndef apply_metadata(" in shipped


def test_a_model_in_a_file_or_in_memory_runs(chunk, tmp_path):
    mine = sc.Model.load("burn-scar").revised(name="mine")
    for model in (mine, mine.save(tmp_path / "mine.shrug")):
        udf = sc.openeo.udf(model, **COUNTS)
        (out,) = execute_local_udf(udf, chunk).get_datacube_list()
        np.testing.assert_allclose(out.get_array(), run(chunk, None), atol=1e-4)
    assert udf.context["model"] == str(tmp_path / "mine.shrug")


def test_the_model_is_opened_once(chunk, tmp_path):
    path = sc.Model.load("burn-scar").save(tmp_path / "once.shrug")
    code, context = sc.openeo.udf("water").code, {"model": str(path), **COUNTS}
    first = call(code, context, chunk)
    path.unlink()
    xr.testing.assert_equal(call(code, context, chunk), first)


@pytest.mark.parametrize(
    ("spoil", "fix"),
    [
        (lambda cube: cube.drop_sel(bands="B12"), r"needs B12.*Load the missing bands"),
        (lambda cube: cube.drop_vars("bands"), "Pass bands="),
        (lambda cube: cube.isel(bands=0), "all of the model's bands"),
        (lambda cube: xr.DataArray(cube.values), "apply_neighborhood"),
        (lambda cube: cube / 10000, "scale=1 and offset=0"),
    ],
)
def test_a_faulty_chunk_names_the_fix(chunk, spoil, fix):
    with pytest.raises(sc.InputError, match=fix):
        run(spoil(chunk))


@pytest.mark.parametrize(
    ("context", "fix"),
    [
        (None, r"sc\.openeo\.udf"),
        ({"model": "burn-scar"}, "Pass scale= and offset="),
        ({"model": "burn-scar", "max-risk": 0.2}, "unknown key 'max-risk'"),
        ({"model": "burn-scar", "max_risk": {"from_parameter": "max_risk"}}, "a number from 0 to 1"),
        ({"model": "burn-scar", "layers": "mask"}, "Give a list"),
        ({"model": "absent"}, "Build an archive"),
        ({"model": "burn-scar", "checksum": "0" * 64}, "Build an archive of the job's model"),
    ],
)
def test_a_faulty_context_names_the_fix(chunk, context, fix):
    with pytest.raises(sc.ShrugError, match=fix):
        call(sc.openeo.udf("water").code, context, chunk)


@pytest.mark.parametrize(
    "options",
    [
        {"scale": 1e-4},
        {"scale": 10000},
        {"max_risk": 10},
        {"overlap": -1},
        {"layers": "change"},
        {"sensor": "x"},
    ],
)
def test_what_would_fail_in_the_cloud_fails_at_once(options):
    with pytest.raises(sc.InputError):
        sc.openeo.udf("water", **options)
