"""Error, coverage and time of `Forecaster`, beside mlforecast with LightGBM.

The folder holds NAME.npz for each NAME in manifest.json. Its `history` is series x time, with NaN
before a series starts, and its `future` is series x steps. Each entry of the manifest has
`periods`, the seasons, and `mase_season`.
"""

import argparse
import json
from collections.abc import Callable
from pathlib import Path
from time import perf_counter, sleep
from typing import Any

import numpy as np
import pandas as pd

import fastml

SEEDS = 0, 1, 2


def long_table(history: Any) -> pd.DataFrame:
    series, times = np.nonzero(~np.isnan(history))
    return pd.DataFrame({"unique_id": series, "ds": times, "y": history[series, times]})


def ours(table: pd.DataFrame, horizon: int, seasons: list[int], seed: int, n_threads: int) -> Any:
    model = fastml.Forecaster(
        horizon, series="unique_id", season=seasons, random_state=seed, n_jobs=n_threads
    )
    return model.fit(table).predict(table, level=0.8)


def peer(table: pd.DataFrame, horizon: int, seasons: list[int], seed: int, n_threads: int) -> Any:
    """Its lags are those of two seasons and at least six, and one for each further season. It
    works on changes over a season, scaled by series, without which it is far less accurate."""
    from lightgbm import LGBMRegressor
    from mlforecast import MLForecast
    from mlforecast.target_transforms import Differences, LocalStandardScaler

    lags = [*range(1, max(2 * seasons[0], 6) + 1), *seasons[1:]]
    regressor = LGBMRegressor(random_state=seed, n_jobs=n_threads, verbose=-1)
    transforms = [Differences(seasons[:1]), LocalStandardScaler()]
    model = MLForecast(
        {"prediction": regressor},
        freq=1,
        target_transforms=transforms,
        lags=lags,
        num_threads=n_threads,
    )
    return model.fit(table).predict(horizon)


def score(run: Callable[..., Any], data: Any, entry: Any, n_threads: int) -> Any:
    """MASE over the seasonal naive forecast's, coverage, and the shortest time."""
    history, future, season = data["history"], data["future"], entry["mase_season"]
    horizon = future.shape[1]
    changes = np.nanmean(np.abs(history[:, season:] - history[:, :-season]), axis=1)
    naive = history[:, -season:][:, np.arange(horizon) % season]
    table = long_table(history)
    rows = []
    for seed in SEEDS:
        sleep(0.2)  # the peer's idle threads spin for a while
        start = perf_counter()
        forecasts = run(table, horizon, entry["periods"], seed, n_threads)
        seconds = perf_counter() - start
        predictions = forecasts["prediction"].to_numpy().reshape(future.shape)
        errors = [np.mean(np.abs(future - each).T / changes) for each in (predictions, naive)]
        coverage = np.nan
        if "lower" in forecasts:
            coverage = pd.Series(future.ravel()).between(forecasts.lower, forecasts.upper).mean()
        rows.append((errors[0] / errors[1], coverage, seconds))
    errors, coverages, times = np.transpose(rows)
    return np.mean(errors), np.mean(coverages), min(times)


def many_series(n_threads: int) -> None:
    import resource

    rng = np.random.default_rng(0)
    n_series, n_days = 30_000, 1000
    week = 1 + 0.3 * np.sin(np.arange(n_days) * 2 * np.pi / 7)
    table = pd.DataFrame(
        {
            "shop": pd.Series([f"shop {n}" for n in range(n_series)]).repeat(n_days).array,
            "ds": np.tile(pd.date_range("2022-01-01", periods=n_days), n_series),
            "y": rng.poisson(np.outer(rng.lognormal(1.5, 1.2, n_series), week)).ravel(),
        }
    )
    start = perf_counter()
    model = fastml.Forecaster(28, series="shop", random_state=0, n_jobs=n_threads)
    model.fit(table).predict(table, level=0.8)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    print(f"30,000 series of 1,000 days: {perf_counter() - start:.1f} s, {peak:.1f} GB in all")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--peer", action="store_true", help="also run mlforecast")
    parser.add_argument("--large", action="store_true", help="also time 30 million rows")
    parser.add_argument("--threads", type=int, default=2)
    options = parser.parse_args()
    entries = json.loads((options.folder / "manifest.json").read_text())
    for run in [ours, peer] if options.peer else [ours]:
        rows = []
        for name, entry in entries.items():
            rows.append(score(run, np.load(options.folder / f"{name}.npz"), entry, options.threads))
            print(
                "{} {}: {:.3f} of naive's MASE, coverage {:.1%}, {:.2f} s".format(
                    run.__name__, name, *rows[-1]
                )
            )
        errors, coverages, _ = np.transpose(rows)
        print(
            f"{run.__name__}: {np.exp(np.log(errors).mean()):.4f}, coverage {coverages.mean():.1%}"
        )
    if options.large:
        many_series(options.threads)


if __name__ == "__main__":
    main()
