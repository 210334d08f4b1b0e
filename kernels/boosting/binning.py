"""Turns each column, pair and window into one byte a row."""

from ..atomics import claim
from ..jit import kernel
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
            n_bins, step = binning.n_bins[feature], BINS // 2
            for i in range(size):
                values[i], found[i] = read_test(test, table, unsigned(top + i), windows), 0
            while step:  # one binary search for all the rows, with no branch to mispredict
                for i in range(size if step <= n_bins else 0):
                    found[i] += step * (edges[unsigned(found[i] + step - 1)] < values[i])
                step //= 2
            output, categories = (
                bins[feature // BAND][top * BAND + feature % BAND :],
                test["kind"] == CATEGORY,
            )
            for i in range(size):
                known = values[i] == (edges[unsigned(found[i])] if categories else values[i])
                output[unsigned(i * BAND)] = found[i] if known else n_bins
