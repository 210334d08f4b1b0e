"""Lays fitted trees end to end."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import compress, pairwise
from typing import Any

import numpy as np

from fastml._core.types import Array
from fastml._model.kinds import Reads
from fastml._model.node_tests import has_subset, is_encoding, reading
from fastml._model.subsets import check_size
from fastml._model.trees import Trees, Values, are_equal, join_starts, join_sums
from fastml.kernels.splits.records import NODE, Sums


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
    """Takes trees as they come, so that a large forest is never in memory twice."""

    def __init__(self, parts: Iterable[Trees] = ()) -> None:
        self._buffers: dict[str, bytearray] = defaultdict(bytearray)  # which grow in place
        self._starts: list[Array] = []
        self._subsets: list[Array] = []
        self._sums: list[Sums] = []
        self._n_amounts = 0
        self._n_outputs = 0
        self._extend("value_starts", np.zeros(1), np.int64)
        for part in parts:
            self.add(part)

    def _extend(self, name: str, array: Array, dtype: Any) -> None:
        self._buffers[name] += np.ascontiguousarray(array, dtype).view(np.uint8).data

    def _array(self, name: str, dtype: Any) -> Array:
        return np.frombuffer(self._buffers[name], dtype)

    def add(self, part: Trees) -> None:
        """Copy some trees after the others."""
        self._extend("nodes", part.nodes, NODE)
        self._extend("sizes", part.sizes, np.int64)
        self._extend("weights", part.weights, np.float64)
        self._extend("costs", part.costs, np.float64)
        self._extend("value_starts", part.values.starts[1:] + self._n_amounts, np.int64)
        self._extend("outputs", part.values.outputs, np.int32)
        self._extend("amounts", part.values.amounts, np.float64)
        self._starts.append(part.starts)
        self._subsets.append(part.subsets)
        self._sums.append(part.sums)
        self._n_amounts += len(part.values.amounts)
        self._n_outputs = part.n_outputs

    def finish(self) -> Trees:
        """All the trees. It can be called only once."""
        nodes = self._array("nodes", NODE)
        lengths = [int(starts[-1]) for starts in self._starts]
        values = Values(
            self._array("value_starts", np.int64),
            self._array("outputs", np.int32),
            self._array("amounts", np.float64),
            self._n_outputs,
        )
        return Trees(
            nodes=nodes,
            starts=join_starts(self._starts),
            values=values,
            sizes=self._array("sizes", np.int64),
            weights=self._array("weights", np.float64),
            costs=self._array("costs", np.float64),
            subsets=point_at_joined(nodes, lengths, self._subsets),
            sums=_join_sums(nodes, lengths, self._sums),
        )


def join_trees(parts: Iterable[Trees]) -> Trees:
    """The trees of all the parts, in order."""
    return Joiner(parts).finish()
