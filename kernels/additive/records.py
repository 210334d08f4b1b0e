"""The arrays that the kernels of an additive fit share.

Eight models are fitted at once, each on its own fold of the rows, in the eight lanes of a vector. A
*histogram* has two such vectors for each cell: the sums of the weighted residuals, and of the
hessians. A row's residual is its Newton step, which is its target less its score for squared error.
"""

from typing import Annotated, Any

import numpy as np
from numba import from_dtype, uint16

from ..runtime.bundle import Array, Bundle, Bytes, Float32s, Float32s2D, Floats, Floats2D, Int64s
from ..runtime.jit import inline
from ..runtime.scalars import int64, unsigned
from ..runtime.simd import splat

FOLDS = 8
BOTH = 2 * FOLDS  # the numbers of one row's state, or of one cell of a histogram
BLOCK = 128  # rows that are differentiated at once
COPIES = 4  # of a small histogram, so that rows in one cell need not wait for each other
FEW_CELLS = 64

# A term is a grid of cells, with one row if it reads a single feature. Along each side the first
# bins are in order. The others, which hold categories or missing values, have no order.
TERM = np.dtype(
    [
        ("first", "i8"),  # the feature that gives a cell's row, and then that of its column
        ("second", "i8"),
        ("stride", "i8"),  # the cells in a row of the grid; or 0, if it has only one
        ("n_rows", "i8"),
        ("n_columns", "i8"),
        ("ordered_rows", "i8"),
        ("ordered_columns", "i8"),
        ("start", "i8"),  # its first cell among those of all the terms
        ("direction", "i8"),  # 1 if it may only rise, and -1 if it may only fall
        ("folds", "i8"),  # a bit for each fold that may use it
        ("cost", "f8"),  # what noise gains on it, beside a curve
        ("ridge", "f8"),
    ],
    align=True,
)
Term = Annotated[Any, from_dtype(TERM)]
Terms = Annotated[Array, from_dtype(TERM)[::1]]
Bins = Annotated[Array, uint16[:, ::1]]  # features x rows


class Rows(Bundle):
    """The training rows."""

    bins: Bins
    targets: Floats
    weights: Floats
    offsets: Floats
    baseline: Floats  # for each output
    trains: Bytes  # a bit for each fold that trains on the row
    holders: Bytes  # the fold that holds it out, if any does
    step_units: Floats  # for each output, the residual of a gradient as large as its hessian
    reach: float  # the largest residual; a row that asks for more gets a higher hessian
    state: Float32s2D  # outputs x (rows x BOTH): each fold's residual, and then its hessian
    aims: Float32s2D  # outputs x (rows x FOLDS): what the terms add up to, plus the residual
    held_out_scores: Floats2D  # rows x outputs, by the fold that holds the row out
    held_out_hessians: Float32s2D  # outputs x rows, likewise


class Tables(Bundle):
    """What has been learnt so far."""

    terms: Terms
    effects: Float32s2D  # outputs x (cells x FOLDS)
    gains: Floats2D  # outputs x terms: the best gain when each was last seen, over its cost
    rate: float
    most_steps: int


class Room(Bundle):
    """Room to work on one term."""

    histograms: Float32s2D  # one for each shard of the rows, which are added into the first
    change: Float32s  # cells x FOLDS: what the latest visit added
    running: Float32s  # the running sums of a histogram
    cuts: Float32s  # the gain and the values of each cut
    best: Float32s  # each fold's best gain


class Schedule(Bundle):
    """The visits of one round. Each output's last one has no term, and only updates the rows."""

    outputs: Int64s
    terms: Int64s  # or -1
    starts: Int64s  # of each output's visits, and their end
    bar: float  # which a step's gain, over its term's cost, must exceed


@inline
def lanes(value: float) -> Any:
    """The same number for each fold."""
    return splat(np.float32(value), FOLDS)


@inline
def cell_of(firsts: Array, seconds: Array, stride: int, row: int) -> int:
    """Given the bins of a term's two features."""
    return int64(firsts[unsigned(row)]) * stride + int64(seconds[unsigned(row)])


@inline
def count_cells(term: Any) -> int:
    """Of a term."""
    return term["n_rows"] * term["n_columns"]
