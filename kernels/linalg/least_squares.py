"""Reduces rows to a triangular factor, and takes gradient steps."""

import numpy as np

from ..runtime.atomics import claim_tasks
from ..runtime.bundle import Array, Bundle, Counter, Floats, Floats2D, Floats3D
from ..runtime.jit import inline, kernel
from ..runtime.levels import VECTOR
from ..runtime.scalars import unsigned
from ..runtime.simd import fma, load, splat, store, total
from .matrix import add_scaled, dot

HEIGHT = 8 * VECTOR  # rows that are folded in at once: a column of them fills eight registers


@inline
def _fold(block: Array, triangle: Array) -> None:
    """Make `triangle` the R of the QR factorisation of itself stacked on the block's rows.

    The block is stored by column. One Householder reflection clears each of them.
    """
    for pivot in range(len(triangle)):
        column = load(block, pivot * HEIGHT, HEIGHT)
        row = triangle[pivot]
        squares = total(column * column)
        if squares < 1e-290:  # zeros, or the dust of rounding, whose reciprocal would overflow
            continue
        norm = np.sqrt(row[pivot] * row[pivot] + squares)
        norm = norm if row[pivot] >= 0 else -norm
        head = row[pivot] + norm
        scale = -1 / (head * norm)
        row[pivot] = -norm
        for other in range(pivot + 1, len(triangle)):
            values = load(block, other * HEIGHT, HEIGHT)
            factor = scale * (head * row[unsigned(other)] + total(column * values))
            row[unsigned(other)] += factor * head
            store(block, other * HEIGHT, fma(splat(factor, HEIGHT), column, values))


@kernel
def factorise(
    counter: Counter,
    block: Floats,
    table: Floats2D,
    targets: Floats,
    weights: Floats,
    origin: Floats,
    scales: Floats,
    triangles: Floats3D,
) -> None:
    """Fold each claimed share of the rows into its own triangle.

    A row goes in as sqrt(weight) * [1, (x - origin) * scales, (y - origin) * scales].
    """
    height, width = table.shape
    for share in claim_tasks(counter, len(triangles)):
        end = height * (share + 1) // len(triangles)
        for top in range(height * share // len(triangles), end, HEIGHT):
            for i in range(HEIGHT):
                row = unsigned(min(top + i, end - 1))
                block[i] = np.sqrt(weights[row]) if top + i < end else 0.0
                for column in range(width):
                    block[(column + 1) * HEIGHT + i] = table[row, column]
                block[(width + 1) * HEIGHT + i] = targets[row]
            roots = load(block, 0, HEIGHT)
            for column in range(width + 1):
                values = load(block, (column + 1) * HEIGHT, HEIGHT) - splat(origin[column], HEIGHT)
                store(block, (column + 1) * HEIGHT, values * splat(scales[column], HEIGHT) * roots)
            _fold(block, triangles[share])


class Problem(Bundle):
    """Minimise (|table @ w[:-1] + ones * w[-1] - targets|² + penalties @ w²) / weight."""

    table: Floats2D
    ones: Floats  # the intercept's column; its last entry stands for any further rows
    targets: Floats
    penalties: Floats
    weight: float


@inline
def _add_share(problem: Problem, coefficients: Array, sums: Array, share: int) -> None:
    """One pass over a share of the rows, for its gradient and then its loss."""
    table = problem.table
    own = sums[share]
    height, width = table.shape
    for column in range(width):
        own[column] = 0.0
    of_intercept = loss = 0.0
    for row in range(height * share // len(sums), height * (share + 1) // len(sums)):
        one = problem.ones[unsigned(min(row, len(problem.ones) - 1))]
        residual = one * coefficients[width] - problem.targets[unsigned(row)]
        residual += dot(table, row * width, coefficients, 0, width)
        add_scaled(own, 0, residual, table[unsigned(row)], 0, width)
        of_intercept += residual * one
        loss += residual * residual
    own[width], own[width + 1] = of_intercept, loss


@kernel
def add_shares(counter: Counter, problem: Problem, coefficients: Floats, sums: Floats2D) -> None:
    """Write each claimed share's row of `sums`."""
    for share in claim_tasks(counter, len(sums)):
        _add_share(problem, coefficients, sums, share)


@kernel
def descend(
    problem: Problem,
    coefficients: Floats,
    sums: Floats2D,
    rate: float,
    enough: float,
    losses: Floats,
) -> int:
    """Take a step for each of `losses`, and write there the loss before it. Returns how many.

    It stops before a step whose squared gradient is under `enough`, or whose start is not finite.
    With several shares, `add_shares` has filled `sums` for the one step.
    """
    gradient = sums[0]
    size = len(coefficients)
    for step in range(len(losses)):
        if len(sums) == 1:
            _add_share(problem, coefficients, sums, 0)
        for share in range(1, len(sums)):
            add_scaled(gradient, 0, 1.0, sums[share], 0, size + 1)
        loss = gradient[size]
        finite = True
        for i in range(size):
            pull = problem.penalties[i] * coefficients[i]
            gradient[i] = (gradient[i] + pull) / problem.weight
            loss += pull * coefficients[i]
            finite &= abs(coefficients[i]) < np.inf
        losses[step] = loss / problem.weight
        if not finite or dot(gradient, 0, gradient, 0, size) < enough:
            return step
        if rate:
            add_scaled(coefficients, 0, -rate, gradient, 0, size)
    return len(losses)
