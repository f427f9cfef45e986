"""The built-in models on real imagery. The figures are those of benchmarks/events.py."""

import numpy as np
import pytest

from benchmarks import events
from shrug_cube.core.layers import Change

pytestmark = pytest.mark.usefixtures("data")


@pytest.fixture(scope="module")
def scar(data):
    return events.cold_springs("post", flags=False)


@pytest.fixture(scope="module")
def shadow(scar):
    before = events.cold_springs("pre", flags=False)
    return (before.B8A < 0.4 * scar.B8A).values & (before.B12 < 0.4 * scar.B12).values


@pytest.mark.parametrize("flags", [True, False], ids=["flagged", "unflagged"])
def test_a_cloud_shadow_is_not_a_burn_that_has_gone(shadow, flags):
    assert not (events.fire(flags)[1].change.values[shadow] == Change.GONE).any()


@pytest.mark.parametrize("flags", [True, False], ids=["flagged", "unflagged"])
def test_a_cloud_shadow_is_not_an_earlier_burn(shadow, flags):
    figures, result = events.fire(flags)
    assert shadow.sum() > 1000
    assert not (result.change.values[shadow] == Change.ALREADY_THERE).any()
    assert np.isnan(result.dnbr.values[shadow]).all()
    assert figures.perimeter_new_ha > 0.4 * figures.perimeter_ha
    assert figures.perimeter_new_ha + figures.perimeter_unknown_ha > 0.7 * figures.perimeter_ha


def test_a_scene_against_itself_has_nothing_new(scar):
    figures = events.against_itself(scar, "burn-scar")
    assert figures["itself_%"] == 0
    assert figures["shifted_%"] < 0.1


def test_a_river_is_already_there_and_its_flood_is_new():
    figures, _ = events.river_and_flood(events.repeats()[:3])
    assert figures["river_already_there_%"] > 95
    assert figures["flood_new_%"] > 90


def test_five_cloudy_dates_composite_to_the_clear_scene(scar):
    figures, _ = events.five_dates(scar, "burn-scar", events.read(events.FIRE / "mask.tif").values[0])
    assert figures["composite"] > figures["one_date"]
    assert figures["composite"] == pytest.approx(figures["clear"], abs=0.02)


def test_one_map_has_one_area_on_three_grids(scar):
    mask = scar.shrug.score("burn-scar").mask.compute().rio.write_nodata(255)
    # Finer pixels, so that resampling the outline changes its area little.
    moved = [mask.rio.reproject(crs, shape=(531, 738)) for crs in ("EPSG:4326", "EPSG:3857")]
    hectares = [each.to_dataset(name="mask").shrug.areas().event_ha.item() for each in (mask, *moved)]
    assert hectares[0] > 100
    assert hectares[1:] == pytest.approx([hectares[0]] * 2, rel=0.01)
