"""Grows a tree by always splitting the leaf that gains most."""

import numpy as np

from ..jit import helper, inline
from ..records import CATEGORY, COMPARISON
from .gains import NOISE, order_bins
from .records import BINS, STRIDE, Binning, Sapling, Shards


@inline
def _collect(shards: Shards, sapling: Sapling) -> None:
    """Give each of the newest nodes the best of its bands' cuts."""
    filled = shards.orders[0]["filled"]
    newest = sapling.size[0] - 2 if filled else 0
    for side in range(2 if filled else 1):
        for place in range(side, len(sapling.band_cuts), 2):
            cut, best = sapling.band_cuts[place], sapling.cuts[newest + side]
            if cut["gain"] > best["gain"] * (1 + NOISE) or not best["rest"]:
                sapling.cuts[newest + side] = cut


@inline
def _write_test(shards: Shards, binning: Binning, sapling: Sapling, parent: int) -> None:
    """Write a leaf's best cut as the node's test, and as `shards.goes_left`."""
    cut, node, goes_left = sapling.cuts[parent], sapling.nodes[parent], shards.goes_left
    feature = cut["feature"]
    test, edges, n_bins = (
        binning.candidates[feature],
        binning.edges[feature],
        binning.n_bins[feature],
    )
    histogram = sapling.slots[sapling.buds[parent]["slot"]][feature * STRIDE :]
    size = order_bins(histogram, binning, feature, shards.count_bits, sapling, 0)[0]
    ordering, n_left = sapling.orderings[0], cut["n_bins"]
    node["kind"], node["first"], node["second"] = test["kind"], test["first"], test["second"]
    node["missing_left"], node["threshold"] = cut["missing_left"], 0.0
    for place in range(BINS):
        goes_left[place] = cut["missing_left"]
    if test["kind"] == CATEGORY:
        for i in range(size):
            goes_left[ordering[i]] = i < n_left
        node["second"] = sapling.size[0] // 2 * sapling.subset_bytes
        bits = sapling.subsets[node["second"] :]
        for i in range(sapling.subset_bytes):
            bits[i] = 255 * cut["missing_left"]
        for place in range(n_bins):
            byte, bit = int(edges[place]) >> 3, int(edges[place]) & 7
            bits[byte] = bits[byte] & ~(1 << bit) | goes_left[place] << bit
        return
    # The threshold lies in the middle of any empty bins between the sides.
    last = (ordering[n_left - 1] + ordering[n_left] - 1) // 2 if n_left < size else n_bins - 1
    for place in range(n_bins):
        goes_left[place] = place <= last
    node["threshold"] = 0.0 if test["kind"] == COMPARISON and edges[last] < np.inf else edges[last]


@helper
def choose(shards: Shards, binning: Binning, sapling: Sapling) -> bool:
    """Split the best leaf, and order the rows to follow. Returns False if the tree is complete."""
    order, cuts, buds, left = shards.orders[0], sapling.cuts, sapling.buds, sapling.size[0]
    if order["filled"] >= 0:
        _collect(shards, sapling)
    parent, best, n_leaves = -1, 0.0, left // 2 + 1
    for node in range(left if n_leaves < sapling.max_leaves else 0):
        if cuts[node]["gain"] > best and not sapling.nodes[node]["left"]:
            parent, best = node, cuts[node]["gain"] * (1 + NOISE)
    if parent < 0 or sapling.max_depth == 0:
        return False
    _write_test(shards, binning, sapling, parent)
    sapling.nodes[parent]["left"], sapling.size[0] = left, left + 2

    cut, counts, depth = cuts[parent], (1 << shards.count_bits) - 1, buds[parent]["depth"] + 1
    cuts[left]["gradient"], cuts[left]["rest"] = cut["left_gradient"], cut["left_rest"]
    cuts[left + 1]["gradient"] = cut["gradient"] - cut["left_gradient"]
    cuts[left + 1]["rest"] = cut["rest"] - cut["left_rest"]
    side = int(cuts[left]["rest"] & counts > cuts[left + 1]["rest"] & counts)
    smaller, larger = left + side, left + 1 - side
    buds[smaller]["slot"], buds[larger]["slot"] = n_leaves, buds[parent]["slot"]
    buds[smaller]["depth"] = buds[larger]["depth"] = depth
    may_split = cuts[larger]["rest"] & counts >= 2 * sapling.min_leaf and depth < sapling.max_depth
    order["node"], order["feature"], order["left"] = parent, cut["feature"], left
    order["filled"] = smaller if may_split and n_leaves + 1 < sapling.max_leaves else -1
    return True
