"""Grows a tree by always splitting the leaf that gains most."""

import numpy as np

from ..binning.records import BINS, FEATURE_BLOCK
from ..runtime.jit import inline, part
from ..runtime.scalars import unsigned
from ..splits import subsets
from ..splits.kinds import CATEGORY
from ..splits.records import SUBSET, TRUTH
from .constraints import hand_down
from .records import NO_NODE, ROOT, BoostingFit, Tree, count_of, make_leaf, newest_nodes
from .splitting import NOISE, order_bins


@inline
def _blank(fit: BoostingFit, node: int, leaf: int) -> None:
    """Make a node the leaf with that number, and with no split in view."""
    make_leaf(fit.tree.nodes[node])
    fit.tree.splits[node]["gain"] = 0.0
    fit.tree.splits[node]["mass"] = 0
    fit.shards.routes.nodes[node]["left"] = 0
    fit.shards.routes.nodes[node]["leaf"] = leaf


@inline
def _collect(fit: BoostingFit) -> None:
    """Give each of the newest nodes the best of its blocks' splits."""
    tree = fit.tree
    first, n_nodes = newest_nodes(fit)
    if first == ROOT:
        tree.size[0] = 1
        tree.subsets_end[0] = 0
        _blank(fit, ROOT, 0)
        for block in range(len(fit.shards.bins)):
            fit.shards.routes.is_tested[block] = False
    for side in range(n_nodes):
        for index in range(side, len(tree.block_splits), 2):
            split = tree.block_splits[index]
            best = tree.splits[first + side]
            if split["gain"] > best["gain"] * (1 + NOISE) or not best["mass"]:
                tree.splits[first + side] = split


@inline
def _best_leaf(tree: Tree) -> int:
    best, to_beat = NO_NODE, 0.0
    for node in range(tree.size[0]):
        if tree.splits[node]["gain"] > to_beat and not tree.nodes[node]["left"]:
            best, to_beat = node, tree.splits[node]["gain"] * (1 + NOISE)
    return best


