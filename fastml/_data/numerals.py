"""Reads text cells as numbers, with either decimal mark, and never guesses between the two."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fastml._core.phrases import ARGUMENT

MISSING_WORDS = ("", "na", "n/a", "nan", "null")  # in any letter case
SAMPLED_CELLS = 2000  # at the top of a table, which may show its decimal mark

_SPACES = " \u00a0\u202f'\u2019"  # and apostrophes: these only ever separate thousands
_OTHER = {".": ",", ",": "."}


def _pattern(mark: str) -> str:
    grouped = f"[1-9][0-9]{{0,2}}(?:[{_OTHER[mark]}{_SPACES}][0-9]{{3}})+"
    digits = f"(?:(?:[0-9]+|{grouped})(?:[{mark}][0-9]*)?|[{mark}][0-9]+)(?:e[-+]?[0-9]+)?"
    return f"(?i)^[-+\u2212]?(?:{digits}|inf|infinity)$"


# A spreadsheet's errors, such as #N/A and #DIV/0!, and punctuation alone, such as ? or ***.
ERROR = r"^(?:#[#A-Z/0_]*[!?]?|[\pP\p{Sm}\p{Zs}]+)$"
UNIT = r"%|[A-Z]{0,2}\p{Sc}|USD|EUR|GBP|CHF"
_MINUS = "-\u2212"
_SPACE = r"[\t\p{Zs}]*"
_AROUND_A_NUMBER = re.compile(r"[A-Z]{0,2}[$\xa2-\xa5\u20a0-\u20cf]|USD|EUR|GBP|CHF|[%()]")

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
    numerals = {_AROUND_A_NUMBER.sub("", cell) for cell in set(cells)}
    shown = {marks.pop() for marks in map(marks_of, numerals) if len(marks) == 1}
    return shown.pop() if len(shown) == 1 else None


@dataclass(frozen=True)
class Style:
    """How one column writes its numbers, as far as its cells show."""

    unit: str = ""  # a currency sign, %, or a suffix such as kg
    mark: str = ""  # the decimal one
    is_dotted: bool = False  # its only marks are points between thousands, as in 1.099
    longest: float = 0.0  # if they are durations: the seconds of the longest, and at least 1


class Reading(NamedTuple):
    """What some cells come to."""

    values: np.ndarray  # NaN for all that is no number
    words: np.ndarray  # whether a cell is neither a number nor missing
    style: Style


def read_marks(missing: Any) -> tuple[str, ...]:
    """The argument that lists further marks for a missing value."""
    if missing is None:
        return ()
    marks = list(missing) if isinstance(missing, list | tuple | set | frozenset) else [missing]
    if not all(isinstance(mark, str | Real) and not isinstance(mark, bool) for mark in marks):
        raise ValueError(f'missing must be a list of marks, such as ["-999"], not {missing!r}.')
    return tuple(sorted({str(mark).strip().lower() for mark in marks}))


def numbers_among(marks: Iterable[str]) -> list[float]:
    """Those marks that are numbers, which match by value: -999 is also -999.0."""
    numerals = [mark for mark in marks if re.fullmatch(r"[-+]?\d*[.,]?\d+(e[-+]?\d+)?", mark)]
    return [float(numeral.replace(",", ".")) for numeral in numerals]


def blanked(cells: Any, marks: tuple[str, ...] = ()) -> Any:
    """Arrow text without its outer spaces, and with null for the words that mean "missing"."""
    cells = pc.utf8_trim_whitespace(cells)
    lowered = pc.utf8_lower(cells) if marks else pc.ascii_lower(cells)
    return pc.if_else(pc.is_in(lowered, pa.array(MISSING_WORDS + marks)), None, cells)


def flags(truths: Any) -> np.ndarray:
    """Arrow's truth values, with False for null."""
    return truths.fill_null(False).to_numpy(zero_copy_only=False)


def without_suffix(cells: Any, unit: str) -> Any:
    """Take off a unit that only training could find, such as kg."""
    if not unit or pc.match_substring_regex(unit, f"^(?:{UNIT})$").as_py():
        return cells
    stem = rf"\Q{unit.removesuffix('s')}\Es?" if len(unit) > 2 else rf"\Q{unit}\E"  # 1 day, 2 days
    return pc.replace_substring_regex(cells, rf"(?i){_SPACE}{stem}{_SPACE}$", "")


