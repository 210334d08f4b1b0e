"""Puts checked arrays into the forms that the tree kernels read."""

import numpy as np

from fastml._core import threads
from fastml._core.types import Array
from fastml._trees.kinds import Reads, reading, trait
from fastml.kernels.exact.bytes.coding import to_bytes
from fastml.kernels.exact.criteria import ENTROPY
from fastml.kernels.exact.records import (
    BIN_STRIDE,
    LANES,
    MAX_KEY,
    NO_KEYS,
    STRIP,
    Scratch,
    Table,
    Targets,
)
from fastml.kernels.linalg.transpose import transpose
from fastml.kernels.runtime.bundle import aligned
from fastml.kernels.splits.records import Sums

_MAX_BYTE_WINDOW = MAX_KEY // 255
_PADDING = 8 * LANES  # vector loads may run this far past a node's last row
_UNITS_PER_ROW = 16  # histograms count weight in units this much finer than the mean weight

_ONE_HOT = aligned((LANES + 1) * LANES, np.uint8)
_ONE_HOT[:] = np.eye(LANES + 1, LANES).ravel()


def _as_bytes(values: Array, n_threads: int) -> Array | None:
    """A copy whose rows each start a cache line and fill whole strips, if all values are bytes."""
    width = -(-values.shape[1] // STRIP) * STRIP
    copy = aligned(len(values) * width, np.uint8).reshape(-1, width)
    fits = np.ones(1, np.bool_)
    threads.run(to_bytes, n_threads, values.size / 8, values, copy, fits)
    return copy if fits[0] else None


def _by_column(values: Array, n_columns: int, dtype: type, n_threads: int) -> Array:
    columns: Array = np.empty((n_columns, len(values)), dtype)
    if n_columns:
        threads.run(transpose, n_threads, columns.size, values, columns)
    return columns


def code_table(
    values: Array, n_categories: Array, candidates: Array, sums: Sums, sampled: bool, n_threads: int
) -> Table:
    """A private copy of the values, which any number of trees may share.

    It holds bytes if all the values are, and float64 otherwise. `sampled` says that a node reads
    only a few of the columns.
    """
    n_columns = values.shape[1]
    keys = trait(candidates, lambda kind: kind.keys).astype(np.uint8)
    sums_fit = np.diff(sums.starts).max(initial=0) <= _MAX_BYTE_WINDOW and (sums.weights == 1).all()
    by_row = _as_bytes(values, n_threads) if sums_fit and not n_categories.any() else None
    if by_row is None:
        keys[:] = NO_KEYS
        floats = _by_column(values, n_columns, np.float64, n_threads)
        by_row = by_column = np.empty((0, 0), np.uint8)
    else:
        floats = np.empty((0, 0))
        reads_singly = sampled or (keys == NO_KEYS).any()
        by_column = _by_column(by_row, n_columns if reads_singly else 0, np.uint8, n_threads)
    return Table(
        floats=floats,
        bytes=by_row.ravel(),
        row_step=by_row.shape[1],
        byte_columns=by_column,
        gathers=sampled,
        n_categories=n_categories,
        candidates=candidates,
        keys=keys,
        sums=sums,
    )


def code_targets(criterion: int, n_classes: int, values: Array, weights: Array) -> Targets:
    """Bundle targets (or class numbers) and weights with what the kernels may assume of them."""
    total = weights.sum()
    max_count = min(_UNITS_PER_ROW * len(weights), 2**31 - 1)
    whole = bool(total <= max_count and (weights == np.rint(weights)).all())
    max_count = int(total) if whole else max_count
    xlogx = np.arange(max_count + 1.0 if criterion == ENTROPY else 0.0)
    xlogx[1:] *= np.log2(xlogx[1:])
    labels = values.astype(np.uint32) if n_classes else np.empty(0, np.uint32)
    unit = whole and bool(weights.max() == 1)
    values = values.astype(np.float64)
    sizes = np.abs(values[values != 0])
    tame = whole and bool(sizes.min(initial=1) > 1e-50 and sizes.max(initial=1) < 1e50)
    return Targets(
        criterion, values, labels, n_classes, weights, unit, whole, tame, max_count, xlogx
    )


def new_scratch(n_rows: int, n_classes: int, table: Table) -> Scratch:
    """One thread's working space. Pages that a fit never touches cost no memory."""
    size = n_rows + _PADDING
    n_strips = table.row_step // STRIP
    # Pairs and windows come back to a strip; single columns are done with it when they move on.
    kept_strips = (
        n_strips if not reading(table.candidates, Reads.COLUMN).all() else min(n_strips, 1)
    )
    return Scratch(
        numbers=np.empty(size),
        keys=aligned(size, np.uint16),
        slots=aligned(size, np.uint16),
        class_places=np.empty(size, np.int32),
        counts=np.empty(size, np.int32),
        weights=np.empty(size),
        centred=np.empty(size),
        entries=np.empty(size, np.int64),
        right_costs=np.zeros(size),
        tile=aligned(size * max(STRIP * kept_strips, 2), np.uint8),
        strips=np.full(n_strips + 1, -1, np.int64),
        spare_numbers=np.empty(size),
        spare_entries=np.empty(size, np.int64),
        buckets=np.empty(size, np.uint32),
        bucket_ends=np.empty(size, np.uint32),
        pending=np.empty(size // 8 + 2, np.int64),
        classes=np.zeros(n_classes + 1, np.uint32),
        class_ends=np.empty(n_classes, np.int64),
        class_counts=np.empty(n_classes + 1, np.int64),
        class_weights=np.empty(n_classes),
        class_bins=aligned(n_classes * BIN_STRIDE, np.int32),
        moment_bins=np.zeros(3 * BIN_STRIDE),
        one_hot=_ONE_HOT,
        running=np.zeros(n_classes * BIN_STRIDE, np.int32),
        sides=aligned(3 * BIN_STRIDE, np.float64),
        lane_costs=aligned((257 + n_classes) * STRIP * bool(n_strips), np.float64),
        waiting=np.empty(64, np.int64),
        free_splits=np.zeros(2, np.int64),
        category_sums=np.empty((table.n_categories.max(), 2)),
        drawn_at=np.full(len(table.candidates), -1, np.int32),
    )
