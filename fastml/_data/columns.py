"""One column of a table, as numbers or as coded words."""

import re
import warnings
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from numbers import Number, Real
from typing import Any

import numpy as np
import pyarrow as pa

from fastml._core.types import Array
from fastml._data.numerals import MISSING_WORDS, Notation, is_word

_MANY_WORDS = 10_000
_LONG_LABEL = 100  # characters
_TRUTHS = {"false": 0, "true": 1}
_WITH_UNIT = re.compile(r"[$€£¥]? ?[-+]?\d[\d., ]* ?[^\d\s]{0,5}")


def _is_missing(cell: Any) -> bool:
    if isinstance(cell, str):
        return cell.strip().lower() in MISSING_WORDS
    return (
        cell is None
        or type(cell).__name__ in ("NAType", "NaTType")
        or (isinstance(cell, Number) and cell != cell)
    )


def _key(word: Any) -> Any:
    """What a category is matched by, so that 7, 7.0 and " 7" are one, as are True and "true"."""
    if not isinstance(word, str):
        return word
    if "_" not in word:  # Python would read 1_000 as a number
        for number in int, float:
            with suppress(ValueError):
                return number(word)
    return _TRUTHS.get(word.strip().lower(), word.strip())


def code_book(categories: list[Any]) -> dict[Any, int]:
    """Each category's code, by its own spelling and by its key."""
    places = {_key(category): place for place, category in enumerate(categories)}
    return places | {category: place for place, category in enumerate(categories)}


def _look_up(word: Any, places: dict[Any, int]) -> float:
    if not (isinstance(word, str | Real) or _is_missing(word)):
        word = str(word)
    return places[word] if word in places else places.get(_key(word), np.nan)


class _CellError(ValueError, TypeError):
    """A cell of the wrong type, for which scikit-learn expects a TypeError."""


def label_array(labels: list[Any]) -> Array:
    """As objects if any is long, or NumPy would pad every row's prediction to that length."""
    if any(isinstance(label, str | bytes) and len(label) > _LONG_LABEL for label in labels):
        return np.array(labels, object)
    return np.array(labels)


def sorted_categories(words: Iterable[Any]) -> list[Any]:
    """Each once: numbers in order, then text in order."""
    return sorted(set(words), key=lambda word: (isinstance(word, str), word))


