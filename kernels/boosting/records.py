"""The arrays that the boosting kernels share.

Gradients are summed as whole numbers, so a sum is the same in any order, on any number of threads
or machines, and a subtraction is exact. A *pair* is two int64s: the gradient, and the hessian
shifted up by `count_bits` with the count of rows below it.
"""

from typing import Annotated

import numpy as np
from numba import from_dtype

from ..bundle import Array, Bundle, Bytes, Bytes2D, Floats, Floats2D, Int64s, Int64s2D, UInt32s
from ..records import CANDIDATE, NODE

SQUARED, QUANTILE, LOGISTIC, SOFTMAX = range(4)

BAND = 8  # features whose bins lie side by side in a row; their histograms fit the level-1 cache
BLOCK = 256  # rows that are summed as floats; a shard holds whole blocks
BINS = 256  # of a feature. The one after its last value's is for gaps.
STRIDE = 2 * (BINS + 4)  # int64s to a histogram; the extra keeps equal bins in other cache sets

# What the tree asks of the rows. They plant a root for `output`, or part `node` by `feature` into
# `left` and the next; then they fill the histograms of `filled`, unless that is -1.
ORDER = np.dtype(
    [
        *((name, "i8") for name in ("output", "seed", "node", "feature", "left", "filled")),
        ("gradient_scale", "f8"),
        ("hessian_scale", "f8"),
        ("typical_residual", "f8"),
    ]
)

# A node's pair, and its best split, which sends the first `n_bins` in the feature's order left.
CUT = np.dtype(
    [
        ("gain", "f8"),
        *((name, "i8") for name in ("gradient", "rest", "left_gradient", "left_rest")),
        *((name, "i8") for name in ("feature", "n_bins", "missing_left")),
    ]
)
BUD = np.dtype([("depth", "i8"), ("slot", "i8")])


class Binning(Bundle):
    """Each column, pair and window is a feature. Bin b holds its values up to `edges[feature, b]`,
    or the category with that code."""

    candidates: Annotated[Array, from_dtype(CANDIDATE)[::1]]
    edges: Floats2D  # features x BINS, padded with infinity
    n_bins: Int64s  # not counting the one for gaps


class Shards(Bundle):
    """The training rows, in runs that one thread at a time works on."""

    bounds: Int64s  # where each shard starts, then the number of rows
    identities: UInt32s  # each row's number among the rows of all machines
    bins: Bytes2D  # bands x (rows x BAND)
    loss: int
    quantile: float
    subsample: float
    count_bits: int
    targets: Floats
    weights: Floats
    scores: Floats2D  # rows x outputs
    slopes: Floats2D  # outputs x (rows x 2): the gradient and the hessian
    pairs: Int64s  # rows x 2; zeros for a row that the tree's sample leaves out
    rows: UInt32s  # each shard's, in node order
    ranges: Int64s2D  # shards x (nodes x 2): where each node starts and ends in `rows`
    picked: UInt32s  # the rows of the node to fill, from each shard's start
    picked_pairs: Int64s
    n_picked: Int64s
    # From the tree:
    orders: Annotated[Array, from_dtype(ORDER)[::1]]  # one
    goes_left: Bytes  # for each bin
    active: Bytes  # for each feature, whether this tree may use it
    steps: Floats  # for each node, what to add to its rows' scores
    # To the tree:
    sums: Floats2D  # blocks x (outputs x 2): of the gradients' sizes, and of the hessians
    histograms: Int64s2D  # shards x (features x STRIDE)


class Sapling(Bundle):
    """The tree that is growing."""

    max_leaves: int
    max_depth: int
    min_leaf: int
    min_hessian: float
    l2: float
    size: Int64s  # one: the number of nodes
    nodes: Annotated[Array, from_dtype(NODE)[::1]]
    cuts: Annotated[Array, from_dtype(CUT)[::1]]
    buds: Annotated[Array, from_dtype(BUD)[::1]]
    slots: Int64s2D  # the histograms of the leaves
    band_cuts: Annotated[Array, from_dtype(CUT)[::1]]  # bands x the two newest nodes
    orderings: Int64s2D  # bands x BINS, scratch
    keys: Floats2D  # likewise
    subset_bytes: int
    subsets: Bytes  # `subset_bytes` for each split
