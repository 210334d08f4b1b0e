"""Shapley values, beside LightGBM's own, Woodelf's and shap's. The score is their mean size."""

import contextlib

import numpy as np
import pandas as pd
import shap
import workloads
from conftest import ALL
from peers import light
from sklearn.ensemble import RandomForestRegressor

from fastml import BoostingRegressor, ForestRegressor


def size(values):
    return float(np.abs(np.asarray(values)[:, :28]).mean())


def test_boosting(race):
    X, y, *_ = workloads.friedman()
    X = pd.DataFrame(X).add_prefix("x")
    ours, theirs = BoostingRegressor().fit(X, y), light(False, ALL).fit(X, y)
    rows = X[:100_000]
    peers = {"LightGBM": lambda _: theirs.predict(rows, pred_contrib=True)}
    with contextlib.suppress(ImportError):
        from woodelf import WoodelfExplainer

        peers["Woodelf"] = lambda _: WoodelfExplainer(theirs).shap_values(rows, verbose=False)
    title = "Explain: 100 trees of 31 leaves, 100,000 rows"
    race(title, lambda _: ours.explain(rows).values, peers, size, threads=[ALL])


def test_forest(race):
    X, y, X_test, _ = workloads.friedman()
    ours, theirs = (
        kind(10, n_jobs=-1).fit(X[:20_000], y[:20_000])
        for kind in (ForestRegressor, RandomForestRegressor)
    )
    race(
        "Explain: 10 full trees of 20,000 rows, 200 rows",
        lambda n: ours.set_params(n_jobs=n).explain(X_test[:200]).values,
        {"shap": lambda _: shap.TreeExplainer(theirs).shap_values(X_test[:200])},
        size,
        serial=["shap"],
    )


def test_memory(figure, apart):
    setup = "X, y, *_ = workloads.friedman(); m = fastml.BoostingRegressor(20).fit(X, y)"
    setup += "; m.explain(X[:9]); X = np.tile(X, ({}, 1))"
    beyond = [apart(setup.format(n), "e = m.explain(X)")[1] - n * 0.2 * 8 * 57 for n in (1, 5)]
    figure(
        "Peak memory beyond the result, explaining 200,000 and 1,000,000 rows",
        "{:.0f} MB, {:.0f} MB".format(*beyond),
    )
