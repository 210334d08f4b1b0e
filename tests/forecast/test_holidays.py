"""A forecaster finds the effects of holidays that were planted."""

import sys

import holidays
import numpy as np
import pandas as pd
import polars as pl
import pytest

import fastml

GERMAN = holidays.country_holidays("DE", years=range(2005, 2030), language="en_US")
EASTERS = pd.to_datetime(GERMAN.get_named("Easter Monday")) - pd.Timedelta(days=1)
DAYS = pd.date_range("2021-01-01", "2024-04-07")  # the last two weeks hold Easter
IS_HOLIDAY = DAYS.isin(pd.to_datetime(list(GERMAN)))
IS_RUN_UP = np.any([DAYS.isin(EASTERS - pd.Timedelta(days=n)) for n in range(1, 5)], axis=0)


def forecast(y, times=DAYS, horizon=14, level=None, **settings):
    """For the last times of an array of series x times."""
    y = np.atleast_2d(y)[:, :-horizon]
    series = np.repeat(np.arange(len(y)), y.shape[1])
    table = pd.DataFrame({"s": series, "ds": np.tile(times[:-horizon], len(y)), "y": y.ravel()})
    model = fastml.Forecaster(horizon, series="s", random_state=0, **{"holidays": "DE"} | settings)
    found = model.fit(table).predict(table, level=level)
    return found if level else found.prediction.to_numpy().reshape(len(y), -1).squeeze()


def noisy(truth, size=0.03):
    return truth * np.random.default_rng(0).normal(1, size, np.shape(truth))


@pytest.mark.parametrize("sunday", [0.6, 0.0, 1.8])
@pytest.mark.parametrize("n_days", [400, len(DAYS)])
def test_a_holiday_is_like_a_sunday(sunday, n_days):
    truth = 100 * np.where(IS_HOLIDAY | (DAYS.day_of_week == 6), sunday, 1)
    found = forecast(noisy(truth)[-n_days:], DAYS[-n_days:])
    np.testing.assert_allclose(found, truth[-14:], rtol=0.06, atol=4)


def test_a_holiday_on_a_sunday_adds_nothing():
    truth = 100 * np.where(IS_HOLIDAY | (DAYS.day_of_week == 6), 0.5, 1)
    is_kept = DAYS < "2023-01-03"  # Christmas and New Year were Sundays
    np.testing.assert_allclose(
        forecast(noisy(truth)[is_kept], DAYS[is_kept]), truth[is_kept][-14:], rtol=0.06
    )


def test_each_series_has_its_own_effects():
    lifts = np.array([2.0, 1, 1, -0.5, 0, 0, 0, 0])[:, None]
    truth = 100 * (1 + lifts * IS_RUN_UP)
    np.testing.assert_allclose(forecast(noisy(truth, 0.05)), truth[:, -14:], rtol=0.15)


def test_slow_sellers_share_an_effect():
    truth = np.tile(0.2 * (1 + 2 * IS_RUN_UP), (150, 1))
    found = forecast(np.random.default_rng(0).poisson(truth)).mean(axis=0)
    assert found[IS_RUN_UP[-14:]].mean() == pytest.approx(0.6, rel=0.2)
    assert found[~IS_RUN_UP[-14:]].mean() == pytest.approx(0.2, rel=0.12)


@pytest.mark.parametrize("glitch", [1, 100, 0])
def test_holidays_with_no_effect_get_none(glitch):
    truth = np.tile(100 * np.where(DAYS.day_of_week == 6, 0.5, 1), (3, 1))
    y = noisy(truth, 0.05)
    y[0, DAYS == "2023-04-10"] *= glitch  # Easter Monday
    np.testing.assert_allclose(forecast(y), truth[:, -14:], rtol=0.08)


def test_a_holiday_has_the_hours_of_a_sunday():
    times = pd.date_range("2023-03-01", "2024-03-30", freq="h")[:-1]  # to Good Friday
    is_free = times.normalize().isin(DAYS[IS_HOLIDAY]) | (times.day_of_week == 6)
    truth = 50.0 + 60 * (~is_free & (times.hour >= 8) & (times.hour < 18))
    np.testing.assert_allclose(forecast(noisy(truth), times, 48), truth[-48:], rtol=0.08)


