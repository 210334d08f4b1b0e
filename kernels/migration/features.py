"""Makes a row of features for each question, from the states of its series at its origin.

Most features are *amounts*, in the target's own unit, such as a simple forecast less the row's
base. They are divided by the row's scale, so that one model serves series of any size. A feature
that would read from before its series began is NaN. Saved models depend on these features, so they
must never change.
"""

import numpy as np

from ..runtime.atomics import claim_tasks
from ..runtime.bundle import Array, Counter
from ..runtime.jit import helper, inline, kernel, part
from .records import (
    FILLED,
    FURTHER_CHANGE,
    INTERMITTENT,
    LOWEST,
    NOISE,
    RECENT_NOISE,
    SEASON_CHANGE,
    STEADY,
    STEP_CHANGE,
    STEP_NOISE,
    TOTAL,
    YOUNG,
    ZEROS,
    Features,
    History,
    Questions,
    States,
)
from .states import (
    DAMPING,
    INTERMITTENT_ZEROS,
    N_SMOOTHERS,
    follow_changes,
    follow_known,
    follow_second_changes,
    follow_values,
)

_CYCLES = 8  # seasons that are looked back over
_LAGS = 6
_LARGEST = 1e30

# The widths of the groups of features, which come in this order.
PLAIN = 3  # the step, the chance of a zero, and the scale beside the level
PLAIN_PER_KNOWN = 2
PLAIN_PER_SEASON = 1
SIZES = 6 + N_SMOOTHERS  # amounts that say how noisy the series is
_SMOOTHED = 2 + N_SMOOTHERS
_SEASONAL = 11
_RECENT = 7 + _LAGS
_TRENDS = 5
AMOUNTS = _SMOOTHED + _SEASONAL + _RECENT + _TRENDS
AMOUNTS_PER_KNOWN = 2
AMOUNTS_PER_FURTHER_SEASON = 7


@helper
def _value(states: States, time: int) -> float:
    return states.series[FILLED, time] if time >= 0 else np.nan


@helper
def _mean(states: States, end: int, width: int) -> float:
    """Of up to `width` values, the last of which is at `end`."""
    if end < 0:
        return np.nan
    before = states.series[TOTAL, end - width] if end >= width else 0.0
    return (states.series[TOTAL, end] - before) / min(width, end + 1)


@helper
def _earlier_mean(states: States, origin: int, shift: int, width: int) -> float:
    """That so many times before the origin. Part of an earlier season is no guide to its level."""
    if shift and origin - shift + 1 < width:
        return np.nan
    return _mean(states, origin - shift, width)


