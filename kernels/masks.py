"""Predicts with small trees, 64 rows at once: a word has a bit for each row that reaches a node.

Every node is visited, but for a few vector operations only, which beats walking each row down a
tree of up to some hundred nodes.
"""

import numpy as np

from .atomics import claim
from .jit import kernel
from .records import COLUMN, Array, Windows
from .simd import at_most, int64, load, lowest_one, splat, store, unsigned, where_set
from .traverse import Trees, goes_right

ROWS = 64
_TASK = 4 * ROWS


@kernel
def add_trees(
    counter: Array,
    columns: Array,
    words: Array,
    table: Array,
    trees: Trees,
    windows: Windows,
    first: int,
    end: int,
    outputs: Array,
) -> None:
    """As `traverse.add_trees`, for trees with no mixtures.

    `columns` is room for a block's columns and then its outputs. `words` is room for each column's
    word of rows that are not gaps, and then for each node of a tree.
    """
    width, n_outputs = table.shape[1], outputs.shape[1]
    reach = words[width:]
    while True:
        start = claim(counter) * _TASK
        if start >= len(table):
            return
        for top in range(start, min(start + _TASK, len(table)), ROWS):
            size = min(ROWS, len(table) - top)
            for row in range(size):
                for column in range(width):
                    columns[column, row] = table[unsigned(top + row), column]
                for output in range(n_outputs):
                    columns[unsigned(width + output), row] = outputs[unsigned(top + row), output]
            for column in range(width):
                words[column] = at_most(load(columns, column * ROWS, ROWS), splat(np.inf, ROWS))
            for tree in range(first, end):
                nodes = trees.nodes[trees.starts[tree] : trees.starts[tree + 1]]
                reach[0] = (1 << size - 1 << 1) - 1
                for number in range(len(nodes)):
                    node, rows = nodes[number], reach[number]
                    column, value = int64(node["first"]), splat(node["threshold"], ROWS)
                    if not node["left"]:
                        sums = load(columns, (width + column) * ROWS, ROWS)
                        store(columns, (width + column) * ROWS, where_set(rows, sums + value, sums))
                        continue
                    if node["kind"] == COLUMN:
                        left = at_most(load(columns, column * ROWS, ROWS), value)
                        left |= ~words[unsigned(column)] * node["missing_left"]
                    else:
                        left, waiting = rows, rows
                        while waiting:
                            row = int64(lowest_one(waiting))
                            waiting &= waiting - 1
                            right = goes_right(
                                node, table, unsigned(top + row), windows, trees.subsets
                            )
                            left ^= int64(right) << row
                    reach[unsigned(node["left"])] = rows & left
                    reach[unsigned(node["left"] + 1)] = rows & ~left
            for row in range(size):
                for output in range(n_outputs):
                    outputs[unsigned(top + row), output] = columns[unsigned(width + output), row]
