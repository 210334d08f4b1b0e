"""Finds one candidate's best split of a node, by the cheapest method that is exact for it.

Each method records that split in the search, if it costs less than `search["to_beat"]`.
"""

from typing import Any

import numpy as np

from ..runtime.atomics import STOP, peek
from ..runtime.bundle import Int64s
from ..runtime.jit import helper, inline, part
from ..runtime.scalars import int64, lowest_one
from ..runtime.simd import equal, load, splat
from ..splits.kinds import CATEGORY, COLUMN
from ..splits.records import SUBSET, THRESHOLD, TRUTH
from .bytes.comparisons import evaluate_bytes
from .bytes.keys import find_missing, read_keys
from .categories import average_categories, trust_in_categories
from .comparisons import evaluate_truths
from .monotone import is_constrained, order_for
from .numbers import CONSTANT, KEYED, fetch, list_missing, numbers_to_keys, read_candidate
from .records import (
    BIN,
    BYTE,
    INDEX_MASK,
    MISSING_RANK,
    NO_KEYS,
    NOT_DEFERRING,
    NOWHERE,
    TOP,
    Fit,
    Scratch,
    Search,
    Summary,
    has_ranks,
    is_by_row,
    rank_of,
    record_split,
    span_of,
)
from .screening import FOUND_WITH_MISSING_LEFT, NARROWED, RULED_OUT, screen
from .sorting import ALL_KEYS, sort_entries
from .sweep import NO_CUT, sweep

BY_RANDOM_CUT, BY_LIST, BY_NUMBERS, BY_COMPARISON, BY_KEYS, IN_BATCH = range(6)

_FEW_ROWS = 12  # fewer floats than this are sorted faster than they are screened


@inline
def method_for(fit: Fit, candidate: int) -> int:
    """How a candidate is evaluated."""
    cut = fit.table.candidates[candidate]["cut"]
    if fit.limits.random_cuts and cut == THRESHOLD:
        is_column = fit.table.candidates[candidate]["kind"] == COLUMN
        is_free = not is_constrained(fit, candidate)
        return IN_BATCH if is_column and is_free and is_by_row(fit.table) else BY_RANDOM_CUT
    if fit.tree.list_of[candidate] != NOWHERE:
        return BY_LIST
    if fit.table.key_forms[candidate] == NO_KEYS:
        return BY_NUMBERS
    if has_ranks(fit.table, candidate):
        return IN_BATCH
    return BY_COMPARISON if cut == TRUTH else BY_KEYS


@inline
def _number_at(fit: Fit, node: Any, candidate: int, index: int, scratch: Scratch) -> float:
    """What a candidate reads from one of the node's rows."""
    row = fit.tree.rows[span_of(node)][index : index + 1]
    read_candidate(fit.table, fit.table.candidates[candidate], row, scratch.spare_numbers)
    return scratch.spare_numbers[0]


@part
def evaluate_sorted(
    fit: Fit, node: Summary, search: Search, candidate: int, entries: Int64s, scratch: Scratch
) -> bool:
    """Sweep the candidate's own list, or what `sort_entries` wrote. Returns whether a cut won."""
    order = order_for(fit, search, candidate)
    cost, cut, missing_left = sweep(fit, node, entries, search["to_beat"], order, scratch)
    if cut == NO_CUT:
        return False
    if rank_of(entries[cut + 1]) == MISSING_RANK:  # only the missing values go right
        below = np.inf
    elif fit.tree.list_of[candidate] != NOWHERE:
        below = float(rank_of(entries[cut]))
        for entry in entries[cut : cut + 2]:  # whose values the threshold will need
            fetch(fit.table, candidate, fit.tree.rows[node["start"] + (entry & INDEX_MASK) :][:1])
    else:
        below = scratch.numbers[cut]
    record_split(search, candidate, cost, below, missing_left)
    search["to_beat"] = cost - node["tolerance"]
    return True


@inline
def sort_and_evaluate(
    fit: Fit, node: Any, search: Any, candidate: int, key_range: tuple[int, int], scratch: Scratch
) -> bool:
    """Evaluate the cuts of `scratch.numbers` within a range of keys. Returns whether one won."""
    entries = scratch.entries[: node["size"]]
    sort_entries(entries, key_range, scratch)
    return evaluate_sorted(fit, node, search, candidate, entries, scratch)


@inline
def evaluate_list(fit: Fit, node: Any, search: Any, candidate: int, scratch: Scratch) -> None:
    """For a candidate that has a sorted list."""
    entries = fit.tree.lists[fit.tree.list_of[candidate]][span_of(node)]
    if rank_of(entries[0]) != rank_of(entries[-1]):
        evaluate_sorted(fit, node, search, candidate, entries, scratch)


@part
def evaluate_subsets(
    fit: Fit, node: Summary, search: Search, candidate: int, scratch: Scratch
) -> None:
    """Sweep the categories in each order that may hold the best subset."""
    test = fit.table.candidates[candidate]
    n_orders = node["n_classes"] if node["n_classes"] > 2 else fit.targets.columns.shape[1]
    for order in range(n_orders):
        label = int64(scratch.classes[order]) if fit.targets.criterion.has_classes else order
        if peek(fit.halt, 0) >= STOP:
            return
        read_candidate(fit.table, test, fit.tree.rows[span_of(node)], scratch.numbers)
        trust = 1.0
        if fit.limits.copies and test["kind"] == CATEGORY:
            trust = trust_in_categories(fit, node, test["first"], label, scratch)
        average_categories(fit, node, label, scratch)
        to_beat = search["to_beat"]
        if trust < 1:
            search["to_beat"] = node["cost"] - (node["cost"] - to_beat) / trust
        if not sort_and_evaluate(fit, node, search, candidate, ALL_KEYS, scratch):
            search["to_beat"] = to_beat
            continue
        search["ordering"] = label
        if trust < 1:
            search["cost"] = node["cost"] - (node["cost"] - search["cost"]) * trust
            search["to_beat"] = search["cost"] - node["tolerance"]


