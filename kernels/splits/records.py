"""How kernels hold a test."""

from typing import Annotated, Any

import numpy as np
from numba import from_dtype

from ..runtime.bundle import Array, Bundle, Floats, Int64s

# How a test's numbers are cut in two: at any threshold; between 0 and 1; or by a subset of codes.
THRESHOLD, TRUTH, SUBSET = range(3)

# A test that a node may choose. `first` is a column or a sum's number; `second` is a pair's other
# column, or the number of a column's scores. `cut` is one of the above.
CANDIDATE = np.dtype([("kind", "i4"), ("first", "i4"), ("second", "i4"), ("cut", "i4")], align=True)
Candidate = Annotated[Any, from_dtype(CANDIDATE)]
Candidates = Annotated[Array, from_dtype(CANDIDATE)[::1]]

# A node's test, in which `second` may also be where a subset starts. A leaf is all zeros.
# Otherwise the children are `left` and `left + 1`, counted from the root and later than the node.
NODE = np.dtype(
    [
        ("threshold", "<f8"),
        ("left", "<i4"),
        ("first", "<i4"),
        ("second", "<i4"),
        ("kind", "<i2"),
        ("missing_left", "<i2"),
    ],
    align=True,
)
Nodes = Annotated[Array, from_dtype(NODE)[::1]]
Test = Annotated[Any, from_dtype(CANDIDATE), from_dtype(NODE)]


class Sums(Bundle):
    """Weighted sums of columns, each over a divisor. A window has weights of 1, over its length.

    The members of sum s run from `starts[s]` to `starts[s + 1]`, and are added in that order.

    A column's *scores* are kept here too: a weight for its missing values, and then one for each
    category.
    """

    starts: Int64s
    columns: Int64s
    weights: Floats
    divisors: Floats
    spans: Floats  # how much each member matters, beside the others of its sum


class Cycles(Bundle):
    """A node may test a part of a date only if its rows span more than one of that part's cycles.
    Within one, the day of the year fits a trend as well as the date does, and then falls back on
    1 January. All this is empty if no candidate is such a part."""

    seconds: Floats  # of each candidate's cycle, or 0
    date_of: Int64s  # for a part, and for its date: the candidate that tests the date; or -1
    dates: Int64s  # those candidates
