"""Scores rows by what a model was fitted for, beside a guess that needs no model."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.metrics import roc_auc_score

from fastml._base.predictor import model_of
from fastml._core.types import Array
from fastml._data.inputs import Checked
from fastml._data.labelled import Labelled
from fastml._model.links import Logit
from fastml._model.losses import Loss, Quantile, SquaredError
from fastml._model.losses.residuals import AbsoluteError, Huber
from fastml._model.model import Model
from fastml.cli._words import amount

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
_ERRORS_FOR_INTERVALS = 100  # which are enough to calibrate that level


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

    def lines(self, rows: str) -> list[str]:
        """For a reader. `rows` says which were scored."""
        lines: list[str] = []
        for name, (own, plain) in self.figures.items():
            beside = f"{'baseline' if lines else self.guess}: {amount(plain)}"
            if name == "coverage":
                beside = f"aimed at: {self.aimed_coverage:.4g}"
            if name == "interval_coverage":
                beside = f"aimed at: {plain}"
            where = "" if lines else f" on {rows}"
            lines.append(f"{_TITLES[name]}{where}: {amount(own)} ({beside})")
        return lines


def _mean(values: Array, rows: Labelled) -> float:
    return float(np.average(values, weights=rows.weights))


def _of_chances(chances: Array, is_true: Array, rows: Labelled) -> dict[str, float]:
    """Both are rows x classes. The area is the mean over classes, each against the rest."""
    scores = {}
    mixed = np.flatnonzero(is_true.any(axis=0) & ~is_true.all(axis=0))
    if len(mixed):
        areas = [
            roc_auc_score(is_true[:, i], chances[:, i], sample_weight=rows.weights) for i in mixed
        ]
        scores["auc"] = float(np.mean(areas))
    given = (chances * is_true).sum(axis=1)
    return scores | {"log_loss": _mean(-np.log(np.maximum(given, 1e-15)), rows)}


def _score_classes(
    model: Model, predicted: Array, chances: Array, rows: Labelled, usual: Labelled
) -> Scores:
    classes = model.target.classes
    assert classes is not None
    is_true = rows.targets[:, None] == classes
    counts = np.bincount(np.searchsorted(classes, usual.targets), usual.weights, len(classes))
    plain = np.tile(counts / counts.sum(), (len(is_true), 1))
    guess = "always guessing the commonest class"
    if model.offset:
        plain = Logit(classes).probabilities(model.offset.of(rows.values)[:, None])
        guess = "the offset alone"
    labels = predicted, classes[plain.argmax(axis=1)]
    own, baseline = (
        {"accuracy": _mean(each == rows.targets, rows), **_of_chances(shares, is_true, rows)}
        for each, shares in zip(labels, (chances, plain), strict=True)
    )
    return Scores({name: (own[name], baseline[name]) for name in own}, guess)


def _of_numbers(predictions: Array, central: Array, rows: Labelled, loss: Loss) -> dict[str, float]:
    """`predictions` are rows x outputs."""
    y = rows.targets
    roots = np.sqrt(rows.weights / rows.weights.sum())
    scores = {"rmse": float(np.hypot.reduce((central - y) * roots, initial=0))}
    if loss.has_log_link:
        scores["deviance"] = _mean(loss.metric(np.log(predictions), y), rows)
    elif isinstance(loss, AbsoluteError | Huber):
        scores["mae"] = _mean(np.abs(central - y), rows)
    elif isinstance(loss, Quantile):
        lowest = predictions.min(axis=1) if loss.n_outputs > 1 else -np.inf
        scores["pinball_loss"] = _mean(loss.metric(predictions, y), rows)
        scores["coverage"] = _mean((lowest <= y) & (y <= predictions.max(axis=1)), rows)
    return scores


def _plain_numbers(model: Model, rows: Labelled, usual: Labelled) -> tuple[Array, Array, str]:
    """The baseline's outputs for the rows, its one best guess, and what that is."""
    mean = np.full(len(rows), _mean(usual.targets, usual))
    if not model.offset:
        outputs = mean[:, None]
        if model.loss and model.baseline is not None:  # such as each quantile
            outputs = model.link.predict(model.first_scores(rows.values)).reshape(len(rows), -1)
        return outputs, mean, "always guessing the mean"
    scores = np.tile(model.offset.of(rows.values)[:, None], model.link.n_scores)
    guess = "the offset alone"
    if model.offset.logged is not None:
        rate = mean[0] / _mean(np.exp(model.offset.of(usual.values)), usual)
        scores += np.log(max(rate, 1e-300)) if model.baseline is None else model.baseline
        guess = "the exposure at one rate"
    outputs = model.link.predict(scores).reshape(len(rows), -1)
    return outputs, outputs[:, 0], guess


