"""The one door for data: anything table-like goes in, and checked arrays come out."""

from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.utils import check_array, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from fastml._columns import Column, read_columns
from fastml._names import find_columns
from fastml.kernels.records import Array

MAX_CATEGORIES = 4096
MAX_ROWS = 2**31 - 1
_KERNEL_DTYPES = (np.uint8, np.float32, np.float64)


@dataclass(frozen=True)
class Schema:
    """The columns that a model was fitted on."""

    n_columns: int
    names: tuple[str, ...] | None
    categories: dict[int, list[Any]]  # of each categorical column, sorted; a code is a place here
    gaps: frozenset[int] = frozenset()  # the columns in which training met a missing value

    @cached_property
    def n_categories(self) -> Array:
        """The number of categories of each column; 0 for numbers."""
        counts = np.zeros(self.n_columns, np.int64)
        for column, categories in self.categories.items():
            counts[column] = max(len(categories), 1)
        return counts

    def name(self, column: int) -> str:
        """What rules call a column."""
        return self.names[column] if self.names else f"x[{column}]"

    def label(self, column: int) -> str:
        """What messages call a column."""
        return f"column {self.names[column]!r}" if self.names else f"column {column}"

    def find(self, columns: Sequence[int | str], argument: str) -> list[int]:
        """The places of columns that an argument gives by index or by name."""
        names = [column for column in dict.fromkeys(columns) if isinstance(column, str)]
        if names and self.names is None:
            raise ValueError(
                f"{argument} names {names[0]!r}, but X has no column names. "
                "Give indices, or pass a frame or a Dataset."
            )
        places = dict(zip(names, find_columns(self.names or (), names, argument), strict=True))
        for column in columns:
            whole = isinstance(column, Integral) and not isinstance(column, bool)
            if not isinstance(column, str) and not (whole and 0 <= column < self.n_columns):
                raise ValueError(
                    f"{argument} holds {column!r}, but the columns are 0 to {self.n_columns - 1}."
                )
        return [places[column] if isinstance(column, str) else int(column) for column in columns]


def _unmasked(array: Any) -> Array:
    """A masked array with NaN for what it hides."""
    return np.asarray(array.astype(float if array.dtype.kind in "biuf" else object).filled(np.nan))


def _from_lists(lists: Sequence[Any]) -> Array:
    """As objects if there is any text: NumPy would pad each cell, numbers too, to the longest."""
    if all(isinstance(row, np.ndarray) and row.dtype.kind in "biuf" for row in lists):
        return np.asarray(lists)
    cells = np.array(lists, dtype=object)
    has_text = any(issubclass(kind, str | bytes) for kind in set(map(type, cells.flat)))
    return cells if has_text else np.asarray(lists)


def _as_table(
    table: Any, wanted: Sequence[str] | None = None, as_text: Container[int] = ()
) -> tuple[tuple[str, ...] | None, Array | list[Column]]:
    """A table's column names, and its values as an array of numbers or else as columns."""
    if isinstance(table, np.ma.MaskedArray):
        table = _unmasked(table)
    if type(table) is np.ndarray and table.ndim == 2 and table.size and table.dtype.kind in "biuf":
        return None, table
    if (frame := read_columns(table, "", wanted, as_text)) is not None:
        return frame
    if isinstance(table, list | tuple):
        table = _from_lists(table)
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


def _stack(columns: list[Column], schema: Schema) -> Array:
    if not schema.categories and all(column.is_number for column in columns):
        return _for_kernels(np.stack([column.numbers() for column in columns], axis=1))
    values = np.empty((len(columns[0]), len(columns)))
    for i, column in enumerate(columns):
        known = schema.categories.get(i)
        values[:, i] = column.numbers() if known is None else column.codes(known)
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
    n_columns, names = plain.n_columns, plain.names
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
                _refuse_categories(column.count_categories(), plain.label(i))
                categories[i] = column.categories()
            elif (
                column.is_number
                and column.cells.dtype.itemsize >= 8
                and column.cells.dtype != float
            ):
                _refuse_lost_digits(column.cells, plain.label(i))
        values = _stack(data, Schema(n_columns, names, categories))
    return values, Schema(n_columns, names, categories, _gaps(values))


