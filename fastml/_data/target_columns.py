"""Input validation for targets and weights."""

from numbers import Real
from typing import Any

import numpy as np
import pyarrow.compute as pc
from sklearn.utils import column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from fastml._core.phrases import at_row
from fastml._core.types import Array
from fastml._core.warn import warn
from fastml._data import quantities
from fastml._data.categories import CodeBook, misspellings
from fastml._data.columns import Column, Words, from_cells
from fastml._data.frames import Frame, from_lists, only_column, unmasked
from fastml._data.numerals import flags, is_word

_LONG_LABEL = 100  # characters
_SAMPLED_LABELS = 10_000


def label_array(labels: list[Any]) -> Array:
    """As objects if any is long, or NumPy would pad every row's prediction to that length."""
    if any(isinstance(label, str | bytes) and len(label) > _LONG_LABEL for label in labels):
        return np.array(labels, object)
    return np.array(labels)


def split_columns(target: Any, as_text: bool) -> tuple[tuple[str, ...], list[Any]]:
    """The names and the columns of a target that has several. Any other has no names, and is its
    own only column."""
    frame = Frame.of(target)
    if frame is not None:
        names = frame.labels
        if len(set(names)) < len(names):
            raise ValueError(f"y's columns need different names, and have {list(names)}.")
        if len(names) < 2:
            return (), [target]
        return names, [frame.column(i, as_text, f"y's column {n!r}") for i, n in enumerate(names)]
    cells = target
    if isinstance(target, list | tuple) and target and np.ndim(target[0]) == 1:
        cells = from_lists(target)
    elif np.ma.isMaskedArray(target):
        cells = unmasked(target)
    elif hasattr(target, "__array__") and len(getattr(target, "shape", (0, 0))) == 2:
        cells = np.asarray(target)
    if not isinstance(cells, np.ndarray) or cells.ndim != 2 or cells.shape[1] < 2:
        return (), [target]
    if cells.dtype.kind == "c":
        raise ValueError("Complex data not supported: y must hold real numbers.")
    names = tuple(map(str, range(cells.shape[1])))
    return names, [from_cells(cells[:, i].copy(), f"y's column {n!r}") for i, n in enumerate(names)]


def _read_target(target: Any, n_rows: int, as_text: bool = False) -> Column:
    if target is None:
        raise ValueError("This model requires y to be passed, but the target y is None.")
    column = target if isinstance(target, Column) else only_column(target, "y", as_text)
    if column is None:
        if isinstance(target, list | tuple):
            cells = from_lists(target)
        else:
            cells = unmasked(target) if np.ma.isMaskedArray(target) else np.asarray(target)
        if cells.ndim != 1 or cells.dtype.kind == "c":  # the check takes an eighth of a tiny fit
            cells = column_or_1d(cells, warn=True)
        column = from_cells(cells, "y")
    if len(column) != n_rows:
        raise ValueError(f"y has {len(column):,} values, but X has {n_rows:,} rows.")
    return column


def _refuse_missing(bad: Array, column: Column) -> None:
    if bad.any():
        raise ValueError(
            f"{column.label} is missing (NaN) or infinite in {bad.sum():,} row(s), first "
            f"{at_row(bad.argmax())}. Leave those rows out, or fill them in."
        )


def read_quantities(target: Any, n_rows: int) -> Array:
    """A numeric target, as finite float64."""
    column = _read_target(target, n_rows)
    values = np.ascontiguousarray(quantities.read_numbers(column), np.float64)
    _refuse_missing(~np.isfinite(values), column)
    return values


def blank_labels(column: Words) -> Array:
    """Which cells hold no label. A file has words for that, but "NA" beside other words is one."""
    if not column.untyped:
        return flags(column.text.is_null())[column.cells]
    is_blank = flags(column.filled.is_null())
    has_words = any(map(is_word, column.filled.drop_null().to_pylist()))
    if has_words and "na" not in column.notation.missing:
        is_blank = is_blank & ~flags(pc.equal(pc.ascii_lower(column.text), "na"))
    return is_blank[column.cells]


def _read_label_column(target: Any, n_rows: int) -> Column:
    column = _read_target(target, n_rows, as_text=True)
    if isinstance(column, Words):
        _refuse_missing(blank_labels(column), column)
        return column
    _refuse_missing(~np.isfinite(quantities.read_numbers(column)), column)
    if column.cells.dtype.kind == "f":
        check_classification_targets(column.cells)
    return column


