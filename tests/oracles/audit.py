"""Checks every node of a fitted tree or forest against all the cuts of the candidates it drew.

It shares no code with fastml. It works in long doubles, whose range holds any product of weights
and squared targets, and sums each side of a cut from its own end.
"""

import itertools
from dataclasses import dataclass

import numpy as np

from fastml._base.predictor import read_rows
from fastml._data.folds import with_copies_grouped
from fastml._data.labelled import Labelled

WIDE = np.longdouble
COLUMN, COMPARISON, DIFFERENCE, WINDOW, CATEGORY, RATIO, PRODUCT = range(
    7
)  # as in docs/file-format.md
PAIR_KINDS = {"compare": COMPARISON, "difference": DIFFERENCE, "ratio": RATIO, "product": PRODUCT}
SLACK = 1e-10  # of a node's scale: far more than rounding, and far less than a wrong split


def candidates_of(model, X):
    """Each test as (kind, first, second), with its number for every row, in the order of ties."""
    X = np.asarray(X, float)
    categorical = sorted(model.categorical_features or ())
    found = {(COLUMN, i, 0): X[:, i] for i in range(X.shape[1]) if i not in categorical}
    kind = PAIR_KINDS[model.pair_split]
    with np.errstate(all="ignore"):
        for group in model.groups or ():
            for i, j in itertools.combinations(group, 2):
                a, b = X[:, i], X[:, j]
                found[kind, i, j] = {
                    COMPARISON: np.where(np.isnan(a) | np.isnan(b), np.nan, a > b),
                    DIFFERENCE: a - b,
                    RATIO: a / (b + 0.0),
                    PRODUCT: a * b,
                }[kind]
        for number, window in enumerate(model.windows or ()):
            found[WINDOW, number, 0] = sum(X.T[window]) / len(window)
    for i in categorical:
        is_blank = np.isnan(X[:, i])
        codes = np.unique(X[:, i], return_inverse=True)[1] + is_blank.any()
        found[CATEGORY, i, 0] = np.where(is_blank, np.nan if is_blank.all() else 0, codes)
    return found


def split_mix(state, bound):
    bits = state * 0x9E3779B97F4A7C15 % 2**64
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EB % 2**64
    return (bits >> 32) * bound >> 32


@dataclass
class Node:
    """A node's rows, as what each adds to its side's sums."""

    criterion: str
    sums: np.ndarray  # rows x classes; or each row's weight and weighted, centred target
    min_leaf: int
    min_weight: float

    @classmethod
    def of(cls, criterion, y, weights, min_leaf, min_weight):
        if criterion != "squared_error":
            return cls(
                criterion, (y[:, None] == np.unique(y)) * weights[:, None], min_leaf, min_weight
            )
        centred = y.astype(WIDE) - y[weights.argmax()]
        centred -= weights @ centred / weights.sum()
        return cls(criterion, np.column_stack([weights, weights * centred]), min_leaf, min_weight)

    def weight(self, sums):
        return sums[..., 0] if self.criterion == "squared_error" else sums.sum(axis=-1)

    def cost(self, sums):
        """For squared error, less the sum of squares, which no split changes."""
        weight = self.weight(sums)
        if self.criterion == "squared_error":
            return -(sums[..., 1] ** 2) / weight
        if self.criterion == "gini":
            return weight - (sums**2).sum(axis=-1) / weight
        return -(sums * np.log2(np.where(sums > 0, sums / weight[..., None], 1))).sum(axis=-1)

    @property
    def scale(self):
        if self.criterion == "squared_error":
            return (self.sums[:, 1] ** 2 / self.sums[:, 0]).sum()
        return self.sums.sum()

    def best_cut(self, values, apart=0):
        """The least cost of any allowed threshold, with the missing values on either side."""
        order = np.argsort(values)  # missing values come last
        n_missing = np.isnan(values).sum()
        best = np.inf
        for rows in [order, np.roll(order, n_missing)] if n_missing else [order]:
            low, high = values[rows[:-1]], values[rows[1:]]
            left = np.cumsum(self.sums[rows[:-1]], axis=0)
            right = np.cumsum(self.sums[rows[:0:-1]], axis=0)[::-1]
            sizes = np.arange(1, len(rows))
            allowed = (low + apart < high) | (np.isnan(high) & ~np.isnan(low))
            allowed &= np.minimum(sizes, sizes[::-1]) >= self.min_leaf
            allowed &= np.minimum(self.weight(left), self.weight(right)) >= self.min_weight
            costs = self.cost(left[allowed]) + self.cost(right[allowed])
            best = min(best, costs.min(initial=np.inf))
        return best

    def best_comparison(self, values):
        """It has one threshold, and only the missing values may change sides."""
        return min(self.best_cut(np.nan_to_num(values, nan=side)) for side in (0, 1))

    def best_subset(self, codes):
        """The same along each order of the categories by their means, where they differ."""
        present = ~np.isnan(codes)
        places = np.unique(codes[present], return_inverse=True)[1]
        sums = np.zeros((len(codes), self.sums.shape[1]), WIDE)
        np.add.at(sums, places, self.sums[present])
        means = np.full(self.sums.shape, np.nan, WIDE)
        means[present] = sums[places] / self.weight(sums[places])[:, None]
        if self.criterion == "squared_error":
            spread = np.abs(self.sums[:, 1] / self.sums[:, 0]).max()
            return self.best_cut(means[:, 1], 1e-9 * spread)
        return min(self.best_cut(order, 1e-9) for order in means.T)


