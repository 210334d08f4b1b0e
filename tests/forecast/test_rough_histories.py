"""A forecaster finds the truth in series with launches, shifts, bad readings and events."""

import numpy as np
import pandas as pd
import pytest

import fastml

# A frequency, a length and a horizon.
CALENDARS = [("D", 200, 7), ("MS", 48, 12), ("W", 120, 8), ("h", 500, 24)]
each_calendar = pytest.mark.parametrize(("frequency", "length", "horizon"), CALENDARS)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def forecast(y, horizon, frequency="D", known=None, start="2022-01-01"):
    """A frame of them. `known` is a column that runs on over the horizon."""
    y = np.atleast_2d(y)
    n_series, length = y.shape
    times = pd.date_range(start, periods=length + horizon, freq=frequency)
    table = pd.DataFrame({"id": np.arange(n_series).repeat(len(times))})
    table["ds"] = np.tile(times, n_series)
    table["y"] = np.column_stack([y, np.zeros((n_series, horizon))]).ravel()
    if known is not None:
        table["x"] = np.broadcast_to(known, (n_series, len(times))).ravel()
    past = table[table.ds < times[length]]
    model = fastml.Forecaster(horizon, series="id", known=list(table)[3:], random_state=0)
    return model.fit(past).predict(past, table, 0.8, quantiles=[0.5])


@each_calendar
@pytest.mark.parametrize("age", [6, 21])
def test_a_launch_goes_on_at_its_level(frequency, length, horizon, age, rng):
    y = rng.poisson(100, length) * (np.arange(length) >= length - age)
    assert forecast(y, horizon, frequency).prediction.mean() == pytest.approx(100, rel=0.2)


@each_calendar
@pytest.mark.parametrize(("age", "shift"), [(5, 100), (8, -15)])
def test_a_shift_is_followed(frequency, length, horizon, age, shift, rng):
    y = rng.normal(20, 1, length) + shift * (np.arange(length) >= length - age)
    np.testing.assert_allclose(forecast(y, horizon, frequency).prediction - 20, shift, rtol=0.35)


@each_calendar
@pytest.mark.parametrize(
    ("times", "value"), [([-1], 99_999), ([-2], 1400), ([-3], -999), ([-10, -9, -8], 0)]
)
def test_bad_readings_and_closures_do_not_come_back(frequency, length, horizon, times, value, rng):
    y = rng.normal(140, 5, length)
    y[times] = value
    np.testing.assert_allclose(forecast(y, horizon, frequency).prediction, 140, rtol=0.15)


def test_many_clean_series_do_not_make_it_forget_rough_ones(rng):
    y = rng.normal(100, 5, (300, 200))
    y[0, :-10], y[1, -8:], y[2, -2] = 0, y[1, -8:] + 200, 1e6
    found = forecast(y, 7).groupby("id").prediction.mean()
    np.testing.assert_allclose(found[:4], [100, 300, 100, 100], rtol=0.15)


def test_a_return_leaves_the_total_of_rare_sales(rng):
    y = (rng.random((15, 250)) < 0.2) * rng.integers(1, 6, (15, 250))
    y[:, 200] = -2
    assert forecast(y, 7).prediction.mean() == pytest.approx(0.6, rel=0.2)


def test_the_prediction_is_the_mean_and_a_quantile_is_the_median(rng):
    found = forecast(rng.lognormal(2, 1, (30, 200)), 14)
    assert found.prediction.mean() == pytest.approx(np.exp(2.5), rel=0.1)
    assert found["0.5"].mean() == pytest.approx(np.exp(2), rel=0.1)


@pytest.mark.parametrize(("frequency", "length", "horizon"), [*CALENDARS, ("YS", 15, 5)])
def test_a_line_goes_on(frequency, length, horizon):
    y = 100 + 3.0 * np.arange(length + horizon)
    np.testing.assert_allclose(
        forecast(y[:length], horizon, frequency).prediction, y[length:], 0.01
    )


