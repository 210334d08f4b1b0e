"""Minimal cost-complexity pruning."""

import numpy as np

from fastml.kernels.records import EPSILON
from fastml.tree._nodes import Nodes


def prune(nodes: Nodes, price: float) -> Nodes:
    """The smallest subtree that minimises its cost plus `price` for each leaf.

    Weakest-link pruning ends at the same subtree; one pass from the leaves up finds it directly.
    """
    best = nodes.costs + price
    to_leaves = np.zeros(len(best), np.bool_)
    for level in reversed(range(nodes.depth)):
        start, end = nodes.level_starts[level : level + 2]
        parents = start + np.flatnonzero(nodes.tests["left"][start:end])
        left = nodes.tests["left"][parents]
        below = best[left] + best[left + 1]
        to_leaves[parents] = best[parents] <= below * (1 + 16 * EPSILON)
        best[parents] = np.minimum(best[parents], below)
    return nodes.collapse(to_leaves)
