"""Many fitted trees in one set of arrays, whose leaves add up to a prediction."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fastml import _threads
from fastml.kernels import masks, traverse
from fastml.kernels.bundle import aligned
from fastml.kernels.records import CATEGORY, NODE, Array, Windows
from fastml.kernels.traverse import Trees
from fastml.tree._nodes import Nodes, block_height

_SMALL_TREE = 255  # nodes


@dataclass(frozen=True)
class Stack:
    """Trees, the windows that they share, and the gain of each node's split."""

    trees: Trees
    windows: Windows
    gains: Array

    @classmethod
    def of_tree(cls, nodes: Nodes, scale: float | None) -> "Stack":
        """One tree: of regression, whose values are in the unit `scale`; or else of classes."""
        tests, leaves = nodes.tests.copy(), np.flatnonzero(nodes.tests["left"] == 0)
        values = nodes.values[leaves]
        values = values / nodes.weights[leaves, None] if scale is None else values * scale
        largest, mixed = np.abs(values).argmax(axis=1), np.count_nonzero(values, axis=1) > 1
        tests["threshold"][leaves] = values[np.arange(len(leaves)), largest]
        tests["first"][leaves] = np.where(mixed, -1, largest)
        tests["second"][leaves[mixed]] = np.arange(mixed.sum())
        trees = Trees(tests, np.array([0, len(tests)]), nodes.subsets, values[mixed])
        return cls(trees, nodes.windows, nodes.gains)

    @classmethod
    def join(cls, stacks: Sequence["Stack"]) -> "Stack":
        """The trees of several stacks, in order."""
        parts = [stack.trees for stack in stacks]
        nodes = np.concatenate([part.nodes.view(np.uint8) for part in parts]).view(NODE)
        sizes = np.array([(len(p.nodes), len(p.subsets), len(p.mixtures)) for p in parts])
        offsets = np.cumsum(sizes, axis=0) - sizes
        for pointing, column in (nodes["kind"] == CATEGORY, 1), (nodes["first"] < 0, 2):
            places = np.flatnonzero(pointing)
            owners = np.searchsorted(offsets[:, 0], places, side="right") - 1
            nodes["second"][places] += offsets[owners, column]
        roots = [
            part.starts[:-1] + offset for part, offset in zip(parts, offsets[:, 0], strict=True)
        ]
        trees = Trees(
            nodes,
            np.concatenate([*roots, [len(nodes)]]),
            np.concatenate([part.subsets for part in parts]),
            np.concatenate([part.mixtures for part in parts]),
        )
        return cls(trees, stacks[0].windows, np.concatenate([stack.gains for stack in stacks]))

    def __len__(self) -> int:
        return len(self.trees.starts) - 1

    @property
    def tests(self) -> Array:
        """The nodes of all the trees."""
        return self.trees.nodes

    @property
    def n_outputs(self) -> int:
        """How many numbers a row gets."""
        return self.trees.mixtures.shape[1]

    @cached_property
    def _all_small(self) -> bool:
        return not len(self.trees.mixtures) and np.diff(self.trees.starts).max() <= _SMALL_TREE

    def add_to(
        self, outputs: Array, table: Array, threads: int, first: int = 0, end: int | None = None
    ) -> Array:
        """Add what the trees from `first` to `end` give each row to `outputs`, and return that."""
        end, height = len(self) if end is None else end, block_height(table, threads)
        arguments = table, self.trees, self.windows, first, end, outputs

        def job(counter: Array, _: int) -> None:
            traverse.add_trees(counter, np.empty((2, height), np.uint32), *arguments)

        def masked_job(counter: Array, _: int) -> None:
            columns = aligned((width + self.n_outputs) * masks.ROWS, float).reshape(-1, masks.ROWS)
            masks.add_trees(counter, columns, np.empty(width + _SMALL_TREE, np.int64), *arguments)

        # Masks need each block's columns side by side, which only enough rows and trees repay.
        width = table.shape[1]
        masked = len(table) >= masks.ROWS and width <= 10 * (end - first) and self._all_small
        _threads.share(masked_job if masked else job, threads, 10 * len(table) * (end - first))
        return outputs
