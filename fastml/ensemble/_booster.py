"""Grows boosting's trees from the sums that a source of rows gives."""

import math

import numpy as np

from fastml.ensemble._rows import Plan, Rows
from fastml.ensemble._stack import Stack
from fastml.kernels.boosting.crew import CHOOSE, DIFFERENTIATE, FILL, PART, PLANT, SCAN, UPDATE
from fastml.kernels.boosting.records import LOGISTIC, QUANTILE, SQUARED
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
        return _quantiles(rows, np.zeros(1, np.int64)) * rows.plan.target_unit
    sums = rows.target_sums(n_classes)
    if not n_classes:
        return sums[1:] / sums[0] * rows.plan.target_unit
    logs = np.log(np.maximum(sums / sums.sum(), 1e-15))
    return logs[1:] - logs[0] if rows.plan.loss == LOGISTIC else logs


def _scale(total: float, bits: int) -> float:
    """A power of two that brings a sum just under 2**bits."""
    return math.ldexp(1.0, min(bits - math.frexp(total)[1], 1023))


def grow_round(rows: Rows, rate: float, n_features: int, rng: np.random.Generator) -> list[Stack]:
    """Add a tree for each output, on `n_features` features."""
    shards, order = rows.shards, rows.shards.orders[0]
    if rows.plan.loss == QUANTILE:
        exponents, count = rows.residual_exponents().tolist()
        order["typical_residual"] = max(2.0 ** (exponents / max(count, 1)), 5e-324)
    rows.run(DIFFERENTIATE)
    order["seed"], trees = rng.integers(2**62), []
    for output, (gradients, hessians) in enumerate(shards.sums.sum(axis=0).reshape(-1, 2).tolist()):
        order["output"], order["filled"] = output, 0
        order["gradient_scale"] = _scale(gradients, 61)
        order["hessian_scale"] = _scale(hessians, 62 - shards.count_bits)
        if n_features < len(shards.active):
            shards.active[:] = rng.permutation(len(shards.active)) < n_features
        trees.append(_grow_tree(rows, rate))
    return trees


def _steps(plan: Plan, gradients: Array, hessians: Array, rate: float) -> Array:
    """The leaves' Newton steps at that rate, cut short where they could raise the loss.

    Log loss curves more as a step goes on, but by no more than exp(step). So the loss falls up to
    log(1 + |G| / H), or half of that where the trees of many classes all step at once.
    """
    steps = -rate * (gradients / (hessians + plan.l2))
    bound = np.abs(gradients) / hessians
    if plan.loss == LOGISTIC:
        bound = np.log1p(bound)
    elif plan.loss != SQUARED:
        bound = np.log1p(bound * plan.n_outputs / (plan.n_outputs - 1)) / 2
    return np.clip(steps, -bound, bound)


@np.errstate(over="ignore")  # of a step that is then cut short
def _grow_tree(rows: Rows, rate: float) -> Stack:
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
        steps = min(rate, 1) * _quantiles(rows, leaves)
    else:
        hessians = (cuts["rest"][leaves] >> shards.count_bits) / hessian_scale
        gradients = cuts["gradient"][leaves] / gradient_scale
        steps = _steps(plan, gradients, np.maximum(hessians, plan.min_hessian), rate)
    shards.steps.fill(0)
    shards.steps[leaves] = steps
    nodes["threshold"][leaves] = steps * plan.target_unit
    nodes["first"][leaves] = order["output"]
    if not np.isfinite(nodes["threshold"][leaves]).all():
        raise ValueError("Boosting overflowed: y spans more than a float can hold. Rescale it.")
    rows.run(UPDATE)

    gains = np.where(nodes["left"], cuts["gain"], 0) * hessian_scale
    gains = gains / gradient_scale / gradient_scale
    subsets = sapling.subsets[: size // 2 * plan.subset_bytes].copy()
    trees = Trees(nodes, np.array([0, size]), subsets, np.empty((0, plan.n_outputs)))
    return Stack(trees, plan.windows, gains)
