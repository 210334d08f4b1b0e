"""Monotone trees and forests."""

import numpy as np
import pytest
from generate import pick, table
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import fastml

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.mark.kernels
def test_no_prediction_breaches_a_constraint(slow_case):
    rng = np.random.default_rng([22, slow_case])
    X = table(rng, (pick(rng, 60, 1200), 4))
    y = np.sin(np.argsort(np.argsort(X[:, 0])) / len(X) * 9) + rng.random(len(X)) + 1
    criterion = pick(rng, "gini", "entropy", "squared_error", "absolute_error", "poisson")
    task = "Classifier" if criterion in ("gini", "entropy") else "Regressor"
    family, settings = pick(rng, ("Tree", {}), ("Forest", {"n_estimators": 4}))
    if family == "Forest":
        settings["max_bins"] = pick(rng, None, 16)
    if rng.random() < 0.5:
        settings |= {
            "groups": [[0, 1, 2]],
            "pair_split": pick(rng, "compare", "difference", "ratio"),
        }
    model = getattr(fastml, family + task)(
        criterion=criterion,
        splitter=pick(rng, "best", "best", "random"),
        windows=pick(rng, None, [[0, 3], [0, 1]]),
        ccp_alpha=pick(rng, 0, 0, 1e-3),
        monotonic_cst=[1, -1, 0, 0],
        random_state=0,
        **settings,
    )
    model.fit(
        X, y > np.median(y) if task == "Classifier" else y, pick(rng, None, rng.random(len(y)))
    )
    predict = model.predict if task == "Regressor" else lambda rows: model.predict_proba(rows)[:, 1]
    for column, sign in (0, 1), (1, -1):
        steps = np.unique(X[np.isfinite(X[:, column]), column])
        steps = steps[:: 1 + len(steps) // 40]
        rows = np.repeat(X[:30], len(steps), axis=0)
        rows = np.where(np.isinf(rows), 0, rows)  # whose differences would be missing values
        rows[:, column] = np.tile(steps, 30)
        assert (sign * np.diff(predict(rows).reshape(30, -1)) >= 0).all()


@pytest.mark.parametrize("criterion", ["gini", "squared_error", "poisson"])
def test_a_constraint_means_what_scikit_learns_does(criterion):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 3)).astype(np.float32)
    y = np.exp(
        np.sin(2 * X[:, 0]) + X[:, 0] / 2 - X[:, 1] * X[:, 2] / 3 + rng.normal(size=2000) / 3
    )
    weights = rng.random(2000)
    settings = {"max_depth": 5, "min_samples_leaf": 25, "monotonic_cst": [1, -1, 0]}
    if criterion == "gini":
        y = y > 1
        found = fastml.TreeClassifier(**settings).fit(X, y, weights).predict_proba(X)
        expected = DecisionTreeClassifier(**settings).fit(X, y, weights).predict_proba(X)
    else:
        settings["criterion"] = criterion
        found = fastml.TreeRegressor(**settings).fit(X, y, weights).predict(X)
        expected = DecisionTreeRegressor(**settings).fit(X, y, weights).predict(X)
    np.testing.assert_allclose(found, expected, atol=1e-9)


def test_a_monotone_tree_deepens_as_it_would_have_grown():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(900, 2)), rng.normal(size=900)
    shallow, deep = (fastml.TreeRegressor(max_depth=n, monotonic_cst={0: 1}) for n in (2, 6))
    assert shallow.fit(X, y).add_depth(4).rules() == deep.fit(X, y).rules()


def test_missing_values_may_go_either_way():
    X, y = [[1], [2], [np.nan], [np.nan]], [5, 5, 0, 0]
    assert fastml.TreeRegressor(monotonic_cst=[1]).fit(X, y).predict(X).tolist() == y


@pytest.mark.parametrize(
    ("settings", "y", "message"),
    [
        ({}, [0, 1, 2], "one target"),
        ({}, [[0, 1], [1, 0], [0, 0]], "one target"),
        ({"oblique": True}, [0, 1, 1], "oblique"),
    ],
)
def test_what_cannot_be_monotone_is_refused(settings, y, message):
    with pytest.raises(ValueError, match=message):
        fastml.TreeClassifier(monotonic_cst=[1, 0], **settings).fit([[1, 2], [2, 1], [3, 0]], y)
