"""Input validation for whole series."""

import re
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.sparse import issparse

from fastml._core.names import find_columns
from fastml._core.phrases import at_row
from fastml._core.types import Array
from fastml._core.warn import warn
from fastml._data.frames import Frame, unmasked
from fastml._data.inputs import Checked, RawTable, dense, read_like
from fastml._data.schema import Schema
from fastml._trees.subsets import indices_in_runs
from fastml.kernels.series.records import Cases

MAX_LENGTH = 2**24  # up to which float32 counts times exactly
_DIGITS = re.compile(r"\d+")
_ID = re.compile(r"(?i)(?:^|[\W_])(?:id|index|key|no|number)$")
_FEW_ROWS = 20  # below which a column may count the rows by chance
_FEW_TIMES = 10
_OUTLINE = 16  # values
_SAMPLE = 100_000  # values that show a channel's centre and spread
_FARTHEST = 1e30  # from the centre, in spreads, so that float32 holds any difference


@dataclass(frozen=True)
class Series:
    """Cases end to end, with NaN for the missing values that lie within them."""

    values: Array  # channels x all their times
    starts: Array  # of each case, then the end

    def __len__(self) -> int:
        return len(self.starts) - 1

    @property
    def lengths(self) -> Array:
        """Of the cases."""
        return np.diff(self.starts)

    def outline(self) -> Array:
        """A short row for each case, by which its copies are known: some values, and their sum."""
        times = self.starts[:-1, None] + self.lengths[:, None] * np.arange(_OUTLINE) // _OUTLINE
        with np.errstate(over="ignore"):
            sums = np.add.reduceat(np.nansum(self.values, axis=0), self.starts[:-1], dtype=float)
        return np.column_stack([self.values[0][times], sums])

    def __getitem__(self, cases: Array | slice) -> "Series":
        lengths = self.lengths[cases]
        times = indices_in_runs(self.starts[:-1][cases], lengths)
        return Series(self.values[:, times], np.append(0, np.cumsum(lengths)))


def _as_numbers(cells: Any) -> Array:
    array = unmasked(cells) if np.ma.isMaskedArray(cells) else np.asarray(cells)
    if array.dtype.kind == "c":
        raise ValueError("Complex data not supported: a series must hold real numbers.")
    try:
        return array.astype(
            np.result_type(array, np.float32) if array.dtype.kind == "f" else float, copy=False
        )
    except ValueError as error:
        raise ValueError(f"A series must hold only numbers: {error}.") from None


def _from_array(array: Array) -> Series:
    """Cases x channels x times."""
    is_present: Any = ~np.isnan(array).all(axis=1)
    is_within = np.logical_or.accumulate(is_present[:, ::-1], axis=1)[:, ::-1]
    values = np.stack([channel[is_within] for channel in array.transpose(1, 0, 2)])
    return Series(values, np.append(0, np.cumsum(is_within.sum(axis=1))))


def _with_time_last(cases: Any) -> Any:
    """Frames that are taller than wide have a column for each channel, which is found by name."""
    frames = [Frame.of(case) if np.ndim(case) == 2 else None for case in cases]
    tables = [frame for frame in frames if frame is not None]
    if len(tables) < len(frames) or sum(len(each) - len(each.header) for each in tables) <= 0:
        return cases
    turned = []
    for index, (case, frame) in enumerate(zip(cases, tables, strict=True)):
        channels = find_columns(frame.labels, tables[0].labels, f"The series {at_row(index)}")
        turned.append(_as_numbers(case).T[channels])
    return turned


def _from_list(cases: Any) -> Series:
    parts = []
    for index, case in enumerate(cases):
        array = _as_numbers(case)
        if array.ndim not in (1, 2):
            raise ValueError(
                f"The series {at_row(index)} has the shape {array.shape}, and must be (time,) or "
                "(channels, time). For one series alone, pass a list that holds it."
            )
        parts.append(_from_array(np.atleast_2d(array)[None]).values)
        if len(parts[-1]) != len(parts[0]):
            raise ValueError(
                f"The series {at_row(index)} has {len(parts[-1])} channel(s), and the first has "
                f"{len(parts[0])}. Each must be (channels, time)."
            )
    return Series(np.hstack(parts), np.cumsum([0, *(part.shape[1] for part in parts)]))


