"""The two random forests."""

from collections.abc import Callable
from typing import Any, ClassVar

from fastml._base.estimator import Classifier, Regressor
from fastml._core.snapshot import on_snapshot
from fastml._core.types import Array
from fastml._exact.forest_base import Amount, BaseForest
from fastml._exact.limits import CLASS_CRITERIA, NUMBER_CRITERIA
from fastml._exact.tree import TreeClassifier, TreeRegressor
from fastml._model.candidates import Groups, Windows


class ForestClassifier(Classifier, BaseForest):
    """A random forest of exact classification trees.

    Parameters
    ----------
    n_estimators, max_features, bootstrap, max_samples, oob_score, warm_start, class_weight
        As in scikit-learn's `RandomForestClassifier`. `max_features` counts single columns.
    max_pairs, max_windows : int, float, "sqrt", "log2" or None
        How many pairs and windows each node draws; None for all.
    max_bins : int, optional
        Up to 255. Cut each column only between that many bins, which is faster. None is exact.
    splitter : {"best", "random"}
        "random" with `bootstrap=False` gives extra trees.
    verbose : bool
        Show a progress bar.
    others
        As for `TreeClassifier`. A `random_state` gives the same forest for every `n_jobs`.

    Attributes
    ----------
    classes_, estimators_, feature_importances_, test_importances_, oob_score_,
    oob_decision_function_
    """

    _criteria: ClassVar = CLASS_CRITERIA
    _tree_class = TreeClassifier
    class_weight: dict[Any, float] | str | None

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "gini",
        splitter: str = "best",
        max_depth: int | None = None,
        max_leaf_nodes: int | None = None,
        min_samples_split: int | float = 2,
        min_samples_leaf: int | float = 1,
        min_weight_fraction_leaf: float = 0.0,
        min_impurity_decrease: float = 0.0,
        ccp_alpha: float = 0.0,
        max_features: Amount = "sqrt",
        max_pairs: Amount = "sqrt",
        max_windows: Amount = "sqrt",
        max_bins: int | None = None,
        bootstrap: bool = True,
        max_samples: int | float | None = None,
        oob_score: bool | Callable[..., float] = False,
        warm_start: bool = False,
        class_weight: dict[Any, float] | str | None = None,
        groups: Groups = None,
        pair_split: str = "compare",
        windows: Windows = None,
        oblique: bool | int = False,
        categorical_features: Any = None,
        date_format: str | dict[Any, str] | None = None,
        random_state: Any = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self._keep_parameters(locals())

    @on_snapshot
    def predict_proba(self, X: Any) -> Array:
        """Each class's share in each row's leaves, averaged over the trees."""
        return self._means(X)


class ForestRegressor(Regressor, BaseForest):
    """A random forest of exact regression trees.

    It takes the parameters of `ForestClassifier` but for `class_weight`. As in scikit-learn, each
    node evaluates all the columns by default, and the out-of-bag predictions are `oob_prediction_`.
    """

    _criteria: ClassVar = NUMBER_CRITERIA
    _tree_class = TreeRegressor

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "squared_error",
        splitter: str = "best",
        max_depth: int | None = None,
        max_leaf_nodes: int | None = None,
        min_samples_split: int | float = 2,
        min_samples_leaf: int | float = 1,
        min_weight_fraction_leaf: float = 0.0,
        min_impurity_decrease: float = 0.0,
        ccp_alpha: float = 0.0,
        max_features: Amount = 1.0,
        max_pairs: Amount = "sqrt",
        max_windows: Amount = "sqrt",
        max_bins: int | None = None,
        bootstrap: bool = True,
        max_samples: int | float | None = None,
        oob_score: bool | Callable[..., float] = False,
        warm_start: bool = False,
        groups: Groups = None,
        pair_split: str = "compare",
        windows: Windows = None,
        oblique: bool | int = False,
        categorical_features: Any = None,
        date_format: str | dict[Any, str] | None = None,
        random_state: Any = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self._keep_parameters(locals())
