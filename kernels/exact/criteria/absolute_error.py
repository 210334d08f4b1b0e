"""Absolute error, whose best value is the weighted median.

A side is a tree of sums over the ranks of the node's targets, with eight branches to a vector. Each
lane holds the sum of the branches before it. Adding a row and finding the median each take one step
for each level, whatever the weights, so a sweep of n rows takes n log n.

The room has a stretch for each target, which holds the `_HEAD`; each row's rank and target; the
targets in order; and the levels of the tree, from the finest up. The targets are less the node's
median.
"""

from typing import Any

import numpy as np

from ...runtime.bundle import Array
from ...runtime.jit import inline, only_if, part
from ...runtime.scalars import int64, unsigned
from ...runtime.simd import at_most, count_ones, fma, load, splat, store
from ..records import INDEX_MASK, Fit, Scratch, Summary, Targets, span_of
from ..sorting import ALL_KEYS, sort_entries
from .columns import ColumnCriterion, are_alike, lay_out_weights

_NODE_MEDIAN, _SIDE_MEDIAN, _SIDE_TOTAL, _HEAD = 0, 1, 2, 8
_GROUP = 16  # the weights of eight branches, and then their totals
_AFTER = np.triu(np.ones((8, 8)), 1).ravel()  # for each branch, 1 in the lanes after it


@inline
def _stretch(size: int) -> int:
    return (6 * size + 256) & -8


@inline
def _first_level(size: int) -> int:
    return _HEAD + (3 * size + 7 & -8)


@inline
def _level_length(size: int, shift: int) -> int:
    return _GROUP * (((size - 1) >> (shift + 3)) + 1)


@only_if("reads_columns")
@part
def _rank_targets(fit: Fit, node: Summary, column: int, scratch: Scratch) -> None:
    """Write one target's stretch, but for its tree."""
    size = node["size"]
    room = scratch.room[column * _stretch(size) :]
    for i, row in enumerate(fit.tree.rows[span_of(node)]):
        scratch.numbers[i] = fit.targets.columns[row, column]
    entries = scratch.entries[:size]
    sort_entries(entries, ALL_KEYS, scratch)
    # The median is where the weights from the two ends meet, so that neither drowns the other.
    low, high = 0, size - 1
    below = scratch.weights[entries[low] & INDEX_MASK]
    above = scratch.weights[entries[high] & INDEX_MASK]
    while low < high and (below != above or low + 1 < high):
        if below <= above:
            low += 1
            below += scratch.weights[entries[low] & INDEX_MASK]
        else:
            high -= 1
            above += scratch.weights[entries[high] & INDEX_MASK]
    median = scratch.numbers[low] / 2 + scratch.numbers[high] / 2
    room[_NODE_MEDIAN] = median
    for rank in range(size):
        index = entries[rank] & INDEX_MASK
        room[_HEAD + 2 * index] = rank
        room[_HEAD + 2 * index + 1] = scratch.numbers[rank] - median
        room[_HEAD + 2 * size + rank] = scratch.numbers[rank] - median


@inline
def _insert(room: Array, size: int, index: int, weight: float) -> tuple[int, int]:
    """Add a row to every level. Returns where the top one starts, and its shift."""
    rank = int64(room[unsigned(_HEAD + 2 * index)])
    amount = weight * room[unsigned(_HEAD + 2 * index + 1)]
    room[_SIDE_TOTAL] += amount
    level = _first_level(size)
    shift = 0
    while True:
        after = load(_AFTER, 8 * (rank >> shift & 7), 8)
        at = level + _GROUP * (rank >> (shift + 3))
        store(room, at, fma(after, splat(weight, 8), load(room, at, 8)))
        store(room, at + 8, fma(after, splat(amount, 8), load(room, at + 8, 8)))
        if (size - 1) >> (shift + 3) == 0:
            return level, shift
        level += _level_length(size, shift)
        shift += 3


