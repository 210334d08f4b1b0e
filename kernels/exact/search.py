"""Finds a node's best split: walks its candidates, or draws some, and keeps the best."""

from typing import Any

import numpy as np

from ..runtime.bundle import Array, Int32s
from ..runtime.chance import random_below
from ..runtime.jit import helper, inline, only_if, part
from ..runtime.scalars import int64, unsigned
from .batches import is_full, read_numbers, read_ranks, start_of
from .evaluation import (
    BY_COMPARISON,
    BY_KEYS,
    BY_LIST,
    BY_NUMBERS,
    IN_BATCH,
    evaluate_comparison,
    evaluate_keys,
    evaluate_list,
    evaluate_numbers,
    method_for,
)
from .numbers import extremes, fetch, read_candidate
from .oblique.sums import FEWEST_ROWS, evaluate_sums
from .random_cuts import evaluate_random_cut, try_random_cut
from .ranks.cuts import best_split, bound_splits
from .records import (
    NO_SPLIT,
    NOT_DEFERRING,
    NOWHERE,
    Fit,
    Scratch,
    Search,
    Summary,
    record_split,
    span_of,
)
from .summary import highest_cost
from .sweep import NO_CUT

_BOUNDED_ROWS = 256  # with fewer, a second histogram costs more than the sorts that it spares
_DEFERRING_ROWS = 48  # fewer are sorted faster than they are screened again


@inline
def _set_bar(fit: Fit, node: Any, search: Any, candidate: int) -> None:
    """Write what a candidate must beat. A tie goes to the earlier candidate or, with random cuts,
    the first drawn."""
    if search["candidate"] == NO_SPLIT:
        search["to_beat"] = highest_cost(fit.limits, node)
    elif candidate < search["candidate"] and not fit.limits.random_cuts:
        search["to_beat"] = search["cost"] + node["tolerance"]
    else:
        search["to_beat"] = search["cost"] - node["tolerance"]
    search["to_beat"] = min(search["to_beat"], search["bound"])


@inline
def _seed_of(fit: Fit, node: Any) -> int:
    """A node's draws follow from its rows' range, which no thread's timing can change."""
    return fit.limits.seed + (node["start"] << 31 | node["size"]) * 0x2545F4914F6CDD1D


@inline
def _is_part_of_date(fit: Fit, candidate: int) -> bool:
    return len(fit.table.cycles.seconds) > 0 and fit.table.cycles.seconds[candidate] > 0


@part
def _recurs(fit: Fit, node: Summary, candidate: int, scratch: Scratch) -> bool:
    """Whether the node's dates span more than one cycle of a part of a date."""
    table = fit.table
    date = table.candidates[table.cycles.date_of[candidate]]
    read_candidate(table, date, fit.tree.rows[span_of(node)], scratch.numbers)
    first, last = extremes(scratch.numbers, node["size"])
    return last - first > table.cycles.seconds[candidate]


@inline
def _may_win(fit: Fit, node: Any, search: Any, candidate: int, scratch: Scratch) -> bool:
    """Whether a candidate is to be evaluated. If so, the search says what it must beat."""
    if node["has_histogram"] and fit.tree.served[candidate]:
        return False
    if _is_part_of_date(fit, candidate) and not _recurs(fit, node, candidate, scratch):
        return False
    _set_bar(fit, node, search, candidate)
    return search["to_beat"] > 0  # nothing beats a perfect split


# A candidate of bytes can cost less than the call of a part, so these two take a whole run of them.
# Each returns the first candidate that is for another method.


@part
def run_of_keys(
    fit: Fit, node: Summary, search: Search, begin: int, end: int, scratch: Scratch
) -> int:
    for candidate in range(begin, end):
        if method_for(fit, candidate) != BY_KEYS:
            return candidate
        if _may_win(fit, node, search, candidate, scratch):
            evaluate_keys(fit, node, search, candidate, scratch)
    return end


