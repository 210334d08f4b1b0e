"""Who shares out a prediction: each column, and each pair, window or sum that the trees test."""

from typing import Any

import numpy as np

from fastml._core.types import Array
from fastml._data.schema import Schema
from fastml._trees.fitted import Trees
from fastml._trees.kinds import Reads, kind_of, members_of, reading, subjects
from fastml._trees.rules import subject
from fastml.kernels.boosting.binning import read_features
from fastml.kernels.splits.records import CANDIDATE, TRUTH, Sums

_BLOCK = 4096


def _identity(test: tuple[int, int, int], sums: Sums) -> Any:
    """Equal for tests that read the same number, as two copies of one sum do."""
    if kind_of(test[0]).reads is not Reads.SUM:
        return test
    terms = slice(sums.starts[test[1]], sums.starts[test[1] + 1])
    return sums.columns[terms].tobytes(), sums.weights[terms].tobytes(), sums.divisors[test[1]]


class Players:
    """The columns come first, and then the `tests`. `of_nodes` is each split's player."""

    def __init__(self, trees: Trees, schema: Schema) -> None:
        self._schema = schema
        self._sums = trees.sums
        self.of_nodes = trees.nodes["first"].copy()
        self.tests: list[tuple[int, int, int]] = []
        derived = np.flatnonzero(~reading(trees.nodes, Reads.COLUMN))
        used, places = np.unique(subjects(trees.nodes[derived]), axis=0, return_inverse=True)
        numbers: dict[Any, int] = {}
        players = np.empty(len(used), np.int32)
        for place, test in enumerate(map(tuple, used.tolist())):
            identity = _identity(test, trees.sums)
            if identity not in numbers:
                numbers[identity] = schema.n_columns + len(self.tests)
                self.tests.append(test)
            players[place] = numbers[identity]
        self.of_nodes[derived] = players[places.ravel()]

    def __len__(self) -> int:
        return self._schema.n_columns + len(self.tests)

    @property
    def test_names(self) -> list[str]:
        """As in rules."""
        return [subject(*test, self._schema, self._sums) for test in self.tests]

    @property
    def truths(self) -> frozenset[int]:
        """Those that are comparisons."""
        numbered = enumerate(self.tests, self._schema.n_columns)
        return frozenset(player for player, test in numbered if kind_of(test[0]).cut == TRUTH)

    def members(self, by_test: bool) -> tuple[Array, Array, Array]:
        """`Game.member_starts`, `members` and `portions`."""
        n_alone = len(self) if by_test else self._schema.n_columns
        shared = [] if by_test else [members_of(*test, self._sums) for test in self.tests]
        counts = [1] * n_alone + [len(columns) for columns, _ in shared]
        members = np.concatenate([np.arange(n_alone), *(columns for columns, _ in shared)])
        portions = np.concatenate([np.ones(n_alone), *(parts for _, parts in shared)])
        return np.cumsum([0, *counts]), members, portions

    def numbers(self, table: Array) -> Array:
        """Rows x players."""
        data = np.empty((len(table), len(self)))
        data[:, : table.shape[1]] = table
        candidates = np.array([(*test, 0) for test in self.tests], CANDIDATE)
        for top in range(0, len(table), _BLOCK):
            rows = table[top : top + _BLOCK]
            numbers = np.empty((len(candidates), len(rows)))
            read_features(rows, candidates, self._sums, numbers)
            data[top : top + _BLOCK, table.shape[1] :] = numbers.T
        for player in self.truths:
            data[:, player] = 1 - data[:, player]
        return data
