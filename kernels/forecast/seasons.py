"""Takes the seasons out of a cleaned window, in each of the views.

A time's seasonal effect is found from the other seasons alone. So a view's errors in the past are
a fair guide to its errors in the future, and show how far its effects are to be believed.
"""

from ..runtime.bundle import Array
from ..runtime.jit import helper, inline, part
from .cleaning import trust
from .records import (
    ADDITIVE,
    ALL_SEASONS,
    CHANGING,
    CLEAN,
    LEVEL,
    MEDIAN,
    MULTIPLICATIVE,
    N_VIEWS,
    NOISE,
    OFFSET,
    UNADJUSTED,
    WEIGHT,
    History,
    Window,
)

_LONG_MEMORY, _SHORT_MEMORY = 0.92, 0.55  # the weight of a season, beside that of the next
_SHIFTED = 1.5  # times the noise: a moving average that far from the running median spans a shift
_PRIOR_RELIABILITY, _PRIOR_PRECISION = 0.6, 6.0
SMALLEST_FACTOR = 0.05  # that a value is divided by


@helper
def _moving_average(values: Array, length: int, season: int, out: Array) -> None:
    """Centred, over one season. Its ends go on with the slope of the nearest season."""
    half = season // 2
    first, last = half, length - 1 - half
    total = 0.0
    for time in range(season):
        total += values[time] - values[0]
    if last < first:
        out[:length] = values[0] + total / season
        return
    for time in range(first, last + 1):
        entering = values[min(time - half + season, length - 1)] - values[time - half]
        out[time] = values[0] + (total + (0.0 if season % 2 else entering / 2)) / season
        total += entering
    span = min(last - first, season)
    divisor = max(span, half)  # a slope from a few times is mostly noise
    for time in range(first):
        out[time] = out[first] - (first - time) * (out[first + span] - out[first]) / divisor
    for time in range(last + 1, length):
        out[time] = out[last] + (time - last) * (out[last] - out[last - span]) / divisor


@helper
def _from_other_seasons(
    length: int, season: int, memory: float, window: Window, effects: Array
) -> None:
    """The weighted gains over the weighted masses at each phase, up to a season past the end."""
    gains, masses, totals = window.spare[0], window.spare[1], window.spare[2]
    for phase in range(season):
        gain = mass = 0.0
        time = phase
        while time < length:
            effects[time], totals[time] = gain, mass
            gain = memory * (gain + gains[time])
            mass = memory * (mass + masses[time])
            time += season
        effects[time] = gain / mass if mass > 0 else 0.0
        gain = mass = 0.0
        while time >= season:
            time -= season
            total = totals[time] + mass
            effects[time] = (effects[time] + gain) / total if total > 0 else 0.0
            gain = memory * (gain + gains[time])
            mass = memory * (mass + masses[time])


@inline
def _wrapped(effects: Array, time: int, first: int, end: int, season: int) -> float:
    if time < first:
        return effects[time + season]
    return effects[time - season] if time >= end else effects[time]


@helper
def _smooth(effects: Array, first: int, end: int, season: int, half: int, out: Array) -> None:
    """The mean of each and of `half` neighbours on either side."""
    total = 0.0
    for time in range(first - half, first + half):
        total += _wrapped(effects, time, first, end, season)
    share = 1 / (2 * half + 1)
    for time in range(first, end):
        total += _wrapped(effects, time + half, first, end, season)
        out[time] = total * share
        total -= _wrapped(effects, time - half, first, end, season)


@helper
def _shrink(length: int, season: int, half: int, view: int, window: Window, effects: Array) -> None:
    """Keep as much of the smooth part of the effects, and of the rest, as the past bore out."""
    gains, masses, smooth = window.spare[0], window.spare[1], window.spare[2]
    _smooth(effects, 0, length, season, half, smooth)
    _smooth(effects, length, length + season, season, half, smooth)
    smooths = both = rests = with_smooth = with_rest = squares = 0.0
    for time in range(length):
        rest = effects[time] - smooth[time]
        smooths += masses[time] * smooth[time] * smooth[time]
        both += masses[time] * smooth[time] * rest
        rests += masses[time] * rest * rest
        with_smooth += gains[time] * smooth[time]
        with_rest += gains[time] * rest
        if masses[time] > 0:
            miss = gains[time] - masses[time] * effects[time]
            squares += miss * (miss / masses[time])
    scale = smooths + rests + squares
    first = second = _PRIOR_RELIABILITY
    if scale > 0:
        prior = _PRIOR_PRECISION * squares / scale / length + 1e-9
        smooths, both, rests = smooths / scale + prior, both / scale, rests / scale + prior
        with_smooth = with_smooth / scale + prior * _PRIOR_RELIABILITY
        with_rest = with_rest / scale + prior * _PRIOR_RELIABILITY
        determinant = smooths * rests - both * both
        first = min(max((rests * with_smooth - both * with_rest) / determinant, 0.0), 1.0)
        second = min(max((smooths * with_rest - both * with_smooth) / determinant, 0.0), 1.0)
    window.reliabilities[view, 0] = first
    window.reliabilities[view, 1] = second
    for time in range(length + season):
        effects[time] = first * smooth[time] + second * (effects[time] - smooth[time])


