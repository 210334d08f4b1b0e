"""The residuals' quantile in a leaf, and their typical size."""

from ..binning.records import ROW_BLOCK
from ..runtime.bundle import Array
from ..runtime.chance import random_below
from ..runtime.jit import inline, part
from ..runtime.scalars import exponent, int64, unsigned
from .records import MASS, N_AMOUNTS, N_SUMS, BoostingFit, Shards, count_leaves, count_of
from .routing import N_COPIES

SLACK = 1 - 1e-12  # so that rounding cannot pass over a residual that just reaches the quantile


@part
def place_groups(fit: BoostingFit) -> None:
    """Settle where the residuals of each group's rows in the bag go, shard after shard."""
    shards = fit.shards
    cursors = fit.quantiles.cursors
    n_leaves = count_leaves(shards)
    for shard in range(shards.n_training):
        for group in range(n_leaves):
            cursors[shard, group] = 0
        for leaf, group in enumerate(fit.quantiles.groups[:n_leaves]):
            if group >= 0:
                for copy in range(2 * leaf * N_COPIES, (2 * leaf + 1) * N_COPIES):
                    mass = shards.leaf_sums[shard, copy * N_AMOUNTS + MASS]
                    cursors[shard, group] += count_of(mass, shards.count_bits)
    end = 0
    for group in range(n_leaves):
        for shard in range(shards.n_training):
            count = cursors[shard, group]
            cursors[shard, group] = end
            end += count
        fit.quantiles.starts[group + 1] = end


@part
def gather(fit: BoostingFit, shard: int) -> None:
    """Write those residuals, and their weights."""
    shards = fit.shards
    scores = shards.scores[shards.request[0]["output"]]
    cursors = fit.quantiles.cursors[shard]
    for row in range(unsigned(shards.bounds[shard]), unsigned(shards.bounds[shard + 1])):
        leaf, is_out_of_bag = divmod(unsigned(int64(shards.row_leaves[row])), unsigned(2))
        group = fit.quantiles.groups[leaf]
        if group >= 0 and not is_out_of_bag:
            index = unsigned(cursors[unsigned(group)])
            cursors[unsigned(group)] += 1
            shards.residuals[0, index] = shards.targets[row] - scores[row]
            shards.residuals[1, index] = shards.weights[row]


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
def find_quantile(fit: BoostingFit, group: int) -> None:
    """Write the requested one of a group's gathered residuals."""
    start, end = fit.quantiles.starts[group], fit.quantiles.starts[group + 1]
    residuals = fit.shards.residuals[0][start:end]
    weights = fit.shards.residuals[1][start:end]
    fit.quantiles.found[group] = _select(residuals, weights, fit.shards.request[0]["quantile"])


@part
def sum_exponents(shards: Shards, shard: int) -> None:
    """Write as each block's first two sums for each output: that of the binary exponents of the
    residuals but zeros, and their number."""
    for start in range(shards.bounds[shard], shards.bounds[shard + 1], ROW_BLOCK):
        end = min(start + ROW_BLOCK, shards.bounds[shard + 1])
        for output in range(len(shards.scores)):
            total = count = 0
            for row in range(unsigned(start), unsigned(end)):
                residual = shards.targets[row] - shards.scores[output, row]
                total += (exponent(residual) + 1) * (residual != 0)
                count += residual != 0
            shards.block_sums[start // ROW_BLOCK, N_SUMS * output] = total
            shards.block_sums[start // ROW_BLOCK, N_SUMS * output + 1] = count
