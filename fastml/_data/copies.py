"""Finds the rows that are copies of each other.

Rows with the same values and the same target are copies if one record was entered several times,
as a join or an oversampling does. But in a table of a few flags, independent rows are equal by
chance, and new rows will equal them too. So a set of equal rows counts as one record, and as some
more for each row that chance would put in the set.
"""

from typing import Any

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from fastml._core import threads
from fastml._core.types import Array
from fastml._data.labelled import Labelled
from fastml._data.sparse import Sparse
from fastml._data.text import are_rare, first_alike
from fastml.kernels.linalg.hashing import hash_rows

_SEARCHED = 64  # times the root of the rows: a sample with two pairs for each 0.1% of copies
_SAMPLE = 10_000  # rows that show how common each value is
_BLOCK_CELLS = 2**22
_MARGIN = 10  # records for each row that chance explains, since columns are seldom independent
_FEW_DISAGREE = 0.05  # of what chance would give, under which equal values decide the target
_DISAGREEMENTS_OF_TEXTS = 0.4, 0.75  # at which all the rare ones are copies, and none is
_LARGE_SET = 8  # rows
_FEW_SINGLE = 0.02  # of the sets
_FEWEST_RECORDS = 25  # a row that makes up more of the table than one of so many will come again


def hashes_of(values: Array | Sparse) -> Array:
    """A number for each row, which only equal rows share."""
    if isinstance(values, Sparse):
        matrix = values.matrix
        of_cells = hashes_of(matrix.data[:, None]) * (hashes_of(1.0 * matrix.indices[:, None]) | 1)
        running = np.cumsum(of_cells)
        return np.diff(np.append(0, running)[matrix.indptr])
    hashes = np.empty(len(values), np.int64)
    threads.run(hash_rows, 0, values.size, np.require(values, requirements=["C", "W"]), hashes)
    return hashes


def _target_columns(rows: Labelled) -> Array:
    return rows.targets.reshape(len(rows), -1).astype(np.float64)


def _hash(rows: Labelled) -> Array:
    """Two rows of hashes: of the values, and of the targets."""
    return np.stack([hashes_of(rows.values), hashes_of(_target_columns(rows))])


def _joined(hashes: Array) -> Array:
    return hashes[0] + 3 * hashes[1]  # in which a value and a target cannot change places


def _sample(rows: Labelled, size: int) -> Labelled:
    if len(rows) <= size:
        return rows
    return rows[np.sort(np.random.default_rng(0).choice(len(rows), size, replace=False))]


def _has_repeats(rows: Labelled) -> bool:
    sample = _sample(rows, int(_SEARCHED * len(rows) ** 0.5))
    hashes = np.sort(_joined(np.hstack(sample.each(_hash))))
    return bool((hashes[1:] == hashes[:-1]).any())


def _chances(cells: Array, column: Array, own_shares: Array) -> Array:
    """How often a column, of which this is a sample, has each of some cells. Codes and counts recur
    by nature. A measurement is common only if other rows than its own set have it."""
    ordered = np.sort(column)
    counts = np.searchsorted(ordered, cells, "right") - np.searchsorted(ordered, cells)
    shares = np.maximum(counts / len(column), own_shares)
    return np.where(np.floor(cells) < cells, shares - own_shares, shares)


def _column(values: Array | Sparse, index: int) -> Array:
    return (
        values.matrix[:, [index]].toarray()[:, 0]
        if isinstance(values, Sparse)
        else values[:, index]
    )


def _chances_of_rows(
    values: Array | Sparse, sample: Array | Sparse, own_shares: Array, least: float
) -> Array:
    """The chance of each row, if the columns were independent; or any number under `least`."""
    if isinstance(values, Sparse) and isinstance(sample, Sparse):
        values, sample = Sparse(values.matrix.tocsc()), Sparse(sample.matrix.tocsc())
        columns = np.flatnonzero(np.diff(values.matrix.indptr))
    else:
        columns = np.arange(values.shape[1])
    chances = np.ones(len(values))
    likely = np.arange(len(values))
    for index in columns.tolist():
        cells = _column(values, index)[likely]
        chances[likely] *= _chances(cells, _column(sample, index), own_shares[likely])
        likely = likely[chances[likely] >= least]
        if not len(likely):
            break
    return chances


def _disagreement(sizes: Array, inputs: Array, target_hashes: Array) -> float:
    """How often rows with the same values differ in their targets, over how often any two rows do.
    Copies never do. `sizes` are those of the sets of equal rows, and `inputs` number their
    values."""
    totals = np.bincount(inputs, sizes)
    agreeing = np.bincount(inputs, sizes * (sizes - 1.0))
    is_repeated = totals > 1
    seen = 1 - np.mean(agreeing[is_repeated] / (totals * (totals - 1))[is_repeated])
    shares = np.unique(target_hashes, return_counts=True)[1] / len(target_hashes)
    expected = 1 - np.square(shares).sum()
    return float(seen / expected) if expected else 1.0


