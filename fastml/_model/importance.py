"""Adds up what each column, and each test, saved in training."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from fastml._core.types import Array
from fastml._data.schema import Schema
from fastml._model.node_tests import credits_of, subjects
from fastml._model.rules import subject
from fastml._model.trees import Trees


def _shares(trees: Trees) -> Iterator[tuple[list[int], float]]:
    """The kind and the columns of each number that is tested, with its share of the whole gain."""
    splits = trees.splits
    gains = trees.gains(splits)
    kind, first, second = subjects(trees.nodes[splits]).T
    keys = (kind * (first.max(initial=0) + 1) + first) * (second.max(initial=0) + 1) + second
    _, examples, indices = np.unique(keys, return_index=True, return_inverse=True)
    tests = np.column_stack([kind, first, second])[examples].tolist()
    return zip(tests, np.bincount(indices, gains / (gains.sum() or 1)).tolist(), strict=True)


def by_column(trees: Trees, schema: Schema) -> Array:
    """Each column's share of the gain."""
    shares = np.zeros(schema.n_columns)
    for (kind, first, second), share in _shares(trees):
        columns, parts = credits_of(kind, first, second, trees.sums)
        shares[columns] += share * parts
    return shares


def by_test(trees: Trees, schema: Schema) -> dict[str, float]:
    """The share of the gain of each column, pair and sum in use, largest first."""
    shares: dict[str, float] = defaultdict(float)
    for (kind, first, second), share in _shares(trees):
        shares[subject(kind, first, second, schema, trees.sums)] += share
    return dict(sorted(shares.items(), key=lambda item: -item[1]))
