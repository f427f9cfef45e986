import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import xarray as xr

from shrug_cube.core.layers import Mask
from shrug_cube.core.tiling import spread
from shrug_cube.outputs.pictures.palette import COLOURS
from tests.events.builders import box, series
from tests.report.builders import GROUND, MARKUP, RISKS, SCAR, SHADOWED, SHAPE, scene, two_dates
from tests.report.dashboard import bounds, near

EVENT, WITHHELD = COLOURS["mask"][Mask.EVENT], COLOURS["mask"][Mask.WITHHELD]
PARTS = {"accept": "accepted", "review": "review", "abstain": "withheld", "unobserved": "unobserved"}


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return two_dates().shrug.report(tmp_path_factory.mktemp("report") / "report.html")


def assert_totals(dashboard, areas, unit="ha"):
    assert dashboard.amount("#figure") == pytest.approx(areas[f"event_{unit}"], abs=0.51)
    for key, name in PARTS.items():
        assert dashboard.amount(f"#{key} span") == pytest.approx(areas[f"{name}_{unit}"], abs=0.51)


def click_pixel(dashboard, row, col):
    """Click a pixel of the scene, found from where its picture is on the screen."""
    top, bottom, left, right = bounds(near(dashboard.picture(), GROUND, 50))
    spot = {"x": left + (right - left) * col / SHAPE[1], "y": top + (bottom - top) * row / SHAPE[0]}
    dashboard.page.click("#map", position=spot)


def test_each_date_shows_its_own_totals_and_map(visit, path):
    dashboard, areas = visit(path), two_dates().shrug.areas()
    assert dashboard.page.locator("#sheet option").all_inner_texts() == [
        "All 2 dates",
        "2021-08-01",
        "2021-08-06",
    ]
    assert_totals(dashboard, areas.iloc[-1])
    dashboard.page.check("input[value=none]")
    lefts = []
    for date in (0, 1):
        dashboard.sheet(date + 1)
        assert_totals(dashboard, areas.iloc[date])
        lefts.append(bounds(near(dashboard.picture(), SCAR))[2])
    assert lefts[1] > lefts[0] + 200
    assert "no answer for 4,671 ha, 15% of the area" in dashboard.text("#warning")

    assert MARKUP in dashboard.text("header")
    assert dashboard.text("#provenance").count(MARKUP) == 2
    assert "secret" not in path.read_text() and "me:pw" not in path.read_text()


def test_the_slider_changes_totals_queue_and_map_as_scoring_again_would(visit, path):
    dashboard = visit(path)
    dashboard.sheet(1)
    promise, amber = dashboard.text("#note"), []
    for threshold in (0.04, 0.4):
        dashboard.page.fill("#risk", str(round(threshold * 100)))
        decisions = np.select([RISKS >= 0.5, np.float32(threshold) < RISKS], [3, 2], 1).astype("uint8")
        decisions[SHADOWED] = 2
        assert_totals(
            dashboard, scene().assign(decision=(("y", "x"), spread(decisions, *SHAPE))).shrug.areas().iloc[0]
        )
        assert {row[0] for row in dashboard.queue()} == {f"{r}, {c}" for r, c in np.argwhere(decisions > 1)}
        assert dashboard.text("#risk-value") == f"{threshold:.0%}"
        amber.append(near(dashboard.picture(), COLOURS["decision"][2], 60).sum())
    assert amber[0] > 2 * amber[1] > 0
    assert "max_risk=0.2" in dashboard.text("#note")
    dashboard.sheet(2)
    assert dashboard.text("#risk-value") == "40%"
    dashboard.page.click("#risk-reset")
    assert (dashboard.text("#risk-value"), dashboard.text("#note")) == ("20%", promise)


def test_a_tile_explains_itself_and_the_queue_sorts_and_exports(visit, path):
    dashboard = visit(path)
    dashboard.sheet(1)
    click_pixel(dashboard, 200, 390)
    dashboard.page.wait_for_selector("#tile >> text=row 1, column 2")
    assert all(words in dashboard.text("#tile") for words in ("To review", "risk 2%", "cloud shadow"))
    assert dashboard.text("#tile .outside").split("\n") == ["Strangeness of scene", "0.98"]

    assert [row[2] for row in dashboard.queue()] == ["45%", "35%", "25%", "2%", "80%"]
    dashboard.page.click("#queue th >> text=Risk")
    assert [row[2] for row in dashboard.queue()] == ["80%", "45%", "35%", "25%", "2%"]
    dashboard.page.click("#queue th >> text=Risk")
    assert [row[2] for row in dashboard.queue()] == ["2%", "25%", "35%", "45%", "80%"]
    dashboard.page.click("#queue tbody tr:last-child")
    assert "Withheld" in dashboard.text("#tile")

    tiles = scene().shrug.tiles().query("decision != 'accept'").sort_values("risk", ignore_index=True)
    names = ["row", "col", "decision", "reasons", "risk", "input_ood"]
    pd.testing.assert_frame_equal(
        pd.read_csv(dashboard.export("csv"))[names], tiles[names], check_dtype=False
    )
    outlines = gpd.read_file(dashboard.export("geojson")).to_crs(tiles.crs)
    assert outlines.hausdorff_distance(tiles).max() < 2


