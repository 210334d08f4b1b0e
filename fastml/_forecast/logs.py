"""Sums the rows of a log, such as one of sales, by period."""

import re
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np

from fastml._core.phrases import ARGUMENT
from fastml._core.types import Array
from fastml._data.schema import Schema
from fastml._forecast.long_table import LongTable
from fastml._forecast.moved import WEEK
from fastml._forecast.panel import Panel, refuse_too_many_cells
from fastml._forecast.spacing import Spacing
from fastml._forecast.times import DAY, HOUR, SECOND, Times
from fastml._trees.subsets import indices_in_runs

_MICROSECONDS = {"s": SECOND, "min": 60 * SECOND, "h": HOUR, "d": DAY, "w": WEEK}
_MONTHS = {"mo": 1, "q": 3, "y": 12}
_MONDAY = 4 * DAY  # the first of 1970
_NEGLIGIBLE = 0.05  # a period that lacks no more than this share of its times is whole
_UNUSUAL = 0.1  # the chance that a whole period has its last row so early
_RECENT = 60  # periods with rows, which show what is usual
_BUSY = 8  # rows to a period, from which a lack of them tells anything
_STRAY_SHARE = 0.25  # of a usual period's rows
_SHORT_SILENCE = 3  # periods


def read_every(every: Any) -> Spacing | None:
    """From the user's argument."""
    if every is None:
        return None
    text = str(every) if isinstance(every, Integral | str) else ""
    found = re.fullmatch(r"([1-9][0-9]{0,5})? ?([a-z]*)", text.strip().lower())
    count, unit = (int(found[1] or 1), found[2]) if found and text else (0, "")
    if unit in _MONTHS:
        return Spacing("month", count * _MONTHS[unit])
    if unit in _MICROSECONDS:
        size = count * _MICROSECONDS[unit]
        return Spacing("clock" if HOUR % size else "instant", size)
    if count and not unit:
        return Spacing("step", count)
    raise ValueError(
        f"{ARGUMENT.every} must be a period such as '15min', '1h', '1d', '1w', '1mo', '1q' or "
        f"'1y', or a number of steps, and not {every!r:.80}."
    )


def _bounds(times: Times, spacing: Spacing) -> tuple[Array, Array]:
    """On the clock: the start of each time's period, and that of the next."""
    if times.are_dates == (spacing.unit == "step"):
        kind = "dates, so it needs a unit" if times.are_dates else "numbers, so it has no unit"
        raise ValueError(f"{ARGUMENT.every} gives periods of {spacing}, but the times are {kind}.")
    if spacing.unit == "month":
        months = (spacing.periods(times) * spacing.size).astype("datetime64[M]")
        both = np.array([months, months + spacing.size]).astype("datetime64[us]").astype(np.int64)
        return both[0], both[1]
    first = 0 if spacing.size % WEEK else _MONDAY
    starts = times.clock - (times.clock - first) % spacing.size
    return starts, starts + spacing.size


def _is_cut_short(distances: Array, periods: Array) -> bool:
    """Whether the last period stops sooner than the others do. `distances` are those of a log's
    distinct times from the ends of their periods."""
    is_earlier = periods != periods[-1]
    n_earlier = len(np.unique(periods[is_earlier]))
    is_later = is_earlier & (distances < distances[-1])
    if is_later.sum() <= _NEGLIGIBLE * is_earlier.sum():
        return False
    n_alike = n_earlier - len(np.unique(periods[is_later]))
    by_chance = np.exp(-is_later.sum() / n_earlier)
    return bool(n_alike + by_chance < _UNUSUAL * (n_earlier + 1))


def _last_busy(periods: Array, n_rows: Array, times: Times) -> int:
    """The last period before a tail with hardly any rows, such as orders that are dated ahead. The
    zeros in that would pass for a collapse. A tail that follows an unusual silence is refused."""
    distinct, firsts = np.unique(periods, return_index=True)
    counts = np.add.reduceat(n_rows, firsts)
    usual = np.median(counts[-_RECENT:])
    n_stray = int(np.searchsorted(np.cumsum(counts[::-1]), _STRAY_SHARE * usual))
    if not n_stray or usual < _BUSY:
        return int(distinct[-1])
    last = len(distinct) - 1 - n_stray
    gaps = np.diff(distinct)
    if gaps[last:].max() > max(gaps[:last][-_RECENT:].max(initial=1), _SHORT_SILENCE):
        raise ValueError(
            f"The log has only {counts[last + 1 :].sum():,} row(s) after "
            f"{times.spell(firsts[last + 1] - 1)}, up to {times.spell(-1)}, and every series would "
            "count as 0 in between. Leave out the rows that are mistyped or dated ahead. If sales "
            f"did stop, sum the rows by period yourself, and set {ARGUMENT.absent} to 'zero'."
        )
    return int(distinct[last])


