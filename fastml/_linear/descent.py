"""Gradient descent on squared error, over the rows themselves or over their summary."""

import math
from dataclasses import dataclass, replace

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from fastml._core import threads
from fastml._core.types import Array
from fastml._core.warn import warn
from fastml._linear.summary import Summary, column_norms, summarise
from fastml.kernels.linalg import least_squares
from fastml.kernels.linalg.least_squares import Problem

_SHARE = 2**19  # cells to a thread's share of a step, some 0.2 ms
_MOST_SHARES = 8  # fixed, so that the sums do not depend on the number of threads
_BATCH = 2**26  # cells to a call, after which Ctrl-C is heard


@dataclass(frozen=True)
class Descent:
    """Settings for descent. `rate_name` is what the caller's user calls the rate."""

    rate: float | None
    steps: int
    tol: float = 0.0
    l2: float = 0.0
    fit_intercept: bool = True
    standardize: bool = False
    n_threads: int = 1
    rate_name: str = "learning_rate"
    remedy: str = 'solver="exact"'  # as the caller's user would ask for one

    def prefers_rows(self, height: int, width: int) -> bool:
        """Whether passes over the rows cost less than their summary, about a pass to 16 columns."""
        plain = self.rate is not None and not self.standardize
        return plain and (height <= width or self.steps <= 1 + width // 16)

    def on_rows(self, table: Array, targets: Array) -> tuple[Array, Array]:
        """The coefficients with the intercept last, and the loss after each step."""
        penalties = np.append(np.full(table.shape[1], self.l2), 0.0)
        ones = np.full(1, float(self.fit_intercept))
        return self._run(Problem(table, ones, targets, penalties, float(len(table))))

    def on_summary(self, summary: Summary) -> tuple[Array, Array]:
        """The same, at a cost for each step that does not depend on the number of rows."""
        centred = self.standardize and self.fit_intercept
        rows = summary.rows(centred)
        root = math.sqrt(summary.weight)
        table = rows[:, :-1]
        ones = np.zeros(len(rows))
        ones[-1] = root if self.fit_intercept and not centred else 0.0
        scales = np.ones(table.shape[1])
        if self.standardize:
            scales = np.hypot(column_norms(table), math.sqrt(self.l2)) / root
        penalties = np.append(self.l2 / scales / scales, 0.0)
        table = np.ascontiguousarray(table / scales)
        problem = Problem(table, ones, rows[:, -1].copy(), penalties, summary.weight)
        result, losses = self._run(problem)
        result[:-1] /= scales
        if centred:
            result[:-1] *= table.any(axis=0)  # a constant column's mean would magnify rounding
            result[-1] = summary.means[-1] - summary.means[:-1] @ result[:-1]
        return result, losses

    def _run(self, problem: Problem) -> tuple[Array, Array]:
        """Steps never leave the span of the rows, so many on a wide table are taken in that."""
        height, width = problem.table.shape
        penalties = problem.penalties
        if 2 * height > min(width, self.steps) or np.ptp(penalties[:-1]):
            return self._step(problem)
        if not np.isfinite(problem.table).all():
            raise ValueError("The data is not finite.")
        basis, triangle = np.linalg.qr(problem.table.T)
        table = np.ascontiguousarray(triangle.T)
        penalties = penalties[-height - 1 :]
        result, losses = self._step(replace(problem, table=table, penalties=penalties))
        return np.append(basis @ result[:-1], result[-1]), losses

    def _step(self, problem: Problem) -> tuple[Array, Array]:
        rate = 1 / self._curvature(problem) if self.rate is None else self.rate
        coefficients = np.zeros(len(problem.penalties))
        cells = problem.table.size + 64
        shares = max(1, min(cells // _SHARE, len(problem.table) // 16, _MOST_SHARES))
        sums = np.zeros((shares, len(coefficients) + 8))  # padded, so that threads share no line

        def take(n_steps: int, rate: float, enough: float) -> tuple[int, Array]:
            if shares > 1:
                threads.run(
                    least_squares.add_shares, self.n_threads, cells, problem, coefficients, sums
                )
            losses = np.empty(n_steps)
            return least_squares.descend(problem, coefficients, sums, rate, enough, losses), losses

        curve: list[Array] = []
        done = 0
        enough = 0.0
        stopped = False
        while done < self.steps and not stopped:
            wanted = min(self.steps - done, 1 if shares > 1 or not done else 1 + _BATCH // cells)
            taken, losses = take(wanted, rate, enough)
            if not done and self.tol:  # relative to the first gradient, which is left in `sums`
                first = self.tol * math.hypot(*sums[0, : len(coefficients)])
                enough = max(first * first, 5e-324)
            curve.append(losses[:taken])
            done = done + taken
            stopped = taken < wanted
        losses = np.concatenate([*curve, take(1, 0.0, 0.0)[1]])
        self._report(problem, coefficients, losses, stopped)
        return coefficients, losses[1:]

    def _curvature(self, problem: Problem) -> float:
        """The largest eigenvalue of half the loss's Hessian; with penalties, an upper bound."""
        table = problem.table
        if len(problem.ones) < len(table):
            summary = summarise(table, problem.targets, np.ones(len(table)), self.n_threads)
            table = summary.rows(centred=False)[:, :-1]
            ones = np.append(np.zeros(len(table) - 1), problem.ones * math.sqrt(problem.weight))
        else:
            ones = problem.ones
        largest = float(np.linalg.norm(np.column_stack([table, ones]), 2))
        return float(largest * largest + problem.penalties.max()) / problem.weight or 1.0

    def _report(self, problem: Problem, coefficients: Array, losses: Array, stopped: bool) -> None:
        finite = np.isfinite(coefficients).all()
        if not np.isfinite(losses[0]):
            raise ValueError("The data is not finite, or its squares overflow. Rescale it.")
        if not finite or not losses[-1] <= losses.min() + 1e-9 * losses[0]:
            advice = (
                f"{self.rate_name}={self.rate!r} is too large. The largest stable "
                f"{self.rate_name.lstrip('-')} for this data is "
                f"{2 / self._curvature(problem):.3g}; use one below it, or "
                f"{self.remedy}."
            )
            if not finite:
                raise ValueError(f"Gradient descent diverged: {advice}")
            warn(f"The training loss rose: {advice}", ConvergenceWarning)
        elif self.tol and not stopped:
            warn(
                f"Gradient descent did not reach tol={self.tol:g} in {self.steps:,} steps. Raise "
                f"max_iter, or use {self.remedy}.",
                ConvergenceWarning,
            )
