"""Brute-force oracles. They share no code with fastml, and work in exact fractions."""

import itertools
import math
from collections import Counter
from fractions import Fraction

import numpy as np


def cost(criterion, sides, y, weights):
    """The weighted impurity of some groups of rows; for entropy, 2 to that power."""
    total = Fraction(criterion == "entropy")
    for rows in sides:
        weight = sum(weights[row] for row in rows)
        if criterion == "squared_error":
            mean = sum(weights[row] * Fraction(y[row]) for row in rows) / weight
            total += sum(weights[row] * (Fraction(y[row]) - mean) ** 2 for row in rows)
            continue
        counts = Counter()
        for row in rows:
            counts[y[row]] += weights[row]
        if criterion == "gini":
            total += weight - Fraction(sum(count**2 for count in counts.values()), weight)
        else:
            total *= Fraction(weight**weight, math.prod(count**count for count in counts.values()))
    return total


def features(X, groups=None, pair_split="compare", windows=None):
    """Each test's number for every row, in the order that breaks ties, and whether it compares."""
    X = np.asarray(X, float)
    found = [(column, False) for column in X.T]
    with np.errstate(invalid="ignore"):
        for group in groups or ():
            for one, other in itertools.combinations(X.T[group], 2):
                if pair_split == "compare":
                    missing = np.isnan(one) | np.isnan(other)
                    found.append((np.where(missing, np.nan, one > other), True))
                else:
                    found.append((one - other, False))
        found += [(sum(X.T[window]) / len(window), False) for window in windows or ()]
    return [(values.tolist(), compares) for values, compares in found]


def splits(rows, tests):
    """Every way that a test can part the rows, in the order that breaks ties."""
    for values, compares in tests:
        missing = [row for row in rows if math.isnan(values[row])]
        distinct = sorted({values[row] for row in rows if not math.isnan(values[row])})
        for below in [0.0] if compares else distinct:
            left = [row for row in rows if values[row] <= below]
            right = [row for row in rows if values[row] > below]
            yield left, right + missing
            if missing:
                yield left + missing, right


def grow(X, y, weights=None, *, criterion="gini", max_depth=None, min_samples_leaf=1, **tests):
    """The tree as a list of levels, each a list of its nodes' sets of rows, left to right."""
    y = np.asarray(y).tolist()
    weights = [1] * len(y) if weights is None else [int(weight) for weight in weights]
    tests = features(X, **tests)
    levels = [[{row for row in range(len(y)) if weights[row]}]]
    while len(levels) - 1 != max_depth:
        children = []
        for rows in levels[-1]:
            allowed = [s for s in splits(rows, tests) if min(map(len, s)) >= min_samples_leaf]
            if allowed and len({y[row] for row in rows}) > 1:
                children += map(set, min(allowed, key=lambda s: cost(criterion, s, y, weights)))
        if not children:
            break
        levels.append(children)
    return levels


def levels_of(tree, X, weights=None):
    """A fitted tree in the form that `grow` gives, from where it sends the training rows."""
    used = np.ones(len(X), bool) if weights is None else np.asarray(weights) > 0
    levels, newest = [], -1
    for depth in range(tree.get_depth() + 1):
        places = np.where(used, tree.apply(X, depth), -1)
        nodes = np.unique(places[places > newest])
        levels.append([set(np.flatnonzero(places == node).tolist()) for node in nodes])
        newest = nodes[-1]
    return levels


def best_subset_cost(criterion, categories, y, weights):
    """The least cost over all subsets of the categories, with missing values as one more."""
    distinct, rows = sorted(set(categories), key=str), range(len(y))
    subsets = (
        subset
        for size in range(1, len(distinct))
        for subset in itertools.combinations(distinct, size)
    )
    return min(
        cost(
            criterion,
            [[r for r in rows if (categories[r] in s) == side] for side in (0, 1)],
            y,
            weights,
        )
        for s in subsets
    )


