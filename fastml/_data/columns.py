"""One column of a table as it came: numbers, instants, or coded words."""

from dataclasses import dataclass, replace
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from functools import cached_property
from numbers import Integral, Number, Real
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fastml._core.phrases import at_row
from fastml._core.types import Array
from fastml._data.dates import as_seconds
from fastml._data.numerals import ERROR, Notation, Style, blanked, flags, numbers_among


def is_null(cell: Any) -> bool:
    """Whether a cell that is not text is missing."""
    if cell is None or type(cell).__name__ in ("NAType", "NaTType"):
        return True
    return isinstance(cell, Number) and cell != cell


class _CellError(ValueError, TypeError):
    """A cell of the wrong type, for which scikit-learn expects a TypeError."""


@dataclass(frozen=True)
class Column:
    """What messages call it is its `label`."""

    cells: Array
    label: str

    def __len__(self) -> int:
        return len(self.cells)

    def as_words(self) -> "Words":
        """The same cells, coded by their distinct values."""
        distinct, codes = np.unique(self.cells, return_inverse=True)
        codes = np.where(self.cells == self.cells, codes, -1)
        return Words(codes, self.label, self._spell(distinct[distinct == distinct]))

    def _spell(self, values: Array) -> list[Any]:
        raise NotImplementedError

    def with_marks(self, marks: tuple[str, ...]) -> "Column":
        """The column, in which the cells that equal any of the marks are missing."""
        return self


@dataclass(frozen=True)
class Numbers(Column):
    """With NaN for missing values."""

    style: Style = Style()  # if they were text, or durations
    exact: "Words | None" = None  # the integers themselves, if the cells had to round any

    def as_words(self) -> "Words":
        if self.exact is not None:
            return self.exact
        words = super().as_words()
        dtype = self.cells.dtype
        return replace(words, rounded_to=dtype) if dtype.kind == "f" else words

    def with_marks(self, marks: tuple[str, ...]) -> Column:
        numbers = np.array(numbers_among(marks))
        if self.cells.dtype == np.float32:
            numbers = numbers[np.abs(numbers) < np.finfo(np.float32).max].astype(np.float32)
        is_marked = np.isin(self.cells, numbers)
        if not is_marked.any():
            return self
        if self.cells.dtype.kind in "iu":
            cells = np.where(is_marked, np.array(None), self.cells)
            return _from_objects(cells.tolist(), self.label)
        return replace(self, cells=np.where(is_marked, np.nan, self.cells))

    def _spell(self, values: Array) -> list[Any]:
        return [int(v) if isinstance(v, float) and v.is_integer() else v for v in values.tolist()]


@dataclass(frozen=True)
class Instants(Column):
    """Seconds since 1970, with NaN for missing values. If there is a `zone`, they are in UTC."""

    zone: str = ""

    def _spell(self, values: Array) -> list[Any]:
        stamps = np.rint(values * 1e6).astype("datetime64[us]")
        return np.datetime_as_string(stamps, "auto").tolist()


@dataclass(frozen=True)
class Words(Column):
    """Each cell is an index in `distinct`, or -1 if it is null."""

    distinct: Any  # a list of anything, or Arrow text
    declared: bool = False  # its own type says that it holds categories
    notation: Notation = Notation()
    untyped: bool = False  # it is from a Dataset, where numbers are text too
    is_listed: bool = False  # the user chose the order of its categories
    is_ordered: bool = False  # and its type says that they rise in that order
    rounded_to: Any = None  # the type of float that its numbers came in

    def as_words(self) -> "Words":
        return self

    def with_marks(self, marks: tuple[str, ...]) -> "Words":
        missing = tuple(sorted({*self.notation.missing, *marks}))
        return replace(self, notation=replace(self.notation, missing=missing))

    @cached_property
    def words(self) -> list[Any]:
        """The distinct values."""
        return self.distinct if isinstance(self.distinct, list) else self.distinct.to_pylist()

    @cached_property
    def text(self) -> Any:
        """The same as Arrow text. One more entry, the last, is for the null cells."""
        if not isinstance(self.distinct, list):
            return pa.concat_arrays([self.distinct, pa.nulls(1, self.distinct.type)])
        spelt = [w if type(w) is str else None if is_null(w) else str(w) for w in self.distinct]
        return pa.array([*spelt, None], pa.large_string())

    @cached_property
    def filled(self) -> Any:
        """That text, trimmed, with null for the words that mean "missing"."""
        return blanked(self.text, self.notation.missing)

    @cached_property
    def is_error(self) -> Array:
        """Which entries of the text stand for a missing value among numbers or dates."""
        return flags(pc.match_substring_regex(self.filled, ERROR))

    @cached_property
    def counts(self) -> Array:
        """How many cells each entry of the text has."""
        return np.roll(np.bincount(self.cells + np.int64(1), minlength=len(self.text)), -1)

    def in_use(self) -> "Words":
        """Without the words that no cell has."""
        if self.counts[:-1].all():
            return self
        used = np.flatnonzero(self.counts[:-1])
        codes = np.where(self.cells < 0, -1, np.searchsorted(used, self.cells))
        return replace(self, cells=codes, distinct=[self.words[code] for code in used])

    def first_of(self, entries: Array) -> str:
        """The start of a message about the first cell that is one of some entries of the text."""
        row = int(entries[self.cells].argmax())
        word = self.words[self.cells[row]]
        word = str(word) if isinstance(word, np.str_) else word
        return f"{self.label} holds {word!r:.80} {at_row(row)}"


def _codes_of(coded: pa.DictionaryArray) -> Array:
    return coded.indices.cast(pa.int64()).fill_null(-1).to_numpy()


