"""Lays fitted trees end to end."""

from collections.abc import Iterable, Sequence
from itertools import compress, pairwise

import numpy as np

from fastml._core.types import Array
from fastml._trees.kinds import Reads
from fastml._trees.node_tests import has_subset, is_encoding, reading
from fastml._trees.subsets import check_size, indices_in_runs
from fastml._trees.trees import Trees, Values, are_equal, join_starts, join_sums
from fastml.kernels.splits.records import NODE, Sums

_MOST_GROWTH = 128  # at one time, lest a long fit ask at its start for memory that it never uses
_SPARE = 1.25  # room for each later tree, over the mean so far; unused pages cost nothing


def point_at_joined(nodes: Array, lengths: list[int], subsets: list[Array]) -> Array:
    """Join the subsets of some runs of nodes, and make those nodes point into the result."""
    joined = np.concatenate(subsets)
    if len(joined):
        check_size(joined)
        offsets = np.cumsum([0, *map(len, subsets)])[:-1]
        nodes["second"] += np.repeat(offsets, lengths) * has_subset(nodes)
    return joined


def _join_sums(nodes: Array, lengths: list[int], parts: list[Sums]) -> Sums:
    """As `point_at_joined`. Neighbours with equal sums share one copy."""
    is_new = np.array([True, *(not are_equal(one, other) for one, other in pairwise(parts))])
    if not is_new[1:].any():
        return parts[0]
    distinct = list(compress(parts, is_new))
    offsets = np.cumsum([0, *(len(part.divisors) for part in distinct)])[np.cumsum(is_new) - 1]
    offsets = np.repeat(offsets, lengths)
    nodes["first"] += offsets * reading(nodes, Reads.WINDOW)
    nodes["second"] += offsets * is_encoding(nodes)
    return join_sums(distinct)


class Joiner:
    """Takes `n_trees` trees as they come, so that a large forest is never in memory twice."""

    def __init__(self, n_trees: int, parts: Iterable[Trees] = ()) -> None:
        self._n_trees = n_trees
        self._n_added = 0
        self._arrays: dict[str, Array] = {"value_starts": np.zeros(1, np.int64)}  # filled so far
        self._rooms = dict(self._arrays)
        self._starts: list[Array] = []
        self._subsets: list[Array] = []
        self._sums: list[Sums] = []
        self._n_outputs = 0
        for part in parts:
            self.add(part)

    def _extend(self, name: str, more: Array) -> None:
        filled = self._arrays.get(name, more[:0])
        size = len(filled) + len(more)
        if name not in self._rooms or size > len(self._rooms[name]):
            to_come = (self._n_trees - self._n_added) / max(self._n_added, 1)
            expected = size * (1 + _SPARE * min(to_come, _MOST_GROWTH))
            self._rooms[name] = np.empty(int(expected), more.dtype)
            self._rooms[name][: len(filled)] = filled
        self._rooms[name][len(filled) : size] = more
        self._arrays[name] = self._rooms[name][:size]

    def add(self, part: Trees) -> None:
        """Copy some trees after the others."""
        self._n_added += len(part)
        n_amounts = self._arrays["value_starts"][-1]
        self._extend("nodes", np.ascontiguousarray(part.nodes).view(np.uint8))  # which copy faster
        self._extend("sizes", part.sizes)
        self._extend("weights", part.weights)
        self._extend("costs", part.costs)
        self._extend("value_starts", part.values.starts[1:] + n_amounts)
        self._extend("outputs", part.values.outputs)
        self._extend("amounts", part.values.amounts)
        self._starts.append(part.starts)
        self._subsets.append(part.subsets)
        self._sums.append(part.sums)
        self._n_outputs = part.n_outputs

    def finish(self) -> Trees:
        """All the trees. It can be called only once."""
        arrays = self._arrays
        nodes = arrays["nodes"].view(NODE)
        lengths = [int(starts[-1]) for starts in self._starts]
        values = Values(
            arrays["value_starts"], arrays["outputs"], arrays["amounts"], self._n_outputs
        )
        return Trees(
            nodes=nodes,
            starts=join_starts(self._starts),
            values=values,
            sizes=arrays["sizes"],
            weights=arrays["weights"],
            costs=arrays["costs"],
            subsets=point_at_joined(nodes, lengths, self._subsets),
            sums=_join_sums(nodes, lengths, self._sums),
        )


def join_trees(parts: Sequence[Trees]) -> Trees:
    """The trees of all the parts, in order."""
    return Joiner(sum(map(len, parts)), parts).finish()


def _take(trees: Trees, order: Array, outputs: Array, n_outputs: int) -> Trees:
    """Some of the trees, each of which now adds to one of `outputs`."""
    lengths = np.diff(trees.starts)[order]
    nodes = indices_in_runs(trees.starts[order], lengths)
    counts = np.diff(trees.values.starts)[nodes]
    amounts = trees.values.amounts[indices_in_runs(trees.values.starts[nodes], counts)]
    outputs = np.repeat(np.repeat(outputs, lengths), counts).astype(np.int32)
    values = Values(np.append(0, np.cumsum(counts)), outputs, amounts, n_outputs)
    figures = trees.sizes[nodes], trees.weights[nodes], trees.costs[nodes]
    starts = np.append(0, np.cumsum(lengths))
    return Trees(trees.nodes[nodes], starts, values, *figures, trees.subsets, trees.sums)


def _padded(trees: Trees, length: int) -> list[Trees]:
    """The trees, and then as many leaves that add nothing as make that length."""
    count = length - len(trees)
    values = Values(np.arange(count + 1), np.zeros(count, np.int32), np.zeros(count), 1)
    figures = np.full(count, trees.sizes[0]), np.full(count, trees.weights[0]), np.zeros(count)
    nodes = np.zeros(count, NODE)
    return [
        trees,
        Trees(nodes, np.arange(count + 1), values, *figures, trees.subsets[:0], trees.sums),
    ]


def interleave(parts: Sequence[Trees]) -> Trees:
    """Rounds that have a tree from each part, which adds to an output of that part's own."""
    length = max(map(len, parts))
    joined = join_trees([each for part in parts for each in _padded(part, length)])
    rounds, outputs = np.divmod(np.arange(len(joined)), len(parts))
    return _take(joined, outputs * length + rounds, outputs, len(parts))


def of_output(trees: Trees, output: int) -> Trees:
    """One of the parts of what `interleave` gave."""
    order = np.arange(output, len(trees), trees.n_outputs)
    return _take(trees, order, np.zeros(len(order), np.int32), 1)
