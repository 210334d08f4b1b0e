"""Decides, once, what each training column holds.

That takes two looks at the cells: a `Survey` of every column, and then a `Vocabulary` of those that
are neither numbers nor dates. Both can be added up, so the rows need not be on one machine.
"""

import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow.compute as pc

from fastml._core.phrases import ARGUMENT
from fastml._core.types import Array
from fastml._core.warn import warn
from fastml._data.categories import Vocabulary, look_alikes, with_blank
from fastml._data.columns import Column, Instants, Numbers, Words
from fastml._data.dates import SPELLINGS, Calendar, Stamps, on_clock_of
from fastml._data.numerals import Style, flags
from fastml._data.quantities import stamps_of
from fastml._data.schema import Schema

_SAMPLE = 100  # words, which spare a large column of other text a full reading
_MANY_WORDS = 10_000
_FEW_QUANTITIES = 12
WITH_UNIT = re.compile(r"[-+(]?[$€£¥]? ?[-+]?\d[\d., ]* ?[^\d\s]{0,5}")
_LIKE_A_DATE = re.compile(r"\d.*\d.*\d")


@dataclass(frozen=True)
class Survey:
    """What all the cells of a column can be read as. With neither, they are categories."""

    style: Style | None = None  # as numbers
    calendars: Mapping[str, Calendar] = field(default_factory=dict)  # as dates, by their spelling
    is_blank: bool = False  # there are only missing values
    doubt: str = ""  # a warning, if they look like numbers or dates and are not
    is_float32: bool = False

    def __add__(self, other: "Survey") -> "Survey":
        if self.is_blank != other.is_blank:
            return other if self.is_blank else self
        style = None
        if self.style and other.style:
            units = {self.style.unit, other.style.unit} - {""}
            if len(units) <= 1:
                style = Style(
                    unit="".join(units),
                    mark=self.style.mark or other.style.mark,
                    is_dotted=self.style.is_dotted and other.style.is_dotted,
                    longest=max(self.style.longest, other.style.longest),
                )
        calendars = {
            spelling: calendar + other.calendars[spelling]
            for spelling, calendar in self.calendars.items()
            if spelling in other.calendars
        }
        doubt = self.doubt or other.doubt
        return Survey(style, calendars, self.is_blank, doubt, self.is_float32 or other.is_float32)


_PLAIN = Survey(Style())
_BLANK = Survey(Style(), is_blank=True)


def _doubt(column: Words, strays: Array, what: str) -> str:
    word = column.words[column.cells[strays[column.cells].argmax()]]
    return (
        f"{column.first_of(strays)}, which is not a {what}, so all its {what}s are read as "
        "categories. Correct the cell; or, if it marks a missing value, read the file with "
        f"{ARGUMENT.missing}={word!r:.80}; or name the column in {ARGUMENT.categorical_features}."
    )


def _as_dates(column: Words, asked: str | None) -> Survey:
    stamps = stamps_of(column)
    sample = Stamps(column.filled.drop_null()[:_SAMPLE])
    if asked and not sample.misfits(asked).all() and not stamps.misfits(asked).any():
        spellings = [asked]
    else:
        spellings = [each for each in SPELLINGS if not sample.misfits(each).all()]
    if not spellings:
        return Survey()
    best = stamps.best_spellings(spellings)
    strays = stamps.misfits(best[0])
    if not strays.any():
        calendars = {each: stamps.calendar(each) for each in best}
        return Survey(calendars=calendars)
    is_mostly_dates = 3 * column.counts[strays].sum() <= 2 * column.counts[stamps.is_filled].sum()
    return Survey(doubt=_doubt(column, strays, "date") if is_mostly_dates else "")


def _are_signs(column: Words, values: Array) -> bool:
    """Whether the punctuation is a scale, such as --, -, 0, +, ++, and marks no missing values."""
    is_number = values == values
    is_sign = column.is_error & ~is_number & ~flags(pc.starts_with(column.filled, "#"))
    if not 0 < is_number.sum() < is_sign.sum():
        return False
    return bool(column.counts[is_sign].sum() > column.counts[is_number].sum())


def _as_numbers(column: Words) -> Survey:
    if len(column.text) > _MANY_WORDS:
        sample = column.filled.drop_null()[:_SAMPLE]
        if replace(column.notation, usual=".", shown=None).read(sample, column.label).words.all():
            return Survey()
    values, others, style = column.notation.read(column.text, column.label)
    n_numbers = column.counts[values == values].sum()
    strays = others & ~column.is_error
    if not strays.any() and _are_signs(column, values):
        return Survey()
    if not strays.any():
        return (
            Survey(style) if n_numbers else Survey(None if others.any() else style, is_blank=True)
        )
    if column.counts[strays].sum() <= n_numbers:
        return Survey(doubt=_doubt(column, strays, "number"))
    words = column.filled.drop_null()
    if len(words) > _FEW_QUANTITIES and all(WITH_UNIT.fullmatch(word.as_py()) for word in words):
        return Survey(
            doubt=f"{column.first_of(strays)}, which is not a number, so it is read as categories. "
            "If it holds quantities, take the unit out of its cells; if not, name it in "
            f"{ARGUMENT.categorical_features}."
        )
    return Survey()


