"""Predicts with small trees, 64 rows at once: a word has a bit for each row that reaches a node.

Every node is visited, but for a few vector operations only, which beats walking each row down a
tree whose nodes a byte can number.
"""

from typing import Any

import numpy as np

from ..runtime.atomics import claim_blocks
from ..runtime.bundle import Array, Bundle, Bytes, Cells, Counter, Floats, Floats2D, Int64s, UInt32s
from ..runtime.jit import inline, kernel
from ..runtime.scalars import int64, low_bits, lowest_one, unsigned
from ..runtime.simd import at_most, load, splat, store, where_set
from ..splits.kinds import COLUMN, goes_right
from .records import Trees

ROWS = 64
_TASK = 4 * ROWS


class Block(Bundle):
    """One thread's room for 64 rows."""

    columns: Floats2D
    leaves: Bytes  # where each row ends in the tree at hand
    missing: Int64s  # for each column, the rows that miss it
    reach: Int64s  # for each node of a tree, the rows that get there
    outputs: UInt32s  # and, for a leaf, its value
    amounts: Floats


@inline
def read_block(rows: Array, block: Block) -> None:
    """Lay up to 64 rows out by column."""
    for row in range(len(rows)):
        for column in range(rows.shape[1]):
            block.columns[column, row] = rows[row, column]
    for column in range(rows.shape[1]):
        block.missing[column] = ~at_most(
            load(block.columns, column * ROWS, ROWS), splat(np.inf, ROWS)
        )


@inline
def going_left(trees: Trees, node: Any, rows: Array, reach: int, block: Block) -> int:
    """A bit for each row that passes the node's test. It is right at least for those in `reach`."""
    if node["kind"] == COLUMN:
        column = int64(node["first"])
        left = at_most(load(block.columns, column * ROWS, ROWS), splat(node["threshold"], ROWS))
        return left | block.missing[unsigned(column)] * node["missing_left"]
    left = waiting = reach
    while waiting:
        row = int64(lowest_one(waiting))
        waiting &= waiting - 1
        left ^= int64(goes_right(node, trees.sums, trees.subsets, rows, row)) << row
    return left


@inline
def _find_leaves(trees: Trees, tree: int, rows: Array, block: Block) -> None:
    nodes = trees.nodes[trees.starts[tree] : trees.starts[tree + 1]]
    block.reach[0] = low_bits(len(rows))
    leaves = splat(np.uint8(0), ROWS)
    for number in range(len(nodes)):
        node = nodes[number]
        reach = block.reach[number]
        if node["left"]:
            left = going_left(trees, node, rows, reach, block) if reach else 0
            block.reach[unsigned(node["left"])] = reach & left
            block.reach[unsigned(node["left"] + 1)] = reach & ~left
        else:
            leaves = where_set(reach, splat(np.uint8(number), ROWS), leaves)
            value = trees.value_starts[unsigned(trees.starts[tree] + number)]
            has_one = trees.value_starts[unsigned(trees.starts[tree] + number + 1)] > value
            block.outputs[number] = trees.outputs[unsigned(value)] if has_one else 0
            block.amounts[number] = trees.amounts[unsigned(value)] if has_one else 0.0
    store(block.leaves, 0, leaves)


@kernel
def add_trees(
    counter: Counter,
    block: Block,
    table: Cells,
    trees: Trees,
    first: int,
    end: int,
    totals: Floats2D,
) -> None:
    """Add the leaves of trees `first` to `end` to each row's totals, in that order."""
    for start in claim_blocks(counter, len(table), _TASK):
        for top in range(start, min(start + _TASK, len(table)), ROWS):
            rows = table[top : top + ROWS]
            read_block(rows, block)
            for tree in range(first, end):
                _find_leaves(trees, tree, rows, block)
                for row in range(len(rows)):
                    leaf = block.leaves[row]
                    totals[unsigned(top + row), block.outputs[leaf]] += block.amounts[leaf]
