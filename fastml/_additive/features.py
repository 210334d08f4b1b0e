"""The binned features of an additive fit, and the terms that can be made of them."""

from collections.abc import Sequence

import numpy as np

from fastml._additive.axes import NO_SUMS, Axis, Test, candidates_of
from fastml._additive.binning import coarser, fine_axes, write_bins
from fastml._additive.folds import EVERY_FOLD
from fastml._additive.training import AdditiveTraining
from fastml._booster.parameters import Parameters
from fastml._booster.relatedness import relatedness
from fastml._core.types import Array
from fastml._data.labelled import Labelled
from fastml._data.schema import Schema
from fastml.kernels.additive.records import TERM

_FINE_BINS = 255
_MOST_COARSE_BINS = 48
_RIDGE_ROWS = 4
_CATEGORY_RIDGE = 4  # times that of a curve
_CATEGORY_COST = 0.25  # for each category: the best cut of a curve gains as much noise as four do
_MOST_RELATED = 30  # rows that count as one. The levels of a few large groups must still be learnt.
_GRID_COST = 1.5


class BinnedFeatures:
    """A feature is an axis with its rows' bins. A grid reads coarser copies of two."""

    def __init__(
        self, rows: Labelled, schema: Schema, parameters: Parameters, training: AdditiveTraining
    ) -> None:
        self.rows = rows
        self.schema = schema
        self.parameters = parameters
        self._n_threads = training.n_threads
        self.bins = training.rows.bins
        self.axes: list[Axis] = []
        self.counts: list[Array] = []  # the rows in each bin
        self.sources: dict[int, tuple[int, Array]] = {}  # of a copy: its feature, and the new bins
        self._copies: dict[int, int] = {}
        self._relatedness: list[float] = []
        self._row_hessian, chance_gain = training.noise()
        self.ridge = _RIDGE_ROWS * self._row_hessian
        if parameters.loss.n_classes or parameters.loss.has_log_link:
            self.ridge = max(self.ridge, chance_gain)  # about one event, where events are rare

    def _keep(self, axis: Axis, factor: float) -> int:
        self.counts.append(np.bincount(self.bins[len(self.axes)], minlength=axis.n_bins))
        self.axes.append(axis)
        self._relatedness.append(factor)
        return len(self.axes) - 1

    def add(self, tests: Sequence[Test]) -> list[int]:
        """Bin some tests, and return their features."""
        if not tests:
            return []
        values = self.rows.values
        axes = fine_axes(tests, values, self.schema, _FINE_BINS, self._n_threads)
        write_bins(axes, values, self._n_threads, self.bins[len(self.axes) :])
        factors = relatedness(self.rows, self.parameters.loss.n_classes, candidates_of(tests))
        return list(map(self._keep, axes, np.minimum(factors, _MOST_RELATED)))

    def coarse_copy(self, feature: int) -> int:
        """Which is made when it is first asked for."""
        if feature not in self._copies:
            most = int(np.clip(3 * len(self.rows) ** (1 / 3), 4, _MOST_COARSE_BINS))
            new_bins = coarser(self.axes[feature], self.counts[feature], most)
            self.bins[len(self.axes)] = new_bins.astype(np.uint16)[self.bins[feature]]
            copy = self._keep(self.axes[feature].merged(new_bins), self._relatedness[feature])
            self._copies[feature] = copy
            self.sources[copy] = feature, new_bins
        return self._copies[feature]

    def curves(self, features: Sequence[int]) -> Array:
        """A term for each."""
        axes = [self.axes[feature] for feature in features]
        terms = new_curves(axes, self.ridge)
        terms["first"] = terms["second"] = features
        terms["cost"] = [self._relatedness[feature] for feature in features]
        for term, axis in zip(terms, axes, strict=True):
            if axis.has_categories:
                counts = self.counts[term["first"]]
                term["ridge"] *= _CATEGORY_RIDGE
                freedom = (counts / (counts + term["ridge"] / self._row_hessian)).sum()
                term["cost"] *= max(_CATEGORY_COST * freedom, 1)
        if self.parameters.constraints and axes:
            candidates = candidates_of([axis.test for axis in axes])
            directions = self.parameters.constraints.for_kernels(candidates, NO_SUMS)[0]
            terms["direction"] = directions if len(directions) else 0
        return terms

    def grids(self, pairs: Array) -> Array:
        """A term for each pair of coarse copies."""
        n_bins = np.array([axis.n_bins for axis in self.axes])[pairs]
        n_ordered = np.array([axis.n_ordered for axis in self.axes])[pairs]
        terms = np.zeros(len(pairs), TERM)
        terms["first"], terms["second"] = pairs.T
        terms["n_rows"], terms["n_columns"] = n_bins.T
        terms["ordered_rows"], terms["ordered_columns"] = n_ordered.T
        terms["stride"] = terms["n_columns"]
        terms["folds"] = EVERY_FOLD
        terms["cost"] = _GRID_COST * np.array(self._relatedness)[pairs].max(axis=1, initial=1)
        terms["ridge"] = self.ridge
        return terms


def new_curves(axes: Sequence[Axis], ridge: float) -> Array:
    """A term for each, whose feature is its index among them."""
    terms = np.zeros(len(axes), TERM)
    terms["first"] = terms["second"] = np.arange(len(axes))
    terms["n_rows"] = 1
    terms["n_columns"] = [axis.n_bins for axis in axes]
    terms["ordered_columns"] = [axis.n_ordered for axis in axes]
    terms["folds"] = EVERY_FOLD
    terms["cost"] = 1
    terms["ridge"] = ridge
    return terms
