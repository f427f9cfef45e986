import dask
import dask.array as da
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from geopandas.testing import assert_geodataframe_equal

import shrug_cube as sc
from shrug_cube.core.layers import Reason
from shrug_cube.operators.areas import lazy_areas
from shrug_cube.operators.polygons import lazy_polygons
from shrug_cube.operators.tables import lazy_tiles
from tests.events.builders import (
    ABSTAIN,
    ACCEPT,
    NORTH,
    REVIEW,
    WEST,
    box,
    mixed,
    nothing_computes,
    result,
    series,
)


@pytest.fixture(scope="module")
def wide():
    """Two chunks across."""
    return mixed((200, 1400), dates=2)


def test_each_row_describes_the_pixels_inside_its_outline(wide):
    table = wide.shrug.tiles()
    assert len(table) == 2 * 2 * 8
    assert table.crs == "EPSG:32613"
    for row in table.itertuples():
        west, south, east, north = row.geometry.bounds
        tile = wide.sel(time=row.time, x=slice(west, east), y=slice(north, south))
        assert (west, north) == (WEST + 5760 * row.col, NORTH - 5760 * row.row)
        assert tile.mask.shape == (row.height, row.width)
        assert row.decision == ["accept", "review", "abstain"][int(tile.decision[0, 0]) - 1]
        assert row.risk == tile.risk[0, 0]
        assert row.cloud_fraction == pytest.approx(float((tile.quality == 1).mean()))
        assert row.probability_all == pytest.approx(float(tile.probability.mean()), rel=1e-4)
        assert row.event_ha == pytest.approx(0.09 * int((tile.mask == 1).sum()), rel=1e-3)


@pytest.mark.parametrize(
    "recast",
    [
        lambda r: r.chunk(y=77, x=500),
        lambda r: r.isel(y=slice(None, None, -1)),
        lambda r: r.isel(x=slice(None, None, -1)).transpose("x", "time", "y"),
        lambda r: r.astype("float32").assign(mask=r.mask.where(r.mask != 255)),
    ],
    ids=["chunks", "south-up", "mirrored", "classes as floats"],
)
def test_tables_do_not_depend_on_layout(wide, recast):
    assert_geodataframe_equal(recast(wide).shrug.tiles(), wide.shrug.tiles())
    assert_geodataframe_equal(recast(wide).shrug.polygons(), wide.shrug.polygons())
    pd.testing.assert_frame_equal(recast(wide).shrug.areas(), wide.shrug.areas())


def test_a_slice_keeps_the_tiles_that_were_scored(wide):
    whole = wide.shrug.tiles().query("row == 0 and col >= 1")
    part = wide.isel(y=slice(50, 192), x=slice(200, None)).shrug.tiles()
    assert list(part.width[:3]) == [184, 192, 192]
    assert list(part.decision) == list(whole.decision)
    assert part.geometry.within(whole.geometry, align=False).all()


def test_reasons_come_in_words():
    scored = result(box((0, 9), (0, 9)), decision=REVIEW, reason=Reason.UNCERTAIN | Reason.TOO_MUCH_CLOUD)
    row = scored.shrug.tiles().iloc[0]
    assert (row.decision, row.reasons, row.reason) == ("review", "uncertain, too much cloud", 9)
    assert "time" not in row


def test_a_tile_with_no_data_has_no_signals():
    gap = box((0, 192), (192, 384), (192, 384))
    empty = result(~gap, no_data=gap, decision=[[ACCEPT, 0]]).shrug.tiles().iloc[1]
    assert empty.decision == "no data"
    assert np.isnan([empty.expected_f1, empty.variance_event, empty.risk]).all()
    assert empty.unobserved_ha == empty.total_ha > 0


def test_a_subset_of_layers_gives_the_columns_that_it_can(wide):
    full = wide.shrug.tiles()
    for names, column in ((["risk"], "risk"), (["mask"], "withheld_ha"), (["probability"], "event_fraction")):
        table = wide[names].shrug.tiles()
        assert "decision" not in table
        assert table[column].equals(full[column])
        assert wide[names].shrug.scenes()[column].notna().all()


def test_scene_signals_are_means_over_the_scenes_own_pixels(wide):
    for (_, row), time in zip(wide.shrug.scenes().iterrows(), wide.time, strict=True):
        scene = wide.sel(time=time)
        p = scene.probability.values
        assert row.probability_event == pytest.approx(p[p >= 0.5].mean(), rel=1e-4)
        assert row.probability_all == pytest.approx(np.nanmean(p), rel=1e-4)
        assert row.cloud_fraction == pytest.approx(float((scene.quality == 1).mean()))
        assert row.event_ha == pytest.approx(scene.shrug.areas().event_ha.item())


def test_a_scene_is_accepted_only_if_all_of_it_is():
    empty = np.zeros((192, 576), bool)
    cases = [[ACCEPT, ACCEPT, 0], [ACCEPT, ACCEPT, ABSTAIN], [ACCEPT, ABSTAIN, 0], [0, 0, 0]]
    table = series(*(result(empty, decision=[case]) for case in cases))
    table = table.assign_coords(time=table.time[[0, 0, 1, 1]].values).shrug.scenes()
    assert list(table.decision) == ["accept", "review", "abstain", "no data"]
    assert list(table.tiles_accept) == [2, 2, 1, 0]


def test_all_tables_together_score_each_chunk_once(wide):
    calls = []

    def network(block_id=None):
        calls.append(block_id)
        date, _, across = block_id
        return wide.isel(time=[date], x=slice(1152 * across, 1152 * across + 1152))

    scored = da.map_blocks(network, chunks=((1, 1), (200,), (1152, 248)), meta=np.empty((0, 0, 0), object))
    lazy = wide.copy(
        data={
            name: scored.map_blocks(lambda part, name: part[name].values, name, meta=layer.values[:0, :0, :0])
            for name, layer in wide.items()
        }
    )
    with nothing_computes():
        jobs = lazy_tiles(lazy), lazy_areas(lazy), lazy_polygons(lazy)
    tiles, _, _ = dask.compute(*jobs)
    assert len(calls) == len(set(calls)) == 4
    assert_geodataframe_equal(tiles, wide.shrug.tiles())


@pytest.mark.parametrize("method", ["tiles", "scenes", "areas", "polygons", "composite"])
def test_what_is_not_a_result_is_refused(wide, method):
    cube = xr.Dataset({"B04": wide.probability})
    cases = {"needs the layer": cube, "whole result": wide.mask, "no pixels": wide.sel(y=slice(0, 1))}
    for words, wrong in cases.items():
        with pytest.raises(sc.InputError, match=words):
            getattr(wrong.shrug, method)()
