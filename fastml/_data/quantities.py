"""Reads a column as the numbers or the dates that it must be, or says which cell is not."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fastml._core.phrases import ARGUMENT
from fastml._core.types import Array
from fastml._core.warn import warn
from fastml._data.categories import TRUTHS
from fastml._data.columns import Column, Instants, Numbers, Words
from fastml._data.dates import (
    DAY_FIRST,
    MIXED_SPELLINGS,
    MONTH_FIRST,
    SPELLINGS,
    Calendar,
    Stamps,
    on_clock_of,
)
from fastml._data.numerals import Style, flags, without_suffix
from fastml._data.strays import strays_among


def _warn_of_errors(column: Words, is_error: Array) -> None:
    if count := column.counts[is_error].sum():
        cell = column.first_of(is_error)
        warn(f"{cell}. It counts as missing, in {count:,} row(s) with its like.")


def read_numbers(column: Column, style: Style | None = None) -> Array:
    """The cells as numbers, with NaN for missing values. `style` is that which training showed
    of a feature, among whose numbers a few words are missing values too."""
    if isinstance(column, Instants):
        raise ValueError(f"{column.label} holds dates or times, where numbers are needed.")
    if not isinstance(column, Words):
        return column.cells
    column = column.in_use()
    notation = replace(column.notation, usual=style.mark or None) if style else column.notation
    text = without_suffix(column.text, style.unit) if style else column.text
    values, others, found = notation.read(text, column.label)
    if style and found.unit not in ("", style.unit) and (style.unit or found.unit == "%"):
        raise ValueError(
            f"{column.label} is in {found.unit}, but in training it "
            + (f"was in {style.unit}." if style.unit else "held plain numbers.")
        )
    if others.any():
        values = values.copy()
        is_word = others & ~column.is_error
        words = pc.utf8_lower(column.filled.filter(is_word)).to_pylist()
        values[is_word] = [TRUTHS.get(word, np.nan) for word in words]
        is_stray = is_word & np.isnan(values)
        if is_stray.any() and not (style and strays_among(column, is_stray)):
            raise ValueError(
                f"{column.first_of(is_stray)}, which is not a number. Correct the cell."
            )
        _warn_of_errors(column, is_stray | (others & column.is_error))
    return values[column.cells]


def stamps_of(column: Words) -> Stamps:
    """The column's text, in which errors are missing."""
    return Stamps(pc.if_else(pa.array(column.is_error), None, column.filled))


def spelling_of(
    stamps: Stamps,
    column: Words,
    calendar: Calendar,
    asked: str | None,
    others: tuple[str, ...] = SPELLINGS,
) -> str:
    """The one asked for, training's, or one of the others that keeps day and month in order."""
    for spelling in asked, calendar.spelling:
        if spelling and not stamps.misfits(spelling).any():
            return spelling
    known = asked or calendar.spelling
    day_first, month_first = (*DAY_FIRST, MIXED_SPELLINGS[0]), (*MONTH_FIRST, MIXED_SPELLINGS[1])
    rivals = month_first if known in day_first else day_first if known in month_first else ()
    best = stamps.best_spellings([spelling for spelling in others if spelling not in rivals])
    if (misfits := stamps.misfits(best[0])).any():
        like = f" like those of training ({known})" if known else ""
        raise ValueError(
            f"{column.first_of(misfits)}, which is not a date{like}. Correct the cell, or name its "
            f"spelling with {ARGUMENT.date_format}=."
        )
    if not np.array_equal(stamps.read(best[0]), stamps.read(best[-1]), equal_nan=True):
        raise ValueError(
            f"{column.first_of(stamps.is_filled)}, and no cell shows whether the day or the month "
            f"comes first. Set {ARGUMENT.date_format}={best[0]!r} or "
            f"{ARGUMENT.date_format}={best[-1]!r}."
        )
    return best[0]


def read_dates(column: Column, calendar: Calendar, asked: str | None) -> Array:
    """The cells as seconds, with NaN for missing values. `asked` is any spelling that the user
    gave."""
    if isinstance(column, Instants):
        zone = calendar.zone or column.zone
        return on_clock_of(zone, column.cells) if column.zone else column.cells
    if isinstance(column, Numbers) and not column.cells.any() and not asked:
        return column.cells  # 0 is the start of 1970 in any unit. MAPIE tries a model on zeros.
    column = column.as_words().in_use()
    stamps = stamps_of(column)
    is_word = stamps.is_filled & ~flags(pc.match_substring_regex(column.filled, r"\d"))
    if strays := strays_among(column, is_word):
        _warn_of_errors(column, is_word)
        column = column.with_marks(strays)
        stamps = stamps_of(column)
    spelling = spelling_of(stamps, column, calendar, asked)
    _warn_of_errors(column, column.is_error)
    return stamps.read(spelling, calendar.zone)[column.cells]
