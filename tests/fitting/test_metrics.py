import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn import metrics as oracle
from sklearn.calibration import calibration_curve

from shrug_cube.analysis import metrics, rankings
from shrug_cube.core.signals import count


@pytest.fixture(params=[(0, 1), (-4, 3), (-9, 4)], ids=["balanced", "rare", "very rare"])
def pixels(request):
    """Probabilities that are too sure."""
    rng = np.random.default_rng(0)
    odds = rng.normal(*request.param, 60_000)
    return expit(odds).astype(np.float32), (rng.random(len(odds)) < expit(odds / 2 + 0.2)).astype(np.uint8)


def test_scores_agree_with_scikit_learn(pixels):
    p, label = pixels
    ours = metrics.scores(count(p, label))
    assert ours == pytest.approx(
        {
            "f1": oracle.f1_score(label, p >= 0.5),
            "iou": oracle.jaccard_score(label, p >= 0.5),
            "miou": oracle.jaccard_score(label, p >= 0.5, average="macro"),
            "accuracy": oracle.accuracy_score(label, p >= 0.5),
            "precision": oracle.precision_score(label, p >= 0.5),
            "recall": oracle.recall_score(label, p >= 0.5),
        }
    )


def test_calibration_agrees_with_scikit_learn_when_summed_from_parts(pixels):
    p, label = pixels
    fine = metrics.histogram(p[:999], label[:999]) + metrics.histogram(p[999:], label[999:])
    found, expected = calibration_curve(label, p, n_bins=15)
    sizes = np.histogram(p, 15, (0, 1))[0]
    errors = metrics.calibration_errors(fine)
    assert errors["ece"] == pytest.approx(np.average(abs(found - expected), weights=sizes[sizes > 0]))
    np.testing.assert_allclose(metrics.reliability(fine)["frequency"], found)
    found, expected = calibration_curve(label, p, n_bins=15, strategy="quantile")
    assert errors["ace"] == pytest.approx(abs(found - expected).mean(), abs=1e-4)


def test_certain_pixels():
    fine = metrics.histogram(np.float32([0, 0, 1, 1]), np.uint8([0, 0, 1, 0]))
    assert metrics.calibration_errors(fine) == pytest.approx({"ece": 0.25, "ace": 0.25})


def test_curves_by_hand():
    f1 = np.array([0.2, 1.0, 0.8, 0.4])
    table = pd.DataFrame(
        {"risk": [0.9, 0.1, 0.5, 0.5], "f1": f1, "iou": f1, "accuracy": f1, "failed": f1 < 0.6}
    )
    kept = rankings.curve(table, "risk")
    np.testing.assert_allclose(kept["failure_rate"], [0, 1 / 4, 1 / 3, 1 / 2])
    np.testing.assert_allclose(kept["f1"], [1, 0.8, 2.2 / 3, 0.6])
    ranked = rankings.ranking(table, ["risk", "-risk", "random", "oracle"])
    np.testing.assert_allclose(ranked["aurc"], np.array([13, 35, 24, 10]) / 48)
    np.testing.assert_allclose(ranked["f1_at_half"], [0.8, 0.4, 0.6, 0.9])


def test_the_authors_table_gives_its_known_figures(data):
    table = gpd.read_file(data / "paper/demo.geojson")
    table = table[table["Set"] == "test"].rename(columns={"F1": "f1", "IoU": "iou", "Accuracy": "accuracy"})
    ranked = rankings.ranking(
        table.assign(failed=table["f1"] < 0.6), ["random", "Variance_pred_scaled", "oracle"]
    )
    np.testing.assert_allclose(ranked["aurc"], [0.319, 0.355, 0.058], atol=1e-3)
    np.testing.assert_allclose(ranked["f1_at_half"], [0.637, 0.694, 0.853], atol=2e-3)
