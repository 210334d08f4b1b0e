"""Sends rows down fitted trees, by the kernel that suits their number and size."""

from typing import Any

import numpy as np
from scipy.sparse import csr_matrix

from fastml._core import threads
from fastml._core.types import Array
from fastml._data.sparse import Sparse
from fastml._trees.trees import Trees
from fastml.kernels.predict import masks, traverse
from fastml.kernels.runtime.bundle import aligned

_BLOCK_BYTES = 2**22  # of rows that go through one tree after another: they stay in the cache


def _block_height(table: Array, n_threads: int) -> int:
    """The rows to a task. More of them make better use of a tree once it is cached."""
    cached = _BLOCK_BYTES // (table.itemsize * table.shape[1])
    fair_share = -(-len(table) // max(2 * n_threads, 1))
    return max(16, min(cached, fair_share))


def descend(
    tree: Trees, table: Array, indices: Array, levels: int, n_threads: int, root: int = 0
) -> None:
    """Move each row of the table down from its node in `indices`, by up to `levels`."""
    steps = tree.steps

    def job(counter: Array, _: int) -> None:
        moving = np.empty(2 * traverse.GROUP, np.int64)
        traverse.descend(counter, moving, table, tree.for_kernels, steps, root, levels, indices)

    threads.share(job, n_threads, 5 * len(table) * min(levels, 20))


def find_leaves(trees: Trees, table: Array | Sparse, n_threads: int) -> Array:
    """Rows x trees: each leaf's number, counted from its root."""
    if isinstance(table, Sparse):
        return np.vstack([find_leaves(trees, block, n_threads) for _, block in table.blocks()])
    leaves = np.zeros((len(trees), len(table)), np.uint32)
    for root, indices in zip(trees.starts.tolist(), leaves, strict=False):
        descend(trees, table, indices, len(trees.nodes), n_threads, root)
    return leaves.T.astype(np.intp, order="C")


def paths_to(trees: Trees, leaves: Array) -> Any:
    """A sparse matrix of rows x nodes, which marks the nodes on the way to each row's leaves."""
    parents = trees.parents
    rows = [np.repeat(np.arange(len(leaves)), len(trees))]
    nodes = [(leaves + trees.starts[:-1]).ravel()]
    while len(nodes[-1]):
        above = parents[nodes[-1]]
        rows.append(rows[-1][above >= 0])
        nodes.append(above[above >= 0])
    cells = np.concatenate(rows), np.concatenate(nodes)
    return csr_matrix((np.ones(len(cells[0]), np.intp), cells), (len(leaves), len(parents)))


def new_block(width: int) -> masks.Block:
    """One thread's room for 64 rows of so many columns."""
    return masks.Block(
        columns=aligned(width * masks.ROWS, float).reshape(-1, masks.ROWS),
        leaves=np.empty(masks.ROWS, np.uint8),
        missing=np.empty(width, np.int64),
        reach=np.empty(256, np.int64),
        outputs=np.empty(256, np.uint32),
        amounts=np.empty(256),
    )


def add_trees(
    trees: Trees,
    table: Array | Sparse,
    totals: Array,
    n_threads: int,
    first: int = 0,
    end: int | None = None,
) -> Array:
    """Add what the trees from `first` to `end` give each row to `totals`, and return that."""
    if isinstance(table, Sparse):
        for rows, block in table.blocks():
            add_trees(trees, block, totals[rows], n_threads, first, end)
        return totals
    end = len(trees) if end is None else end
    width = table.shape[1]
    for_kernels = trees.for_kernels

    def walk(counter: Array, _: int) -> None:
        indices = np.empty(_block_height(table, n_threads), np.int64)
        moving = np.empty(2 * traverse.GROUP, np.int64)
        starts = trees.starts[first:end]
        traverse.add_trees(counter, indices, moving, table, for_kernels, steps, starts, totals)

    def mask(counter: Array, _: int) -> None:
        masks.add_trees(counter, new_block(width), table, for_kernels, first, end, totals)

    # Masks need each block's columns side by side, which only enough rows and trees repay.
    repays = len(table) >= masks.ROWS and width <= 10 * (end - first)
    if repays and trees.are_small:
        job = mask
    else:
        job = walk
        steps = trees.steps
    threads.share(job, n_threads, 10 * len(table) * (end - first))
    return totals
