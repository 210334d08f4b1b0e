"""Boosting's losses. Each is one class, and `LOSSES` lists them.

A loss's `derivatives` is compiled, and its other methods are NumPy.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol

import numpy as np
from scipy.special import expit, softmax

from ..runtime.bundle import Array
from ..runtime.exponential import exp
from ..runtime.jit import inline
from ..runtime.scalars import unsigned
from .records import ROOT, Shards

Derivatives = Callable[[Shards, int, int], None]


class Rows(Protocol):
    """What a loss may ask of the training rows, wherever they are."""

    def target_sums(self, n_classes: int) -> Array:
        """Each class's weight; or, with no classes, the weight and the weighted sum of targets."""

    def residual_exponents(self) -> Array:
        """The sum of the binary exponents of the residuals that are not zero, and their number."""

    def residual_quantiles(self, nodes: Array, quantile: float) -> Array:
        """That weighted quantile of the residuals in each of some nodes of the latest tree."""


@dataclass(frozen=True)
class Leaves:
    """A finished tree's leaves, with the sums of their rows' gradients and hessians."""

    nodes: Array
    gradients: Array
    hessians: Array
    l2: float


@dataclass(frozen=True)
class Loss:
    """What boosting minimises. The defaults suit a loss of numbers with a Newton step."""

    n_classes: int = 0
    parameter: float = 0.0

    name: ClassVar[str]  # as the estimators' `loss`
    code: ClassVar[int]  # in kernels and model files
    link: ClassVar[str] = "identity"
    # If `parameter` is in use: the estimator's setting for it, what it must exceed, and its most.
    setting: ClassVar[tuple[str, float, float] | None] = None
    # Writes `shards.gradients` and `shards.hessians` for a range of rows, without their weights.
    derivatives: ClassVar[Any]

    @property
    def n_outputs(self) -> int:
        """The scores that a row has, and so the trees of a round."""
        return 1

    def baseline(self, rows: Rows) -> Array:
        """The best constant scores, which the trees then correct."""
        raise NotImplementedError

    def residual_scale(self, rows: Rows) -> float:
        """A figure of all the rows that `derivatives` needs, found anew for each round."""
        return 1.0

    def steps(self, rows: Rows, leaves: Leaves, rate: float) -> Array:
        """What each leaf adds to its rows' scores: a Newton step, cut short if that is safer."""
        steps = -rate * (leaves.gradients / (leaves.hessians + leaves.l2))
        bound = self._safe_step(np.abs(leaves.gradients) / leaves.hessians)
        return np.minimum(np.maximum(steps, -bound), bound)

    def _safe_step(self, newton: Array) -> Array:
        """How far the loss is sure to fall, given the size of an unpenalised Newton step."""
        return newton

    def predictions(self, scores: Array) -> Array:
        """Through the inverse of the link: a number for each row, or each class's probability."""
        return scores[:, 0]

    def metric(self, scores: Array, targets: Array) -> Array:
        """Each row's loss."""
        raise NotImplementedError


class SquaredError(Loss):
    """Predicts the mean."""

    name = "squared_error"
    code = 0

    @staticmethod
    @inline
    def derivatives(shards: Shards, start: int, end: int) -> None:
        for row in range(unsigned(start), unsigned(end)):
            shards.gradients[0, row] = shards.scores[0, row] - shards.targets[row]
            shards.hessians[0, row] = 1.0

    def baseline(self, rows: Rows) -> Array:
        weight, total = rows.target_sums(0)
        return np.array([total / weight])

    def metric(self, scores: Array, targets: Array) -> Array:
        return (targets - scores[:, 0]) ** 2


class Quantile(Loss):
    """The pinball loss, whose `parameter` is the quantile.

    Its true hessian is zero, which would hide from the splits how far off a row is. It takes that
    of reweighted least squares, slope over residual, up to a typical residual's.
    """

    name = "quantile"
    code = 1
    setting: ClassVar[tuple[str, float, float] | None] = "quantile", 0, 1

    @staticmethod
    @inline
    def derivatives(shards: Shards, start: int, end: int) -> None:
        quantile = shards.loss_parameter
        typical = shards.request[0]["residual_scale"]
        for row in range(unsigned(start), unsigned(end)):
            excess = shards.scores[0, row] - shards.targets[row]
            gradient = (excess > 0) * (1 - quantile) - (excess < 0) * quantile
            slope = abs(gradient) if gradient else 0.5
            shards.gradients[0, row] = gradient
            shards.hessians[0, row] = 2 * slope * typical / max(abs(excess), typical)

    def baseline(self, rows: Rows) -> Array:
        return rows.residual_quantiles(np.array([ROOT]), self.parameter)

    def residual_scale(self, rows: Rows) -> float:
        """About the residuals' geometric mean, which no outlier moves far."""
        exponents, count = rows.residual_exponents().tolist()
        return max(2.0 ** (exponents / max(count, 1)), 5e-324)

    def steps(self, rows: Rows, leaves: Leaves, rate: float) -> Array:
        return min(rate, 1) * rows.residual_quantiles(leaves.nodes, self.parameter)

    def metric(self, scores: Array, targets: Array) -> Array:
        residuals = targets - scores[:, 0]
        return residuals * (self.parameter - (residuals < 0))


