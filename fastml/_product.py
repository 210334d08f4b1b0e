"""Picks the matrix product's kernel by the shapes."""

import numpy as np

from fastml import _threads
from fastml.kernels import matrix
from fastml.kernels.bundle import Array, aligned


def product(left: Array, right: Array, threads: int) -> Array:
    """`left @ right`, for row-major float64 arrays whose shapes agree."""
    (height, depth), width = left.shape, right.shape[1]
    if width < 4 or not depth or not height:
        result = np.empty((height, width))
        _threads.run(
            matrix.multiply_narrow, threads, left.size * width / 4, left, right.T.copy(), result
        )
    elif height < 4:
        result = np.zeros((height, width))
        _threads.run(matrix.multiply_short, threads, right.size * height / 4, left, right, result)
    else:
        result = np.empty((height, width))
        panels = aligned(-(-width // matrix.PANEL) * matrix.PANEL * depth, np.float64)
        _threads.run(matrix.pack, threads, right.size / 4, right, panels)
        _threads.run(matrix.multiply, threads, left.size * width / 32, left, panels, result)
    return result
