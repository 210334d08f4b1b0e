"""The terms of a linear equation, and how a table's columns become them."""

from dataclasses import dataclass

import numpy as np

from fastml._core import threads
from fastml._core.types import Array
from fastml._data.dates import DAY
from fastml._data.schema import Schema
from fastml._linear.rounding import USUAL_PRECISION
from fastml._model.additive import Additive
from fastml.kernels.linalg.design import MISSING, NUMBER, write_design

NO_PAIRS = np.empty((0, 2), np.int64)
MAX_CATEGORIES = 5000  # in all the columns: a fit's time grows with the square of the terms


def _keys(columns: Array, codes: Array | int) -> Array:
    return (np.asarray(columns, np.int64) << 32) + (codes - NUMBER)


def units_of(schema: Schema) -> Array:
    """For each column, what counts as 1: a date's slope is for a day."""
    units = np.ones(schema.n_columns)
    units[list(schema.dates)] = DAY
    return units


@dataclass(frozen=True)
class Terms:
    """Each is a key made of a column and a code. They are in order."""

    keys: Array

    @classmethod
    def of(cls, columns: Array, codes: Array) -> "Terms":
        """From their parts."""
        return cls(_keys(columns, codes))

    @classmethod
    def possible(cls, schema: Schema, missing: frozenset[int] = frozenset()) -> "Terms":
        """Every number and every category, and the marks of some columns' missing values."""
        if (count := sum(map(len, schema.categories.values()))) > MAX_CATEGORIES:
            largest = max(schema.categories, key=lambda column: len(schema.categories[column]))
            raise ValueError(
                f"X has {count:,} categories, the most in "
                f"{schema.label(largest)}, and a "
                f"linear model's limit is {MAX_CATEGORIES:,}. Leave that out, or use boosting."
            )
        keys = [
            _keys(np.setdiff1d(np.arange(schema.n_columns), list(schema.categories)), NUMBER),
            _keys(np.array(list(missing)), MISSING),
        ]
        for i, words in schema.categories.items():
            keys.append(_keys(np.array(i), np.arange(len(words))))
        return cls(np.sort(np.concatenate(keys)))

    def __len__(self) -> int:
        return len(self.keys)

    @property
    def columns(self) -> Array:
        """Of each term."""
        return self.keys >> 32

    @property
    def codes(self) -> Array:
        """Of each term."""
        return (self.keys & (2**32 - 1)) + NUMBER

    def names(self, schema: Schema) -> list[str]:
        """As a summary prints them."""
        names = []
        for column, code in zip(self.columns.tolist(), self.codes.tolist(), strict=True):
            if code == NUMBER:
                suffix = " (days)" if column in schema.dates else ""
            elif code in (MISSING, schema.blank_codes[column]):
                suffix = " is missing"
            else:
                suffix = f" = {schema.categories[column][code]}"
            names.append(schema.name(column) + suffix)
        return names

    def design(
        self,
        table: Array,
        schema: Schema,
        fills: Array,
        pairs: Array = NO_PAIRS,
        n_threads: int = 1,
    ) -> Array:
        """Rows x terms, and then the products of some pairs of them. `fills` has each term's value
        where its column is missing."""
        design = np.empty((len(table), len(self) + len(pairs)))
        parts = self.columns, self.codes, units_of(schema)[self.columns], fills, pairs
        threads.run(
            write_design, n_threads, design.size, np.ascontiguousarray(table), *parts, design
        )
        return design

    def fills(self, means: Array) -> Array:
        """Each term's value where its column has NaN, given those of a typical row. A column of
        categories has a mark if it is ordered, or if it comes from a file older than version 4."""
        is_marked = np.isin(self.columns, self.columns[self.codes == MISSING])
        return np.where(
            self.codes == MISSING, 1.0, np.where((self.codes >= 0) & is_marked, 0, means)
        )

    def precisions(self, schema: Schema) -> Array:
        """The relative error that each term's values may have come with."""
        is_float32 = (self.codes == NUMBER) & np.isin(self.columns, list(schema.float32s))
        return np.where(is_float32, np.finfo(np.float32).eps / 2, USUAL_PRECISION)

    def by_column(self, amounts: Array, schema: Schema) -> Array:
        """The sum of each column's terms' amounts."""
        return np.bincount(self.columns, amounts, schema.n_columns)

    def additive(self, coefficients: Array, means: Array | None, schema: Schema) -> Additive:
        """The equation by column. With no `means` of the terms, missing values have no value."""
        columns, codes = self.columns, self.codes
        slopes = self.by_column(coefficients * (codes == NUMBER), schema) / units_of(schema)
        if means is None:
            return Additive(slopes, np.full(schema.n_columns, np.nan), {})
        missing = self.by_column(coefficients * self.fills(means), schema)
        amounts = {}
        for column, words in schema.categories.items():
            own = (columns == column) & (codes >= 0)
            amounts[column] = np.append(missing[column], np.zeros(len(words)))
            amounts[column][codes[own] + 1] = coefficients[own]
        return Additive(slopes, missing, amounts)


NO_TERMS = Terms(np.empty(0, np.int64))
