"""Carries out the chosen splits.

A node is a range of one array of rows, and a stable partition of that range makes its children:
with rows [3 5 6 8 9], of which 5 and 9 go left, the range becomes [5 9 | 3 6 8].

The sorted lists then look up every row's new place, in random order. So that this stays in the
cache, one word of `moves` covers 32 rows: a bit for each that goes left, and above those the number
of earlier rows that do.
"""

from typing import Any

import numpy as np

from .categories import average_categories
from .features import read_values
from .frontier import may_split
from .impurity import summarise
from .jit import VECTOR, helper, inline
from .records import (
    CATEGORY,
    COMPARISON,
    HIDE,
    PLACE_MASK,
    Array,
    Limits,
    Scratch,
    Table,
    Targets,
    Tree,
)
from .simd import at_most, compress, count_ones, gather, int64, load, splat, store, unsigned


@inline
def midpoint(low: float, high: float) -> float:
    """A threshold that `low` meets and `high` does not: halfway, if floats allow."""
    middle = low / 2 + high / 2
    return middle if low <= middle < high else low


@inline
def _decide(targets: Targets, task: Any, rows: Array, node: Any, scratch: Scratch) -> int:
    """Write the node's threshold and side for gaps, and in `scratch.keys` whether each row goes
    left. Returns how many do."""
    below, missing_left = task["below"], task["missing_left"] != 0
    low, high, balance = -np.inf, np.inf, 0.0
    n_left = n_right = 0
    for i in range(len(rows)):
        value = scratch.values[i]
        left, right = value <= below, value > below
        n_left, n_right = n_left + left, n_right + right
        scratch.keys[i] = left | (~right & missing_left)
        balance += (1.0 if targets.unit else targets.weights[rows[i]]) * (2 * left - 1)
        left_value, right_value = value - HIDE[np.uint8(right)], value + HIDE[np.uint8(left)]
        low = left_value if left_value > low else low
        high = right_value if right_value < high else high
    n_gaps = len(rows) - n_left - n_right
    node["missing_left"] = missing_left if n_gaps else balance >= 0
    node["threshold"] = midpoint(low, high) if n_right else np.inf
    return n_left + n_gaps * missing_left


@inline
def _partition(rows: Array, n_left: int, moves: Array, scratch: Scratch) -> None:
    """Part the rows by `scratch.keys`, and write their `moves`."""
    left, right = 0, n_left
    for start in range(0, len(rows), 32):
        word = left << 32
        for i in range(start, min(start + 32, len(rows))):
            goes_left = int64(scratch.keys[unsigned(i)])
            scratch.buckets[unsigned(right + (left - right) * goes_left)] = rows[unsigned(i)]
            left, right = left + goes_left, right + 1 - goes_left
            word |= goes_left << (i - start)
        moves[start >> 5] = word
    for i in range(len(rows)):
        rows[i] = scratch.buckets[i]


@helper
def split(
    table: Table,
    targets: Targets,
    limits: Limits,
    tree: Tree,
    task: Any,
    left: int,
    scratch: Scratch,
) -> None:
    """Write the test of a task's node, part its rows, and make `left` and the next its children."""
    node, summary = tree.nodes[task["node"]], tree.summaries[task["node"]]
    test, start, size = table.candidates[task["candidate"]], summary["start"], summary["size"]
    rows = tree.rows[start : start + size]
    read_values(table, test, rows, scratch.values)
    if test["kind"] == CATEGORY:
        average_categories(targets, summary, task["ordering"], rows, scratch)
    n_left = _decide(targets, task, rows, node, scratch)
    node["kind"], node["first"], node["second"] = test["kind"], test["first"], test["second"]
    node["left"] = left

    if test["kind"] == COMPARISON or test["kind"] == CATEGORY:
        node["threshold"] = 0.0
    if test["kind"] == CATEGORY:  # those that the node lacks go with the gaps
        bits = tree.subsets[left // 2]
        for i in range(len(bits)):
            bits[i] = 255 * node["missing_left"]
        for i in range(size):
            code = table.floats[test["first"], rows[i]]
            if code == code:
                byte, bit = int(code) >> 3, int(code) & 7
                bits[byte] = bits[byte] & ~(1 << bit) | scratch.keys[i] << bit

    _partition(rows, n_left, tree.moves[start:], scratch)
    for side in range(2):
        summarise(
            targets, tree, left + side, start + n_left * side, size - n_left if side else n_left
        )
        tree.summaries[left + side]["depth"] = summary["depth"] + 1
        tree.open[left + side] = may_split(limits, tree.summaries[left + side])


@inline
def split_list(tree: Tree, column: int, left: int, scratch: Scratch) -> None:
    """Part a column's sorted list like the rows of two new nodes; stability keeps it sorted."""
    if not (tree.open[left] or tree.open[left + 1]):
        return
    start, n_left = tree.summaries[left]["start"], tree.summaries[left]["size"]
    size, kept, spare = n_left + tree.summaries[left + 1]["size"], 0, scratch.entries
    entries, moves = tree.lists[column][start:], tree.moves[start:]
    in_vectors = size & -8 if VECTOR == 8 else 0
    for i in range(0, in_vectors, 8):  # the loop below, eight at a time
        block = load(entries, i, 8)
        places = block & splat(PLACE_MASK, 8)
        words = gather(moves, places >> splat(5, 8))
        bits = words << splat(63, 8) - (places & splat(31, 8))
        lefts, go_right = (
            (words >> splat(32, 8)) + count_ones(bits),
            at_most(bits, splat(2**63 - 1, 8)),
        )
        store(entries, kept, compress(block - places + lefts - splat(1, 8), ~go_right))
        store(spare, i - kept, compress(block - lefts, go_right))
        kept += 8 - count_ones(go_right)
    for i in range(in_vectors, size):  # writes both sides, and keeps one, to avoid a branch
        entry = entries[unsigned(i)]
        place = entry & PLACE_MASK
        word = moves[unsigned(place >> 5)]
        up_to_row = word << 63 - (place & 31)  # whose own bit becomes the sign
        n_lefts = (word >> 32) + count_ones(up_to_row)
        entries[unsigned(kept)] = entry - place + n_lefts - 1
        spare[unsigned(i - kept)] = entry - n_lefts
        kept += up_to_row < 0
    for i in range(size - n_left if tree.open[left + 1] else 0):
        entries[unsigned(n_left + i)] = spare[i]
