"""Copies the training values into the forms that the search reads."""

import numpy as np

from .atomics import claim
from .jit import kernel
from .records import Array

BLOCK = 256  # rows to a task


@kernel
def to_bytes(counter: Array, source: Array, target: Array, fits: Array) -> None:
    """Copy blocks of rows as bytes, until a value is no byte: that clears `fits[0]`."""
    while True:
        start = claim(counter) * BLOCK
        if start >= len(source) or not fits[0]:
            return
        same = True
        for row in range(start, min(start + BLOCK, len(source))):
            values, copies = source[row], target[row]
            for column in range(len(values)):
                value = values[column]
                byte = np.int32(value if (value >= 0) & (value <= 255) else 0)
                copies[column] = byte
                same &= byte == value
        if not same:
            fits[0] = False


@kernel
def transpose(counter: Array, source: Array, target: Array) -> None:
    """Write the first columns of `source` as the rows of `target`, block by block."""
    height, width = len(source), len(target)
    while True:
        top = claim(counter) * BLOCK
        if top >= height:
            return
        for left in range(0, width, 16):
            block = source[top : top + BLOCK]
            for column in range(left, min(left + 16, width)):
                output = target[column][top:]
                for row in range(len(block)):
                    output[row] = block[row, column]
