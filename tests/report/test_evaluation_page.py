import numpy as np
import pandas as pd
import pytest

import shrug_cube as sc
from shrug_cube.analysis.explain import attribute_columns
from shrug_cube.cli import main
from shrug_cube.outputs.explanations.subjects import open_subject
from shrug_cube.outputs.pictures.palette import ERRORS
from shrug_cube.outputs.report.charts import distances
from shrug_cube.simulation.landscape import landscape
from tests.report.builders import MARKUP
from tests.report.dashboard import near

SOURCE = "(name) => Bokeh.documents.map((d) => d.get_model_by_name(name)).findLast(Boolean).data_source.data"


@pytest.fixture(scope="module")
def evaluation():
    """Simulated scenes. The labels of the second are wrong on purpose, so that tiles fail."""
    cube, truth = landscape()
    windows = [{"y": slice(top, top + 192), "x": slice(0, 576)} for top in (192, 384)]
    labels = [truth["burned"].isel(windows[0]), ~truth["burned"].isel(windows[1])]
    models = {MARKUP: "burn-scar", "wrong tool": "water"}
    cubes = [cube.isel(window) for window in windows]
    found = sc.evaluate(models, cubes, [each.astype("uint8") for each in labels], progress=False)
    del found.previews["wrong tool", found.scenes["scene"].iloc[0]]
    return found


def test_the_page_shows_what_the_slider_discards(visit, evaluation, tmp_path):
    dashboard = visit(evaluation.report(tmp_path))
    page = dashboard.page
    assert MARKUP in dashboard.text("header")
    assert near(dashboard.picture(), ERRORS["missed"], 60).mean() > 0.1
    page.select_option("#scene", index=1)
    assert near(dashboard.picture(), ERRORS["missed"], 60).mean() < 0.05
    for index, (_, tiles) in enumerate(evaluation.tiles.groupby("model", sort=False)):
        dashboard.sheet(index)
        assert f"AURC {evaluation.summary['aurc'][index]:.3f}" in dashboard.text("#coverage-key")
        for threshold in (0, 0.5):
            page.fill("#risk", page.get_attribute("#risk", "max") if threshold else "0")
            kept = tiles.query("risk <= @threshold and reason <= 1 and decision != 'abstain'")
            assert (
                sum(page.evaluate(SOURCE, "accept")["top"]) == dashboard.amount("#accept span") == len(kept)
            )
            assert sum(page.evaluate(SOURCE, "abstain")["top"]) == len(tiles)
            assert page.evaluate(SOURCE, "point")["y"] == pytest.approx(
                [kept["failed"].mean()] * (len(kept) > 0)
            )
    for chart in ("histogram", "coverage", "reliability", "input_distance", "embedding_distance"):
        assert (np.ptp(dashboard.picture(f"#{chart}"), axis=-1) > 60).sum() > 100, chart
    page.fill("#risk", "0")
    page.click(f"#queue td:text-is('{evaluation.scenes['scene'].iloc[0]}')")
    assert "no pictures" in dashboard.text("#sampling")
    dashboard.sheet(0)
    assert set(pd.read_csv(dashboard.export("csv"))["model"]) == {f"'{MARKUP}"}


def test_densities_of_one_distribution_agree():
    rng = np.random.default_rng(0)
    reference = pd.Series(np.percentile(rng.gamma(4, size=50_000), np.arange(101)))
    known, scored = distances(pd.Series(rng.gamma(4, size=50_000)), reference)["lines"]
    np.testing.assert_allclose(known["y"], scored["y"], atol=0.015)
    assert np.trapezoid(known["y"], known["x"]) == pytest.approx(0.99, abs=0.01)


def test_notebooks_show_summaries_in_which_names_stay_text(evaluation):
    html = evaluation._repr_html_()
    assert f"{evaluation.summary['f1'][0]:.3f}" in html
    assert "&lt;img" in html and "<img" not in html
    model = sc.Model.load("water")
    html = model.revised(name=MARKUP)._repr_html_()
    assert "B8A" in html and "accepted tiles fail" in html
    assert "&lt;img" in html and "<img" not in html


def test_the_commands_take_a_saved_evaluation(evaluation, tmp_path, capsys):
    folder = evaluation.save(tmp_path / "saved")
    assert main(["report", str(folder), "--out", str(tmp_path / "again.html")]) == 0
    assert (tmp_path / "again.html").read_text() == (folder / "report.html").read_text()
    assert main(["explain", str(folder)]) == 1
    assert "--model" in capsys.readouterr().err
    rows, _ = open_subject(folder, "wrong tool")
    assert rows["f1"].tolist() == evaluation.tiles["f1"][evaluation.tiles["model"] == "wrong tool"].tolist()
    assert attribute_columns(rows) == []
