"""What early stopping and callbacks see of a fit."""

import copy
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.metrics import get_scorer

from fastml._core.types import Array
from fastml._core.warn import warn
from fastml._data.offset import Offset
from fastml._data.schema import Schema
from fastml._model.part import Part


@dataclass(frozen=True)
class Progress:
    """What a callback is told after a round."""

    round: int  # from 1, counting those before a warm start
    score: float | None  # of the validation rows, if any. Higher is better, so a loss is negated.


def read_callbacks(callbacks: Any) -> list[Callable[[Progress], Any]]:
    """An argument that must be a list of functions."""
    if callbacks is None:
        return []
    listed: list[Any] = list(callbacks) if isinstance(callbacks, Iterable) else [None]
    if not all(map(callable, listed)):
        raise ValueError(f"callbacks must be a list of functions, not {callbacks!r}.")
    return listed


def _takes_weights(score: Callable[..., float], weights: Array) -> bool:
    """By trying: a scikit-learn scorer always takes them, and its metric may not."""
    try:
        score(sample_weight=weights)
    except TypeError as error:
        if "sample_weight" not in str(error):
            raise
        return False
    return True


@dataclass(frozen=True)
class _KeptScores(Part):
    """The validation rows' scores, which a fit keeps up to date."""

    validation: Any

    def scores(self, table: Any, start: Array, n_threads: int) -> Array:
        if table is not self.validation.rows.values:
            raise ValueError("scoring may ask the model only about the X that it is given, whole.")
        return self.validation.scores * self.validation.unit


def validation_loss(model: Any, schema: Schema, validation: Any) -> Callable[[], float]:
    """A function that gives the loss of the validation rows, or their negated `scoring`."""
    if model.scoring is None or model.scoring == "loss":
        return validation.loss
    if not callable(model.scoring) and not isinstance(model.scoring, str):
        raise ValueError(f'scoring must be "loss" or a scikit-learn scorer, not {model.scoring!r}.')
    scorer = get_scorer(model.scoring)
    rows = validation.rows
    y = model._target.decode(rows.targets)

    # The scorer asks a model for predictions, and gets them from the scores that the fit keeps.
    stand_in = copy.copy(model)
    stand_in._keep(replace(model._as_model(schema, _KeptScores(validation)), offset=Offset()))
    stand_in._read = lambda X: X

    def predict(X: Any) -> Array:
        return stand_in._model.best_guesses(X, 1)

    if isinstance(model.scoring, str):  # which wants one column
        stand_in.predict = predict

    score = partial(scorer, stand_in, rows.values, y)
    if np.ptp(validation.weights):
        if _takes_weights(score, validation.weights):
            score = partial(score, sample_weight=validation.weights)
        else:
            warn("scoring takes no sample_weight, so the validation rows count alike.")

    def loss() -> float:
        value = float(score())
        if np.isnan(value):
            raise ValueError(
                f"scoring={model.scoring!r} is NaN for the {len(y)} validation row(s)."
            )
        return -value

    return loss
