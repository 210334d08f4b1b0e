"""The effects of the calendar: of days of the month, month ends and days of the year.

The fit finds those that the series share. Each series then adds its own, whenever it is forecast.
"""

import numpy as np

from fastml._core import threads
from fastml._core.types import Array
from fastml._forecast.times import weekdays_of
from fastml.kernels.forecast import calendar as kernels
from fastml.kernels.forecast.calendar import Dated, Days

_SIZES = 31, 7, 3, 3, 5 * 7, 7, 12 * 31, 12 * 5 * 7, 12 * 7  # of each group of kinds
N_KINDS = 1 + sum(_SIZES)
_ODDS = np.append(0, np.repeat([1, 1, 1, 1, 1, 1, 1, 0.8, 0.8], _SIZES))
# The most effects, and the chance of a coincidence that is half believed. Each series has its own
# coincidences, so those need more evidence.
_SHARED, _OWN = (60, 2e-4), (20, 3e-5)


def kinds_of(days: Array) -> Array:
    """Days x the kinds that each is of, where 0 stands for none. Saved models depend on them."""
    months = days.astype("datetime64[M]")
    first, following = months.astype("datetime64[D]"), (months + 1).astype("datetime64[D]")
    month = months.astype(np.int64) % 12
    n_before = (days - first).astype(np.int64)
    n_after = (following - days).astype(np.int64) - 1
    weekday = weekdays_of(days.astype(np.int64))
    is_working = weekday < 5
    nth_weekday = n_before // 7 * 7 + weekday
    groups = [
        n_before,
        n_after,
        np.where(is_working, np.busday_count(first, days), N_KINDS),
        np.where(is_working, np.busday_count(days, following) - 1, N_KINDS),
        nth_weekday,  # such as the first Monday of a month
        np.where(n_after < 7, weekday, N_KINDS),  # such as its last Friday
        31 * month + n_before,
        35 * month + nth_weekday,  # such as the fourth Thursday of November
        np.where(n_after < 7, 7 * month + weekday, N_KINDS),
    ]
    kinds = np.column_stack(groups)
    return np.where(kinds < _SIZES, kinds + np.cumsum([1, *_SIZES[:-1]]), 0)


def _find(
    values: Array,
    starts: Array,
    days: Array,
    table: Array,
    limits: tuple[int, float],
    n_threads: int,
) -> Dated:
    first = days.min()
    kinds = kinds_of(np.arange(first, days.max() + 1).astype("datetime64[D]"))
    tables = np.tile(table, (len(starts) - 1, 1))
    dated = Dated(
        values, starts, days - first, kinds, _ODDS, *limits, tables, np.empty(len(values))
    )

    def job(counter: Array, _: int) -> None:
        series = np.empty((kernels.N_DAY_ROWS, len(kinds)))
        sums = np.empty((N_KINDS + 1, 2 * kernels.N_SUMS))
        kernels.find_effects(counter, Days(series, sums, np.empty(N_KINDS)), dated)

    threads.share(job, n_threads, 50 * len(values))
    return dated


def shared_table(values: Array, days: Array) -> Array:
    """The factor of each kind of day, for the mean of some series whose values are of about size 1.
    `days` count from 1970."""
    is_present = ~np.isnan(values)
    first = days.min()
    indices = days[is_present] - first
    counts = np.bincount(indices)
    means = np.bincount(indices, values[is_present]) / np.where(counts > 0, counts, np.nan)
    starts, all_days = np.array([0, len(means)]), first + np.arange(len(means))
    return _find(means, starts, all_days, np.ones(N_KINDS), _SHARED, 0).tables[0]


def calendar_factors(
    values: Array, starts: Array, days: Array, table: Array, n_threads: int
) -> Array:
    """Each cell's, from the shared table and from its own series."""
    return _find(values, starts, days, table, _OWN, n_threads).factors
