"""Finds the kinds of day, such as the first of the month, on which a series is higher or lower.

Each day is compared with the same weekday in the weeks around it. Kinds overlap, so the one whose
effect is surest is taken out first, and the others are then judged again.
"""

import numpy as np

from ..runtime.atomics import claim_tasks
from ..runtime.bundle import Array, Bundle, Counter, Floats, Floats2D, Int64s, Int64s2D
from ..runtime.jit import helper, kernel
from .known import LARGEST_PAIR
from .seasons import SMALLEST_FACTOR

_N_WEEKS = 3  # on either side
_SURE = 4.5  # standard errors, at which half of an effect is believed
_LEAST_BELIEF = 0.05
_LEAST_VARIANCE = 1e-8
LARGEST_FACTOR = 1e4

# The rows of `Days.series`, and the columns of `Days.sums`.
MEANS, ADJUSTED, FACTORS, N_DAY_ROWS = range(4)
WEIGHTS, SHARES, SQUARES, SQUARED_WEIGHTS, N_SUMS = range(5)


class Dated(Bundle):
    """Series end to end, with a day for each cell."""

    values: Floats  # of about size 1, never negative, and NaN where they are missing
    starts: Int64s  # of each series, then the end
    days: Int64s  # as indices of the next
    kinds: Int64s2D  # days x the kinds that each is of, where kind 0 stands for none
    most_effects: int  # that one series adds
    tables: Floats2D  # series x kinds: the factors so far, which are then brought up to date
    factors: Floats  # of each cell, which are written


class Days(Bundle):
    """One thread's working space."""

    series: Floats2D  # `N_DAY_ROWS` x days
    sums: Floats2D  # kinds x `N_SUMS`


@helper
def _write_means(dated: Dated, series: int, space: Days) -> None:
    """NaN for a day with no value."""
    start, end = dated.starts[series], dated.starts[series + 1]
    n_days = dated.days[end - 1] - dated.days[start] + 1
    means, counts = space.series[MEANS], space.series[ADJUSTED]
    means[:n_days] = 0.0
    counts[:n_days] = 0.0
    for cell in range(start, end):
        if dated.values[cell] == dated.values[cell]:
            means[dated.days[cell] - dated.days[start]] += dated.values[cell]
            counts[dated.days[cell] - dated.days[start]] += 1
    for day in range(n_days):
        means[day] = means[day] / counts[day] if counts[day] else np.nan


@helper
def _write_factors(kinds: Array, table: Array, space: Days) -> None:
    for day in range(len(kinds)):
        factor = 1.0
        for index in range(kinds.shape[1]):
            factor *= table[kinds[day, index]]
        space.series[FACTORS, day] = factor
        is_open = factor > SMALLEST_FACTOR
        space.series[ADJUSTED, day] = space.series[MEANS, day] / factor if is_open else np.nan


@helper
def _usual_value(adjusted: Array, day: int, n_days: int) -> float:
    """The mean of that weekday in the weeks around, less the highest and the lowest; or NaN."""
    total, lowest, highest, count = 0.0, np.inf, 0.0, 0
    for week in range(1, _N_WEEKS + 1):
        for other in day - 7 * week, day + 7 * week:
            value = adjusted[other] if 0 <= other < n_days else np.nan
            if value == value:
                total += value
                lowest, highest = min(lowest, value), max(highest, value)
                count += 1
    return max(total - lowest - highest, 0.0) / (count - 2) if count > 2 else np.nan


@helper
def _write_sums(kinds: Array, space: Days) -> None:
    """Of each day's share of its own value and its usual one. Kind 0 gets those of all the days."""
    sums = space.sums
    sums[:] = 0.0
    for day in range(len(kinds)):
        usual = _usual_value(space.series[ADJUSTED], day, len(kinds))
        total = space.series[MEANS, day] + usual * space.series[FACTORS, day]
        if total > 0:
            weight, share = min(total, LARGEST_PAIR), space.series[MEANS, day] / total
            for index in range(-1, kinds.shape[1]):
                kind = kinds[day, index] if index >= 0 else 0
                if kind or index < 0:
                    sums[kind, WEIGHTS] += weight
                    sums[kind, SHARES] += weight * share
                    sums[kind, SQUARES] += weight * share * share
                    sums[kind, SQUARED_WEIGHTS] += weight * weight


@helper
def _moments(sums: Array) -> tuple[float, float, float]:
    """The mean share, the variance of a share, and the number of days that they are as good as."""
    mean = sums[SHARES] / sums[WEIGHTS]
    count = sums[WEIGHTS] ** 2 / sums[SQUARED_WEIGHTS]
    variance = (sums[SQUARES] / sums[WEIGHTS] - mean * mean) * count / max(count - 1, 1e-9)
    return mean, max(variance, _LEAST_VARIANCE), count


@helper
def _add_surest_effect(table: Array, space: Days) -> bool:
    """Whether there was one. A kind of day that was seen once shows none. Skewed values and shifts
    move the usual share from a half, and a kind's share must be beyond both."""
    if not space.sums[0, SQUARED_WEIGHTS] > 0:
        return False
    usual, usual_variance, _ = _moments(space.sums[0])
    low, high = min(usual, 0.5), max(usual, 0.5)
    best, best_score, best_share = 0, 0.0, 0.0
    for kind in range(1, len(table)):
        if space.sums[kind, SQUARED_WEIGHTS] > 0:
            share, variance, count = _moments(space.sums[kind])
            score = (
                max(low - share, share - high, 0.0) ** 2
                * (count - 1)
                / max(variance, usual_variance)
            )
            if score > best_score:
                best, best_score, best_share = kind, score, share
    belief = 1 - 1 / (1 + (best_score / _SURE**2) ** 4)
    if belief < _LEAST_BELIEF:
        return False
    usual = low if best_share < low else high
    ratio = best_share * (1 - usual) / max((1 - best_share) * usual, 1 / LARGEST_FACTOR)
    factor = table[best] * (1 + belief * (ratio - 1))
    table[best] = min(max(factor, 1 / LARGEST_FACTOR), LARGEST_FACTOR)
    return True


@kernel
def find_effects(counter: Counter, space: Days, dated: Dated) -> None:
    """Write each series' table, and its cells' factors."""
    for series in claim_tasks(counter, len(dated.starts) - 1):
        start, end = dated.starts[series], dated.starts[series + 1]
        kinds = dated.kinds[dated.days[start] : dated.days[end - 1] + 1]
        table = dated.tables[series]
        _write_means(dated, series, space)
        _write_factors(kinds, table, space)
        for _ in range(dated.most_effects):
            _write_sums(kinds, space)
            if not _add_surest_effect(table, space):
                break
            _write_factors(kinds, table, space)
        for cell in range(start, end):
            dated.factors[cell] = space.series[FACTORS, dated.days[cell] - dated.days[start]]
