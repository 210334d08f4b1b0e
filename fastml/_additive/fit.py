"""An additive fit, from rows to terms: single columns first, and then pairs."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fastml._additive.axes import Test
from fastml._additive.features import BinnedFeatures
from fastml._additive.finishing import finish
from fastml._additive.folds import Folds
from fastml._additive.objective import Objective
from fastml._additive.pairs import MOST_SEARCHED, Candidates, add_best, all_grids, guess_tests
from fastml._additive.part import TermSum
from fastml._additive.training import AdditiveTraining
from fastml._booster.parameters import Parameters
from fastml._core import threads
from fastml._core.scales import ramp
from fastml._core.types import Array
from fastml._data.labelled import Labelled
from fastml._data.schema import Schema

_MOST_BATCHES = 5
_EVIDENCE = 0.5, 2  # standard errors at which the curves begin to count, and count in full


@dataclass(frozen=True)
class Wanted:
    """The terms that a model's settings ask for."""

    singles: list[Test]
    grids: list[tuple[int, int]]  # that are given, as indices among the singles
    tests: list[Test] | None  # of two columns, to choose from; or None to guess some
    seeks_grids: bool
    n_pairs: int  # the most that are chosen


class Fitted(NamedTuple):
    """With each row's scores from the fold that holds it out, if one does."""

    part: TermSum
    baseline: Array
    held_out_scores: Array


def _add_singles(training: AdditiveTraining, features: BinnedFeatures, wanted: Wanted) -> None:
    """The best round can owe its place to chance. So effects with little evidence are shrunk."""
    training.add_terms(features.curves(features.add(wanted.singles)))
    training.settle_levels()
    losses = training.held_out_losses()
    training.boost()
    trust = ramp(training.evidence_since(losses, features.rows.groups), *_EVIDENCE)
    if trust < 1:
        training.tables.effects[:] *= trust
        training.go_back_to(training.tables)


def _add_pairs(training: AdditiveTraining, features: BinnedFeatures, wanted: Wanted) -> None:
    """In batches of at most half, since the best candidates at one time are often much alike."""
    grids = all_grids(training, features) if wanted.seeks_grids else np.empty((0, 2), np.int64)
    tests = guess_tests(training, features) if wanted.tests is None else wanted.tests
    if wanted.grids:
        copies = [list(map(features.coarse_copy, pair)) for pair in wanted.grids]
        training.add_terms(features.grids(np.array(copies)))
        training.boost()
    candidates = Candidates(grids, tests)
    n_spare = max(len(candidates) - wanted.n_pairs, 0)
    for _ in range(_MOST_BATCHES):
        count = min(len(candidates) - n_spare, -(-wanted.n_pairs // 2))
        others = add_best(training, features, candidates, count) if count else None
        if others is None:
            break
        candidates = others


def fit_terms(
    rows: Labelled,
    schema: Schema,
    parameters: Parameters,
    wanted: Wanted,
    folds: Folds,
    n_threads: int,
) -> Fitted:
    """All the rows must have some weight. `parameters` gives the loss, offset and constraints."""
    offsets = parameters.offset.of(rows.values)
    objective = Objective.of(parameters.loss, rows, offsets)
    n_copies = min(len(wanted.singles), MOST_SEARCHED + 2 * len(wanted.grids))
    n_features = len(wanted.singles) + n_copies + wanted.n_pairs
    training = AdditiveTraining(objective, folds, n_features, n_threads)
    features = BinnedFeatures(rows, schema, parameters, training)

    _add_singles(training, features, wanted)
    with threads.blas_on_one_thread():
        if wanted.n_pairs or wanted.grids:
            _add_pairs(training, features, wanted)
        terms, added = finish(training, features)

    part = TermSum(tuple(terms), objective.loss.n_outputs)
    baseline = objective.baseline + added
    held_out = training.rows.held_out_scores
    scores = part.scores(rows.values, np.zeros(held_out.shape), n_threads) / objective.unit
    scores += baseline + objective.offsets[:, None]
    imbalance = objective.imbalance(scores, held_out, folds.is_held)
    objective.warn_of_wild(scores + imbalance)
    held_out = held_out + imbalance - objective.offsets[:, None]
    return Fitted(
        part,
        objective.shift + objective.unit * (baseline + imbalance),
        objective.shift + objective.unit * held_out + offsets[:, None],
    )
