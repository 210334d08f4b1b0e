"""A fitted tree, as arrays."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fastml import _threads
from fastml.kernels import frontier, traverse
from fastml.kernels.records import EPSILON, Array, Windows

_BLOCK_BYTES = 2**21  # of rows that go down a tree together: they stay in the cache


def block_height(table: Array, threads: int) -> int:
    """The rows to a prediction task. More of them make better use of a tree once it is cached."""
    return max(
        16,
        min(
            _BLOCK_BYTES // (table.itemsize * table.shape[1]), -(-len(table) // max(4 * threads, 1))
        ),
    )


def in_level_order(nodes: Array, children: Array) -> tuple[Array, Array, Array]:
    """The tree in which each node's first child, or 0, is `children`.

    Returns the numbers of its nodes, copies of them numbered anew, and where each level starts.
    """
    order, level_starts = np.empty((2, len(nodes) + 1), np.int64)
    level_starts = level_starts[: 1 + frontier.level_order(children, order, level_starts)].copy()
    kept = order[: level_starts[-1]]
    tests, inner = nodes.take(kept), children[kept] > 0
    tests["left"] = 2 * np.cumsum(inner) - 1
    tests.view(np.int64).reshape(len(kept), -1)[:] *= inner[:, None]  # a leaf is all zeros
    return kept, tests, level_starts


@dataclass(frozen=True)
class Nodes:
    """Nodes in level order, so that the tree at any depth is a prefix of these arrays."""

    tests: Array  # NODE
    values: Array  # nodes x classes, the weight of each; or nodes x 1, the prediction
    sizes: Array  # training rows
    weights: Array
    costs: Array  # weight times impurity
    subsets: Array  # the bits of the category tests
    windows: Windows
    level_starts: Array  # the first node of each level, then the number of nodes

    @property
    def depth(self) -> int:
        """The number of tests on the longest path."""
        return len(self.level_starts) - 2

    @cached_property
    def splits(self) -> Array:
        """The nodes that have children."""
        return np.flatnonzero(self.tests["left"])

    @cached_property
    def majorities(self) -> Array:
        """Each node's heaviest class; the first of those that tie, to rounding."""
        rounding = EPSILON * self.sizes * self.weights
        return np.argmax(self.values >= (self.values.max(axis=1) - rounding)[:, None], axis=1)

    def same_as(self, other: "Nodes") -> bool:
        """Whether two trees make the same tests on the same training rows."""
        return (
            np.array_equal(self.tests, other.tests)
            and self.values.shape == other.values.shape
            and np.array_equal(self.sizes, other.sizes)
            and np.allclose(self.values, other.values, rtol=1e-9, atol=0)
        )

    @property
    def gains(self) -> Array:
        """The cost that each node's split saves."""
        left, gains = self.tests["left"][self.splits], np.zeros(len(self.tests))
        gains[self.splits] = self.costs[self.splits] - self.costs[left] - self.costs[left + 1]
        return np.maximum(gains, 0)

    def descend(self, table: Array, places: Array, levels: int, threads: int) -> None:
        """Move each row of the table down from its node in `places`, by up to `levels`."""
        arguments = table, self.tests, self.windows, self.subsets, levels, places

        def job(counter: Array, _: int) -> None:
            traverse.descend(counter, np.empty(block_height(table, threads), np.uint32), *arguments)

        _threads.share(job, threads, 5 * len(table) * min(levels, 20))

    def collapse(self, to_leaves: Array) -> "Nodes":
        """The tree in which the nodes of a mask are leaves."""
        kept, tests, level_starts = in_level_order(
            self.tests, np.where(to_leaves, 0, self.tests["left"])
        )
        figures = (self.values[kept], self.sizes[kept], self.weights[kept], self.costs[kept])
        return Nodes(tests, *figures, self.subsets, self.windows, level_starts)

    def truncate(self, depth: int) -> "Nodes":
        """The tree as it was at that depth."""
        return self.collapse(
            np.arange(len(self.tests)) >= self.level_starts[min(depth, self.depth)]
        )
