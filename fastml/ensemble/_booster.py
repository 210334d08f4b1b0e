"""Grows boosting's trees from the sums that a source of rows gives."""

import math

import numpy as np

from fastml.ensemble._rows import Rows
from fastml.ensemble._stack import Stack
from fastml.kernels.boosting.crew import CHOOSE, DIFFERENTIATE, FILL, PART, PLANT, SCAN, UPDATE
from fastml.kernels.boosting.records import LOGISTIC, QUANTILE
from fastml.kernels.records import NODE, Array
from fastml.kernels.traverse import Trees

_SIGN = np.uint64(2**63)


def _quantiles(rows: Rows, nodes: Array) -> Array:
    """Each node's least residual with the plan's quantile of the weight at or below it.

    It is found a byte at a time, from sums alone, so the rows need not be in one place.
    """

    def as_floats(keys: Array) -> Array:  # keys sort as the floats that they stand for
        floats = np.where(keys >= _SIGN, keys ^ _SIGN, ~keys).view(np.float64)
        return np.where(floats == floats, floats, np.where(keys >= _SIGN, np.inf, -np.inf))

    rows.sort_residuals(nodes)
    needed = rows.weight_up_to(np.full((len(nodes), 1), np.inf)) * rows.plan.quantile * (1 - 1e-12)
    keys = np.zeros((len(nodes), 1), np.uint64)
    for shift in range(56, -1, -8):
        ends = keys + (np.arange(256, dtype=np.uint64) << shift) + (2**shift - 1)
        byte = np.argmax(rows.weight_up_to(as_floats(ends)) >= needed, axis=1, keepdims=True)
        keys += byte.astype(np.uint64) << shift
    return np.where(needed > 0, as_floats(keys), 0.0)[:, 0]


def find_baseline(rows: Rows, n_classes: int) -> Array:
    """The best constant scores, which the trees then correct."""
    if rows.plan.loss == QUANTILE:
        return _quantiles(rows, np.zeros(1, np.int64))
    sums = rows.target_sums(n_classes)
    if not n_classes:
        return sums[1:] / sums[0]
    logs = np.log(np.maximum(sums / sums.sum(), 1e-15))
    return logs[1:] - logs[0] if rows.plan.loss == LOGISTIC else logs


def _scale(total: float, bits: int) -> float:
    """A power of two that brings a sum just under 2**bits."""
    if not math.isfinite(total):
        raise ValueError("Boosting overflowed. Lower learning_rate, or rescale y or the weights.")
    return math.ldexp(1.0, min(bits - math.frexp(total)[1], 1023))


def grow_round(
    rows: Rows, rate: float, n_features: int, rng: np.random.Generator, unit: float
) -> list[Stack]:
    """Add a tree for each output, on `n_features` features. Gains are given in `unit` squared."""
    shards, order = rows.shards, rows.shards.orders[0]
    rows.run(DIFFERENTIATE)
    order["seed"], trees = rng.integers(2**62), []
    for output, (gradients, hessians) in enumerate(shards.sums.sum(axis=0).reshape(-1, 2).tolist()):
        order["output"], order["filled"] = output, 0
        order["gradient_scale"] = _scale(gradients, 61)
        order["hessian_scale"] = _scale(hessians, 62 - shards.count_bits)
        if n_features < len(shards.active):
            shards.active[:] = rng.permutation(len(shards.active)) < n_features
        trees.append(_grow_tree(rows, rate, unit))
    return trees


@np.errstate(over="ignore")  # the next round reports it
def _grow_tree(rows: Rows, rate: float, unit: float) -> Stack:
    plan, shards, sapling, order = rows.plan, rows.shards, rows.sapling, rows.shards.orders[0]
    sapling.size[0] = 1
    sapling.nodes.view(np.uint8).fill(0)
    sapling.cuts.view(np.uint8).fill(0)
    growing = rows.run(PLANT | FILL | SCAN | CHOOSE)
    while growing:
        growing = rows.run(PART | FILL | SCAN | CHOOSE)

    size, gradient_scale, hessian_scale = (
        sapling.size[0],
        order["gradient_scale"],
        order["hessian_scale"],
    )
    nodes, cuts = sapling.nodes[:size].view(np.uint8).copy().view(NODE), sapling.cuts[:size]
    leaves = np.flatnonzero(nodes["left"] == 0)
    if plan.loss == QUANTILE:
        steps = _quantiles(rows, leaves)
    else:
        hessians = (cuts["rest"][leaves] >> shards.count_bits) / hessian_scale
        steps = (
            -cuts["gradient"][leaves]
            / gradient_scale
            / (np.maximum(hessians, plan.min_hessian) + plan.l2)
        )
    shards.steps.fill(0)
    shards.steps[leaves] = nodes["threshold"][leaves] = rate * steps
    nodes["first"][leaves] = order["output"]
    rows.run(UPDATE)

    gains = np.where(nodes["left"], cuts["gain"], 0) * hessian_scale
    gains = gains / (gradient_scale * unit) / (gradient_scale * unit)
    subsets = sapling.subsets[: size // 2 * plan.subset_bytes].copy()
    trees = Trees(nodes, np.array([0, size]), subsets, np.empty((0, plan.n_outputs)))
    return Stack(trees, plan.windows, gains)
