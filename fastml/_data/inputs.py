"""The door for X: anything table-like goes in, and checked arrays come out."""

from collections.abc import Container, Iterable, Sequence
from typing import Any

import numpy as np
from sklearn.utils import check_array

from fastml._core import threads
from fastml._core.names import find_columns
from fastml._core.types import Array
from fastml._data.columns import Column
from fastml._data.frames import from_lists, read_columns, unmasked
from fastml._data.schema import Schema, refuse_categories
from fastml.kernels.linalg.transpose import mark_gaps, transpose

MAX_ROWS = 2**31 - 1
_KERNEL_DTYPES = (np.uint8, np.float32, np.float64)


def _as_table(
    table: Any, wanted: Sequence[str] | None = None, as_text: Container[int] = ()
) -> tuple[tuple[str, ...] | None, Array | list[Column]]:
    """A table's column names, and its values as an array of numbers or else as columns."""
    if isinstance(table, np.ma.MaskedArray):
        table = unmasked(table)
    if type(table) is np.ndarray and table.ndim == 2 and table.size and table.dtype.kind in "biuf":
        return None, table
    if (frame := read_columns(table, "", wanted, as_text)) is not None:
        return frame
    if isinstance(table, list | tuple):
        table = from_lists(table)
    array = check_array(table, dtype=None, ensure_all_finite=False, input_name="X")
    if array.dtype.kind in "biuf":
        return None, array
    return None, [Column.from_cells(cells, f"column {i}") for i, cells in enumerate(array.T)]


def _for_kernels(array: Array) -> Array:
    if array.dtype not in _KERNEL_DTYPES:
        array = array.astype(np.uint8 if array.dtype == np.bool_ else np.float64)
    return np.require(array, requirements=["C", "A", "W", "E"])


def _refuse_lost_digits(values: Array, label: str) -> None:
    """Refuse 64-bit integers or long doubles that float64 cannot tell apart."""
    if values.dtype.kind in "iu" and max(int(values.max()), -int(values.min())) <= 2**53:
        return
    distinct = np.unique(values)
    if len(np.unique(distinct.astype(np.float64))) < len(distinct):
        raise ValueError(
            f"X: {label} holds values that differ only beyond float64's 53 bits. "
            "Subtract a common offset from it first."
        )


def _categorical(wanted: Any, schema: Schema) -> set[int]:
    if isinstance(wanted, str) or not (wanted is None or isinstance(wanted, Iterable)):
        raise ValueError(f"categorical_features must be a list of columns, not {wanted!r}.")
    listed = [] if wanted is None else list(wanted)
    if len(listed) == schema.n_columns and all(isinstance(i, bool | np.bool_) for i in listed):
        listed = np.flatnonzero(listed).tolist()
    return set(schema.find(listed, "categorical_features"))


def _narrowest(columns: list[Array]) -> type:
    """The kernels' smallest type that holds all the columns."""
    kinds = {column.dtype for column in columns}
    return next(
        fit
        for fit in _KERNEL_DTYPES
        if fit is np.float64 or all(np.can_cast(kind, fit) for kind in kinds)
    )


def _stack(columns: list[Column], schema: Schema) -> Array:
    """Numbers and codes as one array of rows."""
    arrays = [
        column.codes(schema.codes[i]) if i in schema.categories else column.numbers()
        for i, column in enumerate(columns)
    ]
    by_column: Array = np.array(arrays, _narrowest(arrays))
    if not threads.pays(by_column.size):
        return np.ascontiguousarray(by_column.T)
    values = np.empty(by_column.shape[::-1], by_column.dtype)
    threads.run(transpose, threads.count(None), values.size, by_column, values)
    return values


def _split_array(array: Array) -> list[Column]:
    return [Column(cells, None, f"column {i}") for i, cells in enumerate(array.T)]


def _open_training(table: Any, max_rows: int = MAX_ROWS) -> tuple[Array | list[Column], Schema]:
    names, data = _as_table(table)
    n_rows, n_columns = data.shape if isinstance(data, np.ndarray) else (len(data[0]), len(data))
    if not 0 < n_rows <= max_rows:
        raise ValueError(f"X has {n_rows:,} rows, but needs from 1 to {max_rows:,}.")
    if names:
        find_columns(names, names, "X")  # refuses a name that stands twice
    return data, Schema(n_columns, names, {})


def read_training(
    table: Any, categorical_features: Any = None, max_rows: int = MAX_ROWS
) -> tuple[Array, Schema]:
    """The table as one array, with NaN for gaps and codes for categories, and what was learnt."""
    data, plain = _open_training(table, max_rows)
    n_columns = plain.n_columns
    names = plain.names
    asked = _categorical(categorical_features, plain)
    if isinstance(data, np.ndarray) and (
        asked or (data.dtype.itemsize >= 8 and data.dtype != float)
    ):
        data = _split_array(data)
    categories = {}
    if isinstance(data, np.ndarray):
        values = _for_kernels(data)
    else:
        for i, column in enumerate(data):
            if i in asked or column.is_categorical():
                refuse_categories(column.count_categories(), plain.label(i))
                categories[i] = column.categories()
            elif (
                column.is_number
                and column.cells.dtype.itemsize >= 8
                and column.cells.dtype != float
            ):
                _refuse_lost_digits(column.cells, plain.label(i))
        values = _stack(data, Schema(n_columns, names, categories))
    return values, Schema(n_columns, names, categories, _gaps(values))


def _gaps(values: Array) -> frozenset[int]:
    if values.dtype.kind != "f":
        return frozenset()
    has_gaps = np.zeros(values.shape[1], np.bool_)
    threads.run(mark_gaps, threads.count(None), values.size / 8, values, has_gaps)
    return frozenset(np.flatnonzero(has_gaps).tolist())


def read_numeric(table: Any) -> tuple[Array, Schema]:
    """A table that may hold only numbers, as float64. Gaps are left to `require_finite`."""
    data, schema = _open_training(table)
    if not isinstance(data, np.ndarray):
        text = [schema.name(i) for i, column in enumerate(data) if column.is_text]
        if text:
            raise ValueError(
                f"A linear model needs numbers, but {len(text)} column(s) hold text: "
                f"{str(text[:5])[1:-1]}. Leave them out, or use a tree model."
            )
        data = _stack(data, schema)
    return _for_kernels(data.astype(np.float64, copy=False)), schema


def require_finite(values: Array, schema: Schema) -> None:
    """Refuse a table with a gap or an infinity, which a linear model cannot use."""
    if (bad := ~np.isfinite(values)).any():
        row, column = divmod(int(bad.argmax()), values.shape[1])
        raise ValueError(
            f"{schema.label(column)} is missing (NaN) or infinite at index {row}. A linear model "
            "needs finite numbers: fill the cell in, leave it out, or use a tree model."
        )


def read_like(table: Any, schema: Schema, model: str) -> Array:
    """The table as a model fitted on `schema` reads it. Named columns are matched by name."""
    data = _as_table(table, schema.names, schema.categories)[1]
    n_columns = data.shape[1] if isinstance(data, np.ndarray) else len(data)
    if n_columns != schema.n_columns:
        raise ValueError(
            f"X has {n_columns} features, but {model} is expecting {schema.n_columns} features as "
            "input."
        )
    if isinstance(data, np.ndarray):
        return _stack(_split_array(data), schema) if schema.categories else _for_kernels(data)
    return _stack(data, schema)
