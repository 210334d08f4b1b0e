"""Scores forecasts that were made before the last stretches of a table."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastml._core.types import Array
from fastml._forecast.columns import Wanted
from fastml._forecast.features import Asked
from fastml._forecast.model import PanelModel
from fastml._forecast.panel import Panel

_ROUNDING = 1e-12  # a change of this share of a value is none


class TooShortError(ValueError):
    """The series leave nothing to fit on, or nothing to score."""


@dataclass(frozen=True, repr=False)
class Backtest:
    """How a `Forecaster` did on the last windows of a table. Print it for a summary.

    Attributes
    ----------
    forecasts : table
        The columns that `predict` gives, and then each forecast's `origin` and the true target.
    mase, naive_mase : float
        The mean absolute scaled error, of `prediction` and of the naive forecast. It is the mean
        over series and windows of the mean absolute error, over the mean absolute change in one
        season before the origin. It leaves out a series that had no such change.
    mae, naive_mae : float
        The mean absolute errors.
    naive_season : int
        The naive forecast repeats the last so many values. It is 1 or one of the seasons, whichever
        did best.
    coverage : float or None
        The share of the targets that were within their bounds, if there was a `level`.
    level : float or None
        The share that was asked for.
    n_windows : int
        The number of origins in each series.
    """

    forecasts: Any
    mase: float
    naive_mase: float
    mae: float
    naive_mae: float
    naive_season: int
    coverage: float | None
    level: float | None
    n_windows: int

    def __repr__(self) -> str:
        naive = "naive" if self.naive_season == 1 else "seasonal naive"
        values = "value" if self.naive_season == 1 else f"{self.naive_season:,} values"
        lines = [
            f"Backtest of {len(self.forecasts):,} forecasts, in {self.n_windows} window(s)",
            f"{'':<16}{'MASE':>8}{'MAE':>12}",
            f"{'fastml':<16}{self.mase:>8.3f}{self.mae:>12.5g}",
            f"{naive:<16}{self.naive_mase:>8.3f}{self.naive_mae:>12.5g}",
            f"The best naive forecast repeats the last {values}.",
        ]
        if self.coverage is not None and self.level:
            lines.append(f"The coverage of the {100 * self.level:g}% bands is {self.coverage:.1%}.")
        return "\n".join(lines)


def _latest(panel: Panel, cells: Array) -> Array:
    """The cell of the last target up to each of some."""
    present = np.flatnonzero(~np.isnan(panel.values))
    return present[np.searchsorted(present, cells, side="right") - 1]


def _naive(past: Panel, asked: Asked, season: int) -> Array:
    """The value whole seasons before or, if there is none, the last one."""
    starts = past.starts[asked.series]
    back = asked.origins + asked.steps - season * -(-asked.steps // season)
    values = np.where(back >= 0, past.values[starts + back.clip(0)], np.nan)
    return np.where(np.isnan(values), past.values[_latest(past, starts + asked.origins)], values)


def _mean_by(groups: Array, values: Array, n_groups: int) -> Array:
    """Of the values that are not NaN; or NaN."""
    is_present = ~np.isnan(values)
    totals = np.bincount(groups[is_present], values[is_present], n_groups)
    counts = np.bincount(groups[is_present], minlength=n_groups)
    return totals / np.where(counts > 0, counts, np.nan)


def _mean_changes(past: Panel, season: int) -> Array:
    """Over a season, in each series."""
    series = np.repeat(np.arange(len(past.lengths), dtype=np.int32), past.lengths)
    changes = np.abs(past.values[season:] - past.values[:-season])
    changes[changes <= _ROUNDING * np.abs(past.values[season:])] = 0
    changes[series[season:] != series[:-season]] = np.nan
    return _mean_by(series[season:], changes, len(past.lengths))


def last_period(panel: Panel) -> int:
    """In which any series has a target."""
    return int(
        (panel.first_periods + _latest(panel, panel.starts[1:] - 1) - panel.starts[:-1]).max()
    )


def run_window(
    panel: Panel,
    first_hidden: int,
    horizon: int,
    wanted: Wanted,
    fit: Callable[[Panel], PanelModel],
    seasons: list[int],
    n_threads: int,
) -> dict[str, Array]:
    """The forecasts that have a target, from a model that saw no series from that period on. The
    first of the seasons is that of the MASE."""
    n_seen = np.minimum(first_hidden - panel.first_periods, panel.lengths)
    series = np.flatnonzero(n_seen > 0)
    past = panel.cut(series, n_seen[series])
    asked = Asked.ahead(past, horizon)
    asked = asked[asked.origins + asked.steps < panel.lengths[series[asked.series]]]
    cells = panel.starts[series[asked.series]] + asked.origins + asked.steps
    has_target = ~np.isnan(panel.values[cells])
    if not has_target.any():
        return {}
    asked, cells = asked[has_target], cells[has_target]
    return wanted.columns(fit(past), past, asked, panel.known[cells], n_threads) | {
        "series": series[asked.series],
        "time": cells,
        "origin": cells - asked.steps,
        "target": panel.values[cells],
        "naive": np.column_stack([_naive(past, asked, season) for season in seasons]),
        "change": _mean_changes(past, seasons[0])[asked.series],
        "window": np.full(len(cells), first_hidden),
    }


def _errors(columns: dict[str, Array], forecasts: Array) -> tuple[float, float]:
    """The MASE and the MAE."""
    errors = np.abs(columns["target"] - forecasts)
    changes = np.where(columns["change"] > 0, columns["change"], np.nan)
    is_new = np.diff([columns["series"], columns["window"]], prepend=0).any(axis=0)
    scaled = _mean_by(np.cumsum(is_new), errors / changes, 0)
    return np.nan if np.isnan(scaled).all() else float(np.nanmean(scaled)), float(errors.mean())


def scores_of(columns: dict[str, Array], seasons: list[int]) -> dict[str, Any]:
    """Those of a `Backtest`, from the columns of `run_window` in the order of series and time."""
    naive = [_errors(columns, forecasts) for forecasts in columns["naive"].T]
    best = min(range(len(seasons)), key=lambda index: np.nan_to_num(naive[index]).tolist())
    scores: dict[str, Any] = {"coverage": None, "naive_season": seasons[best]}
    scores["mase"], scores["mae"] = _errors(columns, columns["prediction"])
    scores["naive_mase"], scores["naive_mae"] = naive[best]
    if "lower" in columns:
        targets = columns["target"]
        scores["coverage"] = float(
            np.mean((columns["lower"] <= targets) & (targets <= columns["upper"]))
        )
    return scores
