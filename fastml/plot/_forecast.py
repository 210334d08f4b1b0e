"""Pictures of series with their forecasts."""

from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np

from fastml._core.atomic import FilePath
from fastml._core.docstrings import documented
from fastml._core.settings import whole_number
from fastml._core.types import Array
from fastml._data.frames import Frame
from fastml._data.quantities import read_numbers
from fastml._data.schema import Schema
from fastml._data.survey import survey
from fastml._forecast.ahead import times_of_cells
from fastml._forecast.explanation import PARTS, REST
from fastml._forecast.history import History, Reading
from fastml._forecast.keys import Keys, loose_name
from fastml._forecast.logs import read_every
from fastml._forecast.long_table import ColumnRoles, LongTable
from fastml._forecast.moved import evenly_spaced
from fastml._forecast.spacing import Spacing, check_spacing, find_spacing
from fastml.plot._figures import BLUE, ORANGE, finish, new_figure, plain_text

_PAST = 5  # times the length of the forecast
_SHORTEST_PAST = 60


def _numbers(table: LongTable, name: str) -> Array:
    return read_numbers(table.select((name,)).column(0)).astype(np.float64)


def _guess_target(past: LongTable, roles: ColumnRoles, predictions: Array) -> str:
    """The column of numbers whose mean is nearest to the predictions'."""
    distances = {}
    for index, name in enumerate(past.frame.labels):
        if name not in (roles.time, *roles.series):
            found = survey(past.frame.column(index))
            if found.style and not found.is_blank:
                distances[name] = abs(np.nanmean(_numbers(past, name)) - np.nanmean(predictions))
    if not distances:
        raise ValueError("history has no column of numbers to draw.")
    return "y" if "y" in distances else min(distances, key=distances.__getitem__)


def _period_of_log(past: LongTable, ahead: LongTable) -> Spacing | None:
    """That of the forecasts, if the history's rows are not one a period."""
    try:
        spacing = find_spacing(ahead.times, ahead.gaps(), False)
    except ValueError:  # as for one step
        return None
    try:
        check_spacing(spacing, past.times, evenly_spaced(past)[1], True)
    except ValueError:
        return spacing
    return None


@dataclass(frozen=True)
class _Past:
    """The values of a history, by row or, for a log, by period."""

    keys: Keys
    series: Array
    clock: Array
    values: Array

    @classmethod
    def read(cls, past: LongTable, roles: ColumnRoles, period: Spacing | None) -> "_Past":
        if period is None:
            return cls(
                past.keys, past.series, past.times.clock[past.codes], _numbers(past, roles.target)
            )
        reading = Reading(roles, period, "", "zero", Schema(0, None, {}), [1], is_log=True)
        log = History.like(past.frame, reading)
        panel = log.panel
        times = times_of_cells(log.table, panel, period, np.arange(len(panel.values)))
        return cls(
            log.table.keys, panel.by_cell(np.arange(len(panel.lengths))), times.clock, panel.values
        )

    def of(self, name: tuple[Any, ...]) -> tuple[Array, Array]:
        """The times and values of a series. Where its name has empty parts, they are sums."""
        depth = sum(part != "" for part in name)
        members = self.keys.find(Keys([name], self.keys.rows))
        if depth < len(name):
            members = np.flatnonzero(
                [loose_name(own[:depth]) == loose_name(name[:depth]) for own in self.keys.names]
            )
        is_own = np.isin(self.series, members)
        clock, places = np.unique(self.clock[is_own], return_inverse=True)
        return clock, np.bincount(places, self.values[is_own])


def _draw_parts(axes: Any, times: Array, parts: dict[str, Array], predictions: Array) -> None:
    """As bars that rise and fall from the level."""
    level = parts["level"]
    width = 0.8 * np.diff(times).min() if len(times) > 1 else 0.8
    tops, bottoms = level.copy(), level.copy()
    for number, (name, values) in enumerate(list(parts.items())[1:]):
        colour = "0.7" if name == "other" else f"C{2 + number % 8}"
        starts = np.where(values > 0, tops, bottoms)
        axes.bar(times, values, width, starts, color=colour, label=plain_text(name))
        tops += values.clip(min=0)
        bottoms += values.clip(max=0)
    axes.plot(times, level, "--", color="0.3", linewidth=1, label="level")
    axes.plot(times, predictions, ".-", color=ORANGE, markersize=3)
    axes.use_sticky_edges = False