@helper
def _take_out(
    length: int,
    end: int,
    season: int,
    half: int,
    memory: float,
    is_ratio: bool,
    level: Array,
    view: int,
    window: Window,
) -> None:
    """Take one more season out of a view, whose factors and addends run up to `end`."""
    adjusted, factors, addends = window.adjusted[view], window.factors[view], window.addends[view]
    gains, masses, effects = window.spare[0], window.spare[1], window.spare[3]
    offset = window.facts[OFFSET]
    for time in range(length):
        weight = window.series[WEIGHT, time] * min(factors[time], 1.0)
        amplitude = level[time] + offset if is_ratio else 1.0
        gains[time] = weight * (adjusted[time] - level[time]) if amplitude > 0 else 0.0
        masses[time] = weight * max(amplitude, 0.0)
    _from_other_seasons(length, season, memory, window, effects)
    _shrink(length, season, half, view, window, effects)
    for time in range(length + season, end):
        effects[time] = effects[time - season]
    if is_ratio:
        for time in range(end):
            factors[time] *= min(max(1 + effects[time], 0.0), 4.0 * season)
            addends[time] = offset * (factors[time] - 1)
    else:
        for time in range(end):
            addends[time] = effects[time]
    for time in range(length):
        rest = window.series[CLEAN, time] - addends[time]
        adjusted[time] = rest / max(factors[time], SMALLEST_FACTOR)


@helper
def _copy_view(source: int, view: int, length: int, end: int, window: Window) -> None:
    for time in range(length):
        window.adjusted[view, time] = window.adjusted[source, time]
    for time in range(end):
        window.factors[view, time] = window.factors[source, time]
        window.addends[view, time] = window.addends[source, time]


@helper
def _write_level(length: int, season: int, window: Window) -> None:
    level, medians = window.series[LEVEL], window.series[MEDIAN]
    _moving_average(window.series[CLEAN], length, season, level)
    for time in range(length):
        distance = level[time] - medians[time]
        limit = _SHIFTED * window.series[NOISE, time]
        level[time] = medians[time] + distance * trust(distance, limit)


@part
def write_views(history: History, length: int, end: int, season: int, window: Window) -> None:
    """For the main `season`, and any further ones that the window is long enough for."""
    for time in range(length):
        window.adjusted[UNADJUSTED, time] = window.series[CLEAN, time]
    window.factors[UNADJUSTED, :end] = 1.0
    window.addends[UNADJUSTED, :end] = 0.0
    for view in range(N_VIEWS):
        _copy_view(UNADJUSTED, view, length, end, window)
        window.reliabilities[view, :] = 0.0
    level = window.series[LEVEL]
    half = (season + 12) // 20
    if season > 1:
        _write_level(length, season, window)
        _take_out(length, end, season, half, _LONG_MEMORY, False, level, ADDITIVE, window)
        _take_out(length, end, season, half, _LONG_MEMORY, True, level, MULTIPLICATIVE, window)
        _take_out(length, end, season, half, _SHORT_MEMORY, True, level, CHANGING, window)
    has_further = False
    for further in history.seasons[1:]:
        if 1 < further <= length:
            if not has_further:
                _copy_view(MULTIPLICATIVE, ALL_SEASONS, length, end, window)
            has_further = True
            long_level = window.spare[4]
            _moving_average(window.adjusted[ALL_SEASONS], length, further, long_level)
            near = (further + 12) // 40
            _take_out(length, end, further, near, 0.8, True, long_level, ALL_SEASONS, window)
    if season > 1 and not has_further:
        _take_out(length, end, season, half, _SHORT_MEMORY, False, level, ALL_SEASONS, window)
