"""A test of categories lists the codes that leave the side of the missing values.

A subset is a run of 32-bit words: a bit for each of the lowest codes, which is all that most
columns have; the number of higher codes; and those codes, in order. So its size follows the
categories that its node holds, and not those of the column.
"""

from ..runtime.bundle import Array
from ..runtime.jit import inline
from ..runtime.scalars import int64, unsigned

LOW_CODES = 32
HEAD = 2  # words before the higher codes


@inline
def is_listed(subsets: Array, start: int, code: int) -> bool:
    """Whether the subset that starts there holds a code."""
    if code < LOW_CODES:
        return int64(subsets[unsigned(start)]) >> code & 1 != 0
    index = int64(start) + HEAD
    count = int64(subsets[unsigned(start + 1)])
    while count > 1:
        half = count >> 1
        index += half * (subsets[unsigned(index + half)] <= code)
        count -= half
    return count > 0 and subsets[unsigned(index)] == code


@inline
def begin(subsets: Array, start: int) -> None:
    """Start an empty subset."""
    subsets[start] = 0
    subsets[start + 1] = 0


@inline
def append(subsets: Array, start: int, code: int) -> None:
    """Add a code that is higher than those so far."""
    if code < LOW_CODES:
        subsets[start] |= 1 << code
    else:
        subsets[start + HEAD + int64(subsets[start + 1])] = code
        subsets[start + 1] += 1


@inline
def end_of(subsets: Array, start: int) -> int:
    """Where the next subset may start."""
    return start + HEAD + int64(subsets[start + 1])
