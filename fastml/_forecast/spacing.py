"""Tells how far apart the times of a series are, and counts periods on the calendar."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fastml._core.phrases import ARGUMENT
from fastml._core.types import Array
from fastml._forecast.times import DAY, HOUR, SECOND, UNEVEN_ADVICE, Times, weekdays_of

UNITS = "step", "instant", "clock", "open day", "month"
EVERY_DAY = "1111111"
_WORKING_DAYS = "1111100"
_FEWEST_SINGLE = 0.2  # the share of the gaps that must be one period
_SECONDS_IN = {"week": 604_800, "day": 86_400, "hour": 3600, "minute": 60, "second": 1}
_MOVED_DAYS = 4  # by which a weekend and a holiday may move the date of a month
_EPOCH = np.datetime64(0, "D")
_LAST_DAY = int(np.datetime64("9999-12-30").astype(np.int64))


def _first_days(months: Array) -> Array:
    return months.astype("datetime64[M]").astype("datetime64[D]")


def _months(days: Array) -> Array:
    return days.astype("datetime64[M]").astype(np.int64)


def days_of_month(times: Times) -> Array:
    """From 1."""
    return (times.days - _first_days(_months(times.days))).astype(np.int64) + 1


def _dates_of_months(months: Array, days: Array) -> Array:
    """Ways x months. A month is dated by its first day, its last, or one of these days, and any of
    them may move off a weekend."""
    first, last = _first_days(months), _first_days(months + 1) - 1
    own = np.minimum(first + days - 1, last)
    rolls: Any = (first, "forward"), (last, "backward"), (own, "forward"), (own, "backward")
    return np.array([first, last, own, *(np.busday_offset(day, 0, roll) for day, roll in rolls)])


@dataclass(frozen=True)
class MonthDates:
    """How each series dates its months: in the way that fits the most of its rows."""

    ways: Array
    days: Array

    @classmethod
    def of(cls, times: Times, series: Array) -> "MonthDates":
        """From each row's time and series. Where a series leaves it open, the others decide."""
        n_series = series.max() + 1
        places = 32 * series.astype(np.int64) + days_of_month(times)
        counts = np.bincount(places, minlength=32 * n_series).reshape(-1, 32)
        days = 31 - counts[:, ::-1].argmax(axis=1)
        are_right = _dates_of_months(_months(times.days), days[series]) == times.days
        scores = [np.bincount(series, each) + each.mean() / 2 for each in are_right]
        return cls(np.argmax(scores, axis=0), days)

    def dates(self, months: Array, series: Array) -> Array:
        """Of some months of some series."""
        ways = _dates_of_months(months, self.days[series])
        return ways[self.ways[series], np.arange(len(months))]


@dataclass(frozen=True)
class Gaps:
    """The distinct pairs of times that follow one another in some series."""

    earlier: Times
    later: Times
    counts: Array
    describe: Callable[[int], str]  # one of them, with its series


