"""Evaluates the bytes of a large node from full histograms, which are handed down by subtraction.

A node's *full histogram* counts its rows by strip, class, byte and column. Splits of large nodes
are often lopsided, so the larger child takes it over and subtracts its sibling's few rows, instead
of reading its own. Zeros are never counted, and missing values take their bin. Only Gini is
evaluated this way: it needs no logarithm, so vector code can take many columns at once.

Comparisons are handed down in the same way, as each class's number of rows that go left.
"""

from typing import Annotated, Any

import numpy as np
from numba import from_dtype, types

from ...runtime.atomics import claim_tasks
from ...runtime.bundle import Array, Counter
from ...runtime.jit import helper, inline, kernel, only_if
from ...runtime.levels import VECTOR
from ...runtime.scalars import int64, low_bits, lowest_one, prefetch, unsigned
from ...runtime.simd import (
    at_most,
    convert,
    count_ones,
    fma,
    load,
    maximum,
    minimum,
    splat,
    store,
    where_less,
)
from ..criteria.gini import GINI_PER_WEIGHT, gini_cost, gini_split_cost
from ..records import NO_SPLIT, STRIP, TOP, Fit, Scratch, Searches2D, is_missing, span_of
from ..summary import highest_cost
from .comparisons import holding
from .tiles import forget_strips, locate

PLANE = 256 * STRIP  # counts for one class and strip
RUN = 4096  # comparisons to a task, which transposes their columns for itself
_WIDTH = 4 * VECTOR  # columns that are evaluated together
_AHEAD = 16  # steps by which a fetch from memory leads its use
_BLOCK = 1024  # rows whose tile stays in the level-2 cache

_MISSING = 0  # the byte at which they are counted

# A table of costs has a row of lanes for each byte as a threshold; then one for the least of those,
# one for the missing values' weight, and one for each class's weight on the right.
_LOWEST = 256 * _WIDTH
_MISSING_WEIGHT = 257 * _WIDTH
_RIGHTS = 258 * _WIDTH

# For `node`, make the histogram in `slot` from the rows of `source`: ADD them to an empty one, or
# SUBTRACT them from the parent's.
JOB = np.dtype([(name, "i8") for name in ("node", "slot", "source", "sign")])
Jobs = Annotated[Array, from_dtype(JOB)[::1]]
ADD, SUBTRACT = 1, -1

# Counts have 16 bits if no class is heavier than that.
Histograms = Annotated[Array, types.uint16[:, :, ::1], types.uint32[:, :, ::1]]
Lefts = Annotated[Array, types.uint16[:, :, :, ::1], types.uint32[:, :, :, ::1]]


@inline
def _clear(histogram: Array, class_weights: Array) -> None:
    for label in range(len(class_weights)):
        if class_weights[label]:
            for index in range(label * PLANE, (label + 1) * PLANE):
                histogram[unsigned(index)] = 0


@inline
def _count_strip(fit: Fit, rows: Array, strip: int, sign: int, histogram: Array) -> None:
    table = fit.table
    targets = fit.targets
    for i, row in enumerate(rows):
        prefetch(table.bytes, rows[min(i + _AHEAD, len(rows) - 1)] * table.row_step + strip * STRIP)
        start = row * table.row_step + strip * STRIP
        plane = int64(targets.labels[row]) * PLANE
        weight = sign if targets.unit else sign * int(targets.weights[row])
        waiting = ~at_most(load(table.bytes, start, STRIP), splat(np.uint8(0), STRIP))
        while waiting:
            column = int64(lowest_one(waiting))
            waiting &= waiting - 1
            byte = int64(table.bytes[unsigned(start + column)])
            if byte == TOP and is_missing(table, row, strip * STRIP + column):
                byte = _MISSING
            histogram[unsigned(plane + byte * STRIP + column)] += weight


@inline
def _counts(histogram: Array, index: int) -> Any:
    return convert(convert(load(histogram, index, _WIDTH), np.int32), np.float64)


