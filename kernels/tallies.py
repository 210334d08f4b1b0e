"""Weighs the columns and comparisons of a large node of bytes from counts that are handed down.

A *tally* counts a node's rows by strip, class, byte and column. Splits of large nodes are often
lopsided, so the larger child takes over the tally and subtracts its sibling's few rows, instead of
reading its own. Zeros are never counted. Only Gini is weighed this way: it needs no logarithm, so
vector code can take many columns at once.

Comparisons are handed down in the same way, as each class's number of rows that go left.
"""

from typing import Any

import numpy as np

from .atomics import claim
from .impurity import ceiling
from .jit import VECTOR, inline, kernel
from .records import STRIP, Array, Limits, Scratch, Table, Targets, Tree
from .simd import (
    at_most,
    convert,
    count_ones,
    fma,
    int64,
    load,
    lowest_one,
    minimum,
    prefetch,
    splat,
    store,
    unsigned,
    where_less,
)
from .tiles import forget_strips, locate

PLANE = 256 * STRIP  # counts for one class and strip
_WIDTH = 4 * VECTOR  # columns that are weighed together
_AHEAD = 16  # steps by which a fetch from memory leads its use
PAIRS = 4096  # comparisons to a task, which transposes their columns for itself
_BLOCK = 1024  # rows whose tile stays in the level-2 cache

# To `slot`, add the rows of `source` (sign 1, after clearing it) or take them away (sign -1).
JOB = np.dtype([(name, "i8") for name in ("node", "slot", "source", "sign")])


@inline
def _count(
    table: Table, targets: Targets, rows: Array, strip: int, sign: int, tally: Array
) -> None:
    for i in range(len(rows)):
        prefetch(table.bytes, rows[min(i + _AHEAD, len(rows) - 1)] * table.row_step + strip * STRIP)
        row = rows[i]
        start, plane = row * table.row_step + strip * STRIP, int64(targets.labels[row]) * PLANE
        counted = ~at_most(load(table.bytes, start, STRIP), splat(np.uint8(0), STRIP))
        weight = sign if targets.unit else sign * int(targets.weights[row])
        while counted:
            column = int64(lowest_one(counted))
            counted &= counted - 1
            tally[
                unsigned(plane + int64(table.bytes[unsigned(start + column)]) * STRIP + column)
            ] += weight


@inline
def _weigh(
    tally: Array, first: int, totals: Array, whole: float, least: float, work: Array
) -> None:
    """Write in `work` the cost of each byte as a threshold, for each of `_WIDTH` columns; and then
    each column's least. Its remainder holds each class's weight on the right."""
    zero, rights = splat(0.0, _WIDTH), 257 * _WIDTH
    for label in range(len(totals)):
        store(work, rights + label * _WIDTH, zero)
    lowest = splat(np.inf, _WIDTH)
    for byte in range(255, 0, -1):
        left_terms = right_terms = weight = zero
        for label in range(len(totals)):
            if totals[label]:
                plane = label * PLANE + first
                prefetch(tally, plane + max(byte - _AHEAD, 0) * STRIP)
                counts = convert(load(tally, plane + byte * STRIP, _WIDTH), np.int32)
                right = load(work, rights + label * _WIDTH, _WIDTH) + convert(counts, np.float64)
                store(work, rights + label * _WIDTH, right)
                left, weight = splat(totals[label], _WIDTH) - right, weight + right
                left_terms, right_terms = (
                    fma(left, left, left_terms),
                    fma(right, right, right_terms),
                )
        rest = splat(whole, _WIDTH) - weight
        costs = splat(whole, _WIDTH) - fma(left_terms, weight, right_terms * rest) / (weight * rest)
        costs = where_less(
            minimum(weight, rest), splat(least, _WIDTH), splat(np.inf, _WIDTH), costs
        )
        store(work, (byte - 1) * _WIDTH, costs)
        lowest = minimum(lowest, costs)
    store(work, 256 * _WIDTH, lowest)


