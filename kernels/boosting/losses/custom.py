"""A loss that the user gives as a function."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from ...runtime.bundle import Array
from ...runtime.jit import inline
from ..records import Shards
from .base import Loss, Rows, find_root

_POINTS, _WEIGHTS = np.polynomial.legendre.leggauss(8)


@dataclass(frozen=True, kw_only=True)
class Custom(Loss):
    """`function(y, raw)` gives gradients and hessians. The scores mean what those of `like` do."""

    function: Callable[[Array, Array], Any]
    like: Loss

    name = "custom"
    code = -1  # no file holds it
    is_scaled = False

    @staticmethod
    @inline
    def derivatives(shards: Shards, start: int, end: int) -> None:
        """`prepare` has written them."""

    @property
    def n_outputs(self) -> int:
        return self.like.n_outputs

    @property
    def fitted(self) -> Loss:
        return self.like

    def _call(self, targets: Array, scores: Array) -> Array:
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
        both = np.array(parts, np.float64).reshape(2, *scores.shape)
        if not np.isfinite(both).all():
            which, row, _ = np.argwhere(~np.isfinite(both))[0]
            raise ValueError(
                f"loss returned a {('gradient', 'hessian')[which]} that is NaN or infinite, for "
                f"y={targets[row]:g} and raw={raw[row]}."
            )
        return both

    def _slope(self, shift: float, targets: Array, scores: Array, weights: Array) -> float:
        return float(weights @ self._call(targets, scores[:, None] + shift)[0, :, 0])

    def baseline(self, rows: Rows) -> Array:
        if self.n_outputs > 1:
            return self.like.baseline(rows)
        return np.array([find_root(lambda shift: rows.total(partial(self._slope, shift)))])

    def prepare(self, shards: Shards) -> None:
        gradients, hessians = self._call(shards.targets, shards.scores[:, : len(shards.targets)].T)
        if not (hessians > 0).any():
            raise ValueError("loss returned no hessian above zero. If it has none, return ones.")
        shards.gradients[:] = gradients.T
        shards.hessians[:] = np.maximum(hessians.T, 0)

    def safe_step(self, newton: Array) -> Array:
        return self.like.safe_step(newton)

    def metric(self, scores: Array, targets: Array) -> Array:
        """Less that of a constant score: the gradient, integrated along the way from there."""
        start = 0.0
        if self.n_outputs == 1:
            ones = np.ones(len(targets))
            start = find_root(lambda shift: self._slope(shift, targets, 0 * ones, ones))
        way = scores - start
        slopes = [self._call(targets, start + way * (1 + point) / 2)[0] for point in _POINTS]
        return (np.average(slopes, axis=0, weights=_WEIGHTS) * way).sum(axis=1)
