"""The log loss of classes."""

from functools import partial
from typing import Any

import numpy as np
from scipy.special import expit

from fastml._core.types import Array
from fastml._model import links
from fastml._model.losses.base import Loss, RowSums, find_root
from fastml.kernels.losses import derivatives


def _class_weights(n_classes: int, targets: Array, scores: Array, weights: Array) -> Array:
    return np.bincount(targets.astype(np.intp), weights, n_classes)


def _slope(shift: float, targets: Array, scores: Array, weights: Array) -> float:
    return float(weights @ (expit(scores + shift) - targets))


def _log_shares(rows: RowSums, n_classes: int) -> Array:
    weights = rows.total(partial(_class_weights, n_classes))
    return np.log(np.maximum(weights / weights.sum(), 1e-15))


class Logistic(Loss):
    """Log loss of two classes, whose score is the log-odds of the second."""

    name = "log_loss"
    code = 3
    kernel = derivatives.logistic

    def link(self, classes: Any) -> links.Link:
        return links.Logit(classes)

    def baseline(self, rows: RowSums) -> Array:
        if rows.has_offsets:
            return np.array([find_root(lambda shift: rows.total(partial(_slope, shift)))])
        return np.diff(_log_shares(rows, 2))

    @property
    def step_limit(self) -> tuple[float, ...]:
        """The hessian grows as a step goes on, but by no more than exp(step)."""
        return 1, 1

    def metric(self, scores: Array, targets: Array) -> Array:
        wrong = scores[:, 0] * (1 - 2 * targets)
        return np.maximum(wrong, 0) + np.log1p(np.exp(-np.abs(wrong)))  # logaddexp is slower


class Softmax(Loss):
    """Log loss of more classes, with a score for each. One score is redundant, and the hessian has
    Friedman's (2001) factor for that."""

    name = "log_loss"
    code = 4
    kernel = derivatives.softmax

    @property
    def n_outputs(self) -> int:
        return self.n_classes

    def link(self, classes: Any) -> links.Link:
        return links.Softmax(classes)

    def baseline(self, rows: RowSums) -> Array:
        return _log_shares(rows, self.n_classes)

    @property
    def step_limit(self) -> tuple[float, ...]:
        """Half that of two classes, since the trees of all the classes step at once."""
        return 1 / 2, self.n_classes / (self.n_classes - 1)

    def metric(self, scores: Array, targets: Array) -> Array:
        below = scores - scores.max(axis=1, keepdims=True)
        return np.log(np.exp(below).sum(axis=1)) - below[np.arange(len(targets)), targets]
