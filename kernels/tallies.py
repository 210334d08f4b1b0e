"""Weighs all the columns of a large node of bytes from counts that its parent hands down.

A *tally* counts a node's rows by strip, class, byte and column. Splits of large nodes are often
lopsided, so the larger child takes over the tally and subtracts its sibling's few rows, instead of
reading its own. Zeros are never counted. Only Gini is weighed this way: it needs no logarithm, so
vector code can take many columns at once.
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

PLANE = 256 * STRIP  # counts for one class and strip
_WIDTH = 4 * VECTOR  # columns that are weighed together

# To `slot`, add the rows of `source` (sign 1, after clearing it) or take them away (sign -1).
JOB = np.dtype([(name, "i8") for name in ("node", "slot", "source", "sign")])


@inline
def _count(
    table: Table, targets: Targets, rows: Array, strip: int, sign: int, tally: Array
) -> None:
    for i in range(len(rows)):
        prefetch(table.bytes, rows[min(i + 16, len(rows) - 1)] * table.row_step + strip * STRIP)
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
                counts = convert(
                    load(tally, label * PLANE + byte * STRIP + first, _WIDTH), np.int32
                )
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


@kernel
def search(
    counter: Array,
    scratch: Scratch,
    table: Table,
    targets: Targets,
    limits: Limits,
    tree: Tree,
    tallies: Array,
    jobs: Array,
    tasks: Array,
) -> None:
    """For each claimed job and strip: bring the tally up to date, and write its best split in
    `tasks[job, strip]`."""
    n_strips = tasks.shape[1]
    while True:
        claimed = claim(counter)
        if claimed >= tasks.size:
            return
        job, strip = jobs[claimed // n_strips], claimed % n_strips
        tally, source, totals = (
            tallies[job["slot"], strip],
            tree.summaries[job["source"]],
            tree.values[job["node"]],
        )
        for label in range(len(totals) if job["sign"] > 0 else 0):
            for place in range(label * PLANE, (label + 1) * PLANE if totals[label] else 0):
                tally[unsigned(place)] = 0
        _count(
            table,
            targets,
            tree.rows[source["start"] : source["start"] + source["size"]],
            strip,
            job["sign"],
            tally,
        )
        task = tasks[claimed // n_strips, strip]
        task["node"], task["candidate"] = job["node"], -1
        _best_of_strip(
            tally, strip, limits, tree.summaries[job["node"]], totals, task, scratch.lane_costs
        )
