"""What a model remembers of its training columns."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np

from fastml._core.names import find_columns
from fastml._core.types import Array
from fastml._data.categories import BLANK, CodeBook
from fastml._data.dates import Calendar, dates_among
from fastml._data.numerals import Style
from fastml._data.text import TextReader


@dataclass(frozen=True)
class Schema:
    """The columns that a model was fitted on."""

    n_columns: int
    names: tuple[str, ...] | None
    categories: dict[int, list[Any]]  # of each categorical column; a code is an index here
    incomplete: frozenset[int] = frozenset()  # the columns in which training met a missing value
    styles: dict[int, Style] = field(default_factory=dict)  # of numbers that were not plain
    dates: dict[int, Calendar] = field(default_factory=dict)
    left_out: frozenset[int] = frozenset()  # columns that are read as zeros
    tags: tuple[str, ...] | None = None  # a frame's labels, if none is text: only to match by
    missing_marks: tuple[str, ...] = ()  # that the training file was read with
    ordered: frozenset[int] = frozenset()  # the categorical columns whose codes are in a true order
    strays: dict[int, tuple[str, ...]] = field(default_factory=dict)  # words among numbers or dates
    variants: dict[int, tuple[str, ...]] = field(
        default_factory=dict
    )  # categories' other spellings
    placeholders: dict[int, tuple[float, ...]] = field(default_factory=dict)  # that mean no date
    float32s: frozenset[int] = frozenset()  # the columns that came in that type; not saved
    # A column of free text becomes its first score. Its other numbers are further columns, which
    # come after those of the input and have no entry in `names`.
    texts: dict[int, TextReader] = field(default_factory=dict)
    # Until a fit has learnt those, a cell of such a column is an index in its distinct cells.
    corpora: dict[int, Any] = field(default_factory=dict, compare=False)

    @cached_property
    def owners(self) -> Array:
        """For each column, the one of the input that it comes from."""
        counts = [text.n_scores + len(text.tested) - 1 for text in self.texts.values()]
        added = np.repeat(np.array(list(self.texts), np.int64), counts)
        return np.append(np.arange(self.n_columns - len(added)), added)

    @cached_property
    def n_inputs(self) -> int:
        """The columns of the user's table."""
        return int(self.owners.max(initial=-1)) + 1 if self.texts else self.n_columns

    @cached_property
    def _text_names(self) -> dict[int, str]:
        names: dict[int, str] = {}
        for column, text in self.texts.items():
            own = np.flatnonzero(self.owners == column).tolist()
            names |= dict(zip(own, text.names(self.input_name(column)), strict=True))
        return names

    @cached_property
    def word_tests(self) -> frozenset[int]:
        """The columns that say whether a text holds some term."""
        own = (np.flatnonzero(self.owners == i)[text.n_scores :] for i, text in self.texts.items())
        return frozenset(column for columns in own for column in columns.tolist())

    def by_input(self, amounts: Array) -> Array:
        """The sum of some amounts by column, for each column of the input."""
        return np.bincount(self.owners, amounts) if self.texts else amounts

    @cached_property
    def unordered(self) -> dict[int, list[Any]]:
        """The categories of the columns that have no order."""
        return {i: words for i, words in self.categories.items() if i not in self.ordered}

    @cached_property
    def n_categories(self) -> Array:
        """The number of categories of each column; 0 for one that trees cut by a threshold."""
        counts = np.zeros(self.n_columns, np.int64)
        for column, categories in self.unordered.items():
            counts[column] = max(len(categories), 1)
        return counts

    @cached_property
    def blank_codes(self) -> Array:
        """For each column, the code of the category that its missing values are; or -1."""
        codes = np.full(self.n_columns, -1)
        for column, categories in self.categories.items():
            if categories and categories[0] is BLANK:
                codes[column] = 0
        return codes

    @cached_property
    def codes(self) -> dict[int, CodeBook]:
        """The code book of each categorical column."""
        return {column: CodeBook(categories) for column, categories in self.categories.items()}

    @cached_property
    def as_text(self) -> frozenset[int]:
        """The columns in which a cell that looks like a plain number may be something else."""
        with_commas = (column for column, style in self.styles.items() if style.mark == ",")
        return frozenset([*self.categories, *self.dates, *self.texts, *with_commas])

    @cached_property
    def exported_as_text(self) -> frozenset[int]:
        """The columns whose categories are words, or integers that a float64 would round."""
        return frozenset(
            column
            for column, categories in self.categories.items()
            if any(
                isinstance(word, str) or (isinstance(word, int) and float(word) != word)
                for word in categories
            )
        )

    @cached_property
    def missing_dates(self) -> dict[int, list[float]]:
        """For each column of dates, the seconds that mark a missing value."""
        found = {column: list(seconds) for column, seconds in self.placeholders.items()}
        if marks := [mark.upper() for mark in self.missing_marks]:
            for column, calendar in self.dates.items():
                found.setdefault(column, []).extend(dates_among(marks, calendar))
        return found

    @cached_property
    def kept(self) -> list[int]:
        """The columns of the input that are not left out."""
        return [column for column in range(self.n_inputs) if column not in self.left_out]

    @cached_property
    def numbers(self) -> Array:
        """The columns that are neither categories nor dates, and are not left out."""
        others = [*self.categories, *self.dates, *self.left_out]
        return np.setdiff1d(np.arange(self.n_columns), others)

    @cached_property
    def quantities(self) -> Array:
        """The columns of numbers or of dates."""
        return np.union1d(self.numbers, np.array(list(self.dates), np.int64))

    def spanning(self, values: Array, weights: Array) -> "Schema":
        """With the calendars of only the rows that have any weight."""
        if not self.dates or weights.all():
            return self
        dates = {i: each.spanning(values[weights > 0, i]) for i, each in self.dates.items()}
        return replace(self, dates=dates)

    def input_name(self, column: int) -> str:
        """Of a column of the user's table."""
        return self.names[column] if self.names else f"x[{column}]"

    def name(self, column: int) -> str:
        """What rules call a column."""
        return self._text_names.get(column) or self.input_name(column)

    @property
    def all_names(self) -> list[str]:
        """What rules call each column."""
        return list(map(self.name, range(self.n_columns)))

    def label(self, column: int) -> str:
        """What messages call a column."""
        column = int(self.owners[column]) if self.texts else column
        return f"column {self.names[column]!r}" if self.names else f"column {column}"

    def find(self, columns: Sequence[int | str], argument: str) -> list[int]:
        """The positions of columns that an argument gives by index or by name."""
        names = [column for column in dict.fromkeys(columns) if isinstance(column, str)]
        if names and self.names is None:
            raise ValueError(
                f"{argument} names {names[0]!r}, but X has no column names. "
                "Give indices, or pass a frame or a Dataset."
            )
        indices = dict(zip(names, find_columns(self.names or (), names, argument), strict=True))
        for column in columns:
            whole = isinstance(column, Integral) and not isinstance(column, bool)
            if not isinstance(column, str) and not (whole and 0 <= column < self.n_inputs):
                raise ValueError(
                    f"{argument} holds {column!r}, but the columns are 0 to {self.n_inputs - 1}."
                )
        return [indices[column] if isinstance(column, str) else int(column) for column in columns]

    def types(self) -> dict[str, list[str]]:
        """The columns' names, by what they are read as."""
        others: dict[str, Any] = {
            "categories": self.categories,
            "dates": self.dates,
            "left_out": self.left_out,
        }
        types = {"numbers": set(self.numbers.tolist()) - set(self._text_names), **others}
        types |= {"text": self.texts} if self.texts else {}
        return {kind: list(map(self.input_name, sorted(own))) for kind, own in types.items()}
