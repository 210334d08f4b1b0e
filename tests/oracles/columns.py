"""Brute force for trees of any criterion and any number of targets, monotone or not."""

import naive
import numpy as np
from scipy.special import xlogy


def median(y, weights):
    """The middle of the values that minimise the absolute error."""
    errors = np.abs(y[:, None] - y) @ weights
    best = y[errors <= errors.min() * (1 + 1e-12)]
    return (best.min() + best.max()) / 2


def value(criterion, y, weights):
    return median(y, weights) if criterion == "absolute_error" else np.average(y, weights=weights)


def _cost(criterion, y, weights):
    if criterion in ("gini", "entropy"):
        shares = np.bincount(y, weights) / weights.sum()
        impurity = 1 - shares @ shares if criterion == "gini" else -xlogy(shares, shares).sum()
        return weights.sum() * impurity / (np.log(2) if criterion == "entropy" else 1)
    centre = value(criterion, y, weights)
    if criterion == "poisson":
        return weights @ xlogy(y, y / centre) if centre else np.inf
    return weights @ np.abs(y - centre) ** (1 if criterion == "absolute_error" else 2)


def cost(criterion, y, weights, rows):
    """The mean over the targets, which are the columns of y."""
    return np.mean([_cost(criterion, column[rows], weights[rows]) for column in y.T])


def units_of(criterion, y, weights):
    """Those in which each target that varies has the same spread, which is their mean one."""
    power = 2 if criterion == "squared_error" else 1
    varies = np.ptp(y[weights > 0], axis=0) > 0
    if not varies.any():
        return np.ones(y.shape[1])
    deviations = np.abs(y - np.average(y, axis=0, weights=weights))
    spreads = np.average(deviations**power, axis=0, weights=weights)
    return np.where(varies, spreads / spreads[varies].mean(), 1) ** (1 / power)


def check(tree, X, y, weights, **tests):
    """Every split is among the best, every leaf has no split, and every node has its value."""
    y = y.reshape(len(y), -1)
    units = units_of(tree.criterion, y, weights)
    y = y if hasattr(tree, "classes_") else y / units
    candidates = naive.features(X, **tests)
    paths = tree.decision_path(X).toarray().astype(bool) & (weights > 0)[:, None]
    for node, left in enumerate(tree._trees.nodes["left"]):
        rows = np.flatnonzero(paths[:, node])
        own = cost(tree.criterion, y, weights, rows)
        assert np.isclose(tree._trees.costs[node], own, rtol=1e-9, atol=1e-9)
        if not hasattr(tree, "classes_"):
            values = [value(tree.criterion, column[rows], weights[rows]) for column in y.T]
            np.testing.assert_allclose(tree._trees.predictions[node], values * units, atol=1e-12)
        costs = [
            sum(cost(tree.criterion, y, weights, side) for side in sides)
            for sides in naive.splits(rows, candidates)
            if min(map(len, sides)) >= tree.min_samples_leaf
        ]
        if left:
            children = (np.flatnonzero(paths[:, child]) for child in (left, left + 1))
            found = sum(cost(tree.criterion, y, weights, side) for side in children)
            assert found <= min(costs) + 1e-9, f"node {node} has a better split"
        elif node < tree._trees.level_starts[min(tree.max_depth, tree.get_depth() + 1)]:
            is_pure = (y[rows] == y[rows[0]]).all()
            assert is_pure or min(costs, default=np.inf) == np.inf, f"node {node} could split"
