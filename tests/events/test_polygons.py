import numpy as np
import pandas as pd
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st
from rasterio.features import shapes

import shrug_cube as sc
from tests.events.builders import ACCEPT, HECTARES, REVIEW, blobs, box, result, series


@settings(max_examples=8)
@given(
    seed=st.integers(0, 99), share=st.floats(0.2, 0.8), cut=st.integers(0, 30), least=st.sampled_from([0, 9])
)
def test_polygons_are_those_of_tracing_the_whole_map_at_once(seed, share, cut, least):
    event = np.zeros((1200, 1200), bool)
    event[1110:, 1110:] = blobs((90, 90), seed, share, size=0.7)
    scored = result(event, crs=None)[["mask"]].isel(y=slice(cut, None), x=slice(cut // 2, None))
    mask = scored.mask.values
    traced = [shapely.geometry.shape(each) for each, _ in shapes(mask, mask == 1, 4, scored.rio.transform())]
    expected = [shape for shape in traced if shape.area >= 900 * least]

    found = scored.shrug.polygons(min_area=least)
    assert found.is_valid.all()
    assert list(found.area_px * 900) == sorted((shape.area for shape in expected), reverse=True)
    assert shapely.equals(found.union_all(), shapely.union_all(expected))


def test_min_area_applies_to_the_whole_of_a_polygon_that_chunks_divide():
    shape = (20, 1200)
    event = box((0, 2), (1148, 1156), shape) | box((10, 11), (1148, 1156), shape)
    found = result(event).shrug.polygons(min_area=1)
    assert list(found.area_ha) == pytest.approx([16 * HECTARES], rel=1e-3)
    assert shapely.get_num_coordinates(found.geometry[0]) == 5


def test_polygons_carry_their_first_date_and_worst_decision():
    shape = (100, 384)
    early, late = box((0, 10), (0, 20), shape), box((50, 60), (187, 197), shape)
    grown = early | box((10, 20), (0, 20), shape)
    found = series(result(early), result(grown | late, decision=[[ACCEPT, REVIEW]])).shrug.polygons()
    assert list(found.first_seen) == list(pd.to_datetime(["2021-08-01", "2021-08-06"]))
    assert list(found.decision) == ["accept", "review"]
    assert list(found.area_ha) == pytest.approx([400 * HECTARES, 100 * HECTARES], rel=1e-4)
    assert list(found.review_ha) == pytest.approx([0, 50 * HECTARES], rel=1e-4)


def test_one_date_gives_its_date_and_an_undated_result_none():
    scored = result(box((0, 9), (0, 9)))
    assert scored.shrug.polygons().first_seen.isna().all()
    for dated in (series(scored), series(scored).isel(time=0)):
        assert dated.shrug.polygons().first_seen.item() == pd.Timestamp("2021-08-01")


@pytest.mark.parametrize("dates", [1, 2])
def test_no_event_gives_an_empty_table_that_can_be_saved(dates, tmp_path):
    found = series(*[result(np.zeros((9, 9), bool))] * dates).shrug.polygons()
    assert found.empty
    assert list(found) == ["area_ha", "first_seen", "decision", "review_ha", "geometry"]
    found.to_file(tmp_path / "none.gpkg")


@pytest.mark.parametrize("min_area", [-1, float("nan")])
def test_a_senseless_min_area_is_refused(min_area):
    with pytest.raises(sc.InputError, match="min_area"):
        result(box((0, 9), (0, 9))).shrug.polygons(min_area)
