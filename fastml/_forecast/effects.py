"""Takes the effects of known columns, holidays and the calendar out of series, and adds them."""

from dataclasses import dataclass, replace

import numpy as np

from fastml._core.types import Array
from fastml._forecast.calendar import calendar_factors, shared_table
from fastml._forecast.history import Reading
from fastml._forecast.holiday_effects import HolidayEffects
from fastml._forecast.known import KnownEffects
from fastml._forecast.panel import Panel
from fastml._forecast.shut_days import open_shares, shut_shares
from fastml._forecast.spacing import Spacing
from fastml.kernels.forecast.seasons import SMALLEST_FACTOR

_MOST_KNOWN_CELLS = 300_000  # that the shared curves are fitted to
_CALENDAR_DOUBT = 0.2  # the standard deviation of an effect, as a share of it
_RECURRING = 6  # so many negative values are as likely to be an effect as to be bad readings


@dataclass(frozen=True)
class _Sizes:
    """A factor multiplies a value plus its series' offset. That is 0 for positive values. It is
    large for negative ones, and small for rare ones, whose effects then add more than multiply."""

    sizes: Array  # of each series' values that are not 0
    offsets: Array
    keeps_zeros: Array  # whether 0 means that nothing happened, and is not just another number

    @classmethod
    def of(cls, panel: Panel) -> "_Sizes":
        values = panel.values
        n_zeros, n_negative = panel.totals(values == 0), panel.totals(values < 0)
        n_others = np.maximum(n_negative + panel.totals(values > 0), 1)
        sizes = (panel.totals(np.sqrt(np.fmax(np.abs(values), 0))) / n_others) ** 2 + 1e-300
        zero_shares = n_zeros / (n_zeros + n_others)
        offsets = 20 * (n_negative / n_others) ** 2 + 0.1 * (1 - zero_shares) * zero_shares**2
        depths = (panel.totals(np.sqrt(np.fmax(-values, 0))) / np.maximum(n_negative, 1)) ** 2
        recurrence = n_negative**3 / (n_negative**3 + _RECURRING**3)
        return cls(sizes, sizes * offsets + 2 * recurrence * depths, n_zeros > n_negative)

    def standardised(self, panel: Panel) -> Array:
        """The values with their offsets, at about size 1."""
        values = panel.values + panel.by_cell(self.offsets)
        values /= panel.by_cell(self.sizes + self.offsets)
        return np.maximum(values, 0, out=values)


def _without(factors: Array, values: Array) -> Array:
    """A value under a tiny factor, as on a day when a shop is shut, says nothing of the level."""
    return values / np.where(factors > SMALLEST_FACTOR, factors, np.nan)


def _as_factors(known_effects: Array) -> Array:
    return np.exp(known_effects.sum(axis=1).clip(-12, 12))


def _days(panel: Panel, spacing: Spacing) -> Array:
    periods = panel.periods()
    first = periods.min()
    return spacing.days_of(np.arange(first, periods.max() + 1))[periods - first]


@dataclass(frozen=True)
class Adjusted:
    """Series with no effects in them."""

    panel: Panel
    factors: Array  # of each cell
    known_effects: Array  # cells x known columns: the logarithms of their parts of those
    calendar_factors: Array  # the rest of those, with the holidays
    open_shares: Array  # of each cell, by which all else is multiplied
    offsets: Array  # of each series, as is the next
    keeps_zeros: Array

    def put_back(self, values: Array, series: Array, cells: Array) -> Array:
        """The effects of those cells, in each row of values."""
        factors = self.factors[cells, None]
        values = values * factors + self.offsets[series, None] * (factors - 1)
        return values * self.open_shares[cells, None]

    def keeping_zeros(self, before: Array, after: Array, series: Array) -> Array:
        """Rows of quantiles with the effects put back. Those that stood for no sales still do."""
        return np.where((before == 0) & self.keeps_zeros[series, None], 0, after)


