"""Learn a calibrated chance of failure from any table of signals."""

import json
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy.optimize import minimize
from scipy.special import expit
from sklearn.base import BaseEstimator
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GroupKFold
from sklearn.tree import DecisionTreeRegressor

from shrug_cube.core.forest import Forest, logit
from shrug_cube.core.signals import FAILURE_F1
from shrug_cube.errors import InputError, ModelError, ShrugError

METHODS = ("forest", "tree", "variance")
_FORMAT = {"format": "shrug-cube-selector", "format_version": 1}


class SelectorNotFittedError(ShrugError, NotFittedError):
    """A selector used before ``fit``."""


class Selector(BaseEstimator):
    """The chance that a tile's map fails, from signals of any name, scale and direction.

    Args:
        method: ``"forest"``, extremely randomised trees; or a baseline: ``"tree"``, one tree of depth 3,
            or ``"variance"``, the paper's flag, where risk rises with one signal.
        failure_f1: A tile fails below this F1.
        signal: The column that ``"variance"`` uses. By default, the variance over the predicted event.
        directions: For signals whose meaning is known, 1 if risk may only rise with it, -1 if only fall.
        random_state: The seed.
    """

    def __init__(
        self,
        method: str = "forest",
        *,
        failure_f1: float = FAILURE_F1,
        signal: str | None = None,
        directions: Mapping[str, int] | None = None,
        random_state: int = 0,
    ) -> None:
        self.method = method
        self.failure_f1 = failure_f1
        self.signal = signal
        self.directions = directions
        self.random_state = random_state

    def fit(self, signals: Any, f1: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Fit to one row per tile. Tiles of one ``groups`` value, such as a place, are held out together."""
        if self.method not in METHODS:
            raise InputError(f"There is no method {self.method!r}. Choose from: {', '.join(METHODS)}.")
        table = pd.DataFrame(signals).rename(columns=str)
        self.signals_ = [self._variance_column(table)] if self.method == "variance" else list(table.columns)
        values, scores = self._values(table), _numbers(pd.Series(np.asarray(f1).ravel(), name="f1"))
        places = (
            np.arange(len(values))
            if groups is None
            else pd.factorize(np.asarray(groups), use_na_sentinel=False)[0]
        )
        if not len(values) == len(scores) == len(places):
            raise InputError(
                f"{len(values)} rows of signals need as many F1 values and groups, not {len(scores)} and {len(places)}."
            )
        if not ((scores >= 0) & (scores <= 1)).all():
            raise InputError(
                "F1 must lie from 0 to 1, with none missing. Divide percentages by 100, and drop unlabelled rows."
            )
        if len(values) < 5 or not self.signals_:
            raise InputError(
                f"A selector needs at least 5 tiles and one signal, not {values.shape[0]} and {values.shape[1]}."
            )
        if len(np.unique(places)) < 2:
            places = np.arange(len(values))

        failed = scores < self.failure_f1
        # A near miss teaches more than a bare pass or fail; calibration then restores the hard line.
        target = expit((self.failure_f1 - scores) / 0.15) if self.method == "forest" else failed.astype(float)
        votes = np.empty(len(values))
        folds = GroupKFold(min(5, len(np.unique(places))), shuffle=True, random_state=self.random_state)
        for train, test in folds.split(values, groups=places):
            votes[test] = self._grow(values[train], target[train]).vote(values[test])
        self.forest_ = self._grow(values, target)
        self.forest_.calibration[:] = platt(votes, failed)
        self.held_out_risk_ = self.forest_.calibrated(votes)
        return self

    def predict_risk(self, signals: Any) -> NDArray[np.float64]:
        """Each row's chance of failure. Columns are found by name, and others are ignored."""
        return self._fitted().risk(self._values(signals))

    def contributions(self, signals: Any) -> pd.DataFrame:
        """Why: a ``base`` risk and what each signal adds to it. A row sums to its risk."""
        base, moves = self._fitted().contributions(self._values(signals))
        return pd.DataFrame(moves, pd.DataFrame(signals).index, self.signals_).assign(base=base)

    def rules(self) -> str:
        """A single tree's rules, or a forest's signals by how far they move its vote, and which way."""
        forest = self._fitted()
        if len(forest.roots) == 1 and self.method != "variance":
            return "\n".join(self._branches(0, ()))
        low, high = forest.children.T
        steps = forest.value[high] - forest.value[low]
        size, net = (
            np.bincount(forest.feature, w, len(self.signals_)) for w in (steps**2, steps * abs(steps))
        )
        lean = net / np.maximum(size, 1e-12)
        words = np.select(
            [lean > 0.3, lean < -0.3], ["higher is riskier", "lower is riskier"], "depends on the others"
        )
        share = size / max(size.sum(), 1e-12)
        return "\n".join(f"{share[i]:4.0%}  {self.signals_[i]}: {words[i]}" for i in np.argsort(-share))

    def save(self, path: str | PathLike[str]) -> None:
        """Write the fitted selector as JSON."""
        arrays = {name: array.tolist() for name, array in vars(self._fitted()).items()}
        Path(path).write_text(
            json.dumps(
                _FORMAT | {"parameters": self.get_params(), "signals": self.signals_, "forest": arrays}
            )
        )

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        """Read a selector that ``save`` wrote."""
        try:
            stored = json.loads(Path(path).read_bytes())
            if {key: stored[key] for key in _FORMAT} != _FORMAT:
                raise ModelError(
                    f"{path} is not a selector of format 1. If it is a newer one, upgrade shrug-cube."
                )
            forest = Forest(**{name: np.array(array) for name, array in stored["forest"].items()})
            return cls.of(forest, stored["signals"], **stored["parameters"])
        except (OSError, KeyError, TypeError, ValueError) as error:
            raise ModelError(
                f"{path} cannot be read as a selector ({error!r}). Give a file from Selector.save."
            ) from error

    @classmethod
    def of(cls, forest: Forest, signals: list[str], **parameters: Any) -> Self:
        """A fitted selector around stored trees."""
        selector = cls(**parameters)
        selector.forest_, selector.signals_ = forest, signals
        return selector

    def _fitted(self) -> Forest:
        if not hasattr(self, "forest_"):
            raise SelectorNotFittedError("This selector is not fitted. Call fit(signals, f1) first.")
        return self.forest_

    def _variance_column(self, table: pd.DataFrame) -> str:
        lowered = {name.lower(): name for name in table.columns}
        usual = (
            lowered[name]
            for name in ("variance_event", "variance_pred_scaled", "variance")
            if name in lowered
        )
        if column := self.signal or next(usual, None):
            return column
        raise InputError("No column is named like a variance. Name the one to flag on with signal=.")

    def _values(self, signals: Any) -> NDArray:
        table = pd.DataFrame(signals).rename(columns=str)
        if missing := [name for name in self.signals_ if name not in table]:
            raise InputError(
                f"The signals lack {', '.join(missing)}. Pass the columns that the selector was fitted on."
            )
        if table.columns.has_duplicates:
            raise InputError("Two signals share a name. Rename or drop one.")
        return np.array([_numbers(table[name]) for name in self.signals_]).T.reshape(len(table), -1)

    def _grow(self, values: NDArray, target: NDArray) -> Forest:
        missing = pd.DataFrame(values).median().fillna(0).to_numpy()
        values = np.where(np.isnan(values), missing, values)
        if self.method == "variance":
            return _ladder(values[:, 0], missing)
        # Splitting on ranks makes heavy tails and units irrelevant.
        ranks = pd.DataFrame(values).rank().to_numpy()
        shared = {
            "monotonic_cst": self.directions and [self.directions.get(name, 0) for name in self.signals_],
            "random_state": self.random_state,
        }
        leaf = max(2, min(5, len(values) // 20), len(values) // 400)
        if self.method == "tree":
            trees = [DecisionTreeRegressor(max_depth=3, min_samples_leaf=leaf, **shared).fit(ranks, target)]
        else:
            grown = ExtraTreesRegressor(200, max_depth=12, min_samples_leaf=leaf, max_features=0.5, **shared)
            trees = grown.fit(ranks, target).estimators_
        return _arrays([tree.tree_ for tree in trees], np.sort(ranks, 0), np.sort(values, 0), missing)

    def _branches(self, node: int, path: tuple[str, ...]) -> list[str]:
        forest = self.forest_
        low, high = forest.children[node]
        if low == node:
            return [f"risk {forest.calibrated(forest.value[node]):.2f} if {' and '.join(path) or 'anything'}"]
        name, limit = self.signals_[forest.feature[node]], forest.threshold[node]
        return self._branches(low, (*path, f"{name} <= {limit:.4g}")) + self._branches(
            high, (*path, f"{name} > {limit:.4g}")
        )


def platt(votes: NDArray, failed: NDArray, prior: ArrayLike = (1, 0), strength: float = 0.5) -> NDArray:
    """A slope and intercept on the votes' log odds, drawn to ``prior``. The slope keeps their order."""
    design = np.stack([logit(votes), np.ones(len(votes))], axis=1)

    def loss(line: NDArray) -> tuple[float, NDArray]:
        odds, away = design @ line, line - np.asarray(prior)
        value = (np.logaddexp(0, odds) - failed * odds).sum() + strength * away @ away / 2
        return value, (expit(odds) - failed) @ design + strength * away

    return minimize(loss, np.asarray(prior, float), jac=True, bounds=[(0.05, None), (None, None)]).x


def _numbers(column: pd.Series) -> NDArray:
    try:
        values = pd.to_numeric(column).to_numpy(float, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"The column {column.name!r} is not numeric ({error}). Drop or encode it."
        ) from error
    return values.clip(-1e30, 1e30)


def _arrays(trees: list[Any], ranks: NDArray, values: NDArray, missing: NDArray) -> Forest:
    """scikit-learn's trees end to end, with thresholds taken back from sorted ``ranks`` to ``values``."""
    counts = [tree.node_count for tree in trees]
    roots = np.cumsum([0, *counts[:-1]], dtype=np.int32)
    feature, threshold, left, right, value = (
        np.concatenate([getattr(tree, name).ravel() for tree in trees])
        for name in ("feature", "threshold", "children_left", "children_right", "value")
    )
    children = np.stack([left, right], axis=1) + np.repeat(roots, counts)[:, None]
    children[left < 0] = np.flatnonzero(left < 0)[:, None]
    for column in range(values.shape[1]):
        threshold[feature == column] = np.interp(
            threshold[feature == column], ranks[:, column], values[:, column]
        )
    return Forest(
        roots,
        feature.clip(0).astype(np.int16),
        threshold,
        children.astype(np.int32),
        value.astype(np.float32),
        missing,
        np.array([1.0, 0.0]),
    )


def _ladder(values: NDArray, missing: NDArray) -> Forest:
    """One stump at each value seen, so that the vote is the signal's rank."""
    limits = np.unique(np.quantile(values, np.linspace(0, 1, 1001)))
    roots = 3 * np.arange(len(limits))
    children = (roots[:, None, None] + np.array([[1, 2], [1, 1], [2, 2]])).reshape(-1, 2)
    value = np.tile([0.5, 0, 1], len(limits))
    return Forest(
        roots,
        np.zeros(len(value), np.int16),
        np.repeat(limits, 3),
        children,
        value,
        missing,
        np.array([1.0, 0.0]),
    )
