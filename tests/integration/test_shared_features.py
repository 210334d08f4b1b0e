"""What each family gets from the one `Model`: intervals, offsets, weights and explanations."""

import numpy as np
import onnxruntime
import pandas as pd
import pytest
import statsmodels.api as sm
from engines import in_duckdb, in_sqlite
from sklearn.base import clone

import fastml

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(5000, 3)), columns=[*"abc"])
NUMBERS = (3 * X.a + RNG.normal(size=5000) * np.where(X.b > 0, 4, 1)).to_numpy()
AMOUNTS = RNG.gamma(3, np.exp(X.a / 2))
OLD, NEW = slice(2500), slice(2500, None)

WITH_INTERVALS = {
    "tree": (fastml.TreeRegressor(max_depth=4, intervals=True, random_state=0), NUMBERS),
    "line": (fastml.LinearRegressor(intervals=True), NUMBERS),
    "gamma": (fastml.LinearRegressor(loss="gamma", intervals=True), AMOUNTS),
    "least squares": (fastml.LinearRegressor(interactions=[("a", "b")]), NUMBERS),
}


@pytest.mark.parametrize("name", WITH_INTERVALS)
def test_intervals_cover_and_are_saved_and_exported(name, tmp_path):
    model, y = WITH_INTERVALS[name]
    model = clone(model).fit(X[OLD], y[OLD])
    lower, upper = model.predict_interval(X[NEW], level=0.9)
    assert np.mean((lower <= y[NEW]) & (y[NEW] <= upper)) == pytest.approx(0.9, abs=0.025)

    expected = np.column_stack([lower, upper])[:50]
    rows = X[NEW][:50].reset_index(drop=True)
    model.save(tmp_path / "model")
    model = fastml.load(tmp_path / "model")
    assert np.column_stack(model.predict_interval(rows, level=0.9)) == pytest.approx(expected)
    for engine in in_sqlite, in_duckdb:
        found = np.array(engine(rows, model.to_sql("data", level=0.9)))
        assert found[:, -2:] == pytest.approx(expected)
    model.to_onnx(tmp_path / "model.onnx", level=0.9)
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    (only,) = session.get_inputs()
    found = session.run(["lower", "upper"], {only.name: rows.to_numpy()})
    assert np.column_stack(found) == pytest.approx(expected)


def test_a_calibrated_line_is_wider_where_the_noise_is():
    model = fastml.LinearRegressor(intervals=True).fit(X[OLD], NUMBERS[OLD])
    lower, upper = model.predict_interval(X)
    widths = upper - lower
    assert widths[X.b > 0].mean() / widths[X.b <= 0].mean() == pytest.approx(4, rel=0.3)


def test_a_tree_that_changes_forgets_its_calibration():
    tree = fastml.TreeRegressor(max_depth=2, intervals=True).fit(X, NUMBERS)
    tree.add_depth()
    with pytest.raises(ValueError, match="no intervals"):
        tree.predict_interval(X)


def test_the_offset_of_a_logistic_regression_is_that_of_statsmodels():
    labels = (NUMBERS + 3 * X.c > 0).astype(int)
    model = fastml.LinearClassifier(offset="c", shrink=False).fit(X, labels)
    design = sm.add_constant(X[["a", "b"]], prepend=False)
    peer = sm.GLM(labels, design, sm.families.Binomial(), offset=X.c).fit()
    report = model.summary(robust=False)
    assert report.coefficients == pytest.approx(peer.params.to_numpy(), rel=1e-5)
    assert report.standard_errors == pytest.approx(peer.bse.to_numpy(), rel=1e-5)
    assert report.null_deviance == pytest.approx(peer.null_deviance)
    assert model.predict_proba(X)[:, 1] == pytest.approx(peer.fittedvalues.to_numpy(), rel=1e-5)


def test_auto_weighs_a_rare_class():
    is_rare = NUMBERS[:1500] > 6
    plain = fastml.AutoClassifier(random_state=0, groups=None)
    balanced = clone(plain).set_params(class_weight="balanced")
    found = [model.fit(X[:1500], is_rare).predict(X[NEW]) for model in (plain, balanced)]
    recalls = [each[NUMBERS[NEW] > 6].mean() for each in found]
    assert recalls[0] < 0.5 and recalls[1] > 0.7


@pytest.mark.parametrize(("pair_split", "sign"), [("difference", " - "), ("ratio", " / ")])
def test_auto_makes_the_pairs_that_it_is_asked_for(pair_split, sign):
    rows = np.exp(X[:600])
    model = fastml.AutoClassifier(groups=[["a", "b"]], pair_split=pair_split, random_state=0)
    assert sign in next(iter(model.fit(rows, rows.a > rows.b).test_importances_))


def test_a_model_of_series_explains_from_a_background():
    series = RNG.normal(size=(80, 30))
    model = fastml.SeriesRegressor(16, random_state=0).fit(series, series[:, :10].sum(axis=1))
    reasons = model.explain(series[:5], background=series[40:50])
    assert reasons.base_values == pytest.approx(model.predict(series[40:50]).mean(), abs=1e-4)
    totals = reasons.base_values + reasons.values.sum(axis=1)
    assert totals == pytest.approx(model.predict(series[:5]), abs=1e-4)


@pytest.mark.parametrize("scale", [1e-4, 1e3])
def test_the_scale_of_the_weights_does_not_set_the_width_of_an_interval(scale):
    weights = 1 + np.arange(5000) % 3
    expected = fastml.LinearRegressor().fit(X, NUMBERS, weights).predict_interval(X[:9], 0.9)
    model = fastml.LinearRegressor().fit(X, NUMBERS, scale * weights)
    assert np.array(model.predict_interval(X[:9], 0.9)) == pytest.approx(np.array(expected))
    exported = np.array(in_duckdb(X[:9], model.to_sql("data", level=0.9)))
    assert pytest.approx(np.array(expected)) == exported[:, 1:].T


def test_partial_fit_does_not_drop_a_calibration():
    model = fastml.LinearRegressor().fit(X[OLD], NUMBERS[OLD]).calibrate(X[NEW], NUMBERS[NEW])
    with pytest.raises(ValueError, match="no calibration"):
        model.partial_fit(X[:5], NUMBERS[:5])


def test_the_folds_of_a_calibration_repeat_no_warning():
    with pytest.warns(UserWarning, match="collinear") as caught:
        fastml.LinearRegressor(intervals=True).fit(X.assign(d=X.a + X.b), NUMBERS)
    assert len(caught) == 1
