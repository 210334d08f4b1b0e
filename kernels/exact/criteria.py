"""What is summed over a group of rows, and the cost that those sums give it.

A group's cost is its weight times its impurity, and a split minimises the sum of its sides' costs.
Every criterion needs only a group's weight and one more sum, its `terms`:

- For classes, the sum of one `term` of each class's weight.
- For squared error, the weighted sum of the targets, centred on the node's mean.

The files that scan cuts keep those two sums, and come here for their cost.
"""

from typing import Any

import numpy as np

from ..runtime.bundle import Array
from ..runtime.jit import inline
from ..runtime.scalars import unsigned
from ..runtime.simd import fma
from .records import INDEX_MASK, Limits, Scratch, Targets

GINI, ENTROPY, SQUARED_ERROR = range(3)

GINI_PER_WEIGHT = 2.0  # a row adds less than this, times its weight, to any group's cost


@inline
def explained(weight: float, total: float) -> float:
    """Squared error: how much of their sum of squares the mean of some targets accounts for."""
    return total * (total / weight) if weight > 0 else 0.0


@inline
def surplus(total: Any, left: Any, right: Any, needed: Any) -> Any:
    """Above zero if sides whose totals are `total` and its negative explain more than `needed`
    times their whole weight. It needs no division, and takes vectors too."""
    return total * total - needed * left * right


@inline
def gini_cost(weight: Any, terms: Any, divisor: Any) -> Any:
    """Of numbers or vectors. `divisor` is the weight, or anything but zero for an empty group."""
    return weight - terms / divisor


@inline
def gini_split_cost(left: Any, left_terms: Any, right: Any, right_terms: Any) -> Any:
    """The sum of two sides' `gini_cost`, for vectors, in one division."""
    return left + right - fma(left_terms, right, right_terms * left) / (left * right)


@inline
def term(targets: Targets, weight: float, whole: bool) -> float:
    """One class's share of `terms`. `whole` promises a whole weight up to `targets.max_count`."""
    if targets.criterion == GINI:
        return weight * weight
    if whole:
        return targets.xlogx[unsigned(int(weight))]
    return weight * np.log2(weight) if weight > 0 else 0.0


@inline
def class_cost(targets: Targets, weight: float, terms: float, whole: bool) -> float:
    """The cost of a group of classes."""
    if targets.criterion == GINI:
        return gini_cost(weight, terms, weight) if weight > 0 else 0.0
    return term(targets, weight, whole) - terms


@inline
def side_cost(targets: Targets, weight: float, terms: float) -> float:
    """What one side adds to a split's `base_cost`."""
    if targets.criterion == SQUARED_ERROR:
        return -explained(weight, terms)
    return class_cost(targets, weight, terms, targets.whole)


@inline
def base_cost(targets: Targets, node: Any) -> float:
    """The part of a split's cost that is the same for all the node's splits."""
    return node["cost"] if targets.criterion == SQUARED_ERROR else 0.0


@inline
def add_row(targets: Targets, entry: int, scratch: Scratch) -> tuple[float, float]:
    """Add a row to the side in `scratch.class_weights`. Returns the rise in weight and in terms."""
    index = unsigned(entry & INDEX_MASK)
    weight = scratch.weights[index]
    if targets.criterion == SQUARED_ERROR:
        return weight, weight * scratch.centred[index]
    own_class = unsigned(scratch.class_indices[index])
    before = scratch.class_weights[own_class]
    after = before + weight
    scratch.class_weights[own_class] = after
    return weight, term(targets, after, targets.whole) - term(targets, before, targets.whole)


@inline
def squared_error_factor(targets: Targets) -> float:
    """The criterion as a multiple of the squared error of `scratch.centred`, or 0 if it is none."""
    if targets.criterion == SQUARED_ERROR:
        return 1.0
    return 2.0 if targets.criterion == GINI and targets.n_classes == 2 else 0.0


@inline
def joining_cost(
    targets: Targets, count: int, crowd: float, present: int, weight: float, cost: float
) -> float:
    """The least that `count` units of one class add to a group's cost, when they join it among up
    to `crowd` units in all. The group has a whole `weight`, of which `present` is of that class."""
    if targets.criterion == GINI:
        # Each unit adds its squared distance from the group's mean, less as the crowd moves it.
        return count * (2 * (weight - present) - cost) / (weight + crowd)
    grown = term(targets, weight + count, True) - term(targets, present + count, True)
    return grown - term(targets, weight, True) + term(targets, present, True)


@inline
def most_saved(targets: Targets, indices: Array, scratch: Scratch) -> float:
    """The most that a split's cost can fall when some of the node's rows change sides."""
    if targets.criterion != GINI:
        return np.inf
    weight = 0.0
    for index in indices:
        weight += scratch.weights[index]
    return GINI_PER_WEIGHT * weight


@inline
def rounding_scale(targets: Targets, weight: float, cost: float) -> float:
    """The size of the sums behind a node's costs, which their rounding error follows."""
    if targets.criterion == SQUARED_ERROR:
        return cost
    if targets.criterion == GINI:
        return weight
    return weight * (1 + abs(np.log2(weight)))


@inline
def highest_cost(limits: Limits, node: Any) -> float:
    """What any split of the node must cost less than."""
    margin = node["tolerance"] if limits.split_at_zero_gain else -node["tolerance"]
    min_gain = limits.min_gain * node["weight_scale"] * node["target_scale"] * node["target_scale"]
    return min(node["cost"] - min_gain + margin, node["known_cost"] + 2 * node["tolerance"])
