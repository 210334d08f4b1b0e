"""How large a sample each tree takes its shape from.

A sample's *rate* is the chance that a row is drawn if its gradient and hessian are the means. After
each tree, the rate moves so that a typical split gains a fixed multiple of what the draw's noise
would gain. So samples are small while the signal is strong, and grow as it fades.
"""

import math

import numpy as np

from fastml._booster.plan import BoostingPlan
from fastml._core.types import Array
from fastml.kernels.binning.records import BINS, FEATURE_BLOCK
from fastml.kernels.boosting.records import MOST_RARITY
from fastml.kernels.splits.records import SUBSET

GRADIENT_SHARE = 0.8  # of a row's chance. The rest follows its hessian.
_SIGNAL = 64  # what a typical split is to gain, over a random cut of the draw's noise
_HIGHEST_RATE = 4.0
_RARE_LEAVES = 2  # a sample holds so many times the rows that a leaf needs, of any rare bin
_RARE_ROWS = 20  # and counts a leaf as needing at least so many


def first_rate(plan: BoostingPlan) -> float:
    """That of the first tree."""
    return 2 * plan.least_rate if plan.samples else math.inf


def next_rate(plan: BoostingPlan, rate: float, gains: Array, noise: float) -> float:
    """`gains` are those of the nodes of a grown tree, on all the rows, with 0 for its leaves.
    `noise` is what a random cut gains from the draw."""
    signal = math.inf
    if noise:
        n_splits = min(len(gains) // 2, plan.max_leaves - 1)
        signal = math.exp(np.log1p(gains[gains > 0] / noise).sum() / max(n_splits, 1))
    rate *= max((_SIGNAL / signal) ** 0.3, 0.8)
    rate = 2 ** (round(64 * math.log2(rate)) / 64)  # so that no rounding error can change it
    return min(max(rate, plan.least_rate), _HIGHEST_RATE)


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
