"""Reads text cells as numbers, with either decimal mark, and never guesses between the two."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

MISSING_WORDS = ("", "na", "n/a", "nan", "null")  # in any letter case

_SPACES = " \u00a0\u202f'\u2019"  # and apostrophes: these only ever separate thousands
_OTHER = {".": ",", ",": "."}


def _pattern(mark: str) -> str:
    grouped = f"[1-9][0-9]{{0,2}}(?:[{_OTHER[mark]}{_SPACES}][0-9]{{3}})+"
    digits = f"(?:(?:[0-9]+|{grouped})(?:[{mark}][0-9]*)?|[{mark}][0-9]+)(?:e[-+]?[0-9]+)?"
    return f"(?i)^[-+\u2212]?(?:{digits}|inf|infinity)$"


_PATTERNS = {mark: _pattern(mark) for mark in _OTHER}
_COMPILED = {mark: re.compile(pattern) for mark, pattern in _PATTERNS.items()}
NUMERAL = "|".join(f"(?:{pattern.replace('(?i)', '')})" for pattern in _PATTERNS.values())


def marks_of(cell: str) -> set[str]:
    """The decimal marks with which a cell is a number: none, one or both."""
    return {mark for mark, pattern in _COMPILED.items() if pattern.match(cell.strip())}


def is_word(cell: str) -> bool:
    """Whether a cell is neither a number nor missing."""
    return not marks_of(cell) and cell.strip().lower() not in MISSING_WORDS


def shown_mark(cells: Iterable[str]) -> str | None:
    """The decimal mark, if the cells that can only be read one way all agree on it."""
    shown = {marks.pop() for marks in map(marks_of, set(cells)) if len(marks) == 1}
    return shown.pop() if len(shown) == 1 else None


@dataclass(frozen=True)
class Notation:
    """How a table writes its numbers."""

    given: str | None = None  # the decimal mark, if the user named it
    shown: str | None = None  # or the one that the table's first rows show
    commas_separate: bool = True  # which suggests that a point is the decimal mark

    @property
    def points_are_decimal(self) -> bool:
        """Whether 1.234 is a little over one."""
        mark = self.given or self.shown
        return mark == "." or (mark is None and self.commas_separate)

    def plain(self, cells: Any) -> Any:
        """The cells as Arrow floats if they are all in the usual form, which is fast; or None."""
        if not self.points_are_decimal:
            return None
        try:
            cells[:20].cast(pa.float64())  # a cast is slow to fail
            return cells.cast(pa.float64())
        except pa.ArrowInvalid:
            return None

    def read(self, cells: Any, label: str) -> tuple[np.ndarray, np.ndarray]:
        """Each cell's number, or NaN; and whether it is a word, neither a number nor missing."""
        numbers = self.plain(cells)
        if numbers is None:
            cells = pc.utf8_trim_whitespace(cells)
            missing = pc.is_in(pc.ascii_lower(cells), pa.array(MISSING_WORDS))
            cells = pc.if_else(missing, None, cells)
            numbers = self.plain(cells)
        if numbers is not None:
            return numbers.to_numpy(zero_copy_only=False), np.zeros(len(cells), np.bool_)
        readings = {mark: _read_with(mark, cells) for mark in self.given or ".,"}
        counts = {mark: np.count_nonzero(values == values) for mark, values in readings.items()}
        best = [mark for mark in counts if counts[mark] == max(counts.values())]
        values = readings[best[0]]
        words = np.isnan(values) & ~missing.to_numpy(zero_copy_only=False)
        differs = (readings[best[-1]] != values) & (values == values)
        if differs.any() and not words.any():
            values = readings[self._settle(cells[int(differs.argmax())].as_py(), label)]
        return values, words

    def _settle(self, cell: str, label: str) -> str:
        """The decimal mark of a column in which every cell can be read both ways."""
        if "." in cell and self.points_are_decimal:
            return "."
        if self.shown is None or ("." in cell and self.commas_separate):
            raise ValueError(
                f"{label} holds {cell!r}, where the mark could be a decimal one or could separate "
                'thousands. Read the file with decimal="." or decimal=",".'
            )
        return self.shown


def _read_with(mark: str, cells: Any) -> np.ndarray:
    numerals = pc.if_else(pc.match_substring_regex(cells, _PATTERNS[mark]), cells, None)
    numerals = pc.replace_substring_regex(numerals, f"[{_OTHER[mark]}{_SPACES}]", "")
    numerals = pc.replace_substring(pc.replace_substring(numerals, mark, "."), "\u2212", "-")
    return numerals.cast(pa.float64()).to_numpy(zero_copy_only=False)
