"""The two boosted models."""

from typing import Any

from fastml._trees.candidates import Groups, Windows
from fastml.boosting._base import BaseBoosting
from fastml.boosting._fitted import BoostedClassifier, BoostedRegressor


class BoostingClassifier(BoostedClassifier, BaseBoosting):
    """Histogram gradient boosting for two or more classes, with the trees' richer tests.

    Parameters
    ----------
    n_estimators : int
        Rounds. With more than two classes, each round grows a tree for each class.
    learning_rate, max_depth, min_samples_leaf, class_weight, random_state, warm_start
        As in scikit-learn's `HistGradientBoostingClassifier`.
    max_leaf_nodes : int, optional
        Up to 4,096, which is what None means.
    l2 : float or "auto"
        The penalty on each leaf's squared step. "auto" is the mean weight of a row, times
        sqrt(2 / classes) for a classifier.
    max_bins : int
        Up to 255. A column with more categories is cut by their mean targets and their counts.
    subsample : float
        The chance that a row takes part in a round.
    max_features : int, float, "sqrt" or "log2", optional
        How many of all the columns, pairs and windows each tree draws.
    early_stopping : bool
        Hold `validation_fraction` of the rows out. Stop when `n_iter_no_change` rounds have not
        cut their loss by the share `tol`, and keep the rounds up to the best.
    max_memory : float
        The gigabytes that pairs and windows (a byte a row each) and histograms may take.
    groups, pair_split, windows, categorical_features, date_format, n_jobs
        As for `TreeClassifier`.
    verbose : bool
        Show a progress bar.

    Attributes
    ----------
    classes_, feature_importances_, test_importances_, n_iter_, validation_loss_
    """

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        loss: str = "log_loss",
        learning_rate: float = 0.1,
        max_leaf_nodes: int | None = 31,
        max_depth: int | None = None,
        min_samples_leaf: int | float = 20,
        l2: float | str = "auto",
        max_bins: int = 255,
        subsample: float = 1.0,
        max_features: int | float | str | None = None,
        class_weight: dict[Any, float] | str | None = None,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        n_iter_no_change: int = 10,
        tol: float = 1e-7,
        warm_start: bool = False,
        groups: Groups = None,
        pair_split: str = "compare",
        windows: Windows = None,
        categorical_features: Any = None,
        date_format: str | dict[Any, str] | None = None,
        max_memory: float = 8.0,
        random_state: Any = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self._keep_parameters(locals())


class BoostingRegressor(BoostedRegressor, BaseBoosting):
    """Histogram gradient boosting for numbers, with the trees' richer tests.

    It takes the parameters of `BoostingClassifier` but for `class_weight`. Its `loss` is
    "squared_error", "absolute_error", or "quantile", which needs `quantile` between 0 and 1.
    """

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        loss: str = "squared_error",
        quantile: float | None = None,
        learning_rate: float = 0.1,
        max_leaf_nodes: int | None = 31,
        max_depth: int | None = None,
        min_samples_leaf: int | float = 20,
        l2: float | str = "auto",
        max_bins: int = 255,
        subsample: float = 1.0,
        max_features: int | float | str | None = None,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        n_iter_no_change: int = 10,
        tol: float = 1e-7,
        warm_start: bool = False,
        groups: Groups = None,
        pair_split: str = "compare",
        windows: Windows = None,
        categorical_features: Any = None,
        date_format: str | dict[Any, str] | None = None,
        max_memory: float = 8.0,
        random_state: Any = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self._keep_parameters(locals())
