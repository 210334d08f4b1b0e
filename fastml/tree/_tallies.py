"""Hands tallies down from large nodes to their children. See `kernels/tallies.py`."""

from collections.abc import Callable

import numpy as np

from fastml.kernels import tallies
from fastml.kernels.bundle import aligned
from fastml.kernels.records import COLUMN, GINI, STRIP, TASK, Array, Limits, Table, Targets, Tree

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
        self._n_columns = int(np.count_nonzero(table.candidates["kind"] == COLUMN))
        dtype = np.dtype(
            np.uint16 if np.bincount(targets.labels, targets.weights).max() < 2**16 else np.uint32
        )
        shape = table.row_step // STRIP, targets.n_classes * tallies.PLANE
        count = int(_MEMORY * table.bytes.size / (shape[0] * shape[1] * dtype.itemsize))
        self._tallies = aligned(count * shape[0] * shape[1], dtype).reshape(count, *shape)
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
        """Weigh the columns of the tasks' nodes where tallies can, and leave the tasks the rest.

        Returns the best splits found, as tasks.
        """
        if self._tallies is None:
            return tasks[:0]
        jobs = self._hand_down(tree, np.unique(tasks["node"]).tolist())
        found = np.zeros((len(jobs), self._tallies.shape[1]), TASK)
        run(tallies.search, found.size * self._tallies.shape[2], self._tallies, jobs, found)
        costs = np.where(found["candidate"] < 0, np.inf, found["cost"])
        tree.summaries["best"][jobs["node"]] = costs.min(axis=1)
        done = np.isin(tasks["node"], jobs["node"])
        tasks["begin"][done] = np.maximum(tasks["begin"][done], self._n_columns)
        return found.ravel()
