"""Makes up series, which stand in for the history that a user lacks.

A real series shows a launch, a closure or a bad reading once if at all, which is too little to
learn from. These show them thousands of times, beside trends, seasons and noise of every size.
"""

from dataclasses import dataclass

import numpy as np

from fastml._core.types import Array


@dataclass(frozen=True)
class _Draws:
    """Random settings for some series, as columns, and random paths, as series x times."""

    rng: np.random.Generator
    n_series: int
    length: int

    @property
    def times(self) -> Array:
        return np.arange(self.length)

    def uniform(self, low: float, high: float) -> Array:
        return self.rng.uniform(low, high, (self.n_series, 1))

    def size(self, low: float, high: float) -> Array:
        """Uniform in its logarithm."""
        return np.exp(self.uniform(np.log(low), np.log(high)))

    def normal(self) -> Array:
        return self.rng.normal(size=(self.n_series, 1))

    def chance(self, share: float) -> Array:
        return self.uniform(0, 1) < share

    def noise(self, length: int | None = None) -> Array:
        return self.rng.standard_normal((self.n_series, length or self.length), np.float32)

    def shocks(self) -> Array:
        """Noise with tails that are heavy for some series."""
        noise = self.noise()
        return noise * (1 + self.uniform(-0.08, 0.12).clip(0) * (noise * noise - 2))

    def events(self, rate: Array | float) -> Array:
        """Each time has one with that chance."""
        return self.rng.random((self.n_series, self.length), np.float32) < rate

    def spell(self, longest: float) -> Array:
        """Whether each time is in one stretch of times."""
        start = self.uniform(0, self.length).astype(int)
        return (self.times >= start) & (self.times < start + self.size(1, max(longest, 2)) + 1)


def _fading(shocks: Array, memory: Array) -> Array:
    """Each time keeps that share of the one before, and adds its shock. The reach doubles."""
    path = shocks.astype(np.float64)
    reach = 1
    while reach < path.shape[1]:
        path[:, reach:] += memory**reach * path[:, :-reach]
        reach *= 2
    return path


def _level(draws: _Draws, season: int) -> Array:
    """A level and a slope that both wander, in units of the noise. Short steps show less trend."""
    pace = 1 / np.sqrt(season) if season in (1, 2, 4, 12) else 0.5 / season**0.75
    memory = np.where(draws.chance(0.5), 1, 1 - draws.size(0.01, 0.5))
    wander = draws.size(0.05, 6) * pace**0.5 * draws.chance(0.85)
    level = _fading(draws.shocks() * wander, memory)
    reach = np.maximum(wander, 0.5) * pace**0.5
    turning = draws.size(0.01, 0.5) * reach * pace**0.5 * draws.chance(0.6)
    slope = _fading(draws.noise() * turning, 1 - draws.size(0.03, 0.5) * pace**0.5)
    drift = (draws.normal() + 0.8) * draws.size(0.1, 1.5) * reach * draws.chance(0.65)
    changes = draws.events(draws.size(0.02, 0.2) * pace**2 * draws.chance(0.6)).cumsum(axis=1)
    drifts = 0.5 + draws.noise(int(changes.max()) + 1)
    slope += drift * np.take_along_axis(drifts, changes, axis=1)
    return level + slope.cumsum(axis=1)