def _from_dictionary(cells: Any, label: str) -> Words:
    """Chunks whose dictionaries differ have no one order."""
    is_ordered = cells.type.ordered
    is_listed = True
    if isinstance(cells, pa.ChunkedArray):
        dictionaries = [chunk.dictionary for chunk in cells.chunks if len(chunk)]
        is_listed = all(each.equals(dictionaries[0]) for each in dictionaries)
        cells = cells.cast(pa.dictionary(pa.int32(), cells.type.value_type))  # room for the union
        if not is_listed:
            cells = cells.cast(cells.type.value_type).dictionary_encode()
        cells = cells.combine_chunks()
    words = cells.dictionary.to_pylist()
    is_ordered = is_ordered and is_listed
    codes = _codes_of(cells)
    return Words(codes, label, words, declared=True, is_listed=is_listed, is_ordered=is_ordered)


def from_arrow(cells: Any, label: str) -> Column:
    """From an Arrow array of any type, chunked or not."""
    if pa.types.is_dictionary(cells.type):
        return _from_dictionary(cells, label)
    is_text = cells.type in (pa.string(), pa.large_string(), pa.string_view())
    if is_text:
        cells = cells.cast(pa.large_string())
    if isinstance(cells, pa.ChunkedArray):
        cells = cells.combine_chunks()
    if is_text:
        coded = cells.dictionary_encode()
        return Words(_codes_of(coded), label, coded.dictionary)
    if pa.types.is_duration(cells.type):
        seconds = as_seconds(cells)
        return Numbers(seconds, label, Style(longest=float(np.nanmax(np.abs(seconds), initial=1))))
    if pa.types.is_temporal(cells.type) and not pa.types.is_interval(cells.type):
        return Instants(as_seconds(cells), label, getattr(cells.type, "tz", None) or "")
    if getattr(cells.type, "extension_name", "") == "pandas.period":  # which pandas registers
        periods = cells.type.to_pandas_dtype().__from_arrow__(cells)
        return from_cells(periods.to_timestamp().to_numpy(), label)
    if isinstance(cells.type, pa.BaseExtensionType):  # such as a UUID
        texts = [None if cell is None else str(cell) for cell in cells.to_pylist()]
        return from_arrow(pa.array(texts, pa.large_string()), label)
    values = cells.to_numpy(zero_copy_only=False)
    if pa.types.is_integer(cells.type) and may_be_rounded(values):
        return _from_objects(cells.to_pylist(), label)
    return from_cells(values, label)


def may_be_rounded(numbers: Array) -> bool:
    """Whether they are floats so large that integers could have lost digits in them."""
    return numbers.dtype == np.float64 and bool((np.abs(numbers) >= 2**53).any())


def _whole(cell: Any) -> Any:
    """A number as an integer, if it is one."""
    if is_null(cell):
        return None
    return int(cell) if abs(cell) < np.inf and cell == int(cell) else float(cell)


def _coded(cells: list[Any], label: str) -> Words:
    indices: dict[Any, int] = {}
    codes = np.array([indices.setdefault(cell, len(indices)) for cell in cells])
    return Words(codes, label, list(indices))


def _from_moments(cells: list[Any], label: str) -> Column:
    """Arrow takes its type and zone from the first cell. So plain dates become midnights beside
    datetimes, and cells of several zones go as text, in which each keeps its own offset."""
    if any(isinstance(cell, datetime) for cell in cells):
        cells = [datetime.combine(cell, time()) if type(cell) is date else cell for cell in cells]
    if len({str(getattr(cell, "tzinfo", None)) for cell in cells if cell is not None}) > 1:
        cells = [None if cell is None else str(cell) for cell in cells]
    return from_arrow(pa.array(cells), label)


def _as_python(cell: Any) -> Any:
    """With None for what is missing. NumPy's own `item` turns nanoseconds into an integer."""
    if isinstance(cell, np.datetime64 | np.timedelta64):
        return cell.astype(f"{cell.dtype.kind}8[us]").item()
    return None if is_null(cell) else cell


def _from_objects(listed: list[Any], label: str) -> Column:
    """For cells of which none is text."""
    filled = list(map(_as_python, listed))
    try:
        if any(isinstance(cell, date | time | timedelta) for cell in filled):
            return _from_moments(filled, label)
        filled = [np.nan if cell is None else cell for cell in filled]
        are_real = all(isinstance(cell, Real) for cell in filled)
        numbers = np.array(filled if are_real else list(map(float, filled)))
    except (TypeError, pa.ArrowInvalid) as error:
        raise _CellError(f"{label} must hold numbers, dates or text: {error}.") from error
    if numbers.dtype.kind not in "biuf":
        numbers = numbers.astype(float)
    if may_be_rounded(numbers) and any(isinstance(cell, Integral | Decimal) for cell in filled):
        whole = [_whole(cell) for cell in filled]
        return Numbers(numbers, label, exact=_coded(whole, label))
    return Numbers(numbers, label)


def from_cells(cells: Array, label: str) -> Column:
    """From a one-dimensional array of any type."""
    if cells.dtype.kind in "biuf":
        return Numbers(cells, label)
    if cells.dtype.kind in "mM":
        is_coarse = np.datetime_data(cells.dtype)[0] not in ("s", "ms", "us", "ns")
        times = cells.astype(f"{cells.dtype.kind}8[s]") if is_coarse else cells
        return from_arrow(pa.array(times), label)
    if cells.dtype.kind not in "OUST":
        raise ValueError(
            f"{label} has type {cells.dtype}. Turn it into numbers or text, or leave it out."
        )
    listed = cells.tolist()
    if not any(isinstance(cell, str | bytes) for cell in listed):
        return _from_objects(listed, label)
    return _coded(listed, label)
