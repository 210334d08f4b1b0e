"""How to boost, apart from any estimator."""

from dataclasses import dataclass, field
from typing import Any

from fastml._boosting.constraints import Constraints
from fastml._core.scales import tame_scale
from fastml._core.types import Array
from fastml._data.offset import Offset
from fastml._model.node_tests import reads_column
from fastml.kernels.boosting.losses import Loss
from fastml.kernels.splits.records import Sums

MAX_LEAVES = 4096


@dataclass(frozen=True)
class Parameters:
    """The settings that depend on the rows are checked when those are known; the others are
    sound."""

    loss: Loss
    offset: Offset = field(default_factory=Offset)
    constraints: Constraints | None = None
    rate: float = 0.1
    max_leaves: int = 31
    min_samples_leaf: int | float = 20
    max_depth: int = MAX_LEAVES
    l2: float | str = "auto"
    l2_factor: float = 1.0  # of the penalty that "auto" stands for
    max_bins: int = 255
    most_categories: int = 255  # of a column that is not target-encoded
    cuts_subsets: bool = True  # of an encoded column's well-filled categories
    subsample: float = 1.0
    max_features: Any = None
    n_cuts: int = 0  # that a node draws for each feature; 0 evaluates them all
    max_memory: float = 8.0
    seed: int = 0

    def target_unit(self, targets: Array | float) -> float:
        """What targets and scores are divided by during a fit."""
        return tame_scale(targets) if self.loss.is_scaled else 1.0

    def permitted(self, candidates: Array, sums: Sums) -> Array:
        """Those that cannot break a constraint, or the prediction's proportion to the exposure."""
        if self.offset.logged is not None:
            candidates = candidates[~reads_column(candidates, self.offset.logged, sums)]
        return self.constraints.permitted(candidates, sums) if self.constraints else candidates
