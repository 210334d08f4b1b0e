"""The two decision trees."""

from typing import Any, ClassVar

from fastml._base.estimator import Classifier, Regressor
from fastml._core.snapshot import on_snapshot
from fastml._core.types import Array
from fastml._exact.limits import CLASS_CRITERIA, NUMBER_CRITERIA
from fastml._exact.tree_base import BaseTree
from fastml._model.candidates import Groups, Windows


class TreeClassifier(Classifier, BaseTree):
    """An exact classification tree that can also compare, subtract and average columns.

    Parameters
    ----------
    criterion : {"gini", "entropy", "log_loss"}
    max_depth : int, optional
        0 is a valid start for `add_depth`.
    min_samples_split, min_samples_leaf, min_weight_fraction_leaf, min_impurity_decrease
        As in scikit-learn's `DecisionTreeClassifier`.
    splitter, max_leaf_nodes, ccp_alpha, class_weight, random_state
        Likewise.
    max_features : int, float, "sqrt" or "log2", optional
        How many single columns each node draws. Every pair and window is evaluated regardless.
    groups : list of lists of columns, or "auto", optional
        A node may test each pair within a group. Columns are given by index or by name. "auto"
        finds differences, ratios and products that held-out training rows support.
    pair_split : {"compare", "difference", "ratio", "product"}
        Whether a pair's test is ``a <= b``, ``a - b <= t``, ``a / b <= t`` or ``a * b <= t``.
    windows : list of lists or dicts of columns, optional
        A node may test each list's mean, and each dict's sum of its columns times their weights.
    oblique : bool or int
        Each node also evaluates a few sums that it learns, of up to this many columns. True is
        1,024, and 32 in a forest.
    categorical_features : list of columns, optional
        Columns of numbers to treat as categories. Text and categorical columns always are.
    date_format : str or dict of them by column, optional
        How dates in text are spelt, such as "%d/%m/%Y", where the cells do not show it.
    n_jobs : int, optional
        Threads; all that the process may use by default. The tree does not depend on it.

    Attributes
    ----------
    classes_, n_classes_, n_features_in_, feature_names_in_, feature_importances_,
    test_importances_, found_tests_

    Examples
    --------
    >>> tree = TreeClassifier(groups=[[0, 1]]).fit([[1, 2], [2, 1], [3, 4], [4, 3]], list("twtw"))
    >>> print(tree.rules())
    if x[0] <= x[1]:
      predict t  (2 rows)  t: 100%
    else:
      predict w  (2 rows)  w: 100%
    """

    _criteria: ClassVar = CLASS_CRITERIA
    class_weight: dict[Any, float] | str | None

    def __init__(
        self,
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
        max_features: int | float | str | None = None,
        class_weight: dict[Any, float] | str | None = None,
        groups: Groups = None,
        pair_split: str = "compare",
        windows: Windows = None,
        oblique: bool | int = False,
        categorical_features: Any = None,
        date_format: str | dict[Any, str] | None = None,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def _predictions(self, indices: Array) -> Array:
        return self.classes_[self._trees.majorities[indices]]

    @on_snapshot
    def predict_proba(self, X: Any, depth: int | None = None) -> Array:
        """Each class's share of the training weight in each row's leaf."""
        indices = self.apply(X, depth)
        return self._trees.predictions[indices]


class TreeRegressor(Regressor, BaseTree):
    """An exact regression tree that can also compare, subtract and average columns.

    It takes the parameters of `TreeClassifier` but for `class_weight`, and its one `criterion` is
    "squared_error", which "friedman_mse" stands for too.
    """

    _criteria: ClassVar = NUMBER_CRITERIA

    def __init__(
        self,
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
        max_features: int | float | str | None = None,
        groups: Groups = None,
        pair_split: str = "compare",
        windows: Windows = None,
        oblique: bool | int = False,
        categorical_features: Any = None,
        date_format: str | dict[Any, str] | None = None,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def _predictions(self, indices: Array) -> Array:
        return self._trees.predictions[indices, 0]
