"""Evaluates a single cut, such as that of a test whose numbers are 0 and 1. It needs no sort."""

from typing import Any

import numpy as np

from ..runtime.jit import inline, only_if, part
from ..runtime.scalars import unsigned
from .monotone import Order, keeps
from .records import Fit, Scratch, Summary

Side = tuple[float, float]  # a weight and its terms


@inline
def cost_of_sides(fit: Fit, node: Any, left: Side, right: Side) -> float:
    """Infinity if a side is too light."""
    criterion = fit.targets.criterion
    if min(left[0], right[0]) < fit.limits.min_weight * node["weight_scale"]:
        return np.inf
    left_cost = criterion.side_cost(fit.targets, left[0], left[1])
    right_cost = criterion.side_cost(fit.targets, right[0], right[1])
    return criterion.base_cost(node) + (left_cost + right_cost)


@part
def cost_of_cut(
    fit: Fit, node: Summary, cut: float, missing_left: bool, order: Order, scratch: Scratch
) -> float:
    """For any criterion: the cost of sending `scratch.numbers` up to the cut left, or infinity if
    that is not allowed."""
    criterion = fit.targets.criterion
    min_weight = fit.limits.min_weight * node["weight_scale"]
    cost = criterion.base_cost(node)
    left_value = value = 0.0
    for is_left in (True, False):
        criterion.empty_side(fit.targets, node, scratch)
        size = 0
        weight = terms = 0.0
        for i in range(unsigned(node["size"])):
            number = scratch.numbers[i]
            if (missing_left if np.isnan(number) else number <= cut) == is_left:
                size += 1
                weight += scratch.weights[i]
                terms = criterion.add_row(fit.targets, node, i, weight, terms, scratch)
        if size < fit.limits.min_leaf or weight < min_weight:
            return np.inf
        cost += criterion.side_cost(fit.targets, weight, terms)
        if order[0]:
            left_value, value = value, criterion.side_value(node, weight, terms, scratch)
    return cost if not order[0] or keeps(order, left_value, value) else np.inf


@only_if("has_sums")
@part
def _sum_truths(fit: Fit, node: Summary, missing_left: bool, scratch: Scratch) -> float:
    targets = fit.targets
    n_left = start = 0
    left = right = left_terms = right_terms = 0.0
    for run in range(max(node["n_classes"], 1)):  # of one class, or of all the rows
        end = scratch.class_ends[run] if targets.criterion.has_classes else node["size"]
        run_left = run_right = left_total = right_total = 0.0
        for index in range(start, end):
            i = unsigned(index)
            goes_left = not scratch.numbers[i] > 0 if missing_left else scratch.numbers[i] <= 0
            to_left = scratch.weights[i] * goes_left
            to_right = scratch.weights[i] - to_left
            n_left += goes_left
            run_left += to_left
            run_right += to_right
            left_total += to_left * scratch.centred[i]
            right_total += to_right * scratch.centred[i]
        start = end
        left += run_left
        right += run_right
        left_terms += targets.criterion.term(targets, run_left, left_total, targets.whole)
        right_terms += targets.criterion.term(targets, run_right, right_total, targets.whole)
    if min(n_left, node["size"] - n_left) < fit.limits.min_leaf:
        return np.inf
    return cost_of_sides(fit, node, (left, left_terms), (right, right_terms))


@inline
def evaluate_truths(
    fit: Fit, node: Any, missing_left: bool, order: Order, scratch: Scratch
) -> float:
    """The cost of sending the zeros of `scratch.numbers` left, or infinity if not allowed."""
    if fit.targets.criterion.has_sums and not order[0]:
        return _sum_truths(fit, node, missing_left, scratch)
    return cost_of_cut(fit, node, 0.0, missing_left, order, scratch)
