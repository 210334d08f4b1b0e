"""Reads a candidate's numbers for the rows of a node, and turns them into keys."""

import numpy as np

from ..runtime.bundle import Array, Floats, UInt32s
from ..runtime.jit import inline, part
from ..runtime.scalars import int64, prefetch, unsigned
from ..runtime.simd import largest, load, maximum, minimum, smallest, splat
from ..splits.kinds import array_cell, is_cell, read_number, read_sum
from ..splits.records import Sums, Test
from .bytes.tiles import reads_by_column
from .records import MAX_KEY, NO_KEYS, NOWHERE, TOP, Scratch, Table, is_by_row, is_missing

# What `numbers_to_keys` finds: keys; one number throughout; or a range too wide or narrow for keys.
KEYED, CONSTANT, UNKEYED = range(3)

_IN_FLIGHT = 48  # fetches from memory


@inline
def _cell(source: tuple[Table, Array, int, int], row: int, column: int) -> float:
    table, cells, row_step, column_step = source
    index = table.float_of[unsigned(column)]
    if index != NOWHERE:
        return table.floats[unsigned(index), row]
    if len(table.singles):
        return array_cell(table.singles, row, column)
    if len(table.doubles):
        return array_cell(table.doubles, row, column)
    byte = cells[unsigned(row * row_step + column * column_step)]
    if byte == TOP and is_missing(table, row, column):
        return np.nan
    return table.levels[unsigned(table.levels_of[unsigned(column)]), byte]


@part
def read_candidate(table: Table, test: Test, rows: UInt32s, numbers: Floats) -> None:
    """Write the number that the test reads from each row."""
    if is_cell(test) and table.float_of[test["first"]] != NOWHERE:  # the commonest case, made tight
        column = table.floats[table.float_of[test["first"]]]
        for i in range(len(rows)):
            numbers[i] = column[rows[i]]
        return
    source = table, table.bytes, table.row_step, 1
    if reads_by_column(table, len(rows)):
        source = table, table.byte_columns[0], 1, table.byte_columns.shape[1]
    for i in range(len(rows)):
        numbers[i] = read_number(test, table.sums, _cell, source, rows[i])


@part
def read_sums(table: Table, sums: Sums, number: int, rows: UInt32s, numbers: Floats) -> None:
    """The same for a sum that is no candidate's."""
    source = table, table.bytes, table.row_step, 1
    for i in range(len(rows)):
        numbers[i] = read_sum(sums, number, _cell, source, rows[i])


@inline
def fetch(table: Table, candidate: int, rows: Array) -> None:
    """Start the first floats of a candidate that is a column on their way to the cache."""
    test = table.candidates[candidate]
    if table.key_forms[candidate] == NO_KEYS and is_cell(test) and not is_by_row(table):
        start = table.float_of[test["first"]] * table.floats.shape[1]
        for row in rows[:_IN_FLIGHT]:
            prefetch(table.floats, start + row)


@inline
def list_missing(size: int, scratch: Scratch) -> int:
    """Write the indices of the missing values among `scratch.numbers`, and return their number."""
    n_missing = 0
    for i in range(size):
        scratch.missing_indices[unsigned(n_missing)] = i
        n_missing += np.isnan(scratch.numbers[i])
    return n_missing


@inline
def extremes(numbers: Array, size: int) -> tuple[float, float]:
    """The lowest and the highest that are not missing."""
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
    """Write keys that keep the order of `scratch.numbers`: 0 for missing values and the lowest
    number alone.

    Returns the outcome, the highest key, and whether there are missing values.
    """
    numbers = scratch.numbers
    low, high = extremes(numbers, size)
    if low > high:  # only missing values
        return CONSTANT, 0, True
    scale = (MAX_KEY - 2) / (high - low)
    if not scale < np.inf:
        scale = 0.0
    n_missing = 0
    for i in range(size):
        index = (numbers[i] - low) * scale
        scratch.keys[i] = np.int32(index if index > 0 else 0.0) + (numbers[i] > low)
        n_missing += np.isnan(numbers[i])
    if scale > 0:
        return KEYED, int64((high - low) * scale) + 1, n_missing > 0
    return UNKEYED if low < high or n_missing else CONSTANT, 0, n_missing > 0
