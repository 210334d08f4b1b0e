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

_MICROSECONDS = {"s": SECOND, "min": 60 * SECOND, "h": HOUR, "d": DAY, "w": WEEK}
_MONTHS = {"mo": 1, "q": 3, "y": 12}
_MONDAY = 4 * DAY  # the first of 1970
_NEGLIGIBLE = 0.05  # a period that lacks no more than this share of its times is whole
_UNUSUAL = 0.1  # the chance that a whole period has its last row so early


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


@dataclass(frozen=True)
class Span:
    """The periods that a table covers. A log seldom starts and ends just as a period does, and the
    sum of a part of one would pass for a fall."""

    last: int
    incomplete: tuple[int, ...] = ()

    @classmethod
    def of_log(cls, times: Times, spacing: Spacing) -> "Span":
        """From its distinct times, in order."""
        starts, ends = _bounds(times, spacing)
        periods = spacing.periods(replace(times, clock=starts))
        incomplete = []
        if _is_cut_short((times.clock - starts)[::-1], periods[::-1]):
            incomplete.append(int(periods[0]))
        if _is_cut_short(ends - times.clock, periods):
            incomplete.append(int(periods[-1]))
        return cls(int(periods[-1]), tuple(incomplete))

    def without_incomplete_rows(self, table: LongTable, targets: Array, spacing: Spacing) -> Array:
        """The targets, which are missing in those periods unless their series has no others."""
        is_incomplete = np.isin(spacing.periods(table.times), self.incomplete)[table.codes]
        has_others = np.bincount(table.series, ~is_incomplete & ~np.isnan(targets)) > 0
        return np.where(is_incomplete & has_others[table.series], np.nan, targets)

    def without_incomplete_end(self, panel: Panel) -> Panel:
        """Likewise for the zeros that were filled in."""
        if self.last not in self.incomplete:
            return panel
        is_cut = (panel.last_periods == self.last) & (panel.lengths > 1)
        values = panel.values.copy()
        values[panel.starts[1:][is_cut] - 1] = np.nan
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


def usual_by(groups: Array, known: Array, schema: Schema) -> Array:
    """Groups x known columns: the mean of numbers, and the commonest of categories."""
    n_groups = int(groups.max()) + 1
    usual = np.empty((n_groups, known.shape[1]))
    for index, cells in enumerate(known.T):
        summarise = _commonest_by if index in schema.unordered else _means_by
        usual[:, index] = summarise(groups, cells, n_groups)
    return usual
