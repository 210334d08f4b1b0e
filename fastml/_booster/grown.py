"""Boosting's trees as they come from the kernels, and their way into the fitted format.

That takes some twenty NumPy calls, which cost as much as growing a small tree, so it is done for
all the trees at once.
"""

from dataclasses import dataclass

import numpy as np

from fastml._booster.plan import BoostingPlan
from fastml._core.types import Array
from fastml._trees.joining import point_at_joined
from fastml._trees.trees import Trees, Values
from fastml.kernels.predict.structure import add_up
from fastml.kernels.splits.records import NODE


@dataclass(frozen=True)
class GrownTree:
    """One tree."""

    output: int
    nodes: bytes
    gains: Array  # of each node's split, even if it was pruned
    features: Array  # of those splits
    counts: Array  # of each leaf: its rows and their whole weight
    next_rate: float  # of the sample for the output's next tree
    amounts: Array  # of each leaf
    subsets: Array


def _nodes(grown: list[GrownTree]) -> Array:
    return np.frombuffer(bytearray().join(tree.nodes for tree in grown), NODE)


def gains_by_feature(grown: list[GrownTree], n_features: int) -> Array:
    """What the splits on each feature gained."""
    is_split = _nodes(grown)["left"] > 0
    features = np.concatenate([tree.features for tree in grown])[is_split]
    gains = np.concatenate([tree.gains for tree in grown])[is_split]
    return np.bincount(features, gains, n_features)


def as_fitted(grown: list[GrownTree], plan: BoostingPlan) -> Trees:
    """The trees, in order. A node's cost is what all the splits from there on gain."""
    lengths = [len(tree.gains) for tree in grown]
    starts = np.cumsum([0, *lengths])
    nodes = _nodes(grown)
    is_leaf = nodes["left"] == 0
    sizes, whole_weights = np.zeros((2, len(nodes)), np.int64)
    sizes[is_leaf], whole_weights[is_leaf] = np.concatenate([tree.counts for tree in grown]).T
    add_up(nodes, starts, sizes)
    if plan.summary.equal_weights:
        weights = sizes * (plan.summary.mean_weight / plan.weight_unit)
    else:
        add_up(nodes, starts, whole_weights)
        weights = whole_weights * plan.whole_weight
    costs = np.where(is_leaf, 0.0, np.concatenate([tree.gains for tree in grown]))
    add_up(nodes, starts, costs)
    values = Values(
        starts=np.append(0, np.cumsum(is_leaf)),
        outputs=np.repeat([tree.output for tree in grown], lengths)[is_leaf].astype(np.int32),
        amounts=np.concatenate([tree.amounts for tree in grown]),
        n_outputs=plan.loss.n_outputs,
    )
    subsets = point_at_joined(nodes, lengths, [tree.subsets for tree in grown])
    return Trees(nodes, starts, values, sizes, weights, costs, subsets, plan.binning.sums)
