"""Half the Poisson deviance, for counts and other targets that are not negative.

A group of weight w whose mean is (1 + d) times its node's mean m saves w * m * `divergence(d)`. In
that form no large terms cancel, however large the mean.
"""

from typing import Any, ClassVar

import numpy as np

from ...runtime.bundle import Array
from ...runtime.jit import inline
from ...runtime.scalars import int64, unsigned
from ..records import Fit, Scratch, Targets, span_of
from .columns import ColumnCriterion, are_alike, centre

_SMALL = 1 / 32  # under which the series below is exact to rounding
# For each column, the room starts with the node's mean, the side's total of centred targets, and
# any target of its that is not zero.
_MEAN, _TOTAL, _POSITIVE, _FIGURES = range(4)


@inline
def divergence(excess: float) -> float:
    """(1 + excess) * log(1 + excess) - excess."""
    if abs(excess) < _SMALL:
        series = 0.0
        for power in range(11, 1, -1):
            series = 1 / (power * (power - 1)) - excess * series
        return excess * excess * series
    ratio = 1 + excess
    return ratio * np.log(ratio) - excess if ratio > 0 else 1.0


@inline
def _saving(weight: float, total: float, mean: float) -> float:
    expected = weight * mean
    return expected * divergence(total / expected) if expected > 1e-290 * abs(total) else 0.0


@inline
def _centre(fit: Fit, node: Any, scratch: Scratch) -> float:
    width = fit.targets.columns.shape[1]
    return centre(fit, node, width, scratch.room, scratch.room[_FIGURES * width :], scratch)


class Poisson(ColumnCriterion):
    """As in scikit-learn, no side may have only zeros, since it would predict zero."""

    names: ClassVar[tuple[str, ...]] = ("poisson",)
    is_quadratic = False
    allows_zeros = False
    log_unit = 1.0

    @staticmethod
    def room(n_rows: int, n_columns: int) -> int:
        return (n_rows + _FIGURES) * n_columns

    @staticmethod
    def unusable(columns: Array) -> tuple[Array, str]:
        if not columns.any(axis=0).all():
            return np.ones(columns.shape, np.bool_) & ~columns.any(axis=0), "some target above 0"
        return (columns < 0) | (columns > 1e280), "targets from 0 to 1e280"

    @staticmethod
    @inline
    def sum_up(fit: Fit, node: Any, value: Array, scratch: Scratch) -> bool:
        """The node's `drift` is the weighted sum of its targets' distances from their mean."""
        width = len(value)
        node["weight"] = _centre(fit, node, scratch)
        cost = distance = 0.0
        for i in range(node["size"]):
            for column in range(width):
                total = scratch.weights[i] * scratch.room[(_FIGURES + i) * width + column]
                cost += _saving(scratch.weights[i], total, scratch.room[column])
                distance += abs(total)
        node["cost"] = cost / fit.targets.criterion.log_unit / fit.targets.n_targets
        node["drift"] = distance
        node["mean"] = scratch.room[_MEAN]
        for column in range(width):
            value[column] = scratch.room[column]
        return are_alike(fit.targets, fit.tree.rows[span_of(node)])

    @staticmethod
    @inline
    def rounding_scale(node: Any) -> float:
        return node["cost"] + min(node["drift"], 64 * node["cost"])

    @staticmethod
    @inline
    def lay_out(fit: Fit, node: Any, scratch: Scratch) -> None:
        _centre(fit, node, scratch)
        for i, row in enumerate(fit.tree.rows[span_of(node)]):
            scratch.counts[i] = row  # for `add_row` to look its targets up
            scratch.centred[i] = scratch.room[(_FIGURES + i) * fit.targets.columns.shape[1]]

    @staticmethod
    @inline
    def empty_side(targets: Targets, node: Any, scratch: Scratch) -> None:
        width = targets.columns.shape[1]
        for at in range(_TOTAL * width, _FIGURES * width):
            scratch.room[unsigned(at)] = 0.0

    @staticmethod
    @inline
    def add_row(
        targets: Targets, node: Any, index: int, weight: float, terms: float, scratch: Scratch
    ) -> float:
        room = scratch.room
        width = targets.columns.shape[1]
        saved = 0.0
        for column in range(width):
            centred = room[unsigned((_FIGURES + int64(index)) * width + column)]
            total = room[unsigned(_TOTAL * width + column)] + scratch.weights[index] * centred
            room[unsigned(_TOTAL * width + column)] = total
            saved += _saving(weight, total, room[column])
            at = unsigned(_POSITIVE * width + column)
            if not targets.criterion.allows_zeros and not room[at]:
                room[at] = targets.columns[scratch.counts[index], column]
                saved = saved if room[at] else -np.inf
        return -saved / targets.criterion.log_unit

    @staticmethod
    @inline
    def squared_error_bound(targets: Targets, node: Any) -> float:
        """`divergence(d)` is at most d²."""
        is_safe = targets.tame and targets.columns.shape[1] == 1
        return 1 / node["mean"] if is_safe else np.inf

    @staticmethod
    @inline
    def side_value(node: Any, weight: float, terms: float, scratch: Scratch) -> float:
        return scratch.room[_MEAN] + scratch.room[_TOTAL] / weight


class SeveralEntropies(Poisson):
    """The entropy of several targets, in bits: the deviance of their classes' columns."""

    names = ()
    allows_zeros = True
    log_unit = float(np.log(2))
