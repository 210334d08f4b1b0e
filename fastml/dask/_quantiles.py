"""Quantiles of residuals, from sums alone, so that the rows need not be on one machine."""

from collections.abc import Callable

import numpy as np

from fastml._core.types import Array
from fastml.kernels.boosting.quantiles import SLACK
from fastml.kernels.boosting.records import Shards

_SIGN = np.uint64(2**63)


class SortedResiduals:
    """Those of one worker's sampled rows, in some nodes of the latest tree."""

    def __init__(self, shards: Shards, nodes: Array) -> None:
        scores = shards.scores[shards.request[0]["output"]]
        self._nodes = []
        for node in nodes:
            ranges = shards.ranges[: shards.n_training, 2 * node : 2 * node + 2]
            rows = np.concatenate([shards.rows[start:end] for start, end in ranges])
            rows = rows[shards.rounded[1::2][rows] != 0]
            residuals = shards.targets[rows] - scores[rows]
            order = np.argsort(residuals)
            weights_below = np.append(0, np.cumsum(shards.weights[rows[order]]))
            self._nodes.append((residuals[order], weights_below))

    def weight_up_to(self, probes: Array) -> Array:
        """For each node, the weight of the residuals at or below each of its probes."""
        found = []
        for (residuals, weights_below), own_probes in zip(self._nodes, probes, strict=True):
            found.append(weights_below[residuals.searchsorted(own_probes, "right")])
        return np.array(found)


def _as_floats(keys: Array) -> Array:
    """The floats that some 64-bit keys stand for, which sort as they do. No key is NaN."""
    floats = np.where(keys >= _SIGN, keys ^ _SIGN, ~keys).view(np.float64)
    return np.where(np.isnan(floats), np.where(keys >= _SIGN, np.inf, -np.inf), floats)


def find_quantiles(weight_up_to: Callable[[Array], Array], n_nodes: int, quantile: float) -> Array:
    """Each node's least residual with that share of the weight at or below it, a byte at a time."""
    needed = weight_up_to(np.full((n_nodes, 1), np.inf)) * quantile * SLACK
    keys = np.zeros((n_nodes, 1), np.uint64)
    for shift in range(56, -1, -8):
        ends = keys + (np.arange(256, dtype=np.uint64) << shift) + (2**shift - 1)
        byte = np.argmax(weight_up_to(_as_floats(ends)) >= needed, axis=1, keepdims=True)
        keys += byte.astype(np.uint64) << shift
    return np.where(needed > 0, _as_floats(keys), 0.0)[:, 0]
