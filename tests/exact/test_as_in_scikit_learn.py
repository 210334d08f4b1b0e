import numpy as np
import pytest
from generate import classes_for, pick, richer_tests, signal, table
from sklearn import ensemble
from sklearn.base import clone
from sklearn.metrics import f1_score
from sklearn.tree import DecisionTreeRegressor

import fastml
from fastml import ForestClassifier, ForestRegressor, TreeClassifier, TreeRegressor


def rows(seed, size=500):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(size, 4)).astype(np.float32)
    return X, X[:, 0] * X[:, 1] + X[:, 2] + rng.normal(size=size) / 3, rng.random(size)


@pytest.mark.parametrize("seed", range(10))
def test_sizes_and_pruning_paths(seed):
    rng = np.random.default_rng(seed)
    X, y, weights = rows(seed, pick(rng, 300, 30_000) if seed < 3 else 300)
    settings = {
        "max_leaf_nodes": pick(rng, None, 2, 7, 60) if len(X) < 1000 else 50,
        "max_depth": pick(rng, None, 4),
        "ccp_alpha": pick(rng, 0.0, 0.01),
        "min_samples_leaf": 3,
    }
    ours, theirs = (
        kind(**settings).fit(X, y, weights) for kind in (TreeRegressor, DecisionTreeRegressor)
    )
    np.testing.assert_allclose(ours.predict(X), theirs.predict(X))
    assert (ours.decision_path(X).sum(axis=1) == theirs.decision_path(X).sum(axis=1)).all()
    found, expected = (tree.cost_complexity_pruning_path(X, y, weights) for tree in (ours, theirs))
    np.testing.assert_allclose(found.ccp_alphas, expected.ccp_alphas, atol=1e-12)
    np.testing.assert_allclose(found.impurities, expected.impurities)


@pytest.mark.parametrize(
    "settings", [{"max_leaf_nodes": 20}, {"splitter": "random", "random_state": 0}]
)
def test_deepening_equals_a_fresh_fit(settings):
    X, y, _ = rows(0)
    tree = TreeRegressor(max_depth=1, **settings).fit(X, y)
    for depth in range(2, 9):
        assert (
            tree.add_depth().rules() == TreeRegressor(max_depth=depth, **settings).fit(X, y).rules()
        )


@pytest.mark.kernels
def test_random_cuts_part_the_rows_as_they_were_weighed(case):
    rng = np.random.default_rng([4, case])
    X, settings = richer_tests(rng, table(rng, (pick(rng, 30, 1100), 4)))
    y = signal(rng, X)
    kind, y = pick(rng, (TreeRegressor, y), (TreeClassifier, classes_for(rng, y)))
    weights = pick(rng, None, rng.integers(1, 4, len(y)), rng.random(len(y)))
    least = pick(rng, 0, 0.003)
    settings |= {"min_samples_leaf": pick(rng, 1, 4), "min_impurity_decrease": least}
    tree = kind(splitter="random", max_features=pick(rng, None, 2), random_state=case, **settings)
    nodes = tree.fit(X, y, weights)._trees
    assert np.array_equal(tree.decision_path(X).sum(axis=0).A1, nodes.sizes)
    assert nodes.sizes.min() >= tree.min_samples_leaf
    assert (nodes.gains(nodes.splits) >= least * nodes.weights[0] - 1e-9).all()
    assert clone(tree).set_params(n_jobs=1).fit(X, y, weights).rules() == tree.rules()


@pytest.mark.parametrize("task", ["Classifier", "Regressor"])
@pytest.mark.parametrize("as_bytes", [False, True])
def test_extra_trees_are_as_accurate(task, as_bytes):
    X, y, _ = rows(0, 5000)
    X = (X * 25 + 128).astype(np.uint8) if as_bytes else X
    y = y > 0 if task == "Classifier" else y
    ours = getattr(fastml, "Forest" + task)(30, splitter="random", bootstrap=False, random_state=0)
    theirs = getattr(ensemble, "ExtraTrees" + task)(30, random_state=0)
    scores = [model.fit(X[:2000], y[:2000]).score(X[2000:], y[2000:]) for model in (ours, theirs)]
    assert scores[0] > scores[1] - 0.015
    leaves = [
        np.mean([tree.get_n_leaves() for tree in model.estimators_]) for model in (ours, theirs)
    ]
    assert leaves[0] == pytest.approx(leaves[1], rel=0.06)


def test_a_forest_is_the_mean_of_its_estimators(tmp_path):
    X, y, _ = rows(0)
    forest = ForestClassifier(5, max_leaf_nodes=9, ccp_alpha=1e-3, oblique=True).fit(X, y.round())
    trees = forest.estimators_
    assert max(tree.get_n_leaves() for tree in trees) == 9
    np.testing.assert_allclose(
        np.mean([t.predict_proba(X) for t in trees], 0), forest.predict_proba(X)
    )
    assert np.array_equal(forest.apply(X).T, [tree.apply(X) for tree in trees])
    np.testing.assert_allclose(trees[1].predict_proba(X, depth=1).sum(axis=1), 1)
    np.testing.assert_allclose(np.exp(forest.predict_log_proba(X)), forest.predict_proba(X))
    trees[3].save(tmp_path / "tree")
    assert fastml.load(tmp_path / "tree").rules() == trees[3].rules()


def test_each_bag_is_balanced_and_scored_by_a_function():
    X, y, _ = rows(0)
    forest = ForestClassifier(40, class_weight="balanced_subsample", oob_score=f1_score).fit(
        X, y > 2
    )
    for tree in forest.estimators_:
        np.testing.assert_allclose(tree.predict_proba(X[:1], depth=0), 0.5)
    assert forest.oob_score_ == f1_score(y > 2, forest.oob_decision_function_[:, 1] > 0.5 + 1e-9)


def test_apply_gives_the_leaves_that_predict():
    X, y, _ = rows(0)
    for model in ForestRegressor(2, max_depth=2), fastml.BoostingRegressor(2, max_depth=2):
        leaves = model.fit(X, y).apply(X)
        assert len(np.unique(leaves, axis=0)) == len(np.unique(model.predict(X)))
    assert fastml.BoostingClassifier(2).fit(X, np.digitize(y, [0, 1])).apply(X).shape == (500, 2, 3)


def test_further_spellings_and_stages():
    X, y, _ = rows(0)
    tree = TreeRegressor(criterion="friedman_mse", categorical_features="from_dtype").fit(X, y)
    assert (tree.rules(), tree.n_outputs_) == (TreeRegressor().fit(X, y).rules(), 1)
    first, _ = fastml.BoostingClassifier(2).fit(X, y > 0).staged_decision_function(X)
    assert np.array_equal(first, fastml.BoostingClassifier(1).fit(X, y > 0).decision_function(X))
