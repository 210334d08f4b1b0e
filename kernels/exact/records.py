"""The arrays that the exact tree's kernels share. docs/architecture.md has the glossary."""

from typing import Annotated, Any

import numpy as np
from numba import from_dtype

from ..runtime.bundle import (
    Array,
    Bundle,
    Bytes,
    Bytes2D,
    Float32s2D,
    Floats,
    Floats2D,
    Int32s,
    Int64s,
    Int64s2D,
    UInt16s,
    UInt32s,
    UInt32s2D,
    Variant,
)
from ..runtime.jit import inline
from ..runtime.scalars import unsigned
from ..splits.records import Candidates, Cycles, Nodes, Sums
from .oblique.records import Learning, Standard

# What growth knows of a node. Its figures are in its own units: its rows' weights times
# `weight_scale`, and their targets times `target_scale`.
SUMMARY = np.dtype(
    [
        ("start", "i8"),  # its rows are `rows[start : start + size]`
        ("size", "i8"),
        ("depth", "i8"),
        ("n_classes", "i8"),  # that it holds; 0 in regression
        ("weight_scale", "f8"),
        ("target_scale", "f8"),
        ("weight", "f8"),
        ("cost", "f8"),  # its weight times its impurity
        ("tolerance", "f8"),  # costs that are closer than this are equal
        ("origin", "f8"),  # the target of its heaviest row
        ("mean", "f8"),
        ("drift", "f8"),  # what rounding lost of the mean
        ("known_cost", "f8"),  # of a split that has been found already, or infinity
        ("has_histogram", "i8"),  # a full one, which has evaluated the candidates that it serves
    ],
    align=True,
)
Summary = Annotated[Any, from_dtype(SUMMARY)]

# The search of one node's candidates from `begin` to `end`, and the best split that it has found.
SEARCH = np.dtype(
    [
        ("node", "i8"),
        ("begin", "i8"),
        ("end", "i8"),
        ("to_beat", "f8"),  # what the candidate at hand must cost less than
        ("lower_bound", "f8"),  # under all its cuts, as its first histogram shows
        ("bound", "f8"),  # over the best split's cost, from cuts that histograms have shown
        ("n_deferred", "i8"),  # candidates whose sorts wait for a lower bound; or NOT_DEFERRING
        ("n_batched", "i8"),  # candidates that wait to be read together
        ("candidate", "i8"),  # or NO_SPLIT
        ("member", "i8"),  # its place in the batch that the scratch holds, or NOWHERE
        ("cost", "f8"),
        ("below", "f8"),  # rows go left up to this number; or rank, if it has ranks or a list
        ("missing_left", "i8"),
        ("ordering", "i8"),  # the class or the target that ranked the categories
    ],
    align=True,
)
Search = Annotated[Any, from_dtype(SEARCH)]
Searches = Annotated[Array, from_dtype(SEARCH)[::1]]
Searches2D = Annotated[Array, from_dtype(SEARCH)[:, ::1]]
NO_SPLIT = -1
NOT_DEFERRING = -1

# An entry of a sorted list is `rank << 32 | index`, where `index` counts from its node's first
# row, so that what it looks up is close together. Equal numbers share a rank; missing values come
# last.
INDEX_MASK = 2**32 - 1
MISSING_RANK = 2**31 - 1

# The ranks of a whole table, within which its entries suit the sorting network.
FIRST_RANK = 2**20
NO_RANK = 2**31 - 2**21  # a missing value

# Adding `HIDE[1]` hides a value from a minimum, where a test would be mispredicted.
HIDE = np.array([0.0, np.inf])

MAX_KEY = 60_000  # leaves room in 16 bits to round a range of keys up to whole bins
MOMENTS = 4  # a weight, a weighted target, that times the target, and its absolute value
MAX_BINS = 1024
BIN_STRIDE = MAX_BINS + 16  # so that a bin's counts of the classes fall in different cache sets

LANES = 32  # a node's bytes and keys are padded to this many rows, with copies of its last
STRIP = 64  # columns of bytes, a cache line of each row, that are transposed together

TOP = 255  # the highest byte
NOWHERE = -1

