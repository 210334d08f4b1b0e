"""A forecaster finds what was planted in generated sales."""

import pickle
from functools import partial

import numpy as np
import pandas as pd
import pytest
from damage import damage_an_array, damage_the_document, rewrite, table_of
from sklearn.base import clone

import fastml
from fastml._forecast import blocks
from fastml.cli import main

H = 14


def long(**columns):
    """From arrays of shops x days."""
    n_shops, n_days = columns["y"].shape
    days = np.tile(pd.date_range("2024-01-01", periods=n_days), n_shops)
    flat = {name: np.broadcast_to(c, (n_shops, n_days)).ravel() for name, c in columns.items()}
    return pd.DataFrame({"shop": np.repeat(np.arange(n_shops), n_days), "ds": days} | flat)


def split(table):
    is_future = table.ds > table.ds.max() - pd.Timedelta(days=H)
    return table[~is_future], table[is_future].reset_index(drop=True)


def model(**settings):
    return fastml.Forecaster(H, series="shop", random_state=0, **settings)


def sales(seed, n_shops=40, lift=0.0):
    rng = np.random.default_rng(seed)
    week = 1 + 0.3 * np.sin(np.arange(250) * 2 * np.pi / 7 + rng.normal(size=(n_shops, 1)))
    promo = rng.random((n_shops, 250)) < 0.15
    truth = rng.lognormal(4, 1, (n_shops, 1)) * week * (1 + lift * promo)
    noisy = truth * rng.normal(1, 0.1, truth.shape)
    return long(y=noisy, truth=truth, promo=np.where(promo, "yes", "no"))


@pytest.mark.parametrize(("n_shops", "holes"), [(40, 0), (40, 0.3), (1, 0)])
def test_it_comes_near_the_truth_and_its_bands_cover(n_shops, holes):
    past, future = split(sales(0, n_shops))
    draws = np.random.default_rng(1).random(len(past)) + (past.ds == past.ds.max())
    past = past.assign(y=past.y.where(draws >= holes))[draws >= holes / 2].sample(
        frac=1, random_state=0
    )
    fitted = model().fit(past)
    forecasts = fitted.predict(past)
    assert np.mean(np.abs(forecasts.prediction / future.truth - 1)) < 0.06  # naive's is 0.08
    past, future = split(sales(1, 100))  # new series
    forecasts = fitted.predict(past, level=0.8)
    assert 0.74 < future.y.between(forecasts.lower, forecasts.upper).mean() < 0.89


@pytest.mark.parametrize("n_shops", [1, 40])
def test_it_recovers_a_promotions_effect(n_shops):
    past, future = split(sales(0, n_shops, lift=0.5))
    fitted = model(known=["promo"]).fit(past)
    on, off = (fitted.predict(past, future.assign(promo=p)).prediction for p in ("yes", "no"))
    assert np.mean(on / off) == pytest.approx(1.5, abs=0.08)
    shuffled = fitted.predict(past, pd.concat([future, past]).sample(frac=1, random_state=0))
    np.testing.assert_allclose(shuffled.prediction, np.where(future.promo == "yes", on, off))


@pytest.mark.parametrize("chance", [0.03, 0.2, 0.7])
def test_intermittent_totals_are_right_beside_steady_series(chance):
    rng = np.random.default_rng(0)
    sizes = rng.lognormal(2, 0.3, (60, 1))
    y = (rng.random((60, 250)) < chance) * (
        1 + rng.poisson(sizes * rng.exponential(size=(60, 250)))
    )
    y[:20] = 100 + rng.integers(10, size=(20, 250))
    past, _ = split(long(y=y))
    forecasts = model().fit(past).predict(past, level=0.9)
    total = forecasts.prediction[forecasts.shop >= 20].sum()
    assert total == pytest.approx(H * chance * (1 + sizes[20:]).sum(), rel=0.15)
    assert forecasts.lower.min() >= 0


@pytest.mark.parametrize(("is_walk", "least", "most"), [(True, 2.5, 5), (False, 0.8, 1.25)])
def test_bands_widen_where_errors_do(is_walk, least, most):
    y = np.random.default_rng(0).normal(size=(60, 200))
    past = long(y=y.cumsum(axis=1) if is_walk else y)
    forecasts = model().fit(past).predict(past, level=0.8)
    widths = (forecasts.upper - forecasts.lower).to_numpy().reshape(-1, H).mean(axis=0)
    assert least < widths[-1] / widths[0] < most
    assert forecasts.prediction.min() < 0


