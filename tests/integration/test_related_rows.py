"""Copies, groups and time order, in each place that holds rows out or draws them."""

import numpy as np
import pytest
from sklearn.metrics import log_loss
from sklearn.model_selection import TimeSeriesSplit

import fastml


def customers(seed, count, rows_each=10):
    """All that X says of a customer is the same in each of the customer's rows."""
    rng = np.random.default_rng(seed)
    ids = np.arange(count).repeat(rows_each)
    y = rng.normal(size=count)[ids] + 0.1 * rng.normal(size=len(ids))
    return rng.normal(size=(count, 4))[ids], y, ids


def test_early_stopping_holds_out_whole_groups():
    X, y, ids = customers(0, 150)
    model = fastml.BoostingRegressor(300, early_stopping=True, l2=0, random_state=0)
    assert model.fit(X, y, groups=ids).n_iter_ < 30 < model.fit(X, y).n_iter_


def test_early_stopping_holds_out_the_latest_rows():
    y = np.random.default_rng(0).normal(size=600).cumsum()
    X = np.arange(600)[:, None]
    model = fastml.BoostingRegressor(early_stopping=True, cv=TimeSeriesSplit()).fit(X, y)
    by_hand = fastml.BoostingRegressor().fit(X[:500], y[:500], X_val=X[500:], y_val=y[500:])
    np.testing.assert_array_equal(model.predict(X), by_hand.predict(X))


@pytest.mark.parametrize("weights", [None, np.tile([0.2, 1, 3], 500)])
def test_out_of_bag_rows_are_of_groups_that_the_tree_did_not_draw(weights):
    X, y, ids = customers(0, 150)
    forest = fastml.ForestRegressor(30, oob_score=True, random_state=0)
    assert forest.fit(X, y, weights, groups=ids).oob_score_ < 0.1
    assert forest.fit(X, y, weights).oob_score_ > 0.9


def test_a_forest_of_copies_scores_as_one_of_the_records():
    X, y, _ = customers(0, 300, 1)
    forest = fastml.ForestRegressor(30, oob_score=True, random_state=0)
    once = forest.fit(X, y).oob_score_
    assert forest.fit(np.tile(X, (3, 1)), np.tile(y, 3)).oob_score_ == pytest.approx(once, abs=0.05)


def test_a_forest_in_time_order_is_scored_on_later_rows():
    X, y = np.arange(600)[:, None], np.arange(600.0)
    forest = fastml.ForestRegressor(10, oob_score=True, cv=TimeSeriesSplit()).fit(X, y)
    assert np.isnan(forest.oob_prediction_[:100]).all()
    np.testing.assert_allclose(forest.oob_prediction_[100:], y[100:] // 100 * 100, atol=4)


def test_only_trees_that_drew_from_these_rows_score_them():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(600, 5)), rng.integers(2, size=600)
    settings = {"oob_score": True, "random_state": 0}
    whole = fastml.ForestClassifier(60, **settings).fit(X, y)
    for first_rows in 500, 600:
        forest = fastml.ForestClassifier(30, warm_start=True, **settings)
        forest.fit(X[:first_rows], y[:first_rows]).set_params(n_estimators=60).fit(X, y)
        assert 0.42 < forest.oob_score_ < 0.58
    assert forest.oob_score_ == whole.oob_score_


def test_the_pair_search_finds_nothing_in_the_noise_of_groups():
    for seed in range(3):
        X, y, ids = customers(seed, 200)
        assert fastml.TreeRegressor(groups="auto").fit(X, y, groups=ids).found_tests_ == []


def test_a_depth_is_chosen_on_other_groups():
    X, y, ids = customers(0, 150)
    assert fastml.choose_depth(fastml.TreeRegressor(), X, y, groups=ids).depth == 0
    assert fastml.choose_depth(fastml.TreeRegressor(), X, y).depth > 5


def test_a_table_of_flags_loses_nothing():
    X = np.random.default_rng(0).integers(2, size=(2000, 4))
    y = X[:, :3].sum(axis=1) >= 2
    for model in fastml.AutoClassifier(), fastml.BoostingClassifier(early_stopping=True):
        assert log_loss(y, model.set_params(random_state=0).fit(X, y).predict_proba(X)) < 0.02


@pytest.mark.parametrize("related", ["copies", "groups"])
def test_series_of_noise_give_no_confidence(related):
    rng = np.random.default_rng(0)
    ids = np.arange(60).repeat(3)
    X, y = rng.normal(size=(260, 50)), np.arange(260) % 2
    near = X[ids] + (related == "groups") * rng.normal(0, 0.05, (180, 50))
    model = fastml.SeriesClassifier(32, random_state=0)
    model.fit(near, y[ids], groups=ids if related == "groups" else None)
    assert log_loss(y[60:], model.predict_proba(X[60:])) < 0.73


def test_series_in_time_order_are_judged_on_later_ones():
    """Neighbours in time are alike, and share a target that nothing else foretells."""
    rng = np.random.default_rng(0)
    stretches = np.arange(40).repeat(5)
    X = rng.normal(size=(40, 50))[stretches] + rng.normal(0, 0.05, (200, 50))
    y = rng.normal(size=40)[stretches]
    model = fastml.SeriesRegressor(32, random_state=0)
    assert model.fit(X, y).score(X, y) > 0.9
    assert np.ptp(model.set_params(cv=TimeSeriesSplit(4)).fit(X, y).predict(X)) == 0
