"""Weighs a candidate from a histogram of whole-number keys, with no sorting.

With a bin for each key, the histogram gives the best cut itself. With wider bins it gives a floor:
adding rows to a group never lowers its cost, so a cut inside a bin costs at least as much as the
rows on either side of that bin do without it. Most candidates are ruled out by that floor; for
the rest, the range of keys that is left gets finer bins.

Bins run from the highest key down. Rows at the lowest key, often most of them, are never counted:
the left side of a cut is the node's total less its right side.
"""

from typing import Any

import numpy as np

from .impurity import class_cost, joining_cost, target_of, term, weight_of
from .jit import helper, inline
from .records import (
    BIN_STRIDE,
    EPSILON,
    GINI,
    LANES,
    MAX_BINS,
    SQUARED_ERROR,
    Limits,
    Scratch,
    Targets,
    Tree,
)
from .simd import (
    at_most,
    convert,
    count_ones,
    fma,
    int64,
    load,
    lowest_one,
    maximum,
    minimum,
    running_sum,
    splat,
    store,
    unsigned,
)

# The rows of `scratch.sides`. Place b describes the cut that sends bins 0 to b right.
_LEFT, _RIGHT, _RIGHT_WEIGHT = 0, BIN_STRIDE, 2 * BIN_STRIDE

_REFINED_ROWS = 48  # fewer are sorted faster than they are binned again


@inline
def _count_scale(targets: Targets, node: Any) -> float:
    """Classes are counted in whole units of weight. Rounding down to them keeps a floor a floor."""
    return 1.0 if targets.whole else (targets.max_count - 1) / node["weight"]


@inline
def open_node(targets: Targets, tree: Tree, number: int, scratch: Scratch) -> int:
    """Lay out a node's targets in row order. Returns the number of classes that it holds."""
    node = tree.summaries[number]
    rows = tree.rows[node["start"] : node["start"] + node["size"]]
    scale, channel, whole = _count_scale(targets, node), -1, 0
    for i in range(len(rows)):
        row = rows[i]
        scratch.weights[i] = weight_of(targets, node, row)
        if targets.criterion == SQUARED_ERROR:
            scratch.centred[i] = target_of(targets, node, row) - node["mean"] - node["drift"]
            continue
        scratch.centred[i] = targets.labels[row] - node["mean"]
        if channel < 0 or targets.labels[row] != scratch.classes[channel]:  # rows are grouped
            channel += 1
            scratch.classes[channel], scratch.class_counts[channel] = targets.labels[row], 0
        scratch.channels[i], scratch.counts[i] = channel, scratch.weights[i] * scale
        scratch.class_counts[channel] += scratch.counts[i]
        scratch.class_ends[channel], whole = i + 1, whole + scratch.counts[i]
    scratch.class_counts[channel + 1] = whole
    return channel + 1


@inline
def _fill(
    targets: Targets, size: int, n_channels: int, low: int, high: int, shift: int, scratch: Scratch
) -> None:
    """Add the rows above `low` to their bins, one by one; those above `high` go in the first."""
    keys, moments, bins = scratch.keys, scratch.moment_bins, scratch.class_bins
    regression, end = targets.criterion == SQUARED_ERROR, 0
    # Unweighted classes above `high` are counted 64 at a time instead.
    lowest, highest = (
        splat(np.uint16(low), 64),
        splat(np.uint16(high if targets.unit and not regression else 2**16 - 1), 64),
    )
    for channel in range(max(n_channels, 1)):
        begin, end, above = end, size if regression else scratch.class_ends[channel], 0
        for start in range(begin, end, 64):
            present, block = (1 << min(end - start, 64) - 1 << 1) - 1, load(keys, start, 64)
            within = at_most(block, highest)
            counted, above = (
                present & within & ~at_most(block, lowest),
                above + count_ones(present & ~within),
            )
            while counted:
                i = unsigned(start) + lowest_one(counted)
                counted &= counted - 1
                slot = max(high - int64(keys[i]), 0) >> shift
                if regression:
                    weighted = scratch.weights[i] * scratch.centred[i]
                    moments[unsigned(slot)] += scratch.weights[i]
                    moments[unsigned(slot + BIN_STRIDE)] += weighted
                    moments[unsigned(slot + 2 * BIN_STRIDE)] += weighted * scratch.centred[i]
                else:
                    bins[unsigned(slot + channel * BIN_STRIDE)] += scratch.counts[i]
        if above:
            bins[channel * BIN_STRIDE] += above


