"""Takes the columns out of frames, Datasets and lists."""

import sys
from collections.abc import Container, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fastml._core.names import find_columns
from fastml._core.types import Array
from fastml._data.columns import Column
from fastml._data.dataset import Dataset
from fastml._data.numerals import Notation


def unmasked(array: Any) -> Array:
    """A masked array with NaN for what it hides."""
    return np.asarray(array.astype(float if array.dtype.kind in "biuf" else object).filled(np.nan))


def from_lists(lists: Sequence[Any]) -> Array:
    """As objects if there is any text: NumPy would pad each cell, numbers too, to the longest."""
    if all(isinstance(row, np.ndarray) and row.dtype.kind in "biuf" for row in lists):
        return np.asarray(lists)
    cells = np.array(lists, dtype=object)
    has_text = any(issubclass(kind, str | bytes) for kind in set(map(type, cells.flat)))
    return cells if has_text else np.asarray(lists)


def _from_pandas(series: Any, label: str) -> Column:
    if isinstance(series.dtype, sys.modules["pandas"].CategoricalDtype):
        words = np.asarray(series.array.categories.array, object).tolist()
        return Column.from_codes(series.array.codes, words, label, declared=True)
    if series.dtype.kind in "biuf":
        gaps = not isinstance(series.dtype, np.dtype) and series.hasnans
        return Column(
            series.to_numpy(float, na_value=np.nan) if gaps else series.to_numpy(), None, label
        )
    if sys.modules["pandas"].api.types.is_string_dtype(series):
        codes, words = series.factorize()
        return Column.from_codes(codes, words.tolist(), label)
    return Column.from_cells(series.to_numpy(), label)


def _from_arrow(cells: Any, label: str) -> Column:
    cells = cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells
    declared = pa.types.is_dictionary(cells.type)
    if declared or cells.type in (pa.string(), pa.large_string(), pa.string_view()):
        coded = cells if declared else cells.cast(pa.large_string()).dictionary_encode()
        codes = coded.indices.cast(pa.int64()).fill_null(-1).to_numpy()
        return Column.from_codes(codes, coded.dictionary.to_pylist(), label, declared)
    return Column.from_cells(cells.to_numpy(zero_copy_only=False), label)


def _from_text(cells: Any, notation: Notation, label: str, as_text: bool) -> Column:
    """A Dataset's column. Numbers are read directly: coding each as a word would be slow."""
    if not as_text:
        with suppress(ValueError):  # raised again if the column is used as numbers
            if not notation.read(cells[:100], label)[1].any():
                numbers, words = notation.read(cells, label)
                if not words.any():
                    return Column(numbers, None, label)
    column = _from_arrow(pc.utf8_trim_whitespace(cells), "")
    return replace(column, label=label, notation=notation)


def read_columns(
    frame: Any, label: str = "", wanted: Sequence[str] | None = None, as_text: Container[int] = ()
) -> tuple[tuple[str, ...] | None, list[Column]] | None:
    """The names and columns of a frame, a Dataset or a series, or None for anything else.

    Of a table with names, only the `wanted` columns are read, in that order. A Dataset's columns
    whose places in the result are `as_text` stay text, even if they read as numbers.
    """
    library = type(frame).__module__.partition(".")[0]
    kind = type(frame).__name__
    pandas = sys.modules.get("pandas")
    if pandas and isinstance(frame, pandas.Series):
        return (None, [_from_pandas(frame, label)]) if label else None
    if library == "polars" and kind == "Series":
        return (None, [_from_arrow(frame.to_arrow(), label)]) if label else None
    if pandas and isinstance(frame, pandas.DataFrame):
        header = frame.columns.tolist()
    elif (library, kind) in (("polars", "DataFrame"), ("pyarrow", "Table")):
        frame = frame.to_arrow() if library == "polars" else frame
        header = frame.column_names
    elif isinstance(frame, Dataset):
        header = frame.header
    else:
        return None
    if not header:
        raise ValueError(f"{label or 'X'} has no columns.")
    names = tuple(map(str, header)) if any(isinstance(name, str) for name in header) else None
    columns: list[Column] = []
    series: Any
    places: Sequence[int] = range(len(header))
    if names and wanted and names != tuple(wanted):
        places = find_columns(names, wanted, "X")
    is_pandas = not isinstance(frame, Dataset | pa.Table)
    if is_pandas and len(places) == len(header):  # twice as fast as picking them one by one
        series = [column for _, column in frame.items()]
    elif is_pandas:
        series = {place: frame.iloc[:, place] for place in places}
    for place in places:
        called = label or f"column {header[place]!r}"
        if isinstance(frame, Dataset):
            cells = frame._table[place]
            notation = frame._notation
            columns.append(_from_text(cells, notation, called, len(columns) in as_text))
        elif isinstance(frame, pa.Table):
            columns.append(_from_arrow(frame[place], called))
        else:
            columns.append(_from_pandas(series[place], called))
    return names, columns
