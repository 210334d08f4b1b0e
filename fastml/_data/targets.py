"""The door for targets and weights."""

from typing import Any

import numpy as np
from sklearn.utils import column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from fastml._core.types import Array
from fastml._data.columns import Column
from fastml._data.frames import from_lists, read_columns, unmasked


def _read_target(target: Any, n_rows: int, as_text: bool = False) -> Column:
    if target is None:
        raise ValueError("This model requires y to be passed, but the target y is None.")
    if (frame := read_columns(target, "y", None, [0] if as_text else [])) is not None:
        if len(frame[1]) != 1:
            raise ValueError(f"y must be one column, but has {len(frame[1])}.")
        column = frame[1][0]
    else:
        if isinstance(target, list | tuple):
            cells = from_lists(target)
        else:
            cells = unmasked(target) if np.ma.isMaskedArray(target) else np.asarray(target)
        if cells.ndim != 1 or cells.dtype.kind == "c":  # the check takes an eighth of a tiny fit
            cells = column_or_1d(cells, warn=True)
        column = Column.from_cells(cells, "y")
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
