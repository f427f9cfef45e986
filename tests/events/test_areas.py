import csv

import geopandas as gpd
import numpy as np
import pandas as pd
import pyproj
import pytest
import shapely

import shrug_cube as sc
from shrug_cube.operators.areas import event_name, write_csv
from shrug_cube.operators.change import compare
from tests.events.builders import (
    ABSTAIN,
    ACCEPT,
    HECTARES,
    NORTH,
    REVIEW,
    WEST,
    box,
    grid,
    mixed,
    result,
    series,
)


def zone(rows, cols):
    return shapely.box(WEST + 30 * cols[0], NORTH - 30 * rows[1], WEST + 30 * cols[1], NORTH - 30 * rows[0])


def test_the_ground_is_split_four_ways():
    shape = (100, 576)
    scored = result(
        box((0, 10), (0, 576), shape),
        decision=[[ACCEPT, REVIEW, ABSTAIN]],
        cloud=box((5, 25), (0, 576), shape),
        outside_area=box((90, 100), (0, 576), shape),
    )
    row = scored.shrug.areas().iloc[0]
    rows = {"event": 10, "event_accepted": 5, "event_review": 5, "accepted": 70, "review": 70}
    for name, count in (rows | {"withheld": 70, "unobserved": 60, "total": 270}).items():
        assert row[f"{name}_ha"] == pytest.approx(count * 192 * HECTARES, rel=1e-4), name


def test_the_range_follows_the_members_spread():
    probability = np.repeat([0.05, 0.35, 0.65, 0.95], [40, 30, 20, 10])[None]
    for deviation, expected in ((0.1, [10, 30, 60]), (0.05, [30, 30, 30])):
        row = result(probability, variance=deviation**2, crs=None).shrug.areas().iloc[0]
        assert [row.event_low_px, row.event_px, row.event_high_px] == expected


def test_no_crs_means_pixels_and_no_hectares():
    scored = result(box((0, 10), (0, 7)), crs=None)
    for each in (scored, scored.drop_vars(["x", "y"])):
        for table in (each.shrug.areas(), each.shrug.tiles(), each.shrug.scenes(), each.shrug.polygons()):
            assert not [name for name in table if name.endswith("_ha")]
            assert table.filter(regex="^(event|area)_px$").to_numpy().tolist() == [[70]]


@pytest.mark.parametrize(
    ("crs", "pixel", "lon", "lat"),
    [
        ("EPSG:32613", 30, -107.9, 40),
        ("EPSG:4326", 0.0004, 20, 65),
        ("EPSG:4326", 0.0004, 180, -17),
        ("EPSG:3857", 60, 20, 65),
        ("EPSG:3857", 30, 20, 0),
        ("EPSG:2232", 100, -105, 39),
        ("EPSG:3031", 30, 0, -90),
    ],
    ids=["utm", "degrees", "antimeridian", "mercator", "mercator-equator", "feet", "pole"],
)
def test_area_is_the_ellipsoids_on_any_grid(crs, pixel, lon, lat):
    geod, to_grid = pyproj.Geod(ellps="WGS84"), pyproj.Transformer.from_crs(4326, crs, always_xy=True)
    x, y = to_grid.transform(lon, lat)
    place = {"crs": crs, "pixel": pixel, "west": x - 250 * pixel, "north": y + 250 * pixel}
    coords = grid((500, 500), **place)
    lons, lats = to_grid.transform(*np.meshgrid(coords.x, coords.y), direction="INVERSE")
    disc = geod.inv(np.full_like(lons, lon), np.full_like(lats, lat), lons, lats)[2] < 4000
    scored = result(disc, **place)
    assert scored.shrug.areas().event_ha.item() == pytest.approx(np.pi * 1600, rel=1e-3)
    assert scored.shrug.polygons().area_ha.item() == pytest.approx(np.pi * 1600, rel=1e-3)


