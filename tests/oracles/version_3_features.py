"""One row of a forecaster's features, from a copy of its series that ends at the origin."""

import warnings

import numpy as np

SMOOTHERS = [(0.1, 0, 0.1), (0.3, 0, 0.15), (0.7, 0, 0.2), (0.5, 0.05, 0.15), (0.3, 0, 0)]
NAN = float("nan")


def forgetful_mean(values, rate, default=0.0):
    """Of those that are not NaN."""
    mean = default
    for count, value in enumerate((v for v in values if v == v), 1):
        mean = value if count == 1 else mean + (value - mean) * max(1 / count, rate)
    return mean


def smooth(y, first_season, m, rates):
    """The forecast of each later time, the error, and the forecast of a step from the end."""
    level = np.mean(first_season)
    if len(y) < m:
        return [], 0.0, lambda _: level
    alpha, beta, gamma = rates
    effects = [value - level if gamma else 0 for value in first_season]
    trend = 0
    expected = []
    for t in range(m, len(y)):
        trend *= 0.95
        expected.append(level + trend + effects[t - m])
        error = np.nan_to_num(y[t] - expected[-1])
        rate = max(gamma, (1 - alpha) / (t // m + 1)) if gamma and m > 1 else 0
        level += trend + alpha * error
        trend += beta * error
        effects.append(effects[t - m] + rate * error)

    def ahead(step):
        drift = sum(0.95**k for k in range(1, step + 1)) * trend
        return level + drift + effects[-m:][(step - 1) % m]

    return expected, forgetful_mean(np.abs(y[m:] - expected), 0.03), ahead


def fill(y, given, m):
    filled = []
    for value in y[:m]:
        filled.append(value if value == value else filled[-1])
    for t, expected in enumerate(smooth(y, filled, m, SMOOTHERS[1])[0], m):
        filled.append(y[t] if y[t] == y[t] else max(expected, min(np.nanmin(given[: t + 1]), 0)))
    return np.array(filled)


def trusted(y, known, seasons):
    """With NaN for the outliers."""
    m = seasons[0]
    kept = y.copy()
    surprises = np.zeros(len(y))
    for t in range(m, len(y)):
        if np.count_nonzero(~np.isnan(kept[m:t])) < 8 or np.mean(y[:t] == 0) >= 0.05:
            continue
        _, usual, ahead = smooth(kept[:t], fill(kept[:m], y, m), m, SMOOTHERS[1])
        error = y[t] - max(ahead(1), min(np.nanmin(y[: t + 1]), 0))
        if abs(error) > 10 * usual > 0:
            surprises[t] = np.sign(error)
            repeats = any(surprises[t - lag] == surprises[t] for lag in (1, *seasons) if lag <= t)
            if not repeats and np.array_equal(known[t], known[t - m], equal_nan=True):
                kept[t] = NAN
    return kept


def changes(values, lag):
    return np.array([values[t] - values[t - lag] for t in range(lag, len(values))])


def row(given, known, known_ahead, step, seasons, first_period):
    """The features, the base and the scale."""
    y = trusted(given, known, seasons)
    m, o = seasons[0], len(y) - 1
    filled = fill(y, given, m)

    def at(t):
        return filled[t] if t >= 0 else NAN

    def mean(end, width):
        return (
            filled[max(end + 1 - width, 0) : end + 1].mean()
            if end == o or end + 1 >= width
            else NAN
        )

    def like(season):
        return max(t for t in range(o + step, -season - 1, -season) if t <= o)

    back, level = like(m), mean(o, m)
    seasonal = np.abs(changes(y, m))
    step_noise = forgetful_mean(np.abs(np.diff(y[y == y])), 1 / max(2 * m, 12))
    noise = recent = max(step_noise, forgetful_mean(seasonal, 0))
    if np.count_nonzero(seasonal == seasonal) >= min(m, 4):
        noise, recent = np.nanmean(seasonal), forgetful_mean(seasonal, 1 / max(m, 4))
    pairs = np.array([(y[t], y[t - m if t >= m else t - 1]) for t in range(1, o + 1)]).reshape(
        -1, 2
    )
    pairs = pairs[~np.isnan(pairs).any(axis=1)] != 0
    zeros = np.sum(pairs[:, 0] != pairs[:, 1]) / max(pairs.sum(), 1)
    base = at(back if back >= 0 else o)
    scale = (noise + recent) / 2 if o else abs(base) / 2
    if zeros >= 0.1 and np.nanmin(given) >= 0:
        base = scale = (mean(o, max(8 * m, 48)) + filled.mean()) / 2

    levels = np.array([mean(o - k * m, m) for k in range(8)])
    effects = np.array([at(back - k * m) for k in range(8)]) - levels
    shares = np.clip(effects / np.where(levels > 0, levels, NAN), -3, 3)
    with warnings.catch_warnings(action="ignore"):
        spread = np.nanstd(effects)
        added = [level + np.nanmean(effects[:k]) for k in (2, 4, 8)]
        multiplied = [level * (1 + np.nanmean(shares[:k])) for k in (3, 8)]
    _, errors, aheads = zip(*(smooth(y, filled[:m], m, rates) for rates in SMOOTHERS), strict=True)
    smoothed = [ahead(step) for ahead in aheads]
    best = np.average(smoothed, weights=np.array(errors) ** -4.0 if min(errors) else None)
    drift = (level - filled[:m].mean()) / (o - m + 1) if o >= m else NAN
    lately = filled[-max(m, 6) :]
    guesses = [*smoothed, best, smoothed[1] + drift * (step + 2) / 2]
    guesses += [level + effects[1], added[0], level + effects[2], multiplied[0], *added[1:]]
    guesses += [multiplied[1], level, at(back - m), at(back - 1), at(back + 1) if back < o else NAN]
    guesses += [at(o), lately.min(), lately.max()]

    lags = 1, m, seasons[1] if len(seasons) > 1 else 2 * m
    seconds = [np.abs(changes(changes(y, m), lag)) for lag in lags]
    amounts = [spread, recent, step_noise]
    amounts += [forgetful_mean(each, 1 / max(2 * m, 12), NAN) for each in seconds]
    amounts += [*errors, *(guess - base for guess in guesses)]
    amounts += [mean(o, width) - mean(o - m, width) for width in (3, max(m // 2, 1))]
    amounts += [mean(o, m * min(max((o + 1) // m, 1), most)) - level for most in (o + 1, 4)]
    amounts += [at(o - lag) - at(o - lag - m) for lag in range(6)]
    trends = drift * m, at(back) - at(back - m), level - levels[1]
    amounts += [trend * (o + step - back) / m for trend in trends]
    amounts += [level - levels[2], level - levels[4]]
    plain = [*known_ahead, step, zeros, scale / (abs(level) + scale) if scale else 0]
    for x, value in zip(known.T, known_ahead, strict=True):
        products = changes(x, m) * changes(y, m)
        squares = np.sum(changes(x, m)[products == products] ** 2)
        slope = np.nansum(products) / squares if squares else NAN
        rises = [value - x[back if back >= 0 else o], value - forgetful_mean(x, 0.1, NAN)]
        plain += rises
        amounts += [rise * slope for rise in rises]
    plain += [(first_period + o + step) % season for season in seasons]
    for further in seasons[1:]:
        for t in like(further), like(further) - further:
            shift = o + step - t
            amounts += [at(t) - base, at(t) - mean(o - shift, m) + level - base]
            amounts += [at(t) - at(back - shift)]
        amounts.append(at(o) - at(like(further) - step))
    return [*plain, *(np.array(amounts) * (1 / scale if scale else 0))], base, scale
