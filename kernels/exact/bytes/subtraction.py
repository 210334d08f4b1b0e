"""Weighs the bytes of a large node from full histograms, which are handed down by subtraction.

A node's *full histogram* counts its rows by strip, class, byte and column. Splits of large nodes
are often lopsided, so the larger child takes it over and subtracts its sibling's few rows, instead
of reading its own. Zeros are never counted. Only Gini is weighed this way: it needs no logarithm,
so vector code can take many columns at once.

Comparisons are handed down in the same way, as each class's number of rows that go left.
"""

from typing import Any

import numpy as np

from ...runtime.atomics import claim_tasks
from ...runtime.bundle import Array
from ...runtime.jit import VECTOR, inline, kernel
from ...runtime.simd import (
    at_most,
    convert,
    count_ones,
    fma,
    int64,
    load,
    low_bits,
    lowest_one,
    minimum,
    prefetch,
    splat,
    store,
    unsigned,
    where_less,
)
from ..criteria import gini_cost, gini_split_cost, highest_cost
from ..records import NO_SPLIT, STRIP, Fit, Scratch, span_of
from .comparisons import holding
from .tiles import forget_strips, locate

PLANE = 256 * STRIP  # counts for one class and strip
RUN = 4096  # comparisons to a task, which transposes their columns for itself
_WIDTH = 4 * VECTOR  # columns that are weighed together
_AHEAD = 16  # steps by which a fetch from memory leads its use
_BLOCK = 1024  # rows whose tile stays in the level-2 cache

# In `scratch.lane_costs`, after each byte's costs: their least, and each class's right weight.
_LOWEST = 256 * _WIDTH
_RIGHTS = 257 * _WIDTH

# For `node`, make the histogram in `slot` from the rows of `source`: ADD them to an empty one, or
# SUBTRACT them from the parent's.
JOB = np.dtype([(name, "i8") for name in ("node", "slot", "source", "sign")])
ADD, SUBTRACT = 1, -1


@inline
def _clear(histogram: Array, class_weights: Array) -> None:
    for label in range(len(class_weights)):
        if class_weights[label]:
            for place in range(label * PLANE, (label + 1) * PLANE):
                histogram[unsigned(place)] = 0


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
            histogram[unsigned(plane + byte * STRIP + column)] += weight


@inline
def _weigh_columns(fit: Fit, number: int, histogram: Array, first: int, costs: Array) -> None:
    """Write the cost of each byte as a threshold, for `_WIDTH` columns from `first` on."""
    class_weights = fit.tree.values[number]
    whole = splat(fit.tree.summaries[number]["weight"], _WIDTH)
    least = splat(np.float64(max(fit.limits.min_leaf, fit.limits.min_weight)), _WIDTH)
    zero = splat(0.0, _WIDTH)
    for label in range(len(class_weights)):
        store(costs, _RIGHTS + label * _WIDTH, zero)
    lowest = splat(np.inf, _WIDTH)
    for byte in range(255, 0, -1):
        left_terms = right_terms = right = zero
        for label in range(len(class_weights)):
            if not class_weights[label]:
                continue
            plane = label * PLANE + first
            prefetch(histogram, plane + max(byte - _AHEAD, 0) * STRIP)
            counts = convert(load(histogram, plane + byte * STRIP, _WIDTH), np.int32)
            on_right = load(costs, _RIGHTS + label * _WIDTH, _WIDTH) + convert(counts, np.float64)
            store(costs, _RIGHTS + label * _WIDTH, on_right)
            on_left = splat(class_weights[label], _WIDTH) - on_right
            right = right + on_right
            left_terms = fma(on_left, on_left, left_terms)
            right_terms = fma(on_right, on_right, right_terms)
        left = whole - right
        cost = gini_split_cost(left, left_terms, right, right_terms)
        cost = where_less(minimum(left, right), least, splat(np.inf, _WIDTH), cost)
        store(costs, (byte - 1) * _WIDTH, cost)
        lowest = minimum(lowest, cost)
    store(costs, _LOWEST, lowest)


@inline
def _search_strip(fit: Fit, histogram: Array, strip: int, search: Any, costs: Array) -> None:
    node = fit.tree.summaries[search["node"]]
    to_beat = highest_cost(fit.limits, node)
    for first in range(0, STRIP, _WIDTH):
        _weigh_columns(fit, search["node"], histogram, first, costs)
        for lane in range(_WIDTH):
            if not costs[_LOWEST + lane] < to_beat:
                continue
            for byte in range(255):
                if costs[byte * _WIDTH + lane] < to_beat:
                    search["candidate"] = strip * STRIP + first + lane
                    search["cost"] = costs[byte * _WIDTH + lane]
                    search["below"] = byte
                    to_beat = search["cost"] - node["tolerance"]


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


@kernel
def search_strips(
    counter: Array, scratch: Scratch, fit: Fit, histograms: Array, jobs: Array, searches: Array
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


@kernel
def search_comparisons(
    counter: Array, scratch: Scratch, fit: Fit, lefts: Array, jobs: Array, searches: Array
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
