"""Adds up what each column, and each test, saved in training."""

from collections import defaultdict
from typing import Protocol

import numpy as np

from fastml._inputs import Schema
from fastml.kernels.records import CATEGORY, COMPARISON, DIFFERENCE, WINDOW, Array, Windows
from fastml.tree._rules import subject


class Fitted(Protocol):
    """One tree or many."""

    @property
    def tests(self) -> Array: ...
    @property
    def gains(self) -> Array: ...
    @property
    def windows(self) -> Windows: ...


def _splits(trees: Fitted) -> tuple[Array, Array, Array, Array]:
    """The kind, columns and share of the whole gain of every split."""
    inner = trees.tests["left"] > 0
    tests, gains = trees.tests[inner], trees.gains[inner]
    second = np.where(tests["kind"] == CATEGORY, 0, tests["second"])
    return tests["kind"], tests["first"], second, gains / (gains.sum() or 1)


def by_column(trees: Fitted, schema: Schema) -> Array:
    """Each column's share of the gain. The members of a pair or a window share theirs equally."""
    kind, first, second, gains = _splits(trees)
    pair, window = (kind == COMPARISON) | (kind == DIFFERENCE), kind == WINDOW
    shares = np.zeros(schema.n_columns)
    np.add.at(shares, first[~window], np.where(pair, gains / 2, gains)[~window])
    np.add.at(shares, second[pair], gains[pair] / 2)
    lengths = np.diff(trees.windows.starts)
    of_windows = np.bincount(first[window], gains[window], len(lengths))
    np.add.at(shares, trees.windows.columns, np.repeat(of_windows / lengths, lengths))
    return shares


def by_test(trees: Fitted, schema: Schema) -> dict[str, float]:
    """The share of the gain of each column, pair and window in use, largest first."""
    *tests, gains = _splits(trees)
    unique, inverse = np.unique(np.column_stack(tests), axis=0, return_inverse=True)
    shares: dict[str, float] = defaultdict(float)
    for (kind, first, second), gain in zip(
        unique, np.bincount(inverse.ravel(), gains), strict=True
    ):
        shares[subject(kind, first, second, schema, trees.windows)] += float(gain)
    return dict(sorted(shares.items(), key=lambda item: -item[1]))