@inline
def _side_error(room: Array, size: int, level: int, shift: int, weight: float) -> float:
    """Find the side's median, from the top level down, and return its absolute error."""
    remaining = weight / 2
    total_below = 0.0
    rank = 0
    while shift >= 0:
        at = level + _GROUP * rank
        n_past = count_ones(at_most(splat(remaining, 8), load(room, at, 8)))
        branch = min(max(7 - n_past, 0), ((size - 1) >> shift) - 8 * rank)
        remaining -= room[unsigned(at + branch)]
        total_below += room[unsigned(at + 8 + branch)]
        rank = 8 * rank + branch
        shift -= 3
        level -= _level_length(size, max(shift, 0))
    median = room[unsigned(_HEAD + 2 * size + rank)]
    room[_SIDE_MEDIAN] = median
    return room[_SIDE_TOTAL] - 2 * total_below - 2 * remaining * median


class AbsoluteError(ColumnCriterion):
    """Where half the weight lies on either side of a gap, a node's value is the gap's middle."""

    names = ("absolute_error",)
    is_quadratic = False

    @staticmethod
    def room(n_rows: int, n_columns: int) -> int:
        return n_columns * _stretch(n_rows)

    @staticmethod
    def unusable(columns: Array) -> tuple[Array, str]:
        return np.abs(columns) > 1e280, "targets from -1e280 to 1e280"

    @staticmethod
    @inline
    def sum_up(fit: Fit, node: Any, value: Array, scratch: Scratch) -> bool:
        node["weight"] = lay_out_weights(fit, node, scratch)
        cost = 0.0
        for column in range(len(value)):
            _rank_targets(fit, node, column, scratch)
            room = scratch.room[column * _stretch(node["size"]) :]
            value[column] = room[_NODE_MEDIAN]
            for i in range(node["size"]):
                cost += scratch.weights[i] * abs(room[_HEAD + 2 * i + 1])
        node["cost"] = cost / fit.targets.n_targets
        return are_alike(fit.targets, fit.tree.rows[span_of(node)])

    @staticmethod
    @inline
    def rounding_scale(node: Any) -> float:
        return 4 * node["cost"]

    @staticmethod
    @inline
    def lay_out(fit: Fit, node: Any, scratch: Scratch) -> None:
        lay_out_weights(fit, node, scratch)
        for column in range(fit.targets.columns.shape[1]):
            _rank_targets(fit, node, column, scratch)
        for i in range(node["size"]):  # which learnt sums aim at
            scratch.centred[i] = np.sign(scratch.room[_HEAD + 2 * i + 1])

    @staticmethod
    @inline
    def empty_side(targets: Targets, node: Any, scratch: Scratch) -> None:
        size = node["size"]
        end = _first_level(size) + _level_length(size, 0)
        shift = 3
        while (size - 1) >> shift:
            end += _level_length(size, shift)
            shift += 3
        for column in range(targets.columns.shape[1]):
            room = scratch.room[column * _stretch(size) :]
            room[_SIDE_TOTAL] = 0.0
            for at in range(_first_level(size), end, _GROUP):
                store(room, at, splat(0.0, _GROUP))

    @staticmethod
    @inline
    def add_row(
        targets: Targets, node: Any, index: int, weight: float, terms: float, scratch: Scratch
    ) -> float:
        size = node["size"]
        error = 0.0
        for column in range(targets.columns.shape[1]):
            room = scratch.room[unsigned(column * _stretch(size)) :]
            level, shift = _insert(room, size, int64(index), scratch.weights[index])
            error += _side_error(room, size, level, shift, weight)
        return error

    @staticmethod
    @inline
    def base_cost(node: Any) -> float:
        return 0.0

    @staticmethod
    @inline
    def side_value(node: Any, weight: float, terms: float, scratch: Scratch) -> float:
        """The lower end of a gap."""
        return scratch.room[_NODE_MEDIAN] + scratch.room[_SIDE_MEDIAN]
