"""The rows' gradients and hessians. Each loss writes those of a range of rows, without weights."""

import numpy as np

from ..binning.records import ROW_BLOCK
from ..runtime.exponential import exp
from ..runtime.jit import inline, part, switch
from ..runtime.scalars import unsigned
from ..runtime.simd import load_part, maximum, splat, total
from .records import N_SUMS, Shards, first_weight

_HUBER_REACH = 1.8  # typical residuals, which is Huber's 1.345 deviations of normal noise


@part
def squared_error(shards: Shards, start: int, end: int) -> None:
    for row in range(unsigned(start), unsigned(end)):
        shards.gradients[0, row] = shards.scores[0, row] - shards.targets[row]
        shards.hessians[0, row] = 1.0


@part
def huber(shards: Shards, start: int, end: int) -> None:
    delta = _HUBER_REACH * shards.typical_residuals[0]
    if len(shards.loss_parameters):
        delta = shards.loss_parameters[0]
    for row in range(unsigned(start), unsigned(end)):
        excess = shards.scores[0, row] - shards.targets[row]
        share = delta / max(abs(excess), delta)
        shards.gradients[0, row] = excess * share
        shards.hessians[0, row] = share


@part
def quantile(shards: Shards, start: int, end: int) -> None:
    for output in range(len(shards.loss_parameters)):
        quantile = shards.loss_parameters[output]
        typical = shards.typical_residuals[output]
        for row in range(unsigned(start), unsigned(end)):
            excess = shards.scores[output, row] - shards.targets[row]
            gradient = (excess > 0) * (1 - quantile) - (excess < 0) * quantile
            slope = abs(gradient) if gradient else 0.5
            shards.gradients[output, row] = gradient
            shards.hessians[output, row] = 2 * slope * typical / max(abs(excess), typical)


@part
def tweedie(shards: Shards, start: int, end: int) -> None:
    power = shards.loss_parameters[0]
    for row in range(unsigned(start), unsigned(end)):
        seen = shards.targets[row] * exp((1 - power) * shards.scores[0, row])
        expected = exp((2 - power) * shards.scores[0, row])
        shards.gradients[0, row] = expected - seen
        shards.hessians[0, row] = expected


@part
def logistic(shards: Shards, start: int, end: int) -> None:
    for row in range(unsigned(start), unsigned(end)):
        chance = 1 / (1 + exp(-shards.scores[0, row]))
        shards.gradients[0, row] = chance - shards.targets[row]
        shards.hessians[0, row] = chance * (1 - chance)


@part
def softmax(shards: Shards, start: int, end: int) -> None:
    n_classes = len(shards.scores)
    rows = range(unsigned(start), unsigned(end))
    highest = shards.hessians[0]  # these two are room until the last loop writes them
    totals = shards.hessians[-1]
    for row in rows:
        highest[row] = -np.inf
        totals[row] = 0.0
    for label in range(n_classes):
        for row in rows:
            highest[row] = max(highest[row], shards.scores[label, row])
    for label in range(n_classes):
        for row in rows:
            shards.gradients[label, row] = exp(shards.scores[label, row] - highest[row])
            totals[row] += shards.gradients[label, row]
    factor = n_classes / (n_classes - 1)
    for label in range(n_classes):
        for row in rows:
            shards.gradients[label, row] /= totals[row]
    for label in range(n_classes):
        for row in rows:
            chance = shards.gradients[label, row]
            shards.gradients[label, row] = chance - (shards.targets[row] == label)
            shards.hessians[label, row] = chance * (1 - chance) * factor


@part
def given(shards: Shards, start: int, end: int) -> None:
    """Python has written those of the user's function."""


ALL = squared_error, huber, quantile, tweedie, logistic, softmax, given
by_index = switch(dict(enumerate(ALL)))  # given one's index, and then its arguments


@inline
def _apply_weights(shards: Shards, output: int, start: int, size: int) -> None:
    gradients = shards.gradients[output][start:]
    hessians = shards.hessians[output][start:]
    weights = shards.weights[first_weight(shards, start) :]
    for i in range(size):
        gradients[i] *= weights[i]
        hessians[i] *= weights[i]
    gradient_sum = hessian_sum = square_sum = zero = splat(0.0, 8)
    for i in range(0, size, 8):
        gradient = load_part(gradients, i, 8, size - i)
        gradient_sum = gradient_sum + maximum(gradient, zero - gradient)
        hessian_sum = hessian_sum + load_part(hessians, i, 8, size - i)
        square_sum = square_sum + gradient * gradient
    sums = shards.block_sums[start // ROW_BLOCK][N_SUMS * output :]
    sums[0] = total(gradient_sum)
    sums[1] = total(hessian_sum)
    sums[2] = total(square_sum)


@part
def differentiate(shards: Shards, shard: int) -> None:
    """Write each row's weighted gradient and hessian for each output, and their sums."""
    for start in range(shards.bounds[shard], shards.bounds[shard + 1], ROW_BLOCK):
        end = min(start + ROW_BLOCK, shards.bounds[shard + 1])
        by_index(shards.loss, shards, start, end)
        for output in range(len(shards.gradients)):
            _apply_weights(shards, output, start, end - start)


@part
def sum_means(shards: Shards, shard: int) -> None:
    """Under a log link: write the weighted sum of each block's predictions as its first sum."""
    means = shards.margins[shard]
    for start in range(shards.bounds[shard], shards.bounds[shard + 1], ROW_BLOCK):
        size = min(ROW_BLOCK, shards.bounds[shard + 1] - start)
        scores = shards.scores[0][start:]
        weights = shards.weights[first_weight(shards, start) :]
        for i in range(size):
            means[i] = exp(scores[i]) * weights[i]
        sums = splat(0.0, 8)
        for i in range(0, size, 8):
            sums = sums + load_part(means, i, 8, size - i)
        shards.block_sums[start // ROW_BLOCK, 0] = total(sums)
