"""Carries out the chosen splits.

A node is a range of one array of rows, and a stable partition of that range makes its children:
with rows [3 5 6 8 9], of which 5 and 9 go left, the range becomes [5 9 | 3 6 8].

The sorted lists then look up every row's new index, in random order. So that this stays in the
cache, one word of `moves` covers 32 rows: a bit for each that goes left, and above those the number
of earlier rows that do.
"""

from typing import Any

import numpy as np

from ..runtime.bundle import Array, UInt32s
from ..runtime.jit import helper, inline, part
from ..runtime.levels import VECTOR
from ..runtime.scalars import int64, low_bits, lowest_one, unsigned
from ..runtime.simd import (
    at_most,
    compress,
    count_ones,
    equal,
    gather_eight,
    largest,
    load,
    maximum,
    minimum,
    smallest,
    splat,
    store,
    where_less,
)
from ..splits.kinds import SUM
from ..splits.records import SUBSET, THRESHOLD
from .batches import read_ranks, start_of
from .categories import average_categories
from .monotone import hand_down
from .numbers import extremes, read_candidate, read_sums
from .records import (
    INDEX_MASK,
    MISSING_RANK,
    NO_RANK,
    NOWHERE,
    Fit,
    Scratch,
    Search,
    Table,
    Tree,
    has_ranks,
    rank_of,
    span_of,
)
from .summary import summarise


@inline
def midpoint(low: float, high: float) -> float:
    """A threshold that `low` meets and `high` does not: halfway, if floats allow."""
    middle = low / 2 + high / 2
    return middle if low <= middle < high else low


@inline
def _is_listed(fit: Fit, search: Any) -> bool:
    return fit.tree.list_of[search["candidate"]] != NOWHERE


@inline
def _is_ranked(fit: Fit, search: Any) -> bool:
    is_learnt = search["candidate"] == len(fit.table.candidates)
    return _is_listed(fit, search) or (not is_learnt and has_ranks(fit.table, search["candidate"]))


@inline
def _neighbours(numbers: Array, size: int, below: float) -> tuple[float, float]:
    """The nearest numbers on either side of a cut."""
    store(numbers, size, splat(np.nan, 8))
    cut = splat(below, 8)
    lows = lowest = splat(-np.inf, 8)
    highs = highest = splat(np.inf, 8)
    for start in range(0, size, 8):
        block = load(numbers, start, 8)
        lows = maximum(where_less(cut, block, lowest, block), lows)
        highs = minimum(where_less(cut, block, block, highest), highs)
    return largest(lows), smallest(highs)


@helper
def _values_of_rank(
    table: Table, test: Any, rows: Array, rank: float, scratch: Scratch
) -> tuple[float, float]:
    """The lowest and the highest value behind a rank in `scratch.numbers`. They differ in a bin."""
    is_bin = table.bytes_as_ranks and table.float_of[test["first"]] != NOWHERE
    count = 0
    for start in range(0, len(rows), 8):
        matches = equal(load(scratch.numbers, start, 8), splat(rank, 8))
        while matches:
            scratch.buckets[unsigned(count)] = rows[unsigned(start) + lowest_one(matches)]
            matches &= matches - 1
            count += 1
        if count and not is_bin:
            break
    read_candidate(table, test, scratch.buckets[:count], scratch.spare_numbers)
    return extremes(scratch.spare_numbers, count)


@inline
def _threshold(fit: Fit, search: Any, rows: Array, scratch: Scratch) -> float:
    """Halfway between the sides, both of which have a number."""
    low, high = _neighbours(scratch.numbers, len(rows), search["below"])
    if _is_ranked(fit, search):
        test = fit.table.candidates[search["candidate"]]
        _, low = _values_of_rank(fit.table, test, rows, low, scratch)
        high, _ = _values_of_rank(fit.table, test, rows, high, scratch)
    return midpoint(low, high)


