"""Takes the columns out of frames, Datasets and lists."""

import sys
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fastml._core.types import Array
from fastml._data.columns import Column, Numbers, Words, from_arrow, from_cells, may_be_rounded
from fastml._data.dataset import Dataset
from fastml._data.numerals import Notation


def unmasked(array: Any) -> Array:
    """A masked array with NaN for what it hides."""
    if array.dtype.kind in "biuf":
        numbers = np.asarray(array.astype(float).filled(np.nan))
        if array.dtype.kind == "f" or not may_be_rounded(numbers):
            return numbers
    return np.asarray(array.astype(object).filled(np.nan))


def from_lists(lists: Sequence[Any]) -> Array:
    """As objects if there is any text: NumPy would pad each cell, numbers too, to the longest."""
    if all(isinstance(row, np.ndarray) and row.dtype.kind in "biuf" for row in lists):
        return np.asarray(lists)
    cells = np.array(lists, dtype=object)
    has_text = any(issubclass(kind, str | bytes) for kind in set(map(type, cells.flat)))
    if has_text:
        return cells
    numbers = np.asarray(lists)
    return cells if may_be_rounded(numbers) else numbers


def _is_a(thing: Any, library: str, name: str) -> bool:
    """A library that has not been imported has made nothing."""
    return library in sys.modules and isinstance(thing, getattr(sys.modules[library], name))


def _from_pandas(series: Any, label: str) -> Column:
    dtype = series.dtype
    if _is_a(dtype, "pandas", "CategoricalDtype"):
        words = np.asarray(series.array.categories.array, object).tolist()
        return Words(series.array.codes, label, words, declared=True)
    if dtype.kind in "biuf" and isinstance(dtype, np.dtype):
        return Numbers(series.to_numpy(), label)
    if _is_a(dtype, "pandas", "PeriodDtype"):
        return from_cells(series.dt.to_timestamp().to_numpy(), label)
    if _is_a(dtype, "pandas", "ArrowDtype") or _is_a(dtype, "pandas", "DatetimeTZDtype"):
        return from_arrow(pa.array(series), label)
    if dtype.kind in "iu" and series.hasnans:
        return from_arrow(pa.array(series), label)
    if dtype.kind in "biuf":
        return Numbers(
            series.to_numpy(float, na_value=np.nan) if series.hasnans else series.to_numpy(), label
        )
    if sys.modules["pandas"].api.types.is_string_dtype(series):
        codes, words = series.factorize()
        return Words(codes, label, words.tolist())
    return from_cells(series.to_numpy(), label)


def _from_polars(series: Any, label: str) -> Column:
    if series.dtype == sys.modules["polars"].Object:  # of which Arrow would get the addresses
        return from_cells(np.fromiter(series.to_list(), object, len(series)), label)
    return from_arrow(series.to_arrow(), label)


def _from_text(cells: Any, notation: Notation, label: str, as_text: bool) -> Column:
    """A Dataset's column. Plain numbers are read directly: coding each as a word would be slow."""
    if not as_text:
        numbers = notation.plain(cells)
        if numbers is None:
            numbers = notation.plain(pc.if_else(pc.equal(cells, ""), None, cells))
        if numbers is not None:
            return Numbers(numbers.to_numpy(), label, notation.plain_style)
    column = from_arrow(pc.utf8_trim_whitespace(cells), label).as_words()
    return replace(column, notation=notation, untyped=True)


def index_columns(schema: pa.Schema) -> list[str]:
    """The columns in which pandas or Dask stored a frame's index."""
    stored = (schema.pandas_metadata or {}).get("index_columns", [])
    return [name for name in stored if isinstance(name, str) and name in schema.names]


def without_row_numbers(table: pa.Table) -> pa.Table:
    """Leave out an index that had no name."""
    unnamed = "__index_level_", "__null_dask_index__"
    return table.drop_columns([name for name in table.column_names if name.startswith(unnamed)])


class Frame:
    """A table with a header."""

    def __init__(self, table: Any, header: list[Any]) -> None:
        self._table = table
        self.header = header
        self.labels = tuple(map(str, header))

    @classmethod
    def of(cls, table: Any) -> "Frame | None":
        """None if the table is of no such type."""
        if _is_a(table, "pandas", "DataFrame"):
            return cls(table, table.columns.tolist())
        if _is_a(table, "polars", "DataFrame"):
            return cls(table, table.columns)
        if isinstance(table, pa.Table | pa.RecordBatch):
            return cls(table, table.column_names)
        return cls(table, table.header) if isinstance(table, Dataset) else None

    def __len__(self) -> int:
        return len(self._table)

    @property
    def is_named(self) -> bool:
        """Whether any label is text."""
        return any(isinstance(label, str) for label in self.header)

    @property
    def index(self) -> list[int]:
        """The places of the columns that hold an index."""
        if not isinstance(self._table, pa.Table | pa.RecordBatch):
            return []
        return [self.header.index(name) for name in index_columns(self._table.schema)]

    @cached_property
    def _series(self) -> list[Any]:
        """Of pandas, which is twice as fast at giving them all as at picking them one by one."""
        return [series for _, series in self._table.items()]

    def column(self, place: int, as_text: bool = False, label: str = "") -> Column:
        """With `as_text`, a Dataset's cells stay text even if they read as numbers."""
        table = self._table
        label = label or f"column {self.header[place]!r}"
        if isinstance(table, Dataset):
            return _from_text(table._table[place], table._notation, label, as_text)
        if isinstance(table, pa.Table | pa.RecordBatch):
            return from_arrow(table.column(place), label)
        if _is_a(table, "polars", "DataFrame"):
            return _from_polars(table.to_series(place), label)
        return _from_pandas(self._series[place], label)


def only_column(table: Any, label: str, as_text: bool = False) -> Column | None:
    """That of a series, or of a frame which must have just one; or None for anything else."""
    if _is_a(table, "pandas", "Series"):
        return _from_pandas(table, label)
    if _is_a(table, "polars", "Series"):
        return _from_polars(table, label)
    if isinstance(table, pa.Array | pa.ChunkedArray):
        return from_arrow(table, label)
    if (frame := Frame.of(table)) is None:
        return None
    if len(frame.header) != 1:
        raise ValueError(f"{label} must be one column, but has {len(frame.header)}.")
    return frame.column(0, as_text, label)
