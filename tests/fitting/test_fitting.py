import numpy as np
import pytest

import shrug_cube as sc
from shrug_cube.cli import main
from shrug_cube.model.hub import WEIGHTS_VARIABLE
from shrug_cube.training import fitting
from tests.fitting.builders import TINY, boxes, cube, imagery, patch, write

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")


def test_from_a_cube_and_polygons_to_maps_of_other_ground(tmp_path):
    windows = [(20 + 30 * i, 30 + 190 * i, 130 + 30 * i, 140 + 190 * i) for i in range(4)]
    label = np.zeros((256, 768), np.uint8)
    for top, left, bottom, right in windows:
        label[top:bottom, left:right] = 1
    image, ponds = cube(label), boxes(*windows).to_crs(4326)
    options = {"event": "pond", "failure_f1": 0.7, "slack": 0.02, "model_bands": "green,B8A,swir1,B04"}
    model = sc.Model.load(sc.fit(image, ponds, **options, **TINY).save(tmp_path / "ponds.shrug"))

    spec = model.manifest
    assert (spec.name, spec.new_event, spec.failure_f1, spec.slack) == ("pond", "new pond", 0.7, 0.02)
    assert (spec.bands, spec.unit) == (["B03", "B04", "B8A", "B11"], None)
    assert spec.resolution == pytest.approx([30, 30], abs=0.1) and "No guarantee" in model.guarantee()
    other = patch((192, 192))
    assert sc.evaluate(model, cube(other), other, progress=False).summary["f1"][0] > 0.95
    with pytest.warns(UserWarning, match="learnt from 1 of these scenes"):
        sc.evaluate(model, image, ponds, progress=False)


def test_rgb_pictures_are_fitted_certified_and_scored_by_command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(fitting, "AMPLE_PLACES", 24)
    for index in range(24):
        label = np.roll(patch((96, 96)), 2 * index, 1)
        write(
            tmp_path / f"set/site{index}/images/a{index}.png",
            (imagery(label, index)[3:] * 600).astype(np.uint8),
        )
        write(tmp_path / f"set/site{index}/masks/a{index}.png", label * 255)
    options = [f"--{key}={value}" for key, value in TINY.items() if key != "progress"]
    assert main(["fit", "set", "--out", "rgb.shrug", *options]) == 0
    out, err = capsys.readouterr()
    assert "on 16 scenes" in out and "the 8 independent places" in out and "values as stored" in err
    assert main(["fit", "set", "--out", "rgb.shrug", *options]) == 1
    assert "--overwrite" in capsys.readouterr().err

    label = patch((128, 128))
    picture = write(tmp_path / "new.png", (imagery(label)[3:] * 600).astype(np.uint8))
    assert main(["score", "new.png", "--model", "rgb.shrug", "--out", "map"]) == 0
    assert ((sc.open_result("map")["probability"] >= 0.5) == label).mean() > 0.99
    assert sc.evaluate("rgb.shrug", picture, label, progress=False).summary["f1"][0] > 0.95
    with pytest.raises(sc.RadiometryError):
        sc.evaluate("rgb.shrug", sc.load(picture, scale=1 / 255, offset=0), label, progress=False)


def test_missing_weights_fail_before_the_data_are_looked_at(tmp_path, monkeypatch):
    monkeypatch.setenv(WEIGHTS_VARIABLE, str(tmp_path))
    with pytest.raises(sc.ModelError, match=TINY["encoder"]):
        sc.fit(tmp_path / "no such folder")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"failure_f1": 60}, "failure_f1"),
        ({"folds": 1}, "folds"),
        ({"epochs": 3}, "no option 'epochs'"),
        ({"device": "gpu"}, "no device 'gpu'"),
        ({"model_bands": ["red", "slope"]}, "only B04"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(sc.InputError, match=message):
        sc.fit(cube(patch()), patch(), **TINY | options)
