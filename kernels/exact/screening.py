"""Evaluates a candidate from histograms of its keys, with no sorting.

With a bin for each key, the histogram gives the best cut itself. With wider bins it gives a lower
bound: adding rows to a group never lowers its cost, so a cut inside a bin costs at least as much as
the rows on either side of that bin do without it. Most candidates are ruled out by that lower
bound; for the others, the range of keys that is left gets finer bins.
"""

from typing import Any

import numpy as np

from ..runtime.bundle import Array
from ..runtime.jit import inline, only_if, part
from ..runtime.scalars import unsigned
from .histogram import LEFT_COST, RIGHT_COST, RIGHT_WEIGHT
from .records import LANES, MAX_BINS, MAX_KEY, Fit, Scratch, Search, Summary, Targets
from .sorting import ALL_KEYS
from .summary import count_scale

# What screening finds: no cut that wins; the best cut; or the keys between which it must lie.
RULED_OUT, FOUND, FOUND_WITH_MISSING_LEFT, NARROWED = range(4)

NO_BIN = -1
_REFINED_ROWS = 48  # fewer are sorted faster than they are binned again


@inline
def shift_for(span: int, most_bins: int) -> int:
    """The least shift that puts a span of keys in so many bins."""
    shift = 0
    while (span - 1) >> shift >= most_bins:
        shift += 1
    return shift


@inline
def _least_lower_bound(n_bins: int, scratch: Scratch) -> float:
    """The least cost of the rows outside any one bin."""
    lowest = scratch.sides[LEFT_COST]
    for slot in range(n_bins - 1):
        lower_bound = scratch.sides[RIGHT_COST + slot] + scratch.sides[LEFT_COST + 1 + slot]
        lowest = lower_bound if lower_bound < lowest else lowest
    return lowest


@inline
def _enough_weight(fit: Fit) -> float:
    """A weight that only `min_leaf` rows or more can have."""
    if fit.limits.min_leaf == 1:
        return 1.0
    return (fit.limits.min_leaf - 1) * fit.targets.heaviest + 1


@inline
def best_boundary(
    fit: Fit, node: Any, n_bins: int, to_beat: float, scratch: Scratch
) -> tuple[float, int]:
    """The best cut between two bins: its cost, and the last bin that it sends right."""
    sides = scratch.sides
    least = max(_enough_weight(fit), fit.limits.min_weight)
    whole = scratch.class_counts[node["n_classes"]] if node["n_classes"] else node["weight"]
    best_cost, best_slot = to_beat, NO_BIN
    for slot in range(n_bins - 1, -1, -1):
        cost = sides[unsigned(LEFT_COST + slot)] + sides[unsigned(RIGHT_COST + slot)]
        if cost < to_beat and least <= sides[RIGHT_WEIGHT + slot] <= whole - least:
            best_cost, best_slot = cost, slot
            to_beat = cost - node["tolerance"]
    return best_cost, best_slot


@inline
def lower_bound_in(
    targets: Targets, node: Any, slot: int, enough: float, scratch: Scratch
) -> float:
    """For the cuts in or beside a bin. The bin's own rows count only if the others cost less than
    `enough`."""
    left_cost = scratch.sides[unsigned(LEFT_COST + slot)]
    if slot == 0:
        return left_cost
    cost = left_cost + scratch.sides[unsigned(RIGHT_COST + slot - 1)]
    if cost >= enough:
        return cost
    return max(cost, targets.criterion.bound_bin(targets, node, slot, scratch))


@inline
def may_win(targets: Targets, node: Any, slot: int, to_beat: float, scratch: Scratch) -> bool:
    """Whether a cut in or beside a bin may cost less than `to_beat`."""
    return lower_bound_in(targets, node, slot, to_beat, scratch) < to_beat


@inline
def _hopeful_bins(
    targets: Targets, node: Any, n_bins: int, to_beat: float, scratch: Scratch
) -> tuple[int, int]:
    """The first and the last bin that may hold a winning cut. If none does, they have crossed."""
    first, last = 0, n_bins - 1
    while first <= last and not may_win(targets, node, first, to_beat, scratch):
        first += 1
    while first < last and not may_win(targets, node, last, to_beat, scratch):
        last -= 1
    return first, last


@inline
def _hopeful_boundaries(n_bins: int, to_beat: float, scratch: Scratch) -> tuple[int, int]:
    """The same for bins of one number each, which hold no cuts but the one after them."""
    first, last = n_bins, NO_BIN
    for slot in range(n_bins):
        if scratch.sides[LEFT_COST + slot] + scratch.sides[RIGHT_COST + slot] < to_beat:
            first, last = min(first, slot), slot
    return first, last