def _refuse_more_times(frame: Frame, schema: Schema) -> None:
    """They may be longer series, or times that training was meant not to see."""
    names = schema.names or ()
    stem = _DIGITS.sub("", names[schema.kept[-1]])
    further = [name for name in frame.labels if name not in names and _DIGITS.sub("", name) == stem]
    if further:
        raise ValueError(
            f"X has {len(further):,} column(s) like those of training, such as {further[0]!r}. To "
            "read longer series whole, pass an array, or fit on a table that is padded with empty "
            "columns. To cut them short, leave those columns out."
        )


def _is_id(values: Array, schema: Schema, column: int, neighbour: int) -> bool:
    """Whether a column has a whole number of its own for each row, and is unlike the next."""
    cells, others = values[:, column].astype(float), values[:, neighbour].astype(float)
    steps = np.diff(np.sort(cells))
    if len(cells) < _FEW_ROWS or not (steps >= 1).all() or (cells % 1).any():
        return False
    if (np.diff(np.sort(others)) == steps).all():
        return False
    is_named = _ID.search(schema.name(column)) is not None
    return is_named or bool((steps == 1).all() or np.nan_to_num(others % 1).any())


def _without_ids(values: Array, schema: Schema) -> Schema:
    """The schema, which leaves out a first or last column that names the rows."""
    kept = schema.kept
    if len(kept) < 3:
        return schema
    for column, neighbour in (kept[0], kept[1]), (kept[-1], kept[-2]):
        if _is_id(values, schema, column, neighbour):
            warn(f"{schema.label(column)} numbers the rows, so it is left out of the series.")
            schema = replace(schema, left_out=schema.left_out | {column})
    return schema


def _training_table(X: Any) -> tuple[Array, Schema]:
    if isinstance(X, Checked):
        values, schema = X.values, X.schema
        others = [*schema.categories, *schema.dates, *schema.left_out]
    else:
        table = RawTable(X, None, None)
        schema = table.plain
        others = [column for column, found in enumerate(table.surveys()) if not found.style]
    if others:
        raise ValueError(
            "Each row of the table is one series, so every column must hold only numbers, and "
            f"{schema.label(min(others))} does not. Correct its cells, or leave it out (--ignore "
            "on the command line)."
        )
    return (values, schema) if isinstance(X, Checked) else table.read()


def _left_out_of(schema: Schema, n_columns: int) -> set[int]:
    """The IDs that training found, in a table with no names and of any width."""
    return {column and n_columns - 1 for column in schema.left_out}


def _from_table(X: Any, schema: Schema | None, model: str) -> tuple[Array, Schema]:
    """Each row is a series. The columns that a schema leaves out are a frame's index."""
    if schema and schema.names:
        values = dense(read_like(X, schema, model))
        if frame := Frame.of(X):
            _refuse_more_times(frame, schema)
    elif schema:
        values, own = _training_table(X)
        schema = replace(own, left_out=own.left_out | _left_out_of(schema, own.n_columns))
    else:
        values, schema = _training_table(X)
        schema = _without_ids(values, schema)
    return values[:, schema.kept] if schema.left_out else values, schema


