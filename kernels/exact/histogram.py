"""Counts a node's rows by their keys, and gives the costs on each side of every bin.

Bins run from the highest key down, and `Bins` says which keys they hold. Rows at the lowest key,
often most of them, are never counted: the left side of a cut is the node less its right side.
"""

from typing import Any

import numpy as np

from ..runtime.bundle import EPSILON
from ..runtime.jit import inline
from ..runtime.scalars import int64, low_bits, lowest_one, unsigned
from ..runtime.simd import (
    at_most,
    convert,
    count_ones,
    fma,
    load,
    maximum,
    minimum,
    running_sum,
    splat,
    store,
)
from .criteria import GINI, SQUARED_ERROR, class_cost, explained, gini_cost, term
from .records import BIN_STRIDE, LANES, MOMENTS, Scratch, Targets

# (low, high, shift): the keys above `low` go in bins of 2**shift keys each, from `high` down. Any
# keys above `high` join the first bin.
Bins = tuple[int, int, int]

# The rows of `scratch.sides`. Entry b describes the cut that sends bins 0 to b right.
LEFT_COST, RIGHT_COST, RIGHT_WEIGHT = 0, BIN_STRIDE, 2 * BIN_STRIDE


@inline
def _above(key: int, start: int, scratch: Scratch) -> int:
    """A bit for each of 64 rows: whether its key is above this one."""
    return ~at_most(load(scratch.keys, start, 64), splat(np.uint16(key), 64))


@inline
def _bin_of(i: int, bins: Bins, scratch: Scratch) -> int:
    _, high, shift = bins
    return max(high - int64(scratch.keys[i]), 0) >> shift


@inline
def _add_moments(size: int, bins: Bins, scratch: Scratch) -> None:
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
def _cost_moments(targets: Targets, node: Any, n_bins: int, scratch: Scratch) -> None:
    moments = scratch.moment_bins
    sides = scratch.sides
    # The left side's weight comes from a subtraction. Taking it at the least that rounding allows
    # keeps its cost a lower bound, however light it is.
    doubt = 0.0 if targets.whole else EPSILON * (16 + node["size"]) * node["weight"]
    right = total = squares = 0.0
    for slot in range(n_bins):
        right += moments[MOMENTS * slot]
        total += moments[MOMENTS * slot + 1]
        squares += moments[MOMENTS * slot + 2]
        store(moments, MOMENTS * slot, splat(0.0, MOMENTS))
        left = node["weight"] - right - doubt
        left_cost = node["cost"] - squares - explained(left, total)
        sides[LEFT_COST + slot] = left_cost if left > 0 else 0.0
        sides[RIGHT_COST + slot] = squares - explained(right, total)
        sides[RIGHT_WEIGHT + slot] = right


@inline
def _cost_gini(node: Any, n_bins: int, scratch: Scratch) -> None:
    """As `_cost_classes`, eight bins at a time."""
    totals = scratch.class_counts
    one = splat(1.0, 8)
    for slot in range(0, n_bins, 8):
        left_terms = right_terms = right = splat(0.0, 8)
        for index in range(node["n_classes"]):
            at = index * BIN_STRIDE + slot
            before = splat(scratch.running[unsigned(at)], 8)
            counts = before + running_sum(load(scratch.class_bins, at, 8))
            store(scratch.class_bins, at, splat(np.int32(0), 8))
            store(scratch.running, at + 1, counts)
            on_right = convert(counts, np.float64)
            on_left = splat(np.float64(totals[index]), 8) - on_right
            right = right + on_right
            left_terms = fma(on_left, on_left, left_terms)
            right_terms = fma(on_right, on_right, right_terms)
        left = splat(np.float64(totals[node["n_classes"]]), 8) - right
        store(scratch.sides, LEFT_COST + slot, gini_cost(left, left_terms, maximum(left, one)))
        store(scratch.sides, RIGHT_COST + slot, gini_cost(right, right_terms, maximum(right, one)))
        store(scratch.sides, RIGHT_WEIGHT + slot, right)


@inline
def _cost_classes(targets: Targets, node: Any, n_bins: int, scratch: Scratch) -> None:
    totals = scratch.class_counts
    for slot in range(n_bins):
        left_terms = right_terms = right = 0.0
        for index in range(node["n_classes"]):
            at = index * BIN_STRIDE + slot
            on_right = scratch.running[unsigned(at)] + scratch.class_bins[unsigned(at)]
            scratch.class_bins[unsigned(at)] = 0
            scratch.running[unsigned(at + 1)] = on_right
            right += on_right
            left_terms += term(targets, np.float64(totals[index] - on_right), True)
            right_terms += term(targets, np.float64(on_right), True)
        left = totals[node["n_classes"]] - right
        scratch.sides[LEFT_COST + slot] = class_cost(targets, left, left_terms, True)
        scratch.sides[RIGHT_COST + slot] = class_cost(targets, right, right_terms, True)
        scratch.sides[RIGHT_WEIGHT + slot] = right


@inline
def evaluate_bins(targets: Targets, node: Any, bins: Bins, scratch: Scratch) -> None:
    """Write `scratch.sides` and, for classes, `scratch.running`."""
    low, high, shift = bins
    n_bins = (high - low) >> shift
    if targets.criterion == SQUARED_ERROR:
        _add_moments(node["size"], bins, scratch)
        _cost_moments(targets, node, n_bins, scratch)
        return
    if n_bins <= LANES and targets.light and _is_dense(node["size"], bins, scratch):
        _add_classes_in_registers(targets, node, bins, scratch)
    else:
        _add_classes(targets, node, bins, scratch)
    if targets.criterion == GINI:
        _cost_gini(node, n_bins, scratch)
    else:
        _cost_classes(targets, node, n_bins, scratch)
