"""Evaluates a comparison of two columns of bytes, 64 rows at a time, for unweighted classes."""

import numpy as np

from ...runtime.bundle import Array
from ...runtime.jit import inline, only_if, part
from ...runtime.scalars import low_bits
from ...runtime.simd import at_most, count_ones, load
from ...splits.records import Candidate
from ..records import Fit, Scratch, Summary, span_of
from .tiles import locate


@inline
def holding(tile: Array, first: int, second: int, start: int) -> int:
    """A bit for each of 64 rows of two columns in the tile: whether `first <= second`."""
    return at_most(load(tile, first + start, 64), load(tile, second + start, 64))


@only_if("has_sums")
@part
def evaluate_bytes(fit: Fit, node: Summary, test: Candidate, scratch: Scratch) -> float:
    """The comparison's cost, or infinity if a side is too small."""
    targets = fit.targets
    first = locate(fit.table, test["first"], fit.tree.rows[span_of(node)], 0, scratch)
    second = locate(fit.table, test["second"], fit.tree.rows[span_of(node)], 1, scratch)
    start = 0
    word = holding(scratch.tile, first, second, start)
    passed = 0  # the rows before `start` that go left
    left = 0
    left_terms = right_terms = 0.0
    for index in range(node["n_classes"]):
        end = scratch.class_ends[index]
        while end - start >= 64:
            passed += count_ones(word)
            start += 64
            word = holding(scratch.tile, first, second, start)
        count = passed + count_ones(word & low_bits(end - start)) - left
        left += count
        others = scratch.class_counts[index] - count
        left_terms += targets.criterion.term(targets, np.float64(count), 0.0, True)
        right_terms += targets.criterion.term(targets, np.float64(others), 0.0, True)
    right = node["size"] - left
    if min(left, right) < max(fit.limits.min_leaf, fit.limits.min_weight):
        return np.inf
    left_cost = targets.criterion.side_cost(targets, np.float64(left), left_terms)
    return left_cost + targets.criterion.side_cost(targets, np.float64(right), right_terms)