@dataclass(frozen=True)
class Spacing:
    """A period is `size` of the `unit`. Instants and the clock count in microseconds."""

    unit: str
    size: int
    weekdays: str = EVERY_DAY  # which are open, from Monday

    def __str__(self) -> str:
        name, count = self.unit, float(self.size)
        if self.unit in ("instant", "clock"):
            fitting = (each for each in _SECONDS_IN if not self.size % (_SECONDS_IN[each] * SECOND))
            name = next(fitting, "second")
            count /= _SECONDS_IN[name] * SECOND
        elif self.weekdays == _WORKING_DAYS:
            name = "business day"
        return f"{count:g} {name}{'s' * (count != 1)}"

    @property
    def usual_seasons(self) -> list[int]:
        """The two shortest cycles of the calendar that a period divides."""
        if self.unit == "step":
            return [1]
        if self.unit == "month":
            cycles = [12]
        elif self.unit == "open day":
            cycles = [self.weekdays.count("1"), 52 * self.weekdays.count("1")]
        else:
            cycles = [HOUR] * (self.size < 60 * SECOND) + [DAY, 7 * DAY, 364 * DAY]
        fitting = [cycle for cycle in cycles if cycle > self.size and not cycle % self.size]
        return [cycle // self.size for cycle in fitting[:2]] or [1]

    @property
    def has_calendar(self) -> bool:
        """Whether every open day has a period of its own, or several."""
        if self.unit == "open day":
            return self.size == 1
        return self.unit in ("instant", "clock") and SECOND <= self.size <= DAY

    def days_of(self, periods: Array) -> Array:
        """The day that each starts on, from 1970, if the times are dates."""
        if self.unit == "month":
            return _first_days(periods * self.size).astype(np.int64)
        if self.unit == "open day":
            days = np.busday_offset(_EPOCH, periods * self.size, "forward", self.weekdays)
            return days.astype(np.int64)
        return periods * self.size // DAY

    def positions(self, times: Times) -> Array:
        """In the unit."""
        if self.unit == "month":
            return _months(times.days)
        if self.unit == "open day":
            return np.busday_count(_EPOCH, times.days, self.weekdays)
        return times.instants if self.unit == "instant" else times.clock

    def periods(self, times: Times) -> Array:
        """People keep to the local clock, so these do too where they can. Summer time then leaves
        out an hour, and its end gives two instants the same period."""
        if self.unit == "instant" and not HOUR % self.size:
            return times.clock // self.size
        return self.positions(times) // self.size

    def lengths(self, gaps: Gaps) -> Array:
        """In the unit, or 0 for a gap that is no whole number of it."""
        lengths = self.positions(gaps.later) - self.positions(gaps.earlier)
        if self.unit == "open day":
            ends = gaps.earlier.days, gaps.later.days
            return lengths * np.is_busday(ends, self.weekdays).all(axis=0)
        if self.unit == "month":
            days = np.array([days_of_month(gaps.earlier), days_of_month(gaps.later)])
            are_alike = (np.ptp(days, axis=0) <= _MOVED_DAYS) | (days >= 25).all(axis=0)
            return lengths * are_alike
        return lengths

    def misfits(self, gaps: Gaps) -> Array:
        """Which are not a whole number of periods."""
        lengths = self.lengths(gaps)
        return (lengths <= 0) | (lengths % self.size != 0)

    def after(self, last: Times, steps: Array, month_dates: Callable[[Array], Array]) -> Times:
        """So many periods after each of the `last`."""
        end = np.array([2**62 if self.unit == "step" else _LAST_DAY * DAY])
        if (
            self.positions(last) + steps * float(self.size) > self.positions(Times(end, end, True))
        ).any():
            raise ValueError(
                f"{steps.max():,} steps of {self} from {last.spell(int(last.clock.argmax()))} go "
                "past the last time that can be written. Shorten the horizon."
            )
        positions = self.positions(last) + steps * self.size
        if self.unit == "instant":
            return last.at_instants(positions)
        if self.unit == "open day":
            dates = np.busday_offset(last.days, steps * self.size, "backward", self.weekdays)
        elif self.unit == "month":
            dates = month_dates(positions)
        else:
            return last.at_clock(positions)
        return last.at_clock(dates.astype(np.int64) * DAY + last.clock % DAY)


def _open_days(times: Times) -> str:
    """The weekdays that are seen, if there are enough weeks to show that the others are shut."""
    weekdays = weekdays_of(times.clock // DAY)
    seen = "".join("1" if day in weekdays else "0" for day in range(7))
    n_days = np.ptp(times.clock) // DAY
    return seen if n_days >= 21 or (seen == _WORKING_DAYS and n_days >= 6) else EVERY_DAY


def _units(times: Times, gaps: Gaps) -> Iterator[Spacing]:
    """The likelier first."""
    if not times.are_dates:
        yield Spacing("step", 1)
        return
    if (gaps.later.instants - gaps.earlier.instants).min() < 23 * HOUR:
        yield from (Spacing("instant", 1), Spacing("clock", 1))
        return
    on_clock = gaps.later.clock - gaps.earlier.clock
    keeps_day = (days_of_month(gaps.earlier) == days_of_month(gaps.later)).all()
    is_even = not (on_clock % on_clock.min()).any() and len(on_clock) > 2  # as four weeks are
    if on_clock.min() >= 23 * DAY and (keeps_day or not is_even):
        yield Spacing("month", 1)
    weekdays = _open_days(times)
    if not (on_clock % DAY).any() and (on_clock % (7 * DAY)).any() and weekdays != EVERY_DAY:
        yield Spacing("open day", 1, weekdays)
    yield Spacing("clock", 1)
    yield Spacing("instant", 1)


def _of_sparse_series(times: Times, gaps: Gaps, omits_zeros: bool) -> Spacing | None:
    """Slow sellers have few rows each. The longest period that fits all their gaps serves, if the
    table as a whole often has it, or if it is whole days or steps and the zeros are left out."""
    unit = next(_units(times, gaps))
    lengths = unit.lengths(gaps)
    spacing = replace(unit, size=int(np.gcd.reduce(lengths)))
    if (lengths <= 0).any():
        return None
    is_common = np.mean(np.diff(spacing.periods(times)) == 1) >= _FEWEST_SINGLE
    is_coarse = unit.unit not in ("instant", "clock") or not spacing.size % DAY
    return spacing if is_common or (omits_zeros and is_coarse) else None


def find_spacing(times: Times, gaps: Gaps, omits_zeros: bool) -> Spacing:
    """The shortest gap that is common, of which all the others must be multiples."""
    if not len(gaps.counts):
        raise ValueError("The spacing of the times cannot be told, since no series has two rows.")
    doubts = []
    for unit in _units(times, gaps):
        lengths, indices = np.unique(unit.lengths(gaps), return_inverse=True)
        counts = np.bincount(indices, gaps.counts) * (lengths > 0)
        is_common = counts >= max(_FEWEST_SINGLE * gaps.counts.sum(), min(2, gaps.counts.sum()))
        if is_common.any():
            spacing = replace(unit, size=int(lengths[is_common][0]))
            misfits = spacing.misfits(gaps)
            if not misfits.any():
                return spacing
            doubts.append((gaps.counts[misfits].sum(), str(spacing), int(misfits.argmax())))
    if (omits_zeros or not doubts) and (sparse := _of_sparse_series(times, gaps, omits_zeros)):
        return sparse
    if not doubts:
        longest = int((gaps.later.instants - gaps.earlier.instants).argmax())
        raise ValueError(
            "The spacing of the times cannot be told, since no gap between rows is common. For "
            f"example, {gaps.describe(longest)}. To sum the rows by period, set "
            f"{ARGUMENT.every}, such as to '1d'."
        )
    _, name, index = min(doubts)
    raise ValueError(
        f"The spacing of the times cannot be told. It is often {name}, but {gaps.describe(index)}."
        " Correct that row, give the times their own zone, or fit series of different spacings "
        f"apart. To sum a log's rows by period, set {ARGUMENT.every}. {UNEVEN_ADVICE}"
    )


def check_spacing(spacing: Spacing, times: Times, gaps: Gaps, omits_zeros: bool) -> None:
    """Refuse a later table whose times are spaced otherwise than in training."""
    if times.are_dates == (spacing.unit == "step"):
        now, then = ("dates", "whole numbers") if times.are_dates else ("whole numbers", "dates")
        raise ValueError(f"The times are {now}, but in training they were {then}.")
    misfits = spacing.misfits(gaps)
    has_period = omits_zeros or (spacing.lengths(gaps) == spacing.size).any()
    if gaps.counts.sum() >= 5 and not has_period:
        misfits[:] = True
    if misfits.any():
        raise ValueError(
            f"The spacing in training was {spacing}, but {gaps.describe(int(misfits.argmax()))}."
        )
