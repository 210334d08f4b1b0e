"""Minimal cost-complexity pruning."""

import heapq

import numpy as np

from fastml._core.types import EPSILON, Array
from fastml._trees.one_tree import OneTree


def prune(tree: OneTree, alpha: float, scale: float) -> OneTree:
    """The smallest subtree that minimises its mean cost plus `alpha` for each leaf. Its costs are
    in `scale` squared.

    Weakest-link pruning ends at the same subtree; one pass from the leaves up finds it directly.
    """
    if not alpha:
        return tree
    best = tree.costs + alpha * float(tree.weights[0]) / scale / scale
    to_leaves = np.zeros(len(best), np.bool_)
    for level in reversed(range(tree.depth)):
        start, end = tree.level_starts[level : level + 2]
        parents = start + np.flatnonzero(tree.nodes["left"][start:end])
        left = tree.nodes["left"][parents]
        below = best[left] + best[left + 1]
        to_leaves[parents] = best[parents] <= below * (1 + 16 * EPSILON)
        best[parents] = np.minimum(best[parents], below)
    return tree.collapse(to_leaves)


def pruning_path(tree: OneTree, scale: float) -> tuple[Array, Array]:
    """The alphas at which weakest-link pruning cuts a branch, and the mean cost after each, from 0.

    A link is some splits that are cut together, at an alpha of their mean gain. From the leaves up,
    each split takes over the links below it that would outlast it.
    """
    links: dict[int, list[tuple[float, float, int]]] = {}  # heaps of (minus alpha, gain, splits)
    splits = tree.splits[::-1]
    lefts = tree.nodes["left"][splits].tolist()
    for node, left, gain in zip(splits.tolist(), lefts, tree.gains(splits).tolist(), strict=True):
        fewer, below = sorted((links.pop(left, []), links.pop(left + 1, [])), key=len)
        for link in fewer:
            heapq.heappush(below, link)
        count = 1
        while below and -below[0][0] >= gain / count:
            _, more_gain, more_splits = heapq.heappop(below)
            gain += more_gain
            count += more_splits
        heapq.heappush(below, (-gain / count, gain, count))
        links[node] = below
    alphas, gains, _ = np.array([(0, 0, 0), *sorted(links.get(0, []), reverse=True)], float).T
    costs = tree.costs[tree.nodes["left"] == 0].sum() + np.cumsum(gains)
    unit = scale * scale / float(tree.weights[0])
    return np.abs(alphas) * unit, costs * unit
