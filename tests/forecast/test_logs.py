"""A log of transactions is summed by period."""

import numpy as np
import pandas as pd
import pytest

import fastml
from fastml._forecast.history import History
from fastml._forecast.long_table import ColumnRoles


def log(start="2024-01-01", end="2024-07-01", n_rows=6000, seed=0):
    rng = np.random.default_rng(seed)
    start, end = pd.Timestamp(start), pd.Timestamp(end)
    times = (start + (end - start) * rng.random(n_rows)).astype("datetime64[s]")
    items = rng.choice(["a", "b", "slow"], n_rows, p=[0.7, 0.29, 0.01])
    return pd.DataFrame({"ds": times, "item": items, "y": rng.choice([-1, 1, 2, 3, 6], n_rows)})


def read(table, every, absent="auto", known=()):
    roles = ColumnRoles.read("ds", "y", "item", known, None)
    return History.for_fit(table, roles, "auto", absent, every, False, None).panel


def model(every, **settings):
    return fastml.Forecaster(4, series="item", every=every, random_state=0, **settings)


@pytest.mark.parametrize(
    ("every", "period"), [("1h", "h"), ("1d", "D"), ("1W", "W"), ("1mo", "M"), ("q", "Q")]
)
@pytest.mark.parametrize("absent", ["auto", "unknown"])
def test_the_sums_are_those_of_pandas(every, period, absent):
    table = log()
    table = table.assign(ds=table.ds.dt.floor("h"))
    periods = table.ds.dt.to_period(period)
    expected = []
    for _, own in table.groupby("item"):
        sums = own.groupby(periods).y.sum()
        if absent == "auto":
            expected.append(sums.reindex(pd.period_range(sums.index[0], periods.max())).fillna(0))
        else:
            expected.append(sums.reindex(pd.period_range(sums.index[0], sums.index[-1])))
    np.testing.assert_array_equal(read(table, every, absent).values, pd.concat(expected))


def test_a_log_is_forecast_as_its_sums_are(tmp_path):
    table = log()
    sums = table.groupby(["item", table.ds.dt.floor("D")]).y.sum().reset_index()
    expected = model(None, absent="zero").fit(sums).predict(sums, level=0.8)
    model("1d").fit(table).save(tmp_path / "model")
    found = fastml.load(tmp_path / "model").predict(table, level=0.8)
    pd.testing.assert_frame_equal(found, expected)


@pytest.mark.parametrize(
    ("every", "end", "first", "n_days"),
    [("1w", "2024-07-03", "2024-07-08", 7), ("1mo", "2024-07-11", "2024-08-01", 30.4)],
)
def test_a_part_of_a_period_does_not_pass_for_a_fall(every, end, first, n_days):
    table = log("2023-07-20", end, 50_000)
    own = table[table.item == "a"]
    daily = own.y.sum() / (own.ds.max() - own.ds.min()).days
    values = read(own, every).values
    assert np.isnan(values[-1]) and values[:-1].min() > 0.8 * daily * n_days
    forecasts = model(every).fit(table).predict(table)[:4]
    assert forecasts.ds[0] == pd.Timestamp(first)
    np.testing.assert_allclose(forecasts.prediction, daily * n_days, rtol=0.06)


@pytest.mark.parametrize(("every", "horizon", "error"), [("1d", 7, 0.15), ("1h", 168, 0.25)])
def test_a_weekday_that_is_always_shut_has_no_sales(every, horizon, error, tmp_path):
    table = log(n_rows=8000)
    table = table[table.ds.dt.day_of_week != 5]
    fitted = model(every).set_params(horizon=horizon).fit(table)
    fitted.save(tmp_path / "model")
    found = fastml.load(tmp_path / "model").predict(table, level=0.9)
    is_shut = found.ds.dt.day_of_week == 5
    assert (found[is_shut][["prediction", "lower", "upper"]] == 0).all(axis=None)
    assert found.prediction.sum() == pytest.approx(table.y.sum() / 26, rel=error)
    explained = fitted.explain(table)
    assert explained.other[is_shut].abs().max() < 1e-9


def test_a_shut_weekday_opens_again_for_the_series_that_sells_on_it():
    table = log(n_rows=8000)
    is_open = (table.ds.dt.day_of_week != 5) | ((table["item"] == "a") & (table.ds > "2024-05-20"))
    table = table[is_open]
    found = model("1d").set_params(horizon=7).fit(table).predict(table)
    saturdays = found[found.ds.dt.day_of_week == 5].set_index("item").prediction
    assert saturdays["a"] > 0.6 * found[found["item"] == "a"].prediction.mean()
    assert saturdays["b"] == 0


def test_a_week_is_whole_on_its_last_open_day():
    table = log(end="2024-06-29")
    table = table[table.ds.dt.day_of_week < 5]
    assert not np.isnan(read(table, "1w").values).any()


def test_an_item_that_is_new_in_an_incomplete_period_is_kept():
    table = log(end="2024-07-03")
    table.loc[table.ds.idxmax(), "item"] = "new"
    assert "new" in set(model("1w").fit(table).predict(table).item)


def test_a_missing_amount_counts_as_the_others_of_its_period():
    table = {"ds": [0, 0, 0, 1, 2, 4], "item": ["a"] * 6, "y": [1, 3, None, None, 5, 6]}
    np.testing.assert_array_equal(read(table, 1).values, [6, np.nan, 5, 0, 6])


def test_days_are_those_of_the_local_clock():
    times = pd.date_range("2024-03-25", "2024-04-04", freq="h", tz="Europe/Berlin")[:-1]
    table = pd.DataFrame({"ds": times, "item": "a", "y": 1})
    assert read(table, "1d").values.tolist() == [24] * 6 + [23] + [24] * 3
    assert model("1d").fit(table).predict(table).ds[0] == times[-1] + pd.Timedelta(hours=1)


