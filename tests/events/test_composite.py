import weakref

import dask.array as da
import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

from shrug_cube.core.layers import Change, Reason
from shrug_cube.operators.change import compare
from tests.events.builders import (
    ABSTAIN,
    ACCEPT,
    BURN,
    REVIEW,
    WATER,
    blobs,
    box,
    mixed,
    nothing_computes,
    result,
    series,
)

PATCH = box((10, 40), (10, 40), (64, 64))
NOTHING = np.zeros_like(PATCH)
LOOKS = {
    "E": {"event": PATCH},
    "e": {"event": PATCH, "decision": REVIEW},
    "c": {"event": PATCH, "decision": REVIEW, "reason": Reason.TOO_MUCH_CLOUD},
    "s": {"event": PATCH, "shadow": PATCH, "decision": REVIEW, "reason": Reason.SHADOW},
    "d": {"event": PATCH, "shadow": PATCH},
    "f": {"event": PATCH, "shadow": PATCH, "cloud": box((50, 55), (50, 55), PATCH.shape)},
    "W": {"event": PATCH, "decision": ABSTAIN},
    "N": {"event": NOTHING},
    "n": {"event": NOTHING, "decision": REVIEW},
    "-": {"event": NOTHING, "cloud": PATCH},
}
"""Capitals are accepted. The patch shows (E), in a cloudy tile (c), in cloud shadow (s), flagged as dark (d),
is withheld (W), is absent (N) or is under cloud (-)."""


def story(letters, attrs=WATER, every="5D"):
    return series(*(result(**LOOKS[letter], attrs=attrs) for letter in letters), every=every)


@pytest.mark.parametrize(
    ("letters", "attrs", "mask", "latest", "decision", "first"),
    [
        ("NNENN", WATER, 1, 0, ACCEPT, 2),  # a flood on one clear date is real
        ("NNcNN", WATER, 1, 0, REVIEW, 2),  # also between clouds
        ("NNeNN", WATER, 0, 0, REVIEW, None),  # one doubtful date paints nothing, and asks for a look
        ("NeeNN", WATER, 1, 0, REVIEW, 1),
        ("eNeNN", WATER, 0, 0, REVIEW, None),
        ("eNENN", WATER, 1, 0, ACCEPT, 2),
        ("NNWNN", WATER, 0, 0, ACCEPT, None),
        ("NNsNN", WATER, 0, 0, ACCEPT, None),
        ("NNNNf", WATER, 0, 0, REVIEW, None),  # flagged beside a cloud, in an accepted tile
        ("NNNNs", WATER, 0, 0, REVIEW, None),
        ("NsssN", WATER, 1, 0, REVIEW, 1),  # no shadow stays for three dates
        ("NNNNd", BURN, 1, 0, REVIEW, 4),  # a mask does not erase the event
        ("NNNNe", BURN, 1, 0, REVIEW, 4),
        ("NNNNE", BURN, 1, 1, ACCEPT, 4),
        ("NNE--", BURN, 1, 1, ACCEPT, 2),
        ("NNENN", BURN, 0, 0, ACCEPT, None),  # a scar does not heal in five days
        ("NNNEN", BURN, 0, 0, REVIEW, None),
        ("NNeNN", BURN, 0, 0, ACCEPT, None),
        ("NEEEN", BURN, 1, 0, ACCEPT, 1),
        ("NNEnn", BURN, 1, 1, REVIEW, 2),  # an empty tile in review refutes nothing
        ("enn", WATER, 1, 0, REVIEW, 0),
        ("NNn", BURN, 0, 0, REVIEW, None),  # and as the last word it is no accepted absence
        ("NnN", BURN, 0, 0, ACCEPT, None),
        ("-W-", WATER, 2, 2, ACCEPT, None),
        ("WW", WATER, 2, 2, ABSTAIN, None),
        ("--", WATER, 255, 255, ACCEPT, None),
    ],
)
def test_what_the_dates_add_up_to(letters, attrs, mask, latest, decision, first):
    pixel = story(letters, attrs).shrug.composite().compute().isel(y=20, x=20)
    assert (int(pixel.mask), int(pixel.latest), int(pixel.decision)) == (mask, latest, decision)
    assert pixel.first_seen == (0 if first is None else 20210801 + 5 * first)
    assert pixel.clear_looks == sum(letter not in "W-" for letter in letters)
    assert bool(pixel.reason) == (decision != ACCEPT)


