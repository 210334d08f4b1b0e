"""Finds the tests between columns that held-out training rows support.

On each fold, three short runs of boosting see only its training rows:

    plain     ranks the columns, from which the guesses are made, and sets the loss to beat
    wide      is offered all the guesses, a few to a tree, and shows which are used
    narrow    is offered only those, and is scored against the plain one
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fastml._booster.parameters import Parameters
from fastml._booster.training import Training
from fastml._booster.trials import Budget, learnable, try_out
from fastml._core import threads
from fastml._core.scales import tame_weights
from fastml._core.types import Array
from fastml._data.folds import Fold, folds_within, group_numbers, make_folds
from fastml._data.inputs import dense
from fastml._data.labelled import Labelled
from fastml._data.schema import Schema
from fastml._data.source import TrainingData
from fastml._model.losses import Logistic, Softmax, SquaredError
from fastml._pairs.proposals import Columns
from fastml._trees.binning import find_bins
from fastml._trees.candidates import Tests, join_candidates, merge_candidates
from fastml.kernels.binning.records import Binning
from fastml.kernels.splits.kinds import COLUMN

_MOST_ROWS = 20_000  # a sample of which serves for more
_MANY_CLASSES = 10
_FEWEST_ROWS = 30
_MOST_CLASSES = 32  # the rarer ones count as one
_FOLDS = 3
_LEARNING = 12  # a run's most rounds, times its rate
_BINS = 64
_EDGE_ROWS = 2000
_EVIDENCE = 1.5  # standard errors by which the held-out loss must fall
_KEPT_GAIN = 0.95  # the tests that earn the rest of their joint gain are dropped


def search_rows(n_rows: int, n_classes: int) -> Array:
    """Those to search on, in order."""
    size = _MOST_ROWS if n_classes <= _MANY_CLASSES else _MOST_ROWS // 3
    if n_rows <= size:
        return np.arange(n_rows)
    return np.sort(np.random.default_rng(0).choice(n_rows, size, replace=False))


def _simplified(
    rows: Labelled, objective: Parameters, n_classes: int
) -> tuple[Labelled, Parameters]:
    """Dense rows with few classes and ordinary weights, and the parameters for short runs on
    them."""
    targets = rows.targets
    loss = objective.loss
    if n_classes > 2:
        by_size = np.argsort(-np.bincount(targets), kind="stable")
        targets = np.minimum(np.argsort(by_size), _MOST_CLASSES - 1)[targets]
    if n_classes:
        loss = Logistic(2) if targets.max() < 2 else Softmax(int(targets.max()) + 1)
    parameters = Parameters(
        loss,
        objective.offset,
        objective.constraints,
        rate=0.3,
        max_leaves=16,
        min_samples_leaf=min(20, 1 + len(rows) // 50),
        max_bins=_BINS,
        most_categories=32,
        cuts_subsets=False,
        max_memory=1e9,
        largest_target=float(np.abs(targets).max()),
    )
    if loss.n_classes > 2:  # each tree has one class to tell apart, and soon overfits it
        parameters = replace(parameters, n_cuts=4)
    if loss.n_classes > _MANY_CLASSES:  # rounds are dear
        parameters = replace(parameters, rate=0.6, max_leaves=8)
    weights = tame_weights(rows.weights)
    return replace(rows, values=dense(rows.values), targets=targets, weights=weights), parameters


class _Search:
    """What the folds share. Features are indices among the candidates of `binning`."""

    def __init__(
        self, rows: Labelled, schema: Schema, given: Tests, parameters: Parameters
    ) -> None:
        self.parameters = parameters
        self.rows = rows
        self._schema = schema
        self.binning = self._bins(given)
        self.plain = np.arange(len(self.binning.candidates))

    def _bins(self, tests: Tests) -> Binning:
        sample = np.ascontiguousarray(self.rows.values[:: -(-len(self.rows) // _EDGE_ROWS)])
        permitted = tests.candidates[self.parameters.permits(*tests)]
        return find_bins(sample, [], permitted, tests.sums, _BINS, 1)

    def offer(self, guesses: Tests) -> Array:
        """Add some candidates, and return their features."""
        old = self.binning
        new = self._bins(guesses)
        candidates = join_candidates(old.candidates, new.candidates)
        edges = np.vstack([old.edges, new.edges])
        self.binning = Binning(candidates, new.sums, edges, np.append(old.n_bins, new.n_bins))
        return np.arange(len(old.candidates), len(candidates))

    def run(
        self, fold: Fold, features: Array, budget: Budget, n_drawn: int | None = None
    ) -> tuple[Array, Array]:
        """Each held-out row's weighted loss, and every feature's share of the gain."""
        train, held_out = (self.rows[rows] for rows in fold)
        whole = self.binning
        tests = Tests(whole.candidates[features], whole.sums)
        bins = Binning(*tests, whole.edges[features], whole.n_bins[features])
        parameters = replace(self.parameters, max_features=n_drawn)
        run = Training(
            train,
            self._schema,
            tests,
            parameters,
            budget.n_threads,
            held_out=held_out,
            known_bins=bins,
        )
        trial = try_out([run], round(_LEARNING / parameters.rate), 0.2, budget)
        gains = np.zeros(len(whole.candidates))
        gains[features] = run.gains(trial.n_rounds)
        assert run.validation
        return run.validation.losses_of(trial.scores) * held_out.weights, gains / (gains.sum() or 1)


def _are_supported(savings: list[Array], groups: Array) -> bool:
    """Given what each fold's held-out rows gain, and the groups of them all."""
    pooled = np.bincount(group_numbers(groups, len(groups)), np.concatenate(savings))
    evidence = pooled.sum() / (np.sqrt(((pooled - pooled.mean()) ** 2).sum()) or np.inf)
    return bool(evidence > _EVIDENCE and all(saved.sum() > 0 for saved in savings))


