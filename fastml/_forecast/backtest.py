"""Scores forecasts that were made before the last stretches of a table."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastml._core.types import Array
from fastml._core.warn import warn
from fastml._forecast.blocks import Questions, forecast
from fastml._forecast.features import Asked
from fastml._forecast.history import History
from fastml._forecast.nodes import Nodes
from fastml._forecast.panel import Panel
from fastml._forecast.reconciling import forecast_levels
from fastml._forecast.results import as_table
from fastml._forecast.wanted import Forecasts, Wanted, refuse_too_many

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
    served : dict
        For each quantile that was asked for, the share of the targets that were no higher.
    n_summed : int
        The number of steps in the targets of `coverage` and `served`: 1, or for sums the horizon.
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
    served: dict[float, float]
    n_summed: int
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
        if self.n_summed > 1:
            lines.append(
                f"The errors are of sums, and any shares of those of {self.n_summed} steps."
            )
        if self.coverage is not None and self.level:
            lines.append(f"The coverage of the {100 * self.level:g}% bands is {self.coverage:.1%}.")
        for chance, share in self.served.items():
            lines.append(f"The {chance:g} quantile is enough for {share:.1%} of the targets.")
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


def _forecast_window(
    nodes: Nodes,
    first_hidden: int,
    horizon: int,
    wanted: Wanted,
    fit: Callable[[Panel], Any],
    n_threads: int,
) -> tuple[Array, Forecasts]:
    """Nodes and their forecasts, from a model that saw no series from that period on."""
    panel = nodes.history.panel
    n_seen = np.minimum(first_hidden - panel.first_periods, panel.lengths)
    series = np.flatnonzero(n_seen > 0)
    past = panel.cut(series, n_seen[series])
    steps = np.tile(np.arange(1, horizon + 1), (len(series), 1))
    cells = (panel.starts[series] + past.lengths - 1)[:, None] + steps
    known = panel.known[np.minimum(cells, panel.starts[series + 1, None] - 1)]
    questions = Questions.from_ends(past, steps, known)
    if nodes.sums:
        return forecast_levels(fit(past), past, nodes.paths[series], questions, wanted, n_threads)
    return series, forecast(fit(past), past, questions, wanted, n_threads)


def _score_window(
    nodes: Nodes,
    first_hidden: int,
    numbers: Array,
    forecasts: Forecasts,
    wanted: Wanted,
    seasons: list[int],
) -> dict[str, Array]:
    """The forecasts that have a target. The first of the seasons is that of the MASE."""
    panel, series = nodes.panel, nodes.order[numbers]
    horizon = forecasts.means.shape[1]
    past = panel.cut(series, np.minimum(first_hidden - panel.first_periods, panel.lengths)[series])
    asked = Asked.ahead(past, horizon)
    cells = panel.starts[series[asked.series]] + asked.origins + asked.steps
    is_within = cells < panel.starts[series[asked.series] + 1]

    def centres(values: Array) -> Array:
        return wanted.centres(values.reshape(-1, horizon)).ravel()

    columns = wanted.columns(forecasts) | {
        "series": numbers[asked.series],
        "time": cells,
        "origin": cells - asked.steps,
        "target": centres(np.where(is_within, panel.values.take(cells, mode="clip"), np.nan)),
        "naive": np.column_stack([centres(_naive(past, asked, season)) for season in seasons]),
        "change": centres(_mean_changes(past, seasons[0])[asked.series]),
        "window": np.full(len(cells), first_hidden),
    }
    return {name: column[~np.isnan(columns["target"])] for name, column in columns.items()}


def _errors(columns: dict[str, Array], forecasts: Array) -> tuple[float, float]:
    """The MASE and the MAE."""
    errors = np.abs(columns["target"] - forecasts)
    changes = np.where(columns["change"] > 0, columns["change"], np.nan)
    is_new = np.diff([columns["series"], columns["window"]], prepend=0).any(axis=0)
    scaled = _mean_by(np.cumsum(is_new), errors / changes, 0)
    return np.nan if np.isnan(scaled).all() else float(np.nanmean(scaled)), float(errors.mean())


def _scores_of(columns: dict[str, Array], seasons: list[int]) -> dict[str, Any]:
    """Those of a `Backtest`, from the columns of the windows in the order of series and time."""
    naive = [_errors(columns, forecasts) for forecasts in columns["naive"].T]
    best = min(range(len(seasons)), key=lambda index: np.nan_to_num(naive[index]).tolist())
    scores: dict[str, Any] = {"naive_season": seasons[best]}
    scores["mase"], scores["mae"] = _errors(columns, columns["prediction"])
    scores["naive_mase"], scores["naive_mae"] = naive[best]
    return scores


def _shares_held(columns: dict[str, Array], wanted: Wanted) -> dict[str, Any]:
    """By the band and the quantiles. Of sums, only the longest count, as for a lead time."""
    steps = columns["time"] - columns["origin"]
    is_counted = steps >= wanted.cumulative * steps.max()
    own = {name: columns[name][is_counted] for name in ["target", *wanted.names]}
    targets, coverage = own["target"], None
    if wanted.level:
        coverage = float(np.mean((own["lower"] <= targets) & (targets <= own["upper"])))
    served = {chance: float(np.mean(targets <= own[str(chance)])) for chance in wanted.quantiles}
    return {"coverage": coverage, "served": served, "n_summed": int(steps[is_counted].min())}


def last_windows(panel: Panel, horizon: int, n_windows: int) -> list[int]:
    """The first period of each."""
    return (last_period(panel) + 1 - horizon * np.arange(n_windows, 0, -1)).tolist()


def unseen_windows(panel: Panel, horizon: int, n_windows: int, last_seen: int | None) -> list[int]:
    """Likewise, of those that follow the fit of a model. The last may be cut short."""
    if last_seen is None:
        return last_windows(panel, horizon, n_windows)
    if firsts := range(last_seen + 1, last_period(panel) + 1, horizon)[-n_windows:]:
        return [first for first in firsts if first > panel.first_periods.min() + 1] or [firsts[-1]]
    warn(
        "The table has no target after those of the model's fit, so the model has seen the times "
        "that it is scored on. Give newer rows, or run a backtest that fits again."
    )
    return last_windows(panel, horizon, 1)


def run_backtest(
    history: History,
    firsts: list[int],
    horizon: int,
    wanted: Wanted,
    fit: Callable[[Panel], Any],
    n_threads: int,
) -> Backtest:
    """On the windows that start in those periods. `fit` gives the model for what came before."""
    panel, nodes = history.panel, Nodes.of(history)
    refuse_too_many(len(nodes.names), len(firsts) * horizon)
    n_before = int(np.minimum(firsts[0] - panel.first_periods, panel.lengths).max())
    if n_before < 2:
        raise TooShortError(
            f"A backtest of {len(firsts)} window(s) of {horizon} steps needs a series of at least "
            f"{last_period(panel) - firsts[0] + 3} periods, and the longest has "
            f"{panel.lengths.max()}."
        )
    seasons = [*history.reading.seasons_within(n_before - 1), 1]
    windows = []
    for first in firsts:
        numbers, forecasts = _forecast_window(nodes, first, horizon, wanted, fit, n_threads)
        windows.append(_score_window(nodes, first, numbers, forecasts, wanted, seasons))
    order = np.argsort(np.concatenate([each["series"] for each in windows]), kind="stable")
    if not len(order):
        raise TooShortError("The windows of the backtest hold no target to score.")
    found = {name: np.concatenate([each[name] for each in windows])[order] for name in windows[0]}
    columns: dict[str, Any] = {history.time_label: nodes.times_of(found["time"])}
    columns |= {name: found[name] for name in wanted.names}
    columns |= {"origin": nodes.times_of(found["origin"]), history.target_label: found["target"]}
    return Backtest(
        forecasts=as_table(history, nodes.names, found["series"], columns),
        level=wanted.level,
        **_shares_held(found, wanted),
        n_windows=len(firsts),
        **_scores_of(found, seasons),
    )
