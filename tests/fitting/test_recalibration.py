from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import shrug_cube as sc
from shrug_cube.analysis.recalibration import calibrate
from shrug_cube.core.forest import logit
from shrug_cube.core.layers import Reason
from shrug_cube.core.risk_control import Thresholds


@pytest.fixture(scope="module")
def parts():
    model = sc.Model.load("water")
    return replace(model.judge.forest, calibration=np.array([1.3, 0.2])), model.thresholds


def simulate(forest, places, bias, seed=0):
    """Six tiles a place, which share its luck. ``bias`` is added to the log odds of their true risk."""
    rng = np.random.default_rng(seed)
    votes, place = rng.beta(0.5, 3, 6 * places), np.arange(places).repeat(6)
    chance = expit(1.3 * logit(votes) + 0.2 + bias + rng.normal(0, 0.5, places)[place])
    columns = {"vote": votes, "risk": forest.calibrated(votes), "failed": rng.random(len(votes)) < chance}
    return pd.DataFrame(columns | {"reason": 0, "place": place, "scene": place})


@pytest.mark.parametrize("bias", [-1.5, 1.5])
def test_risk_comes_to_match_the_failures_of_other_places(parts, bias):
    new, thresholds = calibrate(*parts, simulate(parts[0], 300, bias))
    fresh = simulate(parts[0], 5000, bias, seed=1)
    risk = new.calibrated(fresh["vote"].to_numpy())
    assert abs(fresh["risk"].mean() - fresh["failed"].mean()) > 0.08
    assert risk.mean() == pytest.approx(fresh["failed"].mean(), abs=0.02)
    accepted = risk <= thresholds.at(0.1)[0]
    assert accepted.mean() > 0.4 and fresh["failed"][accepted].mean() <= 0.11


def test_a_guarantee_accepts_the_very_tiles_that_were_tested(parts):
    tiles = simulate(parts[0], 200, 0.2)
    tiles.loc[::5, ["reason", "failed"]] = Reason.SHADOW.value, True
    new, thresholds = calibrate(*parts, tiles)
    tested = Thresholds.calibrate(
        tiles["risk"].where(tiles["reason"] == 0, np.inf), tiles["failed"], tiles["place"]
    )
    assert thresholds.at(0.1)[1] and not (thresholds.guaranteed & ~tested.guaranteed).any()
    for index in np.flatnonzero(thresholds.guaranteed):
        after = new.calibrated(tiles["vote"].to_numpy()) <= thresholds.thresholds[index]
        np.testing.assert_array_equal(after, tiles["risk"] <= tested.thresholds[index])
        assert thresholds.thresholds[index] < 0.5


@pytest.mark.parametrize("place", [None, "one"])
def test_many_tiles_are_no_guarantee_without_many_places(parts, place):
    assert not calibrate(*parts, simulate(parts[0], 300, -2).assign(place=place))[1].at(0.1)[1]
