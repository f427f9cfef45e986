"""Fit a model's risk and thresholds to scenes that it has not seen. The maps do not change."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import special

from shrug_cube.analysis.evaluation import Evaluation, evaluate
from shrug_cube.analysis.selector import platt
from shrug_cube.core.forest import Forest, logit
from shrug_cube.core.layers import Reason
from shrug_cube.core.risk_control import ABSTAIN_RISK, Thresholds
from shrug_cube.errors import InputError, LabelError
from shrug_cube.model.model import Model

MIN_TILES = 8

_TILES_PER_PLACE = 16
"""Tiles of one place fail together, so beyond this many, more of them move the risk no further."""


def recalibrate(model: Model, data: Any, labels: Any = None, **options: Any) -> Model:
    """A copy of ``model`` whose risk and thresholds fit these scenes. ``options`` are those of ``evaluate``."""
    return recalibrated(model, evaluate(model, data, labels, **options))


def recalibrated(model: Model, evaluation: Evaluation) -> Model:
    """``recalibrate``, from an evaluation of this model alone."""
    [attrs] = evaluation.attrs.values()
    if attrs["slack"] != model.manifest.slack:
        raise InputError(
            "A model's signals depend on its slack, so recalibration cannot change it. Fit again."
        )
    scenes = evaluation.scenes[~evaluation.scenes["fitted_on"]]
    tiles = evaluation.tiles[evaluation.tiles["scene"].isin(scenes["scene"])]
    if len(tiles) < MIN_TILES:
        raise LabelError(
            f"Recalibration needs at least {MIN_TILES} labelled tiles of scenes that the model has not learnt from, "
            f"and there are {len(tiles)}. Label more ground."
        )
    if left_out := len(evaluation.scenes) - len(scenes):
        warnings.warn(f"Left out {left_out} scenes that the model has learnt from.", stacklevel=2)
    forest, thresholds = calibrate(model.judge.forest, model.thresholds, tiles)
    places = tiles["place"].nunique()
    training = model.manifest.training
    return model.revised(
        forest=forest,
        thresholds=thresholds,
        failure_f1=attrs["failure_f1"],
        no_guarantee=(
            "nothing says which of the scenes that it was calibrated on are independent"
            if tiles["place"].hasnans
            else f"the {places} independent place{'s' * (places > 1)} that it was calibrated on could not prove it"
        ),
        training=training
        | {
            "recalibrated_on": f"{len(tiles)} tiles of {len(scenes)} scenes",
            "fingerprints": " ".join([*training.get("fingerprints", "").split(), *scenes["fingerprint"]]),
        },
    )


def calibrate(old: Forest, before: Thresholds, tiles: pd.DataFrame) -> tuple[Forest, Thresholds]:
    """A new calibration line and thresholds, from each tile's ``risk``, ``reason``, ``failed`` and ``place``.

    A guarantee is tested on the risk as it was before these tiles were seen. The new risk keeps the order of
    the old, so the threshold that passed is carried over and accepts the very same tiles.
    """
    risk, failed = tiles["risk"].to_numpy(float), tiles["failed"].to_numpy(float)
    stopped = (tiles["reason"].to_numpy(int) & ~Reason.UNCERTAIN.value) > 0
    places = None if tiles["place"].hasnans else tiles["place"]
    tested = Thresholds.calibrate(np.where(stopped, np.inf, risk), failed, places)

    crowding = len(tiles) / (_TILES_PER_PLACE * tiles["scene" if places is None else "place"].nunique())
    votes = _votes(old, risk)
    new = replace(old, calibration=platt(votes, failed, old.calibration, max(crowding, 1) / 2))

    def carried(limits: NDArray) -> NDArray:
        return _carry(limits, old, new)

    # Past ABSTAIN_RISK, some of the tiles that passed together would no longer be accepted.
    guaranteed = tested.guaranteed & (carried(tested.thresholds) < ABSTAIN_RISK)
    observed = Thresholds.calibrate(np.where(stopped, np.inf, new.calibrated(votes)), failed).thresholds
    # A few lucky tiles prove little, so accept no more than the old threshold or the new risk itself allows.
    unproven = np.minimum(observed, np.maximum(carried(before.thresholds), before.levels))
    limits = np.where(guaranteed, carried(tested.thresholds), unproven)
    strictest = np.minimum.accumulate(limits[::-1])[::-1]
    return new, Thresholds(before.levels, np.where(guaranteed, limits, strictest), guaranteed)


def _odds(forest: Forest, risk: NDArray) -> NDArray:
    """The log odds of the vote that gives this risk."""
    slope, intercept = forest.calibration
    return (special.logit(risk) - intercept) / slope


def _carry(risk: NDArray, old: Forest, new: Forest) -> NDArray:
    slope, intercept = new.calibration
    return special.expit(slope * _odds(old, risk) + intercept)


def _votes(forest: Forest, risk: NDArray) -> NDArray:
    grid = (1 - np.cos(np.linspace(0, np.pi, 4001))) / 2
    return np.interp(_odds(forest, risk), logit(grid), grid)