@only_if("has_sums")
@part
def screen_keys(
    fit: Fit, node: Summary, search: Search, low: int, high: int, distinct: bool, scratch: Scratch
) -> tuple[int, int, int]:
    """Evaluate the cuts of `scratch.keys`, from `low` to `high`, against `search["to_beat"]`.

    `distinct` says that different numbers have different keys. Returns the outcome and two keys.
    If FOUND, the left side goes up to the first, and `to_beat` is now the cut's cost. If NARROWED,
    the best cut lies between them, and `to_beat` may have come down towards it. It also writes
    `search["lower_bound"]`.
    """
    targets = fit.targets
    criterion = targets.criterion
    size = node["size"]
    tolerance = node["tolerance"]
    scale = count_scale(targets, node) if criterion.has_classes else 1.0
    # Whether a histogram's weights are exact, and can stand in for its numbers of rows.
    true_counts = targets.unit or (targets.whole and fit.limits.min_leaf == 1)
    exact = distinct and true_counts
    is_unlimited = fit.limits.min_leaf == 1 and not fit.limits.min_weight
    coarse_bins = 16 if size < 128 else LANES
    shift = shift_for(high - low, coarse_bins)
    is_first = True
    refined = False
    while True:
        span = high - low
        n_bins = ((span - 1) >> shift) + 1
        high = low + (n_bins << shift)
        criterion.count_bins(targets, node, (low, high, shift), scratch)
        criterion.cost_bins(targets, node, n_bins, scratch)
        lower_bound = _least_lower_bound(n_bins, scratch)
        if is_first:
            search["lower_bound"] = lower_bound / scale
            is_first = False
        if not lower_bound < (search["to_beat"] + tolerance) * scale:
            return RULED_OUT, low, high
        if true_counts:
            cost, slot = best_boundary(fit, node, n_bins, search["to_beat"], scratch)
            if exact and shift == 0:
                if slot == NO_BIN:
                    return RULED_OUT, low, high
                search["to_beat"] = cost
                return FOUND, high - slot - 1, high
            search["to_beat"] = min(search["to_beat"], cost + 4 * tolerance)
        elif criterion.cost_per_weight < np.inf and is_unlimited:
            # Each row lost under one unit of weight to rounding, so that bounds the true cost.
            cost, slot = best_boundary(fit, node, n_bins, search["to_beat"] * scale, scratch)
            most = (cost + criterion.cost_per_weight * size) / scale
            search["to_beat"] = min(search["to_beat"], most + 4 * tolerance)
        to_beat = (search["to_beat"] + tolerance) * scale
        if distinct and shift == 0:
            first, last = _hopeful_boundaries(n_bins, to_beat, scratch)
        else:
            first, last = _hopeful_bins(targets, node, n_bins, to_beat, scratch)
        if first > last:
            return RULED_OUT, low, high
        low = max(low, high - ((last + 1) << shift))
        high = min(high, high + 1 - (first << shift))

        if size >= 256 and 2 * (high - low) <= span:  # coarse bins are still paying
            shift = shift_for(high - low, coarse_bins)
        elif distinct and shift and high - low <= min(16 * size, MAX_BINS - LANES):
            shift = 0
        elif shift and not refined and size >= _REFINED_ROWS:
            # Fine bins rule out nearly all that a sort would.
            shift = shift_for(high - low, min(size // 2, 256))
            refined = True
        else:
            return NARROWED, low, high


@inline
def _most_saved(targets: Targets, indices: Array, scratch: Scratch) -> float:
    """The most that a split's cost can fall when some of the node's rows change sides."""
    weight = 0.0
    for index in indices:
        weight += scratch.weights[index]
    return targets.criterion.cost_per_weight * weight if weight else np.inf


@inline
def _put_missing(key: int, n_missing: int, scratch: Scratch) -> None:
    for index in scratch.missing_indices[:n_missing]:
        scratch.keys[index] = key


@inline
def _widen(first: int, last: int, outcome: int, low: int, high: int) -> tuple[int, int]:
    """A range of keys, grown to hold what `screen_keys` has returned."""
    if outcome == RULED_OUT:
        return first, last
    return min(first, low), max(last, low + 1 if outcome == FOUND else high)


@only_if("has_sums")
@part
def _screen_both_sides(
    fit: Fit,
    node: Summary,
    search: Search,
    key_range: tuple[int, int],
    distinct: bool,
    n_missing: int,
    scratch: Scratch,
) -> tuple[int, int, int]:
    """The missing values go past the highest key, and then to the lowest. They go left only if that
    costs less, or as little at a lower threshold."""
    low, high = key_range
    tolerance = node["tolerance"]
    bound = search["to_beat"]
    _put_missing(high + 1, n_missing, scratch)
    right, right_low, right_high = screen_keys(fit, node, search, low, high + 1, distinct, scratch)
    right_cost = search["to_beat"]
    saved = _most_saved(fit.targets, scratch.missing_indices[:n_missing], scratch)
    if low == high or search["lower_bound"] - saved >= right_cost + 2 * tolerance:
        return right, right_low, right_high

    if right == FOUND:
        search["to_beat"] = right_cost + tolerance
    _put_missing(low, n_missing, scratch)
    left, left_low, left_high = screen_keys(fit, node, search, low, high, distinct, scratch)
    if left == NARROWED or right == NARROWED:
        search["to_beat"] = min(bound, search["to_beat"] + 4 * tolerance)
        first, last = _widen(MAX_KEY, 0, right, right_low, right_high)
        first, last = _widen(first, last, left, left_low, left_high)
        return NARROWED, first, last
    is_cheaper = search["to_beat"] < right_cost - tolerance
    if left == FOUND and (right == RULED_OUT or left_low < right_low or is_cheaper):
        return FOUND_WITH_MISSING_LEFT, left_low, left_high
    search["to_beat"] = right_cost
    return right, right_low, right_high


@inline
def screen(
    fit: Fit,
    node: Any,
    search: Any,
    key_range: tuple[int, int],
    distinct: bool,
    n_missing: int,
    scratch: Scratch,
) -> tuple[int, int, int]:
    """As `screen_keys`, for rows of which the first `n_missing` in `scratch.missing_indices` are
    missing."""
    if not fit.targets.criterion.has_sums:
        return NARROWED, ALL_KEYS[0], ALL_KEYS[1]
    if n_missing:
        return _screen_both_sides(fit, node, search, key_range, distinct, n_missing, scratch)
    return screen_keys(fit, node, search, key_range[0], key_range[1], distinct, scratch)
