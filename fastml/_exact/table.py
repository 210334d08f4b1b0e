"""Puts checked arrays into the forms that the tree kernels read."""

import numpy as np

from fastml._core import threads
from fastml._core.types import Array
from fastml._data.schema import Schema
from fastml._exact.binning import code_bins, code_rough_bins
from fastml._exact.coding import WHOLE_BYTES, Coded, code_bytes
from fastml._exact.oblique import new_learning
from fastml._model.candidates import Tests
from fastml._model.kinds import Reads
from fastml._model.node_tests import cycles_of, key_forms, reading
from fastml.kernels.exact.criteria.base import Criterion
from fastml.kernels.exact.oblique.records import Standard
from fastml.kernels.exact.records import (
    BIN,
    BIN_STRIDE,
    BYTE,
    BYTE_SUM,
    LANES,
    MAX_KEY,
    MOMENTS,
    NO_KEYS,
    NOWHERE,
    STRIP,
    Scratch,
    Table,
    Targets,
)
from fastml.kernels.linalg.transpose import transpose
from fastml.kernels.runtime.bundle import aligned
from fastml.kernels.splits.records import TRUTH, Sums

_MAX_BYTE_WINDOW = MAX_KEY // 255
# On a table of floats with this many columns and rows, ruling most columns out by their bins is
# faster than keeping them all sorted.
_WIDE = 64
_TALL = 1024
_MONTHS = 12  # the most codes that a part of a date has
_PADDING = 8 * LANES  # vector loads may run this far past a node's last row
_UNITS_PER_ROW = 16  # histograms count weight in units this much finer than the mean weight

_ONE_HOT = aligned((LANES + 1) * LANES, np.uint8)
_ONE_HOT[:] = np.eye(LANES + 1, LANES).ravel()


def _by_column(values: Array, columns: Array, dtype: type, n_threads: int) -> Array:
    """Some columns, each as a row."""
    if 8 * len(columns) < columns[-1]:
        return np.ascontiguousarray(values[:, columns].T, dtype)
    rows: Array = np.empty((columns[-1] + 1, len(values)), dtype)
    threads.run(transpose, n_threads, rows.size, values, rows)
    return rows if len(rows) == len(columns) else rows[columns]


def _related(candidates: Array, sums: Sums) -> Array:
    """The columns that pairs and sums read."""
    pairs = candidates[reading(candidates, Reads.PAIR)]
    columns = np.concatenate([pairs["first"], pairs["second"], sums.columns])
    return np.flatnonzero(np.bincount(columns))


def _choose_key_forms(candidates: Array, sums: Sums, coded: Coded, levels: Array | None) -> Array:
    """`Table.key_forms`. `levels` are any that all the columns of pairs and sums share."""
    forms = key_forms(candidates)
    columns = np.flatnonzero(forms == BYTE)
    forms[columns[~coded.is_coded[candidates["first"][columns]]]] = NO_KEYS
    if levels is None:
        forms[forms != BYTE] = NO_KEYS
    elif not np.array_equal(levels, WHOLE_BYTES):  # ranks can be compared, but not added
        forms[(forms != BYTE) & (candidates["cut"] != TRUTH)] = NO_KEYS
    elif np.diff(sums.starts).max(initial=0) > _MAX_BYTE_WINDOW or (sums.weights != 1).any():
        forms[forms == BYTE_SUM] = NO_KEYS
    return forms


