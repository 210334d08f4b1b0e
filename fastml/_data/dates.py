"""Reads dates and times, as the seconds since 1970 that a local clock would show."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from functools import cached_property
from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fastml._core.types import Array
from fastml._data.numerals import flags

DAY = 86_400
ISO = "%Y-%m-%d"
CLOCK = "%H:%M"  # a time with no date, which counts from the first midnight of 1970
EXCEL = "excel"  # a spreadsheet's serial days, which are right from March 1900
EXCEL_EPOCH = 25_569  # the serial day of 1 January 1970
DAY_FIRST = "%d/%m/%Y", "%d-%m-%Y", "%d/%m/%y"
MONTH_FIRST = "%m/%d/%Y", "%m-%d-%Y", "%m/%d/%y"
_TURNED_ROUND = dict(zip(DAY_FIRST + MONTH_FIRST, MONTH_FIRST + DAY_FIRST, strict=True))
_NAMED = "%d %b %Y", "%d-%b-%Y", "%d-%b-%y", "%b %d, %Y", "%b %d %Y"
# Of the date alone. Any time may follow it.
SPELLINGS = ISO, "%Y/%m/%d", "%Y-%m", "%d.%m.%Y", *DAY_FIRST, *MONTH_FIRST, *_NAMED, CLOCK
# Further ones, which count only for a column that must be of times. `%q` is a quarter.
PERIOD_SPELLINGS = (
    *("%YQ%q", "%Y-Q%q", "%Y Q%q", "%Y/Q%q", "Q%q %Y", "Q%q-%Y", "Q%q/%Y", "%G-W%V", "%GW%V"),
    *("%b %Y", "%b-%Y", "%b-%y", "%Y %b", "%Y-%b", "%m/%Y", "%m-%Y", "%Y/%m", "%YM%m", "%d.%m.%y"),
)
# A spreadsheet respells the cells that it takes for dates, and leaves the others as they were.
MIXED_SPELLINGS = tuple(
    "|".join([ISO, *_NAMED, *own]) for own in [(*DAY_FIRST, "%d-%m-%y", "%d.%m.%Y"), MONTH_FIRST]
)

_STAMP = (
    r"(?i)^(?P<date>.*?)(?:(?:^|T|,? +)(?P<hour>\d\d?):(?P<minute>\d\d)"
    r"(?::(?P<second>\d\d(?:\.\d+)?))?\p{Zs}?(?P<half>[ap]m)?"
    r" ?(?P<zone>z|utc|gmt|[-+]\d\d(?::?\d\d)?)?)?$"
)
# Arrow's strptime takes 24 for a whole year and 30 February for a day in March. These do not.
_FIELDS = {"%Y": r"\d{4}", "%y": r"\d\d", "%m": r"\d\d?", "%d": r"(?P<day>\d\d?)"}
_MONTHS = "january february march april may june july august september october november december"
_OFFSET = re.compile(r"(?i)z|utc|gmt|([-+])(\d\d):?(\d\d)?")

# Parts of a format: a time that `_STAMP` reads; any time; any date; a week or a day of the year.
_USUAL_TIME = re.compile(r"(?:^|T|,? +)(?:%[HI]:%M(?::%S(?:\.%f)?)?|%[TXR])(?: ?%p)?(?: ?%?[zZ])?$")
_TIME = re.compile("%[HIMSfpTXRczZ]")
_DATE = re.compile("%[YymdebBjGVUWFDcx]")
_COUNTED_DAYS = re.compile("%[GVuUWwj]")
_C_ALIASES = {"%e": "%d", "%T": "%H:%M:%S", "%R": "%H:%M", "%F": "%Y-%m-%d", "%D": "%m/%d/%y"}

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_FIRST_INSTANT = datetime(2, 1, 1, tzinfo=UTC).timestamp()
_LAST_INSTANT = datetime(9999, 1, 1, tzinfo=UTC).timestamp()


@dataclass(frozen=True)
class Calendar:
    """What training showed of a column of dates."""

    spelling: str  # empty if they came with a date type
    zone: str  # whose clock other zones are brought to; if empty, each keeps its own
    first: float
    last: float
    has_times: bool
    is_ambiguous: bool = False  # every cell is also a date with its day and month turned round

    @classmethod
    def of(cls, seconds: Array, spelling: str, zone: str) -> "Calendar":
        """That of some dates, which are not all missing values."""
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
            self.is_ambiguous and other.is_ambiguous,
        )

    def spanning(self, seconds: Array) -> "Calendar":
        """With the range of other dates, if there are any."""
        if np.isnan(seconds).all():
            return self
        own = Calendar.of(seconds, self.spelling, self.zone)
        return replace(own, is_ambiguous=self.is_ambiguous)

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


def _offset_of(moment: datetime) -> float:
    offset = moment.utcoffset()
    return np.nan if offset is None else offset.total_seconds()


def _floats(cells: Any) -> Array:
    return cells.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)


def as_seconds(cells: Any) -> Array:
    """Arrow dates, times or durations. Those with a zone come in UTC."""
    if pa.types.is_date(cells.type):
        cells = cells.cast(pa.timestamp("ms"))
    ticks = cells.cast(pa.int32() if cells.type.bit_width == 32 else pa.int64())
    per_second = 1000 ** ("s", "ms", "us", "ns").index(cells.type.unit)
    ticks = ticks.fill_null(0).to_numpy()
    whole = ticks // per_second
    rest = ticks - whole * per_second  # several times as fast as a remainder
    if cells.type.unit == "ns" and pa.types.is_timestamp(cells.type):
        rest.clip(max=999_999_000, out=rest)  # or a day's last nanosecond rounds to the next day
    seconds = rest / per_second
    seconds += whole
    if cells.null_count:
        seconds[~flags(cells.is_valid())] = np.nan
    return seconds


def _offsets_at(rules: ZoneInfo, instants: Array) -> Array:
    distinct, indices = np.unique(instants, return_inverse=True)
    clocks = ((_EPOCH + timedelta(seconds=each)).astimezone(rules) for each in distinct.tolist())
    return np.array(list(map(_offset_of, clocks)))[indices]


def on_clock_of(zone: str, utc: Array) -> Array:
    """What the clocks in a zone show at some instants. Arrow's answer would be wrong after the last
    change that a zone's file lists, since it ignores the rule that follows them."""
    if not np.isnan(offset := _offset(zone)):
        return utc + offset
    try:
        rules = ZoneInfo(zone)
    except (ZoneInfoNotFoundError, OSError):
        raise ValueError(f"The time zone {zone!r} is not known on this machine.") from None
    whole = np.floor(np.nan_to_num(utc).clip(_FIRST_INSTANT, _LAST_INSTANT))
    days = pa.array(whole // DAY * DAY).dictionary_encode()
    midnights, indices = days.dictionary.to_numpy(), days.indices.to_numpy()
    at_start = _offsets_at(rules, midnights)
    is_changing = (at_start != _offsets_at(rules, midnights + DAY))[indices]
    offsets = at_start[indices]
    offsets[is_changing] = _offsets_at(rules, whole[is_changing])
    return np.asarray(utc + offsets)


def instants_on(zone: str, clock: Array) -> Array:
    """The inverse of `on_clock_of`. A time that the clocks show twice is the first, and one that
    they skip keeps the offset that they had before."""
    before, after = (clock + away - on_clock_of(zone, clock + away) for away in (-DAY, DAY))
    fits_before = on_clock_of(zone, clock + before) == clock
    fits_after = on_clock_of(zone, clock + after) == clock
    return clock + np.where(fits_after & ~fits_before, after, before)


def date_part(date_format: str) -> str:
    """A user's format, less a time at its end that is written as usual: that needs no format."""
    date = _USUAL_TIME.sub("", date_format)
    if _TIME.search(date):
        return date_format
    return date or CLOCK


def _by_strptime(cells: Any, spelling: str) -> tuple[Array, Array]:
    """Each cell's seconds as written, and its offset. Either is NaN where the cell gives none."""
    for alias, meaning in _C_ALIASES.items():
        spelling = spelling.replace(alias, meaning)
    cells = cells.to_pylist()
    if re.search("%[UVW]", spelling) and not re.search("%[aAdjuw]", spelling):
        first_day = " 0" if "%U" in spelling else " 1"  # without which the week would be ignored
        cells = [cell and cell + first_day for cell in cells]
        spelling += " %w"
    seconds = np.full(len(cells), np.nan)
    offsets = np.full(len(cells), np.nan)
    for index, cell in enumerate(cells):
        with suppress(TypeError, ValueError, re.error):
            moment = datetime.strptime(cell, spelling)
            seconds[index] = (moment.replace(tzinfo=UTC) - _EPOCH).total_seconds()
            offsets[index] = _offset_of(moment)
    if not _DATE.search(spelling):
        seconds %= DAY
    return seconds, offsets


def _quarters(dates: Any, spelling: str) -> Array:
    """The start of each."""
    pattern = rf"(?i)^\Q{spelling}\E$".replace("%q", r"\E(?P<quarter>[1-4])\Q")
    pattern = pattern.replace("%Y", r"\E(?P<year>\d{4})\Q").replace("%y", r"\E(?P<year>\d\d)\Q")
    if pattern.count("<year>") != 1 or pattern.count("<quarter>") != 1:
        return np.full(len(dates), np.nan)
    fields = pc.extract_regex(dates, pattern)
    years, quarters = (_floats(pc.struct_field(fields, name)) for name in ("year", "quarter"))
    years = years + 2000 * ("%y" in spelling)
    months = np.nan_to_num(12 * (years - 1970) + 3 * (quarters - 1)).astype(np.int64)
    seconds = months.astype("datetime64[M]").astype("datetime64[s]").astype(np.int64)
    return np.where(np.isnan(years), np.nan, seconds)


def _with_marked_months(dates: Any) -> Any:
    """With <1> for January or Jan, and so on; and null for a cell that has no letters."""
    dates = pc.if_else(pc.match_substring_regex(dates, "(?i)[a-z]{3}"), dates, None)
    for number, name in enumerate(_MONTHS.split() if dates.null_count < len(dates) else (), 1):
        dates = pc.replace_substring_regex(dates, f"(?i){name}|{name[:3]}", f"<{number}>")
    return dates


def _midnights(dates: Any, spelling: str) -> Array:
    """The start of each date in Arrow text, or NaN if it is not spelt so."""
    if spelling == CLOCK:
        return np.where(flags(pc.equal(dates, "")), 0, np.nan)
    if "|" in spelling:
        return np.fmin.reduce([_midnights(dates, each) for each in spelling.split("|")])
    if "%q" in spelling:
        return _quarters(dates, spelling)
    if _COUNTED_DAYS.search(spelling):  # which Arrow's strptime accepts, and then ignores
        return _by_strptime(dates, spelling)[0]
    if re.search("%[bB]", spelling):  # Arrow's names of months depend on the system and the locale
        dates = _with_marked_months(dates)
        spelling = re.sub("%[bB]", "<%m>", spelling)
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


def _serial_days(cells: Any) -> Array:
    """As seconds, to the nearest one, or NaN where a cell is no such number."""
    is_day = pc.match_substring_regex(cells, r"^\d{1,7}([.,]\d*)?$")
    days = _floats(pc.replace_substring(pc.if_else(is_day, cells, None), ",", "."))
    return np.rint((days - EXCEL_EPOCH) * DAY)


def dates_among(marks: Sequence[str], calendar: Calendar) -> list[float]:
    """The seconds of those marks for a missing value that are dates, spelt as in training or in
    ISO 8601."""
    stamps = Stamps(pa.array(marks, pa.large_string()))
    as_trained = stamps.read(calendar.spelling or ISO, calendar.zone)
    seconds = np.append(as_trained, stamps.read(ISO, calendar.zone))
    return np.unique(seconds[seconds == seconds]).tolist()


class Stamps:
    """Arrow text, with null for its missing values, that may be dates."""

    def __init__(self, text: Any) -> None:
        self._text = text
        self.is_filled = flags(text.is_valid())
        self._readings: dict[str, tuple[Array, Array]] = {}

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
        fields = map(self._field, ("hour", "minute", "second"))
        hours, minutes, seconds = (_floats(pc.utf8_lpad(field, 1, "0")) for field in fields)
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

    def _as_written(self, spelling: str) -> tuple[Array, Array]:
        """The seconds that each cell shows, and its offset."""
        if spelling in self._readings:
            return self._readings[spelling]
        if spelling == ISO and self._iso is not None:
            reading = self._iso, np.full(len(self._iso), np.nan)
        elif spelling == EXCEL:
            reading = _serial_days(self._text), np.full(len(self._text), np.nan)
        elif spelling != CLOCK and _TIME.search(spelling):
            reading = _by_strptime(self._text, spelling)
        else:
            midnights = _midnights(self._dates.dictionary, spelling)
            reading = midnights[self._dates.indices.to_numpy()] + self._times, self._offsets
        self._readings[spelling] = reading
        return reading

    def has_offsets(self, spelling: str) -> bool:
        """Whether any cell gives one."""
        return not np.isnan(self._as_written(spelling)[1]).all()

    def zone(self, spelling: str) -> str:
        """The one offset that all the cells give, if they do."""
        offsets = np.unique(self._as_written(spelling)[1][self.is_filled])
        if len(offsets) != 1 or np.isnan(offsets[0]):
            return ""
        hours, minutes = divmod(int(abs(offsets[0])) // 60, 60)
        return f"{'-' if offsets[0] < 0 else '+'}{hours:02}:{minutes:02}"

    def read(self, spelling: str, zone: str = "") -> Array:
        """NaN where a cell is not spelt so. One that has an offset is brought to any `zone`."""
        seconds, offsets = self._as_written(spelling)
        if not zone:
            return seconds
        moved = on_clock_of(zone, seconds - offsets)
        return np.where(np.isnan(offsets), seconds, moved)

    def calendar(self, spelling: str) -> Calendar:
        """What the cells show, which must all be spelt so."""
        calendar = Calendar.of(self.read(spelling), spelling, self.zone(spelling))
        if spelling not in _TURNED_ROUND:
            return calendar
        return replace(calendar, is_ambiguous=not self.misfits(_TURNED_ROUND[spelling]).any())

    def misfits(self, spelling: str) -> Array:
        """Which cells are neither missing values nor spelt so."""
        return np.isnan(self.read(spelling)) & self.is_filled

    def best_spellings(self, spellings: Sequence[str]) -> list[str]:
        """Those that read the most cells."""
        if self._iso is not None and ISO in spellings:
            return [ISO]
        counts = [np.count_nonzero(self.misfits(spelling)) for spelling in spellings]
        return [each for each, count in zip(spellings, counts, strict=True) if count == min(counts)]
