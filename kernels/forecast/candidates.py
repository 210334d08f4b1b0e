"""The simple forecasts from a window, and their errors when they were made at earlier origins."""

import numpy as np

from ..runtime.bundle import Array
from ..runtime.jit import helper, inline
from ..runtime.simd import load, maximum, splat, square_root, store
from .cleaning import median_of_five, median_of_three
from .records import (
    ALL_SEASONS,
    CLEAN,
    CLEAN_TOTAL,
    GIVEN_TOTAL,
    LONGER,
    N_CANDIDATES,
    N_SMOOTHED,
    N_SMOOTHERS,
    N_VIEWS,
    SHORTER,
    VALUES,
    WEIGHT,
    Window,
)
from .seasons import SMALLEST_FACTOR
from .smoothers import DAMPINGS

# The rows of `Window.candidates`.
FORECASTS, PHASE_ERRORS, RECENT_ERRORS, ERRORS, TRIAL = range(5)
_N_TRIALS = 6  # earlier forecasts, of each of the two kinds
_MOST_SLIP = 0.17  # as a share of the season
_DAMPING = float(DAMPINGS[-1])


@inline
def seasons_back(origin: int, step: int, season: int) -> int:
    """The latest time, up to the origin, that is a whole number of seasons before the target."""
    return origin + step - season * ((step + season - 1) // season)


@inline
def given(window: Window, time: int) -> float:
    """The value as it was given, even if it is an outlier; or a missing one's replacement."""
    value = window.series[VALUES, time]
    return value if value == value else window.series[CLEAN, time]


@inline
def _earlier(time: int, lag: int) -> int:
    """So many times before, if the window reaches that far."""
    return time - lag if time >= lag else time


@inline
def mean_up_to(window: Window, time: int, width: int) -> float:
    """Of so many clean values, or of as many as there are."""
    totals = window.series[CLEAN_TOTAL]
    before = totals[time - width] if time >= width else 0.0
    return window.series[VALUES, 0] + (totals[time] - before) / min(width, time + 1)


@helper
def _rise(window: Window, time: int, season: int, width: int) -> float:
    """The mean change over a season, of so many clean values up to a time."""
    width = min(width, time + 1 - season)
    if width < 1:
        return 0.0
    return mean_up_to(window, time, width) - mean_up_to(window, time - season, width)


@inline
def _median_of_seasons(clean: Array, time: int, season: int) -> float:
    before = _earlier(time, season)
    return median_of_three(clean[time], clean[before], clean[_earlier(before, season)])


@helper
def _write_repeats(origin: int, step: int, season: int, window: Window, out: Array) -> None:
    """Seven ways to repeat the last seasons."""
    clean = window.series[CLEAN]
    back = seasons_back(origin, step, season)
    back = back if back >= 0 else origin
    lag = origin + step - back
    count = min(back // season + 1, 6)
    total = 0.0
    for index in range(count):
        total += clean[back - index * season] - clean[back]
    span = max(min(count - 1, 3), 1) * season
    rise = mean_up_to(window, origin, season) - mean_up_to(window, _earlier(origin, season), season)
    out[0] = given(window, back)
    out[1] = _median_of_seasons(clean, back, season)
    out[2] = clean[back] + total / count
    out[3] = clean[back] + (clean[back] - clean[_earlier(back, season)]) * lag / season
    out[4] = clean[back] + (clean[back] - clean[_earlier(back, span)]) * lag / span
    out[5] = clean[back] + rise * lag / season
    out[6] = clean[back] + clean[origin] - clean[_earlier(origin, lag)]


@helper
def _write_drifts(origin: int, step: int, season: int, window: Window, out: Array) -> None:
    """Five ways to go on from the last seasons that average some noise away."""
    clean = window.series[CLEAN]
    back = seasons_back(origin, step, season)
    back = back if back >= 0 else origin
    n_seasons = (origin + step - back) / season
    before = _earlier(back, season)
    lately = _rise(window, origin, season, season // 4 + 2)
    steadily = _rise(window, origin, season, 2 * season + 2)
    nearby = _rise(window, min(back + 1, origin), season, 3)
    latest = _rise(window, origin, season, season)
    older = clean[before] + latest * (back - before) / season
    out[0] = clean[back] + n_seasons * lately
    out[1] = clean[back] + n_seasons * nearby
    out[2] = (clean[back] + older) / 2 + n_seasons * lately
    out[3] = (clean[back] + older) / 2 + n_seasons * steadily
    out[4] = clean[back] + n_seasons * _rise(window, origin, season, 5 * season + 5)


@helper
def best_lag(length: int, season: int, direction: int, window: Window) -> int:
    """Of those within `_MOST_SLIP` of the season on one side, the one at which the last season's
    values are nearest to earlier ones."""
    clean = window.series[CLEAN]
    best, least = max(season + direction, 1), np.inf
    for slip in range(1, int(_MOST_SLIP * min(season, 200)) + 1):
        lag = season + direction * slip
        distance = 0.0 if length >= season + lag else np.inf
        for time in range(max(length - season, lag), length):
            distance += abs(clean[time] - clean[time - lag])
        if distance < least:
            best, least = lag, distance
    return best


@helper
def _write_neighbours(origin: int, step: int, season: int, window: Window, out: Array) -> None:
    """Three ways to repeat a season that has grown shorter or longer, or whose timing wavers."""
    clean = window.series[CLEAN]
    for index, fact in enumerate((SHORTER, LONGER)):
        back = seasons_back(origin, step, int(window.facts[fact]))
        out[index] = clean[back if back >= 0 else origin]
    back = seasons_back(origin, step, season)
    out[2] = mean_up_to(window, min(back + 1, origin) if back >= 0 else origin, 3)


@helper
def _write_further_repeats(
    origin: int, step: int, season: int, further: int, window: Window, out: Array
) -> None:
    """Five ways to repeat the further season, if the window reaches that far."""
    clean = window.series[CLEAN]
    back = seasons_back(origin, step, season)
    back = back if back >= 0 else origin
    far = seasons_back(origin, step, further)
    far = far if far >= 0 else back
    lag = origin + step - far
    then = _earlier(origin, lag)
    out[0] = given(window, far)
    out[1] = _median_of_seasons(clean, far, further)
    out[2] = clean[far] + clean[back] - clean[_earlier(back, lag)]
    out[3] = clean[far] + clean[origin] - clean[then]
    out[4] = clean[far] + mean_up_to(window, origin, season) - mean_up_to(window, then, season)


@helper
def _write_levels(origin: int, step: int, window: Window, out: Array) -> None:
    """Four levels, with the seasons put back. The first and the last believe any outlier."""
    factors, addends = window.factors[ALL_SEASONS], window.addends[ALL_SEASONS]
    adjusted = window.adjusted[ALL_SEASONS]
    out[0] = (given(window, origin) - addends[origin]) / max(factors[origin], SMALLEST_FACTOR)
    out[1] = median_of_three(
        adjusted[origin], adjusted[max(origin - 1, 0)], adjusted[max(origin - 2, 0)]
    )
    out[2] = median_of_five(adjusted, origin - 4) if origin >= 4 else out[1]
    out[3] = window.series[VALUES, 0] + window.series[GIVEN_TOTAL, origin] / (origin + 1)
    for index in range(4):
        out[index] = out[index] * factors[origin + step] + addends[origin + step]


@helper
def write_forecasts(
    first: int, origin: int, step: int, season: int, further: int, window: Window, out: Array
) -> None:
    """Every candidate's. The smoothers began at `first`."""
    out[:N_SMOOTHERS] = step
    out[N_SMOOTHERS - 1] = _DAMPING * (1 - _DAMPING**step) / (1 - _DAMPING)
    steps = load(out, 0, 8)
    for view in range(N_VIEWS):
        levels = load(window.levels[view], (origin - first) * N_SMOOTHERS, 8)
        trends = load(window.trends[view], (origin - first) * N_SMOOTHERS, 8)
        factors = splat(window.factors[view, origin + step], 8)
        addends = splat(window.addends[view, origin + step], 8)
        store(out, view * N_SMOOTHERS, (levels + steps * trends) * factors + addends)
    _write_repeats(origin, step, season, window, out[N_SMOOTHED:])
    _write_further_repeats(origin, step, season, further, window, out[N_SMOOTHED + 7 :])
    _write_levels(origin, step, window, out[N_SMOOTHED + 12 :])
    _write_drifts(origin, step, season, window, out[N_SMOOTHED + 16 :])
    _write_neighbours(origin, step, season, window, out[N_SMOOTHED + 21 :])


@helper
def write_errors(
    first: int,
    latest: int,
    stride: int,
    step: int,
    season: int,
    further: int,
    window: Window,
    out: Array,
) -> float:
    """Of forecasts of that step, for the `latest` target and some a `stride` apart before it. Each
    is the square of a mean square root, which one shift moves little. Returns their weight."""
    trial = window.candidates[TRIAL]
    out[:] = 0.0
    total = 0.0
    for index in range(_N_TRIALS):
        target = latest - index * stride
        if target - step < first:
            break
        weight = window.series[WEIGHT, target]
        total += weight
        write_forecasts(first, target - step, step, season, further, window, trial)
        for start in range(0, N_CANDIDATES, 8):
            misses = load(trial, start, 8) - splat(window.series[CLEAN, target], 8)
            roots = square_root(maximum(misses, splat(0.0, 8) - misses))
            store(out, start, load(out, start, 8) + splat(weight, 8) * roots)
    share = 1 / max(total, 1e-9)
    for index in range(N_CANDIDATES):
        out[index] = (out[index] * share) ** 2
    return total / _N_TRIALS