@pytest.mark.parametrize(("frequency", "season"), [("MS", 12), ("W", 52)])
@pytest.mark.parametrize("beyond", [-1, 0, 1])
def test_one_season_of_a_steep_trend_does_not_start_again(frequency, season, beyond, rng):
    y = 100 + 20 * np.arange(season + beyond + 4)
    found = forecast(y[:-4] + rng.normal(0, 5, len(y) - 4), 4, frequency)
    assert found.prediction[0] == pytest.approx(y[-4], rel=0.1)
    assert found.prediction.mean() == pytest.approx(y[-4:].mean(), rel=0.05)


@pytest.mark.parametrize("length", [13, 17, 23, 30])
def test_a_peak_in_december_comes_back(length, rng):
    y = rng.normal(100, 3, (5, length))
    y[:, 11::12] *= 3
    found = forecast(y, 12, "MS")
    assert found.prediction[found.ds.dt.month == 12].mean() > 230


@pytest.mark.parametrize(
    "is_special",
    [
        lambda days: days.day == 15,
        lambda days: days.is_month_end,
        lambda days: (days.month == 1) & (days.day == 6),
        lambda days: days.isin(pd.date_range(days[0], days[-1], freq="BME")),
    ],
)
@pytest.mark.parametrize("factor", [0, 2])
def test_days_of_the_calendar_keep_their_effect(is_special, factor, rng):
    truth = np.where(is_special(pd.date_range("2022-01-01", periods=1500)), 100 * factor, 100)
    found = forecast(truth[:1460] * rng.normal(1, 0.05, 1460), 40)
    np.testing.assert_allclose(found.prediction, truth[1460:], atol=20)


def test_random_outages_make_no_shut_days(rng):
    y = rng.poisson(100, (40, 800)) * (rng.random((40, 800)) > 0.03)
    assert forecast(y, 60).prediction.min() > 60


@pytest.mark.parametrize(("usual", "special"), [(0, 1000), (100, -3000)])
def test_month_ends_may_be_all_that_happens_or_be_negative(usual, special, rng):
    truth = np.where(pd.date_range("2022-01-01", periods=1100).is_month_end, special, usual)
    found = forecast(truth[:1090] * rng.normal(1, 0.03, 1090), 10)
    np.testing.assert_allclose(found.prediction, truth[1090:], rtol=0.1, atol=5)
    assert (found.upper - found.lower).max() > 0.05 * abs(special)


def test_a_billing_day_that_moved_is_followed(rng):
    days = pd.date_range("2022-01-01", periods=1000)
    truth = np.where(days.day == np.where(days < "2023-12-01", 3, 20), 400, 100)
    np.testing.assert_allclose(forecast(rng.poisson(truth[:965]), 35).prediction, truth[965:], 0.25)


@pytest.mark.parametrize(("usual", "rare", "new"), [(10, 7, np.nan), ("none", "sale", "fair")])
def test_a_known_value_that_was_never_seen_acts_as_the_usual_one(usual, rare, new, rng):
    is_rare = np.arange(300) % 23 == 5
    known = pd.Series([*np.where(is_rare, rare, usual), usual, new]).to_numpy()
    found = forecast(rng.poisson(100 + 200 * is_rare), 2, known=known)
    np.testing.assert_allclose(found.prediction, 100, rtol=0.1)
    widths = found.upper - found.lower
    assert widths[1] > 1.5 * widths[0]


def test_a_slope_of_noise_does_not_go_on():
    for rng in map(np.random.default_rng, range(8)):
        prices = np.append(rng.normal(10, 0.03, 200), 11)
        found = forecast(rng.normal(100, 10, 200), 1, known=prices).iloc[0]
        assert found.lower < 100 < found.upper and abs(found.prediction - 100) < 25


def test_a_rare_event_counts_among_many_categories(rng):
    events = np.repeat([f"campaign {number}" for number in range(40)], 10)
    events[[105, 205, 305, -1]] = "sale"
    y = rng.poisson(np.where(events == "sale", 500, 100))
    assert forecast(y[:-1], 1, known=events).prediction[0] == pytest.approx(500, rel=0.2)


