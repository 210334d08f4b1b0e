"""A loss that the user gives as a function."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy.special import expit, softmax

from fastml._core.types import Array
from fastml._model.losses.base import Leaves, Loss, RowSums, find_root
from fastml.kernels.losses import derivatives

_POINTS, _WEIGHTS = np.polynomial.legendre.leggauss(8)
_MOST_HALVINGS = 30
_MOST_DOUBLINGS = 40
_TIMID = 0.1  # of the change in the gradient that the hessians promise
_SLACK = 1e-6  # of a leaf's gradient, which a step to the very minimum may leave by rounding


def _lengthened(steps: Array, rate: float, slopes_after: Callable[[Array], Array]) -> Array:
    """The `rate` times the longest multiple of each step, by powers of 2, along which the loss
    falls. A loss that falls for ever keeps its step."""
    full = steps / rate
    is_falling = steps != 0
    for _ in range(_MOST_DOUBLINGS):
        is_falling &= slopes_after(2 * full) * np.sign(steps) < 0
        if not is_falling.any():
            break
        full = np.where(is_falling, 2 * full, full)
    return np.where(is_falling, steps, rate * full)


def _class_spread(
    n_classes: int, baseline: Array, targets: Array, scores: Array, weights: Array
) -> Array:
    """The rows' weight, and the sum of the log loss's hessians at the baseline."""
    if n_classes == 2:
        return np.array([weights.sum(), weights @ (expit(scores) * expit(-scores))])
    chances = softmax(baseline)
    return weights.sum() * np.array([1, chances @ (1 - chances) / (n_classes - 1)])


@dataclass(frozen=True, kw_only=True)
class Custom(Loss):
    """`function(y, raw)` gives gradients and hessians. The scores mean what those of `like` do."""

    function: Callable[[Array, Array], Any]
    like: Loss

    name = "custom"
    code = -1  # no file holds it
    is_scaled = False
    revises_steps = True
    kernel = derivatives.given

    @property
    def n_outputs(self) -> int:
        return self.like.n_outputs

    @property
    def fitted(self) -> Loss:
        return self.like

    def _raw_call(self, targets: Array, scores: Array) -> Array:
        """Gradients and hessians, each as rows x outputs, like the scores."""
        raw = scores[:, 0].copy() if self.n_outputs == 1 else scores.copy()
        result = self.function(targets.astype(np.intp if self.n_classes else np.float64), raw)
        parts = (
            result if isinstance(result, tuple | list) or np.ndim(result) > raw.ndim else [result]
        )
        shapes = [np.shape(part) for part in parts]
        if shapes != [raw.shape, raw.shape]:
            raise ValueError(
                f"loss must return a gradient and a hessian, each of shape {raw.shape}, but gave "
                f"{', '.join(map(str, shapes))}."
            )
        return np.array(parts, np.float64).reshape(2, *scores.shape)

    def _call(self, targets: Array, scores: Array) -> Array:
        """The same, which must be finite."""
        both = self._raw_call(targets, scores)
        if not np.isfinite(both).all():
            which, row, _ = np.argwhere(~np.isfinite(both))[0]
            raise ValueError(
                f"loss returned a {('gradient', 'hessian')[which]} that is NaN or infinite, for "
                f"y={targets[row]:g} and raw={scores[row].squeeze()}."
            )
        return both

    def _slope(self, shift: float, targets: Array, scores: Array, weights: Array) -> float:
        return float(weights @ self._call(targets, scores[:, None] + shift)[0, :, 0])

    def baseline(self, rows: RowSums) -> Array:
        if self.n_outputs > 1:
            return self.like.baseline(rows)
        return np.array([find_root(lambda shift: rows.total(partial(self._slope, shift)))])

    def hessian_unit(self, rows: RowSums) -> float:
        """The function's hessians over those of `like`, so that its scale does not matter."""
        usual = 1.0
        if self.n_classes:
            weight, spread = rows.total(
                partial(_class_spread, self.n_classes, self.like.baseline(rows))
            )
            usual = spread / weight
        return rows.mean_hessian() / max(usual, 1e-300)

    def prepare(self, batch: derivatives.Derivatives) -> None:
        gradients, hessians = self._call(batch.targets, batch.scores[:, : len(batch.targets)].T)
        if not (hessians > 0).any():
            raise ValueError("loss returned no hessian above zero. If it has none, return ones.")
        batch.gradients[:] = gradients.T
        batch.hessians[:] = np.maximum(hessians.T, 0)

    def _gradients(self, targets: Array, scores: Array) -> Array:
        with np.errstate(all="ignore"):  # a step that overflows is then shortened
            return self._raw_call(targets, scores[:, None])[0, :, 0]

    def revise_steps(self, rows: RowSums, leaves: Leaves, rate: float) -> Array:
        """Nothing is known of how the hessian changes along a step. So a step is halved until its
        leaf's gradient has kept its sign, which shows that a convex loss has fallen all the way.

        A step that hardly changes the gradient is lengthened first: its hessians only stand in.
        """
        steps = leaves.steps
        if self.n_outputs > 1:  # where `step_limit` bounds the steps
            return steps
        slopes_after = partial(rows.total_by_leaf, self._gradients)
        slopes = slopes_after(steps)
        is_timid = np.abs(slopes - leaves.gradients) < _TIMID * np.abs(steps) * leaves.hessians
        if is_timid.any() and not self.n_classes:
            steps = np.where(is_timid, _lengthened(steps * is_timid, rate, slopes_after), steps)
            slopes = slopes_after(steps)
        for _ in range(_MOST_HALVINGS):
            is_safe = slopes * np.sign(steps) <= _SLACK * np.abs(leaves.gradients)
            is_safe |= steps == 0
            if is_safe.all():
                break
            steps = np.where(is_safe, steps, steps / 2)
            slopes = slopes_after(steps)
        return steps * is_safe

    @property
    def step_limit(self) -> tuple[float, ...]:
        return self.like.step_limit

    def metric(self, scores: Array, targets: Array) -> Array:
        """Less that of a constant score: the gradient, integrated along the way from there."""
        start = 0.0
        if self.n_outputs == 1:
            ones = np.ones(len(targets))
            start = find_root(lambda shift: self._slope(shift, targets, 0 * ones, ones))
        way = scores - start
        slopes = [self._call(targets, start + way * (1 + point) / 2)[0] for point in _POINTS]
        return (np.average(slopes, axis=0, weights=_WEIGHTS) * way).sum(axis=1)