def _without_unit(cells: Any) -> tuple[Any, str]:
    """Take off the first unit that occurs, and turn an accountant's negatives into plain ones."""
    units = pc.extract_regex(cells, f"(?P<unit>{UNIT})").drop_null()
    if not len(units):
        return cells, ""
    unit = units[0]["unit"].as_py()
    spaced = rf"{_SPACE}\Q{unit}\E{_SPACE}"
    if unit == "%":  # beside 12%, a bare 0.12 or 12 could mean the same
        cells = pc.replace_substring_regex(cells, "^([^%]*[1-9][^%]*)$", r"\1?")
    for pattern, plain in (
        (rf"^{spaced}\p{{Pd}}+$|^\p{{Pd}}+{spaced}$", "0"),
        (rf"^([{_MINUS}+(]?){spaced}", r"\1"),
        (rf"{spaced}(\)?)$", r"\1"),
        (r"^\((.*)\)$", r"-\1"),
        (r"^(.*\d)-$", r"-\1"),
    ):
        cells = pc.replace_substring_regex(cells, pattern, plain)
    return cells, unit


@dataclass(frozen=True)
class Notation:
    """How a table writes its numbers."""

    given: str | None = None  # the decimal mark, if the user named it
    shown: str | None = None  # or the one that the table's first rows show
    commas_separate: bool = True  # which suggests that a point is the decimal mark
    usual: str | None = None  # or the one that such a column is known to have
    missing: tuple[str, ...] = ()  # the user's marks for a missing value, in lower case

    @property
    def points_are_decimal(self) -> bool:
        """Whether 1.234 is a little over one."""
        mark = self.given or self.shown or self.usual
        return mark == "." or (mark is None and self.commas_separate)

    def plain(self, cells: Any) -> Any:
        """The cells as Arrow floats if they are all in the usual form, which is fast; or None."""
        if not self.points_are_decimal:
            return None
        try:
            cells[:20].cast(pa.float64())  # a cast is slow to fail
            numbers = cells.cast(pa.float64())
        except pa.ArrowInvalid:
            return None
        if marks := numbers_among(self.missing):
            return pc.if_else(pc.is_in(numbers, pa.array(marks)), None, numbers)
        return numbers

    @property
    def plain_style(self) -> Style:
        """That of cells which `plain` reads. A point needs no remembering where commas separate."""
        return Style(mark="" if self.commas_separate else ".")

    def read(self, cells: Any, label: str) -> Reading:
        """The numbers in some Arrow text."""
        numbers = self.plain(cells)
        if numbers is None:
            cells = blanked(cells, self.missing)
            numbers = self.plain(cells)
        if numbers is not None:
            values = numbers.to_numpy(zero_copy_only=False)
            return Reading(values, np.zeros(len(cells), np.bool_), self.plain_style)
        bare, unit = _without_unit(cells)
        is_priced = unit not in ("", "%") and flags(pc.starts_with(cells, unit)).any()
        is_english = is_priced and self.commas_separate and not self.usual  # as in $1,200
        notation = replace(self, usual=".") if is_english else self
        values, mark = notation._read_either_way(bare, label)
        has_point, has_comma = (flags(pc.match_substring(bare, each)).any() for each in ".,")
        style = Style(unit, mark, is_dotted=bool(mark == "," and has_point and not has_comma))
        words = np.isnan(values) & flags(cells.is_valid())
        values = np.where(np.isin(values, numbers_among(self.missing)), np.nan, values)
        return Reading(values, words, style)

    def _read_either_way(self, cells: Any, label: str) -> tuple[np.ndarray, str]:
        """The numbers, and the decimal mark that gives the most of them."""
        readings = {mark: _read_with(mark, cells) for mark in self.given or ".,"}
        counts = {mark: np.count_nonzero(values == values) for mark, values in readings.items()}
        best = [mark for mark in counts if counts[mark] == max(counts.values())]
        values = readings[best[0]]
        if len(best) == 1:
            return values, best[0]
        differs = (readings[best[1]] != values) & (values == values)
        has_words = np.isnan(values) & flags(pc.invert(pc.match_substring_regex(cells, ERROR)))
        if not differs.any() or has_words.any():
            return values, self.shown or ""
        mark = self._settle(cells[int(differs.argmax())].as_py(), label)
        return readings[mark], mark

    def _settle(self, cell: str, label: str) -> str:
        """The decimal mark of a column in which every cell can be read both ways."""
        if self.usual and self.shown in (None, self.usual):
            return self.usual
        if "." in cell and self.points_are_decimal:
            return "."
        if self.shown is None or ("." in cell and self.commas_separate):
            raise ValueError(
                f"{label} holds {cell!r}, where the mark could be a decimal one or could separate "
                f'thousands. Read the file with {ARGUMENT.decimal}="." or {ARGUMENT.decimal}=",".'
            )
        return self.shown


def _read_with(mark: str, cells: Any) -> np.ndarray:
    numerals = pc.if_else(pc.match_substring_regex(cells, _PATTERNS[mark]), cells, None)
    numerals = pc.replace_substring_regex(numerals, f"[{_OTHER[mark]}{_SPACES}]", "")
    numerals = pc.replace_substring(pc.replace_substring(numerals, mark, "."), "\u2212", "-")
    return numerals.cast(pa.float64()).to_numpy(zero_copy_only=False)
