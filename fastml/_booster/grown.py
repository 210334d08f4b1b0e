"""Boosting's trees as they come from the kernels, and their way into the fitted format.

That takes some twenty NumPy calls, which cost as much as growing a small tree, so it is done for
all the trees at once.
"""

from typing import NamedTuple

import numpy as np

from fastml._booster.plan import BoostingPlan
from fastml._core.types import Array
from fastml._trees.joining import point_at_joined
from fastml._trees.trees import Trees, Values
from fastml.kernels.boosting.records import OUTCOME
from fastml.kernels.predict.structure import add_up
from fastml.kernels.splits.records import NODE


class GrownTree(NamedTuple):
    """One tree."""

    output: int
    nodes: bytes
    outcomes: bytes
    subsets: Array
    next_rate: float  # of the sample for the output's next tree


def _outcomes(grown: list[GrownTree]) -> Array:
    return np.frombuffer(b"".join(tree.outcomes for tree in grown), OUTCOME)


def _nodes(grown: list[GrownTree]) -> Array:
    return np.frombuffer(bytearray().join(tree.nodes for tree in grown), NODE)


def gains_by_feature(grown: list[GrownTree], n_features: int) -> Array:
    """What the splits on each feature gained."""
    splits = _outcomes(grown)[_nodes(grown)["left"] > 0]
    return np.bincount(splits["feature"], splits["gain"], n_features)


def as_fitted(grown: list[GrownTree], plan: BoostingPlan) -> Trees:
    """The trees, in order. A node's cost is what all the splits from there on gain."""
    lengths = [len(tree.nodes) // NODE.itemsize for tree in grown]
    starts = np.cumsum([0, *lengths])
    nodes = _nodes(grown)
    is_leaf = nodes["left"] == 0
    outcomes = _outcomes(grown)
    sizes = outcomes["n_rows"].copy()
    add_up(nodes, starts, sizes)
    if plan.summary.equal_weights:
        weights = sizes * (plan.summary.mean_weight / plan.weight_unit)
    else:
        whole_weights = outcomes["weight"].copy()
        add_up(nodes, starts, whole_weights)
        weights = whole_weights * plan.whole_weight
    costs = outcomes["gain"].copy()
    add_up(nodes, starts, costs)
    values = Values(
        starts=np.append(0, np.cumsum(is_leaf)),
        outputs=np.repeat([tree.output for tree in grown], lengths)[is_leaf].astype(np.int32),
        amounts=outcomes["amount"][is_leaf],
        n_outputs=plan.loss.n_outputs,
    )
    subsets = point_at_joined(nodes, lengths, [tree.subsets for tree in grown])
    return Trees(nodes, starts, values, sizes, weights, costs, subsets, plan.binning.sums)
