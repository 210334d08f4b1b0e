"""Chooses the bins that an additive fit works on."""

from collections.abc import Sequence

import numpy as np

from fastml._additive.axes import NO_SUMS, Axis, Test, bins_of, candidates_of
from fastml._core.types import Array
from fastml._data.schema import Schema
from fastml._trees.binning import choose_starts, distinct_numbers, each_feature
from fastml._trees.kinds import kind_of
from fastml._trees.rounding import round_between
from fastml.kernels.splits.records import SUBSET

MOST_BINS = 2**16
_AT_ONCE = 2**24  # positions
_FEWEST_ROWS = 20


def run_starts(counts: Array, most: int) -> Array:
    """Which of some values or bins, with these counts, start a new bin of at most so many."""
    return choose_starts(counts, most) if len(counts) > most else np.arange(1, len(counts))


def count_codes(test: Test, schema: Schema) -> int:
    """Of a test of categories."""
    return len(kind_of(test[0]).labels) or len(schema.categories[test[1]])


def commonest_apart(counts: Array, most: int) -> Array:
    """New bins for some that have no order: the rarer ones share the last bin."""
    kept = np.sort(np.argsort(-counts[:-1], kind="stable")[: most - 1])
    bins = np.full(len(counts), len(kept))
    bins[kept] = np.arange(len(kept))
    return bins


def fine_axes(
    tests: Sequence[Test], table: Array, schema: Schema, most: int, n_threads: int
) -> list[Axis]:
    """Up to so many ranges for a number, and a bin for each category."""
    axes = {}

    def visit(index: int, numbers: Array) -> None:
        test = tests[index]
        distinct, counts = distinct_numbers(np.sort(numbers))
        if kind_of(test[0]).cut == SUBSET:
            by_code = np.bincount(distinct.astype(np.intp), counts, count_codes(test, schema) + 1)
            axes[index] = Axis.of_categories(test, commonest_apart(by_code, MOST_BINS))
        else:
            starts = run_starts(counts, most)
            edges = round_between(distinct[starts - 1], distinct[starts])
            axes[index] = Axis.of_ranges(test, edges)

    each_feature(visit, table, candidates_of(tests), NO_SUMS, n_threads)
    return [axes[index] for index in range(len(tests))]


def coarser(axis: Axis, counts: Array, most: int) -> Array:
    """New bins for an axis of a grid, given the rows in each of its own. A bin of very few rows
    would pass their noise on to the axis's curve."""
    fewest = min(_FEWEST_ROWS, counts.sum() / most / 2)
    if axis.has_categories:
        return commonest_apart(counts, min(most, 1 + int(np.sum(counts[:-1] >= fewest))))
    below = np.append(0, np.cumsum(counts[:-1]))
    starts = [0]
    for start in run_starts(counts[:-1], most).tolist():
        if min(below[start] - below[starts[-1]], below[-1] - below[start]) >= fewest:
            starts.append(start)
    return np.searchsorted([*starts[1:], axis.n_ordered], np.arange(axis.n_bins), "right")


def write_bins(axes: Sequence[Axis], table: Array, n_threads: int, bins: Array) -> None:
    """Into the first rows of an array of axes x rows."""
    step = max(_AT_ONCE // max(len(axes), 1), 1)
    for top in range(0, len(table), step):
        bins[: len(axes), top : top + step] = bins_of(axes, table[top : top + step], n_threads)
