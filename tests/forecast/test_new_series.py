"""A series with no history is forecast from those that are like it."""

import numpy as np
import pandas as pd
import pytest
from panels import hide_last, long_table

import fastml

H, N_DAYS = 14, 154
WEEKEND = np.arange(N_DAYS) % 7 >= 5


def forecast_new(table, is_new, future=None, **settings):
    """The forecasts of the new rows, and those of the others with and without them."""
    past, ahead = hide_last(table, H)
    past = past[~past.item.isin(np.flatnonzero(is_new))]
    ahead = ahead if future is None else future(ahead)
    model = fastml.Forecaster(H, **{"series": "item", "random_state": 0} | settings).fit(past)
    found = model.predict(past, ahead, 0.8)
    is_old = ~found.item.isin(np.flatnonzero(is_new))
    alone = model.predict(past, ahead[ahead.item.isin(past.item)], 0.8)
    pd.testing.assert_frame_equal(found[is_old], alone, check_dtype=False)
    return found[~is_old].merge(table), model.explain(past, ahead)[~is_old]


def test_its_kind_and_its_price_set_its_level_and_its_week():
    rng = np.random.default_rng(0)
    kinds, prices = rng.choice(["toy", "tool"], 240), rng.uniform(1, 10, 240)
    week = np.where(kinds[:, None] == "toy", 1 + WEEKEND, 1 - 0.8 * WEEKEND)
    means = 300 / prices[:, None] * week
    y = rng.poisson(means * rng.lognormal(-0.02, 0.2, (240, 1)))
    table = long_table(y, kind=kinds, price=prices, noise=rng.random(240), mean=means)
    found, _ = forecast_new(table, np.arange(240) >= 180, known=["kind", "price", "noise"])
    assert np.abs(np.log(found.prediction / found["mean"])).mean() < 0.13
    assert 0.8 < found.y.between(found.lower, found.upper).mean() < 0.98
    assert np.median((found.upper - found.lower) / found.prediction) < 1.5


def test_a_new_item_sells_as_its_shop_does_and_not_as_stopped_items_do():
    rng = np.random.default_rng(0)
    shops = np.arange(40) % 2
    means = np.where(shops, 100.0, 10.0)[:, None] * np.ones(N_DAYS)
    means[:20, 60:] = 0
    table = long_table(rng.poisson(means), shop=shops, mean=means)
    found, _ = forecast_new(table, np.arange(40) >= 38, series=["shop", "item"])
    np.testing.assert_allclose(found.prediction, found["mean"], rtol=0.15)


def test_it_starts_at_its_first_row_and_has_its_own_promotions():
    rng = np.random.default_rng(0)
    promo = rng.random((12, N_DAYS)) < 0.15
    promo[-1] = np.arange(N_DAYS) == N_DAYS - 2
    table = long_table(rng.poisson(50 * (1 + promo)), promo=promo)

    def late(ahead):
        return ahead[(ahead.item < 11) | (ahead.ds > ahead.ds.min())]

    found, explained = forecast_new(table, np.arange(12) == 11, late, known="promo")
    np.testing.assert_allclose(found.prediction, [0, *[50] * 11, 100, 50], rtol=0.1)
    np.testing.assert_allclose(explained.promo, [*[0] * 12, 50, 0], atol=8)
    assert found.upper[0] == 0 and (found.upper - found.lower)[1:].min() > 35


@pytest.mark.parametrize("n_days", [7, 8, 14])
def test_a_launch_on_promotion_has_the_lift_of_the_others(n_days):
    rng = np.random.default_rng(0)
    promo = np.repeat(rng.random((12, N_DAYS // 7)) < 0.15, 7, axis=1)
    promo[-1] = np.arange(N_DAYS) >= N_DAYS - n_days
    table = long_table(rng.poisson(50 * (1 + promo)), promo=promo)
    found, _ = forecast_new(table, np.arange(12) == 11, known="promo")
    np.testing.assert_allclose(found.prediction, 50 * (1 + found.promo), rtol=0.15)


def test_the_band_of_its_sum_stays_wide():
    table = long_table(np.random.default_rng(0).poisson(50, (5, 60)))
    model = fastml.Forecaster(H, series="item", random_state=0).fit(table)
    future = {"item": ["new"], "ds": [table.ds.max()]}
    whole = model.predict(table, future, 0.8, cumulative=True).iloc[-1]
    assert whole["item"] == "new" and whole.prediction == pytest.approx(700, rel=0.05)
    assert whole.lower < 500 and whole.upper > 900


def test_a_series_that_the_fit_saw_is_not_new():
    past, future = hide_last(long_table(np.ones((3, 60))), H)
    model = fastml.Forecaster(H, series="item").fit(past)
    assert set(model.predict(past[past.item < 2], future).item) == {0, 1}
