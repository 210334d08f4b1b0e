"""The one format of fitted trees, for a single tree, a forest and boosting alike."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fastml._core.types import Array
from fastml._trees.subsets import codes_at
from fastml.kernels.predict import records
from fastml.kernels.predict.structure import add_up
from fastml.kernels.predict.traverse import write_steps
from fastml.kernels.splits.records import Sums


def join_starts(parts: Sequence[Array]) -> Array:
    """The starts of runs, and their end, when several lists of runs are laid end to end."""
    offsets = np.cumsum([0, *(starts[-1] for starts in parts)])
    moved = [starts[:-1] + offset for starts, offset in zip(parts, offsets, strict=False)]
    return np.concatenate([*moved, offsets[-1:]])


def are_equal(one: Sums, other: Sums) -> bool:
    """Whether two lists of sums are the same."""
    names = "starts", "columns", "weights", "divisors"
    matches = (np.array_equal(getattr(one, name), getattr(other, name)) for name in names)
    return one is other or all(matches)


def join_sums(parts: Sequence[Sums]) -> Sums:
    """Lists of sums, end to end."""
    return Sums(
        join_starts([part.starts for part in parts]),
        np.concatenate([part.columns for part in parts]),
        np.concatenate([part.weights for part in parts]),
        np.concatenate([part.divisors for part in parts]),
        np.concatenate([part.spans for part in parts]),
    )


@dataclass(frozen=True)
class Values:
    """What each node adds to a row's outputs, as a sparse table of nodes x outputs.

    The entries of node n run from `starts[n]` to `starts[n + 1]`. Most leaves have just one: of
    their class, or of the class that their tree boosts.
    """

    starts: Array
    outputs: Array
    amounts: Array
    n_outputs: int

    @classmethod
    def of(cls, table: Array) -> "Values":
        """From a full table."""
        cells = np.flatnonzero(table)
        nodes, outputs = np.divmod(cells, table.shape[1])
        starts = np.append(0, np.cumsum(np.bincount(nodes, minlength=len(table))))
        return cls(starts, outputs.astype(np.int32), table.ravel()[cells], table.shape[1])

    def only(self, is_kept: Array) -> "Values":
        """With nothing for the other nodes."""
        counts = np.diff(self.starts)
        entries = np.flatnonzero(np.repeat(is_kept, counts))
        starts = np.append(0, np.cumsum(counts * is_kept))
        return Values(starts, self.outputs[entries], self.amounts[entries], self.n_outputs)

    def table(self, nodes: Array) -> Array:
        """The full rows of some nodes."""
        counts = self.starts[nodes + 1] - self.starts[nodes]
        rows = np.repeat(np.arange(len(nodes)), counts)
        entries = np.arange(len(rows)) + (self.starts[nodes + 1] - np.cumsum(counts))[rows]
        table = np.zeros((len(nodes), self.n_outputs))
        table[rows, self.outputs[entries]] = self.amounts[entries]
        return table


@dataclass(frozen=True)
class Trees:
    """Trees end to end. A row's outputs are the sum of its leaves' values."""

    nodes: Array  # NODE
    starts: Array  # each tree's root, then the number of nodes
    values: Values  # of the leaves; a single tree has those of all its nodes
    sizes: Array  # each node's training rows; 0 in an ensemble from a version 1 file
    weights: Array  # and their weight
    costs: Array  # a split gains its node's cost less its children's
    subsets: Array  # of the tests of categories
    sums: Sums

    def times(self, factor: float) -> "Trees":
        """The trees with that much of their say."""
        values = replace(self.values, amounts=self.values.amounts * factor)
        return replace(self, values=values, costs=self.costs * factor)

    def part(self, first: int, end: int) -> "Trees":
        """A run of the trees, which shares their arrays."""
        starts = self.starts[first : end + 1]
        nodes = slice(starts[0], starts[-1])
        value_starts = self.values.starts[starts[0] : starts[-1] + 1]
        entries = slice(value_starts[0], value_starts[-1])
        outputs, amounts = self.values.outputs[entries], self.values.amounts[entries]
        values = Values(value_starts - entries.start, outputs, amounts, self.n_outputs)
        figures = self.sizes[nodes], self.weights[nodes], self.costs[nodes]
        starts = starts - starts[0]
        return Trees(self.nodes[nodes], starts, values, *figures, self.subsets, self.sums)

    def amounts_for(self, output: int) -> Array:
        """For a leaf, what it adds to that output. For another node, the number of leaves below it
        that add anything."""
        values = self.values
        entries = np.flatnonzero(values.outputs == output)
        owners = np.searchsorted(values.starts, entries, side="right") - 1
        amounts = np.bincount(owners, values.amounts[entries], len(self.nodes))
        is_leaf = self.nodes["left"] == 0
        counts = (is_leaf & (amounts != 0)).astype(np.float64)
        add_up(self.nodes, self.starts, counts)
        return np.where(is_leaf, amounts, counts)

    def means(self, amounts: Array) -> Array:
        """For each node, the weighted mean of the amounts of the leaves below it. Where a version 1
        file holds no weights, the leaves count alike."""
        is_leaf = self.nodes["left"] == 0
        weights = np.where(self.weights > 0, self.weights, 1.0) * is_leaf
        totals = amounts * weights
        add_up(self.nodes, self.starts, weights)
        add_up(self.nodes, self.starts, totals)
        return np.where(is_leaf, amounts, totals / weights)

    def __len__(self) -> int:
        return len(self.starts) - 1

    @property
    def n_outputs(self) -> int:
        """How many numbers a row gets."""
        return self.values.n_outputs

    @property
    def splits(self) -> Array:
        """The nodes that have children."""
        return np.flatnonzero(self.nodes["left"])

    def left_children(self, splits: Array) -> Array:
        """The first child of each, counted among the nodes of all the trees."""
        roots = self.starts[np.searchsorted(self.starts, splits, side="right") - 1]
        return roots + self.nodes["left"][splits]

    @property
    def parents(self) -> Array:
        """Each node's parent among the nodes of all the trees, or -1 for a root."""
        splits = self.splits
        left = self.left_children(splits)
        parents = np.full(len(self.nodes), -1)
        parents[left] = parents[left + 1] = splits
        return parents

    def gains(self, splits: Array) -> Array:
        """The cost that each of those splits saves."""
        left = self.left_children(splits)
        return np.maximum(self.costs[splits] - self.costs[left] - self.costs[left + 1], 0)

    def listed_codes(self, node: int) -> Array:
        """For a test of a subset, the codes that leave the side of the missing values."""
        return codes_at(self.subsets, int(self.nodes["second"][node]))

    @cached_property
    def are_small(self) -> bool:
        """Whether a byte can number each tree's nodes, and no node has more than one value."""
        return bool(np.diff(self.starts).max() <= 255 and np.diff(self.values.starts).max() <= 1)

    @cached_property
    def steps(self) -> records.Steps:
        """The nodes again, in the small form that prediction mostly reads."""
        column_bits = int(self.nodes["first"].max()).bit_length()
        steps = records.Steps(np.empty(len(self.nodes), records.STEP), 32 - column_bits)
        write_steps(self.for_kernels, steps)
        return steps

    @cached_property
    def for_kernels(self) -> records.Trees:
        """The arrays that prediction reads."""
        values = self.values.starts, self.values.outputs, self.values.amounts
        return records.Trees(self.nodes, self.starts, self.subsets, self.sums, *values)
