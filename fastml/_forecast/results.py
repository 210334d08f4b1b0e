"""Puts forecasts in a table of the kind that the user gave."""

from datetime import date
from typing import Any

import narwhals.stable.v2 as nw
import pyarrow as pa

from fastml._core.types import Array
from fastml._forecast.long_table import Layout, LongTable
from fastml._forecast.times import DAY, Times


def _as_given(times: Any, given: Any) -> Any:
    """A narwhals series of times, in the type of the user's column if that is one of dates."""
    if isinstance(given.dtype, nw.Datetime | nw.Date):
        return times.cast(given.dtype)
    first = given[0]
    if type(first).__name__ == "Period":  # these two are only in pandas
        return nw.from_native(times.to_native().dt.to_period(first.freq), series_only=True)
    if type(first) is date:
        return nw.from_native(times.to_native().dt.date, series_only=True)
    return times


def _as_arrow(times: Times) -> Any:
    are_days = times.are_dates and not times.zone and not (times.clock % DAY).any()
    return times.as_arrow().cast(pa.date32()) if are_days else times.as_arrow()


def as_table(
    given: Any, table: LongTable, layout: Layout, series: Array, columns: dict[str, Array | Times]
) -> Any:
    """The columns that name each of some series, and then others. Any table but a pandas or polars
    frame gives an Arrow table."""
    frame = nw.from_native(given, pass_through=True)
    names = table.select(layout.series).header
    if not isinstance(frame, nw.DataFrame):
        parts = zip(*table.keys.names, strict=True)
        keys = {name: pa.array(part).take(series) for name, part in zip(names, parts, strict=True)}
        others = {n: _as_arrow(c) if isinstance(c, Times) else c for n, c in columns.items()}
        return pa.table(keys | others)
    arrays = {name: c.as_arrow() if isinstance(c, Times) else c for name, c in columns.items()}
    result = nw.from_arrow(pa.table(arrays), backend=frame.implementation)
    given_times = frame.get_column(table.select((layout.time,)).header[0])
    for name, column in columns.items():
        if isinstance(column, Times):
            result = result.with_columns(_as_given(result[name], given_times).alias(name))
    if names:
        keys = frame.select(names)[table.keys.rows.tolist()][series]
        result = nw.concat([nw.maybe_reset_index(keys), result], how="horizontal")
    return result.to_native()
