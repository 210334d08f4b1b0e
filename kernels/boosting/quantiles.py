"""The residuals' quantile in a leaf, and their typical size."""

from ..runtime.bundle import Array, Int64s2D
from ..runtime.chance import random_below
from ..runtime.jit import inline, kernel, part
from ..runtime.scalars import exponent, int64, unsigned
from .records import Shards

SLACK = 1 - 1e-12  # so that rounding cannot pass over a residual that just reaches the quantile


@inline
def _gather(shards: Shards, node: int) -> slice:
    """Write the residuals and weights of a node's sampled rows, where no other leaf's go."""
    scores = shards.scores[shards.request[0]["output"]]
    start = 0
    for shard in range(shards.n_training):
        start += shards.ranges[shard, 2 * node] - shards.bounds[shard]
    end = start
    for shard in range(shards.n_training):
        for row in shards.rows[shards.ranges[shard, 2 * node] : shards.ranges[shard, 2 * node + 1]]:
            shards.residuals[0, unsigned(end)] = shards.targets[row] - scores[row]
            shards.residuals[1, unsigned(end)] = shards.weights[row]
            end += shards.rounded[unsigned(2 * int64(row) + 1)] & 1
    return slice(start, end)


@inline
def _keep_side(values: Array, weights: Array, size: int, pivot: float, is_lower: bool) -> int:
    count = 0
    for i in range(size):
        value = values[i]
        values[unsigned(count)] = value
        weights[unsigned(count)] = weights[i]
        count += value < pivot if is_lower else value > pivot
    return count


@inline
def _select(values: Array, weights: Array, quantile: float) -> float:
    """The least value with that share of the weight at or below it, by quickselect; 0 for none."""
    needed = 0.0
    for weight in weights:
        needed += weight
    needed *= quantile * SLACK
    size = len(values)
    pivot = 0.0
    while size:
        pivot = values[random_below(size, size)]
        below = up_to = 0.0
        for i in range(size):
            below += weights[i] * (values[i] < pivot)
            up_to += weights[i] * (values[i] <= pivot)
        if below < needed <= up_to:
            break
        size = _keep_side(values, weights, size, pivot, below >= needed)
        if below < needed:
            needed -= up_to
    return pivot


@part
def find_quantile(shards: Shards, node: int) -> None:
    """If the node is a leaf, write the requested quantile as its step."""
    if shards.leaves[node]:
        span = _gather(shards, node)
        quantile = shards.request[0]["quantile"]
        shards.steps[node] = _select(shards.residuals[0][span], shards.residuals[1][span], quantile)


@kernel
def sum_exponents(shards: Shards, sums: Int64s2D) -> None:
    """For each output: the sum of the binary exponents of the residuals but zeros, and their
    number."""
    for output in range(len(sums)):
        total = count = 0
        for row in range(len(shards.targets)):
            residual = shards.targets[row] - shards.scores[output, row]
            total += (exponent(residual) + 1) * (residual != 0)
            count += residual != 0
        sums[output, 0] = total
        sums[output, 1] = count
