"""Minimal cost-complexity pruning."""

import numpy as np

from fastml._core.types import EPSILON
from fastml._trees.one_tree import OneTree


def prune(tree: OneTree, price: float) -> OneTree:
    """The smallest subtree that minimises its cost plus `price` for each leaf.

    Weakest-link pruning ends at the same subtree; one pass from the leaves up finds it directly.
    """
    best = tree.costs + price
    to_leaves = np.zeros(len(best), np.bool_)
    for level in reversed(range(tree.depth)):
        start, end = tree.level_starts[level : level + 2]
        parents = start + np.flatnonzero(tree.nodes["left"][start:end])
        left = tree.nodes["left"][parents]
        below = best[left] + best[left + 1]
        to_leaves[parents] = best[parents] <= below * (1 + 16 * EPSILON)
        best[parents] = np.minimum(best[parents], below)
    return tree.collapse(to_leaves)