def test_a_falling_series_stops_at_zero():
    past = long(y=np.arange(60.0)[None, ::-1])
    assert model().fit(past).predict(past).prediction.between(0, 1).all()


@pytest.mark.parametrize("with_others", [False, True])
def test_short_and_constant_series(with_others):
    own = {-4: [5.0], -3: [4, 6, 5], -2: [7.5] * 30, -1: [0] * 30}
    table = pd.concat(long(y=np.array([y])).assign(shop=shop) for shop, y in own.items())
    if with_others:
        table = pd.concat([table, sales(0, 10)])
    forecasts = model().fit(table).predict(table, level=0.8).set_index("shop")
    assert forecasts.prediction.loc[[-4, -3]].between(2, 9).all()
    assert (forecasts.upper > forecasts.lower).loc[[-4, -3]].all()
    assert set(forecasts.prediction.loc[-2]) == {7.5}
    assert set(forecasts.prediction.loc[-1]) == {0} and forecasts.upper.loc[-1].max() < 0.5


def test_units_threads_and_blocks_change_nothing(monkeypatch):
    past = sales(0, 5)
    expected = model().fit(past).predict(past, level=0.8).iloc[:, 2:]
    monkeypatch.setattr(blocks, "_BLOCK_ROWS", 9)
    scaled = past.assign(y=past.y * 2.0**70)
    forecasts = model(n_jobs=1).fit(scaled).predict(scaled, level=0.8).iloc[:, 2:]
    pd.testing.assert_frame_equal(forecasts / 2.0**70, expected)


def test_a_backtest_does_not_see_the_future():
    table = sales(0, 8, lift=0.5)
    past, future = split(table)
    own = model(known="promo")
    result = own.backtest(table, 2, level=0.8)
    last = result.forecasts[result.forecasts.origin == past.ds.max()].reset_index(drop=True)
    by_hand = clone(own).fit(past).predict(past, future, 0.8)
    pd.testing.assert_frame_equal(last[list(by_hand)], by_hand)
    changed = pd.concat([past, future.assign(y=-future.y)])
    other = own.backtest(changed, 2, level=0.8)
    pd.testing.assert_frame_equal(other.forecasts.iloc[:, :-1], result.forecasts.iloc[:, :-1])

    y = table.y.to_numpy().reshape(8, -1)
    naive = [
        np.abs(y[:, -n:][:, :H] - np.tile(y[:, -n - 7 : -n], 2)).mean(axis=1)
        / np.abs(y[:, 7:-n] - y[:, : -n - 7]).mean(axis=1)
        for n in (H, 2 * H)
    ]
    assert result.naive_mase == pytest.approx(np.mean(naive))
    assert result.mae == pytest.approx(
        (result.forecasts.y - result.forecasts.prediction).abs().mean()
    )
    assert result.mase < 0.6 * result.naive_mase and f"{result.mase:.3f}" in str(result)
    figure = fastml.plot.forecast(table.drop(columns="truth").rename(columns={"y": "n"}), last)
    assert [axes.get_ylabel() for axes in figure.axes] == ["n"] * 6


def test_it_saves_and_loads(tmp_path, capsys):
    table = sales(0, 10, lift=0.5)
    table = table.assign(y=table.y.where((table.shop < 5) | (table.promo == "yes"), 0), price=2.5)
    past, future = split(table)
    fitted = model(known=["price", "promo"]).fit(past)
    fitted.save(path := tmp_path / "sales.fastml")
    for twin in fastml.load(path), pickle.loads(pickle.dumps(fitted)):
        assert twin.get_params() == fitted.get_params()
        pd.testing.assert_frame_equal(
            twin.predict(past, future, 0.9), fitted.predict(past, future, 0.9)
        )
    with pytest.raises(SystemExit):
        main(["export", str(path), "--out", str(tmp_path / "model.sql")])
    assert "Forecaster cannot" in capsys.readouterr().err


@pytest.mark.filterwarnings("ignore")
def test_a_damaged_file_is_refused_or_works(tmp_path):
    rng, path = np.random.default_rng(0), tmp_path / "model"
    past, future = split(sales(0, 2, lift=0.5).assign(price=rng.random(500)))
    sound = model(known=["price", "promo"]).fit(past)
    sound.save(path)
    whole, outcomes = path.read_bytes(), set()
    for attempt in range(100):
        path.write_bytes(whole)
        rewrite(path, partial(damage_an_array if attempt % 2 else damage_the_document, rng))
        try:
            loaded = fastml.load(path)
        except ValueError:
            outcomes.add("refused")
            continue
        if table_of(loaded) == table_of(sound):
            assert len(loaded.set_params(n_jobs=1).predict(past, future, 0.8)) == 2 * H
            outcomes.add("worked")
    assert outcomes == {"refused", "worked"}


