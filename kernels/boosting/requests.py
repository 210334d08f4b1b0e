"""Settles a new tree's scales, features and bar, from the sums of the rows' gradients."""

import numpy as np

from ..runtime.chance import random_below
from ..runtime.jit import inline, part
from ..runtime.scalars import exponent, power_of_two
from .rates import current_rate, request_chances
from .records import N_SUMS, ROOT, BoostingFit, Shards


@inline
def total_blocks(shards: Shards) -> None:
    """Add up the blocks' sums, in an order that no number of threads changes."""
    for index in range(len(shards.totals)):
        total = 0.0
        for block in range(len(shards.block_sums)):
            total += shards.block_sums[block, index]
        shards.totals[index] = total


@inline
def step_unit(fit: BoostingFit) -> float:
    """The step that a gradient as large as its hessian stands for."""
    if fit.rules.steps_by_residuals:
        return 2 * fit.shards.derivatives.typical_residuals[fit.shards.request[0]["output"]]
    return 1.0


@inline
def _scale(total: float, bits: int) -> float:
    """A power of two that brings a sum just under 2**bits."""
    return power_of_two(bits - exponent(total) - 1 if total else bits)


@inline
def _draw_features(fit: BoostingFit) -> None:
    request = fit.shards.request[0]
    active = fit.shards.active
    n_wanted = fit.rules.n_features
    state = request["feature_seed"] + (request["output"] << 32)
    for feature in range(len(active)):
        active[feature] = random_below(state + feature, len(active) - feature) < n_wanted
        n_wanted -= active[feature]
    for date in fit.tree.cycles.dates:  # which their parts are judged by
        active[date] = True


@inline
def _strictness(fit: BoostingFit, error: float) -> float:
    """While the model has explained little, a split must gain all that chance could. The more it
    explains, the more of its small gains are real too."""
    request = fit.shards.request[0]
    left = error / fit.outputs[request["output"]]["first_error"]
    if not request["l2"]:
        return 0.0
    return fit.rules.strictness * (left * left if left < 1 else 1.0)


@part
def request_tree(fit: BoostingFit) -> None:
    """For the request's output and seeds."""
    shards = fit.shards
    request = shards.request[0]
    sums = shards.totals[N_SUMS * request["output"] :]
    spare_bits = 2 if current_rate(fit) < np.inf else 0  # for the sums of a lucky sample
    gradient_scale = _scale(sums[0], 61 - spare_bits)
    hessian_scale = _scale(sums[1], 62 - spare_bits - shards.count_bits)
    hessians = sums[1] * hessian_scale
    squares = sums[2] * gradient_scale * gradient_scale
    dispersion = squares / hessians if hessians else squares
    request["to_fill"] = ROOT
    request["gradient_scale"] = gradient_scale
    request["hessian_scale"] = hessian_scale
    request["square_scale"] = _scale(squares, 61)
    request["dispersion"] = dispersion if request["l2"] and dispersion < np.inf else 0.0
    request["strictness"] = _strictness(fit, sums[0] * step_unit(fit))
    request_chances(fit, sums[0] * gradient_scale, hessians)
    _draw_features(fit)


@inline
def weigh_noise(shards: Shards) -> None:
    """Once the sample is drawn."""
    request = shards.request[0]
    variance = 0.0
    for noise in shards.sample.block_noise:
        variance += noise
    hessians = shards.totals[N_SUMS * request["output"] + 1] * request["hessian_scale"]
    request["sampling_noise"] = variance / max(hessians * request["subsample"], 1.0)
