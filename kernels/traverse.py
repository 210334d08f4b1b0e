"""Sends rows down fitted trees."""

from typing import Annotated, Any

import numpy as np
from numba import from_dtype

from .atomics import claim
from .bundle import Bundle, Bytes, Floats2D, Int64s
from .jit import inline, kernel
from .records import CATEGORY, COLUMN, COMPARISON, DIFFERENCE, NODE, WINDOW, Array, Windows
from .simd import prefetch, unsigned


class Trees(Bundle):
    """Trees end to end. A node's `left` counts from its own tree's root.

    A leaf adds its `threshold` to output `first`; or, if that is -1, row `second` of `mixtures` to
    all the outputs.
    """

    nodes: Annotated[Array, from_dtype(NODE)[::1]]
    starts: Int64s  # each tree's root, then the number of nodes
    subsets: Bytes  # the bits of the category tests
    mixtures: Floats2D  # any number x outputs


@inline
def read_test(test: Any, table: Array, row: int, windows: Windows) -> float:
    """The number that a test reads from a row: bit for bit what `features.py` gives."""
    kind, first = test["kind"], unsigned(test["first"])
    if kind == WINDOW:
        total = 0.0
        for member in range(windows.starts[first], windows.starts[first + unsigned(1)]):
            total += table[row, unsigned(windows.columns[unsigned(member)])]
        return total / (windows.starts[first + unsigned(1)] - windows.starts[first])
    value = np.float64(table[row, first])
    if kind == DIFFERENCE or kind == COMPARISON:
        other = np.float64(table[row, unsigned(test["second"])])
        if kind == DIFFERENCE:
            return value - other
        return np.nan if (value != value) | (other != other) else np.float64(value > other)
    return value


@inline
def goes_right(node: Any, table: Array, row: int, windows: Windows, subsets: Array) -> bool:
    """Whether a row fails a node's test."""
    if node["kind"] == COLUMN:
        value: float = np.float64(table[row, unsigned(node["first"])])
    else:
        value = read_test(node, table, row, windows)
        if node["kind"] == CATEGORY and value == value:
            code = int(value)
            return subsets[unsigned(node["second"] + (code >> 3))] >> (code & 7) & 1 == 0
    return (value > node["threshold"]) | ((value != value) & (node["missing_left"] == 0))


@inline
def _descend(
    table: Array,
    nodes: Array,
    windows: Windows,
    subsets: Array,
    levels: int,
    places: Array,
    moving: Array,
) -> None:
    """Move all the rows a level at a time, so that a row's next node is fetched while others move.

    `moving` lists the rows that are not yet known to be at a leaf.
    """
    n_moving = len(table)
    for row in range(n_moving):
        moving[row] = row
    while n_moving and levels:
        kept = 0
        for row in moving[:n_moving]:
            node = nodes[places[row]]
            if node["left"]:
                child = unsigned(node["left"] + goes_right(node, table, row, windows, subsets))
                prefetch(nodes, child)
                places[row], moving[unsigned(kept)] = child, row
                kept += 1
        n_moving, levels = kept, levels - 1


@kernel
def descend(
    counter: Array,
    moving: Array,
    table: Array,
    nodes: Array,
    windows: Windows,
    subsets: Array,
    levels: int,
    places: Array,
) -> None:
    """Move each row from its node in `places` down by `levels`, or to its leaf."""
    while True:
        top = claim(counter) * len(moving)
        if top >= len(table):
            return
        block = table[top : top + len(moving)]
        _descend(block, nodes, windows, subsets, levels, places[top:], moving)


@kernel
def add_trees(
    counter: Array,
    scratch: Array,
    table: Array,
    trees: Trees,
    windows: Windows,
    first: int,
    end: int,
    outputs: Array,
) -> None:
    """Add the leaves of trees `first` to `end` to each row's outputs, in that order."""
    places, moving = scratch[0], scratch[1]
    while True:
        top = claim(counter) * len(moving)
        if top >= len(table):
            return
        block, sums = table[top : top + len(moving)], outputs[top:]
        for tree in range(first, end):
            nodes = trees.nodes[trees.starts[tree] :]
            for row in range(len(block)):
                places[row] = 0
            _descend(block, nodes, windows, trees.subsets, -1, places, moving)
            for row in range(len(block)):
                leaf = nodes[places[row]]
                if leaf["first"] >= 0:
                    sums[row, unsigned(leaf["first"])] += leaf["threshold"]
                else:
                    for output in range(sums.shape[1]):
                        sums[row, output] += trees.mixtures[unsigned(leaf["second"]), output]
