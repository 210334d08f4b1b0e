"""Turns rows into columns."""

from ..runtime.atomics import claim_blocks
from ..runtime.bundle import Array
from ..runtime.jit import kernel

_BLOCK = 256  # rows to a task


@kernel
def transpose(counter: Array, source: Array, target: Array) -> None:
    """Write the first columns of `source` as the rows of `target`, block by block."""
    for top in claim_blocks(counter, len(source), _BLOCK):
        block = source[top : top + _BLOCK]
        for column in range(len(target)):
            output = target[column][top:]
            for row in range(len(block)):
                output[row] = block[row, column]
