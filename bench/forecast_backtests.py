"""Backtests of `Forecaster` on planners' tables, which are NAME.csv.gz in the folder."""

import argparse
from pathlib import Path
from typing import Any

import pandas as pd

import fastml

LOAD = {"time": "time", "target": "Demand"}
NIGHTS = {"time": "quarter", "target": "nights", "series": "region"}
POWER = {"time": "Date", "target": "Consumption"}
# A table, the settings, the horizon and the number of windows.
BACKTESTS: list[tuple[str, dict[str, Any], int, int]] = [
    ("victoria_load", LOAD, 48, 60),
    ("victoria_load", LOAD | {"known": ["WorkDay", "Temperature"]}, 48, 60),
    ("visitor_nights", NIGHTS, 4, 8),
    ("visitor_nights", NIGHTS, 8, 4),
    ("german_power", POWER, 14, 26),
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    for name, settings, horizon, n_windows in BACKTESTS:
        model = fastml.Forecaster(horizon, random_state=0, **settings)
        result = model.backtest(pd.read_csv(folder / f"{name}.csv.gz"), n_windows, level=0.8)
        print(
            f"{name}, {n_windows} windows of {horizon}, known {settings.get('known')}: "
            f"{result.mase / result.naive_mase:.3f} of the best naive MASE, "
            f"coverage {result.coverage:.1%}"
        )


if __name__ == "__main__":
    main()
