"""A planner's jobs in backtests, beside statsforecast, hierarchicalforecast and mlforecast.

The folder holds german_power, retail_log and visitor_nights, each as NAME.csv.gz.
"""

import argparse
import resource
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from time import perf_counter
from typing import Any

import holidays
import numpy as np
import pandas as pd

import fastml

LEAD_TIME, SERVICE, N_LEAD_TIMES = 14, 0.95, 4
SLOW_MODELS = "CrostonSBA", "ADIDA", "IMAPA", "TSB"
LEVELS = ["state", "region"]


def holiday_errors(folder: Path, _: bool) -> None:
    """On the last two years."""
    table = pd.read_csv(folder / "german_power.csv.gz", parse_dates=["Date"])
    names = holidays.country_holidays("DE", language="en_US")
    for country in None, "DE":
        model = fastml.Forecaster(
            14, time="Date", target="Consumption", holidays=country, random_state=0
        )
        found = model.backtest(table, 52).forecasts
        errors = (found.prediction / found.Consumption - 1).abs()
        days = found.Date.map(names.get)
        is_easter = days.isin(["Good Friday", "Easter Monday"])
        print(
            f"holidays={country}: {errors[days.notna()].mean():.1%} on holidays, "
            f"{errors[is_easter].mean():.1%} at Easter, {errors[days.isna()].mean():.1%} otherwise"
        )


def _conformal(daily: pd.DataFrame) -> dict[str, pd.Series]:
    """Each model's quantile of the sum, in two ways: as the sum of its daily conformal bounds, and
    from the conformal scores of sums. An item too young for those has its forecast alone."""
    from statsforecast import StatsForecast, models

    kinds = [getattr(models, name)(*[0.1, 0.1] * (name == "TSB")) for name in SLOW_MODELS]
    peer = StatsForecast(kinds, "D", n_jobs=2)
    table = daily.stack().dropna().rename("y").rename_axis(["ds", "unique_id"]).reset_index()
    sold = table.assign(y=table.y.clip(0))  # since these models take no returns
    ahead = peer.forecast(LEAD_TIME, sold).groupby("unique_id")[list(SLOW_MODELS)].sum()
    windows = []
    for origin in daily.index[-1 - LEAD_TIME :: -LEAD_TIME][:10]:
        made = peer.forecast(LEAD_TIME, sold[sold.ds <= origin]).merge(table)
        errors = made[list(SLOW_MODELS)].rsub(made.y, axis=0)
        windows.append(errors.set_index([made.unique_id, (made.ds - origin).dt.days]))
    errors = pd.concat(windows)
    by_day = errors.abs().groupby(level=[0, 1]).quantile(2 * SERVICE - 1).groupby(level=0).sum()
    of_sums = pd.concat(each.groupby(level=0).sum() for each in windows)
    by_sum = of_sums.abs().groupby(level=0).quantile(2 * SERVICE - 1)
    return {
        f"{name}, {way}": ahead[name].add(margins[name], fill_value=0)
        for name in SLOW_MODELS
        for way, margins in [("daily bounds", by_day), ("scores of sums", by_sum)]
    }


def lead_times(folder: Path, with_peers: bool) -> None:
    log = pd.read_csv(folder / "retail_log.csv.gz", parse_dates=["time"], dtype={"item": str})
    model = fastml.Forecaster(
        LEAD_TIME, time="time", target="units", series="item", every="1d", random_state=0
    )
    found = model.backtest(log, N_LEAD_TIMES, quantiles=[SERVICE], cumulative=True).forecasts
    found = found[(found.time - found.origin).dt.days == LEAD_TIME]
    daily = log.groupby([log.time.dt.floor("D"), "item"]).units.sum().unstack().asfreq("D")
    daily = daily.fillna(0).where(daily.notna().cummax())
    windows = []
    for origin, own in found.groupby("origin"):
        past = daily[:origin]
        quantiles = {"own past": past.rolling(LEAD_TIME).sum().quantile(SERVICE).fillna(past.sum())}
        quantiles |= _conformal(past) if with_peers else {}
        windows.append(own.join(pd.DataFrame(quantiles), "item"))
        print(f"From {origin:%F}, the total is {own.prediction.sum() / own.units.sum():.2f} of it")
    found = pd.concat(windows).rename(columns={str(SERVICE): "fastml"})
    print(f"In all, it is {found.prediction.sum() / found.units.sum():.2f}")
    for name in "fastml", *quantiles:
        misses = found.units - found[name]
        pinball = np.mean(misses * (SERVICE - (misses < 0)))
        print(f"{name}: serves {np.mean(misses <= 0):.1%}, pinball loss {pinball:.2f}")


