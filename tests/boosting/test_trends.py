"""A line before the trees follows a trend, and intervals widen beyond the training range."""

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from engines import in_duckdb, in_sqlite
from scipy.special import expit

import fastml

KINDS = pytest.mark.parametrize(
    "model", [fastml.BoostingRegressor(linear=True), fastml.AutoRegressor(random_state=0)]
)


def draw(start, end, n_rows=2000):
    """The table, and the truth: a trend plus a wave. The noise is to be 1."""
    rng = np.random.default_rng(start)
    X = pd.DataFrame({"t": rng.uniform(start, end, n_rows), "x": rng.uniform(0, 10, n_rows)})
    return X.assign(noise=rng.normal(size=n_rows)), (3 * X.t + 5 * np.sin(X.x)).to_numpy()


def noisy(truth):
    return truth + np.random.default_rng(9).normal(size=truth.shape)


def error(model, X, truth):
    return np.sqrt(np.mean((model.predict(X) - truth) ** 2))


@pytest.mark.parametrize(("date", "n_rows"), [("9999-12-31", 7), ("1900-01-01", 600)])
def test_a_date_that_stands_for_none_is_missing(date, n_rows, tmp_path):
    days = pd.date_range("2020-01-01", periods=2600).strftime("%F")
    X, truth = pd.DataFrame({"day": days}), np.arange(2600) / 20
    X.loc[np.random.default_rng(0).choice(2000, n_rows, replace=False), "day"] = date
    model = fastml.BoostingRegressor(linear=True, intervals=True, random_state=0)
    with pytest.warns(UserWarning, match=f"{date}, which is far .* in {n_rows} row"):
        model.fit(X[:2000], noisy(truth[:2000])).save(tmp_path / "model")
    lower, upper = model.predict_interval(X[2000:], 0.9)
    assert np.mean((lower < truth[2000:]) & (truth[2000:] < upper)) > 0.9
    assert error(model, X[2000:], truth[2000:]) < 3
    rows = pd.DataFrame({"day": [date, None]})
    loaded = fastml.load(tmp_path / "model")
    np.testing.assert_allclose(loaded.predict(rows), model.predict(rows[1:]).item())
    np.testing.assert_allclose(in_sqlite(rows, loaded.to_sql()), model.predict(rows[1:]).item())


@pytest.mark.parametrize(("row", "factor"), [(1800, 5), (1000, 10), (1999, 0), (500, 10)])
def test_one_bad_target_costs_auto_no_trend_in_time(row, factor):
    X = pd.DataFrame({"day": pd.date_range("2020-01-01", periods=2000)})
    y = noisy(100 + np.arange(2000) / 50 + 8 * (X.day.dt.day_of_week < 5).to_numpy())
    y[row] *= factor
    slopes = fastml.AutoRegressor(random_state=0).fit(X, y).slopes_
    assert slopes["day"] == pytest.approx(1 / 50, rel=0.05)


@pytest.mark.parametrize("kind", [fastml.BoostingRegressor, fastml.ForestRegressor])
@pytest.mark.parametrize("n_later", [90, 250])
def test_a_calibration_on_later_rows_keeps_the_margin_of_a_trend(kind, n_later, tmp_path):
    X = pd.DataFrame({"day": pd.date_range("2020-01-01", periods=3400)})
    y = noisy(np.arange(3400) / 50)
    kind(30, random_state=0).fit(X[:2000], y[:2000]).save(tmp_path / "model")
    later = slice(2000, 2000 + n_later)
    model = fastml.load(tmp_path / "model").calibrate(X[later], y[later])
    lower, upper = model.predict_interval(X[2400:], 0.9)
    assert np.mean((lower < y[2400:]) & (y[2400:] < upper)) > 0.9


