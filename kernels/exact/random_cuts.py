"""Evaluates one threshold of a candidate, drawn evenly between its extremes, as extra trees do."""

from typing import Any

import numpy as np

from ..runtime.bundle import Array, Floats
from ..runtime.chance import random_below
from ..runtime.jit import inline, only_if, part
from ..runtime.scalars import int64, low_bits, unsigned
from ..runtime.simd import at_most, count_ones, fma, load, load_part, splat, total, where_less
from ..splits.kinds import is_cell
from ..splits.records import Candidate
from .bytes.keys import read_keys
from .comparisons import cost_of_cut, cost_of_sides
from .monotone import Order, order_for
from .numbers import extremes, read_candidate
from .records import BYTE, NOWHERE, Fit, Scratch, Search, Summary, is_by_row, record_split, span_of


@inline
def _draw(low: float, high: float, seed: int) -> float:
    share = random_below(seed, 2**31) / 2**31
    return low * (1 - share) + high * share


@inline
def _counts_classes(fit: Fit) -> bool:
    criterion = fit.targets.criterion
    return fit.targets.whole and criterion.has_classes and criterion.has_sums


@inline
def _count_up_to(values: Array, cut: Any, start: int, end: int) -> int:
    count = 0
    for i in range(start, end, 16):
        count += count_ones(at_most(load(values, i, 16), splat(cut, 16)) & low_bits(end - i))
    return count


@inline
def _count_sides(fit: Fit, node: Any, values: Array, cut: Any, scratch: Scratch) -> float:
    """The cost of a cut of classes with whole weights."""
    term = fit.targets.criterion.term
    left = left_terms = right_terms = 0.0
    start = 0
    for run in range(node["n_classes"]):
        end = scratch.class_ends[run]
        count = 0
        if fit.targets.unit:
            count = _count_up_to(values, cut, start, end)
        else:
            for i in range(unsigned(start), unsigned(end)):
                count += scratch.counts[i] * (values[i] <= cut)
        start = end
        left += count
        left_terms += term(fit.targets, float(count), 0.0, True)
        right_terms += term(fit.targets, float(scratch.class_counts[run] - count), 0.0, True)
    return cost_of_sides(fit, node, (left, left_terms), (node["weight"] - left, right_terms))


@only_if("has_sums")
@part
def _count_numbers(fit: Fit, node: Summary, numbers: Floats, cut: float, scratch: Scratch) -> float:
    return _count_sides(fit, node, numbers, cut, scratch)


@only_if("has_sums")
@part
def _sum_sides(fit: Fit, node: Summary, numbers: Floats, cut: float, scratch: Scratch) -> float:
    """The cost of any cut of the numbers."""
    criterion = fit.targets.criterion
    left = right = left_terms = right_terms = 0.0
    start = 0
    for run in range(max(node["n_classes"], 1)):
        end = scratch.class_ends[run] if criterion.has_classes else node["size"]
        lefts = rights = left_sums = right_sums = splat(0.0, 8)
        for i in range(start, end, 8):
            weights = load_part(scratch.weights, i, 8, end - i)
            centred = load_part(scratch.centred, i, 8, end - i)
            to_right = where_less(splat(cut, 8), load(numbers, i, 8), weights, splat(0.0, 8))
            lefts = lefts + (weights - to_right)
            rights = rights + to_right
            left_sums = fma(weights - to_right, centred, left_sums)
            right_sums = fma(to_right, centred, right_sums)
        start = end
        left += total(lefts)
        right += total(rights)
        left_terms += criterion.term(fit.targets, total(lefts), total(left_sums), False)
        right_terms += criterion.term(fit.targets, total(rights), total(right_sums), False)
    return cost_of_sides(fit, node, (left, left_terms), (right, right_terms))


@inline
def _fills_leaves(fit: Fit, size: int, values: Array, cut: Any) -> bool:
    if fit.limits.min_leaf == 1:  # the cut is between the extremes
        return True
    n_left = _count_up_to(values, cut, 0, size)
    return min(n_left, size - n_left) >= fit.limits.min_leaf


