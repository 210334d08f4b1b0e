"""Finds the periods that a log covers in full."""

from dataclasses import dataclass, replace

import numpy as np

from fastml._core.phrases import ARGUMENT
from fastml._core.types import Array
from fastml._forecast.logs import period_bounds
from fastml._forecast.long_table import LongTable
from fastml._forecast.panel import Panel
from fastml._forecast.spacing import Spacing
from fastml._forecast.times import Times
from fastml._trees.subsets import indices_in_runs

_NEGLIGIBLE = 0.05  # a period that lacks no more than this share of its times is whole
_UNUSUAL = 0.1  # the chance that a whole period has its last row so early
_RECENT = 60  # periods with rows, which show what is usual
_BUSY = 8  # rows to a period, from which a lack of them tells anything
_STRAY_SHARE = 0.25  # of a usual period's rows
_SHORT_SILENCE = 3  # periods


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
        starts, ends = period_bounds(times, spacing)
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
