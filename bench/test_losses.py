"""Each loss and the constraints beside the peers', and extra trees beside scikit-learn's."""

import numpy as np
import pytest
import workloads
from conftest import ALL, best_time
from peers import hess, light
from sklearn import metrics
from sklearn.ensemble import ExtraTreesClassifier
from test_many_trees import race_fits

from fastml import BoostingRegressor, ForestClassifier


def huber(y, predictions):
    sizes = np.abs(y - predictions)
    return np.mean(np.where(sizes < 1, sizes**2 / 2, sizes - 0.5))


LOSSES = {  # our settings, LightGBM's, and the measure
    "poisson": ({}, {}, metrics.mean_poisson_deviance),
    "gamma": ({}, {}, metrics.mean_gamma_deviance),
    "tweedie": ({}, {}, lambda *both: metrics.mean_tweedie_deviance(*both, power=1.5)),
    "huber": ({"delta": 1}, {"alpha": 1}, huber),
    "quantile": (
        {"quantile": 0.9},
        {"alpha": 0.9},
        lambda *both: metrics.mean_pinball_loss(*both, alpha=0.9),
    ),
    "absolute_error": ({}, {"objective": "l1"}, metrics.mean_absolute_error),
}
OF_HESSBOOST = {
    "poisson": {"objective": "count:poisson"},
    "gamma": {"objective": "reg:gamma"},
    "tweedie": {"objective": "reg:tweedie"},
    "huber": {"objective": "reg:pseudohubererror"},
    "quantile": {"objective": "reg:quantileerror", "params": {"quantile_alpha": 0.9}},
    "absolute_error": {"objective": "reg:absoluteerror"},
}


@pytest.mark.parametrize("loss", LOSSES)
def test_loss(race, loss):
    X, y, X_test, y_test = workloads.claims(loss)
    ours, theirs, measure = LOSSES[loss]
    score, peer_score = race(
        f"Boosting: {loss}, 200,000 x 28",
        lambda n: BoostingRegressor(loss=loss, n_jobs=n, **ours).fit(X, y),
        {
            "LightGBM": lambda n: (
                light(False, n).set_params(**{"objective": loss} | theirs).fit(X, y)
            ),
            "hessboost": lambda n: hess(False, n).set_params(**OF_HESSBOOST[loss]).fit(X, y),
        },
        lambda model: measure(y_test, model.predict(X_test)),
        threads=[ALL],
    )
    assert score < 1.02 * peer_score


def test_constraints(figure):
    X, y, *_ = workloads.friedman()
    settings = {}, {"monotonic_cst": [1] * 14 + [0] * 14}, {"interaction_cst": [range(14)]}
    plain, *others = (best_time(lambda s=s: BoostingRegressor(**s).fit(X, y))[0] for s in settings)
    ratios = ", ".join(f"{seconds / plain:.2f}x" for seconds in others)
    figure("Boosting with half its columns monotone, or in one group, over plain", ratios)


@pytest.mark.parametrize("name", ["MNIST", "FLOATS"])
def test_extra_trees(race, load, name):
    def ours(n):
        return ForestClassifier(splitter="random", bootstrap=False, n_jobs=n, random_state=0)

    peers = {"scikit-learn": lambda n: ExtraTreesClassifier(n_jobs=n, random_state=0)}
    race_fits(race, f"Extra trees: {name}", load(name), ours, peers)