def survey(column: Column, date_format: str | None = None, is_date: bool = False) -> Survey:
    """That of one column. `is_date` says that the user has named it as dates in that format."""
    if isinstance(column, Instants):
        if np.isnan(column.cells).all():
            return _BLANK
        seconds = on_clock_of(column.zone, column.cells) if column.zone else column.cells
        return Survey(calendars={"": Calendar.of(seconds, "", column.zone)})
    if isinstance(column, Numbers) and not is_date:
        if column.cells[0] != column.cells[0] and np.isnan(column.cells).all():
            return _BLANK
        return Survey(column.style, is_float32=column.cells.dtype == np.float32)
    words = column.as_words()
    if words.declared and not is_date:
        return Survey()
    words = words.in_use()
    if is_date and date_format:
        if (strays := stamps_of(words).misfits(date_format)).any():
            raise ValueError(f"{words.first_of(strays)}, which does not fit {date_format!r}.")
        return _as_dates(words, date_format) if words.filled.drop_null() else _BLANK
    numbers = _as_numbers(words)
    sample = words.filled.drop_null()[:_SAMPLE].to_pylist()
    may_be_dates = date_format or any(_LIKE_A_DATE.search(word[:100]) for word in sample)
    if numbers.style or not may_be_dates:
        return numbers
    dates = _as_dates(words, date_format)
    return dates if dates.calendars or dates.doubt else numbers


def _warn_of_spelling(label: str, calendars: list[Calendar], asked: Collection[str]) -> None:
    spelling = calendars[0].spelling
    if len(calendars) > 1:
        warn(
            f"{label} holds dates, but no cell shows whether the day or the month comes first, so "
            f"they are read as text. Set {ARGUMENT.date_format}={spelling!r} or "
            f"{ARGUMENT.date_format}={calendars[1].spelling!r}."
        )
    elif "%y" in spelling and spelling not in asked:
        warn(
            f"{label} has years of two digits, which are read as 1969 to 2068. Set "
            f"{ARGUMENT.date_format}={spelling!r} to confirm that."
        )


def _warn_of_look_alikes(label: str, categories: list[Any]) -> None:
    if pair := look_alikes(categories):
        warn(
            f"{label} has both {pair[0]!r:.80} and {pair[1]!r:.80}, which count as two categories. "
            f"Spell them alike, or name the column in {ARGUMENT.categorical_features} to confirm "
            "that."
        )


def settle(
    plain: Schema,
    surveys: list[Survey],
    named: Collection[int],
    date_formats: Collection[str],
    vocabularies_of: Callable[[list[int]], list[Vocabulary]],
) -> Schema:
    """Add the columns' types to a schema. Those that are `named` hold categories regardless."""
    styles = {}
    dates = {}
    worded = []
    for column, found in enumerate(surveys):
        calendars = list(found.calendars.values())
        if found.style:
            if found.style != _PLAIN.style:
                styles[column] = found.style
            continue
        if calendars:
            _warn_of_spelling(plain.label(column), calendars, date_formats)
        elif found.doubt:
            warn(found.doubt)
        if len(calendars) == 1:
            dates[column] = calendars[0]
        else:
            worded.append(column)
    categories = {}
    ordered = set()
    left_out = set(plain.left_out)
    for column, vocabulary in zip(worded, vocabularies_of(worded), strict=True):
        if vocabulary.is_ordered and vocabulary.levels:
            ordered.add(column)
        if column in named or not vocabulary.identifies:
            categories[column] = vocabulary.categories(plain.label(column))
            if column not in named:
                _warn_of_look_alikes(plain.label(column), categories[column])
            if column not in ordered:
                categories[column] = with_blank(categories[column], vocabulary.has_missing)
            continue
        left_out.add(column)
        warn(
            f"{plain.label(column)} has a new value in nearly every row, so it is left out. To "
            f"keep it, name it in {ARGUMENT.categorical_features}."
        )
    return replace(
        plain,
        categories=categories,
        styles=styles,
        dates=dates,
        left_out=frozenset(left_out),
        ordered=frozenset(ordered),
        float32s=frozenset(i for i, found in enumerate(surveys) if found.is_float32),
    )
