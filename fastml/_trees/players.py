"""Who shares out a prediction: each column, and each pair, window or sum that the trees test."""

from typing import Any

import numpy as np

from fastml._core.types import Array
from fastml._data.schema import Schema
from fastml._trees.kinds import Reads, kind_of
from fastml._trees.node_tests import credits_of, members_of, reading, subjects
from fastml._trees.trees import Trees
from fastml._trees.wording import subject
from fastml.kernels.binning.dense import read_features
from fastml.kernels.splits.records import CANDIDATE, TRUTH, Sums

_BLOCK = 4096
SHOWN_BY = {"column": (), "pair": (Reads.PAIR,), "test": (Reads.PAIR, Reads.WINDOW)}


def _identity(test: tuple[int, int, int], sums: Sums) -> Any:
    """Equal for tests that read the same number, as two copies of one sum do."""
    if kind_of(test[0]).reads is not Reads.WINDOW:
        return test
    members = members_of(*test, sums)
    return test[0], tuple(members.values), members.weights.tobytes(), members.divisor


class Players:
    """The columns come first, and then the `tests`. `of_nodes` is each split's player.

    `by` says which tests are `shown` with a value of their own. The others' values are shared among
    their columns.
    """

    def __init__(self, trees: Trees, schema: Schema, by: str) -> None:
        self._schema = schema
        self._sums = trees.sums
        self.of_nodes = trees.nodes["first"].copy()
        self.tests: list[tuple[int, int, int]] = []
        derived = np.flatnonzero(~reading(trees.nodes, Reads.COLUMN))
        used, indices = np.unique(subjects(trees.nodes[derived]), axis=0, return_inverse=True)
        numbers: dict[Any, int] = {}
        players = np.empty(len(used), np.int32)
        for index, test in enumerate(map(tuple, used.tolist())):
            identity = _identity(test, trees.sums)
            if identity not in numbers:
                numbers[identity] = schema.n_columns + len(self.tests)
                self.tests.append(test)
            players[index] = numbers[identity]
        self.of_nodes[derived] = players[indices.ravel()]
        self.shown = [test for test in self.tests if kind_of(test[0]).reads in SHOWN_BY[by]]

    @property
    def test_names(self) -> list[str]:
        """As in rules."""
        return [subject(*test, self._schema, self._sums) for test in self.shown]

    @property
    def truths(self) -> frozenset[int]:
        """Those that are comparisons."""
        numbered = enumerate(self.shown, self._schema.n_columns)
        return frozenset(player for player, test in numbered if kind_of(test[0]).cut == TRUTH)

    def members(self) -> tuple[Array, Array, Array]:
        """`Game.member_starts`, `members` and `portions`."""
        n_columns = self._schema.n_columns
        results = {test: result for result, test in enumerate(self.shown, n_columns)}
        shares = [
            ([results[test]], np.ones(1)) if test in results else credits_of(*test, self._sums)
            for test in self.tests
        ]
        counts = [1] * n_columns + [len(columns) for columns, _ in shares]
        members = np.concatenate([np.arange(n_columns), *(columns for columns, _ in shares)])
        portions = np.concatenate([np.ones(n_columns), *(parts for _, parts in shares)])
        return np.cumsum([0, *counts]), members, portions

    def numbers(self, table: Array) -> Array:
        """Rows x the columns and the shown tests."""
        if not self.shown:
            return table.astype(np.float64)
        data = np.empty((len(table), table.shape[1] + len(self.shown)))
        data[:, : table.shape[1]] = table
        candidates = np.array([(*test, 0) for test in self.shown], CANDIDATE)
        for top in range(0, len(table), _BLOCK):
            rows = table[top : top + _BLOCK]
            numbers = np.empty((len(candidates), len(rows)))
            read_features(rows, candidates, self._sums, numbers)
            data[top : top + _BLOCK, table.shape[1] :] = numbers.T
        for player in self.truths:
            data[:, player] = 1 - data[:, player]
        return data
