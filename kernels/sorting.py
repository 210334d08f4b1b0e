"""Sorts a node's values into a list of entries, by spreading them over buckets."""

import numpy as np

from .jit import helper, inline
from .records import MISSING_RANK, Array, Scratch
from .simd import unsigned

# Buckets up to this size are left to one last insertion sort; larger ones are spread again.
_SMALL_BUCKET = 16


@inline
def _finite_range(values: Array) -> tuple[float, float, bool]:
    """The lowest and highest finite values, and whether all the values are equal."""
    low, high, constant = np.inf, -np.inf, True
    for value in values:
        low = value if -np.inf < value < low else low
        high = value if high < value < np.inf else high
        constant &= value == values[0]
    return low, high, constant


@helper
def sort_entries(entries: Array, scratch: Scratch) -> None:
    """Sort `scratch.values`, gaps aside, and write their `entries` in that order."""
    values, spare_values, spare_entries = (
        scratch.values,
        scratch.spare_values,
        scratch.spare_entries,
    )
    buckets, counts, pending = scratch.buckets, scratch.bucket_ends, scratch.pending
    size = len(entries)
    present = 0
    for i in range(size):
        value = values[i]
        if value == value:
            values[unsigned(present)], entries[unsigned(present)] = value, i
            present += 1
        else:
            entries[size - 1 - (i - present)] = MISSING_RANK << 32 | i

    pending[0], pending[1] = 0, present
    top = 2 if present > _SMALL_BUCKET else 0
    while top:
        top -= 2
        start, end = pending[top], pending[top + 1]
        part, part_entries, n = values[start:end], entries[start:end], end - start
        low, high, constant = _finite_range(part)
        if constant:
            continue
        # Buckets 0 and n + 1 take the infinities. Halving keeps a huge range finite.
        if low > high:
            low = high = 0.0
        shrink = 0.5 if high - low == np.inf else 1.0
        width = high * shrink - low * shrink if high > low else 1.0
        for i in range(n):
            place = (part[i] * shrink - low * shrink) / width * (n - 1) + 1
            place = place if place > 0 else 0.0
            buckets[i] = np.int32(place if place < n + 1 else n + 1.0)
            spare_values[i], spare_entries[i] = part[i], part_entries[i]
        for bucket in range(n + 2):
            counts[bucket] = 0
        for i in range(n):
            counts[buckets[i]] += 1
        filled = 0
        for bucket in range(n + 2):
            count, counts[bucket] = counts[bucket], filled
            if count > _SMALL_BUCKET:
                pending[top], pending[top + 1] = start + filled, start + filled + count
                top += 2
            filled += count
        for i in range(n):
            slot = counts[buckets[i]]
            counts[buckets[i]] = slot + 1
            part[slot], part_entries[slot] = spare_values[i], spare_entries[i]

    for i in range(1, present):
        value, entry = values[unsigned(i)], entries[unsigned(i)]
        while i > 0 and values[unsigned(i - 1)] > value:
            values[unsigned(i)] = values[unsigned(i - 1)]
            entries[unsigned(i)] = entries[unsigned(i - 1)]
            i -= 1
        values[unsigned(i)], entries[unsigned(i)] = value, entry
    rank = 0
    for i in range(1, present):
        rank += values[unsigned(i)] != values[unsigned(i - 1)]
        entries[unsigned(i)] |= rank << 32
