"""Scores held-out rows by what a model was fitted for, beside a guess that needs no model."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.metrics import roc_auc_score

from fastml._boosting.base import BoostedEstimator
from fastml._core.types import Array
from fastml._data.inputs import Checked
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
    if isinstance(model, BoostedEstimator) and model._offset:
        plain = model._loss.predictions(model._offset.of(fresh.values)[:, None])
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


def _plain_numbers(model: Any, values: Array, y: Array, held: Array) -> tuple[Array, Array, str]:
    """The baseline's outputs for the held-out rows, its one best guess, and what that is."""
    mean = np.full(held.sum(), y[~held].mean())
    if not isinstance(model, BoostedEstimator):
        return mean[:, None], mean, "always guessing the mean"
    if not model._offset:
        constants = model._loss.predictions(np.tile(model._baseline, (len(mean), 1)))
        return constants.reshape(len(mean), -1), mean, "always guessing the mean"
    scores = np.tile(model._offset.of(values[held])[:, None], model._loss.n_outputs)
    guess = "the offset alone"
    if model._offset.logged is not None:
        scores += model._baseline
        guess = "the exposure at one rate"
    outputs = model._loss.predictions(scores).reshape(len(mean), -1)
    return outputs, outputs[:, 0], guess


def _score_numbers(model: Any, rows: Checked, y: Array, held: Array) -> Scores:
    loss = model._loss if isinstance(model, BoostedEstimator) else SquaredError()
    predictions = model.predict(Checked(rows.values[held], rows.schema))
    central = model._central(predictions) if predictions.ndim > 1 else predictions
    own = _of_numbers(predictions.reshape(len(central), -1), central, y[held], loss)
    *plain, guess = _plain_numbers(model, rows.values, y, held)
    baseline = _of_numbers(plain[0], plain[1], y[held], loss)
    aimed = None
    if "coverage" in own:
        aimed = float(np.ptp(loss.parameters)) or loss.parameters[0]
    return Scores({name: (own[name], baseline[name]) for name in own}, guess, aimed)


def score_held_out(model: Any, rows: Checked, y: Array, held: Array) -> Scores:
    """For a model that was fitted on the other rows."""
    return (_score_numbers if model._classes is None else _score_classes)(model, rows, y, held)
