"""Sums the rows of a log, such as one of sales, by period."""

import re
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np

from fastml._core.phrases import ARGUMENT
from fastml._core.types import Array
from fastml._data.schema import Schema
from fastml._forecast.long_table import LongTable
from fastml._forecast.moved import WEEK
from fastml._forecast.panel import refuse_too_many_cells
from fastml._forecast.spacing import Spacing
from fastml._forecast.times import DAY, HOUR, SECOND, Times

_MICROSECONDS = {"s": SECOND, "min": 60 * SECOND, "h": HOUR, "d": DAY, "w": WEEK}
_MONTHS = {"mo": 1, "q": 3, "y": 12}
_MONDAY = 4 * DAY  # the first of 1970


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


def period_bounds(times: Times, spacing: Spacing) -> tuple[Array, Array]:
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


def by_period(table: LongTable, spacing: Spacing) -> tuple[LongTable, Array]:
    """A table with a row for each series and period that has any, and where each row went."""
    starts, ranks = np.unique(period_bounds(table.times, spacing)[0], return_inverse=True)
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
