"""Chooses the bins of candidates, for boosting and exact trees alike, and applies them."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from fastml._core import threads
from fastml._core.types import Array
from fastml._data.labelled import Labelled
from fastml.kernels.binning import dense as kernels
from fastml.kernels.binning.records import BINS, FEATURE_BLOCK, ROW_BLOCK, Binning
from fastml.kernels.splits.records import SUBSET, TRUTH, Sums

Values = dict[int, Array]  # some distinct values, by the feature's number

SAMPLE = 50_000  # rows that the edges come from: some 200 to a bin


def sample_rows(n_rows: int) -> Array:
    """The rows to take edges from, in order. They depend on nothing but the number of rows."""
    if n_rows <= SAMPLE:
        return np.arange(n_rows)
    return np.sort(np.random.default_rng(0).choice(n_rows, SAMPLE, replace=False))


def choose_starts(counts: Array, max_bins: int) -> Array:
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


def edges_between(distinct: Array, counts: Array, max_bins: int) -> Array:
    """Thresholds between all of some sorted values or, if there are too many, between some."""
    if len(distinct) > max_bins:
        starts = choose_starts(counts, max_bins)
    else:
        starts = np.arange(1, len(distinct))
    low, high = distinct[starts - 1], distinct[starts]
    with np.errstate(invalid="ignore"):
        middle = low / 2 + high / 2
    return np.where((low <= middle) & (middle < high), middle, low)


def distinct_numbers(ordered: Array) -> tuple[Array, Array]:
    """Those of some sorted numbers that are not missing, and how often each comes."""
    numbers = ordered[: np.searchsorted(ordered, np.nan)]
    starts = np.flatnonzero(np.append(len(numbers) > 0, numbers[1:] != numbers[:-1]))
    return numbers[starts], np.diff(starts, append=len(numbers))


def _number_edges(values: Array, max_bins: int) -> Array:
    values.sort()
    distinct, counts = distinct_numbers(values)
    return edges_between(distinct, counts, max_bins) if len(distinct) else distinct


def _commonest(codes: Array, max_bins: int) -> Array:
    distinct, counts = np.unique(codes[codes == codes], return_counts=True)
    return np.sort(distinct[np.argsort(-counts, kind="stable")[:max_bins]])


def each_feature(
    visit: Callable[[int, Array], None],
    rows: Array,
    candidates: Array,
    sums: Sums,
    n_threads: int,
) -> None:
    """Call `visit` with each candidate's number, and its values in the rows."""
    blocks = iter(range(0, len(candidates), FEATURE_BLOCK))

    def job(counter: Array, _: int) -> None:
        block = np.empty((FEATURE_BLOCK, len(rows)))
        for first in blocks:
            if threads.stopped(counter):
                return
            tests = candidates[first : first + FEATURE_BLOCK]
            kernels.read_features(rows, tests, sums, block)
            for member in range(len(tests)):
                visit(first + member, block[member])

    threads.share(job, n_threads if len(rows) > 5000 else 1, 10 * len(rows) * len(candidates))


def _few_values(sample: Labelled, candidates: Array, sums: Sums, n_threads: int) -> Values:
    """The distinct values of those candidates that have so few that each might get a bin."""
    found = {}

    def visit(feature: int, values: Array) -> None:
        if len(np.unique(values[: 4 * BINS])) <= BINS:  # rules most out, at little cost
            distinct = np.unique(values[values == values])
            if len(distinct) < BINS and candidates["cut"][feature] != TRUTH:
                found[feature] = distinct

    each_feature(visit, sample.values, candidates, sums, n_threads)
    return found


def _new_values(
    part: Labelled, known: Values, candidates: Array, sums: Sums, n_threads: int
) -> Values:
    """The values in the rows that some candidates are not `known` to have."""
    rows = part.values
    features = sorted(known)
    edges = np.full((len(features), BINS), np.inf)
    for index, feature in enumerate(features):
        edges[index, : len(known[feature])] = known[feature]
    counts = np.array([len(known[feature]) for feature in features], np.int64)
    binning = Binning(candidates[features], sums, edges, counts)
    marks = np.zeros((-(-len(features) // FEATURE_BLOCK), len(rows)), np.uint8)

    def job(counter: Array, _: int) -> None:
        scratch = np.empty(ROW_BLOCK), np.empty(ROW_BLOCK, np.int64)
        kernels.mark_new_numbers(counter, *scratch, rows, binning, marks)

    found: Values = {}
    if not features:
        return found
    threads.share(job, n_threads, 4 * len(rows) * len(features))
    for block, bits in enumerate(marks):
        marked = np.flatnonzero(bits)
        tests = binning.candidates[block * FEATURE_BLOCK : (block + 1) * FEATURE_BLOCK]
        values = np.empty((FEATURE_BLOCK, len(marked)))
        kernels.read_features(rows[marked], tests, sums, values)
        for member in range(len(tests)):
            is_new = bits[marked] >> member & 1 == 1
            found[features[block * FEATURE_BLOCK + member]] = np.unique(values[member, is_new])
    return found


def find_bins(
    sample: Array,
    extras: Sequence[Values],
    candidates: Array,
    sums: Sums,
    max_bins: int,
    n_threads: int,
) -> Binning:
    """Bins for each candidate, from a sample of the rows and the values that it missed."""
    edges = np.full((len(candidates), BINS), np.inf)
    n_bins = np.empty(len(candidates), np.int64)

    def visit(feature: int, values: Array) -> None:
        if missed := [extra[feature] for extra in extras if feature in extra]:
            values = np.append(values, np.unique(np.concatenate(missed)))
        cut = candidates["cut"][feature]
        if cut == TRUTH:
            found = np.zeros(1)
        elif cut == SUBSET:
            found = _commonest(values, max_bins)
        else:
            found = _number_edges(values, max_bins)
        edges[feature, : len(found)] = found
        n_bins[feature] = len(found) + (cut != SUBSET)

    each_feature(visit, sample, candidates, sums, n_threads)
    return Binning(candidates, sums, edges, n_bins)


def bins_of(
    rows: Labelled, candidates: Array, sums: Sums, max_bins: int, n_threads: int
) -> Binning:
    """The bins for some training rows, wherever they are."""
    sample = rows[sample_rows(len(rows))]
    shared = candidates, sums, rows.threads(n_threads)
    missed = []
    if len(sample) < len(rows):
        (known,) = sample.each(_few_values, *shared)
        missed = rows.each(_new_values, known, *shared)
    return sample.each(_bins_of_sample, missed, max_bins, *shared)[0]


def _bins_of_sample(sample: Labelled, missed: list[Values], max_bins: int, *shared: Any) -> Binning:
    candidates, sums, n_threads = shared
    return find_bins(sample.values, missed, candidates, sums, max_bins, n_threads)


def apply_bins(values: Array, binning: Binning, n_threads: int) -> Array:
    """The rows' bins, as `Shards.bins`."""
    n_blocks = -(-len(binning.candidates) // FEATURE_BLOCK)
    bins = np.zeros((n_blocks, len(values) * FEATURE_BLOCK), np.uint8)

    def job(counter: Array, _: int) -> None:
        scratch = np.empty(ROW_BLOCK), np.empty(ROW_BLOCK, np.int64)
        kernels.bin_rows(counter, *scratch, values, binning, bins)

    threads.share(job, n_threads, 4 * bins.size)
    return bins
