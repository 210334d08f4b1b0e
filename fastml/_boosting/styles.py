"""Chooses how to boost, and fits the result.

Two unlike styles of boosting are each tried on folds of the training rows, at a high rate. Their
held-out scores show how many rounds each needs, and which blend of them is best. Those in the blend
are fitted again on all the rows, more slowly, and their trees are laid end to end.
"""

import time
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fastml._booster.booster import BoostedTrees
from fastml._booster.parameters import Parameters
from fastml._booster.training import Training
from fastml._booster.trials import Budget, Trial, try_out
from fastml._boosting.directions import ridge_sums
from fastml._core.scales import tame_weights
from fastml._core.types import Array
from fastml._data.folds import Fold, last_folds
from fastml._data.labelled import Labelled
from fastml._data.schema import Schema
from fastml._model.line import mixed_lines
from fastml._trees.candidates import Tests
from fastml._trees.joining import join_trees

_MOST_FOLDS = 3
_HELD_OUT_ROWS = 2500  # folds are tried until they hold out this many
_BLEND_STEPS = 5
_PATIENCE = 0.3


@dataclass(frozen=True)
class BoostingStyle:
    """One way to boost."""

    name: str
    parameters: Parameters
    tests: Tests
    has_directions: bool = False  # ridge regressions of the target are offered too


@dataclass(frozen=True)
class Tried:
    """A style, and how it did."""

    style: BoostingStyle
    trial: Trial
    model: BoostedTrees  # of the last fold
    seconds: float  # to a round on all the rows


