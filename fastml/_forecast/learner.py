"""Learns what to add to the base of a forecast: a linear model first, and then boosted trees."""

from dataclasses import dataclass, replace

import numpy as np

from fastml._boosting.calibration import calibrate
from fastml._boosting.parameters import Parameters
from fastml._boosting.search.trials import Budget, try_out
from fastml._boosting.training import Training
from fastml._core import threads
from fastml._core.types import Array
from fastml._data.folds import Fold, leave_parts_out
from fastml._data.labelled import Labelled
from fastml._data.schema import Schema
from fastml._forecast.features import Columns
from fastml._model.candidates import list_candidates
from fastml._model.joining import join_trees
from fastml._model.prediction import add_trees
from fastml._model.spread import Spread
from fastml._model.trees import Trees
from fastml.kernels.boosting.losses.residuals import Huber, SquaredError

_ROUNDS = 160
_SCALE_ROUNDS = 40
_MANY_ROWS = 20_000  # from which one held-out part is enough
_FOLDS = 5
_HELD_OUT = 10  # one block in so many
_FEWEST_ERRORS = 100  # to calibrate on
_LARGEST_AMOUNT = 20  # that the linear model reads, in scales
_SMALLEST_RESIDUAL = 0.05  # below which a row's weight grows no further
_LINEAR_SHARE = 0.5  # of the linear fit, since no one line suits every series
_PENALTY = 3.0  # times the horizon, since that many rows share each target

# A loss near the absolute error aims at the median. That is 0 for intermittent demand, whose totals
# need the mean.
NEAR_MEDIAN = Parameters(
    Huber(parameters=(0.25,)),
    max_leaves=48,
    max_depth=7,
    l2_factor=0.3,
    min_samples_leaf=50,
    max_features=0.3,
)
MEAN = replace(NEAR_MEDIAN, loss=SquaredError(), rate=0.07, max_leaves=16, min_samples_leaf=200)


def _amounts(values: Array, columns: Columns) -> Array:
    amounts = values[:, columns.first_amount : -1].clip(-_LARGEST_AMOUNT, _LARGEST_AMOUNT)
    amounts[np.isnan(amounts)] = 0
    return amounts


def _ridge(rows: Labelled, weights: Array, penalty: float) -> Array:
    roots = np.sqrt(weights)
    weighted = rows.values * roots[:, None]
    gram = weighted.T @ weighted + penalty * np.eye(weighted.shape[1])
    return np.linalg.solve(gram, weighted.T @ (roots * rows.targets))


def _fit_linear(rows: Labelled, is_robust: bool, penalty: float) -> Array:
    """A ridge regression, reweighted twice towards the least absolute error if it is robust."""
    if not is_robust:
        return _LINEAR_SHARE * _ridge(rows, rows.weights, penalty)
    coefficients = np.zeros(rows.values.shape[1])
    for _ in range(2):
        residuals = rows.targets - rows.values @ coefficients.astype(np.float32)
        weights = rows.weights / np.maximum(np.abs(residuals), _SMALLEST_RESIDUAL)
        coefficients = _ridge(rows, weights, penalty)
    return _LINEAR_SHARE * coefficients


def _folds(blocks: Array, n_folds: int, seed: int) -> list[Fold]:
    """The rows of one block are held out together."""
    distinct, indices = np.unique(blocks, return_inverse=True)
    turns = (np.random.default_rng(seed).permutation(len(distinct)) % n_folds)[indices]
    return leave_parts_out(turns)


@dataclass(frozen=True)
class Learner:
    """All that it takes and gives is over each row's scale, and counts from its base."""

    coefficients: Array  # of the amounts
    baseline: float
    trees: Trees
    spread: Spread | None  # whose broken line follows the step

    def predict(self, values: Array, columns: Columns, n_threads: int) -> Array:
        """It writes the last column."""
        linear = np.einsum("ij,j", _amounts(values, columns), self.coefficients)
        values[:, -1] = linear
        return add_trees(self.trees, values, linear[:, None] + self.baseline, n_threads)[:, 0]


def fit_learner(
    rows: Labelled,
    blocks: Array,
    schema: Schema,
    columns: Columns,
    parameters: Parameters,
    is_minor: bool,
    n_threads: int,
) -> Learner | None:
    """The mean of the folds' models, or None if there are too few rows. Rows with the same target,
    or with near ones, must be of one block. A minor learner, of a small share of all the rows, has
    one fold."""
    if not len(blocks) or not np.ptp(blocks):
        return None
    folds = _folds(blocks, _HELD_OUT if len(rows) >= _MANY_ROWS else _FOLDS, parameters.seed)
    if len(rows) >= _MANY_ROWS or is_minor:
        folds = folds[:1]
    is_robust = isinstance(parameters.loss, Huber)
    steps = rows.values[:, columns.step].astype(np.float64)
    amounts = _amounts(rows.values, columns)
    tests = list_candidates(schema, None, "compare", None)
    runs, all_coefficients, held_linear = [], [], []
    for train, held in folds:
        with threads.blas_on_one_thread():
            penalty = _PENALTY * steps.max()
            coefficients = _fit_linear(replace(rows, values=amounts)[train], is_robust, penalty)
            linear = amounts @ coefficients.astype(np.float32)
        rows.values[:, -1] = linear
        rest = replace(rows, targets=rows.targets - linear)
        runs.append(
            Training(rest[train], schema, tests, parameters, n_threads, held_out=rest[held])
        )
        all_coefficients.append(coefficients)
        held_linear.append(linear[held])
    trial = try_out(runs, _ROUNDS, 0.3, Budget(n_threads))
    models = [run.result(trial.n_rounds) for run in runs]

    held = np.concatenate([held for _, held in folds])
    spread = None
    if len(held) >= _FEWEST_ERRORS and np.ptp(blocks[held]):
        width = columns.first_amount
        narrow = Labelled(rows.values[held, :width], rows.targets[held], rows.weights[held])
        predictions = np.concatenate(held_linear) + trial.scores[:, 0]
        growth = 0.5 if is_robust else 0.0  # as the errors of a random walk do
        narrow_schema = replace(schema, n_columns=width)
        spread = calibrate(
            narrow,
            predictions,
            narrow_schema,
            growth,
            n_threads,
            along=steps[held],
            folds=_folds(blocks[held], 3, parameters.seed),
            n_rounds=_SCALE_ROUNDS,
        )
    return Learner(
        coefficients=np.mean(all_coefficients, axis=0),
        baseline=float(np.mean([model.baseline[0] for model in models])),
        trees=join_trees([model.trees.times(1 / len(models)) for model in models]),
        spread=spread,
    )
