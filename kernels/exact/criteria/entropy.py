"""Entropy, in bits. A group's terms are the sum of w * log2(w) over its classes' weights."""

from typing import Any

import numpy as np

from ...runtime.bundle import Array
from ...runtime.jit import inline
from ...runtime.scalars import unsigned
from ..histogram import LEFT_COST, RIGHT_COST, RIGHT_WEIGHT
from ..records import BIN_STRIDE, Scratch, Targets
from .classes import ClassCriterion


@inline
def _xlogx(targets: Targets, count: float) -> float:
    return targets.by_count[unsigned(int(count))]


class Entropy(ClassCriterion):
    """Whole weights look their term up in a table."""

    names = "entropy", "log_loss"

    @staticmethod
    def tabulate(counts: Array) -> Array:
        counts[1:] *= np.log2(counts[1:])
        return counts

    @staticmethod
    @inline
    def term(targets: Targets, weight: float, total: float, whole: bool) -> float:
        if whole:
            return _xlogx(targets, weight)
        return weight * np.log2(weight) if weight > 0 else 0.0

    @staticmethod
    @inline
    def side_cost(targets: Targets, weight: float, terms: float) -> float:
        return targets.criterion.term(targets, weight, 0.0, targets.whole) - terms

    @staticmethod
    @inline
    def rounding_scale(node: Any) -> float:
        return node["weight"] * (1 + abs(np.log2(node["weight"])))

    @staticmethod
    @inline
    def joining_cost(
        targets: Targets, count: int, crowd: float, present: int, weight: float, cost: float
    ) -> float:
        grown = _xlogx(targets, weight + count) - _xlogx(targets, present + count)
        return grown - _xlogx(targets, weight) + _xlogx(targets, present)

    @staticmethod
    @inline
    def cost_bins(targets: Targets, node: Any, n_bins: int, scratch: Scratch) -> None:
        totals = scratch.class_counts
        for slot in range(n_bins):
            left_terms = right_terms = right = 0.0
            for index in range(node["n_classes"]):
                at = index * BIN_STRIDE + slot
                on_right = scratch.running[unsigned(at)] + scratch.class_bins[unsigned(at)]
                scratch.class_bins[unsigned(at)] = 0
                scratch.running[unsigned(at + 1)] = on_right
                right += on_right
                left_terms += _xlogx(targets, totals[index] - on_right)
                right_terms += _xlogx(targets, on_right)
            left = totals[node["n_classes"]] - right
            scratch.sides[LEFT_COST + slot] = _xlogx(targets, left) - left_terms
            scratch.sides[RIGHT_COST + slot] = _xlogx(targets, right) - right_terms
            scratch.sides[RIGHT_WEIGHT + slot] = right