def _draw_forecasts(axes: Any, times: Array, columns: dict[str, Array], target: str) -> None:
    axes.plot(times, columns["prediction"], ".-", color=ORANGE, markersize=3, label="forecast")
    if "lower" in columns and "upper" in columns:
        ends = columns["lower"], columns["upper"]
        axes.fill_between(times, *ends, color=ORANGE, alpha=0.25, linewidth=0, label="band")
    if "outlier" in columns and target in columns:
        is_outlier = columns["outlier"] > 0
        axes.plot(times[is_outlier], columns[target][is_outlier], "o", color="C3", label="outlier")


def _shorten_dates(axes: Any) -> None:
    from matplotlib.dates import ConciseDateFormatter

    axes.xaxis.set_major_formatter(ConciseDateFormatter(axes.xaxis.get_major_locator()))


@documented
def forecast(
    history: Any,
    forecasts: Any,
    path: FilePath | None = None,
    *,
    target: str | None = None,
    top: int = 6,
    date_format: str | None = None,
    every: str | int | None = None,
) -> Any:
    """Draw the recent past of some series, with their forecasts and any bands.

    Parameters
    ----------
    history : table
        The long table that was forecast.
    forecasts : table
        What a `Forecaster` gave, or the `forecasts` of a backtest; or some rows of those. The parts
        from `explain` are drawn beside each series, and the outliers from `fitted` are marked.
    target : str
        The column that was forecast. None means "y", or else the column of numbers whose mean is
        nearest to the forecasts'.
    top : int
        How many series to draw, up to 100. Those with the largest forecasts are drawn.
    date_format : str
        As in `Forecaster`.
    every : str or int
        As in `Forecaster`. None sums a log by the step of the forecasts, if they have several.

    Returns
    -------
    matplotlib.figure.Figure
        The picture.

    Examples
    --------
    >>> import fastml
    >>> history = {"ds": range(40), "y": [3, 5, 9, 4] * 10}
    >>> forecasts = fastml.Forecaster(8, season=4).fit(history).predict(history, level=0.8)
    >>> figure = fastml.plot.forecast(history, forecasts, "forecast.png")
    """
    top = whole_number("top", top, 1, 100)
    frame = Frame.of(forecasts)
    if frame is None or "prediction" not in frame.labels[1:]:
        raise ValueError("forecasts must be a table that Forecaster.predict gave.")
    *series, time = frame.labels[: frame.labels.index("prediction")]
    ahead = LongTable.read(
        forecasts, ColumnRoles.read(time, "", series, (), None), "forecasts", has_sums=True
    )
    roles = ColumnRoles.read(time, "", series, (), date_format)
    table = LongTable.read(history, roles, "history")
    labels = [name for name in frame.labels[len(series) + 1 :] if name != "origin"]
    columns = {name: _numbers(ahead, name) for name in labels}
    sizes = np.bincount(ahead.series, np.nan_to_num(np.abs(columns["prediction"])))
    target = target or _guess_target(table, roles, columns["prediction"])
    period = read_every(every) or _period_of_log(table, ahead)
    past = _Past.read(table, replace(roles, target=target), period)
    parts = labels[labels.index("level") :] if {*PARTS, REST} <= set(labels) else []
    chosen = np.sort(np.argsort(-sizes, kind="stable")[:top])
    kind = "datetime64[us]" if ahead.times.are_dates else "int64"

    figure = new_figure(path, 12 if parts else 9, 1 + 1.7 * len(chosen))
    grid = figure.subplots(len(chosen), 1 + bool(parts), squeeze=False)
    for (axes, *beside), index in zip(grid, chosen, strict=True):
        rows = np.flatnonzero(ahead.series == index)
        rows = rows[np.argsort(ahead.codes[rows])]
        times = ahead.times.clock[ahead.codes[rows]].astype(kind)
        own = {name: values[rows] for name, values in columns.items()}
        name = ahead.keys.names[index]
        clock, values = past.of(name)
        shown = slice(-max(_PAST * len(rows), _SHORTEST_PAST), None)
        axes.plot(clock[shown].astype(kind), values[shown], color=BLUE, label="history")
        _draw_forecasts(axes, times, own, target)
        title = ", ".join(filter(None, name)) or "Total" * bool(series)
        axes.set_title(plain_text(title), loc="left")
        axes.set_ylabel(plain_text(target))
        if parts:
            _draw_parts(beside[0], times, {part: own[part] for part in parts}, own["prediction"])
    for axes in figure.axes if ahead.times.are_dates else ():
        _shorten_dates(axes)
    entries = [zip(*axes.get_legend_handles_labels(), strict=True) for axes in grid[0]]
    handles, names = zip(*chain(*entries), strict=True)
    figure.legend(handles, names, loc="outside upper right", ncols=min(len(names), 10))
    return finish(figure, path)
