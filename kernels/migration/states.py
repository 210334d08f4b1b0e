"""Follows series through time with exponential smoothers, which also find their outliers."""

import numpy as np

from ..runtime.atomics import claim_tasks
from ..runtime.bundle import Bundle, Counter, Flags, Floats, Floats2D, Int64s
from ..runtime.jit import helper, inline, kernel

# The rates at which each smoother's level, trend and seasonal effects follow its errors.
SMOOTHERS = np.array(
    [[0.1, 0.0, 0.1], [0.3, 0.0, 0.15], [0.7, 0.0, 0.2], [0.5, 0.05, 0.15], [0.3, 0.0, 0.0]]
)
INTERMITTENT_ZEROS = 0.1  # the chance of a zero, from which a series counts as intermittent
DAMPING = 0.95  # of a trend, at each step
_FILLER = 1  # the smoother that fills missing values
_ERROR_RATE = 0.03
_SURPRISING = 10  # times the usual error
_FEW_ERRORS = 8  # below which the usual error is not known


class States(Bundle):
    """Series end to end, and what is written of them. All that starts at 0."""

    values: Floats  # in which the outliers become NaN
    starts: Int64s  # of each series, then the end
    seasons: Int64s  # of which the first is the main one
    has_cause: Flags  # whether a known column differs from a season before
    surprises: Floats  # 1 or -1 if a value is far above or below its forecast
    filled: Floats  # the value, or else a forecast of it
    totals: Floats  # of the series' filled values so far
    seasonals: Floats2D  # cells x smoothers
    levels: Floats2D  # series x smoothers: the latest, as are the next two
    trends: Floats2D
    errors: Floats2D


@inline
def _toward(mean: float, value: float, count: int, least_rate: float) -> float:
    return mean + (value - mean) * max(1 / count, least_rate)


@kernel
def write_recent_means(values: Floats, starts: Int64s, rate: float, means: Floats) -> None:
    """Each series' running mean, which forgets at that rate once there are enough values. One with
    no value is left as it is."""
    for series in range(len(means)):
        mean, count = 0.0, 0
        for value in values[starts[series] : starts[series + 1]]:
            if value == value:
                count += 1
                mean = means[series] = _toward(mean, value, count, rate)


@helper
def _start(series: int, time: int, states: States) -> None:
    """Every level is the mean so far. A whole season then gives the first seasonal effects."""
    start = states.starts[series]
    mean = states.totals[start + time] / (time + 1)
    for smoother in range(len(SMOOTHERS)):
        states.levels[series, smoother] = mean
        if time == states.seasons[0] - 1 and SMOOTHERS[smoother, 2]:
            for cell in range(start, start + time + 1):
                states.seasonals[cell, smoother] = states.filled[cell] - mean


@inline
def _expected(series: int, smoother: int, cell: int, states: States) -> float:
    level = states.levels[series, smoother] + DAMPING * states.trends[series, smoother]
    return level + states.seasonals[cell - states.seasons[0], smoother]


@helper
def _smooth(series: int, time: int, n_errors: int, states: States) -> None:
    """A missing value corrects nothing. The first seasons are averaged."""
    cell, season = states.starts[series] + time, states.seasons[0]
    levels, trends, errors = states.levels[series], states.trends[series], states.errors[series]
    for smoother, rates in enumerate(SMOOTHERS):
        error = 0.0
        if states.values[cell] == states.values[cell]:
            error = states.values[cell] - _expected(series, smoother, cell, states)
            errors[smoother] = _toward(errors[smoother], abs(error), n_errors, _ERROR_RATE)
        levels[smoother] = levels[smoother] + DAMPING * trends[smoother] + rates[0] * error
        trends[smoother] = DAMPING * trends[smoother] + rates[1] * error
        if season > 1 and rates[2]:
            change = max(rates[2], (1 - rates[0]) / (time // season + 1)) * error
            states.seasonals[cell, smoother] = states.seasonals[cell - season, smoother] + change


@helper
def _is_outlier(cell: int, time: int, states: States) -> bool:
    """A surprise is one, unless it has a cause, or repeats that of a step or a season before."""
    surprises = states.surprises
    for season in states.seasons:
        if time >= season and surprises[cell] == surprises[cell - season]:
            return False
    return surprises[cell] != surprises[cell - 1] and not states.has_cause[cell]


@kernel
def follow(counter: Counter, states: States) -> None:
    """In a series with many zeros, nothing is a surprise."""
    for series in claim_tasks(counter, len(states.levels)):
        start = states.starts[series]
        total = floor = 0.0
        n_errors = n_zeros = 0
        for time in range(states.starts[series + 1] - start):
            cell = start + time
            value = states.values[cell]
            floor = value if value < floor else floor
            expected = states.filled[cell - 1] if time else value
            if time >= states.seasons[0]:
                expected = max(_expected(series, _FILLER, cell, states), floor)
            is_judged = n_errors >= _FEW_ERRORS and 2 * n_zeros < time * INTERMITTENT_ZEROS
            limit = _SURPRISING * states.errors[series, _FILLER]
            n_zeros += value == 0
            if is_judged and abs(value - expected) > limit > 0:
                states.surprises[cell] = np.sign(value - expected)
                if _is_outlier(cell, time, states):
                    value = states.values[cell] = np.nan
            states.filled[cell] = value if value == value else expected
            total += states.filled[cell]
            states.totals[cell] = total
            if time < states.seasons[0]:
                _start(series, time, states)
            else:
                n_errors += value == value
                _smooth(series, time, n_errors, states)
