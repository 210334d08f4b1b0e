"""Decides, once, what each training column holds.

That takes two looks at the cells: a `Survey` of every column, and then a `Vocabulary` of those that
are neither numbers nor dates. Both can be added up, so the rows need not be on one machine.
"""

import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Any

import numpy as np
import pyarrow.compute as pc

from fastml._core.phrases import ARGUMENT
from fastml._core.types import Array
from fastml._core.warn import warn
from fastml._data.categories import Vocabulary, look_alikes, misspellings, with_blank
from fastml._data.columns import Column, Instants, Numbers, Words
from fastml._data.dates import SPELLINGS, Calendar, Stamps, on_clock_of
from fastml._data.numerals import Style, flags, without_suffix
from fastml._data.quantities import stamps_of
from fastml._data.schema import Schema
from fastml._data.strays import FEW_ROWS, note_of_strays, strays_among

_SAMPLE = 100  # words, which spare a large column of other text a full reading
_MANY_WORDS = 10_000
_FEW_QUANTITIES = 12
_WITH_UNIT = r"^[-+(]?[$€£¥]? ?[-+]?\d[\d., ]*?\)? ?(?P<unit>(?:[^\d\s.,)\\][^\d\s\\]{0,6})?)$"
_ROWS_OF_LEVEL = 10  # from which several common words beside numbers are categories, as they are
_FEW_UNITS = 3
_EITHER_CENTURY = datetime(2045, 1, 1, tzinfo=UTC).timestamp()  # from which two digits may be 19xx
_LIKE_A_DATE = re.compile(r"\d.*\d.*\d")


@dataclass(frozen=True)
class Survey:
    """What all the cells of a column can be read as. With neither, they are categories."""

    style: Style | None = None  # as numbers
    calendars: Mapping[str, Calendar] = field(default_factory=dict)  # as dates, by their spelling
    is_blank: bool = False  # there are only missing values
    is_float32: bool = False
    strays: tuple[str, ...] = ()  # the few words among them, which count as missing
    note: str = ""  # which says so
    refusal: str = ""  # if they are numbers or dates that no one reading fits
    is_text: bool = False  # they are free text, which the model is to read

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
        return Survey(
            style,
            calendars,
            self.is_blank,
            self.is_float32 or other.is_float32,
            tuple(sorted({*self.strays, *other.strays})),
            self.note or other.note,
            self.refusal or other.refusal,
            self.is_text or other.is_text,
        )


_PLAIN = Survey(Style())
_BLANK = Survey(Style(), is_blank=True)


def _without_strays(
    column: Words, is_stray: Array, what: str, look: Callable[[Words], Survey]
) -> Survey | None:
    """Another look at a column, if its cells that are no number or date can count as missing."""
    if not (strays := strays_among(column, is_stray)):
        return None
    found = look(column.with_marks(strays))
    return replace(found, strays=strays, note=note_of_strays(column, is_stray, what))


