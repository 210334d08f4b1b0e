"""The arrays with which nodes learn weighted sums, and the way of those into a fitted tree."""

from functools import cache

import numpy as np

from fastml._core.types import Array
from fastml._trees.kinds import Reads
from fastml._trees.node_tests import reading
from fastml._trees.subsets import indices_in_runs
from fastml._trees.trees import join_sums
from fastml.kernels.exact.oblique.records import (
    FIRST_CLASS,
    MOST_UNITS,
    N_CLASS_FIGURES,
    N_FIGURES,
    WIDTH,
    Learning,
    Standard,
)
from fastml.kernels.splits.records import Sums

TERM_BYTES = 24
_ROWS = 4096  # that show the columns' scales
_UNITS = 2048  # to a column's scale
_WHOLE_ROWS = 0.8  # a sum with a missing term is missing, so at least this share must have them all
_SAMPLE_CELLS = 2**25
_MOST_SAMPLED = 2**16
_BLOCK_CELLS = 2**20

NOTHING = Standard(0, np.empty(0, np.int64), np.empty(0), np.empty((0, 0), np.int16))


def _nearly_complete(is_finite: Array) -> Array:
    """Which columns, from the fullest on, leave enough rows whole."""
    order = np.argsort(-is_finite.sum(axis=0), kind="stable")
    whole = np.logical_and.accumulate(is_finite[:, order], axis=1).mean(axis=0)
    return np.isin(np.arange(len(order)), order[whole >= _WHOLE_ROWS])


def standardise(values: Array, weights: Array, columns: Array, most_terms: int) -> Standard:
    """Those of the columns that suit a sum.

    A column's scale is its range. By its spread, one that is nearly always zero
    would drown the others whenever it is not.
    """
    if not most_terms:
        return NOTHING
    rows = np.flatnonzero(weights)
    sample = values[np.ix_(rows[:: -(-len(rows) // _ROWS)], columns)].astype(np.float64)
    is_finite = np.abs(sample) < 1e100
    suits = _nearly_complete(is_finite)
    if suits.sum() < 2:
        return NOTHING
    sample = np.where(is_finite, sample, np.nan)[:, suits]
    scales = np.nanmax(sample, axis=0) - np.nanmin(sample, axis=0)
    varies = scales > 1e-100
    columns = columns[suits][varies]
    if len(columns) < 2:
        return NOTHING
    centres = np.nanmean(sample[:, varies], axis=0)
    factors = _UNITS / scales[varies]
    cells = np.empty((len(values), len(columns)), np.int16)
    height = 1 + _BLOCK_CELLS // len(columns)
    for top in range(0, len(values), height):
        with np.errstate(over="ignore"):
            block = (values[top : top + height].take(columns, axis=1) - centres) * factors
        block[np.isnan(block)] = 0
        cells[top : top + height] = block.clip(-MOST_UNITS, MOST_UNITS, out=block)
    return Standard(min(most_terms, len(columns)), columns.astype(np.int64), factors, cells)


def new_learning(standard: Standard, n_rows: int, n_classes: int) -> Learning:
    """One thread's working space."""
    if standard is NOTHING:
        return _no_learning()
    return _learning(standard.most_terms, len(standard.columns), n_rows, n_classes)


def _learning(n_terms: int, n_columns: int, n_rows: int, n_classes: int) -> Learning:
    width = -(-n_terms // WIDTH) * WIDTH
    size = min(n_rows, _MOST_SAMPLED, _SAMPLE_CELLS // max(width, 1))
    return Learning(
        totals=np.empty((FIRST_CLASS + n_classes + 1, n_columns)),
        chosen=np.empty(n_terms + 1, np.int64),
        directions=np.empty((1, width), np.float32),
        centres=np.empty((2, n_terms)),
        indices=np.empty(size, np.int64),
        sample=np.empty((size, width), np.int16),
        figures=np.empty((N_FIGURES, size)),
        order=np.zeros(size, np.int64),
        classes=np.zeros((N_CLASS_FIGURES, n_classes + 1)),
        trial=room_for_sums(n_terms, 1),
    )


@cache
def _no_learning() -> Learning:
    return _learning(0, 0, 0, 0)


def room_for_sums(n_terms: int, n_nodes: int, earlier: Sums | None = None) -> Sums:
    """As `Tree.learnt`, with what an earlier one holds."""
    n_nodes *= bool(n_terms)
    size = n_nodes * n_terms
    starts = np.arange(2 * n_nodes + 1) // 2 * n_terms
    divisors = np.ones(2 * n_nodes)
    sums = Sums(starts, np.zeros(size, np.int64), np.zeros(size), divisors, np.zeros(size))
    if earlier is not None:
        for name in "starts", "columns", "weights", "spans":
            getattr(sums, name)[: len(getattr(earlier, name))] = getattr(earlier, name)
    return sums


def with_learnt(given: Sums, learnt: Sums, nodes: Array, numbers: Array) -> Sums:
    """The given sums, and then those of some nodes that had these numbers while they grew. The
    nodes are made to point at them."""
    if not len(learnt.divisors):
        return given
    chosen = np.flatnonzero(reading(nodes, Reads.WINDOW) & (nodes["first"] == len(given.divisors)))
    nodes["first"][chosen] += np.arange(len(chosen))
    starts = learnt.starts[2 * numbers[chosen]]
    lengths = learnt.starts[2 * numbers[chosen] + 1] - starts
    indices = indices_in_runs(starts, lengths)
    starts = np.append(0, np.cumsum(lengths))
    terms = learnt.columns[indices], learnt.weights[indices]
    own = Sums(starts, *terms, np.ones(len(chosen)), learnt.spans[indices])
    return join_sums([given, own])
