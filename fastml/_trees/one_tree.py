"""A single fitted tree, which can be read and cut at any depth."""

from dataclasses import dataclass, fields, replace
from functools import cached_property

import numpy as np

from fastml._core.types import EPSILON, Array
from fastml._trees.trees import Trees, Values
from fastml.kernels.predict.structure import level_order


def list_levels(children: Array) -> tuple[Array, Array]:
    """For the tree in which each node's first child, or 0, is `children`: the numbers of its nodes
    in level order, and where each level starts."""
    order = np.empty(len(children), np.int64)
    level_starts = np.empty(len(children) + 1, np.int64)
    n_levels = level_order(children, order, level_starts)
    return order[: level_starts[n_levels]], level_starts[: n_levels + 1].copy()


def in_level_order(nodes: Array, children: Array) -> tuple[Array, Array, Array]:
    """As `list_levels`, with copies of the nodes, numbered anew, in between."""
    kept, level_starts = list_levels(children)
    is_split = children[kept] > 0
    copies = nodes.take(kept)
    copies["left"] = 2 * np.cumsum(is_split) - 1
    copies.view(np.int64).reshape(len(kept), -1)[:] *= is_split[:, None]  # a leaf is all zeros
    return kept, copies, level_starts


@dataclass(frozen=True)
class OneTree(Trees):
    """Its nodes are in level order, so that the tree at any depth is a prefix of them."""

    level_starts: Array  # the first node of each level, then the number of nodes

    @classmethod
    def of(cls, trees: Trees) -> "OneTree":
        """From trees that are known to be one, in level order."""
        level_starts = list_levels(trees.nodes["left"].copy())[1]
        parts = {field.name: getattr(trees, field.name) for field in fields(Trees)}
        return cls(**parts, level_starts=level_starts)

    @classmethod
    def among(cls, trees: Trees, number: int) -> "OneTree":
        """One of an ensemble's trees, with values for all its nodes."""
        tree = trees.part(number, number + 1)
        table = tree.values.table(np.arange(len(tree.nodes)))
        means = np.column_stack([tree.means(amounts) for amounts in table.T])
        return cls.of(replace(tree, values=Values.of(means))).collapse(tree.nodes["left"] == 0)

    @property
    def depth(self) -> int:
        """The number of tests on the longest path."""
        return len(self.level_starts) - 2

    @cached_property
    def predictions(self) -> Array:
        """For each node, each class's share of the weight, or the mean target."""
        return self.values.table(np.arange(len(self.nodes)))

    @cached_property
    def majorities(self) -> Array:
        """Each node's heaviest class; the first of those that tie, to rounding."""
        enough = self.predictions.max(axis=1) - EPSILON * self.sizes
        return np.argmax(self.predictions >= enough[:, None], axis=1)

    def same_as(self, other: "OneTree") -> bool:
        """Whether two trees make the same tests on the same training rows."""
        if not np.array_equal(self.nodes, other.nodes):
            return False
        if not np.array_equal(self.sizes, other.sizes) or self.n_outputs != other.n_outputs:
            return False
        blur = 1e-12 * np.abs(self.predictions).max()
        return np.allclose(self.predictions, other.predictions, rtol=1e-9, atol=blur)

    def collapse(self, to_leaves: Array) -> "OneTree":
        """The tree in which the nodes of a mask are leaves."""
        children = np.where(to_leaves, 0, self.nodes["left"])
        kept, nodes, level_starts = in_level_order(self.nodes, children)
        return OneTree(
            nodes=nodes,
            starts=np.array([0, len(nodes)]),
            values=Values.of(self.values.table(kept)),
            sizes=self.sizes[kept],
            weights=self.weights[kept],
            costs=self.costs[kept],
            subsets=self.subsets,
            sums=self.sums,
            level_starts=level_starts,
        )

    def truncate(self, depth: int) -> "OneTree":
        """The tree as it was at that depth."""
        last_level = self.level_starts[min(depth, self.depth)]
        return self.collapse(np.arange(len(self.nodes)) >= last_level)