@KINDS
@pytest.mark.parametrize("rough", ["", "glitch", "missing", "wild target"])
def test_a_trend_plus_a_wave(model, rough):
    X, truth = draw(0, 10)
    y = noisy(truth)
    X.loc[:1, "t"] = {"glitch": [1e9, np.inf], "missing": np.nan}.get(rough, X.t[:2])
    y[5] += 1e3 * (rough == "wild target")
    assert model.fit(X, y).slopes_["t"] == pytest.approx(3, abs=0.1)
    if rough != "wild target":
        assert error(model, *draw(10, 20)) < 1
        assert model.feature_importances_[0] == pytest.approx(0.85, abs=0.12)


@KINDS
def test_dates_with_a_yearly_wave(model):
    X = pd.DataFrame({"day": pd.date_range("2020-01-01", periods=1460)})
    truth = 0.05 * X.index.to_numpy() + 10 * np.sin(X.index.to_numpy() * 2 * np.pi / 365.25)
    model.fit(X[:1095], noisy(truth)[:1095])
    assert model.slopes_["day"] == pytest.approx(0.05, abs=0.001)
    assert error(model, X[1095:], truth[1095:]) < 1


def bend(t):
    return t.clip(0)


@pytest.mark.parametrize(
    "shape", [np.sin, np.square, lambda t: np.tanh(3 * t), bend, np.zeros_like]
)
def test_auto_follows_no_trend_that_ends(shape):
    X, _ = draw(0, 10)
    y = noisy(10 * shape(X.t.to_numpy() - 5))
    assert fastml.AutoRegressor(random_state=0).fit(X, y).slopes_ == {}


def test_the_line_is_under_the_link():
    X, _ = draw(0, 10, 4000)
    rng, far = np.random.default_rng(0), pd.DataFrame({"t": [14.0], "x": 1.0, "noise": 0.0})
    counts = fastml.BoostingRegressor(20, loss="poisson", exposure="x", linear=True)
    counts.fit(X, rng.poisson(X.x * np.exp(0.2 * X.t)))
    assert counts.predict(far) == pytest.approx(np.exp(2.8), rel=0.1) and "x" not in counts.slopes_
    odds = fastml.BoostingClassifier(20, linear=True).fit(
        X, rng.random(4000) < expit(0.3 * X.t - 3)
    )
    assert odds.predict_proba(far)[0, 1] == pytest.approx(expit(1.2), abs=0.1)


def test_a_constraint_holds_for_the_line():
    X, truth = draw(0, 10)
    model = fastml.BoostingRegressor(5, linear=True, monotonic_cst={"t": -1}).fit(X, truth)
    assert model.slopes_["t"] == 0


@pytest.mark.parametrize(
    "settings",
    [
        {"intervals": True},
        {"intervals": True, "loss": "poisson"},
        {"loss": "quantile", "quantile": [0.2, 0.8]},
        {"early_stopping": True, "offset": "noise"},
        {"several": True, "intervals": True},
        {"classes": True},
    ],
)
def test_the_line_is_in_every_output(settings, tmp_path):
    X, truth = draw(0, 10, 300)
    y, kind, method = noisy(truth), fastml.BoostingRegressor, "predict"
    y = np.abs(y) if settings.get("loss") == "poisson" else y
    if settings.pop("several", False):
        y = np.c_[y, -y]
    if settings.pop("classes", False):
        y, kind, method = np.digitize(y, [10, 20]), fastml.BoostingClassifier, "predict_proba"
    model = kind(6, linear=True, random_state=0, **settings).fit(X, y)
    warm = kind(3, linear=True, random_state=0, warm_start=True, **settings).fit(X, y)
    warm.save(tmp_path / "model")
    warm = fastml.load(tmp_path / "model").set_params(n_estimators=6).fit(X, y)
    X = draw(5, 15, 40)[0]
    X.loc[:2, "t"] = np.nan, np.inf, -3
    expected = getattr(model, method)(X).reshape(40, -1)
    np.testing.assert_allclose(getattr(warm, method)(X).reshape(40, -1), expected, atol=1e-9)
    np.testing.assert_array_equal([*model.staged_predict(X)][-1], model.predict(X))
    for background in None, X[5:]:
        explained = model.explain(X, background=background)
        sums = explained.values.sum(axis=1) + explained.base_values
        raw = getattr(model, "decision_function", model.predict)(X)
        raw = np.log(raw) if settings.get("loss") == "poisson" else raw
        np.testing.assert_allclose(np.sort(sums.reshape(40, -1)), np.sort(raw.reshape(40, -1)))
    model.save(tmp_path / "model")
    level = 0.8 if settings.get("intervals") else None
    loaded = fastml.load(tmp_path / "model")
    loaded.to_onnx(tmp_path / "onnx", level=level)
    outputs = onnxruntime.InferenceSession(tmp_path / "onnx").run(None, {"X": X.to_numpy()})
    np.testing.assert_allclose(outputs[method != "predict"].reshape(40, -1), expected, atol=1e-9)
    if level:
        bounds = model.predict_interval(X, level)
        np.testing.assert_allclose(outputs[1:], bounds)
        expected = np.c_[expected, np.stack(bounds, axis=-1).reshape(40, -1)]
    for run in in_sqlite, in_duckdb:
        found = np.array(run(X, loaded.to_sql(level=level)))
        np.testing.assert_allclose(found[:, -expected.shape[1] :], expected, atol=1e-9)


