"""A scorecard's fit, from rows to points.

Each column's factor is learnt from rows that did not choose its bins. So a column of noise, or of
many small categories, cannot earn points by the evidence that it seems to have. The ranges of the
columns that count are then fitted together, since a column's shape changes beside the others.
"""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import isotonic_regression
from scipy.special import expit

from fastml._additive.axes import Axis, bins_of
from fastml._additive.scorecard.bins import (
    BinRules,
    first_axis,
    join_bins,
    merged_tally,
    shrunk_evidence,
    tally_of,
)
from fastml._additive.scorecard.card import Card, Scale
from fastml._additive.scorecard.factors import fit_factors
from fastml._additive.scorecard.given import Given
from fastml._core import threads
from fastml._core.scales import tame_weights
from fastml._core.types import Array
from fastml._data.folds import Fold, last_folds
from fastml._data.labelled import Labelled
from fastml._data.schema import Schema
from fastml._model.losses.base import find_root

_ENOUGH_ROWS = 100_000  # held out, after which no more folds are binned
_ANCHOR = 10  # the pull of a bin's first effect, as the hessians of rows
_MOST_PASSES = 30
_SETTLED = 0.002  # in log-odds


@dataclass(frozen=True)
class _Binned:
    """One column."""

    axis: Axis
    bins: Array  # of each row
    rules: BinRules
    tally: Array
    evidence: Array  # of each bin
    held_out: Array  # that of the held-out rows, each by the bins of its own fold

    def on_card(self, points: Array) -> tuple[Axis, Array, Array]:
        """Its axis, points and tally, once neighbouring ranges with equal points are joined."""
        is_first = np.ones(len(points), np.bool_)
        if points.any() and self.axis.n_ordered and not self.rules.is_given:
            is_first[1 : self.axis.n_ordered] = np.diff(points[: self.axis.n_ordered]) != 0
        new_bins = np.cumsum(is_first) - 1
        return self.axis.merged(new_bins), points[is_first], merged_tally(self.tally, new_bins)

    def kept_monotone(self, effects: Array, weights: Array) -> Array:
        """The nearest that go the way of the evidence, unless the cuts were given with no way."""
        if self.rules.is_given and not self.rules.direction:
            return effects
        count = self.axis.n_ordered
        rises = self.evidence[count - 1] > self.evidence[0]
        if self.rules.direction:
            rises = self.rules.direction < 0
        ranges = isotonic_regression(effects[:count], weights=weights[:count], increasing=rises).x
        return np.append(ranges, effects[count:])


class CardFit:
    """The rows must all have some weight."""

    def __init__(
        self, rows: Labelled, schema: Schema, scale: Scale, folds: list[Fold], n_threads: int
    ) -> None:
        self._values = rows.values
        self._is_bad = rows.targets == scale.bad
        weights = tame_weights(rows.weights)
        self._weights = weights / weights.mean()
        self._schema = schema
        self._scale = scale
        every = np.arange(len(rows))
        self._folds = last_folds(folds, _ENOUGH_ROWS) if folds else [(every, every)]
        self._n_threads = n_threads

    def _bin(self, column: int, given: Given, rules: BinRules) -> _Binned:
        first = first_axis(column, self._values[:, column], self._schema, given)
        (bins,) = bins_of([first], self._values, 0)

        def learn(rows: Array | slice) -> tuple[Array, Array, Array]:
            tally = tally_of(bins[rows], self._is_bad[rows], self._weights[rows], first.n_bins)
            new_bins = join_bins(first, tally, rules, self._schema)
            tally = merged_tally(tally, new_bins)
            n_ordered = first.n_ordered if rules.is_given else 0
            return new_bins, tally, shrunk_evidence(tally, n_ordered, rules.direction)

        held_out = []
        for train, held in self._folds:
            new_bins, _, evidence = learn(train)
            held_out.append(evidence[new_bins][bins[held]])
        new_bins, tally, evidence = learn(slice(None))
        bins = new_bins.astype(np.min_scalar_type(new_bins.max()))[bins]
        axis = first.merged(new_bins)
        return _Binned(axis, bins, rules, tally, evidence, np.concatenate(held_out))

    def _refit(self, columns: list[_Binned], first: list[Array]) -> list[Array]:
        """Newton's method on one column at a time, from each bin's first log-odds of being good."""
        effects = list(first)
        is_good, weights = ~self._is_bad, self._weights
        scores = np.zeros(len(weights))
        for own, column in zip(first, columns, strict=True):
            scores += own[column.bins]
        scores += find_root(lambda shift: weights @ (expit(scores + shift) - is_good))
        free = [i for i, column in enumerate(columns) if first[i].any() and column.axis.n_ordered]
        for _ in range(_MOST_PASSES):
            before = list(effects)
            for index in free:
                column = columns[index]
                chances = expit(scores)
                slopes = np.bincount(column.bins, weights * (is_good - chances), column.axis.n_bins)
                hessians = np.bincount(column.bins, weights * chances * (1 - chances), len(slopes))
                anchor = _ANCHOR * column.rules.relatedness
                level = np.clip(slopes.sum() / (hessians.sum() + 1e-9), -1, 1)
                slopes += anchor * (first[index] - effects[index]) - hessians * level
                aims = effects[index] + np.clip(slopes / (hessians + anchor), -1, 1)
                aims = column.kept_monotone(aims, hessians + anchor)
                scores += level + (aims - effects[index])[column.bins]
                effects[index] = aims
            if all(np.abs(effects[i] - before[i]).max() < _SETTLED for i in free):
                break
        return effects

    def _base_points(self, card: Card) -> int:
        """Those with which the predicted share of bad rows is the true one."""
        totals, indices = np.unique(
            card.points_of(self._values, self._n_threads), return_inverse=True
        )
        weights = np.bincount(indices, self._weights)
        bad_weight = self._weights @ self._is_bad
        log_odds = self._scale.good_log_odds(totals)
        shift = find_root(lambda shift: bad_weight - weights @ expit(-log_odds - shift))
        return round(shift * self._scale.points_per_unit)

    def card(self, givens: dict[int, Given], rules: dict[int, BinRules]) -> Card:
        """Of the columns that have rules."""

        def bin_column(column: int, _: Array) -> _Binned:
            return self._bin(column, givens[column], rules[column])

        columns = threads.each(bin_column, list(rules), self._n_threads)
        held = np.concatenate([held for _, held in self._folds])
        evidence = np.column_stack([column.held_out for column in columns])
        factors = fit_factors(evidence, ~self._is_bad[held], self._weights[held])
        effects = [f * column.evidence for f, column in zip(factors, columns, strict=True)]
        wholes = [
            np.rint(own * self._scale.points_per_unit) for own in self._refit(columns, effects)
        ]
        axes, points, tallies = zip(*map(_Binned.on_card, columns, wholes), strict=True)

        # The base is shared among the columns that count, so that a total is just their sum.
        base = self._base_points(Card.of(axes, points, tallies, self._scale))
        counted = [own for own in points if own.any()] or [points[0]]
        for index, own in enumerate(counted):
            own += (base + index) // len(counted)
        return Card.of(axes, points, tallies, self._scale)
