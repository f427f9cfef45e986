import json

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.tree import DecisionTreeRegressor

import shrug_cube as sc
from shrug_cube.core.selective import aurc


def simulated(rows, seed):
    """Signals, F1, and the true chance of failure."""
    rng = np.random.default_rng(seed)
    doubt, trust, noise = rng.normal(size=(3, rows))
    chance = 1 / (1 + np.exp(1 - 2 * doubt + trust))
    f1 = np.where(rng.random(rows) < chance, rng.uniform(0, 0.6, rows), rng.uniform(0.6, 1, rows))
    return pd.DataFrame({"Variance": np.exp(3 * doubt), "trust me": trust, 3: noise}), f1, chance


@pytest.fixture(scope="module")
def fitted():
    signals, f1, _ = simulated(1500, 0)
    return sc.Selector().fit(signals, f1, groups=np.arange(1500) // 10)


def test_risk_is_the_chance_of_failure(fitted):
    signals, _, chance = simulated(2000, 1)
    assert np.abs(fitted.predict_risk(signals) - chance).mean() < 0.06


def test_columns_go_by_name_and_gaps_and_text_numbers_are_read(fitted):
    signals, _, _ = simulated(50, 1)
    risk = fitted.predict_risk(signals)
    np.testing.assert_allclose(fitted.predict_risk(signals.iloc[:, ::-1].astype(str).assign(other="x")), risk)
    gappy = fitted.predict_risk(signals.assign(Variance=[np.nan, np.inf] * 25))
    assert 0 < gappy[::2].mean() < gappy[1::2].mean() < 1
    with pytest.raises(sc.InputError, match="lack trust me"):
        fitted.predict_risk(signals.drop(columns="trust me"))


def test_it_explains_itself(fitted):
    signals, _, _ = simulated(200, 2)
    parts = fitted.contributions(signals)
    np.testing.assert_allclose(parts.sum(axis=1), fitted.predict_risk(signals), atol=1e-5)
    assert parts["Variance"].abs().mean() > 4 * parts["3"].abs().mean()
    first, second, _ = fitted.rules().splitlines()
    assert first.endswith("Variance: higher is riskier") and second.endswith("trust me: lower is riskier")


def test_it_is_stored_as_json(fitted, tmp_path):
    signals, _, _ = simulated(50, 3)
    fitted.save(tmp_path / "s.json")
    np.testing.assert_allclose(
        sc.Selector.load(tmp_path / "s.json").predict_risk(signals), fitted.predict_risk(signals)
    )
    (tmp_path / "s.json").write_text("{")
    with pytest.raises(sc.ModelError, match="selector"):
        sc.Selector.load(tmp_path / "s.json")


def test_the_baselines():
    signals, f1, _ = simulated(1000, 0)
    tree = sc.Selector("tree").fit(signals, f1)
    oracle = DecisionTreeRegressor(max_depth=3, min_samples_leaf=5).fit(signals.to_numpy(), f1 < 0.6)
    np.testing.assert_allclose(
        tree.forest_.vote(signals.to_numpy()), oracle.predict(signals.to_numpy()), atol=1e-6
    )
    assert len(tree.rules().splitlines()) == oracle.get_n_leaves()
    flag = sc.Selector("variance").fit(signals, f1).predict_risk(signals)
    assert aurc(flag, f1 < 0.6) == pytest.approx(aurc(signals["Variance"], f1 < 0.6), abs=1e-3)


def test_no_failure_at_all_gives_a_small_risk_and_not_none():
    signals, f1, _ = simulated(60, 0)
    assert 0 < sc.Selector().fit(signals, f1.clip(0.9)).predict_risk(signals).max() < 0.05


def test_misuse_is_named(fitted):
    signals, f1, _ = simulated(30, 0)
    with pytest.raises(NotFittedError):
        clone(fitted).predict_risk(signals)
    for bad, words in [
        ((signals, f1 * 100), "percentages"),
        ((signals, f1[:5]), "as many"),
        ((signals.assign(a="x"), f1), "'a'"),
    ]:
        with pytest.raises(sc.InputError, match=words):
            sc.Selector().fit(*bad)


def test_the_authors_table(data):
    features = json.loads((data / "paper/demo.geojson").read_text())["features"]
    table = pd.DataFrame([feature["properties"] for feature in features])
    names = [
        "Entropy",
        "Variance",
        *table.filter(like="_pred_scaled"),
        "ele_mt_sav",
        "pst_pc_sse",
        "ria_ha_ssu",
    ]
    names += [
        score + space for score in ("normalized_distance_", "ncdd_") for space in ("raw", "embeddings_MOCO")
    ]
    train, test = table[table["Set"] != "test"], table[table["Set"] == "test"]
    failed = test["F1"] < 0.6
    found = {
        m: aurc(sc.Selector(m).fit(train[names], train["F1"]).predict_risk(test), failed)
        for m in ("forest", "tree")
    }
    print(found)
    assert found["forest"] <= 0.078
    assert aurc(test["Variance_pred_scaled"], failed) == pytest.approx(0.355, abs=1e-3)
