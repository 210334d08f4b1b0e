"""Puts forecasts in a table of the kind that the user gave."""

from dataclasses import replace
from datetime import date
from typing import Any

import narwhals.stable.v2 as nw
import pyarrow as pa

from fastml._core.types import Array
from fastml._data.dates import EXCEL, EXCEL_EPOCH
from fastml._forecast.long_table import ColumnRoles, LongTable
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
    if all(not isinstance(name, str) and abs(name) < 2**63 for name in names):
        return pa.array(names)
    return pa.array(map(str, names), pa.string())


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


def as_table(
    given: Any,
    table: LongTable,
    roles: ColumnRoles,
    series: Array,
    columns: dict[str, Array | Times],
) -> Any:
    """The columns that name each of some series, and then others. Any table but a pandas or polars
    frame gives an Arrow table."""
    frame = nw.from_native(given, pass_through=True)
    names = table.select(roles.series).header
    is_polars = isinstance(frame, nw.DataFrame) and frame.implementation.is_polars()
    columns = {name: _as_written(column, roles, is_polars) for name, column in columns.items()}
    if not isinstance(frame, nw.DataFrame):
        parts = zip(*table.keys.names, strict=True)
        keys = {
            name: _names_as_arrow(part).take(series)
            for name, part in zip(names, parts, strict=True)
        }
        others = {n: _as_arrow(c) if isinstance(c, Times) else c for n, c in columns.items()}
        return pa.table(keys | others)
    arrays = {name: c.as_arrow() if isinstance(c, Times) else c for name, c in columns.items()}
    result = nw.from_arrow(pa.table(arrays), backend=frame.implementation)
    given_times = frame.get_column(table.select((roles.time,)).header[0])
    for name, column in columns.items():
        if isinstance(column, Times):
            result = result.with_columns(_as_given(result[name], given_times).alias(name))
    if names:
        keys = _without_views(frame.select(names))[table.keys.rows.tolist()][series]
        result = nw.concat([nw.maybe_reset_index(keys), result], how="horizontal")
    return result.to_native()