def _refuse_categories(count: int, label: str) -> None:
    if count > MAX_CATEGORIES:
        raise ValueError(
            f"X: {label} has {count:,} categories, and the limit is {MAX_CATEGORIES:,}. Leave it "
            "out, or merge its rare categories."
        )


def refuse_many_categories(schema: Schema) -> None:
    """Refuse a column past the limit, which is most often one of identifiers."""
    for column, categories in schema.categories.items():
        _refuse_categories(len(categories), schema.label(column))


def _gaps(values: Array) -> frozenset[int]:
    if values.dtype.kind != "f" or not np.isnan(values.min()):  # far faster than by column
        return frozenset()
    return frozenset(np.flatnonzero(np.isnan(values).any(axis=0)).tolist())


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


def _read_target(target: Any, n_rows: int, as_text: bool = False) -> Column:
    if target is None:
        raise ValueError("This model requires y to be passed, but the target y is None.")
    if (frame := read_columns(target, "y", None, [0] if as_text else [])) is not None:
        if len(frame[1]) != 1:
            raise ValueError(f"y must be one column, but has {len(frame[1])}.")
        column = frame[1][0]
    else:
        if isinstance(target, list | tuple):
            cells = _from_lists(target)
        else:
            cells = _unmasked(target) if np.ma.isMaskedArray(target) else np.asarray(target)
        column = Column.from_cells(column_or_1d(cells, warn=True), "y")
    if len(column) != n_rows:
        raise ValueError(f"y has {len(column):,} values, but X has {n_rows:,} rows.")
    return column


def _refuse_gaps(bad: Array) -> None:
    if bad.any():
        raise ValueError(
            f"y is missing (NaN) or infinite in {bad.sum():,} row(s), first at index "
            f"{bad.argmax()}. Leave those rows out, or fill them in."
        )


def read_numbers(target: Any, n_rows: int) -> Array:
    """A numeric target, as finite float64."""
    values = np.ascontiguousarray(_read_target(target, n_rows).numbers(), np.float64)
    _refuse_gaps(~np.isfinite(values))
    return values


def _read_label_column(target: Any, n_rows: int) -> Column:
    column = _read_target(target, n_rows, as_text=True)
    if column.is_number:
        _refuse_gaps(~np.isfinite(column.cells))
        if column.cells.dtype.kind == "f":
            check_classification_targets(column.cells)
    else:
        _refuse_gaps(column.cells < 0)
    return column


def read_labels(target: Any, n_rows: int) -> Array:
    """A target of class labels, none of them missing."""
    return _read_label_column(target, n_rows).labels()


def read_classes(target: Any, n_rows: int) -> tuple[Array, Array]:
    """A target's distinct labels, sorted, and each row's place among them."""
    return _read_label_column(target, n_rows).classes()


def read_weights(sample_weight: Any, n_rows: int) -> Array:
    """A private float64 copy of the weights, which default to 1."""
    if sample_weight is None:
        return np.ones(n_rows)
    if (frame := read_columns(sample_weight, "sample_weight")) and len(frame[1]) == 1:
        sample_weight = frame[1][0].numbers()
    weights = np.array(np.asarray(sample_weight), np.float64)
    if weights.ndim == 0:
        weights = np.full(n_rows, weights)
    if weights.shape != (n_rows,):
        raise ValueError(f"sample_weight has shape {weights.shape}, but X has {n_rows:,} rows.")
    if (bad := ~(np.isfinite(weights) & (weights >= 0))).any():
        raise ValueError(
            f"sample_weight is {weights[bad.argmax()]} at index {bad.argmax()}, "
            "but weights must be finite and not negative."
        )
    if not weights.any():
        raise ValueError("sample_weight is zero for every row; at least one must be non-zero.")
    return weights
