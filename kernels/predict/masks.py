"""Predicts with small trees, 64 rows at once: a word has a bit for each row that reaches a node.

Every node is visited, but for a few vector operations only, which beats walking each row down a
tree of up to some hundred nodes.
"""

from typing import Any

import numpy as np

from ..runtime.atomics import claim_blocks
from ..runtime.bundle import Array, Bundle, Floats2D, Int64s
from ..runtime.jit import inline, kernel
from ..runtime.simd import (
    at_most,
    int64,
    load,
    low_bits,
    lowest_one,
    splat,
    store,
    unsigned,
    where_set,
)
from ..splits.kinds import COLUMN, goes_right
from .records import Trees

ROWS = 64
_TASK = 4 * ROWS


class Block(Bundle):
    """One thread's room for 64 rows."""

    columns: Floats2D
    totals: Floats2D  # outputs x rows
    gaps: Int64s  # for each column, the rows that miss it
    reach: Int64s  # for each node of a tree, the rows that get there


@inline
def _read_block(rows: Array, totals: Array, block: Block) -> None:
    for row in range(len(rows)):
        for column in range(rows.shape[1]):
            block.columns[column, row] = rows[row, column]
        for output in range(totals.shape[1]):
            block.totals[output, row] = totals[row, output]
    for column in range(rows.shape[1]):
        block.gaps[column] = ~at_most(load(block.columns, column * ROWS, ROWS), splat(np.inf, ROWS))


@inline
def _going_left(trees: Trees, node: Any, rows: Array, reach: int, block: Block) -> int:
    """A bit for each row that passes the node's test. It is right at least for those in `reach`."""
    if node["kind"] == COLUMN:
        column = int64(node["first"])
        left = at_most(load(block.columns, column * ROWS, ROWS), splat(node["threshold"], ROWS))
        return left | block.gaps[unsigned(column)] * node["missing_left"]
    left = waiting = reach
    while waiting:
        row = int64(lowest_one(waiting))
        waiting &= waiting - 1
        left ^= int64(goes_right(node, trees.sums, trees.subsets, rows, row)) << row
    return left


@inline
def _add_tree(trees: Trees, tree: int, rows: Array, block: Block) -> None:
    root = trees.starts[tree]
    block.reach[0] = low_bits(len(rows))
    for number in range(trees.starts[tree + 1] - root):
        node = trees.nodes[unsigned(root + number)]
        reach = block.reach[number]
        if node["left"]:
            left = _going_left(trees, node, rows, reach, block)
            block.reach[unsigned(node["left"])] = reach & left
            block.reach[unsigned(node["left"] + 1)] = reach & ~left
            continue
        start = trees.value_starts[unsigned(root + number)]
        for value in range(start, trees.value_starts[unsigned(root + number + 1)]):
            place = trees.outputs[unsigned(value)] * ROWS
            totals = load(block.totals, place, ROWS)
            added = totals + splat(trees.amounts[unsigned(value)], ROWS)
            store(block.totals, place, where_set(reach, added, totals))


@kernel
def add_trees(
    counter: Array, block: Block, table: Array, trees: Trees, first: int, end: int, totals: Array
) -> None:
    """As `traverse.add_trees`."""
    for start in claim_blocks(counter, len(table), _TASK):
        for top in range(start, min(start + _TASK, len(table)), ROWS):
            rows = table[top : top + ROWS]
            _read_block(rows, totals[top:], block)
            for tree in range(first, end):
                _add_tree(trees, tree, rows, block)
            for row in range(len(rows)):
                for output in range(totals.shape[1]):
                    totals[unsigned(top + row), output] = block.totals[output, row]