@helper
def _evaluate_columns(
    fit: Fit, number: int, histogram: Array, missing_go_left: bool, costs: Array
) -> None:
    """Write a table of costs for the first `_WIDTH` columns of a histogram."""
    class_weights = fit.tree.values[number]
    whole = splat(fit.tree.summaries[number]["weight"], _WIDTH)
    least = splat(np.float64(max(fit.limits.min_leaf, fit.limits.min_weight)), _WIDTH)
    zero = missing_weight = splat(0.0, _WIDTH)
    for label in range(len(class_weights)):
        store(costs, _RIGHTS + label * _WIDTH, zero)
        if class_weights[label]:
            missing_weight = missing_weight + _counts(histogram, label * PLANE + _MISSING)
    store(costs, _MISSING_WEIGHT, missing_weight)
    store(costs, TOP * _WIDTH, splat(np.inf, _WIDTH))
    # A left side of nothing but missing values is the same split as a right side of them, which
    # comes first.
    least_left = maximum(least, missing_weight + splat(1.0, _WIDTH)) if missing_go_left else least
    lowest = splat(np.inf, _WIDTH)
    for byte in range(TOP - missing_go_left, -1, -1):
        joining = byte + 1 if byte < TOP else _MISSING
        left_terms = right_terms = right = zero
        for label in range(len(class_weights)):
            if not class_weights[label]:
                continue
            prefetch(histogram, label * PLANE + max(byte - _AHEAD, 0) * STRIP)
            on_right = load(costs, _RIGHTS + label * _WIDTH, _WIDTH)
            on_right = on_right + _counts(histogram, label * PLANE + joining * STRIP)
            store(costs, _RIGHTS + label * _WIDTH, on_right)
            on_left = splat(class_weights[label], _WIDTH) - on_right
            right = right + on_right
            left_terms = fma(on_left, on_left, left_terms)
            right_terms = fma(on_right, on_right, right_terms)
        left = whole - right
        cost = gini_split_cost(left, left_terms, right, right_terms)
        cost = where_less(
            minimum(left - least_left, right - least), zero, splat(np.inf, _WIDTH), cost
        )
        store(costs, byte * _WIDTH, cost)
        lowest = minimum(lowest, cost)
    store(costs, _LOWEST, lowest)


@inline
def _missing_may_win_left(fit: Fit, to_beat: float, costs: Array) -> bool:
    """Given the costs with the missing values on the right, which hold no cut that the limits
    forbid."""
    is_limited = max(fit.limits.min_leaf, fit.limits.min_weight) > 1
    for lane in range(_WIDTH):
        saved = GINI_PER_WEIGHT * costs[_MISSING_WEIGHT + lane]
        if saved and (is_limited or costs[_LOWEST + lane] - saved < to_beat):
            return True
    return False


@inline
def _take_best(fit: Fit, column: int, costs: Array, n_sides: int, search: Any) -> None:
    """`costs` has a table with the missing values on the right and, maybe, one with them on the
    left."""
    table = fit.table
    for byte in range(TOP + 1):
        for side in range(n_sides):
            cost = costs[side, byte * _WIDTH + column % _WIDTH]
            if cost < search["to_beat"]:
                search["candidate"] = table.byte_candidates[column]
                search["cost"] = cost
                search["below"] = table.levels[table.levels_of[column], byte]
                search["missing_left"] = side
                search["to_beat"] = cost - fit.tree.summaries[search["node"]]["tolerance"]


@inline
def _search_strip(fit: Fit, histogram: Array, strip: int, search: Any, costs: Array) -> None:
    search["to_beat"] = highest_cost(fit.limits, fit.tree.summaries[search["node"]])
    for first in range(0, STRIP, _WIDTH):
        column = strip * STRIP + first
        if column >= len(fit.table.levels_of):
            return
        _evaluate_columns(fit, search["node"], histogram[first:], False, costs[0])
        n_sides = 1
        if _missing_may_win_left(fit, search["to_beat"], costs[0]):
            _evaluate_columns(fit, search["node"], histogram[first:], True, costs[1])
            n_sides = 2
        for lane in range(_WIDTH):
            if (
                min(costs[0, _LOWEST + lane], costs[n_sides - 1, _LOWEST + lane])
                < search["to_beat"]
            ):
                _take_best(fit, column + lane, costs, n_sides, search)


