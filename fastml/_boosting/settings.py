"""The parameters of the boosting and Auto estimators."""

from typing import Any

from fastml._base.objective import ObjectiveSettings
from fastml._base.settings import settings
from fastml._trees.candidates import Groups


@settings
class ConstraintSettings(ObjectiveSettings):
    """Which columns may act together.

    Parameters
    ----------
    interaction_cst : list of lists of columns, "pairwise" or "no_interactions"
        The tests on a path may read only the columns of one group. The columns that are in no group
        make one more.
    """

    interaction_cst: Any = None


@settings
class BoostingSettings:
    """How the trees grow, and when they stop.

    Parameters
    ----------
    learning_rate : float
        The share of each tree's best step that is taken.
    linear : bool
        Whether a linear model of the numbers and dates comes first, which the trees then correct.
        Predictions then follow a trend beyond the training range, where trees alone are flat.
    max_leaf_nodes : int
        The most leaves in a tree. None means 4,096, which is the limit.
    max_depth : int
        The most tests on a path from the root. None sets no limit.
    min_samples_leaf : int or float
        The fewest rows in a leaf, or that share of all the rows.
    l2 : float or "auto"
        The penalty on each leaf's squared step. "auto" is the mean weight of a row, times sqrt(2 /
        classes) for a classifier.
    max_bins : int
        The most bins for a column, up to 255. A column with more categories is target-encoded.
    subsample : float
        The chance that a row takes part in a round.
    adaptive_sampling : bool
        Whether each tree of a large table finds its splits on a sample, whose size
        follows the signal. Its leaves' values always come from all the rows.
    max_features : int, float, "sqrt" or "log2"
        How many of all the columns, pairs and windows each tree draws. None uses them all.
    early_stopping : bool
        Whether to hold out validation rows, stop once their score no longer improves, and keep the
        rounds up to the best one.
    validation_fraction : float
        The share of the rows that `early_stopping` holds out. If `cv` gives folds, it holds out
        the last of those instead.
    n_iter_no_change : int
        How many rounds in a row may fail to improve the validation score before the fit stops.
    tol : float
        The share by which a round must improve the validation score to count.
    scoring : "loss", str or scorer
        The validation score: the loss itself, or any scikit-learn scorer, such as "roc_auc".
    max_memory : float
        The gigabytes that the histograms, and the pairs and windows at a byte for each row, may
        take. A larger fit is refused.
    """

    learning_rate: float = 0.1
    linear: bool = False
    max_leaf_nodes: int | None = 31
    max_depth: int | None = None
    min_samples_leaf: int | float = 20
    l2: float | str = "auto"
    max_bins: int = 255
    subsample: float = 1.0
    adaptive_sampling: bool = True
    max_features: int | float | str | None = None
    early_stopping: bool = False
    validation_fraction: float = 0.1
    n_iter_no_change: int = 10
    tol: float = 1e-7
    scoring: Any = "loss"
    max_memory: float = 8.0


@settings
class AutoSettings:
    """How Auto makes its choices.

    Parameters
    ----------
    time_limit : float
        About how many seconds the fit may take. With None, the model depends only on
        `random_state`.
    groups : "auto", list of lists of columns, or None
        "auto" finds pairs and weighted sums of columns. Lists offer the pairs within each of them.
        None offers single columns only.
    pair_split : {"difference", "compare", "ratio", "product"}
        Whether each pair's test is ``a - b <= t``, ``a <= b``, ``a / b <= t`` or ``a * b <= t``.
    linear : "auto" or bool
        Whether a linear model comes before the trees, as in boosting. "auto" gives a slope to each
        column whose trend holds on rows that are held out at the ends of its range.
    verbose : bool
        Whether to show a progress bar.
    adaptive_sampling : bool
        Whether each tree of a large table finds its splits on a sample, as in boosting.
    """

    time_limit: float | None = None
    groups: Groups = "auto"
    pair_split: str = "difference"
    linear: bool | str = "auto"
    verbose: bool = False
    adaptive_sampling: bool = True
