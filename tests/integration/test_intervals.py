"""Prediction intervals cover, follow each row's noise, and go wherever the model does."""

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from engines import in_duckdb, in_sqlite

import fastml
from fastml.cli import main

MODELS = {
    "ForestRegressor": {"n_estimators": 40, "min_samples_leaf": 10},
    "BoostingRegressor": {"max_leaf_nodes": 6},
    "AutoRegressor": {"groups": None, "cv": 3},
}


def noisy_rows(n_rows, seed):
    """The noise is skewed, and ten times as large where the second column is positive."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n_rows, 3)), columns=[*"abc"])
    noise = (rng.gamma(2, size=n_rows) - 2) * np.where(X["b"] > 0, 10, 1)
    return X, (5 * X["a"] + noise).to_numpy()


def new(name, **settings):
    return getattr(fastml, name)(random_state=0, **MODELS[name], **settings)


@pytest.mark.parametrize("by_fit", [True, False])
@pytest.mark.parametrize("name", MODELS)
def test_each_half_is_covered_and_the_bounds_are_lopsided(name, by_fit):
    model = new(name, intervals=by_fit).fit(*noisy_rows(4000, 0))
    if not by_fit:
        model.calibrate(*noisy_rows(4000, 1))
    X, y = noisy_rows(8000, 2)
    for level in 0.8, 0.9:
        lower, upper = model.predict_interval(X, level)
        is_inside = (lower <= y) & (y <= upper)
        assert is_inside.mean() == pytest.approx(level, abs=0.025)
        for half in X["b"] > 0, X["b"] <= 0:
            assert is_inside[half].mean() == pytest.approx(level, abs=0.05)
    predictions = model.predict(X)
    assert np.mean(upper - predictions) > 1.2 * np.mean(predictions - lower)


@pytest.mark.parametrize("is_several", [False, True])
@pytest.mark.parametrize("name", ["ForestRegressor", "BoostingRegressor"])
def test_the_file_and_the_exports_give_the_same_bounds(name, is_several, tmp_path):
    X, y = noisy_rows(900, 0)
    y = np.column_stack([y, np.maximum(y, 0)]) if is_several else y
    model = new(name, intervals=True).set_params(n_estimators=30).fit(X, y)
    bounds = model.predict_interval(X, 0.8)
    model.save(tmp_path / "model")
    np.testing.assert_array_equal(fastml.load(tmp_path / "model").predict_interval(X, 0.8), bounds)
    model.to_onnx(tmp_path / "onnx", level=0.8)
    session = onnxruntime.InferenceSession(tmp_path / "onnx")
    np.testing.assert_allclose(
        session.run(["lower", "upper"], {"X": X.to_numpy()}), bounds, atol=1e-8
    )
    expected = np.stack(bounds, axis=-1).reshape(900, -1)
    for run in in_sqlite, in_duckdb:
        found = np.array(run(X, model.to_sql(level=0.8)))[:, 1 + is_several :]
        np.testing.assert_allclose(found, expected, atol=1e-8)
    assert not is_several or bounds[0][:, 1].min() == 0


def test_weights_say_which_rows_the_intervals_are_for():
    X, y = noisy_rows(3000, 0)
    is_quiet = X["b"] <= 0
    model = new("BoostingRegressor").fit(X[["a"]], y, is_quiet * 1.0)
    lower, upper = model.calibrate(X[["a"]], y, is_quiet + 1e-6).predict_interval(X[["a"]], 0.8)
    assert ((lower <= y) & (y <= upper))[is_quiet].mean() == pytest.approx(0.8, abs=0.03)


def test_a_fit_forgets_the_last_calibration_and_bad_levels_are_refused():
    X, y = noisy_rows(60, 0)
    model = new("BoostingRegressor").fit(X[:30], y[:30]).calibrate(X[30:], y[30:])
    assert np.less(*model.predict_interval(X, 0.9)).all()
    with pytest.raises(ValueError, match="at least 39 calibration rows"):
        model.predict_interval(X, 0.95)
    with pytest.raises(ValueError, match="between 0 and 1"):
        model.predict_interval(X, 90)
    with pytest.raises(ValueError, match=r"intervals=True.*calibrate"):
        model.fit(X, y).predict_interval(X)
    with pytest.raises(ValueError, match="bootstrap=True"):
        fastml.ForestRegressor(bootstrap=False, intervals=True).fit(X, y)
    with pytest.raises(ValueError, match="cannot give prediction intervals"):
        fastml.TreeClassifier().fit(X, y > 0).to_sql(level=0.9)


def test_widths_grow_with_an_exposure_beyond_the_calibration():
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.normal(size=3000), rng.uniform(0.5, 1, 3000)])
    model = new("BoostingRegressor", loss="poisson", exposure=1, intervals=True)
    model.set_params(n_estimators=5).fit(X, rng.poisson(9 * X[:, 1]))
    X[:, 1] = 20
    lower, upper = model.predict_interval(X, 0.9)
    y = rng.poisson(180, 3000)
    assert np.mean((lower <= y) & (y <= upper)) == pytest.approx(0.9, abs=0.05)


@pytest.mark.filterwarnings("ignore:.*every tree's sample")
def test_a_forest_refuses_out_of_bag_rows_that_would_mislead():
    X, y = noisy_rows(600, 0)
    with pytest.raises(ValueError, match=r"warm start.*calibrate"):
        new("ForestRegressor", warm_start=True, intervals=True).fit(X, y).fit(X[::-1], y[::-1])
    with pytest.raises(ValueError, match=r"of the weight.*calibrate"):
        new("ForestRegressor", intervals=True).fit(X, y, np.where(X["a"] > 1, 500, 1))


def test_a_target_with_no_error_has_no_width():
    X, _ = noisy_rows(300, 0)
    model = new("BoostingRegressor", intervals=True).fit(X, np.full(300, 7.0))
    np.testing.assert_array_equal(model.predict_interval(X[:3]), np.full((2, 3), 7.0))


def test_the_command_line(tmp_path, capsys):
    X, y = noisy_rows(700, 0)
    table, model, out = (str(tmp_path / name) for name in ("table.csv", "model", "out.csv"))
    X.assign(y=y).to_csv(table, index=False)
    main(["fit", table, "--target", "y", "--intervals", "--out", model])
    assert "Coverage of the 90% intervals" in capsys.readouterr().out
    main(["predict", model, table, "--interval", "0.9", "--out", out])
    expected = fastml.load(model).predict_interval(X, 0.9)
    np.testing.assert_allclose(pd.read_csv(out)[["lower", "upper"]].T, expected)