def _pattern(draws: _Draws, season: int) -> Array:
    """One season of effects of about size 1, from smooth to jagged, and with a peak for some."""
    waves = draws.noise(season // 2 + 1) + 1j * draws.noise(season // 2 + 1)
    waves[:, 0] = 0
    waves[:, 1:] /= np.arange(1, season // 2 + 1) ** draws.uniform(0, 1 + np.log(season) / 3)
    pattern = np.fft.irfft(waves, season)
    pattern /= pattern.std(axis=1, keepdims=True)
    is_peak = np.arange(season) == draws.uniform(0, season).astype(int)
    peaks = is_peak * (1.5 + draws.normal()) * np.sqrt(season) * draws.size(0.7, 3)
    return np.where(draws.chance(0.3), peaks + pattern * draws.size(0.003, 1), pattern)


def _week(draws: _Draws, day: int, week: int) -> Array:
    """A pattern in which one or two days have a level and a shape of their own."""
    times = np.arange(week)
    is_special = (times // day + draws.rng.integers(12)) % (week // day) < draws.uniform(0.8, 2.5)
    shape = _pattern(draws, day)[:, times % day] * draws.uniform(0, 1)
    return is_special * (draws.normal() + shape) + _pattern(draws, week) * draws.size(0.02, 0.5)


def _changes(draws: _Draws, season: int) -> Array:
    """How each phase's effect wanders from season to season, or for some drifts steadily."""
    n_seasons = draws.length // season + 1
    shape = draws.n_series, n_seasons, season
    steps = _fading(
        draws.noise(n_seasons * season), draws.uniform(-0.5, 0.95).clip(0) ** (4 / season)
    )
    steps = (steps / steps.std(axis=1, keepdims=True)).reshape(shape)
    steps = np.where(draws.chance(0.2)[..., None], steps.cumsum(axis=1) + 4 * steps[:, :1], steps)
    paths = steps.cumsum(axis=1).reshape(draws.n_series, -1)[:, : draws.length]
    return paths * draws.size(0.03, 0.8)


def _repeated(draws: _Draws, pattern: Array) -> Array:
    """A long one slips for some: a little each season, as sunrise does, or by whole steps, as the
    tide does, or a logger that has begun to skip."""
    season = pattern.shape[1]
    places = draws.times.astype(float)
    if season >= 24:
        slip = draws.normal() * draws.size(0.003, 0.3) / season * draws.chance(0.2)
        n_steps = np.round(draws.size(0.7, 3.5)) * np.sign(draws.normal())
        skip = (season / (season + n_steps) - 1) * draws.chance(0.1)
        since = (draws.times - draws.uniform(-0.5, 1) * draws.length).clip(0)
        places = places * (1 + slip) + since * skip
    places = np.broadcast_to(places, (draws.n_series, draws.length))
    whole = places.astype(int)
    before, after = (np.take_along_axis(pattern, (whole + i) % season, axis=1) for i in (0, 1))
    return before + (places - whole) * (after - before)


def _seasons(draws: _Draws, seasons: list[int]) -> Array:
    """Their effects, in units of the noise."""
    main = seasons[0]
    effects = np.zeros((draws.n_series, draws.length))
    for season in filter(lambda each: each > 1, seasons):
        is_week = main > 1 and season in range(2 * main, 13 * main, main)
        pattern = _week(draws, main, season) if is_week else _pattern(draws, season)
        strength = draws.size(0.3, 20 if season < 24 else 80)
        if season != main:
            strength *= draws.size(0.1, 1)
        swell = draws.noise() * draws.size(0.01, 0.2) / np.sqrt(season)
        swell = np.exp(_fading(swell, 1 - draws.size(0.01, 1) / season))
        own = strength * _repeated(draws, pattern) * swell + _changes(draws, season)
        effects += own * draws.chance(0.75 if season < 24 or season != main else 0.9)
    if main >= 24:  # each day has a level of its own
        days = _fading(draws.noise(draws.length // main + 1), draws.uniform(-0.3, 0.9).clip(0))
        effects += days[:, draws.times // main] * draws.size(1, 150) * draws.chance(0.35)
    return effects


def _open_shares(draws: _Draws, season: int) -> Array:
    """1 when open, and 0 in the hours or on the days that some are shut."""
    places = (draws.times + draws.uniform(0, season).astype(int)) % season / season
    is_open = places >= draws.uniform(0.01, 0.6)
    return is_open | ~draws.chance(0.1 * (season > 3))


def _breaks(draws: _Draws, season: int) -> Array:
    """Factors for shifts, launches, closures and passing surges."""

    def after() -> Array:
        return draws.times >= draws.uniform(1, draws.length)

    def jump() -> Array:
        return np.exp(draws.normal().clip(-2, 2) * draws.size(0.1, 1.8))

    longest = max(2 * season, 8)
    factors = np.where(draws.chance(0.22) & after(), jump(), 1.0)
    factors *= np.where(draws.chance(0.04) & draws.spell(longest / 2), jump(), 1.0)
    factors *= ~(draws.chance(0.06) & draws.spell(longest))
    factors *= ~(draws.chance(0.02) & after())
    factors *= ~draws.events(draws.size(1, 3) / max(draws.length, 60) * draws.chance(0.05))
    since = draws.times - draws.uniform(0, draws.length).astype(int)
    ramp = ((since + 1) / np.where(draws.chance(0.3), draws.size(1, longest), 1)).clip(0, 1)
    return factors * np.where(draws.chance(0.08), ramp, 1.0)


def _as_sales(draws: _Draws, means: Array) -> Array:
    """Counts around those means: from a few a year to hundreds a day, and in lumps for some."""
    is_slow = draws.chance(0.45)  # most of which sell at much the same rate all along
    powers = np.where(is_slow, draws.uniform(-1, 1), draws.uniform(0, 1.5)).clip(0.01, 1)
    means = means**powers / ((means**powers).mean(axis=1, keepdims=True) + 1e-9)
    rates = np.where(is_slow, draws.size(0.002, 0.3), draws.size(0.1, 200))
    counts = draws.rng.poisson(means * rates)
    lumpiness = draws.uniform(-0.8, 1.3).clip(0)
    sales = counts * np.exp(lumpiness * draws.noise() / np.maximum(counts, 1) ** 0.25)
    returns = draws.events(draws.size(0.002, 0.03) * draws.chance(0.2))
    return np.where(returns, -np.abs(np.roll(sales, 1, axis=1)) - 1, sales)


def _true_values(draws: _Draws, seasons: list[int], are_sales: bool) -> Array:
    season = seasons[0]
    noise = _fading(draws.shocks(), draws.uniform(-0.7, 0.9).clip(0))
    noise = _fading(noise, draws.uniform(-1, 0.9).clip(0) * (season >= 24))
    spikes = draws.events(draws.size(0.005, 0.1) * draws.chance(0.15))
    noise += spikes * (draws.noise() + draws.normal() + 0.5) * draws.size(2, 15)
    level = _level(draws, season)
    if season >= 24:  # a slow swell, as of the weather
        swell = _fading(draws.noise(), 1 - draws.size(0.05, 1) / season).cumsum(axis=1)
        level = np.where(draws.chance(0.12), swell * draws.size(0.1, 3) / season**1.5, level)
    line = draws.normal() * draws.times * draws.size(0.3, 1000)
    level = np.where(draws.chance(0.04), line, level)
    effects = _seasons(draws, seasons)
    # The noise, as a share of the level, is no more than leaves the rest within reason.
    ranges = (
        np.ptp(level, axis=1, keepdims=True) / 2.5
        + np.abs(effects).max(axis=1, keepdims=True) / 1.5
    )
    share = 1 / (1 / draws.size(0.01, 1) + ranges)
    level = share * (level - level.min(axis=1, keepdims=True))
    level = np.where(draws.chance(0.35), np.exp(level), 1 + level)
    is_additive = draws.chance(0.3)
    values = np.where(
        is_additive, level + share * (effects + noise), level * np.exp(share * (effects + noise))
    )
    factors = _breaks(draws, season) * _open_shares(draws, season)
    if are_sales:
        values = np.where(draws.chance(0.5), values, values[:, ::-1])  # as many fall as rise
        return _as_sales(draws, values.clip(0) * factors)
    values *= np.exp(draws.noise() * draws.uniform(0.2, 1.3) * draws.chance(0.06))
    values = np.where(draws.chance(0.01), 1.0, values)
    is_shifted = draws.chance(0.3) & (factors > 0)
    values = np.where(is_shifted & is_additive, values + (factors - 1).clip(-0.5), values * factors)
    means = values.mean(axis=1, keepdims=True)
    return values - draws.chance(0.06) * draws.uniform(0.5, 1.5) * means


def simulate(
    rng: np.random.Generator, n_series: int, length: int, seasons: list[int]
) -> tuple[Array, Array]:
    """Series x times: the values as they were recorded, with bad and missing readings; and as they
    were."""
    n_sales = rng.binomial(n_series, 0.3)
    kinds = [
        (count, kind) for count, kind in [(n_sales, True), (n_series - n_sales, False)] if count
    ]
    truth = np.vstack([_true_values(_Draws(rng, n, length), seasons, kind) for n, kind in kinds])
    draws = _Draws(rng, n_series, length)
    is_bad = draws.events(draws.size(0.7, 2.5) / max(length, 40) * draws.chance(0.66))
    usual = np.abs(truth).mean(axis=1, keepdims=True)
    wild = usual * np.where(draws.chance(0.7), draws.size(1.5, 20), draws.size(20, 10_000))
    wild *= np.where(draws.chance(0.15), -1, 1)
    wild = wild * ((truth != 0) | draws.chance(0.1))  # seldom in a time with no sales
    partial = truth * draws.uniform(-1, 0.7).clip(0)  # of a period that was cut short
    readings = np.where(draws.chance(0.55), wild, partial)
    is_missing = draws.events(draws.size(0.01, 0.4) * draws.chance(0.1))
    is_missing |= draws.chance(0.03) & draws.spell(length / 4)
    is_missing[:, 0] = False
    return np.where(is_missing, np.nan, np.where(is_bad, readings, truth)), truth
