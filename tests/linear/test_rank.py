"""Columns that are collinear but for their rounding, and terms that span a constant."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

import fastml

COPIES = {
    "kelvin": lambda celsius: celsius + 273.15,
    "fahrenheit": lambda celsius: celsius * 1.8 + 32,
    "far off": lambda celsius: celsius + 1e7,
    "15 digits": lambda celsius: np.array([float(f"{c / 3 + 900:.15g}") for c in celsius]),
}


def temperatures(seed, size):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"celsius": rng.normal(37, 0.4, size).round(1), "z": rng.normal(size=size)})
    return X, 2 * X.celsius + X.z + rng.normal(size=size)


@pytest.mark.parametrize("size", [8, 30, 3000])
@pytest.mark.parametrize("copy", COPIES)
@pytest.mark.parametrize("seed", range(4))
def test_a_shifted_copy_adds_nothing(seed, copy, size, tmp_path):
    X, y = temperatures(seed, size)
    expected = sm.OLS(y, sm.add_constant(X)).fit()
    both = X.assign(copy=COPIES[copy](X.celsius))
    with pytest.warns(UserWarning, match="determined: 'celsius', 'copy'\\."):
        fastml.LinearRegressor().fit(both, y).save(tmp_path / "model")
    chunked = fastml.LinearRegressor().partial_fit(both[:5], y[:5]).partial_fit(both[5:], y[5:])
    for model in fastml.load(tmp_path / "model"), chunked:
        assert model.predict(both) == pytest.approx(expected.fittedvalues, abs=1e-6)
        assert np.abs(model.coef_).max() < 20
        summary = model.summary()
        assert np.isnan(summary.standard_errors).tolist() == [True, False, True, True]
        assert summary.standard_errors[1] == pytest.approx(expected.bse["z"])
        assert summary.degrees_of_freedom == size - 3


@pytest.mark.parametrize("as_array", [False, True])
@pytest.mark.parametrize("fit_intercept", [False, True])
def test_float32_columns_are_judged_by_their_own_rounding(fit_intercept, as_array):
    X, y = temperatures(0, 500)
    expected = fastml.LinearRegressor(fit_intercept=fit_intercept).fit(X, y).predict(X)
    both = X.assign(copy=X.celsius * 1.8 + 273.15 * fit_intercept).astype(np.float32)
    both = both.to_numpy() if as_array else both
    with pytest.warns(UserWarning, match="collinear"):
        model = fastml.LinearRegressor(fit_intercept=fit_intercept).fit(both, y)
    assert model.predict(both) == pytest.approx(expected, abs=1e-3)
    assert np.isnan(model.summary().standard_errors[:3]).tolist() == [True, False, True]


def test_a_constant_but_for_rounding_is_constant():
    X, y = temperatures(0, 30)
    with pytest.warns(UserWarning, match="determined: 'share'"):
        model = fastml.LinearRegressor().fit(X.assign(share=[0.3, 0.1 + 0.2] * 15), y)
    assert model.coef_[2] == 0
    assert np.isnan(model.summary().standard_errors).tolist() == [False, False, True, True]


@pytest.mark.filterwarnings("error")
def test_a_small_true_difference_is_kept():
    X, y = temperatures(0, 30)
    close = pd.DataFrame({"a": X.celsius, "b": X.celsius + 273.15 + 1e-9 * X.z})
    expected = fastml.LinearRegressor().fit(X, y).predict(X)
    assert fastml.LinearRegressor().fit(close, y).predict(close) == pytest.approx(
        expected, abs=1e-2
    )


def test_a_multiple_leaves_the_intercept_its_standard_error():
    X, y = temperatures(0, 30)
    with pytest.warns(UserWarning, match="collinear"):
        model = fastml.LinearRegressor().fit(X.assign(copy=X.celsius * 2.54), y)
    expected = sm.OLS(y, sm.add_constant(X)).fit().bse["const"]
    assert model.summary().standard_errors[-1] == pytest.approx(expected)


@pytest.mark.parametrize("constant", ["categories", "ones", "shares", "none"])
def test_r_squared_with_no_intercept_is_that_of_statsmodels(constant):
    X, y = temperatures(0, 120)
    share = np.random.default_rng(1).random(120)
    more = {
        "categories": {"group": [*"abc"] * 40},
        "ones": {"one": 1.0},
        "shares": {"p": share, "q": 1 - share},
        "none": {},
    }
    X = X.assign(**more[constant])
    summary = fastml.LinearRegressor(fit_intercept=False).fit(X, y, share).summary()
    expected = sm.WLS(y, pd.get_dummies(X, dtype=float), share).fit()
    assert summary.r_squared == pytest.approx(expected.rsquared)
    assert summary.adjusted_r_squared == pytest.approx(expected.rsquared_adj)
