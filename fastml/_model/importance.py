"""Adds up what each column, and each test, saved in training."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from fastml._core.types import Array
from fastml._model.model import Model
from fastml._trees.node_tests import credits_of, subjects
from fastml._trees.wording import subject


def _shares(model: Model) -> Iterator[tuple[list[int], float]]:
    """The kind and the columns of each number that is tested, with its share of the whole gain. As
    in scikit-learn, each tree of a forest counts alike."""
    trees = model.trees
    splits = trees.splits
    gains = trees.gains(splits)
    if not model.is_boosted:
        owners = np.searchsorted(trees.starts, splits, "right") - 1
        totals = np.bincount(owners, gains)[owners]
        gains = gains / np.where(totals > 0, totals, 1)
    kind, first, second = subjects(trees.nodes[splits]).T
    keys = (kind * (first.max(initial=0) + 1) + first) * (second.max(initial=0) + 1) + second
    _, examples, indices = np.unique(keys, return_index=True, return_inverse=True)
    tests = np.column_stack([kind, first, second])[examples].tolist()
    return zip(tests, np.bincount(indices, gains / (gains.sum() or 1)).tolist(), strict=True)


def by_column(model: Model) -> Array:
    """Each column's share of the gain."""
    shares = np.zeros(model.schema.n_columns)
    for (kind, first, second), share in _shares(model):
        columns, parts = credits_of(kind, first, second, model.trees.sums)
        shares[columns] += share * parts
    return shares


def by_test(model: Model) -> dict[str, float]:
    """The share of the gain of each column, pair and sum in use, largest first."""
    shares: dict[str, float] = defaultdict(float)
    for (kind, first, second), share in _shares(model):
        shares[subject(kind, first, second, model.schema, model.trees.sums)] += share
    return dict(sorted(shares.items(), key=lambda item: -item[1]))
