"""Sorts a node's numbers into a list of entries, by spreading them over buckets."""

import numpy as np

from ..runtime.bundle import Array, Int64s
from ..runtime.jit import inline, part
from ..runtime.scalars import int64, unsigned
from ..runtime.simd import equal, largest, load, maximum, minimum, smallest, splat, where_less
from .records import HIDE, MISSING_RANK, Scratch

ALL_KEYS = -1, 2**16  # a range of keys that sets no row aside

# Buckets up to this size are left to one last insertion sort; larger ones are spread again.
_SMALL_BUCKET = 16
# Up to this many numbers get a bucket each. More would miss the cache, and get few buckets first.
_CACHED_NUMBERS = 2**14
_FEW_BUCKETS = 2**9


@inline
def _set_aside(entries: Array, key_range: tuple[int, int], scratch: Scratch) -> tuple[int, int]:
    """Write the entries of the low run, the high run and the missing values. Returns the size of
    the first, and the number of rows that are left to sort, which are in the spare arrays."""
    low_key, high_key = key_range
    high_run = scratch.buckets
    n_low = n_high = n_missing = n_kept = 0
    top_of_low = -np.inf
    for i in range(len(entries)):
        number = scratch.numbers[i]
        if np.isnan(number):
            n_missing += 1
            entries[len(entries) - n_missing] = MISSING_RANK << 32 | i
            continue
        is_low = int64(scratch.keys[i]) <= low_key
        is_high = int64(scratch.keys[i]) > high_key
        # Writing each index that the row might take avoids a branch.
        entries[unsigned(n_low)] = i
        high_run[unsigned(n_high)] = i
        scratch.spare_entries[unsigned(n_kept)] = i
        scratch.spare_numbers[unsigned(n_kept)] = number
        hidden = number - HIDE[np.uint8(~is_low)]
        top_of_low = hidden if hidden > top_of_low else top_of_low
        n_low += is_low
        n_high += is_high
        n_kept += ~is_low & ~is_high
    for i in range(n_high):
        entries[unsigned(n_low + n_kept + i)] = (MISSING_RANK - 1) << 32 | high_run[i]
    scratch.numbers[max(n_low - 1, 0)] = top_of_low
    return n_low, n_kept


@inline
def _finite_range(numbers: Array) -> tuple[float, float, bool]:
    """The lowest and highest finite numbers, and whether all are equal. There are at least 8."""
    lowest = splat(-np.inf, 8)
    highest = splat(np.inf, 8)
    lows, highs = highest, lowest
    first = splat(numbers[0], 8)
    differing = 0
    for start in range(0, len(numbers), 8):
        block = load(numbers, min(start, len(numbers) - 8), 8)
        lows = minimum(where_less(lowest, block, block, highest), lows)
        highs = maximum(where_less(block, highest, block, lowest), highs)
        differing |= equal(block, first) ^ 255
    low, high, constant = smallest(lows), largest(highs), differing == 0
    if low > high:
        return 0.0, 0.0, constant
    return low, high, constant


@inline
def _choose_buckets(numbers: Array, low: float, high: float, last: int, buckets: Array) -> None:
    """The first and the last bucket take the infinities."""
    shrink = 0.5 if high - low == np.inf else 1.0  # keeps a huge range finite
    width = high * shrink - low * shrink if high > low else 1.0
    for i in range(len(numbers)):
        index = (numbers[i] * shrink - low * shrink) / width * (last - 2) + 1
        index = index if index > 0 else 0.0
        buckets[i] = np.int32(index if index < last else last)


@inline
def _spread(numbers: Array, entries: Array, scratch: Scratch) -> None:
    """Bring the numbers into order but within small buckets."""
    buckets = scratch.buckets
    ends = scratch.bucket_ends
    pending = scratch.pending  # the start and the end of each run that is still to spread
    pending[0], pending[1] = 0, len(numbers)
    n_pending = 2
    while n_pending:
        n_pending -= 2
        start, end = pending[n_pending], pending[n_pending + 1]
        run = numbers[start:end]
        run_entries = entries[start:end]
        low, high, constant = _finite_range(run)
        if constant:
            continue
        last = 1 + (len(run) if len(run) <= _CACHED_NUMBERS else _FEW_BUCKETS)
        _choose_buckets(run, low, high, last, buckets)
        for bucket in range(last + 1):
            ends[bucket] = 0
        for i in range(len(run)):
            ends[buckets[i]] += 1
            scratch.spare_numbers[i] = run[i]
            scratch.spare_entries[i] = run_entries[i]
        filled = 0
        for bucket in range(last + 1):
            count = ends[bucket]
            ends[bucket] = filled
            if count > _SMALL_BUCKET:
                pending[n_pending], pending[n_pending + 1] = start + filled, start + filled + count
                n_pending += 2
            filled += count
        for i in range(len(run)):
            index = ends[buckets[i]]
            ends[buckets[i]] = index + 1
            run[index] = scratch.spare_numbers[i]
            run_entries[index] = scratch.spare_entries[i]


@inline
def _insertion_sort(numbers: Array, entries: Array) -> None:
    for i in range(1, len(numbers)):
        number = numbers[unsigned(i)]
        entry = entries[unsigned(i)]
        index = i
        while index > 0 and numbers[unsigned(index - 1)] > number:
            numbers[unsigned(index)] = numbers[unsigned(index - 1)]
            entries[unsigned(index)] = entries[unsigned(index - 1)]
            index -= 1
        numbers[unsigned(index)] = number
        entries[unsigned(index)] = entry


@part
def sort_entries(entries: Int64s, key_range: tuple[int, int], scratch: Scratch) -> None:
    """Sort `scratch.numbers`, missing values aside, and write their `entries` in that order.

    Only cuts between the keys of `key_range` can win. So the rows at or below the first become
    one run of equal rank, as do those above the second, and need no sorting. The low run's last
    number is its highest; the high run's numbers are not written.
    """
    n_low, n_kept = _set_aside(entries, key_range, scratch)
    numbers = scratch.numbers[n_low : n_low + n_kept]
    entries = entries[n_low:]
    for i in range(n_kept):
        numbers[i] = scratch.spare_numbers[i]
        entries[i] = scratch.spare_entries[i]
    if n_kept > _SMALL_BUCKET:
        _spread(numbers, entries, scratch)
    _insertion_sort(numbers, entries)
    rank = 0
    for i in range(n_kept):
        rank += i == 0 or numbers[unsigned(i)] != numbers[unsigned(i - 1)]
        entries[unsigned(i)] |= rank << 32
