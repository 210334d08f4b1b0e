"""Finds the times that follow the series, and their rows in a table of the future."""

from dataclasses import replace

import numpy as np

from fastml._core.types import Array
from fastml._forecast.long_table import LongTable
from fastml._forecast.moved import WEEK, offsets_from
from fastml._forecast.panel import Panel
from fastml._forecast.spacing import MonthDates, Spacing
from fastml._forecast.times import DAY, Times


def times_after(
    table: LongTable, spacing: Spacing, series: Array, codes: Array, steps: Array
) -> Times:
    """So many steps after some of the table's times, in some of its series."""

    def month_dates(months: Array) -> Array:
        return MonthDates.of(table.times[table.codes], table.series).dates(months, series)

    return spacing.after(table.times[codes], steps, month_dates)


def times_of_cells(table: LongTable, panel: Panel, spacing: Spacing, cells: Array) -> Times:
    """As they were given, or for a cell with no row as they would have been."""
    with_rows = np.flatnonzero(panel.codes >= 0)
    latest = with_rows[np.searchsorted(with_rows, cells, side="right") - 1]
    series = np.searchsorted(panel.starts, cells, side="right") - 1
    made = times_after(table, spacing, series, panel.codes[latest], cells - latest)
    given = table.times.instants[panel.codes[latest]]
    return replace(made, instants=np.where(cells == latest, given, made.instants))


def times_ahead(table: LongTable, panel: Panel, spacing: Spacing, horizon: int) -> Times:
    """The next times of each series in turn."""
    lasts = np.maximum.reduceat(panel.codes, panel.starts[:-1])
    n_added = panel.last_periods - spacing.periods(table.times[lasts])
    series, steps = np.divmod(np.arange(len(lasts) * horizon), horizon)
    return times_after(table, spacing, series, lasts[series], n_added.clip(0)[series] + steps + 1)


def refuse_new_series(future: LongTable, history: LongTable, checksums: Array) -> None:
    """One that the fit saw has been left out of the history on purpose."""
    is_new = history.keys.find(future.keys) < 0
    if is_new.any():
        is_new &= ~np.isin(future.keys.checksums(), checksums)
    if is_new.any():
        raise ValueError(
            f"future has rows for {future.keys.label(int(is_new.argmax()))}, which has no history. "
            "Give it a row in history, or leave it out of future."
        )


def _positions(
    future: LongTable, series: Array, times: Times, horizon: int, spacing: Spacing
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
        offsets = offsets_from(given.clock, times.clock[series * horizon], unit)
        given = replace(given, clock=given.clock - offsets)
    positions = spacing.positions(given)
    if spacing.unit == "open day":  # a shut day has the position of the next open one
        positions[~np.is_busday(given.days, spacing.weekdays)] = -(2**62)
    return positions, np.abs(offsets)


def rows_in_future(future: LongTable, history: LongTable, times: Times, spacing: Spacing) -> Array:
    """The row of `future` for each of the times ahead of the history's series. Of several in one
    period it is the nearest."""
    if future.times.are_dates != times.are_dates:
        raise ValueError("One of future and history has dates, and the other has whole numbers.")
    future.gaps()
    horizon = len(times) // len(history.keys.names)
    series = history.keys.find(future.keys)[future.series]
    positions, distances = _positions(future, series.clip(0), times, horizon, spacing)
    distinct, ranks = np.unique(np.append(positions, spacing.positions(times)), return_inverse=True)
    offered = series * len(distinct) + ranks[: len(series)]
    owners = np.arange(len(times)) // horizon
    wanted = owners * len(distinct) + ranks[len(series) :]
    order = np.lexsort((distances, offered))
    rows = order[np.searchsorted(offered[order], wanted).clip(max=len(order) - 1)]
    if (is_absent := offered[rows] != wanted).any():
        index = int(is_absent.argmax())
        raise ValueError(
            f"future has no row for {history.keys.label(owners[index])} at {times.spell(index)}. "
            "It needs one for each series and each time that is forecast. Those follow the "
            "series' last row in history, even if its target is empty."
        )
    return rows