def test_a_backtest_cuts_all_the_series_at_one_time():
    table = sales(0, 3)
    table = table[(table.shop > 0) | (table.ds < table.ds.max() - pd.Timedelta(days=20))]
    origins = model().backtest(table, 2).forecasts.groupby("shop").origin.min()
    assert set(origins) == {table.ds.max() - pd.Timedelta(days=2 * H)}


def test_a_backtest_shows_the_best_naive_forecast():
    walks = long(y=np.random.default_rng(0).normal(size=(20, 100)).cumsum(axis=1))
    assert model().backtest(walks, 1).naive_season == 1


def test_quantiles_are_in_order_and_agree_with_the_band():
    past = sales(0, 2)
    fitted = model().fit(past)
    found = fitted.predict(past, level=0.8, quantiles=[0.001, 0.1, 0.33, 0.5, 0.9, 0.999])
    assert (np.diff(found.iloc[:, -6:]) > 0).all()
    np.testing.assert_allclose(found[["lower", "upper"]], found[["0.1", "0.9"]])
    with pytest.raises(ValueError, match="between 0 and 1"):
        fitted.predict(past, quantiles=[50])


def test_too_many_forecasts_are_refused():
    past = long(y=np.ones((5001, 2)))
    with pytest.raises(ValueError, match="the limit is 50,000,000"):
        model().set_params(horizon=10_000).fit(past).predict(past)


def test_a_faulty_future_is_named():
    past, future = split(sales(0, 2))
    fitted = model(known=["promo"]).fit(past)
    for given, message in [
        (None, "known column 'promo'"),
        (future.drop(columns="promo"), "future: there is no column 'promo'"),
        (pd.concat([future, future[:1].assign(shop=7)]), "no row for series 7 at 2024-08-25"),
        (future[:-1], "no row for series 1 at 2024-09-06"),
        (pd.concat([future, future[-1:]]), "two rows for series 1 at 2024-09-06"),
    ]:
        with pytest.raises(ValueError, match=message):
            fitted.predict(past, given)


@pytest.mark.parametrize(
    "settings", [{"horizon": 0}, {"season": 0}, {"season": []}, {"known": "y"}, {"series": 3}]
)
def test_bad_settings_are_named(settings):
    with pytest.raises(ValueError, match=next(iter(settings))):
        model().set_params(**settings).fit(sales(0, 1))


def monthly(y, horizon):
    """The forecasts of the last months, and those months' values."""
    series, times = np.indices(y.shape)[:, :, :-horizon]
    table = pd.DataFrame({"s": series.ravel(), "ds": times.ravel(), "y": y[:, :-horizon].ravel()})
    fitted = fastml.Forecaster(horizon, series="s", season=12, random_state=0).fit(table)
    return fitted.predict(table, level=0.8), pd.Series(y[:, -horizon:].ravel())


@pytest.mark.parametrize("n_months", [18, 23, 24, 25, 36])
def test_about_two_years_of_months_are_enough(n_months):
    truth = 100 + 30 * np.sin(np.arange(n_months + 12) * np.pi / 6)
    forecasts, y = monthly(truth + np.random.default_rng(0).normal(0, 5, (30, len(truth))), 12)
    assert (forecasts.prediction - y).abs().mean() < 6  # the noise alone gives 4
    assert y.between(forecasts.lower, forecasts.upper).mean() > 0.75


@pytest.mark.parametrize("n_series", [1, 30])
def test_a_trend_goes_on(n_series):
    forecasts, y = monthly(np.arange(42) + np.random.default_rng(1).normal(size=(n_series, 42)), 6)
    assert (forecasts.prediction - y).abs().mean() < 2
    assert (forecasts.upper - forecasts.lower).max() < 15


@pytest.mark.parametrize(("spikes", "expected"), [([24], 100), ([35], 100), ([23, 35], 1000)])
def test_a_spike_comes_back_only_if_it_has_before(spikes, expected):
    y = np.random.default_rng(0).normal(100, 5, (10, 48))
    y[0, spikes] = 1000
    assert monthly(y, 12)[0].prediction[:12].max() == pytest.approx(expected, rel=0.3)
