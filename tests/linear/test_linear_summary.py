"""Linear regression on raw tables, and its inference, beside statsmodels."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

import fastml
from fastml import LinearRegressor


def assert_equal_to(model, X, design, y, weights=None, robust=(False, "textbook")):
    weights = np.ones(len(y)) if weights is None else weights
    design = np.column_stack([design, np.ones(len(y))]) if model.fit_intercept else design
    oracle = sm.WLS(np.asarray(y)[weights > 0], design[weights > 0], weights[weights > 0])
    for is_robust in robust:
        theirs = oracle.fit(cov_type="HC1" if is_robust else "nonrobust", use_t=True)
        expected = {
            "coefficients": theirs.params,
            "standard_errors": theirs.bse,
            "t_values": theirs.tvalues,
            "intervals": theirs.conf_int(),
            "r_squared": theirs.rsquared,
            "adjusted_r_squared": theirs.rsquared_adj,
            "residual_error": np.sqrt(theirs.scale),
        }
        ours = model.summary(is_robust)
        for name, value in expected.items():
            np.testing.assert_allclose(getattr(ours, name), value, rtol=1e-8)
        np.testing.assert_allclose(ours.p_values, theirs.pvalues, atol=1e-7)
    usual = np.full(len(design), np.mean(oracle.weights))
    bounds = oracle.fit().get_prediction(design, weights=usual).conf_int(obs=True, alpha=0.2)
    np.testing.assert_allclose(np.transpose(model.predict_interval(X, 0.8)), bounds, rtol=1e-7)


def test_longley():
    data = sm.datasets.longley.load_pandas()
    model = LinearRegressor().fit(data.exog, data.endog)
    assert_equal_to(model, data.exog, data.exog.to_numpy(), data.endog)
    certified = 84.9149257747669, 890420.383607373  # by NIST, for the first term and the intercept
    np.testing.assert_allclose(model.summary().standard_errors[[0, -1]], certified, rtol=1e-11)


def raw(seed, size=300):
    rng = np.random.default_rng(seed)
    days = rng.integers(900, size=size)
    X = pd.DataFrame(
        {"area": rng.normal(90, 20, size), "town": np.sort(rng.choice([*"bac"], size))[::-1]}
    )
    X["sold"] = np.datetime64("2020-01-01") + days
    y = X.area * (2 + rng.normal(size=size)) + 30 * (X.town == "c") + days / 10
    X.loc[100:, "area"] = X.area.mask(rng.random(size) < 0.2)
    return X, y.to_numpy(), rng.integers(0, 4, size) / 2


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("way", ["fit", "chunks", "file", "gd"])
def test_categories_dates_and_missing_values(weighted, way, tmp_path):
    X, y, weights = raw(0)
    weights = weights if weighted else np.ones(300)
    is_there = X.area.notna()
    area = X.area.fillna(np.average(X.area[is_there], weights=weights[is_there]))
    days = (X.sold - pd.Timestamp("1970")).dt.days
    design = np.column_stack([area, ~is_there, X.town == "b", X.town == "c", days])
    model = LinearRegressor(solver="gd" if way == "gd" else "exact", tol=1e-13)
    if (
        way == "chunks"
    ):  # the later ones bring new towns, a new reference and the first missing values
        for rows in np.split(np.arange(300), [50, 130, 220]):
            model.partial_fit(X.iloc[rows], y[rows], weights[rows])
        with pytest.raises(ValueError, match="second pass"):
            model.summary(robust=True)
    else:
        model.fit(X, y, weights)
    if way == "file":
        model.save(tmp_path / "model")
        model = fastml.load(tmp_path / "model")
    assert model.summary().terms == [
        "area",
        "area is missing",
        "town = b",
        "town = c",
        "sold (days)",
        "intercept",
    ]
    assert_equal_to(model, X, design, y, weights, robust=[False] + ["textbook"] * (way != "chunks"))
    assert "R-squared 0." in str(model.summary())


def test_no_intercept():
    X, y, weights = raw(0)
    X = np.column_stack([X.area.fillna(50), weights])
    assert_equal_to(LinearRegressor(fit_intercept=False).fit(X, y), X, X, y)


def test_an_unseen_gap_is_the_mean_and_an_unseen_category_is_like_the_rare_ones():
    X, y, _ = raw(0)
    model = LinearRegressor().fit(X, y)
    strange = model.predict(X.assign(town=["z", *X.town[1:]], sold=X.sold.mask(X.index == 0)))[0]
    counts = X.town.value_counts()
    means = [model.predict(X.assign(area=X.area[0], town=town)).mean() for town in counts.index]
    assert strange == pytest.approx(np.average(means, weights=1 / counts))


def test_collinear_terms_are_named():
    X, y, _ = raw(0)
    X = X.assign(one=1.0, feet=X.index * 3.28, metres=X.index * 1.0)
    with pytest.warns(UserWarning, match="determined: 'one', 'feet', 'metres'. "):
        found = LinearRegressor().fit(X, y).summary()
    expected = LinearRegressor().fit(X.drop(columns=["one", "metres"]), y).summary()
    np.testing.assert_allclose(found.standard_errors[:5], expected.standard_errors[:5])
    assert np.isnan(found.standard_errors[5:8]).all()


@pytest.mark.parametrize(
    ("settings", "size", "cause"),
    [
        ({"l2": 1}, 300, "ridge"),
        ({}, 3, "no more rows"),
        ({"solver": "gd", "max_iter": 1, "tol": 0}, 300, "stopped short"),
    ],
)
def test_figures_with_no_meaning_say_why(settings, size, cause):
    X, y, _ = raw(0, size)
    model = LinearRegressor(**settings).fit(X, y)
    with pytest.warns(UserWarning, match=cause):
        assert np.isnan(model.summary().standard_errors).all()
    with pytest.raises(ValueError, match=cause):
        model.predict_interval(X)


def test_too_many_categories_are_refused():
    with pytest.raises(ValueError, match="6,000 categories, the most in column 0"):
        LinearRegressor(categorical_features=[0]).fit(np.arange(6000)[:, None], np.arange(6000))


def test_effects_are_ranked_for_a_standard_deviation():
    X = np.random.default_rng(0).normal(size=(200, 2)) * [1, 1000]
    y = X @ [5, 0.1] + np.sin(np.arange(200))
    model = LinearRegressor().fit(X, y)
    widths = [bar.get_width() for bar in fastml.plot.coefficients(model).axes[0].patches]
    assert widths == pytest.approx((model.coef_ * X.std(axis=0))[::-1])
    dots = fastml.plot.residuals(model, X, y).axes[0].collections[0].get_offsets()
    np.testing.assert_allclose(dots.sum(axis=1), y)


def test_a_category_of_no_weight_is_unknown(tmp_path):
    X, y, _ = raw(0)
    is_kept = X.town != "b"
    LinearRegressor().fit(X, y, is_kept).save(tmp_path / "model")
    expected = LinearRegressor().fit(X[is_kept], y[is_kept]).predict_interval(X)
    np.testing.assert_allclose(fastml.load(tmp_path / "model").predict_interval(X), expected)


def test_numbered_categories_are_categories():
    X = pd.DataFrame({"k": pd.Categorical([0, 1, 2, 2, 1])})
    assert LinearRegressor().fit(X, [0, 5, 4, 4, 5]).coef_ == pytest.approx([5, 4])


def test_coefficients_that_are_set_predict_and_have_no_summary():
    model = LinearRegressor().fit([[0], [1], [2], [4]], [0, 1, 2, 3])
    model.coef_[0], model.intercept_ = 5, 1
    assert model.predict([[2]]) == 11
    with pytest.raises(ValueError, match="no summary"):
        model.summary()


def test_a_gap_that_training_never_met_widens_the_interval():
    x, noise = np.random.default_rng(0).normal(size=(2, 2000))
    y = 50 * x + noise
    lower, upper = LinearRegressor().fit(x[:, None], y).predict_interval([[np.nan]])
    assert np.mean((lower < y) & (y < upper)) == pytest.approx(0.95, abs=0.015)


def test_rfe_ranks_columns_with_missing_values_by_their_importances():
    from sklearn.feature_selection import RFE

    rng = np.random.default_rng(0)
    X = rng.normal(size=(500, 4)) * [1, 1000, 1, 1]
    y = X[:, 1] / 1000 + 3 * X[:, 2]
    model = fastml.LinearRegressor()
    assert model.fit(X, y).feature_importances_ == pytest.approx([0, 0.25, 0.75, 0], abs=0.02)
    X[rng.random(X.shape) < 0.05] = np.nan
    chooser = RFE(model, n_features_to_select=2, importance_getter="feature_importances_")
    assert chooser.fit(X, y).support_.tolist() == [False, True, True, False]