def _best(features: Array, gains: Array, count: int) -> Array:
    ranked = features[np.argsort(-gains[features], kind="stable")[:count]]
    return ranked[gains[ranked] > 0]


def find_tests(
    rows: Labelled,
    schema: Schema,
    given: Tests,
    n_classes: int,
    budget: Budget,
    objective: Parameters,
    folds: list[Fold],
    with_sums: bool = False,
) -> Tests:
    """Candidates to add to those `given`, with the sums of both. `rows` are a sample, and
    `folds` are any that the user gave for them."""
    nothing = Tests(given.candidates[:0], given.sums)
    if len(rows) < _FEWEST_ROWS or len(schema.numbers) < 2:
        return nothing
    rows, parameters = _simplified(rows, objective, n_classes)
    folds = learnable(folds[-_FOLDS:] or make_folds(rows, _FOLDS, 0), rows.targets, parameters.loss)
    if not folds:
        return nothing
    search = _Search(rows, schema, given, parameters)
    quarter = budget.part(1 / 4)
    work = rows, parameters.loss
    plain = quarter.each(lambda fold, own: search.run(fold, search.plain, own), folds, *work)

    offered = search.binning.candidates
    is_number = (offered["kind"] == COLUMN) & np.isin(offered["first"], schema.numbers)
    numbers = np.flatnonzero(is_number)
    importances = np.sum([gains for _, gains in plain], axis=0)[numbers]
    ranked = numbers[np.argsort(-importances, kind="stable")]
    columns = Columns(rows.values, offered["first"][ranked])
    n_columns = len(columns.indices)
    if n_columns < 2 or budget.is_spent:
        return nothing
    guesses = Tests(columns.pairs(int(np.clip(8 * n_columns, 96, 1024))), given.sums)
    guessed = search.offer(guesses.with_sums(columns.sums()) if with_sums else guesses)
    n_kept = int(np.clip(n_columns * (4 if n_classes > 2 else 1.5), 12, 96))

    def with_guesses(fold: Fold, own: Budget) -> tuple[Array, Array]:
        n_drawn = (len(search.plain) + len(guessed)) // 3 + 1
        gains = search.run(fold, np.r_[search.plain, guessed], own.part(1 / 2), n_drawn)[1]
        return search.run(fold, np.r_[search.plain, _best(guessed, gains, n_kept)], own)

    narrow = budget.each(with_guesses, folds, *work)
    savings = [old[0] - new[0] for old, new in zip(plain, narrow, strict=True)]
    held = np.concatenate([held for _, held in folds])
    if not _are_supported(savings, group_numbers(rows.groups, len(rows))[held]):
        return nothing
    gains = np.sum([gains for _, gains in narrow], axis=0)
    kept = _best(guessed, gains, n_kept)
    kept = kept[np.cumsum(gains[kept]) - gains[kept] < _KEPT_GAIN * gains[kept].sum()]
    return Tests(search.binning.candidates[kept], search.binning.sums)


def _find_in_sample(
    rows: Labelled,
    n_jobs: int | None,
    schema: Schema,
    given: Tests,
    n_classes: int,
    objective: Parameters,
    folds: list[Fold],
) -> Array:
    budget = Budget(threads.count(n_jobs))
    return find_tests(rows, schema, given, n_classes, budget, objective, folds).candidates


def find_pairs(
    data: TrainingData,
    folds: Sequence[Fold],
    n_jobs: int | None,
    given: Tests,
    objective: Parameters | None = None,
) -> Array:
    """The candidates that `groups="auto"` adds, from a sample of the rows, wherever they are.
    `folds` are any that the user gave."""
    rows = data.rows.with_weight()
    objective = objective or Parameters(SquaredError())
    found = []
    for column, own in enumerate(rows.by_target() if data.target.is_several else [rows]):
        n_classes = len(data.target.labels[column]) if data.target.has_classes else 0
        sample = search_rows(len(own), n_classes)
        task = data.schema, given, n_classes, objective, folds_within(folds, sample)
        found += own[sample].each(_find_in_sample, n_jobs, *task)[:1]
    return merge_candidates(found)
