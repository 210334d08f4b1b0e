"""Finds the best cut of a sorted list, at a constant cost for each row.

A cut at position p sends entries 0 to p left. A sweep returns the first cut that costs less than
`to_beat` and that no later cut beats by more than the node's tolerance; or NO_CUT.

The entries from `end` on are missing values that have joined the left side before the sweep starts.
"""

from typing import Any

import numpy as np

from ..runtime.bundle import Array
from ..runtime.jit import inline
from ..runtime.scalars import unsigned
from ..runtime.simd import at_most, convert, gather, load, running_sum, splat, total, where_less
from .criteria import (
    SQUARED_ERROR,
    add_row,
    base_cost,
    explained,
    side_cost,
    squared_error_factor,
    surplus,
)
from .records import INDEX_MASK, MISSING_RANK, Fit, Scratch, Targets, rank_of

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
def _centred(targets: Targets, node: Any, block: Any, scratch: Scratch) -> Any:
    """The centred targets of eight entries. With two classes, a row's index tells its class."""
    indices = block & splat(INDEX_MASK, 8)
    if targets.criterion == SQUARED_ERROR:
        return gather(scratch.centred, indices)
    boundary = splat(np.float64(scratch.class_ends[0]), 8)
    zeros = splat(-node["mean"], 8)
    ones = splat(1 - node["mean"], 8)
    return where_less(convert(indices, np.float64), boundary, zeros, ones)


@inline
def _sweep_from_the_left(
    fit: Fit, node: Any, entries: Array, end: int, to_beat: float, scratch: Scratch
) -> tuple[float, int]:
    """For squared error and its multiples. The right side is the node less the left one, which is
    exact enough only for whole weights."""
    targets = fit.targets
    factor = squared_error_factor(targets)
    whole = node["weight"]
    left = left_total = 0.0
    for entry in entries[end:]:
        left += scratch.weights[entry & INDEX_MASK]
        left_total += scratch.weights[entry & INDEX_MASK] * scratch.centred[entry & INDEX_MASK]
    best_cost, best_cut = to_beat, NO_CUT
    needed = (node["cost"] - to_beat) / (factor * whole)
    for start in range(0, end - 1, 8):
        if targets.unit and start + 8 < end:  # pass eight cuts at once, if none gains enough
            steps = _centred(targets, node, load(entries, start, 8), scratch)
            totals = splat(left_total, 8) + running_sum(steps)
            lefts = splat(left, 8) + load(_ONE_TO_EIGHT, 0, 8)
            surpluses = surplus(totals, lefts, splat(whole, 8) - lefts, splat(needed, 8))
            if not at_most(splat(0.0, 8), surpluses):
                left += 8
                left_total += total(steps)
                continue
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
    return best_cost, best_cut


@inline
def _empty_side(node: Any, scratch: Scratch) -> tuple[float, float]:
    for index in range(node["n_classes"]):
        scratch.class_weights[index] = 0.0
    return 0.0, 0.0


@inline
def _sweep_from_both_ends(
    fit: Fit, node: Any, entries: Array, end: int, to_beat: float, scratch: Scratch
) -> tuple[float, int]:
    """For any criterion. Each side is summed from its own end, so that light rows are not lost."""
    targets = fit.targets
    base = base_cost(targets, node)
    min_weight = fit.limits.min_weight * node["weight_scale"]
    weight, terms = _empty_side(node, scratch)
    for cut in range(end - 2, -1, -1):
        more_weight, more_terms = add_row(targets, entries[unsigned(cut + 1)], scratch)
        weight += more_weight
        terms += more_terms
        cost = base + side_cost(targets, weight, terms)
        scratch.right_costs[unsigned(cut)] = cost if weight >= min_weight else np.inf

    weight, terms = _empty_side(node, scratch)
    for entry in entries[end:]:
        more_weight, more_terms = add_row(targets, entry, scratch)
        weight += more_weight
        terms += more_terms
    best_cost, best_cut = to_beat, NO_CUT
    for cut in range(end - 1):
        more_weight, more_terms = add_row(targets, entries[cut], scratch)
        weight += more_weight
        terms += more_terms
        cost = side_cost(targets, weight, terms) + scratch.right_costs[cut]
        if cost < to_beat and _is_allowed(fit, node, entries, end, cut, weight):
            best_cost, best_cut = cost, cut
            to_beat = cost - node["tolerance"]
    return best_cost, best_cut


@inline
def sweep(
    fit: Fit, node: Any, entries: Array, to_beat: float, scratch: Scratch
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
        if fit.targets.whole and squared_error_factor(fit.targets):
            cost, cut = _sweep_from_the_left(fit, node, entries, end, to_beat, scratch)
        else:
            cost, cut = _sweep_from_both_ends(fit, node, entries, end, to_beat, scratch)
        if cut == NO_CUT:
            continue
        if best_cut == NO_CUT or cut < best_cut or cost < best_cost - node["tolerance"]:
            best_cost, best_cut, best_side = cost, cut, missing_left
            to_beat = cost + node["tolerance"]  # a tie at a lower threshold still wins
    return best_cost, best_cut, best_side
