"""A fitted linear equation, with what is known of its training rows."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from fastml._core.types import Array
from fastml._data.by_column import ByColumn
from fastml._data.inputs import require_finite
from fastml._data.labelled import Labelled
from fastml._data.offset import Offset
from fastml._data.schema import Schema
from fastml._linear.errors import Support
from fastml._linear.inference import Inference
from fastml._linear.interactions import shapley_values
from fastml._linear.product import product
from fastml._linear.summary import Summary, lengths
from fastml._linear.tally import blocks, refuse_infinities, summarise_design, summarise_table
from fastml._linear.terms import MISSING, NO_PAIRS, NO_TERMS, Terms
from fastml._model.additive import Additive


@dataclass(frozen=True)
class Equation:
    """A field is None where the fit or the file does not give it. The coefficients and the means
    are those of the `terms`, and then of the products of the `pairs`."""

    schema: Schema
    terms: Terms
    coefficients: Array
    intercept: float
    means: Array | None = None  # of the terms
    inference: Inference | None = None
    robust_errors: Array | None = None
    absent: Terms = NO_TERMS  # categories that no row of any weight had, which count as unknown
    pairs: Array = field(default_factory=lambda: NO_PAIRS)  # of indices among the terms
    offset: Offset = field(default_factory=Offset)
    n_clusters: int = 0  # that the robust errors allow for
    scatter: Array | None = None  # a factor of the terms' own, if there is no inference
    unseen: Array | None = None  # what stands in for the terms' means where a category is unseen
    support: Support = field(default_factory=Support)

    @property
    def names(self) -> list[str]:
        """Of the coefficients."""
        names = self.terms.names(self.schema)
        return names + [f"{names[one]} * {names[other]}" for one, other in self.pairs.tolist()]

    @property
    def factor(self) -> Array | None:
        """Its transpose times itself is the scatter of the terms."""
        return self.scatter if self.inference is None else self.inference.summary.factor[:, :-1]

    @property
    def _typical(self) -> Array | None:
        """The terms of a row of which nothing is known."""
        if self.unseen is not None or self.means is None:
            return self.unseen
        return self.means[: len(self.terms)]

    def _by_column(self, coefficients: Array) -> Additive:
        return self._with_absent(self.terms.additive(coefficients, self._typical, self.schema))

    def _with_absent(self, additive: Additive) -> Additive:
        for column, code in zip(self.absent.columns, self.absent.codes, strict=True):
            additive.amounts[column][code + 1] = additive.missing[column]
        return additive

    def _sum_of(self, terms: Array, coefficients: Array) -> Additive:
        """That of some terms alone."""
        additive = self._by_column(np.bincount(terms, coefficients, len(self.terms)))
        columns = set(self.terms.columns[terms].tolist())
        amounts = {i: each for i, each in additive.amounts.items() if i in columns}
        return replace(additive, amounts=amounts)

    @cached_property
    def additive(self) -> Additive:
        """The equation by column, with a product for each term that is first in some pairs."""
        own, of_pairs = np.split(self.coefficients, [len(self.terms)])
        products = []
        for term in np.unique(self.pairs[:, 0]):
            is_first = self.pairs[:, 0] == term
            partners = self._sum_of(self.pairs[is_first, 1], of_pairs[is_first])
            products.append((self._sum_of(np.array([term]), np.ones(1)), partners))
        return replace(self._by_column(own), products=tuple(products))

    @property
    def is_plain(self) -> bool:
        """Whether each term is a column, as it stands."""
        has_others = self.schema.categories or self.schema.dates or self.offset or len(self.pairs)
        return not has_others and len(self.terms) == self.schema.n_columns

    @property
    def is_in_use(self) -> Array:
        """For each coefficient, whether its column is read."""
        is_read = ~np.isin(self.terms.columns, list(self.schema.left_out))
        return np.append(is_read, np.ones(len(self.pairs), np.bool_))

    def _part_of(self, column: int) -> Array:
        """The factor of what a column adds, with its products."""
        assert self.factor is not None
        is_own = self.terms.columns == column
        own = np.flatnonzero(np.append(is_own, is_own[self.pairs].any(axis=1)))
        return self.factor[:, own] @ self.coefficients[own]

    @property
    def known_inference(self) -> Inference:
        """The inference, which must be there."""
        if self.inference is None:
            raise ValueError(
                "This model has no summary of its rows. There is none after a plain descent on the "
                "rows, once coef_ is changed, or in a file of version 1 or of no more rows than "
                'terms. Fit with solver="exact".'
            )
        return self.inference

    def check(self, table: Array) -> None:
        """Refuse rows that have no prediction."""
        if self.means is None:
            require_finite(table, self.schema)
        refuse_infinities(table, self.schema)

    def sums(self, table: Array, n_threads: int) -> Array:
        """Of the terms, for rows of float64."""
        if isinstance(table, ByColumn):
            parts = (np.asarray(table[rows]) for rows in blocks(*table.shape))
            return np.concatenate([self.sums(part, n_threads) for part in parts])
        if not self.schema.categories and not len(self.pairs):
            sums = product(table, self.additive.slopes[:, None], n_threads)[:, 0]
            if np.isfinite(sums).all():
                return sums
        self.check(table)
        sums = np.empty(len(table))
        if len(self.pairs):
            for rows in blocks(len(table), len(self.coefficients)):
                design = self.design(table[rows], n_threads)
                sums[rows] = product(design, self.coefficients[:, None], n_threads)[:, 0]
        else:
            for rows in blocks(*table.shape):
                sums[rows] = self.additive.parts(table[rows]).sum(axis=1)
        return sums

    def residuals(self, rows: Labelled, n_threads: int) -> Array:
        """The targets less the scores."""
        scores = self.sums(rows.values, n_threads) + self.intercept
        return rows.targets - (scores + self.offset.of(rows.values) if self.offset else scores)

    def with_solution(self, coefficients: Array, intercept: float) -> "Equation":
        """The inference holds only for the fitted one."""
        coefficients = np.asarray(coefficients, np.float64)
        if intercept == self.intercept and coefficients.tobytes() == self.coefficients.tobytes():
            return self
        changed = replace(self, coefficients=coefficients, intercept=intercept)
        return replace(changed, inference=None, robust_errors=None, n_clusters=0)

    def _explain_products(self, table: Array, background: Array | None, values: Array) -> float:
        """Add their shares to the values of their columns, and return their mean."""
        means = self.means
        if background is not None:
            parts = blocks(len(background), len(self.coefficients))
            totals = [self.design(background[rows]).sum(axis=0) for rows in parts]
            means = np.sum(totals, axis=0) / len(background)
        assert means is not None
        columns = self.terms.columns[self.pairs]
        for rows in blocks(len(table), len(self.coefficients)):
            shares = shapley_values(self.design(table[rows]), self.pairs, self.coefficients, means)
            np.add.at(values[rows].T, columns, shares.transpose(1, 2, 0))
        return float((means * self.coefficients)[len(self.terms) :].sum())

    def explain(self, table: Array, background: Array | None) -> tuple[Array, float]:
        """What each column adds, less its mean in the background or in training; and the base. An
        offset is a column too, whose mean in training counts as 0."""
        if background is None:
            amounts = (self.coefficients * self.means)[: len(self.terms)]
            means = self.terms.by_column(amounts, self.schema).astype(np.float64)
        else:
            self.check(background)
            means = self.additive.parts(background).mean(axis=0)
            for column, amounts in self.offset.parts(background):
                means[column] += amounts.mean()
        self.check(table)
        values = np.empty(table.shape)
        for rows in blocks(*table.shape):
            values[rows] = self.additive.parts(table[rows]) - means
        for column, amounts in self.offset.parts(table):
            values[:, column] += amounts
        base = self.intercept + means.sum()
        if len(self.pairs):
            base += self._explain_products(table, background, values)
        return values, base

    def _known(self, table: Array) -> Array:
        """With missing values for the absent categories."""
        if len(self.absent):
            table = np.array(table)
        for column in np.unique(self.absent.columns):
            is_absent = np.isin(table[:, column], self.absent.codes[self.absent.columns == column])
            table[is_absent, column] = np.nan
        return table

    def design(self, table: Array, n_threads: int = 1) -> Array:
        """Rows x coefficients."""
        assert self._typical is not None
        fills = self.terms.fills(self._typical)
        return self.terms.design(self._known(table), self.schema, fills, self.pairs, n_threads)

    @cached_property
    def doubts(self) -> Additive:
        """The most that the deviation can be of what a row's unmarked missing values would add."""
        is_unmarked = ~np.isin(self.terms.columns, self.terms.columns[self.terms.codes == MISSING])
        doubts = np.zeros(self.schema.n_columns)
        for column in np.unique(self.terms.columns[is_unmarked]):
            doubts[column] = lengths(self._part_of(column))
        doubts /= np.sqrt(self.known_inference.summary.weight)
        amounts = {
            column: np.append(doubts[column], np.zeros(len(words)))
            for column, words in self.schema.categories.items()
        }
        return self._with_absent(Additive(np.zeros(len(doubts)), doubts, amounts))

    def importances(self) -> Array:
        """Each column's share of the spread that the columns add to the predictions."""
        spreads = np.zeros(self.schema.n_columns)
        for column in np.unique(self.terms.columns):
            spreads[column] = lengths(self._part_of(column))
        return self.schema.by_input(spreads) / (spreads.sum() or 1)

    def scores(self, rows: Labelled, unit: float, n_threads: int) -> list[Summary]:
        """The second pass of `Inference.robust_errors`, or nothing if the rows fit exactly."""
        residuals = self.residuals(rows, n_threads)
        weights = np.square(rows.weights / unit * residuals)
        if not weights.any():
            return []
        if self.is_plain and np.isfinite(residuals).all():
            summary = summarise_table(replace(rows, weights=weights), n_threads)
            if np.isfinite(summary.factor).all():  # or a row of no weight has a missing value
                return [summary]
        weighted = Labelled(rows.values, rows.targets, weights)
        return [summarise_design(weighted, self.design, len(self.coefficients), n_threads)]
