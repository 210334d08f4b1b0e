"""Reads a column of times, which are dates or whole numbers of steps."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fastml._core.phrases import ARGUMENT, at_row
from fastml._core.types import Array
from fastml._data.columns import Column, Instants, Words
from fastml._data.dates import Calendar, on_clock_of
from fastml._data.quantities import read_numbers, spelling_of, stamps_of
from fastml._data.survey import survey

SECOND = 10**6
DAY = 86_400 * SECOND
_UTC = "+00:00"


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
        """Likewise. A time that the clocks show twice is the first, and one that they skip is the
        next that they show."""
        if not self.zone:
            return replace(self, clock=clock, instants=clock)
        naive = pa.array(clock, pa.timestamp("us"))
        zoned = pc.assume_timezone(naive, self.zone, ambiguous="earliest", nonexistent="latest")
        return replace(self, clock=clock, instants=zoned.cast(pa.int64()).to_numpy())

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


def _from_numbers(cells: Array, label: str) -> tuple[Times, Array]:
    distinct, codes = distinct_of(cells.astype(np.result_type(cells, np.float32, np.int64)))
    _refuse_missing(np.isnan(distinct)[codes], label)
    if (is_odd := (distinct != np.floor(distinct)) | (np.abs(distinct) > 2**53)).any():
        raise ValueError(
            f"{label} holds {distinct[is_odd][0]}, and times must be dates or whole numbers."
        )
    steps = distinct.astype(np.int64)
    for form, per_year, most in ("%Y%m", 100, 53), ("%Y%m%d", 10_000, 1231):
        years, within = np.divmod(steps, per_year)
        are_dates = ((years >= 1800) & (years <= 2200) & (within >= 1) & (within <= most)).all()
        if are_dates and np.ptp(steps // 100) and (steps % 100 <= 53).all():
            raise ValueError(
                f"{label} holds numbers such as {steps[0]}, which look like dates and would be "
                f"unevenly spaced as steps. Give their form, such as "
                f"{ARGUMENT.date_format}={form!r}, or '%Y%W' for weeks."
            )
    return Times(steps, steps, are_dates=False), codes


def _from_instants(column: Instants) -> tuple[Times, Array]:
    distinct, codes = distinct_of(column.cells)
    _refuse_missing(np.isnan(distinct)[codes], column.label)
    instants = _microseconds(distinct)
    return Times(instants, instants, True, column.zone).at_instants(instants), codes


def _from_text(column: Words, asked: str | None, usual: str) -> tuple[Times, Array]:
    """Offsets do not say when they next change, so the zone is the latest time's offset."""
    stamps = stamps_of(column)
    _refuse_missing(~stamps.is_filled[column.cells], column.label)
    spelling = spelling_of(stamps, column, Calendar(usual, "", 0, 0, False), asked)
    clock = _microseconds(stamps.read(spelling)[:-1])
    instants = _microseconds(stamps.read(spelling, _UTC)[:-1])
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
    return _from_numbers(read_numbers(column), column.label)
