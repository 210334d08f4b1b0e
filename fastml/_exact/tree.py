"""The two decision trees."""

from typing import Any

from fastml._base.intervals import IntervalRegressor
from fastml._base.settings import ClassSettings, settings
from fastml._base.tasks import Classifier
from fastml._core.docstrings import documented
from fastml._core.snapshot import on_fitted
from fastml._exact.settings import RegressionCriterion
from fastml._exact.tree_base import BaseTree


@documented
@settings
class TreeClassifier(ClassSettings, Classifier, BaseTree):
    """An exact decision tree that predicts classes.

    It finds the best split at every node, as scikit-learn's `DecisionTreeClassifier` does, and
    takes most of its parameters. A node may also compare two columns, or average several.

    Parameters
    ----------
    criterion : {"gini", "entropy", "log_loss", "misclassification"}
        The impurity that a split minimises. "log_loss" is another name for "entropy". A lookahead
        tree takes "gini", which gives the better probabilities, or "misclassification", which only
        it can minimise.

    Examples
    --------
    >>> import fastml
    >>> sides = [[1, 2], [2, 1], [3, 4], [4, 3]]
    >>> tree = fastml.TreeClassifier(groups=[[0, 1]]).fit(sides, ["tall", "wide", "tall", "wide"])
    >>> print(tree.rules())
    if x[0] <= x[1]:
      predict tall  (2 rows)  tall: 100%
    else:
      predict wide  (2 rows)  wide: 100%
    """

    @on_fitted
    def predict_proba(self, X: Any, depth: int | None = None) -> Any:
        """Predict each class's probability, as its share of the weight in the row's leaf.

        Returns
        -------
        array of shape (n_rows, n_classes)
            The columns are in the order of `classes_`. Several targets give a list of such arrays.
        """
        indices = self.apply(X, depth)
        return self._model.link.probabilities(self._trees.predictions[indices])


@documented
@settings
class TreeRegressor(IntervalRegressor, RegressionCriterion, BaseTree):
    """An exact decision tree that predicts numbers.

    It finds the best split at every node, as scikit-learn's `DecisionTreeRegressor` does, and takes
    most of its parameters. A node may also compare two columns, or average several.

    Examples
    --------
    >>> import fastml
    >>> tree = fastml.TreeRegressor(max_depth=1).fit([[1], [2], [3], [4]], [10, 10, 20, 30])
    >>> tree.predict([[1], [4]])
    array([10., 25.])
    >>> tree.add_depth().predict([[1], [4]])
    array([10., 30.])
    """
