"""Codes every column of numbers as bins, for a forest with `max_bins`."""

import numpy as np

from fastml._core.types import Array
from fastml._exact.coding import Coded, blank_bytes
from fastml._trees.binning import apply_bins, bins_of
from fastml.kernels.boosting.records import FEATURE_BLOCK
from fastml.kernels.exact.records import TOP
from fastml.kernels.splits.records import Sums


def code_bins(values: Array, columns: Array, sums: Sums, max_bins: int, n_threads: int) -> Coded:
    """`columns` are the candidates that test a column of numbers."""
    binning = bins_of(values, n_threads, columns, sums, max_bins)
    blocks = apply_bins(values, binning, n_threads).reshape(-1, len(values), FEATURE_BLOCK)
    bins = blocks.transpose(1, 0, 2).reshape(len(values), -1)[:, : len(columns)]
    places = columns["first"]
    cells = blank_bytes(*values.shape)
    cells[:, places] = bins
    gaps = np.empty((0, 0), np.int64)
    if (is_gap := bins == binning.n_bins.astype(np.uint8)).any():
        flags = np.zeros(cells.shape, np.bool_)
        flags[:, places] = is_gap
        cells[flags] = TOP
        gaps = np.packbits(flags, axis=1, bitorder="little").view("<i8")
    is_coded = np.zeros(values.shape[1], np.bool_)
    is_coded[places] = True
    return Coded(cells, is_coded, binning.edges, np.maximum(np.cumsum(is_coded) - 1, 0), gaps)
