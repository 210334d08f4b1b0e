"""Hands full histograms down from large nodes to their children.

kernels/exact/bytes/subtraction.py explains them.
"""

import math
from collections.abc import Callable

import numpy as np

from fastml._core.types import Array
from fastml.kernels.exact.bytes import subtraction
from fastml.kernels.exact.records import (
    BYTE,
    NO_KEYS,
    NO_SPLIT,
    SEARCH,
    STRIP,
    Limits,
    Table,
    Targets,
    Tree,
)
from fastml.kernels.runtime.bundle import aligned
from fastml.kernels.splits.records import TRUTH

_ROWS_PER_CLASS = 128  # below this, reading a node's rows costs less than reading its histogram
_MEMORY = 2.5  # times the table's own


def served_by_histograms(table: Table, targets: Targets) -> Array:
    """Which candidates they can evaluate: columns of bytes and, for unweighted rows,
    comparisons."""
    compares_bytes = (table.key_forms != NO_KEYS) & (table.candidates["cut"] == TRUTH)
    return (table.key_forms == BYTE) | (compares_bytes & targets.unit)


class FullHistograms:
    """A fixed number of them. A node that finds none free is searched like any other."""

    @staticmethod
    def suit(table: Table, targets: Targets, limits: Limits) -> bool:
        """Whether they can serve this fit, and would repay their cost."""
        true_counts = targets.unit or (targets.whole and limits.min_leaf == 1)
        enough_rows = len(targets.labels) >= 8 * _ROWS_PER_CLASS * targets.n_classes
        has_bytes = (table.key_forms == BYTE).any() and not limits.draws.size
        if table.standard.most_terms:  # every node must then be searched from its rows
            return False
        return targets.criterion.has_full_histograms and true_counts and enough_rows and has_bytes

    def __init__(self, table: Table, targets: Targets) -> None:
        self._fewest_rows = _ROWS_PER_CLASS * targets.n_classes
        served = served_by_histograms(table, targets)
        self._others_before = np.append(0, np.cumsum(~served))  # each candidate
        self._comparisons = np.flatnonzero(served & (table.key_forms != BYTE))  # all in a row
        n_comparisons = len(self._comparisons)

        heaviest = np.bincount(targets.labels, targets.weights).max()
        dtype = np.dtype(np.uint16 if heaviest < 2**16 else np.uint32)
        shape = table.row_step // STRIP, targets.n_classes * subtraction.PLANE
        lefts_shape = -(-n_comparisons // subtraction.RUN), targets.n_classes, subtraction.RUN
        each = (math.prod(shape) + math.prod(lefts_shape)) * dtype.itemsize
        count = int(_MEMORY * table.bytes.size / each)
        self._histograms = aligned(count * math.prod(shape), dtype).reshape(count, *shape)
        self._lefts = np.empty((count, *lefts_shape), dtype)
        self._free = list(range(count))[::-1]
        self._held: dict[int, int] = {}  # the slot of each node of the last level

    def _hand_down(self, tree: Tree, nodes: list[int]) -> Array:
        """The jobs for those of the nodes that get a histogram."""
        sizes = tree.summaries["size"]
        starts = tree.summaries["start"]
        wanting = {node for node in nodes if sizes[node] >= self._fewest_rows}
        jobs = {}
        for parent, slot in self._held.items():
            left = int(tree.nodes["left"][parent])
            smaller, larger = sorted((left, left + 1), key=sizes.__getitem__)
            if left and larger in wanting:
                jobs[larger] = larger, slot, smaller, subtraction.SUBTRACT
            else:
                self._free.append(slot)
        for node in sorted(wanting - jobs.keys(), key=lambda node: (-sizes[node], starts[node])):
            if self._free:
                jobs[node] = node, self._free.pop(), node, subtraction.ADD
        self._held = {node: job[1] for node, job in jobs.items()}
        return np.array(list(jobs.values()), subtraction.JOB)

    def _search_comparisons(self, jobs: Array, run: Callable[..., None]) -> Array:
        found = np.zeros((len(jobs), self._lefts.shape[1]), SEARCH)
        if found.size:
            found["begin"] = self._comparisons[:: subtraction.RUN]
            found["end"] = np.minimum(found["begin"] + subtraction.RUN, self._comparisons[-1] + 1)
            self._lefts[jobs["slot"][jobs["sign"] == subtraction.ADD]] = 0
            run(subtraction.search_comparisons, np.inf, self._lefts, jobs, found)
        return found

    def search(self, tree: Tree, searches: Array, run: Callable[..., None]) -> tuple[Array, Array]:
        """Evaluate what the histograms can of some searches.

        Returns the best splits that were found, as searches; and those that have candidates left.
        """
        jobs = self._hand_down(tree, np.unique(searches["node"]).tolist())
        if not len(jobs):
            return searches[:0], searches
        found = np.zeros((len(jobs), self._histograms.shape[1]), SEARCH)
        run(subtraction.search_strips, np.inf, self._histograms, jobs, found)
        found = np.hstack([found, self._search_comparisons(jobs, run)])
        costs = np.where(found["candidate"] == NO_SPLIT, np.inf, found["cost"])
        tree.summaries["known_cost"][jobs["node"]] = costs.min(axis=1)
        tree.summaries["has_histogram"][jobs["node"]] = True
        has_others = self._others_before[searches["end"]] > self._others_before[searches["begin"]]
        return found.ravel(), searches[has_others | ~np.isin(searches["node"], jobs["node"])]
