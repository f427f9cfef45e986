"""Risk against coverage: how well a ranking of tiles puts the failures last."""

import numpy as np
from numpy.typing import ArrayLike, NDArray


def kept_means(score: ArrayLike, values: ArrayLike) -> NDArray[np.float64]:
    """The mean of ``values`` over the 1, 2, ... n tiles of lowest ``score``.

    Ties share their mean, and a missing score ranks last.
    """
    ranks = np.nan_to_num(np.asarray(score, float), nan=np.inf)
    _, group, counts = np.unique(ranks, return_inverse=True, return_counts=True)
    shared = np.bincount(group, np.asarray(values, float)) / counts
    return np.cumsum(np.repeat(shared, counts)) / np.arange(1, len(ranks) + 1)


def aurc(risk: ArrayLike, failed: ArrayLike) -> float:
    """The area under the risk-coverage curve: the failure rate kept, averaged over all coverages."""
    return float(kept_means(risk, failed).mean())
