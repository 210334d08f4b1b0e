"""What classifiers share, and what regressors do."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils import Tags

from fastml._base.predictor import Predictor
from fastml._core.snapshot import on_fitted
from fastml._core.types import Array
from fastml._data.target import Target
from fastml._data.target_columns import read_weights


class _Scored:
    predict: Callable[..., Array]
    _target: Target

    def _scorer(self, y: Any, weights: Array) -> Callable[[Array], float]:
        return self._target.scorer(y, weights)

    @on_fitted
    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Score the model on some rows.

        Returns
        -------
        float
            A classifier's accuracy, or a regressor's R². With several targets, a row is right if
            all its classes are, and R² is the mean of the columns'. A linear model with a log link
            gives the share of the deviance that it explains, as scikit-learn's do.
        """
        predictions = self.predict(X)
        return self._scorer(y, read_weights(sample_weight, len(predictions)))(predictions)


class Classifier(_Scored, ClassifierMixin, Predictor):
    """An estimator that predicts classes.

    Attributes
    ----------
    classes_ : array
        The class labels, sorted. With several targets, a list of them for each.
    n_classes_ : int
        Their number.
    """

    @on_fitted
    def predict_proba(self, X: Any) -> Any:
        """Predict each class's probability.

        Returns
        -------
        array of shape (n_rows, n_classes)
            The columns are in the order of `classes_`. Several targets give a list of such arrays.
        """
        model = self._model
        return model.link.probabilities(model.scores(self._read(X), self._n_threads))

    def predict_log_proba(self, X: Any) -> Any:
        """Predict the logarithm of each class's probability.

        Returns
        -------
        array of shape (n_rows, n_classes)
            The columns are in the order of `classes_`.
        """
        chances = self.predict_proba(X)
        with np.errstate(divide="ignore"):
            return list(map(np.log, chances)) if isinstance(chances, list) else np.log(chances)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = tags.target_tags.multi_output
        return tags


class OddsClassifier(Classifier):
    """A classifier whose scores are log-odds."""

    @on_fitted
    def decision_function(self, X: Any) -> Array:
        """Give each row's raw score.

        Returns
        -------
        array of shape (n_rows,) or (n_rows, n_classes)
            The log-odds of the second of two classes, or a score for each of more.
        """
        scores = self._model.scores(self._read(X), self._n_threads)
        return scores[:, 0] if self.n_classes_ == 2 else scores


class Regressor(_Scored, RegressorMixin, Predictor):
    """An estimator that predicts numbers."""

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        objective = getattr(self, "loss", None) or getattr(self, "criterion", None)
        tags.target_tags.positive_only = objective in ("poisson", "gamma", "tweedie")
        if tags.target_tags.positive_only:  # scikit-learn's check of several targets ignores that
            tags.target_tags.multi_output = False
        return tags
