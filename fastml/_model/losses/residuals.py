"""The losses of a residual: the target less the score."""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from fastml._core.types import Array
from fastml._model import links
from fastml._model.losses.base import Leaves, Loss, RowSums
from fastml.kernels.losses import derivatives

_USUAL_STEP = 20  # typical residuals
_STANDARD_ERRORS = 3
_FEWEST_ROWS = 20  # of a leaf that takes more than a usual step


def _residual_sums(targets: Array, scores: Array, weights: Array) -> Array:
    return np.array([weights.sum(), (weights * (targets - scores)).sum()])


class SquaredError(Loss):
    """Predicts the mean."""

    name = "squared_error"
    code = 0
    kernel = derivatives.squared_error

    def baseline(self, rows: RowSums) -> Array:
        weight, total = rows.total(_residual_sums)
        return np.array([total / weight])

    def metric(self, scores: Array, targets: Array) -> Array:
        return (targets - scores[:, 0]) ** 2


class Huber(Loss):
    """Squared up to a residual of `delta`, and absolute beyond. With no such parameter, the bend
    follows the typical residual, and the validation loss is the absolute error.

    Its hessian is that of reweighted least squares, with which no step can raise the loss.
    """

    name = "huber"
    code = 8
    setting = "delta", 0, np.inf
    follows_residuals = True
    kernel = derivatives.huber

    def in_unit(self, unit: float) -> Self:
        deltas = (min(max(delta / unit, 1e-100), 1e100) for delta in self.parameters)
        return replace(self, parameters=tuple(deltas))

    def baseline(self, rows: RowSums) -> Array:
        return np.array([rows.residual_quantile(0.5)])

    def metric(self, scores: Array, targets: Array) -> Array:
        sizes = np.abs(targets - scores[:, 0])
        if not self.parameters:
            return sizes
        inner = np.minimum(sizes, self.parameters[0])
        return inner * (sizes - inner / 2)


def _supported(steps: Array, quantile: float, rows: RowSums, leaves: Leaves) -> Array:
    """A few outliers can be a small leaf's quantile. So a step far beyond the typical residual
    goes only to the near end of that quantile's confidence interval."""
    usual = _USUAL_STEP * leaves.typical_residual
    far = np.flatnonzero(np.abs(steps) > usual)
    signs = np.sign(steps[far])
    errors = np.sqrt(quantile * (1 - quantile) / np.maximum(leaves.sizes[far], 1))
    errors = 2 ** (np.ceil(2 * np.log2(errors + 1e-9)) / 2)  # so that leaves share their passes
    levels = quantile - signs * _STANDARD_ERRORS * errors
    levels[leaves.sizes[far] < _FEWEST_ROWS] = 0
    bounds = signs * usual
    for level in np.unique(levels[(levels > 0) & (levels < 1)]):
        bounds[levels == level] = rows.leaf_quantiles(far[levels == level], level)
    steps = steps.copy()
    steps[far] = signs * np.maximum(signs * bounds, 0)
    return steps


class Quantile(Loss):
    """The pinball loss, whose parameter is the quantile.

    Its true hessian is zero, which would hide from the splits how far off a row is. It takes that
    of reweighted least squares, slope over residual, up to a typical residual's.
    """

    name = "quantile"
    code = 1
    setting: ClassVar[tuple[str, float, float] | None] = "quantile", 0, 1
    follows_residuals = True
    revises_steps = True
    steps_by_residuals = True
    kernel = derivatives.quantile

    @property
    def n_outputs(self) -> int:
        return len(self.parameters)

    def baseline(self, rows: RowSums) -> Array:
        return np.array([rows.residual_quantile(each) for each in self.parameters])

    def revise_steps(self, rows: RowSums, leaves: Leaves, rate: float) -> Array:
        quantile = self.parameters[leaves.output]
        steps = rows.leaf_quantiles(np.arange(len(leaves.sizes)), quantile)
        if leaves.l2:
            steps = _supported(steps, quantile, rows, leaves)
        return min(rate, 1) * steps

    def metric(self, scores: Array, targets: Array) -> Array:
        residuals = targets[:, None] - scores
        return (residuals * (np.array(self.parameters) - (residuals < 0))).mean(axis=1)


class Quantiles(Quantile):
    """Several, with a score for each."""

    code = 9

    def link(self, classes: Array | None) -> links.Link:
        return links.Sorted(self.parameters)


@dataclass(frozen=True)
class AbsoluteError(Quantile):
    """Predicts the median."""

    parameters: tuple[float, ...] = (0.5,)

    name = "absolute_error"
    code = 2
    setting = None

    def metric(self, scores: Array, targets: Array) -> Array:
        return np.abs(targets - scores[:, 0])
