"""Grows one exact tree, to one depth after another."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from fastml import _threads
from fastml.kernels import frontier, growth
from fastml.kernels.records import (
    CATEGORY,
    COLUMN,
    COMPARISON,
    NODE,
    SUMMARY,
    TASK,
    Array,
    Limits,
    Table,
    Targets,
    Tree,
    Windows,
)
from fastml.tree._nodes import Nodes, in_level_order
from fastml.tree._table import new_scratch
from fastml.tree._tallies import Tallies

_FIRST_ROOM = 2**25  # bytes for nodes; pages that stay unused cost nothing
_SUBTREES_PER_THREAD = 8  # at least, so that the threads finish together
_TYPICAL_DEPTH = 10
_FLOAT_EFFORT = 8  # a candidate of floats with no sorted list costs this much more than a column
_COMPARISONS_PER_COLUMN = 12  # of bytes, which cost the same
_LIST_BYTES = 2**25  # pairs and windows get sorted lists only if all the lists fit in this


def _doubled(array: Array) -> Array:
    larger = np.zeros((2 * len(array), *array.shape[1:]), array.dtype)
    larger[: len(array)].view(np.uint8)[:] = array.view(np.uint8)
    return larger


def _count_lists(table: Table, n_rows: int) -> int:
    """How many of the first candidates keep a sorted list, which spares each node a sort."""
    kinds = np.bincount(table.candidates["kind"], minlength=CATEGORY + 1).tolist()
    if not len(table.floats):
        return 0
    numeric = sum(kinds) - kinds[CATEGORY]
    return int(
        kinds[COLUMN] if kinds[COMPARISON] or 8 * n_rows * numeric > _LIST_BYTES else numeric
    )


def _effort(table: Table, targets: Targets, n_lists: int) -> int:
    """The work of weighing every candidate, counted in columns."""
    count = len(table.candidates)
    if len(table.floats):
        return count + _FLOAT_EFFORT * (count - n_lists)
    counted_in_bulk = targets.unit and targets.n_classes
    cheap = int(np.count_nonzero(table.candidates["kind"] == COMPARISON)) if counted_in_bulk else 0
    return count - cheap + cheap // _COMPARISONS_PER_COLUMN


class Grower:
    """The training rows and the open leaves of a tree that can still deepen.

    With 0 `threads` it runs in the caller. `halt` is the counter of a shared job that it is part
    of, and that may be stopped. The grown tree's costs are in `scale` squared.
    """

    def __init__(
        self,
        table: Table,
        targets: Targets,
        limits: Limits,
        scale: float,
        threads: int,
        halt: Array | None = None,
    ) -> None:
        self._scale = scale
        self._halt = np.zeros(1, np.int64) if halt is None else halt
        self._table, self._targets, self._limits = table, targets, limits
        rows = np.flatnonzero(targets.weights)
        if targets.n_classes:  # the kernels rely on each node's rows being grouped by class
            labels = targets.labels[rows].astype(np.min_scalar_type(targets.n_classes))
            rows = rows[np.argsort(labels, kind="stable")]
        self._breadth = int(limits.draws[:, 1].sum()) or len(table.candidates)
        n_lists = 0 if limits.draws.size else _count_lists(table, len(rows))
        self._effort = 0 if limits.draws.size else _effort(table, targets, n_lists)
        self._threads = threads if _threads.pays(len(rows) * self._breadth * _TYPICAL_DEPTH) else 0
        self._scratch = [
            new_scratch(len(rows), targets.n_classes, table, self._halt)
            for _ in range(max(self._threads, 1))
        ]
        self._tallies, self._tasks = Tallies(table, targets, limits), np.zeros(64, TASK)

        n_values, subset_bytes = max(targets.n_classes, 1), -(-int(table.n_categories.max()) // 8)
        room = min(len(rows), _FIRST_ROOM // (200 + 16 * n_values + subset_bytes)) + 2 * growth.RUN
        self._tree = Tree(
            rows=rows.astype(np.uint32),
            moves=np.empty(len(rows), np.int64),
            lists=np.empty((n_lists, len(rows)), np.int64),
            n_pairs=np.zeros(1, np.int64),
            nodes=np.zeros(2 * room, NODE),
            summaries=np.zeros(2 * room, SUMMARY),
            values=np.zeros((2 * room, n_values)),
            open=np.zeros(2 * room, np.uint8),
            subsets=np.zeros((room, subset_bytes), np.uint8),
        )
        self._stage(growth.PLANT, 10 * self._tree.lists.size, self._tasks)

    @property
    def finished(self) -> bool:
        """Whether no leaf is left that might split."""
        return not self._tree.open.any()

    def grow(self, max_depth: int | None) -> Nodes:
        """Deepen the tree to that depth, and return a copy of it."""
        depth = 2**31 if max_depth is None else min(max_depth, 2**31)
        while not _threads.stopped(self._halt):
            tasks, n_rows, large = self._plan(depth)
            if not len(tasks):
                break
            if large:
                self._split_large(tasks, n_rows)
            else:
                self._make_room(1)
                self._stage(growth.SUBTREES, n_rows * self._breadth * _TYPICAL_DEPTH, tasks, depth)
        return self._export()

    def _run(self, kernel: Callable[..., None], work: float, *arguments: Any) -> None:
        data = self._table, self._targets, self._limits, self._tree
        _threads.share(
            lambda counter, thread: kernel(counter, self._scratch[thread], *data, *arguments),
            self._threads,
            work,
            self._halt,
        )

    def _stage(self, stage: int, work: float, tasks: Array, depth: int = 0) -> None:
        self._run(growth.grow, work, tasks, stage, depth)

    def _plan(self, depth: int) -> tuple[Array, int, bool]:
        small = len(self._tree.rows) // (
            _SUBTREES_PER_THREAD * self._threads if self._threads > 1 else 1
        )
        planning = self._limits, len(self._table.candidates), self._effort, self._tree, depth, small
        n_tasks, n_rows, large = frontier.plan(*planning, self._tasks)
        if n_tasks > len(self._tasks):
            self._tasks = np.zeros(2 * n_tasks, TASK)
            frontier.plan(*planning, self._tasks)
        return self._tasks[:n_tasks], n_rows, large

    def _make_room(self, n_splits: int) -> None:
        tree = self._tree
        tree.n_pairs[0] = min(tree.n_pairs[0], len(tree.subsets))  # claims past the end went unused
        while tree.n_pairs[0] + n_splits + growth.RUN * len(self._scratch) >= len(tree.subsets):
            growing = "nodes", "summaries", "values", "open", "subsets"
            tree = replace(tree, **{name: _doubled(getattr(tree, name)) for name in growing})
        self._tree = tree

    def _split_large(self, tasks: Array, n_rows: int) -> None:
        tallied = self._tallies.search(self._tree, tasks, self._run)
        tasks = tasks[tasks["begin"] < tasks["end"]] if len(tallied) else tasks
        self._stage(growth.SEARCH, n_rows * self._breadth if len(tasks) else 0, tasks)
        if len(tallied):
            tasks = np.concatenate([tallied, tasks])
            tasks = tasks[np.argsort(tasks["node"], kind="stable")]
        winners = tasks[: frontier.keep_winners(self._tree, tasks)]
        self._make_room(len(winners))
        self._stage(growth.SPLIT, 5 * n_rows, winners)
        self._stage(growth.PART_LISTS, n_rows * len(self._tree.lists) / 2, winners)

    def _export(self) -> Nodes:
        tree = self._tree
        nodes = tree.nodes[: 2 * tree.n_pairs[0] + 1]
        kept, tests, level_starts = in_level_order(nodes, nodes["left"].copy())
        subsets = np.empty(0, np.uint8)
        if tree.subsets.size:  # keep only the bytes that category tests use
            chosen = np.flatnonzero(tests["kind"] == CATEGORY)
            lengths = -(-self._table.n_categories[tests["first"][chosen]] // 8)
            tests["second"][chosen] = np.cumsum(lengths) - lengths
            used = np.arange(tree.subsets.shape[1]) < lengths[:, None]
            subsets = tree.subsets[nodes["left"][kept[chosen]] // 2][used]
        summaries = tree.summaries.take(kept)
        with np.errstate(over="ignore"):  # the cost is then too small to show
            unit = summaries["target_scale"] * self._scale
        weights = summaries["weight"] / summaries["weight_scale"]
        costs = summaries["cost"] / unit / unit / summaries["weight_scale"]
        values = tree.values.take(kept, axis=0) / self._scale
        windows = Windows(self._table.window_starts, self._table.window_columns)
        return Nodes(
            tests, values, summaries["size"].copy(), weights, costs, subsets, windows, level_starts
        )
