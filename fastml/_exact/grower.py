"""Grows one exact tree, to one depth after another."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from fastml._core import threads
from fastml._core.types import Array
from fastml._exact.oblique import TERM_BYTES, room_for_sums, with_learnt
from fastml._exact.scratch import new_scratch
from fastml._exact.subtraction import FullHistograms, served_by_histograms
from fastml._trees.kinds import Reads
from fastml._trees.node_tests import count_codes, has_subset, reading
from fastml._trees.one_tree import OneTree, list_levels
from fastml._trees.subsets import pack
from fastml._trees.trees import Values
from fastml.kernels.exact import frontier, growth
from fastml.kernels.exact.categories import list_codes
from fastml.kernels.exact.fitted import Fitted, copy_nodes
from fastml.kernels.exact.records import (
    NO_KEYS,
    NOWHERE,
    SEARCH,
    SUMMARY,
    Fit,
    Limits,
    Scratch,
    Table,
    Targets,
    Tree,
)
from fastml.kernels.splits.records import NODE, THRESHOLD, TRUTH

_ROOM = "nodes", "summaries", "values", "bounds", "open"
_FIRST_ROOM = 2**28  # bytes for nodes; pages that stay unused cost nothing
_SUBTREES_PER_THREAD = 8  # at least, so that the threads finish together
_TYPICAL_DEPTH = 10
_FLOAT_EFFORT = 8  # a candidate of floats with no sorted list costs this much more than a column
_COMPARISONS_PER_COLUMN = 12  # of bytes, which cost the same
_TERM_EFFORT = 10  # columns, for each term of the sums that nodes learn
_LIST_BYTES = 2**25  # pairs and sums get sorted lists only if all the lists fit in this


def _doubled(array: Array) -> Array:
    larger = np.zeros((2 * len(array), *array.shape[1:]), array.dtype)
    larger[: len(array)].view(np.uint8)[:] = array.view(np.uint8)
    return larger


def _choose_lists(table: Table, n_rows: int) -> Array:
    """Which candidates keep a sorted list, which spares each node a sort."""
    listed = (table.key_forms == NO_KEYS) & (table.candidates["cut"] == THRESHOLD)
    if 8 * n_rows * np.count_nonzero(listed) > _LIST_BYTES:
        listed &= reading(table.candidates, Reads.COLUMN)
    return listed


def _effort(table: Table, targets: Targets, listed: Array) -> int:
    """The work of evaluating every candidate, counted in columns."""
    efforts = np.where((table.key_forms == NO_KEYS) & ~listed, 1 + _FLOAT_EFFORT, 1.0)
    if targets.unit and targets.n_classes:
        compares_bytes = (table.key_forms != NO_KEYS) & (table.candidates["cut"] == TRUTH)
        efforts[compares_bytes] /= _COMPARISONS_PER_COLUMN
    return int(efforts.sum())


def _training_rows(targets: Targets) -> Array:
    """Those that have any weight, grouped by class."""
    rows = np.flatnonzero(targets.weights)
    if targets.n_classes:
        labels = targets.labels[rows].astype(np.min_scalar_type(targets.n_classes))
        rows = rows[np.argsort(labels, kind="stable")]
    return rows.astype(np.uint32)


def _new_room(table: Table, targets: Targets) -> dict[str, Array]:
    """The arrays that have an item for each node."""
    n_values = max(targets.n_classes, targets.columns.shape[1])
    n_terms = table.standard.most_terms
    split_bytes = 2 * (NODE.itemsize + SUMMARY.itemsize + 8 * n_values + TERM_BYTES * n_terms)
    n_nodes = 2 * (min(len(targets.weights), _FIRST_ROOM // split_bytes) + 2 * growth.RUN)
    return {
        "nodes": np.zeros(n_nodes, NODE),
        "summaries": np.zeros(n_nodes, SUMMARY),
        "values": np.zeros((n_nodes, n_values)),
        "bounds": np.zeros((n_nodes if len(table.directions) else 0, 2)),
        "open": np.zeros(n_nodes, np.uint8),
    }


def _new_tree(
    table: Table, targets: Targets, rows: Array, listed: Array, room: dict[str, Array]
) -> Tree:
    room["bounds"][:1] = -np.inf, np.inf
    return Tree(
        rows=rows,
        targets=targets.values[rows],
        weights=targets.weights[rows],
        moves=np.empty(len(rows), np.int64),
        lists=np.empty((np.count_nonzero(listed), len(rows)), np.int64),
        list_of=np.append(np.where(listed, np.cumsum(listed) - 1, NOWHERE), NOWHERE),
        listed=np.flatnonzero(listed),
        served=served_by_histograms(table, targets).view(np.uint8),
        n_splits=np.zeros(1, np.int64),
        learnt=room_for_sums(table.standard.most_terms, len(room["nodes"])),
        **room,
    )


class Grower:
    """The training rows and the open leaves of a tree that can still deepen.

    With 0 `n_threads` it runs in the caller. `halt` is the counter of a shared job that it is part
    of, and that may be stopped. It takes over the memory of an `earlier` one on the same table.
    """

    def __init__(
        self,
        table: Table,
        targets: Targets,
        limits: Limits,
        n_threads: int,
        halt: Array | None = None,
        earlier: "Grower | None" = None,
    ) -> None:
        rows = _training_rows(targets)
        if limits.draws.size:  # a node's draws are one sequence, which cannot be shared out
            listed = np.zeros(len(table.candidates), np.bool_)
            self._effort = 0
            self._breadth = int(limits.draws[:, 1].sum())
        else:
            listed = _choose_lists(table, len(rows))
            self._effort = _effort(table, targets, listed)
            self._breadth = len(table.candidates)
        self._breadth += _TERM_EFFORT * table.standard.most_terms
        work = len(rows) * self._breadth * _TYPICAL_DEPTH
        self._n_threads = n_threads if threads.pays(work) else 0
        n_workers = max(self._n_threads, 1)
        if earlier is None:
            self._scratch = threads.each(
                lambda *_: new_scratch(targets, table), range(n_workers), self._n_threads
            )
            room = _new_room(table, targets)
        else:
            self._scratch, room = earlier._give_up_memory()
        self._histograms = None
        if FullHistograms.suit(table, targets, limits):
            self._histograms = FullHistograms(table, targets)
        self._searches = np.zeros(64, SEARCH)
        tree = _new_tree(table, targets, rows, listed, room)
        halt = np.zeros(1, np.int64) if halt is None else halt
        self._fit = Fit(table, targets, limits, tree, halt)
        self._run(growth.plant, 10 * tree.lists.size)

    @property
    def finished(self) -> bool:
        """Whether no leaf is left that might split."""
        return not self._fit.tree.open.any()

    def grow(self, max_depth: int | None) -> None:
        """Deepen the tree to that depth."""
        depth = 2**31 if max_depth is None else min(max_depth, 2**31)
        while not threads.stopped(self._fit.halt):
            searches, n_rows, large = self._plan(depth)
            if not len(searches):
                return
            if large:
                self._split_large(searches, n_rows)
            else:
                self._make_room(1)
                work = n_rows * self._breadth * _TYPICAL_DEPTH
                self._run(growth.grow_subtrees, work, searches, depth)

    def _give_up_memory(self) -> tuple[list[Scratch], dict[str, Array]]:
        """As if it were new. Fresh memory would cost a page fault for every page."""
        tree = self._fit.tree
        room = {name: getattr(tree, name) for name in _ROOM}
        for array in room.values():
            array[: 2 * tree.n_splits[0] + 1].view(np.uint8)[:] = 0
        for scratch in self._scratch:
            scratch.drawn_at[:] = -1
        return self._scratch, room

    def _in_level_order(self) -> tuple[Array, Array]:
        grown = self._fit.tree.nodes[: 2 * self._fit.tree.n_splits[0] + 1]
        return list_levels(grown["left"].copy())

    def close(self, nodes: Array) -> None:
        """Never split the leaves of a mask, whose nodes are numbered as in `fitted`."""
        self._fit.tree.open[self._in_level_order()[0][nodes]] = False

    def _run(self, kernel: Callable[..., None], work: float, *arguments: Any) -> None:
        def job(counter: Array, thread: int) -> None:
            kernel(counter, self._scratch[thread], self._fit, *arguments)

        threads.share(job, self._n_threads, work, self._fit.halt)

    def _plan(self, depth: int) -> tuple[Array, int, bool]:
        tree = self._fit.tree
        sizes = len(self._fit.table.candidates), self._effort
        small = len(tree.rows)
        if self._n_threads > 1:
            small //= _SUBTREES_PER_THREAD * self._n_threads
        while True:
            count, n_rows, large = frontier.plan(tree, *sizes, depth, small, self._searches)
            if count <= len(self._searches):
                return self._searches[:count], n_rows, large
            self._searches = np.zeros(2 * count, SEARCH)

    def _make_room(self, n_splits: int) -> None:
        tree = self._fit.tree
        # Any claims past the end went unused.
        tree.n_splits[0] = min(tree.n_splits[0], len(tree.nodes) // 2)
        while tree.n_splits[0] + n_splits + growth.RUN * len(self._scratch) >= len(tree.nodes) // 2:
            n_terms = self._fit.table.standard.most_terms
            learnt = room_for_sums(n_terms, 2 * len(tree.nodes), tree.learnt)
            larger = {name: _doubled(getattr(tree, name)) for name in _ROOM}
            tree = replace(tree, learnt=learnt, **larger)
            self._fit = replace(self._fit, tree=tree)

    def _split_large(self, searches: Array, n_rows: int) -> None:
        """Split one level of large nodes."""
        found = searches[:0]
        if self._histograms:
            found, searches = self._histograms.search(self._fit.tree, searches, self._run)
        if len(searches):
            self._run(growth.search_shares, n_rows * self._breadth, searches)
        if len(found):
            searches = np.concatenate([found, searches])
            searches = searches[np.argsort(searches["node"], kind="stable")]
        winners = searches[: frontier.keep_winners(self._fit.tree, searches)]
        self._make_room(len(winners))
        self._run(growth.split_nodes, 5 * n_rows, winners)
        if len(self._fit.tree.lists):
            self._run(growth.part_lists, n_rows * len(self._fit.tree.lists) / 2, winners)

    def _pack_subsets(self, nodes: Array, kept: Array) -> Array:
        """The subsets, as their nodes' rows show them. The nodes are made to point at them."""
        chosen = np.flatnonzero(has_subset(nodes))
        if not len(chosen):
            return np.empty(0, np.uint32)
        counts = count_codes(nodes[chosen], self._fit.table.n_categories)
        splits = kept[chosen]
        sizes = self._fit.tree.summaries["size"][splits]
        keys = np.empty(np.minimum(counts, sizes).sum(), np.int64)
        met_at = np.full(counts.max(), -1, np.int32)
        sides = np.empty(len(splits), np.int64)
        fit = self._fit
        n_keys = list_codes(fit.table, fit.tree, splits, sides, met_at, keys, self._scratch[0])
        nodes["missing_left"][chosen] = sides
        keys = np.sort(keys[:n_keys])
        subsets, nodes["second"][chosen] = pack(keys >> 32, keys & (2**32 - 1), len(chosen))
        return subsets

    def fitted(self, scale: float) -> OneTree:
        """A copy of the tree, whose costs are in `scale` squared."""
        tree = self._fit.tree
        kept, level_starts = self._in_level_order()
        n_outputs = tree.values.shape[1]
        # With one more for the zero that is written, and not kept, after the last amount.
        most_amounts = np.count_nonzero(tree.values[: kept.max() + 1]) + 1
        if len(tree.bounds):  # which can move a value off zero
            most_amounts = n_outputs * len(kept) + 1
        copy = Fitted(
            nodes=np.zeros(len(kept), NODE),
            sizes=np.empty(len(kept), np.int64),
            weights=np.empty(len(kept)),
            costs=np.empty(len(kept)),
            value_starts=np.empty(len(kept) + 1, np.int64),
            outputs=np.empty(most_amounts, np.int32),
            amounts=np.empty(most_amounts),
        )
        copy_nodes(tree, kept, scale, self._fit.targets.n_classes > 0, copy)
        nodes = copy.nodes
        end = copy.value_starts[-1]
        if len(units := self._fit.targets.units):
            copy.amounts[:end] *= units[copy.outputs[:end]]
        return OneTree(
            subsets=self._pack_subsets(nodes, kept),
            nodes=nodes,
            starts=np.array([0, len(nodes)]),
            values=Values(copy.value_starts, copy.outputs[:end], copy.amounts[:end], n_outputs),
            sizes=copy.sizes,
            weights=copy.weights,
            costs=copy.costs,
            sums=with_learnt(self._fit.table.sums, tree.learnt, nodes, kept),
            level_starts=level_starts,
        )
