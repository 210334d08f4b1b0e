"""Makes the network's inputs for each question, from the window that ends at its origin.

The inputs have no unit and are bounded, so one network serves series of any size. Its weights and
saved models depend on them, so a change here needs new weights and a new version of the model file.
"""

import numpy as np

from ..runtime.atomics import claim_tasks
from ..runtime.bundle import Array, Counter
from ..runtime.jit import helper, inline, kernel, part
from .candidates import (
    ERRORS,
    FORECASTS,
    PHASE_ERRORS,
    RECENT_ERRORS,
    TRIAL,
    best_lag,
    given,
    mean_up_to,
    seasons_back,
    write_errors,
    write_forecasts,
)
from .cleaning import clean, select
from .records import (
    ALL_SEASONS,
    CLEAN,
    CLEAN_TOTAL,
    FIRST_AMOUNT,
    FIRST_ERROR,
    GIVEN_TOTAL,
    LONGER,
    MEDIAN,
    MULTIPLICATIVE,
    N_CANDIDATES,
    N_SMOOTHED,
    N_SMOOTHERS,
    N_VIEWS,
    NOISE,
    OFFSET,
    PATTERN,
    SHORTER,
    SIZE,
    VALUES,
    WEIGHT,
    Features,
    History,
    Questions,
    Window,
)
from .seasons import write_views
from .smoothers import first_smoothed, follow_view

N_SUMMARY = 27
_FARTHEST = 50.0  # that a candidate is from the base, in scales
_LATELY = 30  # times
_LAGS = 4


@inline
def _bounded(value: float) -> float:
    """Much the same near 0, and never beyond 4."""
    return value / (1 + abs(value) / 4)


@inline
def _contrast(one: float, other: float) -> float:
    """Of two sizes: much like the logarithm of their ratio, and never beyond 2."""
    return 2 * (one - other) / (one + other + 1e-300)


@helper
def _typical(errors: Array, count: int) -> float:
    """Their harmonic mean, which is near the best of them."""
    total = 0.0
    for index in range(count):
        total += 1 / (errors[index] + 1e-300)
    return count / total


@helper
def _copy_window(history: History, start: int, last: int, window: Window) -> int:
    """The cells up to `last`, from the first one that is present. Returns their number."""
    start = max(start, last + 1 - history.longest_window)
    while history.values[start] != history.values[start]:
        start += 1
    for cell in range(start, last + 1):
        window.series[VALUES, cell - start] = history.values[cell]
    return last + 1 - start


@helper
def _summarise_zeros(length: int, window: Window, out: Array) -> None:
    values = window.series[VALUES]
    n_zeros = n_lately = n_changes = n_missing = since_zero = since_other = 0
    for time in range(length):
        is_zero = values[time] == 0
        n_zeros += is_zero
        n_changes += is_zero != (values[max(time - 1, 0)] == 0)
        since_zero = 0 if is_zero else since_zero + 1
        since_other = since_other + 1 if is_zero else 0
        if time >= length - _LATELY:
            n_lately += is_zero
            n_missing += values[time] != values[time]
    out[0] = n_lately / min(length, _LATELY)
    out[1] = 2 * np.sqrt(n_zeros / length)
    out[2] = 2 * np.sqrt(n_changes / length)
    out[3] = np.log1p(since_zero) / 2 if n_zeros else 0.0
    out[4] = np.log1p(since_other) / 2
    out[5] = 2 * n_missing / min(length, _LATELY)


