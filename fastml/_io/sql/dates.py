"""Reads a column as the seconds since 1970 on training's clock.

The engines share no function of dates, but both show one as text. So the query takes that text
apart: three runs of digits, then any time, then any AM or PM, then any offset.
"""

import re

import numpy as np

from fastml._data.dates import CLOCK, DAY, EXCEL, SPELLINGS, Calendar, on_clock_of
from fastml._io.sql.cells import Cell
from fastml._io.sql.query import Query
from fastml._trees.sql_text import case, double

# The zone of categories that show none. Those of a type with a zone are spelt in UTC, but DuckDB
# sometimes also gives plain text the session's zone.
ASSUMED_UTC = "z"

_DIGITS = "0123456789"
_YEAR_LAST = re.compile(r"%([dm])[-/.]%[dm][-/.]%([Yy])")
_COMPACT = "%Y%m%d"
_LOOKS_LIKE_ISO = re.compile(r"%[YG]\W%[dUWV]")
_SINCE_MARCH_OF_0 = 719_468  # days, at the start of 1970
_REACH = 50 * 365 * DAY  # around training: for a zone's changes, and for a number to be seconds


def can_parse(spelling: str) -> bool:
    """Whether the query reads text that is spelt so."""
    year_first = "", "%Y-%m-%d", "%Y/%m/%d", "%Y-%m", _COMPACT, CLOCK, EXCEL
    return spelling in year_first or _YEAR_LAST.fullmatch(spelling) is not None


def may_be_misloaded(calendar: Calendar) -> bool:
    """Whether DuckDB may guess another order for such text: it tries the year first if that is
    short, and the day before the month."""
    spelling = calendar.spelling
    if "%y" in spelling and "%b" not in spelling.lower():
        return True
    return spelling.startswith("%m") and (calendar.is_ambiguous or spelling not in SPELLINGS)


def _after(text: str, chars: str, then: str = "") -> str:
    """What follows a run of some characters, and then a run of others."""
    rest = f"LTRIM({text}, '{chars}')"
    return f"LTRIM({rest}, '{then}')" if then else rest


def _run(text: str, chars: str = _DIGITS) -> str:
    """The run of those characters that a text starts with."""
    return f"SUBSTR({text}, 1, LENGTH({text}) - LENGTH({_after(text, chars)}))"


def _value(digits: str) -> str:
    return f"CAST('0' || {digits} AS DOUBLE)"


def _stamp(cell: Cell, calendar: Calendar) -> str:
    """The cell as text that starts with a date, or with "=" and a number of seconds."""
    text = f"TRIM({cell.date_text}, ' \"')"
    is_whole = f"LTRIM({text}, '{_DIGITS}') IN ('', '.0')"
    arms = [(cell.is_missing, "NULL")]
    if may_be_misloaded(calendar):
        need = f"may have been misread as dates, so load it as text, such as {calendar.spelling}"
        is_converted = f"{cell.type} = 'DATE' OR {cell.type} LIKE 'TIMESTAMP%'"
        arms.append((is_converted, cell.refusal(need, "TEXT")))
    if calendar.spelling and not calendar.zone:
        need = "has lost the clock that it was written on, so load it as text"
        arms.append((f"{cell.type} = 'TIMESTAMP WITH TIME ZONE'", cell.refusal(need, "TEXT")))
    if calendar.zone == ASSUMED_UTC:
        need = "may or may not have had a zone, so first run SET TimeZone = 'UTC'"
        is_utc = f"({text} LIKE '%+00' OR {text} LIKE '%+00:00')"
        is_local = f"{cell.type} = 'TIMESTAMP WITH TIME ZONE' AND NOT {is_utc}"
        arms.append((is_local, cell.refusal(need, "TEXT")))
    if calendar.first >= 0 and calendar.last < DAY and can_parse(calendar.spelling):
        arms.append((f"{text} LIKE '_:__%' OR {text} LIKE '__:__%'", f"'1970-01-01 ' || {text}"))
    if calendar.spelling == _COMPACT:
        iso = f"SUBSTR({text}, 1, 4) || '-' || SUBSTR({text}, 5, 2) || '-' || SUBSTR({text}, 7, 2)"
        arms.append((f"{is_whole} AND LENGTH({_run(text)}) = 8", iso))
    if not re.fullmatch("(%.)+", calendar.spelling):  # or else a number is itself a spelling
        is_number = f"LTRIM({_after(text, '-')}, '{_DIGITS}.e+') = ''"
        arms.append((f"{cell.is_typed} AND {is_number}", f"'=' || {text}"))
    return case(arms, text)


def _date(fields: list[str], spelling: str) -> list[str]:
    """The year, the month and the day that three runs of digits stand for, or else NULL."""
    first, second, third = map(_value, fields)
    lengths = [f"LENGTH({field})" for field in fields]
    orders = [(f"{lengths[0]} = 4 AND {lengths[2]} > 0", (first, second, third))]
    if spelling == "%Y-%m":
        orders.append((f"{lengths[0]} = 4", (first, second, "1e0")))
    if match := _YEAR_LAST.fullmatch(spelling):
        month, day = (first, second) if match[1] == "m" else (second, first)
        orders.append((f"{lengths[2]} = 4", (third, month, day)))
        if match[2] == "y":
            year = f"{third} + CASE WHEN {third} < 69 THEN 2000 ELSE 1900 END"
            orders.append((f"{lengths[2]} = 2", (year, month, day)))
    return [case([(fits, parts[i]) for fits, parts in orders], "NULL") for i in range(3)]