def _mixed(column: Words, is_stray: Array, what: str) -> Survey:
    return Survey(
        refusal=f"{column.first_of(is_stray)}, and its {what}. Write them alike; or, if they are "
        f"categories, name the column in {ARGUMENT.categorical_features}."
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
    if column.counts[strays].sum() > 2 * column.counts[stamps.is_filled & ~strays].sum():
        return Survey()
    is_date = np.any([~stamps.misfits(each) for each in SPELLINGS], axis=0)
    if (strays & is_date).any():
        return _mixed(column, strays & is_date, "dates are spelt in several ways")
    return _without_strays(column, strays, "date", lambda rest: _as_dates(rest, asked)) or Survey()


def _are_signs(column: Words, values: Array) -> bool:
    """Whether the punctuation is a scale, such as --, -, 0, +, ++, and marks no missing values."""
    is_number = values == values
    is_sign = column.is_error & ~is_number & ~flags(pc.starts_with(column.filled, "#"))
    if not 0 < is_number.sum() < is_sign.sum():
        return False
    return bool(column.counts[is_sign].sum() > column.counts[is_number].sum())


def _are_varied(column: Words, entries: Array) -> bool:
    """Whether some entries of the text are more than the few levels of a scale."""
    n_entries = np.count_nonzero(entries)
    return bool(n_entries > _FEW_QUANTITIES or 1 < n_entries == column.counts[entries].sum())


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
    are_rare = column.counts[strays].sum() <= FEW_ROWS * n_numbers
    are_levels = strays.sum() > 1 and n_numbers > _ROWS_OF_LEVEL * np.sum(values == values)
    is_quantity = are_rare or (_are_varied(column, values == values) and not are_levels)
    if is_quantity and (found := _without_strays(column, strays, "number", _as_numbers)):
        return found
    return _with_units(column, strays)


def _with_units(column: Words, is_stray: Array) -> Survey:
    """Many numbers with one suffix are quantities. With many suffixes they are codes, as are whole
    numbers that end in one letter."""
    found = pc.extract_regex(column.filled, _WITH_UNIT)
    is_quantity = flags(found.is_valid())
    is_code = flags(pc.match_substring_regex(column.filled, r"^\d+\pL$"))
    has_numbers = (is_quantity & ~is_stray).any()
    is_many = np.count_nonzero(is_quantity) > _FEW_QUANTITIES
    if is_code[is_stray].all() or not (
        is_many or (has_numbers and _are_varied(column, is_quantity))
    ):
        return Survey()
    is_word = is_stray & ~is_quantity
    if is_word.any() and not (is_quantity & is_stray).any():
        return Survey()
    if is_word.any():
        return _without_strays(column, is_word, "number", _as_numbers) or Survey()
    spelt = pc.unique(pc.struct_field(found, "unit").filter(is_stray)).to_pylist()
    units = [unit for unit in spelt if not (unit[1:] and unit[-1] == "s" and unit[:-1] in spelt)]
    if len(units) > _FEW_UNITS:
        return Survey()
    if len(units) == 1:
        _, others, style = column.notation.read(without_suffix(column.text, units[0]), column.label)
        if not (others & ~column.is_error).any() and not style.unit:
            return Survey(replace(style, unit=units[0]))
    is_usual = flags(pc.equal(pc.struct_field(found, "unit"), spelt[0]))
    is_odd = is_stray & ~is_usual if len(units) > 1 else is_stray
    return _mixed(column, is_odd, "numbers have several units or decimal marks")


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
    return dates if dates.calendars or dates.refusal else numbers


def _refuse_doubtful_dates(label: str, calendars: list[Calendar], asked: Collection[str]) -> None:
    spelling = calendars[0].spelling
    if len(calendars) > 1:
        raise ValueError(
            f"{label} holds dates, but no cell shows whether the day or the month comes first. Set "
            f"{ARGUMENT.date_format}={spelling!r} or "
            f"{ARGUMENT.date_format}={calendars[1].spelling!r}."
        )
    if "%y" in spelling and spelling not in asked and calendars[0].last >= _EITHER_CENTURY:
        raise ValueError(
            f"{label} has years of two digits that could be in either century. Write them in full, "
            f"or set {ARGUMENT.date_format}={spelling!r} to read them as 1969 to 2068."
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
    strays = {}
    worded = []
    for column, found in enumerate(surveys):
        calendars = list(found.calendars.values())
        if found.refusal:
            raise ValueError(found.refusal)
        if found.strays and (found.style or calendars):
            warn(found.note)
            strays[column] = found.strays
        if found.is_text:
            continue
        if found.style:
            if found.style != _PLAIN.style:
                styles[column] = found.style
            continue
        if calendars:
            _refuse_doubtful_dates(plain.label(column), calendars, date_formats)
            dates[column] = calendars[0]
        else:
            worded.append(column)
    categories = {}
    variants = {}
    ordered = set()
    left_out = set(plain.left_out)
    for column, vocabulary in zip(worded, vocabularies_of(worded), strict=True):
        if vocabulary.is_ordered and vocabulary.levels:
            ordered.add(column)
        if column in named or not vocabulary.identifies:
            categories[column] = vocabulary.categories(plain.label(column))
            if column not in named and not vocabulary.declared:
                if slips := misspellings(vocabulary.words):
                    variants[column] = tuple(sorted(slips))
                    categories[column] = [each for each in categories[column] if each not in slips]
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
        strays=strays,
        variants=variants,
        left_out=frozenset(left_out),
        ordered=frozenset(ordered),
        float32s=frozenset(i for i, found in enumerate(surveys) if found.is_float32),
    )
