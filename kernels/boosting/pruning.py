"""Takes the splits that gain no more than noise would out of a finished tree.

A split stays if it and those below it gain enough together, so a weak split that leads to strong
ones is kept. Its bar follows the noise of its own rows where that is far above the usual: one
outlier in a small leaf gains much, and proves nothing.
"""

from ..runtime.jit import inline, part
from .records import ROOT, BoostingFit, count_of, hessian_of, make_leaf

_SMALL_LEAF = 500  # rows, beyond which one outlier hardly moves a leaf's step
_NOISIER = 2  # times the usual noise, which a real rise in a rare event brings with it
_PRIOR_ROWS = 5  # that shrink a leaf's mean, or a leaf of one row would have no noise
_NOISE, _SURPLUS = 0, 1  # in `tree.pruning`


@inline
def mark_small_leaves(fit: BoostingFit) -> None:
    """Those whose own noise is to be measured."""
    tree = fit.tree
    for node in range(len(fit.shards.leaves)):
        is_leaf = node < tree.size[0] and not tree.nodes[node]["left"]
        n_rows = count_of(tree.splits[node]["mass"], fit.shards.count_bits)
        fit.shards.leaves[node] = is_leaf and n_rows <= _SMALL_LEAF


@inline
def _hessian(fit: BoostingFit, node: int) -> float:
    return float(max(hessian_of(fit.tree.splits[node]["mass"], fit.shards.count_bits), 1))


@inline
def _measure_leaves(fit: BoostingFit) -> None:
    """Write the variance of each leaf's sum of gradients. The large ones share what the small ones
    leave of the whole."""
    tree = fit.tree
    other_squares = fit.shards.request[0]["dispersion"] * _hessian(fit, ROOT)
    other_hessian = _hessian(fit, ROOT)
    for node in range(tree.size[0]):
        if fit.shards.leaves[node]:
            squares = 0.0
            for shard in range(fit.shards.n_training):
                squares += fit.shards.squares[shard, node]
            gradient = float(tree.splits[node]["gradient"])
            n_rows = count_of(tree.splits[node]["mass"], fit.shards.count_bits)
            tree.pruning[node, _NOISE] = squares - gradient * gradient / (n_rows + _PRIOR_ROWS)
            other_squares -= squares
            other_hessian -= _hessian(fit, node)
    for node in range(tree.size[0]):
        if not fit.shards.leaves[node]:
            share = _hessian(fit, node) / max(other_hessian, 1.0)
            tree.pruning[node, _NOISE] = max(other_squares, 0.0) * share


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


@part
def prune(fit: BoostingFit) -> None:
    """Move the nodes that stay to the front, in order, and write their old numbers in `kept`."""
    tree = fit.tree
    _measure_leaves(fit)
    _weigh_splits(fit)
    parents = tree.depths  # which growth no longer needs: each node's new parent, or -1
    for node in range(tree.size[0]):
        parents[node] = -1
    size = 0
    for node in range(tree.size[0]):
        if node != ROOT and parents[node] < 0:
            continue
        if node % 2:  # a left child
            tree.nodes[parents[node]]["left"] = size
        tree.nodes[size] = tree.nodes[node]
        test = tree.nodes[size]
        if tree.pruning[node, _SURPLUS] > 0:
            parents[test["left"]] = parents[test["left"] + 1] = size
        else:
            make_leaf(test)
        tree.kept[size] = node
        size += 1
    tree.size[0] = size
    tree.depths[ROOT] = 0
