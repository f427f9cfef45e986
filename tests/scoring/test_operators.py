import subprocess
import sys

import dask
import dask.array as da
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import f1_score

import shrug_cube as sc
from shrug_cube.core.layers import LAYERS, Decision, Mask, Quality
from shrug_cube.model.onnx_runtime import OnnxRuntime


def test_every_layer_lies_on_the_input_grid(cube, scored):
    assert list(scored) == list(LAYERS)
    for name, layer in LAYERS.items():
        assert (scored[name].dims, scored[name].dtype) == (("y", "x"), layer.dtype)
        if layer.per_tile:
            assert len(np.unique(scored[name][192:384, 192:384])) == 1
    xr.testing.assert_equal(scored.x, cube.x)
    assert scored.rio.crs == cube.rio.crs
    assert scored.attrs["model_checksum"] == sc.Model.load("burn-scar").checksum


@pytest.mark.parametrize(("model", "event"), [("burn-scar", "burned"), ("water", "water")])
def test_each_model_maps_its_own_event_in_a_simulated_scene(scene, model, event):
    mask = scene[0].shrug.score(model)["mask"].values
    assert f1_score(scene[1][event].values.ravel(), mask.ravel() == Mask.EVENT) > 0.9


@settings(max_examples=6)
@given(st.integers(7, 401), st.integers(60, 470))
def test_chunking_changes_nothing(cube, scored, rows, cols):
    chunked = cube.chunk(y=rows, x=cols).assign(B11=cube["B11"].chunk(y=193))
    xr.testing.assert_equal(chunked.shrug.score("burn-scar").compute(), scored)


def test_block_size_changes_nothing(cube, scored, monkeypatch):
    monkeypatch.setattr("shrug_cube.operators.blocks.block_chunks", lambda *shape: tuple((n,) for n in shape))
    xr.testing.assert_equal(cube.shrug.score("burn-scar").compute(), scored)


def test_dates_and_orientation_change_nothing(cube, scored):
    dates = pd.DatetimeIndex(["2024-07-01", "2024-07-06"], name="time")
    stack = xr.concat([cube.assign(B12=cube["B12"] * 0.5), cube], dates).isel(y=slice(None, None, -1))
    result = stack.transpose("x", "time", "y").chunk(time=2).shrug.score("burn-scar")
    assert result["risk"].dims == ("time", "y", "x")
    xr.testing.assert_equal(result.y, stack.y)
    xr.testing.assert_equal(result.isel(time=1, drop=True).sortby("y", ascending=False), scored)


@pytest.mark.parametrize("shape", [(1, 1), (5, 300), (193, 20)])
def test_small_cubes_equal_the_same_pixels_amid_no_data(cube, shape):
    corner = {"y": slice(shape[0]), "x": slice(shape[1])}
    bands = cube.drop_vars("quality")
    amid = bands.where(bands["B02"].isel(corner).notnull().reindex_like(bands, fill_value=False))
    xr.testing.assert_equal(bands.isel(corner).shrug.score("water"), amid.shrug.score("water").isel(corner))


@pytest.mark.parametrize("stray", [np.nan, np.inf])
def test_one_bad_pixel_spoils_only_itself(cube, scored, stray):
    spoilt = cube.copy(deep=True)
    spoilt["B04"][150, 150] = stray
    result = spoilt.shrug.score("burn-scar").compute()
    assert (result["mask"][150, 150], result["quality"][150, 150]) == (Mask.NO_DATA, Quality.NO_DATA)
    assert result["probability"].count() == scored["probability"].count() - 1
    assert abs(result["probability"] - scored["probability"]).max() < 0.1
    xr.testing.assert_equal(result["decision"], scored["decision"])


def test_the_network_runs_once_for_each_tile_with_data(cube, monkeypatch):
    calls, run = [], OnnxRuntime.__call__
    monkeypatch.setattr(OnnxRuntime, "__call__", lambda *args: calls.append(1) or run(*args))
    west = cube.drop_vars("quality").where(cube.x < cube.x[192])
    result = west.shrug.score("burn-scar").compute()
    assert len(calls) == 3
    east = result.isel(x=slice(192, None))
    assert (east["decision"] == Decision.NO_DATA).all() and (east["mask"] == Mask.NO_DATA).all()
    assert east[["risk", "input_ood", "probability"]].to_dataarray().isnull().all()


def test_building_computes_nothing_and_grows_with_chunks(cube):
    def refuse(*args, **kwargs):
        raise AssertionError("computed")

    band = ("y", "x"), da.full((19_200, 19_200), 0.1, np.float32, chunks=2304)
    with dask.config.set(scheduler=refuse):
        for operator in ("match", "embed", "predict", "ood", "score"):
            arguments = () if operator == "match" else ("water",)
            assert dask.is_dask_collection(getattr(cube.chunk(100).shrug, operator)(*arguments))
        result = xr.Dataset(dict.fromkeys(sc.Model.load("water").bands, band)).shrug.score("water")
    assert len(result.__dask_graph__()) < 60 * result["mask"].data.npartitions


def test_the_steps_agree_with_score(cube, scored):
    xr.testing.assert_equal(cube.shrug.predict("burn-scar")["entropy"], scored["entropy"])
    xr.testing.assert_equal(cube.shrug.ood("burn-scar")["embedding_ncdd"], scored["embedding_ncdd"])
    embedding = cube.shrug.embed("burn-scar")["embedding"].compute()
    assert embedding.sizes == {"y": 3, "x": 3, "feature": 384}
    assert embedding.x[1] == cube.x[192:384].mean()
    distance, _ = sc.Model.load("burn-scar").judge.reference.embedding_clusters.scores(embedding.values[1, 0])
    assert distance == pytest.approx(scored["embedding_distance"][200, 0].item())


def test_layers_picks_a_subset(cube, scored):
    xr.testing.assert_equal(cube.shrug.score("burn-scar", layers=["Risk", "mask"]), scored[["risk", "mask"]])
    with pytest.raises(sc.InputError, match=r"'riks'.*risk"):
        cube.shrug.score("burn-scar", layers="riks")


@pytest.mark.parametrize(
    ("model", "path"),
    [
        ("water", "sen1floods11/S2Hand/Spain_7370579_S2Hand.tif"),
        ("burn-scar", "burn/madeira-calheta-2016/post.tif"),
    ],
)
def test_no_seams_show(data, model, path):
    sensor = "sentinel-2-l1c" if model == "water" else "landsat-8"
    p = sc.load(data / path, sensor=sensor, scale=1e-4, offset=0).shrug.predict(model)["probability"].values
    steps = [np.abs(np.diff(p, axis=0)), np.abs(np.diff(p, axis=1)).T]
    borders = np.concatenate([step[191::192].ravel() for step in steps])
    assert np.nanmean(borders) <= 1.5 * np.nanmean(np.concatenate([step.ravel() for step in steps]))


def test_scoring_does_not_import_torch():
    code = (
        "import sys, shrug_cube; from shrug_cube.simulation.landscape import landscape;"
        "landscape(64)[0].shrug.score('water').compute();"
        "assert not {'torch', 'timm', 'onnx', 'sklearn'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
