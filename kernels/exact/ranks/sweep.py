"""Finds the best cut among some of a node's rows, which are sorted in `scratch.entries`.

The rows with lower ranks start on the left, and those with higher ranks stay on the right. The
right side is the node less the left one, which is exact enough only for whole weights. Cut c sends
c of the entries left. Ties are settled as in ../sweep.py.
"""

from typing import Any

from ...runtime.jit import inline
from ...runtime.scalars import unsigned
from ..criteria.squared_error import explained
from ..histogram import RIGHT_TOTAL, RIGHT_WEIGHT
from ..records import BIN_STRIDE, INDEX_MASK, Fit, Scratch, rank_of
from ..sweep import NO_CUT, is_squared_error, surplus

WHOLE_NODE = -1

# How many rows start on the left; how many are sorted; and the bin of the histogram that holds the
# lowest of those, or WHOLE_NODE.
Stretch = tuple[int, int, int]


@inline
def _is_allowed(
    fit: Fit, node: Any, n_left: int, cut: int, lighter: float, scratch: Scratch
) -> bool:
    """Whether a cut parts two different ranks, and leaves enough on each side."""
    if min(n_left, node["size"] - n_left) < fit.limits.min_leaf:
        return False
    if lighter < fit.limits.min_weight:
        return False
    entries = scratch.entries
    return cut == 0 or rank_of(entries[unsigned(cut - 1)]) != rank_of(entries[unsigned(cut)])


@inline
def _count_left(index: int, slot: int, scratch: Scratch) -> int:
    """The weight of one of the node's classes to the left of a bin."""
    if slot == WHOLE_NODE:
        return 0
    return scratch.class_counts[index] - scratch.running[unsigned(index * BIN_STRIDE + slot + 1)]


@inline
def _sweep_totals(
    fit: Fit, node: Any, stretch: Stretch, to_beat: float, scratch: Scratch
) -> tuple[float, int]:
    """For squared error and its multiples."""
    n_before, count, slot = stretch
    factor = fit.targets.criterion.squared_error_factor
    whole = node["weight"]
    left = total = 0.0
    if slot != WHOLE_NODE:
        left = whole - scratch.sides[RIGHT_WEIGHT + slot]
        if fit.targets.criterion.has_classes:
            total = _count_left(1, slot, scratch) - left * node["mean"]
        else:
            total = -scratch.sides[RIGHT_TOTAL + slot]
    best_cost, best_cut = to_beat, NO_CUT
    per_gain = 1 / (factor * whole)
    needed = (node["cost"] - to_beat) * per_gain
    for cut in range(min(count + 1, node["size"] - n_before)):
        right = whole - left
        is_better = surplus(total, left, right, needed) > 0
        if is_better and _is_allowed(fit, node, n_before + cut, cut, min(left, right), scratch):
            gain = factor * (explained(left, total) + explained(right, total))
            best_cost, best_cut = node["cost"] - gain, cut
            needed = (gain + node["tolerance"]) * per_gain
        index = unsigned(scratch.entries[cut] & INDEX_MASK)
        left += scratch.weights[index]
        total += scratch.weights[index] * scratch.centred[index]
    return best_cost, best_cut


@inline
def _sweep_classes(
    fit: Fit, node: Any, stretch: Stretch, to_beat: float, scratch: Scratch
) -> tuple[float, int]:
    """For any criterion whose terms are a sum over the classes."""
    n_before, count, slot = stretch
    targets = fit.targets
    criterion = targets.criterion
    on_left = scratch.left_counts
    left = left_terms = right_terms = 0.0
    for own_class in range(node["n_classes"]):
        on_left[own_class] = _count_left(own_class, slot, scratch)
        on_right = scratch.class_counts[own_class] - on_left[own_class]
        left += on_left[own_class]
        left_terms += criterion.rise_in_term(targets, 0, on_left[own_class])
        right_terms += criterion.rise_in_term(targets, 0, on_right)
    best_cost, best_cut = to_beat, NO_CUT
    for cut in range(min(count + 1, node["size"] - n_before)):
        right = node["weight"] - left
        is_better = criterion.costs_less(targets, left, left_terms, right, right_terms, to_beat)
        if is_better and _is_allowed(fit, node, n_before + cut, cut, min(left, right), scratch):
            left_cost = criterion.side_cost(targets, left, left_terms)
            best_cost, best_cut = left_cost + criterion.side_cost(targets, right, right_terms), cut
            to_beat = best_cost - node["tolerance"]
        if cut == count:
            break
        index = unsigned(scratch.entries[cut] & INDEX_MASK)
        own_class = scratch.class_indices[index]
        weight = scratch.counts[index]
        before = on_left[unsigned(own_class)]
        on_left[unsigned(own_class)] = before + weight
        on_right = scratch.class_counts[unsigned(own_class)] - before - weight
        left += scratch.weights[index]
        left_terms += criterion.rise_in_term(targets, before, weight)
        right_terms -= criterion.rise_in_term(targets, on_right, weight)
    return best_cost, best_cut


@inline
def sweep_stretch(
    fit: Fit, node: Any, stretch: Stretch, to_beat: float, scratch: Scratch
) -> tuple[float, int]:
    """The cost and the number of the best cut that costs less than `to_beat`; or NO_CUT."""
    if is_squared_error(fit.targets):
        return _sweep_totals(fit, node, stretch, to_beat, scratch)
    return _sweep_classes(fit, node, stretch, to_beat, scratch)
