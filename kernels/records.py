"""The arrays that the tree kernels share. docs/architecture.md has the glossary."""

from typing import Annotated

import numpy as np
from numba import from_dtype

from .bundle import Array as Array
from .bundle import (
    Bundle,
    Bytes,
    Bytes2D,
    Floats,
    Floats2D,
    Int32s,
    Int64s,
    Int64s2D,
    UInt16s,
    UInt32s,
)

# Kinds of test, in the order that breaks ties.
COLUMN, COMPARISON, DIFFERENCE, WINDOW, CATEGORY = range(5)

# Criteria.
GINI, ENTROPY, SQUARED_ERROR = range(3)

EPSILON = float(np.finfo(np.float64).eps)

# What prediction needs of a node. `first` is a column, or a window's number; `second` is a pair's
# other column, or where a category test's bits start. A leaf has `left == 0`; otherwise the
# children are `left` and `left + 1`, both later than the node itself.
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

# What growing needs of a node, whose rows are `rows[start : start + size]`. Its cost is its weight
# times its impurity. The mean target is `mean + drift`, where `drift` is what rounding lost.
# `best` is the cost of a split that is known already, if any. All of these are in the node's own
# units: its rows' weights times `weight_scale`, and their targets times `target_scale`.
# `origin` is the target of its heaviest row.
SUMMARY = np.dtype(
    [
        ("start", "i8"),
        ("size", "i8"),
        ("depth", "i8"),
        ("best", "f8"),
        ("weight", "f8"),
        ("cost", "f8"),
        ("mean", "f8"),
        ("drift", "f8"),
        ("tolerance", "f8"),
        ("weight_scale", "f8"),
        ("target_scale", "f8"),
        ("origin", "f8"),
    ],
    align=True,
)

# A share of one node's search, the candidates `begin` to `end`, and the best split among them:
# rows go left up to the value `below`. `ordering` is the class that ranked the categories.
TASK = np.dtype(
    [
        ("node", "i8"),
        ("begin", "i8"),
        ("end", "i8"),
        ("candidate", "i8"),
        ("cost", "f8"),
        ("below", "f8"),
        ("missing_left", "i8"),
        ("ordering", "i8"),
    ],
    align=True,
)

CANDIDATE = np.dtype([("kind", "i4"), ("first", "i4"), ("second", "i4")], align=True)

# An entry of a sorted list is `rank << 32 | place`, where `place` counts from its node's first
# row, so that what it looks up is close together. Equal values share a rank; gaps come last.
PLACE_MASK = 2**32 - 1
MISSING_RANK = 2**31 - 1

# Adding `HIDE[1]` hides a value from a minimum, where a test would be mispredicted.
HIDE = np.array([0.0, np.inf])

MAX_BINS = 1024
BIN_STRIDE = MAX_BINS + 16  # so that the channels of a bin fall in different cache sets

LANES = 32  # a node's bytes and keys are padded to this many rows, with copies of its last
STRIP = 64  # columns of bytes, a cache line of each row, that are transposed together


class Windows(Bundle):
    """Window w averages `columns[starts[w] : starts[w + 1]]`."""

    starts: Int64s
    columns: Int64s


class Table(Bundle):
    """The training values, as floats or as bytes, and the tests on them."""

    floats: Floats2D  # columns x rows; or empty
    bytes: Bytes  # row after row, each `row_step` long; or empty
    row_step: int
    byte_columns: Bytes2D  # the same as columns x rows, where nodes draw a few columns; or empty
    n_categories: Int64s  # of each column; 0 for numbers
    candidates: Annotated[Array, from_dtype(CANDIDATE)[::1]]  # in the order that breaks ties
    window_starts: Int64s
    window_columns: Int64s


class Targets(Bundle):
    """What is learnt from each row."""

    criterion: int
    n_classes: int  # 0 in regression
    values: Floats  # the target, or the class's number
    labels: UInt32s  # the class's number
    weights: Floats
    unit: bool  # all weights are 1, but for rows left out
    whole: bool  # all weights are whole numbers, whose sum is at most `max_count`
    tame: bool  # the weights are whole, and no target's square can overflow or vanish
    max_count: int
    xlogx: Floats  # for entropy: x * log2(x), from 0 to `max_count`


class Limits(Bundle):
    """Which splits are allowed, and which candidates a node weighs."""

    min_split: int
    min_leaf: int
    min_weight: float  # of a leaf
    min_gain: float
    split_at_zero_gain: bool
    seed: int
    draws: Int64s2D  # pool x (size, number drawn); empty when every candidate is weighed
    pools: Int64s  # the candidates of each pool, one pool after the other


class Tree(Bundle):
    """A tree that is growing. After the root, nodes come in pairs, in no particular order."""

    rows: UInt32s  # in node order
    moves: Int64s  # from each node's start: which of its rows went left (see partition.py)
    lists: Int64s2D  # the first candidates' entries, sorted within each node
    n_pairs: Int64s  # one: how many have been claimed
    nodes: Annotated[Array, from_dtype(NODE)[::1]]
    summaries: Annotated[Array, from_dtype(SUMMARY)[::1]]
    values: Floats2D  # nodes x classes, the weight of each; or nodes x 1, the mean
    open: Bytes  # whether a node is a leaf that has yet to be searched
    subsets: Bytes2D  # for each pair, the categories that go to its first node


class Scratch(Bundle):
    """One thread's working space."""

    # For each row of the node at hand:
    values: Floats
    keys: UInt16s
    slots: UInt16s
    channels: Int32s  # its class's number among those in the node
    counts: Int32s  # its weight, in the node's whole units
    weights: Floats
    centred: Floats  # its target, or class number, less the node's mean
    entries: Int64s
    costs: Floats
    # For tables of bytes:
    tile: Bytes  # the node's own columns: strips of them, or two gathered one by one
    strips: Int64s  # where each strip starts in `tile`, or -1; then the next free place
    # For sorting:
    spare_values: Floats
    spare_entries: Int64s
    buckets: UInt32s
    bucket_ends: UInt32s
    pending: Int64s
    # For each class in the node, which is its channel:
    classes: UInt32s
    class_ends: Int64s
    class_counts: Int64s  # then their total
    sums: Floats
    # Histograms, as channel x bin, which are all zero between uses:
    class_bins: Int32s
    moment_bins: Floats  # weight, sum and sum of squares
    one_hot: Bytes  # what a row adds to 32 bins, for each slot; a constant could not be aligned
    # What is made of them:
    running: Int32s  # the sum of the bins before each
    sides: Floats  # for each cut: the left cost, the right cost and the right weight
    lane_costs: Floats  # for tallies
    waiting: Int64s  # the nodes of a subtree that are still to grow
    # For each category of a column, and each candidate:
    category_sums: Floats2D
    drawn_at: Int32s
    halt: Int64s  # one: `STOP` or more once the fit is interrupted
