"""The kernel that grows an exact tree, with a function for each stage.

Python runs one stage at a time, on every thread; the threads claim its tasks from a counter.

    PLANT        once: sort the lists, and summarise the root
    SEARCH       for each level of large nodes: evaluate shares of their candidates,
    SPLIT            part each node's rows by its best split,
    PART_LISTS       and part each sorted list to match
    SUBTREES     at last: grow each small node's whole subtree on one thread, in its cache

The stages share one kernel so that what they all call is compiled only once.
"""

from typing import Any

from ..runtime.atomics import STOP, claim_many, claim_tasks, peek
from ..runtime.bundle import Array, Counter
from ..runtime.jit import helper, inline, kernel
from ..runtime.scalars import int64
from .bytes.tiles import forget_strips
from .numbers import read_candidate
from .partition import split, split_list
from .records import NO_SPLIT, Fit, Scratch, Searches, Tree
from .search import find_split
from .sorting import ALL_KEYS, sort_entries
from .summary import lay_out, summarise

PLANT, SEARCH, SPLIT, PART_LISTS, SUBTREES = range(5)

RUN = 16  # numbers of splits that a thread claims at once, so that threads share no cache line
_NEXT, _END = 0, 1  # in `scratch.free_splits`


@inline
def _has_room(tree: Tree, scratch: Scratch) -> bool:
    """Whether this thread holds the number of one more split. It claims more if it has none."""
    free = scratch.free_splits
    if free[_NEXT] == free[_END]:
        free[_NEXT] = claim_many(tree.n_splits, RUN)
        free[_END] = free[_NEXT] + RUN
    return 2 * free[_NEXT] + 2 < len(tree.nodes)


@inline
def _take_children(scratch: Scratch) -> int:
    """The first of two unused nodes. `_has_room` has said that there are some."""
    scratch.free_splits[_NEXT] += 1
    return 2 * scratch.free_splits[_NEXT] - 1


@helper
def _search_node(fit: Fit, search: Any, is_new: bool, scratch: Scratch) -> None:
    """`is_new` says that the scratch holds another node than the search's."""
    if is_new:
        lay_out(fit, fit.tree.summaries[search["node"]], scratch)
        forget_strips(scratch)
    find_split(fit, search, scratch)


@inline
def _plant(counter: Array, fit: Fit, scratch: Scratch) -> None:
    tree = fit.tree
    for task in claim_tasks(counter, len(tree.lists) + 1):
        if task < len(tree.lists):
            read_candidate(
                fit.table, fit.table.candidates[tree.listed[task]], tree.rows, scratch.numbers
            )
            sort_entries(tree.lists[task], ALL_KEYS, scratch)
        else:
            summarise(fit, 0, 0, len(tree.rows), 0)


@inline
def _search(counter: Array, fit: Fit, searches: Array, scratch: Scratch) -> None:
    previous = -1
    for task in claim_tasks(counter, len(searches)):
        node = searches[task]["node"]
        _search_node(fit, searches[task], node != previous, scratch)
        previous = node


@inline
def _split(counter: Array, fit: Fit, winners: Array, scratch: Scratch) -> None:
    for task in claim_tasks(counter, len(winners)):
        if _has_room(fit.tree, scratch):  # the caller has made sure of it
            split(fit, winners[task], _take_children(scratch), scratch)


@inline
def _part_lists(counter: Array, tree: Tree, winners: Array, scratch: Scratch) -> None:
    for which in claim_tasks(counter, len(tree.lists)):
        for winner in winners:
            split_list(tree, which, int64(tree.nodes[winner["node"]]["left"]), scratch)


@inline
def _grow_subtree(fit: Fit, search: Any, max_depth: int, scratch: Scratch) -> bool:
    """Grow from the search's node, depth first. Returns False, and leaves nodes open, if the fit
    is interrupted or the tree needs more room."""
    tree = fit.tree
    waiting = scratch.waiting
    waiting[0] = search["node"]
    n_waiting = 1
    while n_waiting:
        if peek(fit.halt, 0) >= STOP or not _has_room(tree, scratch):
            return False
        n_waiting -= 1
        search["node"] = waiting[n_waiting]
        search["candidate"] = NO_SPLIT
        _search_node(fit, search, True, scratch)
        tree.open[search["node"]] = False
        if search["candidate"] == NO_SPLIT:
            continue
        left = _take_children(scratch)
        split(fit, search, left, scratch)
        for which in range(len(tree.lists)):
            split_list(tree, which, left, scratch)
        # The smaller child goes on top, so that no more than log2(rows) ever wait.
        smaller, larger = left + 1, left
        if tree.summaries[left]["size"] < tree.summaries[left + 1]["size"]:
            smaller, larger = larger, smaller
        for child in (larger, smaller):
            if tree.open[child] and tree.summaries[child]["depth"] < max_depth:
                waiting[n_waiting] = child
                n_waiting += 1
    return True


@inline
def _grow_subtrees(
    counter: Array, fit: Fit, searches: Array, max_depth: int, scratch: Scratch
) -> None:
    for task in claim_tasks(counter, len(searches)):
        if not _grow_subtree(fit, searches[task], max_depth, scratch):
            return


@kernel
def grow(
    counter: Counter, scratch: Scratch, fit: Fit, stage: int, searches: Searches, max_depth: int
) -> None:
    """Claim a stage's tasks until none is left."""
    scratch.free_splits[_NEXT] = scratch.free_splits[_END] = 0
    if stage == PLANT:
        _plant(counter, fit, scratch)
    elif stage == SEARCH:
        _search(counter, fit, searches, scratch)
    elif stage == SPLIT:
        _split(counter, fit, searches, scratch)
    elif stage == PART_LISTS:
        _part_lists(counter, fit.tree, searches, scratch)
    else:
        _grow_subtrees(counter, fit, searches, max_depth, scratch)