@inline
def _best_of_strip(
    tally: Array, strip: int, limits: Limits, node: Any, totals: Array, task: Any, work: Array
) -> None:
    bar, least = ceiling(limits, node), max(limits.min_leaf, limits.min_weight)
    for first in range(0, STRIP, _WIDTH):
        _weigh(tally, first, totals, node["weight"], least, work)
        for lane in range(_WIDTH):
            for byte in range(255 if work[256 * _WIDTH + lane] < bar else 0):
                cost = work[byte * _WIDTH + lane]
                if cost < bar:
                    task["candidate"], task["cost"] = strip * STRIP + first + lane, cost
                    task["below"], bar = byte, cost - node["tolerance"]


@inline
def _count_pairs(
    table: Table,
    targets: Targets,
    rows: Array,
    tests: Array,
    sign: int,
    tally: Array,
    scratch: Scratch,
) -> None:
    """Add unweighted rows to a tally of comparisons, a block of one class at a time."""
    start = 0
    while start < len(rows):
        label, end = targets.labels[rows[start]], start + 1
        while end < min(start + _BLOCK, len(rows)) and targets.labels[rows[end]] == label:
            end += 1
        block, start = rows[start:end], end
        forget_strips(scratch)
        for pair in range(len(tests)):
            first = locate(table, tests[pair]["first"], block, 0, scratch)
            second = locate(table, tests[pair]["second"], block, 1, scratch)
            count = word = 0
            for i in range(0, len(block), 64):
                word = at_most(
                    load(scratch.tile, first + i, 64), load(scratch.tile, second + i, 64)
                )
                count += count_ones(word)
            past_the_end = word & -2 << (len(block) - 1 & 63)
            tally[label, pair] += sign * (count - count_ones(past_the_end))


@inline
def _best_of_pairs(
    tally: Array, first: int, count: int, limits: Limits, node: Any, totals: Array, task: Any
) -> None:
    bar, least = ceiling(limits, node), max(limits.min_leaf, limits.min_weight)
    for pair in range(count):
        left = left_terms = right_terms = 0.0
        for label in range(len(totals)):
            on_left = np.float64(tally[label, pair])
            left, left_terms = left + on_left, left_terms + on_left**2
            right_terms += (totals[label] - on_left) ** 2
        right = node["weight"] - left
        cost = node["weight"] - left_terms / left - right_terms / right
        if cost < bar and min(left, right) >= least:
            task["candidate"], task["cost"] = first + pair, cost
            bar = cost - node["tolerance"]


@kernel
def search(
    counter: Array,
    scratch: Scratch,
    table: Table,
    targets: Targets,
    limits: Limits,
    tree: Tree,
    tallies: Array,
    pair_tallies: Array | None,
    first_pair: int,
    end_of_pairs: int,
    jobs: Array,
    tasks: Array,
) -> None:
    """For each claimed job and part: bring the tally up to date, and write its best split in
    `tasks[job, part]`. The parts are the strips, and then the runs of comparisons."""
    n_strips, n_parts = tallies.shape[1], tasks.shape[1]
    while True:
        claimed = claim(counter)
        if claimed >= tasks.size:
            return
        number, part = claimed % len(jobs), n_parts - 1 - claimed // len(jobs)  # longest first
        job, task = jobs[number], tasks[number, part]
        node, totals = tree.summaries[job["node"]], tree.values[job["node"]]
        source = tree.summaries[job["source"]]
        rows = tree.rows[source["start"] : source["start"] + source["size"]]
        task["node"], task["candidate"] = job["node"], -1
        if part < n_strips:
            tally = tallies[job["slot"], part]
            for label in range(len(totals) if job["sign"] > 0 else 0):
                for place in range(label * PLANE, (label + 1) * PLANE if totals[label] else 0):
                    tally[unsigned(place)] = 0
            _count(table, targets, rows, part, job["sign"], tally)
            _best_of_strip(tally, part, limits, node, totals, task, scratch.lane_costs)
        elif pair_tallies is not None:  # without them, Numba leaves this out
            lefts, first = (
                pair_tallies[job["slot"], part - n_strips],
                first_pair + (part - n_strips) * PAIRS,
            )
            tests = table.candidates[first : min(first + PAIRS, end_of_pairs)]
            _count_pairs(table, targets, rows, tests, job["sign"], lefts, scratch)
            _best_of_pairs(lefts, first, len(tests), limits, node, totals, task)
