"""How to boost, apart from any estimator."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fastml._core.scales import tame_scale
from fastml._core.settings import rows_wanted
from fastml._core.types import Array
from fastml._data.labelled import Labelled
from fastml._data.offset import Offset
from fastml._model.constraints import Constraints
from fastml._model.losses import Loss
from fastml._trees.node_tests import reads_column
from fastml.kernels.splits.records import Sums

MAX_LEAVES = 4096


@dataclass(frozen=True)
class Parameters:
    """The settings that depend on the rows are checked when those are known; the others are
    sound."""

    loss: Loss
    offset: Offset = field(default_factory=Offset)
    constraints: Constraints | None = None
    lined: tuple[int, ...] = ()  # the columns of a line that comes before the trees
    rate: float = 0.1
    max_leaves: int = 31
    min_samples_leaf: int | float = 20
    max_depth: int = MAX_LEAVES
    l2: float | str = "auto"
    l2_factor: float = 1.0  # of the penalty that "auto" stands for
    prunes: bool = False  # the splits that gain no more than noise would, unless l2 is 0
    max_bins: int = 255
    most_categories: int = 255  # of a column that is not target-encoded
    cuts_subsets: bool = True  # of an encoded column's well-filled categories
    subsample: float = 1.0
    samples: bool = True  # a large table's rows, to find each tree's shape
    most_rate: float = np.inf  # of that sample. If it is finite, a small table is sampled too.
    max_features: Any = None
    n_cuts: int = 0  # that a node draws for each feature; 0 evaluates them all
    max_memory: float = 8.0
    seed: int = 0
    largest_target: float = 0.0  # if other rows' losses are to be in the same unit: theirs

    def target_unit(self, targets: Array | float) -> float:
        """What targets and scores are divided by during a fit."""
        return tame_scale(targets) if self.loss.is_scaled else 1.0

    def min_leaf(self, n_rows: int) -> int:
        """The fewest rows in a leaf."""
        return rows_wanted("min_samples_leaf", self.min_samples_leaf, 1, n_rows)

    def most_leaves(self, n_rows: int) -> int:
        """Of a tree."""
        return min(self.max_leaves, 2**self.max_depth, max(n_rows // self.min_leaf(n_rows), 1))

    def permits(self, candidates: Array, sums: Sums) -> Array:
        """Which cannot break a constraint, or the prediction's proportion to the exposure."""
        is_permitted = np.ones(len(candidates), np.bool_)
        if self.constraints and len(candidates):
            is_permitted &= self.constraints.permits(candidates, sums)
        if self.offset.logged is not None:
            is_permitted &= ~reads_column(candidates, self.offset.logged, sums)
        return is_permitted

    def check_rows(self, rows: Labelled) -> None:
        """Refuse targets and offsets that the objective cannot use."""
        for own in rows.by_target():
            self.loss.check(own.targets)
        self.offset.parts(rows.values)
