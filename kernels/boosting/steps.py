"""Gives a pruned tree's leaves their steps, and writes down what is kept of the tree."""

import numpy as np

from ..runtime.jit import inline, part
from .records import (
    GRADIENTS,
    HESSIANS,
    MASS,
    N_AMOUNTS,
    ROOT,
    SIZES,
    STEPS,
    WEIGHT,
    BoostingFit,
    count_leaves,
    count_of,
    hessian_of,
)
from .requests import step_unit


@inline
def _newton_step(fit: BoostingFit, gradient: float, hessian: float) -> float:
    """Cut short where the loss is no longer sure to fall."""
    step = -fit.rules.learning_rate * (gradient / (hessian + fit.shards.request[0]["l2"]))
    limit = abs(gradient) / hessian
    if len(fit.rules.step_limit):
        limit = fit.rules.step_limit[0] * np.log1p(fit.rules.step_limit[1] * limit)
    return min(max(step, -limit), limit)


@part
def propose_steps(fit: BoostingFit) -> None:
    """Write `tree.leaves`, whose steps a loss may then replace."""
    tree = fit.tree
    request = fit.shards.request[0]
    bits = fit.shards.count_bits
    leaf = 0
    for node in range(tree.size[0]):
        if tree.nodes[node]["left"]:
            continue
        split = tree.splits[tree.kept[node]]
        gradient = split["gradient"] / request["gradient_scale"]
        hessian = hessian_of(split["mass"], bits) / request["hessian_scale"]
        hessian = max(hessian, request["min_hessian"])
        tree.leaves[GRADIENTS, leaf] = gradient
        tree.leaves[HESSIANS, leaf] = hessian
        tree.leaves[SIZES, leaf] = count_of(split["mass"], bits)
        tree.leaves[STEPS, leaf] = _newton_step(fit, gradient, hessian)
        leaf += 1


@inline
def _bounded(fit: BoostingFit, node: int, step: float) -> float:
    """Within what keeps a leaf, by its number before pruning, monotone."""
    request = fit.shards.request[0]
    unit = step_unit(fit) * request["hessian_scale"] / request["gradient_scale"]
    factor = max(min(fit.rules.learning_rate, 1.0) * unit, 5e-324)
    return min(max(step, fit.tree.bounds[node, 0] * factor), fit.tree.bounds[node, 1] * factor)


@part
def settle_steps(fit: BoostingFit) -> None:
    """Write `tree.outcomes`, and the steps that the rows are to take."""
    tree = fit.tree
    shards = fit.shards
    request = shards.request[0]
    steps = tree.leaves[STEPS]
    node_of_leaf = tree.slots  # which growth no longer needs
    gain_unit = request["hessian_scale"] / request["gradient_scale"] / request["gradient_scale"]
    request["overflows"] = False
    leaf = 0
    for node in range(tree.size[0]):
        outcome = tree.outcomes[node]
        outcome["gain"] = tree.splits[tree.kept[node]]["gain"] * gain_unit
        outcome["feature"] = tree.splits[tree.kept[node]]["feature"]
        outcome["n_rows"] = outcome["weight"] = 0
        outcome["amount"] = 0.0
        if tree.nodes[node]["left"]:
            continue
        if len(tree.directions):
            steps[leaf] = _bounded(fit, tree.kept[node], steps[leaf])
        outcome["gain"] = 0.0
        outcome["amount"] = steps[leaf] * fit.rules.target_unit
        request["overflows"] |= not np.isfinite(outcome["amount"])
        node_of_leaf[leaf] = node
        leaf += 1
    for index in range(2 * count_leaves(shards)):
        owner = tree.owners[index // 2]
        shards.steps[index // 2] = steps[owner]
        outcome = tree.outcomes[node_of_leaf[owner]]
        totals = shards.leaf_totals[index * N_AMOUNTS :]
        outcome["n_rows"] += count_of(totals[MASS], shards.count_bits)
        outcome["weight"] += totals[WEIGHT]
    tree.slots[ROOT] = 0
