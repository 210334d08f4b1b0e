"""Small trees that are chosen as a whole."""

import mixed
import numpy as np
import pandas as pd
import pytest
from engines import in_duckdb
from sklearn.base import clone
from whole_trees import least_cost

import fastml
from fastml import TreeClassifier, TreeRegressor


def ahead(kind, depth=3, **settings):
    return kind(splitter="lookahead", max_depth=depth, **settings)


@pytest.mark.kernels
def test_a_tiny_table_gets_the_best_tree_of_depth_2(slow_case):
    rng = np.random.default_rng(slow_case)
    size, n_classes = int(rng.integers(6, 26)), slow_case % 5
    X = np.c_[rng.normal(size=size), rng.integers(5, size=(size, 2)), rng.integers(4, size=size)]
    X[rng.random(X.shape) < rng.choice([0, 0.15])] = np.nan
    y = rng.integers(n_classes + 1, size=size) if n_classes else rng.normal(size=size)
    weights = rng.uniform(0.1, 1.9, size) if rng.random() < 0.5 else np.ones(size)
    columns = np.eye(5)[y] if n_classes else y[:, None]
    counts_errors = n_classes and rng.random() < 0.4
    min_rows = int(rng.integers(1, 4))

    def cost(rows):
        means = np.average(columns[rows], axis=0, weights=weights[rows])
        squares = weights[rows] @ np.square(columns[rows] - means).sum(axis=1)
        return (
            weights[rows].sum() * (1 - means.max()) + 0.05 * squares if counts_errors else squares
        )

    settings = {"groups": [[1, 2]], "categorical_features": [3], "min_samples_leaf": min_rows}
    settings |= {"criterion": "misclassification"} if counts_errors else {}
    tree = ahead(TreeClassifier if n_classes else TreeRegressor, 2, leaf_price=0, **settings)
    leaves = tree.fit(X, y, weights).apply(X)
    comparison = np.where(np.isnan(X[:, 1] + X[:, 2]), np.nan, X[:, 1] > X[:, 2])
    tests = [
        (X[:, 0], False),
        (X[:, 1], False),
        (X[:, 2], False),
        (comparison, False),
        (X[:, 3], True),
    ]
    found = sum(cost(np.flatnonzero(leaves == leaf)) for leaf in np.unique(leaves))
    assert found == pytest.approx(least_cost(tests, np.arange(size), 2, cost, min_rows), abs=1e-9)
    assert np.unique(leaves, return_counts=True)[1].min() >= min_rows