@part
def run_of_comparisons(
    fit: Fit, node: Summary, search: Search, begin: int, end: int, scratch: Scratch
) -> int:
    for candidate in range(begin, end):
        if method_for(fit, candidate) != BY_COMPARISON:
            return candidate
        if _may_win(fit, node, search, candidate, scratch):
            evaluate_comparison(fit, node, search, candidate, scratch)
    return end


@inline
def _bound_batch(fit: Fit, node: Any, search: Any, n_members: int, scratch: Scratch) -> None:
    """Write a lower bound for each member, and lower the search's upper bound."""
    margin = 4 * node["tolerance"]
    for member in range(n_members):
        _set_bar(fit, node, search, 0)
        ranks = scratch.batch_ranks[start_of(member, node["size"]) :]
        lower, upper = bound_splits(fit, node, ranks, search["to_beat"] + margin, scratch)
        scratch.lower_bounds[member] = lower - node["tolerance"]
        search["bound"] = min(search["bound"], upper + margin)


@only_if("has_sums")
@part
def evaluate_ranked(
    fit: Fit, node: Summary, search: Search, batch: Int32s, scratch: Scratch
) -> None:
    """In a large node, the histograms of all the members come before the sort of any."""
    rows = fit.tree.rows[span_of(node)]
    read_ranks(fit.table, batch, rows, scratch)
    is_bounded = len(rows) > _BOUNDED_ROWS and len(batch) > 1
    if is_bounded:
        _bound_batch(fit, node, search, len(batch), scratch)
    for member in range(len(batch)):
        _set_bar(fit, node, search, batch[member])
        if search["to_beat"] > (max(scratch.lower_bounds[member], 0.0) if is_bounded else 0.0):
            ranks = scratch.batch_ranks[start_of(member, len(rows)) :]
            cost, rank, missing_left = best_split(fit, node, ranks, search["to_beat"], scratch)
            if rank != NO_CUT:
                record_split(search, batch[member], cost, rank, missing_left)
                search["member"] = member


@only_if("has_sums")
@part
def evaluate_random_cuts(
    fit: Fit, node: Summary, search: Search, batch: Int32s, scratch: Scratch
) -> None:
    read_numbers(fit.table, batch, fit.tree.rows[span_of(node)], scratch)
    for member in range(len(batch)):
        candidate = int64(batch[member])
        _set_bar(fit, node, search, candidate)
        if search["to_beat"] > 0:
            numbers = scratch.batch_numbers[start_of(member, node["size"]) :]
            seed = _seed_of(fit, node) - candidate
            if try_random_cut(fit, node, search, candidate, numbers, seed, scratch):
                search["member"] = member


@inline
def _finish_batch(fit: Fit, node: Any, search: Any, scratch: Scratch) -> None:
    """Evaluate the columns that wait in `scratch.batch`."""
    batch = scratch.batch[: search["n_batched"]]
    if not len(batch):
        return
    search["n_batched"] = 0
    search["member"] = NOWHERE
    if fit.limits.random_cuts:
        evaluate_random_cuts(fit, node, search, batch, scratch)
    else:
        evaluate_ranked(fit, node, search, batch, scratch)


@inline
def _add_to_batch(fit: Fit, node: Any, search: Any, candidate: int, scratch: Scratch) -> None:
    scratch.batch[unsigned(search["n_batched"])] = candidate
    search["n_batched"] += 1
    if is_full(search["n_batched"], node["size"], scratch):
        _finish_batch(fit, node, search, scratch)


@inline
def _evaluate_one(
    fit: Fit, node: Any, search: Any, candidate: int, method: int, scratch: Scratch
) -> None:
    if method == BY_LIST:
        evaluate_list(fit, node, search, candidate, scratch)
    elif method == BY_NUMBERS:
        evaluate_numbers(fit, node, search, candidate, scratch)
    else:
        evaluate_random_cut(fit, node, search, candidate, _seed_of(fit, node) - candidate, scratch)


@inline
def _is_settled(node: Any, search: Any, candidate: int) -> bool:
    """Whether an earlier candidate has a perfect split, as the first does for any two rows."""
    is_earlier = NO_SPLIT < search["candidate"] <= candidate
    return is_earlier and search["cost"] <= node["tolerance"]


