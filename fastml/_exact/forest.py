"""The two random forests."""

from fastml._base.intervals import IntervalRegressor
from fastml._base.settings import ClassSettings, settings
from fastml._base.tasks import Classifier
from fastml._core.docstrings import documented
from fastml._exact.forest_base import BaseForest
from fastml._exact.settings import Amount, RegressionCriterion
from fastml._exact.tree import TreeClassifier, TreeRegressor


@documented
@settings
class ForestClassifier(ClassSettings, Classifier, BaseForest):
    """A random forest of exact trees that predicts classes.

    It takes most of the parameters of scikit-learn's `RandomForestClassifier`. A node may also
    compare two columns, or average several.

    Attributes
    ----------
    oob_decision_function_ : array of shape (n_rows, n_classes)
        With `oob_score`, each training row's probabilities from the trees that did not draw it.

    Examples
    --------
    >>> import fastml
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> forest = fastml.ForestClassifier(random_state=0).fit(X[::2], y[::2])
    >>> forest.score(X[1::2], y[1::2]) > 0.9
    True
    """

    max_features: Amount = "sqrt"

    _tree_class = TreeClassifier


@documented
@settings
class ForestRegressor(IntervalRegressor, RegressionCriterion, BaseForest):
    """A random forest of exact trees that predicts numbers.

    It takes most of the parameters of scikit-learn's `RandomForestRegressor`. A node may also
    compare two columns, or average several.

    Attributes
    ----------
    oob_prediction_ : array of shape (n_rows,)
        With `oob_score`, each training row's prediction from the trees that did not draw it.

    Examples
    --------
    >>> import fastml
    >>> from sklearn.datasets import make_friedman1
    >>> X, y = make_friedman1(1000, random_state=0)
    >>> forest = fastml.ForestRegressor(oob_score=True, random_state=0).fit(X, y)
    >>> forest.oob_score_ > 0.8
    True
    """

    max_features: Amount = 1.0

    _tree_class = TreeRegressor