def _check(series: Series) -> None:
    if not (lengths := series.lengths).all():
        raise ValueError(f"The series {at_row(lengths.argmin())} is empty, or wholly missing.")
    if lengths.max() > MAX_LENGTH:
        raise ValueError(f"A series has {lengths.max():,} times, and the limit is {MAX_LENGTH:,}.")
    if (is_infinite := np.isinf(series.values).any(axis=0)).any():
        case = np.searchsorted(series.starts, is_infinite.argmax(), side="right") - 1
        raise ValueError(
            f"The series {at_row(case)} holds an infinity. Make it NaN, or correct it."
        )
    if lengths.max() < _FEW_TIMES <= len(series.values):
        raise ValueError(
            f"X has {len(series.values):,} channels of only {lengths.max()} time(s). If it is "
            "(cases, time, channels), swap its last two axes. If the series are that short, lay "
            "their channels side by side as one table."
        )
    is_empty = np.logical_and.reduceat(np.isnan(series.values), series.starts[:-1], axis=1)
    if is_empty.any():
        channel, case = np.argwhere(is_empty)[0]
        warn(f"Channel {channel} of the series {at_row(case)} has no value, and is read as level.")


def read_series(X: Any, model: str, schema: Schema | None = None) -> tuple[Series, Schema]:
    """The series, and a schema that has a table's names, or else only the longest length. A table
    is read by the names of the `schema` of training, if that has any."""
    found = None
    if issparse(X):
        raise TypeError("X is sparse, and series must be dense. Pass X.toarray().")
    if isinstance(X, Checked) or Frame.of(X) is not None:
        X, found = _from_table(X, schema, model)
    is_list = isinstance(X, list | tuple) or (
        getattr(X, "dtype", None) == np.object_ and X.ndim == 1
    )
    if is_list and len(X) and np.ndim(X[0]):
        series = _from_list(_with_time_last(X))
    else:
        array = _as_numbers(X)
        if array.ndim == 2 and not array.shape[1]:
            raise ValueError(
                f"X has 0 feature(s) (shape={array.shape}) while a minimum of 1 is required."
            )
        if array.ndim not in (2, 3) or not array.size:
            raise ValueError(
                f"X has the shape {array.shape}. Reshape your data to (cases, time) or (cases, "
                "channels, time), with at least one of each, or pass a list of series."
            )
        series = _from_array(array if array.ndim == 3 else array[:, None])
    _check(series)
    return series, found or Schema(int(series.lengths.max()), None, {})


@dataclass(frozen=True)
class Units:
    """Each channel's centre and spread, which bring its values within the reach of float32."""

    centres: Array
    spreads: Array

    @classmethod
    def of(cls, series: Series) -> "Units":
        """From medians, which no outlier moves."""
        centres = np.zeros(len(series.values))
        spreads = np.ones(len(series.values))
        for channel, values in enumerate(series.values):
            present = values[~np.isnan(values)]
            if len(present):
                sample = present[:: 1 + len(present) // _SAMPLE].astype(np.float64)
                centres[channel] = np.quantile(sample, 0.5, method="lower")
                distances = np.abs(sample / 2 - centres[channel] / 2)
                if distances.any():
                    spreads[channel] = np.quantile(distances[distances > 0], 0.5, method="lower")
        return cls(centres, spreads)

    def cases_of(self, series: Series) -> Cases:
        """Each missing value is filled by a straight line between its neighbours."""
        if len(series.values) != len(self.centres):
            raise ValueError(
                f"X has {len(series.values)} channel(s), but the model was fitted on "
                f"{len(self.centres)}. X must be (cases, channels, time)."
            )
        values: Array = np.empty(series.values.shape, np.float32)
        for own, given, centre, spread in zip(
            values, series.values, self.centres, self.spreads, strict=True
        ):
            with np.errstate(over="ignore"):
                own[:] = np.clip(
                    (given.astype(np.float64) / 2 - centre / 2) / spread, -_FARTHEST, _FARTHEST
                )
            missing = np.flatnonzero(np.isnan(own))
            for case in np.unique(np.searchsorted(series.starts, missing, side="right") - 1):
                _fill(own[series.starts[case] : series.starts[case + 1]])
        return Cases(values, series.starts)


def _fill(values: Array) -> None:
    """A channel with no value at all is level, at its centre."""
    present = np.flatnonzero(~np.isnan(values))
    if len(present):
        values[:] = np.interp(np.arange(len(values)), present, values[present])
    else:
        values[:] = 0
