"""The quantiles of a sum over a lead time are those of that sum."""

import numpy as np
import pytest
from panels import hide_last, long_table
from scipy import stats

import fastml

H, SHAPE = 10, (300, 130)


def model(**settings):
    return fastml.Forecaster(H, series="item", random_state=0, **settings)


@pytest.mark.parametrize("kind", ["noise", "walk", "counts", "lumps"])
def test_they_hold_their_share(kind):
    rng = np.random.default_rng(0)
    y = {
        "noise": rng.normal(50, 5, SHAPE),
        "walk": rng.normal(size=SHAPE).cumsum(axis=1),
        "counts": rng.poisson(3, SHAPE),
        "lumps": (rng.random(SHAPE) < 0.3) * rng.lognormal(2, 1, SHAPE),
    }[kind]
    table = long_table(y)
    found = model().backtest(table, 1, 0.8, quantiles=[0.95], cumulative=True)
    np.testing.assert_allclose(found.forecasts.y, y[:, -H:].cumsum(axis=1).ravel())
    whole = found.forecasts[H - 1 :: H]
    assert 0.92 < (whole.y <= whole["0.95"]).mean() < 0.985
    assert 0.73 < whole.y.between(whole.lower, whole.upper).mean() < 0.89
    assert found.served[0.95] == (whole.y <= whole["0.95"]).mean()
    if kind == "counts":  # the sum of the daily quantiles would be 60
        assert whole["0.95"].mean() == pytest.approx(stats.poisson(30).ppf(0.95), abs=3)


def test_they_agree_with_single_steps_and_follow_a_promotion():
    rng = np.random.default_rng(0)
    promo = rng.random((30, 200)) < 0.1
    past, future = hide_last(long_table(rng.poisson(20 * (1 + 2 * promo)), promo=promo), H)
    fitted = model(known="promo").fit(past)
    future = future.assign(promo=True)
    steps = fitted.predict(past, future, 0.9)
    sums = fitted.predict(past, future, 0.9, cumulative=True)
    np.testing.assert_allclose(sums.prediction, steps.groupby("item").prediction.cumsum())
    np.testing.assert_allclose(sums.iloc[::H, 2:], steps.iloc[::H, 2:])
    assert (sums.groupby("item")[["lower", "upper"]].diff().dropna() >= 0).all(axis=None)
    assert sums.lower[H - 1 :: H].between(450, 600).all()
    assert sums.upper[H - 1 :: H].between(610, 800).all()


def test_one_order_or_return_asks_for_no_absurd_stock():
    rng = np.random.default_rng(0)
    lumps = rng.poisson(0.3, (40, 200)) * rng.lognormal(2, 1.3, (40, 200)).round()
    fitted = fastml.Forecaster(14, series="item", random_state=0).fit(long_table(lumps))
    y = np.full((5, 200), np.nan)
    y[0, -8:] = [1000, *[0] * 7]
    y[1, -4:] = 1000, 0, 0, -1000
    y[2, -15:] = [1000, *[0] * 13, -1000]
    y[3:] = 0
    y[3, [0, 10, 40, -12]] = -4, 4, -4, -2000  # a write-off
    y[4, [0, 9]], y[4, 3::7] = (2, 1), np.nan
    found = fitted.predict(long_table(y), quantiles=[0.95], cumulative=True).groupby("item").last()
    assert (found["0.95"] < [25_000, 50_000, 25_000, 20, 50]).all()
    assert found.prediction.min() > -5 and found.prediction[3] < 5


def test_a_constant_and_a_stopped_series_have_sure_sums():
    past = long_table(np.array([[7.5] * 60, [0.0] * 60, [4, 6] * 5 + [0] * 50]))
    whole = model().fit(past).predict(past, level=0.8, cumulative=True)[H - 1 :: H]
    np.testing.assert_allclose(whole.iloc[0, 2:].astype(float), 75, rtol=1e-4)
    assert (whole.upper[1:] < 3).all() and (whole.lower[1:] == 0).all()
