"""Tells a window's level from its outliers, by medians, which follow a shift and ignore a spike."""

import numpy as np

from ..runtime.bundle import Array
from ..runtime.jit import helper, inline, part
from .records import (
    CLEAN,
    MEDIAN,
    NOISE,
    OFFSET,
    PATTERN,
    SIZE,
    VALUES,
    WEIGHT,
    History,
    Window,
)

_SAMPLE = 200  # of the latest values, that the size and the noise are taken from
_ORDINARY = 0.8  # the quantile of the changes that is the noise
_OUTLYING = 6.0  # times the noise: a value that far from the running median has half its weight
_PATTERN_ERROR = 0.3  # of a rough seasonal effect, as a share of it
_LARGEST_PEAK = 6.0  # times the level: what the season may do at a phase that was seen only once


@helper
def select(values: Array, count: int, rank: int) -> float:
    """The value of that rank among the first `count`. The smaller ones end up before it."""
    low, high = 0, count
    while high - low > 1:
        pivot = values[(low + high) // 2]
        less = low
        for index in range(low, high):
            value = values[index]
            values[index] = values[less]
            values[less] = value
            less += value < pivot
        if rank < less:
            high = less
            continue
        low = less
        for index in range(less, high):
            value = values[index]
            values[index] = values[low]
            values[low] = value
            low += value <= pivot
        if rank < low or low == less:
            break
    return values[rank]


@inline
def median_of_three(a: float, b: float, c: float) -> float:
    """With no branch."""
    return max(min(a, b), min(max(a, b), c))


@inline
def median_of_five(values: Array, first: int) -> float:
    """Of those from `first` on."""
    a, b, c, d = values[first], values[first + 1], values[first + 2], values[first + 3]
    low = max(min(a, b), min(c, d))
    high = min(max(a, b), max(c, d))
    return median_of_three(low, high, values[first + 4])


@inline
def trust(distance: float, limit: float) -> float:
    """Nearly 1 well within the limit, a half at it, and nearly 0 well beyond it."""
    ratio = min(abs(distance) / limit, 1e30)
    return 1 / (1 + (ratio * ratio) * (ratio * ratio))


@helper
def _write_size(history: History, length: int, window: Window) -> None:
    values, sample = window.series[VALUES], window.spare[0]
    count = n_negative = 0
    for time in range(length - 1, -1, -1):
        sample[count] = abs(values[time])
        count += abs(values[time]) > 0
        n_negative += values[time] < 0
        if count == _SAMPLE:
            break
    size = select(sample, count, count // 2) if count else history.usual_size
    window.facts[SIZE] = size
    window.facts[OFFSET] = 20 * size * (n_negative / max(count, 1)) ** 2


@helper
def _write_deviations(length: int, season: int, window: Window, deviations: Array) -> None:
    """From a broken line through the medians of whole seasons, of which there are at least two."""
    values, sample, medians = window.series[VALUES], window.spare[0], window.spare[1]
    n_seasons, first = length // season, length % season
    for index in range(n_seasons):
        count = 0
        for time in range(first + index * season, first + (index + 1) * season):
            sample[count] = values[time]
            count += values[time] == values[time]
        medians[index] = select(sample, count, count // 2) if count else np.nan
    for time in range(length):
        place = min(max((time - first + 0.5) / season - 0.5, 0.0), n_seasons - 1.0)
        index = min(int(place), n_seasons - 2)
        line = medians[index] + (place - index) * (medians[index + 1] - medians[index])
        deviations[time] = values[time] - line


@helper
def _write_pattern(length: int, season: int, window: Window) -> None:
    """Each phase's median deviation, with a 0 among an even number. One alone shows nothing."""
    pattern, sample, deviations = window.series[PATTERN], window.spare[0], window.spare[2]
    pattern[:length] = 0.0
    if season == 1 or length < 2 * season:
        return
    _write_deviations(length, season, window, deviations)
    total = 0.0
    for phase in range(season):
        count = 0
        for time in range(phase, length, season):
            sample[count] = deviations[time]
            count += deviations[time] == deviations[time]
        if count > 1:
            sample[count] = 0.0
            pattern[phase] = select(sample, count | 1, count // 2)
            total += pattern[phase]
    for phase in range(season):
        pattern[phase] -= total / season
    for time in range(season, length):
        pattern[time] = pattern[time - season]


@helper
def _usual_change(adjusted: Array, length: int, size: float, sample: Array) -> float:
    """Changes of 0 do not count, or each sale of a slow item would be an outlier."""
    count = 0
    for time in range(length - 1, 0, -1):
        sample[count] = abs(adjusted[time] - adjusted[time - 1])
        count += sample[count] > 1e-12 * size
        if count == _SAMPLE:
            break
    return select(sample, count, int(_ORDINARY * count)) if count else 1e-12 * size


@part
def clean(history: History, length: int, season: int, window: Window) -> None:
    """Write the facts, and the series from `CLEAN` to `NOISE`. The first value is present."""
    values, pattern, adjusted = window.series[VALUES], window.series[PATTERN], window.spare[1]
    _write_size(history, length, window)
    _write_pattern(length, season, window)
    for time in range(length):
        is_present = values[time] == values[time]
        adjusted[time] = values[time] - pattern[time] if is_present else adjusted[time - 1]
    size = window.facts[SIZE]
    change = _usual_change(adjusted, length, size, window.spare[0])
    for time in range(length):
        median = adjusted[time]
        if length >= 5:
            median = median_of_five(adjusted, min(max(time - 2, 0), length - 5))
        noise = change * max(abs(median) / size, 1.0)
        expected = median + pattern[time]
        weight, value = 0.0, expected
        if values[time] == values[time]:
            limit = _OUTLYING * (noise + _PATTERN_ERROR * abs(pattern[time]))
            if season > 1 and length - season <= time < season:
                limit += _LARGEST_PEAK * abs(median)
            weight = trust(values[time] - expected, limit)
            value = weight * values[time] + (1 - weight) * expected
        window.series[MEDIAN, time] = median
        window.series[NOISE, time] = noise
        window.series[WEIGHT, time] = weight
        window.series[CLEAN, time] = value
