"""Takes the columns out of frames, Datasets and lists."""

from collections.abc import Mapping, Sequence, Sized
from dataclasses import replace
from functools import cached_property
from typing import Any

import narwhals as nw
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from narwhals import dependencies as libraries
from scipy.sparse import issparse

from fastml._core.phrases import at_row
from fastml._core.types import Array
from fastml._core.warn import warn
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


def _from_pandas(series: Any, label: str) -> Column:
    pandas, dtype = libraries.get_pandas(), series.dtype
    if isinstance(dtype, pandas.CategoricalDtype):
        words = np.asarray(series.array.categories.array, object).tolist()
        codes = series.array.codes
        is_ordered = bool(dtype.ordered)
        return Words(codes, label, words, declared=True, is_listed=True, is_ordered=is_ordered)
    if dtype.kind in "biuf" and isinstance(dtype, np.dtype):
        return Numbers(series.to_numpy(), label)
    if isinstance(dtype, pandas.PeriodDtype):
        return from_cells(series.dt.to_timestamp().to_numpy(), label)
    if isinstance(dtype, pandas.ArrowDtype | pandas.DatetimeTZDtype):
        return from_arrow(pa.array(series), label)
    if dtype.kind in "iu" and series.hasnans:
        return from_arrow(pa.array(series), label)
    if dtype.kind in "biuf":
        cells = series.to_numpy(float, na_value=np.nan) if series.hasnans else series.to_numpy()
        return Numbers(cells, label)
    if pandas.api.types.is_string_dtype(series):
        codes, words = series.factorize()
        return Words(codes, label, words.tolist())
    return from_cells(series.to_numpy(), label)


def _from_polars(series: Any, label: str) -> Column:
    """A narwhals series around each column would double the time to predict one row."""
    # Arrow would get the addresses of objects, and has no integers of 128 bits.
    if str(series.dtype) in ("Object", "Int128", "UInt128"):
        return from_cells(np.fromiter(series.to_list(), object, len(series)), label)
    column = from_arrow(series.to_arrow(), label)
    if series.dtype == libraries.get_polars().Categorical:  # whose order is that of first sight
        return replace(column.as_words(), is_listed=False)
    return column


def _native(table: Any) -> Any:
    """The table that narwhals wraps, if it does. One that is not computed yet is refused."""
    table = nw.to_native(table, pass_through=True)
    if libraries.is_polars_lazyframe(table):
        raise ValueError("This is a polars LazyFrame, which holds no rows yet. Pass its collect().")
    return table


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
        if isinstance(table, np.ndarray):
            return None
        table = _native(table)
        if isinstance(table, Frame):
            return table
        if isinstance(table, Mapping) and not issparse(table):
            return _ColumnDict(table, list(table))
        if isinstance(table, list | tuple) and table and isinstance(table[0], Mapping):
            return _RowDicts.of_rows(table)
        if libraries.is_polars_dataframe(table):
            return cls(table, table.columns)
        if libraries.is_pandas_dataframe(table):
            return cls(table, table.columns.tolist())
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
        """The positions of the columns that hold an index."""
        if not isinstance(self._table, pa.Table | pa.RecordBatch):
            return []
        return [self.header.index(name) for name in index_columns(self._table.schema)]

    @property
    def missing_marks(self) -> tuple[str, ...]:
        """Those that a Dataset's file was read with."""
        return self._table._notation.missing if isinstance(self._table, Dataset) else ()

    def select(self, indices: list[int]) -> "Frame":
        """Some of the columns."""
        return _Selection(self, indices)

    def head(self, n_rows: int) -> "Frame":
        """The first rows."""
        return _Head(self, n_rows)

    @cached_property
    def _is_polars(self) -> bool:
        return libraries.is_polars_dataframe(self._table)

    @cached_property
    def _series(self) -> list[Any]:
        """Of pandas, which is twice as fast at giving them all as at picking them one by one."""
        return [series for _, series in self._table.items()]

    def column(self, index: int, as_text: bool = False, label: str = "") -> Column:
        """With `as_text`, a Dataset's cells stay text even if they read as numbers."""
        table = self._table
        label = label or f"column {self.header[index]!r}"
        if isinstance(table, Dataset) and table._numeric and not as_text:
            return Numbers(table._numeric.column(index), label, table._notation.plain_style)
        if isinstance(table, Dataset):
            return _from_text(table._table[index], table._notation, label, as_text)
        if isinstance(table, pa.Table | pa.RecordBatch):
            return from_arrow(table.column(index), label)
        if self._is_polars:
            return _from_polars(table.to_series(index), label)
        return _from_pandas(self._series[index], label)


