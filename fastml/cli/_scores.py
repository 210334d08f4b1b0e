"""Scores held-out rows by what a model was fitted for, beside a guess that needs no model."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.metrics import roc_auc_score

from fastml._base.estimator import model_of
from fastml._core.types import Array
from fastml._data.inputs import Checked
from fastml._model.links import Logit
from fastml._model.model import Model
from fastml.cli._words import amount
from fastml.kernels.boosting.losses import Loss, Quantile, SquaredError
from fastml.kernels.boosting.losses.residuals import AbsoluteError, Huber

_TITLES = {
    "accuracy": "Accuracy",
    "auc": "Area under the ROC curve",
    "log_loss": "Log loss",
    "rmse": "Root mean squared error",
    "mae": "Mean absolute error",
    "deviance": "Mean deviance",
    "pinball_loss": "Pinball loss",
    "coverage": "Coverage",
}


@dataclass(frozen=True)
class Scores:
    """Each score and its baseline, by name. The first is accuracy or the root mean squared
    error."""

    figures: dict[str, tuple[float, float]]
    guess: str  # what the baseline is
    aimed_coverage: float | None = None

    def report(self) -> dict[str, Any]:
        """For JSON."""
        named = {
            name: {"score": own, "baseline": plain} for name, (own, plain) in self.figures.items()
        }
        metric = next(iter(named))
        return {"metric": metric, **named[metric], "scores": named}

    def lines(self, n_rows: int) -> list[str]:
        """For a reader."""
        lines: list[str] = []
        for name, (own, plain) in self.figures.items():
            beside = f"{'baseline' if lines else self.guess}: {amount(plain)}"
            if name == "coverage":
                beside = f"aimed at: {self.aimed_coverage:.4g}"
            where = "" if lines else f" on {n_rows:,} held-out rows"
            lines.append(f"{_TITLES[name]}{where}: {amount(own)} ({beside})")
        return lines


def _of_chances(chances: Array, is_true: Array) -> dict[str, float]:
    """Both are rows x classes. The area is the mean over classes, each against the rest."""
    scores = {}
    mixed = np.flatnonzero(is_true.any(axis=0) & ~is_true.all(axis=0))
    if len(mixed):
        scores["auc"] = float(np.mean([roc_auc_score(is_true[:, i], chances[:, i]) for i in mixed]))
    given = (chances * is_true).sum(axis=1)
    return scores | {"log_loss": float(-np.log(np.maximum(given, 1e-15)).mean())}


def _score_classes(model: Any, rows: Checked, y: Array, held: Array) -> Scores:
    fresh = Checked(rows.values[held], rows.schema)
    is_true = y[held, None] == model.classes_
    counts = np.bincount(np.searchsorted(model.classes_, y[~held]), minlength=model.n_classes_)
    plain = np.tile(counts / counts.sum(), (len(is_true), 1))
    guess = "always guessing the commonest class"
    if offset := model_of(model).offset:
        plain = Logit(model.classes_).probabilities(offset.of(fresh.values)[:, None])
        guess = "the offset alone"
    labels = model.predict(fresh), model.classes_[plain.argmax(axis=1)]
    own, baseline = (
        {"accuracy": float(np.mean(predicted == y[held])), **_of_chances(chances, is_true)}
        for predicted, chances in zip(labels, (model.predict_proba(fresh), plain), strict=True)
    )
    return Scores({name: (own[name], baseline[name]) for name in own}, guess)


def _of_numbers(predictions: Array, central: Array, y: Array, loss: Loss) -> dict[str, float]:
    """`predictions` are rows x outputs."""
    scores = {"rmse": np.hypot.reduce(central - y, initial=0) / np.sqrt(len(y))}
    if loss.link == "log":
        scores["deviance"] = loss.metric(np.log(predictions), y).mean()
    elif isinstance(loss, AbsoluteError | Huber):
        scores["mae"] = np.abs(central - y).mean()
    elif isinstance(loss, Quantile):
        lowest = predictions.min(axis=1) if loss.n_outputs > 1 else -np.inf
        scores["pinball_loss"] = loss.metric(predictions, y).mean()
        scores["coverage"] = np.mean((lowest <= y) & (y <= predictions.max(axis=1)))
    return {name: float(score) for name, score in scores.items()}


def _plain_numbers(model: Model, values: Array, y: Array, held: Array) -> tuple[Array, Array, str]:
    """The baseline's outputs for the held-out rows, its one best guess, and what that is."""
    mean = np.full(held.sum(), y[~held].mean())
    if model.loss is None:
        return mean[:, None], mean, "always guessing the mean"
    scores = model.first_scores(values[held])
    guess = "the exposure at one rate" if model.offset else "always guessing the mean"
    if model.offset and model.offset.logged is None:
        scores = np.tile(model.offset.of(values[held])[:, None], model.loss.n_outputs)
        guess = "the offset alone"
    outputs = model.link.predict(scores).reshape(len(mean), -1)
    return outputs, outputs[:, 0] if model.offset else mean, guess


def _score_numbers(estimator: Any, rows: Checked, y: Array, held: Array) -> Scores:
    model = model_of(estimator)
    loss = model.loss or SquaredError()
    predictions = estimator.predict(Checked(rows.values[held], rows.schema))
    central = model.link.central(predictions)
    own = _of_numbers(predictions.reshape(len(central), -1), central, y[held], loss)
    *plain, guess = _plain_numbers(model, rows.values, y, held)
    baseline = _of_numbers(plain[0], plain[1], y[held], loss)
    aimed = None
    if "coverage" in own:
        aimed = float(np.ptp(loss.parameters)) or loss.parameters[0]
    return Scores({name: (own[name], baseline[name]) for name in own}, guess, aimed)


def score_held_out(model: Any, rows: Checked, y: Array, held: Array) -> Scores:
    """For a model that was fitted on the other rows."""
    return (_score_classes if is_classifier(model) else _score_numbers)(model, rows, y, held)
