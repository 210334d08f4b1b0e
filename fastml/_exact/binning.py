"""Codes every column of numbers as bins. `columns` are the candidates that test those."""

import numpy as np

from fastml._core.types import Array
from fastml._data.labelled import Labelled
from fastml._exact.coding import Coded, blank_bytes
from fastml._trees.binning import apply_bins, bins_of, find_bins
from fastml.kernels.binning.records import Binning
from fastml.kernels.exact.records import TOP
from fastml.kernels.splits.records import Sums

_ROUGH_SAMPLE = 2048  # rows; rough bins only decide how fast the search is


def _code(values: Array, binning: Binning, lowest: int, n_threads: int) -> Coded:
    """The bins as bytes, from `lowest` up."""
    indices = binning.candidates["first"]
    words = apply_bins(values, binning, n_threads).view(np.uint64)  # each of a block's eight bins
    bins = np.ascontiguousarray(words.T).view(np.uint8)[:, : len(indices)]
    is_missing = bins == binning.n_bins.astype(np.uint8)
    cells = blank_bytes(*values.shape)
    is_prefix = indices[-1] == len(indices) - 1
    columns = slice(len(indices)) if is_prefix else indices  # a slice is many times as fast
    cells[:, columns] = bins + np.uint8(lowest)
    missing = np.empty((0, 0), np.int64)
    if is_missing.any():
        flags = np.zeros(cells.shape, np.bool_)
        flags[:, columns] = is_missing
        cells[flags] = TOP
        missing = np.packbits(flags, axis=1, bitorder="little").view("<i8")
    is_coded = np.zeros(values.shape[1], np.bool_)
    is_coded[indices] = True
    return Coded(cells, is_coded, binning.edges, np.maximum(np.cumsum(is_coded) - 1, 0), missing)


def code_bins(values: Array, columns: Array, sums: Sums, max_bins: int, n_threads: int) -> Coded:
    """For a forest with `max_bins`, which cuts only between them."""
    rows = Labelled(values, np.zeros(len(values)), np.ones(len(values)))
    return _code(values, bins_of(rows, columns, sums, max_bins, n_threads), 0, n_threads)


def code_rough_bins(values: Array, columns: Array, sums: Sums, n_threads: int) -> Coded:
    """For an exact search, which rules cuts out by them. They start at 1."""
    sample = np.ascontiguousarray(values[:: -(-len(values) // _ROUGH_SAMPLE)])
    return _code(values, find_bins(sample, [], columns, sums, TOP - 1, n_threads), 1, n_threads)