def code_table(
    values: Array,
    schema: Schema,
    tests: Tests,
    standard: Standard,
    sampled: bool,
    n_threads: int,
    max_bins: int | None = None,
) -> Table:
    """A private copy of the values, which any number of trees may share.

    `sampled` says that a node reads only a few of the columns.
    """
    candidates, sums = tests
    n_categories = schema.n_categories
    n_columns = values.shape[1]
    is_number = n_categories == 0
    related = _related(candidates, sums)
    coded = code_bytes(values, is_number, related, n_threads)
    is_float = ~coded.is_coded
    levels = coded.shared_levels(related) if len(related) else None
    columns = candidates[: is_number.sum()]
    if max_bins is not None and len(columns) and not coded.has_at_most(max_bins, is_number):
        coded = code_bins(values, columns, sums, max_bins, n_threads)
        is_float[:] = True  # thresholds, pairs and sums still come from the values
        forms = _choose_key_forms(candidates, sums, coded, None)
    elif not len(coded.bytes) and len(columns) >= _WIDE and len(values) >= _TALL and not sampled:
        coded = code_rough_bins(values, columns, sums, n_threads)
        forms = _choose_key_forms(candidates, sums, coded, None)
        forms[forms == BYTE] = BIN
    else:
        forms = _choose_key_forms(candidates, sums, coded, levels)
    if (forms[~reading(candidates, Reads.COLUMN)] == NO_KEYS).any():
        is_float[related] = True

    floats = np.empty((0, len(values)))
    if is_float.any():
        floats = _by_column(values, np.flatnonzero(is_float), np.float64, n_threads)
    byte_columns = np.empty((0, 0), np.uint8)
    if sampled and len(coded.bytes):
        byte_columns = _by_column(coded.bytes, np.arange(n_columns), np.uint8, n_threads)
    byte_candidates = np.full(coded.bytes.shape[1], NOWHERE)
    byte_candidates[candidates["first"][forms == BYTE]] = np.flatnonzero(forms == BYTE)
    return Table(
        floats=floats,
        float_of=np.where(is_float, np.cumsum(is_float) - 1, NOWHERE),
        bytes=coded.bytes.ravel(),
        row_step=coded.bytes.shape[1],
        byte_columns=byte_columns,
        levels=coded.levels,
        levels_of=coded.levels_of,
        missing=coded.missing,
        n_categories=n_categories,
        candidates=candidates,
        cycles=cycles_of(candidates),
        key_forms=forms,
        byte_candidates=byte_candidates,
        sums=sums,
        standard=standard,
    )


def code_targets(
    criterion: type[Criterion], n_classes: int, values: Array, weights: Array
) -> Targets:
    """Bundle targets (or class numbers) and weights with what the kernels may assume of them."""
    total = weights.sum()
    max_count = min(_UNITS_PER_ROW * len(weights), 2**31 - 1)
    whole = bool(total <= max_count and (weights == np.rint(weights)).all())
    if whole:
        max_count = int(total)
    elif not criterion.tabulate:  # which would need a table of that length
        max_count = 2**30
    by_count = criterion.tabulate(np.arange(max_count + 1.0)) if criterion.tabulate else np.empty(0)
    labels = values.astype(np.uint32) if n_classes else np.empty(0, np.uint32)
    heaviest = float(weights.max()) if whole else np.inf
    values = values.astype(np.float64)
    tame = whole
    if whole and not n_classes:
        sizes = np.abs(values[values != 0])
        tame = bool(sizes.min(initial=1) > 1e-50 and sizes.max(initial=1) < 1e50)
    return Targets(
        criterion=criterion,
        values=values,
        labels=labels,
        n_classes=n_classes,
        weights=weights,
        unit=heaviest == 1,
        whole=whole,
        light=heaviest <= 255,
        tame=tame,
        max_count=max_count,
        by_count=by_count,
    )


def new_scratch(n_rows: int, n_classes: int, table: Table) -> Scratch:
    """One thread's working space. Pages that a fit never touches cost no memory."""
    size = n_rows + _PADDING
    n_strips = table.row_step // STRIP
    # Pairs and windows come back to a strip; single columns are done with it when they move on.
    has_only_columns = reading(table.candidates, Reads.COLUMN).all()
    kept_strips = min(n_strips, 1) if has_only_columns else n_strips
    return Scratch(
        numbers=np.empty(size),
        keys=aligned(size, np.uint16),
        slots=aligned(size, np.uint16),
        class_indices=np.empty(size, np.int32),
        counts=np.empty(size, np.int32),
        weights=np.empty(size),
        centred=np.empty(size),
        moments=aligned(0 if n_classes else MOMENTS * size, np.float64),
        entries=np.empty(size, np.int64),
        right_costs=np.zeros(size),
        missing_indices=np.empty(size, np.uint32),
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
        moment_bins=aligned(MOMENTS * BIN_STRIDE, np.float64),
        one_hot=_ONE_HOT,
        running=np.zeros(n_classes * BIN_STRIDE, np.int32),
        sides=aligned(3 * BIN_STRIDE, np.float64),
        lane_costs=aligned(2 * (258 + n_classes) * STRIP * bool(n_strips), float).reshape(2, -1),
        learning=new_learning(table.standard, n_rows, n_classes),
        waiting=np.empty(64, np.int64),
        free_splits=np.zeros(2, np.int64),
        category_sums=np.empty((max(table.n_categories.max(), _MONTHS), 2)),
        deferred=np.empty(len(table.candidates), np.int32),
        drawn_at=np.full(len(table.candidates), -1, np.int32),
    )
