"""Finds the periods that a log covers in full."""

from dataclasses import dataclass, replace

import numpy as np

from fastml._core.phrases import ARGUMENT
from fastml._core.types import Array
from fastml._core.warn import warn
from fastml._forecast.logs import period_bounds
from fastml._forecast.long_table import LongTable
from fastml._forecast.panel import Panel
from fastml._forecast.spacing import Spacing
from fastml._forecast.times import DAY, Times
from fastml._trees.subsets import indices_in_runs

_NEGLIGIBLE = 0.05  # a period that lacks no more than this share of its times is whole
_UNUSUAL = 0.1  # the chance that a whole period has its last row so early
_RECENT = 60  # periods with rows, which show what is usual
_BUSY = 8  # rows to a period, from which a lack of them tells anything
_STRAY_SHARE = 0.25  # of a usual period's rows
_SHORT_SILENCE = 3  # periods
_RECOVERY = 3  # usual periods' rows, until which a silence has not shown what it means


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


def _rows_by_period(periods: Array, n_rows: Array) -> tuple[Array, Array, Array, float]:
    """The periods that have rows, the first time of each, its rows, and their usual number."""
    distinct, firsts = np.unique(periods, return_index=True)
    counts = np.add.reduceat(n_rows, firsts)
    return distinct, firsts, counts, float(np.median(counts[-_RECENT:]))


def _has_silence(gaps: Array, first: int) -> bool:
    """Whether some gap from that one on is longer than those before it."""
    longest = max(gaps[:first][-_RECENT:].max(initial=1), _SHORT_SILENCE)
    return bool(gaps[first:].max(initial=0) > longest)


def _last_busy(periods: Array, n_rows: Array, times: Times) -> int:
    """The last period before a tail with hardly any rows, such as orders that are dated ahead. The
    zeros in that would pass for a collapse. A tail that follows an unusual silence is refused."""
    distinct, firsts, counts, usual = _rows_by_period(periods, n_rows)
    n_stray = int(np.searchsorted(np.cumsum(counts[::-1]), _STRAY_SHARE * usual))
    if not n_stray or usual < _BUSY:
        return int(distinct[-1])
    last = len(distinct) - 1 - n_stray
    if _has_silence(np.diff(distinct), last):
        raise ValueError(
            f"The log has only {counts[last + 1 :].sum():,} row(s) after "
            f"{times.spell(firsts[last + 1] - 1)}, up to {times.spell(-1)}, and every series would "
            "count as 0 in between. Leave out the rows that are mistyped or dated ahead. If sales "
            f"did stop, sum the rows by period yourself, and set {ARGUMENT.absent} to 'zero'."
        )
    return int(distinct[last])


def _open_silence(periods: Array, n_rows: Array, times: Times) -> range:
    """The periods of an unusual silence that few rows have followed yet. Whether those are dated
    ahead or the shop has opened again, the silence is no fall in sales. A thin end is ambiguous."""
    distinct, firsts, counts, usual = _rows_by_period(periods, n_rows)
    if usual < _BUSY:
        return range(0)
    gaps = np.diff(distinct)
    n_after = int(np.searchsorted(np.cumsum(counts[::-1]), _RECOVERY * usual))
    first = max(len(gaps) - n_after, 0)
    if _has_silence(gaps, first):
        last = first + int(gaps[first:].argmax())
        warn(
            f"The log has no row between {times.spell(firsts[last + 1] - 1)} and "
            f"{times.spell(firsts[last + 1])}, which counts as missing, and the forecasts start "
            f"after {times.spell(-1)}. Leave out any rows that are dated ahead."
        )
        return range(distinct[last] + 1, distinct[last + 1])
    runs = np.diff(np.flatnonzero(np.r_[True, counts >= _STRAY_SHARE * usual, True])) - 1
    if runs[-1] > max(runs[:-1].max(initial=0), _SHORT_SILENCE):
        warn(
            f"After {times.spell(firsts[-runs[-1]] - 1)}, the log has under a quarter of its usual "
            "rows, which counts as a fall in sales. Leave those rows out if they are dated ahead."
        )
    return range(0)


def _count_busy_times(times: Times, n_rows: Array, periods: Array) -> int:
    """Those before any tail. One row that is dated ahead does not make a week or a month whole."""
    end = int(np.searchsorted(periods, _last_busy(periods, n_rows, times), side="right"))
    if times.are_dates and len(np.unique(times.days)) > len(np.unique(periods)):
        days = times.clock[:end] // DAY
        end = int(np.searchsorted(days, _last_busy(days, n_rows[:end], times[:end]), side="right"))
    return end


@dataclass(frozen=True)
class Span:
    """The periods that a table covers. A log seldom starts and ends just as a period does, and the
    sum of a part of one would pass for a fall."""

    last: int
    first_whole: float = -np.inf
    last_whole: float = np.inf
    silence: range = range(0)

    @classmethod
    def of_log(cls, times: Times, n_rows: Array, spacing: Spacing) -> "Span":
        """From its distinct times, in order, and the rows at each."""
        starts, ends = period_bounds(times, spacing)
        periods = spacing.periods(replace(times, clock=starts))
        end = _count_busy_times(times, n_rows, periods)
        first, last = int(periods[0]), int(periods[end - 1])
        first += _is_cut_short((times.clock - starts)[::-1], periods[::-1])
        last -= _is_cut_short((ends - times.clock)[:end], periods[:end])
        return cls(int(periods[-1]), first, last, _open_silence(periods, n_rows, times))

    def without_incomplete_rows(self, table: LongTable, targets: Array, spacing: Spacing) -> Array:
        """The targets, which are missing in the other periods unless their series has no more."""
        periods = spacing.periods(table.times)
        is_whole = ((self.first_whole <= periods) & (periods <= self.last_whole))[table.codes]
        has_whole = np.bincount(table.series, is_whole & ~np.isnan(targets)) > 0
        return np.where(~is_whole & has_whole[table.series], np.nan, targets)

    def without_incomplete_end(self, panel: Panel) -> Panel:
        """Likewise for the zeros that were filled in."""
        if self.last <= self.last_whole and not self.silence:
            return panel
        counts = np.clip(panel.last_periods - int(self.last_whole), 0, panel.lengths - 1)
        values = panel.values.copy()
        values[indices_in_runs(panel.starts[1:] - counts, counts)] = np.nan
        if self.silence:
            periods = panel.periods()
            values[(self.silence.start <= periods) & (periods < self.silence.stop)] = np.nan
        return replace(panel, values=values)
