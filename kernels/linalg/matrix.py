"""Products and element-wise work on row-major float64 matrices, given flat where it says so."""

from collections.abc import Callable

import numba

from ..runtime.atomics import claim_blocks, claim_tasks
from ..runtime.bundle import Array, Counter, Floats, Floats2D
from ..runtime.jit import inline, kernel
from ..runtime.levels import VECTOR
from ..runtime.scalars import unsigned
from ..runtime.simd import fma, load, load_part, splat, store, store_part, total

# The product's innermost tile, which fills the registers: 12 of AVX2's 16, or 24 of AVX-512's 32.
TILE_HEIGHT, PANEL = 6, 32 if VECTOR == 8 else 8
# A task's rows and columns. With `_DEPTH`, its part of the right matrix fits the level-2 cache.
_HEIGHT, _WIDTH, _DEPTH = 32 * TILE_HEIGHT, 32 * VECTOR, 256
_BLOCK = 2**15  # elements to a task


@inline
def dot(one: Array, one_start: int, other: Array, other_start: int, length: int) -> float:
    """The inner product of two runs of elements."""
    whole = length & -8
    sums = splat(0.0, 8)
    for i in range(0, whole, 8):
        sums = fma(load(one, one_start + i, 8), load(other, other_start + i, 8), sums)
    if whole < length:
        rest = load_part(one, one_start + whole, 8, length - whole)
        sums = fma(rest, load_part(other, other_start + whole, 8, length - whole), sums)
    return total(sums)


@inline
def add_scaled(
    target: Array, target_start: int, factor: float, source: Array, start: int, length: int
) -> None:
    """Add `factor` times a run of `source` to a run of `target`."""
    whole = length & -8
    factors = splat(factor, 8)
    for i in range(0, whole, 8):
        sums = fma(factors, load(source, start + i, 8), load(target, target_start + i, 8))
        store(target, target_start + i, sums)
    for i in range(whole, length):
        target[unsigned(target_start + i)] += factor * source[unsigned(start + i)]


@kernel
def multiply_narrow(counter: Counter, left: Floats2D, columns: Floats2D, product: Floats2D) -> None:
    """The product with a right matrix of few columns, which are the rows of `columns`."""
    height, depth = left.shape
    step = 1 + _BLOCK // (depth + 1)
    for top in claim_blocks(counter, height, step):
        for column in range(len(columns)):
            for row in range(top, min(top + step, height)):
                product[unsigned(row), column] = dot(
                    left, row * depth, columns, column * depth, depth
                )


@kernel
def multiply_short(counter: Counter, left: Floats2D, right: Floats2D, product: Floats2D) -> None:
    """Add the product to `product`, for a left matrix of few rows."""
    depth, width = right.shape
    for start in claim_blocks(counter, width, 1024):
        length = min(1024, width - start)
        for k in range(depth):
            for row in range(len(left)):
                flat = product[row]
                add_scaled(flat, start, left[row, k], right[k], start, length)


@kernel
def pack(counter: Counter, right: Floats2D, panels: Floats) -> None:
    """Copy each `PANEL` columns of the right matrix side by side, padded with zeros."""
    depth, width = right.shape
    for top in claim_blocks(counter, depth, 32):
        for column in range(0, width, PANEL):
            for k in range(top, min(top + 32, depth)):
                values = load_part(right, k * width + column, PANEL, width - column)
                store(panels, column * depth + k * PANEL, values)


@inline
def _multiply_tile(
    left: Array, panels: Array, product: Array, row: int, column: int, first: int
) -> None:
    height, depth = left.shape
    width = product.shape[1]
    last = height - 1  # rows past it repeat it, and are not stored
    row0 = left[row]
    row1 = left[min(row + 1, last)]
    row2 = left[min(row + 2, last)]
    row3 = left[min(row + 3, last)]
    row4 = left[min(row + 4, last)]
    row5 = left[min(row + 5, last)]
    sum0 = sum1 = sum2 = sum3 = sum4 = sum5 = splat(0.0, PANEL)
    for step in range(first, min(first + _DEPTH, depth)):
        k = unsigned(step)
        values = load(panels, column * depth + step * PANEL, PANEL)
        sum0 = fma(splat(row0[k], PANEL), values, sum0)
        sum1 = fma(splat(row1[k], PANEL), values, sum1)
        sum2 = fma(splat(row2[k], PANEL), values, sum2)
        sum3 = fma(splat(row3[k], PANEL), values, sum3)
        sum4 = fma(splat(row4[k], PANEL), values, sum4)
        sum5 = fma(splat(row5[k], PANEL), values, sum5)
    for i, sums in enumerate((sum0, sum1, sum2, sum3, sum4, sum5)):
        if row + i < height:
            index = (row + i) * width + column
            if first:
                sums = sums + load_part(product, index, PANEL, width - column)
            store_part(product, index, sums, width - column)


@kernel
def multiply(counter: Counter, left: Floats2D, panels: Floats, product: Floats2D) -> None:
    """The product with a packed right matrix."""
    height, depth = left.shape
    width = product.shape[1]
    down = -(-height // _HEIGHT)
    for task in claim_tasks(counter, down * -(-width // _WIDTH)):
        top = task % down * _HEIGHT
        start = task // down * _WIDTH
        for first in range(0, depth, _DEPTH):
            for row in range(top, min(top + _HEIGHT, height), TILE_HEIGHT):
                for column in range(start, min(start + _WIDTH, width), PANEL):
                    _multiply_tile(left, panels, product, row, column, first)


@kernel
def subtract(counter: Counter, left: Floats, right: Floats, difference: Floats) -> None:
    """The difference of two flat arrays."""
    for start in claim_blocks(counter, len(left), _BLOCK):
        for i in range(start, min(start + _BLOCK, len(left))):
            difference[unsigned(i)] = left[unsigned(i)] - right[unsigned(i)]


@kernel
def append_column(counter: Counter, source: Floats2D, value: float, target: Floats2D) -> None:
    """Copy the rows, each followed by `value`."""
    height, width = source.shape
    step = 1 + _BLOCK // (width + 1)
    for top in claim_blocks(counter, height, step):
        for row in range(top, min(top + step, height)):
            for column in range(width):
                target[unsigned(row), column] = source[unsigned(row), column]
            target[unsigned(row), width] = value


@numba.njit(nogil=True)  # compiled for each function, so never cached
def apply(function: Callable[[float], float], source: Array, target: Array) -> None:
    """Map a flat array through a Numba function."""
    for i in range(len(source)):
        target[i] = function(source[i])
