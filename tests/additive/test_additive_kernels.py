"""The additive kernels, against their naive versions."""

import numpy as np
import pytest
import terms as naive
from fastml.kernels.additive import visits
from fastml.kernels.additive.records import FOLDS, TERM, Schedule, Tables
from fastml.kernels.additive.runs import Runs, best_runs

from fastml._additive.axes import Axis, bins_of
from fastml._additive.folds import Folds
from fastml._additive.objective import Objective
from fastml._additive.training import AdditiveTraining, new_room
from fastml._data.labelled import Labelled
from fastml._model.losses import Logistic, Softmax, SquaredError, Tweedie

pytestmark = pytest.mark.kernels


def random_term(rng, is_grid):
    shape = int(rng.integers(2, 12)) if is_grid else 1, int(rng.integers(2, 12 if is_grid else 90))
    ordered = [int(rng.choice([0, size - 1, rng.integers(size)])) for size in shape]
    term = np.zeros(1, TERM)
    term["n_rows"], term["n_columns"] = shape
    term["ordered_rows"], term["ordered_columns"] = ordered
    term["stride"] = shape[1] * is_grid
    term["second"], term["folds"], term["cost"] = 1, rng.integers(1, 256), 1
    term["ridge"] = rng.uniform(0.5, 5)
    return term, shape, ordered


def random_training(rng, shape):
    loss = [SquaredError(), Logistic(2), Softmax(3), Tweedie(parameters=(1.4,))][rng.integers(4)]
    size = int(rng.integers(20, 400))
    targets = rng.integers(loss.n_classes or 6, size=size)
    rows = Labelled(np.zeros((size, 1)), targets, rng.uniform(0.2, 3, size))
    objective = Objective.of(loss, rows, np.zeros(size))
    training = AdditiveTraining(objective, Folds.drawn(rows, 0), 2, 1)
    training.rows.bins[:] = rng.integers(shape, size=(size, 2)).T
    return training


def test_a_visit_takes_the_naive_step_in_each_fold(case):
    rng = np.random.default_rng(case)
    term, shape, ordered = random_term(rng, is_grid=case % 2)
    training = random_training(rng, shape)
    training.add_terms(term)
    old = training.tables
    tables = Tables(old.terms, old.effects, old.gains, 0.3, 1)
    before = training.sampled_state(slice(None)).astype(float)
    n_outputs = len(before)
    rated = np.zeros((1, FOLDS))
    counters = np.zeros((2, 1), np.int64)
    rows = training.rows
    visits.screen(counters[0], new_room(term, 1), rows.bins, rows.state, term, rated)
    outputs, numbers = np.repeat(range(n_outputs), 2), np.tile([0, -1], n_outputs)
    plan = Schedule(outputs, numbers, 2 * np.arange(n_outputs + 1), 0.0)
    if case % 4 < 2:
        visits.visit_by_output(counters[1], new_room(term, 1), rows, tables, plan)
    else:
        progress = np.zeros(2, np.int64)
        visits.visit_by_shard(counters[1], new_room(term, 3), rows, tables, plan, progress)

    cells = np.ravel_multi_index(rows.bins, shape)
    gains = np.zeros(FOLDS)
    for output, fold in np.ndindex(n_outputs, FOLDS):
        residuals, hessians = before[output, :, :, fold].T
        assert ((hessians == 0) == (training.folds.holders == fold)).all()
        sums = [
            np.bincount(cells, each, np.prod(shape)) for each in (residuals * hessians, hessians)
        ]
        if case % 2:
            gain, step = naive.grid_step(
                *np.reshape(sums, (2, *shape)), ordered, term["ridge"][0], 0.3
            )
        else:
            gain, step = naive.curve_step(*sums, ordered[1], term["ridge"][0], 0.3)
        gains[fold] += gain
        step = step.ravel() * (term["folds"][0] >> fold & 1)
        np.testing.assert_allclose(
            training.effects_of(0)[..., fold, output].ravel(), step, atol=2e-5
        )
        after = training.sampled_state(slice(None))[output, :, 0, fold]
        np.testing.assert_allclose(after, residuals - step[cells], atol=2e-5)
    np.testing.assert_allclose(rated[0], gains, rtol=1e-3, atol=1e-5)


def test_the_residuals_follow_the_tables(slow_case):
    rng = np.random.default_rng(slow_case)
    term, shape, _ = random_term(rng, is_grid=slow_case % 2)
    training = random_training(rng, shape)
    training.add_terms(term)
    training.tables.effects[:] = rng.normal(0, 0.2, training.tables.effects.shape)
    training.go_back_to(training.tables)
    objective, folds = training.objective, training.folds
    scores = objective.baseline + training.effects_of(0)[tuple(training.rows.bins)]
    every = np.arange(len(scores))
    np.testing.assert_allclose(
        training.rows.held_out_scores, scores[every, folds.holders], atol=1e-6
    )
    residuals, hessians = training.sampled_state(slice(None))[0, :, :, 0].T
    nudge = 1e-5 * np.eye(scores.shape[2])[0]
    losses = [objective.loss.metric(scores[:, 0] + s * nudge, objective.targets) for s in (-1, 1)]
    slopes = np.subtract(*losses) / 2e-5 / (2 if objective.loss.has_log_link else 1)
    expected = slopes * objective.weights * (folds.holders != 0)
    np.testing.assert_allclose(residuals * hessians, expected, atol=1e-4)


def test_the_best_runs(case):
    rng = np.random.default_rng(case)
    n_bins, most = int(rng.integers(1, 9)), int(rng.integers(1, 6))
    values = np.triu(rng.normal(size=(n_bins + 1, n_bins + 1)), 1)
    values[(values == 0) | (rng.random(values.shape) < 0.2)] = -np.inf
    values[0, -1] = -1
    rates = rng.integers(5, size=(2, *values.shape)) + np.arange(n_bins + 1.0)
    starts = np.empty(most, np.int64)
    starts = starts[: best_runs(Runs(values, *rates), np.empty((most, *values.shape)), starts)]
    runs = starts, np.append(starts[1:], n_bins)
    assert starts[0] == 0
    assert (np.diff([rates[0][runs], rates[1][runs]]) > 0).all()
    assert values[runs].sum() == pytest.approx(naive.best_total(values, *rates, most))


def test_a_number_finds_its_bin(case):
    rng = np.random.default_rng(case)
    cuts = np.unique(rng.integers(-20, 20, rng.integers(30))) / 2
    specials = np.unique(rng.integers(-20, 20, rng.integers(3))) / 2
    axis = Axis.of_ranges((0, 0, 0), cuts, specials)
    numbers = np.r_[np.arange(-44, 44) / 4, np.inf, -np.inf, np.nan]
    expected = (numbers[:, None] > cuts).sum(axis=1)
    for index, code in enumerate([*specials, np.nan], len(cuts) + 1):
        expected[np.isclose(numbers, code, equal_nan=True)] = index
    table = numbers[:, None].astype([np.float32, np.float64][case % 2])
    assert bins_of([axis], table, 1)[0].tolist() == expected.tolist()