def _ets_with_mint(past: pd.DataFrame, horizon: int) -> pd.DataFrame:
    from hierarchicalforecast.core import HierarchicalReconciliation
    from hierarchicalforecast.methods import MinTrace
    from hierarchicalforecast.utils import aggregate
    from statsforecast import StatsForecast, models

    named = past.assign(all="all").rename(columns={"quarter": "ds", "nights": "y"})
    table, sums, tags = aggregate(named, [["all", *LEVELS[:depth]] for depth in range(3)])
    peer = StatsForecast([models.AutoETS(season_length=4)], "QS")
    made = peer.forecast(horizon, table, fitted=True)
    found = HierarchicalReconciliation([MinTrace("mint_shrink")]).reconcile(
        Y_hat_df=made, Y_df=peer.forecast_fitted_values(), S_df=sums, tags=tags
    )
    return found.set_index(["unique_id", "ds"]).set_axis(["ETS", "ETS with MinT"], axis=1)


def hierarchy(folder: Path, with_peers: bool) -> None:
    """On the last six years. An error is the mean absolute one, over the level's mean."""
    table = pd.read_csv(folder / "visitor_nights.csv.gz")
    table["quarter"] = pd.PeriodIndex(table.quarter, freq="Q").to_timestamp()
    for horizon, n_windows in (4, 6), (8, 3):
        settings: dict[str, Any] = {"time": "quarter", "target": "nights", "random_state": 0}
        model = fastml.Forecaster(horizon, series=LEVELS, hierarchy=True, **settings)
        found = model.backtest(table, n_windows, level=0.8).forecasts
        depths = found[LEVELS].notna().sum(axis=1)
        totals = found.groupby([depths, "quarter"]).prediction.sum().unstack()
        is_covered = found.nights.between(found.lower, found.upper)
        print(
            f"Horizon {horizon}: the levels differ by {np.ptp(totals, axis=0).max():.0e}, and the "
            f"80% bands cover {is_covered.groupby(depths).mean().round(2).tolist()}"
        )
        results = found[["prediction"]].set_axis(["fastml"], axis=1)
        if with_peers:
            ids = ["/".join(["all", *row.dropna()]) for _, row in found[LEVELS].iterrows()]
            pasts = (table[table.quarter <= origin] for origin in found.origin.unique())
            made = pd.concat(_ets_with_mint(past, horizon) for past in pasts)
            results[made.columns] = made.loc[list(zip(ids, found.quarter, strict=True))].to_numpy()
        for name, predictions in results.items():
            errors = (predictions - found.nights).abs().groupby(depths).sum()
            errors /= found.nights.groupby(depths).sum()
            by_level = ", ".join(f"{error:.2%}" for error in errors)
            print(f"  {name}: {errors.mean():.2%}; from the total down, {by_level}")


def _timed(name: str, n_series: int) -> str:
    """In a process of its own, whose peak includes the table."""
    rng, n_days, horizon = np.random.default_rng(0), 1096, 28
    days = pd.date_range("2022-01-01", periods=n_days + horizon)
    week = 1 + 0.3 * np.sin(np.arange(len(days)) * 2 * np.pi / 7)
    y = rng.poisson(np.outer(rng.lognormal(1.5, 1.2, n_series), week)).astype(np.float32)
    ids = pd.Categorical([f"item {number:05}" for number in range(n_series)]).repeat(n_days)
    table = pd.DataFrame(
        {"unique_id": ids, "ds": np.tile(days[:n_days], n_series), "y": y[:, :n_days].ravel()}
    )
    if name == "mlforecast":
        from lightgbm import LGBMRegressor
        from mlforecast import MLForecast

        trees = {"prediction": LGBMRegressor(n_jobs=2, verbose=-1)}
        model = MLForecast(trees, "D", lags=range(1, 15), num_threads=2)
        given = horizon
    else:
        country = "DE" if "holidays" in name else None
        model = fastml.Forecaster(horizon, series="unique_id", holidays=country, n_jobs=2)
        model.fit(table[:5000]).predict(table[:5000])  # loads the kernels
        given = table
    start = perf_counter()
    found = model.fit(table).predict(given).prediction.to_numpy()
    seconds = perf_counter() - start
    error = np.sqrt(np.mean((found - y[:, n_days:].ravel()) ** 2))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    return f"{name}, {n_series:,} series: {seconds:.1f} s, {peak:.1f} GB, RMSE {error:.3f}"


def many_series(_: Path, with_peers: bool) -> None:
    runs = [("fastml", 7500), ("fastml", 15_000), ("fastml", 30_000)]
    runs += [("fastml with holidays", 30_000)] + [("mlforecast", 30_000)] * with_peers
    for run in runs:
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            print(pool.submit(_timed, *run).result())


JOBS = {job.__name__: job for job in (holiday_errors, lead_times, hierarchy, many_series)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=list(JOBS))
    parser.add_argument("--peer", action="store_true", help="also run the peers")
    options = parser.parse_args()
    for name in options.jobs:
        JOBS[name](options.folder, options.peer)


if __name__ == "__main__":
    main()
