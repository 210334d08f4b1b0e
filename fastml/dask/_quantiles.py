"""Quantiles of residuals, from sums alone, so that the rows need not be on one machine."""

from collections.abc import Callable

import numpy as np

from fastml._core.types import Array
from fastml.kernels.boosting.quantiles import SLACK
from fastml.kernels.boosting.records import Shards

_SIGN = np.uint64(2**63)


class SortedResiduals:
    """Those of one worker's rows in the bag, in some groups of the latest tree's leaves."""

    def __init__(self, shards: Shards, groups: Array) -> None:
        scores = shards.scores[shards.request[0]["output"]]
        leaves, is_out_of_bag = np.divmod(shards.row_leaves, 2)
        row_groups = np.where(is_out_of_bag, -1, groups[leaves]).astype(np.int16)
        by_group = np.argsort(row_groups, kind="stable")
        starts = np.searchsorted(row_groups[by_group], np.arange(groups.max() + 1))
        self._groups = []
        for rows in np.split(by_group, starts)[1:]:
            residuals = shards.targets[rows] - scores[rows]
            order = np.argsort(residuals)
            weights_below = np.append(0, np.cumsum(shards.weights[rows[order]]))
            self._groups.append((residuals[order], weights_below))

    def weight_up_to(self, probes: Array) -> Array:
        """For each group, the weight of the residuals at or below each of its probes."""
        found = []
        for (residuals, weights_below), own_probes in zip(self._groups, probes, strict=True):
            found.append(weights_below[residuals.searchsorted(own_probes, "right")])
        return np.array(found)


def _as_floats(keys: Array) -> Array:
    """The floats that some 64-bit keys stand for, which sort as they do. No key is NaN."""
    floats = np.where(keys >= _SIGN, keys ^ _SIGN, ~keys).view(np.float64)
    return np.where(np.isnan(floats), np.where(keys >= _SIGN, np.inf, -np.inf), floats)


def find_quantiles(weight_up_to: Callable[[Array], Array], n_groups: int, quantile: float) -> Array:
    """Each group's least residual with that share of the weight up to it, a byte at a time."""
    needed = weight_up_to(np.full((n_groups, 1), np.inf)) * quantile * SLACK
    keys = np.zeros((n_groups, 1), np.uint64)
    for shift in range(56, -1, -8):
        ends = keys + (np.arange(256, dtype=np.uint64) << shift) + (2**shift - 1)
        byte = np.argmax(weight_up_to(_as_floats(ends)) >= needed, axis=1, keepdims=True)
        keys += byte.astype(np.uint64) << shift
    return np.where(needed > 0, _as_floats(keys), 0.0)[:, 0]
