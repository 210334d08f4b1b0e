"""Carries out the chosen splits.

A node is a range of one array of rows, and a stable partition of that range makes its children:
with rows [3 5 6 8 9], of which 5 and 9 go left, the range becomes [5 9 | 3 6 8].
"""

from typing import Any

import numpy as np

from .atomics import claim
from .categories import average_categories
from .features import read_values
from .frontier import next_task
from .impurity import summarise
from .jit import inline, kernel
from .records import CATEGORY, COMPARISON, PLACE_MASK, Array, Scratch, Table, Targets
from .simd import int64, unsigned

_HIDE = np.array([0.0, np.inf])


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
        # Adding an infinity hides the other side's values, where a test would be mispredicted.
        left_value, right_value = value - _HIDE[np.uint8(right)], value + _HIDE[np.uint8(left)]
        low = left_value if left_value > low else low
        high = right_value if right_value < high else high
    n_gaps = len(rows) - n_left - n_right
    node["missing_left"] = missing_left if n_gaps else balance >= 0
    node["threshold"] = midpoint(low, high) if n_right else np.inf
    return n_left + n_gaps * missing_left


@inline
def _partition(rows: Array, n_left: int, moves: Array, scratch: Scratch) -> None:
    """Part the rows by `scratch.keys`, and write the place that each one moves to."""
    left, right = 0, n_left
    for i in range(len(rows)):
        goes_left = int64(scratch.keys[i])
        moves[i] = right + (left - right) * goes_left
        scratch.buckets[moves[i]] = rows[i]
        left, right = left + goes_left, right + 1 - goes_left
    for i in range(len(rows)):
        rows[i] = scratch.buckets[i]


@kernel
def split(
    counter: Array,
    scratch: Scratch,
    table: Table,
    targets: Targets,
    all_rows: Array,
    moves: Array,
    tasks: Array,
    first_child: int,
    nodes: Array,
    summaries: Array,
    values: Array,
    subsets: Array,
) -> None:
    """For each claimed task: write the node's test, part its rows, and summarise its children.

    Task t's children are nodes `first_child + 2 * t` and the next. If its test is on categories,
    `subsets[t]` gets a bit for each one that goes left.
    """
    claimed = -1
    while True:
        claimed = next_task(counter, claimed, len(tasks))
        if claimed >= len(tasks):
            return
        task = tasks[claimed]
        node, test = nodes[task["node"]], table.candidates[task["candidate"]]
        start = summaries[task["node"]]["start"]
        rows = all_rows[start : start + summaries[task["node"]]["size"]]
        read_values(table, test, rows, scratch.values)
        if test["kind"] == CATEGORY:
            average_categories(targets, task["ordering"], rows, scratch)
        n_left = _decide(targets, task, rows, node, scratch)
        node["kind"], node["first"], node["second"] = test["kind"], test["first"], test["second"]
        node["left"] = first_child + 2 * claimed

        if test["kind"] == COMPARISON or test["kind"] == CATEGORY:
            node["threshold"] = 0.0
        if test["kind"] == CATEGORY:  # those that the node lacks go with the gaps
            bits = subsets[claimed]
            for i in range(len(bits)):
                bits[i] = 255 * node["missing_left"]
            for i, row in enumerate(rows):
                code = table.floats[test["first"], row]
                if code == code:
                    byte, bit = int(code) >> 3, int(code) & 7
                    bits[byte] = bits[byte] & ~(1 << bit) | scratch.keys[i] << bit

        _partition(rows, n_left, moves[start:], scratch)
        for side in range(2):
            child, begin = node["left"] + side, n_left * side
            part = rows[begin : len(rows) if side else n_left]
            summarise(targets, part, start + begin, summaries[child], values[child])


@kernel
def split_lists(
    counter: Array, scratch: Scratch, lists: Array, moves: Array, children: Array
) -> None:
    """Part each claimed column's sorted lists like the rows; stability keeps them sorted."""
    while True:
        column = claim(counter)
        if column >= len(lists):
            return
        spare = scratch.entries
        for child in range(0, len(children), 2):
            left, right = children[child], children[child + 1]
            if left["cost"] <= 0 and right["cost"] <= 0:
                continue
            entries, node_moves = lists[column][left["start"] :], moves[left["start"] :]
            n_left, size = left["size"], left["size"] + right["size"]
            kept = 0
            for i in range(size):  # writes both sides, and keeps one, to avoid a branch
                place = int64(node_moves[unsigned(entries[i] & PLACE_MASK)])
                entry = entries[i] & ~PLACE_MASK | place
                entries[unsigned(kept)], spare[unsigned(i - kept)] = entry, entry - n_left
                kept += place < n_left
            for i in range(size - n_left):
                entries[unsigned(n_left + i)] = spare[i]
