"""Scores held-out rows by what a model was fitted for, beside a guess that needs no model."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.metrics import roc_auc_score

from fastml._base.estimator import model_of, target_of
from fastml._core.types import Array
from fastml._data.inputs import Checked
from fastml._model.links import Logit, Several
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
    "interval_coverage": "Coverage of the 90% intervals",
}
_LEVEL = 0.9
_ROWS_FOR_INTERVALS = 100  # to train on, which leave enough to calibrate that level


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
            if name == "interval_coverage":
                beside = f"aimed at: {plain}"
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


def _score_classes(
    model: Model, predicted: Array, chances: Array, fresh: Array, y: Array, held: Array
) -> Scores:
    classes = model.classes
    assert classes is not None
    is_true = y[held, None] == classes
    counts = np.bincount(np.searchsorted(classes, y[~held]), minlength=len(classes))
    plain = np.tile(counts / counts.sum(), (len(is_true), 1))
    guess = "always guessing the commonest class"
    if model.offset:
        plain = Logit(classes).probabilities(model.offset.of(fresh)[:, None])
        guess = "the offset alone"
    labels = predicted, classes[plain.argmax(axis=1)]
    own, baseline = (
        {"accuracy": float(np.mean(each == y[held])), **_of_chances(shares, is_true)}
        for each, shares in zip(labels, (chances, plain), strict=True)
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


def _plain_numbers(model: Model, fresh: Array, y: Array, held: Array) -> tuple[Array, Array, str]:
    """The baseline's outputs for the held-out rows, its one best guess, and what that is."""
    mean = np.full(held.sum(), y[~held].mean())
    if model.loss is None:
        return mean[:, None], mean, "always guessing the mean"
    scores = model.first_scores(fresh)
    guess = "the exposure at one rate" if model.offset else "always guessing the mean"
    if model.offset and model.offset.logged is None:
        scores = np.tile(model.offset.of(fresh)[:, None], model.loss.n_outputs)
        guess = "the offset alone"
    outputs = model.link.predict(scores).reshape(len(mean), -1)
    return outputs, outputs[:, 0] if model.offset else mean, guess


def _score_numbers(model: Model, predictions: Array, fresh: Array, y: Array, held: Array) -> Scores:
    loss = model.loss or SquaredError()
    central = model.link.central(predictions)
    own = _of_numbers(predictions.reshape(len(central), -1), central, y[held], loss)
    *plain, guess = _plain_numbers(model, fresh, y, held)
    baseline = _of_numbers(plain[0], plain[1], y[held], loss)
    aimed = None
    if "coverage" in own:
        aimed = float(np.ptp(loss.parameters)) or loss.parameters[0]
    return Scores({name: (own[name], baseline[name]) for name in own}, guess, aimed)


def _for_each_target(model: Model) -> list[Model]:
    """With each one's own link and baseline."""
    if not isinstance(model.link, Several):
        return [model]
    return [
        replace(model, link=link, baseline=None if model.baseline is None else model.baseline[own])
        for _, link, own in model.link.each()
    ]


def score_held_out(estimator: Any, rows: Checked, y: Any, held: Array) -> list[Scores]:
    """Of each target, for a model that was fitted on the other rows."""
    target = target_of(estimator)
    fresh = Checked(rows.values[held], rows.schema)
    models = _for_each_target(model_of(estimator))
    columns = list(y.values()) if target.is_several else [y]
    parts = list(zip(models, target.split(estimator.predict(fresh)), columns, strict=True))
    if target.has_classes:
        chances = estimator.predict_proba(fresh)
        return [
            _score_classes(model, predicted, own, fresh.values, truths, held)
            for (model, predicted, truths), own in zip(
                parts, chances if target.is_several else [chances], strict=True
            )
        ]
    scores = [
        _score_numbers(model, own, fresh.values, truths, held) for model, own, truths in parts
    ]
    if getattr(estimator, "intervals", False) and (~held).sum() >= _ROWS_FOR_INTERVALS:
        bounds = map(target.split, estimator.predict_interval(fresh, _LEVEL))
        for each, truths, lower, upper in zip(scores, columns, *bounds, strict=True):
            is_inside = (lower <= truths[held]) & (truths[held] <= upper)
            each.figures["interval_coverage"] = float(is_inside.mean()), _LEVEL
    return scores
