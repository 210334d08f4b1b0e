"""Weighs a comparison, which has only one cut, from sums alone."""

from typing import Any

import numpy as np

from .impurity import base_cost, class_cost, side_cost, term
from .jit import inline
from .records import SQUARED_ERROR, Limits, Scratch, Targets
from .simd import at_most, count_ones, load, unsigned


@inline
def compare_bytes(
    targets: Targets,
    n_channels: int,
    first: int,
    second: int,
    size: int,
    limits: Limits,
    scratch: Scratch,
) -> float:
    """The cost of comparing two columns of the tile, for classes of unweighted rows."""
    tile = scratch.tile
    start = passed = left = 0  # `passed` counts the rows before `start` that go left
    word = at_most(load(tile, first, 64), load(tile, second, 64))
    left_terms = right_terms = 0.0
    for channel in range(n_channels):
        end = scratch.class_ends[channel]
        while end - start >= 64:
            passed += count_ones(word)
            start += 64
            word = at_most(load(tile, first + start, 64), load(tile, second + start, 64))
        count = passed + count_ones(word & ((1 << (end - start)) - 1)) - left
        left += count
        left_terms += term(targets, np.float64(count), True)
        right_terms += term(targets, np.float64(scratch.class_counts[channel] - count), True)
    if min(left, size - left) < max(limits.min_leaf, limits.min_weight):
        return np.inf
    left_cost = class_cost(targets, np.float64(left), left_terms, True)
    return left_cost + class_cost(targets, np.float64(size - left), right_terms, True)


@inline
def compare_values(
    targets: Targets,
    node: Any,
    n_channels: int,
    limits: Limits,
    missing_left: bool,
    scratch: Scratch,
) -> float:
    """The cost of sending the zeros of `scratch.values` left and the ones right."""
    size, regression = node["size"], targets.criterion == SQUARED_ERROR
    n_left = start = 0
    left = right = left_terms = right_terms = 0.0
    for channel in range(1 if regression else n_channels):
        end = size if regression else scratch.class_ends[channel]
        class_left = class_right = 0.0
        for place in range(start, end):
            i = unsigned(place)
            goes_left = not scratch.values[i] > 0 if missing_left else scratch.values[i] <= 0
            weight = scratch.weights[i] * goes_left
            n_left += goes_left
            class_left += weight
            class_right += scratch.weights[i] - weight
            if regression:
                left_terms += weight * scratch.centred[i]
                right_terms += (scratch.weights[i] - weight) * scratch.centred[i]
        start, left, right = end, left + class_left, right + class_right
        if not regression:
            left_terms += term(targets, class_left, targets.whole)
            right_terms += term(targets, class_right, targets.whole)
    min_weight = limits.min_weight * node["weight_scale"]
    if min(n_left, size - n_left) < limits.min_leaf or min(left, right) < min_weight:
        return np.inf
    sides = side_cost(targets, left, left_terms) + side_cost(targets, right, right_terms)
    return base_cost(targets, node) + sides