def best_drawn(node, rows, start, candidates, quotas, seed):
    """The least cost among the candidates that a node draws, and those; or None if unsure which."""
    costs = {}

    def evaluate(test):
        find = {CATEGORY: node.best_subset, COMPARISON: node.best_comparison}.get(
            test[0], node.best_cut
        )
        costs[test] = find(candidates[test][rows])

    pools = [
        [test for test in candidates if test[0] in (COLUMN, CATEGORY)],
        [test for test in candidates if test[0] not in (COLUMN, CATEGORY, WINDOW)],
        [test for test in candidates if test[0] == WINDOW],
    ]
    state = seed + (start << 31 | len(rows)) * 0x2545F4914F6CDD1D
    for pool, quota in zip(pools, quotas, strict=True):
        for step in range(len(pool)):
            if quota is not None and step >= quota:
                if min(costs.values()) < np.inf:
                    break
                if any(test[0] == CATEGORY for test in costs):  # may split at no gain
                    return None
            test = None
            while test is None or test in costs:
                state += 1
                test = pool[split_mix(state, len(pool))]
            evaluate(test)
    return min(costs.values()), costs


def goes_left(test, values, subsets):
    if test["kind"] == CATEGORY:
        low, count, *higher = subsets[test["second"] :][:300].tolist()
        listed = [code for code in range(32) if low >> code & 1] + higher[:count]
        holds = np.isin(values, listed) != test["missing_left"]
    else:
        holds = values <= test["threshold"]
    return np.where(np.isnan(values), test["missing_left"] == 1, holds)


def check_tree(model, tests, subsets, candidates, y, weights, seed, sizes=None):
    """Returns what each row of any weight should get: its leaf's mean, or its classes' shares."""
    weights = weights.astype(WIDE)
    quotas = [getattr(model, f"max_{name}", None) for name in ("features", "pairs", "windows")]
    min_weight = model.min_weight_fraction_leaf * weights.sum() * (1 + SLACK)
    goals = y[:, None] if model.criterion == "squared_error" else y[:, None] == np.unique(y)
    expected = np.full(goals.shape, np.nan)
    waiting = [(0, np.flatnonzero(weights), 0, 0)]
    while waiting:
        number, rows, start, depth = waiting.pop()
        test = tests[number]
        assert len(rows) >= model.min_samples_leaf or not depth, f"node {number} is too small"
        assert sizes is None or sizes[number] == len(rows), f"node {number} counted other rows"
        assert weights[rows].sum() >= min_weight * (1 - 2 * SLACK), f"node {number} is too light"
        node = Node.of(model.criterion, y[rows], weights[rows], model.min_samples_leaf, min_weight)
        may_split = depth != model.max_depth and len(set(y[rows])) > 1
        drawn = best_drawn(node, rows, start, candidates, quotas, seed) if may_split else None
        if not test["left"]:
            assert drawn is None or drawn[0] == np.inf, f"node {number} could have split"
            expected[rows] = weights[rows] @ goals[rows] / weights[rows].sum()
            continue
        assert may_split, f"node {number} should be a leaf"
        key = test["kind"], test["first"], 0 if test["kind"] == CATEGORY else test["second"]
        left = goes_left(test, candidates[key][rows], subsets)
        assert 0 < left.sum() < len(rows), f"node {number} has an empty side"
        if drawn is not None:
            cost = sum(node.cost(node.sums[side].sum(axis=0)) for side in (left, ~left))
            assert key in drawn[1], f"node {number} tests what it did not draw"
            assert cost <= drawn[0] + SLACK * node.scale, f"node {number} has a better split"
        waiting.append((test["left"], rows[left], start, depth + 1))
        waiting.append((test["left"] + 1, rows[~left], start + int(left.sum()), depth + 1))
    return expected


def check(model, X, y, weights):
    """Check a fitted tree or forest, whose `max_features` and the like are None or counts."""
    candidates = candidates_of(model, X)
    weights = np.ones(len(y)) if weights is None else weights
    if hasattr(model, "n_estimators"):
        trees = model._trees
        means = []
        for number, root in enumerate(trees.starts[:-1]):
            bag, seed = model._bags(
                with_copies_grouped(Labelled(read_rows(model, X), y, weights))
            ).draw(number)
            means.append(
                check_tree(model, trees.nodes[root:], trees.subsets, candidates, y, bag, seed)
            )
        expected = model._shrunk(np.mean(means, axis=0))
    else:
        nodes = model._trees
        expected = check_tree(
            model, nodes.nodes, nodes.subsets, candidates, y, weights, model._seed, nodes.sizes
        )
    found = model.predict_proba(X) if hasattr(model, "classes_") else model.predict(X)[:, None]
    known = ~np.isnan(expected[:, 0])
    assert np.isfinite(found).all()
    np.testing.assert_allclose(
        found[known], expected[known], rtol=1e-9, atol=1e-13 * np.abs(y).max(initial=1)
    )
