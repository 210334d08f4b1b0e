"""Draws the rows that a tree's shape is found on.

A row's chance grows with its gradient and its hessian, and one that is drawn counts for one over
its chance. Rows in rare bins have a least chance, so that enough of them are always drawn.
"""

from ..binning.records import BINS, FEATURE_BLOCK, ROW_BLOCK
from ..runtime.atomics import claim_blocks, claim_tasks
from ..runtime.bundle import Bytes2D, Counter, Int64s2D
from ..runtime.jit import inline, kernel, part
from ..runtime.scalars import int64, load_word, low_bits, lowest_one, unsigned
from ..runtime.simd import less, load, splat, store
from .histograms import pick
from .records import MOST_RARITY, ROOT, Shards, draw_of, whole_mass

_LEAST_CHANCE = 2.0**-20


@kernel
def count_bins(counter: Counter, shards: Shards, counts: Int64s2D) -> None:
    """Add the training rows to `counts`, which is features, in whole blocks, x BINS."""
    for block in claim_tasks(counter, len(shards.bins)):
        bins = shards.bins[block]
        own_counts = counts[block * FEATURE_BLOCK :]
        for row in range(len(shards.targets)):
            word = load_word(bins, row * FEATURE_BLOCK)
            for member in range(FEATURE_BLOCK):
                own_counts[member, unsigned(word >> 8 * member & BINS - 1)] += 1


@kernel
def mark_rare_rows(counter: Counter, shards: Shards, rarities: Bytes2D) -> None:
    """Give each row the highest of its bins' `rarities`, which are laid out as those counts."""
    for start in claim_blocks(counter, len(shards.targets), 16 * ROW_BLOCK):
        end = min(start + 16 * ROW_BLOCK, len(shards.targets))
        for block in range(len(shards.bins)):
            bins = shards.bins[block]
            own_rarities = rarities[block * FEATURE_BLOCK :]
            for row in range(start, end):
                word = load_word(bins, row * FEATURE_BLOCK)
                highest = shards.rarities[unsigned(row)]
                for member in range(FEATURE_BLOCK):
                    highest = max(highest, own_rarities[member, unsigned(word >> 8 * member & 255)])
                shards.rarities[unsigned(row)] = highest


@inline
def _take_all(shards: Shards, start: int, end: int) -> None:
    request = shards.request[0]
    gradients = shards.gradients[request["output"]]
    hessians = shards.hessians[request["output"]]
    gradient_scale = request["gradient_scale"]
    hessian_scale = request["hessian_scale"]
    for row in range(start, end):
        mass = whole_mass(hessians[unsigned(row)] * hessian_scale, shards.count_bits)
        shards.sample.rounded[unsigned(2 * row)] = int(gradients[unsigned(row)] * gradient_scale)
        shards.sample.rounded[unsigned(2 * row + 1)] = mass
        shards.sample.rows[unsigned(row)] = row


@inline
def _chance(gradient: float, hessian: float, rarity: int, factors: tuple[float, ...]) -> float:
    """Of a row in the bag. The factors are of its gradient and hessian, and the least chance."""
    chance = abs(gradient) * factors[0] + hessian * factors[1]
    return min(max(chance, rarity * (1 / MOST_RARITY), factors[2]), 1.0)


@part
def _draw(shards: Shards, shard: int) -> int:
    """Returns where the shard's sample ends."""
    sample = shards.sample
    request = shards.request[0]
    gradient_scale = request["gradient_scale"]
    hessian_scale = request["hessian_scale"]
    per_gradient = request["chance_per_gradient"] * gradient_scale
    per_hessian = request["chance_per_hessian"] * hessian_scale
    factors = per_gradient, per_hessian, _LEAST_CHANCE if per_gradient else 1.0
    subsample = request["subsample"]
    seed = request["seed"]
    copies = request["copies"]
    margins = shards.margins[shard]
    index = shards.bounds[shard]
    for start in range(shards.bounds[shard], shards.bounds[shard + 1], ROW_BLOCK):
        size = min(ROW_BLOCK, shards.bounds[shard + 1] - start)
        gradients = shards.gradients[request["output"]][start:]
        hessians = shards.hessians[request["output"]][start:]
        rarities = shards.rarities[start:]
        for i in range(size):
            chance = _chance(gradients[i], hessians[i], rarities[i], factors)
            margins[i] = subsample * chance - draw_of(shards, start + i, seed)
        noise = 0.0
        for first in range(0, size, 64):
            drawn = less(splat(0.0, 64), load(margins, first, 64)) & low_bits(size - first)
            while drawn:
                i = unsigned(first) + lowest_one(drawn)
                drawn &= drawn - 1
                chance = _chance(gradients[i], hessians[i], rarities[i], factors)
                weight = 1 / chance
                gradient = gradients[i] * gradient_scale * weight
                mass = whole_mass(hessians[i] * hessian_scale * weight, shards.count_bits)
                row = start + int64(i)
                number = index if copies else row
                sample.rounded[unsigned(2 * number)] = int(gradient)
                sample.rounded[unsigned(2 * number + 1)] = mass
                sample.rows[unsigned(index)] = row
                noise += gradient * gradient * (1 - chance)
                index += 1
        sample.block_noise[start // ROW_BLOCK] = noise
    if copies:
        _copy_bins(shards, shards.bounds[shard], index)
    return index


@inline
def _copy_bins(shards: Shards, start: int, end: int) -> None:
    rows = shards.sample.rows
    for block in range(len(shards.bins)):
        bins = shards.bins[block]
        copy = shards.sample.bins[block]
        for index in range(start, end):
            row = int64(rows[unsigned(index)])
            store(copy, index * FEATURE_BLOCK, load(bins, row * FEATURE_BLOCK, FEATURE_BLOCK))
    for index in range(start, end):
        rows[unsigned(index)] = index


@part
def plant(shards: Shards, shard: int) -> None:
    """Draw a new tree's sample, round its gradients, and put it in the root."""
    start, end = shards.bounds[shard], shards.bounds[shard + 1]
    if shards.request[0]["subsample"] < 1 or shards.request[0]["chance_per_gradient"]:
        end = _draw(shards, shard)
    else:
        _take_all(shards, start, end)
    shards.sample.ranges[shard, 0] = start
    shards.sample.ranges[shard, 1] = end
    pick(shards, shard, ROOT)
