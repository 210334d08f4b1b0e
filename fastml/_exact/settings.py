"""The parameters of exact trees and forests."""

from collections.abc import Callable
from typing import Any

from fastml._base.settings import settings

Amount = int | float | str | None


@settings
class ExactSettings:
    """How an exact tree grows.

    Parameters
    ----------
    criterion : {"gini", "entropy", "log_loss"}
        The impurity that a split minimises. "log_loss" is another name for "entropy".
    splitter : {"best", "random"}
        "best" finds each candidate's best threshold, and "random" draws one. A forest with "random"
        and `bootstrap=False` is extra trees.
    max_depth : int
        The most tests on a path from the root. None sets no limit, and 0 gives a single leaf.
    max_leaf_nodes : int
        The most leaves. The splits that gain most are made first. None sets no limit.
    min_samples_split : int or float
        The fewest rows in a node that is split, or that share of all the rows.
    min_samples_leaf : int or float
        The fewest rows in a leaf, or that share of all the rows.
    min_weight_fraction_leaf : float
        The least share of all the weight that a leaf may have.
    min_impurity_decrease : float
        The least that a split must lower the impurity, weighted by its node's share of the weight.
    ccp_alpha : float
        The price of a leaf in minimal cost-complexity pruning. 0 prunes nothing.
    max_features : int, float, "sqrt" or "log2"
        How many single columns each node draws at random: a number, a share, or a function of their
        number. None evaluates them all. Pairs and windows are not among them.
    oblique : bool or int
        Whether each node also learns weighted sums of columns from its own rows. A number is the
        most columns in a sum. True means 1,024 in a tree and 32 in a forest.
    monotonic_cst : dict by column, or list
        1 for a column with which the prediction may only rise, -1 if it may only fall, and 0 for no
        constraint. With two classes, it is the second one's probability that is constrained.
    """

    criterion: str = "gini"
    splitter: str = "best"
    max_depth: int | None = None
    max_leaf_nodes: int | None = None
    min_samples_split: int | float = 2
    min_samples_leaf: int | float = 1
    min_weight_fraction_leaf: float = 0.0
    min_impurity_decrease: float = 0.0
    ccp_alpha: float = 0.0
    max_features: Amount = None
    oblique: bool | int = False
    monotonic_cst: Any = None


@settings
class LookaheadSettings(ExactSettings):
    """How a single tree may be chosen as a whole.

    Parameters
    ----------
    splitter : {"best", "random", "lookahead"}
        "best" takes each node's best split, and "random" draws each candidate's threshold.
        "lookahead" searches for the best tree as a whole, and needs a `max_depth` of up to 6.
    leaf_price : float
        For `splitter="lookahead"`, what each leaf must gain, in multiples of the variance of one
        row's noise. The default keeps out the leaves that chance would make, and 0 fits the
        training rows best.
    """

    leaf_price: float = 13


@settings
class RegressionCriterion:
    """The criterion of a regressor.

    Parameters
    ----------
    criterion : {"squared_error", "friedman_mse", "absolute_error", "poisson"}
        The impurity that a split minimises. The first two both mean the squared error. With
        "absolute_error" a leaf predicts its median. "poisson" is for counts, and gives no leaf
        a 0.
    """

    criterion: str = "squared_error"


@settings
class ForestSettings:
    """What each of a forest's trees sees.

    Parameters
    ----------
    max_pairs : int, float, "sqrt" or "log2"
        How many of the pairs from `groups` each node draws. None evaluates them all.
    max_windows : int, float, "sqrt" or "log2"
        How many of the `windows` each node draws. None evaluates them all.
    max_bins : int
        Cut each column only between this many bins, up to 255, which is faster. None is exact.
    bootstrap : bool
        Whether each tree grows on rows that are drawn with replacement, or on all the rows.
    max_samples : int or float
        How many rows each tree draws; or that share of the rows, or of their total weight if it is
        more. None draws as many as there are.
    oob_score : bool or function
        Whether to score each row by the trees that did not draw it. A function `score(y,
        predictions)` replaces accuracy or R².
    shrink : bool
        Whether to guard against noise. A column of many categories then counts only as far as its
        evidence goes, and the predictions move towards the training mean as far as the out-of-bag
        rows show that they overshoot. False gives the plain mean of plain trees.
    """

    max_pairs: Amount = "sqrt"
    max_windows: Amount = "sqrt"
    max_bins: int | None = None
    bootstrap: bool = True
    max_samples: int | float | None = None
    oob_score: bool | Callable[..., float] = False
    shrink: bool = True
