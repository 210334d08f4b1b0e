"""How much more a split gains by chance when the rows come in groups.

Where a feature and the noise are both shared within groups, the rows count for fewer than they are.
The factor is Moulton's (1986): for copies it is their number, and for a feature that varies freely
within each group it is 1.
"""

import numpy as np

from fastml._core.types import Array
from fastml._data.copies import mean_group_size
from fastml._data.folds import group_numbers
from fastml._data.inputs import dense
from fastml._data.labelled import Labelled
from fastml._trees.kinds import Reads
from fastml._trees.node_tests import reading

_SAMPLE = 20_000  # rows
_MOST_CLASSES = 10
_MOST_CELLS = 2**24  # of a sparse sample, beyond which every column is taken to be shared


def _correlation(numbers: Array, groups: Array) -> float:
    """That between the ranks of two rows of one group, from 0 to 1."""
    _, indices, counts = np.unique(numbers, return_inverse=True, return_counts=True)
    ranks = (np.cumsum(counts) - counts / 2 - len(numbers) / 2)[indices]
    sizes = np.bincount(groups)
    squares = np.square(ranks)
    most = (squares * (sizes[groups] - 1)).sum()
    products = np.square(np.bincount(groups, ranks)).sum() - squares.sum()
    return float(np.clip(products / most, 0, 1)) if most else 0.0


def _correlations(rows: Labelled, n_classes: int) -> tuple[float, Array]:
    """Of the target, and of each column."""
    groups = group_numbers(rows.groups, len(rows))
    goals = [rows.targets]
    if n_classes > 2:
        commonest = np.argsort(-np.bincount(rows.targets), kind="stable")[:_MOST_CLASSES]
        goals = [rows.targets == label for label in commonest]
    of_target = float(np.mean([_correlation(goal, groups) for goal in goals]))
    if rows.sparse and np.prod(rows.values.shape) > _MOST_CELLS:
        return of_target, np.ones(rows.values.shape[1])
    return of_target, np.array([_correlation(column, groups) for column in dense(rows.values).T])


def relatedness(rows: Labelled, n_classes: int, candidates: Array) -> Array:
    """The factor of each candidate, by the most shared of its columns."""
    size = mean_group_size(rows.groups)
    if size < 1.05:
        return np.full(len(candidates), size)
    numbers = group_numbers(rows.groups, len(rows))
    stride = -(-len(rows) // _SAMPLE)
    is_sampled = numbers % min(stride, 1 + numbers.max() // 100) == 0
    sample = np.flatnonzero(is_sampled)
    sample = sample[:: -(-len(sample) // _SAMPLE)]
    of_target, of_columns = rows[sample].each(_correlations, n_classes)[0]
    shared = np.full(len(candidates), of_columns.max())
    has_columns = ~reading(candidates, Reads.WINDOW)
    shared[has_columns] = of_columns[candidates["first"][has_columns]]
    pairs = reading(candidates, Reads.PAIR)
    shared[pairs] = np.maximum(shared[pairs], of_columns[candidates["second"][pairs]])
    return 1 + (size - 1) * of_target * shared
