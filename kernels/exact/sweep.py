"""Finds the best cut of a sorted list, at a constant cost for each row.

A cut at position p sends entries 0 to p left. A sweep returns the first cut that costs less than
`to_beat` and that no later cut beats by more than the node's tolerance; or NO_CUT.

The entries from `end` on are missing values that have joined the left side before the sweep starts.
"""

from typing import Any

import numpy as np

from ..runtime.bundle import Array, Int64s
from ..runtime.jit import inline, part
from ..runtime.scalars import unsigned
from ..runtime.simd import (
    convert,
    first_lane,
    gather_eight,
    last_lane,
    less,
    load,
    running_sum,
    splat,
    where_less,
)
from .criteria.squared_error import explained
from .monotone import Order, keeps
from .records import INDEX_MASK, MISSING_RANK, Fit, Scratch, Summary, Targets, rank_of

NO_CUT = -1

_ONE_TO_EIGHT = np.arange(1.0, 9.0)


@inline
def _is_allowed(fit: Fit, node: Any, entries: Array, end: int, cut: int, lighter: float) -> bool:
    """Whether a cut parts two different numbers, and leaves enough on each side."""
    n_right = end - 1 - cut
    if min(len(entries) - n_right, n_right) < fit.limits.min_leaf:
        return False
    if lighter < fit.limits.min_weight * node["weight_scale"]:
        return False
    return rank_of(entries[cut]) != rank_of(entries[cut + 1])


@inline
def is_squared_error(targets: Targets) -> bool:
    """Whether the cost is a multiple of the squared error of `scratch.centred`."""
    has_two_classes = targets.n_classes == 2 or not targets.criterion.has_classes
    return targets.criterion.squared_error_factor > 0 and has_two_classes


@inline
def _squared_error_bound(targets: Targets, node: Any) -> float:
    """The most that a cut can gain, over what it gains in the squared error of `scratch.centred`;
    or infinity, if no sweep from the left can say."""
    if not targets.whole:
        return np.inf
    if is_squared_error(targets):
        return targets.criterion.squared_error_factor
    return targets.criterion.squared_error_bound(targets, node)


@inline
def surplus(total: Any, left: Any, right: Any, needed: Any) -> Any:
    """Above zero if sides whose totals are `total` and its negative explain more than `needed`
    times their whole weight. It needs no division, and takes vectors too."""
    return total * total - needed * left * right


@inline
def _centred(targets: Targets, node: Any, entries: Array, start: int, scratch: Scratch) -> Any:
    """The centred targets of eight entries. With two classes, a row's index tells its class."""
    if not targets.criterion.has_classes:
        return gather_eight(scratch.centred, entries, start, 0)
    indices = load(entries, start, 8) & splat(INDEX_MASK, 8)
    boundary = splat(np.float64(scratch.class_ends[0]), 8)
    zeros = splat(-node["mean"], 8)
    ones = splat(1 - node["mean"], 8)
    return where_less(convert(indices, np.float64), boundary, zeros, ones)


@inline
def _pass_cuts(
    targets: Targets,
    node: Any,
    entries: Array,
    left: tuple[float, float],
    needed: float,
    scratch: Scratch,
) -> tuple[int, float]:
    """Pass eight cuts at once, while none gains enough. `left` is the weight and the total before
    the entries, whose weights are 1. Returns how many were passed, and the total after them."""
    lefts = splat(left[0], 8) + load(_ONE_TO_EIGHT, 0, 8)
    before = splat(left[1], 8)
    whole = splat(node["weight"], 8)
    start = 0
    while start + 8 < len(entries):
        running = running_sum(_centred(targets, node, entries, start, scratch))
        surpluses = surplus(before + running, lefts, whole - lefts, splat(needed, 8))
        if less(splat(0.0, 8), surpluses):
            break
        before = before + last_lane(running)
        lefts = lefts + splat(8.0, 8)
        start += 8
    return start, first_lane(before)


