"""Gini impurity. A group's terms are the sum of its classes' squared weights."""

from typing import Any

import numpy as np

from ...runtime.jit import inline
from ...runtime.scalars import unsigned
from ...runtime.simd import convert, fma, load, maximum, running_sum, splat, store
from ..histogram import LEFT_COST, RIGHT_COST, RIGHT_WEIGHT
from ..records import BIN_STRIDE, Scratch, Targets
from .classes import ClassCriterion

GINI_PER_WEIGHT = 2.0


@inline
def gini_cost(weight: Any, terms: Any, divisor: Any) -> Any:
    """Of numbers or vectors. `divisor` is the weight, or anything but zero for an empty group."""
    return weight - terms / divisor


@inline
def gini_split_cost(left: Any, left_terms: Any, right: Any, right_terms: Any) -> Any:
    """The sum of two sides' `gini_cost`, for vectors, in one division."""
    return left + right - fma(left_terms, right, right_terms * left) / (left * right)


class Gini(ClassCriterion):
    """It needs no logarithm, so vector code can evaluate it."""

    names = ("gini",)
    squared_error_factor = 2.0
    cost_per_weight = GINI_PER_WEIGHT
    has_full_histograms = True

    @staticmethod
    @inline
    def term(targets: Targets, weight: float, total: float, whole: bool) -> float:
        return weight * weight

    @staticmethod
    @inline
    def side_cost(targets: Targets, weight: float, terms: float) -> float:
        return gini_cost(weight, terms, weight) if weight > 0 else 0.0

    @staticmethod
    @inline
    def rounding_scale(node: Any) -> float:
        return node["weight"]

    @staticmethod
    @inline
    def joining_cost(
        targets: Targets, count: int, crowd: float, present: int, weight: float, cost: float
    ) -> float:
        """Each unit adds its squared distance from the group's mean, less as the crowd moves it."""
        return count * (2 * (weight - present) - cost) / (weight + crowd)

    @staticmethod
    @inline
    def rise_in_term(targets: Targets, count: int, more: int) -> float:
        return float(more * (2 * count + more))

    @staticmethod
    @inline
    def costs_less(
        targets: Targets,
        left: float,
        left_terms: float,
        right: float,
        right_terms: float,
        bar: float,
    ) -> bool:
        """With no division."""
        return left_terms * right + right_terms * left > (left + right - bar) * left * right

    @staticmethod
    @inline
    def cost_bins(targets: Targets, node: Any, n_bins: int, scratch: Scratch) -> None:
        """Eight bins at a time."""
        totals = scratch.class_counts
        one = splat(1.0, 8)
        for slot in range(0, n_bins, 8):
            left_terms = right_terms = right = splat(0.0, 8)
            for index in range(node["n_classes"]):
                at = index * BIN_STRIDE + slot
                before = splat(scratch.running[unsigned(at)], 8)
                counts = before + running_sum(load(scratch.class_bins, at, 8))
                store(scratch.class_bins, at, splat(np.int32(0), 8))
                store(scratch.running, at + 1, counts)
                on_right = convert(counts, np.float64)
                on_left = splat(np.float64(totals[index]), 8) - on_right
                right = right + on_right
                left_terms = fma(on_left, on_left, left_terms)
                right_terms = fma(on_right, on_right, right_terms)
            left = splat(np.float64(totals[node["n_classes"]]), 8) - right
            store(scratch.sides, LEFT_COST + slot, gini_cost(left, left_terms, maximum(left, one)))
            store(
                scratch.sides, RIGHT_COST + slot, gini_cost(right, right_terms, maximum(right, one))
            )
            store(scratch.sides, RIGHT_WEIGHT + slot, right)
