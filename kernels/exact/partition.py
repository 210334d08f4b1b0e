"""Carries out the chosen splits.

A node is a range of one array of rows, and a stable partition of that range makes its children:
with rows [3 5 6 8 9], of which 5 and 9 go left, the range becomes [5 9 | 3 6 8].

The sorted lists then look up every row's new index, in random order. So that this stays in the
cache, one word of `moves` covers 32 rows: a bit for each that goes left, and above those the number
of earlier rows that do.
"""

from typing import Any

import numpy as np

from ..runtime.bundle import Array
from ..runtime.jit import inline, part
from ..runtime.levels import VECTOR
from ..runtime.scalars import int64, unsigned
from ..runtime.simd import at_most, compress, count_ones, gather, load, splat, store
from ..splits.kinds import SUM
from ..splits.records import SUBSET, THRESHOLD
from .categories import average_categories
from .numbers import read_candidate, read_sums
from .records import HIDE, INDEX_MASK, Fit, Scratch, Search, Tree, span_of
from .summary import summarise


@inline
def midpoint(low: float, high: float) -> float:
    """A threshold that `low` meets and `high` does not: halfway, if floats allow."""
    middle = low / 2 + high / 2
    return middle if low <= middle < high else low


@inline
def _choose_sides(fit: Fit, search: Any, rows: Array, scratch: Scratch) -> int:
    """Write the node's threshold and side for missing values, and in `scratch.keys` whether each
    row goes left. Returns how many do."""
    targets = fit.targets
    below = search["below"]
    missing_left = search["missing_left"] != 0
    low, high = -np.inf, np.inf  # the numbers on either side of the cut
    balance = 0.0  # the left side's weight less the right side's
    n_left = n_right = 0
    for i in range(len(rows)):
        number = scratch.numbers[i]
        is_left = number <= below
        is_right = number > below
        n_left += is_left
        n_right += is_right
        scratch.keys[i] = is_left | (~is_right & missing_left)
        balance += (1.0 if targets.unit else targets.weights[rows[i]]) * (2 * is_left - 1)
        if_left = number - HIDE[np.uint8(is_right)]
        if_right = number + HIDE[np.uint8(is_left)]
        low = if_left if if_left > low else low
        high = if_right if if_right < high else high
    n_missing = len(rows) - n_left - n_right
    test = fit.tree.nodes[search["node"]]
    test["missing_left"] = missing_left if n_missing else balance >= 0
    test["threshold"] = midpoint(low, high) if n_right else np.inf
    return n_left + n_missing * missing_left


@inline
def _partition(rows: Array, n_left: int, moves: Array, scratch: Scratch) -> None:
    """Part the rows by `scratch.keys`, and write their `moves`."""
    parted = scratch.buckets
    left, right = 0, n_left
    for start in range(0, len(rows), 32):
        word = left << 32
        for i in range(start, min(start + 32, len(rows))):
            goes_left = int64(scratch.keys[unsigned(i)])
            parted[unsigned(right + (left - right) * goes_left)] = rows[unsigned(i)]
            left += goes_left
            right += 1 - goes_left
            word |= goes_left << (i - start)
        moves[start >> 5] = word
    for i in range(len(rows)):
        rows[i] = parted[i]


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
    read_candidate(fit.table, chosen, rows, scratch.numbers)
    return int64(chosen["cut"])


@part
def split(fit: Fit, search: Search, left: int, scratch: Scratch) -> None:
    """Write a search's test in its node, part its rows, and give it children from `left` on."""
    tree = fit.tree
    node = tree.summaries[search["node"]]
    rows = fit.tree.rows[span_of(node)]
    cut = _write_test(fit, search, rows, scratch)
    if cut == SUBSET:
        average_categories(fit, node, search["ordering"], scratch)
    n_left = _choose_sides(fit, search, rows, scratch)
    tree.nodes[search["node"]]["left"] = left
    if cut != THRESHOLD:
        tree.nodes[search["node"]]["threshold"] = 0.0
    elif fit.limits.random_cuts and search["candidate"] < len(fit.table.candidates):
        tree.nodes[search["node"]]["threshold"] = search["below"]

    _partition(rows, n_left, tree.moves[node["start"] :], scratch)
    summarise(fit, left, node["start"], n_left, node["depth"] + 1)
    summarise(fit, left + 1, node["start"] + n_left, len(rows) - n_left, node["depth"] + 1)


@inline
def _part_in_vectors(entries: Array, size: int, moves: Array, rights: Array) -> int:
    """As the loop in `split_list`, eight entries at a time. Returns how many went left."""
    n_left = 0
    for i in range(0, size, 8):
        block = load(entries, i, 8)
        indices = block & splat(INDEX_MASK, 8)
        words = gather(moves, indices >> splat(5, 8))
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
