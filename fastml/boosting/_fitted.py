"""What every boosted model can do once it is fitted."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from fastml._boost.run import Boosted
from fastml._core.settings import one_of, real_number
from fastml._core.types import Array
from fastml._export.checks import require
from fastml._export.formula import Formula
from fastml._export.model_file import Saved
from fastml._models.base import Classifier, Regressor
from fastml._models.ensemble import Ensemble
from fastml._trees.prediction import add_trees
from fastml.kernels.boosting.losses import LOSSES, REGRESSION_LOSSES, Logistic, Loss, Softmax


class BoostedModel(Ensemble):
    """A baseline, and rounds of small trees that each correct the scores so far."""

    _takes_sparse = True

    loss: Any

    _baseline: Array
    _loss: Loss

    def _choose_loss(self) -> Loss:
        """The loss that the settings ask for."""
        raise NotImplementedError

    def _decide(self, scores: Array) -> Array:
        """The predictions that some rows' scores come to."""
        raise NotImplementedError

    def _most_leaves(self, n_rows: int) -> int:
        return n_rows  # each row has a score for every class

    def _keep(self, model: Boosted, validation_losses: list[float]) -> None:
        self._baseline = model.baseline
        self._trees = model.trees
        self.n_iter_ = len(model.trees) // self._loss.n_outputs
        self.validation_loss_ = np.array(validation_losses)

    def _n_outputs(self) -> int:
        return self._loss.n_outputs

    def _add_state(self, saved: Saved) -> None:
        super()._add_state(saved)
        saved.numbers |= {
            "n_iter": self.n_iter_,
            "loss": self._loss.code,
            "loss_parameter": self._loss.parameter,
        }
        saved.vectors |= {"baseline": self._baseline, "validation_loss": self.validation_loss_}

    def _take_state(self, saved: Saved) -> None:
        loss = {loss.code: loss for loss in LOSSES}[saved.number("loss", int)]
        require((loss in REGRESSION_LOSSES) == (self._n_classes == 0), "losses")
        self._loss = loss(self._n_classes, saved.number("loss_parameter", float))
        require((self._loss.n_outputs == 1) == (self._n_classes <= 2), "losses")
        super()._take_state(saved)
        self._baseline = saved.vector("baseline", self._loss.n_outputs)
        self.n_iter_ = saved.number("n_iter", int)
        self.validation_loss_ = saved.vectors["validation_loss"]

    def _formula(self) -> Formula:
        return Formula(self._trees, baseline=self._baseline, link=self._loss.link)

    def _scores(self, X: Any) -> Array:
        table = self._read(X)
        scores = np.repeat(self._baseline[None], len(table), axis=0)
        return add_trees(self._trees, table, scores, self._n_threads)

    def _staged_scores(self, X: Any) -> Iterator[Array]:
        table = self._read(X)
        scores = np.repeat(self._baseline[None], len(table), axis=0)
        step = self._trees.n_outputs
        for first in range(0, len(self._trees), step):
            end = min(first + step, len(self._trees))
            yield add_trees(self._trees, table, scores, self._n_threads, first, end).copy()

    def predict(self, X: Any) -> Array:
        """Each row's prediction."""
        return self._decide(self._scores(X))

    def staged_predict(self, X: Any) -> Iterator[Array]:
        """The predictions after each round."""
        return map(self._decide, self._staged_scores(X))


class BoostedClassifier(Classifier, BoostedModel):
    """One of classes."""

    def _choose_loss(self) -> Loss:
        one_of("loss", self.loss, [Logistic.name])
        if self.n_classes_ < 2:
            raise ValueError(f"y holds only one class, {self.classes_[0]}. Boosting needs two.")
        return Logistic(2) if self.n_classes_ == 2 else Softmax(self.n_classes_)

    def _decide(self, scores: Array) -> Array:
        return self.classes_.take(
            scores[:, 0] > 0 if self.n_classes_ == 2 else scores.argmax(axis=1)
        )

    def decision_function(self, X: Any) -> Array:
        """The log-odds of the second of two classes, or a score for each of more."""
        scores = self._scores(X)
        return scores[:, 0] if self.n_classes_ == 2 else scores

    def predict_proba(self, X: Any) -> Array:
        """Each class's probability."""
        scores = self._scores(X)
        return self._loss.predictions(scores)

    def staged_predict_proba(self, X: Any) -> Iterator[Array]:
        """The probabilities after each round."""
        return (self._loss.predictions(scores) for scores in self._staged_scores(X))


class BoostedRegressor(Regressor, BoostedModel):
    """One of numbers."""

    quantile: Any

    def _idle_settings(self) -> dict[str, str]:
        idle = super()._idle_settings()
        for loss in REGRESSION_LOSSES:
            if loss.setting and loss.name != self.loss:
                idle[loss.setting[0]] = f'loss="{loss.name}"'
        return idle

    def _choose_loss(self) -> Loss:
        by_name = {loss.name: loss for loss in REGRESSION_LOSSES}
        loss = by_name[one_of("loss", self.loss, by_name)]
        if loss.setting is None:
            return loss()
        name, low, high = loss.setting
        return loss(parameter=real_number(name, getattr(self, name), low, high, above=True))

    def _decide(self, scores: Array) -> Array:
        return self._loss.predictions(scores)