def list_styles(
    base: Parameters, tests: Tests, n_rows: int, finds_sums: bool
) -> list[BoostingStyle]:
    """Deep trees with rough cuts, and shallow ones with finer cuts that are held back more."""
    base = replace(
        base,
        rate=0.35 if base.loss.n_classes > 2 else 0.2,
        max_bins=255 if n_rows > 8000 else 127,
        most_categories=32,
        subsample=0.8,
        most_rate=2.0 if base.loss.n_classes > 2 else np.inf,  # most rows are far from most classes
        max_features=0.8,
    )
    leaves = int(np.clip(n_rows // 100, 24, 128 if base.loss.n_classes <= 2 else 48))
    deep = replace(base, max_leaves=leaves, min_samples_leaf=3, l2_factor=2.0, n_cuts=2)
    shallow = replace(
        base,
        max_leaves=16,
        max_depth=4,
        min_samples_leaf=1,
        l2_factor=10.0,
        n_cuts=8,
        cuts_subsets=False,
        prunes=True,
        seed=base.seed + 1,
    )
    return [
        BoostingStyle("deep", deep, tests),
        BoostingStyle("shallow", shallow, tests, has_directions=finds_sums),
    ]


def enough_folds(folds: list[Fold]) -> list[Fold]:
    """The last few: in time order, those train on the most rows."""
    return last_folds(folds, _HELD_OUT_ROWS)[-_MOST_FOLDS:]


class Chooser:
    """The rows that styles are tried and fitted on. `tick` is called as each fit ends."""

    def __init__(
        self, rows: Labelled, schema: Schema, folds: list[Fold], tick: Callable[[], Any]
    ) -> None:
        self._rows = replace(rows, weights=tame_weights(rows.weights))
        self._schema = schema
        self._folds = folds
        self._tick = tick
        self._blended: list[tuple[float, BoostingStyle, int]] = []  # with their weights and rounds

    def _start(
        self, style: BoostingStyle, train: Labelled, held_out: Labelled | None, budget: Budget
    ) -> Training:
        tests = style.tests
        if style.has_directions and not train.sparse:
            columns = self._schema.numbers[self._schema.numbers != style.parameters.offset.logged]
            sums = ridge_sums(train, columns, style.parameters.loss.n_classes)
            tests = tests if sums is None else tests.with_sums(sums)
        return Training(
            train, self._schema, tests, style.parameters, budget.n_threads, held_out=held_out
        )

    def _try(self, style: BoostingStyle, budget: Budget) -> Tried:
        rows = self._rows
        runs = [self._start(style, rows[train], rows[held], budget) for train, held in self._folds]
        began = time.monotonic()
        trial = try_out(runs, _most_rounds(style.parameters), _PATIENCE, budget)
        n_trained = sum(len(train) for train, _ in self._folds)
        seconds = (time.monotonic() - began) / trial.n_grown * len(rows) / n_trained
        self._tick()
        return Tried(style, trial, runs[-1].result(trial.n_rounds), seconds)

    def _blend(self, tried: list[Tried]) -> tuple[Array, float]:
        """Each style's weight, by adding whichever helps most a few times over; and the loss,
        unless the targets are of so extreme a size that it was found in another unit."""
        held = np.concatenate([rows for _, rows in self._folds])
        unit = tried[0].style.parameters.target_unit(self._rows.targets)
        loss = tried[0].style.parameters.loss.in_unit(unit)
        targets = self._rows.targets[held] if loss.n_classes else self._rows.targets[held] / unit

        def loss_of(counts: Array) -> float:
            counted = zip(counts, tried, strict=True)
            scores = sum(count * each.trial.scores for count, each in counted)
            losses = loss.metric(scores / counts.sum() / unit, targets)
            return float(np.average(losses, weights=self._rows.weights[held]))

        steps = [np.zeros(len(tried))]
        for _ in range(_BLEND_STEPS):
            steps.append(min(steps[-1] + np.eye(len(tried)), key=loss_of))
        best = min(steps[1:], key=loss_of)
        return best / best.sum(), loss_of(best) if unit == 1 else np.nan

    def _refit(self, tried: Tried, budget: Budget) -> tuple[BoostedTrees, Parameters]:
        """With a lower rate and more rounds, as far as the time allows."""
        parameters = tried.style.parameters
        most = _most_rounds(parameters)
        n_rounds = tried.trial.n_rounds * (len(self._rows) / len(self._folds[-1][0])) ** 0.5
        affordable = 0.8 * (budget.deadline - time.monotonic()) / tried.seconds / n_rounds
        if affordable < 1:
            return tried.model, parameters
        stretch = min(float(np.clip(3 * most / n_rounds, 2, 6)), affordable)
        was_learning = tried.trial.n_rounds > 0.85 * most
        slowing = stretch ** (0.4 if was_learning else 1)
        parameters = replace(parameters, rate=parameters.rate / slowing)
        style = replace(tried.style, parameters=parameters)
        model = self._boost(style, self._rows, round(n_rounds * stretch), budget)
        self._tick()
        return model, parameters

    def _boost(
        self, style: BoostingStyle, rows: Labelled, n_rounds: int, budget: Budget
    ) -> BoostedTrees:
        run = self._start(style, rows, None, budget)
        with closing(run.rounds(n_rounds)) as rounds:
            for _ in rounds:
                if budget.is_spent:
                    break
        return run.result()

    def fit(
        self, styles: list[BoostingStyle], budget: Budget
    ) -> tuple[BoostedTrees, dict[str, Any]]:
        """The model, and an account of what was chosen."""
        work = self._rows, styles[0].parameters.loss
        tried = budget.part(1 / 2).each(self._try, styles, *work)
        weights, loss = self._blend(tried)
        kept = [each for each, weight in zip(tried, weights, strict=True) if weight]
        weights = weights[weights > 0].tolist()
        models, all_parameters = zip(*budget.each(self._refit, kept, *work), strict=True)
        for each, parameters, weight, model in zip(
            kept, all_parameters, weights, models, strict=True
        ):
            n_rounds = len(model.trees) // parameters.loss.n_outputs
            self._blended.append((weight, replace(each.style, parameters=parameters), n_rounds))
        blend = [_account(style, weight, n_rounds) for weight, style, n_rounds in self._blended]
        return _mixed(weights, models), {"blend": blend, "held_out_loss": loss}

    def fit_again(self, rows: Labelled, budget: Budget) -> BoostedTrees:
        """What `fit` chose, on other rows."""
        rows = replace(rows, weights=tame_weights(rows.weights))

        def boost(chosen: tuple[float, BoostingStyle, int], own: Budget) -> BoostedTrees:
            return self._boost(chosen[1], rows, chosen[2], own)

        models = budget.each(boost, self._blended, rows, self._blended[0][1].parameters.loss)
        return _mixed([each[0] for each in self._blended], models)


def _mixed(weights: Sequence[float], models: Sequence[BoostedTrees]) -> BoostedTrees:
    baseline = np.average([model.baseline for model in models], axis=0, weights=weights)
    weighted = zip(weights, models, strict=True)
    trees = join_trees([model.trees.times(share) for share, model in weighted])
    shares = [share * np.eye(len(baseline)) for share in weights]
    return BoostedTrees(baseline, trees, line=mixed_lines([each.line for each in models], shares))


def _most_rounds(parameters: Parameters) -> int:
    """Of a trial."""
    return 200 if parameters.loss.n_classes <= 2 else 40


def _account(style: BoostingStyle, weight: float, n_rounds: int) -> dict[str, Any]:
    parameters = style.parameters
    return {
        "style": style.name,
        "weight": weight,
        "n_estimators": n_rounds,
        "learning_rate": parameters.rate,
        "max_leaf_nodes": parameters.max_leaves,
        "min_samples_leaf": parameters.min_samples_leaf,
        "l2_over_default": parameters.l2_factor,
        "subsample": parameters.subsample,
        "max_features": parameters.max_features,
        "cuts_drawn": parameters.n_cuts,
    }
