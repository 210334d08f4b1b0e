"""Puts checked arrays into the forms that the tree kernels read."""

import numpy as np

from fastml import _threads
from fastml.kernels import arrange
from fastml.kernels.bundle import aligned
from fastml.kernels.features import MAX_KEY
from fastml.kernels.records import (
    BIN_STRIDE,
    CATEGORY,
    COLUMN,
    ENTROPY,
    LANES,
    STRIP,
    Array,
    Scratch,
    Table,
    Targets,
    Windows,
)

_MAX_BYTE_WINDOW = MAX_KEY // 255
_PADDING = 8 * LANES  # vector loads may run this far past a node's last row
_UNITS_PER_ROW = 16  # histograms count weight in units this much finer than the mean weight

_ONE_HOT = aligned((LANES + 1) * LANES, np.uint8)
_ONE_HOT[:] = np.eye(LANES + 1, LANES).ravel()


def _as_bytes(values: Array, threads: int) -> Array | None:
    """A copy whose rows each start a cache line and fill whole strips, if all values are bytes."""
    height, width = len(values), -(-values.shape[1] // STRIP) * STRIP
    copy, fits = aligned(height * width, np.uint8).reshape(height, width), np.ones(1, np.bool_)
    _threads.run(arrange.to_bytes, threads, values.size / 8, values, copy, fits)
    return copy if fits[0] else None


def code_table(
    values: Array,
    n_categories: Array,
    candidates: Array,
    windows: Windows,
    sampled: bool,
    threads: int,
) -> Table:
    """A private copy of the values, which any number of trees may share.

    It holds bytes if all the values are, and float64 otherwise. `sampled` says that a node reads
    only a few of the columns.
    """
    n_rows, n_columns = values.shape
    tests = (n_categories, candidates, windows.starts, windows.columns)
    longest = np.diff(windows.starts).max(initial=0)
    may_be_bytes = longest <= _MAX_BYTE_WINDOW and not (candidates["kind"] == CATEGORY).any()
    by_row = _as_bytes(values, threads) if may_be_bytes else None
    if by_row is None:
        floats = np.empty((n_columns, n_rows))
        _threads.run(arrange.transpose, threads, values.size, values, floats)
        return Table(floats, np.empty(0, np.uint8), 0, np.empty((0, 0), np.uint8), *tests)
    by_column = np.empty((n_columns if sampled else 0, n_rows), np.uint8)
    if sampled:
        _threads.run(arrange.transpose, threads, values.size, by_row, by_column)
    return Table(np.empty((0, 0)), by_row.ravel(), by_row.shape[1], by_column, *tests)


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
        criterion, n_classes, values, labels, weights, unit, whole, tame, max_count, xlogx
    )


def new_scratch(n_rows: int, n_classes: int, table: Table, halt: Array) -> Scratch:
    """One thread's working space. Pages that a fit never touches cost no memory."""
    size, n_strips = n_rows + _PADDING, table.row_step // STRIP
    # Pairs and windows come back to a strip; single columns are done with it when they move on.
    kept_strips = n_strips if table.candidates["kind"][-1] != COLUMN else min(n_strips, 1)
    return Scratch(
        values=np.empty(size),
        keys=aligned(size, np.uint16),
        slots=aligned(size, np.uint16),
        channels=np.empty(size, np.int32),
        counts=np.empty(size, np.int32),
        weights=np.empty(size),
        centred=np.empty(size),
        entries=np.empty(size, np.int64),
        costs=np.zeros(size),
        tile=aligned(size * max(STRIP * kept_strips, 2), np.uint8),
        strips=np.full(n_strips + 1, -1, np.int64),
        spare_values=np.empty(size),
        spare_entries=np.empty(size, np.int64),
        buckets=np.empty(size, np.uint32),
        bucket_ends=np.empty(size, np.uint32),
        pending=np.empty(size // 8 + 2, np.int64),
        classes=np.zeros(n_classes + 1, np.uint32),
        class_ends=np.empty(n_classes, np.int64),
        class_counts=np.empty(n_classes + 1, np.int64),
        sums=np.empty(n_classes),
        class_bins=aligned(n_classes * BIN_STRIDE, np.int32),
        moment_bins=np.zeros(3 * BIN_STRIDE),
        one_hot=_ONE_HOT,
        running=np.zeros(n_classes * BIN_STRIDE, np.int32),
        sides=aligned(3 * BIN_STRIDE, np.float64),
        lane_costs=aligned((257 + n_classes) * STRIP * bool(n_strips), np.float64),
        waiting=np.empty(64, np.int64),
        category_sums=np.empty((table.n_categories.max(), 2)),
        drawn_at=np.full(len(table.candidates), -1, np.int32),
        halt=halt,
    )
