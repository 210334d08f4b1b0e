"""Bins a sparse table, with no dense copy."""

import numpy as np
from scipy.sparse import vstack

from fastml._core import threads
from fastml._core.types import Array
from fastml._data.sparse import Sparse
from fastml._trees.binning import edges_between
from fastml.kernels.binning.records import BINS, Binning
from fastml.kernels.boosting.records import SparseBins
from fastml.kernels.boosting.sparse import bin_cells
from fastml.kernels.splits.records import Sums

# Every split scans all the bins, so past this many the columns share them out by their cells.
_ALL_BINS = 2**18
_FEWEST_BINS = 8

NO_CELLS = SparseBins(
    np.empty(0, np.int64), np.empty(0, np.int32), np.empty(0, np.uint8), np.empty(0, np.uint8)
)


def splittable(table: Sparse, candidates: Array, min_leaf: int) -> Array:
    """The candidates, which are the columns, less those with too few cells to fill a leaf."""
    is_useful = np.bincount(table.matrix.indices, minlength=table.shape[1]) >= min_leaf
    return candidates[is_useful] if is_useful.any() else candidates[:1]


def sparse_bins(table: Sparse, candidates: Array, sums: Sums, max_bins: int) -> Binning:
    """Bins for some columns, from all the rows."""
    columns = table.matrix[:, candidates["first"]].tocsc()
    n_cells = np.diff(columns.indptr)
    allowed = np.full(len(candidates), max_bins)
    if np.minimum(n_cells, max_bins).sum() > _ALL_BINS:
        shares = n_cells * (_ALL_BINS / n_cells.sum())
        allowed = np.minimum(np.maximum(shares.astype(int), _FEWEST_BINS), max_bins)
    edges = np.full((len(candidates), BINS), np.inf)
    n_bins = np.empty(len(candidates), np.int64)
    for feature, values in enumerate(np.split(columns.data, columns.indptr[1:-1])):
        n_zeros = len(table) - len(values)
        values = values[values == values]
        with_zero = np.append(values, 0) if n_zeros else values
        distinct, counts = np.unique(with_zero, return_counts=True)
        counts[distinct == 0] = n_zeros
        found = edges_between(distinct, counts, allowed[feature])
        edges[feature, : len(found)] = found
        n_bins[feature] = len(found) + 1
    return Binning(candidates, sums, edges, n_bins)


def apply_sparse_bins(tables: list[Sparse], binning: Binning, n_threads: int) -> SparseBins:
    """The bins of the rows of all the tables."""
    matrix = vstack([table.matrix[:, binning.candidates["first"]] for table in tables], "csr")
    matrix.sort_indices()
    cells = SparseBins(
        row_starts=matrix.indptr.astype(np.int64),
        features=matrix.indices.astype(np.int32),
        bins=np.empty(len(matrix.data), np.uint8),
        zero_bins=np.count_nonzero(binning.edges < 0, axis=1).astype(np.uint8),
    )
    threads.run(bin_cells, n_threads, 8 * len(matrix.data), matrix.data, binning, cells)
    return cells