@dataclass(frozen=True)
class Column:
    """Numbers with NaN for gaps; or, if there are `words`, a place in them, with -1 for gaps."""

    cells: Array
    words: list[Any] | None
    label: str
    declared: bool = False  # its own type says that it holds categories
    notation: Notation = Notation()
    spelt: Array | None = None  # the places, before words like "NA" became gaps

    @classmethod
    def from_codes(
        cls, codes: Array, words: Sequence[Any], label: str, declared: bool = False
    ) -> "Column":
        """From dictionary-coded cells. Words that mean "missing" become gaps."""
        keep = declared or label == "y"  # a label or a declared category may be "NA" too
        gaps = np.array(
            [*(not (keep and isinstance(w, str)) and _is_missing(w) for w in words), True]
        )
        return cls(np.where(gaps[codes], -1, codes), list(words), label, declared, spelt=codes)

    @classmethod
    def from_cells(cls, cells: Array, label: str) -> "Column":
        """From a one-dimensional array of any type."""
        if cells.dtype.kind in "biuf":
            return cls(cells, None, label)
        if cells.dtype.kind not in "OUST":
            raise ValueError(
                f"{label} has type {cells.dtype}. Turn it into numbers or text, or leave it out."
            )
        listed = cells.tolist()
        if not any(isinstance(cell, str | bytes) for cell in listed):
            try:
                filled = [np.nan if _is_missing(cell) else cell for cell in listed]
                numbers = np.array(
                    filled
                    if all(isinstance(cell, Real) for cell in filled)
                    else list(map(float, filled))
                )
            except TypeError as error:
                raise _CellError(f"{label} must hold numbers or text: {error}.") from error
            return cls(
                numbers if numbers.dtype.kind in "biuf" else numbers.astype(float), None, label
            )
        places: dict[Any, int] = {}
        codes = np.array([places.setdefault(cell, len(places)) for cell in listed])
        return cls.from_codes(codes, list(places), label)

    def __len__(self) -> int:
        return len(self.cells)

    @property
    def is_number(self) -> bool:
        """Whether the cells are the numbers themselves."""
        return self.words is None

    @property
    def is_text(self) -> bool:
        """Whether the cells are words, with no number or truth value among them."""
        if self.is_number or not self._word_numbers[1].any():
            return False
        words = (str(word).strip() for word in self.words or ())
        return not any(_WITH_UNIT.fullmatch(word) or word.lower() in _TRUTHS for word in words)

    def _coded(self) -> tuple[Array, list[Any]]:
        if self.words is not None:
            return self.cells, self.words
        distinct, codes = np.unique(self.cells, return_inverse=True)
        words = [
            int(w) if isinstance(w, float) and w.is_integer() else w for w in distinct.tolist()
        ]
        return np.where(self.cells == self.cells, codes, -1), words

    @cached_property
    def _word_numbers(self) -> tuple[Array, Array]:
        """Each word as a number, and whether it is none. One more entry, the last, is for gaps."""
        words = ["" if _is_missing(word) else str(word) for word in self.words or ()]
        return self.notation.read(pa.array([*words, ""], pa.string()), self.label)

    def _parsed(self) -> tuple[Array, Array]:
        """Each cell as a number, and whether it is some other word."""
        return self._word_numbers[0][self.cells], self._word_numbers[1][self.cells]

    def _complaint(self, other: Array) -> str:
        word = (self.words or [])[self.cells[other.argmax()]]
        return f"{self.label} holds {word!r} at index {other.argmax()}, which is not a number"

    def is_categorical(self) -> bool:
        """Whether the column holds categories. Text that is all numbers counts as numbers."""
        if self.words is None or self.declared:
            return self.declared
        if len(self.words) > _MANY_WORDS and all(map(is_word, map(str, self.words[:100]))):
            return True  # an identifier, most likely: reading every word would take seconds
        numbers, other = self._parsed()
        if 0 < other.sum() <= (numbers == numbers).sum():
            warnings.warn(
                f"{self._complaint(other)}, so all its numbers are read as categories. Correct the "
                "cell, or name the column in categorical_features.",
                stacklevel=5,
            )
        elif (
            other.any()
            and len(self.words) > 12
            and all(_WITH_UNIT.fullmatch(str(word)) or _is_missing(word) for word in self.words)
        ):
            warnings.warn(
                f"{self._complaint(other)}, so it is read as categories. If it holds quantities, "
                "take the unit out of its cells; if not, name it in categorical_features.",
                stacklevel=5,
            )
        return bool(other.any())

    def numbers(self) -> Array:
        """The cells as numbers."""
        if self.words is None:
            return self.cells
        numbers, other = self._parsed()
        if other.any():
            truths = [_TRUTHS.get(str(word).strip().lower(), np.nan) for word in self.words]
            numbers = np.where(other, np.array([*truths, np.nan])[self.cells], numbers)
            other &= np.isnan(numbers)
        if other.any():
            raise ValueError(f"{self._complaint(other)}. Correct the cell.")
        return numbers

    def count_categories(self) -> int:
        """The number of distinct values."""
        codes = self._coded()[0]
        return int(np.count_nonzero(np.bincount(codes[codes >= 0])))

    def categories(self) -> list[Any]:
        """The distinct values, sorted."""
        codes, words = self._coded()
        used = [words[code] for code in np.unique(codes[codes >= 0])]
        return sorted_categories(
            word if isinstance(word, Real | str) else str(word) for word in used
        )

    def codes(self, places: dict[Any, int]) -> Array:
        """Each cell's code in a `code_book`, or NaN if it is a gap or is not there."""
        cells, words = self._coded()
        cells = cells if self.spelt is None else self.spelt
        found = np.full(len(words) + 1, np.nan, np.float32)  # the last is for gaps
        used = set(cells.tolist()) if len(cells) < len(words) else range(len(words))
        for place in used:
            if place >= 0:
                found[place] = _look_up(words[place], places)
        codes = found[cells]
        return codes.astype(np.uint8) if codes.max(initial=0) <= 255 else codes

    def labels(self) -> Array:
        """The cells of a column with no gaps, as they were given."""
        if self.words is None:
            return self.cells
        classes, places = self.classes()
        return classes[places]

    def classes(self) -> tuple[Array, Array]:
        """The distinct values of a column with no gaps, sorted, and each cell's place there."""
        used, codes = np.unique(self.cells, return_inverse=True)
        if self.words is None:
            return used, codes
        words = [self.words[code] for code in used]
        if len({isinstance(word, str) for word in words}) > 1:
            raise ValueError(f"Unknown label type: {self.label} mixes text and numbers.")
        plain = [word if isinstance(word, Real | str | bytes) else str(word) for word in words]
        classes, places = np.unique(label_array(plain), return_inverse=True)
        return classes, places[codes]