def _score_numbers(model: Model, predictions: Array, rows: Labelled, usual: Labelled) -> Scores:
    loss = model.loss or SquaredError()
    loss.check(rows.targets)
    central = model.link.central(predictions)
    own = _of_numbers(predictions.reshape(len(central), -1), central, rows, loss)
    *plain, guess = _plain_numbers(model, rows, usual)
    baseline = _of_numbers(plain[0], plain[1], rows, loss)
    aimed = None
    if "coverage" in own:
        aimed = float(np.ptp(loss.parameters)) or loss.parameters[0]
    return Scores({name: (own[name], baseline[name]) for name in own}, guess, aimed)


def _for_each_target(model: Model) -> list[Model]:
    """With each one's own target and baseline."""
    if not model.target.is_several:
        return [model]
    baselines = [None] * model.target.n_columns
    if model.loss and model.baseline is not None:
        baselines = list(model.baseline[:, None])
    pairs = enumerate(baselines)
    return [replace(model, target=model.target.part(i), baseline=own) for i, own in pairs]


def score_rows(
    estimator: Any, table: Checked, truths: list[Array], weights: Array, held: Array, usual: Array
) -> list[Scores]:
    """Those of each target on the `held` rows. The baselines come from the `usual` ones."""
    held = held & (weights > 0)
    if not held.any():
        raise ValueError("The held-out rows all have a weight of 0. Try another --seed or --test.")
    model = model_of(estimator)
    target = model.target
    fresh = Checked(table.values[held], table.schema)
    others = table.values[usual] if model.offset else np.empty((usual.sum(), 0))
    rows = [Labelled(fresh.values, y[held], weights[held]) for y in truths]
    predictions = target.split(estimator.predict(fresh))
    chances = estimator.predict_proba(fresh) if target.has_classes else None
    scores = []
    for index, (own, y) in enumerate(zip(_for_each_target(model), truths, strict=True)):
        parts = rows[index], Labelled(others, y[usual], weights[usual])
        if chances is None:
            scores.append(_score_numbers(own, predictions[index], *parts))
        else:
            own_chances = chances[index] if target.is_several else chances
            scores.append(_score_classes(own, predictions[index], own_chances, *parts))
    if model.spreads and all(len(each.ratios) >= _ERRORS_FOR_INTERVALS for each in model.spreads):
        bounds = map(target.split, estimator.predict_interval(fresh, _LEVEL))
        for each, part, lower, upper in zip(scores, rows, *bounds, strict=True):
            is_inside = (lower <= part.targets) & (part.targets <= upper)
            each.figures["interval_coverage"] = _mean(is_inside, part), _LEVEL
    return scores


def describe_scores(
    scores: list[Scores], names: list[str], rows: str
) -> tuple[dict[str, Any], list[str]]:
    """Those of some targets, for JSON and for a reader."""
    if len(names) == 1:
        return scores[0].report(), scores[0].lines(rows)
    named = dict(zip(names, scores, strict=True))
    lines = [f"{name}: {line}" for name, each in named.items() for line in each.lines(rows)]
    return {"targets": {name: each.report() for name, each in named.items()}}, lines