@pytest.mark.parametrize("period", ["W-SUN", "W-WED", "M"])
def test_easter_moves_between_longer_steps(period):
    days = pd.Series(pd.date_range("2008-01-01", "2024-05-02"))
    daily = 100 + 20 * np.sin(days.dt.day_of_year / 58) + 500 * days.isin(EASTERS)
    truth = daily.groupby(days.dt.to_period(period)).sum()[1:-1]
    found = forecast(noisy(truth.to_numpy(), 0.01), truth.index.start_time, 6)
    np.testing.assert_allclose(found, truth[-6:], rtol=0.06)


FAIRS = pd.to_datetime(["2021-05-04", "2022-02-17", "2022-10-21", "2023-06-13", "2024-04-03"])


@pytest.mark.parametrize(
    "events",
    [
        pd.DataFrame({"when": FAIRS, "what": "fair"}),
        pl.DataFrame(
            {"Holiday": ["Fair", "fair", "FAIR ", "fair", "fair"], "ds": list(FAIRS.date)}
        ),
        {"date": list(FAIRS.strftime("%d.%m.%Y"))},
        [{"date": day, "name": "fair"} for day in FAIRS],
        dict.fromkeys(FAIRS.date, "fair"),
        {"date": FAIRS, "name": [None] * 5, "Remarks": [*"abcde"]},
    ],
)
def test_a_users_events_join_the_holidays_and_are_saved(events, tmp_path, monkeypatch):
    truth = 100 * (1 + 2 * DAYS.isin(FAIRS)) * (1 - 0.5 * IS_HOLIDAY)
    table = pd.DataFrame({"ds": DAYS, "y": noisy(truth)})[:-14]
    model = fastml.Forecaster(14, holidays=["de", events], random_state=0).fit(table)
    expected = model.predict(table, level=0.8)
    np.testing.assert_allclose(expected.prediction, truth[-14:], rtol=0.08)
    model.save(tmp_path / "model")
    loaded = fastml.load(tmp_path / "model")
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "holidays", None)
        pd.testing.assert_frame_equal(loaded.predict(table, level=0.8), expected)
        with pytest.raises(ImportError, match=r"\[holidays\]"):
            loaded.fit(table)
    pd.testing.assert_frame_equal(loaded.fit(table).predict(table, level=0.8), expected)


def test_holidays_that_never_have_a_row_are_shut():
    is_open = (DAYS.day_of_week < 5) & ~IS_HOLIDAY & (DAYS < "2024-03-27")
    table = pd.DataFrame({"ds": DAYS, "y": noisy(np.full(len(DAYS), 100.0))})[is_open]
    found = fastml.Forecaster(5, holidays="DE", random_state=0).fit(table).predict(table)
    np.testing.assert_allclose(found.prediction, [100, 100, 0, 0, 100], atol=5)


def test_an_event_never_seen_has_a_wide_band():
    events = {"date": ["2024-04-03"], "name": ["opening"]}
    found = forecast(noisy(np.full(len(DAYS), 100.0)), level=0.8, holidays=events)
    widths = (found.upper - found.lower).to_numpy()
    assert widths[9] > 4 * widths[0] and found.prediction[9] == pytest.approx(100, rel=0.03)


def test_a_forecast_past_the_saved_holidays_is_refused():
    table = pd.DataFrame({"ds": DAYS, "y": 1.0})
    model = fastml.Forecaster(14, holidays="US-il").fit(table)
    with pytest.raises(ValueError, match="holidays up to 2064-12-31"):
        model.predict(table.assign(ds=DAYS + pd.Timedelta(days=15_000)))


@pytest.mark.parametrize(
    "given",
    [
        "XX",
        "US-XX",
        "",
        True,
        holidays.DE(),
        {"date": [1, 2]},
        {"a": FAIRS, "b": FAIRS, "c": FAIRS},
    ],
)
def test_bad_holidays_are_refused(given):
    with pytest.raises(ValueError, match="holidays"):
        forecast(np.ones(len(DAYS)), holidays=given)


def test_holidays_need_dates():
    with pytest.raises(ValueError, match="needs times that are dates"):
        forecast(np.ones(50), np.arange(50))
