"""How sure a least-squares fit is, from the summary of its rows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import stdtrit

from fastml._core.types import Array
from fastml._linear.summary import Summary, column_norms, lengths


def reach(freedom: int, level: float) -> float:
    """The standard errors from the middle of an interval to its ends."""
    return -float(stdtrit(freedom, (1 - level) / 2))


@dataclass(frozen=True)
class Inference:
    """A `solution` is the coefficients and then the intercept."""

    summary: Summary
    solution: Array
    has_intercept: bool
    is_ridge: bool

    @cached_property
    def _rows(self) -> Array:
        return self.summary.rows(centred=self.has_intercept)

    @cached_property
    def _decomposition(self) -> tuple[Array, Array, Array]:
        """The terms' lengths; and at length 1, their singular values but zeros, with the
        vectors."""
        norms = column_norms(self._rows[:, :-1])
        _, values, vectors = np.linalg.svd(self._rows[:, :-1] / norms, full_matrices=False)
        is_kept = values > self.summary.cutoff * values.max(initial=0)
        return norms, values[is_kept], vectors[is_kept]

    @property
    def root(self) -> Array:
        """Its transpose times itself is the inverse of the terms' scatter."""
        norms, values, vectors = self._decomposition
        return vectors / values[:, None] / norms

    @property
    def centre(self) -> Array:
        """The point that the terms' scatter is taken about."""
        return self.summary.means[:-1] * self.has_intercept

    @property
    def is_collinear(self) -> Array:
        """For each term, whether the others and any intercept could make it."""
        return (self._decomposition[2] ** 2).sum(axis=0) < 1 - 1e-8

    @property
    def is_intercept_determined(self) -> bool:
        """It is not if collinear terms can make a constant."""
        norms, _, vectors = self._decomposition
        is_constant = ~self._rows[:, :-1].any(axis=0)
        if self.centre[is_constant].any():
            return False
        centre = self.centre / norms * self.is_collinear
        outside = lengths(centre - vectors.T @ (vectors @ centre))
        return bool(outside <= 1e-5 * (lengths(centre) + 1 / np.sqrt(self.summary.weight)))

    @cached_property
    def spans_constant(self) -> bool:
        """Whether there is an intercept, or the terms can stand in for one."""
        if self.has_intercept:
            return True
        ones = np.zeros(len(self._rows))
        ones[-1] = 1  # the last of the rows holds the means
        basis = self._rows[:, :-1] @ self.root.T
        return bool(lengths(ones - basis @ (basis.T @ ones)) < 1e-7)

    @property
    def freedom(self) -> int:
        """The residuals' degrees of freedom."""
        return self.summary.n_rows - len(self._decomposition[1]) - self.has_intercept

    @cached_property
    def _residuals(self) -> Array:
        return self._rows[:, -1] - self._rows[:, :-1] @ self.solution[:-1]

    @property
    def unexplained(self) -> float:
        """One less R². It is of the squares about zero, unless the terms span a constant."""
        whole = lengths(self.summary.rows(centred=self.spans_constant)[:, -1])
        return float((lengths(self._residuals) / whole) ** 2) if whole else np.nan

    @property
    def null_freedom(self) -> int:
        """That of a model with no terms."""
        return self.summary.n_rows - self.spans_constant

    @property
    def deviances(self) -> tuple[float, float]:
        """The sum of the squared residuals, and the same for a model with no terms."""
        whole = lengths(self.summary.rows(centred=self.spans_constant)[:, -1])
        with np.errstate(over="ignore"):
            return float(lengths(self._residuals) ** 2), float(whole**2)

    @property
    def residual_error(self) -> float:
        """The standard deviation of the noise, for a row of weight 1."""
        length = lengths(self._residuals)
        return float(length / np.sqrt(self.freedom)) if self.freedom > 0 else np.nan

    @cached_property
    def obstacle(self) -> str | None:
        """Why standard errors would have no meaning, if that is so."""
        if self.is_ridge:
            return "ridge (l2) biases the coefficients on purpose"
        if self.freedom < 1:
            return "there are no more rows than terms"
        avoidable = lengths(self.root @ (self._rows[:, :-1].T @ (self._residuals / self._size)))
        if avoidable > 1e-4 * lengths(self._residuals) / self._size + 1e-7:
            return 'the solver stopped short of the least squares; use solver="exact"'
        return None

    @property
    def _size(self) -> float:
        return float(lengths(self._rows[:, -1])) or 1.0

    def spreads(self, design: Array) -> Array:
        """The standard error of each row's prediction, over the residual error."""
        spreads = lengths(self.root @ (design - self.centre).T)
        return np.hypot(spreads, self.has_intercept / np.sqrt(self.summary.weight))

    def errors(self) -> Array:
        """The standard errors of the solution."""
        at_zero = self.spreads(np.zeros((1, len(self.centre))))
        return self.residual_error * np.append(lengths(self.root), at_zero)

    def robust_errors(self, scores: Summary, unit: float) -> Array:
        """HC1. `scores` weights each row by the square of its weight times its residual, over
        `unit`."""
        size = np.sqrt(scores.weight)
        rows = np.vstack([scores.factor[:, :-1], size * (scores.means[:-1] - self.centre)])
        on_slopes = (rows @ self.root.T * unit) @ self.root
        on_intercept = -on_slopes @ self.centre
        on_intercept[-1] += self.has_intercept * size * (unit / self.summary.weight)
        influences = np.column_stack([on_slopes, on_intercept])
        return lengths(influences) * np.sqrt(self.summary.n_rows / self.freedom)