def test_numbers_may_act_as_codes_or_as_a_step(rng):
    codes = np.append(rng.integers(5, size=400), range(5))
    stock = np.append(rng.integers(-50, 500, 400).clip(0), [0, 10, 60, 300, 400])
    for known, truth in (
        (codes, np.take([100, 200, 60, 150, 100], codes)),
        (stock, 50 * (stock > 0)),
    ):
        found = forecast(rng.poisson(truth[:400]), 5, known=known)
        np.testing.assert_allclose(found.prediction, truth[400:], rtol=0.15, atol=1)


def test_one_flagged_day_is_enough(rng):
    flags = np.isin(np.arange(314), [40, 305])
    found = forecast(rng.poisson(200 + 600 * flags[:300], (5, 300)), 14, known=flags * 1)
    np.testing.assert_allclose(found.groupby("ds").prediction.mean(), 200 + 600 * flags[300:], 0.15)


def test_a_price_keeps_its_effect_beyond_those_seen(rng):
    prices = rng.choice([9.0, 10, 11], (20, 31)).repeat(7, axis=1)
    prices[:, -14:] = 7
    found = forecast(rng.poisson(1e4 / prices[:, :-14] ** 2), 14, known=prices)
    assert found.prediction.mean() == pytest.approx(1e4 / 49, rel=0.15)


def test_a_known_column_of_noise_changes_little_and_hides_no_bad_reading(rng):
    y = rng.normal(100, 3, 300)
    y[-6] = 99_999
    found = forecast(y, 14, known=rng.normal(size=314))
    np.testing.assert_allclose(found.prediction, 100, rtol=0.04)


def test_bands_cover_in_the_open_hours(rng):
    sun = np.resize(np.sin((np.arange(24) - 6) / 12 * np.pi).clip(0).round(6), 24 * 60)
    found = forecast(sun * rng.uniform(30, 100, len(sun)), 24, "h")
    truth, is_open = sun[:24] * rng.uniform(30, 100, (500, 24)), sun[:24] > 0
    is_within = (found.lower.to_numpy() <= truth) & (truth <= found.upper.to_numpy())
    assert is_within[:, is_open].mean() > 0.75
    assert (found.upper - found.lower).sum() < 1.5 * 0.8 * (100 - 30) * sun[:24].sum()
    assert found.prediction[~is_open].max() < 1


def test_bands_cover_when_the_series_share_their_shocks(rng):
    y = 100 + 10 * rng.normal(size=200) + rng.normal(size=(20, 200))
    found = forecast(y, 7)
    truth = rng.normal(100, 10, (200, len(found)))
    assert (
        0.7 < np.mean((found.lower.to_numpy() <= truth) & (truth <= found.upper.to_numpy())) < 0.9
    )


def sparse_table(values):
    table = pd.DataFrame({"ds": pd.date_range("2024-01-01", periods=len(values)), "y": values})
    return table[table.y != 0]


def test_counts_that_leave_out_their_zeros_get_them_back(rng):
    table = sparse_table(rng.poisson(0.5, 400))
    with pytest.warns(UserWarning, match="count as 0"):
        found = fastml.Forecaster(7, random_state=0).fit(table).predict(table)
    assert found.prediction.mean() == pytest.approx(0.5, rel=0.25)


@pytest.mark.parametrize(("absent", "expected"), [("zero", 25), ("unknown", 50)])
def test_takings_with_many_absent_days_need_a_meaning(absent, expected, rng):
    y = rng.uniform(10, 90, (20, 400)) * (rng.random((20, 400)) < 0.5)
    table = pd.concat(sparse_table(values).assign(id=n) for n, values in enumerate(y))
    with pytest.raises(ValueError, match="Set absent"):
        fastml.Forecaster(7, series="id").fit(table)
    model = fastml.Forecaster(7, series="id", absent=absent, random_state=0).fit(table)
    assert model.predict(table).prediction.mean() == pytest.approx(expected, rel=0.1)