@helper
def _evaluate_run(fit: Fit, node: Any, search: Any, begin: int, end: int, scratch: Scratch) -> None:
    """Evaluate the candidates from `begin` to `end`."""
    candidate = begin
    while candidate < end:
        method = method_for(fit, candidate)
        if method == IN_BATCH:
            _add_to_batch(fit, node, search, candidate, scratch)
            candidate += 1
        elif method == BY_KEYS:
            candidate = run_of_keys(fit, node, search, candidate, end, scratch)
        elif method == BY_COMPARISON:
            candidate = run_of_comparisons(fit, node, search, candidate, end, scratch)
        else:
            if _may_win(fit, node, search, candidate, scratch):
                _evaluate_one(fit, node, search, candidate, method, scratch)
            elif _is_settled(node, search, candidate):
                return
            candidate += 1


@inline
def _draw(pool: Array, state: int, number: int, scratch: Scratch) -> tuple[int, int]:
    """A candidate that this node has not drawn yet, and the generator's new state."""
    while True:
        state += 1
        candidate = pool[random_below(state, len(pool))]
        if scratch.drawn_at[candidate] != number:
            scratch.drawn_at[candidate] = number
            return candidate, state


@part
def evaluate_drawn(fit: Fit, node: Summary, search: Search, scratch: Scratch) -> None:
    limits = fit.limits
    state = _seed_of(fit, node)
    start = 0
    for number in range(len(limits.draws)):
        pool = limits.pools[start : start + limits.draws[number, 0]]
        quota = limits.draws[number, 1]
        start += len(pool)
        for n_drawn in range(len(pool)):
            # Like scikit-learn, draw on past the quota for as long as nothing splits the node.
            if n_drawn >= quota:
                _finish_batch(fit, node, search, scratch)
                if search["candidate"] != NO_SPLIT:
                    break
            candidate, state = _draw(pool, state, search["node"], scratch)
            upcoming = pool[random_below(state + 1, len(pool))]
            fetch(fit.table, upcoming, fit.tree.rows[span_of(node)])
            _evaluate_run(fit, node, search, candidate, candidate + 1, scratch)
            if _is_part_of_date(fit, candidate):  # which must not win for want of the date itself
                date = fit.table.cycles.date_of[candidate]
                _evaluate_run(fit, node, search, date, date + 1, scratch)


@inline
def _evaluate_all(fit: Fit, node: Any, search: Any, scratch: Scratch) -> None:
    """Candidates that need a sort go last, when the bound may be low enough to rule them out."""
    if node["size"] >= _DEFERRING_ROWS:
        search["n_deferred"] = 0
    _evaluate_run(fit, node, search, search["begin"], search["end"], scratch)
    deferred = scratch.deferred[: max(search["n_deferred"], 0)]
    search["n_deferred"] = NOT_DEFERRING
    for candidate in deferred:
        _evaluate_run(fit, node, search, int64(candidate), int64(candidate) + 1, scratch)


@inline
def find_split(fit: Fit, search: Any, scratch: Scratch) -> None:
    """Write the best split of a search's node into it. The node is laid out in the scratch."""
    node = fit.tree.summaries[search["node"]]
    search["bound"] = np.inf
    search["n_deferred"] = NOT_DEFERRING
    search["n_batched"] = 0
    search["member"] = NOWHERE
    if len(fit.limits.draws):
        evaluate_drawn(fit, node, search, scratch)
    else:
        _evaluate_all(fit, node, search, scratch)
    _finish_batch(fit, node, search, scratch)
    is_last_share = search["end"] == len(fit.table.candidates)
    if fit.table.standard.most_terms and is_last_share and node["size"] >= FEWEST_ROWS:
        _set_bar(fit, node, search, len(fit.table.candidates))
        # A sum wins a tie. Its margin is wider than a lone column's that fits a few rows by luck.
        search["to_beat"] += 2 * node["tolerance"]
        if search["to_beat"] > 0:
            evaluate_sums(fit, node, search, _seed_of(fit, node), scratch)
