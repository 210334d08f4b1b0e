"""The work on one shard of rows: gradients, partitions, histograms and scores."""

import numpy as np

from ..chance import random_below
from ..jit import helper, inline
from ..simd import int64, load, prefetch, splat, store, unsigned
from .records import BAND, BLOCK, LOGISTIC, QUANTILE, SOFTMAX, STRIDE, Binning, Shards

_AHEAD = 24  # rows whose bins are on their way from memory while one is added


@inline
def _differentiate_block(shards: Shards, output: int, start: int, end: int) -> None:
    scores, slopes, n_outputs = shards.scores, shards.slopes, shards.scores.shape[1]
    typical = shards.orders[0]["typical_residual"]
    gradients = hessians = 0.0
    for place in range(start, end):
        row, at = unsigned(place), unsigned(2 * place)
        score, target, hessian = scores[row, output], shards.targets[row], 1.0
        if shards.loss == LOGISTIC:
            chance = 1 / (1 + np.exp(-score))
            gradient, hessian = chance - target, chance * (1 - chance)
        elif shards.loss == SOFTMAX:  # with Friedman's (2001) factor for redundant outputs
            chance = slopes[output, at]
            gradient = chance - (target == output)
            hessian = chance * (1 - chance) * n_outputs / (n_outputs - 1)
        elif shards.loss == QUANTILE:
            gradient = (score > target) * (1 - shards.quantile) - (score < target) * shards.quantile
            slope = abs(gradient) if gradient else 0.5
            hessian = 2 * slope * typical / max(abs(score - target), typical)
        else:
            gradient = score - target
        gradient, hessian = gradient * shards.weights[row], hessian * shards.weights[row]
        slopes[output, at], slopes[output, at + unsigned(1)] = gradient, hessian
        gradients, hessians = gradients + abs(gradient), hessians + hessian
    shards.sums[start // BLOCK, 2 * output] = gradients
    shards.sums[start // BLOCK, 2 * output + 1] = hessians


@helper
def differentiate(shards: Shards, shard: int) -> None:
    """Write each row's gradient and hessian for each output, and their sums."""
    scores, slopes, n_outputs = shards.scores, shards.slopes, shards.scores.shape[1]
    start, end = shards.bounds[shard], shards.bounds[shard + 1]
    if shards.loss == SOFTMAX:  # the gradient's place holds the probability meanwhile
        for row in range(start, end):
            highest, total = -np.inf, 0.0
            for score in scores[row]:
                highest = max(highest, score)
            for output in range(n_outputs):
                slopes[output, 2 * row] = np.exp(scores[row, output] - highest)
                total += slopes[output, 2 * row]
            for output in range(n_outputs):
                slopes[output, 2 * row] /= total
    for output in range(n_outputs):
        for top in range(start, end, BLOCK):
            _differentiate_block(shards, output, top, min(top + BLOCK, end))


@inline
def _pick(shards: Shards, shard: int, node: int) -> None:
    """Line up a node's sampled rows and their pairs, for each band to read in turn."""
    kept = first = shards.bounds[shard]
    for row in shards.rows[shards.ranges[shard, 2 * node] : shards.ranges[shard, 2 * node + 1]]:
        shards.picked[unsigned(kept)] = row
        store(shards.picked_pairs, 2 * kept, load(shards.pairs, 2 * int64(row), 2))
        kept += shards.pairs[unsigned(2 * int64(row) + 1)] & 1
    shards.n_picked[shard] = kept - first


@helper
def plant(shards: Shards, shard: int) -> None:
    """Draw the tree's sample, round its gradients to pairs, and put all the rows in the root."""
    order, pairs = shards.orders[0], shards.pairs
    slopes, chance = shards.slopes[order["output"]], int(shards.subsample * 2**31)
    gradient_scale, hessian_scale = order["gradient_scale"], order["hessian_scale"]
    start, end = shards.bounds[shard], shards.bounds[shard + 1]
    for row in range(start, end):
        first, second = unsigned(2 * row), unsigned(2 * row + 1)
        shards.rows[unsigned(row)] = row
        pairs[first] = int(slopes[first] * gradient_scale)
        pairs[second] = max(int(slopes[second] * hessian_scale + 0.5), 1) << shards.count_bits | 1
    for row in range(start, end if shards.subsample < 1 else start):
        pairs[2 * row + 1] *= random_below(order["seed"] + shards.identities[row], 2**31) < chance
    shards.ranges[shard, 0], shards.ranges[shard, 1] = start, end
    _pick(shards, shard, 0)


@helper
def part(shards: Shards, shard: int) -> None:
    """Carry out the ordered split, keeping the rows on each side in order."""
    order, ranges = shards.orders[0], shards.ranges[shard]
    start, end = ranges[2 * order["node"]], ranges[2 * order["node"] + 1]
    rows, spare = shards.rows[start:end], shards.picked[start:end]
    bins = shards.bins[order["feature"] // BAND][order["feature"] % BAND :]
    n_left = 0
    for i in range(len(rows)):  # writes both sides, and keeps one, to avoid a branch
        row = rows[i]
        rows[unsigned(n_left)] = spare[unsigned(i - n_left)] = row
        n_left += shards.goes_left[bins[unsigned(int64(row) * BAND)]]
    for i in range(len(rows) - n_left):
        rows[unsigned(n_left + i)] = spare[i]
    left = 2 * order["left"]
    ranges[left], ranges[left + 3] = start, end
    ranges[left + 1] = ranges[left + 2] = start + n_left
    if order["filled"] >= 0:
        _pick(shards, shard, order["filled"])


@helper
def fill(shards: Shards, binning: Binning, shard: int, band: int) -> None:
    """Sum the picked rows' pairs by bin, for one band of features."""
    histograms, bins = shards.histograms[shard][band * BAND * STRIDE :], shards.bins[band]
    n_active = 0
    for feature in range(band * BAND, min((band + 1) * BAND, len(binning.n_bins))):
        n_active += shards.active[feature]
        for place in range(0, 2 * binning.n_bins[feature] + 2, 8):
            store(histograms, feature % BAND * STRIDE + place, splat(0, 8))
    first, picked, pairs = shards.bounds[shard], shards.picked, shards.picked_pairs
    end = first + shards.n_picked[shard] if n_active else first
    for i in range(first, end):
        prefetch(bins, int64(picked[unsigned(min(i + _AHEAD, end - 1))]) * BAND)
        pair, row = load(pairs, 2 * i, 2), int64(picked[unsigned(i)]) * BAND
        for member in range(BAND):
            place = member * STRIDE + 2 * int64(bins[unsigned(row + member)])
            store(histograms, place, load(histograms, place, 2) + pair)


@helper
def update(shards: Shards, shard: int) -> None:
    """Add each leaf's step to its rows' scores."""
    output, ranges = unsigned(shards.orders[0]["output"]), shards.ranges[shard]
    for node, step in enumerate(shards.steps):
        if step:
            for row in shards.rows[ranges[2 * node] : ranges[2 * node + 1]]:
                shards.scores[row, output] += step
