"""Finds the terms of two columns: grids, and curves of a difference or a ratio.

Each fold rates the candidates on its own training rows, and uses only those that it rates highly.
So its held-out rows can reject the pairs that noise chose.
"""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from fastml._additive.axes import NO_SUMS, Axis, Test, candidates_of
from fastml._additive.binning import write_bins
from fastml._additive.features import BinnedFeatures, new_curves
from fastml._additive.training import AdditiveTraining, new_room
from fastml._core import threads
from fastml._core.types import Array
from fastml._pairs.proposals import Columns
from fastml.kernels.additive.records import FOLDS, TERM
from fastml.kernels.additive.visits import screen
from fastml.kernels.binning.dense import read_features
from fastml.kernels.splits.kinds import COLUMN, PRODUCT

MOST_SEARCHED = 100  # features whose grids are rated, the most important first
_SAMPLE = 50_000  # rows that the candidates are rated on
_EDGE_ROWS = 512
_ROUGH_BINS = 32
_AT_ONCE = 512  # differences
_TEST_COST = 2  # of the curve of a difference, which must do better than a grid to be preferred
_RIVAL = 0.1  # of the best gain. Weaker candidates wait, lest they ride in on its evidence.
_EVIDENCE = 2  # standard errors by which the held-out loss must fall


@dataclass(frozen=True)
class Candidates:
    """Pairs of coarse features, and tests of two columns."""

    grids: Array
    tests: list[Test]

    def __len__(self) -> int:
        return len(self.grids) + len(self.tests)


def _by_importance(training: AdditiveTraining, features: BinnedFeatures) -> list[int]:
    """The features of the curves that vary, by the variance of their effects."""
    variances = {}
    for number, feature in enumerate(training.tables.terms["first"].tolist()):
        shares = features.counts[feature] / len(features.rows)
        effects = training.folds.shares @ training.effects_of(number)[0]
        if np.count_nonzero(shares) > 1:
            variances[feature] = (shares @ np.square(effects - shares @ effects)).sum()
    return sorted(variances, key=lambda feature: -variances[feature])


def all_grids(training: AdditiveTraining, features: BinnedFeatures) -> Array:
    """Of the features that may take part. A grid could undo a monotone curve."""
    constraints = features.parameters.constraints
    ranked = [
        feature
        for feature in _by_importance(training, features)
        if not (constraints and constraints.signs[features.axes[feature].columns].any())
    ]
    copies = map(features.coarse_copy, sorted(ranked[:MOST_SEARCHED]))
    return np.array(list(combinations(copies, 2)), np.int64).reshape(-1, 2)


def guess_tests(training: AdditiveTraining, features: BinnedFeatures) -> list[Test]:
    """Differences of like columns, and ratios. A grid serves for a product."""
    tests = (features.axes[feature].test for feature in _by_importance(training, features))
    numbers = set(features.schema.numbers.tolist())
    ranked = [column for kind, column, _ in tests if kind == COLUMN and column in numbers]
    if len(ranked) < 2:
        return []
    columns = Columns(features.rows.values, np.array(ranked))
    guesses = columns.pairs(int(np.clip(8 * len(ranked), 96, 1024)))
    if not len(guesses):
        return []
    is_offered = (guesses["kind"] != PRODUCT) & features.parameters.permits(guesses, NO_SUMS)
    return guesses[is_offered][["kind", "first", "second"]].tolist()


def _rough_axes(tests: list[Test], values: Array) -> list[Axis]:
    sample = np.ascontiguousarray(values[:: 1 + len(values) // _EDGE_ROWS])
    numbers = np.empty((len(tests), len(sample)))
    read_features(sample, candidates_of(tests), NO_SUMS, numbers)
    edges = np.sort(np.where(np.isnan(numbers), np.inf, numbers))
    edges = edges[:, :: 1 + len(sample) // _ROUGH_BINS]
    return list(map(Axis.of_ranges, tests, edges))


def _gains(bins: Array, state: Array, terms: Array, n_threads: int) -> Array:
    gains = np.zeros((len(terms), FOLDS))

    def job(counter: Array, _: int) -> None:
        screen(counter, new_room(terms, 1), bins, state, terms, gains)

    if len(terms):
        threads.share(job, n_threads, len(terms) * len(state) * (bins.shape[1] + 1000) / 4)
    return gains / terms["cost"][:, None]


def rate(training: AdditiveTraining, features: BinnedFeatures, candidates: Candidates) -> Array:
    """Candidates x folds: what the best cut of each would gain, over its cost."""
    n_rows = len(features.rows)
    sample: Array | slice = slice(None)
    if n_rows > _SAMPLE:
        sample = np.sort(np.random.default_rng(0).choice(n_rows, _SAMPLE, replace=False))
    state = np.ascontiguousarray(training.sampled_state(sample))
    state = state.reshape(len(state), -1)
    n_threads = training.n_threads
    bins = np.ascontiguousarray(features.bins[: len(features.axes), sample])
    gains = [_gains(bins, state, features.grids(candidates.grids), n_threads)]
    values = features.rows.values[sample]
    for first in range(0, len(candidates.tests), _AT_ONCE):
        axes = _rough_axes(candidates.tests[first : first + _AT_ONCE], values)
        bins = np.empty((len(axes), len(values)), np.uint16)
        write_bins(axes, values, n_threads, bins)
        curves = new_curves(axes, features.ridge)
        gains.append(_gains(bins, state, curves, n_threads) / _TEST_COST)
    return np.concatenate(gains)


def add_best(
    training: AdditiveTraining, features: BinnedFeatures, candidates: Candidates, count: int
) -> Candidates | None:
    """Boost with up to so many more terms. Return the other candidates; or None, and leave the
    fit as it was, unless the held-out rows support the new terms."""
    gains = rate(training, features, candidates)
    count = min(count, len(gains))
    is_chosen = np.zeros(len(gains), np.bool_)
    means = gains[:, training.folds.used].mean(axis=1)
    is_chosen[np.argsort(-means, kind="stable")[:count]] = True
    is_chosen &= means >= _RIVAL * means.max()
    is_own = gains >= np.sort(gains, axis=0)[-count]
    of_grids, of_tests = np.split(is_chosen, [len(candidates.grids)])
    tests = [test for test, chosen in zip(candidates.tests, of_tests, strict=True) if chosen]
    curves = features.curves(features.add(tests))
    curves["cost"] *= _TEST_COST
    terms = np.concatenate([features.grids(candidates.grids[of_grids]), curves], dtype=TERM)
    terms["folds"] = is_own[is_chosen] @ (1 << np.arange(FOLDS))

    before, losses = training.tables, training.held_out_losses()
    training.add_terms(terms)
    training.boost()
    if training.evidence_since(losses, features.rows.groups) < _EVIDENCE:
        training.go_back_to(before)
        return None
    others = [test for test, chosen in zip(candidates.tests, of_tests, strict=True) if not chosen]
    return Candidates(candidates.grids[~of_grids], others)