def _days(year: str, month: str, day: str) -> str:
    year = f"({year} - CASE WHEN {month} < 3 THEN 1 ELSE 0 END)"  # which starts in March
    leaps = f"FLOOR({year} / 4) - FLOOR({year} / 100) + FLOOR({year} / 400)"
    months = f"FLOOR((153 * ({month} + CASE WHEN {month} < 3 THEN 9 ELSE -3 END) + 2) / 5)"
    return f"365 * {year} + {leaps} + {months} + {day} - {_SINCE_MARCH_OF_0 + 1}"


def _offset(zone: str) -> str:
    """The seconds that a zone such as Z or +01:00, without its colons, is ahead of UTC."""
    hours, minutes, seconds = (_value(f"SUBSTR({zone}, {start}, 2)") for start in (2, 4, 6))
    size = f"({hours} * 3600 + {minutes} * 60 + {seconds})"
    arms = [(f"{zone} LIKE '+%'", size), (f"{zone} LIKE '-%'", f"-{size}"), (f"{zone} <> ''", "0")]
    return case(arms, "NULL")


def _is_near(seconds: str, calendar: Calendar) -> str:
    first = double(calendar.first - _REACH)
    return f"{seconds} BETWEEN {first} AND {double(calendar.last + _REACH)}"


def _changes(calendar: Calendar) -> tuple[list[float], list[float]]:
    """The instants near training at which a zone's offset changes, and the offsets around them."""
    days = np.arange((calendar.first - _REACH) // DAY, (calendar.last + _REACH) // DAY) * DAY
    offsets = on_clock_of(calendar.zone, days) - days
    changes = np.flatnonzero(np.diff(offsets))
    before = days[changes]
    after = days[changes + 1]
    while (after - before > 1).any():
        middle = (before + after) // 2
        is_before = on_clock_of(calendar.zone, middle) - middle == offsets[changes]
        before = np.where(is_before, middle, before)
        after = np.where(is_before, after, middle)
    return after.tolist(), [*offsets[changes], offsets[-1]]


def _on_training_clock(
    query: Query, written: str, offset: str, cell: Cell, calendar: Calendar
) -> str:
    """A time that has no offset is taken to be on that clock already."""
    utc = query.after([written, offset], f"{written} - {offset}")
    instants, offsets = _changes(calendar)
    arms = [
        (f"{utc} < {double(instant)}", double(each))
        for instant, each in zip(instants, offsets, strict=False)
    ]
    if arms:
        is_far = f"NOT {_is_near(utc, calendar)}"
        refusal = cell.failure(f"Column {cell.name} is over 50 years from training.", utc)
        arms.insert(0, (is_far, refusal))
    local = f"COALESCE({utc} + {case(arms, double(offsets[-1]))}, {written})"
    return query.after([utc, written], local, cell.name)


def read_seconds(query: Query, cell: Cell, calendar: Calendar) -> str:
    """The name of the column's seconds, which are NULL where it is missing."""
    if _LOOKS_LIKE_ISO.match(calendar.spelling):
        raise ValueError(
            f"SQL cannot tell the dates of {cell.name!r}, spelt {calendar.spelling}, from ISO 8601 "
            "ones. Turn the column into a date type, and fit again."
        )
    stamp = query.read(_stamp(cell, calendar))
    from_second = _after(stamp, _DIGITS, "-/.")
    from_third = _after(from_second, _DIGITS, "-/.")
    fields = [query.after([stamp], _run(text)) for text in (stamp, from_second, from_third)]
    clock = query.after([stamp], _after(from_third, _DIGITS, " T,"))

    year, month, day = (query.after(fields, part) for part in _date(fields, calendar.spelling))
    from_minutes = _after(clock, _DIGITS, ":")
    from_seconds = _after(from_minutes, _DIGITS, ":")
    hour = query.after([clock], _value(_run(clock)))
    past = f"{_value(_run(from_minutes))} * 60 + {_value(_run(from_seconds, _DIGITS + '.'))}"
    past_hour = query.after([clock], past)
    tail = query.after([clock], f"LOWER({_after(from_seconds, _DIGITS + '.', ' ')})")

    zone = f"REPLACE(REPLACE(REPLACE(REPLACE({tail}, 'am', ''), 'pm', ''), ':', ''), ' ', '')"
    is_zone = f"{zone} IN ('', 'z', 'utc', 'gmt') OR RTRIM({zone}, '{_DIGITS}') IN ('+', '-')"
    is_day = f"{month} BETWEEN 1 AND 12 AND {day} BETWEEN 1 AND 31"
    is_date = f"{is_day} AND {hour} <= 24 AND ({is_zone})"
    halves = [
        (f"{tail} LIKE 'am%' AND {hour} = 12", "0"),
        (f"{tail} LIKE 'pm%' AND {hour} < 12", f"{hour} + 12"),
    ]
    seconds = f"({_days(year, month, day)}) * 86400 + ({case(halves, hour)} * 3600 + ({past_hour}))"
    need = f"Column {cell.name} must hold dates in ISO 8601, a date type, or seconds since 1970."
    number = f"CAST(SUBSTR({stamp}, 2) AS DOUBLE)"
    is_near = _is_near(number, calendar)
    arms = [
        (f"{stamp} LIKE '=%'", case([(is_near, number)], cell.failure(need, stamp))),
        (is_date, seconds),
    ]
    needs = [stamp, year, hour, tail]
    name = "" if calendar.zone else cell.name
    written = query.after(needs, case(arms, cell.failure(need, stamp)), name)
    if not calendar.zone:
        return written
    offset = query.after([stamp, tail], case([(f"{stamp} NOT LIKE '=%'", _offset(zone))], "NULL"))
    return _on_training_clock(query, written, offset, cell, calendar)
