"""Picks a tree's depth by cross-validation."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.model_selection import check_cv

from fastml._base.capabilities import can
from fastml._base.predictor import check_rows
from fastml._core.docstrings import documented
from fastml._core.types import Array
from fastml._data.folds import read_folds
from fastml._data.inputs import Checked, dense
from fastml._data.labelled import Labelled
from fastml._data.target import Target
from fastml._data.target_columns import read_weights
from fastml._exact.lookahead.grower import check_depth
from fastml._exact.tree_base import BaseTree

_USUAL_LOOKAHEAD = 4


@dataclass(frozen=True)
class DepthChoice:
    """`scores` as folds x depths, and the smallest `depth` within a standard error of the best."""

    scores: Array
    depth: int


@documented
def choose_depth(
    tree: BaseTree, X: Any, y: Any, cv: Any = None, *, sample_weight: Any = None, groups: Any = None
) -> DepthChoice:
    """Find a tree's best depth by cross-validation, with one fit for each fold.

    Parameters
    ----------
    tree : TreeClassifier or TreeRegressor
        The settings to use. Every depth up to its `max_depth` is scored. It is not changed. A
        lookahead tree is fitted at each depth, and with no `max_depth` up to 4.
    cv : int, splitter, or list of (train, held-out) indices
        The folds, as in scikit-learn. None means five random ones. For rows in time order, give
        `TimeSeriesSplit()`.

    Returns
    -------
    DepthChoice
        Its `scores` are folds x depths, and its `depth` is the smallest whose mean score is within
        a standard error of the best.

    Examples
    --------
    >>> import fastml
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> fastml.choose_depth(fastml.TreeClassifier(), X, y).depth
    2
    """
    if not isinstance(tree, BaseTree):
        raise ValueError(f"tree must be a TreeClassifier or a TreeRegressor, not {tree!r}.")
    checked = check_rows(tree, X)
    values, schema = dense(checked.values), checked.schema
    target, coded = Target.read(y, len(values), is_classifier(tree))
    rows = Labelled(values, coded, read_weights(sample_weight, len(values)))
    if isinstance(cv, Integral) and groups is None:
        cv = check_cv(cv, coded, classifier=target.classes is not None)
    rows, splitter = read_folds(rows, groups, cv)
    rows = rows.with_weight()
    folds = splitter.folds(rows, 0)
    if not folds:
        raise ValueError(
            "A depth is chosen on held-out rows, and X has only one row, or one group."
        )
    values, targets, weights = rows.values, target.decode(rows.targets), rows.weights

    model = clone(tree).set_params(cv=None)
    if can(model, "intervals"):
        model.set_params(intervals=False)
    curves = []
    for train, test in folds:
        own_groups = None if rows.groups is None else rows.groups[train]
        training = Checked(values[train], schema), targets[train], weights[train]
        held_out = Checked(values[test], schema), targets[test], weights[test]
        if tree.splitter != "lookahead":
            curves.append(model.fit(*training, groups=own_groups).score_by_depth(*held_out))
            continue
        # A lookahead tree's top is not the best tree of that depth, so each depth has its own fit.
        deepest = check_depth(_USUAL_LOOKAHEAD if tree.max_depth is None else tree.max_depth)
        trees = (model.set_params(max_depth=depth) for depth in range(deepest + 1))
        curves.append([each.fit(*training, groups=own_groups).score(*held_out) for each in trees])

    depths = max(map(len, curves))
    scores = np.array([np.pad(curve, (0, depths - len(curve)), mode="edge") for curve in curves])
    if np.isnan(scores).any():
        raise ValueError("cv leaves a fold with too few rows to score. Use fewer folds.")
    means = scores.mean(axis=0)
    error = scores[:, means.argmax()].std(ddof=1) / np.sqrt(len(scores)) if len(scores) > 1 else 0
    return DepthChoice(scores, int(np.argmax(means >= means.max() - error)))