@dataclass(frozen=True)
class AbsoluteError(Quantile):
    """Predicts the median."""

    parameter: float = 0.5

    name = "absolute_error"
    code = 2
    setting = None

    def metric(self, scores: Array, targets: Array) -> Array:
        return np.abs(targets - scores[:, 0])


def _log_shares(rows: Rows, n_classes: int) -> Array:
    weights = rows.target_sums(n_classes)
    return np.log(np.maximum(weights / weights.sum(), 1e-15))


class Logistic(Loss):
    """Log loss of two classes, whose score is the log-odds of the second."""

    name = "log_loss"
    code = 3
    link = "logit"

    @staticmethod
    @inline
    def derivatives(shards: Shards, start: int, end: int) -> None:
        for row in range(unsigned(start), unsigned(end)):
            chance = 1 / (1 + exp(-shards.scores[0, row]))
            shards.gradients[0, row] = chance - shards.targets[row]
            shards.hessians[0, row] = chance * (1 - chance)

    def baseline(self, rows: Rows) -> Array:
        return np.diff(_log_shares(rows, 2))

    def _safe_step(self, newton: Array) -> Array:
        """The hessian grows as a step goes on, but by no more than exp(step)."""
        return np.log1p(newton)

    def predictions(self, scores: Array) -> Array:
        return expit(scores * [-1, 1])

    def metric(self, scores: Array, targets: Array) -> Array:
        wrong = scores[:, 0] * (1 - 2 * targets)
        return np.maximum(wrong, 0) + np.log1p(np.exp(-np.abs(wrong)))  # logaddexp is slower


class Softmax(Loss):
    """Log loss of more classes, with a score for each. One score is redundant, and the hessian has
    Friedman's (2001) factor for that."""

    name = "log_loss"
    code = 4
    link = "softmax"

    @property
    def n_outputs(self) -> int:
        return self.n_classes

    @staticmethod
    @inline
    def derivatives(shards: Shards, start: int, end: int) -> None:
        n_classes = len(shards.scores)
        rows = range(unsigned(start), unsigned(end))
        highest = shards.hessians[0]  # these two are room until the last loop writes them
        totals = shards.hessians[-1]
        for row in rows:
            highest[row] = -np.inf
            totals[row] = 0.0
        for label in range(n_classes):
            for row in rows:
                highest[row] = max(highest[row], shards.scores[label, row])
        for label in range(n_classes):
            for row in rows:
                shards.gradients[label, row] = exp(shards.scores[label, row] - highest[row])
                totals[row] += shards.gradients[label, row]
        factor = n_classes / (n_classes - 1)
        for label in range(n_classes):
            for row in rows:
                shards.gradients[label, row] /= totals[row]
        for label in range(n_classes):
            for row in rows:
                chance = shards.gradients[label, row]
                shards.gradients[label, row] = chance - (shards.targets[row] == label)
                shards.hessians[label, row] = chance * (1 - chance) * factor

    def baseline(self, rows: Rows) -> Array:
        return _log_shares(rows, self.n_classes)

    def _safe_step(self, newton: Array) -> Array:
        """Half that of two classes, since the trees of all the classes step at once."""
        return np.log1p(newton * self.n_classes / (self.n_classes - 1)) / 2

    def predictions(self, scores: Array) -> Array:
        return softmax(scores, axis=1)

    def metric(self, scores: Array, targets: Array) -> Array:
        below = scores - scores.max(axis=1, keepdims=True)
        return np.log(np.exp(below).sum(axis=1)) - below[np.arange(len(targets)), targets]


REGRESSION_LOSSES = SquaredError, AbsoluteError, Quantile
LOSSES = *REGRESSION_LOSSES, Logistic, Softmax


@inline
def _unknown(shards: Shards, start: int, end: int) -> None:
    raise ValueError("There is no such loss.")


def _before(loss: type[Loss], others: Derivatives) -> Derivatives:
    code = loss.code
    own = loss.derivatives

    @inline
    def either(shards: Shards, start: int, end: int) -> None:
        if shards.loss == code:
            own(shards, start, end)
        else:
            others(shards, start, end)

    return either


# The derivatives of whichever loss `shards.loss` names. Compiled code cannot look into a list, so
# this builds the chain of tests that one would write by hand.
derivatives: Derivatives = _unknown
for _loss in LOSSES:
    derivatives = _before(_loss, derivatives)
