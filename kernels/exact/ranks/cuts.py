"""Finds the best cut of one column's ranks in a node.

A small node sorts all its rows. A large one fills a histogram, bounds the cost of the cuts inside
each bin, and sorts only the rows of the bins that may still win.
"""

from typing import Any

import numpy as np

from ...runtime.bundle import Array, UInt32s
from ...runtime.jit import inline, only_if, part
from ...runtime.scalars import int64, low_bits, lowest_one, unsigned
from ...runtime.simd import (
    at_most,
    convert,
    count_ones,
    largest,
    load,
    maximum,
    minimum,
    smallest,
    splat,
    store,
)
from ...runtime.sorting_network import merge_vectors, sort_words, store_sorted
from ..records import (
    BIN_STRIDE,
    MAX_BINS,
    MOMENTS,
    NO_RANK,
    Fit,
    Scratch,
    Summary,
    Targets,
    rank_of,
)
from ..screening import NO_BIN, best_boundary, lower_bound_in, may_win, shift_for
from ..sweep import NO_CUT
from .sweep import WHOLE_NODE, sweep_stretch

_SMALL_NODE = 64  # rows, up to which a sort is faster than a histogram
# The fewest rows to a bin and the most bins: for a first bound, and for a column that passes it.
_COARSE = 8, 256
_FINE = 2, MAX_BINS
_CLASSES_PER_ROW = 12  # which take as long in a bin as a row does
_MOST_STRETCHES = 4  # of one column, each of which takes a pass over the node
_LANES = np.arange(8, dtype=np.uint32)
_INDICES = np.arange(8)


@inline
def _extremes(ranks: Array, size: int) -> tuple[int, int]:
    """The lowest and the highest that are not missing. They have crossed if all are."""
    lows = missing = splat(np.uint32(NO_RANK), 8)
    highs = splat(np.uint32(2), 8)
    for start in range(0, size, 8):
        block = load(ranks, start, 8)
        lows = minimum(lows, block)
        highs = maximum(highs, block - missing)  # all the other ranks wrap round, past NO_RANK
    low = int64(smallest(lows))
    return low, 0 if low == NO_RANK else int64(largest(highs)) + NO_RANK - 2**32


@inline
def _cut_small(
    fit: Fit, node: Any, ranks: Array, to_beat: float, scratch: Scratch
) -> tuple[float, int]:
    size = node["size"]
    for start in range(0, size, 8):
        high_halves = convert(load(ranks, start, 8), np.int64) << splat(32, 8)
        store_sorted(scratch.entries, start, high_halves + load(_INDICES, 0, 8) + splat(start, 8))
    if size > 8:
        merge_vectors(scratch.entries, size)
    cost, cut = sweep_stretch(fit, node, (0, size, WHOLE_NODE), to_beat, scratch)
    if cut == NO_CUT:
        return cost, NO_CUT
    return cost, rank_of(scratch.entries[cut - 1])


@inline
def _fill_bins(
    targets: Targets, node: Any, ranks: Array, top: int, shift: int, n_bins: int, scratch: Scratch
) -> None:
    """As ../histogram.py does for keys. The missing values join the highest ranks."""
    size = node["size"]
    slots = scratch.buckets
    tops = splat(np.uint32(top), 8)
    last = splat(np.uint32(n_bins - 1), 8)
    for start in range(0, size, 8):
        depths = tops - minimum(load(ranks, start, 8), tops)
        block = depths >> splat(np.uint32(shift), 8)
        # Rows at the lowest rank, often most, count in no bin. They are spread over eight slots
        # after the bins, lest each addition wait for the one before.
        is_lowest = maximum(block, last) - last
        store(slots, start, block + is_lowest * load(_LANES, 0, 8))
    if targets.criterion.has_classes:
        start = 0
        for index in range(node["n_classes"]):
            counts = scratch.class_bins[unsigned(index * BIN_STRIDE) :]
            for i in range(unsigned(start), unsigned(scratch.class_ends[index])):
                counts[slots[i]] += scratch.counts[i]
            store(counts, n_bins, splat(np.int32(0), 8))
            start = scratch.class_ends[index]
    else:
        bins = scratch.moment_bins
        for i in range(size):
            at = MOMENTS * int64(slots[i])
            store(bins, at, load(bins, at, MOMENTS) + load(scratch.moments, MOMENTS * i, MOMENTS))
        store(bins, MOMENTS * n_bins, splat(0.0, 32))


@only_if("has_sums")
@part
def cut_between(
    fit: Fit,
    node: Summary,
    ranks: UInt32s,
    between: tuple[int, int, int],
    to_beat: float,
    scratch: Scratch,
) -> tuple[float, int]:
    """The best cut of the ranks above the first of `between` and up to the second. The third is the
    bin of the lowest."""
    low, high, slot = between
    size = node["size"]
    entries = scratch.entries
    n_before = count = 0
    for start in range(0, size, 32):
        block = load(ranks, start, 32)
        before = at_most(block, splat(np.uint32(low), 32)) & low_bits(size - start)
        inside = at_most(block, splat(np.uint32(high), 32)) & low_bits(size - start) & ~before
        n_before += count_ones(before)
        while inside:
            index = start + int64(lowest_one(inside))
            inside &= inside - 1
            entries[unsigned(count)] = int64(ranks[unsigned(index)]) << 32 | index
            count += 1
    sort_words(entries, count)
    cost, cut = sweep_stretch(fit, node, (n_before, count, slot), to_beat, scratch)
    if cut == NO_CUT:
        return cost, NO_CUT
    return cost, rank_of(entries[cut - 1]) if cut else low


