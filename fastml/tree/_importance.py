"""Adds up what each column, and each test, saved in training."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from fastml._inputs import Schema
from fastml.kernels.records import CATEGORY, COMPARISON, DIFFERENCE, WINDOW, Array
from fastml.tree._nodes import Nodes
from fastml.tree._rules import subject


def _splits(trees: Sequence[Nodes]) -> tuple[Array, Array, Array, Array]:
    """The kind, columns and share of the whole gain of every split."""
    tests = np.concatenate([tree.tests[tree.splits] for tree in trees])
    gains = np.concatenate([tree.gains() for tree in trees])
    second = np.where(tests["kind"] == CATEGORY, 0, tests["second"])
    return tests["kind"], tests["first"], second, gains / (gains.sum() or 1)


def by_column(trees: Sequence[Nodes], schema: Schema) -> Array:
    """Each column's share of the gain. The members of a pair or a window share theirs equally."""
    kind, first, second, gains = _splits(trees)
    pair, window = (kind == COMPARISON) | (kind == DIFFERENCE), kind == WINDOW
    shares = np.zeros(schema.n_columns)
    np.add.at(shares, first[~window], np.where(pair, gains / 2, gains)[~window])
    np.add.at(shares, second[pair], gains[pair] / 2)
    lengths = np.diff(trees[0].windows.starts)
    of_windows = np.bincount(first[window], gains[window], len(lengths))
    np.add.at(shares, trees[0].windows.columns, np.repeat(of_windows / lengths, lengths))
    return shares


def by_test(trees: Sequence[Nodes], schema: Schema) -> dict[str, float]:
    """The share of the gain of each column, pair and window in use, largest first."""
    *tests, gains = _splits(trees)
    unique, inverse = np.unique(np.column_stack(tests), axis=0, return_inverse=True)
    shares: dict[str, float] = defaultdict(float)
    for (kind, first, second), gain in zip(
        unique, np.bincount(inverse.ravel(), gains), strict=True
    ):
        shares[subject(kind, first, second, schema, trees[0].windows)] += float(gain)
    return dict(sorted(shares.items(), key=lambda item: -item[1]))
