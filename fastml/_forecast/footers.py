"""Leaves out the notes that a spreadsheet has below its last row, such as its source."""

import numpy as np
import pyarrow.compute as pc

from fastml._core.types import Array
from fastml._data.columns import Column, Words
from fastml._data.dates import PERIOD_SPELLINGS, SPELLINGS, Stamps
from fastml._data.frames import Frame
from fastml._data.numerals import flags

_MOST_NOTES = 20


def _last_filled(column: Column) -> Array:
    cells = column.cells[-_MOST_NOTES:]
    return flags(column.filled.is_valid())[cells] if isinstance(column, Words) else cells == cells


def _last_times(column: Column, date_format: str | None) -> Array:
    """Which of the last cells may be times. A mistyped one has no word in it."""
    is_filled = _last_filled(column)
    if not isinstance(column, Words):
        return is_filled
    text = column.filled.take(column.cells[-_MOST_NOTES:] % len(column.filled))
    has_word = flags(pc.match_substring_regex(text, r"\pL\pL").fill_null(False))
    if not has_word.any():
        return is_filled
    spellings = [*SPELLINGS, *PERIOD_SPELLINGS, *filter(None, [date_format])]
    stamps = Stamps(text)
    return is_filled & ~(has_word & np.all(list(map(stamps.misfits, spellings)), axis=0))


def without_footer(frame: Frame, time: int, date_format: str | None) -> tuple[Frame, Column]:
    """The frame, and its column of times. A note has no time, and at most one cell."""
    column = frame.column(time, bool(date_format))
    has_time = _last_times(column, date_format)
    if has_time[-1]:
        return frame, column
    n_cells = np.sum([_last_filled(frame.column(i)) for i in range(len(frame.header))], axis=0)
    n_notes = int(np.argmax((has_time | (n_cells > 1))[::-1]))
    frame = frame.head(len(frame) - n_notes)
    return frame, frame.column(time, bool(date_format))
