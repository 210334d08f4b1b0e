"""The levels of a hierarchy add up, and the total is none the worse for it."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from panels import hide_last, long_table

import fastml

H, LEVELS = 7, ["state", "item"]


def model(**settings):
    return fastml.Forecaster(H, series=LEVELS, hierarchy=True, random_state=0, **settings)


def sales(rng, means, **columns):
    states = np.array(["north", "south", "west"])[np.arange(len(means)) % 3]
    return long_table(rng.poisson(means).astype(float), state=states, **columns)


def total_of(found):
    return found[found.state.isna()].reset_index(drop=True)


def assert_adds_up(found, column="prediction"):
    items, states = found[found.item.notna()], found[found.item.isna() & found.state.notna()]
    for rows, sums, keys in (items, states, ["state", "ds"]), (states, total_of(found), ["ds"]):
        expected = rows.groupby(keys)[column].sum()
        np.testing.assert_allclose(sums.groupby(keys)[column].sum(), expected, atol=1e-8)


@pytest.mark.parametrize("seed", range(8))
def test_rough_series_add_up_under_any_options(seed):
    rng = np.random.default_rng(seed)
    promo = rng.random((8, 90)) < 0.2
    table = sales(rng, rng.lognormal(0, 2, (8, 1)) * (1 + promo), promo=promo)
    table.loc[rng.random(len(table)) < rng.choice([0, 0.02]), "y"] *= -1
    past, future = hide_last(table, H)
    past = past.assign(y=past.y.mask(rng.random(len(past)) < rng.choice([0, 0.3])))
    is_late = (past.item == 0) & (past.ds == past.ds.max())
    is_young = (past.item == 1) & (past.ds < "2024-03-01")
    past = past[~is_late & ~is_young & (past.item != rng.choice([7, 8]))]
    known, every = ["promo"] * rng.integers(2), rng.choice([None, "1d"])
    fitted = model(known=known, every=every, holidays=rng.choice([None, "US"])).fit(past)
    for cumulative in False, True:
        found = fitted.predict(past, future, 0.8, quantiles=[0.5], cumulative=cumulative)
        assert len(found) == (1 + 3 + 8) * H and found.ds.nunique() == H
        assert_adds_up(found)
        assert found["0.5"].between(found.lower, found.upper).all()
        assert (total_of(found).upper > total_of(found).lower).all()
        assert past.y.min() < 0 or found.lower.min() >= 0
    explained = fitted.explain(past, future)
    np.testing.assert_allclose(explained.iloc[:, 4:].sum(axis=1), explained.prediction, atol=1e-8)
    for part in "level", "season", "other", *known:
        assert_adds_up(explained, part)


def test_the_total_keeps_a_trend_that_slow_sellers_do_not_show():
    rng = np.random.default_rng(0)
    means = np.tile(np.linspace(0.05, 0.6, 70), (300, 1))
    past, _ = hide_last(sales(rng, means), H)
    fitted = model().fit(past)
    total = total_of(fitted.predict(past)).prediction
    alone = past.groupby("ds", as_index=False).y.sum()
    alone = fastml.Forecaster(H, random_state=0).fit(alone).predict(alone).prediction
    truth = means[:, -H:].sum(axis=0)
    assert np.abs(total - truth).mean() < np.abs(alone - truth).mean() + 0.02 * truth.mean()
    assert total.sum() == pytest.approx(truth.sum(), rel=0.06)


@pytest.mark.parametrize(("n_days", "rate"), [(1, 500), (3, 200), (10, 100)])
def test_a_launch_takes_nothing_from_steady_items(n_days, rate):
    means = np.full((10, 140), 50)
    means[-1] = rate
    table = sales(np.random.default_rng(0), means)
    is_launched = table.ds > table.ds.max() - pd.Timedelta(days=n_days)
    table = table[(table.item < 9) | is_launched]
    fitted = model().fit(table)
    found, without = fitted.predict(table, level=0.8), fitted.predict(table[table.item < 9])
    assert_adds_up(found)
    sums = [each.groupby("item").prediction.sum()[:9] for each in (found, without)]
    np.testing.assert_allclose(*sums, rtol=0.03)
    total = total_of(found)
    np.testing.assert_allclose(total.prediction, 9 * 50 + rate, rtol=0.12)
    assert ((total.lower < 9 * 50 + rate) & (9 * 50 + rate < total.upper)).all()


def test_each_level_has_bands_that_cover():
    rng = np.random.default_rng(0)
    shocks = rng.lognormal(0, 0.2, 200)  # which all the series share
    found = model().backtest(sales(rng, np.outer(np.full(12, 100), shocks)), 8, 0.8).forecasts
    assert_adds_up(found, "y")
    is_covered = found.y.between(found.lower, found.upper)
    assert is_covered.groupby(found[LEVELS].notna().sum(axis=1)).mean().between(0.68, 0.93).all()


def test_a_promotion_reaches_the_total():
    rng = np.random.default_rng(0)
    promo = rng.random((9, 200)) < 0.1
    table = sales(rng, 100 * (1 + promo), promo=np.where(promo, "yes", "no"))
    past, future = hide_last(table, H)
    future = future.assign(promo=np.where(future.item < 4, "yes", "no"))
    fitted = model(known="promo").fit(past)
    found = fitted.predict(past, future)
    np.testing.assert_allclose(total_of(found).prediction, 1300, rtol=0.04)
    np.testing.assert_allclose(found.prediction[found.item == 8], 100, rtol=0.08)
    past_rows = fitted.fitted(past, last=30)
    total = total_of(past_rows)
    assert len(past_rows) == 13 * 30 and (total.prediction / total.y - 1).abs().mean() < 0.04


def test_a_fixed_amount_and_a_closed_shop_stay_as_they_are():
    table = sales(np.random.default_rng(0), np.full((6, 80), 50))
    table.loc[table.item == 0, "y"] = 20
    table.loc[(table.item == 1) & (table.ds > "2024-02-01"), "y"] = 0
    found = model().fit(table).predict(table)
    np.testing.assert_allclose(found.prediction[found.item == 0], 20)
    assert found.prediction[found.item == 1].max() < 1


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas, pa.table])
def test_the_rows_come_from_the_top_down_and_ids_stay_whole(convert, tmp_path):
    table = sales(np.random.default_rng(0), np.full((4, 30), 5))
    table = convert(table.assign(item=table.item + 2**60 + 1))
    model().fit(table).save(tmp_path / "model")
    found = fastml.load(tmp_path / "model").predict(table)
    assert type(found) is type(table)
    names = [(row["state"], row["item"]) for row in pa.table(found).to_pylist()[::H]]
    assert names[:5] == [
        (None, None),
        ("north", None),
        ("north", 2**60 + 1),
        ("north", 2**60 + 4),
        ("south", None),
    ]
    titles = [axes.get_title("left") for axes in fastml.plot.forecast(table, found, top=2).axes]
    assert titles == ["Total", "north"]


def test_what_is_in_doubt_is_refused():
    table = sales(np.random.default_rng(0), np.full((9, 60), 50))
    with pytest.raises(ValueError, match=r"series 'north', 0 end 29 periods before.*Set absent"):
        model().fit(table[(table.item > 0) | (table.ds < "2024-02-01")])
    totals = table.groupby(["state", "ds"], as_index=False).y.sum().assign(item=99)
    with pytest.raises(ValueError, match="'north', 99 is the sum of the series beside it"):
        model().fit(pd.concat([table, totals]))
    total = table.groupby("ds", as_index=False).y.sum().assign(state="all", item=99)
    with pytest.raises(ValueError, match="'all', 99 is the sum"):
        model().fit(pd.concat([table, total]))
    with pytest.raises(ValueError, match="A hierarchy needs series"):
        model().set_params(series=None).fit(table)
