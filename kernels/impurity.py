"""The criteria. A group of rows has a cost, its weight times its impurity; splits minimise the sum.

A class criterion is a sum of one `term` for each class's weight, so that moving a row changes one
term, and a `class_cost` made from that sum.
"""

from typing import Any

import numpy as np

from .jit import helper, inline
from .records import EPSILON, GINI, SQUARED_ERROR, Limits, Targets, Tree
from .simd import unsigned


@inline
def term(targets: Targets, weight: float, whole: bool) -> float:
    """One class's share of the sum. `whole` promises a whole weight up to `targets.max_count`."""
    if targets.criterion == GINI:
        return weight * weight
    if whole:
        return targets.xlogx[unsigned(int(weight))]
    return weight * np.log2(weight) if weight > 0 else 0.0


@inline
def class_cost(targets: Targets, weight: float, terms: float, whole: bool) -> float:
    """The cost of rows of some total weight, given the sum of their classes' terms."""
    if targets.criterion == GINI:
        return weight - terms / weight if weight > 0 else 0.0
    return term(targets, weight, whole) - terms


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
def ceiling(limits: Limits, node: Any) -> float:
    """What a split of the node must cost less than."""
    margin = node["tolerance"] if limits.split_at_zero_gain else -node["tolerance"]
    return min(node["cost"] - limits.min_gain + margin, node["best"] + 2 * node["tolerance"])


@helper
def summarise(targets: Targets, tree: Tree, node: int, start: int, size: int) -> None:
    """Write the summary and the value of a node, which holds `size` rows from `start` on."""
    rows, summary, value = tree.rows[start : start + size], tree.summaries[node], tree.values[node]
    weight = total = drift = 0.0
    pure = True
    if targets.criterion == SQUARED_ERROR:
        for row in rows:
            row_weight = 1.0 if targets.unit else targets.weights[row]
            weight += row_weight
            total += row_weight * targets.values[row]
            pure &= targets.values[row] == targets.values[rows[0]]
        mean = targets.values[rows[0]] if pure else total / weight
        squares = 0.0
        for row in rows:
            row_weight = 1.0 if targets.unit else targets.weights[row]
            centred = targets.values[row] - mean
            drift += row_weight * centred
            squares += row_weight * centred * centred
        drift /= weight
        value[0] = mean + drift
        cost = scale = squares - weight * drift * drift
    else:
        label = targets.labels[rows[0]]
        for row in rows:  # grouped by class
            if targets.labels[row] != label:
                label, total, pure = targets.labels[row], 0.0, False
            total += 1.0 if targets.unit else targets.weights[row]
            value[label] = total
        terms = 0.0
        for class_weight in value:
            weight += class_weight
            terms += term(targets, class_weight, targets.whole)
        mean = value[-1] / weight  # of the class numbers, if there are two
        cost = class_cost(targets, weight, terms, targets.whole)
        scale = weight if targets.criterion == GINI else weight * (1 + abs(np.log2(weight)))

    summary["start"], summary["size"], summary["weight"] = start, len(rows), weight
    summary["mean"], summary["drift"], summary["best"] = mean, drift, np.inf
    # Costs closer than the rounding error of their sums are equal, however they were added up.
    summary["tolerance"] = EPSILON * (16 + len(rows)) * scale
    summary["cost"] = 0.0 if pure else max(cost, summary["tolerance"])
