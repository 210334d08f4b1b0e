"""Makes the table of what follows a history, and that of how its own rows were forecast."""

from typing import Any

import numpy as np

from fastml._core.types import Array
from fastml._core.warn import warn
from fastml._forecast.ahead import times_ahead
from fastml._forecast.blocks import Questions, forecast, without_known
from fastml._forecast.explanation import as_columns, main_season
from fastml._forecast.file import Fitted
from fastml._forecast.future import read_future
from fastml._forecast.hierarchy import Hierarchy
from fastml._forecast.history import History
from fastml._forecast.long_table import refuse_taken
from fastml._forecast.new_series import forecast_new
from fastml._forecast.nodes import Nodes
from fastml._forecast.panel import Panel
from fastml._forecast.reconciling import add_new_series, forecast_levels
from fastml._forecast.results import as_table
from fastml._forecast.wanted import Forecasts, Wanted, refuse_too_many
from fastml._trees.subsets import indices_in_runs

_FEW_SEASONS, _FEW_PERIODS = 8, 16


def _warn_of_lost_history(fitted: Fitted, history: History) -> None:
    """A file of the latest rows alone is an easy slip in a weekly routine."""
    panel, seasons = history.panel, fitted.model.seasons
    if fitted.last_period is None or fitted.checksums is None:
        return
    is_later = panel.first_periods.min() > fitted.last_period
    is_short = panel.lengths.max() < max(_FEW_SEASONS * seasons[0], _FEW_PERIODS)
    if is_later and is_short and np.isin(history.table.keys.checksums(), fitted.checksums).any():
        warn(
            f"history has only {panel.lengths.max()} period(s), all after {fitted.last_time}, when "
            "the table of the fit ended. The model holds no history, so give the earlier rows too."
        )


def forecast_table(
    fitted: Fitted, history: History, future: Any, wanted: Wanted, n_threads: int
) -> Any:
    """For the steps after each series."""
    table, panel, spacing = history.table, history.panel, history.reading.spacing
    model: Any = fitted.model
    n_old, horizon = len(panel.lengths), fitted.horizon
    refuse_too_many(n_old, horizon)
    _warn_of_lost_history(fitted, history)
    times = times_ahead(table, panel, spacing, horizon).reshape(n_old, horizon)
    steps = spacing.periods(times) - panel.last_periods[:, None]
    times, known, new = read_future(future, history, times, fitted.checksums)
    questions = Questions.from_ends(panel, steps.clip(1), known)  # summer time may repeat an hour
    names = table.keys.names + (new.names if new else [])
    if history.reading.has_hierarchy:
        hierarchy = Hierarchy.of(names)
        names, paths = hierarchy.names, hierarchy.paths
        refuse_too_many(len(names), horizon)
        nodes, old = forecast_levels(model, panel, paths[:n_old], questions, wanted, n_threads)
        times = times[np.full(len(names), panel.lengths.argmax())]
    else:
        paths = np.arange(len(names))[:, None]
        nodes, old = paths[:n_old, 0], forecast(model, panel, questions, wanted, n_threads)
    forecasts = old
    if new:
        forecasts = old.with_series(len(names))
        forecasts[nodes] = old
        added = forecast_new(model, history, questions, new, wanted, n_threads)
        add_new_series(forecasts, added, paths[n_old:], wanted)
        forecasts[paths[n_old:, -1]] = added

    columns: dict[str, Any] = {history.time_label: times.reshape(-1)} | wanted.columns(forecasts)
    if wanted.has_parts:
        parts = as_columns(forecasts.parts, forecasts.means, history.reading.roles.known)
        refuse_taken([*history.reading.roles.series, history.time_label], parts)
        columns |= parts
    return as_table(history, names, np.repeat(np.arange(len(names)), horizon), columns)


def _later_cells(panel: Panel, last: int | None) -> Array:
    """Those of the `last` periods of each series, but for its first cell."""
    counts = np.minimum(panel.lengths - 1, last or len(panel.values))
    return indices_in_runs(panel.starts[1:] - counts, counts)


def _one_step_ahead(
    model: Any, history: History, nodes: Nodes, wanted: Wanted, last: int | None, n_threads: int
) -> Forecasts:
    """For the later cells of the series, and then for those of any sums."""
    panel = history.panel
    cells = _later_cells(panel, last)
    questions = Questions.for_cells(panel, cells)
    below = forecast(model, panel, questions, wanted, n_threads)
    if not nodes.sums:
        return below
    plain, added = without_known(model, panel, questions, below.means, n_threads)
    lifts = np.bincount(cells, added[:, 0], len(panel.values))
    upper = nodes.sums.estimated(plain, main_season(model.seasons, panel))
    upper_cells = _later_cells(upper, last)
    asked = Questions.for_cells(upper, upper_cells)
    above = forecast(model.without_known(), upper, asked, wanted, n_threads)
    floors = nodes.sums.floors[asked.series]
    means = np.maximum(above.means + nodes.sums.of_cells(lifts)[upper_cells, None], floors[:, None])
    both = below.with_series(len(cells) + len(upper_cells))
    both[: len(cells)] = below
    both[len(cells) :] = above.moved_to(means, floors, wanted)
    return both


def fitted_table(
    fitted: Fitted, history: History, wanted: Wanted, last: int | None, n_threads: int
) -> Any:
    """A series' first row has nothing to be forecast from."""
    labels = *history.reading.roles.series, history.time_label, history.target_label
    refuse_taken(labels, ["outlier"])
    nodes = Nodes.of(history)
    panel = nodes.panel
    later = _later_cells(panel, last)
    refuse_too_many(len(later), 1)
    found = wanted.columns(_one_step_ahead(fitted.model, history, nodes, wanted, last, n_threads))
    counts = np.minimum(panel.lengths, last or len(panel.values))[nodes.order]
    cells = indices_in_runs(panel.starts[1:][nodes.order] - counts, counts)
    if history.reading.absent != "zero":
        cells = cells[panel.codes[cells] >= 0]
    columns: dict[str, Any] = {history.time_label: nodes.times_of(cells)}
    for name, values in found.items():
        by_cell = np.full(len(panel.values), np.nan)
        by_cell[later] = values
        columns[name] = by_cell[cells]
    targets = columns[history.target_label] = panel.values[cells]
    columns["outlier"] = (targets < columns["lower"]) | (targets > columns["upper"])
    return as_table(history, nodes.names, nodes.numbers_of(cells), columns)
