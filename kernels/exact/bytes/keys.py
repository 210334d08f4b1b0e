"""Makes keys straight from bytes, in whole numbers."""

from typing import Any

import numpy as np

from ...runtime.bundle import Array
from ...runtime.jit import inline
from ...runtime.scalars import int64, low_bits, lowest_one, unsigned
from ...runtime.simd import convert, equal, largest, load, maximum, minimum, smallest, splat, store
from ..records import BYTE_DIFFERENCE, BYTE_SUM, LANES, MAX_KEY, TOP, Scratch, Table, is_missing
from .tiles import locate

_SET, _ADD, _SUBTRACT = range(3)


@inline
def _apply(operation: int, index: int, size: int, scratch: Scratch) -> tuple[int, int]:
    """Bring a column of the tile into the keys. Returns the lowest and the highest of them."""
    low = splat(np.uint16(MAX_KEY), LANES)
    high = splat(np.uint16(0), LANES)
    for i in range(0, size, LANES):
        keys = convert(load(scratch.tile, index + i, LANES), np.uint16)
        if operation == _SUBTRACT:
            keys = splat(np.uint16(255), LANES) - keys
        if operation != _SET:
            keys = keys + load(scratch.keys, i, LANES)
        store(scratch.keys, i, keys)
        low = minimum(low, keys)
        high = maximum(high, keys)
    return int64(smallest(low)), int64(largest(high))


@inline
def read_keys(table: Table, test: Any, form: int, rows: Array, scratch: Scratch) -> tuple[int, int]:
    """Write `scratch.keys`, and return the lowest and the highest.

    By its `form`, a key is a column's byte, a pair's difference plus 255, or a sum of bytes.
    """
    start = table.sums.starts[test["first"]] if form == BYTE_SUM else 0
    first = table.sums.columns[start] if form == BYTE_SUM else test["first"]
    extremes = _apply(_SET, locate(table, first, rows, 0, scratch), len(rows), scratch)
    if form == BYTE_DIFFERENCE:
        index = locate(table, test["second"], rows, 0, scratch)
        extremes = _apply(_SUBTRACT, index, len(rows), scratch)
    if form == BYTE_SUM:
        for column in table.sums.columns[start + 1 : table.sums.starts[test["first"] + 1]]:
            extremes = _apply(_ADD, locate(table, column, rows, 0, scratch), len(rows), scratch)
    return extremes


@inline
def find_missing(table: Table, column: int, rows: Array, scratch: Scratch) -> int:
    """Given a column's keys, write the indices of its missing values, and return their number."""
    n_missing = 0
    for start in range(0, len(rows), 64):
        tops = equal(load(scratch.keys, start, 64), splat(np.uint16(TOP), 64))
        waiting = tops & low_bits(len(rows) - start)
        while waiting:
            index = unsigned(start) + lowest_one(waiting)
            waiting &= waiting - 1
            scratch.missing_indices[unsigned(n_missing)] = index
            n_missing += is_missing(table, rows[index], column)
    return n_missing
