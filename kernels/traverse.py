"""Sends rows down fitted trees."""

from typing import Any

import numpy as np

from .jit import inline, kernel
from .records import COLUMN, COMPARISON, DIFFERENCE, WINDOW, Array, Windows
from .simd import claim, unsigned

BLOCK = 256  # rows to a task
_ABREAST = 8  # rows that descend together, so that their cache misses overlap


@inline
def goes_right(node: Any, row: Array, windows: Windows, subsets: Array) -> bool:
    """Whether a row fails a node's test."""
    kind = node["kind"]
    if kind == COLUMN:
        value: float = np.float64(row[unsigned(node["first"])])
    elif kind == WINDOW:
        start, end = windows.starts[node["first"]], windows.starts[node["first"] + 1]
        value = 0.0
        for member in range(start, end):
            value += row[unsigned(windows.columns[unsigned(member)])]
        value /= end - start
    else:
        value = np.float64(row[unsigned(node["first"])])
        if kind == DIFFERENCE:
            value -= np.float64(row[unsigned(node["second"])])
        elif kind == COMPARISON:
            other = np.float64(row[unsigned(node["second"])])
            value = np.nan if value != value or other != other else np.float64(value > other)
        elif value == value:
            code = int(value)
            value = 1.0 - (subsets[unsigned(node["second"] + (code >> 3))] >> (code & 7) & 1)
    return (value > node["threshold"]) | ((value != value) & (node["missing_left"] == 0))


@kernel
def descend(
    counter: Array,
    table: Array,
    nodes: Array,
    windows: Windows,
    subsets: Array,
    levels: int,
    places: Array,
) -> None:
    """Move each row from its node in `places` down by `levels`, or to its leaf."""
    while True:
        block = claim(counter) * BLOCK
        if block >= len(table):
            return
        for start in range(block, min(block + BLOCK, len(table)), _ABREAST):
            for _ in range(levels):
                moved = False
                for i in range(start, min(start + _ABREAST, len(table))):
                    node = nodes[unsigned(places[unsigned(i)])]
                    if node["left"]:
                        right = goes_right(node, table[unsigned(i)], windows, subsets)
                        places[unsigned(i)] = node["left"] + right
                        moved = True
                if not moved:
                    break
