"""Puts a checked table into the forms that the tree kernels read."""

import numpy as np

from fastml._core import threads
from fastml._core.types import Array
from fastml._data.schema import Schema
from fastml._exact.binning import code_bins, code_rough_bins
from fastml._exact.coding import WHOLE_BYTES, Coded, code_bytes
from fastml._exact.layout import TableLayout
from fastml._exact.ranking import rank_columns
from fastml._trees.candidates import Tests
from fastml._trees.kinds import Reads
from fastml._trees.node_tests import cycles_of, key_forms, reading
from fastml.kernels.exact.oblique.records import Standard
from fastml.kernels.exact.records import (
    BIN,
    BYTE,
    BYTE_SUM,
    MAX_KEY,
    NO_KEYS,
    NOWHERE,
    RANK,
    Table,
)
from fastml.kernels.linalg.transpose import transpose
from fastml.kernels.splits.records import TRUTH, Sums

_MAX_BYTE_WINDOW = MAX_KEY // 255
# On a table of floats with this many columns and rows, ruling most columns out by their bins is
# faster than keeping them all sorted.
_WIDE = 64
_TALL = 1024
_MOSTLY_ZERO = 2 / 3  # of the bytes, from which a search of keys gains by skipping the zeros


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


def _are_dense(byte_columns: Array) -> bool:
    sample = byte_columns[:, :: 1 + byte_columns.shape[1] // _TALL]
    return bool(np.count_nonzero(sample) > (1 - _MOSTLY_ZERO) * sample.size)


def code_table(
    values: Array,
    schema: Schema,
    tests: Tests,
    standard: Standard,
    sampled: bool,
    n_threads: int,
    layout: TableLayout,
    directions: Array,
    max_bins: int | None = None,
) -> Table:
    """The values in a form that any number of trees may share.

    `sampled` says that a node reads only a few of the columns. The `layout` is for values that are
    not coded as bytes. If it is by row, the table may go on reading `values` itself.
    `directions` are as in `Table`.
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
    by_row = np.empty((0, 0))
    ranks = np.empty((0, 0), np.uint32)
    if max_bins is not None and len(columns) and not coded.has_at_most(max_bins, is_number):
        coded = code_bins(values, columns, sums, max_bins, n_threads)
        is_float[:] = True  # thresholds, pairs and sums still come from the values
        forms = _choose_key_forms(candidates, sums, coded, None)
    elif not len(coded.bytes) and layout != TableLayout.BY_COLUMN:
        is_float[:] = False
        forms = _choose_key_forms(candidates, sums, coded, None)
        by_row = values.astype(np.result_type(values, np.float32), copy=False)
        if layout == TableLayout.RANKED:
            forms[: len(columns)] = RANK
            ranks = rank_columns(by_row, n_threads)
    elif not len(coded.bytes) and len(columns) >= _WIDE and len(values) >= _TALL and not sampled:
        coded = code_rough_bins(values, columns, sums, n_threads)
        forms = _choose_key_forms(candidates, sums, coded, None)
        forms[forms == BYTE] = BIN
    else:
        forms = _choose_key_forms(candidates, sums, coded, levels)
    if len(directions):  # which only a sweep of sorted numbers can follow
        forms[(directions != 0) | ~reading(candidates, Reads.COLUMN)] = NO_KEYS
    if (forms[~reading(candidates, Reads.COLUMN)] == NO_KEYS).any():
        is_float[related] = True

    floats = np.empty((0, len(values)))
    if is_float.any():
        floats = _by_column(values, np.flatnonzero(is_float), np.float64, n_threads)
    byte_columns = np.empty((0, 0), np.uint8)
    if sampled and len(coded.bytes):
        byte_columns = _by_column(coded.bytes, np.arange(n_columns), np.uint8, n_threads)
    bytes_as_ranks = layout == TableLayout.RANKED and _are_dense(byte_columns)
    byte_candidates = np.full(coded.bytes.shape[1], NOWHERE)
    byte_candidates[candidates["first"][forms == BYTE]] = np.flatnonzero(forms == BYTE)
    return Table(
        singles=by_row if by_row.dtype == np.float32 else np.empty((0, 0), np.float32),
        doubles=by_row if by_row.dtype == np.float64 else np.empty((0, 0)),
        ranks=ranks,
        has_missing=len(coded.missing) > 0 or bool(np.isnan(by_row.max(initial=0))),
        floats=floats,
        float_of=np.where(is_float, np.cumsum(is_float) - 1, NOWHERE),
        bytes=coded.bytes.ravel(),
        row_step=coded.bytes.shape[1],
        byte_columns=byte_columns,
        bytes_as_ranks=bytes_as_ranks,
        levels=coded.levels,
        levels_of=coded.levels_of,
        missing=coded.missing,
        n_categories=n_categories,
        blank_codes=schema.blank_codes,
        candidates=candidates,
        cycles=cycles_of(candidates),
        directions=directions,
        key_forms=forms,
        byte_candidates=byte_candidates,
        sums=sums,
        standard=standard,
    )
