"""No input breaks a monotone or an interaction constraint."""

import numpy as np
import pandas as pd
import pytest
from generate import pick, table, weights_for
from sklearn.ensemble import HistGradientBoostingRegressor

import fastml
from fastml._trees.node_tests import members_of

LOSSES = [
    {},
    {"loss": "absolute_error"},
    {"loss": "huber"},
    {"loss": "poisson"},
    {"loss": "quantile", "quantile": [0.1, 0.8]},
]


def columns_on_paths(trees):
    above = [frozenset()] * len(trees.nodes)
    for node, left in zip(trees.splits, trees.left_children(trees.splits), strict=True):
        test = trees.nodes[node][["kind", "first", "second"]].item()
        above[left] = above[left + 1] = above[node].union(members_of(*test, trees.sums).values)
    return set(above)


@pytest.mark.kernels
def test_no_breach(case):
    rng = np.random.default_rng([3, case])
    X = np.column_stack([table(rng, (400, 4)), rng.integers(pick(rng, 3, 40), size=400)])
    y = np.abs(np.sin(np.argsort(np.argsort(X, axis=0), axis=0) @ rng.normal(size=5) / 200))
    signs = [*rng.integers(-1, 2, 4), 0]
    groups = pick(rng, None, None, [[0, 1], [1, 2, 4]], "no_interactions", "pairwise")
    settings = {
        "n_estimators": 6,
        "monotonic_cst": signs,
        "interaction_cst": groups,
        "groups": [[0, 1, 2, 3]],
        "pair_split": pick(rng, "compare", "difference", "difference", "ratio", "product"),
        "windows": [[0, 1], {0: 1, 2: -2, 3: 0.5}, {1: 0, 3: -1}],
        "categorical_features": [4],
        "max_bins": pick(rng, 16, 255),
        "learning_rate": pick(rng, 0.1, 1, 5),
        "min_samples_leaf": pick(rng, 1, 20),
        "subsample": pick(rng, 1, 0.6),
        "l2": pick(rng, 0, "auto"),
    }
    if case % 4:
        model = fastml.BoostingRegressor(**settings, **pick(rng, *LOSSES))
        predict = model.fit(X, y, weights_for(rng, 400)).predict
    else:
        model = fastml.BoostingClassifier(**settings).fit(X, y > np.median(y))
        predict = model.decision_function
    for column in np.flatnonzero(signs):
        seen = X[X[:, column] == X[:, column], column]
        values = np.sort([-np.inf, 0, np.inf, *rng.choice(seen, 17)])
        rows = np.repeat(X[:40], 20, axis=0).astype(float)
        rows[:200, (column + 1) % 4] = np.repeat([np.inf, -np.inf], 100)
        rows[:, column] = np.tile(values, 40)
        assert (np.diff(predict(rows).reshape(40, 20, -1), axis=1) * signs[column] >= 0).all()
    for columns in columns_on_paths(model._trees):
        if isinstance(groups, list):
            assert any(columns <= set(group) for group in [*groups, [3]])
        elif groups:
            assert len(columns) <= 1 + (groups == "pairwise")


@pytest.mark.parametrize("groups", [None, [[0, 1]], "pairwise"])
def test_the_same_model_as_scikit_learn(groups):
    rng = np.random.default_rng(0)
    X = rng.integers(30, size=(3000, 3)) / 10
    y = X[:, 0] - X[:, 1] * X[:, 2] + np.sin(5 * X[:, 0]) + rng.normal(size=3000)
    settings = {"interaction_cst": groups, "max_leaf_nodes": 8}
    ours = fastml.BoostingRegressor(20, l2=0, **settings).fit(X, y)
    theirs = HistGradientBoostingRegressor(max_iter=20, **settings).fit(X, y)
    np.testing.assert_allclose(ours.predict(X), theirs.predict(X), atol=1e-5)
    scores = [
        model.set_params(monotonic_cst=[1, -1, 0]).fit(X, y).score(X, y) for model in (ours, theirs)
    ]
    assert scores[0] == pytest.approx(scores[1], abs=0.005)


def test_auto_is_monotone_with_the_tests_that_it_finds_and_in_a_date():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.uniform(1, 5, (800, 3)), columns=["pay", "debt", "age"])
    days = rng.integers(900, size=800)
    X["day"] = np.datetime64("2020-01-01") + days
    y = np.tanh(3 * (X.debt - X.pay)) + np.sin(4 * X.pay) / 5 + (days % 7 == 0) / 5 + days / 900
    model = fastml.AutoRegressor(monotonic_cst={"pay": -1, "day": 1}, random_state=0).fit(X, y)
    assert "pay - debt" in model.found_tests_
    assert (model.predict(X.assign(pay=X.pay + 0.2)) <= model.predict(X)).all()
    assert (model.predict(X.assign(day=X.day + pd.Timedelta(days=1))) >= model.predict(X)).all()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"monotonic_cst": [1]}, "one entry for each"),
        ({"monotonic_cst": {0: 2}}, "-1, 0 or 1"),
        ({"monotonic_cst": [1, 0], "categorical_features": [0]}, "no order"),
        ({"interaction_cst": "pairs"}, "pairwise"),
        ({"interaction_cst": [[0, 5]]}, "columns are 0 to 1"),
    ],
)
def test_refusals(settings, message):
    with pytest.raises(ValueError, match=message):
        fastml.BoostingRegressor(**settings).fit([[0, 1], [1, 0]], [0, 1])