@inline
def _evaluate_truths(
    fit: Fit, node: Any, search: Any, candidate: int, has_missing: bool, scratch: Scratch
) -> None:
    for missing_left in (False, True):
        if missing_left and not has_missing:
            break
        cost = evaluate_truths(fit, node, missing_left, order_for(fit, search, candidate), scratch)
        if cost < search["to_beat"]:
            record_split(search, candidate, cost, 0.0, missing_left)
            search["to_beat"] = cost - node["tolerance"]


@part
def evaluate_numbers(
    fit: Fit, node: Summary, search: Search, candidate: int, scratch: Scratch
) -> None:
    """The method that suits any candidate."""
    test = fit.table.candidates[candidate]
    read_candidate(fit.table, test, fit.tree.rows[span_of(node)], scratch.numbers)
    outcome, high, has_missing = numbers_to_keys(node["size"], scratch)
    if outcome == CONSTANT:
        return
    if test["cut"] == SUBSET:
        evaluate_subsets(fit, node, search, candidate, scratch)
    elif test["cut"] == TRUTH:
        _evaluate_truths(fit, node, search, candidate, has_missing, scratch)
    elif outcome == KEYED and node["size"] >= _FEW_ROWS and not is_constrained(fit, candidate):
        n_missing = list_missing(node["size"], scratch) if has_missing else 0
        outcome, low, high = screen(fit, node, search, (0, high), False, n_missing, scratch)
        if outcome == NARROWED:
            sort_and_evaluate(fit, node, search, candidate, (low, high), scratch)
    else:
        sort_and_evaluate(fit, node, search, candidate, ALL_KEYS, scratch)


@helper
def _number_of_key(fit: Fit, node: Any, candidate: int, key: int, scratch: Scratch) -> float:
    """The highest number with a key that some row has."""
    table = fit.table
    if table.key_forms[candidate] == BYTE:
        return table.levels[table.levels_of[table.candidates[candidate]["first"]], key]
    start = 0
    while not equal(load(scratch.keys, start, 64), splat(np.uint16(key), 64)):
        start += 64
    matches = equal(load(scratch.keys, start, 64), splat(np.uint16(key), 64))
    return _number_at(fit, node, candidate, start + int64(lowest_one(matches)), scratch)


@inline
def evaluate_keys(
    fit: Fit, node: Summary, search: Search, candidate: int, scratch: Scratch
) -> None:
    """For a threshold on bytes, which mostly settle it with no number read, or on rough bins."""
    table = fit.table
    test = table.candidates[candidate]
    form = table.key_forms[candidate]
    rows = fit.tree.rows[span_of(node)]
    low, high = read_keys(table, test, form, rows, scratch)
    n_missing = 0
    if high == TOP and len(table.missing) and (form == BYTE or form == BIN):
        n_missing = find_missing(table, test["first"], rows, scratch)
    if form == BIN:  # the lowest bin may hold a cut too
        low -= 1
    if low == high and not n_missing:
        return
    outcome, low, high = screen(fit, node, search, (low, high), form != BIN, n_missing, scratch)
    if outcome == RULED_OUT:
        return
    if outcome != NARROWED:
        below = _number_of_key(fit, node, candidate, low, scratch)
        record_split(
            search, candidate, search["to_beat"], below, outcome == FOUND_WITH_MISSING_LEFT
        )
    elif search["n_deferred"] != NOT_DEFERRING:  # a later candidate may spare it the sort
        scratch.deferred[search["n_deferred"]] = candidate
        search["n_deferred"] += 1
        search["bound"] = min(search["bound"], search["to_beat"] + 2 * node["tolerance"])
    elif form == BIN:
        read_candidate(table, test, rows, scratch.numbers)
        sort_and_evaluate(fit, node, search, candidate, (low, high), scratch)
    else:
        for i in range(len(rows)):  # keys sort as the numbers do
            scratch.numbers[i] = scratch.keys[i]
        for index in scratch.missing_indices[:n_missing]:
            scratch.numbers[index] = np.nan
        has_won = sort_and_evaluate(fit, node, search, candidate, (low, high), scratch)
        if has_won and search["below"] < np.inf:
            search["below"] = _number_of_key(fit, node, candidate, int(search["below"]), scratch)


@inline
def evaluate_comparison(
    fit: Fit, node: Summary, search: Search, candidate: int, scratch: Scratch
) -> None:
    """For a comparison of bytes."""
    criterion = fit.targets.criterion
    test = fit.table.candidates[candidate]
    if fit.targets.unit and criterion.has_classes and criterion.has_sums:
        cost = evaluate_bytes(fit, node, test, scratch)
    else:
        low, high = read_keys(
            fit.table, test, fit.table.key_forms[candidate], fit.tree.rows[span_of(node)], scratch
        )
        if not low <= 255 < high:  # a key is the difference plus 255
            return
        for i in range(node["size"]):
            scratch.numbers[i] = scratch.keys[i] > 255
        cost = evaluate_truths(fit, node, False, order_for(fit, search, candidate), scratch)
    if cost < search["to_beat"]:
        record_split(search, candidate, cost, 0.0, False)