@inline
def _cost_bins(
    fit: Fit, node: Any, ranks: Array, fineness: tuple[int, int], scratch: Scratch
) -> tuple[int, int, int]:
    """Write `scratch.sides`. Returns the first bin's highest rank, the shift that gives a bin's
    width, and the number of bins, which is 0 if there is no cut."""
    low, high = _extremes(ranks, node["size"])
    if high < low or (high == low and not fit.table.has_missing):
        return 0, 0, 0
    span = high + 1 - low  # with a rank for the missing values
    rows_per_bin, most_bins = fineness
    rows_per_bin *= 1 + node["n_classes"] // _CLASSES_PER_ROW
    shift = shift_for(span, min(node["size"] // rows_per_bin + 2, most_bins))
    n_bins = ((span - 1) >> shift) + 1
    top = low + (n_bins << shift)
    _fill_bins(fit.targets, node, ranks, top, shift, n_bins, scratch)
    fit.targets.criterion.cost_bins(fit.targets, node, n_bins, scratch)
    return top, shift, n_bins


@only_if("has_sums")
@part
def bound_cuts(
    fit: Fit, node: Summary, ranks: UInt32s, to_beat: float, scratch: Scratch
) -> tuple[float, float]:
    """A lower and an upper bound on the cost of the best cut, or on `to_beat` if that is less. The
    missing values go right."""
    _, _, n_bins = _cost_bins(fit, node, ranks, _COARSE, scratch)
    upper, _ = best_boundary(fit, node, n_bins, to_beat, scratch)
    lower = upper
    for slot in range(n_bins):
        lower = min(lower, lower_bound_in(fit.targets, node, slot, lower, scratch))
    return lower, upper


@only_if("has_sums")
@part
def cut_large(
    fit: Fit, node: Summary, ranks: UInt32s, to_beat: float, scratch: Scratch
) -> tuple[float, int]:
    targets = fit.targets
    tolerance = node["tolerance"]
    top, shift, n_bins = _cost_bins(fit, node, ranks, _FINE, scratch)
    cost, slot = best_boundary(fit, node, n_bins, to_beat, scratch)
    if shift == 0 and (targets.unit or fit.limits.min_leaf == 1):  # every cut is a boundary
        return cost, NO_CUT if slot == NO_BIN else top - slot - 1
    to_beat = min(to_beat, cost + 4 * tolerance)
    best_cost, below = to_beat, NO_CUT
    gap = n_bins // _MOST_STRETCHES
    slot = n_bins - 1  # the lowest ranks come first, since they win a tie
    while slot >= 0:
        if not may_win(targets, node, slot, to_beat + tolerance, scratch):
            slot -= 1
            continue
        last = first = slot
        slot -= 1
        while slot >= 0 and first - slot <= gap:
            if may_win(targets, node, slot, to_beat + tolerance, scratch):
                first = slot
            slot -= 1
        end = top - (first << shift) if first else NO_RANK
        between = top - ((last + 1) << shift), end, last
        cost, rank = cut_between(fit, node, ranks, between, to_beat, scratch)
        if rank != NO_CUT:
            best_cost, below = cost, rank
            to_beat = cost - tolerance
    return best_cost, below


@inline
def best_cut(
    fit: Fit, node: Any, ranks: Array, to_beat: float, scratch: Scratch
) -> tuple[float, int]:
    """The cost of the best cut that costs less than `to_beat`, and the highest rank that it sends
    left; or NO_CUT. The missing values go right."""
    if node["size"] <= _SMALL_NODE:
        return _cut_small(fit, node, ranks, to_beat, scratch)
    return cut_large(fit, node, ranks, to_beat, scratch)


@part
def move_missing_left(ranks: UInt32s, size: int, moved: UInt32s) -> bool:
    """Copy the ranks, with the lowest for each missing value, if that allows any new split."""
    n_missing = 0
    for i in range(size):
        n_missing += ranks[i] == NO_RANK
    if not n_missing:
        return False
    low, high = _extremes(ranks, size)
    for i in range(size + 8):
        moved[i] = low if ranks[i] == NO_RANK else ranks[i]
    return low < high


@inline
def bound_splits(
    fit: Fit, node: Any, ranks: Array, to_beat: float, scratch: Scratch
) -> tuple[float, float]:
    """As `bound_cuts`, with the missing values on either side."""
    lower, upper = bound_cuts(fit, node, ranks, to_beat, scratch)
    if fit.table.has_missing and move_missing_left(ranks, node["size"], scratch.spare_ranks):
        other, upper = bound_cuts(fit, node, scratch.spare_ranks, upper, scratch)
        lower = min(lower, other)
    return lower, upper


@inline
def best_split(
    fit: Fit, node: Any, ranks: Array, to_beat: float, scratch: Scratch
) -> tuple[float, int, bool]:
    """As `best_cut`, and whether the missing values go left. They do only if that costs less, or as
    little at a lower threshold."""
    best_cost, below, best_side = to_beat, NO_CUT, False
    for missing_left in (False, True):
        if missing_left:
            if not (
                fit.table.has_missing
                and move_missing_left(ranks, node["size"], scratch.spare_ranks)
            ):
                break
            ranks = scratch.spare_ranks
        cost, rank = best_cut(fit, node, ranks, to_beat, scratch)
        if rank == NO_CUT:
            continue
        if below == NO_CUT or rank < below or cost < best_cost - node["tolerance"]:
            best_cost, below, best_side = cost, rank, missing_left
            to_beat = cost + node["tolerance"]
    return best_cost, below, best_side