@only_if("has_sums")
@part
def _cut_bytes(
    fit: Fit, node: Summary, test: Candidate, seed: int, scratch: Scratch
) -> tuple[float, float]:
    low, high = read_keys(fit.table, test, BYTE, fit.tree.rows[span_of(node)], scratch)
    if low == high:
        return np.inf, 0.0
    levels = fit.table.levels[fit.table.levels_of[test["first"]]]
    threshold = _draw(levels[low], levels[high], seed)
    if not levels[low] <= threshold < levels[high]:
        threshold = levels[low + random_below(seed, high - low)]
    while high - low > 1:
        middle = (low + high) >> 1
        low, high = (middle, high) if levels[middle] <= threshold else (low, middle)
    if fit.table.float_of[test["first"]] != NOWHERE:  # the bytes may be bins, which part only there
        threshold = levels[low]
    if not _fills_leaves(fit, node["size"], scratch.keys, np.uint16(low)):
        return np.inf, 0.0
    return _count_sides(fit, node, scratch.keys, np.uint16(low), scratch), threshold


@inline
def _cut_numbers(
    fit: Fit, node: Any, numbers: Array, may_miss: bool, order: Order, seed: int, scratch: Scratch
) -> tuple[float, float, bool]:
    """As in scikit-learn, the side of the missing values is drawn too."""
    size = node["size"]
    low, high = extremes(numbers, size)
    has_missing = may_miss and _count_up_to(numbers, np.inf, 0, size) < size
    if low > high or (low == high and not has_missing):
        return np.inf, 0.0, False
    threshold = cut = _draw(low, high, seed)
    missing_left = low < high and random_below(~seed, 2) == 1
    if low == high:  # only the missing values can be parted from the rest
        threshold = np.inf
        cut = 0.0
        for i in range(size):
            scratch.numbers[i] = np.isnan(numbers[i])
        numbers = scratch.numbers
    elif not low <= threshold < high:  # an infinite range, of which a row's own number may serve
        drawn = numbers[random_below(seed, size)]
        threshold = cut = drawn if drawn < high else low
    if has_missing:
        stand_in = low if missing_left else high
        for i in range(size):
            scratch.numbers[i] = stand_in if np.isnan(numbers[i]) else numbers[i]
        numbers = scratch.numbers
    if not _fills_leaves(fit, size, numbers, cut):
        return np.inf, 0.0, False
    if threshold == np.inf:
        order = 0, -np.inf, np.inf
    if (
        order[0] or not fit.targets.criterion.has_sums
    ):  # in no batch, so the numbers are the scratch's
        cost = cost_of_cut(fit, node, cut, False, order, scratch)
    elif _counts_classes(fit):
        cost = _count_numbers(fit, node, numbers, cut, scratch)
    else:
        cost = _sum_sides(fit, node, numbers, cut, scratch)
    return cost, threshold, missing_left


@inline
def try_random_cut(
    fit: Fit, node: Any, search: Any, candidate: int, numbers: Array, seed: int, scratch: Scratch
) -> bool:
    """Record a cut of the candidate's numbers in `search`, if it wins. Returns whether it does."""
    is_plain = is_by_row(fit.table) and is_cell(fit.table.candidates[candidate])
    may_miss = fit.table.has_missing or not is_plain
    cost, threshold, missing_left = _cut_numbers(
        fit, node, numbers, may_miss, order_for(fit, search, candidate), seed, scratch
    )
    if cost < search["to_beat"]:
        record_split(search, candidate, cost, threshold, missing_left)
    return cost < search["to_beat"]


@part
def evaluate_random_cut(
    fit: Fit, node: Summary, search: Search, candidate: int, seed: int, scratch: Scratch
) -> None:
    """Record the cut in `search`, if it costs less than `search["to_beat"]`."""
    table = fit.table
    test = table.candidates[candidate]
    has_bytes = int64(table.key_forms[candidate]) == BYTE and not len(table.missing)
    if has_bytes and _counts_classes(fit):
        cost, threshold = _cut_bytes(fit, node, test, seed, scratch)
        if cost < search["to_beat"]:
            record_split(search, candidate, cost, threshold, False)
    else:
        read_candidate(table, test, fit.tree.rows[span_of(node)], scratch.numbers)
        try_random_cut(fit, node, search, candidate, scratch.numbers, seed, scratch)
