"""Gives each row of a table a number that only equal rows share."""

import numpy as np

from ..runtime.atomics import claim_blocks
from ..runtime.bundle import Cells, Counter, Int64s
from ..runtime.jit import inline, kernel
from ..runtime.scalars import bits_of, int64, unsigned

_BLOCK = 1024  # rows to a task


@inline
def _hash_cell(value: float, column: int) -> int:
    """All NaNs are one value, and so are 0.0 and -0.0."""
    bits = np.uint64(1) if np.isnan(value) else bits_of(value + 0.0)
    bits += np.uint64(column + 1) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ bits >> np.uint64(32)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> np.uint64(29)) * np.uint64(0x94D049BB133111EB)
    return int64(bits ^ bits >> np.uint64(32))


@kernel
def hash_rows(counter: Counter, table: Cells, hashes: Int64s) -> None:
    """Write a 64-bit hash of each row."""
    for top in claim_blocks(counter, len(table), _BLOCK):
        for row in range(top, min(top + _BLOCK, len(table))):
            cells = table[unsigned(row)]
            total = 0
            for column in range(len(cells)):
                total += _hash_cell(np.float64(cells[column]), column)
            hashes[unsigned(row)] = total