@inline
def _dense(size: int, low: int, high: int, scratch: Scratch) -> bool:
    """Whether the middle rows suggest that over one key in eight lies in the range."""
    block = load(scratch.keys, max(size // 2 - 32, 0), 64)
    return (
        count_ones(
            at_most(block, splat(np.uint16(high), 64)) & ~at_most(block, splat(np.uint16(low), 64))
        )
        > 8
    )


@inline
def _fill_in_registers(
    size: int, n_channels: int, low: int, high: int, shift: int, scratch: Scratch
) -> None:
    """Count unweighted classes in up to 32 bins, held as the bytes of one vector.

    Adding to a bin in memory waits for the last addition to it, which here is often the row before.
    """
    top, down = splat(np.uint16(high), LANES), splat(np.uint16(shift), LANES)
    for i in range(0, size, LANES):
        keys = maximum(load(scratch.keys, i, LANES), splat(np.uint16(low), LANES))
        slots = top - minimum(keys, top) >> down
        store(scratch.slots, i, slots << splat(np.uint16(5), LANES))
    start = 0
    for channel in range(n_channels):
        first = channel * BIN_STRIDE
        while start < scratch.class_ends[channel]:
            end, counts = min(start + 255, scratch.class_ends[channel]), splat(np.uint8(0), LANES)
            for i in range(start, end):
                counts = counts + load(scratch.one_hot, scratch.slots[unsigned(i)], LANES)
            so_far = load(scratch.class_bins, first, LANES)
            store(scratch.class_bins, first, so_far + convert(counts, np.int32))
            start = end
        scratch.class_bins[first + (high - low >> shift)] = 0  # the rows at the lowest key


@inline
def _weigh_means(targets: Targets, node: Any, n_bins: int, scratch: Scratch) -> None:
    moments, sides = scratch.moment_bins, scratch.sides
    weight = total = squares = 0.0
    # The left side's weight comes from a subtraction. Taking it at the least that rounding allows
    # keeps its cost a floor, however light it is.
    doubt = 0.0 if targets.whole else EPSILON * (16 + node["size"]) * node["weight"]
    for slot in range(n_bins):
        weight += moments[slot]
        total += moments[slot + BIN_STRIDE]
        squares += moments[slot + 2 * BIN_STRIDE]
        moments[slot] = moments[slot + BIN_STRIDE] = moments[slot + 2 * BIN_STRIDE] = 0.0
        rest = node["weight"] - weight - doubt
        sides[_LEFT + slot] = node["cost"] - squares - total * (total / rest) if rest > 0 else 0.0
        sides[_RIGHT + slot] = squares - total * (total / weight) if weight > 0 else 0.0
        sides[_RIGHT_WEIGHT + slot] = weight


@inline
def _weigh_gini(n_bins: int, n_channels: int, scratch: Scratch) -> None:
    bins, running, totals = scratch.class_bins, scratch.running, scratch.class_counts
    zero, no_counts, whole = (
        splat(0.0, 8),
        splat(np.int32(0), 8),
        splat(np.float64(totals[n_channels]), 8),
    )
    for slot in range(0, n_bins, 8):
        left_terms = right_terms = weight = zero
        for channel in range(n_channels):
            place = channel * BIN_STRIDE + slot
            counts = splat(running[unsigned(place)], 8) + running_sum(load(bins, place, 8))
            store(bins, place, no_counts)
            store(running, place + 1, counts)
            right = convert(counts, np.float64)
            left, weight = splat(np.float64(totals[channel]), 8) - right, weight + right
            left_terms, right_terms = fma(left, left, left_terms), fma(right, right, right_terms)
        rest, one = whole - weight, splat(1.0, 8)
        store(scratch.sides, _LEFT + slot, rest - left_terms / maximum(rest, one))
        store(scratch.sides, _RIGHT + slot, weight - right_terms / maximum(weight, one))
        store(scratch.sides, _RIGHT_WEIGHT + slot, weight)


@inline
def _weigh_classes(targets: Targets, n_bins: int, n_channels: int, scratch: Scratch) -> None:
    bins, running, totals = scratch.class_bins, scratch.running, scratch.class_counts
    for slot in range(n_bins):
        left_terms = right_terms = weight = 0.0
        for channel in range(n_channels):
            place = unsigned(channel * BIN_STRIDE + slot)
            count, bins[place] = running[place] + bins[place], 0
            running[place + unsigned(1)], weight = count, weight + count
            left_terms += term(targets, np.float64(totals[channel] - count), True)
            right_terms += term(targets, np.float64(count), True)
        scratch.sides[_LEFT + slot] = class_cost(
            targets, totals[n_channels] - weight, left_terms, True
        )
        scratch.sides[_RIGHT + slot] = class_cost(targets, weight, right_terms, True)
        scratch.sides[_RIGHT_WEIGHT + slot] = weight


@helper
def _may_win(targets: Targets, slot: int, n_channels: int, floor: float, scratch: Scratch) -> bool:
    """Whether a cut in or beside a bin may cost less than `floor`, counting the bin's rows too."""
    sides = scratch.sides
    cost = sides[_LEFT + slot] + (sides[_RIGHT + slot - 1] if slot else 0.0)
    if cost >= floor or slot == 0 or targets.criterion == SQUARED_ERROR:
        return cost < floor
    right = sides[_RIGHT_WEIGHT + slot - 1]
    inside = sides[_RIGHT_WEIGHT + slot] - right
    left = scratch.class_counts[n_channels] - right - inside
    if left == 0 or right == 0:
        return True
    for channel in range(n_channels):
        place = unsigned(channel * BIN_STRIDE + slot)
        on_right, not_left = scratch.running[place], scratch.running[place + unsigned(1)]
        on_left, count = scratch.class_counts[channel] - not_left, not_left - on_right
        cost += min(
            joining_cost(targets, count, inside, on_left, left, sides[_LEFT + slot]),
            joining_cost(targets, count, inside, on_right, right, sides[_RIGHT + slot - 1]),
        )
    return cost < floor


@inline
def weigh_keys(
    targets: Targets,
    node: Any,
    n_channels: int,
    low: int,
    high: int,
    exact: bool,
    limits: Limits,
    bar: float,
    scratch: Scratch,
) -> tuple[float, int, int]:
    """Weigh the cuts of `scratch.keys`, which run from `low` to `high`, against `bar`.

    `exact` says that distinct values have distinct keys. Returns a cost and two keys. If the keys
    are equal, the best cut has that cost and its left side goes up to that key. If the first is
    lower, the best cut costs less and lies between them. Otherwise no cut is under `bar`.
    """
    size, sides, regression = node["size"], scratch.sides, targets.criterion == SQUARED_ERROR
    # Weights stand in for row counts here, and an empty bin must add exactly nothing.
    counts_hold = targets.unit or (targets.whole and limits.min_leaf == 1)
    exact, least, tolerance = (
        exact & counts_hold,
        max(limits.min_leaf, limits.min_weight),
        node["tolerance"],
    )
    scale = 1.0 if regression else _count_scale(targets, node)
    most_bins, wider_span, refined = 16 if size < 128 else LANES, -1, False
    while True:
        span, shift = high - low, 0
        # Wide bins come first, and again for as long as they narrow the range of a large node.
        if wider_span < 0 or (exact and size >= 256 and 2 * span <= wider_span):
            while span - 1 >> shift >= most_bins:
                shift += 1
        elif not (exact and span <= min(16 * size, MAX_BINS - LANES)):
            if refined or size < _REFINED_ROWS:
                return bar, low, high
            refined = True  # fine bins rule out nearly all that a sort would
            while span - 1 >> shift >= min(size // 2, 256):
                shift += 1
        wider_span = span
        n_bins = ((span - 1) >> shift) + 1
        high = low + (n_bins << shift)
        if n_bins <= LANES and targets.unit and not regression and _dense(size, low, high, scratch):
            _fill_in_registers(size, n_channels, low, high, shift, scratch)
        else:
            _fill(targets, size, n_channels, low, high, shift, scratch)
        if regression:
            _weigh_means(targets, node, n_bins, scratch)
        elif targets.criterion == GINI:
            _weigh_gini(n_bins, n_channels, scratch)
        else:
            _weigh_classes(targets, n_bins, n_channels, scratch)
        lowest = sides[_LEFT]
        for slot in range(n_bins - 1):
            inside = sides[_RIGHT + slot] + sides[_LEFT + 1 + slot]
            lowest = inside if inside < lowest else lowest
        if not lowest < (bar + tolerance) * scale:
            return bar, 1, 0

        # The cuts between the bins are real ones, so the best of them lowers the bar.
        best, below, beaten = bar, -1, bar
        for slot in range(n_bins - 1 if counts_hold else -1, -1, -1):
            cost = sides[unsigned(_LEFT + slot)] + sides[unsigned(_RIGHT + slot)]
            if cost < beaten and least <= sides[_RIGHT_WEIGHT + slot] <= node["weight"] - least:
                best, below, beaten = cost, high - slot - 1, cost - tolerance
        if exact and shift == 0:
            return (best, below, below) if below >= 0 else (bar, 1, 0)
        bar, first, last = min(bar, best + 4 * tolerance), 0, n_bins - 1
        floor = (bar + tolerance) * scale
        while first <= last and not _may_win(targets, first, n_channels, floor, scratch):
            first += 1
        while first < last and not _may_win(targets, last, n_channels, floor, scratch):
            last -= 1
        if first > last:
            return bar, 1, 0
        low, high = max(low, high - (last + 1 << shift)), min(high, high + 1 - (first << shift))
