"""Sorts a node's values into a list of entries, by spreading them over buckets."""

import numpy as np

from .jit import helper, inline
from .records import HIDE, MISSING_RANK, Array, Scratch
from .simd import int64, unsigned

# Buckets up to this size are left to one last insertion sort; larger ones are spread again.
_SMALL_BUCKET = 16
# Up to this many values get a bucket each. More would miss the cache, and get few buckets first.
_CACHED_VALUES, _FEW_BUCKETS = 2**14, 2**9


@inline
def _finite_range(values: Array) -> tuple[float, float, bool]:
    """The lowest and highest finite values, and whether all the values are equal."""
    low, high, constant = np.inf, -np.inf, True
    for value in values:
        low = value if -np.inf < value < low else low
        high = value if high < value < np.inf else high
        constant &= value == values[0]
    return low, high, constant


@inline
def _set_aside(entries: Array, low_key: int, high_key: int, scratch: Scratch) -> tuple[int, int]:
    """Write the entries of the low run, the high run and the gaps. Returns the size of the first,
    and the number of rows that are left to sort, which are in the spare arrays."""
    values, spare_values, spare_entries = (
        scratch.values,
        scratch.spare_values,
        scratch.spare_entries,
    )
    buckets = scratch.buckets
    size, n_low, n_high, present = len(entries), 0, 0, 0
    low_key, high_key = (low_key, high_key) if low_key < high_key else (-1, 2**16)
    top_of_low = -np.inf
    for i in range(size):  # writes each place that the row might take, to avoid a branch
        value, key = values[i], int64(scratch.keys[i])
        if value != value:
            entries[size - 1 - (i - n_low - n_high - present)] = MISSING_RANK << 32 | i
            continue
        is_low, is_high = key <= low_key, key > high_key
        entries[unsigned(n_low)] = buckets[unsigned(n_high)] = spare_entries[unsigned(present)] = i
        spare_values[unsigned(present)], hidden = value, value - HIDE[np.uint8(~is_low)]
        top_of_low = hidden if hidden > top_of_low else top_of_low
        n_low, n_high, present = n_low + is_low, n_high + is_high, present + (~is_low & ~is_high)
    for i in range(n_high):
        entries[unsigned(n_low + present + i)] = (MISSING_RANK - 1) << 32 | buckets[i]
    values[max(n_low - 1, 0)] = top_of_low
    return n_low, present


@inline
def _spread(values: Array, entries: Array, present: int, scratch: Scratch) -> None:
    """Bring the values into order but within small buckets."""
    spare_values, spare_entries = scratch.spare_values, scratch.spare_entries
    buckets, counts, pending = scratch.buckets, scratch.bucket_ends, scratch.pending
    pending[0], pending[1] = 0, present
    top = 2 if present > _SMALL_BUCKET else 0
    while top:
        top -= 2
        start, end = pending[top], pending[top + 1]
        part, part_entries, n = values[start:end], entries[start:end], end - start
        low, high, constant = _finite_range(part)
        if constant:
            continue
        last = 1 + (n if n <= _CACHED_VALUES else _FEW_BUCKETS)
        # The first and last buckets take the infinities. Halving keeps a huge range finite.
        if low > high:
            low = high = 0.0
        shrink = 0.5 if high - low == np.inf else 1.0
        width = high * shrink - low * shrink if high > low else 1.0
        for i in range(n):
            place = (part[i] * shrink - low * shrink) / width * (last - 2) + 1
            place = place if place > 0 else 0.0
            buckets[i] = np.int32(place if place < last else last)
            spare_values[i], spare_entries[i] = part[i], part_entries[i]
        for bucket in range(last + 1):
            counts[bucket] = 0
        for i in range(n):
            counts[buckets[i]] += 1
        filled = 0
        for bucket in range(last + 1):
            count, counts[bucket] = counts[bucket], filled
            if count > _SMALL_BUCKET:
                pending[top], pending[top + 1] = start + filled, start + filled + count
                top += 2
            filled += count
        for i in range(n):
            slot = counts[buckets[i]]
            counts[buckets[i]] = slot + 1
            part[slot], part_entries[slot] = spare_values[i], spare_entries[i]


@helper
def sort_entries(entries: Array, low_key: int, high_key: int, scratch: Scratch) -> None:
    """Sort `scratch.values`, gaps aside, and write their `entries` in that order.

    If `low_key < high_key`, no cut beyond those `scratch.keys` can win. So the rows at or below the
    first become one run of equal values, as do those above the second, and need no sorting.
    """
    n_low, present = _set_aside(entries, low_key, high_key, scratch)
    values, entries = scratch.values[n_low:], entries[n_low:]
    for i in range(present):
        values[i], entries[i] = scratch.spare_values[i], scratch.spare_entries[i]
    _spread(values, entries, present, scratch)
    for i in range(1, present):
        value, entry = values[unsigned(i)], entries[unsigned(i)]
        while i > 0 and values[unsigned(i - 1)] > value:
            values[unsigned(i)] = values[unsigned(i - 1)]
            entries[unsigned(i)] = entries[unsigned(i - 1)]
            i -= 1
        values[unsigned(i)], entries[unsigned(i)] = value, entry
    rank = 0
    for i in range(present):
        rank += i == 0 or values[unsigned(i)] != values[unsigned(i - 1)]
        entries[unsigned(i)] |= rank << 32
