"""Reads a column of times, which are dates or whole numbers of steps."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from fastml._core.phrases import ARGUMENT, at_row
from fastml._core.types import Array
from fastml._data.columns import Column, Instants, Words
from fastml._data.dates import (
    MIXED_SPELLINGS,
    PERIOD_SPELLINGS,
    SPELLINGS,
    Calendar,
    Stamps,
    instants_on,
    on_clock_of,
)
from fastml._data.quantities import read_numbers, spelling_of, stamps_of
from fastml._data.survey import survey
from fastml._forecast.digits import as_digits, spelling_of_numbers

SECOND = 10**6
HOUR = 3600 * SECOND
DAY = 24 * HOUR
STEPS = "steps"  # the spelling of whole numbers that are not dates
UNEVEN_ADVICE = "If the periods are not the calendar's, number them 1, 2, 3 and set the season."
_UTC = "+00:00"
_LAST_SHORT_YEAR = 2049


def weekdays_of(days: Array) -> Array:
    """From 0 for Monday. The days count from 1970, which began on a Thursday."""
    return (days + 3) % 7


@dataclass(frozen=True)
class Times:
    """As whole numbers. Dates are microseconds since 1970."""

    clock: Array  # what the local clock shows
    instants: Array  # in UTC if there is a zone, and otherwise the same
    are_dates: bool
    zone: str = ""
    spelling: str = ""  # if they were text

    def __getitem__(self, indices: Any) -> "Times":
        return replace(self, clock=self.clock[indices], instants=self.instants[indices])

    def __len__(self) -> int:
        return len(self.clock)

    def reshape(self, *shape: int) -> "Times":
        """As an array does."""
        return replace(self, clock=self.clock.reshape(shape), instants=self.instants.reshape(shape))

    @property
    def days(self) -> Array:
        """As NumPy's dates."""
        return (self.clock // DAY).astype("datetime64[D]")

    def at_instants(self, instants: Array) -> "Times":
        """Others, in the same zone."""
        whole = instants // SECOND
        offsets = on_clock_of(self.zone, whole.astype(float)) - whole if self.zone else 0 * whole
        return replace(self, clock=instants + offsets.astype(np.int64) * SECOND, instants=instants)

    def at_clock(self, clock: Array) -> "Times":
        """Likewise."""
        if not self.zone:
            return replace(self, clock=clock, instants=clock)
        whole = clock // SECOND
        offsets = whole - instants_on(self.zone, whole.astype(float))
        return replace(self, clock=clock, instants=clock - offsets.astype(np.int64) * SECOND)

    def as_arrow(self) -> Any:
        """Integers, or timestamps in their zone."""
        kind = pa.timestamp("us", self.zone or None) if self.are_dates else pa.int64()
        return pa.array(self.instants, kind)

    def spell(self, index: int) -> str:
        """One of them, for a message."""
        if not self.are_dates:
            return f"time {self.clock[index]}"
        return str(self.clock[index].astype("datetime64[us]").item()).removesuffix(" 00:00:00")


def distinct_of(cells: Array) -> tuple[Array, Array]:
    """As `np.unique` with its inverse, but by hashing, which suits a long column of few values."""
    coded = pa.array(cells).dictionary_encode()
    distinct, ranks = np.unique(
        coded.dictionary.to_numpy(zero_copy_only=False), return_inverse=True
    )
    return distinct, ranks.astype(np.int32)[coded.indices.to_numpy()]


def _microseconds(seconds: Array) -> Array:
    whole = np.floor(seconds)
    return whole.astype(np.int64) * SECOND + np.rint((seconds - whole) * SECOND).astype(np.int64)


def _refuse_missing(is_missing: Array, label: str) -> None:
    if is_missing.any():
        raise ValueError(f"{label} has no time {at_row(is_missing.argmax())}. Every row needs one.")


def _from_steps(distinct: Array, label: str) -> Times:
    if (is_odd := (distinct != np.floor(distinct)) | (np.abs(distinct) > 2**53)).any():
        raise ValueError(
            f"{label} holds {distinct[is_odd][0]}, and times must be dates or whole numbers. If it "
            f"is a date, set {ARGUMENT.date_format}."
        )
    steps = distinct.astype(np.int64)
    return Times(steps, steps, are_dates=False, spelling=STEPS)


def _from_numbers(cells: Array, label: str, usual: str) -> tuple[Times, Array]:
    distinct, codes = distinct_of(cells.astype(np.result_type(cells, np.float32, np.int64)))
    _refuse_missing(np.isnan(distinct)[codes], label)
    spelling = None if usual == STEPS else spelling_of_numbers(distinct, label, usual)
    if not spelling:
        return _from_steps(distinct, label), codes
    column = Words(codes, label, as_digits(distinct))
    if (misfits := stamps_of(column).misfits(spelling)[: len(distinct)]).any():
        raise ValueError(
            f"{label} holds {distinct[misfits][0]:.15g}, which is not a date as the others are "
            f"({spelling}). Correct it. {UNEVEN_ADVICE}"
        )
    return _from_text(column, spelling, usual)


def _from_instants(column: Instants) -> tuple[Times, Array]:
    distinct, codes = distinct_of(column.cells)
    _refuse_missing(np.isnan(distinct)[codes], column.label)
    instants = _microseconds(distinct)
    return Times(instants, instants, True, column.zone).at_instants(instants), codes


def _reads_all(stamps: Stamps, spellings: tuple[str, ...]) -> bool:
    return not stamps.misfits(stamps.best_spellings(spellings)[0]).any()


def _spelling(stamps: Stamps, column: Words, asked: str | None, usual: str) -> str:
    """Several are mixed only if no one reads all the cells."""
    training = Calendar("" if usual == STEPS else usual, "", 0, 0, False)
    single = *SPELLINGS, *PERIOD_SPELLINGS
    is_mixed = not asked and not _reads_all(stamps, single) and _reads_all(stamps, MIXED_SPELLINGS)
    return spelling_of(stamps, column, training, asked, MIXED_SPELLINGS if is_mixed else single)


def _century_shifts(clock: Array) -> Array:
    """What to add to dates that had two digits for the year, so that they run on with the shortest
    gaps, and end by `_LAST_SHORT_YEAR`."""
    months = (clock // DAY).astype("datetime64[D]").astype("datetime64[M]")
    years = months.astype(np.int64) // 12 + 1970
    seen = np.unique(years % 100)
    last = seen[np.diff(seen, append=seen[0] + 100).argmax()]
    last = _LAST_SHORT_YEAR - (_LAST_SHORT_YEAR - last) % 100
    moved = months + 12 * (last - (last - years) % 100 - years)
    return (moved.astype("datetime64[D]") - months.astype("datetime64[D]")).astype(np.int64) * DAY


def _refuse_fiscal_years(clock: Array, column: Words) -> None:
    """Such as 2010/11, in which what looks like the month is the next year."""
    years, months = np.divmod(
        clock.astype("datetime64[us]").astype("datetime64[M]").astype(int), 12
    )
    if len(clock) > 1 and ((years + 1970) % 100 == months).all():
        raise ValueError(
            f"{column.label} holds years such as {column.words[0]}. Write the first year of each."
        )


def _from_text(column: Words, asked: str | None, usual: str) -> tuple[Times, Array]:
    """Offsets do not say when they next change, so the zone is the latest time's offset."""
    stamps = stamps_of(column)
    _refuse_missing(~stamps.is_filled[column.cells], column.label)
    spelling = _spelling(stamps, column, asked, usual)
    clock = _microseconds(stamps.read(spelling)[:-1])
    instants = _microseconds(stamps.read(spelling, _UTC)[:-1])
    if "%y" in spelling:
        shifts = _century_shifts(clock)
        clock, instants = clock + shifts, instants + shifts
    if not asked and spelling in ("%Y-%m", "%Y/%m"):
        _refuse_fiscal_years(clock, column)
    zone = ""
    if stamps.has_offsets(spelling):
        minutes = int((clock - instants)[instants.argmax()] // (60 * SECOND))
        zone = f"{'-' if minutes < 0 else '+'}{abs(minutes) // 60:02}:{abs(minutes) % 60:02}"
    _, firsts, ranks = np.unique(instants, return_index=True, return_inverse=True)
    return Times(clock, instants, True, zone, spelling)[firsts], ranks[column.cells]


def read_times(column: Column, date_format: str | None, usual: str = "") -> tuple[Times, Array]:
    """The distinct times in order, and each row's index in them. `usual` is the spelling that an
    earlier table had."""
    if isinstance(column, Instants):
        return _from_instants(column)
    if isinstance(column, Words) or date_format:
        column = replace(column.as_words(), declared=False).in_use()
        if date_format or not survey(column).style:
            return _from_text(column, date_format, usual)
    return _from_numbers(read_numbers(column), column.label, usual)
