"""Sums what a step of Newton's method needs of a generalised linear model, in one pass.

A row's *residual* is the slope of its log-likelihood in its score. With several classes, the first
has a score of 0, and each other class is an output.
"""

import math

from ..runtime.atomics import claim_tasks
from ..runtime.bundle import Bundle, Counter, Floats, Floats2D
from ..runtime.jit import helper, inline, kernel
from ..runtime.scalars import unsigned
from ..runtime.simd import fma, load, load_part, splat, store, total
from .gram import PANEL, add_block

IDENTITY, LOG, CLASSES = range(3)  # the links

# The matrices that can be summed: the negative Hessian, its expectation, or the products of the
# rows' own gradients.
NO_MATRIX, OBSERVED, EXPECTED, GRADIENTS = range(4)


class Rows(Bundle):
    """A row goes in as [(x - origin) * scales, 1], padded with zeros to whole panels."""

    table: Floats2D
    targets: Floats
    weights: Floats
    offsets: Floats
    origin: Floats
    scales: Floats
    coefficients: Floats2D  # outputs x the padded width
    link: int
    power: float  # of the mean, that the variance follows under a log link
    matrix: int


class Sums(Bundle):
    """Of each share of the rows."""

    deviances: Floats
    squares: Floats  # of Pearson's residuals
    gradients: Floats2D  # a row for each share, of outputs x the padded width
    matrices: Floats2D  # a row for each share and each two outputs: an upper triangle
    residuals: Floats2D  # rows x outputs, times their weights; if it has any rows


class Block(Bundle):
    """One thread's working space, for some rows."""

    plain: Floats2D
    weighted: Floats2D
    fits: Floats2D  # rows x outputs: a class's probability, or else the curvature
    residuals: Floats2D


@inline
def _load_row(rows: Rows, row: int, block: Block, i: int) -> None:
    """Its scores go in `fits`."""
    width, padded = rows.table.shape[1], block.plain.shape[1]
    for column in range(0, width, PANEL):
        values = load_part(rows.table, row * width + column, PANEL, width - column)
        values = (values - load(rows.origin, column, PANEL)) * load(rows.scales, column, PANEL)
        store(block.plain, i * padded + column, values)
    block.plain[i, width] = 1.0
    for output in range(len(rows.coefficients)):
        products = splat(0.0, PANEL)
        for column in range(0, padded, PANEL):
            slopes = load(rows.coefficients, output * padded + column, PANEL)
            products = fma(load(block.plain, i * padded + column, PANEL), slopes, products)
        block.fits[i, output] = total(products) + rows.offsets[unsigned(row)]


@inline
def _judge_class(label: int, block: Block, i: int) -> float:
    """The deviance."""
    n_outputs = block.fits.shape[1]
    highest = 0.0
    for output in range(n_outputs):
        highest = max(highest, block.fits[i, output])
    own = block.fits[i, label - 1] if label else 0.0
    whole = math.exp(-highest) if highest else 1.0
    for output in range(n_outputs):
        below = block.fits[i, output] - highest
        block.fits[i, output] = math.exp(below) if below else 1.0
        whole += block.fits[i, output]
    for output in range(n_outputs):
        block.fits[i, output] /= whole
        block.residuals[i, output] = (output == label - 1) - block.fits[i, output]
    return 2 * (highest - own + math.log(whole))


@helper
def _judge_amount(rows: Rows, target: float, block: Block, i: int) -> tuple[float, float]:
    """The deviance, and the square of Pearson's residual."""
    score, power = block.fits[i, 0], rows.power
    if rows.link == IDENTITY:
        block.fits[i, 0] = 1.0
        block.residuals[i, 0] = target - score
        return (target - score) ** 2, (target - score) ** 2
    seen = target * math.exp((1 - power) * score) if target else 0.0
    expected = math.exp((2 - power) * score)
    block.residuals[i, 0] = seen - expected
    block.fits[i, 0] = expected
    if rows.matrix == OBSERVED:
        block.fits[i, 0] = (2 - power) * expected + (power - 1) * seen
    if not target:
        return 2 * expected / (2 - power), expected
    excess = math.log(target) - score
    if power == 1:
        half = target * excess - target + expected
    elif power == 2:
        half = seen - 1 - excess
    else:  # in a form that keeps its digits near either of those
        half = seen * math.expm1((1 - power) * excess) / (1 - power)
        half -= expected * math.expm1((2 - power) * excess) / (2 - power)
    return 2 * half, (seen - expected) * ((seen - expected) / expected)


@inline
def _add_gradients(block: Block, height: int, share: int, sums: Sums) -> None:
    padded = block.plain.shape[1]
    gradients = sums.gradients[share]
    for output in range(block.residuals.shape[1]):
        for column in range(0, padded, PANEL):
            added = load(gradients, output * padded + column, PANEL)
            for i in range(height):
                values = load(block.plain, i * padded + column, PANEL)
                added = fma(splat(block.residuals[i, output], PANEL), values, added)
            store(gradients, output * padded + column, added)


@inline
def _weigh(rows: Rows, top: int, height: int, one: int, other: int, block: Block) -> None:
    """Write the rows times their factors in the matrix of two outputs."""
    padded = block.plain.shape[1]
    for i in range(height):
        factor = rows.weights[unsigned(top + i)] * block.fits[i, one]
        if rows.matrix == GRADIENTS:
            factor = block.residuals[i, one] * block.residuals[i, other]
        elif rows.link == CLASSES:
            factor *= (one == other) - block.fits[i, other]
        for index in range(i * padded, (i + 1) * padded, PANEL):
            store(block.weighted, index, load(block.plain, index, PANEL) * splat(factor, PANEL))


@kernel
def add_sums(counter: Counter, block: Block, rows: Rows, sums: Sums) -> None:
    """Add each claimed share of the rows to its own sums. A row of no weight adds nothing."""
    n_rows, width = rows.table.shape
    n_shares, n_outputs = len(sums.deviances), len(rows.coefficients)
    for share in claim_tasks(counter, n_shares):
        end = n_rows * (share + 1) // n_shares
        for top in range(n_rows * share // n_shares, end, len(block.plain)):
            height = min(len(block.plain), end - top)
            deviances = squares = 0.0
            for i in range(height):
                _load_row(rows, top + i, block, i)
            for i in range(height):
                weight, target = rows.weights[unsigned(top + i)], rows.targets[unsigned(top + i)]
                if not weight:
                    block.fits[i] = 0.0
                    block.residuals[i] = 0.0
                elif rows.link == CLASSES:
                    deviances += weight * _judge_class(int(target), block, i)
                else:
                    deviance, square = _judge_amount(rows, target, block, i)
                    deviances += weight * deviance
                    squares += weight * square
                for output in range(n_outputs):
                    block.residuals[i, output] *= weight
                    if len(sums.residuals):
                        sums.residuals[top + i, output] = block.residuals[i, output]
            sums.deviances[share] += deviances
            sums.squares[share] += squares
            _add_gradients(block, height, share, sums)
            if rows.matrix == NO_MATRIX:
                continue
            index = share * (len(sums.matrices) // n_shares)
            for one in range(n_outputs):
                for other in range(one, n_outputs):
                    _weigh(rows, top, height, one, other, block)
                    add_block(block.weighted, block.plain, height, width + 1, sums.matrices[index])
                    index += 1
