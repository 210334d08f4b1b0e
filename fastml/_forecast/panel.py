"""Lays the series of a long table end to end, with a cell for each period."""

from dataclasses import dataclass, replace

import numpy as np

from fastml._core.types import Array
from fastml._core.warn import warn
from fastml._data.quantities import read_numbers
from fastml._forecast.long_table import Layout, LongTable
from fastml._forecast.spacing import Spacing, days_of_month
from fastml._forecast.times import Times
from fastml._model.subsets import indices_in_runs

_LARGEST = 1e100
_FEWEST_ROWS = 0.2  # as a share of a series' periods
_MOST_EMPTY = 20  # cells for each row, beyond the first million


@dataclass(frozen=True)
class Panel:
    """Each series runs from its first target to its last row."""

    values: Array  # with NaN for missing targets and periods
    known: Array  # cells x the known columns
    codes: Array  # each cell's index in the table's times, or -1 if it has no row
    starts: Array  # of each series, then the end
    first_periods: Array

    @property
    def lengths(self) -> Array:
        """Of the series."""
        return np.diff(self.starts)

    def cut(self, series: Array, lengths: Array) -> "Panel":
        """The first so many cells of some series."""
        cells = indices_in_runs(self.starts[series], lengths)
        by_cell = {name: getattr(self, name)[cells] for name in ("values", "known", "codes")}
        starts = np.append(0, np.cumsum(lengths))
        return replace(self, **by_cell, starts=starts, first_periods=self.first_periods[series])


def read_targets(table: LongTable, layout: Layout) -> Array:
    """Each row's, with NaN for the missing ones."""
    column = table.select((layout.target,)).column(0)
    targets = read_numbers(column).astype(np.float64, copy=False)
    if (is_huge := np.abs(targets) > _LARGEST).any():
        row = int(is_huge.argmax())
        raise ValueError(
            f"{column.label} is {targets[row]} for {table.describe(row)}, and must be at most "
            f"{_LARGEST:g} in size. Correct it, or make it missing."
        )
    return targets


def lay_out(table: LongTable, targets: Array, known: Array, spacing: Spacing) -> Panel:
    """Of two rows in one period, as when summer time ends, the later one is kept."""
    n_series = len(table.keys.names)
    periods = spacing.periods(table.times)[table.codes]
    never = np.iinfo(np.int64).max
    firsts = np.full(n_series, never)
    np.minimum.at(firsts, table.series, np.where(np.isnan(targets), never, periods))
    if (firsts == never).any():
        raise ValueError(
            f"In {table.argument}, {table.keys.label(int(firsts.argmax()))} has no target at any "
            "time. Leave it out."
        )
    lasts = firsts.copy()
    np.maximum.at(lasts, table.series, periods)
    lengths = lasts - firsts + 1
    if lengths.sum(dtype=float) > _MOST_EMPTY * len(targets) + 10**6:
        longest = int(lengths.argmax())
        first = table.times.spell(table.codes[table.series == longest].min())
        raise ValueError(
            f"Nearly all the periods of {spacing} have no row: {table.keys.label(longest)} spans "
            f"{lengths[longest]:,} of them, from {first}. Look for a mistyped time."
        )
    starts = np.append(0, np.cumsum(lengths))
    n_cells = starts[-1]

    cells = periods
    cells -= firsts[table.series]
    is_early = cells < 0
    cells += starts[table.series]
    cells[is_early] = n_cells  # a spare one, for the rows that are left out
    codes = np.full(n_cells + 1, -1, table.codes.dtype)
    np.maximum.at(codes, cells, table.codes)
    cells[codes[cells] != table.codes] = n_cells
    values = np.full(n_cells + 1, np.nan)
    values[cells] = targets
    known_by_cell = np.full((n_cells + 1, known.shape[1]), np.nan)
    known_by_cell[cells] = known
    return Panel(values[:-1], known_by_cell[:-1], codes[:-1], starts, firsts)


def warn_of_absent_periods(table: LongTable, panel: Panel, season: int) -> None:
    """Of a series with few rows, or with none at some part of the season, such as the night."""
    has_row = panel.codes >= 0
    counts = np.add.reduceat(has_row, panel.starts[:-1], dtype=np.int64)
    is_doubtful = (counts >= 5) & (counts < _FEWEST_ROWS * panel.lengths)
    for series in np.flatnonzero((panel.lengths >= 4 * season) & (counts < 0.9 * panel.lengths)):
        times = np.flatnonzero(has_row[panel.starts[series] : panel.starts[series + 1]])
        is_doubtful[series] |= not np.bincount(times % season, minlength=season).all()
    if is_doubtful.any():
        first = int(is_doubtful.argmax())
        warn(
            f"{is_doubtful.sum():,} series skip some periods regularly: {table.keys.label(first)} "
            f"has a row in only {counts[first] / panel.lengths[first]:.0%} of its periods. Those "
            "count as unknown, so the forecasts are at full size for every period. Add rows of 0 "
            "where nothing happened, or fit series of another spacing apart."
        )


def times_ahead(table: LongTable, spacing: Spacing, horizon: int) -> Times:
    """The next times of each series in turn."""
    n_series = len(table.keys.names)
    lasts = np.zeros(n_series, table.codes.dtype)
    np.maximum.at(lasts, table.series, table.codes)
    days = np.zeros(n_series, np.int64)
    if spacing.unit == "month":
        np.maximum.at(days, table.series, days_of_month(table.times)[table.codes])
    steps = np.tile(np.arange(1, horizon + 1), n_series)
    last = table.times[np.repeat(lasts, horizon)]
    return spacing.after(last, steps, table.times, np.repeat(days, horizon))


def rows_in_future(future: LongTable, history: LongTable, times: Times, spacing: Spacing) -> Array:
    """The row of `future` for each of the times ahead of the history's series."""
    if future.times.are_dates != times.are_dates:
        raise ValueError("One of future and history has dates, and the other has whole numbers.")
    future.gaps()
    given = future.times
    if times.zone and given.are_dates:
        given = times.at_instants(given.instants) if given.zone else times.at_clock(given.clock)
    both = np.append(spacing.positions(given), spacing.positions(times))
    distinct, ranks = np.unique(both, return_inverse=True)
    series = history.keys.find(future.keys)[future.series]
    offered = series * len(distinct) + ranks[: len(given)][future.codes]
    if spacing.unit == "open day":  # a shut day has the position of the next open one
        offered[~np.is_busday(given.days, spacing.weekdays)[future.codes]] = -1
    owners = np.arange(len(times)) // (len(times) // len(history.keys.names))
    wanted = owners * len(distinct) + ranks[len(given) :]
    order = np.argsort(offered, kind="stable")
    rows = order[np.searchsorted(offered[order], wanted).clip(max=len(order) - 1)]
    if (is_absent := offered[rows] != wanted).any():
        index = int(is_absent.argmax())
        raise ValueError(
            f"future has no row for {history.keys.label(owners[index])} at {times.spell(index)}. "
            "It needs one for each series and each time that is forecast."
        )
    return rows
