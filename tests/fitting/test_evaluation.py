import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import f1_score

import shrug_cube as sc
from shrug_cube.bands.schema import SHARED_BANDS
from shrug_cube.cli import main
from shrug_cube.core.layers import Quality
from shrug_cube.outputs.evaluations.files import is_evaluation, open_evaluation
from tests.fitting.builders import GRID, UTM, cube, imagery, patch, write

LABEL = patch((100, 400))


@pytest.fixture(scope="module")
def scenes():
    """A good scene; the same, far east, with a tile of impossible reflectance; and one that lies south-up."""
    good = cube(LABEL)
    spoilt = good.where(good.x > good.x[191], good - 0.15).assign_coords(x=good.x + 90_000)
    return [good, spoilt, good.isel(y=slice(None, None, -1))], [LABEL, LABEL, LABEL[::-1]]


@pytest.fixture(scope="module")
def evaluation(scenes):
    return sc.evaluate("water", *scenes, progress=False)


def test_it_measures_what_score_gives_withheld_or_not(scenes, evaluation):
    results = [image.shrug.score("water").compute() for image in scenes[0]]
    assert (results[1]["mask"] == 2).any()
    predicted, truth = np.array([result["probability"] >= 0.5 for result in results]), np.array(scenes[1])
    summary = evaluation.summary.iloc[0]
    assert summary["f1"] == pytest.approx(f1_score(truth.ravel(), predicted.ravel()))
    assert evaluation.scenes["f1"].tolist() == pytest.approx(
        [f1_score(one.ravel(), other.ravel()) for one, other in zip(truth, predicted, strict=True)]
    )
    accepted = np.array([result["decision"] == 1 for result in results])
    assert summary["accepted_f1"] == pytest.approx(f1_score(truth[accepted], predicted[accepted]))

    tiles = pd.concat([result.shrug.tiles().to_crs(4326) for result in results], ignore_index=True)
    columns = ["row", "col", "risk", "decision", "reasons", "variance_event", "embedding_ncdd"]
    pd.testing.assert_frame_equal(evaluation.tiles[columns], tiles[columns])
    np.testing.assert_allclose(evaluation.tiles.bounds, tiles.bounds, atol=1e-9, rtol=0)


def test_a_tile_fails_as_the_method_says():
    truth = np.zeros((100, 400), np.int8)
    truth[:10, :10], truth[:30, 200:230], truth[:, 384:] = 1, 1, -1
    dry = cube(np.zeros_like(truth))
    tiles = sc.evaluate("water", dry, truth, progress=False).tiles
    assert tiles["f1"].tolist() == pytest.approx([192 / 292, 192 / 1092])
    assert tiles["failed"].tolist() == [False, True]
    lenient = sc.Model.load("water").revised(failure_f1=0.1, slack=0.02)
    both = sc.evaluate({"usual": "water", "lenient": lenient}, dry, truth, progress=False)
    assert both.summary.set_index("model")["failure_rate"].to_dict() == {"usual": 0.5, "lenient": 0}
    assert sc.evaluate(lenient, dry, truth, slack=0, progress=False).tiles["failed"].all()


def test_an_event_under_masked_cloud_is_counted_apart():
    quality = np.zeros_like(LABEL)
    quality[:10] = Quality.CLOUD
    image = cube(LABEL).assign(quality=(("y", "x"), quality))
    scene = sc.evaluate("water", image, LABEL, progress=False).scenes.iloc[0]
    assert (scene["unseen_event"], scene["hits"] + scene["misses"]) == (LABEL[:10].sum(), LABEL[10:].sum())
    with pytest.raises(sc.LabelError, match="No labelled pixel lies on clear imagery"):
        sc.evaluate("water", image, np.where(quality, LABEL, 255), progress=False)


def test_it_is_saved_and_reopened(tmp_path, evaluation):
    out = evaluation.save(tmp_path / "out")
    again = open_evaluation(out)
    for name in ("tiles", "scenes", "summary", "calibration", "reference"):
        pd.testing.assert_frame_equal(getattr(again, name), getattr(evaluation, name))
    assert again.attrs == evaluation.attrs and again.previews.keys() == evaluation.previews.keys()
    np.testing.assert_array_equal(again.previews["water", "scene (1)"].layers["label"], LABEL[1::2, 1::2])
    assert (out / "curves.png").stat().st_size and not is_evaluation(tmp_path)
    assert main(["report", str(out), "--out", str(tmp_path / "again.html")]) == 0
    with pytest.raises(sc.OutputError, match="not empty"):
        evaluation.save(out)
    (out / "previews.npz").write_bytes(b"cut")
    with pytest.raises(sc.OutputError, match="not a whole evaluation"):
        open_evaluation(out)


def test_the_command_evaluates_and_recalibrates_without_torch(tmp_path):
    for name in "abc":
        write(tmp_path / f"chips/{name}.tif", imagery(LABEL), SHARED_BANDS, crs=UTM, transform=GRID)
        write(tmp_path / f"chips/{name}_mask.tif", 1 - LABEL, crs=UTM, transform=GRID)
    script = """
import sys
from shrug_cube.cli import main
assert main(sys.argv[1:]) == 0 and "torch" not in sys.modules
sys.modules["torch"] = None
assert main(["fit", "chips", "--out", "x.shrug"]) == 1
"""
    words = ["evaluate", "chips", "--model", "water", "--recalibrate", "local.shrug"]
    done = subprocess.run(
        [sys.executable, "-c", script, *words], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert "variance_event" in done.stdout and "the 1 independent place that" in done.stdout
    assert "'train' extra" in done.stderr

    local, image = sc.Model.load(tmp_path / "local.shrug"), cube(LABEL)
    before, after = (image.shrug.score(model).compute() for model in ("water", local))
    assert after["probability"].equals(before["probability"])
    assert (after["risk"] > before["risk"]).all() and (after["decision"] != 1).all()
    with pytest.warns(UserWarning, match="learnt from 3"), pytest.raises(sc.LabelError, match="there are 0"):
        local.recalibrate(tmp_path / "chips", progress=False)
