"""The summary of a raw table's rows, which merges with that of rows with other missing values or
categories."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import reduce
from operator import add

import numpy as np

from fastml._core.phrases import at_row
from fastml._core.scales import tame_weights
from fastml._core.types import Array
from fastml._data.by_column import ByColumn
from fastml._data.inputs import incomplete_columns
from fastml._data.labelled import Labelled
from fastml._data.schema import Schema
from fastml._linear.summary import Summary, summarise
from fastml._linear.terms import MISSING, NUMBER, Terms, units_of

_BLOCK_CELLS = 2**21


def refuse_infinities(table: Array, schema: Schema) -> None:
    """A linear model has no use for them."""
    for rows in blocks(*table.shape):
        if (is_infinite := np.isinf(table[rows])).any():
            row, column = divmod(int(is_infinite.argmax()), table.shape[1])
            raise ValueError(
                f"{schema.label(column)} is infinite {at_row(rows.start + row)}, and a linear "
                "model cannot use that. Correct or empty the cell, or use a tree model."
            )


def blocks(n_rows: int, n_terms: int) -> Iterator[slice]:
    """Runs of rows whose designs are small, yet tall enough to repay merging their summaries."""
    height = max(_BLOCK_CELLS // (n_terms + 1), 4 * n_terms)
    return (slice(top, top + height) for top in range(0, n_rows, height))


def summarise_design(
    rows: Labelled, design: Callable[[Array], Array], n_terms: int, n_threads: int
) -> Summary:
    """That of the rows' terms, which are made a block at a time."""
    parts = (rows[block] for block in blocks(len(rows), n_terms))
    parts = (part for part in parts if part.weights.any())
    summaries = (summarise(design(p.values), p.targets, p.weights, n_threads) for p in parts)
    return reduce(add, summaries)


def summarise_table(rows: Labelled, n_threads: int) -> Summary:
    """That of the rows' columns as they are."""
    if isinstance(rows.values, ByColumn):
        return summarise_design(rows, np.asarray, rows.values.shape[1], n_threads)
    return summarise(rows.values, rows.targets, rows.weights, n_threads)


def _present_means(rows: Labelled, columns: frozenset[int], schema: Schema) -> Array:
    """For each column, the mean of its numbers; or 0, if it is not among the `columns` or has
    none."""
    means = np.zeros(schema.n_columns)
    weights = tame_weights(rows.weights)
    for column in columns:
        cells = rows.values[:, column]
        is_present = (cells == cells) & (weights > 0)
        if is_present.any():
            first = cells[is_present][0]  # so that a constant column stays exactly that
            offsets = cells[is_present] - first
            means[column] = first + np.average(offsets, weights=weights[is_present])
    return means / units_of(schema)


@dataclass(frozen=True)
class Tally:
    """A summary of all the possible terms, in which a missing value is filled with its term's
    mean."""

    terms: Terms
    summary: Summary

    @classmethod
    def of(cls, rows: Labelled, schema: Schema, n_threads: int) -> "Tally":
        """That of some rows."""
        if not schema.categories and not schema.dates:  # the table may be its own design
            summary = summarise_table(rows, n_threads)
            if np.isfinite(summary.factor).all():
                return cls(Terms.possible(schema), summary)
        refuse_infinities(rows.values, schema)
        incomplete = incomplete_columns(rows.values)
        terms = Terms.possible(schema, incomplete)
        fills = terms.fills(_present_means(rows, incomplete, schema)[terms.columns])
        summary = summarise_design(
            rows,
            lambda table: terms.design(table, schema, fills, n_threads=n_threads),
            len(terms),
            n_threads,
        )
        if not np.isfinite(summary.factor).all():
            raise ValueError("X or y holds values whose squares overflow. Rescale them.")
        return cls(terms, summary)

    def recoded(self, old: Schema, new: Schema) -> "Tally":
        """For a schema with further categories."""
        codes = self.terms.codes
        for column, words in old.categories.items():
            code_of = {word: code for code, word in enumerate(new.categories[column])}
            codes[(self.terms.columns == column) & (codes >= 0)] = [code_of[word] for word in words]
        return replace(self, terms=Terms.of(self.terms.columns, codes))

    def _widened(self, terms: Terms) -> Summary:
        """With zeros for further terms."""
        indices = np.append(np.searchsorted(terms.keys, self.terms.keys), len(terms))
        wider = np.zeros((len(self.summary.factor) + 1, len(terms) + 1))
        wider[:, indices] = np.vstack([self.summary.means, self.summary.factor])
        return replace(self.summary, means=wider[0], factor=wider[1:])

    def __add__(self, other: "Tally") -> "Tally":
        terms = Terms(np.union1d(self.terms.keys, other.terms.keys))
        parts = self._widened(terms), other._widened(terms)
        follows_number = (terms.codes[:-1] == NUMBER) & (np.diff(terms.columns) == 0)
        marks = 1 + np.flatnonzero((terms.codes[1:] == MISSING) & follows_number)
        numbers = marks - 1
        present = [part.weight * (1 - part.means[marks]) for part in parts]
        total = sum(present)
        share = np.divide(present[1], total, out=np.zeros(len(marks)), where=total > 0)
        first, second = (part.means[numbers] for part in parts)
        fills = first + share * (second - first)
        for part in parts:  # a new fill adds a multiple of the mark to the number
            shifts = fills - part.means[numbers]
            part.factor[:, numbers] += shifts * part.factor[:, marks]
            part.means[numbers] += shifts * part.means[marks]
        return Tally(terms, parts[0] + parts[1])

    @property
    def absent(self) -> Terms:
        """The categories that no row of any weight has."""
        return Terms(self.terms.keys[(self.terms.codes >= 0) & (self.summary.means[:-1] == 0)])

    def unseen_row(self, schema: Schema) -> Array:
        """Each term's mean. But an unseen category is a blend of the others, in which each counts
        by one over its weight, and the blank not at all."""
        columns, codes = self.terms.columns, self.terms.codes
        means = self.summary.means[:-1]
        is_word = (codes >= 0) & (codes != schema.blank_codes[columns]) & (means > 0)
        rarities = np.where(is_word, 1 / np.maximum(means, 1e-290), 0)
        totals = self.terms.by_column(rarities, schema)[columns]
        return np.where(totals > 0, rarities / np.where(totals > 0, totals, 1), means)

    def identified(self, schema: Schema, has_intercept: bool) -> "Tally":
        """Without the marks that no row has, and each column's first word, which is its
        reference. With no intercept, the first such column keeps them all."""
        codes = self.terms.codes
        varies = self.summary.factor[:, :-1].any(axis=0)
        occurs = (self.summary.means[:-1] != 0) & (varies | (codes >= 0))
        is_blank = codes == schema.blank_codes[self.terms.columns]
        is_kept = (codes == NUMBER) | (occurs & (varies | ~is_blank))
        categories = np.flatnonzero(is_kept & (codes >= 0) & ~is_blank)
        firsts = categories[np.unique(self.terms.columns[categories], return_index=True)[1]]
        is_kept[firsts[0 if has_intercept else 1 :]] = False
        if is_kept.all():
            return self
        summary = self.summary.of_columns(np.append(is_kept, True))
        return Tally(Terms(self.terms.keys[is_kept]), summary)
