"""Judges a grown tree's splits by all the rows, and takes out those that gain no more than noise.

A split stays if it and those below it gain enough together, so a weak split that leads to strong
ones is kept. Its bar follows the noise of its own rows where that is far above the usual: one
outlier in a small leaf gains much, and proves nothing.
"""

import numpy as np

from ..runtime.jit import inline, part
from .constraints import bounded_score
from .rates import adapt_rate
from .records import (
    GRADIENT,
    MASS,
    N_AMOUNTS,
    ROOT,
    SQUARE,
    BoostingFit,
    Tree,
    count_of,
    hessian_of,
    make_leaf,
)
from .splitting import discount

_SMALL_LEAF = 500  # rows, beyond which one outlier hardly moves a leaf's step
_NOISIER = 2  # times the usual noise, which a real rise in a rare event brings with it
_PRIOR_ROWS = 5  # that shrink a leaf's mean, or a leaf of one row would have no noise
_TRIMMED = -np.inf  # the gain of a split that is one too many
_NOISE, _SURPLUS = 0, 1  # in `tree.pruning`


@inline
def _hessian(fit: BoostingFit, node: int) -> float:
    return float(max(hessian_of(fit.tree.splits[node]["mass"], fit.shards.count_bits), 1))


@inline
def _leaf_total(fit: BoostingFit, node: int, amount: int) -> int:
    """Over a leaf's rows in the bag."""
    return fit.shards.leaf_totals[2 * fit.shards.routes.nodes[node]["leaf"] * N_AMOUNTS + amount]


@inline
def _score(fit: BoostingFit, node: int, bounded_as: int) -> float:
    request = fit.shards.request[0]
    hessian = _hessian(fit, node) + request["l2"] * request["hessian_scale"]
    return bounded_score(fit.tree, bounded_as, float(fit.tree.splits[node]["gradient"]), hessian)


@inline
def _restate(fit: BoostingFit) -> None:
    """Put the sums and gains of all the rows in place of the sample's. A leaf gains nothing."""
    splits = fit.tree.splits
    for node in range(fit.tree.size[0] - 1, -1, -1):
        split = splits[node]
        left = fit.tree.nodes[node]["left"]
        if not left:
            split["gradient"] = _leaf_total(fit, node, GRADIENT)
            split["mass"] = _leaf_total(fit, node, MASS)
            split["gain"] = 0.0
            continue
        split["gradient"] = splits[left]["gradient"] + splits[left + 1]["gradient"]
        split["mass"] = splits[left]["mass"] + splits[left + 1]["mass"]
        gain = _score(fit, left, node) + _score(fit, left + 1, node) - _score(fit, node, node)
        factor, toll = discount(fit, split["feature"], split["n_ordered"], 0.0)
        split["gain"] = max(gain / factor, gain - toll, 0.0)


@inline
def _is_split(tree: Tree, node: int) -> bool:
    return tree.nodes[node]["left"] != 0 and tree.splits[node]["gain"] != _TRIMMED


