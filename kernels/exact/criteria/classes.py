"""What the criteria share whose terms are a sum over the classes."""

from typing import Any

import numpy as np

from ...runtime.bundle import Array
from ...runtime.jit import helper, inline
from ...runtime.scalars import unsigned
from ...runtime.simd import load_part, splat, store, total, truncate
from ..histogram import LEFT_COST, RIGHT_COST, RIGHT_WEIGHT, count_classes
from ..records import BIN_STRIDE, Fit, Scratch, Targets, span_of
from ..summary import count_scale
from .base import Criterion


@inline
def _end_of_class(labels: Array, start: int) -> int:
    """Where the run of the class at `start` ends, by bisection."""
    label = labels[unsigned(start)]
    count = len(labels) - start
    while count > 1:
        half = count >> 1
        start += half * (labels[unsigned(start + half)] == label)
        count -= half
    return start + 1


@inline
def _add_up(weights: Array, start: int, end: int) -> float:
    sums = splat(0.0, 8)
    for i in range(start, end, 8):
        sums = sums + load_part(weights, i, 8, end - i)
    return total(sums)


class ClassCriterion(Criterion):
    """A subclass gives the `term` of a class's weight, and the `side_cost` of their sum."""

    has_classes = True
    has_sums = True
    count_bins = staticmethod(count_classes)

    @staticmethod
    @inline
    def sum_up(fit: Fit, node: Any, value: Array, scratch: Scratch) -> bool:
        """Its value is the weight of each class."""
        targets = fit.targets
        labels = fit.tree.targets[span_of(node)]
        weights = fit.tree.weights[span_of(node)]
        start = n_classes = 0
        while start < len(labels):
            end = _end_of_class(labels, start)
            label = unsigned(int(labels[start]))
            value[label] = end - start if targets.unit else _add_up(weights, start, end)
            n_classes += 1
            start = end
        weight = terms = 0.0
        for class_weight in value:
            weight += class_weight * node["weight_scale"]
            terms += targets.criterion.term(
                targets, class_weight * node["weight_scale"], 0.0, targets.whole
            )
        node["n_classes"] = n_classes
        node["weight"] = weight
        node["mean"] = value[-1] * node["weight_scale"] / weight  # of the class numbers, if two
        node["cost"] = targets.criterion.side_cost(targets, weight, terms)
        return n_classes == 1

    @staticmethod
    @inline
    def lay_out(fit: Fit, node: Any, scratch: Scratch) -> None:
        labels = fit.tree.targets[span_of(node)]
        weights = fit.tree.weights[span_of(node)]
        scale = count_scale(fit.targets, node)
        weight_scale = node["weight_scale"]
        start = all_counts = 0
        for index in range(node["n_classes"]):
            end = _end_of_class(labels, start)
            centred = labels[start] - node["mean"]
            counts = splat(np.int32(0), 8)
            for i in range(start, end, 8):  # the next class overwrites any lanes past the end
                block = load_part(weights, i, 8, end - i) * splat(weight_scale, 8)
                units = truncate(block * splat(scale, 8))
                store(scratch.weights, i, block)
                store(scratch.counts, i, units)
                store(scratch.centred, i, splat(centred, 8))
                store(scratch.class_indices, i, splat(np.int32(index), 8))
                counts = counts + units
            scratch.classes[index] = labels[start]
            scratch.class_counts[index] = total(counts)
            scratch.class_ends[index] = end
            all_counts += total(counts)
            start = end
        scratch.class_counts[node["n_classes"]] = all_counts

    @staticmethod
    @inline
    def empty_side(targets: Targets, node: Any, scratch: Scratch) -> None:
        for index in range(node["n_classes"]):
            scratch.class_weights[index] = 0.0

    @staticmethod
    @inline
    def add_row(
        targets: Targets, node: Any, index: int, weight: float, terms: float, scratch: Scratch
    ) -> float:
        own_class = unsigned(scratch.class_indices[index])
        before = scratch.class_weights[own_class]
        after = before + scratch.weights[index]
        scratch.class_weights[own_class] = after
        term = targets.criterion.term
        rise = term(targets, after, 0.0, targets.whole) - term(targets, before, 0.0, targets.whole)
        return terms + rise

    @staticmethod
    @inline
    def side_value(node: Any, weight: float, terms: float, scratch: Scratch) -> float:
        return scratch.class_weights[1] / weight

    @staticmethod
    @inline
    def base_cost(node: Any) -> float:
        return 0.0

    @staticmethod
    @helper
    def bound_bin(targets: Targets, node: Any, slot: int, scratch: Scratch) -> float:
        sides = scratch.sides
        left_cost = sides[LEFT_COST + slot]
        right_cost = sides[RIGHT_COST + slot - 1]
        cost = left_cost + right_cost
        right = sides[RIGHT_WEIGHT + slot - 1]
        inside = sides[RIGHT_WEIGHT + slot] - right
        left = scratch.class_counts[node["n_classes"]] - right - inside
        if left == 0 or right == 0:
            return cost
        for index in range(node["n_classes"]):
            on_right = scratch.running[unsigned(index * BIN_STRIDE + slot)]
            count = scratch.running[unsigned(index * BIN_STRIDE + slot + 1)] - on_right
            on_left = scratch.class_counts[index] - on_right - count
            cost += min(
                targets.criterion.joining_cost(targets, count, inside, on_left, left, left_cost),
                targets.criterion.joining_cost(targets, count, inside, on_right, right, right_cost),
            )
        return cost

    @staticmethod
    @inline
    def joining_cost(
        targets: Targets, count: int, crowd: float, present: int, weight: float, cost: float
    ) -> float:
        """The least that `count` units of one class add to a group's cost, when they join it among
        up to `crowd` units in all. The group has a whole `weight`, of which `present` is of that
        class. A higher bound than 0 tightens screening."""
        return 0.0
