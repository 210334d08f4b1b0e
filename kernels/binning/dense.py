"""Turns each candidate's number into one byte a row."""

import numpy as np

from ..runtime.atomics import claim_blocks
from ..runtime.bundle import Array, Bytes2D, Cells, Counter, Floats, Floats2D, Int64s
from ..runtime.jit import helper, kernel
from ..runtime.scalars import unsigned
from ..splits.kinds import array_cell, read_number
from ..splits.records import SUBSET, Candidates, Sums
from .records import BINS, FEATURE_BLOCK, ROW_BLOCK, Binning


@kernel
def read_features(table: Cells, candidates: Candidates, sums: Sums, numbers: Floats2D) -> None:
    """Write the number that each candidate reads from each row."""
    for top in range(0, len(table), ROW_BLOCK):
        for feature in range(len(candidates)):
            for row in range(top, min(top + ROW_BLOCK, len(table))):
                number = read_number(candidates[feature], sums, array_cell, table, row)
                numbers[feature, unsigned(row)] = number


@helper
def _search(rows: Array, binning: Binning, feature: int, numbers: Array, found: Array) -> None:
    """Write a feature's numbers for some rows, and how many edges lie below each."""
    test = binning.candidates[feature]
    edges = binning.edges[feature]
    for i in range(len(rows)):
        numbers[i] = read_number(test, binning.sums, array_cell, rows, i)
        found[i] = 0
    step = BINS // 2
    while step > binning.n_bins[feature]:
        step //= 2
    while step:  # one binary search for all the rows, with no branch to mispredict
        for i in range(len(rows)):
            found[i] += step * (edges[unsigned(found[i] + step - 1)] < numbers[i])
        step //= 2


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
