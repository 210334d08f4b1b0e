"""A fitted linear equation, with what is known of its training rows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fastml._core.product import product
from fastml._core.types import Array
from fastml._data.inputs import require_finite
from fastml._data.labelled import Labelled
from fastml._data.schema import Schema
from fastml._export.additive import Additive
from fastml._export.checks import require
from fastml._export.model_file import Saved
from fastml.linear._inference import Inference
from fastml.linear._summary import Summary, summarise
from fastml.linear._tally import blocks, refuse_infinities, summarise_design
from fastml.linear._terms import GAP, NUMBER, Terms


@dataclass(frozen=True)
class Equation:
    """The last three are None where a fit or a file does not give them."""

    schema: Schema
    terms: Terms
    coefficients: Array
    intercept: float
    means: Array | None = None  # of the terms
    inference: Inference | None = None
    robust_errors: Array | None = None

    @cached_property
    def additive(self) -> Additive:
        """The equation by column."""
        return self.terms.additive(self.coefficients, self.means, self.schema)

    @property
    def is_plain(self) -> bool:
        """Whether each term is a column, as it stands."""
        return len(self.terms) == self.schema.n_columns and not (
            self.schema.categories or self.schema.dates
        )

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

    def design(self, table: Array) -> Array:
        """Rows x terms."""
        assert self.means is not None
        return self.terms.filled(table, self.schema, self.means)

    def scores(self, rows: Labelled, unit: float, n_threads: int) -> list[Summary]:
        """The second pass of `Inference.robust_errors`, or nothing if the rows fit exactly."""
        residuals = rows.targets - self.predict(rows.values, n_threads)
        weights = np.square(rows.weights / unit * residuals)
        if not weights.any():
            return []
        if self.is_plain and np.isfinite(residuals).all():
            summary = summarise(rows.values, rows.targets, weights, n_threads)
            if np.isfinite(summary.factor).all():  # or a row of no weight has a gap
                return [summary]
        return [
            summarise_design(
                Labelled(rows.values, rows.targets, weights),
                self.design,
                len(self.terms),
                n_threads,
            )
        ]

    def add_to(self, saved: Saved) -> None:
        """The summary is left out where it has so few rows that it would give them away."""
        saved.numbers["intercept"] = float(self.intercept)
        saved.vectors["coefficients"] = self.coefficients
        if self.means is None:
            return
        saved.vectors |= {
            "term_columns": self.terms.columns,
            "term_codes": self.terms.codes,
            "term_means": self.means,
        }
        fit = self.inference
        if fit is None or fit.summary.n_rows <= len(self.terms) + 1:
            return
        saved.numbers |= {
            "n_rows": fit.summary.n_rows,
            "weight": fit.summary.weight,
            "target_mean": float(fit.summary.means[-1]),
            "has_intercept": fit.has_intercept,
            "is_ridge": fit.is_ridge,
        }
        saved.vectors["factor"] = fit.summary.factor.ravel()
        if self.robust_errors is not None:
            saved.vectors["robust_errors"] = self.robust_errors

    @classmethod
    def read(cls, saved: Saved) -> "Equation":
        """The inverse of `add_to`, for a file that may hold anything."""
        schema = saved.schema
        intercept = saved.number("intercept", float)
        if "term_means" not in saved.vectors:
            require(not schema.categories and not schema.dates, "coefficients")
            coefficients = saved.vector("coefficients", schema.n_columns)
            return cls(schema, Terms.possible(schema), coefficients, intercept)
        terms = _read_terms(saved)
        coefficients = saved.vector("coefficients", len(terms))
        means = saved.vector("term_means", len(terms))
        inference = robust_errors = None
        if "factor" in saved.vectors:
            inference = _read_inference(saved, np.append(coefficients, intercept), means)
        if "robust_errors" in saved.vectors:
            robust_errors = saved.vector("robust_errors", len(terms) + 1)
        return cls(schema, terms, coefficients, intercept, means, inference, robust_errors)


def _read_terms(saved: Saved) -> Terms:
    columns = saved.vectors["term_columns"]
    codes = saved.vector("term_codes", len(columns))
    require((columns >= 0) & (columns < saved.schema.n_columns), "terms")
    require(
        np.count_nonzero(codes == NUMBER) == saved.schema.n_columns - len(saved.schema.categories),
        "terms",
    )
    counts = np.array([len(saved.schema.categories.get(column, ())) for column in columns.tolist()])
    is_number = ~np.isin(columns, list(saved.schema.categories))
    require((codes >= np.where(is_number, NUMBER, GAP)) & (codes < counts), "terms")
    terms = Terms.of(columns, codes)
    require(np.diff(terms.keys) > 0, "terms")
    return terms


def _read_inference(saved: Saved, solution: Array, means: Array) -> Inference:
    factor = saved.vector("factor", len(saved.vectors["factor"])).reshape(-1, len(solution))
    means = np.append(means, saved.number("target_mean", float))
    summary = Summary(saved.number("n_rows", int), saved.number("weight", float), means, factor)
    require(0 < summary.n_rows < 2**63 and summary.weight > 0 and len(factor) > 0, "numbers")
    return Inference(
        summary, solution, saved.number("has_intercept", bool), saved.number("is_ridge", bool)
    )
