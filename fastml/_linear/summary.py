"""All that least squares needs of any number of rows, in a form that merges.

It is a QR factor, not the sums `X.T @ X`, which would lose half the digits of an ill-conditioned
problem.
"""

from dataclasses import dataclass

import numpy as np

from fastml._core import threads
from fastml._core.types import EPSILON, Array
from fastml.kernels.linalg import least_squares
from fastml.kernels.runtime.bundle import aligned

_SHARE = 2**26  # multiplications to a task, some 10 ms


@dataclass(frozen=True)
class Summary:
    """Of the weighted rows [x, y]: `factor.T @ factor` is their scatter about their `means`."""

    n_rows: int
    weight: float
    means: Array
    factor: Array

    def __add__(self, other: "Summary") -> "Summary":
        weight = self.weight + other.weight
        difference = other.means - self.means
        between = np.sqrt(self.weight / weight * other.weight) * difference
        factor = _shortened(np.vstack([self.factor, other.factor, between]))
        means = self.means + difference * (other.weight / weight)
        return Summary(self.n_rows + other.n_rows, weight, means, factor)

    @property
    def cutoff(self) -> float:
        """The share of the largest singular value under which one counts as zero."""
        return EPSILON * max(self.n_rows, len(self.means) - 1)

    def of_columns(self, chosen: Array) -> "Summary":
        """That of some of them."""
        factor = _shortened(self.factor[:, chosen])
        return Summary(self.n_rows, self.weight, self.means[chosen], factor)

    def rows(self, centred: bool) -> Array:
        """A few rows with the same squared residuals as all of them, about their means or not."""
        if centred:
            return self.factor
        return np.vstack([self.factor, np.sqrt(self.weight) * self.means])


def _shortened(rows: Array) -> Array:
    return np.asarray(np.linalg.qr(rows, mode="r")) if len(rows) > rows.shape[1] else rows


def lengths(rows: Array) -> Array:
    """Of the columns, whatever their scale."""
    return np.hypot.reduce(rows, axis=0, initial=0.0)


def column_norms(rows: Array) -> Array:
    """The same, but 1 for a column of zeros."""
    norms = lengths(rows)
    return np.where(norms > 0, norms, 1.0)


def summarise(table: Array, targets: Array, weights: Array, n_threads: int) -> Summary:
    """Summarise rows in one pass. A value that is not finite spreads to the factor."""
    height, width = table.shape
    n_rows = int(np.count_nonzero(weights))
    weight = float(weights.sum())
    anchor = weights.argmax()
    origin = np.append(table[anchor], targets[anchor])  # makes a constant column exactly zero
    with np.errstate(all="ignore"):
        if height <= width + 1:
            rows = np.column_stack([table, targets]) - origin
            shift = weights @ rows / weight
            factor = (rows - shift) * np.sqrt(weights)[:, None]
            return Summary(n_rows, weight, origin + shift, factor)
        step = 1 + height // 256
        spread = np.abs(np.column_stack([table[::step], targets[::step]]) - origin).max(axis=0)
        scales = np.ldexp(1.0, -np.frexp(spread)[1].clip(-1000, 1000))  # keeps squares in range
        size = width + 2
        work = height * (width + 2) ** 2
        triangles = np.zeros((max(1, min(work // _SHARE, height // (16 * size))), size, size))
        data = table, targets, weights / weights[anchor], origin, scales, triangles

        def job(counter: Array, _: int) -> None:
            least_squares.factorise(counter, aligned(size * least_squares.HEIGHT, float), *data)

        threads.share(job, n_threads, work / 16)
        triangle = _shortened(triangles.reshape(-1, size))
        means = origin + triangle[0, 1:] / triangle[0, 0] / scales
        return Summary(n_rows, weight, means, triangle[1:, 1:] / scales * np.sqrt(weights[anchor]))


def _least_squares(table: Array, targets: Array, n_rows: int, standardize: bool) -> Array:
    """Of many solutions, the smallest: on columns of equal length, or in their own units."""
    norms = column_norms(table)
    cutoff = EPSILON * max(n_rows, table.shape[1])  # lstsq's own, for all the rows
    slopes, _, rank, _ = np.linalg.lstsq(table / norms, targets, rcond=cutoff)
    if not standardize and rank < table.shape[1]:
        plain_slopes, _, plain_rank, _ = np.linalg.lstsq(table, targets, rcond=cutoff)
        if plain_rank == rank:  # or else the large columns have drowned the small ones
            return plain_slopes
    return slopes / norms


def _ridge(table: Array, targets: Array, n_rows: int, l2: float) -> Array:
    height, width = table.shape
    if height < width:  # the penalty's own rows would be far larger than the problem
        left, values, right = np.linalg.svd(table, full_matrices=False)
        return right.T @ (values / (values**2 + l2) * (left.T @ targets))
    table = np.vstack([table, np.sqrt(l2) * np.eye(width)])
    return _least_squares(table, np.append(targets, np.zeros(width)), n_rows, True)


def solve(summary: Summary, l2: float, fit_intercept: bool, standardize: bool) -> Array:
    """The least-squares coefficients, then the intercept."""
    rows = summary.rows(centred=fit_intercept)
    # A constant column's slope must be exactly 0: its mean may be large enough to show rounding.
    varies = rows[:, :-1].any(axis=0)
    table = rows[:, :-1][:, varies]
    slopes = np.zeros(rows.shape[1] - 1)
    if l2:
        slopes[varies] = _ridge(table, rows[:, -1], summary.n_rows, l2)
    else:
        slopes[varies] = _least_squares(table, rows[:, -1], summary.n_rows, standardize)
    intercept = summary.means[-1] - summary.means[:-1] @ slopes if fit_intercept else 0
    return np.append(slopes, intercept)
