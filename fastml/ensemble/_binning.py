"""Chooses the bins of boosting's features, and applies them."""

from collections.abc import Callable, Sequence

import numpy as np

from fastml import _threads
from fastml.kernels.boosting import binning as kernels
from fastml.kernels.boosting.records import BAND, BINS, Binning
from fastml.kernels.records import CATEGORY, COMPARISON, Array, Windows

Values = dict[int, Array]  # some distinct values, by the feature's number

SAMPLE = 50_000  # rows that the edges come from: some 200 to a bin


def sample_rows(n_rows: int) -> Array:
    """The rows to take edges from, in order. They depend on nothing but the number of rows."""
    if n_rows <= SAMPLE:
        return np.arange(n_rows)
    return np.sort(np.random.default_rng(0).choice(n_rows, SAMPLE, replace=False))


def _choose_starts(counts: Array, max_bins: int) -> Array:
    """Which of many distinct values, with these counts, start a bin.

    A value that would fill a bin gets one to itself. The others make runs of about equal size.
    """
    commonest = np.flatnonzero(counts >= counts.sum() / max_bins)
    commonest = commonest[np.argsort(-counts[commonest], kind="stable")[: (max_bins - 1) // 2]]
    around = np.setdiff1d(np.r_[commonest, commonest + 1], [0, len(counts)])
    counts = counts.copy()
    counts[commonest] = 0
    n_runs = max_bins - len(around)
    share = counts.sum() / n_runs  # no value counts for more than one run's worth
    while (smaller := np.minimum(counts, share).sum() / n_runs) < 0.99 * share:
        share = smaller
    filled = np.cumsum(np.minimum(counts, share))
    ends = np.searchsorted(filled, filled[-1] * np.arange(1, n_runs) / n_runs)
    return np.union1d(around, np.minimum(ends + 1, len(counts) - 1))


def _number_edges(values: Array, max_bins: int) -> Array:
    """Thresholds between all the distinct values or, if there are too many, between some."""
    values.sort()
    values = values[: np.searchsorted(values, np.nan)]
    starts = np.flatnonzero(values[1:] != values[:-1]) + 1
    if len(starts) >= max_bins:
        counts = np.diff(starts, prepend=0, append=len(values))
        starts = starts[_choose_starts(counts, max_bins) - 1]
    low, high = values[starts - 1], values[starts]
    with np.errstate(invalid="ignore"):
        middle = low / 2 + high / 2
    return np.where((low <= middle) & (middle < high), middle, low)


def _commonest(codes: Array, max_bins: int) -> Array:
    distinct, counts = np.unique(codes[codes == codes], return_counts=True)
    return np.sort(distinct[np.argsort(-counts, kind="stable")[:max_bins]])


def _each_feature(
    visit: Callable[[int, Array], None],
    rows: Array,
    candidates: Array,
    windows: Windows,
    threads: int,
) -> None:
    """Call `visit` with each candidate's number, and its values in the rows."""
    bands = iter(range(0, len(candidates), BAND))

    def job(counter: Array, _: int) -> None:
        band = np.empty((BAND, len(rows)))
        for first in bands:
            if _threads.stopped(counter):
                return
            tests = candidates[first : first + BAND]
            kernels.read_band(rows, tests, windows, band)
            for member in range(len(tests)):
                visit(first + member, band[member])

    _threads.share(job, threads if len(rows) > 5000 else 1, 10 * len(rows) * len(candidates))


def few_values(sample: Array, candidates: Array, windows: Windows, threads: int) -> Values:
    """The distinct values of those candidates that have so few that each might get a bin."""
    found = {}

    def visit(feature: int, values: Array) -> None:
        if len(np.unique(values[: 4 * BINS])) <= BINS:  # rules most out, at little cost
            distinct = np.unique(values[values == values])
            if len(distinct) < BINS and candidates["kind"][feature] != COMPARISON:
                found[feature] = distinct

    _each_feature(visit, sample, candidates, windows, threads)
    return found


def new_values(
    rows: Array, known: Values, candidates: Array, windows: Windows, threads: int
) -> Values:
    """The values in the rows that some candidates are not `known` to have."""
    features = sorted(known)
    edges = np.full((len(features), BINS), np.inf)
    for place, feature in enumerate(features):
        edges[place, : len(known[feature])] = known[feature]
    counts = np.array([len(known[feature]) for feature in features], np.int64)
    binning = Binning(candidates[features], edges, counts)
    marks = np.zeros((-(-len(features) // BAND), len(rows)), np.uint8)

    def job(counter: Array, _: int) -> None:
        scratch = np.empty(kernels.BLOCK), np.empty(kernels.BLOCK, np.int64)
        kernels.mark_new_values(counter, *scratch, rows, binning, windows, marks)

    found: Values = {}
    if not features:
        return found
    _threads.share(job, threads, 4 * len(rows) * len(features))
    for band, bits in enumerate(marks):
        marked = np.flatnonzero(bits)
        tests = binning.candidates[band * BAND : (band + 1) * BAND]
        values = np.empty((BAND, len(marked)))
        kernels.read_band(rows[marked], tests, windows, values)
        for member in range(len(tests)):
            is_new = bits[marked] >> member & 1 == 1
            found[features[band * BAND + member]] = np.unique(values[member, is_new])
    return found


def find_bins(
    sample: Array,
    extras: Sequence[Values],
    candidates: Array,
    windows: Windows,
    max_bins: int,
    threads: int,
) -> Binning:
    """Bins for each candidate, from a sample of the rows and the values that it missed."""
    edges, n_bins = np.full((len(candidates), BINS), np.inf), np.empty(len(candidates), np.int64)

    def visit(feature: int, values: Array) -> None:
        if missed := [extra[feature] for extra in extras if feature in extra]:
            values = np.append(values, np.unique(np.concatenate(missed)))
        kind = candidates["kind"][feature]
        if kind == COMPARISON:
            found = np.zeros(1)
        elif kind == CATEGORY:
            found = _commonest(values, max_bins)
        else:
            found = _number_edges(values, max_bins)
        edges[feature, : len(found)] = found
        n_bins[feature] = len(found) + (kind != CATEGORY)

    _each_feature(visit, sample, candidates, windows, threads)
    return Binning(candidates, edges, n_bins)


def apply_bins(values: Array, binning: Binning, windows: Windows, threads: int) -> Array:
    """The rows' bins, as `Shards.bins`."""
    bins = np.zeros((-(-len(binning.candidates) // BAND), len(values) * BAND), np.uint8)

    def job(counter: Array, _: int) -> None:
        scratch = np.empty(kernels.BLOCK), np.empty(kernels.BLOCK, np.int64)
        kernels.bin_rows(counter, *scratch, values, binning, windows, bins)

    _threads.share(job, threads, 4 * bins.size)
    return bins
