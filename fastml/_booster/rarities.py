"""Keeps the rows of rare bins in every tree's sample."""

import numpy as np

from fastml._booster.plan import BoostingPlan
from fastml._core.types import Array
from fastml.kernels.binning.records import BINS, FEATURE_BLOCK
from fastml.kernels.boosting.records import MOST_RARITY
from fastml.kernels.splits.records import SUBSET

_RARE_LEAVES = 2  # a sample holds so many times the rows that a leaf needs, of any rare bin
_RARE_ROWS = 20  # and counts a leaf as needing at least so many


def bin_rarities(plan: BoostingPlan, counts: Array) -> Array:
    """The least chance of each bin's rows, such that any cut which parts a few rows from the rest
    can be seen in the sample. A threshold parts a bin only with all those on one side of it."""
    binning = plan.binning
    counts = counts[: len(binning.n_bins)]
    is_missing = np.arange(BINS) == binning.n_bins[:, None]
    of_values = counts * ~is_missing
    tails = np.minimum(of_values.cumsum(axis=1), of_values[:, ::-1].cumsum(axis=1)[:, ::-1])
    is_apart = is_missing | (binning.candidates["cut"] == SUBSET)[:, None]
    sizes = np.where(is_apart, counts, tails)
    wanted = _RARE_LEAVES * max(plan.parameters.min_leaf(plan.summary.n_rows), _RARE_ROWS)
    rarities = np.zeros((plan.n_blocks * FEATURE_BLOCK, BINS), np.uint8)
    rarities[: len(sizes)] = np.minimum(MOST_RARITY * wanted // np.maximum(sizes, 1), MOST_RARITY)
    return rarities
