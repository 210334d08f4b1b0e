"""Weights and targets that span many orders of magnitude, and scikit-learn's use of weights."""

import numpy as np
import pytest
from sklearn import ensemble, tree
from sklearn.metrics import recall_score
from sklearn.utils import compute_class_weight

import fastml
from fastml import ForestClassifier, ForestRegressor, TreeClassifier, TreeRegressor
from fastml._data.labelled import Labelled

TREES = pytest.mark.parametrize("kind", [TreeClassifier, TreeRegressor])


def test_a_forest_on_gaps_parts_its_rows_as_it_weighed_them(tmp_path):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 9))
    X[rng.random(X.shape) < 0.3] = np.nan
    y = rng.normal(size=2000) + 0.3 * np.isnan(X).sum(axis=1)
    forest = ForestRegressor(30, max_features="sqrt", shrink=False, random_state=0).fit(X, y)
    forest.save(tmp_path / "model")
    assert fastml.load(tmp_path / "model").score(X, y) > 0.8
    assert forest.set_params(bootstrap=False).fit(X, y).score(X, y) > 0.999


@TREES
def test_a_nearly_weightless_side_gains_nothing(kind):
    x = np.array([[3.5], [0.5], [2.5], [1.5]])
    model = kind(max_depth=1).fit(x, [0, 0, 1, 1], [1e-34, 0.1, 0.7, 0.6])
    assert model.rules().startswith("if x[0] <= 1:")


@TREES
@pytest.mark.parametrize("seed", range(6))
def test_weights_that_decay_with_age(kind, seed):
    X = np.random.default_rng(seed).normal(size=(10_000, 3))
    weights = 0.99 ** np.arange(10_000)
    y = X[:, 1] > 0
    assert kind(max_depth=1).fit(X, y, weights).score(X, y, weights) > 0.999


@pytest.mark.parametrize("kind", [TreeRegressor, lambda: ForestRegressor(1, bootstrap=False)])
def test_a_huge_target_does_not_hide_small_ones(kind):
    x = [[0], [1], [2]]
    assert kind().fit(x, [1e200, 0, 1]).predict(x).tolist() == [1e200, 0, 1]


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("family", ["Tree", "Forest", "Boosting", "Auto", "Linear"])
def test_balanced_classes_beside_sample_weights(family):
    X, y, weights = np.zeros((400, 1)), np.tile([0, 0, 0, 1], 100), np.tile([1, 1, 1, 9.0], 100)
    factors = compute_class_weight("balanced", classes=np.arange(2), y=y, sample_weight=weights)
    model = getattr(fastml, family + "Classifier")(class_weight="balanced")
    found = model.fit(X, y, weights).predict_proba([[0]])[0]
    totals = np.bincount(y, weights) * factors
    np.testing.assert_allclose(found, totals / totals.sum(), atol=0.03)


@pytest.mark.filterwarnings("ignore::UserWarning")  # of rows that are never out of the bag
def test_a_balanced_forest_draws_its_rare_class_more_often():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 5))
    y = X[:, 0] + rng.normal(size=3000) > 2.2
    ours, theirs = (
        kind(60, class_weight="balanced", oob_score=True, random_state=0).fit(X, y)
        for kind in (ForestClassifier, ensemble.RandomForestClassifier)
    )
    seen = ~np.isnan(ours.oob_decision_function_[:, 0])
    assert ours.oob_score_ == np.mean(ours.oob_decision_function_[seen].argmax(axis=1) == y[seen])
    found, expected = (
        recall_score(y, np.nan_to_num(forest.oob_decision_function_[:, 1]) > 0.5)
        for forest in (ours, theirs)
    )
    assert found == pytest.approx(expected, abs=0.05)


def test_max_samples_is_a_share_of_the_weight():
    X, y = np.arange(200.0)[:, None], np.arange(200.0)
    weights = np.r_[np.full(100, 9.0), np.ones(100)]
    forest = ForestRegressor(1, max_samples=0.1, random_state=0).fit(X, y, weights)
    bag = forest._bags(Labelled(weights, weights, weights)).draw(0)[0]
    assert bag.sum() == 100
    assert 80 < bag[:100].sum() < 100
    assert forest._bags(Labelled(weights, weights, weights / 1000)).draw(0)[0].sum() == 20


@pytest.mark.parametrize("setting", [{"min_samples_split": 0.2}, {"min_samples_leaf": 0.1}])
def test_a_share_of_the_rows_counts_weightless_ones(setting):
    rng = np.random.default_rng(0)
    X, y, weights = rng.random((200, 2), np.float32), rng.random(200), np.arange(200) % 2
    found, expected = (
        kind(**setting).fit(X, y, weights).predict(X[1::2])
        for kind in (TreeRegressor, tree.DecisionTreeRegressor)
    )
    np.testing.assert_allclose(found, expected)
