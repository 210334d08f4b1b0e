"""Evaluates a test whose numbers are 0 and 1. It has only one cut, so sums are enough."""

from typing import Any

import numpy as np

from ..runtime.jit import inline
from ..runtime.scalars import unsigned
from .criteria import SQUARED_ERROR, base_cost, side_cost, term
from .records import Fit, Scratch


@inline
def evaluate_truths(fit: Fit, node: Any, missing_left: bool, scratch: Scratch) -> float:
    """The cost of sending the zeros of `scratch.numbers` left, or infinity if not allowed."""
    targets = fit.targets
    regression = targets.criterion == SQUARED_ERROR
    n_left = start = 0
    left = right = left_terms = right_terms = 0.0
    for run in range(max(node["n_classes"], 1)):  # of one class, or of all the rows
        end = node["size"] if regression else scratch.class_ends[run]
        run_left = run_right = 0.0
        for index in range(start, end):
            i = unsigned(index)
            goes_left = not scratch.numbers[i] > 0 if missing_left else scratch.numbers[i] <= 0
            to_left = scratch.weights[i] * goes_left
            to_right = scratch.weights[i] - to_left
            n_left += goes_left
            run_left += to_left
            run_right += to_right
            if regression:
                left_terms += to_left * scratch.centred[i]
                right_terms += to_right * scratch.centred[i]
        start = end
        left += run_left
        right += run_right
        if not regression:
            left_terms += term(targets, run_left, targets.whole)
            right_terms += term(targets, run_right, targets.whole)
    if min(n_left, node["size"] - n_left) < fit.limits.min_leaf:
        return np.inf
    if min(left, right) < fit.limits.min_weight * node["weight_scale"]:
        return np.inf
    sides = side_cost(targets, left, left_terms) + side_cost(targets, right, right_terms)
    return base_cost(targets, node) + sides
