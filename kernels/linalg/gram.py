"""Sums the products of every two columns, which takes a quarter of the time of a QR factor."""

import numpy as np

from ..runtime.atomics import claim_tasks
from ..runtime.bundle import Array, Counter, Floats, Floats2D, Floats3D
from ..runtime.jit import inline, kernel
from ..runtime.levels import VECTOR
from ..runtime.scalars import unsigned
from ..runtime.simd import fma, load, load_part, splat, store

PANEL = 2 * VECTOR  # a tile is four columns by so many, and fills eight registers
BLOCK_HEIGHT = 48


@inline
def _add_tile(left: Array, block: Array, height: int, first: int, panel: int, gram: Array) -> None:
    width = block.shape[1]
    sum0 = sum1 = sum2 = sum3 = splat(0.0, PANEL)
    for i in range(height):
        values = load(block, i * width + panel, PANEL)
        sum0 = fma(splat(left[i, unsigned(first)], PANEL), values, sum0)
        sum1 = fma(splat(left[i, unsigned(first + 1)], PANEL), values, sum1)
        sum2 = fma(splat(left[i, unsigned(first + 2)], PANEL), values, sum2)
        sum3 = fma(splat(left[i, unsigned(first + 3)], PANEL), values, sum3)
    for i, sums in enumerate((sum0, sum1, sum2, sum3)):
        index = (first + i) * width + panel
        store(gram, index, load(gram, index, PANEL) + sums)


@inline
def add_block(left: Array, block: Array, height: int, width: int, gram: Array) -> None:
    """Add the upper triangle of `left.T @ block`, for their first rows and columns."""
    for first in range(0, width, 4):
        for panel in range(first & -PANEL, block.shape[1], PANEL):
            _add_tile(left, block, height, first, panel, gram)


@kernel
def add_products(
    counter: Counter,
    block: Floats2D,
    table: Floats2D,
    targets: Floats,
    weights: Floats,
    origin: Floats,
    scales: Floats,
    grams: Floats3D,
) -> None:
    """Add each claimed share of the rows to the upper triangle of its own Gram matrix.

    A row goes in as sqrt(weight) * [(x - origin) * scales, (y - origin) * scales, 1]. The block,
    the matrices, the origin and the scales are padded with zeros to whole panels.
    """
    height, width = table.shape
    padded = block.shape[1]
    for share in claim_tasks(counter, len(grams)):
        end = height * (share + 1) // len(grams)
        for top in range(height * share // len(grams), end, len(block)):
            n_rows = min(len(block), end - top)
            for i in range(n_rows):
                root = np.sqrt(weights[unsigned(top + i)])
                for column in range(0, width, PANEL):
                    values = load_part(table, (top + i) * width + column, PANEL, width - column)
                    values = (values - load(origin, column, PANEL)) * load(scales, column, PANEL)
                    store(block, i * padded + column, values * splat(root, PANEL))
                block[i, width] = (
                    (targets[unsigned(top + i)] - origin[width]) * scales[width] * root
                )
                block[i, width + 1] = root
            add_block(block, block, n_rows, width + 2, grams[share])
