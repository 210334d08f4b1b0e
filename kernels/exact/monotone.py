"""Keeps a tree's predictions monotone, as scikit-learn does.

A split on a constrained test must leave its sides' values in order, and within their parent's
bounds. The middle of the two values then bounds each side's subtree, and in the end every value is
clipped to its node's bounds. A split that only parts the missing values from the rest is free.
"""

from typing import Any

import numpy as np

from ..runtime.jit import inline
from .records import Fit, Tree

# 1 if the right side's value must not be below the left's, -1 for the reverse, or 0; and the lowest
# and the highest value that either may have.
Order = tuple[int, float, float]

_ROUNDING = 1e-14  # by which a value may seem to breach an order that it only touches


@inline
def is_constrained(fit: Fit, candidate: int) -> bool:
    """Whether a candidate's sides must be in an order."""
    return len(fit.table.directions) > 0 and fit.table.directions[candidate] != 0


@inline
def order_for(fit: Fit, search: Any, candidate: int) -> Order:
    """What a split of the search's node on that candidate must keep to."""
    if not is_constrained(fit, candidate):
        return 0, -np.inf, np.inf
    bounds = fit.tree.bounds[search["node"]]
    return fit.table.directions[candidate], bounds[0], bounds[1]


@inline
def keeps(order: Order, left: float, right: float) -> bool:
    """Whether two sides' values do."""
    direction, lowest, highest = order
    slack = _ROUNDING * max(abs(left), abs(right))
    is_within = lowest - slack <= min(left, right) and max(left, right) <= highest + slack
    return is_within and direction * (left - right) <= slack


@inline
def _value_of(fit: Fit, number: int) -> float:
    if fit.targets.criterion.has_classes:
        return fit.tree.summaries[number]["mean"]
    return fit.tree.values[number, 0]


@inline
def hand_down(fit: Fit, search: Any, left: int) -> None:
    """Bound the new children of a search's node."""
    bounds = fit.tree.bounds
    lowest, highest = bounds[search["node"], 0], bounds[search["node"], 1]
    bounds[left, 0] = bounds[left + 1, 0] = lowest
    bounds[left, 1] = bounds[left + 1, 1] = highest
    direction = fit.table.directions[search["candidate"]]
    if direction and fit.tree.nodes[search["node"]]["threshold"] < np.inf:
        middle = min(max(_value_of(fit, left) / 2 + _value_of(fit, left + 1) / 2, lowest), highest)
        bounds[left + (direction < 0), 1] = middle
        bounds[left + (direction > 0), 0] = middle


@inline
def clipped(tree: Tree, number: int, output: int, weight: float, has_classes: bool) -> float:
    """One of a node's values, within its bounds. Those of two classes are of the second's share."""
    value = tree.values[number, -1] / weight if has_classes else tree.values[number, 0]
    value = min(max(value, tree.bounds[number, 0]), tree.bounds[number, 1])
    return 1 - value if output < tree.values.shape[1] - 1 else value
