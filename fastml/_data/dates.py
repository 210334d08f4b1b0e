"""Reads dates and times, as the seconds since 1970 that a local clock would show."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fastml._core.types import Array
from fastml._data.numerals import flags

DAY = 86_400
ISO = "%Y-%m-%d"
CLOCK = "%H:%M"  # a time with no date, which counts from the first midnight of 1970
DAY_FIRST = "%d/%m/%Y", "%d-%m-%Y", "%d/%m/%y"
MONTH_FIRST = "%m/%d/%Y", "%m-%d-%Y", "%m/%d/%y"
_NAMED = "%d %b %Y", "%d-%b-%Y", "%d-%b-%y", "%b %d, %Y", "%b %d %Y"
# Of the date alone. Any time may follow it.
SPELLINGS = ISO, "%Y/%m/%d", "%Y-%m", "%d.%m.%Y", *DAY_FIRST, *MONTH_FIRST, *_NAMED, CLOCK

_STAMP = (
    r"(?i)^(?P<date>.*?)(?:(?:^|T|,? +)(?P<hour>\d\d?):(?P<minute>\d\d)"
    r"(?::(?P<second>\d\d(?:\.\d+)?))?\p{Zs}?(?P<half>[ap]m)?"
    r" ?(?P<zone>z|utc|gmt|[-+]\d\d(?::?\d\d)?)?)?$"
)
# Arrow's strptime takes 24 for a whole year and 30 February for a day in March. These do not.
_FIELDS = {"%Y": r"\d{4}", "%y": r"\d\d", "%m": r"\d\d?", "%d": r"(?P<day>\d\d?)", "%b": r"\pL+"}
_OFFSET = re.compile(r"(?i)z|utc|gmt|([-+])(\d\d):?(\d\d)?")


@dataclass(frozen=True)
class Calendar:
    """What training showed of a column of dates."""

    spelling: str  # empty if they came with a date type
    zone: str  # whose clock other zones are brought to; if empty, each keeps its own
    first: float
    last: float
    has_times: bool

    @classmethod
    def of(cls, seconds: Array, spelling: str, zone: str) -> "Calendar":
        """That of some dates, which are not all gaps."""
        seconds = seconds[seconds == seconds]
        has_times = bool((seconds % DAY).any())
        return cls(spelling, zone, float(seconds.min()), float(seconds.max()), has_times)

    def __add__(self, other: "Calendar") -> "Calendar":
        return Calendar(
            self.spelling,
            self.zone if self.zone == other.zone else "",
            min(self.first, other.first),
            max(self.last, other.last),
            self.has_times or other.has_times,
        )

    def write(self, seconds: float) -> str:
        """The last date, or time, that is no later than that."""
        whole = np.datetime64(int(np.clip(seconds, -1e15, 1e15) // 1), "s")
        date, time = str(whole).split("T")
        if not self.has_times:
            return date
        return time if self.first >= 0 and self.last < DAY else f"{date} {time}"


def _offset(zone: str) -> float:
    """The seconds by which a zone is ahead of UTC, or NaN if it is no fixed number."""
    match = _OFFSET.fullmatch(zone)
    if not match:
        return np.nan
    sign, hours, minutes = match.groups("0")
    return (-1 if sign == "-" else 1) * (3600 * int(hours) + 60 * int(minutes))


def _floats(cells: Any) -> Array:
    return cells.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)


def as_seconds(cells: Any) -> Array:
    """Arrow dates, times or durations. Those with a zone come in UTC."""
    if pa.types.is_date(cells.type):
        cells = cells.cast(pa.timestamp("ms"))
    ticks = cells.cast(pa.int32() if cells.type.bit_width == 32 else pa.int64())
    per_second = 1000 ** ("s", "ms", "us", "ns").index(cells.type.unit)
    whole, rest = np.divmod(ticks.fill_null(0).to_numpy(), per_second)
    return np.where(flags(cells.is_valid()), whole + rest / per_second, np.nan)


def on_clock_of(zone: str, utc: Array) -> Array:
    """What the clocks in a zone show at some instants."""
    if not np.isnan(offset := _offset(zone)):
        return utc + offset
    whole = np.nan_to_num(utc).astype(np.int64)
    local = pc.local_timestamp(pa.array(whole, pa.timestamp("s", zone)))
    return utc + (as_seconds(local) - whole)


def date_part(date_format: str) -> str:
    """A user's format, less any time that is set apart from the date: that needs no format."""
    return re.split(r"(?:T|,? +)%[HITX]", date_format)[0] if date_format[:2] != "%H" else CLOCK


