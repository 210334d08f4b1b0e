"""Reads a candidate's numbers for the rows of a node, and turns them into keys."""

from typing import Any

import numpy as np

from ..runtime.bundle import Array
from ..runtime.jit import helper, inline
from ..runtime.simd import (
    int64,
    largest,
    load,
    maximum,
    minimum,
    prefetch,
    smallest,
    splat,
    unsigned,
)
from ..splits.kinds import read_number
from .bytes.tiles import reads_by_column
from .records import MAX_KEY, Scratch, Table

# What `numbers_to_keys` finds: keys; one number throughout; or a range too wide or narrow for keys.
KEYED, CONSTANT, UNKEYED = range(3)

_IN_FLIGHT = 48  # fetches from memory


@inline
def _float_cell(table: Table, row: int, column: int) -> float:
    return table.floats[unsigned(column), row]


@inline
def _byte_cell(source: tuple[Array, int, int], row: int, column: int) -> float:
    cells, row_step, column_step = source
    return np.float64(cells[unsigned(row * row_step + column * column_step)])


@helper
def read_numbers(table: Table, test: Any, rows: Array, numbers: Array) -> None:
    """Write the number that the test reads from each row."""
    if len(table.floats):
        for i in range(len(rows)):
            numbers[i] = read_number(test, table.sums, _float_cell, table, rows[i])
        return
    source = table.bytes, table.row_step, 1
    if reads_by_column(table, len(rows)):
        source = table.byte_columns[0], 1, table.byte_columns.shape[1]
    for i in range(len(rows)):
        numbers[i] = read_number(test, table.sums, _byte_cell, source, rows[i])


@inline
def fetch(table: Table, test: Any, rows: Array) -> None:
    """Start a test's first floats on their way to the cache. It is only a hint, so may be wrong."""
    if test["first"] < len(table.floats):
        for row in rows[:_IN_FLIGHT]:
            prefetch(table.floats, test["first"] * table.floats.shape[1] + row)


@inline
def _extremes(numbers: Array, size: int) -> tuple[float, float]:
    for i in range(size, size + 8):
        numbers[unsigned(i)] = numbers[0]
    lows = splat(np.inf, 8)
    highs = splat(-np.inf, 8)
    for i in range(0, size, 8):
        lows = minimum(load(numbers, i, 8), lows)
        highs = maximum(load(numbers, i, 8), highs)
    return smallest(lows), largest(highs)


@inline
def numbers_to_keys(size: int, scratch: Scratch) -> tuple[int, int, bool]:
    """Write keys that keep the order of `scratch.numbers`: 0 for gaps and the lowest number alone.

    Returns the outcome, the highest key, and whether there are gaps.
    """
    numbers = scratch.numbers
    low, high = _extremes(numbers, size)
    if low > high:  # only gaps
        return CONSTANT, 0, True
    scale = (MAX_KEY - 2) / (high - low)
    if not scale < np.inf:
        scale = 0.0
    n_gaps = 0
    for i in range(size):
        place = (numbers[i] - low) * scale
        scratch.keys[i] = np.int32(place if place > 0 else 0.0) + (numbers[i] > low)
        n_gaps += np.isnan(numbers[i])
    if scale > 0:
        return KEYED, int64((high - low) * scale) + 1, n_gaps > 0
    return UNKEYED if low < high or n_gaps else CONSTANT, 0, n_gaps > 0
