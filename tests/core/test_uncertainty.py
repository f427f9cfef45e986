import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats
from sklearn.metrics import f1_score

from shrug_cube.core.signals import pixel_signals, tile_f1
from shrug_cube.core.uncertainty import MEASURES, pixel_uncertainty, tile_uncertainty


@given(st.integers(0, 2**32), st.integers(1, 10), st.sampled_from([0.1, 3, 40]))
def test_pixel_measures_equal_scipy(seed, members, spread):
    logits = np.random.default_rng(seed).normal(0, spread, (2, members, 50))
    p = special.expit(logits)
    entropy = stats.entropy([p.mean(1), 1 - p.mean(1)])
    expected = p.mean(1), entropy, p.var(1), entropy - stats.entropy([p, 1 - p]).mean(1)
    for ours, theirs in zip(pixel_uncertainty(logits.astype(np.float32)), expected, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=5e-6)
        assert (ours >= 0).all()


def test_tile_means_cover_three_regions_and_skip_no_data():
    rng = np.random.default_rng(0)
    layers = {name: rng.random((40, 30), np.float32) for name in MEASURES}
    for layer in layers.values():
        layer[:7] = np.nan
    found = tile_uncertainty(layers)
    for region, floor in {"event": 0.5, "possible": 0.2, "all": 0}.items():
        for name in MEASURES:
            assert found[f"{name}_{region}"] == pytest.approx(
                layers[name][layers["probability"] >= floor].mean(), 1e-5
            )
    assert found["event_fraction"] == (layers["probability"][7:] >= 0.5).mean()


def test_a_faint_event_and_true_absence_differ_where_the_paper_sees_none():
    absent = {name: np.full((50, 50), 0.001, np.float32) for name in MEASURES}
    faint = absent | {"probability": np.where(np.arange(50) < 20, 0.4, absent["probability"])}
    absent, faint = pixel_signals(absent), pixel_signals(faint)
    assert absent["variance_event"] == faint["variance_event"] == 0
    assert absent["expected_f1"] > 0.85 > 0.1 > faint["expected_f1"]
    assert (absent["near_threshold_fraction"], faint["near_threshold_fraction"]) == (0, 0.4)


def test_tile_f1_is_f1_with_slack():
    truth, guess = np.random.default_rng(0).random((2, 1000)) < 0.3
    counts = (truth & guess).sum(), (~truth & guess).sum(), (truth & ~guess).sum()
    assert tile_f1(*counts, 1000, slack=0) == pytest.approx(f1_score(truth, guess))
    assert tile_f1(0, 0, 0, 10_000) == 1
    assert tile_f1(0, 0, 66, 10_000) > 0.6 > tile_f1(0, 0, 67, 10_000)
