"""Absolute error, Poisson deviance and several targets, against brute force and scikit-learn."""

import columns
import numpy as np
import pytest
from generate import pick, table
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import fastml

OF_CLASSES = "gini", "entropy"
CRITERIA = [*OF_CLASSES, "squared_error", "absolute_error", "poisson"]


def tree_for(criterion, **settings):
    kind = fastml.TreeClassifier if criterion in OF_CLASSES else fastml.TreeRegressor
    return kind(criterion=criterion, **settings)


@pytest.mark.kernels
def test_every_split_is_the_best(slow_case):
    rng = np.random.default_rng([21, slow_case])
    criterion = CRITERIA[slow_case % len(CRITERIA)]
    n_rows = pick(rng, 9, 30, 70)
    X = table(rng, (n_rows, 3))
    n_targets = pick(rng, 2, 5) if criterion in CRITERIA[:3] else pick(rng, 1, 1, 3)
    y = rng.integers(0, 3, (n_rows, n_targets))
    y[0] = 1
    if criterion not in OF_CLASSES:
        y = y * pick(rng, 1.0, rng.random(y.shape))
    weights = pick(rng, np.ones(n_rows), rng.integers(0, 4, n_rows) * 1.0, rng.random(n_rows))
    weights[0] = 1
    tests = pick(rng, {}, {"groups": [[0, 1]], "pair_split": pick(rng, "compare", "difference")})
    tree = tree_for(criterion, max_depth=3, min_samples_leaf=pick(rng, 1, 1, 3), **tests)
    columns.check(tree.fit(X, y.squeeze(), weights), X, y, weights, **tests)


@pytest.mark.kernels
@pytest.mark.parametrize("n_targets", [1, 3])
@pytest.mark.parametrize("criterion", CRITERIA)
def test_large_nodes_split_as_scikit_learns_do(criterion, n_targets):
    rng = np.random.default_rng(n_targets)
    X = rng.normal(size=(6000, 4)).astype(np.float32)
    y = np.exp(X[:, :n_targets] + X[:, 3:] / 2 + rng.normal(size=(6000, n_targets))).squeeze()
    y = np.digitize(y, [0.5, 2]) if criterion in OF_CLASSES else y
    weights = rng.random(6000) + 0.1
    if n_targets > 1 and criterion not in OF_CLASSES:  # whose units scikit-learn would follow
        y = y / columns.units_of(criterion, y, weights)
    peer = DecisionTreeClassifier if criterion in OF_CLASSES else DecisionTreeRegressor
    settings = {"max_depth": 4, "min_samples_leaf": 50, "ccp_alpha": 1e-4}
    expected = peer(criterion=criterion, **settings).fit(X, y, weights)
    tree = tree_for(criterion, **settings).fit(X, y, weights)
    np.testing.assert_allclose(tree.predict(X), expected.predict(X), rtol=1e-9)
    np.testing.assert_allclose(tree.feature_importances_, expected.feature_importances_, atol=1e-9)
    assert tree.tree_.impurity[0] == pytest.approx(expected.tree_.impurity[0])


@pytest.mark.parametrize("splitter", ["best", "random"])
@pytest.mark.parametrize("criterion", ["absolute_error", "poisson"])
def test_a_forest_finds_a_planted_truth(criterion, splitter):
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.normal(size=3000), rng.integers(0, 6, 3000)])
    truth = 2.0 + 6 * (X[:, 0] > 0) + 4 * np.isin(X[:, 1], [1, 4])
    y = rng.poisson(truth) if criterion == "poisson" else truth + 30 * (rng.random(3000) < 0.1)
    settings = {"criterion": criterion, "splitter": splitter, "categorical_features": [1]}
    forest = fastml.ForestRegressor(
        10, min_samples_split=150, min_samples_leaf=5, random_state=0, **settings
    )
    errors = forest.fit(X[:2500], y[:2500]).predict(X[2500:]) - truth[2500:]
    assert np.abs(errors).mean() < 0.7


@pytest.mark.parametrize(("scale", "offset"), [(1e-200, 0), (1e200, 0), (1, 1e9)])
@pytest.mark.parametrize("criterion", CRITERIA[2:])
def test_the_size_of_the_targets_does_not_hide_a_step(criterion, scale, offset):
    x = np.arange(200.0)
    y = (np.column_stack([x > 70, x > 70]) + 1.0 + x[:, None] % 2 / 8) * scale + offset
    assert "x[0] <= 70.5" in tree_for(criterion, max_depth=1).fit(x[:, None], y).rules()


@pytest.mark.parametrize(
    ("y", "message"),
    [([1, -2, 3], "y is -2 at index 1"), ([0, 0, 0], "some target above 0")],
)
@pytest.mark.parametrize("kind", [fastml.TreeRegressor, fastml.ForestRegressor])
def test_poisson_refuses_what_it_has_no_value_for(kind, y, message):
    with pytest.raises(ValueError, match=message):
        kind(criterion="poisson").fit([[1], [2], [3]], y)


@pytest.mark.parametrize("criterion", CRITERIA[2:])
@pytest.mark.parametrize("kind", [fastml.TreeRegressor, fastml.ForestRegressor])
def test_several_targets_count_alike_whatever_their_units(kind, criterion):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 3))
    y = np.column_stack([np.exp(X[:, 0] + rng.normal(size=400)), 1 + (X[:, 1] > 0)])
    model = kind(criterion=criterion, max_depth=3, random_state=0)
    plain = model.fit(X, y).predict(X)
    np.testing.assert_allclose(model.fit(X, y * [1e6, 1e-3]).predict(X), plain * [1e6, 1e-3])
    assert np.abs(plain - y)[:, 1].mean() < 0.1
