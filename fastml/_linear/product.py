"""Picks the matrix product's kernel by the shapes."""

import numpy as np

from fastml._core import threads
from fastml._core.types import Array
from fastml.kernels.linalg import matrix
from fastml.kernels.runtime.bundle import aligned


def product(left: Array, right: Array, n_threads: int) -> Array:
    """`left @ right`, for row-major float64 arrays whose shapes agree."""
    height, depth = left.shape
    width = right.shape[1]
    if width < 4 or not depth or not height:
        result = np.empty((height, width))
        work = left.size * width / 4
        threads.run(matrix.multiply_narrow, n_threads, work, left, right.T.copy(), result)
    elif height < 4:
        result = np.zeros((height, width))
        threads.run(matrix.multiply_short, n_threads, right.size * height / 4, left, right, result)
    else:
        result = np.empty((height, width))
        panels = aligned(-(-width // matrix.PANEL) * matrix.PANEL * depth, np.float64)
        threads.run(matrix.pack, n_threads, right.size / 4, right, panels)
        threads.run(matrix.multiply, n_threads, left.size * width / 32, left, panels, result)
    return result
