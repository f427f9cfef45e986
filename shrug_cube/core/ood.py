"""How strange a tile is beside a reference: the paper's two scores, and two that separate better."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

SAMPLE = 512
"""How many of a tile's pixels are held against the reference's spectra."""

STRANGE_SHARE = 0.35
"""A tile's spectra are as strange as the least strange of this share of its strangest pixels."""

_SPACING = (np.arange(SAMPLE) * (5**0.5 - 1) / 2) % 1


def band_statistics(pixels: NDArray) -> NDArray:
    """The input features of a tile: each band's mean, then each one's deviation, over ``(band, pixel)``."""
    mean = pixels.mean(1)
    centred = pixels - mean[:, None]
    return np.concatenate([mean, np.sqrt(np.einsum("bp,bp->b", centred, centred) / pixels.shape[1])])


def sample_spectra(pixels: NDArray) -> NDArray:
    """``SAMPLE`` pixels, spread by the golden ratio so that no stripe or row is favoured."""
    return pixels[:, (_SPACING * pixels.shape[1]).astype(np.intp)]


def compress(reflectance: NDArray) -> NDArray:
    """Like a logarithm for bright ground, and linear through zero, where noise rules."""
    return np.arcsinh(reflectance / np.float32(0.04))


@dataclass(frozen=True)
class Clusters:
    """k-means centroids of standardised features."""

    mean: NDArray
    scale: NDArray
    centroids: NDArray

    def scores(self, features: NDArray) -> tuple[float, float]:
        """The distance to the nearest centroid, and NCDD: 0 to k - 1, higher where more familiar."""
        offsets = (features - self.mean) / self.scale - self.centroids
        distances = np.sqrt(np.einsum("kf,kf->k", offsets, offsets))
        nearest = distances.min()
        return float(nearest), float((distances - nearest).sum() / max(distances.max(), 1e-12))


@dataclass(frozen=True)
class SpectralMixture:
    """Gaussians over the compressed spectra of single pixels.

    Judging pixels rather than tile means keeps a new mix of known surfaces, or a cropped tile, familiar.
    """

    whiten: NDArray  # (band, component, band)
    centres: NDArray  # (band, component), whitened
    costs: NDArray  # (component,): minus the log of weight times peak density

    def surprise(self, spectra: NDArray) -> NDArray:
        """Minus the log density of each of ``(band, pixel)`` under its likeliest component."""
        offsets = self.whiten @ compress(spectra)
        offsets -= self.centres[..., None]
        return (np.einsum("bkp,bkp->kp", offsets, offsets) / 2 + self.costs[:, None]).min(0)

    def strangeness(self, spectra: NDArray) -> float:
        rank = int((1 - STRANGE_SHARE) * spectra.shape[1])
        return float(np.partition(self.surprise(spectra), rank)[rank])


@dataclass(frozen=True)
class Gaussian:
    """Mahalanobis distance under probabilistic PCA: some axes of their own, one variance for the rest."""

    mean: NDArray
    scale: NDArray
    axes: NDArray
    variances: NDArray  # along each axis, and last that of the rest

    def strangeness(self, features: NDArray) -> float:
        centred = (features - self.mean) / self.scale
        along = np.square(self.axes @ centred)
        rest = max(centred @ centred - along.sum(), 0)
        return float(np.sqrt((along / self.variances[:-1]).sum() + rest / self.variances[-1]))


@dataclass(frozen=True)
class Reference:
    """What familiar tiles look like. The ``*_familiar`` arrays are the sorted strangeness of held-out ones."""

    input_clusters: Clusters
    embedding_clusters: Clusters
    spectra: SpectralMixture
    embeddings: Gaussian
    input_familiar: NDArray
    embedding_familiar: NDArray

    def scores(self, statistics: NDArray, spectra: NDArray, embedding: NDArray) -> dict[str, float]:
        """One tile's OOD layers, and how far beyond the familiar range it lies in each space."""
        out = {}
        for space, clusters, features, strangeness, familiar in (
            (
                "input",
                self.input_clusters,
                statistics,
                self.spectra.strangeness(spectra),
                self.input_familiar,
            ),
            (
                "embedding",
                self.embedding_clusters,
                embedding,
                self.embeddings.strangeness(embedding),
                self.embedding_familiar,
            ),
        ):
            out[f"{space}_distance"], out[f"{space}_ncdd"] = clusters.scores(features)
            out[f"{space}_ood"] = rank(strangeness, familiar)
            out[f"{space}_excess"] = excess(strangeness, familiar)
        return out


def rank(strangeness: float, familiar: NDArray) -> float:
    """The share of sorted ``familiar`` values below ``strangeness``, interpolated between them."""
    return float(np.interp(strangeness, familiar, np.linspace(0, 1, len(familiar))))


def excess(strangeness: float, familiar: NDArray) -> float:
    """0 at the familiar median and 1 at the 90th percentile. Unlike a rank, it goes on growing."""
    middle, high = familiar[len(familiar) // 2], familiar[int(len(familiar) * 0.9)]
    return float((strangeness - middle) / max(high - middle, 1e-6))
