"""Puts back the times that summer time moved by an hour, or that a holiday moved by some days."""

from dataclasses import replace

import numpy as np

from fastml._core.types import Array
from fastml._forecast.long_table import LongTable
from fastml._forecast.spacing import Gaps
from fastml._forecast.times import DAY, HOUR, Times, distinct_of

WEEK = 7 * DAY
SLACKS = {DAY: HOUR, WEEK: 3 * DAY}  # how far a time may be from its place, by the unit of its gaps
_N_LATEST = 7  # rows, which show a series' usual time
_MOST_MOVED = 0.25  # of a series' weeks


def offsets_from(clock: Array, anchors: Array, unit: int) -> Array:
    """How far each time is past the nearest one that is whole units from its anchor, or 0 if that
    is too far."""
    offsets = (clock - anchors + unit // 2) % unit - unit // 2
    return np.where(np.abs(offsets) <= SLACKS[unit], offsets, 0)


def _has_moved(gaps: Gaps, unit: int) -> bool:
    """Whether the gaps are whole units, but for a few."""
    lengths = gaps.later.clock - gaps.earlier.clock
    is_whole = lengths % unit == 0
    is_even_in_utc = not ((gaps.later.instants - gaps.earlier.instants) % unit).any()
    if is_whole.all() or is_even_in_utc or lengths.min() < unit - SLACKS[unit]:
        return False
    is_near = offsets_from(lengths, 0 * lengths, unit) != 0
    return bool(is_near.any()) and (
        unit == DAY or gaps.counts[is_whole].sum() > gaps.counts.sum() / 2
    )


def _anchors(table: LongTable, unit: int, n_latest: int) -> Array:
    """The usual time of each series' latest rows."""
    order = np.lexsort((table.codes, table.series))
    counts = np.bincount(table.series)
    rows = order[np.cumsum(counts)[:, None] - 1 - np.arange(n_latest) % counts[:, None]]
    clock = table.times.clock[table.codes[rows]]
    offsets = np.sort(offsets_from(clock, clock[:, :1], unit), axis=1)
    return clock[:, 0] + offsets[:, n_latest // 2]


def _put_back(table: LongTable, unit: int) -> LongTable:
    """Only the clock changes, so the instants stay as they were given. Times with no zone of their
    own keep to the hour of the last row, which is the best guide to the next."""
    times = table.times
    n_latest = _N_LATEST if unit == WEEK or "/" in times.zone else 1
    clock = times.clock[table.codes]
    offsets = offsets_from(clock, _anchors(table, unit, n_latest)[table.series], unit)
    if unit == WEEK:
        shares = np.bincount(table.series, offsets != 0) / np.bincount(table.series)
        offsets[shares[table.series] > _MOST_MOVED] = 0
    distinct, ranks = distinct_of(offsets)
    pairs, codes = distinct_of(table.codes * np.int64(len(distinct)) + ranks)
    given = times[pairs // len(distinct)]
    moved: Times = replace(given, clock=given.clock - distinct[pairs % len(distinct)])
    order = np.argsort(moved.clock, kind="stable")
    return replace(table, times=moved[order], codes=np.argsort(order).astype(np.int32)[codes])


def evenly_spaced(table: LongTable) -> tuple[LongTable, Gaps]:
    """The table with its moved times put back, and its gaps."""
    gaps = table.gaps()
    for unit in DAY, WEEK:
        if table.times.are_dates and _has_moved(gaps, unit):
            table = _put_back(table, unit)
            gaps = table.gaps()
    return table, gaps
