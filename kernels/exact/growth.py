"""The kernels that grow an exact tree, one for each stage.

Python runs one stage at a time, on every thread; the threads claim its tasks from a counter.

    plant           once: sort the lists, and summarise the root
    search_shares   for each level of large nodes: evaluate shares of their candidates,
    split_nodes         part each node's rows by its best split,
    part_lists          and part each sorted list to match
    grow_subtrees   at last: grow each small node's whole subtree on one thread, in its cache
"""

from typing import Any

from ..runtime.atomics import STOP, claim_many, claim_tasks, peek
from ..runtime.bundle import Counter
from ..runtime.jit import inline, kernel, part
from ..runtime.scalars import int64
from .bytes.tiles import forget_strips
from .numbers import read_candidate
from .partition import split, split_list
from .records import NO_SPLIT, NOWHERE, Fit, Scratch, Search, Searches, Tree
from .search import find_split
from .sorting import ALL_KEYS, sort_entries
from .summary import summarise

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


@part
def search_node(fit: Fit, search: Search, is_new: bool, scratch: Scratch) -> None:
    """`is_new` says that the scratch holds another node than the search's."""
    if is_new:
        node = fit.tree.summaries[search["node"]]
        fit.targets.criterion.lay_out(fit, node, scratch)
        forget_strips(scratch)
    find_split(fit, search, scratch)


@kernel
def plant(counter: Counter, scratch: Scratch, fit: Fit) -> None:
    """Each list is a task, and so is the root."""
    tree = fit.tree
    for task in claim_tasks(counter, len(tree.lists) + 1):
        if task < len(tree.lists):
            read_candidate(
                fit.table, fit.table.candidates[tree.listed[task]], tree.rows, scratch.numbers
            )
            sort_entries(tree.lists[task], ALL_KEYS, scratch)
        else:
            summarise(fit, 0, 0, len(tree.rows), 0, scratch)


@kernel
def search_shares(counter: Counter, scratch: Scratch, fit: Fit, searches: Searches) -> None:
    """Write its best split into each search."""
    previous = -1
    for task in claim_tasks(counter, len(searches)):
        node = searches[task]["node"]
        search_node(fit, searches[task], node != previous, scratch)
        previous = node


@kernel
def split_nodes(counter: Counter, scratch: Scratch, fit: Fit, winners: Searches) -> None:
    """Carry out each search's split."""
    scratch.free_splits[_NEXT] = scratch.free_splits[_END] = 0
    for task in claim_tasks(counter, len(winners)):
        winners[task]["member"] = NOWHERE  # of a batch that has gone
        if _has_room(fit.tree, scratch):  # the caller has made sure of it
            split(fit, winners[task], _take_children(scratch), scratch)


@kernel
def part_lists(counter: Counter, scratch: Scratch, fit: Fit, winners: Searches) -> None:
    """Each list is a task."""
    tree = fit.tree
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
        search_node(fit, search, True, scratch)
        tree.open[search["node"]] = False
        if search["candidate"] == NO_SPLIT:
            continue
        left = _take_children(scratch)
        split(fit, search, left, scratch)
        if tree.open[left] or tree.open[left + 1]:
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


@kernel
def grow_subtrees(
    counter: Counter, scratch: Scratch, fit: Fit, searches: Searches, max_depth: int
) -> None:
    """Grow the subtree of each search's node."""
    scratch.free_splits[_NEXT] = scratch.free_splits[_END] = 0
    for task in claim_tasks(counter, len(searches)):
        if not _grow_subtree(fit, searches[task], max_depth, scratch):
            return