@helper
def _summarise_noise(first: int, length: int, window: Window, out: Array) -> None:
    """How the values lie about the running median, and how the changes follow one another."""
    adjusted = window.adjusted[ALL_SEASONS]
    removed = n_outliers = skew = sizes = lately = alike = since_shift = 0.0
    before = 0.0
    for time in range(first, length):
        noise = window.series[NOISE, time]
        value = given(window, time)
        removed += _bounded((value - window.series[CLEAN, time]) / (8 * noise))
        if window.series[VALUES, time] == value:
            n_outliers += 1 - window.series[WEIGHT, time]
        skew += _bounded(
            (value - window.series[PATTERN, time] - window.series[MEDIAN, time]) / noise
        )
        change = _bounded((adjusted[time] - adjusted[max(time - 1, 0)]) / noise)
        sizes += abs(change)
        lately += 0.2 * (abs(change) - lately)
        alike += abs(change + before) - abs(change - before)
        before = change
        jump = abs(window.series[MEDIAN, time] - window.series[MEDIAN, max(time - 1, 0)]) / noise
        since_shift = since_shift / (1 + min(jump / 3, 1e9) ** 4) + 1
    count = length - first
    out[0] = _bounded(30 * removed / count)
    out[1] = np.log1p(n_outliers)
    out[2] = _bounded(8 * skew / count)
    out[3] = 3 * sizes / count - 1.5
    out[4] = _contrast(lately, sizes / count)
    out[5] = 2 * alike / (sizes + 1)
    out[6] = np.log(count / since_shift) / 2


@part
def follow_window(history: History, length: int, end: int, season: int, window: Window) -> None:
    """All that does not depend on the step."""
    clean(history, length, season, window)
    write_views(history, length, end, season, window)
    window.facts[SHORTER] = best_lag(length, season, -1, window)
    window.facts[LONGER] = best_lag(length, season, 1, window)
    first = first_smoothed(length, season)
    for view in range(N_VIEWS):
        follow_view(first, length, view, window)
    given_total = clean_total = 0.0
    for time in range(length):
        given_total += given(window, time) - window.series[VALUES, 0]
        clean_total += window.series[CLEAN, time] - window.series[VALUES, 0]
        window.series[GIVEN_TOTAL, time] = given_total
        window.series[CLEAN_TOTAL, time] = clean_total

    out = window.summary
    _summarise_zeros(length, window, out)
    _summarise_noise(first, length, window, out[6:])
    for view in range(1, N_VIEWS):
        out[11 + 2 * view] = 2 * window.reliabilities[view, 0] - 1
        out[12 + 2 * view] = 2 * window.reliabilities[view, 1] - 1
    main = history.seasons[0]
    further = history.seasons[1] if len(history.seasons) > 1 else 0
    out[21] = np.log(length) / 1.5 - 2.5
    out[22] = np.log(main) / 1.5 - 1
    out[23] = _contrast(length, 2.0 * main)
    out[24] = 2 * length / (length + 2 * further) if 1 < further <= length else 0.0
    out[25] = np.log(further / main) / 2 if 1 < further <= length else 0.0
    out[26] = np.sqrt(window.facts[OFFSET] / window.facts[SIZE] / 5)


