"""How to boost, apart from any estimator."""

from dataclasses import dataclass
from typing import Any

from fastml.kernels.boosting.losses import Loss

MAX_LEAVES = 4096


@dataclass(frozen=True)
class Recipe:
    """The settings that depend on the rows are checked when those are known; the others are
    sound."""

    loss: Loss
    rate: float
    max_leaves: int
    min_samples_leaf: int | float
    max_depth: int = MAX_LEAVES
    l2: float | str = "auto"
    l2_factor: float = 1.0  # of the penalty that "auto" stands for
    max_bins: int = 255
    most_categories: int = 255  # of a column that is cut by subsets, and not by scores
    subsample: float = 1.0
    max_features: Any = None
    n_cuts: int = 0  # that a node draws for each feature; 0 weighs them all
    max_memory: float = 8.0
    seed: int = 0
