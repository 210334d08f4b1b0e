"""The features that a forecaster in a file of version 3 reads. They must never change.

Most are *amounts*, such as a simple forecast less the row's base. They are divided by the row's
scale. A feature that would read from before its series began is NaN.
"""

from typing import Any

import numpy as np

from fastml._core import threads
from fastml._core.types import Array
from fastml.kernels.migration import states as kernels
from fastml.kernels.migration.states import DAMPING, INTERMITTENT_ZEROS, SMOOTHERS, States

STEADY, INTERMITTENT, YOUNG = range(3)  # the kinds of forecast, which were learnt apart
_CYCLES = 8  # seasons that are looked back over
_LAGS = 6


def count_features(n_known: int, n_seasons: int) -> tuple[int, int]:
    """How many amounts the linear model reads; and how many columns there are, with its own."""
    n_amounts = 29 + 2 * n_known + 7 * n_seasons
    return n_amounts, n_amounts + 15 + 3 * n_known + n_seasons


def _running_means(rows: Array) -> Array:
    return np.nancumsum(rows, axis=0) / np.cumsum(~np.isnan(rows), axis=0)


class Features:
    """Of the forecasts that are asked from the ends of a panel's series, with the `known` columns
    at the time of each. A forecast is its base, plus its scale times what its `values` give."""

    @np.errstate(all="ignore")
    def __init__(
        self, panel: Any, seasons: list[int], asked: Any, known: Array, n_threads: int
    ) -> None:
        self._panel, self._series, self._steps = panel, asked.series, asked.steps
        self._origins, self._starts = asked.origins, panel.starts[asked.series]
        self._times = np.arange(len(panel.values)) - panel.by_cell(panel.starts[:-1])
        self._season = seasons[0]
        self._states = self._follow(seasons, n_threads)
        self._back = self._seasons_back(self._season)
        self._level = self._mean(0, self._season)
        sizes, zeros = self._noises(seasons[1] if len(seasons) > 1 else 2 * self._season)
        effects, guesses = self._guesses()

        self.has_negatives = panel.totals(panel.values < 0)[asked.series] > 0
        self.kinds = np.where(self._origins < max(self._season, 2), YOUNG, STEADY)
        is_rare = (zeros >= INTERMITTENT_ZEROS) & ~self.has_negatives
        self.kinds[is_rare] = INTERMITTENT
        base_times = np.where(self._back >= 0, self._back, self._origins)
        repeated = self._at(base_times)
        self.noises = np.where(self._origins, (sizes[0] + sizes[1]) / 2, np.abs(repeated) / 2)
        lately = self._mean(0, max(_CYCLES * self._season, 48))
        rate = (lately + self._mean(0, self._origins + 1)) / 2
        self.bases, self.scales = np.where(is_rare, rate, [repeated, self.noises])

        mean, square = _running_means(effects)[-1], _running_means(effects**2)[-1]
        errors = self._states.errors[asked.series].T
        amounts = [np.sqrt(np.maximum(square - mean**2, 0)), *sizes[1:], *errors]
        amounts += [*(guess - self.bases for guess in guesses), *self._trends()]
        share = np.where(self.scales, self.scales / (np.abs(self._level) + self.scales), 0)
        plain = [*known.T, asked.steps, zeros, share]
        for column, ahead in zip(panel.known.T, known.T, strict=True):
            changes = self._changes(column, self._season)
            products = changes * self._changes(self._states.values, self._season)
            is_used = ~np.isnan(products)
            slope = self._totals(products, is_used) / self._totals(changes**2, is_used)
            usual = self._recent(column, SMOOTHERS[0, 0], np.nan)
            rises = [ahead - column[self._starts + base_times], ahead - usual]
            plain += rises
            amounts += [rise * slope for rise in rises]
        periods = panel.first_periods[asked.series] + asked.origins + asked.steps
        plain += [periods % season for season in seasons]
        for further in seasons[1:]:
            amounts += self._further_season(further)
        scaled = np.array(amounts) * np.where(self.scales, 1 / self.scales, 0)
        columns = np.vstack([*plain, scaled, np.zeros(len(asked))]).clip(-1e30, 1e30)
        self.values = np.ascontiguousarray(columns.T, np.float32)

    def _follow(self, seasons: list[int], n_threads: int) -> States:
        panel, n_cells = self._panel, len(self._times)
        now, before = panel.known, np.roll(panel.known, self._season, axis=0)
        has_cause = ((now != before) & ~(np.isnan(now) & np.isnan(before))).any(axis=1)
        given = panel.values.copy(), panel.starts, np.array(seasons), has_cause
        seasonals = np.zeros((n_cells, len(SMOOTHERS)))
        latest = np.zeros((3, len(panel.lengths), len(SMOOTHERS)))
        states = States(*given, *np.zeros((3, n_cells)), seasonals, *latest)
        threads.run(kernels.follow, n_threads, 20 * n_cells, states)
        return states

    def _earlier(self, cells: Array, lags: Any) -> Array:
        earlier = cells.take(np.arange(len(cells)) - lags, mode="clip")
        return np.where(self._times >= lags, earlier, np.nan)

    def _changes(self, cells: Array, lag: int) -> Array:
        return cells - self._earlier(cells, lag)

    def _totals(self, cells: Any, is_used: Array) -> Array:
        return self._panel.totals(np.where(is_used, cells, 0))[self._series]

    def _recent(self, cells: Array, rate: float, default: float = 0.0) -> Array:
        means = np.full(len(self._panel.lengths), default)
        kernels.write_recent_means(np.ascontiguousarray(cells), self._panel.starts, rate, means)
        return means[self._series]

    def _at(self, times: Array) -> Array:
        return np.where(times >= 0, self._states.filled[self._starts + times.clip(0)], np.nan)

    def _mean(self, shift: Any, width: Any) -> Array:
        """Of the values up to so many times before the origin. Only the latest may be too few."""
        ends, totals = self._origins - shift, self._states.totals
        before = np.where(ends >= width, totals[self._starts + (ends - width).clip(0)], 0)
        means = (totals[self._starts + ends.clip(0)] - before) / np.minimum(width, ends + 1)
        return np.where((shift == 0) | (ends + 1 >= width), means, np.nan)

    def _seasons_back(self, season: int) -> Array:
        return self._origins + self._steps + -self._steps // season * season

    def _drift(self) -> Array:
        n_steps = self._origins - self._season + 1
        drift = (self._level - self._mean(n_steps.clip(0), self._season)) / n_steps
        return np.where(n_steps > 0, drift, np.nan)

    def _noises(self, further: int) -> tuple[list[Array], Array]:
        """The usual sizes of six kinds of change, and the chance of a zero."""
        values, season, slow = self._states.values, self._season, 1 / max(2 * self._season, 12)
        present = np.maximum.accumulate(np.where(np.isnan(values), 0, np.arange(len(values))))
        of_step = self._recent(np.abs(values - self._earlier(values[present], 1)), slow)
        changes = self._changes(values, season)
        whole, recent = (self._recent(np.abs(changes), rate) for rate in (0, 1 / max(season, 4)))
        has_enough = self._totals(1, ~np.isnan(changes)) >= min(season, 4)
        sizes = [*np.where(has_enough, [whole, recent], np.maximum(whole, of_step)), of_step]
        for lag in 1, season, further:
            sizes.append(self._recent(np.abs(self._changes(changes, lag)), slow, np.nan))
        before = self._earlier(values, np.where(self._times >= season, season, 1))
        is_pair = ~np.isnan(values - before)
        n_others = self._totals(values != 0, is_pair) + self._totals(before != 0, is_pair)
        return sizes, self._totals((values == 0) != (before == 0), is_pair) / n_others.clip(1)

    def _guesses(self) -> tuple[Array, list[Array]]:
        """The seasonal effects of some seasons, and some simple forecasts."""
        season, back, level, origins = self._season, self._back, self._level, self._origins
        latest = self._states.levels, self._states.trends, self._states.errors
        levels, trends, errors = (each[self._series].T for each in latest)
        smoothed = levels + DAMPING * (1 - DAMPING**self._steps) / (1 - DAMPING) * trends
        smoothed += self._states.seasonals[self._starts + back.clip(0)].T
        weights = np.where(errors.min(axis=0), (errors.min(axis=0) / errors) ** 4, 1)
        best = (weights * smoothed).sum(axis=0) / weights.sum(axis=0)
        guesses = [*smoothed, best, smoothed[1] + self._drift() * (self._steps + 2) / 2]
        shifts = season * np.arange(_CYCLES)[:, None]
        means = self._mean(shifts, season)
        effects = self._at(back - shifts) - means
        added = level + _running_means(effects)
        shares = np.where(means > 0, effects / means, np.nan).clip(-3, 3)
        multiplied = level * (1 + _running_means(shares))
        guesses += [level + effects[1], added[1], level + effects[2], multiplied[2], added[3]]
        guesses += [added[-1], multiplied[-1], level, self._at(back - season), self._at(back - 1)]
        guesses += [self._at(np.where(back < origins, back + 1, -1)), self._at(origins)]
        is_late = self._panel.by_cell(self._panel.lengths) - self._times <= max(season, _LAGS)
        late = np.where(is_late, self._states.filled, np.nan)
        extremes = (each.reduceat(late, self._panel.starts[:-1]) for each in (np.fmin, np.fmax))
        return effects, guesses + [each[self._series] for each in extremes]

    def _trends(self) -> list[Array]:
        season, back, level, origins = self._season, self._back, self._level, self._origins
        rises = [self._mean(0, n) - self._mean(season, n) for n in (3, max(season // 2, 1))]
        whole = np.maximum((origins + 1) // season, 1) * season
        rises += [self._mean(0, n) - level for n in (whole, np.minimum(whole, 4 * season))]
        rises += [self._at(origins - n) - self._at(origins - n - season) for n in range(_LAGS)]
        n_seasons = (origins + self._steps - back) // season
        rises.append(n_seasons * self._drift() * season)
        rises.append(n_seasons * (self._at(back) - self._at(back - season)))
        rises.append(n_seasons * (level - self._mean(season, season)))
        return rises + [level - self._mean(n * season, season) for n in (2, 4)]

    def _further_season(self, further: int) -> list[Array]:
        """What followed the like time in each of the last two of those seasons."""
        latest = self._seasons_back(further)
        amounts = []
        for times in latest, latest - further:
            value, shift = self._at(times), self._origins + self._steps - times
            moved = value - self._mean(shift, self._season) + self._level
            rise = value - self._at(self._back - shift)
            amounts += [value - self.bases, moved - self.bases, rise]
        return [*amounts, self._at(self._origins) - self._at(latest - self._steps)]