def test_known_columns_are_those_of_most_rows_in_a_period():
    table = pd.DataFrame({"ds": [0, 0, 0, 1], "item": "a", "y": 1, "price": [1, 2, None, 0.1]})
    known = read(table.assign(kind=list("bbaa")), 1, known=["price", "kind"]).known
    assert known[:, 0].tolist() == [2, 0.1] and known[0, 1] != known[1, 1]


def test_a_future_by_day_serves_a_log_by_week():
    table = log(end="2025-01-06", n_rows=30_000)
    is_on = table.ds.dt.isocalendar().week.isin([3, 9, 10, 22, 31, 37, 45])
    table = table.assign(y=table.y * (1 + is_on), promo=is_on.astype(int))
    table = table[table.item == "a"]
    days = pd.date_range("2025-01-06", periods=28)
    future = pd.DataFrame({"ds": days, "item": "a", "promo": np.repeat([0, 1, 0, 0], 7)})
    found = model("1w", known="promo").fit(table).predict(table, future).prediction
    np.testing.assert_allclose(found / found[0], [1, 2, 1, 1], rtol=0.1)


@pytest.mark.parametrize("every", ["1m", "0d", "", "daily", 1.5, 7, True])
def test_a_bad_period_is_refused(every):
    with pytest.raises(ValueError, match="every"):
        model(every).fit(log())


def test_a_log_with_no_period_is_told_of_every():
    with pytest.raises(ValueError, match="set every"):
        model(None).fit(log())


def test_too_many_periods_are_refused():
    with pytest.raises(ValueError, match="the limit is 200,000,000"):
        model("1s").fit(log(end="2034-01-01"))


@pytest.mark.parametrize("n_days", [2, 7, 20])
def test_a_row_that_is_dated_ahead_is_no_collapse(n_days):
    table = log()
    fitted = model("1d").fit(table)
    ahead = table[:1].assign(ds=table.ds.max() + pd.Timedelta(days=n_days))
    if n_days > 3:
        with pytest.raises(ValueError, match=r"only 1 row\(s\) after 2024-06-30"):
            fitted.predict(pd.concat([table, ahead]))
        return
    totals = [fitted.predict(each).prediction.sum() for each in (table, pd.concat([table, ahead]))]
    assert totals[1] == pytest.approx(totals[0], rel=0.05)


@pytest.mark.parametrize("n_rows", [12, 33, 70])
def test_a_silence_before_the_last_rows_is_no_collapse(n_rows):
    table = log()
    fitted = model("1d").fit(table)
    ahead = table[:n_rows].assign(ds=pd.Timestamp("2024-07-20 23:50"))
    with pytest.warns(UserWarning, match="no row between 2024-06-30 .* and 2024-07-20"):
        found = fitted.predict(pd.concat([table, ahead]))
    assert found.prediction.sum() == pytest.approx(fitted.predict(table).prediction.sum(), rel=0.3)


def test_a_thin_end_is_named():
    table = log()
    ahead = table[:28].assign(ds=pd.date_range("2024-07-01 11:50", periods=28, freq="12h"))
    with pytest.warns(UserWarning, match="After 2024-06-30 .* under a quarter of its usual rows"):
        read(pd.concat([table, ahead]), "1d")


def test_a_row_that_is_dated_ahead_makes_no_week_whole():
    table = log(end="2024-06-28")
    ahead = table[:1].assign(ds=pd.Timestamp("2024-06-30 23:59"))
    panel = read(pd.concat([table, ahead]), "1w")
    assert np.isnan(panel.values[panel.starts[1:] - 1]).all()


def test_two_plans_for_one_time_are_refused():
    table = log().assign(promo=lambda rows: rows.ds.dt.day % 5 == 0)
    fitted = model("1d", known="promo").fit(table[table["item"] == "a"])
    plan = pd.DataFrame({"ds": pd.date_range("2024-07-01", periods=4), "item": "a", "promo": True})
    history = table[table["item"] == "a"]
    expected = fitted.predict(history, plan)
    pd.testing.assert_frame_equal(fitted.predict(history, pd.concat([plan, plan])), expected)
    with pytest.raises(ValueError, match=r"two rows for .* at 2024-07-01"):
        fitted.predict(history, pd.concat([plan, plan.assign(promo=False)]))


def test_a_file_of_the_latest_rows_alone_is_named():
    table = log()
    fitted = model("1d").fit(table[table.ds < "2024-06-24"])
    with pytest.warns(UserWarning, match=r"only 7 period\(s\), all after 2024-06-23"):
        fitted.predict(table[table.ds >= "2024-06-24"])


@pytest.mark.parametrize("every", ["1d", "1w"])
def test_a_discount_on_large_orders_does_not_leak_into_a_backtest(every):
    table = log(end="2024-12-30", n_rows=8000)
    is_large = np.random.default_rng(1).random(len(table)) < 0.05
    table = table.assign(y=np.where(is_large, 50, 1), price=np.where(is_large, 8, 10))
    table = table[table.item != "slow"]
    errors = [model(every, known=known).backtest(table, 2).mae for known in ("price", ())]
    assert errors[0] > 0.9 * errors[1]


def test_promotions_that_a_slow_seller_hides_are_warned_of():
    table = log().query("item == 'slow'")
    with pytest.warns(UserWarning, match="'promo' often changes across those"):
        model("1d", known="promo").fit(table.assign(promo=table.ds.dt.day % 3 == 0))
