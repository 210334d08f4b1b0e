"""Sends every time of a series down every tree, and counts the times in each leaf."""

from typing import Any

import numpy as np

from ..runtime.atomics import claim_tasks
from ..runtime.bundle import Counter, Float32s2D, Floats2D, Int64s2D
from ..runtime.jit import inline, kernel, part
from ..runtime.scalars import unsigned
from ..runtime.simd import convert, load, splat, square_root, store, truncate, where_less
from .records import COPIES, DEPTH, LANES, LEAVES, Bank, Cases, Scratch
from .signals import make_signals

_FIRST_LEAVES = (np.arange(LANES) % COPIES * LEAVES).astype(np.float32)  # of each lane's copy


@inline
def span_of(bank: Bank, tree: int, length: int) -> tuple[int, int]:
    """The first time that a tree takes, and how many it takes."""
    margin = bank.margins[tree] if 2 * bank.margins[tree] < length else 0
    return margin, length - 2 * margin


@inline
def _sides(bank: Bank, tree: int, level: int, time: int, scratch: Scratch) -> tuple[int, int]:
    """Where in all the signals the two numbers of a test are."""
    width = scratch.signals.shape[1]
    one = bank.signals[tree, level] * width + bank.lags[tree, level]
    other = bank.other_signals[tree, level] * width + bank.other_lags[tree, level]
    return one + bank.reach + time, other + bank.reach + time


@inline
def _test_of(bank: Bank, tree: int, level: int, first: int, scratch: Scratch) -> Any:
    one, other = _sides(bank, tree, level, first, scratch)
    return one, other, bank.thresholds[tree, level], np.float32(1 << level)


@inline
def _bits(test: Any, i: int, scratch: Scratch) -> Any:
    """The test's own bit, as a float, in the lanes where it holds."""
    one, other, threshold, bit = test
    numbers = load(scratch.signals, one + i, LANES) - load(scratch.signals, other + i, LANES)
    return where_less(
        splat(threshold, LANES), numbers, splat(np.float32(0), LANES), splat(bit, LANES)
    )


@part
def count_leaves(bank: Bank, tree: int, length: int, scratch: Scratch) -> None:
    """Write `scratch.leaves` from the tree's first time on, and their counts in the first copy."""
    first, n_times = span_of(bank, tree, length)
    for level in range(0, DEPTH, 3):  # as many tests as the registers hold
        one = _test_of(bank, tree, level, first, scratch)
        two = _test_of(bank, tree, level + 1, first, scratch)
        three = _test_of(bank, tree, level + 2, first, scratch)
        for i in range(0, n_times, LANES):
            bits = _bits(one, i, scratch) + _bits(two, i, scratch) + _bits(three, i, scratch)
            so_far = (
                load(scratch.leaves, i, LANES) if level else truncate(load(_FIRST_LEAVES, 0, LANES))
            )
            store(scratch.leaves, i, so_far + truncate(bits))
    counts = scratch.counts
    for i in range(0, COPIES * LEAVES, LANES):
        store(counts, i, splat(np.int32(0), LANES))
    for i in range(n_times):
        counts[np.uint32(scratch.leaves[i])] += 1
    for i in range(0, LEAVES, LANES):
        total = load(counts, i, LANES)
        for copy in range(1, COPIES):
            total = total + load(counts, copy * LEAVES + i, LANES)
        store(counts, i, total)


@kernel
def write_features(
    counter: Counter, scratch: Scratch, cases: Cases, bank: Bank, features: Float32s2D
) -> None:
    """For each case, tree and leaf: the square root of the leaf's share of the times."""
    for case in claim_tasks(counter, len(features)):
        length = cases.starts[case + 1] - cases.starts[case]
        make_signals(cases, case, bank, scratch)
        for tree in range(len(bank.margins)):
            count_leaves(bank, tree, length, scratch)
            per_time = splat(np.float32(1 / span_of(bank, tree, length)[1]), LANES)
            for leaf in range(0, LEAVES, LANES):
                shares = convert(load(scratch.counts, leaf, LANES), np.float32) * per_time
                store(features[case], tree * LEAVES + leaf, square_root(shares))


@kernel
def read_tests(
    scratch: Scratch,
    cases: Cases,
    bank: Bank,
    chosen: Int64s2D,
    shares: Floats2D,
    numbers: Float32s2D,
) -> None:
    """Write the number that each test reads from its chosen case, at that share of its times."""
    for case in range(len(cases.starts) - 1):
        length = cases.starts[case + 1] - cases.starts[case]
        make_signals(cases, case, bank, scratch)
        for tree in range(len(chosen)):
            first, n_times = span_of(bank, tree, length)
            for level in range(DEPTH):
                if chosen[tree, level] == case:
                    time = first + int(shares[tree, level] * n_times)
                    one, other = _sides(bank, tree, level, time, scratch)
                    width = scratch.signals.shape[1]
                    value = scratch.signals[unsigned(one // width), unsigned(one % width)]
                    numbers[tree, level] = value - scratch.signals[other // width, other % width]
