"""Reads the dates of holidays and events, from the `holidays` package or from a user's table."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastml._core.extras import extra
from fastml._core.phrases import ARGUMENT
from fastml._core.types import Array
from fastml._data.categories import loose_spelling
from fastml._data.columns import Column, Numbers
from fastml._data.dates import date_part
from fastml._data.frames import Frame
from fastml._forecast.footers import without_footer
from fastml._forecast.keys import read_keys
from fastml._forecast.times import DAY, Times, read_times

MAX_NAMES = 500
_YEARS_BEFORE, _YEARS_AFTER = 10, 40  # the table of the fit, for which public holidays are kept
_NEVER = 2**31  # as a day
_DATE_LABELS = "date", "ds", "day"
_NAME_LABELS = "name", "holiday", "event"
_NOTE_LABELS = "note", "notes", "remark", "remarks", "comment", "comments", "description"


@dataclass(frozen=True)
class Holidays:
    """Days count from 1970. The public holidays have the first names."""

    days: Array
    names: Array  # of each day, as an index in the next
    labels: list[str]
    n_public: int
    last_day: int  # for which the holidays are known

    def refuse_uncovered(self, last_day: int) -> None:
        """Later days would be forecast as though they had no holidays."""
        if last_day > self.last_day:
            raise ValueError(
                f"The model has holidays up to {np.datetime64(self.last_day, 'D')}, and the "
                "forecasts go past that. Fit it again, with a newer release of the holidays "
                "package if that ends there."
            )


def _of_country(code: str, years: range) -> tuple[list[tuple[int, str]], int]:
    """Its days with their names, and the last of those years that the package has."""
    with extra("holidays"):
        import holidays

    country, _, region = code.strip().partition("-")
    try:
        with warnings.catch_warnings(action="ignore"):  # of years that it lacks
            found = holidays.country_holidays(
                country.upper(), region.upper() or None, years, language="en_US"
            )
    except NotImplementedError as error:
        raise ValueError(
            f"{ARGUMENT.holidays} must be a country's ISO code, such as 'DE' or 'US-IL', or a "
            f"table, and not {code!r:.80}. {error}."
        ) from None
    days = np.array(list(found), "datetime64[D]").astype(np.int64).tolist()
    pairs = [(n, name) for n, day in zip(days, found, strict=True) for name in found.get_list(day)]
    return pairs, min(found.end_year, years[-1])


def _column_for(frame: Frame, labels: tuple[str, ...]) -> int | None:
    own = [loose_spelling(label) for label in frame.labels]
    return next((own.index(label) for label in labels if label in own), None)


def _read_dates(column: Column, date_format: str | None, spelling: str) -> Array:
    """The table may be spelt as the history is, or in a way of its own."""
    try:
        times, codes = read_times(column, None, spelling)
    except ValueError:
        if not date_format:
            raise
        times, codes = read_times(column, date_part(date_format), spelling)
    if not times.are_dates:
        raise ValueError(
            f"{ARGUMENT.holidays} needs a column of dates, and {column.label} has none. Put that "
            "column first, or name it 'date'."
        )
    return times.clock[codes] // DAY


def read_events(table: Any, date_format: str | None, spelling: str) -> list[tuple[int, str]]:
    """The days of a user's table, with their names."""
    if isinstance(table, Mapping) and all(isinstance(name, str) for name in table.values()):
        table = {"date": list(table), "name": list(table.values())}
    frame = Frame.of(table)
    if frame is None or not len(frame):
        raise ValueError(
            f"{ARGUMENT.holidays} must be a country's code such as 'DE', a table of dates and "
            f"names, or a list of those. {table!r:.80} {'is not' if frame is None else 'is empty'}."
        )
    of_dates, of_names = _column_for(frame, _DATE_LABELS), _column_for(frame, _NAME_LABELS)
    if of_dates is None:
        of_dates = int(of_names == 0 and len(frame.labels) > 1)
    others = [index for index in range(len(frame.labels)) if index != of_dates]
    if of_names is not None:
        others = [i for i in others if loose_spelling(frame.labels[i]) not in _NOTE_LABELS]
    if len(others) > 1:
        raise ValueError(
            f"The table of {ARGUMENT.holidays} has the columns {list(frame.labels)!r:.200}. Give "
            "it just one of dates and one of names, with a row for each day of an event."
        )
    frame, dates = without_footer(frame, of_dates, None)
    days = _read_dates(dates, date_format, spelling)
    column = frame.column(others[0], True) if others else Numbers(np.zeros(len(days)), "")
    keys, names = read_keys([column], np.arange(len(days)), may_be_empty=True)
    labels = [name if others and name else "event" for (name,) in keys.names]
    return [(day, labels[name]) for day, name in zip(days.tolist(), names.tolist(), strict=True)]


def _is_row(item: Any) -> bool:
    if not isinstance(item, Mapping):
        return False
    dates = [cell for key, cell in item.items() if loose_spelling(str(key)) in _DATE_LABELS]
    return bool(dates) and np.ndim(dates[0]) == 0


def sources_of(holidays: Any) -> list[Any]:
    """The codes and the tables in the user's argument. A list of dicts may itself be a table."""
    if holidays is None:
        return []
    if isinstance(holidays, list | tuple) and not any(map(_is_row, holidays)):
        return list(holidays)
    return [holidays]


def read_holidays(holidays: Any, times: Times, date_format: str | None) -> Holidays | None:
    """From the user's argument. `times` are those of the fit."""
    sources = sources_of(holidays)
    if not sources:
        return None
    if not times.are_dates:
        raise ValueError(f"{ARGUMENT.holidays} needs times that are dates, and not whole numbers.")
    first, last = times.days[[0, -1]].astype("datetime64[Y]").astype(np.int64) + 1970
    years = range(max(first - _YEARS_BEFORE, 1), min(last + _YEARS_AFTER, 9998) + 1)
    pairs: list[tuple[int, bool, str]] = []
    last_day = _NEVER
    for source in sources:
        if isinstance(source, str):
            found, last_year = _of_country(source, years)
            last_day = min(last_day, int(np.datetime64(f"{last_year}-12-31").astype(np.int64)))
        else:
            found = read_events(source, date_format, times.spelling)
        pairs += [(day, not isinstance(source, str), name) for day, name in found]
    labels = {(is_own, loose_spelling(name)): name for _, is_own, name in pairs}
    if len(labels) > MAX_NAMES:
        raise ValueError(
            f"{ARGUMENT.holidays} has {len(labels):,} names, and the limit is {MAX_NAMES}. Give "
            "the events of one kind the same name."
        )
    numbers = {key: number for number, key in enumerate(sorted(labels))}
    coded = {(day, numbers[is_own, loose_spelling(name)]) for day, is_own, name in pairs}
    days, names = np.array(sorted(coded), np.int64).reshape(-1, 2).T
    n_public = sum(not is_own for is_own, _ in numbers)
    return Holidays(days, names, [labels[key] for key in numbers], n_public, last_day)


def as_setting(holidays: Any, found: Holidays) -> Any:
    """The user's argument as a file can hold it: its codes, and one table of its events."""
    if isinstance(holidays, str):
        return holidays
    sources: list[Any] = [source for source in sources_of(holidays) if isinstance(source, str)]
    is_own = found.names >= found.n_public
    if is_own.any():
        dates = found.days[is_own].astype("datetime64[D]").astype(str).tolist()
        sources.append({"date": dates, "name": [found.labels[n] for n in found.names[is_own]]})
    return sources