def _midnights(dates: Any, spelling: str) -> Array:
    """The start of each date in Arrow text, or NaN if it is not spelt so."""
    if spelling == CLOCK:
        return np.where(flags(pc.equal(dates, "")), 0, np.nan)
    pieces = [
        _FIELDS.get(piece, ".+" if piece[0] == "%" else rf"\Q{piece}\E")
        for piece in re.findall("%.|[^%]+", spelling)
    ]
    fields = pc.extract_regex(dates, f"^(?P<all>{''.join(pieces)})$")
    if fields.null_count == len(fields):
        return np.full(len(dates), np.nan)
    parsed = pc.strptime(pc.struct_field(fields, "all"), spelling, "s", error_is_null=True)
    if "%d" in spelling:
        days = pc.struct_field(fields, "day").cast(pa.int64())
        parsed = pc.if_else(pc.equal(pc.day(parsed), days), parsed, None)
    return as_seconds(parsed)


class Stamps:
    """Arrow text, with null for its gaps, that may be dates."""

    def __init__(self, text: Any) -> None:
        self._text = text
        self.is_filled = flags(text.is_valid())

    @cached_property
    def _iso(self) -> Array | None:
        """The commonest case, which Arrow reads many times as fast in one call."""
        with suppress(pa.ArrowInvalid):
            self._text[:20].cast(pa.timestamp("us"))  # a cast is slow to fail
            return as_seconds(self._text.cast(pa.timestamp("us")))
        return None

    @cached_property
    def _fields(self) -> Any:
        return pc.extract_regex(self._text, _STAMP)

    def _field(self, name: str) -> Any:
        return pc.struct_field(self._fields, name).fill_null("")

    @cached_property
    def _dates(self) -> Any:
        return self._field("date").dictionary_encode()

    @cached_property
    def _times(self) -> Array:
        """Since midnight, or NaN where a clock cannot show that."""
        hours, minutes, seconds = (
            _floats(pc.utf8_lpad(self._field(name), 1, "0"))
            for name in ("hour", "minute", "second")
        )
        halves = pc.ascii_lower(self._field("half"))
        hours = np.where(flags(pc.equal(halves, "")), hours, hours % 12)
        hours = hours + 12 * flags(pc.equal(halves, "pm"))
        times = 3600 * hours + 60 * minutes + seconds
        is_valid = (times <= DAY) & (minutes < 60) & (seconds < 61)
        return np.where(is_valid & flags(self._fields.is_valid()), times, np.nan)

    @cached_property
    def _offsets(self) -> Array:
        zones = self._field("zone").dictionary_encode()
        return np.array(list(map(_offset, zones.dictionary.to_pylist())))[zones.indices.to_numpy()]

    @property
    def zone(self) -> str:
        """The one offset that all the cells give, if they do."""
        if self._iso is not None:
            return ""
        offsets = np.unique(self._offsets[self.is_filled])
        if len(offsets) != 1 or np.isnan(offsets[0]):
            return ""
        hours, minutes = divmod(int(abs(offsets[0])) // 60, 60)
        return f"{'-' if offsets[0] < 0 else '+'}{hours:02}:{minutes:02}"

    def read(self, spelling: str, zone: str = "") -> Array:
        """NaN where a cell is not spelt so. One that has an offset is brought to any `zone`."""
        if self._iso is not None and spelling == ISO:
            return self._iso
        midnights = _midnights(self._dates.dictionary, spelling)
        seconds = midnights[self._dates.indices.to_numpy()] + self._times
        if not zone:
            return seconds
        moved = on_clock_of(zone, seconds - self._offsets)
        return np.where(np.isnan(self._offsets), seconds, moved)

    def misfits(self, spelling: str) -> Array:
        """Which cells are neither gaps nor spelt so."""
        return np.isnan(self.read(spelling)) & self.is_filled

    def best_spellings(self, spellings: Sequence[str]) -> list[str]:
        """Those that read the most cells."""
        if self._iso is not None and ISO in spellings:
            return [ISO]
        counts = [np.count_nonzero(self.misfits(spelling)) for spelling in spellings]
        return [each for each, count in zip(spellings, counts, strict=True) if count == min(counts)]