def _distinct(cells: Array) -> tuple[Array, Array]:
    """As `np.unique` with `return_inverse`, which would sort all the rows."""
    used = np.unique(cells[:: 1 + len(cells) // _SAMPLED_LABELS])
    codes = np.searchsorted(used, cells)
    is_new = used.take(codes, mode="clip") != cells
    if not is_new.any():
        return used, codes.astype(np.int32)
    used = np.union1d(used, cells[is_new])
    return used, np.searchsorted(used, cells).astype(np.int32)


def _classes(column: Column) -> tuple[Array, Array]:
    used, codes = _distinct(column.cells)
    if not isinstance(column, Words):
        return used, codes
    words = [column.words[code] for code in used]
    if len({isinstance(word, str) for word in words}) > 1:
        raise ValueError(f"Unknown label type: {column.label} mixes text and numbers.")
    plain = [word if isinstance(word, Real | str | bytes) else str(word) for word in words]
    classes, indices = np.unique(label_array(plain), return_inverse=True)
    return classes, indices[codes]


def read_labels(target: Any, n_rows: int) -> Array:
    """A target of class labels, none of them missing, as they were given."""
    column = _read_label_column(target, n_rows)
    if not isinstance(column, Words):
        return column.cells
    classes, indices = _classes(column)
    return classes[indices]


def read_classes(target: Any, n_rows: int) -> tuple[Array, Array]:
    """A target's distinct labels, sorted, and each row's index among them. A label that is typed in
    several ways takes the commonest."""
    column = _read_label_column(target, n_rows)
    classes, indices = _classes(column)
    if not isinstance(column, Words) or column.declared:
        return classes, indices
    labels = classes.tolist()
    usual = misspellings(dict(zip(labels, np.bincount(indices).tolist(), strict=True)))
    if not usual:
        return classes, indices
    variant = next(iter(usual))
    warn(f"{column.label} has {variant!r:.80}, which is read as the class {usual[variant]!r:.80}.")
    respelt = label_array([usual.get(label, label) for label in labels])
    classes, merged = np.unique(respelt, return_inverse=True)
    return classes, merged[indices]


def spelt_as(labels: Array, classes: Array) -> Array:
    """The labels, with any that is one of the classes typed in another way put right."""
    if labels.dtype.kind not in "UO" or np.isin(labels, classes).all():
        return labels
    book = CodeBook(classes.tolist())
    distinct, indices = np.unique(labels, return_inverse=True)
    codes = map(book.code_of, distinct.tolist())
    known = [
        own if np.isnan(i) else classes[int(i)] for own, i in zip(distinct, codes, strict=True)
    ]
    return np.array(known, object)[indices]


def read_weights(sample_weight: Any, n_rows: int) -> Array:
    """A private float64 copy of the weights, which default to 1."""
    if sample_weight is None:
        return np.ones(n_rows)
    if (column := only_column(sample_weight, "sample_weight")) is not None:
        sample_weight = quantities.read_numbers(column)
    weights = np.array(np.asarray(sample_weight), np.float64)
    if weights.ndim == 0:
        weights = np.full(n_rows, weights)
    if weights.shape != (n_rows,):
        raise ValueError(f"sample_weight has shape {weights.shape}, but X has {n_rows:,} rows.")
    if (bad := ~(np.isfinite(weights) & (weights >= 0))).any():
        raise ValueError(
            f"sample_weight is {weights[bad.argmax()]} {at_row(bad.argmax())}, "
            "but weights must be finite and not negative."
        )
    if not weights.any():
        raise ValueError("sample_weight is zero for every row; at least one must be non-zero.")
    return weights


def read_like_training(target: Any, n_rows: int, classes: Array | None, name: str) -> Array:
    """Further targets for a fitted model: numbers, or indices among its classes."""
    if classes is None:
        return read_quantities(target, n_rows)
    labels = read_labels(target, n_rows)
    if classes.dtype.kind in "UO":
        labels = spelt_as(labels, classes)
    if not (known := np.isin(labels, classes)).all():
        raise ValueError(
            f"{name} holds {labels[~known].tolist()[0]!r}, which is not among the classes of "
            f"training: {classes.tolist()!r:.200}."
        )
    return np.searchsorted(classes, labels)


def read_groups(labels: Any, n_rows: int, name: str) -> Array:
    """A number for each row, which the rows of one label share."""
    column = only_column(labels, name, as_text=True)
    if column is None:
        cells = from_lists(labels) if isinstance(labels, list | tuple) else np.asarray(labels)
        if cells.ndim != 1:
            raise ValueError(f"{name} must hold a label for each row, and not {labels!r:.60}.")
        column = from_cells(cells, name)
    if len(column) != n_rows:
        raise ValueError(f"{name} has {len(column):,} labels, but X has {n_rows:,} rows.")
    words = column.as_words()
    if (is_blank := blank_labels(words)).any():
        raise ValueError(f"{name} is missing {at_row(is_blank.argmax())}. Every row needs a label.")
    return words.cells
