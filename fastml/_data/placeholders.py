"""Finds the dates that stand for no date, such as 9999-12-31 or 1900-01-01.

As dates, they would tilt a slope and stretch the range beyond which intervals widen.
"""

from dataclasses import replace

import numpy as np

from fastml._core.types import Array
from fastml._core.warn import warn
from fastml._data.dates import DAY, Calendar
from fastml._data.outliers import ordinary_range
from fastml._data.schema import Schema

_FAR = 3652 * DAY  # from all the ordinary dates
_MOST = 8  # of a column


def _find(seconds: Array, calendar: Calendar) -> Array:
    """The commonest of the far dates that recur."""
    if calendar.last - calendar.first < _FAR:
        return np.empty(0)
    low, high, *_ = ordinary_range(seconds[np.isfinite(seconds)])
    is_far = np.isfinite(seconds) & ((seconds < low - _FAR) | (seconds > high + _FAR))
    dates, counts = np.unique(seconds[is_far], return_counts=True)
    commonest = np.argsort(-counts, kind="stable")[:_MOST]
    return np.sort(dates[commonest[counts[commonest] > 1]])


def without_placeholders(arrays: list[Array], schema: Schema) -> tuple[list[Array], Schema]:
    """The training columns with those as missing values, and a schema that reads them so."""
    arrays, dates, placeholders = list(arrays), dict(schema.dates), {}
    for column, calendar in schema.dates.items():
        found = _find(arrays[column], calendar)
        if not len(found):
            continue
        is_placeholder = np.isin(arrays[column], found)
        warn(
            f"{schema.label(column)} holds {calendar.write(found[0])}, which is far from its other "
            f"dates. It counts as missing, in {is_placeholder.sum():,} row(s) with its like."
        )
        arrays[column] = np.where(is_placeholder, np.nan, arrays[column])
        dates[column] = calendar.spanning(arrays[column])
        placeholders[column] = tuple(found.tolist())
    return arrays, replace(schema, dates=dates, placeholders=placeholders)
