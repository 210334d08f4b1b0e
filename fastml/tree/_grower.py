"""Grows one tree a level at a time."""

from collections.abc import Callable
from typing import Any

import numpy as np

from fastml import _threads
from fastml.kernels import arrange, frontier, partition, search
from fastml.kernels.records import (
    CATEGORY,
    NODE,
    SUMMARY,
    TASK,
    Array,
    Limits,
    Table,
    Targets,
    Windows,
)
from fastml.tree._nodes import Nodes
from fastml.tree._table import new_scratch


def _with_room(array: Array, length: int) -> Array:
    if length <= len(array):
        return array
    larger = np.zeros((2 * length, *array.shape[1:]), array.dtype)
    larger.view(np.uint8)[: len(array.view(np.uint8))] = array.view(np.uint8)
    return larger


class Grower:
    """The training rows and the frontier of a tree that can still deepen.

    Nodes are numbered level by level, so the frontier is the last level's range of numbers.
    """

    def __init__(self, table: Table, targets: Targets, limits: Limits, threads: int) -> None:
        self._table, self._targets, self._limits, self._threads = table, targets, limits, threads
        rows = np.flatnonzero(targets.weights)
        if targets.n_classes:  # the kernels rely on each node's rows being grouped by class
            labels = targets.labels[rows].astype(np.min_scalar_type(targets.n_classes))
            rows = rows[np.argsort(labels, kind="stable")]
        self._rows = rows.astype(np.uint32)
        self._moves = np.empty(len(rows), np.uint32)
        self._scratch = [
            new_scratch(len(rows), targets.n_classes, self._table) for _ in range(max(threads, 1))
        ]
        self._nodes, self._summaries = np.zeros(64, NODE), np.zeros(64, SUMMARY)
        self._values = np.zeros((64, max(targets.n_classes, 1)))
        self._subsets = np.empty(0, np.uint8)
        self._subset_bytes = -(-int(self._table.n_categories.max()) // 8)
        self._tasks = np.zeros(64, TASK)
        self._level_starts = [0, 1]
        self._breadth = int(limits.draws[:, 1].sum()) or len(self._table.candidates)

        frontier.plant(targets, self._rows, self._summaries, self._values)
        self._lists = np.empty((0 if limits.draws.size else len(table.floats), len(rows)), np.int64)
        if self._lists.size:
            self._run(arrange.presort, 10 * self._lists.size, table.floats, self._rows, self._lists)
        self._plan()

    @property
    def finished(self) -> bool:
        """Whether no leaf is left that might split."""
        return self._n_tasks == 0

    def grow(self, max_depth: int | None, until: Callable[[], bool] = bool) -> Nodes:
        """Deepen the tree until it is finished, has that depth or `until()`; and return a copy."""
        while not self.finished and (max_depth is None or len(self._level_starts) - 2 < max_depth):
            if until():
                break
            self._add_level()
        size = self._level_starts[-1]
        summaries = self._summaries[:size]
        return Nodes(
            tests=self._nodes[:size].view(np.uint8).copy().view(NODE),
            values=self._values[:size].copy(),
            sizes=summaries["size"].copy(),
            weights=summaries["weight"].copy(),
            costs=summaries["cost"].copy(),
            subsets=self._subsets,
            windows=Windows(self._table.window_starts, self._table.window_columns),
            level_starts=np.array(self._level_starts),
        )

    def _run(self, kernel: Callable[..., None], work: float, *arguments: Any) -> None:
        def job(counter: Array, thread: int) -> None:
            kernel(counter, self._scratch[thread], *arguments)

        _threads.share(job, self._threads, work)

    def _plan(self) -> None:
        first, end = self._level_starts[-2:]
        level = self._limits, len(self._table.candidates), self._summaries, first, end
        self._n_tasks, self._n_open_rows = frontier.plan(*level, self._tasks)
        if self._n_tasks > len(self._tasks):
            self._tasks = np.zeros(2 * self._n_tasks, TASK)
            frontier.plan(*level, self._tasks)

    def _add_level(self) -> None:
        table, rows, tasks = self._table, self._rows, self._tasks[: self._n_tasks]
        searching = (table, self._lists, self._targets, self._limits, rows, self._summaries, tasks)
        self._run(search.search, self._n_open_rows * self._breadth, *searching)
        winners = tasks[: frontier.keep_winners(self._summaries, tasks)]
        if not len(winners):
            self._n_tasks = 0
            return
        self._split(winners)
        if self._lists.size:
            parting = (self._lists, self._moves, self._summaries[slice(*self._level_starts[-2:])])
            self._run(partition.split_lists, self._n_open_rows * len(self._lists) / 2, *parting)
        self._plan()

    def _split(self, winners: Array) -> None:
        first_child = self._level_starts[-1]
        size = first_child + 2 * len(winners)
        self._nodes = _with_room(self._nodes, size)
        self._summaries = _with_room(self._summaries, size)
        self._values = _with_room(self._values, size)
        subsets = np.empty((len(winners), self._subset_bytes), np.uint8)
        data = (self._table, self._targets, self._rows, self._moves)
        tree = (self._nodes, self._summaries, self._values, subsets)
        self._run(partition.split, 5 * self._n_open_rows, *data, winners, first_child, *tree)
        if self._subset_bytes:
            self._keep_subsets(winners["node"], subsets)
        self._level_starts.append(size)

    def _keep_subsets(self, parents: Array, subsets: Array) -> None:
        """Append the bytes that the new category tests use, and point the tests at them."""
        chosen = self._nodes["kind"][parents] == CATEGORY
        parents = parents[chosen]
        lengths = -(-self._table.n_categories[self._nodes["first"][parents]] // 8)
        self._nodes["second"][parents] = len(self._subsets) + np.cumsum(lengths) - lengths
        used = np.arange(self._subset_bytes) < lengths[:, None]
        self._subsets = np.concatenate([self._subsets, subsets[chosen][used]])
