"""The search on ranks, against brute force and against the search on sorted numbers."""

import audit
import numpy as np
import pytest
from fastml.kernels.exact.records import FIRST_RANK, NO_RANK
from generate import classes_for, numbers_for, pick, richer_tests, signal, table
from scipy.stats import rankdata

import fastml
from fastml._exact import forest_base, layout
from fastml._exact.layout import TableLayout
from fastml._exact.ranking import rank_columns

pytestmark = [pytest.mark.kernels, pytest.mark.filterwarnings("ignore::UserWarning")]


def problem(rng, n_rows):
    X, settings = richer_tests(rng, table(rng, (n_rows, pick(rng, 4, 12, 70))))
    values = signal(rng, X)
    criterion = pick(rng, "gini", "gini", "entropy", "squared_error", "squared_error")
    settings |= {
        "n_estimators": 2,
        "criterion": criterion,
        "max_features": pick(rng, None, 1, 3),
        "max_pairs": pick(rng, None, 1),
        "max_windows": pick(rng, None, 1),
        "min_samples_leaf": pick(rng, 1, 1, 2, 30),
        "min_weight_fraction_leaf": pick(rng, 0, 0, 0.02137),  # which no side weighs exactly
        "bootstrap": pick(rng, True, True, False),
        "random_state": 0,
        "shrink": False,
    }
    if criterion == "squared_error":
        return fastml.ForestRegressor(**settings), X, numbers_for(rng, values)
    y = pick(rng, classes_for(rng, values), rankdata(values, "min") * 30 // n_rows)
    return fastml.ForestClassifier(**settings), X, y


def use(monkeypatch, chosen):
    monkeypatch.setattr(forest_base, "forest_layout", lambda *_: chosen)


def test_every_split_is_the_best_of_those_drawn(slow_case, monkeypatch):
    rng = np.random.default_rng([11, slow_case])
    model, X, y = problem(rng, pick(rng, 30, 200, 700))
    weights = pick(rng, None, rng.integers(1, 4, len(y)).astype(float))
    use(monkeypatch, TableLayout.RANKED)
    audit.check(model.set_params(max_depth=5).fit(X, y, weights), X, y, weights)


def test_the_layout_does_not_change_the_trees(slow_case, monkeypatch):
    rng = np.random.default_rng([12, slow_case])
    model, X, y = problem(rng, pick(rng, 1100, 6000))
    is_random = rng.random() < 0.3 and model.categorical_features is None and not model.groups
    model.set_params(max_bins=pick(rng, None, None, 20, 255), max_depth=12)
    model.set_params(splitter="random" if is_random and not model.windows else "best")
    use(monkeypatch, TableLayout.BY_ROW if model.splitter == "random" else TableLayout.RANKED)
    nodes = model.set_params(n_jobs=2).fit(X, y)._trees.nodes
    use(monkeypatch, TableLayout.BY_COLUMN)
    np.testing.assert_array_equal(nodes, model.set_params(n_jobs=1).fit(X, y)._trees.nodes)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_ranks_are_those_among_the_distinct_values(dtype):
    choices = [-np.inf, -2, -0.0, 0.0, 1e-30, 5, np.inf, np.nan]
    X = np.random.default_rng(0).choice(choices, (3000, 50)).astype(dtype)
    X[:, 7] = np.nan
    expected = rankdata(X, "dense", axis=0, nan_policy="omit") + FIRST_RANK - 1
    np.testing.assert_array_equal(rank_columns(X, 2), np.nan_to_num(expected, nan=NO_RANK))


def test_a_ranked_tree_deepens_after_its_table_has_changed(monkeypatch):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(20_000, 5))
    y = np.digitize(X[:, 0] + X[:, 1] * X[:, 2], [-1, 0, 1])
    expected = fastml.TreeClassifier(max_depth=7).fit(X, y).rules()
    monkeypatch.setattr(layout, "_TALL", 1)
    tree = fastml.TreeClassifier(max_depth=3, n_jobs=2).fit(X, y)
    assert len(tree._grower._fit.table.ranks)
    X[:] = 0
    assert tree.add_depth(4).rules() == expected


@pytest.mark.parametrize("splitter", ["best", "random"])
def test_a_forest_finds_a_planted_step_beside_missing_values(splitter):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(6000, 5)).astype(np.float32)
    X[::7, 3] = np.nan
    truth = 3.0 * ((X[:, 3] <= -0.5) | np.isnan(X[:, 3]))
    y = truth + rng.normal(size=6000)
    forest = fastml.ForestRegressor(20, splitter=splitter, min_samples_leaf=20, random_state=0)
    assert np.abs(forest.fit(X[:5000], y[:5000]).predict(X[5000:]) - truth[5000:]).mean() < 0.25