def test_layers_opacity_zoom_and_pan_change_the_map(visit, path):
    dashboard = visit(path)
    page = dashboard.page
    dashboard.sheet(1)
    page.fill("#opacity", "100")
    seen = set()
    for name in ("probability", "variance", "risk", "quality", "none", "mask"):
        page.check(f"input[value={name}]")
        picture = dashboard.picture()
        seen.add(picture.tobytes())
        if name not in ("quality", "none"):
            assert near(picture, WITHHELD, 10).sum() > 3000
    assert len(seen) == 6
    assert near(picture, EVENT, 10).any() and "burn scar" in dashboard.text("#legend")
    page.uncheck("#outlines")
    page.fill("#opacity", "0")
    picture = dashboard.picture()
    assert not near(picture, EVENT).any() and not near(picture, COLOURS["decision"][2]).any()

    def scar():
        return bounds(near(dashboard.picture(), SCAR))

    fitted = scar()
    page.click("#zoom-out")
    small = scar()
    np.testing.assert_allclose(np.diff(small)[::2], np.diff(fitted)[::2] / 2, atol=2)
    frame = page.locator("#map").bounding_box()
    page.mouse.move(frame["x"] + 400, frame["y"] + 300)
    page.mouse.down()
    page.mouse.move(frame["x"] + 460, frame["y"] + 340, steps=3)
    page.mouse.up()
    np.testing.assert_allclose(scar() - small, [40, 40, 60, 60], atol=2)
    page.mouse.wheel(0, -120)
    assert np.diff(scar())[0] > np.diff(small)[0] * 1.1
    page.click("#zoom-fit")
    np.testing.assert_allclose(scar(), fitted, atol=1)


@pytest.mark.parametrize("case", ["south up and reduced", "longitude and latitude"])
def test_overlays_line_up_with_the_imagery_and_the_ground(visit, tmp_path, monkeypatch, case):
    rows, cols, stretch = (60, 180), (400, 560), 1
    if case == "longitude and latitude":
        result, stretch = scene(box(rows, cols, SHAPE), crs="EPSG:4326", pixel=1e-4, west=10, north=60), 0.5
    else:
        monkeypatch.setattr("shrug_cube.outputs.report.results.MAX_SIDE", 240)
        result = scene(box(rows, cols, SHAPE)).isel(y=slice(None, None, -1)).chunk(170)
    dashboard = visit(result.shrug.report(tmp_path))
    dashboard.page.uncheck("#outlines")
    dashboard.page.fill("#opacity", "100")
    mapped = bounds(near(dashboard.picture(), EVENT))
    dashboard.page.fill("#opacity", "0")
    picture = dashboard.picture()
    np.testing.assert_allclose(mapped, bounds(near(picture, SCAR, 100)), atol=1)
    top, bottom, left, right = bounds(near(picture, GROUND))
    assert (right - left) / (bottom - top) == pytest.approx(stretch * SHAPE[1] / SHAPE[0], rel=0.02)
    expected = [
        *(top + (bottom - top) * np.divide(rows, 500)),
        *(left + (right - left) * np.divide(cols, 700)),
    ]
    np.testing.assert_allclose(mapped, expected, atol=4)


def test_a_phone_needs_no_sideways_scrolling_and_taps_work(visit, path):
    dashboard = visit(path, width=360, height=740, has_touch=True, is_mobile=True)
    assert dashboard.page.evaluate("document.documentElement.scrollWidth") == 360
    dashboard.page.tap("#map")
    dashboard.page.wait_for_selector("#tile >> text=row 1, column 1")


def test_a_bare_download_gives_a_page_in_pixels(visit, tmp_path):
    result = scene(crs=None).drop_vars(["image_r", "x", "y"]).drop_attrs()
    dashboard = visit(result.shrug.report(tmp_path))
    assert_totals(dashboard, result.shrug.areas().iloc[0], "px")
    assert "pixels" in dashboard.text("#figure")
    assert len(pd.read_csv(dashboard.export("csv"))) == 5
    assert dashboard.page.is_disabled("#export-geojson")


@pytest.mark.parametrize(("layers", "figure"), [(["mask"], "2,037 ha"), (["risk", "decision"], "No map")])
def test_a_few_layers_give_what_they_can(visit, tmp_path, layers, figure):
    dashboard = visit(series(scene(), scene())[layers].shrug.report(tmp_path))
    assert dashboard.text("#figure") == figure
    assert dashboard.page.is_disabled("#risk")
    dashboard.sheet(1)


def test_a_comparison_leads_with_what_is_new(visit, tmp_path):
    result = scene()
    change = xr.where(result["mask"] == 2, 4, result["mask"]).astype("uint8")
    change[:150] = change[:150].where(change[:150] != 1, 2)
    result = result.assign(change=change, severity=(change == 1).astype("uint8") * 5)
    dashboard = visit(result.shrug.report(tmp_path))
    assert_totals(dashboard, result.shrug.areas().iloc[0])
    assert dashboard.text("#caption") == "new burn scar"
    assert "901 ha were already there" in dashboard.text("#detail")
    assert "already there" in dashboard.text("#legend")
    dashboard.page.check("input[value=severity]")
    assert "moderate high" in dashboard.text("#legend")
