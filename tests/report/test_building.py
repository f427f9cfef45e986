import base64
import gzip
import json
import re
import subprocess
import sys

import dask
import dask.array as da
import matplotlib.pyplot as plt
import numpy as np
import pytest
import xarray as xr
from dask.callbacks import Callback
from hypothesis import given
from hypothesis import strategies as st

import shrug_cube as sc
from shrug_cube.cli import main
from shrug_cube.core.layers import PICTURE, Mask
from shrug_cube.operators.previews import preview
from shrug_cube.outputs.pictures.palette import COLOURS
from shrug_cube.outputs.report import lazy_page, page
from tests.events.builders import ABSTAIN, box, mixed, nothing_computes, result
from tests.report.builders import scene, two_dates
from tests.report.dashboard import near


def as_stored(layer):
    """The layer with each chunk made by a task, as it is when read from a file."""
    values = layer.values

    def read(block_info):
        return values[tuple(slice(*span) for span in block_info[None]["array-location"])]

    return layer.copy(
        data=da.map_blocks(read, chunks=layer.chunks, meta=values[:0], name=f"read-{layer.name}")
    )


def page_data(path):
    return json.loads(re.search(r'type="application/json">(.*?)</script>', path.read_text())[1])


@given(st.integers(1, 2500), st.integers(1, 1300), st.integers(1, 400), st.booleans())
def test_a_preview_is_the_middle_pixel_of_each_cell_whatever_the_chunks(height, width, side, south_up):
    values = np.random.default_rng(0).choice(np.uint8([0, 1, 2, 255]), (height, width))
    cube = xr.Dataset({"mask": (("y", "x"), values)}, {"y": -np.arange(height), "x": np.arange(width)})
    small = preview(cube.isel(y=slice(None, None, -1 if south_up else 1)).chunk(700), side)
    step = small.step
    padded = np.pad(values, [(0, -size % step) for size in values.shape], "edge")
    np.testing.assert_array_equal(small.layers["mask"], padded[step // 2 :: step, step // 2 :: step])
    assert max(small.size) <= side


def test_building_the_page_reads_each_chunk_once_and_only_when_asked():
    reads = []

    def read(block, block_id=None):
        reads.append(block_id)
        return block

    cube = two_dates().chunk(time=1)
    cube["mask"].data = da.map_blocks(read, cube["mask"].data, meta=cube["mask"].data._meta)
    with nothing_computes():
        lazy = lazy_page(cube)
    assert lazy.compute().startswith("<!doctype html>")
    assert sorted(reads) == [(0, 0, 0), (1, 0, 0)]


def test_a_report_holds_only_a_few_chunks_at_a_time(tmp_path):
    cube = mixed((8, 6000), dates=4).chunk(time=1, x=1152)
    cube = cube.assign(dict.fromkeys([*PICTURE, "input_ood"], cube["quality"])).map(as_stored)
    held = []
    masks = cube["mask"].data.name

    def count(key, value, graph, state, worker):
        held.append(sum(each[0] == masks for each in state["cache"]))

    with Callback(posttask=count), dask.config.set(scheduler="sync"):
        cube.shrug.report(tmp_path)
    assert 0 < max(held) <= 3


@pytest.mark.parametrize("budget", [600_000, 200_000])
def test_noise_over_many_dates_stays_within_the_budget(tmp_path, monkeypatch, budget):
    noisy, rng = mixed(dates=8), np.random.default_rng(0)
    noisy = noisy.assign(
        {name: noisy["mask"].copy(data=rng.integers(0, 256, (8, 420, 500), "uint8")) for name in PICTURE}
    )
    fixed = scene()[["decision"]].shrug.report(tmp_path).stat().st_size
    assert fixed + page.BUDGET < 9_800_000
    monkeypatch.setattr(page, "BUDGET", budget)
    path = noisy.shrug.report(tmp_path)
    assert path.stat().st_size < fixed + budget + 5000
    sheets = page_data(path)["sheets"]
    assert len(sheets) == 9
    assert all("picture" in sheet["scenes"][0]["images"] for sheet in sheets)
    facts = json.loads(gzip.decompress(base64.b64decode(sheets[0]["facts"])))
    assert facts["totals"][0]["figure"] == f"{noisy.shrug.areas().iloc[-1]['event_ha']:,.0f} ha"


def test_an_area_without_an_answer_never_reads_as_zero_hectares(tmp_path):
    text = result(np.ones((50, 50), bool), decision=ABSTAIN).shrug.report(tmp_path).read_text()
    assert '<strong id="figure">No answer</strong>' in text


def test_a_small_hidden_area_is_warned_of_beside_a_small_event(tmp_path):
    small = result(box((0, 10), (0, 10)), cloud=box((0, 10), (10, 15)))
    assert "There may be more: no answer for 4.5 ha, &lt;1%" in small.shrug.report(tmp_path).read_text()


def test_a_report_replaces_no_other_kind_of_file(tmp_path):
    (tmp_path / "mask.tif").write_text("mine")
    with pytest.raises(sc.OutputError, match="does not end in"):
        scene().shrug.report(tmp_path / "mask.tif")
    assert (tmp_path / "mask.tif").read_text() == "mine"


def test_the_command_rebuilds_the_page_of_a_saved_result(tmp_path):
    scene().assign_attrs(source_items="[]").shrug.save(tmp_path / "out")
    saved = page_data(tmp_path / "out" / "report.html")
    (tmp_path / "out" / "report.html").unlink()
    assert main(["report", str(tmp_path / "out")]) == 0
    assert page_data(tmp_path / "out" / "report.html") == saved


def test_a_report_imports_no_plotting_library():
    script = "import sys, shrug_cube.outputs.report; print({'matplotlib', 'bokeh'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"


def panels(figure):
    plt.close(figure)
    return {axes.get_title(): axes for axes in figure.axes}


def test_a_plot_shows_five_panels_in_which_withheld_never_looks_empty():
    figure = scene().assign_attrs(event="$a_b_c$").shrug.plot()
    figure.canvas.draw()
    shown = panels(figure)
    assert list(shown) == ["False-colour image", "Map", "Probability", "Uncertainty", "Decisions"]
    for axes in list(shown.values())[1:]:
        withheld = near(
            np.asarray(axes.images[0].get_array())[..., :3].astype(int), COLOURS["mask"][Mask.WITHHELD], 0
        )
        assert withheld[192:384, 192:384].mean() > 0.2
        assert withheld.sum() == withheld[192:384, 192:384].sum()
        assert "withheld" in [text.get_text() for text in axes.get_legend().texts]


def test_a_plot_of_several_dates_is_their_composite_unless_one_is_named():
    assert "2 dates" in two_dates().shrug.plot().get_suptitle()
    for time in ("2021-08-06", np.datetime64("2021-08-06T00"), -1):
        assert panels(two_dates().shrug.plot(time))["Map"].images[0].get_array()[50, 500, 3] == 255
    assert panels(two_dates().shrug.plot(0))["Map"].images[0].get_array()[50, 500, 3] == 0
    with pytest.raises(sc.InputError, match="Choose from: 2021-08-01, 2021-08-06"):
        two_dates().shrug.plot("2020-01-01")
    plt.close("all")


# Machado, Oliveira and Fernandes (2009), at full severity, on linear RGB.
VISIONS = {
    "usual": np.eye(3),
    "protanopia": [[0.152, 1.053, -0.205], [0.115, 0.786, 0.099], [-0.004, -0.048, 1.052]],
    "deuteranopia": [[0.367, 0.861, -0.228], [0.280, 0.673, 0.047], [-0.012, 0.043, 0.969]],
    "tritanopia": [[1.256, -0.077, -0.179], [-0.078, 0.931, 0.148], [0.005, 0.691, 0.304]],
}


@pytest.mark.parametrize("vision", VISIONS)
def test_classes_stay_apart_under_colour_blindness(vision):
    to_xyz = np.array([[0.434, 0.376, 0.190], [0.213, 0.715, 0.072], [0.018, 0.109, 0.873]])
    for name, colours in COLOURS.items():
        linear = (np.array([list(bytes.fromhex(colour[1:])) for colour in colours.values()]) / 255) ** 2.2
        x, y, z = np.cbrt(to_xyz @ (np.array(VISIONS[vision]) @ linear.T).clip(0, 1))
        lab = np.column_stack([116 * y, 500 * (x - y), 200 * (y - z)])
        differences = np.linalg.norm(lab[:, None] - lab, axis=-1)[np.triu_indices(len(lab), 1)]
        assert differences.min() > 15, name