@inline
def _seasons_back(origin: int, step: int, season: int) -> int:
    """The latest time, up to the origin, that is a whole number of seasons before the target."""
    return origin + step - season * ((step + season - 1) // season)


@helper
def _drift(states: States, origin: int, season: int) -> float:
    """The mean change in a step, from the first season to the last."""
    if origin < season:
        return np.nan
    return (_mean(states, origin, season) - _mean(states, season - 1, season)) / (
        origin - season + 1
    )


@helper
def _write_sizes(states: States, origin: int, back: int, season: int, out: Array) -> None:
    total = squares = 0.0
    count = 0
    for cycle in range(min(_CYCLES, back // season + 1)):
        shift = cycle * season
        effect = _value(states, back - shift) - _earlier_mean(states, origin, shift, season)
        if effect == effect:
            total += effect
            squares += effect * effect
            count += 1
    out[0] = np.sqrt(max(squares / count - (total / count) ** 2, 0.0)) if count else np.nan
    out[1] = states.series[RECENT_NOISE, origin]
    out[2] = states.series[STEP_NOISE, origin]
    out[3] = states.series[STEP_CHANGE, origin]
    out[4] = states.series[SEASON_CHANGE, origin]
    out[5] = states.series[FURTHER_CHANGE, origin]
    for smoother in range(N_SMOOTHERS):
        out[6 + smoother] = states.errors[smoother, origin]


@helper
def _write_smoothed(
    states: States, origin: int, step: int, season: int, base: float, out: Array
) -> None:
    """Each smoother's forecast; their mean, by how well each has done; and one with a drift."""
    damped_steps = DAMPING * (1 - DAMPING**step) / (1 - DAMPING)
    least_error = np.inf
    for smoother in range(N_SMOOTHERS):
        forecast = states.levels[smoother, origin] + damped_steps * states.trends[smoother, origin]
        if origin >= season - 1:
            forecast += states.seasonals[smoother, _seasons_back(origin, step, season)]
        out[smoother] = forecast - base
        least_error = min(least_error, states.errors[smoother, origin])
    total = weights = 0.0
    for smoother in range(N_SMOOTHERS):
        weight = (least_error / states.errors[smoother, origin]) ** 4 if least_error else 1.0
        total += weight * out[smoother]
        weights += weight
    out[N_SMOOTHERS] = total / weights
    out[N_SMOOTHERS + 1] = out[1] + _drift(states, origin, season) * (step + 2) / 2


@helper
def _write_seasonal(
    states: States, origin: int, back: int, season: int, base: float, out: Array
) -> None:
    """The present level, with the seasonal effects of some earlier seasons."""
    level = _mean(states, origin, season)
    total = total_share = 0.0
    count = n_shares = 0
    for cycle in range(_CYCLES):
        earlier_level = _earlier_mean(states, origin, cycle * season, season)
        effect = _value(states, back - cycle * season) - earlier_level
        if effect == effect:
            total += effect
            count += 1
            if earlier_level > 0:
                total_share += min(max(effect / earlier_level, -3.0), 3.0)
                n_shares += 1
        added = level + total / count - base if count else np.nan
        multiplied = level * (1 + total_share / n_shares) - base if n_shares else np.nan
        if cycle == 1:
            out[0] = level + effect - base
            out[1] = added
        elif cycle == 2:
            out[2] = level + effect - base
            out[3] = multiplied
        elif cycle == 3:
            out[4] = added
    out[5] = added
    out[6] = multiplied
    out[7] = level - base
    out[8] = _value(states, back - season) - base
    out[9] = _value(states, back - 1) - base
    out[10] = _value(states, back + 1) - base if back < origin else np.nan


@helper
def _write_recent(states: States, origin: int, season: int, base: float, out: Array) -> None:
    """The latest values and their range, and how they differ from those a season before."""
    lowest = highest = _value(states, origin)
    for lag in range(min(max(season, _LAGS), origin + 1)):
        lowest = min(lowest, _value(states, origin - lag))
        highest = max(highest, _value(states, origin - lag))
    half = max(season // 2, 1)
    out[0] = _value(states, origin) - base
    out[1] = lowest - base
    out[2] = highest - base
    out[3] = _mean(states, origin, 3) - _earlier_mean(states, origin, season, 3)
    out[4] = _mean(states, origin, half) - _earlier_mean(states, origin, season, half)
    whole_seasons = max((origin + 1) // season, 1) * season
    out[5] = _mean(states, origin, whole_seasons) - _mean(states, origin, season)
    out[6] = _mean(states, origin, min(whole_seasons, 4 * season)) - _mean(states, origin, season)
    for lag in range(_LAGS):
        out[7 + lag] = _value(states, origin - lag) - _value(states, origin - lag - season)


@helper
def _write_trends(states: States, origin: int, step: int, season: int, out: Array) -> None:
    """What each would add between the target and its time some seasons back."""
    back = _seasons_back(origin, step, season)
    n_seasons = (origin + step - back) // season
    level = _mean(states, origin, season)
    out[0] = n_seasons * _drift(states, origin, season) * season
    out[1] = n_seasons * (_value(states, back) - _value(states, back - season))
    out[2] = n_seasons * (level - _earlier_mean(states, origin, season, season))
    out[3] = level - _earlier_mean(states, origin, 2 * season, season)
    out[4] = level - _earlier_mean(states, origin, 4 * season, season)


@helper
def _write_further_season(
    states: States, origin: int, step: int, season: int, further: int, base: float, out: Array
) -> None:
    """What followed the like time in each of the last two of those seasons."""
    back = _seasons_back(origin, step, season)
    level = _mean(states, origin, season)
    latest = _seasons_back(origin, step, further)
    for cycle in range(2):
        value = _value(states, latest - cycle * further)
        shift = origin + step - latest + cycle * further
        out[3 * cycle] = value - base
        out[3 * cycle + 1] = value - _earlier_mean(states, origin, shift, season) + level - base
        out[3 * cycle + 2] = value - _value(states, back - shift)
    out[6] = _value(states, origin) - _value(states, latest - step)


@inline
def _write_base(
    states: States, origin: int, back: int, season: int, features: Features, row: int
) -> None:
    """The base is the seasonal naive forecast or, for intermittent demand, a mean."""
    base = _value(states, back if back >= 0 else origin)
    noise = (states.series[NOISE, origin] + states.series[RECENT_NOISE, origin]) / 2
    if not origin:  # one value shows no change
        noise = abs(base) / 2
    scale = noise
    has_negatives = states.series[LOWEST, origin] < 0
    features.kinds[row] = YOUNG if origin < max(season, 2) else STEADY
    if states.series[ZEROS, origin] >= INTERMITTENT_ZEROS and not has_negatives:
        features.kinds[row] = INTERMITTENT
        lately = _mean(states, origin, max(_CYCLES * season, 48))
        base = scale = (lately + _mean(states, origin, origin + 1)) / 2
    features.bases[row] = base
    features.scales[row] = scale
    features.noises[row] = noise
    features.has_negatives[row] = has_negatives


@part
def write_row(
    history: History,
    series: int,
    questions: Questions,
    row: int,
    states: States,
    features: Features,
) -> None:
    """For one question, about the series that `states` has followed."""
    origin = questions.origins[row]
    step = questions.steps[row]
    seasons = history.seasons
    season = seasons[0]
    back = _seasons_back(origin, step, season)
    _write_base(states, origin, back, season, features, row)
    base = features.bases[row]
    scale = features.scales[row]
    n_known = history.known.shape[1]

    plain = states.row
    plain[0] = step
    plain[1] = states.series[ZEROS, origin]
    plain[2] = scale / (abs(_mean(states, origin, season)) + scale) if scale else 0.0
    phases = plain[PLAIN + PLAIN_PER_KNOWN * n_known :]
    for index in range(len(seasons)):
        phases[index] = (history.first_periods[series] + origin + step) % seasons[index]
    n_plain = PLAIN + PLAIN_PER_KNOWN * n_known + len(seasons)

    _write_sizes(states, origin, back, season, states.row[n_plain:])
    amounts = states.row[n_plain + SIZES :]
    _write_smoothed(states, origin, step, season, base, amounts)
    _write_seasonal(states, origin, back, season, base, amounts[_SMOOTHED:])
    _write_recent(states, origin, season, base, amounts[_SMOOTHED + _SEASONAL :])
    _write_trends(states, origin, step, season, amounts[AMOUNTS - _TRENDS :])
    for column in range(n_known):
        value = questions.known[row, column]
        at_base = history.known[history.starts[series] + (back if back >= 0 else origin), column]
        usual = states.usual_known[column, origin]
        plain[PLAIN + 2 * column] = value - at_base
        plain[PLAIN + 2 * column + 1] = value - usual
        amounts[AMOUNTS + 2 * column] = (value - at_base) * states.slopes[column, origin]
        amounts[AMOUNTS + 2 * column + 1] = (value - usual) * states.slopes[column, origin]
    for index in range(1, len(seasons)):
        first = AMOUNTS + AMOUNTS_PER_KNOWN * n_known + AMOUNTS_PER_FURTHER_SEASON * (index - 1)
        _write_further_season(states, origin, step, season, seasons[index], base, amounts[first:])

    per_scale = 1 / scale if scale else 0.0
    for column in range(len(states.row)):
        value = states.row[column] if column < n_plain else states.row[column] * per_scale
        is_huge = abs(value) > _LARGEST
        features.values[row, n_known + column] = np.sign(value) * _LARGEST if is_huge else value


@kernel
def write_features(
    counter: Counter, states: States, history: History, questions: Questions, features: Features
) -> None:
    """Each row starts with room for the known columns themselves, which is left as it is."""
    for series in claim_tasks(counter, len(history.starts) - 1):
        length = 0
        for row in range(questions.starts[series], questions.starts[series + 1]):
            length = max(length, questions.origins[row] + 1)
        follow_values(history, series, length, states)
        follow_changes(history, length, states)
        follow_second_changes(history, length, states)
        follow_known(history, series, length, states)
        for row in range(questions.starts[series], questions.starts[series + 1]):
            write_row(history, series, questions, row, states, features)
