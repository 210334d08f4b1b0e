"""The rows' weighted gradients and hessians, and their sums."""

from ..binning.records import ROW_BLOCK
from ..losses.derivatives import by_index
from ..runtime.exponential import exp
from ..runtime.jit import inline, part
from ..runtime.simd import load_part, maximum, splat, total
from .records import N_SUMS, Shards, first_weight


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
        by_index(shards.derivatives.loss, shards.derivatives, start, end)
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
