"""Reads a table of the future: the known columns at the times to forecast, and any new series."""

from dataclasses import replace
from typing import Any

import numpy as np

from fastml._core.phrases import ARGUMENT
from fastml._core.types import Array
from fastml._forecast.history import History, read_known
from fastml._forecast.keys import Keys
from fastml._forecast.logs import by_period, known_by_period
from fastml._forecast.long_table import LongTable
from fastml._forecast.moved import WEEK, offsets_from
from fastml._forecast.new_series import NewSeries
from fastml._forecast.spacing import Spacing
from fastml._forecast.times import DAY, Times
from fastml._forecast.wanted import refuse_too_many

_SHUT = -(2**62)  # the position of a day that is not open


def _positions(
    future: LongTable, series: Array, times: Times, spacing: Spacing
) -> tuple[Array, Array]:
    """Of the rows of `future`, and how far each had been moved from there."""
    given = future.times
    if times.zone and given.are_dates:
        given = times.at_instants(given.instants) if given.zone else times.at_clock(given.clock)
    given = given[future.codes]
    offsets = np.zeros(len(series), np.int64)
    is_days = spacing.unit == "clock" and not spacing.size % DAY
    if is_days or spacing.unit in ("open day", "month"):
        unit = WEEK if is_days and not spacing.size % WEEK else DAY
        offsets = offsets_from(given.clock, times.clock[series, 0], unit)
        given = replace(given, clock=given.clock - offsets)
    positions = spacing.positions(given)
    if spacing.unit == "open day":  # a shut day has the position of the next open one
        positions[~np.is_busday(given.days, spacing.weekdays)] = _SHUT
    return positions, np.abs(offsets)


def _rows_at(
    future: LongTable, series: Array, times: Times, spacing: Spacing
) -> tuple[Array, Array]:
    """Series x steps: the row of `future` for each of those times, or -1; and whether the series
    has had a row by then. Of several in one period it is the nearest."""
    positions, distances = _positions(future, series.clip(0), times, spacing)
    ahead = spacing.positions(times)
    distinct, ranks = np.unique(np.append(positions, ahead), return_inverse=True)
    offered = series * len(distinct) + ranks[: len(series)]
    wanted = np.arange(len(ahead))[:, None] * len(distinct) + ranks[len(series) :].reshape(
        ahead.shape
    )
    order = np.lexsort((distances, offered))
    rows = order[np.searchsorted(offered[order], wanted).clip(max=len(order) - 1)]
    is_kept = (series >= 0) & (positions != _SHUT)
    firsts = np.full(len(ahead), -_SHUT)
    np.minimum.at(firsts, series[is_kept], positions[is_kept])
    return np.where(offered[rows] == wanted, rows, -1), ahead + spacing.size > firsts[:, None]


def _refuse_two_plans(future: LongTable, known: Array) -> None:
    """Two rows for one series and time, whose known columns differ."""
    order = np.lexsort((future.codes, future.series))
    is_repeat = (np.diff(future.series[order]) == 0) & (np.diff(future.codes[order]) == 0)
    earlier, later = order[:-1][is_repeat], order[1:][is_repeat]
    are_same = np.isclose(known[earlier], known[later], rtol=0, atol=0, equal_nan=True)
    if not are_same.all():
        row = later[are_same.all(axis=1).argmin()]
        raise ValueError(f"future has two rows for {future.describe(row)}. Keep only one of them.")


def _read(given: Any, history: History, times: Times) -> tuple[LongTable, Array]:
    """With its known columns."""
    reading = history.reading
    spelling = history.table.times.spelling or reading.spelling
    future = LongTable.read(given, reading.roles, "future", spelling)
    if future.times.are_dates != times.are_dates:
        raise ValueError("One of future and history has dates, and the other has whole numbers.")
    known = read_known(future, reading.known)
    if not reading.is_log:
        future.gaps()
        return future, known
    if reading.roles.target not in future.frame.labels:  # with it, the rows are those of a log
        _refuse_two_plans(future, known)
    if times.zone and future.times.zone:
        future = replace(future, times=times.at_instants(future.times.instants))
    periods, rows = by_period(future, reading.spacing)
    return periods, known_by_period(future, rows, known, reading.known, reading.spacing)


def read_future(
    given: Any, history: History, times: Times, checksums: Array | None
) -> tuple[Times, Array, NewSeries | None]:
    """`times` is series x steps, and comes back with those of the new series after them. The known
    columns are of the others. A series that the fit saw has been left out on purpose."""
    reading, keys = history.reading, history.table.keys
    n_old, horizon = times.clock.shape
    if given is None and reading.roles.known:
        raise ValueError(
            f"The model reads the known column {reading.roles.known[0]!r}, so it needs "
            f"{ARGUMENT.future}, a table of the known columns for each series and each time that "
            "is forecast."
        )
    if given is None or (checksums is None and not reading.roles.known):
        return times, np.empty((n_old, horizon, 0)), None
    future, known = _read(given, history, times)
    indices = keys.find(future.keys)
    is_new = (indices < 0) & (checksums is not None)
    if checksums is not None and is_new.any():
        is_new &= ~np.isin(future.keys.checksums(), checksums)
    names = [future.keys.names[index] for index in np.flatnonzero(is_new)]
    indices[is_new] = n_old + np.arange(len(names))
    refuse_too_many(n_old + len(names), horizon)
    latest = history.panel.last_periods.argmax()
    times = times[np.append(np.arange(n_old), np.full(len(names), latest))]
    rows, is_begun = _rows_at(future, indices[future.series], times, reading.spacing)
    is_begun[:n_old] = True
    if reading.roles.known and (is_absent := (rows < 0) & is_begun).any():
        series, step = np.argwhere(is_absent)[0]
        label = Keys(keys.names + names, keys.rows).label(series)
        raise ValueError(
            f"future has no row for {label} at {times[series].spell(step)}. It needs one for each "
            "series and each time that is forecast. Those follow the series' last row in history, "
            "even if its target is empty."
        )
    known = np.where(rows[..., None] < 0, np.nan, known[rows])
    new = NewSeries(names, known[n_old:], is_begun[n_old:]) if names else None
    return times, known[:n_old], new