def boost(X, y, weights, loss, rounds, max_leaf_nodes, min_samples_leaf, l2, **tests):
    """The training rows' scores after boosting at rate 0.5, trying every split of every leaf."""
    tests = [(values, False) for values, _ in features(X, **tests)]  # a comparison is two bins
    n_classes = len(set(y)) if loss == "log_loss" else 0
    quantile = {"absolute_error": 0.5, "quantile": 0.8}.get(loss)
    goals = np.eye(n_classes)[y][:, int(n_classes == 2) :] if n_classes else y[:, None]

    def middle(values, rows):
        return np.quantile(values[rows], quantile, weights=weights[rows], method="inverted_cdf")

    start = middle(y, slice(None)) if quantile else np.average(goals, axis=0, weights=weights)
    if n_classes:
        start = np.log(start / (1 - start) if n_classes == 2 else start)
    scores = np.zeros(goals.shape) + start
    first_sizes = None
    for _ in range(rounds):
        gradients, hessians, typical = scores - goals, np.ones(goals.shape), 1
        if quantile:
            misses = np.abs(gradients)
            typical = 2 ** np.mean([math.frexp(miss)[1] for miss in misses[misses > 0]])
            gradients = (gradients > 0) * (1 - quantile) - (gradients < 0) * quantile
            slopes = np.where(gradients, np.abs(gradients), 0.5)
            hessians = 2 * slopes * np.minimum(1, typical / np.maximum(misses, 1e-300))
        elif n_classes:
            chances = np.exp(scores) / (np.exp(scores).sum(1, keepdims=True) + (n_classes == 2))
            factor = 1 if n_classes == 2 else n_classes / (n_classes - 1)
            gradients, hessians = chances - goals, factor * chances * (1 - chances)
        sizes = weights @ np.abs(gradients) * typical
        first_sizes = sizes if first_sizes is None else first_sizes
        chance = min(6 + 2 * np.log(len(tests)), len(y) / 5)
        bars = np.minimum(sizes / first_sizes, 1) ** 2 * chance * bool(l2)
        for output, (g, h) in enumerate(
            zip(gradients.T * weights, hessians.T * weights, strict=True)
        ):
            made = best_first(g, h, tests, max_leaf_nodes, min_samples_leaf, l2)
            for rows in pruned(tuple(range(len(y))), made, g, h, bars[output])[0]:
                step = (
                    middle(y - scores[:, 0], rows)
                    if quantile
                    else -g[rows].sum() / (h[rows].sum() + l2)
                )
                newton = abs(g[rows].sum()) / h[rows].sum()
                bound = np.log1p(newton * factor) / (1 + (n_classes > 2)) if n_classes else np.inf
                scores[rows, output] += np.clip(0.5 * step, -bound, bound)
    return scores


def best_first(g, h, tests, max_leaves, min_leaf, l2):
    """The splits of a boosting tree: for a node's rows, its gain and its children's rows."""

    def score(rows):
        return g[rows].sum() ** 2 / (h[rows].sum() + l2)

    leaves = [list(range(len(g)))]
    made = {}
    while len(leaves) < max_leaves:
        options = [
            (score(left) + score(right) - score(rows), rows, [left, right])
            for rows in leaves
            for left, right in splits(rows, tests)
            if min(len(left), len(right)) >= min_leaf
        ]
        gain, rows, children = max(options, default=(0, None, None))
        if gain < 1e-9:
            break
        leaves = [leaf for leaf in leaves if leaf is not rows] + children
        made[tuple(rows)] = gain, list(map(tuple, children))
    return made


def pruned(rows, made, g, h, bar):
    """The leaves that stay below a node, what their splits gain beyond the bar, and its noise."""
    own = list(rows)
    if rows not in made:
        return [own], 0, g[own] @ g[own] - g[own].sum() ** 2 / (len(own) + 5)
    gain, children = made[rows]
    leaves, surpluses, noises = zip(
        *(pruned(each, made, g, h, bar) for each in children), strict=True
    )
    masses = np.array([h[list(each)].sum() for each in children])
    local = np.average(noises / masses, weights=1 / masses)
    surplus = gain - bar * max(local / 2, g @ g / h.sum()) + sum(surpluses)
    return leaves[0] + leaves[1] if surplus > 0 else [own], max(surplus, 0), sum(noises)
