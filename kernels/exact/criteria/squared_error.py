"""Squared error. A group's terms are the weighted sum of its targets, less the node's mean."""

from typing import Any

from ...runtime.bundle import EPSILON, Array
from ...runtime.jit import inline
from ...runtime.simd import splat, store
from ..histogram import LEFT_COST, RIGHT_COST, RIGHT_WEIGHT, count_moments
from ..records import MOMENTS, Fit, Scratch, Targets
from ..summary import target_of, weight_of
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
    def sum_up(targets: Targets, rows: Array, node: Any, value: Array) -> bool:
        """Its value is the mean."""
        weight = total = 0.0
        pure = True
        for row in rows:  # from the heaviest row's target, lest its rounding drown far lighter rows
            offset = target_of(targets, node, row) - node["origin"]
            weight += weight_of(targets, node, row)
            total += weight_of(targets, node, row) * offset
            pure &= offset == 0
        mean = node["origin"] + total / weight
        left_over = squares = 0.0
        for row in rows:
            centred = target_of(targets, node, row) - mean
            left_over += weight_of(targets, node, row) * centred
            squares += weight_of(targets, node, row) * centred * centred
        node["n_classes"] = 0
        node["weight"] = weight
        node["mean"] = mean
        node["drift"] = left_over / weight
        node["cost"] = squares - explained(weight, left_over)
        value[0] = (mean + node["drift"]) / node["target_scale"]
        return pure

    @staticmethod
    @inline
    def rounding_scale(weight: float, cost: float) -> float:
        return cost

    @staticmethod
    @inline
    def lay_out(fit: Fit, node: Any, rows: Array, scratch: Scratch) -> None:
        for i, row in enumerate(rows):
            scratch.weights[i] = weight_of(fit.targets, node, row)
            scratch.centred[i] = target_of(fit.targets, node, row) - node["mean"] - node["drift"]
        if len(fit.tree.lists) < len(fit.table.candidates):  # only histograms need them
            for i in range(len(rows)):
                weighted = scratch.weights[i] * scratch.centred[i]
                scratch.moments[MOMENTS * i] = scratch.weights[i]
                scratch.moments[MOMENTS * i + 1] = weighted
                scratch.moments[MOMENTS * i + 2] = weighted * scratch.centred[i]

    @staticmethod
    @inline
    def empty_side(node: Any, scratch: Scratch) -> None:
        """A side is nothing but its weight and its terms."""

    @staticmethod
    @inline
    def add_row(targets: Targets, index: int, scratch: Scratch) -> float:
        return scratch.weights[index] * scratch.centred[index]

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
        right = total = squares = 0.0
        for slot in range(n_bins):
            right += moments[MOMENTS * slot]
            total += moments[MOMENTS * slot + 1]
            squares += moments[MOMENTS * slot + 2]
            store(moments, MOMENTS * slot, splat(0.0, MOMENTS))
            left = node["weight"] - right - doubt
            left_cost = node["cost"] - squares - explained(left, total)
            sides[LEFT_COST + slot] = left_cost if left > 0 else 0.0
            sides[RIGHT_COST + slot] = squares - explained(right, total)
            sides[RIGHT_WEIGHT + slot] = right
