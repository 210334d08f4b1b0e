"""Finds each open node's best split: walks the candidates, and picks a method for each."""

from typing import Any

from .categories import average_categories
from .chance import random_below
from .features import key_value, read_keys, read_values, values_to_keys
from .frontier import next_task
from .histogram import open_node, weigh_keys
from .jit import inline, kernel
from .pairs import compare_bytes, compare_values
from .records import (
    CATEGORY,
    COLUMN,
    COMPARISON,
    MISSING_RANK,
    PLACE_MASK,
    Array,
    Limits,
    Scratch,
    Table,
    Targets,
)
from .simd import int64
from .sorting import sort_entries
from .sweep import best_cut
from .tiles import forget_strips, locate


@inline
def _record(task: Any, candidate: int, cost: float, below: float, missing_left: bool) -> None:
    task["candidate"], task["cost"] = candidate, cost
    task["below"], task["missing_left"] = below, missing_left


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
    test, start, size = table.candidates[candidate], node["start"], len(rows)
    kind, has_bytes = test["kind"], len(table.floats) == 0
    presorted = kind == COLUMN and len(lists) > 0

    if kind == COMPARISON and has_bytes and targets.unit and targets.n_classes:
        first = locate(table, test["first"], rows, 0, scratch)
        second = locate(table, test["second"], rows, 1, scratch)
        cost = compare_bytes(targets, n_channels, first, second, size, limits, scratch)
        if cost < bar:
            _record(task, candidate, cost, 0.0, False)
        return

    if not presorted:
        low = 0
        if has_bytes:
            low, high = read_keys(table, test, rows, scratch)
        else:
            read_values(table, test, rows, scratch.values)
            high = values_to_keys(size, scratch)
        if low == high:
            return
        if high > 0 and kind != CATEGORY and kind != COMPARISON:
            settled, cost, key = weigh_keys(
                targets, node, n_channels, low, high, has_bytes, limits, bar, scratch
            )
            if key >= 0:
                _record(task, candidate, cost, key_value(table, test, key), False)
            if settled:
                return
        if has_bytes:
            for i in range(size):
                scratch.values[i] = key_value(table, test, int64(scratch.keys[i]))
        if kind == COMPARISON:
            for attempt in range(2 if high < 0 else 1):
                cost = compare_values(targets, node, n_channels, limits, attempt == 1, scratch)
                if cost < bar:
                    _record(task, candidate, cost, 0.0, attempt == 1)
                    bar = cost - node["tolerance"]
            return

    for ordering in range(n_channels if kind == CATEGORY and n_channels > 2 else 1):
        label = int64(scratch.classes[ordering])
        if kind == CATEGORY:
            read_values(table, test, rows, scratch.values)
            average_categories(targets, label, rows, scratch)
        if presorted:
            entries = lists[test["first"]][start : start + size]
            if entries[0] >> 32 == entries[size - 1] >> 32 or entries[0] >> 32 == MISSING_RANK:
                return
        else:
            entries = scratch.entries[:size]
            sort_entries(entries, scratch)
        cost, cut, missing_left = best_cut(targets, node, entries, limits, bar, n_channels, scratch)
        if cut >= 0:
            row = rows[entries[cut] & PLACE_MASK]
            below = table.floats[test["first"], row] if presorted else scratch.values[cut]
            _record(task, candidate, cost, below, missing_left)
            task["ordering"], bar = label, cost - node["tolerance"]


@kernel
def search(
    counter: Array,
    scratch: Scratch,
    table: Table,
    lists: Array,
    targets: Targets,
    limits: Limits,
    all_rows: Array,
    summaries: Array,
    tasks: Array,
) -> None:
    """Claim tasks until none is left, and write the best split of each into it."""
    sampled = len(limits.draws) > 0
    claimed = opened = -1
    n_channels = 0
    while True:
        claimed = next_task(counter, claimed, len(tasks))
        if claimed >= len(tasks):
            return
        task = tasks[claimed]
        node = summaries[task["node"]]
        rows, tolerance = all_rows[node["start"] : node["start"] + node["size"]], node["tolerance"]
        if task["node"] != opened:
            opened, n_channels = task["node"], open_node(targets, node, rows, scratch)
            forget_strips(scratch)
        margin = tolerance if limits.split_at_zero_gain else -tolerance
        ceiling = node["cost"] - limits.min_gain + margin
        state, pool_start = limits.seed + (task["node"] << 32), 0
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
                if task["candidate"] < 0:
                    bar = ceiling
                elif candidate < task["candidate"]:
                    bar = task["cost"] + tolerance
                else:
                    bar = task["cost"] - tolerance
                if bar > 0:
                    _weigh(
                        table,
                        lists,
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