# How a candidate's keys follow from bytes, if they do. A BIN is a byte from 1 up that many numbers
# share, and that only rules cuts out; the other keys tell all the numbers apart. A RANK is read
# from `Table.ranks` instead.
NO_KEYS, BYTE, BYTE_DIFFERENCE, BYTE_SUM, BIN, RANK = range(6)


class Table(Bundle):
    """The training values and the tests on them. A column is held as floats, as bytes, or both.

    A byte is its value's rank among the column's `levels`; or its bin, whose level is the highest
    value that it may hold. A missing value is the byte TOP, and has its bit set in `missing`.

    A table may instead be held by row, with no bytes, and `floats` only for pairs and sums.
    """

    singles: Float32s2D  # rows x columns, if it is held by row and its values are float32; or empty
    doubles: Floats2D  # the same for float64
    ranks: UInt32s2D  # beside either: among the column's distinct values; or empty
    has_missing: bool  # whether any byte, or any value that is held by row, is missing
    floats: Floats2D  # some columns x rows
    float_of: Int64s  # each column's index there, or NOWHERE
    bytes: Bytes  # row after row, each `row_step` long, with zeros for other columns; or empty
    row_step: int
    byte_columns: Bytes2D  # the same as columns x rows, if nodes draw a few columns; or empty
    bytes_as_ranks: bool  # whether columns of bytes are searched as ranks are
    levels: Floats2D  # any number x 256
    levels_of: Int64s  # each column's index there
    missing: Int64s2D  # rows x strips, a bit for each column; or empty
    n_categories: Int64s  # of each column; 0 for numbers
    blank_codes: Int64s  # the category that each column's missing values are, or -1
    candidates: Candidates  # in the order that breaks ties
    cycles: Cycles
    directions: Int64s  # for each candidate, as in monotone.py; empty if none is constrained
    key_forms: Bytes  # for each candidate: how its keys follow from bytes
    byte_candidates: Int64s  # for each column of a row of `bytes`, its candidate, or NOWHERE
    sums: Sums
    standard: Standard


class Targets(Bundle):
    """What is learnt from each row."""

    criterion: Variant  # a subclass of `Criterion`
    values: Floats  # the target, or the class's number; or the largest size among the `columns`
    labels: UInt32s  # the class's number
    n_classes: int  # 0 in regression, and for several targets
    columns: Floats2D  # rows x columns, for a criterion that reads them; or no rows of one column
    units: Floats  # that several targets of numbers were divided by; or none
    n_targets: int
    tame: bool  # no target's square can overflow or vanish
    weights: Floats
    unit: bool  # all weights are 1, but for rows left out
    whole: bool  # all weights are whole numbers, whose sum is at most `max_count`
    heaviest: float  # of whole weights; or infinity
    max_count: int
    by_count: Floats  # what the criterion tabulates, if anything, from 0 to `max_count`


class Limits(Bundle):
    """Which splits are allowed, and which candidates a node evaluates."""

    min_split: int
    min_leaf: int
    min_weight: float  # of a leaf
    min_gain: float
    split_at_zero_gain: bool
    random_cuts: bool  # one threshold is drawn for each candidate; then there are always `draws`
    copies: float  # the mean number of a row's, if categories count only by their evidence; or 0
    seed: int
    draws: Int64s2D  # pool x (size, number drawn); empty when every candidate is evaluated
    pools: Int64s  # the candidates of each pool, one pool after the other


class Tree(Bundle):
    """A tree that is growing. Split s makes the nodes 2s + 1 and 2s + 2, in no particular order."""

    rows: UInt32s  # in node order, and grouped by class within each node
    targets: Floats  # of those rows, which move with them so that a node reads them in order
    weights: Floats  # likewise
    moves: Int64s  # from each node's start: which of its rows went left (see partition.py)
    lists: Int64s2D  # some candidates' entries, sorted within each node
    list_of: Int64s  # each candidate's index there, or NOWHERE, as for a learnt sum after them
    listed: Int64s  # each list's candidate
    served: Bytes  # for each candidate, whether full histograms evaluate it, where a node has them
    n_splits: Int64s  # one: how many numbers have been claimed
    nodes: Nodes
    summaries: Annotated[Array, from_dtype(SUMMARY)[::1]]
    values: Floats2D  # nodes x classes, the weight of each; or nodes x columns, what each predicts
    bounds: Floats2D  # nodes x 2: on the values of a monotone tree; or empty
    learnt: Sums  # sum 2n is that of node n, and the next is the rest of its room
    open: Bytes  # whether a node is a leaf that has yet to be searched


