"""Puts forecasts in a table of the kind that the user gave."""

from dataclasses import replace
from datetime import date
from typing import Any

import narwhals.stable.v2 as nw
import pyarrow as pa

from fastml._core.types import Array
from fastml._data.dates import EXCEL, EXCEL_EPOCH
from fastml._forecast.history import History
from fastml._forecast.long_table import ColumnRoles
from fastml._forecast.times import DAY, Times

_LAST_NS_YEAR = 2261  # that a time in nanoseconds can hold


def _as_given(times: Any, given: Any) -> Any:
    """A narwhals series of times, in the type of the user's column if that is one of dates."""
    if isinstance(given.dtype, nw.Datetime | nw.Date):
        if getattr(given.dtype, "time_unit", "") == "ns" and times.dt.year().max() > _LAST_NS_YEAR:
            return times
        return times.cast(given.dtype)
    first = given[0]
    if type(first).__name__ == "Period":  # these two are only in pandas
        return nw.from_native(times.to_native().dt.to_period(first.freq), series_only=True)
    if type(first) is date:
        return nw.from_native(times.to_native().dt.date, series_only=True)
    return times


def _as_arrow(times: Times) -> Any:
    are_days = times.are_dates and not times.zone and not (times.instants % DAY).any()
    return times.as_arrow().cast(pa.date32()) if are_days else times.as_arrow()


def _names_as_arrow(names: tuple[Any, ...]) -> Any:
    """As text, unless they are all numbers that Arrow can hold."""
    if all(name is None or (not isinstance(name, str) and abs(name) < 2**63) for name in names):
        return pa.array(names)
    return pa.array([None if name is None else str(name) for name in names], pa.string())


def _as_written(column: Array | Times, roles: ColumnRoles, is_polars: bool) -> Array | Times:
    """Serial days stay numbers, since they may be steps after all. Polars has no zone for an
    offset such as +05:30."""
    if not isinstance(column, Times):
        return column
    if column.spelling == EXCEL and not roles.date_format:
        if (column.instants % DAY).any():
            return column.instants / DAY + EXCEL_EPOCH
        return column.instants // DAY + EXCEL_EPOCH
    if is_polars and column.zone[:1] in ("+", "-"):
        return replace(column, zone=column.zone if column.zone.endswith(":00") else "UTC")
    return column


def _without_views(frame: Any) -> Any:
    """Arrow cannot pick rows from a column of views."""
    table = frame.to_native()
    if not isinstance(table, pa.Table):
        return frame
    plain = {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}
    fields = [field.with_type(plain.get(field.type, field.type)) for field in table.schema]
    return nw.from_native(table.cast(pa.schema(fields)))


def _keys_as_arrow(header: list[Any], names: list[tuple[Any, ...]]) -> pa.Table:
    columns = map(_names_as_arrow, zip(*names, strict=True))
    return pa.table(dict(zip(header, columns, strict=True)))


def _keys_like(frame: Any, history: History, names: list[tuple[Any, ...]]) -> Any:
    """A frame with a row for each name. The history's own series keep the types that they had."""
    header = history.table.select(history.reading.roles.series).header
    if names == history.table.keys.names:
        return _without_views(frame.select(header))[history.table.keys.rows.tolist()]
    keys = _keys_as_arrow(header, names)
    if frame.implementation.is_pandas():  # whose plain integers cannot be missing
        whole = {pa.int64(): frame.implementation.to_native_namespace().Int64Dtype()}
        has_nulls = any(None in name for name in names)
        return nw.from_native(keys.to_pandas(types_mapper=whole.get if has_nulls else None))
    return nw.from_arrow(keys, backend=frame.implementation)


def as_table(
    history: History,
    names: list[tuple[Any, ...]],
    series: Array,
    columns: dict[str, Array | Times],
) -> Any:
    """The columns that name each of some series, which are indices in `names`, and then others.
    Any table but a pandas or polars frame gives an Arrow table."""
    table, roles = history.table, history.reading.roles
    frame = nw.from_native(history.given, pass_through=True)
    header = table.select(roles.series).header
    is_polars = isinstance(frame, nw.DataFrame) and frame.implementation.is_polars()
    columns = {name: _as_written(column, roles, is_polars) for name, column in columns.items()}
    arrays = {
        n: pa.array(c, from_pandas=True) for n, c in columns.items() if not isinstance(c, Times)
    }
    if not isinstance(frame, nw.DataFrame):
        keys = _keys_as_arrow(header, names)
        others = {
            n: _as_arrow(c) if isinstance(c, Times) else arrays[n] for n, c in columns.items()
        }
        return pa.table({name: keys[name].take(series) for name in header} | others)
    arrays = {n: c.as_arrow() if isinstance(c, Times) else arrays[n] for n, c in columns.items()}
    result = nw.from_arrow(pa.table(arrays), backend=frame.implementation)
    given_times = frame.get_column(table.select((roles.time,)).header[0])
    for name, column in columns.items():
        if isinstance(column, Times):
            result = result.with_columns(_as_given(result[name], given_times).alias(name))
    if header:
        keys = nw.maybe_reset_index(_keys_like(frame, history, names)[series])
        result = nw.concat([keys, result], how="horizontal")
    return result.to_native()
