"""Scores forecasts that were made before the last stretches of each series."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastml._core.types import Array
from fastml._forecast.features import Asked
from fastml._forecast.model import PanelModel
from fastml._forecast.panel import Panel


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
        The mean absolute scaled error, of the model and of the seasonal naive forecast. It is the
        mean over series and windows of the mean absolute error, over the mean absolute change in
        one season before the origin. It leaves out a series that had no such change.
    mae, naive_mae : float
        The mean absolute errors.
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
    coverage: float | None
    level: float | None
    n_windows: int

    def __repr__(self) -> str:
        lines = [
            f"Backtest of {len(self.forecasts):,} forecasts, in {self.n_windows} window(s)",
            f"{'':<16}{'MASE':>8}{'MAE':>12}",
            f"{'fastml':<16}{self.mase:>8.3f}{self.mae:>12.5g}",
            f"{'seasonal naive':<16}{self.naive_mase:>8.3f}{self.naive_mae:>12.5g}",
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
    changes[series[season:] != series[:-season]] = np.nan
    return _mean_by(series[season:], changes, len(past.lengths))


def run_window(
    panel: Panel,
    n_hidden: int,
    horizon: int,
    level: float | None,
    fit: Callable[[Panel], PanelModel],
    n_threads: int,
) -> dict[str, Array]:
    """The forecasts that have a target, from a model that did not see each series' last
    `n_hidden` periods."""
    series = np.flatnonzero(panel.lengths > n_hidden)
    past = panel.cut(series, panel.lengths[series] - n_hidden)
    model = fit(past)
    asked = Asked.ahead(past, horizon)
    origins = panel.starts[series[asked.series]] + asked.origins
    cells = origins + asked.steps
    columns = model.predict(past, asked, panel.known[cells], level, n_threads)
    columns |= {
        "series": series[asked.series],
        "time": panel.codes[cells],
        "origin": panel.codes[_latest(panel, origins)],
        "target": panel.values[cells],
        "naive": _naive(past, asked, model.seasons[0]),
        "change": _mean_changes(past, model.seasons[0])[asked.series],
        "window": series[asked.series] + n_hidden // horizon * len(panel.lengths),
    }
    return {name: column[~np.isnan(columns["target"])] for name, column in columns.items()}


def scores_of(columns: dict[str, Array]) -> dict[str, Any]:
    """Those of a `Backtest`, from the columns of `run_window`."""
    targets = columns["target"]
    changes = np.where(columns["change"] > 0, columns["change"], np.nan)
    scores: dict[str, Any] = {"coverage": None}
    for prefix, name in ("", "prediction"), ("naive_", "naive"):
        errors = np.abs(targets - columns[name])
        scaled = _mean_by(columns["window"], errors / changes, 0)
        scores[f"{prefix}mae"] = float(errors.mean())
        scores[f"{prefix}mase"] = np.nan if np.isnan(scaled).all() else float(np.nanmean(scaled))
    if "lower" in columns:
        is_within = (columns["lower"] <= targets) & (targets <= columns["upper"])
        scores["coverage"] = float(is_within.mean())
    return scores
