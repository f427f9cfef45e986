import geopandas as gpd
import numpy as np
import pytest
import shapely
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import binary_opening

import shrug_cube as sc
from shrug_cube.core.change import classify, gather
from shrug_cube.core.layers import Change, Reason, Severity
from shrug_cube.operators.change import compare
from tests.events.builders import (
    ABSTAIN,
    ACCEPT,
    BURN,
    NORTH,
    REVIEW,
    WATER,
    WEST,
    blobs,
    box,
    grid,
    mixed,
    nothing_computes,
    result,
    series,
)

NONE, NEW, THERE, GONE, UNKNOWN, NO_DATA = Change
PATCH, NOTHING = box((20, 60), (20, 60)), np.zeros((192, 192), bool)
RIVER = box((100, 110), (0, 192))

# Red, near infrared and SWIR2. Shade dims the longer waves most.
FOREST, SOIL, CHAR, LAKE = np.array(
    [[0.03, 0.3, 0.06], [0.15, 0.25, 0.22], [0.07, 0.1, 0.17], [0.04, 0.02, 0.01]]
)
SHADE = np.array([0.4, 0.25, 0.2])


def cube(patch, ground=FOREST, names=("B04", "B8A", "B12")):
    bands = {
        name: (("y", "x"), np.where(PATCH, *pair).astype("f4"))
        for name, *pair in zip(names, patch, ground, strict=True)
    }
    return grid(PATCH.shape).assign(bands)


def in_patch(layer):
    """The one value that the patch holds."""
    (value,) = np.unique(layer.values[PATCH])
    return value


@pytest.mark.parametrize(
    ("after", "before", "expected"),
    [
        ({"event": NOTHING}, {"event": NOTHING}, NONE),
        ({"event": PATCH}, {"event": NOTHING}, NEW),
        ({"event": PATCH}, {"event": PATCH}, THERE),
        ({"event": NOTHING}, {"event": PATCH}, GONE),
        ({"event": PATCH}, {"event": NOTHING, "cloud": PATCH}, UNKNOWN),
        ({"event": PATCH}, {"event": NOTHING, "no_data": PATCH}, UNKNOWN),
        ({"event": PATCH}, {"event": NOTHING, "decision": ABSTAIN}, UNKNOWN),
        ({"event": PATCH, "decision": ABSTAIN}, {"event": NOTHING}, UNKNOWN),
        ({"event": NOTHING, "cloud": PATCH}, {"event": PATCH}, UNKNOWN),
        ({"event": NOTHING, "snow": PATCH}, {"event": PATCH}, UNKNOWN),
        ({"event": NOTHING, "no_data": PATCH}, {"event": PATCH}, NO_DATA),
        ({"event": PATCH}, {"event": PATCH, "shadow": PATCH}, UNKNOWN),
        ({"event": NOTHING}, {"event": PATCH, "shadow": PATCH}, UNKNOWN),
        ({"event": PATCH}, {"event": PATCH, "shadow": box((22, 58), (22, 58))}, UNKNOWN),
        ({"event": PATCH, "shadow": PATCH}, {"event": NOTHING}, NEW),
        ({"event": PATCH * 0.55}, {"event": PATCH * 0.45}, UNKNOWN),
        ({"event": PATCH * 0.55}, {"event": NOTHING}, NEW),
    ],
)
def test_the_classes(after, before, expected):
    assert in_patch(compare(result(**after), result(**before)).change) == expected


def test_the_worse_decision_holds():
    empty = np.zeros((10, 960), bool)
    after = result(empty, decision=[[ACCEPT, REVIEW, ACCEPT, ABSTAIN, 0]])
    before = result(empty, decision=[[REVIEW, ACCEPT, ABSTAIN, REVIEW, REVIEW]], reason=Reason.SHADOW)
    both = compare(after, before).compute().isel(y=0, x=slice(0, None, 192))
    assert list(both.decision) == [REVIEW, REVIEW, ABSTAIN, ABSTAIN, 0]
    assert list(both.reason) == [16, 1, 16, 17, 0]
    np.testing.assert_allclose(both.risk, [0.3, 0.3, 0.8, 0.8, np.nan])
    assert list(both.mask[:4]) == [0, 0, 2, 2]


@given(seed=st.integers(0, 999), shift=st.tuples(st.integers(-1, 1), st.integers(-1, 1)))
def test_a_shift_of_one_pixel_changes_nothing(seed, shift):
    water, cloud = blobs((64, 64), seed, size=1), blobs((64, 64), seed + 1, 0.1)
    before = result(np.roll(water, shift, (0, 1)), cloud=np.roll(cloud, shift, (0, 1)))
    change = compare(result(water, cloud=cloud), before).change[2:-2, 2:-2]
    assert not np.isin(change, (NEW, GONE)).any()


