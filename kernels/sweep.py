"""Finds the best cut of a sorted list, at a constant cost for each row.

A cut at position p sends entries 0 to p left. A search returns the first cut whose cost is under
`bar` and that no later cut beats by more than the node's tolerance, or position -1.
"""

from typing import Any

import numpy as np

from .impurity import base_cost, side_cost, term
from .jit import inline
from .records import GINI, MISSING_RANK, PLACE_MASK, SQUARED_ERROR, Array, Limits, Scratch, Targets
from .simd import at_most, convert, gather, load, running_sum, splat, unsigned, where_less
from .simd import total as sum_of

_ONE_TO_EIGHT = np.arange(1.0, 9.0)


@inline
def _centred(targets: Targets, node: Any, block: Any, scratch: Scratch) -> Any:
    """The centred targets of eight entries. With two classes, a row's place tells its class."""
    places = block & splat(PLACE_MASK, 8)
    if targets.criterion == SQUARED_ERROR:
        return gather(scratch.centred, places)
    boundary = splat(np.float64(scratch.class_ends[0]), 8)
    zeros, ones = splat(-node["mean"], 8), splat(1 - node["mean"], 8)
    return where_less(convert(places, np.float64), boundary, zeros, ones)


@inline
def _sweep_means(
    targets: Targets,
    node: Any,
    entries: Array,
    joined: Array,
    first: int,
    stop: int,
    min_weight: float,
    bar: float,
    scratch: Scratch,
) -> tuple[float, int]:
    """Squared error; also Gini on two classes, which is twice the squared error of 0 and 1.

    With centred targets that sum to `total` on the left, a cut gains total² W / (left · right).
    That takes the right side from the node's sums, which is safe only for whole weights.
    """
    centred, weights, whole = scratch.centred, scratch.weights, node["weight"]
    scale = whole if targets.criterion == SQUARED_ERROR else 2 * whole
    left = total = 0.0
    for entry in joined:
        left += weights[entry & PLACE_MASK]
        total += weights[entry & PLACE_MASK] * centred[entry & PLACE_MASK]
    best, position = 0.0, -1
    needed, margin = (node["cost"] - bar) / scale, node["tolerance"] / scale
    for start in range(0, stop, 8):
        if targets.unit and start + 8 <= stop:  # pass eight cuts at once, if none gains
            steps = _centred(targets, node, load(entries, start, 8), scratch)
            totals = splat(total, 8) + running_sum(steps)
            lefts = splat(left, 8) + load(_ONE_TO_EIGHT, 0, 8)
            if not at_most(splat(needed, 8) * lefts * (splat(whole, 8) - lefts), totals * totals):
                left, total = left + 8, total + sum_of(steps)
                continue
        for i in range(start, min(start + 8, stop)):
            place = unsigned(entries[unsigned(i)] & PLACE_MASK)
            weight = 1.0 if targets.unit else weights[place]
            left, total = left + weight, total + weight * centred[place]
            right = whole - left
            gain = total * total / (left * right)
            if gain > needed:  # only this test runs for every row
                allowed = i >= first and min(left, right) >= min_weight
                if allowed and entries[i] >> 32 != entries[i + 1] >> 32:
                    best, position, needed = gain, i, gain + margin
    return node["cost"] - scale * best, position


@inline
def _add_row(targets: Targets, entry: int, scratch: Scratch) -> tuple[float, float]:
    """Add a row to its class's sum. Returns its weight, and the change in the sum of terms."""
    place = unsigned(entry & PLACE_MASK)
    if targets.criterion == SQUARED_ERROR:
        return scratch.weights[place], scratch.weights[place] * scratch.centred[place]
    channel, weight = unsigned(scratch.channels[place]), scratch.weights[place]
    before = scratch.sums[channel]
    scratch.sums[channel] = before + weight
    after = term(targets, before + weight, targets.whole)
    return weight, after - term(targets, before, targets.whole)


@inline
def best_cut(
    targets: Targets,
    node: Any,
    entries: Array,
    limits: Limits,
    bar: float,
    n_channels: int,
    scratch: Scratch,
) -> tuple[float, int, bool]:
    """The cost and position of the best cut, and whether the missing rows go left."""
    sums, costs = scratch.sums, scratch.costs
    min_leaf, min_weight = limits.min_leaf, limits.min_weight * node["weight_scale"]
    by_means = targets.criterion == SQUARED_ERROR or (targets.criterion == GINI and len(sums) == 2)
    size = present = len(entries)
    while present and entries[present - 1] >> 32 == MISSING_RANK:
        present -= 1
    best, position, missing_left = bar, -1, False
    for attempt in range(2 if 0 < present < size else 1):
        # The second attempt has the missing rows on the left from the start.
        end = present if attempt else size
        joined = entries[end:]
        first, stop = min_leaf - 1 - len(joined), min(end - min_leaf, present)
        if by_means and targets.whole:
            cost, cut = _sweep_means(
                targets, node, entries, joined, first, stop, min_weight, bar, scratch
            )
        else:
            cost, cut = bar, -1
            # Each side is summed from its own end: no subtraction, so light rows are not lost.
            for channel in range(n_channels):
                sums[channel] = 0.0
            weight = terms = 0.0
            for i in range(end - 1, 0, -1):
                more_weight, more_terms = _add_row(targets, entries[unsigned(i)], scratch)
                weight, terms = weight + more_weight, terms + more_terms
                costs[unsigned(i - 1)] = base_cost(targets, node) + side_cost(
                    targets, weight, terms
                )
                if weight < min_weight:
                    costs[unsigned(i - 1)] = np.inf
            for channel in range(n_channels):
                sums[channel] = 0.0
            weight = terms = 0.0
            for i in range(-len(joined), stop):  # negative places are those of `joined`
                more_weight, more_terms = _add_row(targets, entries[i], scratch)
                weight, terms = weight + more_weight, terms + more_terms
                both = side_cost(targets, weight, terms) + costs[i]
                allowed = i >= max(first, 0) and weight >= min_weight
                if both < bar and allowed and entries[i] >> 32 != entries[i + 1] >> 32:
                    cost, cut, bar = both, i, both - node["tolerance"]
        if cut >= 0 and (position < 0 or cut < position or cost < best - node["tolerance"]):
            best, position, missing_left = cost, cut, attempt == 1
            bar = cost + node["tolerance"]  # a tie at a lower threshold still wins
    return best, position, missing_left
