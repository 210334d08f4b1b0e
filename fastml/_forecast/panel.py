"""Lays the series of a long table end to end, with a cell for each period."""

from dataclasses import dataclass, replace

import numpy as np

from fastml._core.types import Array
from fastml._data.quantities import read_numbers
from fastml._forecast.long_table import ColumnRoles, LongTable
from fastml._forecast.spacing import Spacing
from fastml._forecast.times import DAY
from fastml._trees.subsets import indices_in_runs
from fastml.kernels.forecast.layout import LongRows, write_cells, write_spans

_LARGEST = 1e100
MAX_CELLS = 200_000_000  # once the zeros are filled in
_MOST_EMPTY = 20  # cells for each row, beyond the first million


@dataclass(frozen=True)
class Panel:
    """Each series runs from its first target to its last row."""

    values: Array  # with NaN for missing targets and periods
    known: Array  # cells x the known columns
    codes: Array  # each cell's index in the table's times, or -1 if it has no row
    starts: Array  # of each series, then the end
    first_periods: Array

    @classmethod
    def of_values(cls, values: Array, lengths: Array) -> "Panel":
        """Series end to end, with no times. Each starts with a value."""
        known = np.empty((len(values), 0))
        codes = np.zeros(len(values), np.int8)
        starts = np.append(0, np.cumsum(lengths))
        return cls(values, known, codes, starts, np.zeros(len(lengths), np.int64))

    @property
    def lengths(self) -> Array:
        """Of the series."""
        return np.diff(self.starts)

    @property
    def last_periods(self) -> Array:
        """Of the series."""
        return self.first_periods + self.lengths - 1

    @property
    def floors(self) -> Array:
        """Below which each series is not forecast: 0, unless it has been there."""
        return np.where(self.totals(self.values < 0) > 0, -np.inf, 0)

    def by_cell(self, by_series: Array) -> Array:
        """Each series' entry, for each of its cells."""
        return np.repeat(by_series, self.lengths)

    def totals(self, by_cell: Array) -> Array:
        """Of each series."""
        return np.add.reduceat(by_cell, self.starts[:-1], dtype=np.float64)

    def periods(self) -> Array:
        """Of each cell."""
        return np.arange(len(self.values)) + self.by_cell(self.first_periods - self.starts[:-1])

    def cut(self, series: Array, lengths: Array) -> "Panel":
        """The first so many cells of some series."""
        cells = indices_in_runs(self.starts[series], lengths)
        by_cell = {name: getattr(self, name)[cells] for name in ("values", "known", "codes")}
        starts = np.append(0, np.cumsum(lengths))
        return replace(self, **by_cell, starts=starts, first_periods=self.first_periods[series])

    def block(self, first: int, end: int) -> "Panel":
        """The series with those numbers, which share this panel's memory."""
        cells = slice(self.starts[first], self.starts[end])
        by_cell = {name: getattr(self, name)[cells] for name in ("values", "known", "codes")}
        starts = self.starts[first : end + 1] - self.starts[first]
        return replace(self, **by_cell, starts=starts, first_periods=self.first_periods[first:end])

    def sample(self, n_cells: int) -> "Panel":
        """Whole series from all over the panel, with about that many cells or fewer."""
        if len(self.values) <= n_cells:
            return self
        n_series = len(self.lengths)
        count = max(n_series * n_cells // len(self.values), 1)
        series = np.sort(np.random.default_rng(0).choice(n_series, count, replace=False))
        return self.cut(series, self.lengths[series])

    def up_to(self, last_period: int) -> "Panel":
        """With empty cells after each series that ends sooner."""
        lengths = last_period + 1 - self.first_periods
        if (lengths <= self.lengths).all():
            return self
        refuse_too_many_cells(lengths.sum(dtype=float))
        return self.with_room((lengths - self.lengths).clip(0))

    def with_room(self, counts: Array | int) -> "Panel":
        """With so many empty cells after each series."""
        starts = np.append(0, np.cumsum(self.lengths + counts))
        cells = indices_in_runs(starts[:-1], self.lengths)
        values = np.full(starts[-1], np.nan)
        known = np.full((starts[-1], self.known.shape[1]), np.nan)
        codes = np.full(starts[-1], -1, self.codes.dtype)
        values[cells], known[cells], codes[cells] = self.values, self.known, self.codes
        return Panel(values, known, codes, starts, self.first_periods)


def read_targets(table: LongTable, roles: ColumnRoles) -> Array:
    """Each row's, with NaN for the missing ones."""
    column = table.select((roles.target,)).column(0)
    targets = np.require(read_numbers(column), np.float64, ["C", "W"])
    if (is_huge := np.abs(targets) > _LARGEST).any():
        row = int(is_huge.argmax())
        raise ValueError(
            f"{column.label} is {targets[row]} for {table.describe(row)}, and must be at most "
            f"{_LARGEST:g} in size. Correct it, or make it missing."
        )
    return targets


def refuse_too_many_cells(n_cells: float) -> None:
    """Before any memory is spent on them."""
    if n_cells > MAX_CELLS:
        raise ValueError(
            f"The series have {n_cells:,.0f} periods in all, and the limit is {MAX_CELLS:,}. Look "
            "for a mistyped time. If there is none, take longer periods, or fewer series at a time."
        )


def _refuse_stray_end(table: LongTable, spacing: Spacing) -> None:
    """A mistyped year leaves a time far past the others, from which the forecasts would start."""
    periods = spacing.periods(table.times)
    gaps = np.diff(periods)
    if len(gaps) < 5:
        return
    longest = int(gaps.argmax())
    n_after = len(gaps) - longest
    before, after = table.times.clock[longest : longest + 2]
    is_lone = n_after == 1 and table.times.are_dates and after - before >= 28 * DAY
    is_far = n_after <= 1 + len(gaps) / 20 and gaps[longest] > periods[longest] - periods[0]
    if (is_lone or is_far) and gaps[longest] >= 10 * np.delete(gaps, longest).max():
        raise ValueError(
            f"{table.argument} has no row after {table.times.spell(longest)} until that of "
            f"{table.describe(int((table.codes == longest + 1).argmax()))}. Look for a mistyped "
            "time. If it is right, add rows with an empty target between the two."
        )


def lay_out(
    table: LongTable, targets: Array, known: Array, spacing: Spacing, is_log: bool
) -> Panel:
    """Of two rows in one period, as when summer time ends, the later one is kept."""
    _refuse_stray_end(table, spacing)
    n_series = len(table.keys.names)
    codes = table.codes.astype(np.int32, copy=False)
    rows = LongRows(table.series, codes, spacing.periods(table.times), targets, known)
    never = np.iinfo(np.int64).max
    firsts, lasts = np.full(n_series, never), np.full(n_series, -never)
    write_spans(rows, firsts, lasts)
    if (firsts == never).any():
        raise ValueError(
            f"In {table.argument}, {table.keys.label(int(firsts.argmax()))} has no target at any "
            "time. Leave it out."
        )
    lengths = lasts - firsts + 1
    if is_log:
        refuse_too_many_cells(lengths.sum(dtype=float))
    elif lengths.sum(dtype=float) > _MOST_EMPTY * len(targets) + 10**6:
        longest = int(lengths.argmax())
        first = table.times.spell(table.codes[table.series == longest].min())
        raise ValueError(
            f"Nearly all the periods of {spacing} have no row: {table.keys.label(longest)} spans "
            f"{lengths[longest]:,} of them, from {first}. Look for a mistyped time."
        )
    starts = np.append(0, np.cumsum(lengths))
    panel = Panel(
        values=np.full(starts[-1], np.nan),
        known=np.full((starts[-1], known.shape[1]), np.nan),
        codes=np.full(starts[-1], -1, np.int32),
        starts=starts,
        first_periods=firsts,
    )
    write_cells(rows, firsts, starts, panel.codes, panel.values, panel.known)
    return panel
