"""Chooses how a table holds its floats, which settles the method of search but never the trees."""

from enum import Enum, auto

import numpy as np

from fastml._core.types import Array
from fastml.kernels.exact.records import FIRST_RANK, NO_RANK, Limits, Targets

_READS_PER_CELL = 4  # from which ranking a table repays its time
# A single tree gains from ranks on a table of at least so many rows, and of fewer columns.
_TALL = 2**15
_WIDE = 64
_MOST_CLASSES = 16  # past which the bounds on a single tree's ranks cost more than they save


class TableLayout(Enum):
    """How a table holds floats."""

    BY_COLUMN = auto()
    BY_ROW = auto()
    RANKED = auto()  # by row, beside their ranks


def _can_rank(targets: Targets) -> bool:
    return (
        targets.criterion.has_sums and targets.whole and len(targets.weights) < NO_RANK - FIRST_RANK
    )


def forest_layout(
    targets: Targets, limits: Limits, n_trees: int, max_depth: int | None
) -> TableLayout:
    """For trees whose targets and limits are like these."""
    if limits.random_cuts:
        return TableLayout.BY_ROW if targets.criterion.has_sums else TableLayout.BY_COLUMN
    n_columns, n_drawn = limits.draws[0] if limits.draws.size else (1, 1)
    depth = min(max_depth or np.inf, np.log2(len(targets.weights)))
    repays = n_trees * depth * n_drawn >= _READS_PER_CELL * n_columns
    return TableLayout.RANKED if _can_rank(targets) and repays else TableLayout.BY_COLUMN


def tree_layout(targets: Targets, limits: Limits, values: Array) -> TableLayout:
    """Sorted lists are faster than ranks where a vector sweep serves them, and for very many
    classes, because the bound on a bin of ranks takes a step for each class."""
    if targets.n_classes > _MOST_CLASSES:
        return TableLayout.BY_COLUMN
    has_vector_sweep = targets.criterion.squared_error_factor > 0 and targets.n_classes <= 2
    suits_ranks = len(values) >= _TALL and values.shape[1] < _WIDE and not limits.draws.size
    return (
        TableLayout.RANKED
        if _can_rank(targets) and suits_ranks and not has_vector_sweep
        else TableLayout.BY_COLUMN
    )
