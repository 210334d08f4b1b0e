"""Pictures of series with their forecasts."""

from typing import Any

import numpy as np

from fastml._core.atomic import FilePath
from fastml._core.docstrings import documented
from fastml._core.settings import whole_number
from fastml._core.types import Array
from fastml._data.frames import Frame
from fastml._data.quantities import read_numbers
from fastml._data.survey import survey
from fastml._forecast.long_table import ColumnRoles, LongTable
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
                distances[name] = abs(np.nanmean(_numbers(past, name)) - predictions.mean())
    if not distances:
        raise ValueError("history has no column of numbers to draw.")
    return "y" if "y" in distances else min(distances, key=distances.__getitem__)


def _rows_of(table: LongTable, series: int) -> tuple[Array, Array]:
    """In order, with their times."""
    rows = np.flatnonzero(table.series == series)
    rows = rows[np.argsort(table.codes[rows])]
    clock = table.times.clock[table.codes[rows]]
    return rows, clock.astype("datetime64[us]") if table.times.are_dates else clock


@documented
def forecast(
    history: Any,
    forecasts: Any,
    path: FilePath | None = None,
    *,
    target: str | None = None,
    top: int = 6,
    date_format: str | None = None,
) -> Any:
    """Draw the recent past of some series, with their forecasts and any bands.

    Parameters
    ----------
    history : table
        The long table that was forecast.
    forecasts : table
        What `Forecaster.predict` gave, or the `forecasts` of a backtest; or some rows of either.
    target : str
        The column that was forecast. None means "y", or else the column of numbers whose mean is
        nearest to the forecasts'.
    top : int
        How many series to draw, up to 100. Those with the largest forecasts are drawn.
    date_format : str
        As in `Forecaster`.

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
    ahead = LongTable.read(forecasts, ColumnRoles.read(time, "", series, (), None), "forecasts")
    roles = ColumnRoles.read(time, "", series, (), date_format)
    past = LongTable.read(history, roles, "history")
    predictions = _numbers(ahead, "prediction")
    target = target or _guess_target(past, roles, predictions)
    values = _numbers(past, target)
    bounds = [_numbers(ahead, name) for name in ("lower", "upper") if name in frame.labels]
    in_past = past.keys.find(ahead.keys)
    sizes = np.bincount(ahead.series, np.abs(predictions))
    chosen = np.sort(np.argsort(-sizes, kind="stable")[:top])

    figure = new_figure(path, 9, 1 + 1.7 * len(chosen))
    for axes, index in zip(figure.subplots(len(chosen), squeeze=False)[:, 0], chosen, strict=True):
        rows, times = _rows_of(ahead, index)
        earlier, earlier_times = _rows_of(past, in_past[index])
        shown = slice(-max(_PAST * len(rows), _SHORTEST_PAST), None)
        axes.plot(earlier_times[shown], values[earlier[shown]], color=BLUE, label="history")
        axes.plot(times, predictions[rows], ".-", color=ORANGE, markersize=3, label="forecast")
        if len(bounds) == 2:
            ends = bounds[0][rows], bounds[1][rows]
            axes.fill_between(times, *ends, color=ORANGE, alpha=0.25, linewidth=0, label="band")
        axes.set_title(plain_text(", ".join(map(str, ahead.keys.names[index]))), loc="left")
        axes.set_ylabel(plain_text(target))
    figure.legend(*axes.get_legend_handles_labels(), loc="outside upper right", ncols=3)
    return finish(figure, path)
