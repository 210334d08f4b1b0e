"""Turns each column, pair and window into one byte a row."""

import numpy as np

from ..atomics import claim
from ..jit import inline, kernel
from ..records import CATEGORY, Array, Windows
from ..simd import unsigned
from ..traverse import read_test
from .records import BAND, BINS, Binning

BLOCK = 256  # rows to a task


@kernel
def read_band(table: Array, candidates: Array, windows: Windows, values: Array) -> None:
    """Write the number that each candidate reads from each row."""
    for top in range(0, len(table), BLOCK):
        for feature in range(len(candidates)):
            for row in range(top, min(top + BLOCK, len(table))):
                values[feature, unsigned(row)] = read_test(
                    candidates[feature], table, unsigned(row), windows
                )


@inline
def _search(
    table: Array,
    top: int,
    binning: Binning,
    feature: int,
    windows: Windows,
    values: Array,
    found: Array,
) -> None:
    """Write a feature's values for the rows from `top` on, and how many edges lie below each."""
    test, edges = binning.candidates[feature], binning.edges[feature]
    for i in range(len(values)):
        values[i], found[i] = read_test(test, table, unsigned(top + i), windows), 0
    step = BINS // 2
    while step > binning.n_bins[feature]:
        step //= 2
    while step:  # one binary search for all the rows, with no branch to mispredict
        for i in range(len(values)):
            found[i] += step * (edges[unsigned(found[i] + step - 1)] < values[i])
        step //= 2


@kernel
def mark_new_values(
    counter: Array,
    values: Array,
    found: Array,
    table: Array,
    known: Binning,
    windows: Windows,
    marks: Array,
) -> None:
    """Where a row's value is not among a feature's `known.edges`, set that feature's bit of
    `marks[band, row]`."""
    while True:
        top = claim(counter) * BLOCK
        if top >= len(table):
            return
        size = min(BLOCK, len(table) - top)
        for feature in range(len(known.candidates)):
            _search(table, top, known, feature, windows, values[:size], found)
            edges, output = known.edges[feature], marks[feature // BAND][top:]
            for i in range(size):
                is_new = (values[i] == values[i]) & (values[i] != edges[unsigned(found[i])])
                is_new |= (found[i] == known.n_bins[feature]) & (values[i] == np.inf)
                output[i] |= is_new << feature % BAND


@kernel
def bin_rows(
    counter: Array,
    values: Array,
    found: Array,
    table: Array,
    binning: Binning,
    windows: Windows,
    bins: Array,
) -> None:
    """Write the bins of each claimed block of rows. A category with no bin counts as a gap."""
    while True:
        top = claim(counter) * BLOCK
        if top >= len(table):
            return
        size = min(BLOCK, len(table) - top)
        for feature in range(len(binning.candidates)):
            test, edges = binning.candidates[feature], binning.edges[feature]
            n_bins = binning.n_bins[feature]
            _search(table, top, binning, feature, windows, values[:size], found)
            output, categories = (
                bins[feature // BAND][top * BAND + feature % BAND :],
                test["kind"] == CATEGORY,
            )
            for i in range(size):
                known = values[i] == (edges[unsigned(found[i])] if categories else values[i])
                output[unsigned(i * BAND)] = found[i] if known else n_bins