@inline
def _choose_sides(search: Any, size: int, moves: Array, scratch: Scratch) -> tuple[int, int]:
    """Write the node's `moves`. Returns how many rows go left, and how many miss the test."""
    cut = splat(search["below"], 32)
    n_left = n_missing = 0
    for start in range(0, size, 32):
        block = load(scratch.numbers, start, 32)
        rows = low_bits(min(size - start, 32))
        missing = ~equal(block, block) & rows
        lefts = at_most(block, cut) & rows | missing * search["missing_left"]
        moves[start >> 5] = n_left << 32 | lefts
        n_left += count_ones(lefts)
        n_missing += count_ones(missing)
    return n_left, n_missing


@inline
def _part(values: Array, moves: Array, rights: Array) -> None:
    """Part one array by its rows' `moves`."""
    n_done = n_left = 0
    if VECTOR == 8:
        n_done = len(values) & -8
        for i in range(0, n_done, 8):
            lefts = moves[unsigned(i >> 5)] >> (i & 31) & 255
            block = load(values, i, 8)
            store(values, n_left, compress(block, lefts))
            store(rights, i - n_left, compress(block, ~lefts))
            n_left += count_ones(lefts)
    for i in range(n_done, len(values)):  # writes both sides, and keeps one, to avoid a branch
        value = values[unsigned(i)]
        values[unsigned(n_left)] = value
        rights[unsigned(i - n_left)] = value
        n_left += moves[unsigned(i >> 5)] >> (i & 31) & 1
    for i in range(len(values) - n_left):
        values[unsigned(n_left + i)] = rights[i]


@inline
def _partition(fit: Fit, node: Any, scratch: Scratch) -> None:
    """Part the rows, with their targets and weights."""
    tree = fit.tree
    moves = tree.moves[span_of(node)]
    _part(tree.rows[span_of(node)], moves, scratch.buckets)
    _part(tree.targets[span_of(node)], moves, scratch.centred)
    if not fit.targets.unit:
        _part(tree.weights[span_of(node)], moves, scratch.weights)


@part
def _ranks_as_numbers(fit: Fit, search: Search, rows: UInt32s, scratch: Scratch) -> None:
    if search["member"] == NOWHERE:
        search["member"] = 0
        scratch.batch[0] = search["candidate"]
        read_ranks(fit.table, scratch.batch[:1], rows, scratch)
    ranks = scratch.batch_ranks[start_of(search["member"], len(rows)) :]
    for i in range(len(rows)):
        scratch.numbers[i] = np.nan if ranks[i] == NO_RANK else np.int32(ranks[i])


@inline
def _list_as_numbers(fit: Fit, search: Any, scratch: Scratch) -> None:
    """Its ranks are in the cache, where the column's values are far apart."""
    tree = fit.tree
    entries = tree.lists[tree.list_of[search["candidate"]]]
    for entry in entries[span_of(tree.summaries[search["node"]])]:
        rank = rank_of(entry)
        scratch.numbers[unsigned(entry & INDEX_MASK)] = np.nan if rank == MISSING_RANK else rank


@inline
def _write_test(fit: Fit, search: Any, rows: Array, scratch: Scratch) -> int:
    """Say in the node what it reads, and write each row's number. Returns how those are cut."""
    test = fit.tree.nodes[search["node"]]
    if search["candidate"] == len(fit.table.candidates):
        test["kind"] = SUM
        test["first"] = len(fit.table.sums.divisors)  # which marks it as learnt
        read_sums(fit.table, fit.tree.learnt, 2 * search["node"], rows, scratch.numbers)
        return THRESHOLD
    chosen = fit.table.candidates[search["candidate"]]
    test["kind"] = chosen["kind"]
    test["first"] = chosen["first"]
    test["second"] = chosen["second"]
    if _is_listed(fit, search):
        _list_as_numbers(fit, search, scratch)
    elif _is_ranked(fit, search):
        _ranks_as_numbers(fit, search, rows, scratch)
    elif fit.limits.random_cuts and search["member"] != NOWHERE:
        numbers = scratch.batch_numbers[start_of(search["member"], len(rows)) :]
        for i in range(len(rows)):
            scratch.numbers[i] = numbers[i]
    else:
        read_candidate(fit.table, chosen, rows, scratch.numbers)
    return int64(chosen["cut"])


