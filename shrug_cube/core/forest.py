"""A fitted selector as plain arrays: trees whose mean vote is calibrated to a chance of failure."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


def logit(p: NDArray) -> NDArray:
    """Log odds, softened so that a unanimous vote stays finite."""
    return np.log((p + 0.005) / (1.005 - p))


@dataclass(frozen=True)
class Forest:
    """The nodes of all trees, end to end. Both children of a leaf are the leaf itself."""

    roots: NDArray
    feature: NDArray
    threshold: NDArray
    children: NDArray  # (node, 2): where to go at or below the threshold, and above it
    value: NDArray  # the share of the node's tiles that failed
    missing: NDArray  # (signal,): what stands in for a missing value
    calibration: NDArray  # slope and intercept, on the vote's log odds

    def _steps(self, signals: NDArray) -> Iterator[NDArray]:
        """The node that each tile has reached in each tree, level by level."""
        signals = np.where(np.isnan(signals), self.missing, signals)
        rows = np.arange(len(signals))[:, None]
        nodes = np.broadcast_to(self.roots, (len(signals), len(self.roots)))
        for _ in range(len(self.value)):
            yield nodes
            above = signals[rows, self.feature[nodes]] > self.threshold[nodes]
            nodes, before = self.children[nodes, above.view(np.uint8)], nodes
            if np.array_equal(nodes, before):
                return

    def vote(self, signals: NDArray) -> NDArray:
        *_, leaves = self._steps(signals)
        return self.value[leaves].mean(1, dtype=float)

    def calibrated(self, vote: NDArray) -> NDArray:
        slope, intercept = self.calibration
        return (1 + np.tanh((slope * logit(vote) + intercept) / 2)) / 2

    def risk(self, signals: NDArray) -> NDArray:
        """The chance of failure of each row of ``(tile, signal)``."""
        return self.calibrated(self.vote(signals))

    def contributions(self, signals: NDArray) -> tuple[float, NDArray]:
        """A base risk, and what each signal adds to it for each tile. Together they give the risk."""
        moves = np.zeros(signals.shape)
        rows = np.arange(len(signals))[:, None]
        steps = self._steps(signals)
        before = next(steps)
        for nodes in steps:
            np.add.at(moves, (rows, self.feature[before]), self.value[nodes] - self.value[before])
            before = nodes
        base = float(self.calibrated(self.value[self.roots].mean(dtype=float)))
        total = moves.sum(1, keepdims=True)
        stretch = (self.risk(signals)[:, None] - base) / np.where(total == 0, 1, total)
        return base, moves * stretch
