"""Scores that put a column's categories in order, where they are too many for a bin each.

A category's scores are its mean target, or its share of each class, and its number of rows. A
training row must not see its own target in them, so it gets the means of the other folds' rows.
During the fit they are further columns of the table; the fitted nodes look them up by category.
"""

from dataclasses import dataclass, replace

import numpy as np

from fastml._boost.plan import Extent
from fastml._boost.recipe import Recipe
from fastml._core.scales import tame_scale
from fastml._core.types import Array
from fastml._data.labelled import Labelled
from fastml._data.schema import Schema
from fastml._trees.candidates import join_candidates
from fastml._trees.fitted import Trees, are_equal, join_sums
from fastml._trees.kinds import is_score
from fastml.kernels.splits.kinds import CATEGORY, COLUMN, SCORE
from fastml.kernels.splits.records import THRESHOLD, Sums

_FOLDS = 8
_PRIOR_ROWS = 2  # a category's mean is taken as if it also held this many average rows
_MOST_SCORES = 2**22  # categories x classes of one column; the later classes get none


def _folds(first_row: int, n_rows: int) -> Array:
    """Each row's fold, which follows from its number and from no pattern that a table may have."""
    bits = np.arange(first_row + 1, first_row + n_rows + 1, dtype=np.uint64) * 0x9E3779B97F4A7C15
    bits = (bits ^ bits >> 29) * 0xBF58476D1CE4E5B9
    return (bits >> 32).astype(np.int64) % _FOLDS


def _places(codes: Array) -> Array:
    """Among a column's scores, which start with that of its gaps."""
    return np.nan_to_num(codes.astype(np.float64), nan=-1).astype(np.int64) + 1


@dataclass(frozen=True)
class Tallying:
    """What is to be summed, the same wherever the rows are."""

    n_categories: dict[int, int]  # of the columns that get scores
    n_classes: int
    mean_weight: float
    target_unit: float

    @classmethod
    def of(cls, schema: Schema, recipe: Recipe, extent: Extent) -> "Tallying":
        """For the columns with more categories than the recipe cuts by subsets."""
        fewest = recipe.most_categories
        counts = {
            i: len(words) for i, words in sorted(schema.unordered.items()) if len(words) > fewest
        }
        return cls(
            counts, recipe.loss.n_classes, extent.mean_weight, tame_scale(extent.largest_target)
        )

    def _goals(self, targets: Array, size: int) -> list[Array]:
        if self.n_classes <= 2:
            return [targets / self.target_unit]
        return [targets == label for label in range(min(self.n_classes, _MOST_SCORES // size))]

    def tally(self, rows: Labelled, first_row: int) -> list[Array]:
        """For each column, sums x folds x places. The sums are of rows, weights, and each goal."""
        folds = _folds(first_row, len(rows))
        weights = rows.weights / self.mean_weight
        tallies = []
        for column, count in self.n_categories.items():
            cells = folds * (count + 1) + _places(rows.values[:, column])
            amounts = None, weights, *(weights * goal for goal in self._goals(rows.targets, count))
            sums = [np.bincount(cells, each, _FOLDS * (count + 1)) for each in amounts]
            tallies.append(np.array(sums, np.float64).reshape(len(sums), _FOLDS, count + 1))
        return tallies


def _tables(tally: Array) -> list[Array]:
    """Each score as (folds + 1) x places. The last row is for rows that were not trained on."""
    totals = tally.sum(axis=1, keepdims=True)
    others = [np.delete(tally, fold, axis=1).sum(axis=1, keepdims=True) for fold in range(_FOLDS)]
    _, weights, *goals = np.concatenate([*others, totals], axis=1)
    tables = [
        (goal + _PRIOR_ROWS * goal[-1].sum() / weights[-1].sum()) / (weights + _PRIOR_ROWS)
        for goal in goals
    ]
    other_rows = totals[0] - (np.arange(_FOLDS + 1) < _FOLDS)[:, None]
    return [*tables, other_rows]


class Scores:
    """The scores of a table's columns, from the tallies of all its rows."""

    def __init__(self, tallying: Tallying, tallies: list[Array], n_columns: int) -> None:
        self._n_columns = n_columns
        self._tables = []
        self._columns = []
        for column, tally in zip(tallying.n_categories, tallies, strict=True):
            tables = _tables(tally)
            self._tables += tables
            self._columns += [column] * len(tables)

    @classmethod
    def of(cls, rows: Labelled, schema: Schema, recipe: Recipe) -> "Scores":
        """From rows that are all in one place."""
        tallying = Tallying.of(schema, recipe, Extent.of(rows))
        return cls(tallying, tallying.tally(rows, 0), schema.n_columns)

    def widen(self, rows: Labelled, first_row: int | None = None) -> Labelled:
        """With a further column for each score. Training rows come with their `first_row`."""
        if not self._tables:
            return rows
        folds = _FOLDS if first_row is None else _folds(first_row, len(rows))
        places = {column: _places(rows.values[:, column]) for column in set(self._columns)}
        values = np.empty((len(rows), self._n_columns + len(self._tables)))
        values[:, : self._n_columns] = rows.values
        for i, (column, table) in enumerate(zip(self._columns, self._tables, strict=True)):
            values[:, self._n_columns + i] = table[folds, places[column]]
        return replace(rows, values=values)

    def offered(self, candidates: Array) -> Array:
        """The further columns take the place of the subsets of their categories. The `second`
        of each is the column that it stands for."""
        if not self._tables:
            return candidates
        is_replaced = (candidates["kind"] == CATEGORY) & np.isin(candidates["first"], self._columns)
        further = [
            (COLUMN, self._n_columns + i, column, THRESHOLD)
            for i, column in enumerate(self._columns)
        ]
        return join_candidates(candidates[~is_replaced], further)

    def _after(self, sums: Sums) -> Sums:
        lengths = [table.shape[1] for table in self._tables]
        weights = np.concatenate([table[-1] for table in self._tables])
        own = Sums(
            np.cumsum([0, *lengths]),
            np.repeat(self._columns, lengths),
            weights,
            np.ones(len(lengths)),
            np.ones(len(weights)),
        )
        return join_sums([sums, own])

    def narrowed(self, trees: Trees) -> Trees:
        """Trees that were grown on a widened table, made to read the table itself."""
        if not self._tables:
            return trees
        nodes = trees.nodes.copy()
        further = np.flatnonzero((nodes["kind"] == COLUMN) & (nodes["first"] >= self._n_columns))
        numbers = nodes["first"][further] - self._n_columns
        nodes["kind"][further] = SCORE
        nodes["first"][further] = np.take(self._columns, numbers)
        nodes["second"][further] = len(trees.sums.divisors) + numbers
        return replace(trees, nodes=nodes, sums=self._after(trees.sums))

    def widened(self, trees: Trees, sums: Sums) -> Trees:
        """The inverse, if the trees have these very scores, as after a fit to the same rows."""
        if not self._tables or not are_equal(trees.sums, self._after(sums)):
            return trees
        nodes = trees.nodes.copy()
        scored = np.flatnonzero(is_score(nodes))
        nodes["kind"][scored] = COLUMN
        nodes["first"][scored] = nodes["second"][scored] - len(sums.divisors) + self._n_columns
        return replace(trees, nodes=nodes)
