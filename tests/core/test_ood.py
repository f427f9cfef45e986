import numpy as np
import pytest
from scipy import stats
from scipy.spatial import distance
from sklearn.decomposition import PCA

from shrug_cube.core.ood import Clusters, Gaussian, SpectralMixture, compress, rank
from shrug_cube.core.tiling import WINDOW
from shrug_cube.core.windows import Window

rng = np.random.default_rng(0)


def test_distance_and_ncdd_follow_their_definition():
    clusters = Clusters(rng.normal(size=8), rng.uniform(1, 2, 8), rng.normal(size=(15, 8)))
    for point in rng.normal(size=(20, 8)) * np.logspace(-1, 3, 20)[:, None]:
        distances = np.sort(distance.cdist([(point - clusters.mean) / clusters.scale], clusters.centroids)[0])
        scaled = distances / distances[-1]
        assert clusters.scores(point) == pytest.approx((distances[0], scaled[1:].sum() - 14 * scaled[0]))
    at_home = clusters.scores(clusters.centroids[0] * clusters.scale + clusters.mean)[1]
    assert 14 >= at_home > 5 > 0.1 > clusters.scores(np.full(8, 1e4))[1] >= 0


def test_gaussian_is_mahalanobis_under_probabilistic_pca():
    points = rng.normal(size=(300, 10)) @ rng.normal(size=(10, 10))
    pca = PCA(4).fit(points)
    ours = Gaussian(
        pca.mean_, np.ones(10), pca.components_, np.append(pca.explained_variance_, pca.noise_variance_)
    )
    for point in points[:5]:
        assert ours.strangeness(point) == pytest.approx(
            distance.mahalanobis(point, pca.mean_, pca.get_precision())
        )


def test_surprise_is_the_best_component_density():
    means, roots = rng.normal(2, 0.5, (3, 6)), rng.normal(size=(3, 6, 6))
    covariances = roots @ roots.mT + np.eye(6)
    whiten = np.linalg.inv(np.linalg.cholesky(covariances))
    costs = np.linalg.slogdet(2 * np.pi * covariances)[1] / 2
    mixture = SpectralMixture(whiten.transpose(1, 0, 2), np.einsum("kob,kb->ok", whiten, means), costs)
    spectra = rng.uniform(0, 0.5, (6, 40))
    densities = [
        stats.multivariate_normal(m, c).logpdf(compress(spectra).T)
        for m, c in zip(means, covariances, strict=True)
    ]
    np.testing.assert_allclose(mixture.surprise(spectra), -np.max(densities, axis=0))


def test_rank_is_the_share_of_less_strange_tiles():
    familiar = rng.gamma(2, size=5000)
    stored = np.quantile(familiar, np.linspace(0, 1, 201))
    for value in (-1, 0.5, 2, 6, 100):
        assert rank(value, stored) == pytest.approx(stats.percentileofscore(familiar, value) / 100, abs=0.005)


def test_gaps_cloud_and_rim_do_not_count_towards_features():
    image = rng.uniform(0, 0.3, (3, WINDOW, WINDOW)).astype(np.float32)
    quality = np.zeros((WINDOW, WINDOW), np.uint8)
    kept = image[:, 60:208, 16:150].reshape(3, -1).copy()
    image[:, :, :16], image[1, :, 150:] = 1.5, np.nan
    image[:, :60], quality[:60] = 0.9, 1
    statistics, spectra = Window.prepare(image, quality).features()
    np.testing.assert_allclose(statistics, [*kept.mean(1), *kept.std(1)], rtol=1e-4)
    assert np.isin(spectra, kept).all()
