"""Squared error. A group's terms are the weighted sum of its targets, less the node's mean."""

from typing import Any

from ...runtime.bundle import EPSILON, Array
from ...runtime.jit import inline
from ...runtime.simd import splat, store
from ..histogram import (
    LEFT_COST,
    RIGHT_ABSOLUTE,
    RIGHT_COST,
    RIGHT_TOTAL,
    RIGHT_WEIGHT,
    count_moments,
)
from ..records import MOMENTS, Fit, Scratch, Targets, span_of
from .base import Criterion


@inline
def explained(weight: float, total: float) -> float:
    """How much of their sum of squares the mean of some targets accounts for."""
    return total * (total / weight) if weight > 0 else 0.0


class SquaredError(Criterion):
    """A split costs what the node does, less what its sides' means explain."""

    names = "squared_error", "friedman_mse"
    has_classes = False
    has_sums = True
    squared_error_factor = 1.0
    count_bins = staticmethod(count_moments)

    @staticmethod
    @inline
    def sum_up(fit: Fit, node: Any, value: Array, scratch: Scratch) -> bool:
        """Its value is the mean."""
        targets = fit.tree.targets[span_of(node)]
        weights = fit.tree.weights[span_of(node)]
        weight = total = 0.0
        pure = True
        # From the heaviest row's target, lest its rounding drown far lighter rows.
        for i in range(len(targets)):
            offset = targets[i] * node["target_scale"] - node["origin"]
            weight += weights[i] * node["weight_scale"]
            total += weights[i] * node["weight_scale"] * offset
            pure &= offset == 0
        mean = node["origin"] + total / weight
        left_over = squares = 0.0
        for i in range(len(targets)):
            centred = targets[i] * node["target_scale"] - mean
            left_over += weights[i] * node["weight_scale"] * centred
            squares += weights[i] * node["weight_scale"] * centred * centred
        node["n_classes"] = 0
        node["weight"] = weight
        node["mean"] = mean
        node["drift"] = left_over / weight
        node["cost"] = squares - explained(weight, left_over)
        value[0] = (mean + node["drift"]) / node["target_scale"]
        return pure

    @staticmethod
    @inline
    def rounding_scale(node: Any) -> float:
        return node["cost"]

    @staticmethod
    @inline
    def lay_out(fit: Fit, node: Any, scratch: Scratch) -> None:
        targets = fit.tree.targets[span_of(node)]
        weights = fit.tree.weights[span_of(node)]
        for i in range(len(targets)):
            scratch.weights[i] = weights[i] * node["weight_scale"]
            scratch.centred[i] = targets[i] * node["target_scale"] - node["mean"] - node["drift"]
        if len(fit.tree.lists) < len(fit.table.candidates):  # only histograms need them
            for i in range(len(targets)):
                weighted = scratch.weights[i] * scratch.centred[i]
                scratch.moments[MOMENTS * i] = scratch.weights[i]
                scratch.moments[MOMENTS * i + 1] = weighted
                scratch.moments[MOMENTS * i + 2] = weighted * scratch.centred[i]
                scratch.moments[MOMENTS * i + 3] = abs(weighted)

    @staticmethod
    @inline
    def empty_side(targets: Targets, node: Any, scratch: Scratch) -> None:
        """A side is nothing but its weight and its terms."""

    @staticmethod
    @inline
    def add_row(
        targets: Targets, node: Any, index: int, weight: float, terms: float, scratch: Scratch
    ) -> float:
        return terms + scratch.weights[index] * scratch.centred[index]

    @staticmethod
    @inline
    def side_value(node: Any, weight: float, terms: float, scratch: Scratch) -> float:
        return (node["mean"] + (node["drift"] + terms / weight)) / node["target_scale"]

    @staticmethod
    @inline
    def side_cost(targets: Targets, weight: float, terms: float) -> float:
        return -explained(weight, terms)

    @staticmethod
    @inline
    def base_cost(node: Any) -> float:
        return node["cost"]

    @staticmethod
    @inline
    def term(targets: Targets, weight: float, total: float, whole: bool) -> float:
        return total

    @staticmethod
    @inline
    def cost_bins(targets: Targets, node: Any, n_bins: int, scratch: Scratch) -> None:
        moments = scratch.moment_bins
        sides = scratch.sides
        # The left side's weight comes from a subtraction. Taking it at the least that rounding
        # allows keeps its cost a lower bound, however light it is.
        doubt = 0.0 if targets.whole else EPSILON * (16 + node["size"]) * node["weight"]
        right = total = squares = absolute = 0.0
        for slot in range(n_bins):
            right += moments[MOMENTS * slot]
            total += moments[MOMENTS * slot + 1]
            squares += moments[MOMENTS * slot + 2]
            absolute += moments[MOMENTS * slot + 3]
            store(moments, MOMENTS * slot, splat(0.0, MOMENTS))
            left = node["weight"] - right - doubt
            left_cost = node["cost"] - squares - explained(left, total)
            sides[LEFT_COST + slot] = left_cost if left > 0 else 0.0
            sides[RIGHT_COST + slot] = squares - explained(right, total)
            sides[RIGHT_WEIGHT + slot] = right
            sides[RIGHT_TOTAL + slot] = total
            sides[RIGHT_ABSOLUTE + slot] = absolute

    @staticmethod
    @inline
    def bound_bin(targets: Targets, node: Any, slot: int, scratch: Scratch) -> float:
        """The right side's total strays furthest if it takes just the bin's rows of one sign."""
        sides = scratch.sides
        whole = node["weight"]
        least, most = sides[RIGHT_WEIGHT + slot - 1], sides[RIGHT_WEIGHT + slot]
        product = min(least * (whole - least), most * (whole - most))
        if not targets.whole or product == 0:
            return 0.0
        middle = (sides[RIGHT_TOTAL + slot - 1] + sides[RIGHT_TOTAL + slot]) / 2
        reach = (sides[RIGHT_ABSOLUTE + slot] - sides[RIGHT_ABSOLUTE + slot - 1]) / 2
        total = abs(middle) + reach
        return node["cost"] - total * total * whole / product