@pytest.mark.parametrize(
    "flood",
    [box((110, 112), (30, 90)), box((20, 21), (0, 192)), box((110, 180), (50, 51)), box((5, 6), (5, 6))],
    ids=["two pixels along the bank", "a ditch", "a channel from the bank", "one pixel"],
)
def test_a_thin_flood_is_kept_whole(flood):
    change = compare(result(RIVER | flood), result(RIVER)).change
    np.testing.assert_array_equal(change, np.select([flood, RIVER], [NEW, THERE]))


@pytest.mark.parametrize(
    ("attrs", "was", "mapped", "flagged", "now", "expected"),
    [
        (BURN, FOREST * SHADE, True, False, CHAR, NEW),
        (BURN, FOREST * SHADE, True, True, CHAR, NEW),
        (BURN, FOREST * SHADE, False, True, CHAR, NEW),
        (BURN, FOREST * SHADE, True, False, FOREST, NONE),
        (BURN, SOIL * SHADE, True, False, CHAR, UNKNOWN),
        (BURN, SOIL * 0.6, True, False, CHAR, UNKNOWN),
        (BURN, SOIL * SHADE, True, False, SOIL, UNKNOWN),
        (BURN, CHAR * SHADE, False, False, CHAR, UNKNOWN),
        (BURN, CHAR * 0.8, True, False, CHAR, THERE),
        (BURN, CHAR, True, False, FOREST, GONE),
        (WATER, FOREST * SHADE, True, False, LAKE, UNKNOWN),
        (WATER, FOREST * SHADE, True, False, FOREST, UNKNOWN),
        (WATER, FOREST * SHADE, False, True, LAKE, NEW),
        (WATER, LAKE * 0.4, True, False, LAKE, THERE),
        (WATER, LAKE, True, False, FOREST, GONE),
    ],
)
def test_reflectance_tells_shadow_from_an_earlier_event(attrs, was, mapped, flagged, now, expected):
    after = result(PATCH & (now is CHAR or now is LAKE), attrs=attrs)
    before = result(PATCH & mapped, shadow=PATCH & flagged, attrs=attrs)
    both = compare(after, before, after_cube=cube(now), before_cube=cube(was))
    assert in_patch(both.change) == expected
    assert ("severity" in both) == (attrs is BURN)


@pytest.mark.parametrize("ground", [FOREST, SOIL])
def test_a_shadow_on_the_later_date_is_not_a_new_burn(ground):
    results = result(PATCH, attrs=BURN), result(NOTHING, attrs=BURN)
    both = compare(*results, after_cube=cube(ground * SHADE), before_cube=cube(ground))
    assert in_patch(both.change) == UNKNOWN


@pytest.mark.parametrize(
    ("fall", "grade"),
    [(0.09, "UNBURNED"), (0.11, "LOW"), (0.28, "MODERATE_LOW"), (0.45, "MODERATE_HIGH"), (0.67, "HIGH")],
)
def test_severity_has_the_usual_classes_inside_the_new_scar(fall, grade):
    nbr = 2 / 3 - fall
    after = cube([0.05, 0.1 * (1 + nbr), 0.1 * (1 - nbr)], names=("B04", "B08", "B12"))
    results = result(PATCH, attrs=BURN), result(NOTHING, attrs=BURN)
    both = compare(*results, after_cube=after, before_cube=cube(FOREST)).compute()
    assert in_patch(both.dnbr) == pytest.approx(fall, abs=1e-5)
    assert both.dnbr.count() == PATCH.sum()
    np.testing.assert_array_equal(both.severity, PATCH * Severity[grade])
    row = both.shrug.areas().iloc[0]
    assert row[f"severity_{grade.lower()}_ha"] == row.event_ha > 0


def test_no_severity_is_given_where_the_time_before_was_in_shade():
    results = result(PATCH, attrs=BURN), result(NOTHING, attrs=BURN)
    both = compare(*results, after_cube=cube(CHAR), before_cube=cube(FOREST * SHADE))
    assert (in_patch(both.change), in_patch(both.severity)) == (NEW, Severity.NO_DATA)
    assert both.dnbr.isnull().all()


@pytest.mark.parametrize(
    ("letters", "expected"),
    [
        ("N-", NEW),
        ("E-", THERE),
        ("ENN", NEW),
        ("NEE", THERE),
        ("NNE", UNKNOWN),
        ("EEN", UNKNOWN),
        ("Ns", NEW),
        ("--", UNKNOWN),
    ],
)
def test_several_dates_before(letters, expected):
    looks = {"N": result(NOTHING), "E": result(PATCH), "-": result(PATCH, cloud=PATCH)}
    looks["s"] = result(PATCH, shadow=PATCH)
    before = series(*(looks[letter] for letter in letters), start="2021-06-01")
    assert in_patch(compare(series(result(PATCH)), before).change[0]) == expected