@inline
def _trim(tree: Tree) -> None:
    """While there are too many leaves, join the two whose split gains least."""
    for _ in range(tree.size[0] // 2 + 1 - tree.max_leaves):
        weakest, least = ROOT, np.inf
        for node in range(tree.size[0]):
            left = tree.nodes[node]["left"]
            is_last = _is_split(tree, node) and not (
                _is_split(tree, left) or _is_split(tree, left + 1)
            )
            if is_last and tree.splits[node]["gain"] < least:
                weakest, least = node, tree.splits[node]["gain"]
        tree.splits[weakest]["gain"] = _TRIMMED


@inline
def _measure_leaves(fit: BoostingFit) -> None:
    """Write the variance of each leaf's sum of gradients. The large ones share theirs."""
    tree = fit.tree
    large_squares = large_hessian = 0.0
    for node in range(tree.size[0]):
        if tree.nodes[node]["left"]:
            continue
        squares = _leaf_total(fit, node, SQUARE) / fit.shards.request[0]["square_scale"]
        gradient = float(tree.splits[node]["gradient"])
        n_rows = count_of(tree.splits[node]["mass"], fit.shards.count_bits)
        tree.pruning[node, _NOISE] = squares - gradient * gradient / (n_rows + _PRIOR_ROWS)
        if n_rows > _SMALL_LEAF:
            large_squares += squares
            large_hessian += _hessian(fit, node)
    for node in range(tree.size[0]):
        if count_of(tree.splits[node]["mass"], fit.shards.count_bits) > _SMALL_LEAF:
            share = _hessian(fit, node) / max(large_hessian, 1.0)
            tree.pruning[node, _NOISE] = large_squares * share


@inline
def _bar(fit: BoostingFit, node: int) -> float:
    """What a node's split must gain, after its discount. The lighter side's noise counts most."""
    request = fit.shards.request[0]
    left = fit.tree.nodes[node]["left"]
    left_hessian, right_hessian = _hessian(fit, left), _hessian(fit, left + 1)
    of_left = fit.tree.pruning[left, _NOISE] / left_hessian * right_hessian
    of_right = fit.tree.pruning[left + 1, _NOISE] / right_hessian * left_hessian
    own = (of_left + of_right) / (left_hessian + right_hessian)
    excess = max(own / _NOISIER - request["dispersion"], 0.0)  # which the discount has left out
    relatedness = fit.tree.relatedness[fit.tree.splits[node]["feature"]]
    dispersion = request["dispersion"] + excess * relatedness
    return request["strictness"] * request["chance_gain"] * dispersion


@inline
def _weigh_splits(fit: BoostingFit) -> None:
    """Write what each node's best subtree gains beyond its bars, from the leaves up."""
    tree = fit.tree
    for node in range(tree.size[0] - 1, -1, -1):
        left = tree.nodes[node]["left"]
        tree.pruning[node, _SURPLUS] = 0.0
        if left:
            below = tree.pruning[left, _SURPLUS] + tree.pruning[left + 1, _SURPLUS]
            surplus = tree.splits[node]["gain"] - _bar(fit, node) + below
            tree.pruning[node, _SURPLUS] = max(surplus, 0.0)
            tree.pruning[node, _NOISE] = tree.pruning[left, _NOISE] + tree.pruning[left + 1, _NOISE]


@inline
def _keep_splits(fit: BoostingFit) -> None:
    """Move the nodes that stay to the front, in order, and write `kept` and `owners`."""
    tree = fit.tree
    routes = fit.shards.routes.nodes
    parents = tree.depths  # which growth no longer needs: each node's new parent, or -1
    for node in range(tree.size[0]):
        parents[node] = -1
    size = n_leaves = 0
    for node in range(tree.size[0]):
        leaf = routes[node]["leaf"]
        left = routes[node]["left"]
        if node == ROOT or parents[node] >= 0:
            if node % 2:  # a left child
                tree.nodes[parents[node]]["left"] = size
            tree.nodes[size] = tree.nodes[node]
            if tree.pruning[node, _SURPLUS] > 0:
                parents[left] = parents[left + 1] = size
            else:
                make_leaf(tree.nodes[size])
                tree.owners[leaf] = n_leaves
                n_leaves += 1
            tree.kept[size] = node
            size += 1
        if left:  # which stands if the split goes
            tree.owners[routes[left + 1]["leaf"]] = tree.owners[leaf]
    tree.size[0] = size
    tree.depths[ROOT] = 0


@part
def prune(fit: BoostingFit) -> None:
    """Given `leaf_totals`. With no strictness, every split stays."""
    _restate(fit)
    _trim(fit.tree)
    if fit.rules.least_rate < np.inf:
        adapt_rate(fit)
    if fit.shards.request[0]["strictness"]:
        _measure_leaves(fit)
        _weigh_splits(fit)
    else:
        for node in range(fit.tree.size[0]):
            fit.tree.pruning[node, _SURPLUS] = _is_split(fit.tree, node)
    _keep_splits(fit)