@inline
def _count_comparisons(
    fit: Fit, rows: Array, tests: Array, sign: int, lefts: Array, scratch: Scratch
) -> None:
    """Count unweighted rows that go left, a block of one class at a time."""
    labels = fit.targets.labels
    end = 0
    while end < len(rows):
        start = end
        label = labels[rows[start]]
        while end < min(start + _BLOCK, len(rows)) and labels[rows[end]] == label:
            end += 1
        block = rows[start:end]
        forget_strips(scratch)
        for number in range(len(tests)):
            first = locate(fit.table, tests[number]["first"], block, 0, scratch)
            second = locate(fit.table, tests[number]["second"], block, 1, scratch)
            count = 0
            for i in range(0, len(block), 64):
                count += count_ones(
                    holding(scratch.tile, first, second, i) & low_bits(len(block) - i)
                )
            lefts[label, number] += sign * count


@inline
def _search_comparisons(fit: Fit, lefts: Array, begin: int, end: int, search: Any) -> None:
    node = fit.tree.summaries[search["node"]]
    class_weights = fit.tree.values[search["node"]]
    least = max(fit.limits.min_leaf, fit.limits.min_weight)
    to_beat = highest_cost(fit.limits, node)
    for number in range(end - begin):
        left = left_terms = right_terms = 0.0
        for label in range(len(class_weights)):
            on_left = np.float64(lefts[label, number])
            left += on_left
            left_terms += on_left**2
            right_terms += (class_weights[label] - on_left) ** 2
        right = node["weight"] - left
        cost = gini_cost(left, left_terms, left) + gini_cost(right, right_terms, right)
        if cost < to_beat and min(left, right) >= least:
            search["candidate"] = begin + number
            search["cost"] = cost
            to_beat = cost - node["tolerance"]


@only_if("has_full_histograms")
@kernel
def search_strips(
    counter: Counter,
    scratch: Scratch,
    fit: Fit,
    histograms: Histograms,
    jobs: Jobs,
    searches: Searches2D,
) -> None:
    """For each claimed job and strip, update the histogram and write `searches[job, strip]`."""
    for task in claim_tasks(counter, searches.size):
        strip, number = divmod(task, len(jobs))
        job = jobs[number]
        histogram = histograms[job["slot"], strip]
        if job["sign"] == ADD:
            _clear(histogram, fit.tree.values[job["node"]])
        rows = fit.tree.rows[span_of(fit.tree.summaries[job["source"]])]
        _count_strip(fit, rows, strip, job["sign"], histogram)
        search = searches[number, strip]
        search["node"] = job["node"]
        search["candidate"] = NO_SPLIT
        _search_strip(fit, histogram, strip, search, scratch.lane_costs)


@only_if("has_full_histograms")
@kernel
def search_comparisons(
    counter: Counter, scratch: Scratch, fit: Fit, lefts: Lefts, jobs: Jobs, searches: Searches2D
) -> None:
    """The same for runs of comparisons, whose range each search holds. `lefts` is slots x runs x
    classes x RUN, and is cleared already."""
    for task in claim_tasks(counter, searches.size):
        run, number = divmod(task, len(jobs))
        job = jobs[number]
        search = searches[number, run]
        tests = fit.table.candidates[search["begin"] : search["end"]]
        rows = fit.tree.rows[span_of(fit.tree.summaries[job["source"]])]
        _count_comparisons(fit, rows, tests, job["sign"], lefts[job["slot"], run], scratch)
        search["node"] = job["node"]
        search["candidate"] = NO_SPLIT
        _search_comparisons(fit, lefts[job["slot"], run], search["begin"], search["end"], search)