@pytest.mark.parametrize(
    "other", [{"pixel": 10.0}, {"pixel": 60.0}, {"crs": "EPSG:4326"}, {"crs": "EPSG:32612"}], ids=str
)
def test_another_grid_is_aligned(other):
    lakes = binary_opening(blobs((192, 192), 3, size=6) & ~box((15, 65), (15, 65)), np.ones((2, 2)))
    before = result(lakes)
    for name, fill in (("mask", 255), ("quality", 4), ("decision", 0), ("reason", 0)):
        before[name] = before[name].rio.write_nodata(fill)
    before = before.rio.reproject(other.get("crs", before.rio.crs), resolution=other.get("pixel"))
    change = compare(result(lakes | PATCH), before.isel(y=slice(None, None, -1))).change.values
    np.testing.assert_array_equal(change == NEW, PATCH)
    assert (change[lakes] == THERE).mean() > 0.99


def test_ground_that_the_time_before_does_not_cover_is_unknown():
    before = result(NOTHING, west=WEST + 30 * 40, decision=REVIEW)
    both = compare(result(PATCH), before).compute()
    np.testing.assert_array_equal(both.change, np.where(box((0, 192), (0, 40)), UNKNOWN, PATCH))
    assert (both.decision == REVIEW).all()


def test_a_withheld_sliver_of_another_grid_does_not_withhold_the_tile():
    before = result(np.zeros((192, 384), bool), west=WEST - 30 * 190, decision=[[ABSTAIN, ACCEPT]])
    both = compare(result(PATCH), before).compute()
    assert (both.decision == ACCEPT).all()
    np.testing.assert_array_equal(both.change, np.where(box((0, 192), (0, 2)), UNKNOWN, PATCH))
    assert both.shrug.areas().withheld_ha.item() == pytest.approx(384 * 0.09, rel=0.01)


@pytest.mark.parametrize("width", [1154, 1300])
def test_chunks_leave_no_seams(width):
    after, before = (mixed((60, width), dates=1, seed=seed).isel(time=0, drop=True) for seed in (1, 2))
    after, before = (each.assign(decision=each.decision * 0 + 1) for each in (after, before))
    looks = [{name: layer.values for name, layer in each.items()} for each in (after, before)]
    whole = classify(gather(*looks, None, "water"))
    south_up = {"y": slice(None, None, -1)}
    with nothing_computes():
        lazy = compare(after.isel(south_up).chunk(x=100), before.chunk(y=7))
    assert len(np.unique(whole)) == 5
    np.testing.assert_array_equal(lazy.change.isel(south_up), whole)


def river_as(kind, folder):
    raster = result(RIVER).mask
    outline = shapely.box(WEST, NORTH - 30 * 110, WEST + 30 * 192, NORTH - 30 * 100)
    frame = gpd.GeoDataFrame(geometry=[outline], crs=32613)
    if kind == "vector file":
        frame.to_crs(4326).to_file(folder / "river.geojson")
        return folder / "river.geojson"
    if kind == "raster file":
        raster.rio.write_nodata(255).rio.reproject(4326).rio.to_raster(folder / "river.tif")
        return str(folder / "river.tif")
    return {"frame": frame, "array": RIVER, "DataArray": raster == 1}[kind]


@pytest.mark.parametrize("kind", ["vector file", "raster file", "frame", "array", "DataArray"])
def test_exclude_marks_what_was_always_there(kind, tmp_path):
    wet = box((100, 111), (20, 150))
    with nothing_computes():
        both = compare(series(result(wet | PATCH)), exclude=river_as(kind, tmp_path))
    change = both.change.values[0]
    np.testing.assert_array_equal(change[:110], np.select([PATCH, wet], [NEW, THERE])[:110])
    assert (change[110, 20:150] == THERE).all()


def test_exclude_answers_where_the_time_before_was_hidden():
    both = compare(result(RIVER | PATCH), result(NOTHING, cloud=RIVER), exclude=RIVER)
    np.testing.assert_array_equal(both.change, np.select([PATCH, RIVER], [NEW, THERE]))


def test_mistakes_are_named(tmp_path):
    after = series(result(PATCH))
    cases = {
        "nothing to compare": {},
        "wrong way round": {"before": series(result(PATCH), start="2022-01-01")},
        "one model": {"before": result(PATCH, attrs=BURN)},
        "does not overlap": {"before": result(PATCH, west=WEST + 1e5)},
        "no CRS": {"before": result(PATCH, crs=None)},
        "needs the layer decision": {"before": after[["mask"]]},
        "occurrence >= 80": {"exclude": RIVER * 37},
        "shape": {"exclude": RIVER[1:]},
        "one band": {"exclude": xr.concat([after.mask] * 2, "band")},
        "Cannot read": {"exclude": tmp_path / "absent.tif"},
    }
    for words, arguments in cases.items():
        with pytest.raises(sc.ShrugError, match=words):
            compare(after, **arguments).compute()
