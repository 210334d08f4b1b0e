"""What the criteria share that read `targets.columns`, and so take any number of targets.

Their cost is the mean of the targets' own costs. A target of classes is a column for each class,
which holds 1 or 0.
"""

from typing import Any

from ...runtime.bundle import Array
from ...runtime.jit import inline
from ..records import Fit, Scratch, Targets, span_of
from .base import Criterion


@inline
def lay_out_weights(fit: Fit, node: Any, scratch: Scratch) -> float:
    """Write `scratch.weights`, and return their sum."""
    weights = fit.tree.weights[span_of(node)]
    total = 0.0
    for i in range(len(weights)):
        scratch.weights[i] = weights[i] * node["weight_scale"]
        total += scratch.weights[i]
    return total


@inline
def are_alike(targets: Targets, rows: Array) -> bool:
    """Whether the rows all have the same targets."""
    for row in rows:
        for column in range(targets.columns.shape[1]):
            if targets.columns[row, column] != targets.columns[rows[0], column]:
                return False
    return True


@inline
def centre(
    fit: Fit, node: Any, width: int, means: Array, centred: Array, scratch: Scratch
) -> float:
    """Write the weights; each column's mean; and each row's targets less those, `width` apart.
    Returns the node's weight."""
    columns = fit.targets.columns
    rows = fit.tree.rows[span_of(node)]
    weight = lay_out_weights(fit, node, scratch)
    heaviest = 0
    for i in range(len(rows)):
        heaviest = i if scratch.weights[i] > scratch.weights[heaviest] else heaviest
    # From the heaviest row's targets, lest their rounding drown far lighter rows.
    origin = columns[rows[heaviest]]
    for column in range(len(origin)):
        means[column] = 0.0
    for i in range(len(rows)):
        for column in range(len(origin)):
            target = columns[rows[i], column] * node["target_scale"]
            centred[i * width + column] = target - origin[column] * node["target_scale"]
            means[column] += scratch.weights[i] / weight * centred[i * width + column]
    for i in range(len(rows)):
        for column in range(len(origin)):
            centred[i * width + column] -= means[column]
    for column in range(len(origin)):
        means[column] += origin[column] * node["target_scale"]
    return weight


class ColumnCriterion(Criterion):
    """A side's terms are what it adds to the `base_cost`, and its state is in `scratch.room`."""

    has_classes = False
    reads_columns = True

    @staticmethod
    @inline
    def side_cost(targets: Targets, weight: float, terms: float) -> float:
        return terms / targets.n_targets

    @staticmethod
    @inline
    def base_cost(node: Any) -> float:
        return node["cost"]

    @staticmethod
    @inline
    def rounding_scale(node: Any) -> float:
        return node["cost"]
