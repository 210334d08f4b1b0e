"""What early stopping and callbacks see of a fit."""

import copy
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.metrics import get_scorer

from fastml._boost.validation import Watched


@dataclass(frozen=True)
class Progress:
    """What a callback is told after a round."""

    round: int  # from 1, counting those before a warm start
    score: float | None  # of the watched rows, if any. Higher is better, so a loss is negated.


def read_callbacks(callbacks: Any) -> list[Callable[[Progress], Any]]:
    """An argument that must be a list of functions."""
    if callbacks is None:
        return []
    listed: list[Any] = list(callbacks) if isinstance(callbacks, Iterable) else [None]
    if not all(map(callable, listed)):
        raise ValueError(f"callbacks must be a list of functions, not {callbacks!r}.")
    return listed


def loss_to_watch(model: Any, watched: Watched) -> Callable[[], float]:
    """A function that gives the loss of the watched rows, or their negated `scoring`."""
    if model.scoring is None or model.scoring == "loss":
        return watched.loss
    if not callable(model.scoring) and not isinstance(model.scoring, str):
        raise ValueError(f'scoring must be "loss" or a scikit-learn scorer, not {model.scoring!r}.')
    scorer = get_scorer(model.scoring)
    rows = watched.rows
    y = rows.targets if model._classes is None else model._classes[rows.targets]
    weighting = {"sample_weight": watched.weights} if np.ptp(watched.weights) else {}
    # The scorer asks a model for predictions, and gets them from the scores that the fit keeps.
    stand_in = copy.copy(model)
    stand_in._scores = lambda _: watched.scores * watched.unit

    def loss() -> float:
        score = float(scorer(stand_in, rows.values, y, **weighting))
        if np.isnan(score):
            raise ValueError(f"scoring={model.scoring!r} is NaN for the {len(y)} watched row(s).")
        return -score

    return loss
