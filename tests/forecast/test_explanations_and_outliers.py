"""`explain` finds the parts that were planted, and `fitted` the outliers."""

import numpy as np
import pandas as pd
import pytest
from panels import hide_last, long_table

import fastml

H, N_DAYS = 14, 378
TIMES = np.arange(N_DAYS)
WEEK = np.sin(TIMES * 2 * np.pi / 7)


def model(**settings):
    return fastml.Forecaster(H, series="item", random_state=0, **settings)


def test_the_parts_are_those_that_were_planted():
    rng = np.random.default_rng(0)
    promo = rng.random((6, N_DAYS)) < 0.2
    is_first = pd.date_range("2024-01-01", periods=N_DAYS).day == 1
    plain = 200 + 0.5 * TIMES + 40 * WEEK
    y = plain * (1 + 0.5 * promo) * (1 + 0.3 * is_first) + rng.normal(0, 2, promo.shape)
    past, future = hide_last(long_table(y, promo=promo, season=rng.random(y.shape)), H)
    fitted = model(known=["promo", "season"]).fit(past)
    found = fitted.explain(past, future)
    parts = ["level", "trend", "season", "calendar", "promo", "season_known", "other"]
    assert list(found) == ["item", "ds", "prediction", *parts]
    np.testing.assert_array_equal(found.prediction, fitted.predict(past, future).prediction)
    np.testing.assert_allclose(found[parts].sum(axis=1), found.prediction)

    def assert_near(part, expected, distance):
        rows = found[part].to_numpy().reshape(-1, H)
        np.testing.assert_allclose(rows, np.broadcast_to(expected, rows.shape), atol=distance)

    assert_near("level", 200 + 0.5 * TIMES[-H - 1], 10)
    assert_near("trend", 0.5 * np.arange(1, H + 1), 8)
    assert_near("season", 40 * WEEK[-H:], 6)
    assert_near("calendar", 0.3 * (plain * is_first)[-H:], 35)
    assert_near("promo", (0.5 * plain * promo)[:, -H:], 35)
    assert_near("season_known", 0, 2)
    assert_near("other", 0, 6)
    assert (found.promo[~future.promo] == 0).all()

    figure = fastml.plot.forecast(past, found, top=2)
    assert len(figure.axes) == 4
    assert set(parts) < {text.get_text() for text in figure.legends[0].get_texts()}


def test_the_time_of_year_is_a_season():
    year = 1 + 0.4 * np.sin(np.arange(1130) * 2 * np.pi / 365)
    y = 100 * year * np.random.default_rng(0).normal(1, 0.03, (3, len(year)))
    past, _ = hide_last(long_table(y), H)
    found = model().fit(past).explain(past)
    np.testing.assert_allclose(found.level + found.trend, 100, atol=8)
    np.testing.assert_allclose(found.season, np.tile(100 * (year[-H:] - 1), 3), atol=8)


@pytest.mark.parametrize("horizon", [1, 5])
def test_a_line_is_a_level_and_a_trend(horizon):
    table = pd.DataFrame({"ds": range(50), "y": 10 + 2.0 * np.arange(50)})
    found = fastml.Forecaster(horizon).fit(table).explain(table).iloc[-1, 2:]
    np.testing.assert_allclose(found, [108, 2 * horizon, 0, 0, 0], atol=0.2)


def test_a_name_that_the_results_have_is_refused():
    table = long_table(np.ones((1, 20))).rename(columns={"item": "level", "y": "outlier"})
    fitted = fastml.Forecaster(2, series="level", target="outlier").fit(table)
    for method, name in (fitted.explain, "level"), (fitted.fitted, "outlier"):
        with pytest.raises(ValueError, match=f"a column '{name}' of their own"):
            method(table)


def test_planted_outliers_are_flagged_and_promotions_are_not():
    rng = np.random.default_rng(0)
    promo = rng.random((5, N_DAYS)) < 0.1
    y = (100 + 30 * WEEK) * (1 + promo) * rng.normal(1, 0.04, promo.shape)
    is_bad = (rng.random(y.shape) < 0.01) & (TIMES > 30)
    y[is_bad] *= rng.choice([0.5, 1.5, 100], is_bad.sum())
    y[0, 100] = np.nan
    table = long_table(y, promo=promo, is_bad=is_bad).drop(index=200)
    fitted = model(known="promo").fit(table)
    found = fitted.fitted(table)
    assert list(found) == ["item", "ds", "prediction", "lower", "upper", "y", "outlier"]
    pd.testing.assert_frame_equal(found[["ds", "y"]], table[["ds", "y"]].reset_index(drop=True))
    is_bad = table.is_bad.to_numpy()
    assert found.outlier[is_bad].mean() > 0.9 and found.outlier[~is_bad].mean() < 0.015
    assert found.prediction.isna().sum() == 5 and not found.outlier[100]

    latest = fitted.fitted(table, last=3)
    pd.testing.assert_frame_equal(latest, found.groupby("item").tail(3).reset_index(drop=True))
    marks = fastml.plot.forecast(table, found, top=1).axes[0].lines[-1]
    assert set(marks.get_ydata()) < set(found.y[found.outlier])


def test_a_row_is_forecast_from_the_rows_before_it():
    y = np.random.default_rng(0).normal(size=40).cumsum() + 50
    table = pd.DataFrame({"ds": range(40), "y": y})
    fitted = fastml.Forecaster(1, random_state=0).fit(table)
    expected = pd.concat([fitted.predict(table[:n], level=0.9) for n in (20, 39)])
    np.testing.assert_allclose(fitted.fitted(table, 0.9).iloc[[20, 39], :4], expected)
