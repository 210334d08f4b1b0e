"""The arrays that the boosting kernels share.

Gradients and hessians are summed as whole numbers, so a sum is the same in any order, on any number
of threads or machines, and a subtraction is exact. A row, a bin or a node has two int64s: its
`gradient`, and its `mass`, which is the hessian shifted up by `count_bits` with the count of rows
below it. There are at least `FEWEST_COUNT_BITS`, so that a float holds any hessian exactly.
"""

from typing import Annotated, Any

import numpy as np
from numba import from_dtype, uint16

from ..binning.records import BINS, Binning
from ..losses.derivatives import Derivatives
from ..runtime.bundle import (
    Array,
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
from ..runtime.chance import random_share
from ..runtime.jit import inline
from ..runtime.scalars import low_bits, unsigned
from ..splits.records import Cycles, Nodes

STRIDE = 2 * (BINS + 4)  # int64s to a histogram; the extra keeps equal bins in other cache sets

FEWEST_COUNT_BITS = 11

N_SUMS = 3  # of an output: of the gradients' sizes, of the hessians, and of the squared gradients

# The whole numbers that are summed for each leaf, over all its rows.
GRADIENT, MASS, SQUARE, WEIGHT, N_AMOUNTS = range(5)

GRADIENTS, HESSIANS, SIZES, STEPS = range(4)  # the rows of `Tree.leaves`

MOST_RARITY = 255  # of a row, which is then in every sample

ROOT = 0
NO_NODE = -1

# What the tree asks of the rows next.
REQUEST = np.dtype(
    [
        ("quantile", "f8"),  # of the residuals, that is wanted for each leaf
        ("output", "i8"),  # that a new tree is for
        ("seed", "i8"),  # of its sample of the rows, and of any cuts that it draws
        ("feature_seed", "i8"),
        ("subsample", "f8"),  # the chance that a row is in the bag
        ("gradient_scale", "f8"),  # which make its sums whole numbers
        ("hessian_scale", "f8"),
        ("square_scale", "f8"),  # of the squares of those whole gradients
        ("chance_per_gradient", "f8"),  # in those units, if rows are drawn by their size; or 0
        ("chance_per_hessian", "f8"),
        ("copies", "i8"),  # whether the sample's bins are copied, to lie side by side
        ("l2", "f8"),
        ("min_hessian", "f8"),  # of a leaf
        ("dispersion", "f8"),  # what a random cut gains, in the units of those whole numbers
        ("sampling_noise", "f8"),  # and what more it gains in the sample
        ("chance_gain", "f8"),  # what the best of a node's cuts gains, in dispersions
        ("strictness", "f8"),  # the share of that which a split must gain, to be kept
        ("n_nodes", "i8"),  # of the grown tree
        ("overflows", "i8"),  # whether any of its steps is beyond a float
        ("node", "i8"),  # to part
        ("to_fill", "i8"),  # the node whose histograms are wanted then, or NO_NODE
        ("n_parts", "i8"),  # that they are made in, each from some of the shards
    ]
)

# What a fit knows of an output.
OUTPUT = np.dtype(
    [
        ("first_error", "f8"),  # a measure of all that there was to explain
        ("rate", "f8"),  # of its next sample; see rates.py
    ]
)

# What is kept of a finished tree's node, beside its test. The first two are for splits.
OUTCOME = np.dtype(
    [
        ("gain", "f8"),
        ("feature", "i8"),
        ("n_rows", "i8"),
        ("weight", "i8"),  # as a whole number
        ("amount", "f8"),  # that it adds to a score, in the targets' own unit
    ]
)

# How rows pass a node.
ROUTE = np.dtype(
    [
        ("left", "i8"),  # its first child, or 0
        ("leaf", "i8"),  # the number of the leaf that lies furthest left below it
        ("feature", "i8"),
        ("n_turns", "i8"),
    ]
)

# A node's sums, and its best split.
SPLIT = np.dtype(
    [
        ("gradient", "i8"),
        ("mass", "i8"),
        ("gain", "f8"),
        ("feature", "i8"),
        ("n_ordered", "i8"),  # its bins that hold rows
        ("n_left", "i8"),  # how many of those go left, in the feature's order
        ("missing_left", "i8"),
        ("left_gradient", "i8"),
        ("left_mass", "i8"),
        ("direction", "i8"),  # 1 if the right side's values must stay above the left's; or -1, or 0
        ("middle", "f8"),  # the value that keeps them apart
    ]
)
Splits = Annotated[Array, from_dtype(SPLIT)[::1]]


class SparseBins(Bundle):
    """The bins of each row's cells that are not zero. With dense rows, all this is empty."""

    row_starts: Int64s
    features: Int32s  # in order within a row
    bins: Bytes
    zero_bins: Bytes  # for each feature


class Sample(Bundle):
    """The rows that give the growing tree its shape. Each shard's lie from that shard's start. If
    their bins are copied, a row's number here is that of its copy."""

    bins: Bytes2D  # room for that copy
    rounded: Int64s  # rows x (gradient, mass), each over the row's chance to be drawn
    rows: UInt32s  # in node order
    ranges: Int64s2D  # shards x (nodes x 2): where each node starts and ends in `rows`
    picked: UInt32s  # the rows of the node to fill
    picked_rounded: Int64s
    n_picked: Int64s
    block_noise: Floats  # for each block of rows: the variance that the draw adds to its gradient
    histograms: Int64s2D  # parts x all the features' sums


class Routes(Bundle):
    """The grown tree, as rows of bins follow it. Its leaves are numbered as they came to be."""

    nodes: Annotated[Array, from_dtype(ROUTE)[::1]]
    goes_left: Bytes2D  # nodes x BINS
    turns: Bytes2D  # likewise: the bins that go another way than the next
    is_tested: Bytes  # for each block of features, whether a node tests any


class Shards(Bundle):
    """The rows, in runs that one thread at a time works on. Any after the first `n_training` hold
    validation rows, which get scores, but are in no sum.

    A row is *in the bag* unless a subsample leaves it out of the round.
    """

    bounds: Int64s  # where each shard starts, then the number of rows
    n_training: int
    shifts: UInt32s  # what to add to each row's number, for its number among all machines' rows
    bins: Bytes2D  # blocks of features x (rows x FEATURE_BLOCK); no rows if they are sparse
    sparse: SparseBins
    starts: Int64s  # of each feature in a part's histograms: STRIDE apart, if rows are dense
    derivatives: Derivatives  # which shares the targets, scores, gradients and hessians below
    count_bits: int
    targets: Floats
    weights: Floats
    equal_weights: bool
    weight_scale: float  # which makes their sums whole numbers
    rarities: Bytes  # each row's least chance to be drawn, times MOST_RARITY
    scores: Floats2D  # outputs x rows
    gradients: Floats2D  # outputs x training rows
    hessians: Floats2D
    sample: Sample
    row_leaves: UInt16s  # twice each row's leaf in the latest tree, plus 1 if it is not in the bag
    # Room to work:
    tiles: Bytes2D  # shards x (features x ROW_BLOCK): the bins of a block of rows, by column
    block_leaves: Annotated[Array, uint16[:, ::1]]  # shards x ROW_BLOCK
    margins: Floats2D  # shards x ROW_BLOCK
    amounts: Int64s2D  # shards x (ROW_BLOCK x N_AMOUNTS)
    leaf_sums: Int64s2D  # training shards x several copies of `leaf_totals`
    residuals: Floats2D  # the training rows' residuals, and their weights
    # From the tree:
    request: Annotated[Array, from_dtype(REQUEST)[::1]]  # one
    active: Bytes  # for each feature, whether this tree may use it
    routes: Routes
    steps: Floats  # for each leaf, what to add to its rows' scores
    # To the tree:
    block_sums: Floats2D  # blocks of rows x (outputs x N_SUMS)
    totals: Floats  # the same for all the blocks
    leaf_totals: Int64s  # leaves x (rows in the bag, the others) x N_AMOUNTS


class Quantiles(Bundle):
    """Room to find a quantile of the residuals in each of some groups of leaves."""

    groups: Int64s  # for each leaf, its group or -1
    cursors: Int64s2D  # training shards x groups: where the next residual goes
    starts: Int64s  # of each group's residuals, and their end
    found: Floats  # for each group


class Rules(Bundle):
    """What holds for all the trees of a fit."""

    n_rows: int  # on all machines
    n_features: int  # that a tree draws
    least_rate: float  # of a sample, or infinity if its size is not to follow the signal
    most_rate: float
    strictness: float  # of the pruning, while nothing is explained
    learning_rate: float
    step_limit: Floats  # as the loss's
    steps_by_residuals: bool  # likewise
    target_unit: float


class Tree(Bundle):
    """The tree that is growing."""

    most_grown: int  # leaves
    max_leaves: int  # that are kept
    max_depth: int
    n_cuts: int  # that a node draws for each feature; 0 evaluates them all
    min_leaf: int
    cycles: Cycles
    blank_codes: Int64s  # the category that each column's missing values are, or -1
    spans: Floats2D  # for a date's feature: the seconds that each of the two newest nodes spans
    directions: Int64s  # for each feature, as in SPLIT; empty if no column is monotone
    bounds: Floats2D  # nodes x 2: on the value, which is minus the gradient over the hessian
    feature_groups: Int64s2D  # a bit for each group of columns that holds the feature; or no words
    node_groups: Int64s2D  # and for each that holds all the features above a node
    relatedness: Floats  # for each feature, by what factor related rows raise its gain by chance
    doubts: Floats  # and the share of the differences between its categories that is noise
    size: Int64s  # one: the number of nodes
    kept: Int64s  # after pruning, the number that each node had before
    owners: Int64s  # and which of the leaves that are left, in order, has each grown leaf's rows
    leaves: Floats2D  # for those: rows of their gradients, hessians, rows in the bag and steps
    outcomes: Annotated[Array, from_dtype(OUTCOME)[::1]]  # for each node that is left
    pruning: Floats2D  # scratch, for each node
    nodes: Nodes
    splits: Splits
    depths: Int64s
    slots: Int64s  # where in `histograms` each leaf's are
    starts: Int64s  # of each feature there
    histograms: Int64s2D
    block_splits: Splits  # blocks of features x the two newest nodes
    orderings: Int64s2D  # blocks of features x BINS, scratch
    keys: Floats2D  # likewise, and a vector more: what orders categories, or the cuts' scores
    running_sums: Int64s2D  # likewise, of gradients and masses
    subsets: UInt32s
    subsets_end: Int64s  # one


class BoostingFit(Bundle):
    """All that the threads share."""

    shards: Shards
    binning: Binning
    rules: Rules
    outputs: Annotated[Array, from_dtype(OUTPUT)[::1]]
    tree: Tree
    quantiles: Quantiles
    signals: Int64s  # see scheduler.py


@inline
def count_of(mass: int, count_bits: int) -> int:
    """The number of rows in a mass."""
    return mass & low_bits(count_bits)


@inline
def hessian_of(mass: int, count_bits: int) -> int:
    """The hessian in a mass."""
    return mass >> count_bits


@inline
def newest_nodes(fit: BoostingFit) -> tuple[int, int]:
    """The first of the nodes that have just been made, and their number: the root, or two."""
    if fit.shards.request[0]["to_fill"] == ROOT:
        return ROOT, 1
    return fit.tree.size[0] - 2, 2


@inline
def is_sparse(shards: Shards) -> bool:
    """Whether the rows' bins are in `shards.sparse`."""
    return len(shards.sparse.row_starts) > 0


@inline
def make_leaf(node: Any) -> None:
    """Clear a node's test."""
    node["threshold"] = 0.0
    node["left"] = node["first"] = node["second"] = node["kind"] = node["missing_left"] = 0


@inline
def count_leaves(shards: Shards) -> int:
    """Of the grown tree."""
    return shards.request[0]["n_nodes"] // 2 + 1


@inline
def first_weight(shards: Shards, start: int) -> int:
    """Where to read a block's weights. Equal ones all come from the first, which is at hand."""
    return 0 if shards.equal_weights else start


@inline
def draw_of(shards: Shards, row: int, seed: int) -> float:
    """A row's random number from 0 to under 1, which is the same on any machine."""
    return random_share(row + shards.shifts[unsigned(row)], seed)


@inline
def whole_mass(hessian: float, count_bits: int) -> int:
    """That of one row, whose hessian is scaled."""
    return max(int(hessian + 0.5), 1) << count_bits | 1