@inline
def _weight(node: Any) -> float:
    return node["weight"] / node["weight_scale"]


@part
def split(fit: Fit, search: Search, left: int, scratch: Scratch) -> None:
    """Write a search's test in its node, part its rows, and give it children from `left` on."""
    tree = fit.tree
    node = tree.summaries[search["node"]]
    rows = fit.tree.rows[span_of(node)]
    cut = _write_test(fit, search, rows, scratch)
    if cut == SUBSET:
        average_categories(fit, node, search["ordering"], scratch)
    n_left, n_missing = _choose_sides(search, len(rows), tree.moves[span_of(node)], scratch)
    test = tree.nodes[search["node"]]
    test["left"] = left
    if cut != THRESHOLD:
        test["threshold"] = 0.0
    elif fit.limits.random_cuts and search["candidate"] < len(fit.table.candidates):
        test["threshold"] = search["below"]
    elif not search["missing_left"] and n_left + n_missing == len(rows):
        test["threshold"] = np.inf
    else:
        test["threshold"] = _threshold(fit, search, rows, scratch)

    _partition(fit, node, scratch)
    summarise(fit, left, node["start"], n_left, node["depth"] + 1, scratch)
    summarise(fit, left + 1, node["start"] + n_left, len(rows) - n_left, node["depth"] + 1, scratch)
    if len(tree.bounds):
        hand_down(fit, search, left)
    test["missing_left"] = search["missing_left"]
    if not n_missing:  # any that a prediction meets follow the heavier side
        test["missing_left"] = _weight(tree.summaries[left]) >= _weight(tree.summaries[left + 1])


@inline
def _part_in_vectors(entries: Array, size: int, moves: Array, rights: Array) -> int:
    """As the loop in `split_list`, eight entries at a time. Returns how many went left."""
    n_left = 0
    for i in range(0, size, 8):
        block = load(entries, i, 8)
        indices = block & splat(INDEX_MASK, 8)
        words = gather_eight(moves, entries, i, 5)
        up_to_row = words << (splat(63, 8) - (indices & splat(31, 8)))
        lefts_so_far = (words >> splat(32, 8)) + count_ones(up_to_row)
        go_right = at_most(up_to_row, splat(2**63 - 1, 8))
        store(entries, n_left, compress(block - indices + lefts_so_far - splat(1, 8), ~go_right))
        store(rights, i - n_left, compress(block - lefts_so_far, go_right))
        n_left += 8 - count_ones(go_right)
    return n_left


@part
def split_list(tree: Tree, which: int, left: int, scratch: Scratch) -> None:
    """Part a sorted list like the rows of two new nodes; stability keeps it sorted."""
    if not (tree.open[left] or tree.open[left + 1]):
        return
    start = tree.summaries[left]["start"]
    size = tree.summaries[left]["size"] + tree.summaries[left + 1]["size"]
    entries = tree.lists[which][start:]
    moves = tree.moves[start:]
    rights = scratch.entries
    n_done = n_left = 0
    if VECTOR == 8:
        n_done = size & -8
        n_left = _part_in_vectors(entries, n_done, moves, rights)
    for i in range(n_done, size):  # writes both sides, and keeps one, to avoid a branch
        entry = entries[unsigned(i)]
        index = entry & INDEX_MASK
        word = moves[unsigned(index >> 5)]
        up_to_row = word << (63 - (index & 31))  # whose own bit becomes the sign
        lefts_so_far = (word >> 32) + count_ones(up_to_row)
        entries[unsigned(n_left)] = entry - index + lefts_so_far - 1
        rights[unsigned(i - n_left)] = entry - lefts_so_far
        n_left += up_to_row < 0
    if tree.open[left + 1]:
        for i in range(size - n_left):
            entries[unsigned(n_left + i)] = rights[i]
