import numpy as np
import pytest

from shrug_cube import InputError
from shrug_cube.core.risk_control import Thresholds, certified_threshold, empirical_threshold
from shrug_cube.core.selective import aurc


def scenes(rng, count, tiles=30):
    """Simulated tiles whose risk is too hopeful, and whose failures come by the scene."""
    risk = rng.beta(1, 7, (count, tiles))
    failed = rng.random((count, 1)) < (risk - 0.04).clip(0) * 1.75
    return risk.ravel(), failed.ravel().astype(float), np.repeat(np.arange(count), tiles)


def test_the_guarantee_holds_where_ignoring_scenes_breaks_it():
    rng = np.random.default_rng(0)
    risk, failed, _ = scenes(rng, 20_000)
    rate = {t: failed[risk <= t].mean() for t in np.linspace(0.1, 0.25, 16)}
    assert rate[0.1] < 0.1 < rate[0.25]
    grouped, naive = [], []
    for _ in range(200):
        risk, failed, groups = scenes(rng, 100, tiles=100)
        grouped.append(certified_threshold(risk, failed, groups, 0.1))
        naive.append(certified_threshold(risk, failed, np.arange(len(risk)), 0.1))
    assert np.mean([t is not None for t in grouped]) > 0.5
    assert np.mean([t is not None and rate[t] > 0.1 for t in grouped]) <= 0.1
    assert np.mean([t is not None and rate[t] > 0.1 for t in naive]) > 0.1


@pytest.mark.parametrize(("groups", "holds"), [(21, False), (30, True)])
def test_flawless_tiles_prove_nothing_without_enough_places(groups, holds):
    places = np.repeat(np.arange(groups), 500)
    thresholds = Thresholds.calibrate(np.full(len(places), 0.01), np.zeros(len(places)), places)
    assert thresholds.at(0.1)[1] is holds


def test_the_empirical_threshold_meets_the_rate_and_rises_with_it():
    risk, failed, _ = scenes(np.random.default_rng(1), 500)
    threshold = empirical_threshold(risk, failed, 0.1)
    assert 0.09 < failed[risk <= threshold].mean() <= 0.1
    thresholds = Thresholds.calibrate(risk, failed)
    found = [thresholds.at(level)[0] for level in np.linspace(0, 1, 300)]
    assert (np.diff(found) >= 0).all()
    assert found[0] == 0 and found[-1] < 0.5
    assert not thresholds.guaranteed.any()


@pytest.mark.parametrize("level", [10, -0.1, float("nan")])
def test_a_percentage_is_refused(level):
    with pytest.raises(InputError, match=r"pass 0\.1"):
        Thresholds.calibrate([0.1], [0]).at(level)


def test_aurc_by_hand_and_with_ties():
    assert aurc([0.1, 0.2, 0.3, 0.4], [0, 0, 1, 1]) == pytest.approx((0 + 0 + 1 / 3 + 1 / 2) / 4)
    assert aurc([1, 1, 1, 1], [0, 0, 0, 1]) == aurc([1, 1, 1, 1], [1, 0, 0, 0]) == pytest.approx(0.25)