@part
def sweep_from_the_left(
    fit: Fit,
    node: Summary,
    entries: Int64s,
    end: int,
    to_beat: float,
    factor: float,
    scratch: Scratch,
) -> tuple[float, int]:
    """For a multiple of the squared error. The right side is the node less the left one, which is
    exact enough only for whole weights."""
    targets = fit.targets
    whole = node["weight"]
    left = left_total = 0.0
    for entry in entries[end:]:
        left += scratch.weights[entry & INDEX_MASK]
        left_total += scratch.weights[entry & INDEX_MASK] * scratch.centred[entry & INDEX_MASK]
    best_cost, best_cut = to_beat, NO_CUT
    needed = (node["cost"] - to_beat) / (factor * whole)
    start = 0
    while start < end - 1:
        if targets.unit and start + 8 < end:
            passed, left_total = _pass_cuts(
                targets, node, entries[start:end], (left, left_total), needed, scratch
            )
            start += passed
            left += passed
        for cut in range(start, min(start + 8, end - 1)):
            index = unsigned(entries[unsigned(cut)] & INDEX_MASK)
            weight = 1.0 if targets.unit else scratch.weights[index]
            left += weight
            left_total += weight * scratch.centred[index]
            right = whole - left
            if not surplus(left_total, left, right, needed) > 0:
                continue
            if _is_allowed(fit, node, entries, end, cut, min(left, right)):
                gain = factor * (explained(left, left_total) + explained(right, left_total))
                best_cost, best_cut = node["cost"] - gain, cut
                needed = (gain + node["tolerance"]) / (factor * whole)
        start += 8
    return best_cost, best_cut


@part
def sweep_from_both_ends(
    fit: Fit,
    node: Summary,
    entries: Int64s,
    end: int,
    to_beat: float,
    order: Order,
    scratch: Scratch,
) -> tuple[float, int]:
    """For any criterion. Each side is summed from its own end, so that light rows are not lost."""
    targets = fit.targets
    criterion = targets.criterion
    base = criterion.base_cost(node)
    min_weight = fit.limits.min_weight * node["weight_scale"]
    right_values = scratch.spare_numbers
    is_ordered = order[0] != 0
    criterion.empty_side(targets, node, scratch)
    weight = terms = 0.0
    for cut in range(end - 2, -1, -1):
        index = unsigned(entries[unsigned(cut + 1)] & INDEX_MASK)
        weight += scratch.weights[index]
        terms = criterion.add_row(targets, node, index, weight, terms, scratch)
        cost = base + criterion.side_cost(targets, weight, terms)
        scratch.right_costs[unsigned(cut)] = cost if weight >= min_weight else np.inf
        if is_ordered:
            right_values[unsigned(cut)] = criterion.side_value(node, weight, terms, scratch)

    criterion.empty_side(targets, node, scratch)
    weight = terms = 0.0
    best_cost, best_cut = to_beat, NO_CUT
    for cut in range(end - len(entries), end - 1):  # the missing values on the left come first
        index = unsigned(entries[cut] & INDEX_MASK)
        weight += scratch.weights[index]
        terms = criterion.add_row(targets, node, index, weight, terms, scratch)
        if cut < 0:
            continue
        cost = criterion.side_cost(targets, weight, terms) + scratch.right_costs[cut]
        if not (cost < to_beat and _is_allowed(fit, node, entries, end, cut, weight)):
            continue
        is_free = not is_ordered or rank_of(entries[cut + 1]) == MISSING_RANK
        if is_free or keeps(
            order, criterion.side_value(node, weight, terms, scratch), right_values[cut]
        ):
            best_cost, best_cut = cost, cut
            to_beat = cost - node["tolerance"]
    return best_cost, best_cut


@inline
def sweep(
    fit: Fit, node: Any, entries: Array, to_beat: float, order: Order, scratch: Scratch
) -> tuple[float, int, bool]:
    """The cost and position of the best cut, and whether the missing values go left."""
    n_present = len(entries)
    while n_present and rank_of(entries[n_present - 1]) == MISSING_RANK:
        n_present -= 1
    best_cost, best_cut, best_side = to_beat, NO_CUT, False
    for missing_left in (False, True):
        if missing_left and n_present == len(entries):
            break
        end = n_present if missing_left else len(entries)
        factor = _squared_error_bound(fit.targets, node)
        cost, cut = to_beat, NO_CUT
        if factor < np.inf:
            cost, cut = sweep_from_the_left(fit, node, entries, end, to_beat, factor, scratch)
        is_settled = factor < np.inf and (
            cut == NO_CUT or (is_squared_error(fit.targets) and not order[0])
        )
        if not is_settled:
            cost, cut = sweep_from_both_ends(fit, node, entries, end, to_beat, order, scratch)
        if cut == NO_CUT:
            continue
        if best_cut == NO_CUT or cut < best_cut or cost < best_cost - node["tolerance"]:
            best_cost, best_cut, best_side = cost, cut, missing_left
            to_beat = cost + node["tolerance"]  # a tie at a lower threshold still wins
    return best_cost, best_cut, best_side
