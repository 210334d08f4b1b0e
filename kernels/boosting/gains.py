"""Finds a node's best split in its histograms.

Rows with the sums G and H score G² / (H + l2), and a split gains what its sides score together
over the node.
"""

from typing import Any

from ..jit import helper, inline
from ..records import CATEGORY, Array
from ..simd import load, store, unsigned
from .records import BAND, STRIDE, Binning, Sapling, Shards

# A category is ranked as if it also held this many rows of no gradient. With fewer rows of its
# own, or fewer than a leaf needs, it goes with the gaps.
_PRIOR_ROWS = 10
NOISE = 1e-12  # of a node's score: a smaller gain is rounding


@helper
def order_bins(
    histogram: Array, binning: Binning, feature: int, count_bits: int, sapling: Sapling, band: int
) -> tuple[int, int, int]:
    """List in `sapling.orderings[band]` the bins that hold rows, in the order that cuts follow.

    Returns their number, and the pair of the rows that are left, which count as gaps.
    """
    ordering, keys, n_bins = sapling.orderings[band], sapling.keys[band], binning.n_bins[feature]
    gap_gradient, gap_rest, size = histogram[2 * n_bins], histogram[2 * n_bins + 1], 0
    if binning.candidates[feature]["kind"] != CATEGORY:
        for place in range(n_bins):
            ordering[unsigned(size)] = place
            size += histogram[unsigned(2 * place + 1)] != 0
        return size, gap_gradient, gap_rest
    for place in range(n_bins):
        gradient, rest = histogram[2 * place], histogram[2 * place + 1]
        count = rest & ((1 << count_bits) - 1)
        if count < min(_PRIOR_ROWS, sapling.min_leaf):
            gap_gradient, gap_rest = gap_gradient + gradient, gap_rest + rest
            continue
        key, i = gradient / ((rest >> count_bits) * (1 + _PRIOR_ROWS / count)), size
        while i and keys[i - 1] > key:
            keys[i], ordering[i] = keys[i - 1], ordering[i - 1]
            i -= 1
        keys[i], ordering[i], size = key, place, size + 1
    return size, gap_gradient, gap_rest


@inline
def _weigh(
    histogram: Array, binning: Binning, feature: int, shards: Shards, sapling: Sapling, cut: Any
) -> None:
    """Put the feature's best split in `cut`, if it gains more than the one there."""
    bits, scale = shards.count_bits, shards.orders[0]["hessian_scale"]
    l2, least, counts = (
        sapling.l2 * scale,
        (sapling.min_hessian + sapling.l2) * scale,
        (1 << bits) - 1,
    )
    size, gap_gradient, gap_rest = order_bins(
        histogram, binning, feature, bits, sapling, feature // BAND
    )
    ordering, gradient, rest = sapling.orderings[feature // BAND], cut["gradient"], cut["rest"]
    own = float(gradient) * float(gradient) / ((rest >> bits) + l2)
    best, most = (own + cut["gain"]) * (1 + NOISE), (rest & counts) - sapling.min_leaf
    for missing_left in range(2 if gap_rest else 1):
        left_gradient, left_rest = gap_gradient * missing_left, gap_rest * missing_left
        for i in range(size):
            left_gradient += histogram[unsigned(2 * ordering[i])]
            left_rest += histogram[unsigned(2 * ordering[i] + 1)]
            left, right = float(left_gradient), float(gradient - left_gradient)
            left_hessian, right_hessian = (left_rest >> bits) + l2, (rest - left_rest >> bits) + l2
            score = left * left * right_hessian + right * right * left_hessian
            if score > best * left_hessian * right_hessian:  # divides only for a new best
                enough = min(left_hessian, right_hessian) >= least
                if enough and sapling.min_leaf <= left_rest & counts <= most:
                    score /= left_hessian * right_hessian
                    best, cut["gain"], cut["feature"] = score * (1 + NOISE), score - own, feature
                    cut["left_gradient"], cut["left_rest"] = left_gradient, left_rest
                    heavier = left_hessian >= right_hessian
                    cut["n_bins"], cut["missing_left"] = (
                        i + 1,
                        missing_left if gap_rest else heavier,
                    )


@helper
def scan(shards: Shards, binning: Binning, sapling: Sapling, band: int) -> None:
    """For one band: add up the shards' histograms for the filled node, take them from its parent's
    to leave its sibling's, and write the best cut of each."""
    filled = shards.orders[0]["filled"]
    newest = sapling.size[0] - 2 if filled else 0
    sibling = 2 * newest + 1 - filled if filled else 0
    own, other = (
        sapling.slots[sapling.buds[filled]["slot"]],
        sapling.slots[sapling.buds[sibling]["slot"]],
    )
    cuts = sapling.band_cuts[2 * band :]
    for side in range(2):
        cuts[side]["gain"] = 0.0
        cuts[side]["gradient"] = sapling.cuts[newest + side]["gradient"]
        cuts[side]["rest"] = sapling.cuts[newest + side]["rest"]
    for feature in range(band * BAND, min((band + 1) * BAND, len(binning.n_bins))):
        if not shards.active[feature]:
            continue
        start = feature * STRIDE
        for place in range(start, start + 2 * binning.n_bins[feature] + 2, 8):
            sums = load(shards.histograms[0], place, 8)
            for shard in range(1, len(shards.histograms)):
                sums = sums + load(shards.histograms[shard], place, 8)
            store(other, place, load(other, place, 8) - sums)
            store(own, place, sums)
        if not filled:  # the root's own pair is the sum of any feature's bins
            gradient = rest = 0
            for place in range(start, start + 2 * binning.n_bins[feature] + 2, 2):
                gradient, rest = gradient + own[place], rest + own[place + 1]
            cuts[0]["gradient"], cuts[0]["rest"] = gradient, rest
        for side in range(2 if filled else 1):
            if cuts[side]["rest"] & ((1 << shards.count_bits) - 1) >= 2 * sapling.min_leaf:
                histogram = own if newest + side == filled else other
                _weigh(histogram[start:], binning, feature, shards, sapling, cuts[side])
