"""The number that each kind of test reads from a row, worked out for all the rows of a node.

A comparison reads 0 where it holds and 1 where it does not, and a category test reads the
category's code. NaN is a gap. `traverse.py` reads the same numbers, bit for bit, one row at a time.
"""

from typing import Any

import numpy as np

from .jit import helper, inline
from .records import COMPARISON, DIFFERENCE, LANES, WINDOW, Array, Scratch, Table
from .simd import (
    convert,
    int64,
    largest,
    load,
    maximum,
    minimum,
    prefetch,
    smallest,
    splat,
    store,
    unsigned,
)
from .tiles import locate, reads_by_column

MAX_KEY = 60_000  # leaves room in 16 bits to round a range of keys up to whole bins


@inline
def read_keys(table: Table, test: Any, rows: Array, scratch: Scratch) -> tuple[int, int]:
    """Write `scratch.keys` from a table of bytes, and return the lowest and the highest.

    A key is a column's byte, a window's sum, or a pair's difference plus 255.
    """
    keys, tile, kind = scratch.keys, scratch.tile, test["kind"]
    start, end = 0, 2 if kind == DIFFERENCE or kind == COMPARISON else 1
    if kind == WINDOW:
        start, end = table.window_starts[test["first"]], table.window_starts[test["first"] + 1]
    low = high = zero = splat(np.uint16(0), LANES)
    for member in range(start, end):
        column = test["second"] if member else test["first"]
        if kind == WINDOW:
            column = table.window_columns[member]
        place = locate(table, column, rows, 0, scratch)
        low, high = splat(np.uint16(MAX_KEY), LANES), zero
        for i in range(0, len(rows), LANES):
            key = convert(load(tile, place + i, LANES), np.uint16)
            if member > start:
                key = key if kind == WINDOW else splat(np.uint16(255), LANES) - key
                key = key + load(keys, i, LANES)
            store(keys, i, key)
            low, high = minimum(low, key), maximum(high, key)
    return int64(smallest(low)), int64(largest(high))


@inline
def key_value(table: Table, test: Any, key: int) -> float:
    """The number that a key stands for."""
    if test["kind"] == WINDOW:
        return key / (table.window_starts[test["first"] + 1] - table.window_starts[test["first"]])
    if test["kind"] == COMPARISON:
        return np.float64(key > 255)
    return np.float64(key - 255 if test["kind"] == DIFFERENCE else key)


@inline
def values_to_keys(size: int, scratch: Scratch) -> tuple[int, bool]:
    """Write keys that keep the order of `scratch.values`: 0 for gaps and the lowest value alone.

    Returns the highest key (0 for a constant; -1 if the range allows no keys), and whether there
    are gaps.
    """
    values, n_gaps = scratch.values, 0
    for i in range(size, size + 8):
        values[unsigned(i)] = values[0]
    lows, highs = splat(np.inf, 8), splat(-np.inf, 8)
    for i in range(0, size, 8):
        lows, highs = minimum(load(values, i, 8), lows), maximum(load(values, i, 8), highs)
    low, high = smallest(lows), largest(highs)
    if low > high:
        return 0, True
    scale = (MAX_KEY - 2) / (high - low)
    scale = scale if scale < np.inf else 0.0
    for i in range(size):
        place = (values[i] - low) * scale
        scratch.keys[i] = np.int32(place if place > 0 else 0.0) + (values[i] > low)
        n_gaps += values[i] != values[i]
    if scale > 0:
        return int64((high - low) * scale) + 1, n_gaps > 0
    return -1 if low < high or n_gaps else 0, n_gaps > 0


@inline
def _byte_or_float(table: Table, column: int, row: int, by_column: bool) -> float:
    if len(table.floats):
        return table.floats[unsigned(column), row]
    if by_column:
        return np.float64(table.byte_columns[unsigned(column), row])
    return np.float64(table.bytes[unsigned(row * table.row_step + column)])


@inline
def fetch(table: Table, test: Any, rows: Array) -> None:
    """Start a column's first floats on their way to the cache, as many as can be in flight."""
    for row in rows[: 48 if test["kind"] != WINDOW and len(table.floats) else 0]:
        prefetch(table.floats, test["first"] * table.floats.shape[1] + row)


@helper
def read_values(table: Table, test: Any, rows: Array, values: Array) -> None:
    """Write the number that the test reads from each row."""
    size, kind, first, second = len(rows), test["kind"], test["first"], test["second"]
    by_column = reads_by_column(table, size)
    if kind == WINDOW:
        start, end = table.window_starts[first], table.window_starts[first + 1]
        for i in range(size):
            total = 0.0
            for member in range(start, end):
                total += _byte_or_float(
                    table, table.window_columns[unsigned(member)], rows[i], by_column
                )
            values[i] = total / (end - start)
        return
    for i in range(size):
        value = _byte_or_float(table, first, rows[i], by_column)
        if kind == DIFFERENCE or kind == COMPARISON:
            other = _byte_or_float(table, second, rows[i], by_column)
            if kind == DIFFERENCE:
                value -= other
            else:
                value = np.nan if (value != value) | (other != other) else np.float64(value > other)
        values[i] = value
