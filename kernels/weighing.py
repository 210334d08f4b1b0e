"""Finds one candidate's best split of a node, by the cheapest method that is exact for it."""

from typing import Any

import numpy as np

from .atomics import STOP, peek
from .categories import average_categories
from .features import MAX_KEY, key_value, read_keys, read_values, values_to_keys
from .histogram import weigh_keys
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
    """As `weigh`, from the candidate's sorted list, or by sorting the keys `low` to `high`."""
    test, start, size = table.candidates[candidate], node["start"], len(rows)
    kind, presorted = test["kind"], candidate < len(lists)
    for ordering in range(n_channels if kind == CATEGORY and n_channels > 2 else 1):
        label = int64(scratch.classes[ordering])
        if kind == CATEGORY:
            if peek(scratch.halt, 0) >= STOP:
                return
            read_values(table, test, rows, scratch.values)
            average_categories(targets, node, label, rows, scratch)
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
            if entries[cut + 1] >> 32 == MISSING_RANK:  # the last values may have gone unsorted
                below = np.inf
            _record(task, candidate, cost, below, missing_left)
            task["ordering"], bar = label, cost - node["tolerance"]


@inline
def weigh(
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
