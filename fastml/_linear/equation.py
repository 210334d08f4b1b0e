"""A fitted linear equation, with what is known of its training rows."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fastml._core.types import Array
from fastml._data.inputs import require_finite
from fastml._data.labelled import Labelled
from fastml._data.schema import Schema
from fastml._linear.inference import Inference, reach
from fastml._linear.product import product
from fastml._linear.summary import Summary, lengths, summarise
from fastml._linear.tally import blocks, refuse_infinities, summarise_design
from fastml._linear.terms import MISSING, NO_TERMS, Terms
from fastml._model.additive import Additive
from fastml._model.explain.explanation import Explanation


@dataclass(frozen=True)
class Equation:
    """A field is None where the fit or the file does not give it."""

    schema: Schema
    terms: Terms
    coefficients: Array
    intercept: float
    means: Array | None = None  # of the terms
    inference: Inference | None = None
    robust_errors: Array | None = None
    absent: Terms = NO_TERMS  # categories that no row of any weight had, which count as unknown

    @cached_property
    def additive(self) -> Additive:
        """The equation by column."""
        additive = self.terms.additive(self.coefficients, self.means, self.schema)
        for column, code in zip(self.absent.columns, self.absent.codes, strict=True):
            additive.amounts[column][code + 1] = additive.missing[column]
        return additive

    @property
    def is_plain(self) -> bool:
        """Whether each term is a column, as it stands."""
        has_only_numbers = not (self.schema.categories or self.schema.dates)
        return has_only_numbers and len(self.terms) == self.schema.n_columns

    @property
    def is_in_use(self) -> Array:
        """For each term, whether its column is read."""
        return ~np.isin(self.terms.columns, list(self.schema.left_out))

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

    def predict(self, table: Array, n_threads: int) -> Array:
        """For rows of float64."""
        if not self.schema.categories:
            sums = product(table, self.additive.slopes[:, None], n_threads)[:, 0]
            if np.isfinite(sums).all():
                return sums + self.intercept
        self.check(table)
        sums = np.empty(len(table))
        for rows in blocks(*table.shape):
            sums[rows] = self.additive.parts(table[rows]).sum(axis=1)
        return sums + self.intercept

    def with_solution(self, coefficients: Array, intercept: float) -> "Equation":
        """The inference holds only for the fitted one."""
        if intercept == self.intercept and np.array_equal(coefficients, self.coefficients):
            return self
        coefficients = np.asarray(coefficients, np.float64)
        changed = replace(self, coefficients=coefficients, intercept=intercept)
        return replace(changed, inference=None, robust_errors=None)

    def explain(self, table: Array, background: Array | None) -> Explanation:
        """What each column adds, less its mean in the background or in training."""
        if background is None:
            means = self.terms.by_column(self.coefficients * self.means, self.schema)
        else:
            self.check(background)
            means = self.additive.parts(background).mean(axis=0)
        self.check(table)
        values = np.empty(table.shape)
        for rows in blocks(*table.shape):
            values[rows] = self.additive.parts(table[rows]) - means
        bases = np.full(len(table), self.intercept + means.sum())
        data = table.astype(np.float64)
        return Explanation(values, bases, self.schema.all_names, data, None, self.schema)

    def _known(self, table: Array) -> Array:
        """With missing values for the absent categories."""
        if len(self.absent):
            table = table.copy()
        for column in np.unique(self.absent.columns):
            is_absent = np.isin(table[:, column], self.absent.codes[self.absent.columns == column])
            table[is_absent, column] = np.nan
        return table

    def design(self, table: Array) -> Array:
        """Rows x terms."""
        assert self.means is not None
        return self.terms.filled(self._known(table), self.schema, self.means)

    def doubts(self, table: Array) -> Array:
        """For each row, the most that the deviation can be of what its unmarked missing values
        would add."""
        assert self.inference is not None
        summary = self.inference.summary
        is_missing = np.isnan(self._known(table))
        is_missing[:, self.terms.columns[self.terms.codes == MISSING]] = False
        doubts = np.zeros(len(table))
        for column in np.flatnonzero(is_missing.any(axis=0)):
            own = np.flatnonzero(self.terms.columns == column)
            scatter = lengths(summary.factor[:, own] @ self.coefficients[own])
            doubts += is_missing[:, column] * (scatter / np.sqrt(summary.weight))
        return doubts

    def interval(self, table: Array, weights: Array, level: float, n_threads: int) -> list[Array]:
        """The lower and the upper bounds of some rows' targets."""
        fit = self.known_inference
        if fit.obstacle:
            raise ValueError(f"There are no intervals, since {fit.obstacle}.")
        predictions = self.predict(table, n_threads)
        with np.errstate(divide="ignore"):
            spreads = 1 / np.sqrt(weights)
        for rows in blocks(len(table), len(self.terms)):
            spreads[rows] = np.hypot(spreads[rows], fit.spreads(self.design(table[rows])))
        deviations = np.hypot(fit.residual_error * spreads, self.doubts(table))
        margins = reach(fit.freedom, level) * deviations
        return [predictions - margins, predictions + margins]

    def importances(self) -> Array:
        """Each column's share of the spread that the columns add to the predictions."""
        factor = self.known_inference.summary.factor
        spreads = np.zeros(self.schema.n_columns)
        for column in np.unique(self.terms.columns):
            own = np.flatnonzero(self.terms.columns == column)
            spreads[column] = lengths(factor[:, own] @ self.coefficients[own])
        return spreads / (spreads.sum() or 1)

    def scores(self, rows: Labelled, unit: float, n_threads: int) -> list[Summary]:
        """The second pass of `Inference.robust_errors`, or nothing if the rows fit exactly."""
        residuals = rows.targets - self.predict(rows.values, n_threads)
        weights = np.square(rows.weights / unit * residuals)
        if not weights.any():
            return []
        if self.is_plain and np.isfinite(residuals).all():
            summary = summarise(rows.values, rows.targets, weights, n_threads)
            if np.isfinite(summary.factor).all():  # or a row of no weight has a missing value
                return [summary]
        weighted = Labelled(rows.values, rows.targets, weights)
        return [summarise_design(weighted, self.design, len(self.terms), n_threads)]
