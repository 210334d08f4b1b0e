"""Error, coverage and time of `Forecaster`, beside mlforecast and statsforecast.

The folder holds NAME.npz for each NAME in manifest.json. Its `history` is series x time, with NaN
before a series starts, and its `future` is series x steps. Each entry of the manifest has
`periods`, the seasons, and `mase_season`.
"""

import argparse
import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from time import perf_counter, sleep
from typing import Any

import numpy as np
import pandas as pd

import fastml

SEEDS = 0, 1, 2
LONGEST_PEER_SEASON = 12  # beyond which statsforecast is slow and does badly


@dataclass(frozen=True)
class Task:
    name: str
    history: Any
    future: Any
    seasons: list[int]
    naive: Any  # the seasonal naive forecasts
    changes: Any  # each series' mean absolute change in one season

    @property
    def horizon(self) -> int:
        return int(self.future.shape[1])

    def table(self) -> pd.DataFrame:
        series, times = np.nonzero(~np.isnan(self.history))
        return pd.DataFrame({"unique_id": series, "ds": times, "y": self.history[series, times]})

    def score(self, forecasts: pd.DataFrame) -> tuple[float, float]:
        """The median's MASE over the seasonal naive forecast's, and the coverage."""
        medians = forecasts["0.5"].to_numpy().reshape(self.future.shape)
        own, naive = (np.abs(self.future - each).T / self.changes for each in (medians, self.naive))
        coverage = np.nan
        if "lower" in forecasts:
            targets = self.future.ravel()
            coverage = np.mean((forecasts.lower <= targets) & (targets <= forecasts.upper))
        return own.mean() / naive.mean(), coverage


def read_tasks(folder: Path) -> Iterator[Task]:
    for name, entry in json.loads((folder / "manifest.json").read_text()).items():
        data, season = np.load(folder / f"{name}.npz"), entry["mase_season"]
        history, future = data["history"], data["future"]
        naive = history[:, -season:][:, np.arange(future.shape[1]) % season]
        changes = np.nanmean(np.abs(history[:, season:] - history[:, :-season]), axis=1)
        task = Task(name, history, future, entry["periods"], naive, changes)
        yield task
        if season == 12:
            yield replace(task, name=f"{name}, last 30", history=history[:, -30:])


def ours(table: pd.DataFrame, task: Task, seed: int, n_threads: int) -> Any:
    model = fastml.Forecaster(
        task.horizon, series="unique_id", season=task.seasons, random_state=seed, n_jobs=n_threads
    )
    return model.fit(table).predict(table, level=0.8, quantiles=[0.5])


def ours_alone(table: pd.DataFrame, task: Task, seed: int, n_threads: int) -> Any:
    return pd.concat(ours(own, task, seed, n_threads) for _, own in table.groupby("unique_id"))


def mlforecast(table: pd.DataFrame, task: Task, seed: int, n_threads: int) -> Any:
    """Its lags are those of two seasons and at least six, and one for each further season. It
    works on changes over a season, scaled by series, without which it is far less accurate."""
    from lightgbm import LGBMRegressor
    from mlforecast import MLForecast
    from mlforecast.target_transforms import Differences, LocalStandardScaler

    season, *further = task.seasons
    n_lags = min(max(2 * season, 6), task.history.shape[1] - season - 6)
    model = MLForecast(
        {"0.5": LGBMRegressor(random_state=seed, n_jobs=n_threads, verbose=-1)},
        freq=1,
        target_transforms=[Differences([season]), LocalStandardScaler()],
        lags=[*range(1, n_lags + 1), *further],
        num_threads=n_threads,
    )
    return model.fit(table).predict(task.horizon)


def statsforecast(kind: str, table: pd.DataFrame, task: Task, _: int, n_threads: int) -> Any:
    from statsforecast import StatsForecast, models

    model = getattr(models, kind)(season_length=task.seasons[0], alias="0.5")
    return StatsForecast([model], 1, n_jobs=n_threads).forecast(task.horizon, table)


def report(
    name: str, run: Callable[..., Any], task: Task, seeds: tuple[int, ...], n_threads: int
) -> None:
    """The mean error and coverage, and the shortest time."""
    table = task.table()
    scores, times = [], []
    for seed in seeds:
        sleep(0.2)  # a peer's idle threads spin for a while
        start = perf_counter()
        forecasts = run(table, task, seed, n_threads)
        times.append(perf_counter() - start)
        scores.append(task.score(forecasts))
    error, coverage = np.mean(scores, axis=0)
    print(f"{task.name}, {name}: {error:.3f}, coverage {coverage:.1%}, {min(times):.2f} s")


def lone_series(n_threads: int) -> None:
    values = np.random.default_rng(0).poisson(50, 100)
    table = pd.DataFrame({"ds": pd.date_range("2024-01-01", periods=100), "y": values})
    model, times = fastml.Forecaster(14, n_jobs=n_threads), []
    for _ in range(5):
        start = perf_counter()
        model.fit(table).predict(table, level=0.8)
        times.append(perf_counter() - start)
    print(f"One series of 100 days: {times[0]:.2f} s at first, and then {min(times):.2f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--peer", action="store_true", help="also run the peers")
    parser.add_argument("--alone", action="store_true", help="also fit each series by itself")
    parser.add_argument("--threads", type=int, default=2)
    options = parser.parse_args()
    lone_series(options.threads)
    for task in read_tasks(options.folder):
        report("fastml", ours, task, SEEDS, options.threads)
        if options.peer:
            report("mlforecast", mlforecast, task, SEEDS, options.threads)
        if options.alone:
            report("fastml alone", ours_alone, task, SEEDS[:1], options.threads)
        if options.alone and options.peer and task.seasons[0] <= LONGEST_PEER_SEASON:
            for kind in "AutoTheta", "AutoETS":
                report(kind, partial(statsforecast, kind), task, SEEDS[:1], options.threads)


if __name__ == "__main__":
    main()
