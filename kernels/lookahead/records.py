"""The arrays that the lookahead kernels share.

A set of rows has *sums*: their number, their weight, and the weighted sums of their prices and of
each target or class. Its *score* as a leaf is how far it lowers the cost, less its rows' mean
price. For the squared error and Gini impurity, the first is the sum of the squares of the last
sums, over the weight. For a count of errors, it is the largest of those sums.

A *cut* is a set of bins that go left. Each is an earlier cut, its parent, with one more bin. Cut 0
is the empty one, and a feature's last cut holds all its bins.
"""

from ..runtime.bundle import Bundle, Bytes2D, Flags, Floats, Floats2D, Int32s2D, Int64s

COUNT, WEIGHT, PRICE, FIRST_TARGET = range(4)  # among the sums
HEAD = 4  # sums that every row adds to, as one vector
LANES = 8  # cuts that are rated at once
MOST_CUTS = 528  # of a feature
FEW_CATEGORIES = 6  # up to which every subset is a cut


class Sample(Bundle):
    """The rows that the search reads."""

    bins: Bytes2D  # features x rows
    missing_bins: Int64s  # each feature's last
    has_subsets: Flags
    relatedness: Floats  # for each feature, how many rows count as one
    heads: Floats2D  # rows x HEAD
    indices: Int32s2D  # rows x the further sums that each adds to
    amounts: Floats2D  # and what it adds there
    n_sums: int  # a multiple of HEAD
    min_rows: int  # of a leaf
    min_weight: float
    of_squares: float  # how much each of the two costs counts
    of_errors: float
    category_price: float  # for each category beyond two, as a share of a leaf's price


class Node(Bundle):
    """Some features of one node's rows, in coarse bins."""

    features: Int64s
    bins: Bytes2D  # features x the node's rows
    coarse_bins: Bytes2D  # that of each of the sample's bins
    n_bins: Int64s
    parents: Int32s2D  # features x MOST_CUTS
    members: Int32s2D  # the bin that each cut adds to its parent
    n_cuts: Int64s
    prices: Floats
    best_lefts: Bytes2D  # which of the sample's bins go left in each feature's best single split
    heads: Floats2D  # as in the sample, for the node's rows
    indices: Int32s2D
    amounts: Floats2D


class Room(Bundle):
    """Room for one feature in the sample's bins."""

    histogram: Floats2D  # bins x sums
    running: Floats2D  # cuts x sums
    order: Int64s  # of the bins that have rows
    keys: Floats
    direction: Floats2D  # two rows of a number for each sum
    lists: Int32s2D  # the cuts' parents, and their members
