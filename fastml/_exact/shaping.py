"""Grows a tree to the size that `max_depth`, `max_leaf_nodes` and `ccp_alpha` ask for."""

import heapq
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastml._core.settings import real_number, whole_number
from fastml._core.types import Array
from fastml._exact.grower import Grower
from fastml._exact.pruning import prune
from fastml._trees.one_tree import OneTree
from fastml.kernels.predict.structure import least_on_path


def _gains(tree: OneTree) -> Array:
    """Of each split; and for a leaf, the most that one could gain."""
    gains = tree.costs.copy()
    gains[tree.splits] = tree.gains(tree.splits)
    return gains


def _hopeless(tree: OneTree, n_splits: int) -> Array:
    """The nodes that best-first growth cannot reach in so many splits, however the tree deepens.

    It takes nodes in the order of the least gain on their paths.
    """
    ranks = _gains(tree)
    least_on_path(tree.nodes, ranks)
    known = np.sort(ranks[tree.splits])
    return ranks < (known[-n_splits] * (1 - 1e-9) if len(known) >= n_splits else 0)


def _best_first(tree: OneTree, n_splits: int) -> OneTree:
    """The part that always splitting the leaf with the most gain would give."""
    gains = _gains(tree)
    lefts = tree.nodes["left"]
    to_leaves = np.ones(len(gains), np.bool_)
    waiting = [(-gains[0], 0)] if lefts[0] else []
    for _ in range(min(n_splits, len(tree.splits))):
        _, node = heapq.heappop(waiting)
        to_leaves[node] = False
        for child in lefts[node], lefts[node] + 1:
            if lefts[child]:
                heapq.heappush(waiting, (-gains[child], child))
    return tree.collapse(to_leaves)


@dataclass(frozen=True)
class Shape:
    """The limits on a tree's size, apart from its depth."""

    max_leaves: int | None
    alpha: float

    @classmethod
    def of(cls, model: Any) -> "Shape":
        """From a model's settings."""
        leaves = model.max_leaf_nodes
        if leaves is not None:
            leaves = whole_number("max_leaf_nodes", leaves, 2)
        return cls(leaves, real_number("ccp_alpha", model.ccp_alpha, 0))

    def grow(self, grower: Grower, max_depth: int | None, scale: float) -> OneTree:
        """The tree before pruning. With a limit on leaves, only the nodes that may matter
        deepen."""
        if self.max_leaves is None:
            grower.grow(max_depth)
            return grower.fitted(scale)
        last = self.max_leaves - 1 if max_depth is None else min(max_depth, self.max_leaves - 1)
        for depth in range(min(last, self.max_leaves.bit_length() - 1), last + 1):
            grower.grow(depth)
            tree = grower.fitted(scale)
            grower.close(_hopeless(tree, self.max_leaves - 1))
            if tree.depth < depth:
                break
        return _best_first(tree, self.max_leaves - 1)

    def pruned(self, tree: OneTree, scale: float) -> OneTree:
        """And after it."""
        return prune(tree, self.alpha, scale)
