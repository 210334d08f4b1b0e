"""Finds the kinds of day, such as the first of the month, on which a series is higher or lower.

Each day is compared with the same weekday in the weeks around it. Kinds overlap, so the one whose
effect is surest is taken out first, and the others are then judged again.
"""

import numpy as np

from ..runtime.atomics import claim_tasks
from ..runtime.bundle import Array, Bundle, Counter, Floats, Floats2D, Int64s, Int64s2D
from ..runtime.jit import helper, inline, kernel
from .known import LARGEST_PAIR
from .seasons import SMALLEST_FACTOR

_N_WEEKS = 3  # on either side
_SURE = 4.5  # standard errors, at which half of an effect is believed
_CHANGED = 2.8  # likewise, of a change in an effect
_MEMORY = 0.6  # the weight of a day among the latest, beside the next of its kind
_LEAST_BELIEF = 0.05
_MOST_TAKES = 2  # of one kind, or a doubtful effect would be taken out whole, bit by bit
_LEAST_VARIANCE = 1e-8
LARGEST_FACTOR = 1e4

# The rows of `Days.series`, and the columns of `Days.sums`.
MEANS, ADJUSTED, FACTORS, DAY_SHARES, N_DAY_ROWS = range(5)
WEIGHTS, SHARES, SQUARES, SQUARED_WEIGHTS, N_SUMS = range(5)
RECENT = N_SUMS  # where the same sums start again, for mostly the latest days of a kind


class Dated(Bundle):
    """Series end to end, with a day for each cell."""

    values: Floats  # of about size 1, never negative, and NaN where they are missing
    starts: Int64s  # of each series, then the end
    days: Int64s  # as indices of the next
    kinds: Int64s2D  # days x the kinds that each is of, where kind 0 stands for none
    odds: Floats  # of each kind, by which it wins a tie with one that covers the same days
    most_effects: int  # that one series adds
    coincidence: float  # the chance of one, at which half of an effect is believed
    tables: Floats2D  # series x kinds: the factors so far, which are then brought up to date
    factors: Floats  # of each cell, which are written


class Days(Bundle):
    """One thread's working space."""

    series: Floats2D  # `N_DAY_ROWS` x days
    sums: Floats2D  # (kinds and a spare row) x twice `N_SUMS`
    takes: Floats  # how often each kind's effect has been taken out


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


@inline
def _add(sums: Array, weight: float, share: float) -> None:
    sums[WEIGHTS] += weight
    sums[SHARES] += weight * share
    sums[SQUARES] += weight * share * share
    sums[SQUARED_WEIGHTS] += weight * weight


@helper
def _write_sums(kinds: Array, space: Days) -> None:
    """Of each day's share of its own value and its usual one. Kind 0 gets those of all the days."""
    space.sums[:] = 0.0
    for day in range(len(kinds)):
        usual = _usual_value(space.series[ADJUSTED], day, len(kinds))
        total = space.series[MEANS, day] + usual * space.series[FACTORS, day]
        share = space.series[MEANS, day] / total if total > 0 else np.nan
        space.series[DAY_SHARES, day] = share
        if total > 0:
            weight = min(total, LARGEST_PAIR)
            _add(space.sums[0], weight, share)
            for index in range(kinds.shape[1]):
                if kinds[day, index]:
                    sums = space.sums[kinds[day, index]]
                    _add(sums, weight, share)
                    for column in range(RECENT, RECENT + N_SUMS):
                        sums[column] *= _MEMORY
                    sums[RECENT + SQUARED_WEIGHTS] *= _MEMORY
                    _add(sums[RECENT:], weight, share)


@helper
def _moments(sums: Array) -> tuple[float, float, float]:
    """The mean share, the variance of a share, and the number of days that they are as good as."""
    mean = sums[SHARES] / sums[WEIGHTS]
    count = sums[WEIGHTS] ** 2 / max(sums[SQUARED_WEIGHTS], 1e-300)
    variance = (sums[SQUARES] / sums[WEIGHTS] - mean * mean) * count / max(count - 1, 1e-9)
    return mean, max(variance, _LEAST_VARIANCE), count


