"""What must hold of every estimator in the registry."""

import numpy as np
import pytest
from public import ESTIMATORS
from sklearn.utils.estimator_checks import parametrize_with_checks

import fastml

WEIGHT_CHECKS = [f"check_sample_weight_equivalence_on_{form}_data" for form in ("dense", "sparse")]
WIDTH_CHECKS = ["check_n_features_in_after_fitting", "check_classifiers_train"]
QUICK = {
    "Forest": {"n_estimators": 10},
    "Series": {"n_estimators": 128, "random_state": 0},
    "Boosting": {"n_estimators": 30, "min_samples_leaf": 5},
}


OF_COUNTS = [
    fastml.LinearRegressor(loss="poisson"),
    fastml.TreeRegressor(criterion="poisson"),
    fastml.BoostingRegressor(loss="poisson", **QUICK["Boosting"]),
]


def family(cls):
    return cls.__name__.removesuffix("Classifier").removesuffix("Regressor")


def quick(cls):
    return cls(**QUICK.get(family(cls), {}))


def expected_failures(model):
    if family(type(model)) in ("Forest", "Boosting", "Auto", "Additive", "Scorecard"):
        return dict.fromkeys(WEIGHT_CHECKS, "draws, folds and leaves count rows, and not weight")
    if family(type(model)) == "Series":
        failures = dict.fromkeys(WEIGHT_CHECKS, "thresholds are drawn from cases, and not weight")
        return failures | dict.fromkeys(WIDTH_CHECKS, "a series may have any length")
    return {}


@pytest.mark.filterwarnings("ignore::UserWarning")
@parametrize_with_checks(
    [*map(quick, ESTIMATORS), fastml.LinearRegressor(solver="gd"), *OF_COUNTS],
    expected_failed_checks=expected_failures,
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("cls", ESTIMATORS)
def test_it_learns_and_its_file_predicts_the_same(cls, tmp_path):
    X = np.random.default_rng(0).normal(size=(400, 3))
    y = X[:, 1] if cls.__name__.endswith("Regressor") else X[:, 1] > 0
    model = quick(cls).fit(X[:300], y[:300])
    assert model.score(X[300:], y[300:]) > 0.9
    model.save(tmp_path / "model.fastml")
    loaded = fastml.load(tmp_path / "model.fastml")
    assert type(loaded) is cls
    np.testing.assert_array_equal(loaded.predict(X), model.predict(X))


@pytest.mark.parametrize("cls", ESTIMATORS)
@pytest.mark.parametrize("method", ["predict", "explain", "to_sql", "save"])
def test_it_says_when_it_is_not_fitted(cls, method):
    with pytest.raises(ValueError, match="not fitted"):
        getattr(cls(), method)([[1.0]])


def test_the_hint_for_c_says_that_l2_is_its_inverse():
    with pytest.raises(TypeError, match="l2=1 / C"):
        fastml.LinearClassifier(C=0.01)
