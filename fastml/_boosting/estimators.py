"""The two boosted models."""

from collections.abc import Callable, Sequence
from typing import Any

from fastml._boosting.base import BoostedClassifier, BoostedRegressor
from fastml._boosting.fit import BaseBoosting
from fastml._model.candidates import Groups, Windows


class BoostingClassifier(BoostedClassifier, BaseBoosting):
    """Histogram gradient boosting for two or more classes, with the trees' richer tests.

    Parameters
    ----------
    n_estimators : int
        Rounds. With more than two classes, each round grows a tree for each class.
    loss : "log_loss" or function
        `loss(y, raw)` returns each row's gradient and hessian. `y` holds the classes' numbers.
    offset, exposure : column, optional
        That column of X, or its logarithm, is added to the raw score, in fit and in predict. No
        node tests the exposure.
    learning_rate, max_depth, min_samples_leaf, class_weight, random_state, warm_start
        As in scikit-learn's `HistGradientBoostingClassifier`.
    monotonic_cst, interaction_cst
        Likewise, by name or position. A pair or sum is offered only if it cannot break them.
    scoring : "loss" or scikit-learn scorer
        What early stopping watches.
    max_leaf_nodes : int, optional
        Up to 4,096, which is what None means.
    l2 : float or "auto"
        The penalty on each leaf's squared step. "auto" is the mean weight of a row, times
        sqrt(2 / classes) for a classifier.
    max_bins : int
        Up to 255. A column with more categories is also target-encoded.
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
    classes_, feature_importances_, test_importances_, found_tests_, n_iter_,
    validation_loss_, validation_score_
    """

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        loss: str | Callable[..., Any] = "log_loss",
        offset: int | str | None = None,
        exposure: int | str | None = None,
        monotonic_cst: Any = None,
        interaction_cst: Any = None,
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
        scoring: Any = "loss",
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

    It takes the parameters of `BoostingClassifier` but for `class_weight`. And:

    Parameters
    ----------
    loss : str or function
        "squared_error", "absolute_error", "huber" or "quantile"; or, with a log link, "poisson",
        "gamma" or "tweedie".
    quantile : float or list of floats
        Between 0 and 1. A list gives a column for each, and they never cross.
    power : float
        For "tweedie": above 1, and up to 2.
    delta : float, optional
        For "huber": the residual at which the loss bends. By default it follows the residuals.
    """

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        loss: str | Callable[..., Any] = "squared_error",
        quantile: float | Sequence[float] | None = None,
        power: float = 1.5,
        delta: float | None = None,
        offset: int | str | None = None,
        exposure: int | str | None = None,
        monotonic_cst: Any = None,
        interaction_cst: Any = None,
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
        scoring: Any = "loss",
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
