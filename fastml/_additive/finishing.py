"""Turns the tables of a fit into terms that a person can read.

The part of a grid that either of its features explains alone moves to that feature's curve
(Lengerich et al. 2020). Every term is centred. Bins whose effects hardly differ are merged, and a
term that says next to nothing becomes flat or is dropped.
"""

from dataclasses import dataclass

import numpy as np

from fastml._additive.axes import Axis
from fastml._additive.features import BinnedFeatures
from fastml._additive.folds import Folds
from fastml._additive.term import Term
from fastml._additive.training import AdditiveTraining
from fastml._core.types import Array
from fastml.kernels.splits.kinds import CATEGORY, COLUMN

_FLOOR = 1e-3  # of a row's weight, which each bin has at least
_MERGING = 0.006  # merging bins adds a twelfth of this share of the noise's variance, or less
_NEGLIGIBLE = 0.2  # of what one free number gains by chance


@dataclass
class _Table:
    """A term while it still has each fold's effects. A curve is a grid of one row."""

    axes: list[Axis]
    effects: Array  # rows x columns x folds x outputs
    counts: Array
    weights: Array  # above zero in every cell

    @property
    def mean(self) -> Array:
        """Folds x outputs."""
        return np.tensordot(self.weights / self.weights.sum(), self.effects, 2)


def _table_of(training: AdditiveTraining, features: BinnedFeatures, number: int) -> _Table:
    term = training.tables.terms[number]
    shape = term["n_rows"], term["n_columns"]
    cells = features.bins[term["second"]].astype(np.intp)
    axes = [features.axes[term["second"]]]
    if term["stride"]:
        cells += term["stride"] * features.bins[term["first"]].astype(np.intp)
        axes.insert(0, features.axes[term["first"]])
    counts = np.bincount(cells, minlength=np.prod(shape)).reshape(shape)
    weights = np.bincount(cells, training.objective.weights, counts.size).reshape(shape)
    # A little weight, spread as if the two sides were independent, settles the empty cells.
    by_row, by_column = weights.sum(axis=1) + _FLOOR, weights.sum(axis=0) + _FLOOR
    weights += _FLOOR * np.outer(by_row / by_row.sum(), by_column / by_column.sum())
    return _Table(axes, training.effects_of(number), counts, weights)


def _take_margins(grid: _Table) -> tuple[Array, Array]:
    """Take out, and return, the effects of rows and of columns whose sum fits a grid best."""
    weights = grid.weights
    by_row, by_column = weights.sum(axis=1)[:, None], weights.sum(axis=0)[:, None]
    flat = grid.effects.reshape(*weights.shape, -1)
    row_means = np.einsum("rc,rck->rk", weights, flat) / by_row
    column_means = np.einsum("rc,rck->ck", weights, flat) / by_column
    row_shares, column_shares = weights / by_row, weights.T / by_column
    # The last part centres the columns' effects, which would otherwise be free to shift.
    system = np.eye(len(by_column)) - column_shares @ row_shares + by_column.T / by_column.sum()
    of_columns = np.linalg.solve(system, column_means - column_shares @ row_means)
    of_rows = row_means - row_shares @ of_columns
    of_rows, of_columns = (
        each.reshape(-1, *grid.effects.shape[2:]) for each in (of_rows, of_columns)
    )
    grid.effects -= of_rows[:, None] + of_columns
    return of_rows, of_columns


def _merge(table: _Table, side: int, new_bins: Array) -> None:
    """Along the rows (0) or the columns (1), into runs of neighbouring bins."""
    starts = np.flatnonzero(np.diff(new_bins, prepend=-1))
    totals = np.add.reduceat(table.effects * table.weights[:, :, None, None], starts, side)
    table.weights = np.add.reduceat(table.weights, starts, side)
    table.counts = np.add.reduceat(table.counts, starts, side)
    table.effects = totals / table.weights[:, :, None, None]
    table.axes[side - 2] = table.axes[side - 2].merged(new_bins)


def _simplify(table: _Table, side: int, shares: Array, tolerance: float) -> None:
    """Keep a cut each time that the effects have moved by the tolerance."""
    axis = table.axes[side - 2]
    if axis.has_categories:
        return
    effects = np.moveaxis(shares @ table.effects, side, 0)[: axis.n_ordered]
    weights = np.moveaxis(table.weights, side, 0)[: axis.n_ordered]
    weights = weights[1:] + weights[:-1]
    squares = np.square(np.diff(effects, axis=0)).sum(axis=2)
    moves = np.sqrt((weights * squares).sum(axis=1) / weights.sum(axis=1))
    is_kept = np.diff(np.floor(np.cumsum(moves) / tolerance + 0.5), prepend=0) > 0
    _merge(table, side, np.cumsum(np.r_[0, is_kept, 1]))


def _flatten(curve: _Table) -> None:
    new_bins = np.zeros(curve.axes[0].n_bins, np.int64)
    new_bins[-1] = not curve.axes[0].has_categories
    curve.effects[:] = 0
    _merge(curve, 1, new_bins)


def _as_term(table: _Table, folds: Folds, unit: float, direction: int) -> Term:
    shape = [axis.n_bins for axis in table.axes]
    effects = (folds.shares @ table.effects).reshape(*shape, -1)
    if direction:  # which rounding may have broken, in the last bits
        effects[:-1] = direction * np.maximum.accumulate(direction * effects[:-1])
    spreads = table.effects[:, :, folds.used].std(axis=2).reshape(effects.shape)
    return Term(tuple(table.axes), unit * effects, unit * spreads, table.counts.reshape(shape))


def finish(training: AdditiveTraining, features: BinnedFeatures) -> tuple[list[Term], Array]:
    """The terms in the model's own units, and what they add to the baseline in the fit's."""
    records = training.tables.terms
    tables = [_table_of(training, features, number) for number in range(len(records))]
    curves = {
        feature: table
        for feature, table in zip(records["first"].tolist(), tables, strict=True)
        if len(table.axes) == 1
    }
    for record, table in zip(records, tables, strict=True):
        if len(table.axes) == 2:
            copies = record["first"], record["second"]
            for copy, margin in zip(copies, _take_margins(table), strict=True):
                feature, new_bins = features.sources[copy]
                curves[feature].effects[0] += margin[new_bins]

    shares = training.folds.shares
    hessian, chance_gain = training.noise()
    variance = max(chance_gain / hessian, 1e-24)  # of one row's noise, as a score
    tolerance = np.sqrt(_MERGING * min(variance, 1) / max(len(tables), 1))
    baseline = np.zeros(training.objective.loss.n_outputs)
    terms = []
    for table, direction in zip(tables, records["direction"].tolist(), strict=True):
        mean = table.mean
        baseline += shares @ mean
        table.effects -= mean
        gain = (table.weights * np.square(shares @ table.effects).sum(axis=2)).sum()
        if gain > _NEGLIGIBLE * variance:
            for side in range(2 - len(table.axes), 2):
                _simplify(table, side, shares, tolerance)
        elif len(table.axes) == 1 and table.axes[0].test[0] in (COLUMN, CATEGORY):
            _flatten(table)
        else:
            continue
        terms.append(_as_term(table, training.folds, training.objective.unit, direction))
    return terms, baseline