@inline
def _has_rarer_left(fit: BoostingFit, parent: int, n_ordered: int) -> bool:
    """By the sum of one over the rows of each side's categories, but for the blank."""
    split = fit.tree.splits[parent]
    feature = split["feature"]
    histogram = fit.tree.histograms[fit.tree.slots[parent]][fit.tree.starts[feature] :]
    blank = fit.tree.blank_codes[fit.binning.candidates[feature]["first"]]
    lead = 0.0
    for i, index in enumerate(fit.tree.orderings[feature // FEATURE_BLOCK][:n_ordered]):
        if fit.binning.edges[feature, index] != blank:
            rarity = 1 / count_of(histogram[2 * index + 1], fit.shards.count_bits)
            lead += rarity if i < split["n_left"] else -rarity
    return lead >= 0


@part
def _write_subset(fit: BoostingFit, parent: int, n_ordered: int, rare_mass: int) -> None:
    """Unseen categories go with those that are too rare to be ordered, or else with the rarer."""
    tree = fit.tree
    split = tree.splits[parent]
    feature = split["feature"]
    goes_left = fit.shards.routes.goes_left[parent]
    if not rare_mass and fit.binning.candidates[feature]["kind"] == CATEGORY:
        split["missing_left"] = _has_rarer_left(fit, parent, n_ordered)
        tree.nodes[parent]["missing_left"] = split["missing_left"]
        for index in range(BINS):
            goes_left[index] = split["missing_left"]
    for i in range(n_ordered):
        goes_left[tree.orderings[feature // FEATURE_BLOCK, i]] = i < split["n_left"]
    start = tree.subsets_end[0]
    tree.nodes[parent]["second"] = start
    subsets.begin(tree.subsets, start)
    for index in range(fit.binning.n_bins[feature]):
        if goes_left[index] != split["missing_left"]:
            subsets.append(tree.subsets, start, int(fit.binning.edges[feature, index]))
    tree.subsets_end[0] = subsets.end_of(tree.subsets, start)


@inline
def _write_threshold(fit: BoostingFit, parent: int, n_ordered: int) -> None:
    split = fit.tree.splits[parent]
    feature = split["feature"]
    ordering = fit.tree.orderings[feature // FEATURE_BLOCK]
    last = fit.binning.n_bins[feature] - 1
    if split["n_left"] < n_ordered:  # in the middle of any empty bins between the sides
        last = (ordering[split["n_left"] - 1] + ordering[split["n_left"]] - 1) // 2
    for index in range(fit.binning.n_bins[feature]):
        fit.shards.routes.goes_left[parent, index] = index <= last
    edge = fit.binning.edges[feature, last]
    is_truth = fit.binning.candidates[feature]["cut"] == TRUTH and edge < np.inf
    fit.tree.nodes[parent]["threshold"] = 0.0 if is_truth else edge


@inline
def _write_test(fit: BoostingFit, parent: int) -> None:
    """Write a leaf's best split as the node's test, and as the bins that go left."""
    tree = fit.tree
    split = tree.splits[parent]
    feature = split["feature"]
    chosen = fit.binning.candidates[feature]
    node = tree.nodes[parent]
    node["kind"] = chosen["kind"]
    node["first"] = chosen["first"]
    node["second"] = chosen["second"]
    node["missing_left"] = split["missing_left"]
    for index in range(BINS):
        fit.shards.routes.goes_left[parent, index] = split["missing_left"]
    histogram = tree.histograms[tree.slots[parent]][fit.tree.starts[feature] :]
    n_ordered, _, rare_mass = order_bins(fit, feature, histogram)
    if chosen["cut"] == SUBSET:
        _write_subset(fit, parent, n_ordered, rare_mass)
    else:
        _write_threshold(fit, parent, n_ordered)


@inline
def _write_route(fit: BoostingFit, parent: int) -> None:
    routes = fit.shards.routes
    feature = fit.tree.splits[parent]["feature"]
    goes_left = routes.goes_left[parent]
    turns = routes.turns[parent]
    n_turns = 0
    for index in range(fit.binning.n_bins[feature]):
        turns[unsigned(n_turns)] = index
        n_turns += goes_left[index] != goes_left[index + 1]
    routes.nodes[parent]["left"] = fit.tree.size[0]
    routes.nodes[parent]["feature"] = feature
    routes.nodes[parent]["n_turns"] = n_turns
    routes.is_tested[feature // FEATURE_BLOCK] = True


@inline
def _add_children(fit: BoostingFit, parent: int) -> None:
    """The smaller child's histograms are to be filled. The larger one takes over its parent's."""
    tree = fit.tree
    bits = fit.shards.count_bits
    split = tree.splits[parent]
    left = tree.size[0]
    tree.size[0] = left + 2
    tree.nodes[parent]["left"] = left
    _blank(fit, left, fit.shards.routes.nodes[parent]["leaf"])
    _blank(fit, left + 1, left // 2 + 1)
    hand_down(tree, parent, left)
    tree.splits[left]["gradient"] = split["left_gradient"]
    tree.splits[left]["mass"] = split["left_mass"]
    tree.splits[left + 1]["gradient"] = split["gradient"] - split["left_gradient"]
    tree.splits[left + 1]["mass"] = split["mass"] - split["left_mass"]
    tree.depths[left] = tree.depths[left + 1] = tree.depths[parent] + 1

    smaller, larger = left, left + 1
    if count_of(tree.splits[smaller]["mass"], bits) > count_of(tree.splits[larger]["mass"], bits):
        smaller, larger = larger, smaller
    n_leaves = left // 2 + 2
    tree.slots[smaller] = n_leaves - 1
    tree.slots[larger] = tree.slots[parent]
    may_split = count_of(tree.splits[larger]["mass"], bits) >= 2 * tree.min_leaf
    may_split &= tree.depths[left] < tree.max_depth and n_leaves < tree.most_grown

    request = fit.shards.request[0]
    request["node"] = parent
    request["to_fill"] = smaller if may_split else NO_NODE


@part
def choose(fit: BoostingFit) -> bool:
    """Split the best leaf, and request that the rows follow. Returns False if the tree is done."""
    tree = fit.tree
    if fit.shards.request[0]["to_fill"] != NO_NODE:
        _collect(fit)
    parent = _best_leaf(tree)
    if parent == NO_NODE or tree.size[0] // 2 + 1 >= tree.most_grown:
        fit.shards.request[0]["n_nodes"] = tree.size[0]
        return False
    _write_test(fit, parent)
    _write_route(fit, parent)
    _add_children(fit, parent)
    return True
