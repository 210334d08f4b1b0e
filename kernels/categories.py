"""Turns a category test into a threshold test, by ranking the node's categories.

For squared error and for two classes, the best subset is a run of the categories in order of their
mean target (Fisher 1958; Breiman et al. 1984). With more classes, each one's share is an order.
"""

from typing import Any

import numpy as np

from .impurity import target_of, weight_of
from .jit import helper
from .records import SQUARED_ERROR, Array, Scratch, Targets
from .simd import unsigned


@helper
def average_categories(
    targets: Targets, node: Any, label: int, rows: Array, scratch: Scratch
) -> None:
    """Replace the codes in `scratch.values` by their category's mean target or share of `label`.

    Where all the means are equal no subset gains anything, and the codes stay as the order.
    """
    values, sums = scratch.values, scratch.category_sums
    for i in range(len(rows)):
        if values[i] == values[i]:
            code = unsigned(int(values[i]))
            sums[code, 0] = sums[code, 1] = 0.0
    for i, row in enumerate(rows):
        if values[i] == values[i]:
            code = unsigned(int(values[i]))
            if targets.criterion == SQUARED_ERROR:
                target = target_of(targets, node, row) - node["origin"]
            else:
                target = np.float64(targets.labels[row] == label)
            sums[code, 0] += weight_of(targets, node, row)
            sums[code, 1] += weight_of(targets, node, row) * target
    low, high = np.inf, -np.inf
    for i in range(len(rows)):
        if values[i] == values[i]:
            code = unsigned(int(values[i]))
            mean = sums[code, 1] / sums[code, 0]
            low, high = min(low, mean), max(high, mean)
    for i in range(len(rows) if low < high else 0):
        if values[i] == values[i]:
            code = unsigned(int(values[i]))
            values[i] = sums[code, 1] / sums[code, 0]
