"""What classifiers share, and what regressors do."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils import Tags

from fastml._base.classes import find_positive
from fastml._base.deciding import Cuts, fit_correction, with_correction
from fastml._base.predictor import Predictor
from fastml._core.phrases import ARGUMENT
from fastml._core.scales import tame_weights
from fastml._core.settings import real_number
from fastml._core.snapshot import on_fitted
from fastml._core.types import Array
from fastml._data.labelled import Labelled
from fastml._data.target import Target
from fastml._data.target_columns import read_weights
from fastml._model.decision import Decision


def _read_costs(costs: Any) -> list[float]:
    if np.shape(costs) != (2,):
        raise ValueError(
            f"costs must be those of a false alarm and of a miss, such as (1, 20), not {costs!r}."
        )
    return [real_number("Each of the costs", cost, 0, above=True) for cost in costs]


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
    threshold_ : float
        For two classes: `predict` gives the `positive_class_` where its probability is at least
        this. Until `choose_threshold`, it is 0.5, and a tie goes to the first class.
    positive_class_ : label
        The class that the threshold is for. Until `choose_threshold`, it is the second.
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

    def _held_out(self, X: Any, y: Any, sample_weight: Any, method: str) -> Labelled:
        """Rows that have some weight, with their scores in place of their values."""
        self._require_fit()
        if self._target.is_several:
            raise ValueError(f"{method} is for one target. Fit a model for each.")
        scores = self._model.scores(self._read_unseen(X), self._n_threads)
        targets = self._target.read_more(y, len(scores))
        weights = tame_weights(read_weights(sample_weight, len(scores)))
        rows = Labelled(scores, targets, weights).with_weight()
        if len(np.unique(rows.targets)) < 2:
            raise ValueError(f"{method} needs rows of at least two classes.")
        return rows

    def _keep_decision(self, decision: Decision) -> Self:
        self.__dict__ = self.__dict__ | {"_fitted": replace(self._model, decision=decision)}
        return self

    def calibrate(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Correct the probabilities, from rows that the model did not train on.

        This replaces any earlier calibration. `predict` and the exports follow the new
        probabilities, and `decision_function` and `explain` stay as they are. A threshold that was
        chosen before moves with them, so that it flags the same rows.

        Returns
        -------
        self
            The same model.
        """
        rows = self._held_out(X, y, sample_weight, "calibrate")
        probabilities = self._model.plain_link.probabilities(rows.values)
        weights = rows.weights / min(rows.weights.mean(), 1)
        correction = fit_correction(probabilities, rows.targets, weights)
        return self._keep_decision(with_correction(self._model.decision, correction))

    def _usual_positive(self) -> Any:
        """The class that the model itself looks for, if it has one."""
        return None

    def choose_threshold(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        costs: tuple[float, float] | None = None,
        recall: float | None = None,
        precision: float | None = None,
        positive: Any = None,
    ) -> Self:
        """Set the `threshold_` of two classes, from rows that the model did not train on.

        Give one of `costs`, `recall` and `precision`. The threshold then decides `predict`, and it
        is saved and exported.

        Parameters
        ----------
        costs : (float, float)
            The cost of a false alarm, and that of a miss. The threshold makes their total least.
        recall : float
            The share of the positive rows that are to be flagged.
        precision : float
            The share of the flagged rows that are to be positive.
        positive : label
            The class that is flagged. None means the higher of two numbers, a word such as "yes"
            or "fraud", or else the rarer class.

        Returns
        -------
        self
            The same model.
        """
        if [costs is None, recall is None, precision is None].count(False) != 1:
            raise ValueError("Give exactly one of costs, recall and precision.")
        rows = self._held_out(X, y, sample_weight, "choose_threshold")
        if self.n_classes_ != 2:
            raise ValueError(f"A threshold is for two classes, and there are {self.n_classes_}.")
        positive = self._usual_positive() if positive is None else positive
        second_share = float(np.average(rows.targets, weights=rows.weights))
        index = find_positive(self.classes_.tolist(), positive, second_share, ARGUMENT.positive)
        probabilities = self._model.link.probabilities(rows.values)[:, index]
        cuts = Cuts(probabilities, rows.targets == index, rows.weights)
        if recall is not None:
            threshold = cuts.for_recall(real_number("recall", recall, 0, 1, above=True))
        elif precision is not None:
            threshold = cuts.for_precision(real_number("precision", precision, 0, 1, above=True))
        else:
            threshold = cuts.cheapest(*_read_costs(costs))
        decision = replace(self._model.decision, threshold=threshold, positive=index)
        return self._keep_decision(decision)

    @property
    def _decision_of_two(self) -> Decision:
        self._require_fit()
        if self._target.is_several or self.n_classes_ != 2:
            raise AttributeError("Only a model of two classes has a threshold.")
        return self._model.decision

    @property
    def threshold_(self) -> float:
        """The least probability at which `predict` gives the `positive_class_`."""
        threshold = self._decision_of_two.threshold
        return 0.5 if threshold is None else threshold

    @property
    def positive_class_(self) -> Any:
        """The class that the threshold is for."""
        index = self._decision_of_two.positive
        return self.classes_[index]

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