class Fit(Bundle):
    """All that the threads which grow one tree share."""

    table: Table
    targets: Targets
    limits: Limits
    tree: Tree
    halt: Int64s  # one: `STOP` or more once the fit is interrupted


class Scratch(Bundle):
    """One thread's working space."""

    # For each row of the node at hand:
    numbers: Floats
    keys: UInt16s
    slots: UInt16s
    class_indices: Int32s  # its class's index among those in the node
    counts: Int32s  # its weight, in the node's whole units
    weights: Floats
    centred: Floats  # its target, or class number, less the node's mean
    moments: Floats  # MOMENTS of them, in regression
    entries: Int64s
    right_costs: Floats
    missing_indices: UInt32s  # of the rows that miss the candidate at hand
    room: Floats  # for a criterion that reads columns to lay out as it likes
    # For bytes:
    tile: Bytes  # the node's own columns: strips of them, or two gathered one by one
    strips: Int64s  # where each strip starts in `tile`; then the next free index
    # For columns that are read together:
    batch: Int32s  # their candidates
    batch_ranks: UInt32s  # of each, for the node's rows
    batch_numbers: Floats  # or their numbers
    lower_bounds: Floats  # under each one's cuts
    spare_ranks: UInt32s
    # For sorting:
    spare_numbers: Floats
    spare_entries: Int64s
    buckets: UInt32s
    bucket_ends: UInt32s
    pending: Int64s
    # For each class in the node:
    classes: UInt32s
    class_ends: Int64s
    class_counts: Int64s  # then their total
    class_weights: Floats  # on the side that is being summed
    left_counts: Int64s  # the same, in whole units
    # Histograms, which are all zero between uses:
    class_bins: Int32s  # classes x bins
    moment_bins: Floats  # bins x MOMENTS
    one_hot: Bytes  # what a row adds to 32 bins, for each slot; a constant could not be aligned
    # What is made of them:
    running: Int32s  # the sum of the bins before each
    sides: Floats  # for each cut, the rows that histogram.py lists
    lane_costs: Floats2D  # of the cuts of many columns at once
    learning: Learning
    # For growth:
    waiting: Int64s  # the nodes of a subtree that are still to grow
    free_splits: Int64s  # two: the next number of a split that this thread holds, and the end
    category_sums: Floats2D  # categories x (weight, weighted target, squared weights)
    deferred: Int32s  # candidates
    drawn_at: Int32s  # for each candidate, the last node that drew it


@inline
def span_of(node: Any) -> slice:
    """Where a node's rows and entries are, given its summary."""
    return slice(node["start"], node["start"] + node["size"])


@inline
def rank_of(entry: int) -> int:
    """The rank in an entry of a sorted list."""
    return entry >> 32


@inline
def is_missing(table: Table, row: int, column: int) -> bool:
    """Whether a cell whose byte is TOP is a missing value."""
    return len(table.missing) > 0 and table.missing[row, column >> 6] >> (column & 63) & 1 != 0


@inline
def is_by_row(table: Table) -> bool:
    """Whether its values are in `singles` or `doubles`."""
    return len(table.singles) + len(table.doubles) > 0


@inline
def record_split(
    search: Any, candidate: int, cost: float, below: float, missing_left: bool
) -> None:
    """Make a split the search's best."""
    search["candidate"] = candidate
    search["member"] = NOWHERE
    search["cost"] = cost
    search["below"] = below
    search["missing_left"] = missing_left


@inline
def has_ranks(table: Table, candidate: int) -> bool:
    """Whether a candidate is searched by its ranks."""
    form = table.key_forms[unsigned(candidate)]
    return form == RANK or (form == BYTE and table.bytes_as_ranks)