def test_the_headline_of_several_dates_counts_nothing_twice():
    table = series(result(box((0, 10), (0, 20))), result(box((0, 10), (10, 30)))).shrug.areas()
    assert list(table.period) == ["2021-08-01", "2021-08-06", "all dates"]
    assert list(table.event_ha) == pytest.approx(np.array([200, 200, 300]) * HECTARES, rel=1e-4)


def test_water_is_a_flood_only_after_a_comparison():
    scored = result(box((0, 10), (0, 20)))
    assert event_name(scored) == "surface water, including permanent"
    assert event_name(compare(scored, scored)) == "flood"


@pytest.mark.parametrize("crs", ["EPSG:32613", "EPSG:4326"])
def test_each_zone_has_the_areas_of_its_own_pixels(crs, tmp_path):
    scored = mixed((200, 1300), dates=2)
    windows = {"Nord": ((10, 195), (100, 1250)), "overlapping": ((0, 50), (1100, 1200))}
    shapes = [*(zone(*window) for window in windows.values()), zone((-50, 50), (0, 10))]
    shapes.append(shapely.affinity.translate(shapes[0], 0, 1e5))
    frame = gpd.GeoDataFrame(
        {"country": "X", "NAME": [*windows, "half in", None], "period": 7}, geometry=shapes, crs=32613
    )
    frame.segmentize(300).to_frame("geometry").join(frame.drop(columns="geometry")).to_crs(crs).to_file(
        tmp_path / "zones.gpkg"
    )
    table = scored.isel(y=slice(None, None, -1)).shrug.areas(tmp_path / "zones.gpkg")
    assert list(table.zone[::3]) == ["Nord", "overlapping", "half in", "3", "whole area"]
    assert list(table.zone_period[:2]) == [7, 7]

    combined = scored.shrug.composite().compute()
    for name, (rows, cols) in windows.items():
        inside = {"y": slice(*rows), "x": slice(*cols)}
        dates = scored.isel(inside).shrug.areas()[:2]
        expected = pd.concat([dates, combined.isel(inside).shrug.areas()]).filter(like="_ha")
        np.testing.assert_allclose(table[table.zone == name][expected.columns], expected, rtol=1e-4)
    half, away = table.iloc[6], table.iloc[9]
    assert half.total_ha == pytest.approx(half.zone_ha / 2, rel=1e-3)
    assert away.total_ha == 0
    assert table.event_ha.iloc[-1] == pytest.approx(scored.shrug.areas().event_ha.iloc[-1])


def test_a_zone_may_span_the_globe():
    world = gpd.GeoDataFrame(geometry=[shapely.box(-170, -80, 80, 80), shapely.box(70, 0, 80, 60)], crs=4326)
    table = result(box((0, 9), (0, 9))).shrug.areas(world)
    assert list(table.event_ha) == pytest.approx([81 * HECTARES, 0, 81 * HECTARES], rel=1e-4)


def test_zones_that_cannot_be_placed_are_refused():
    elsewhere = gpd.GeoDataFrame(geometry=[shapely.box(10, 10, 11, 11)], crs=4326)
    with pytest.raises(sc.InputError, match="No zone overlaps"):
        result(box((0, 9), (0, 9))).shrug.areas(elsewhere)
    with pytest.raises(sc.InputError, match="no CRS"):
        result(box((0, 9), (0, 9)), crs=None).shrug.areas(elsewhere)


def test_zone_names_stay_text_in_a_spreadsheet(tmp_path):
    names = ["=1+1", "+ward", " -2", "@home", 'São "Tomé", north\nside', "007"]
    frame = gpd.GeoDataFrame({"name": names, "=head": -1.5}, geometry=[zone((0, 9), (0, 9))] * 6, crs=32613)
    write_csv(result(box((0, 9), (0, 9))).shrug.areas(frame), tmp_path / "areas.csv")
    with (tmp_path / "areas.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["zone"] for row in rows] == [*("'" + name for name in names[:4]), *names[4:], "whole area"]
    assert rows[0]["'=head"] == "-1.5"
    assert float(rows[0]["event_ha"]) == pytest.approx(81 * HECTARES, abs=1e-3)
