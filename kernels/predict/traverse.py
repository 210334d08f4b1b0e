"""Walks rows down trees of any size, a block of rows and a level at a time."""

from ..runtime.atomics import claim_blocks
from ..runtime.bundle import Array
from ..runtime.jit import inline, kernel
from ..runtime.simd import int64, prefetch, unsigned
from ..splits.kinds import goes_right
from .records import Trees

_TO_THE_LEAVES = 2**62  # levels


@inline
def _descend(
    trees: Trees, root: int, table: Array, levels: int, places: Array, moving: Array
) -> None:
    """Move all the rows a level at a time, so that a row's next node is fetched while others move.

    `moving` lists the rows that are not yet known to be at a leaf.
    """
    nodes = trees.nodes[root:]
    n_moving = len(table)
    for row in range(n_moving):
        moving[row] = row
    while n_moving and levels:
        n_kept = 0
        for row in moving[:n_moving]:
            node = nodes[places[row]]
            if node["left"]:
                child = node["left"] + goes_right(node, trees.sums, trees.subsets, table, row)
                prefetch(nodes, child)
                places[row] = child
                moving[unsigned(n_kept)] = row
                n_kept += 1
        n_moving = n_kept
        levels -= 1


@kernel
def descend(
    counter: Array, moving: Array, table: Array, trees: Trees, levels: int, places: Array
) -> None:
    """Move each row down from its node of the first tree in `places`, by up to `levels`."""
    for top in claim_blocks(counter, len(table), len(moving)):
        _descend(trees, 0, table[top : top + len(moving)], levels, places[top:], moving)


@kernel
def add_trees(
    counter: Array, scratch: Array, table: Array, trees: Trees, first: int, end: int, totals: Array
) -> None:
    """Add the leaves of trees `first` to `end` to each row's totals, in that order."""
    places = scratch[0]
    moving = scratch[1]
    for top in claim_blocks(counter, len(table), len(moving)):
        block = table[top : top + len(moving)]
        for root in trees.starts[first:end]:
            for row in range(len(block)):
                places[row] = 0
            _descend(trees, root, block, _TO_THE_LEAVES, places, moving)
            for row in range(len(block)):
                leaf = root + int64(places[row])
                start, stop = (
                    trees.value_starts[unsigned(leaf)],
                    trees.value_starts[unsigned(leaf + 1)],
                )
                for value in range(start, stop):
                    output = unsigned(trees.outputs[unsigned(value)])
                    totals[unsigned(top + row), output] += trees.amounts[unsigned(value)]
