"""Passes over the rows of a generalised linear model.

Its *parameters* are the coefficients of combinations of the terms that are uncorrelated and have a
spread of 1, and then any intercept. That keeps Newton's method accurate whatever the columns'
scales, and leaves out the combinations that are collinear.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from itertools import combinations_with_replacement
from operator import add
from typing import Any

import numpy as np

from fastml._core import threads
from fastml._core.types import Array
from fastml._data.labelled import Labelled
from fastml._linear.inference import Inference
from fastml._linear.plan import TermPlan
from fastml._linear.product import product
from fastml._linear.summary import Summary, lengths, summarise
from fastml._linear.tally import blocks
from fastml.kernels.linalg import likelihood as kernels
from fastml.kernels.linalg.gram import BLOCK_HEIGHT, PANEL
from fastml.kernels.runtime.bundle import aligned

_SHARE = 2**23  # multiplications to a task
_MOST_SHARES = 32
_SUM_CELLS = 2**24  # of all the shares' matrices
_CERTAIN = 1e-6  # a residual
_WELL_CONDITIONED = 100  # up to which the sums may be combined, in place of each row's terms


@dataclass(frozen=True)
class Family:
    """How the targets vary about their scores."""

    link: int
    n_outputs: int = 1
    power: float = 0.0

    @property
    def between_outputs(self) -> Array:
        """The factors of a penalty on the outputs' coefficients. As in scikit-learn, several
        classes are penalised about their mean."""
        return np.eye(self.n_outputs) - (self.n_outputs > 1) / (self.n_outputs + 1)


@dataclass(frozen=True)
class Basis:
    """Turns parameters into coefficients."""

    centre: Array
    spreads: Array  # of the terms about it
    root: Array  # combinations x terms
    has_intercept: bool
    combines_rows: bool
    summary: Summary  # of the rows whose scale it has

    @classmethod
    def of(cls, plan: TermPlan, has_intercept: bool, penalty: float) -> "Basis":
        """A `penalty` on each squared coefficient counts as further spread."""
        summary = plan.summary
        size = len(summary.means)
        root_weight = np.sqrt(summary.weight)
        spreads = lengths(summary.rows(centred=has_intercept)[:, :-1]) / root_weight
        if penalty:
            rows = np.sqrt(penalty) * np.eye(size - 1, size)
            summary = replace(summary, factor=np.vstack([summary.factor, rows]))
        fit = Inference(summary, np.zeros(size), has_intercept, bool(penalty))
        root = fit.root * root_weight
        is_delicate = np.abs(root * spreads).max(initial=0) > _WELL_CONDITIONED / 2
        return cls(fit.centre, spreads, root, has_intercept, bool(is_delicate), plan.summary)

    def _with_intercept(self, slopes: Array, intercepts: Array) -> Array:
        matrix = np.zeros((len(slopes) + 1, len(self.root) + 1))
        matrix[:-1, :-1] = slopes
        matrix[-1] = np.append(intercepts, 1)
        return matrix[:, : len(self.root) + self.has_intercept]

    @cached_property
    def to_solution(self) -> Array:
        """The matrix that gives the coefficients and then the intercept."""
        return self._with_intercept(self.root.T, -self.root @ self.centre)

    @cached_property
    def to_kernel(self) -> Array:
        """Likewise, for the rows as the kernel sees them."""
        slopes = np.eye(len(self.root)) if self.combines_rows else (self.root * self.spreads).T
        return self._with_intercept(slopes, np.zeros(len(self.root)))

    def parameters_of(self, solution: Array) -> Array:
        """The inverse of `to_solution`, for each row."""
        slopes = solution[:, :-1]
        sizes = lengths(self.root) + (lengths(self.root) == 0)
        parameters = np.linalg.lstsq((self.root / sizes).T, (slopes / sizes).T)[0].T
        intercepts = solution[:, -1] + slopes @ self.centre
        return np.column_stack([parameters, intercepts])[:, : len(self.root) + self.has_intercept]

    def for_kernel(self, design: Array, n_threads: int) -> tuple[Array, Array, Array]:
        """The table, its origin and its scales."""
        if self.combines_rows:
            table = product(design - self.centre, self.root.T.copy(), n_threads)
            return table, np.zeros(len(self.root)), np.ones(len(self.root))
        return design, self.centre, 1 / np.where(self.spreads > 0, self.spreads, np.inf)


@dataclass(frozen=True)
class Problem:
    """All that a pass needs but the rows."""

    plan: TermPlan
    basis: Basis
    family: Family
    n_threads: int

    @property
    def shape(self) -> tuple[int, int]:
        """Of the parameters: outputs x those of each."""
        return self.family.n_outputs, self.basis.to_kernel.shape[1]

    def _run_kernel(
        self, rows: Labelled, design: Array, parameters: Array, matrix: int, keeps_residuals: bool
    ) -> kernels.Sums:
        table, origin, scales = self.basis.for_kernel(design, self.n_threads)
        height, width = table.shape
        padded = -(-(width + 1) // PANEL) * PANEL
        n_outputs = self.family.n_outputs
        n_matrices = n_outputs * (n_outputs + 1) // 2 * (matrix != kernels.NO_MATRIX)
        work = height * padded * (n_matrices * padded + 8 * n_outputs)
        most = min(_MOST_SHARES, _SUM_CELLS // (1 + n_matrices * padded**2))
        n_shares = max(1, min(work // _SHARE, most))
        coefficients = np.zeros((n_outputs, padded))
        coefficients[:, : width + 1] = parameters @ self.basis.to_kernel.T
        given = kernels.Rows(
            table=table,
            targets=np.ascontiguousarray(rows.targets, np.float64),
            weights=np.ascontiguousarray(rows.weights),
            offsets=self.plan.equation.offset.of(rows.values),
            origin=np.pad(origin, (0, padded - width)),
            scales=np.pad(scales, (0, padded - width)),
            coefficients=coefficients,
            link=self.family.link,
            power=self.family.power,
            matrix=matrix,
        )
        sums = kernels.Sums(
            deviances=np.zeros(n_shares),
            squares=np.zeros(n_shares),
            gradients=np.zeros((n_shares, n_outputs * padded)),
            matrices=np.zeros((n_shares * n_matrices, padded**2)),
            residuals=np.empty((height * keeps_residuals, n_outputs)),
        )

        def job(counter: Array, _: int) -> None:
            plain, weighted = aligned(2 * BLOCK_HEIGHT * padded, float).reshape(2, -1, padded)
            fits, residuals = np.empty((2, BLOCK_HEIGHT, n_outputs))
            block = kernels.Block(plain=plain, weighted=weighted, fits=fits, residuals=residuals)
            kernels.add_sums(counter, block, given, sums)

        threads.share(job, self.n_threads, work / 16)
        return sums

    def _designs(self, rows: Labelled) -> Iterator[tuple[Labelled, Array]]:
        """Some rows at a time, so that the whole design is never in memory."""
        if (
            self.plan.is_own_design
            and not self.basis.combines_rows
            and isinstance(rows.values, np.ndarray)
            and rows.values.flags.c_contiguous
        ):
            yield rows, rows.values
            return
        for block in blocks(len(rows), len(self.basis.centre)):
            table = np.ascontiguousarray(rows.values[block])
            if not self.plan.is_own_design:
                table = self.plan.equation.design(table, self.n_threads)
            yield rows[block], table

    def _as_matrix(self, triangles: Array) -> Array:
        """Parameters x parameters, from the kernel's triangle for each two outputs."""
        to_kernel = self.basis.to_kernel
        size = len(to_kernel)
        n_outputs, n_own = self.shape
        matrix = np.zeros((n_outputs, n_own, n_outputs, n_own))
        outputs = combinations_with_replacement(range(n_outputs), 2)
        for triangle, (one, other) in zip(triangles, outputs, strict=False):
            upper = np.triu(triangle[:size, :size])
            part = to_kernel.T @ (upper + np.triu(upper, 1).T) @ to_kernel
            matrix[one, :, other] = matrix[other, :, one] = part
        return matrix.reshape(n_outputs * n_own, n_outputs * n_own)

    def add_up(self, rows: Labelled, parameters: Array, matrix: int, stride: int) -> list[Array]:
        """Of every `stride`th row: the deviance, Pearson's statistic, the gradient of the
        log-likelihood, and the matrix that is asked for."""
        totals: list[Array] = [np.zeros(1)] * 4
        with np.errstate(all="ignore"):  # a step that goes too far gets an infinite deviance
            for part, design in self._designs(rows[::stride]):
                sums = self._run_kernel(part, design, parameters, matrix, False)
                gradients = sums.gradients.reshape(len(sums.squares), len(parameters), -1)
                n_shares, _, padded = gradients.shape
                triangles = sums.matrices.reshape(n_shares, -1, padded, padded)
                shares = sums.deviances, sums.squares, gradients, triangles
                totals = [a + b.sum(axis=0) for a, b in zip(totals, shares, strict=True)]
            deviance, squares, gradients, triangles = totals
            gradient = gradients[:, : len(self.basis.to_kernel)] @ self.basis.to_kernel
            with threads.blas_on_one_thread():
                return [deviance[0], squares[0], gradient.ravel(), self._as_matrix(triangles)]

    def summarise_uncertain(self, rows: Labelled, parameters: Array) -> list[Summary]:
        """That of the rows that the model does not predict with certainty, if there are any."""
        summaries = []
        for part, design in self._designs(rows):
            sums = self._run_kernel(part, design, parameters, kernels.NO_MATRIX, True)
            weights = part.weights * (np.abs(sums.residuals).max(axis=1) > _CERTAIN * part.weights)
            if weights.any():
                summaries.append(summarise(design, np.zeros(len(part)), weights, self.n_threads))
        return [reduce(add, summaries)] if summaries else []

    def row_gradients(self, rows: Labelled, parameters: Array) -> Array:
        """Rows x parameters."""
        design = self.plan.equation.design(rows.values, self.n_threads)
        residuals = self._run_kernel(rows, design, parameters, kernels.NO_MATRIX, True).residuals
        table = product(design - self.basis.centre, self.basis.root.T.copy(), self.n_threads)
        table = np.column_stack([table, np.ones(len(table))])[:, : self.shape[1]]
        return (residuals[:, :, None] * table[:, None]).reshape(len(table), -1)


def _add_up(rows: Labelled, problem: Problem, *arguments: Any) -> list[Array]:
    return problem.add_up(rows, *arguments)


@dataclass(frozen=True)
class Pass:
    """What `Problem.add_up` gives for all the rows, wherever they are."""

    deviance: float
    squares: float
    gradient: Array
    matrix: Array

    @classmethod
    def over(
        cls, rows: Labelled, problem: Problem, parameters: Array, matrix: int, stride: int = 1
    ) -> "Pass":
        """The sums of a sample are scaled up to stand for all the rows."""
        sums = rows.add_up(_add_up, problem, parameters.reshape(problem.shape), matrix, stride)
        return cls(*(each * stride for each in sums))
