"""Solves two levels exactly, in coarse bins, from one histogram for each pair of features."""

from typing import Any

import numpy as np

from ..runtime.atomics import claim_tasks
from ..runtime.bundle import Array, Bundle, Counter, Floats, Floats2D
from ..runtime.jit import helper, inline, kernel
from ..runtime.scalars import int64, unsigned
from ..runtime.simd import fma, largest, load, maximum, splat, store, where_less
from .records import COUNT, FIRST_TARGET, HEAD, LANES, MOST_CUTS, PRICE, WEIGHT, Node, Sample
from .singles import add_row


class PairRoom(Bundle):
    """One thread's."""

    histogram: Floats  # the first feature's bins x the second's x sums
    lines: Floats  # the first's cuts x the second's bins x sums
    lefts: Floats2D  # sums x the second's cuts, within the left side of one of the first's
    wholes: Floats2D  # the same, within the node
    sides: Floats2D  # as from `plan_node`, and then with the best split of each side


@helper
def _fill(sample: Sample, node: Node, first: int, second: int, room: PairRoom) -> None:
    line = node.n_bins[second] * sample.n_sums
    for index in range(node.n_bins[first] * line):
        room.histogram[index] = 0.0
    firsts, seconds = node.bins[first], node.bins[second]
    for row in range(len(firsts)):
        start = int64(firsts[row]) * line + int64(seconds[row]) * sample.n_sums
        add_row(room.histogram, start, node, row)
    for index in range(line):
        room.lines[index] = 0.0
    for cut in range(1, node.n_cuts[first]):
        before, added = node.parents[first, cut] * line, node.members[first, cut] * line
        for index in range(0, line, HEAD):
            sums = load(room.lines, before + index, HEAD) + load(
                room.histogram, added + index, HEAD
            )
            store(room.lines, cut * line + index, sums)


@inline
def _run_line(node: Node, second: int, line: Array, running: Array) -> None:
    n_sums = len(running)
    for cut in range(1, node.n_cuts[second]):
        parent, start = int64(node.parents[second, cut]), int64(node.members[second, cut]) * n_sums
        for index in range(n_sums):
            added = line[unsigned(start + index)]
            running[index, unsigned(cut)] = running[index, unsigned(parent)] + added


@inline
def _quadrants(room: PairRoom, index: int, cut: int, last: int) -> Any:
    """One of the sums, for some of the second feature's cuts: where both tests hold, where only the
    first does, only the second, and neither."""
    both = load(room.lefts[index], cut, LANES)
    first = splat(room.lefts[index, last], LANES) - both
    second = load(room.wholes[index], cut, LANES) - both
    neither = splat(room.wholes[index, last] - room.lefts[index, last], LANES) - second
    return both, first, second, neither


@inline
def _with_sum(totals: Any, sums: Any) -> Any:
    """The sum of the squares so far, and the largest."""
    return fma(sums, sums, totals[0]), maximum(maximum(sums, splat(0.0, LANES) - sums), totals[1])


@inline
def _score(sample: Sample, counts: Any, weights: Any, prices: Any, totals: Any) -> Any:
    scores = (splat(sample.of_squares, LANES) * totals[0] - prices) / weights
    scores = fma(splat(sample.of_errors, LANES), totals[1], scores)
    never = splat(-np.inf, LANES)
    scores = where_less(weights, splat(sample.min_weight, LANES), never, scores)
    return where_less(counts, splat(float(sample.min_rows), LANES), never, scores)


@inline
def _quadrant_scores(sample: Sample, room: PairRoom, cut: int, last: int) -> Any:
    both = only_first = only_second = neither = splat(0.0, LANES), splat(0.0, LANES)
    for index in range(FIRST_TARGET, sample.n_sums):
        sums = _quadrants(room, index, cut, last)
        both = _with_sum(both, sums[0])
        only_first = _with_sum(only_first, sums[1])
        only_second = _with_sum(only_second, sums[2])
        neither = _with_sum(neither, sums[3])
    counts = _quadrants(room, COUNT, cut, last)
    weights = _quadrants(room, WEIGHT, cut, last)
    prices = _quadrants(room, PRICE, cut, last)
    return (
        _score(sample, counts[0], weights[0], prices[0], both),
        _score(sample, counts[1], weights[1], prices[1], only_first),
        _score(sample, counts[2], weights[2], prices[2], only_second),
        _score(sample, counts[3], weights[3], prices[3], neither),
    )


@inline
def _raise(sides: Array, start: int, scores: Any) -> None:
    store(sides, start, maximum(scores, load(sides, start, LANES)))


@inline
def _rate_line(sample: Sample, node: Node, pair: tuple[int, int], own: int, room: PairRoom) -> None:
    """One cut of the first feature with each of the second. Either may be the upper split."""
    first, second = pair
    last = node.n_cuts[second] - 1
    first_price = splat(node.prices[first], LANES)
    best_left = best_right = splat(-np.inf, LANES)
    for cut in range(0, last, LANES):
        both, only_first, only_second, neither = _quadrant_scores(sample, room, cut, last)
        best_left = maximum(both + only_first, best_left)
        best_right = maximum(only_second + neither, best_right)
        _raise(room.sides[second], cut, both + only_second - first_price)
        _raise(room.sides[second], MOST_CUTS + cut, only_first + neither - first_price)
    sides = room.sides[first]
    sides[own] = max(sides[own], largest(best_left) - node.prices[second])
    sides[MOST_CUTS + own] = max(sides[MOST_CUTS + own], largest(best_right) - node.prices[second])


@kernel
def rate_pairs(counter: Counter, sample: Sample, node: Node, room: PairRoom) -> None:
    """Raise each side's score to that of its best split, less the price of that."""
    n_features = len(node.features)
    for second in claim_tasks(counter, n_features):
        line = node.n_bins[second] * sample.n_sums
        for cut in range(node.n_cuts[second], node.n_cuts[second] + LANES):  # which have no rows
            room.lefts[COUNT, cut] = room.wholes[COUNT, cut] = 0.0
        for first in range(second, n_features):
            _fill(sample, node, first, second, room)
            last = node.n_cuts[first] - 1
            _run_line(node, second, room.lines[last * line :], room.wholes)
            for cut in range(1, last):
                _run_line(node, second, room.lines[cut * line :], room.lefts)
                _rate_line(sample, node, (first, second), cut, room)
