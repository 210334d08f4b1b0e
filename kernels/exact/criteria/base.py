"""What the search asks of a criterion.

A group's cost is its weight times its impurity, and a split minimises the sum of its sides' costs.
Kernels reach these members as `targets.criterion`, and are compiled for each criterion apart.
"""

from typing import Any, ClassVar

import numpy as np

from ...runtime.bundle import Array
from ...runtime.jit import inline
from ..records import Fit, Scratch, Targets


class Criterion:
    """With only the first eight functions, every candidate is sorted and swept, a row at a time.
    The options after them turn on faster methods, which give the same trees."""

    names: ClassVar[tuple[str, ...]]  # as the estimators' `criterion`
    has_classes: ClassVar[bool]
    # Whether its costs grow with the square of the targets. If not, it gets them unscaled.
    is_quadratic: ClassVar[bool] = True
    # Whether it reads `targets.columns`. It then gets `room(n_rows, n_columns)` floats of scratch.
    reads_columns: ClassVar[bool] = False
    room: ClassVar[Any]

    @staticmethod
    def unusable(columns: Array) -> tuple[Array, str]:
        """Which targets it has no value for, and what it needs instead."""
        return np.zeros(columns.shape, np.bool_), ""

    @staticmethod
    def sum_up(fit: Fit, node: Any, value: Array, scratch: Scratch) -> bool:
        """Write a node's `weight` and `cost`, any `n_classes` and `mean`, and its value. Returns
        whether it is pure."""
        raise NotImplementedError

    @staticmethod
    def rounding_scale(node: Any) -> float:
        """The size of the sums behind a node's costs, which their rounding error follows."""
        raise NotImplementedError

    @staticmethod
    def lay_out(fit: Fit, node: Any, scratch: Scratch) -> None:
        """Write a node's targets and weights in the scratch, in the order of its rows."""
        raise NotImplementedError

    @staticmethod
    def empty_side(targets: Targets, node: Any, scratch: Scratch) -> None:
        """Start a side with no rows. It has a weight, its `terms`, and any state in the scratch."""
        raise NotImplementedError

    @staticmethod
    def add_row(
        targets: Targets, node: Any, index: int, weight: float, terms: float, scratch: Scratch
    ) -> float:
        """Add one of the node's rows to that side, which then has that weight. Returns its new
        terms."""
        raise NotImplementedError

    @staticmethod
    def side_cost(targets: Targets, weight: float, terms: float) -> float:
        """What one side adds to a split's `base_cost`."""
        raise NotImplementedError

    @staticmethod
    def base_cost(node: Any) -> float:
        """The part of a split's cost that is the same for all the node's splits."""
        raise NotImplementedError

    @staticmethod
    @inline
    def side_value(node: Any, weight: float, terms: float, scratch: Scratch) -> float:
        """What the side would predict, or its share of the second of two classes. Only a monotone
        tree asks, and that has one target."""
        return np.nan

    # Whether a side's terms follow from sums over its rows, in any order. Histograms can then rule
    # cuts out, and vector code can evaluate a single cut. This option needs four more functions:
    has_sums: ClassVar[bool] = False
    # `term(targets, weight, total, whole)` is what one class, or all the rows of a regression, add
    # to the terms. `total` is their weighted sum of centred targets, and `whole` promises a whole
    # weight up to `targets.max_count`.
    term: ClassVar[Any]
    # `count_bins(targets, node, bins, scratch)` fills a histogram, as histogram.py describes.
    count_bins: ClassVar[Any]
    # `cost_bins(targets, node, n_bins, scratch)` empties it into `scratch.sides`.
    cost_bins: ClassVar[Any]
    # `bound_bin(targets, node, slot, scratch)` then gives a lower bound on the cost of the cuts in
    # and beside any bin but the first.
    bound_bin: ClassVar[Any]

    # The cost as a multiple of the squared error of `scratch.centred`, for numbers or two classes.
    # If there is such a multiple, a sweep passes eight cuts at a time.
    squared_error_factor: ClassVar[float] = 0.0
    # A row adds less than this, times its weight, to any group's cost. A bound tightens screening.
    cost_per_weight: ClassVar[float] = np.inf
    # Whether bytes/subtraction.py, which holds Gini's arithmetic, can evaluate large nodes.
    has_full_histograms: ClassVar[bool] = False
    # If set, a function of `np.arange(max_count + 1.0)` that makes `targets.by_count`.
    tabulate: ClassVar[Any] = None

    @staticmethod
    @inline
    def squared_error_bound(targets: Targets, node: Any) -> float:
        """The most that a cut can gain, over what it gains in the squared error of
        `scratch.centred`. If that is finite, a quick sweep rules most candidates out."""
        return np.inf

    # A sweep of ranks calls these two for each row, so a criterion may have quicker ones.

    @staticmethod
    @inline
    def rise_in_term(targets: Targets, count: int, more: int) -> float:
        """When a class's whole weight grows from `count` by `more`."""
        after = targets.criterion.term(targets, float(count + more), 0.0, True)
        return after - targets.criterion.term(targets, float(count), 0.0, True)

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
        """Whether two sides together cost less than the bar."""
        left_cost = targets.criterion.side_cost(targets, left, left_terms)
        return left_cost + targets.criterion.side_cost(targets, right, right_terms) < bar
