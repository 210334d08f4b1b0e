"""Copies the training values as bytes."""

import numpy as np

from ...runtime.atomics import claim_blocks
from ...runtime.bundle import Array
from ...runtime.jit import kernel

_BLOCK = 256  # rows to a task


@kernel
def to_bytes(counter: Array, source: Array, target: Array, fits: Array) -> None:
    """Copy blocks of rows as bytes, until a value is no byte: that clears `fits[0]`."""
    for start in claim_blocks(counter, len(source), _BLOCK):
        if not fits[0]:
            return
        same = True
        for row in range(start, min(start + _BLOCK, len(source))):
            values = source[row]
            copies = target[row]
            for column in range(len(values)):
                value = values[column]
                byte = np.int32(value if (value >= 0) & (value <= 255) else 0)
                copies[column] = byte
                same &= byte == value
        if not same:
            fits[0] = False
