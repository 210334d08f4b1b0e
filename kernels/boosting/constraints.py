"""Keeps a growing tree monotone in some columns, and its paths within groups of columns.

A split on a monotone feature puts a bound between its sides, which all the nodes below inherit.
"""

from ..runtime.jit import inline
from ..splits.kinds import COLUMN
from .records import BoostingFit, Tree

REFUSED = -1e300  # a score that beats nothing

Side = tuple[float, float]  # a gradient and a hessian


@inline
def may_test(tree: Tree, node: int, feature: int) -> bool:
    """Whether some group holds the feature, with all those above the node."""
    shared = 0
    for word in range(tree.feature_groups.shape[1]):
        shared |= tree.feature_groups[feature, word] & tree.node_groups[node, word]
    return shared != 0 or not tree.feature_groups.shape[1]


@inline
def _value(tree: Tree, node: int, gradient: float, hessian: float) -> float:
    return min(max(-gradient / hessian, tree.bounds[node, 0]), tree.bounds[node, 1])


@inline
def bounded_score(tree: Tree, node: int, gradient: float, hessian: float) -> float:
    """That of some of a node's rows, whose value must stay within its bounds."""
    value = _value(tree, node, gradient, hessian)
    return -value * (2 * gradient + hessian * value)


@inline
def monotone_score(
    fit: BoostingFit, node: int, feature: int, parts_missing: bool, left: Side, right: Side
) -> tuple[float, int, float]:
    """A cut's score, direction and middle."""
    tree = fit.tree
    direction = tree.directions[feature]
    if parts_missing and direction:
        if fit.binning.candidates[feature]["kind"] != COLUMN:  # as inf - inf is missing
            return REFUSED, 0, 0.0
        direction = 0
    left_value = _value(tree, node, left[0], left[1])
    right_value = _value(tree, node, right[0], right[1])
    if direction * (right_value - left_value) < 0:
        return REFUSED, 0, 0.0
    score = bounded_score(tree, node, left[0], left[1]) + bounded_score(
        tree, node, right[0], right[1]
    )
    return score, direction, (left_value + right_value) / 2


@inline
def hand_down(tree: Tree, parent: int, left: int) -> None:
    """Give two new nodes their bounds and groups."""
    split = tree.splits[parent]
    for child in range(left, left + 2):
        tree.bounds[child, 0] = tree.bounds[parent, 0]
        tree.bounds[child, 1] = tree.bounds[parent, 1]
        for word in range(tree.feature_groups.shape[1]):
            own = tree.feature_groups[split["feature"], word]
            tree.node_groups[child, word] = tree.node_groups[parent, word] & own
    if split["direction"]:
        lower = left + (split["direction"] < 0)
        higher = left + (split["direction"] > 0)
        tree.bounds[lower, 1] = split["middle"]
        tree.bounds[higher, 0] = split["middle"]
