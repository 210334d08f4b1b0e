"""Walks rows down trees of any size.

A few rows move together, a level at a time, so that a row's next node is fetched while the others
move. They are few enough to stay in the level-1 cache, and the tree stays in the level-2 one.
"""

import numpy as np

from ..runtime.atomics import claim_blocks
from ..runtime.bundle import Array, Cells, Counter, Floats2D, Int64s, UInt32s
from ..runtime.jit import helper, inline, kernel
from ..runtime.scalars import int64, low_bits, prefetch, unsigned
from ..splits.kinds import COLUMN, goes_right
from .records import SEVERAL, Steps, Trees

GROUP = 256  # rows that move together
_TO_THE_LEAVES = 2**62  # levels
_SHORT_ROW = 256  # bytes, of which a walk reads most cache lines, so they are fetched ahead
_LEAF = 0  # a step's word


@kernel
def write_steps(trees: Trees, steps: Steps) -> None:
    """Make the steps of some trees."""
    for tree in range(len(trees.starts) - 1):
        for number in range(trees.starts[tree], trees.starts[tree + 1]):
            node = trees.nodes[number]
            step = steps.steps[number]
            offset = trees.starts[tree] + node["left"] - number
            if not node["left"]:
                value = trees.value_starts[number]
                has_one = trees.value_starts[number + 1] == value + 1 and value < SEVERAL
                step["value"] = value if has_one else SEVERAL
                step["word"] = _LEAF
            elif node["kind"] == COLUMN and offset >> steps.offset_bits == 0:
                step["threshold"] = node["threshold"]
                step["word"] = int64(node["first"]) << steps.offset_bits | offset
            else:
                step["threshold"] = np.nan
                step["word"] = 1


@helper
def _full_step(trees: Trees, root: int, index: int, rows: Array, row: int) -> int:
    node = trees.nodes[root + index]
    return node["left"] + goes_right(node, trees.sums, trees.subsets, rows, row)


@inline
def _descend(
    trees: Trees, steps: Steps, root: int, rows: Array, levels: int, indices: Array, moving: Array
) -> None:
    """`moving` holds `index << 32 | row` for the rows that are not yet known to be at a leaf, and
    after a GROUP of those, for the ones that need a full node.

    No store's address depends on a load, which some processors would make the next load wait for.
    """
    own_steps = steps.steps[root:]
    offset_bits = steps.offset_bits
    offset_mask = low_bits(offset_bits)
    n_moving = len(rows)
    for row in range(n_moving):
        moving[row] = int64(indices[row]) << 32 | row
    while n_moving and levels:
        n_kept = n_undecided = 0
        for i in range(n_moving):
            index = moving[i] >> 32
            row = moving[i] & low_bits(32)
            word = int64(own_steps[unsigned(index)]["word"])
            if word == _LEAF:
                indices[unsigned(row)] = index
                prefetch(trees.outputs, int64(own_steps[unsigned(index)]["value"]))
                prefetch(trees.amounts, int64(own_steps[unsigned(index)]["value"]))
                continue
            threshold = own_steps[unsigned(index)]["threshold"]
            value = np.float32(rows[unsigned(row), unsigned(word >> offset_bits)])
            if not (value < threshold) | (value > threshold):
                moving[unsigned(GROUP + n_undecided)] = moving[i]
                n_undecided += 1
                continue
            child = index + (word & offset_mask) + (value > threshold)
            prefetch(own_steps, child)
            moving[unsigned(n_kept)] = child << 32 | row
            n_kept += 1
        for entry in moving[GROUP : GROUP + n_undecided]:  # apart, to leave that loop its registers
            row = entry & low_bits(32)
            child = _full_step(trees, root, entry >> 32, rows, row)
            prefetch(own_steps, child)
            moving[unsigned(n_kept)] = child << 32 | row
            n_kept += 1
        n_moving = n_kept
        levels -= 1
    for entry in moving[:n_moving]:
        indices[entry & low_bits(32)] = entry >> 32


@kernel
def descend(
    counter: Counter,
    moving: Int64s,
    table: Cells,
    trees: Trees,
    steps: Steps,
    root: int,
    levels: int,
    indices: UInt32s,
) -> None:
    """Move each row down one tree from its node in `indices`, by up to `levels`."""
    for start in claim_blocks(counter, len(table), 16 * GROUP):
        for top in range(start, min(start + 16 * GROUP, len(table)), GROUP):
            _descend(trees, steps, root, table[top : top + GROUP], levels, indices[top:], moving)


@inline
def _add_leaf(trees: Trees, steps: Steps, leaf: int, totals: Array, row: int) -> None:
    only = steps.steps[unsigned(leaf)]["value"]
    if only != SEVERAL:
        totals[unsigned(row), unsigned(trees.outputs[only])] += trees.amounts[only]
        return
    for value in range(trees.value_starts[leaf], trees.value_starts[leaf + 1]):
        totals[row, trees.outputs[value]] += trees.amounts[value]


@kernel
def add_trees(
    counter: Counter,
    indices: Int64s,
    moving: Int64s,
    table: Cells,
    trees: Trees,
    steps: Steps,
    roots: Int64s,
    totals: Floats2D,
) -> None:
    """Add the leaves of the trees with those roots to each row's totals, in that order."""
    for start in claim_blocks(counter, len(table), len(indices)):
        block = table[start : start + len(indices)]
        for root in roots:
            for row in range(len(block)):
                indices[row] = 0
            for top in range(0, len(block), GROUP):
                rows = block[top : top + GROUP]
                if rows.shape[1] * rows.itemsize <= _SHORT_ROW:
                    for cell in range(rows.size, 2 * rows.size, 64 // rows.itemsize):
                        prefetch(rows, cell)
                _descend(trees, steps, root, rows, _TO_THE_LEAVES, indices[top:], moving)
            for row in range(len(block)):
                _add_leaf(trees, steps, root + int64(indices[row]), totals, start + row)
