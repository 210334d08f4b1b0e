"""Reads lines that hold nothing but plain numbers and empty cells.

The text is in *pieces*, which are tasks. Each ends with a line feed, so no scan runs past one.
"""

import numpy as np

from ..runtime.atomics import claim_tasks
from ..runtime.bundle import Array, Bytes, Counter, Flags, Floats2D, Int64s
from ..runtime.jit import inline, kernel
from ..runtime.scalars import int64, unsigned
from .decimals import nearest_float

_FEED, _RETURN, _PLUS, _MINUS, _POINT, _ZERO, _E = b"\n\r+-.0e"
_LOWER_CASE = 32  # a bit
_MOST_DIGITS = 19  # that 64 bits hold
_LONGEST = 64  # characters of a number


@kernel
def count_lines(counter: Counter, text: Bytes, bounds: Int64s, counts: Int64s) -> None:
    """Of each piece."""
    for piece in claim_tasks(counter, len(counts)):
        count = 0
        for index in range(unsigned(bounds[piece]), unsigned(bounds[piece + 1])):
            count += text[index] == _FEED
        counts[piece] = count


@inline
def _read_digits(text: Array, index: int, digits: np.uint64) -> tuple[np.uint64, int]:
    """Append them to those so far. Also returns where they end."""
    digit = np.uint64(text[unsigned(index)]) - np.uint64(_ZERO)
    while digit < np.uint64(10):
        digits = digits * np.uint64(10) + digit
        index += 1
        digit = np.uint64(text[unsigned(index)]) - np.uint64(_ZERO)
    return digits, index


@inline
def _count_significant(text: Array, start: int, end: int) -> int:
    count = 0
    for index in range(start, end):
        count += text[index] != _POINT and (count > 0 or text[index] != _ZERO)
    return count


@inline
def _read_number(text: Array, start: int) -> tuple[float, int]:
    """Its value, which is NaN unless it is plain; and where it ends."""
    is_negative = text[unsigned(start)] == _MINUS
    first = start + is_negative
    digits, index = _read_digits(text, first, np.uint64(0))
    n_digits = index - first
    power = 0
    if text[unsigned(index)] == _POINT:
        point = index
        digits, index = _read_digits(text, point + 1, digits)
        power = point + 1 - index
        n_digits -= power
    if not 0 < n_digits <= _LONGEST:
        return np.nan, index
    if n_digits > _MOST_DIGITS and _count_significant(text, first, index) > _MOST_DIGITS:
        return np.nan, index
    if text[unsigned(index)] | _LOWER_CASE == _E:
        sign = text[unsigned(index + 1)]
        first = index + 1 + (sign == _MINUS or sign == _PLUS)
        exponent, index = _read_digits(text, first, np.uint64(0))
        if not 0 < index - first <= 3:
            return np.nan, index
        power += -int64(exponent) if sign == _MINUS else int64(exponent)
    return nearest_float(digits, power) * (1 - 2 * is_negative), index


@inline
def _read_line(text: Array, index: int, delimiter: int, columns: Array, row: int) -> int:
    """Returns where the next starts; or -1, unless it has a cell for each column, and a number."""
    has_number = False
    for column in range(len(columns)):
        value, end = _read_number(text, index)
        if end > index and np.isnan(value):
            return -1
        has_number |= end > index
        columns[column, unsigned(row)] = value
        is_last = column == len(columns) - 1
        end += is_last and text[unsigned(end)] == _RETURN
        if text[unsigned(end)] != (_FEED if is_last else delimiter):
            return -1
        index = end + 1
    return index if has_number else -1


@kernel
def read_lines(
    counter: Counter,
    text: Bytes,
    bounds: Int64s,
    first_rows: Int64s,
    delimiter: int,
    columns: Floats2D,
    has_failed: Flags,
) -> None:
    """Write the cells, with NaN for empty ones. A line of any other kind sets `has_failed[0]`."""
    for piece in claim_tasks(counter, len(bounds) - 1):
        index = bounds[piece]
        for row in range(first_rows[piece], first_rows[piece + 1]):
            index = _read_line(text, index, delimiter, columns, row)
            if index < 0 or has_failed[0]:
                has_failed[0] = True
                return
