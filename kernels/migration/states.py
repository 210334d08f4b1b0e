"""Follows one series through time, and notes what is known of it at each."""

import numpy as np

from ..runtime.bundle import Array
from ..runtime.jit import inline, part
from .records import (
    FILLED,
    FURTHER_CHANGE,
    LOWEST,
    NOISE,
    RECENT_NOISE,
    SEASON_CHANGE,
    STEP_CHANGE,
    STEP_NOISE,
    SURPRISE,
    TOTAL,
    TRUSTED,
    ZEROS,
    History,
    States,
)

# Exponential smoothers (Holt and Winters), as the rates at which each one's level, trend and
# seasonal effects follow its errors.
SMOOTHERS = np.array(
    [[0.1, 0.0, 0.1], [0.3, 0.0, 0.15], [0.7, 0.0, 0.2], [0.5, 0.05, 0.15], [0.3, 0.0, 0.0]]
)
N_SMOOTHERS = len(SMOOTHERS)
INTERMITTENT_ZEROS = 0.1  # the chance of a zero, from which a series counts as intermittent
DAMPING = 0.95  # of a trend, at each step
_FILLER = 1  # the smoother that fills missing values
_ERROR_RATE = 0.03
_SURPRISING = 10  # times the usual error
_FEW_ERRORS = 8  # below which the usual error is not known
_FEW_CHANGES = 4  # over a season, below which those over one step may stand in


@inline
def _toward(mean: float, value: float, count: int, least_rate: float) -> float:
    """A running mean, which forgets at that rate once there are enough values."""
    return mean + (value - mean) * max(1 / count, least_rate)


@inline
def _smooth_first_season(time: int, season: int, states: States) -> None:
    """Every level is the mean so far. A whole season then gives the first seasonal effects."""
    mean = states.series[TOTAL, time] / (time + 1)
    for smoother in range(N_SMOOTHERS):
        states.levels[smoother, time] = mean
        states.trends[smoother, time] = 0.0
        states.errors[smoother, time] = 0.0
        states.seasonals[smoother, time] = 0.0
        if time == season - 1 and SMOOTHERS[smoother, 2]:
            for earlier in range(season):
                states.seasonals[smoother, earlier] = states.series[FILLED, earlier] - mean


@inline
def _expected(smoother: int, time: int, season: int, states: States) -> float:
    level = states.levels[smoother, time - 1] + DAMPING * states.trends[smoother, time - 1]
    return level + states.seasonals[smoother, time - season]