def test_slow_sellers_without_their_zeros(rng):
    table = pd.concat(sparse_table(rng.poisson(0.1, 200)).assign(id=n) for n in range(100))
    model = fastml.Forecaster(7, series="id", absent="zero", random_state=0).fit(table)
    assert model.spacing_ == "1 day"
    assert model.predict(table).prediction.mean() == pytest.approx(0.1, rel=0.2)


def test_a_slow_seller_among_fast_ones_needs_a_meaning(rng):
    y = rng.poisson(100, (20, 200))
    y[7] *= rng.random(200) < 0.2
    table = pd.concat(sparse_table(values).assign(id=n) for n, values in enumerate(y))
    with pytest.raises(ValueError, match="of series 7 have no row"):
        fastml.Forecaster(7, series="id").fit(table)


def test_hours_that_never_have_a_row_are_shut(rng):
    hours = pd.date_range("2024-01-01", periods=24 * 20, freq="h")
    table = pd.DataFrame({"ds": hours, "y": rng.normal(50, 3, len(hours))})
    table = table[table.ds.dt.hour.between(9, 17)]
    found = fastml.Forecaster(24, random_state=0).fit(table).predict(table)
    np.testing.assert_allclose(found.prediction, 50 * found.ds.dt.hour.between(9, 17), atol=5)


def test_a_season_that_has_grown_shorter_is_followed():
    values = 20 + 5 * np.sin(np.r_[np.arange(480) / 24, 20 + np.arange(1, 250) / 21] * 2 * np.pi)
    values += np.random.default_rng(0).normal(0, 0.05, len(values))
    history = {"ds": range(len(values) - 24), "y": values[:-24]}
    model = fastml.Forecaster(24, season=24, random_state=0).fit(history)
    error = np.abs(model.predict(history)["prediction"].to_numpy() - values[-24:]).mean()
    assert error < np.abs(values[-48:-24] - values[-24:]).mean() / 3


def daily(y, **known):
    return pd.DataFrame({"ds": pd.date_range("2023-01-02", periods=len(y)), "y": y, **known})


def next_week(table):
    model = fastml.Forecaster(7, known=list(table)[2:], random_state=0).fit(table[:-7])
    return model.predict(table[:-7], table, level=0.8)


def test_a_rare_deep_discount_keeps_its_effect_among_small_ones():
    rng = np.random.default_rng(0)
    discounts = 5 * (rng.random(364) < 0.2)
    discounts[[50, 120, 359]] = 50
    forecasts = next_week(daily(rng.poisson(np.where(discounts == 50, 800, 200)), off=discounts))
    np.testing.assert_allclose(forecasts.prediction, [200, 200, 800, *[200] * 4], rtol=0.2)


def test_a_flagged_closure_on_the_last_day_leaves_the_bands_alone():
    is_shut = np.isin(range(357), [20, 170, 349])
    forecasts = next_week(daily(np.random.default_rng(0).poisson(200 * ~is_shut), shut=is_shut))
    assert forecasts.lower.min() > 165 and forecasts.upper.max() < 235


@pytest.mark.parametrize(("usual", "new"), [(10, 5), (False, True), ("none", "tv"), (10, np.nan)])
def test_the_first_change_of_a_known_column_has_a_wide_band(usual, new):
    table = daily(np.random.default_rng(0).poisson(200, 200), x=[usual] * 199 + [new])
    with pytest.warns(UserWarning, match="'x' never changes"):
        forecasts = next_week(table)
    widths = (forecasts.upper - forecasts.lower).to_numpy()
    assert widths[-1] > 3 * widths[-2]


def test_a_time_in_the_index_is_named():
    with pytest.raises(ValueError, match="'ds' in its index"):
        fastml.Forecaster(7).fit(daily(range(30)).set_index("ds"))
