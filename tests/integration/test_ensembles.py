import pickle

import naive
import numpy as np
import pytest
from sklearn.datasets import load_diabetes, load_digits

from fastml import (
    BoostingClassifier,
    BoostingRegressor,
    ForestClassifier,
    ForestRegressor,
    TreeClassifier,
    TreeRegressor,
    groups,
)
from fastml._data.labelled import Labelled

KINDS = [ForestClassifier, ForestRegressor, BoostingClassifier, BoostingRegressor]
X, y = load_digits(return_X_y=True)
RICH = {
    "groups": [range(18, 24)],
    "pair_split": "difference",
    "windows": groups.runs(range(64), 8, 8),
}


@pytest.mark.kernels
@pytest.mark.parametrize("loss", ["squared_error", "absolute_error", "quantile", 2, 3])
@pytest.mark.parametrize("seed", range(6))
def test_boosting_agrees_with_a_naive_one(loss, seed):
    rng = np.random.default_rng(seed)
    data, weights = rng.normal(size=(70, 4)).round(1), rng.random(70) + 0.5
    target = data[:, 0] - data[:, 1] + rng.normal(size=70)
    data[rng.random(data.shape) < 0.1 * (seed % 3)] = np.nan
    settings = {"max_leaf_nodes": 5, "min_samples_leaf": 4, "l2": seed // 3, "groups": [range(4)]}
    settings |= {"pair_split": ["compare", "difference"][seed % 2], "windows": [[0, 2, 3]]}
    if isinstance(loss, int):
        target, loss = target.argsort().argsort() * loss // 70, "log_loss"
        scores = (
            BoostingClassifier(3, learning_rate=0.5, **settings)
            .fit(data, target, weights)
            .decision_function(data)
        )
    else:
        model = BoostingRegressor(
            3,
            loss=loss,
            quantile=0.8 if loss == "quantile" else None,
            learning_rate=0.5,
            **settings,
        )
        scores = model.fit(data, target, weights).predict(data) - model._shifts
    expected = naive.boost(data, target, weights, loss, 3, **settings)
    np.testing.assert_allclose(scores, expected.squeeze(), atol=1e-9)


@pytest.mark.kernels
@pytest.mark.parametrize(
    "kinds", [(ForestClassifier, TreeClassifier), (ForestRegressor, TreeRegressor)]
)
def test_a_forest_is_the_mean_of_exact_trees_on_its_samples(kinds):
    data = np.column_stack([X[:, :-1], X[:, 30] % 9])
    settings = RICH | {
        "max_depth": 5,
        "max_features": None,
        "categorical_features": [63],
        "windows": [[1, 2]],
    }
    forest = kinds[0](
        3,
        max_pairs=None,
        max_windows=None,
        oob_score=True,
        max_samples=0.2,
        shrink=False,
        **settings,
    )
    with pytest.warns(UserWarning, match="in every tree's sample"):
        forest.fit(data, y)
    method = "predict_proba" if kinds[0] is ForestClassifier else "predict"
    bags = [forest._bags(Labelled(X, y, np.ones(len(y)))).draw(tree)[0] for tree in range(3)]
    each = np.array([getattr(kinds[1](**settings).fit(data, y, bag), method)(data) for bag in bags])
    np.testing.assert_allclose(getattr(forest, method)(data), each.mean(axis=0))
    assert [bag.sum() for bag in bags] == [359] * 3
    row = np.flatnonzero((bags[0] > 0) & (bags[1] == 0) & (bags[2] == 0))[0]
    out_of_bag = getattr(
        forest, "oob_prediction_" if method == "predict" else "oob_decision_function_"
    )
    np.testing.assert_allclose(out_of_bag[row], each[1:, row].mean(axis=0))


def test_a_forest_beats_a_tree_and_knows_its_score():
    order = np.random.default_rng(0).permutation(len(y))
    train, test = order[:1200], order[1200:]
    forest = ForestClassifier(60, oob_score=True, random_state=0, **RICH).fit(X[train], y[train])
    assert forest.oob_score_ == pytest.approx(forest.score(X[test], y[test]), abs=0.025)
    assert forest.oob_score_ > 0.94
    assert {" - " in name for name in forest.test_importances_} == {True, False}


@pytest.mark.kernels
@pytest.mark.parametrize("kind", KINDS)
def test_threads_warm_starts_and_pickling_change_nothing(kind):
    data, target = np.tile(X, (6, 1)) * 0.3, np.tile(y % 3, 6)
    settings = RICH | {"random_state": 1, "max_features": 0.3, "max_depth": 6}
    settings |= {"subsample": 0.6} if "Boosting" in kind.__name__ else {}
    one = kind(6, n_jobs=1, **settings).fit(data, target)
    two = pickle.loads(
        pickle.dumps(kind(2, n_jobs=2, warm_start=True, **settings).fit(data, target))
    )
    two.set_params(n_estimators=6).fit(data, target)
    assert np.array_equal(one._trees.nodes, two._trees.nodes)
    assert not np.array_equal(
        one._trees.nodes, kind(6, **settings | {"random_state": 2}).fit(data, target)._trees.nodes
    )
    assert one.predict(data[:1]) == one.predict(data)[0]
    with pytest.raises(ValueError, match="has 6 already"):
        two.set_params(n_estimators=5).fit(data, target)
    two.set_params(n_estimators=9, windows=[[1, 0]]).fit(data, target)
    assert one.test_importances_.keys() <= two.test_importances_.keys()


def test_stages_are_shorter_fits():
    stages = list(BoostingClassifier(4).fit(X, y).staged_predict_proba(X))
    assert len(stages) == 4
    assert (stages[1] == BoostingClassifier(2).fit(X, y).predict_proba(X)).all()


def test_early_stopping_keeps_the_best_round():
    data, target = load_diabetes(return_X_y=True)
    model = BoostingRegressor(500, n_iter_no_change=5).fit(
        data[:300], target[:300], X_val=data[300:], y_val=target[300:]
    )
    errors = [np.mean((stage - target[300:]) ** 2) for stage in model.staged_predict(data[300:])]
    np.testing.assert_allclose((-model.validation_score_)[:-5], errors)
    assert (-model.validation_score_).argmin() + 1 == model.n_iter_ < 100
    assert (
        BoostingClassifier(500, early_stopping=True, random_state=0).fit(data, target > 140).n_iter_
        < 100
    )


@pytest.mark.kernels
def test_many_values_and_categories_share_the_bins():
    rng = np.random.default_rng(0)
    x, codes = (
        np.where(rng.random(60_000) < 0.9, 0, rng.random(60_000)),
        rng.integers(0, 300, 60_000),
    )
    assert BoostingRegressor(60).fit(x[:, None], x).score(x[:, None], x) > 0.999
    model = BoostingClassifier(10, categorical_features=[0]).fit(codes[:, None], codes % 2)
    assert model.score(codes[:, None], codes % 2) == 1


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (BoostingRegressor(groups=[range(64)], max_memory=0.1), "2,016 pairs.*neighbours"),
        (BoostingRegressor(loss="quantile"), "quantile"),
        (BoostingRegressor(max_bins=256), "max_bins"),
        (BoostingClassifier(subsample=0), "subsample"),
        (ForestClassifier(oob_score=True, bootstrap=False), "bootstrap"),
        (ForestRegressor(criterion="gini"), "criterion"),
        (ForestRegressor(0), "n_estimators"),
    ],
)
def test_refusals(model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(X, y)


@pytest.mark.parametrize("kind", KINDS)
def test_a_progress_bar_only_when_asked(kind, capsys):
    kind(2).fit(X, y)
    assert capsys.readouterr() == ("", "")
    kind(2, verbose=True).fit(X, y)
    assert "Fitting" in capsys.readouterr().err


@pytest.mark.kernels
def test_classes_that_grow_side_by_side_change_nothing():
    settings = {"max_features": 0.5, "subsample": 0.8, "random_state": 0}
    one, *many = (BoostingClassifier(3, n_jobs=n, **settings).fit(X, y) for n in (1, 2, 5))
    assert all(np.array_equal(one.predict_proba(X), other.predict_proba(X)) for other in many)
