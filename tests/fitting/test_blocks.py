from dataclasses import replace

import dask.array as da
import numpy as np
import pytest

import shrug_cube as sc
from shrug_cube.core.layers import Quality
from shrug_cube.sources.labelled.blocks import count_cells, plan_blocks
from shrug_cube.sources.labelled.chips import store_chips
from shrug_cube.sources.labelled.opening import open_labelled
from shrug_cube.training.fitting import set_aside
from tests.fitting.builders import cube, imagery, patch

SPOTTED = np.tile(patch((128, 128)), (2, 6))


def plan(image, label):
    scenes = open_labelled(image, label).scenes
    return scenes, plan_blocks(scenes, [count_cells(scene.label()) for scene in scenes])


def store(image, label, folder, pixels=10**9):
    return store_chips(*plan(image, label), None, pixels, folder, np.random.default_rng(0), False)


def test_cells_count_alike_in_any_chunks():
    label = np.random.default_rng(0).choice(np.uint8([0, 1, 255]), (1300, 70))
    cells = count_cells(da.from_array(label, (500, 33)))
    np.testing.assert_array_equal(cells, count_cells(label))
    assert cells[:, -1, -1].tolist() == [(label[1280:, 64:] < 2).sum(), (label[1280:, 64:] == 1).sum()]


def test_a_cube_is_cut_into_regions_that_keep_all_their_dates():
    _, blocks = plan(cube(SPOTTED, ["2021-01-01", "2021-02-01"]), SPOTTED)
    assert blocks["labelled"].sum() == 2 * SPOTTED.size
    assert blocks.groupby(["x", "y"])["place"].nunique().eq(1).all()
    assert blocks["place"].nunique() >= 3 and blocks.groupby("place")["event"].sum().all()


def test_a_rare_event_is_drawn_half_the_time():
    label = np.zeros((256, 3072), np.uint8)
    label[:, :768] = SPOTTED
    _, blocks = plan(cube(label), label)
    holding = blocks["event"] > 0
    assert holding.mean() < 0.3
    assert blocks["weight"][holding].sum() == pytest.approx(blocks["weight"][~holding].sum())


@pytest.mark.parametrize(
    ("label", "message"),
    [
        (np.zeros((128, 128)), "one class only: no event"),
        (np.ones((128, 128)), "one class only: all is event"),
        (np.full((128, 128), -1), "No labelled pixel"),
        (np.pad(np.ones((5, 5)), 60), "too few: 25 event pixels"),
        (np.pad(np.ones((30, 30)), (0, 98)), "one spot"),
    ],
)
def test_labels_that_cannot_be_learnt_from(label, message):
    with pytest.raises(sc.LabelError, match=message):
        plan(cube(label), label)


def test_stored_chips_hold_the_pixels_without_cloud(tmp_path):
    quality = np.zeros_like(SPOTTED)
    quality[:7] = Quality.CLOUD
    read = store(cube(SPOTTED).assign(quality=(("y", "x"), quality)), SPOTTED, tmp_path)
    images, labels = zip(*(chip.read(slice(None), slice(None)) for chip in read.chips), strict=True)
    np.testing.assert_allclose(np.dstack(images), np.where(quality, np.nan, imagery(SPOTTED)), rtol=1e-3)
    np.testing.assert_array_equal(np.hstack(labels), np.where(quality, 255, SPOTTED))
    assert read.unit is None and read.chips[0].metres == pytest.approx(30, abs=0.1)


def test_only_as_much_is_read_as_fitting_will_draw(tmp_path):
    label = np.tile(SPOTTED, (1, 6))
    read = store(cube(label), label, tmp_path, pixels=label.size // 4)
    assert label.size / 4 <= sum(chip.labelled for chip in read.chips) < label.size / 2


def test_labels_under_gaps_do_not_count(tmp_path):
    with pytest.raises(sc.LabelError, match="no event where it is clear"):
        store(cube(SPOTTED).where(SPOTTED == 0), SPOTTED, tmp_path)


@pytest.mark.parametrize("dtype", ["uint16", "float32"])
def test_counts_of_unknown_scale_get_a_unit(tmp_path, dtype):
    read = store((cube(SPOTTED) * 1e4).astype(dtype), SPOTTED, tmp_path)
    stored = read.chips[0].read(slice(9), slice(9))[0] * read.unit
    np.testing.assert_allclose(stored, imagery(SPOTTED)[:, :9, :9] * 1e4, rtol=1e-3, atol=1)


def test_chips_on_two_scales_are_refused(tmp_path):
    with pytest.raises(sc.RadiometryError, match="one scale"):
        store([cube(SPOTTED) * 1e4, cube(SPOTTED)], SPOTTED, tmp_path)


@pytest.mark.parametrize(("places", "spared"), [(99, 0), (120, 40)])
def test_a_third_of_ample_places_are_set_aside(places, spared):
    [scene] = open_labelled(cube(patch()), patch()).scenes
    scenes = [replace(scene, place=str(index % places)) for index in range(240)]
    fitted, spare = ({scene.place for scene in part} for part in set_aside(scenes, np.random.default_rng(0)))
    assert (len(spare), len(fitted | spare), fitted & spare) == (spared, places, set())
