"""Exact trees and forests under scikit-learn's names, and as its own estimators."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from fastml._core.types import Array
from fastml._data.schema import Schema
from fastml._data.target import Target
from fastml._trees.one_tree import OneTree
from fastml._trees.wording import subject
from fastml.kernels.splits.kinds import COLUMN

_LEAF, _UNDEFINED = -1, -2  # scikit-learn's child of a leaf, and its column and threshold


@dataclass(frozen=True, eq=False)
class TreeArrays:
    """A tree's `tree_`, whose arrays are read-only. Its nodes are numbered as in `nodes()`."""

    children_left: Array
    children_right: Array
    feature: Array
    threshold: Array
    missing_go_to_left: Array
    impurity: Array
    n_node_samples: Array
    weighted_n_node_samples: Array
    value: Array  # nodes x targets x the most classes of any; or x 1
    n_classes: Array
    n_features: int
    n_outputs: int
    node_count: int
    n_leaves: int
    max_depth: int

    def __post_init__(self) -> None:
        for field in fields(self):
            if isinstance(array := getattr(self, field.name), np.ndarray):
                array.flags.writeable = False


def obstacle(tree: OneTree, schema: Schema) -> str | None:
    """Why scikit-learn could not hold a tree, if it could not."""
    for kind, first, second in set(tree.nodes[tree.splits][["kind", "first", "second"]].tolist()):
        if kind != COLUMN or first in schema.categories or first in schema.dates:
            test = subject(kind, first, second, schema, tree.sums)
            return f"it tests {test}, which is not one column of numbers"
    if not tree.sizes.all():
        return "it came from a version 1 file, which holds no weights for its nodes"
    return None


def arrays_of(tree: OneTree, schema: Schema, target: Target, scale: float) -> TreeArrays:
    """The tree's costs are in `scale` squared."""
    nodes = tree.nodes
    is_split = nodes["left"] > 0
    n_classes = np.array(list(map(len, target.labels)) or [1] * target.n_columns, np.intp)
    value = np.zeros((len(nodes), target.n_columns, n_classes.max()))
    for column, own in enumerate(np.split(tree.predictions, np.cumsum(n_classes)[:-1], axis=1)):
        value[:, column, : own.shape[1]] = own
    return TreeArrays(
        children_left=np.where(is_split, nodes["left"], _LEAF).astype(np.intp),
        children_right=np.where(is_split, nodes["left"] + 1, _LEAF).astype(np.intp),
        feature=np.where(is_split, nodes["first"], _UNDEFINED).astype(np.intp),
        threshold=np.where(is_split, nodes["threshold"], _UNDEFINED),
        missing_go_to_left=nodes["missing_left"].astype(np.uint8),
        impurity=tree.costs / tree.weights * scale * scale,
        n_node_samples=tree.sizes.astype(np.intp),
        weighted_n_node_samples=tree.weights.copy(),
        value=value,
        n_classes=n_classes,
        n_features=schema.n_columns,
        n_outputs=target.n_columns,
        node_count=len(nodes),
        n_leaves=len(tree.splits) + 1,
        max_depth=tree.depth,
    )


def _unfitted(kind: Any, model: Any) -> Any:
    """With the settings that both libraries share, and the attributes that describe X and y. Its
    private ones change from release to release, so they come from a fit to one row."""
    apart = {"monotonic_cst", "categorical_features", "n_jobs", "verbose", "warm_start"}
    shared = (kind().get_params().keys() & model.get_params().keys()) - apart
    peer = kind(**{name: getattr(model, name) for name in shared})
    if model.splitter == "lookahead":  # whose nodes hold Gini impurity or the squared error
        peer.set_params(splitter="best", criterion=kind().criterion)
    stand_in = kind(**({"n_estimators": 1} if "n_estimators" in shared else {}))
    fitted = vars(stand_in.fit(np.zeros((1, model.n_features_in_)), [0]))
    vars(peer).update({name: fitted[name] for name in fitted.keys() - vars(peer).keys()})
    for name in "n_features_in_", "feature_names_in_", "n_outputs_", "classes_", "n_classes_":
        if hasattr(model, name):
            setattr(peer, name, getattr(model, name))
    if isinstance(classes := getattr(peer, "classes_", None), list):
        kinds = {each.dtype.kind for each in classes}  # it would give all the first one's type
        dtype = object if len(kinds) > 1 else np.result_type(*classes)
        peer.classes_ = [each.astype(dtype) for each in classes]
    return peer


def as_tree(model: Any) -> Any:
    """scikit-learn's own. It has no public way in for a tree's arrays but that of a pickle."""
    from sklearn import tree

    arrays = model.tree_
    nodes = np.zeros(arrays.node_count, tree._tree.NODE_DTYPE)
    renamed = {"left_child": "children_left", "right_child": "children_right"}
    for name in nodes.dtype.names or ():
        if hasattr(arrays, renamed.get(name, name)):
            nodes[name] = getattr(arrays, renamed.get(name, name))
    is_classifier = hasattr(model, "classes_")
    peer = _unfitted(
        tree.DecisionTreeClassifier if is_classifier else tree.DecisionTreeRegressor, model
    )
    kind, (_, _, _, *of_columns), _ = peer.tree_.__reduce__()
    peer.tree_ = kind(arrays.n_features, arrays.n_classes.copy(), arrays.n_outputs, *of_columns)
    sizes = {"max_depth": arrays.max_depth, "node_count": arrays.node_count}
    peer.tree_.__setstate__(sizes | {"nodes": nodes, "values": arrays.value.copy()})
    return peer


def _shrink(tree: Any, shrunk: Callable[[Array], Array]) -> None:
    """The values of one of scikit-learn's `Tree`s."""
    state = tree.__getstate__()
    values = state["values"].copy()
    is_output = np.arange(values.shape[2]) < tree.n_classes[:, None]
    values[:, is_output] = shrunk(values[:, is_output])
    tree.__setstate__(state | {"nodes": state["nodes"].copy(), "values": values})


def as_forest(model: Any, shrunk: Callable[[Array], Array]) -> Any:
    """scikit-learn's own, whose trees are shrunk and predict indices among the classes."""
    from sklearn import ensemble

    is_classifier = hasattr(model, "classes_")
    kind = ensemble.RandomForestClassifier if is_classifier else ensemble.RandomForestRegressor
    peer = _unfitted(kind, model)
    peer.estimator_ = peer.estimator
    peer.estimators_ = [tree.to_sklearn() for tree in model.estimators_]
    peer.n_estimators = len(peer.estimators_)
    for tree in peer.estimators_:
        _shrink(tree.tree_, shrunk)
        vars(tree).pop("feature_names_in_", None)  # the forest checks them, and passes an array on
        if is_classifier:
            indices = [np.arange(float(count)) for count in tree.tree_.n_classes]
            tree.classes_ = indices if len(indices) > 1 else indices[0]
    return peer
