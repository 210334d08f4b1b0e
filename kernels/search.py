"""Finds each open node's best split: walks the candidates, and picks a method for each."""

from typing import Any

from .categories import average_categories
from .chance import random_below
from .features import MAX_KEY, fetch, key_value, read_keys, read_values, values_to_keys
from .histogram import weigh_keys
from .impurity import ceiling
from .jit import inline
from .pairs import compare_bytes, compare_values
from .records import (
    CATEGORY,
    COMPARISON,
    MISSING_RANK,
    PLACE_MASK,
    Array,
    Limits,
    Scratch,
    Table,
    Targets,
    Tree,
)
from .simd import int64
from .sorting import sort_entries
from .sweep import best_cut
from .tiles import locate

_FEW_ROWS = 12  # fewer floats than this are sorted faster than they are screened


@inline
def _record(task: Any, candidate: int, cost: float, below: float, missing_left: bool) -> None:
    task["candidate"], task["cost"] = candidate, cost
    task["below"], task["missing_left"] = below, missing_left


@inline
def _screen(
    targets: Targets,
    node: Any,
    n_channels: int,
    low: int,
    high: int,
    gaps: bool,
    exact: bool,
    limits: Limits,
    bar: float,
    scratch: Scratch,
) -> tuple[float, int, int]:
    """As `weigh_keys`. Gaps start at the lowest key, on the left; then they take the highest."""
    first, last = MAX_KEY, 0
    for attempt in range(1 + gaps):
        for i in range(node["size"] * attempt):
            scratch.keys[i] = (
                scratch.keys[i] if scratch.values[i] == scratch.values[i] else high + 1
            )
        bar, start, end = weigh_keys(
            targets, node, n_channels, low, high + attempt, exact, limits, bar, scratch
        )
        if start <= end:
            first, last = min(first, start), max(last, end)
    return bar, first, last


@inline
def _sweep(
    table: Table,
    lists: Array,
    targets: Targets,
    node: Any,
    rows: Array,
    n_channels: int,
    candidate: int,
    low: int,
    high: int,
    limits: Limits,
    bar: float,
    task: Any,
    scratch: Scratch,
) -> None:
    """As `_weigh`, from the candidate's sorted list, or by sorting the keys `low` to `high`."""
    test, start, size = table.candidates[candidate], node["start"], len(rows)
    kind, presorted = test["kind"], candidate < len(lists)
    for ordering in range(n_channels if kind == CATEGORY and n_channels > 2 else 1):
        label = int64(scratch.classes[ordering])
        if kind == CATEGORY:
            read_values(table, test, rows, scratch.values)
            average_categories(targets, label, rows, scratch)
        if presorted:
            entries = lists[candidate][start : start + size]
            if entries[0] >> 32 == entries[size - 1] >> 32 or entries[0] >> 32 == MISSING_RANK:
                return
        else:
            entries = scratch.entries[:size]
            sort_entries(entries, low, high, scratch)
        cost, cut, missing_left = best_cut(targets, node, entries, limits, bar, n_channels, scratch)
        if cut >= 0:
            if presorted:
                place = entries[cut] & PLACE_MASK
                read_values(table, test, rows[place : place + 1], scratch.values[cut:])
            below = scratch.values[cut]
            _record(task, candidate, cost, below, missing_left)
            task["ordering"], bar = label, cost - node["tolerance"]


@inline
def _weigh(
    table: Table,
    lists: Array,
    targets: Targets,
    node: Any,
    rows: Array,
    n_channels: int,
    candidate: int,
    limits: Limits,
    bar: float,
    task: Any,
    scratch: Scratch,
) -> None:
    """Record the candidate's best split in `task`, if it costs less than `bar`."""
    test, size = table.candidates[candidate], len(rows)
    kind, has_bytes = test["kind"], len(table.floats) == 0
    presorted = candidate < len(lists)

    if kind == COMPARISON and has_bytes and targets.unit and targets.n_classes:
        first = locate(table, test["first"], rows, 0, scratch)
        second = locate(table, test["second"], rows, 1, scratch)
        cost = compare_bytes(targets, n_channels, first, second, size, limits, scratch)
        if cost < bar:
            _record(task, candidate, cost, 0.0, False)
        return

    low = high = 0  # the keys between which the best cut may lie; or all
    if not presorted:
        gaps = False
        if has_bytes:
            low, high = read_keys(table, test, rows, scratch)
        else:
            read_values(table, test, rows, scratch.values)
            high, gaps = values_to_keys(size, scratch)
        if low == high:
            return
        if (
            high < 0
            or kind == CATEGORY
            or kind == COMPARISON
            or (size < _FEW_ROWS and not has_bytes)
        ):
            low = high = 0
        else:
            bar, low, high = _screen(
                targets, node, n_channels, low, high, gaps, has_bytes, limits, bar, scratch
            )
            if low == high:
                _record(task, candidate, bar, key_value(table, test, low), False)
            if low >= high:
                return
        if has_bytes:
            for i in range(size):
                scratch.values[i] = key_value(table, test, int64(scratch.keys[i]))
        if kind == COMPARISON:
            for attempt in range(1 + gaps):
                cost = compare_values(targets, node, n_channels, limits, attempt == 1, scratch)
                if cost < bar:
                    _record(task, candidate, cost, 0.0, attempt == 1)
                    bar = cost - node["tolerance"]
            return

    _sweep(
        table,
        lists,
        targets,
        node,
        rows,
        n_channels,
        candidate,
        low,
        high,
        limits,
        bar,
        task,
        scratch,
    )


@inline
def search(
    table: Table,
    targets: Targets,
    limits: Limits,
    tree: Tree,
    n_channels: int,
    task: Any,
    scratch: Scratch,
) -> None:
    """Write a task's best split into it. `open_node` has laid the node out."""
    node, sampled = tree.summaries[task["node"]], len(limits.draws) > 0
    rows, tolerance = tree.rows[node["start"] : node["start"] + node["size"]], node["tolerance"]
    # A node's draws follow from its rows' range, which no thread's timing can change.
    state, pool_start = limits.seed + (node["start"] << 31 | node["size"]) * 0x2545F4914F6CDD1D, 0
    for pool in range(len(limits.draws) if sampled else 1):
        n_candidates = n_wanted = task["end"] - task["begin"]
        if sampled:
            n_candidates, n_wanted = limits.draws[pool, 0], limits.draws[pool, 1]
        for step in range(n_candidates):
            # Like scikit-learn, draw on past the quota for as long as nothing splits the node.
            if step >= n_wanted and (task["candidate"] >= 0 or n_wanted == 0):
                break
            candidate = task["begin"] + step
            while sampled:
                state += 1
                candidate = limits.pools[pool_start + random_below(state, n_candidates)]
                if scratch.drawn_at[candidate] != task["node"]:
                    scratch.drawn_at[candidate] = task["node"]
                    break
            if sampled:  # the next draw's values can be on their way meanwhile
                upcoming = limits.pools[pool_start + random_below(state + 1, n_candidates)]
                fetch(table, table.candidates[upcoming], rows)
            if task["candidate"] < 0:
                bar = ceiling(limits, node)
            else:  # a tie goes to the earlier candidate
                bar = task["cost"] + (tolerance if candidate < task["candidate"] else -tolerance)
            if bar > 0:
                _weigh(
                    table,
                    tree.lists,
                    targets,
                    node,
                    rows,
                    n_channels,
                    candidate,
                    limits,
                    bar,
                    task,
                    scratch,
                )
            elif not sampled:  # nothing beats a perfect split
                break
        pool_start += n_candidates
