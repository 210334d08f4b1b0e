"""Finds the times of the cells of a panel, and those that follow its series."""

from dataclasses import replace

import numpy as np

from fastml._core.types import Array
from fastml._forecast.long_table import LongTable
from fastml._forecast.panel import Panel
from fastml._forecast.spacing import MonthDates, Spacing
from fastml._forecast.times import Times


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