@helper
def _consensus(window: Window, floor: float) -> tuple[float, float]:
    """The mean of the candidates, by how well each has done, and their mean distance from it. One
    that is far from the median counts as only some way from it."""
    forecasts, errors = window.candidates[FORECASTS], window.candidates[ERRORS]
    sample = window.candidates[TRIAL]
    for index in range(N_CANDIDATES):
        sample[index] = forecasts[index]
    median = select(sample, N_CANDIDATES, N_CANDIDATES // 2)
    for index in range(N_CANDIDATES):
        sample[index] = abs(forecasts[index] - median)
    reach = 2 * select(sample, N_CANDIDATES, 3 * N_CANDIDATES // 4)
    typical = _typical(errors, N_CANDIDATES) + floor
    weights = sample
    total = shift = distance = 0.0
    for index in range(N_CANDIDATES):
        weights[index] = (typical / (errors[index] + floor)) ** 2
        total += weights[index]
        shift += weights[index] * min(max(forecasts[index] - median, -reach), reach)
    mean = median + shift / total
    for index in range(N_CANDIDATES):
        distance += weights[index] * min(abs(forecasts[index] - mean), reach)
    return mean, distance / total


@helper
def _write_base(length: int, step: int, window: Window, features: Features, row: int) -> None:
    """The scale adds up some guides to the size of the error, and a floor that fades as the series
    grows."""
    floor = window.facts[SIZE] * (0.3 / length**3 + 1e-12)
    noise = window.series[NOISE, length - 1]
    level = max(abs(window.series[MEDIAN, length - 1]), window.facts[SIZE])
    noise = min(noise, 2 * level)  # among a few sales, one large one would set it
    base, distance = _consensus(window, floor + noise / 50)
    in_one_step = _typical(window.step_errors, N_SMOOTHED) + noise * (0.1 + window.summary[2]) / 2
    factor = window.factors[MULTIPLICATIVE, length - 1 + step]
    at_phase = _typical(window.candidates[PHASE_ERRORS], N_CANDIDATES)
    features.bases[row] = base
    features.scales[row] = floor + (distance + at_phase + factor * in_one_step) / 2


@helper
def _write_phase(
    length: int, back: int, season: int, scale: float, window: Window, out: Array
) -> None:
    """What the target's phase has shown in the last few seasons."""
    count = min(back // season + 1, 8) if back >= 0 else 0
    n_zeros = n_outliers = 0.0
    for index in range(count):
        n_zeros += window.series[VALUES, back - index * season] == 0
        n_outliers += 1 - window.series[WEIGHT, back - index * season]
    out[0] = 2 / (1 + count)
    out[1] = 2 * n_zeros / max(count, 1)
    out[2] = 2 * n_outliers / max(count, 1)
    out[3] = _bounded(window.series[PATTERN, back] / scale / 4) if count else 0.0


@helper
def _write_changes(
    origin: int, step: int, season: int, further: int, scale: float, window: Window, out: Array
) -> None:
    """Over one season, at the times that say most about the target's; and the pattern there."""
    clean = window.series[CLEAN]
    back, far = seasons_back(origin, step, season), seasons_back(origin, step, further)
    beside = back - 2, back - 1, back + 1, back + 2
    others = (
        back,
        back - season,
        back - 2 * season,
        far,
        far - season,
        origin,
        origin - 1,
        origin - 3,
    )
    for index, time in enumerate(beside + others):
        time = min(time - season * (time > origin), origin)
        out[index] = (
            _bounded((clean[time] - clean[time - season]) / scale) if time >= season else 0.0
        )
    back = max(back, 0)
    before, after = clean[max(back - 1, 0)], clean[min(back + 1, origin)]
    out[12] = _contrast(abs(after - before), 8 * scale) * np.sign(after - before)
    out[13] = _bounded((clean[back] - (before + after) / 2) / scale / 2)
    out[14] = _contrast(abs(given(window, back)), abs(window.series[MEDIAN, back]))
    out[15] = 2.0 * (season > 1 and back < season)


@part
def write_row(
    length: int, step: int, season: int, further: int, window: Window, features: Features, row: int
) -> None:
    """For one question about a window that has been followed."""
    forecasts = window.candidates[FORECASTS]
    phase_errors, recent_errors = window.candidates[PHASE_ERRORS], window.candidates[RECENT_ERRORS]
    first, origin = first_smoothed(length, season), length - 1
    back = seasons_back(origin, step, season)
    tried = min(step, max((length - first) // 2, 1))
    write_forecasts(first, origin, step, season, further, window, forecasts)
    n_phase = write_errors(first, back, season, tried, season, further, window, phase_errors)
    latest = origin if season > 1 else origin - 6
    stride = 1 + max(tried, season) // 4
    n_recent = write_errors(first, latest, stride, tried, season, further, window, recent_errors)
    pooled = window.candidates[ERRORS]
    for index in range(N_CANDIDATES):
        pooled[index] = (n_phase * phase_errors[index] + n_recent * recent_errors[index]) / 2
    _write_base(length, step, window, features, row)
    base, scale = features.bases[row], features.scales[row]

    out = features.inputs[row]
    out[0] = 1.0
    amounts, errors = out[FIRST_AMOUNT:], out[FIRST_ERROR:]
    step_errors = errors[N_CANDIDATES:]
    for index in range(N_CANDIDATES):
        amount = min(max((forecasts[index] - base) / scale, -_FARTHEST), _FARTHEST)
        features.candidates[row, index] = amount
        amounts[index] = _bounded(amount)
    typical = _typical(pooled, N_CANDIDATES) + 1e-3 * scale
    for index in range(N_CANDIDATES):
        errors[index] = 2 * _contrast(np.sqrt((pooled[index] + 1e-3 * scale) / typical), 1.0)
    step_error = _typical(window.step_errors, N_SMOOTHED)
    for index in range(N_SMOOTHED):
        step_errors[index] = 2 * _contrast(window.step_errors[index], step_error)

    rest = step_errors[N_SMOOTHED:]
    for index in range(N_SUMMARY):
        rest[index] = window.summary[index]
    rest = rest[N_SUMMARY:]
    _write_phase(length, back, season, scale, window, rest)
    factor = window.factors[MULTIPLICATIVE, origin + step]
    rest[4] = np.log(step) - 1.5
    rest[5] = _contrast(step, season)
    rest[6] = _contrast(step, length / 2) + 1
    rest[7] = _contrast(_typical(phase_errors, N_CANDIDATES), scale)
    rest[8] = _contrast(_typical(recent_errors, N_CANDIDATES), scale)
    rest[9] = _contrast(step_error * factor, scale)
    rest[10] = _contrast(window.series[NOISE, origin], scale)
    rest[11] = 2 * _contrast(factor, 1.0)
    rest[12] = np.arcsinh(base / scale) / 2 - 1
    rest[13] = _contrast(abs(base), window.facts[SIZE])
    rest[14] = n_phase + n_recent - 1
    level = window.levels[ALL_SEASONS, (origin - first) * N_SMOOTHERS + 2]
    for lag in range(_LAGS):
        time = max(origin - lag - 1, 0)
        expected = level * window.factors[ALL_SEASONS, time] + window.addends[ALL_SEASONS, time]
        rest[15 + lag] = _bounded((given(window, time) - expected) / window.series[NOISE, origin])
    removed = given(window, origin) - window.series[CLEAN, origin]
    rest[19] = _bounded(np.arcsinh(removed / window.facts[SIZE]))
    lately = mean_up_to(window, origin, season)
    for index in range(4):
        earlier = mean_up_to(window, max(origin - (season << index), 0), season)
        rest[20 + index] = _bounded((lately - earlier) / (scale + step_error) / (1 + index))
        time = back - (index + 1) * season
        rest[24 + index] = _bounded((given(window, time) - base) / scale) if time >= 0 else 0.0
    _write_changes(origin, step, season, further, scale, window, rest[28:])


@helper
def _write_season(
    time: int, n_further: float, window: Window, features: Features, row: int
) -> None:
    """The further season counts as its second one is seen. Until then it is much like a trend."""
    share = min(max(n_further - 1, 0.0), 1.0)
    factor, addend = window.factors[MULTIPLICATIVE, time], window.addends[MULTIPLICATIVE, time]
    features.season_factors[row] = factor + share * (window.factors[ALL_SEASONS, time] - factor)
    features.season_addends[row] = addend + share * (window.addends[ALL_SEASONS, time] - addend)


@kernel
def write_features(
    counter: Counter, window: Window, history: History, questions: Questions, features: Features
) -> None:
    """A window ends at the last value that is present, and the steps count from there."""
    for run in claim_tasks(counter, len(questions.starts) - 1):
        top, bottom = questions.starts[run], questions.starts[run + 1]
        start = history.starts[questions.series[top]]
        origin = last = start + questions.origins[top]
        while history.values[last] != history.values[last]:
            last -= 1
        length = _copy_window(history, start, last, window)
        farthest = 0
        for row in range(top, bottom):
            farthest = max(farthest, questions.steps[row] + origin - last)
        season = history.seasons[0] if history.seasons[0] <= length else 1
        further = history.seasons[1] if len(history.seasons) > 1 else 2 * season
        follow_window(history, length, length + farthest, season, window)

        lowest = highest = history.values[last]
        total = count = 0.0
        for value in window.series[VALUES, :length]:
            lowest = value if value < lowest else lowest
            highest = value if value > highest else highest
            total += abs(value) if value == value else 0.0
            count += abs(value) > 0
        for row in range(top, bottom):
            step = questions.steps[row] + origin - last
            write_row(length, step, season, further, window, features, row)
            features.zero_shares[row] = window.summary[0]
            features.lowest[row] = lowest
            features.highest[row] = highest
            features.totals[row] = total
            features.counts[row] = count
            _write_season(length - 1 + step, length / further, window, features, row)
