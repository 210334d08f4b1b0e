"""Counts a node's rows by their keys, for the criterion to give the costs beside every bin.

Bins run from the highest key down, and `Bins` says which keys they hold. Rows at the lowest key,
often most of them, are never counted: the left side of a cut is the node less its right side.
"""

from typing import Any

import numpy as np

from ..runtime.jit import inline
from ..runtime.scalars import int64, low_bits, lowest_one, unsigned
from ..runtime.simd import (
    at_most,
    convert,
    count_ones,
    load,
    maximum,
    minimum,
    splat,
    store,
)
from .records import BIN_STRIDE, LANES, MOMENTS, Scratch, Targets

# (low, high, shift): the keys above `low` go in bins of 2**shift keys each, from `high` down. Any
# keys above `high` join the first bin.
Bins = tuple[int, int, int]

# The rows of `scratch.sides`. Entry b describes the cut that sends bins 0 to b right.
LEFT_COST, RIGHT_COST, RIGHT_WEIGHT = 0, BIN_STRIDE, 2 * BIN_STRIDE
# In regression, also the right side's weighted sums of the targets and of their absolute values.
RIGHT_TOTAL, RIGHT_ABSOLUTE = 3 * BIN_STRIDE, 4 * BIN_STRIDE


@inline
def _above(key: int, start: int, scratch: Scratch) -> int:
    """A bit for each of 64 rows: whether its key is above this one."""
    return ~at_most(load(scratch.keys, start, 64), splat(np.uint16(key), 64))


@inline
def _bin_of(i: int, bins: Bins, scratch: Scratch) -> int:
    _, high, shift = bins
    return max(high - int64(scratch.keys[i]), 0) >> shift


@inline
def count_moments(targets: Targets, node: Any, bins: Bins, scratch: Scratch) -> None:
    """Add the node's `scratch.moments` to `scratch.moment_bins`."""
    size = node["size"]
    moments = scratch.moment_bins
    for start in range(0, size, 64):
        waiting = _above(bins[0], start, scratch) & low_bits(size - start)
        while waiting:
            i = unsigned(start) + lowest_one(waiting)
            waiting &= waiting - 1
            index = MOMENTS * _bin_of(i, bins, scratch)
            own = load(scratch.moments, MOMENTS * int64(i), MOMENTS)
            store(moments, index, load(moments, index, MOMENTS) + own)


@inline
def _add_classes(targets: Targets, node: Any, bins: Bins, scratch: Scratch) -> None:
    low, high, _ = bins
    end = 0
    for index in range(node["n_classes"]):
        counts = scratch.class_bins[index * BIN_STRIDE :]
        begin = end
        end = scratch.class_ends[index]
        for start in range(begin, end, 64):
            waiting = _above(low, start, scratch) & low_bits(end - start)
            if targets.unit:  # rows past the range can be counted all at once
                past = waiting & _above(high, start, scratch)
                counts[0] += count_ones(past)
                waiting &= ~past
            while waiting:
                i = unsigned(start) + lowest_one(waiting)
                waiting &= waiting - 1
                counts[unsigned(_bin_of(i, bins, scratch))] += scratch.counts[i]


@inline
def _is_dense(size: int, bins: Bins, scratch: Scratch) -> bool:
    """Whether the middle rows suggest that over one key in eight lies in the range."""
    low, high, _ = bins
    start = max(size // 2 - 32, 0)
    return count_ones(_above(low, start, scratch) & ~_above(high, start, scratch)) > 8


@inline
def _count_slots(targets: Targets, start: int, end: int, scratch: Scratch) -> Any:
    """The weight in each bin of up to 255 rows."""
    if targets.unit:
        counts = splat(np.uint8(0), LANES)
        for i in range(unsigned(start), unsigned(end)):
            counts = counts + load(scratch.one_hot, scratch.slots[i], LANES)
        return convert(counts, np.int32)
    weights = splat(np.uint16(0), LANES)
    for i in range(unsigned(start), unsigned(end)):
        one_hot = convert(load(scratch.one_hot, scratch.slots[i], LANES), np.uint16)
        weights = weights + one_hot * splat(np.uint16(scratch.counts[i]), LANES)
    return convert(weights, np.int32)


@inline
def _add_classes_in_registers(targets: Targets, node: Any, bins: Bins, scratch: Scratch) -> None:
    """Count classes in up to 32 bins, held as the lanes of one vector. No weight is over 255.

    Adding to a bin in memory waits for the last addition to it, which here is often the row before.
    """
    low, high, shift = bins
    top = splat(np.uint16(high), LANES)
    for i in range(0, node["size"], LANES):
        keys = minimum(maximum(load(scratch.keys, i, LANES), splat(np.uint16(low), LANES)), top)
        slots = (top - keys) >> splat(np.uint16(shift), LANES)
        store(scratch.slots, i, slots * splat(np.uint16(LANES), LANES))
    start = 0
    for index in range(node["n_classes"]):
        first = index * BIN_STRIDE
        while start < scratch.class_ends[index]:
            end = min(start + 255, scratch.class_ends[index])
            so_far = load(scratch.class_bins, first, LANES)
            store(scratch.class_bins, first, so_far + _count_slots(targets, start, end, scratch))
            start = end
        scratch.class_bins[first + ((high - low) >> shift)] = 0  # the rows at the lowest key


@inline
def count_classes(targets: Targets, node: Any, bins: Bins, scratch: Scratch) -> None:
    """Add the node's `scratch.counts` to `scratch.class_bins`."""
    low, high, shift = bins
    fits_registers = (high - low) >> shift <= LANES and targets.heaviest <= 255
    if fits_registers and _is_dense(node["size"], bins, scratch):
        _add_classes_in_registers(targets, node, bins, scratch)
    else:
        _add_classes(targets, node, bins, scratch)
