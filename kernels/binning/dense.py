"""Turns each candidate's number into one byte a row."""

from typing import Any

import numpy as np

from ..runtime.atomics import claim_blocks
from ..runtime.bundle import Array, Bytes2D, Cells, Counter, Floats, Floats2D, Int64s
from ..runtime.jit import helper, inline, kernel
from ..runtime.scalars import unsigned
from ..runtime.simd import count_ones, gather, less, load, running_sum, splat
from ..splits.kinds import array_cell, read_number
from ..splits.records import SUBSET, Candidates, Sums
from .records import FEATURE_BLOCK, ROW_BLOCK, Binning

_RUN = 16  # edges that are compared at once. A feature has as many runs of them.


@kernel
def read_features(table: Cells, candidates: Candidates, sums: Sums, numbers: Floats2D) -> None:
    """Write the number that each candidate reads from each row."""
    for top in range(0, len(table), ROW_BLOCK):
        for feature in range(len(candidates)):
            for row in range(top, min(top + ROW_BLOCK, len(table))):
                number = read_number(candidates[feature], sums, array_cell, table, row)
                numbers[feature, unsigned(row)] = number


@inline
def _count_below(edges: Any, number: float) -> int:
    """Of a vector of them. None is below NaN."""
    return count_ones(less(edges, splat(number, _RUN)))


@helper
def _search(rows: Array, binning: Binning, feature: int, numbers: Array, found: Array) -> None:
    """Write a feature's numbers for some rows, and how many edges lie below each."""
    test = binning.candidates[feature]
    edges = binning.edges[feature]
    for i in range(len(rows)):
        numbers[i] = read_number(test, binning.sums, array_cell, rows, i)
    if binning.n_bins[feature] < _RUN:
        for i in range(len(rows)):
            found[i] = _count_below(load(edges, 0, _RUN), numbers[i])
        return
    run_ends = gather(edges, running_sum(splat(_RUN, _RUN)) - splat(1, _RUN))
    for i in range(len(rows)):
        found[i] = _RUN * _count_below(run_ends, numbers[i])
    for i in range(len(rows)):
        found[i] += _count_below(load(edges, found[i], _RUN), numbers[i])


@kernel
def mark_new_numbers(
    counter: Counter, numbers: Floats, found: Int64s, table: Cells, known: Binning, marks: Bytes2D
) -> None:
    """Where a row's number is not among a feature's `known.edges`, set that feature's bit of
    `marks[block, row]`."""
    for top in claim_blocks(counter, len(table), ROW_BLOCK):
        rows = table[top : top + ROW_BLOCK]
        for feature in range(len(known.candidates)):
            _search(rows, known, feature, numbers, found)
            block, member = divmod(feature, FEATURE_BLOCK)
            for i in range(len(rows)):
                matches = numbers[i] == known.edges[feature, unsigned(found[i])]
                is_known = np.isnan(numbers[i]) | (matches & (found[i] < known.n_bins[feature]))
                marks[block, unsigned(top + i)] |= (not is_known) << member


@kernel
def bin_rows(
    counter: Counter, numbers: Floats, found: Int64s, table: Cells, binning: Binning, bins: Bytes2D
) -> None:
    """Write the bins of each claimed block of rows. A category with no bin counts as a missing
    value."""
    for top in claim_blocks(counter, len(table), ROW_BLOCK):
        rows = table[top : top + ROW_BLOCK]
        for feature in range(len(binning.candidates)):
            _search(rows, binning, feature, numbers, found)
            edges = binning.edges[feature]
            missing_bin = binning.n_bins[feature]
            is_subset = binning.candidates[feature]["cut"] == SUBSET
            block, member = divmod(feature, FEATURE_BLOCK)
            output = bins[block][top * FEATURE_BLOCK + member :]
            for i in range(len(rows)):
                has_bin = numbers[i] == (edges[unsigned(found[i])] if is_subset else numbers[i])
                output[unsigned(i * FEATURE_BLOCK)] = found[i] if has_bin else missing_bin