@dataclass(frozen=True)
class Span:
    """The periods that a table covers. A log seldom starts and ends just as a period does, and the
    sum of a part of one would pass for a fall."""

    last: int
    first_whole: float = -np.inf
    last_whole: float = np.inf

    @classmethod
    def of_log(cls, times: Times, n_rows: Array, spacing: Spacing) -> "Span":
        """From its distinct times, in order, and the rows at each."""
        starts, ends = _bounds(times, spacing)
        periods = spacing.periods(replace(times, clock=starts))
        first, last = int(periods[0]), _last_busy(periods, n_rows, times)
        is_busy = periods <= last
        first += _is_cut_short((times.clock - starts)[::-1], periods[::-1])
        last -= _is_cut_short((ends - times.clock)[is_busy], periods[is_busy])
        return cls(int(periods[-1]), first, last)

    def without_incomplete_rows(self, table: LongTable, targets: Array, spacing: Spacing) -> Array:
        """The targets, which are missing in the other periods unless their series has no more."""
        periods = spacing.periods(table.times)
        is_whole = ((self.first_whole <= periods) & (periods <= self.last_whole))[table.codes]
        has_whole = np.bincount(table.series, is_whole & ~np.isnan(targets)) > 0
        return np.where(~is_whole & has_whole[table.series], np.nan, targets)

    def without_incomplete_end(self, panel: Panel) -> Panel:
        """Likewise for the zeros that were filled in."""
        if self.last <= self.last_whole:
            return panel
        counts = np.clip(panel.last_periods - int(self.last_whole), 0, panel.lengths - 1)
        values = panel.values.copy()
        values[indices_in_runs(panel.starts[1:] - counts, counts)] = np.nan
        return replace(panel, values=values)


def by_period(table: LongTable, spacing: Spacing) -> tuple[LongTable, Array]:
    """A table with a row for each series and period that has any, and where each row went."""
    starts, ranks = np.unique(_bounds(table.times, spacing)[0], return_inverse=True)
    n_cells = len(table.keys.names) * len(starts)
    refuse_too_many_cells(n_cells)
    places = table.series * np.int32(len(starts)) + ranks.astype(np.int32)[table.codes]
    has_row = np.zeros(n_cells, np.bool_)
    has_row[places] = True
    series, codes = np.divmod(np.flatnonzero(has_row).astype(np.int32), len(starts))
    rows = np.cumsum(has_row, dtype=np.int32)[places] - 1
    return replace(table, series=series, times=table.times.at_clock(starts), codes=codes), rows


def sums_by(groups: Array, values: Array) -> Array:
    """A missing value counts as the mean of the others in its group, if there are any."""
    is_missing = np.isnan(values)
    if not is_missing.any():
        return np.bincount(groups, values)
    n_present = np.bincount(groups, ~is_missing)
    totals = np.bincount(groups, np.where(is_missing, 0, values))
    return totals * np.bincount(groups) / np.where(n_present > 0, n_present, np.nan)


def _means_by(groups: Array, values: Array, n_groups: int) -> Array:
    """Exact where a group's values are all the same."""
    lowest = np.full(n_groups, np.nan)
    np.fmin.at(lowest, groups, values)
    return lowest + sums_by(groups, values - lowest[groups]) / np.bincount(groups)


def _medians_by(groups: Array, values: Array, n_groups: int) -> Array:
    counts = np.bincount(groups, minlength=n_groups)
    n_present = np.bincount(groups[~np.isnan(values)], minlength=n_groups)
    return values[np.lexsort((values, groups))[np.cumsum(counts) - counts + n_present // 2]]


def _commonest_by(groups: Array, values: Array, n_groups: int) -> Array:
    is_present = ~np.isnan(values)
    distinct, codes = np.unique(values[is_present], return_inverse=True)
    pairs, counts = np.unique(
        groups[is_present] * np.int64(len(distinct)) + codes, return_counts=True
    )
    owners, codes = np.divmod(pairs[np.argsort(counts, kind="stable")], max(len(distinct), 1))
    commonest = np.full(n_groups, np.nan)
    commonest[owners] = distinct[codes]  # of which the last stays
    return commonest


def usual_by(groups: Array, known: Array, schema: Schema, of_numbers: Any = _means_by) -> Array:
    """Groups x known columns: the commonest of categories, and by default the mean of numbers."""
    n_groups = int(groups.max()) + 1
    usual = np.empty((n_groups, known.shape[1]))
    for index, cells in enumerate(known.T):
        summarise = _commonest_by if index in schema.unordered else of_numbers
        usual[:, index] = summarise(groups, cells, n_groups)
    return usual


def known_by_period(
    table: LongTable, rows: Array, known: Array, schema: Schema, spacing: Spacing
) -> Array:
    """`rows` are from `by_period`. A mean over the rows would tell how much was sold, as through a
    discount on large orders. So each day has its median, and then the days count alike."""
    is_days = spacing.unit == "month" or (spacing.unit == "clock" and not spacing.size % DAY)
    if not is_days or spacing.size == DAY or not schema.n_columns:
        return usual_by(rows, known, schema, _medians_by)
    days = by_period(table, Spacing("clock", DAY))[1]
    periods = np.empty(days.max() + 1, np.int64)
    periods[days] = rows
    return usual_by(periods, usual_by(days, known, schema, _medians_by), schema)
