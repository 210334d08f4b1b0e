"""Learns a `Spread` from the errors of rows that their predictions did not train on."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from fastml._booster.parameters import Parameters
from fastml._booster.training import Training
from fastml._booster.trials import Budget, learnable, try_out
from fastml._core.scales import tame_weights
from fastml._core.types import Array
from fastml._data.folds import FOLDS, Fold, group_numbers, last_folds, leave_parts_out, partition
from fastml._data.labelled import Labelled
from fastml._data.schema import Schema
from fastml._model.losses import Tweedie
from fastml._model.spread import Spread
from fastml._trees.candidates import list_candidates
from fastml._trees.joining import join_trees
from fastml._trees.trees import Trees

_ENOUGH_ROWS = 50_000  # held out, after which no more folds are fitted
_ROWS_PER_KNOT = 150
_MOST_KNOTS = 16
_FACTOR = 3  # from one knot to the next, beyond the predictions
_SMALLEST_SCALE = 1e-3  # over the mean one
_OUTLYING = 8  # times its scale, from which an error counts for no more in fitting the scales
_FEWEST_ROWS = 200  # for trees, which would only follow the noise of fewer
_MOST_RATIOS = 4000
_COMMON = 0.01  # a share of the targets, which if they lie at an extreme make it a limit
_SCALES = Parameters(
    Tweedie(parameters=(1.9,)),
    rate=0.08,
    max_leaves=12,
    min_samples_leaf=25,
    l2_factor=20.0,
    max_bins=63,
    most_categories=32,
    subsample=0.7,
    max_features=0.7,
    prunes=True,
)


def held_out_predictions(
    rows: Labelled, folds: list[Fold], predict: Callable[[Labelled, Labelled], Array]
) -> tuple[Labelled, Array]:
    """The rows of enough folds, and what `predict(training rows, held-out rows)` gives them."""
    if not folds:
        raise ValueError("intervals=True needs rows to hold out, and X has only one, or one group.")
    folds = last_folds(folds, _ENOUGH_ROWS)
    rows = rows.with_groups(group_numbers(rows.groups, len(rows)))  # two folds may share a row
    predictions = [predict(rows[train], rows[held]) for train, held in folds]
    return rows[np.concatenate([held for _, held in folds])], np.concatenate(predictions)


def _broken_line(predictions: Array, sizes: Array, weights: Array) -> tuple[Array, Array]:
    """The logarithm of the errors' mean size, in runs of about equally many predictions."""
    n_knots = int(np.clip(len(sizes) // _ROWS_PER_KNOT, 1, _MOST_KNOTS))
    edges = np.quantile(predictions, np.arange(1, n_knots) / n_knots)
    _, runs = np.unique(np.searchsorted(edges, predictions), return_inverse=True)
    totals = np.bincount(runs, weights)
    knots = np.bincount(runs, weights / totals[runs] * predictions)
    means = np.bincount(runs, weights / totals[runs] * sizes)
    least = _SMALLEST_SCALE * np.average(means, weights=totals) or np.finfo(float).tiny
    is_apart = np.append(True, np.diff(knots) > 1e-9 * np.abs(knots[1:]))
    return knots[is_apart], np.log(np.maximum(means, least))[is_apart]


def _extended(knots: Array, heights: Array, growth: float) -> tuple[Array, Array]:
    """With further knots, along which the scale follows the prediction to the power `growth`."""
    if not growth or knots[0] < 1e-100:
        return knots, heights
    below, above = _FACTOR ** np.arange(-6.0, 0), _FACTOR ** np.arange(1.0, 13)
    ends = heights[0] + growth * np.log(below), heights[-1] + growth * np.log(above)
    return np.r_[knots[0] * below, knots, knots[-1] * above], np.r_[ends[0], heights, ends[1]]


def _scale_trees(
    rows: Labelled, schema: Schema, folds: list[Fold], n_rounds: int, n_threads: int
) -> tuple[Trees, Array]:
    """Trees for the logarithm of the rows' targets, and that for each row from trees that did not
    train on it. The first leave out the baselines, and so does the second."""
    tests = list_candidates(schema, None, "compare", None)
    folds = folds or leave_parts_out(partition(rows, FOLDS, 0))
    are_few = len(rows) < _FEWEST_ROWS or np.count_nonzero(rows.targets) < _FEWEST_ROWS / 10
    if are_few or len(learnable(folds, rows.targets, _SCALES.loss)) < max(len(folds), 1):
        ones = replace(rows, targets=np.ones(len(rows)))
        run = Training(ones, schema, tests, replace(_SCALES, max_depth=0), 0)
        run.add_round()
        return run.result().trees, np.zeros(len(rows))
    runs = [
        Training(rows[train], schema, tests, _SCALES, n_threads, held_out=rows[held])
        for train, held in folds
    ]
    trial = try_out(runs, n_rounds, 0.3, Budget(n_threads))
    models = [run.result(trial.n_rounds) for run in runs]
    baselines = np.repeat([model.baseline[0] for model in models], [len(held) for _, held in folds])
    logs = np.empty(len(rows))
    logs[np.concatenate([held for _, held in folds])] = trial.scores[:, 0] - baselines
    return join_trees([model.trees.times(1 / len(folds)) for model in models]), logs


def _limits(targets: Array) -> Array:
    """An extreme that many targets have; and zero, if no target is below it."""
    lowest, highest = targets.min(), targets.max()
    enough = max(_COMMON * len(targets), 3)
    if np.count_nonzero(targets == lowest) < enough:
        lowest = 0.0 if lowest >= 0 and len(targets) >= 1 / _COMMON else -np.inf
    return np.array([lowest, highest if np.count_nonzero(targets == highest) >= enough else np.inf])


def calibrate(
    rows: Labelled,
    predictions: Array,
    schema: Schema,
    growth: float,
    n_threads: int,
    *,
    along: Array | None = None,
    folds: Sequence[Fold] = (),
    n_rounds: int = 300,
) -> Spread:
    """The rows have one target, and all have some weight. Beyond their predictions, the errors are
    taken to follow the prediction to the power `growth`. `along` takes the predictions' place
    in that. The trees of the scales have up to `n_rounds`, on `folds` or else on their own."""
    along = predictions if along is None else along
    weights = tame_weights(rows.weights)
    errors = rows.targets - predictions
    if not np.isfinite(errors).all():
        raise ValueError("The errors of the predictions overflow. Rescale y.")
    knots, heights = _extended(*_broken_line(along, np.abs(errors), weights), growth)
    ratios = errors / np.exp(np.interp(along, knots, heights))
    sizes = replace(rows, targets=np.minimum(np.abs(ratios), _OUTLYING), weights=weights)
    trees, logs = _scale_trees(sizes, schema, list(folds), n_rounds, n_threads)
    ratios /= np.exp(logs)
    limits = _limits(rows.targets)
    # No bound goes past a limit, so a target that lies on one is missed only from the other side.
    ratios = np.where(rows.targets == limits[0], np.minimum(ratios, 0), ratios)
    ratios = np.where(rows.targets == limits[1], np.maximum(ratios, 0), ratios)
    order = np.argsort(ratios, kind="stable")
    running = np.cumsum(weights[order]) - weights[order] / 2 + weights.mean() / 2
    shares = running / (weights.sum() + weights.mean())
    kept = np.unique(np.linspace(0, len(order) - 1, _MOST_RATIOS).round().astype(np.int64))
    return Spread(knots, heights, trees, ratios[order][kept], shares[kept], limits)
