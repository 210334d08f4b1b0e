"""Chooses the bins of boosting's features, and applies them."""

import numpy as np

from fastml import _threads
from fastml.kernels.boosting import binning as kernels
from fastml.kernels.boosting.records import BAND, BINS, Binning
from fastml.kernels.records import CATEGORY, COMPARISON, Array, Windows

SAMPLE = 50_000  # rows that the edges come from: some 200 to a bin


def sample_rows(n_rows: int) -> Array:
    """The rows to take edges from, in order. They depend on nothing but the number of rows."""
    if n_rows <= SAMPLE:
        return np.arange(n_rows)
    return np.sort(np.random.default_rng(0).choice(n_rows, SAMPLE, replace=False))


def _number_edges(values: Array, max_bins: int) -> Array:
    """Thresholds between all the distinct values, or between runs of about equal size."""
    values.sort()
    values = values[: np.searchsorted(values, np.nan)]
    starts = np.flatnonzero(values[1:] != values[:-1]) + 1
    if len(starts) >= max_bins:
        # A common value needs only one bin, so it is counted as no more than one bin's worth.
        counts, share = np.diff(starts, prepend=0, append=len(values)), len(values) / max_bins
        while (smaller := np.minimum(counts, share).sum() / max_bins) < 0.99 * share:
            share = smaller
        filled = np.cumsum(np.minimum(counts, share))
        wanted = filled[-1] * np.arange(1, max_bins) / max_bins
        starts = starts[np.unique(np.searchsorted(filled, wanted).clip(max=len(starts) - 1))]
    low, high = values[starts - 1], values[starts]
    with np.errstate(invalid="ignore"):
        middle = low / 2 + high / 2
    return np.where((low <= middle) & (middle < high), middle, low)


def _commonest(codes: Array, max_bins: int) -> Array:
    distinct, counts = np.unique(codes[codes == codes], return_counts=True)
    return np.sort(distinct[np.argsort(-counts, kind="stable")[:max_bins]])


def find_bins(
    sample: Array, candidates: Array, windows: Windows, max_bins: int, threads: int
) -> Binning:
    """Bins for each candidate, from a sample of the rows."""
    edges, n_bins = np.full((len(candidates), BINS), np.inf), np.empty(len(candidates), np.int64)
    bands = iter(range(0, len(candidates), BAND))

    def job(counter: Array, _: int) -> None:
        band = np.empty((BAND, len(sample)))
        for first in bands:
            if _threads.stopped(counter):
                return
            tests = candidates[first : first + BAND]
            kernels.read_band(sample, tests, windows, band)
            for feature, (kind, values) in enumerate(zip(tests["kind"], band, strict=False), first):
                found = (
                    [0.0]
                    if kind == COMPARISON
                    else (_commonest if kind == CATEGORY else _number_edges)(values, max_bins)
                )
                edges[feature, : len(found)], n_bins[feature] = (
                    found,
                    len(found) + (kind != CATEGORY),
                )

    _threads.share(job, threads if len(sample) > 5000 else 1, 10 * len(sample) * len(candidates))
    return Binning(candidates, edges, n_bins)


def apply_bins(values: Array, binning: Binning, windows: Windows, threads: int) -> Array:
    """The rows' bins, as `Shards.bins`."""
    bins = np.zeros((-(-len(binning.candidates) // BAND), len(values) * BAND), np.uint8)

    def job(counter: Array, _: int) -> None:
        scratch = np.empty(kernels.BLOCK), np.empty(kernels.BLOCK, np.int64)
        kernels.bin_rows(counter, *scratch, values, binning, windows, bins)

    _threads.share(job, threads, 4 * bins.size)
    return bins