class _Selection(Frame):
    """Some columns of another."""

    def __init__(self, frame: Frame, indices: list[int]) -> None:
        super().__init__(frame, [frame.header[index] for index in indices])
        self._indices = indices

    @property
    def missing_marks(self) -> tuple[str, ...]:
        return self._table.missing_marks

    def column(self, index: int, as_text: bool = False, label: str = "") -> Column:
        return self._table.column(self._indices[index], as_text, label)


class _Head(Frame):
    """The first rows of another."""

    def __init__(self, frame: Frame, n_rows: int) -> None:
        super().__init__(frame, frame.header)
        self._n_rows = n_rows

    def __len__(self) -> int:
        return self._n_rows

    @property
    def missing_marks(self) -> tuple[str, ...]:
        return self._table.missing_marks

    def column(self, index: int, as_text: bool = False, label: str = "") -> Column:
        column = self._table.column(index, as_text, label)
        if getattr(column, "exact", None):
            column = column.as_words()
        column = replace(column, cells=column.cells[: self._n_rows])
        return column.in_use() if isinstance(column, Words) else column


def _from_values(values: Sequence[Any], label: str) -> Column:
    cells = from_lists(values)
    if cells.ndim != 1:
        raise ValueError(
            f"{label} must have one value in each row, and a dict with a single value is one row."
        )
    return from_cells(cells, label)


class _ColumnDict(Frame):
    """A dict of single values, which is one row, or of columns."""

    @cached_property
    def _is_one_row(self) -> bool:
        return any(map(_is_single, self._table.values()))

    def __len__(self) -> int:
        lengths = {1} if self._is_one_row else set(map(len, self._table.values()))
        if len(lengths) > 1:
            raise ValueError(f"The dict's columns must be equally long, not {sorted(lengths)}.")
        return lengths.pop()

    def column(self, index: int, as_text: bool = False, label: str = "") -> Column:
        name = self.header[index]
        label = label or f"column {name!r}"
        cells = self._table[name]
        if self._is_one_row:
            return _from_values([cells], label)
        if isinstance(cells, Mapping):
            raise ValueError(f"{label} is itself a dict. Pass a list of dicts, one for each row.")
        column = only_column(cells, label, as_text)
        return _from_values(list(cells), label) if column is None else column


def _is_single(value: Any) -> bool:
    if isinstance(value, str | bytes) or not isinstance(value, Sized):
        return True
    return getattr(value, "ndim", None) == 0


class _RowDicts(Frame):
    """A list of dicts, each of which is a row."""

    @classmethod
    def of_rows(cls, rows: Sequence[Any]) -> "_RowDicts":
        for index, row in enumerate(rows):
            if not isinstance(row, Mapping):
                raise ValueError(f"X starts with a dict, but holds {row!r:.80} {at_row(index)}.")
        return cls(rows, list(dict.fromkeys(name for row in rows for name in row)))

    def column(self, index: int, as_text: bool = False, label: str = "") -> Column:
        name = self.header[index]
        label = label or f"column {name!r}"
        lacking = [i for i, row in enumerate(self._table) if name not in row]
        if lacking:
            warn(f"The dict {at_row(lacking[0])} has no {name!r}, which counts as missing.")
        return _from_values([row.get(name) for row in self._table], label)


def as_dicts(table: Any, names: Sequence[str]) -> Any:
    """A row of a frame, or a list of such rows or of named tuples, as dicts if they have those
    names among their labels. Any other table comes back as it is."""
    if isinstance(table, np.ndarray):
        return table
    table = _native(table)
    rows = [table] if libraries.is_pandas_series(table) else table
    if not isinstance(rows, list) or not rows:
        return table
    if libraries.is_pandas_series(rows[0]) and set(names) <= set(rows[0].index):
        return [dict(row) for row in rows]
    if set(names) <= set(getattr(rows[0], "_fields", ())):
        return [row._asdict() for row in rows]
    return table


def only_column(table: Any, label: str, as_text: bool = False) -> Column | None:
    """That of a series, or of a frame which must have just one; or None for anything else."""
    table = _native(table)
    if libraries.is_polars_series(table):
        return _from_polars(table, label)
    if libraries.is_pandas_series(table):
        return _from_pandas(table, label)
    if isinstance(table, pa.Array | pa.ChunkedArray):
        return from_arrow(table, label)
    if (frame := Frame.of(table)) is None:
        return None
    if len(frame.header) != 1:
        raise ValueError(f"{label} must be one column, but has {len(frame.header)}.")
    return frame.column(0, as_text, label)