def _count_records(rows: Labelled, hashes: Array, firsts: Array, sizes: Array) -> Array:
    """How many independent records each set of equal rows holds, given its first row and size."""
    n_rows = len(rows)
    inputs = np.unique(hashes[0, firsts], return_inverse=True)[1]
    with_other_targets = np.bincount(inputs, sizes)[inputs] - sizes
    disagreement = _disagreement(sizes, inputs, hashes[1])
    by_chance = np.maximum(with_other_targets, sizes * disagreement)
    is_decided = max(1 - disagreement / _FEW_DISAGREE, 0)  # the target, by the values
    sample = _sample(rows, _SAMPLE).gathered()
    least = 1 / (_MARGIN * n_rows)
    repeated = np.flatnonzero(sizes > 1)
    repeated = repeated[np.argsort(firsts[repeated])]
    n_cells = sample.values.matrix.nnz if sample.sparse else sample.values.size
    height = 1 + _BLOCK_CELLS * len(sample) // max(n_cells, 1)
    for top in range(0, len(repeated), height):
        sets = repeated[top : top + height]
        examples = rows[firsts[sets]].gathered()
        shares = sizes[sets] / n_rows
        of_values = _chances_of_rows(examples.values, sample.values, shares, least)
        of_targets = _chances_of_rows(_target_columns(examples), _target_columns(sample), shares, 0)
        of_targets = np.maximum(of_targets, is_decided)
        by_chance[sets] = np.maximum(by_chance[sets], n_rows * of_values) * of_targets
    further = np.maximum(_MARGIN * by_chance, _FEWEST_RECORDS * (sizes - 1) / n_rows)
    return np.minimum(1 + further.astype(np.int64), sizes)


def _are_all_seen(sizes: Array) -> bool:
    """Whether the sets look like many random draws from a short list, such as one of products and
    their prices. A new row is then one of them too."""
    are_large = sizes.mean() >= _LARGE_SET and np.mean(sizes == 1) < _FEW_SINGLE
    return bool(are_large and sizes.var() > sizes.mean() / 2)


def find_copies(rows: Labelled) -> Array | None:
    """A number for each row that its copies share, or None if no row has any."""
    if not _has_repeats(rows):
        return None
    hashes = np.hstack(rows.each(_hash))
    _, firsts, sets, sizes = np.unique(
        _joined(hashes), return_index=True, return_inverse=True, return_counts=True
    )
    if _are_all_seen(sizes):
        return None
    n_records = _count_records(rows, hashes, firsts, sizes)
    if (n_records == sizes).all():
        return None
    order = np.argsort(sets, kind="stable")
    starts = (np.cumsum(sizes) - sizes)[sets]
    places = np.argsort(order) - starts  # among the rows of its set
    return order[starts + places * n_records[sets] // sizes[sets]]


def find_text_copies(rows: Labelled, column: int, corpus: Any) -> Array | None:
    """Likewise for a column of indices in some texts, whatever the other columns hold. The more the
    rows of a rare text agree in their targets, the more of those texts count as written once."""
    cells = first_alike(corpus)[rows.values[:, column].astype(np.int64)]
    counts = np.bincount(cells, minlength=len(corpus))
    is_repeated = are_rare(corpus, counts) & (counts > 1)
    if not is_repeated.any():
        return None
    repeated = np.flatnonzero(is_repeated[cells])
    targets = hashes_of(_target_columns(rows))
    sets, sizes = np.unique([cells[repeated], targets[repeated]], axis=1, return_counts=True)
    share = np.interp(_disagreement(sizes, sets[0], targets), _DISAGREEMENTS_OF_TEXTS, (1, 0))
    is_copied = is_repeated & (np.random.default_rng(0).random(len(corpus)) < share)
    if not is_copied.any():
        return None
    _, firsts, indices = np.unique(cells, return_index=True, return_inverse=True)
    return np.where(is_copied[cells], firsts[indices], np.arange(len(rows)))


def merge_groups(one: Array, other: Array) -> Array:
    """Groups in which rows are together if they are in either of two others."""
    ends = one, other + one.max() + 1
    links = coo_array((np.ones(len(one)), ends), shape=[ends[1].max() + 1] * 2)
    return connected_components(links, directed=False)[1][one]


def mean_group_size(groups: Array | None) -> float:
    """That of a row's own group. Copies make the variance of a mean so many times as large."""
    if groups is None:
        return 1.0
    sizes = np.unique(groups, return_counts=True)[1]
    return float(np.square(sizes).sum() / len(groups))
