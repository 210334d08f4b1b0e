"""The arrays that the boosting kernels share.

Gradients and hessians are summed as whole numbers, so a sum is the same in any order, on any number
of threads or machines, and a subtraction is exact. A row, a bin or a node has two int64s: its
`gradient`, and its `mass`, which is the hessian shifted up by `count_bits` with the count of rows
below it. There are at least `FEWEST_COUNT_BITS`, so that a float holds any hessian exactly.
"""

from typing import Annotated, Any

import numpy as np
from numba import from_dtype

from ..binning.records import BINS, Binning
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
    UInt32s,
)
from ..runtime.jit import inline
from ..runtime.scalars import low_bits
from ..splits.records import Cycles, Nodes

STRIDE = 2 * (BINS + 4)  # int64s to a histogram; the extra keeps equal bins in other cache sets

FEWEST_COUNT_BITS = 11

N_SUMS = 3  # of an output: of the gradients' sizes, of the hessians, and of the squared gradients

ROOT = 0
NO_NODE = -1

# What the tree asks of the rows next.
REQUEST = np.dtype(
    [
        ("quantile", "f8"),  # of the residuals, that is wanted for each leaf
        ("output", "i8"),  # that a new tree is for
        ("seed", "i8"),  # of its sample of the rows, and of any cuts that it draws
        ("gradient_scale", "f8"),  # which make its sums whole numbers
        ("hessian_scale", "f8"),
        ("chance_per_gradient", "f8"),  # in those units, if rows are drawn by their size; or 0
        ("chance_per_hessian", "f8"),
        ("l2", "f8"),
        ("min_hessian", "f8"),  # of a leaf
        ("dispersion", "f8"),  # what a random cut gains, in the units of those whole numbers
        ("chance_gain", "f8"),  # and the best of a node's cuts, in dispersions
        ("strictness", "f8"),  # the share of that which a split must gain, to be kept
        ("node", "i8"),  # to part,
        ("feature", "i8"),  # by this feature's bins,
        ("left", "i8"),  # into this node and the next
        ("to_fill", "i8"),  # the node whose histograms are wanted then, or NO_NODE
    ]
)

# A node's sums, and its best split.
SPLIT = np.dtype(
    [
        ("gradient", "i8"),
        ("mass", "i8"),
        ("gain", "f8"),
        ("feature", "i8"),
        ("n_left", "i8"),  # how many of the bins that hold rows go left, in the feature's order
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


class Shards(Bundle):
    """The rows, in runs that one thread at a time works on. Any after the first `n_training` hold
    validation rows, which follow the splits and get scores, but are in no sum."""

    bounds: Int64s  # where each shard starts, then the number of rows
    n_training: int
    identities: UInt32s  # each row's number among the rows of all machines
    bins: Bytes2D  # blocks of features x (rows x FEATURE_BLOCK); no rows if they are sparse
    sparse: SparseBins
    starts: Int64s  # of each feature in a node's histograms: STRIDE apart, unless rows are sparse
    loss: int
    loss_parameters: Floats
    subsample: float
    count_bits: int
    targets: Floats
    weights: Floats
    whole_weights: Int64s  # the weights as whole numbers; empty if they are all equal
    scores: Floats2D  # outputs x rows
    gradients: Floats2D  # outputs x training rows
    hessians: Floats2D
    rounded: Int64s  # rows x (gradient, mass); no mass for a row that the tree's sample leaves out
    rows: UInt32s  # each shard's, in node order
    ranges: Int64s2D  # shards x (nodes x 2): where each node starts and ends in `rows`
    picked: UInt32s  # the rows of the node to fill, from each shard's start
    picked_rounded: Int64s
    n_picked: Int64s
    residuals: Floats2D  # room for the training rows' residuals, and for their weights
    # From the tree:
    request: Annotated[Array, from_dtype(REQUEST)[::1]]  # one
    typical_residuals: Floats  # for each output, if the loss follows them
    goes_left: Bytes  # for each bin
    active: Bytes  # for each feature, whether this tree may use it
    leaves: Bytes  # for each node, whether it is a leaf of the finished tree
    steps: Floats  # and what to add to its rows' scores
    # To the tree:
    block_sums: Floats2D  # blocks of rows x (outputs x N_SUMS)
    histograms: Int64s2D  # training shards x all the features' sums
    leaf_sums: Int64s2D  # training shards x (nodes x 2): the number of rows, and their whole weight
    squares: Floats2D  # training shards x nodes: the sum of a leaf's squared gradients


class Tree(Bundle):
    """The tree that is growing."""

    max_leaves: int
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
    pruning: Floats2D  # scratch, for each node
    nodes: Nodes
    splits: Splits
    depths: Int64s
    slots: Int64s  # where in `histograms` each leaf's are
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
    tree: Tree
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
