"""The squared error of several targets. For classes, that is their Gini impurity."""

from typing import Any

from ...runtime.bundle import Array
from ...runtime.jit import inline
from ...runtime.scalars import int64
from ...runtime.simd import fma, load, splat, store, total
from ..records import Fit, Scratch, Targets, span_of
from .columns import ColumnCriterion, are_alike, centre


@inline
def _width(targets: Targets) -> int:
    """Whole vectors, whose last lanes stay zero."""
    return (targets.columns.shape[1] + 3) & -4


class SeveralSquaredErrors(ColumnCriterion):
    """The room holds the side's totals, the node's means, and each row's centred targets."""

    names = ()

    @staticmethod
    def room(n_rows: int, n_columns: int) -> int:
        return (n_rows + 2) * (n_columns + 3)

    @staticmethod
    @inline
    def sum_up(fit: Fit, node: Any, value: Array, scratch: Scratch) -> bool:
        width = _width(fit.targets)
        means = scratch.room[width:]
        centred = scratch.room[2 * width :]
        node["weight"] = centre(fit, node, width, means, centred, scratch)
        squares = 0.0
        for i in range(node["size"]):
            for column in range(len(value)):
                squares += scratch.weights[i] * centred[i * width + column] ** 2
        node["cost"] = squares / fit.targets.n_targets
        for column in range(len(value)):
            value[column] = means[column] / node["target_scale"]
        return are_alike(fit.targets, fit.tree.rows[span_of(node)])

    @staticmethod
    @inline
    def lay_out(fit: Fit, node: Any, scratch: Scratch) -> None:
        width = _width(fit.targets)
        centre(fit, node, width, scratch.room[width:], scratch.room[2 * width :], scratch)

    @staticmethod
    @inline
    def empty_side(targets: Targets, node: Any, scratch: Scratch) -> None:
        for column in range(0, _width(targets), 4):
            store(scratch.room, column, splat(0.0, 4))

    @staticmethod
    @inline
    def add_row(
        targets: Targets, node: Any, index: int, weight: float, terms: float, scratch: Scratch
    ) -> float:
        width = _width(targets)
        own = splat(scratch.weights[index], 4)
        explained = splat(0.0, 4)
        per_weight = splat(1 / max(weight, 1e-300), 4)
        for column in range(0, width, 4):
            centred = load(scratch.room, (int64(index) + 2) * width + column, 4)
            totals = fma(own, centred, load(scratch.room, column, 4))
            store(scratch.room, column, totals)
            explained = fma(totals, totals * per_weight, explained)
        return -total(explained)