@dataclass(frozen=True)
class Effects:
    """Those that the series of a fit share."""

    spacing: Spacing
    known: KnownEffects | None = None
    holidays: HolidayEffects | None = None
    calendar: Array | None = None  # the factor of each kind of day, if a step is a day or shorter
    shut_shares: Array | None = None  # of the series, on each weekday, likewise

    @classmethod
    def fit(
        cls, panel: Panel, reading: Reading, holidays: HolidayEffects | None, n_threads: int
    ) -> "Effects":
        """`holidays` has their dates and their prior."""
        values = _Sizes.of(panel).standardised(panel)
        known = calendar = shut = None
        if reading.known.n_columns:
            part = replace(panel, values=values).sample(_MOST_KNOWN_CELLS)
            known = KnownEffects.fit(
                part.values, part.known, part.starts, reading.known, reading.seasons, n_threads
            )
        if known and (holidays or reading.spacing.has_calendar):
            effects = known.effects(values, panel.known, panel.starts, n_threads)
            values = _without(_as_factors(effects), values)
        if holidays:
            holidays = holidays.fit(replace(panel, values=values), n_threads)
            values = _without(holidays.factors(replace(panel, values=values), n_threads), values)
        if reading.spacing.has_calendar:
            days = _days(panel, reading.spacing)
            calendar, shut = shared_table(values, days), shut_shares(panel, days)
        return cls(reading.spacing, known, holidays, calendar, shut)

    def take_out(self, panel: Panel, n_threads: int) -> Adjusted:
        """With each series' own effects. Cells with no value get their factors too."""
        factors = of_calendar = shares = np.ones(len(panel.values))
        effects = np.empty((len(factors), 0))
        if not self.known and not self.holidays and self.calendar is None:
            offsets = np.zeros(len(panel.lengths))
            return Adjusted(panel, factors, effects, factors, shares, offsets, offsets == 0)
        sizes = _Sizes.of(panel)
        values = sizes.standardised(panel)
        if self.known:
            effects = self.known.effects(values, panel.known, panel.starts, n_threads)
            factors = _as_factors(effects)
            values = _without(factors, values)
        if self.holidays:
            of_calendar = self.holidays.factors(replace(panel, values=values), n_threads)
            values = _without(of_calendar, values)
        if self.calendar is not None and self.shut_shares is not None:
            days = _days(panel, self.spacing)
            shares = open_shares(panel, days, self.shut_shares)
            of_days = calendar_factors(values, panel.starts, days, self.calendar, n_threads)
            of_calendar = of_calendar * of_days
        factors = factors * of_calendar

        cells = np.flatnonzero(factors != 1)
        series = np.searchsorted(panel.starts, cells, side="right") - 1
        given, offsets = panel.values[cells], sizes.offsets[series]
        is_kept = (given == 0) & sizes.keeps_zeros[series]
        added = np.where(is_kept, 0, offsets * (factors[cells] - 1))
        values = panel.values.copy()
        values[cells] = _without(factors[cells], given - added)
        cells = np.flatnonzero(shares != 1)
        values[cells] = _without(shares[cells], values[cells])
        firsts = panel.starts[:-1]  # which must have a value
        values[firsts] = np.where(np.isnan(values[firsts]), panel.values[firsts], values[firsts])
        plain = replace(panel, values=values)
        return Adjusted(
            plain, factors, effects, of_calendar, shares, sizes.offsets, sizes.keeps_zeros
        )

    def doubts(self, adjusted: Adjusted, origins: Array, cells: Array) -> Array:
        """The standard deviation of the effects at some cells, as a share of their forecasts."""
        sizes = np.abs(np.log(adjusted.calendar_factors[cells]))
        doubts = _CALENDAR_DOUBT * sizes / (1 + sizes)
        if self.holidays:
            doubts = np.maximum(doubts / 2, self.holidays.doubts_at(adjusted.panel, cells))
        if not self.known:
            return doubts
        known, present = adjusted.panel.known, np.flatnonzero(~np.isnan(adjusted.panel.values))
        origins = present[np.searchsorted(present, origins, side="right") - 1]  # as a window ends
        return np.hypot(doubts, self.known.doubts(known[origins], known[cells]))
