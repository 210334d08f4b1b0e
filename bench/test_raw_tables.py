"""Boosting on many categories and on a sparse table, beside LightGBM and hessboost."""

import numpy as np
import pytest
import workloads
from conftest import ALL
from peers import hess, light
from sklearn.metrics import log_loss

from fastml import BoostingClassifier, BoostingRegressor


def race_fit(race, title, data, kind, score, peers=(("LightGBM", light), ("hessboost", hess))):
    classify = kind is BoostingClassifier
    return race(
        f"Boosting: {title}, fit",
        lambda n: kind(n_jobs=n).fit(data.X, data.y),
        {name: lambda n, make=make: make(classify, n).fit(data.X, data.y) for name, make in peers},
        score,
        threads=[ALL],
    )


def test_amazon_access(race, request):
    suite = request.config.getoption("--suite") or pytest.skip("needs --suite")
    data = workloads.table(suite, "amazon_access")[0]
    ours, theirs = race_fit(
        race,
        "amazon_access (log loss)",
        data,
        BoostingClassifier,
        lambda model: log_loss(data.y_test, model.predict_proba(data.X_test)),
    )
    assert ours <= theirs


def test_shops(race):
    data = workloads.shops()
    ours, _ = race_fit(
        race,
        "300,000 rows of 10,000 shops",
        data,
        BoostingRegressor,
        lambda model: model.score(data.X_test, data.y_test),
    )
    assert ours > 0.9


def test_sparse(race, figure, apart):
    data = workloads.sparse()
    ours, theirs = race_fit(
        race,
        "sparse 200,000 x 20,000",
        data,
        BoostingRegressor,
        lambda model: model.score(data.X_test, data.y_test),
        [("LightGBM", light)],  # hessboost takes over 10 s for each tree
    )
    assert ours > theirs - 2 / np.sqrt(len(data.y_test))
    setup = "X, y, *_ = workloads.sparse(); fastml.BoostingRegressor(1).fit(X[:999], y[:999])"
    peak = apart(setup, "fastml.BoostingRegressor(10).fit(X, y)")[1]
    figure("Peak memory added by boosting on the sparse table", f"{peak:.0f} MB")