@inline
def _belief(score: float, half: float) -> float:
    """From 0 to 1, and a half at that many standard errors. `score` is a square of those."""
    return 1 - 1 / (1 + (score / half**2) ** 4)


@helper
def _judge(kind: int, space: Days) -> tuple[float, float, float]:
    """A kind's squared standard errors, its share, and the usual share on that side.

    Skewed values and shifts move the other days' share from a half, and the kind's must be beyond
    both. If its latest days differ from its earlier ones, they take over.
    """
    sums, others = space.sums[kind], space.sums[-1]
    for column in range(N_SUMS):
        others[column] = space.sums[0, column] - sums[column]
    if not others[WEIGHTS] > 1e-6 * sums[WEIGHTS]:
        return 0.0, 0.5, 0.5
    usual, usual_variance, _ = _moments(others)
    share, variance, count = _moments(sums)
    recent, recent_variance, recent_count = _moments(sums[RECENT:])
    change = (recent - share) ** 2 * recent_count / max(recent_variance, usual_variance)
    moved = _belief(change, _CHANGED)
    share += moved * (recent - share)
    variance += moved * (recent_variance - variance)
    count += moved * (recent_count - count)
    nearest = min(max(share, min(usual, 0.5)), max(usual, 0.5))
    return (share - nearest) ** 2 * (count - 1) / max(variance, usual_variance), share, nearest


@helper
def _chance_of_others(n_days: int, share: float, usual: float, space: Days) -> float:
    """That a day goes half as far, and did not do so a year before or after."""
    shares, n_lone, n_shares = space.series[DAY_SHARES], 0, 1
    for day in range(n_days):
        n_shares += shares[day] == shares[day]
        is_lone = (shares[day] - usual) / (share - usual) > 0.5
        for lag in -366, -365, -364, 364, 365, 366:
            if is_lone and 0 <= day + lag < n_days:
                is_lone = not (shares[day + lag] - usual) / (share - usual) > 0.5
        n_lone += is_lone
    return n_lone / n_shares


@helper
def _add_surest_effect(n_days: int, dated: Dated, table: Array, space: Days) -> bool:
    """Whether there was one. A kind of day that was seen once shows none, and one that was seen a
    few times must be rarer than a coincidence of the series' outliers."""
    while True:
        best, best_score = 0, 0.0
        for kind in range(1, len(table)):
            if space.sums[kind, SQUARED_WEIGHTS] > 0 and space.takes[kind] < _MOST_TAKES:
                score = dated.odds[kind] * _judge(kind, space)[0]
                if score > best_score:
                    best, best_score = kind, score
        belief = _belief(best_score, _SURE)
        if belief < _LEAST_BELIEF:
            return False
        _, share, usual = _judge(best, space)
        chance = _chance_of_others(n_days, share, usual, space) ** _moments(space.sums[best])[2]
        belief /= 1 + (chance / dated.coincidence) ** 2
        if belief >= _LEAST_BELIEF:
            ratio = share * (1 - usual) / max((1 - share) * usual, 1 / LARGEST_FACTOR)
            factor = table[best] * (1 + belief * (ratio - 1))
            table[best] = min(max(factor, 1 / LARGEST_FACTOR), LARGEST_FACTOR)
            space.takes[best] += 1
            return True
        space.sums[best, SQUARED_WEIGHTS] = 0.0


@kernel
def find_effects(counter: Counter, space: Days, dated: Dated) -> None:
    """Write each series' table, and its cells' factors."""
    for series in claim_tasks(counter, len(dated.starts) - 1):
        start, end = dated.starts[series], dated.starts[series + 1]
        kinds = dated.kinds[dated.days[start] : dated.days[end - 1] + 1]
        table = dated.tables[series]
        space.takes[:] = 0.0
        _write_means(dated, series, space)
        _write_factors(kinds, table, space)
        for _ in range(dated.most_effects):
            _write_sums(kinds, space)
            if not _add_surest_effect(len(kinds), dated, table, space):
                break
            _write_factors(kinds, table, space)
        for cell in range(start, end):
            dated.factors[cell] = space.series[FACTORS, dated.days[cell] - dated.days[start]]
