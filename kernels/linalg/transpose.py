"""Passes over whole tables: turning rows into columns, and finding missing values."""

from typing import Annotated

import numpy as np
from numba import types

from ..runtime.atomics import claim_blocks, claim_tasks
from ..runtime.bundle import Array, Counter, Flags, FloatCells
from ..runtime.jit import kernel
from ..runtime.scalars import unsigned

_BLOCK = 256  # rows, and columns, to a task

# Any table becomes float64, or keeps its own type.
_FLOATS, _SINGLES, _BYTES = types.float64[:, ::1], types.float32[:, ::1], types.uint8[:, ::1]
_Source = Annotated[Array, _FLOATS, _SINGLES, _BYTES, _SINGLES, _BYTES]
_Target = Annotated[Array, _FLOATS, _FLOATS, _FLOATS, _SINGLES, _BYTES]


@kernel
def transpose(counter: Counter, source: _Source, target: _Target) -> None:
    """Write the first columns of `source` as the rows of `target`, block by block."""
    n_tiles = -(-len(target) // _BLOCK)
    for task in claim_tasks(counter, -(-len(source) // _BLOCK) * n_tiles):
        top = task // n_tiles * _BLOCK
        left = task % n_tiles * _BLOCK
        block = source[top : top + _BLOCK]
        for column in range(left, min(left + _BLOCK, len(target))):
            output = target[unsigned(column)][top:]
            for row in range(len(block)):
                output[row] = block[row, unsigned(column)]


@kernel
def mark_missing(counter: Counter, table: FloatCells, has_missing: Flags) -> None:
    """Set the flag of each column that holds a NaN."""
    for top in claim_blocks(counter, len(table), _BLOCK):
        for row in range(top, min(top + _BLOCK, len(table))):
            values = table[row]
            any_missing = False
            for column in range(len(values)):
                any_missing |= np.isnan(values[column]) & ~has_missing[column]
            if any_missing:
                for column in range(len(values)):
                    if np.isnan(values[column]):
                        has_missing[column] = True
