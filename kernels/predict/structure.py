"""Passes over the nodes of fitted trees."""

from typing import Annotated

from numba import types

from ..runtime.bundle import Array, Floats, Int32s, Int64s
from ..runtime.jit import kernel
from ..splits.records import Nodes

_Amounts = Annotated[Array, types.float64[::1], types.int64[::1]]


@kernel
def level_order(children: Int32s, order: Int64s, level_starts: Int64s) -> int:
    """List the nodes that the root leads to, level by level, given each one's first child or 0.

    Writes where each level starts and the last one ends, and returns the number of levels.
    """
    order[0] = 0
    level_starts[0] = 0
    size = 1
    level = 0
    while level_starts[level] < size:
        level += 1
        level_starts[level] = size
        for index in range(level_starts[level - 1], size):
            child = children[order[index]]
            if child:
                order[size], order[size + 1] = child, child + 1
                size += 2
    return level


@kernel
def add_up(nodes: Nodes, starts: Int64s, amounts: _Amounts) -> None:
    """Add to each node's amount those of all the nodes below it."""
    for tree in range(len(starts) - 1):
        root = starts[tree]
        for node in range(starts[tree + 1] - 1, root - 1, -1):
            if nodes[node]["left"]:
                left = root + nodes[node]["left"]
                amounts[node] += amounts[left] + amounts[left + 1]


@kernel
def least_on_path(nodes: Nodes, amounts: Floats) -> None:
    """In one tree, lower each node's amount to the least of those above it."""
    for node in range(len(nodes)):
        left = nodes[node]["left"]
        if left:
            amounts[left] = min(amounts[left], amounts[node])
            amounts[left + 1] = min(amounts[left + 1], amounts[node])


@kernel
def multiply_down(parents: Int64s, amounts: Floats) -> None:
    """Multiply each node's amount by those of all the nodes above it."""
    for node, parent in enumerate(parents):
        if parent >= 0:
            amounts[node] *= amounts[parent]