@inline
def _smooth(value: float, time: int, season: int, n_errors: int, states: States) -> None:
    """A missing value corrects nothing."""
    for smoother in range(N_SMOOTHERS):
        level_rate = SMOOTHERS[smoother, 0]
        seasonal_rate = SMOOTHERS[smoother, 2] if season > 1 else 0.0
        if seasonal_rate:  # the first seasons are averaged
            seasonal_rate = max(seasonal_rate, (1 - level_rate) / (time // season + 1))
        error = 0.0
        usual_error = states.errors[smoother, time - 1]
        if value == value:
            error = value - _expected(smoother, time, season, states)
            usual_error = _toward(usual_error, abs(error), n_errors, _ERROR_RATE)
        trend = DAMPING * states.trends[smoother, time - 1]
        seasonal = states.seasonals[smoother, time - season]
        states.levels[smoother, time] = (
            states.levels[smoother, time - 1] + trend + level_rate * error
        )
        states.trends[smoother, time] = trend + SMOOTHERS[smoother, 1] * error
        states.seasonals[smoother, time] = seasonal + seasonal_rate * error
        states.errors[smoother, time] = usual_error


@inline
def _is_outlier(history: History, series: int, time: int, states: States) -> bool:
    """A surprise is one, unless it repeats that of a step or a season before, or a known column
    may be its cause."""
    surprises = states.series[SURPRISE]
    if not surprises[time] or surprises[time] == surprises[time - 1]:
        return False
    for season in history.seasons:
        if time >= season and surprises[time] == surprises[time - season]:
            return False
    known = history.known[history.starts[series] :]
    for column in range(known.shape[1]):
        now, before = known[time, column], known[time - history.seasons[0], column]
        if now != before and (now == now or before == before):
            return False
    return True


@part
def follow_values(history: History, series: int, length: int, states: States) -> None:
    """Write the trusted and the filled values, their totals and the smoothers, for the first
    `length` times. In a series with many zeros, nothing is a surprise."""
    values = history.values[history.starts[series] :]
    season = history.seasons[0]
    total = 0.0
    lowest = values[0]
    n_errors = n_zeros = 0
    for time in range(length):
        value = values[time]
        if value < lowest:
            lowest = value
        if time < season:
            expected = states.series[FILLED, time - 1] if time else value
        else:
            expected = max(_expected(_FILLER, time, season, states), min(lowest, 0.0))
        states.series[SURPRISE, time] = 0
        if n_errors >= _FEW_ERRORS and 2 * n_zeros < time * INTERMITTENT_ZEROS:
            if abs(value - expected) > _SURPRISING * states.errors[_FILLER, time - 1] > 0:
                states.series[SURPRISE, time] = np.sign(value - expected)
            if _is_outlier(history, series, time, states):
                value = np.nan
        n_zeros += values[time] == 0
        filled = value if value == value else expected
        total += filled
        states.series[TRUSTED, time] = value
        states.series[FILLED, time] = filled
        states.series[TOTAL, time] = total
        states.series[LOWEST, time] = lowest
        if time < season:
            _smooth_first_season(time, season, states)
        else:
            n_errors += value == value
            _smooth(value, time, season, n_errors, states)


@part
def follow_changes(history: History, length: int, states: States) -> None:
    """Write the noises and the chance of a zero, which only trusted values count towards."""
    values = states.series[TRUSTED]
    season = history.seasons[0]
    noise = recent_noise = step_noise = 0.0
    n_changes = n_steps = n_nonzero = n_beside_zero = 0
    latest = values[0]
    for time in range(length):
        value = values[time]
        if time and value == value:
            n_steps += 1
            step_noise = _toward(step_noise, abs(value - latest), n_steps, 1 / max(2 * season, 12))
            latest = value
        before = values[time - season] if time >= season else np.nan
        change = abs(value - before)
        if change == change:
            n_changes += 1
            noise = _toward(noise, change, n_changes, 0.0)
            recent_noise = _toward(recent_noise, change, n_changes, 1 / max(season, 4))
        if time and time < season:  # in the first season, the value before stands in
            before = values[time - 1]
        if value == value and before == before:
            n_nonzero += (value != 0) + (before != 0)
            n_beside_zero += (value == 0) != (before == 0)
        has_enough = n_changes >= min(season, _FEW_CHANGES)
        states.series[NOISE, time] = noise if has_enough else max(noise, step_noise)
        states.series[RECENT_NOISE, time] = recent_noise if has_enough else max(noise, step_noise)
        states.series[STEP_NOISE, time] = step_noise
        states.series[ZEROS, time] = n_beside_zero / max(n_nonzero, 1)


@inline
def _follow_change(values: Array, length: int, season: int, lag: int, out: Array) -> None:
    mean = 0.0
    count = 0
    for time in range(length):
        if time >= season + lag:
            earlier = values[time - lag] - values[time - lag - season]
            change = abs(values[time] - values[time - season] - earlier)
            if change == change:
                count += 1
                mean = _toward(mean, change, count, 1 / max(2 * season, 12))
        out[time] = mean if count else np.nan


@part
def follow_second_changes(history: History, length: int, states: States) -> None:
    """They show how well each kind of repetition would have forecast the series."""
    values = states.series[TRUSTED]
    season = history.seasons[0]
    further = history.seasons[1] if len(history.seasons) > 1 else 2 * season
    _follow_change(values, length, season, 1, states.series[STEP_CHANGE])
    _follow_change(values, length, season, season, states.series[SEASON_CHANGE])
    _follow_change(values, length, season, further, states.series[FURTHER_CHANGE])


@part
def follow_known(history: History, series: int, length: int, states: States) -> None:
    """The slopes are fitted to the changes over a season, which hold no seasonal effect."""
    values = states.series[TRUSTED]
    known = history.known[history.starts[series] :]
    season = history.seasons[0]
    for column in range(known.shape[1]):
        usual = products = squares = 0.0
        count = 0
        for time in range(length):
            if known[time, column] == known[time, column]:
                count += 1
                usual = _toward(usual, known[time, column], count, SMOOTHERS[0, 0])
            if time >= season:
                change = known[time, column] - known[time - season, column]
                product = change * (values[time] - values[time - season])
                if product == product:
                    products += product
                    squares += change * change
            states.usual_known[column, time] = usual if count else np.nan
            states.slopes[column, time] = products / squares if squares else np.nan