@pytest.mark.parametrize(
    ("model", "widest"),
    [
        (fastml.BoostingRegressor(), 80),
        (fastml.ForestRegressor(20), 80),
        (fastml.BoostingRegressor(linear=True), 15),
    ],
)
def test_intervals_cover_beyond_the_range(model, widest):
    X, truth = draw(0, 10)
    model.set_params(intervals=True, random_state=0).fit(X, noisy(truth))
    for start, most in (0, 7), (10, widest):
        X, truth = draw(start, start + 10, 1000)
        lower, upper = model.predict_interval(X, 0.9)
        assert np.mean((lower <= noisy(truth)) & (noisy(truth) <= upper)) > 0.86
        assert np.mean(upper - lower) < most


@pytest.mark.parametrize("loss", ["squared_error", "gamma"])
def test_a_glitch_gets_a_bounded_prediction_and_a_wide_interval(loss):
    X, _ = draw(0, 10)
    y = 30 + 2 * X.t + np.random.default_rng(0).normal(size=len(X))
    model = fastml.BoostingRegressor(20, loss=loss, linear=True, intervals=True, random_state=0)
    rows = X[:3].assign(t=[5, 999, -999])
    predictions, (lower, upper) = model.fit(X, y).predict(rows), model.predict_interval(rows)
    assert np.abs(predictions).max() < 300
    assert (lower[1:] < 40).all() and (upper[1:] > 40).all()


@pytest.mark.parametrize("height", [10, 30])
def test_a_flat_models_intervals_cover_the_seasons_of_a_later_year(height):
    X = pd.DataFrame({"day": pd.date_range("2020-01-01", periods=1460)})
    days = X.index.to_numpy()
    y = noisy(0.05 * days + height * np.sin(days * 2 * np.pi / 365.25))
    model = fastml.BoostingRegressor(intervals=True, random_state=0).fit(X[:1095], y[:1095])
    lower, upper = model.predict_interval(X[1095:], 0.9)
    assert np.mean((lower <= y[1095:]) & (y[1095:] <= upper)) > 0.86
    exported = np.array(in_duckdb(X[1095:], model.to_sql(level=0.9)))
    np.testing.assert_allclose(exported[:, 1:], np.c_[lower, upper])


def test_a_later_date_alone_hardly_widens_an_interval():
    X = pd.DataFrame({"day": pd.date_range("2020-01-01", periods=1460)})
    y = noisy(10 * np.sin(X.index.to_numpy() * 2 * np.pi / 365.25) + 5 * X.day.dt.day_of_week)
    model = fastml.BoostingRegressor(intervals=True, random_state=0).fit(X[:1095], y[:1095])
    widths = np.diff(model.predict_interval(X, 0.9), axis=0)[0]
    assert widths[1095:].mean() < 1.4 * widths[:1095].mean()
