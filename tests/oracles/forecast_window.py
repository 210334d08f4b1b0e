"""The stages of a forecaster's window, one time and one smoother at a time."""

import numpy as np


def trust(distance, limit):
    return 1 / (1 + min(abs(distance) / limit, 1e30) ** 4)


def upper_median(values):
    return sorted(values)[len(values) // 2]


def pattern_of(values, season):
    length = len(values)
    if season == 1 or length < 2 * season:
        return np.zeros(length)
    starts = range(length % season, length, season)
    blocks = [[v for v in values[start : start + season] if v == v] for start in starts]
    medians = [upper_median(block) if block else np.nan for block in blocks]
    deviations = []
    for time, value in enumerate(values):
        place = np.clip((time - starts[0] + 0.5) / season - 0.5, 0, len(medians) - 1)
        index = min(int(place), len(medians) - 2)
        share = place - index
        deviations.append(value - (1 - share) * medians[index] - share * medians[index + 1])
    effects = []
    for phase in range(season):
        seen = [each for each in deviations[phase::season] if each == each]
        effects.append(np.median(seen + [0] * (1 - len(seen) % 2)) if len(seen) > 1 else 0)
    return np.resize(effects - np.mean(effects), length)


def cleaned(values, season, size):
    """Rows of the running median, the noise, the weight and the clean value."""
    length, pattern, adjusted = len(values), pattern_of(values, season), []
    for value, effect in zip(values, pattern, strict=True):
        adjusted.append(value - effect if value == value else adjusted[-1])
    changes = sorted(each for each in np.abs(np.diff(adjusted)) if each > 1e-12 * size)
    change = changes[int(0.8 * len(changes))] if changes else 1e-12 * size
    rows = []
    for time, value in enumerate(values):
        start = np.clip(time - 2, 0, length - 5)
        median = np.median(adjusted[start : start + 5]) if length >= 5 else adjusted[time]
        noise = change * max(abs(median) / size, 1)
        expected = median + pattern[time]
        is_seen_once = season > 1 and time < season and time + season >= length
        limit = 6 * (noise + 0.3 * abs(pattern[time]) + is_seen_once * abs(median))
        weight = trust(value - expected, limit) if value == value else 0
        rows.append([median, noise, weight, expected + weight * np.nan_to_num(value - expected)])
    return np.transpose(rows)


def additive_effects(residuals, weights, season, reliability):
    """Of each time and the next season's, from the other times at its phase."""
    length, effects = len(residuals), []
    for time in range(length + season):
        others = np.array([t for t in range(time % season, length, season) if t != time], int)
        masses = weights[others] * 0.92 ** (np.abs(others - time) / season)
        effects.append(masses @ residuals[others] / masses.sum() if masses.sum() else 0)
    return reliability * np.array(effects)


def smoothed(values, weights, noises, level_rate, trend_rate, damping, restarts):
    """The last level and trend."""
    level, trend, count, trend_count = values[0], 0, 1e-9, 1e-9
    for value, weight, noise in zip(values, weights, noises, strict=True):
        trend *= damping
        miss = value - level - trend
        kept = 1 / (1 + weight * min(abs(miss) / (3 * noise), 1e30) ** 4)
        count = count * (kept if restarts else 1) + weight
        of_line = (4 * count - 2) / (count * (count + 1)) if damping else 0
        level += trend + miss * min(weight * max(level_rate, 1 / count, of_line), 1)
        trend_count += weight * kept
        if damping:
            seen = max(trend_count, 2)
            rate = max(trend_rate, 6 / (seen * (seen + 1)), level_rate / (seen - 1))
            trend += np.clip(trend_count - 1, 0, 1) * weight * kept * rate * miss
    return level, trend
