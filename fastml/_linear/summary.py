"""All that least squares needs of any number of rows, in a form that merges.

It is a QR factor, not the sums `X.T @ X`, which would lose half the digits of an ill-conditioned
problem. Those sums are quicker to take, so the factor comes from them where they lose little.
"""

from dataclasses import dataclass

import numpy as np

from fastml._core import threads
from fastml._core.types import EPSILON, Array
from fastml.kernels.linalg import gram, least_squares
from fastml.kernels.runtime.bundle import aligned

_SHARE = 2**26  # multiplications to a task, some 10 ms
_MOST_SHARES = 64  # each has a matrix of its own, so without a limit memory would grow with rows
_WELL_CONDITIONED = 1e5  # the most for a Gram matrix, whose factor then keeps 11 digits
# Whether the sums will do is judged from so many rows for each column, if those are a small part of
# the table, and if it is not so wide that the judging would take longer than the sums save.
_SAMPLED = 32
_FEWEST_STEPS = 8
_WIDEST = 1000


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


def _count_shares(height: int, size: int) -> int:
    return max(1, min(height * size**2 // _SHARE, height // (16 * size), _MOST_SHARES))


@threads.blas_on_one_thread()
def _cholesky(products: Array) -> Array | None:
    """The upper factor of a Gram matrix, unless that is ill-conditioned."""
    norms = np.sqrt(np.diag(products))
    scaled = products / norms / norms[:, None]
    if not np.isfinite(scaled).all():
        return None
    values = np.linalg.eigvalsh(scaled)
    if not values[0] * _WELL_CONDITIONED > values[-1]:
        return None
    return np.asarray(np.linalg.cholesky(scaled).T * norms)


def _gram(rows: tuple[Array, ...], origin: Array, scales: Array, n_threads: int) -> Array:
    """That of the rows as `_by_reflections` takes them."""
    height, width = rows[0].shape
    size = width + 2
    padded = -(-size // gram.PANEL) * gram.PANEL
    origin, scales = (np.pad(each, (0, padded - len(each))) for each in (origin, scales))
    grams = np.zeros((_count_shares(height, size), padded, padded))

    def job(counter: Array, _: int) -> None:
        block = aligned(gram.BLOCK_HEIGHT * padded, float).reshape(-1, padded)
        gram.add_products(counter, block, *rows, origin, scales, grams)

    threads.share(job, n_threads, height * size**2 / 64)
    upper = np.triu(grams.sum(axis=0)[:size, :size])
    return np.roll(upper + np.triu(upper, 1).T, 1, (0, 1))


def _by_products(
    rows: tuple[Array, ...], scales: Array, n_threads: int
) -> tuple[Array, Array] | None:
    """An origin and the triangle about it, if first a sample and then all the rows allow."""
    table, targets, weights = rows
    step = len(table) // (_SAMPLED * (table.shape[1] + 2))
    if step < _FEWEST_STEPS or table.shape[1] > _WIDEST:
        return None
    sample = np.ascontiguousarray(table[::step]), targets[::step].copy(), weights[::step].copy()
    origin = (np.column_stack(sample[:2]) * sample[2][:, None]).sum(axis=0) / sample[2].sum()
    if _cholesky(_gram(sample, origin, scales, 0)) is None:
        return None
    triangle = _cholesky(_gram(rows, origin, scales, n_threads))
    return None if triangle is None else (origin, triangle)


def _by_reflections(rows: tuple[Array, ...], origin: Array, scales: Array, n_threads: int) -> Array:
    """The triangular factor of the weighted rows [1, (x - origin) * scales, likewise y]."""
    height, width = rows[0].shape
    size = width + 2
    triangles = np.zeros((_count_shares(height, size), size, size))

    def job(counter: Array, _: int) -> None:
        block = aligned(size * least_squares.HEIGHT, float)
        least_squares.factorise(counter, block, *rows, origin, scales, triangles)

    threads.share(job, n_threads, height * size**2 / 16)
    return _shortened(triangles.reshape(-1, size))


def summarise(table: Array, targets: Array, weights: Array, n_threads: int) -> Summary:
    """Summarise rows. A value that is not finite spreads to the factor."""
    height, width = table.shape
    n_rows = int(np.count_nonzero(weights))
    weight = float(weights.sum())
    anchor = weights.argmax()
    origin = np.append(table[anchor], targets[anchor])  # makes a constant column exactly zero
    with np.errstate(all="ignore"):
        if height <= width + 1:
            centred = np.column_stack([table, targets]) - origin
            shift = weights @ centred / weight
            factor = (centred - shift) * np.sqrt(weights)[:, None]
            return Summary(n_rows, weight, origin + shift, factor)
        step = 1 + height // 256
        spread = np.abs(np.column_stack([table[::step], targets[::step]]) - origin).max(axis=0)
        scales = np.ldexp(1.0, -np.frexp(spread)[1].clip(-1000, 1000))  # keeps squares in range
        rows = table, targets, weights / weights[anchor]
        if found := _by_products(rows, scales, n_threads):
            origin, triangle = found
        else:
            triangle = _by_reflections(rows, origin, scales, n_threads)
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
