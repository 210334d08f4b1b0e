"""The criteria. A group of rows has a cost, its weight times its impurity; splits minimise the sum.

A class criterion is a sum of one `term` for each class's weight, so that moving a row changes one
term, and a `class_cost` made from that sum.
"""

from typing import Any

import numpy as np

from .jit import helper, inline
from .records import EPSILON, GINI, SQUARED_ERROR, Array, Limits, Targets, Tree
from .simd import exponent, power_of_two, unsigned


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
def side_cost(targets: Targets, weight: float, terms: float) -> float:
    """What one side adds to a split's cost, over `base_cost`.

    For squared error, `terms` is the weighted sum of the side's centred targets.
    """
    if targets.criterion == SQUARED_ERROR:
        return -terms * (terms / weight) if weight > 0 else 0.0
    return class_cost(targets, weight, terms, targets.whole)


@inline
def base_cost(targets: Targets, node: Any) -> float:
    """The part of a split's cost that does not depend on the split."""
    return node["cost"] if targets.criterion == SQUARED_ERROR else 0.0


@inline
def ceiling(limits: Limits, node: Any) -> float:
    """What a split of the node must cost less than."""
    margin = node["tolerance"] if limits.split_at_zero_gain else -node["tolerance"]
    min_gain = limits.min_gain * node["weight_scale"] * node["target_scale"] * node["target_scale"]
    return min(node["cost"] - min_gain + margin, node["best"] + 2 * node["tolerance"])


@inline
def _choose_units(targets: Targets, rows: Array, summary: Any) -> None:
    """Scale the node by powers of two, which change no digit.

    Its heaviest weight comes near 1 and its largest target near 2**200, so that the square of the
    least difference of targets, times the least weight, is still a float.
    """
    heaviest = rows[0]
    summary["weight_scale"] = summary["target_scale"] = 1.0
    if not targets.tame:
        largest = 0.0
        for row in rows:
            largest = max(largest, abs(targets.values[row]))
            if targets.weights[row] > targets.weights[heaviest]:
                heaviest = row
        if not targets.whole:
            summary["weight_scale"] = power_of_two(-exponent(targets.weights[heaviest]))
        if targets.criterion == SQUARED_ERROR:
            summary["target_scale"] = power_of_two(200 - exponent(largest))
    summary["origin"] = targets.values[heaviest] * summary["target_scale"]


@inline
def weight_of(targets: Targets, node: Any, row: int) -> float:
    """A row's weight, in the node's unit."""
    return 1.0 if targets.unit else targets.weights[row] * node["weight_scale"]


@inline
def target_of(targets: Targets, node: Any, row: int) -> float:
    """A row's target, in the node's unit."""
    return targets.values[row] * node["target_scale"]


@helper
def summarise(targets: Targets, tree: Tree, node: int, start: int, size: int) -> None:
    """Write the summary and the value of a node, which holds `size` rows from `start` on."""
    rows, summary, value = tree.rows[start : start + size], tree.summaries[node], tree.values[node]
    _choose_units(targets, rows, summary)
    weight = total = drift = 0.0
    pure = True
    if targets.criterion == SQUARED_ERROR:
        # Summing from the heaviest row keeps its rounding from drowning far lighter rows.
        for row in rows:
            row_weight = weight_of(targets, summary, row)
            offset = target_of(targets, summary, row) - summary["origin"]
            weight += row_weight
            total += row_weight * offset
            pure &= offset == 0
        mean = summary["origin"] + total / weight
        squares = 0.0
        for row in rows:
            row_weight = weight_of(targets, summary, row)
            centred = target_of(targets, summary, row) - mean
            drift += row_weight * centred
            squares += row_weight * centred * centred
        drift /= weight
        value[0] = (mean + drift) / summary["target_scale"]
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
            weight += class_weight * summary["weight_scale"]
            terms += term(targets, class_weight * summary["weight_scale"], targets.whole)
        mean = value[-1] * summary["weight_scale"] / weight  # of the class numbers, if two
        cost = class_cost(targets, weight, terms, targets.whole)
        scale = weight if targets.criterion == GINI else weight * (1 + abs(np.log2(weight)))

    summary["start"], summary["size"], summary["weight"] = start, len(rows), weight
    summary["mean"], summary["drift"], summary["best"] = mean, drift, np.inf
    # Costs closer than the rounding error of their sums are equal, however they were added up.
    summary["tolerance"] = EPSILON * (16 + len(rows)) * scale
    summary["cost"] = 0.0 if pure else max(cost, summary["tolerance"])
