"""Fit the OOD reference: clusters and densities of clear ground."""

import warnings

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import GaussianMixture

from shrug_cube.core.ood import Clusters, Gaussian, Reference, SpectralMixture, compress
from shrug_cube.training.pool import Features

_COMPONENTS = 32
_PIXELS = 30_000
_AXES = 64


def _standard(features: NDArray) -> tuple[NDArray, NDArray, NDArray]:
    mean, scale = features.mean(0), features.std(0) + np.float32(1e-5)
    return mean, scale, (features - mean) / scale


def elbow(features: NDArray, seed: int) -> int:
    """The k at which inertia lies furthest below the straight line from its first value to its last."""
    ks = np.array([k for k in (1, 2, 3, 4, 6, 8, 10, 12, 15, 20, 25, 30, 40) if k <= len(features)])
    inertia = np.array([KMeans(k, random_state=seed).fit(features).inertia_ for k in ks])
    return max(int(ks[np.argmax(np.interp(ks, ks[[0, -1]], inertia[[0, -1]]) - inertia)]), 2)


def fit_clusters(features: NDArray, k: int | str, seed: int) -> Clusters:
    """``k`` is a number or ``"elbow"``."""
    mean, scale, standard = _standard(features)
    count = elbow(standard, seed) if isinstance(k, str) else k
    return Clusters(
        mean, scale, KMeans(min(count, len(features)), random_state=seed).fit(standard).cluster_centers_
    )


def fit_mixture(spectra: NDArray, rng: Generator) -> SpectralMixture:
    """``spectra`` is ``(window, band, pixel)``."""
    pixels = spectra[
        rng.integers(len(spectra), size=_PIXELS), :, rng.integers(spectra.shape[2], size=_PIXELS)
    ]
    mixture = GaussianMixture(
        _COMPONENTS, reg_covar=4e-3, max_iter=40, tol=5e-3, random_state=int(rng.integers(2**31))
    )
    mixture.fit(compress(pixels).astype(float))
    whiten = mixture.precisions_cholesky_.transpose(2, 0, 1)
    # Components count equally: a surface that is rare in the reference is still a known one.
    costs = -np.log(np.diagonal(mixture.precisions_cholesky_, axis1=1, axis2=2)).sum(1)
    centres = np.einsum("okb,kb->ok", whiten, mixture.means_)
    return SpectralMixture(*(np.ascontiguousarray(part, np.float32) for part in (whiten, centres, costs)))


def fit_gaussian(features: NDArray) -> Gaussian:
    mean, scale, standard = _standard(features)
    variances, axes = np.linalg.eigh(np.cov(standard.T))
    kept = max(min(_AXES, len(features) // 4, len(mean) - 1), 1)
    spread = np.append(variances[-kept:], variances[:-kept].mean()) + 1e-3
    return Gaussian(
        mean, scale, np.ascontiguousarray(axes[:, -kept:].T, np.float32), spread.astype(np.float32)
    )


def fit_reference(features: Features, k: int | str, rng: Generator) -> Reference:
    """A reference whose familiar ranges are still to be set, from tiles that it has not seen."""
    seed, unset = int(rng.integers(2**31)), np.zeros(1)
    statistics, embedding = np.asarray(features.statistics), np.asarray(features.embedding)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        clusters = fit_clusters(statistics, k, seed), fit_clusters(embedding, k, seed)
        return Reference(*clusters, fit_mixture(features.spectra, rng), fit_gaussian(embedding), unset, unset)