def hidden_pattern(size=3000, seed=0):
    """No single split helps but those of a decoy."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(size, 5)), columns=[*"abcde"])
    X["kind"] = rng.choice([*"pqrstuvw"], size)
    X["a"] = X.a.mask(rng.random(size) < 0.1)
    y = np.where(X.b <= X.c, X.a.isna() | (X.a > 0.15), X.a <= 0.15) ^ (X.d > 1.3)
    X["e"] += 0.3 * y
    return X, y


def test_it_finds_what_a_greedy_tree_cannot():
    (X, y), new = hidden_pattern(), hidden_pattern(seed=1)
    assert ahead(TreeClassifier, groups=[["b", "c"]]).fit(X, y).score(*new) > 0.995
    assert TreeClassifier(max_depth=3, groups=[["b", "c"]]).fit(X, y).score(*new) < 0.8


def test_many_classes_and_categories_are_parted():
    X, _ = hidden_pattern()
    y = 4 * X.kind.isin([*"qrw"]) + 2 * (X.b > 0.4) + (X.c > np.where(X.b > 0.4, -0.5, 0.7))
    tree = ahead(TreeClassifier).fit(X, y)
    assert (tree.score(X, y), tree.get_n_leaves()) == (1, 8)


@pytest.mark.parametrize("copies", [1, 6])
def test_the_price_keeps_noise_out(copies):
    X, _ = hidden_pattern(300)
    y = 2.0 * (X.b > 0) + np.random.default_rng(5).standard_t(4, 300)
    X, y = X.iloc[np.repeat(range(300), copies)], np.repeat(y, copies)
    assert ahead(TreeRegressor).fit(X, y).get_n_leaves() <= 3
    assert ahead(TreeRegressor, leaf_price=0).fit(X, y).get_n_leaves() == 8


@pytest.mark.parametrize("glitch", [999, 1e9])
def test_one_glitch_does_not_pass_for_noise(glitch):
    X, _ = hidden_pattern(2000)
    y = 2 * X.b + np.random.default_rng(1).normal(size=2000)
    y[5] = glitch
    trees = ahead(TreeRegressor, 4), TreeRegressor(max_depth=4)
    ours, greedy = ((tree.fit(X, y).predict(X) - y).abs().quantile(0.9) for tree in trees)
    assert ours < 1.1 * greedy


def test_scikit_learn_can_fit_its_copy_again():
    X = np.random.default_rng(0).normal(size=(100, 2))
    copy = ahead(TreeClassifier, 2, criterion="misclassification").fit(X, X[:, 0] > 0).to_sklearn()
    assert copy.score(X, X[:, 0] > 0) == clone(copy).fit(X, X[:, 0] > 0).score(X, X[:, 0] > 0) == 1


@pytest.mark.parametrize("task", ["classes", "numbers", "huge", "several"])
def test_one_level_is_the_ordinary_tree(task):
    X, _ = hidden_pattern(200)
    rng = np.random.default_rng(1)
    y = X.b + X.kind.isin(["p", "s"]) * 2 + rng.normal(size=200)
    y = {"classes": y > 0, "numbers": y, "huge": 1e200 * y, "several": np.c_[y, 50 * X.d]}[task]
    kind, weights = (
        TreeClassifier if task == "classes" else TreeRegressor,
        rng.random(200) * (X.e < 1),
    )
    ours, greedy = (
        tree.fit(X, y, weights) for tree in (ahead(kind, 1, leaf_price=0), kind(max_depth=1))
    )
    np.testing.assert_allclose(ours.predict(X[weights > 0]), greedy.predict(X[weights > 0]))
    for name in "weights", "costs", "sizes":
        np.testing.assert_allclose(
            np.sort(getattr(ours._trees, name)), np.sort(getattr(greedy._trees, name))
        )


def test_it_is_an_ordinary_fitted_tree(tmp_path):
    X = mixed.rows("tree", 0)
    y = (X.start.dt.day_of_week > 3) * 2 + ((X.c > X.d) ^ (X.word == "é"))
    tree = ahead(TreeClassifier, 4, categorical_features=["code"], **mixed.PAIRS).fit(X, y)
    tree.save(tmp_path / "tree")
    loaded, new = fastml.load(tmp_path / "tree"), mixed.rows("tree", 1)
    assert loaded.rules() == tree.rules()
    assert tree.score(X, y) > 0.98
    assert [row[0] for row in in_duckdb(new, loaded.to_sql())] == tree.predict(new).tolist()
    explained = loaded.explain(new)
    np.testing.assert_allclose(
        explained.base_values + explained.values.sum(axis=1), tree.predict_proba(new), atol=1e-12
    )
    assert (
        np.bincount(tree.apply(X))[tree._trees.nodes["left"] == 0].tolist()
        == tree._trees.sizes[tree._trees.nodes["left"] == 0].tolist()
    )


def test_deepening_and_threads_give_the_same_tree():
    X, y = hidden_pattern(1000)
    fresh = ahead(TreeClassifier, n_jobs=3).fit(X, y).rules()
    assert ahead(TreeClassifier, 1, n_jobs=1).fit(X, y).add_depth(2).rules() == fresh
    released = ahead(TreeClassifier, 2).fit(X, y).release_training_data()
    assert released.add_depth(1, X, y).rules() == fresh


def test_limits_on_the_leaves_hold():
    X, y = hidden_pattern(1500)
    tree = ahead(TreeClassifier, 4, max_leaf_nodes=4, groups=[["b", "c"]]).fit(X, y)
    assert tree.get_n_leaves() == 4
    assert tree.score(X, y) > 0.88
    leaves = ahead(TreeClassifier, min_weight_fraction_leaf=0.1).fit(X, y).apply(X)
    assert np.unique(leaves, return_counts=True)[1].min() >= 150


def test_its_depth_can_be_chosen():
    X, _ = hidden_pattern(400)
    assert fastml.choose_depth(ahead(TreeClassifier), X, (X.b > 0) ^ (X.c > 0), cv=2).depth == 2


def test_a_picture_of_depth_4_fits_a_slide():
    X, y = hidden_pattern(600)
    tree = ahead(TreeRegressor, 4, leaf_price=0).fit(X, X.b + X.c + y)
    figure = fastml.plot.tree(tree, depth=4)
    figure.draw_without_rendering()
    boxes = [text.get_window_extent() for text in figure.axes[0].texts if "rows" in text.get_text()]
    assert len(boxes) == 31
    assert (figure.get_size_inches() <= [13.34, 7.5]).all()
    assert all(box.count_overlaps(boxes) == 1 for box in boxes)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"max_depth": None}, "at most 6"),
        ({"max_depth": 7}, "at most 6"),
        ({"criterion": "entropy"}, "criterion must be"),
        ({"oblique": True}, "with oblique"),
        ({"monotonic_cst": {"b": 1}}, "with monotonic_cst"),
        ({"leaf_price": -1}, "leaf_price"),
        ({"splitter": "best", "criterion": "misclassification"}, "criterion must be"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(ValueError, match=message):
        ahead(TreeClassifier).set_params(**settings).fit(*hidden_pattern(50))
