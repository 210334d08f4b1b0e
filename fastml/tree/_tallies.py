"""Hands tallies down from large nodes to their children. See `kernels/tallies.py`."""

import math
from collections.abc import Callable

import numpy as np

from fastml.kernels import tallies
from fastml.kernels.bundle import aligned
from fastml.kernels.records import (
    COLUMN,
    COMPARISON,
    GINI,
    STRIP,
    TASK,
    Array,
    Limits,
    Table,
    Targets,
    Tree,
)

_ROWS_PER_CLASS = 128  # below this, reading a node's rows costs less than reading its tally
_MEMORY = 2.5  # times the table's own


class Tallies:
    """A fixed number of tallies. A node that finds none free is searched like any other."""

    def __init__(self, table: Table, targets: Targets, limits: Limits) -> None:
        exact = targets.unit or (targets.whole and limits.min_leaf == 1)
        suitable = exact and table.row_step and not limits.draws.size and targets.criterion == GINI
        self._fewest_rows = _ROWS_PER_CLASS * targets.n_classes
        self._free: list[int] = []
        self._held: dict[int, int] = {}  # the slot of each node of the last round
        if not suitable or len(targets.labels) < 8 * self._fewest_rows:
            self._tallies = None
            return
        kinds = table.candidates["kind"]
        n_columns = int(np.count_nonzero(kinds == COLUMN))
        n_pairs = int(np.count_nonzero(kinds == COMPARISON)) if targets.unit else 0
        self._pairs = n_columns, n_columns + n_pairs  # their range among the candidates
        heaviest = np.bincount(targets.labels, targets.weights).max()
        dtype = np.dtype(np.uint16 if heaviest < 2**16 else np.uint32)
        shape = table.row_step // STRIP, targets.n_classes * tallies.PLANE
        pair_shape = -(-n_pairs // tallies.PAIRS), targets.n_classes, tallies.PAIRS
        each = (math.prod(shape) + math.prod(pair_shape)) * dtype.itemsize
        count = int(_MEMORY * table.bytes.size / each)
        self._tallies = aligned(count * math.prod(shape), dtype).reshape(count, *shape)
        self._pair_tallies = np.empty((count, *pair_shape), dtype)
        self._free = list(range(count))[::-1]

    def _hand_down(self, tree: Tree, nodes: list[int]) -> Array:
        """The jobs for those of the nodes that get a tally."""
        sizes, jobs = tree.summaries["size"], {}
        wanting = {node for node in nodes if sizes[node] >= self._fewest_rows}
        for parent, slot in self._held.items():
            left = int(tree.nodes["left"][parent])
            smaller, larger = sorted((left, left + 1), key=sizes.__getitem__)
            if left and larger in wanting:
                jobs[larger] = larger, slot, smaller, -1
            else:
                self._free.append(slot)
        for node in sorted(
            wanting - jobs.keys(), key=lambda node: (-sizes[node], tree.summaries["start"][node])
        ):
            if self._free:
                jobs[node] = node, self._free.pop(), node, 1
        self._held = {node: job[1] for node, job in jobs.items()}
        return np.array(list(jobs.values()), tallies.JOB)

    def search(self, tree: Tree, tasks: Array, run: Callable[..., None]) -> Array:
        """Weigh what tallies can of the tasks' nodes, and leave the tasks the rest.

        Returns the best splits found, as tasks.
        """
        if self._tallies is None:
            return tasks[:0]
        jobs = self._hand_down(tree, np.unique(tasks["node"]).tolist())
        self._pair_tallies[jobs["slot"][jobs["sign"] > 0]] = 0
        n_runs = self._pair_tallies.shape[1]
        found = np.zeros((len(jobs), self._tallies.shape[1] + n_runs), TASK)
        held = self._tallies, self._pair_tallies if n_runs else None
        run(tallies.search, found.size * self._tallies.shape[2], *held, *self._pairs, jobs, found)
        costs = np.where(found["candidate"] < 0, np.inf, found["cost"])
        tree.summaries["best"][jobs["node"]] = costs.min(axis=1)
        done = np.isin(tasks["node"], jobs["node"])
        tasks["begin"][done] = np.maximum(tasks["begin"][done], self._pairs[1])
        return found.ravel()
