"""The number that each kind of test reads from a row: the one definition, for fit and predict.

fastml/_model/kinds.py has the table of all else that there is to say about each kind.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..runtime.jit import inline, part
from ..runtime.scalars import int64, unsigned
from . import calendar
from .records import Sums
from .subsets import is_listed

# The codes that nodes and model files hold. They never change.
COLUMN = 0
COMPARISON = 1
DIFFERENCE = 2
SUM = 3
CATEGORY = 4
RATIO = 5
PRODUCT = 6
WEEKDAY = 7
MONTH = 8
DAY_OF_MONTH = 9
DAY_OF_YEAR = 10
HOUR = 11
ENCODING = 12


@inline
def read_sum(sums: Sums, number: int, cell: Callable[..., float], table: Any, row: int) -> float:
    """One of the sums, for a row."""
    total = 0.0
    for index in range(sums.starts[unsigned(number)], sums.starts[unsigned(number + 1)]):
        column = sums.columns[unsigned(index)]
        total += sums.weights[unsigned(index)] * cell(table, row, column)
    return total / sums.divisors[unsigned(number)]


@inline
def _combine(kind: int, one: float, other: float) -> float:
    if kind == COMPARISON:  # 0 where it holds, and so goes left
        return np.nan if np.isnan(one) | np.isnan(other) else np.float64(one > other)
    if kind == DIFFERENCE:
        return one - other
    if kind == RATIO:  # -0.0 equals 0.0, so it must not turn the infinity round
        return one / (0.0 if other == 0 else other)
    if kind == PRODUCT:
        return one * other
    raise ValueError("There is no such kind of test.")


@part
def _part_of_date(kind: int, seconds: float) -> float:
    if not abs(seconds) < 1e18:
        return np.nan
    hours = int(np.floor(seconds)) // 3600
    if kind == HOUR:
        return float(calendar.remainder(hours, 24))
    if kind == WEEKDAY:
        return float(calendar.weekday(hours // 24))
    if kind == MONTH:
        return float(calendar.month(hours // 24))
    if kind == DAY_OF_MONTH:
        return float(calendar.day_of_month(hours // 24))
    return float(calendar.day_of_year(hours // 24))


@inline
def _encoding(sums: Sums, number: int, code: float) -> float:
    index = 0 if np.isnan(code) else int(code) + 1
    return sums.weights[unsigned(sums.starts[unsigned(number)] + index)]


@inline
def is_cell(test: Any) -> bool:
    """Whether a test's number is just the row's value in the column `first`."""
    return test["kind"] == COLUMN or test["kind"] == CATEGORY


@inline
def read_number(test: Any, sums: Sums, cell: Callable[..., float], table: Any, row: int) -> float:
    """What a test reads from a row, or NaN for a missing value. `cell(table, row, column)` gives a
    value."""
    kind = test["kind"]
    if is_cell(test):
        return cell(table, row, test["first"])
    if kind == SUM:
        return read_sum(sums, test["first"], cell, table, row)
    one = cell(table, row, test["first"])
    if WEEKDAY <= kind <= HOUR:
        return _part_of_date(int64(kind), one)
    if kind == ENCODING:
        return _encoding(sums, test["second"], one)
    return _combine(kind, one, cell(table, row, test["second"]))


@inline
def array_cell(table: Any, row: int, column: int) -> float:
    """The `cell` of an array of rows x columns."""
    return np.float64(table[unsigned(row), unsigned(column)])


@inline
def goes_right(node: Any, sums: Sums, subsets: Any, table: Any, row: int) -> bool:
    """Whether a row of an array fails a node's test."""
    number = read_number(node, sums, array_cell, table, row)
    has_subset = node["kind"] == CATEGORY or WEEKDAY <= node["kind"] <= MONTH
    if has_subset and not np.isnan(number):
        return is_listed(subsets, node["second"], int(number)) == (node["missing_left"] != 0)
    return (number > node["threshold"]) | (np.isnan(number) & (node["missing_left"] == 0))