def test_a_scar_may_fade_between_years():
    assert story("NEN", BURN, every="365D").shrug.composite().mask[20, 20] == 1


def test_a_refuted_sighting_stays_in_the_upper_range():
    row = story("NeN").shrug.areas().iloc[-1]
    assert row.event_ha == 0
    assert row.event_high_ha == pytest.approx(81, rel=0.01)


def test_last_look_says_how_old_the_latest_state_is():
    combined = story("NE-").shrug.composite().compute()
    assert (combined.last_look[20, 20], combined.last_look[0, 0]) == (20210806, 20210811)


@pytest.mark.parametrize(
    "recast", [lambda r: r, lambda r: r.isel(time=0), lambda r: r.isel(time=0, drop=True)]
)
def test_one_date_is_its_own_composite(recast):
    scored = mixed(dates=1)
    combined = recast(scored).shrug.composite()
    xr.testing.assert_equal(combined[list(scored)], scored.isel(time=0, drop=True))
    xr.testing.assert_identical(combined.shrug.composite(), combined)


def test_clouds_are_filled_from_other_dates():
    event = blobs((200, 300), 0)
    clouds = [blobs(event.shape, seed, 0.4, 8) for seed in range(1, 6)]
    combined = series(*(result(event, cloud=cloud) for cloud in clouds)).shrug.composite()
    np.testing.assert_array_equal(combined.mask, np.where(np.all(clouds, 0), 255, event))
    np.testing.assert_array_equal(combined.clear_looks, 5 - np.sum(clouds, 0))


def test_with_a_time_before_it_is_of_what_is_new():
    river = box((50, 60), (0, 64), (64, 64))
    dates = series(result(river), result(river | PATCH), result(river))
    combined = compare(dates, result(river)).shrug.composite()
    np.testing.assert_array_equal(
        combined.change, np.select([PATCH, river], [Change.NEW, Change.ALREADY_THERE])
    )
    np.testing.assert_array_equal(combined.first_seen, PATCH * 20210806)


def test_layout_and_order_of_dates_do_not_matter():
    scored = mixed((200, 1300)).isel(x=slice(30, None))
    expected = scored.shrug.composite().compute()
    south_up = {"y": slice(None, None, -1)}
    with nothing_computes():
        lazy = scored.isel(time=[2, 0, 1], **south_up).chunk(time=2, y=90, x=700).shrug.composite()
    xr.testing.assert_identical(lazy.compute(), expected.isel(south_up))


@given(st.lists(st.sampled_from(sorted(LOOKS)), min_size=1, max_size=6), st.sampled_from([WATER, BURN]))
def test_a_composite_is_a_consistent_result(letters, attrs):
    combined = story(letters, attrs).shrug.composite().compute()
    event = combined.mask == 1
    assert ((combined.first_seen > 0) == event).all()
    assert ((combined.probability >= 0.5) == event).where(combined.mask < 2, True).all()
    assert (event <= (combined.sightings > 0)).all()
    assert ((combined.latest == 1) <= event).all()
    assert len(np.unique(combined.decision)) == len(np.unique(combined.risk)) == 1
    assert (combined.decision.max() == ACCEPT) == (combined.risk.max() < 0.1)
    if not set(letters) & set("Edf"):
        assert combined.shrug.areas().event_accepted_ha.item() == 0


def test_only_a_few_dates_are_in_memory_at_once():
    scored, alive, most = story("NE" * 15), weakref.WeakValueDictionary(), []

    def read(block_id=None):
        alive[block_id] = block = scored.mask.values[[block_id[0]]]
        most.append(len(alive))
        return block

    mask = da.map_blocks(read, chunks=((1,) * 30, (64,), (64,)), meta=np.empty((0, 0, 0), "uint8"))
    scored.assign(mask=(scored.mask.dims, mask)).shrug.composite().compute(scheduler="synchronous")
    assert len(most) == 30
    assert max(most) <= 5
