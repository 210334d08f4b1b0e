"""Ridge regression on the leaves of the trees, with the penalty that leaving cases out favours.

It works from the cases' Gram matrix, whose cost is cubic in their number. So many cases are dealt
into blocks, and the blocks' coefficients are averaged (Zhang, Duchi and Wainwright 2015).
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import solve

from fastml._core import threads
from fastml._core.types import Array
from fastml._data.folds import Fold, folds_within, group_numbers, partition
from fastml._data.labelled import Labelled
from fastml.kernels.series.records import LEAVES

BLOCK = 2400  # cases
_LARGEST_BLOCK = 3000
_MOST_FOLDS = 3  # of those that the user gives
_SCORED = 32  # cases at a time, so that their centred features stay in the cache
_PENALTIES = np.logspace(-4, 2, 13)  # where a case's squared length is 1 on average
# A leaf is divided by its own deviation plus this much of the mean one, so that one which few cases
# reach is not blown up to the size of the others.
_DAMPING = 0.3
# The trees are put in groups by how well they follow the goals, and each group is multiplied by one
# of these.
_EMPHASIS = np.exp(np.linspace(-0.5, 0.5, 8))


@dataclass(frozen=True)
class Ridge:
    """A case's scores are `(features - means) @ weights + intercepts`."""

    means: Array
    weights: Array  # features x outputs
    intercepts: Array

    def scores(self, features: Array) -> Array:
        """Cases x outputs."""
        products = np.empty((len(features), len(self.intercepts)))
        with threads.blas_on_one_thread():
            for top in range(0, len(features), _SCORED):
                cases = slice(top, top + _SCORED)
                products[cases] = (features[cases] - self.means) @ self.weights
        return products + self.intercepts

    def times(self, factor: float) -> "Ridge":
        """That whose scores are so many times these."""
        return Ridge(self.means, self.weights * factor, self.intercepts * factor)

    def blend(self, other: "Ridge", share: float) -> "Ridge":
        """That whose scores are a weighted mean of the two's, where the other has that share."""
        means = self.means + share * (other.means - self.means)
        own, others = (
            ((means - ridge.means)[:, None] * ridge.weights).sum(axis=0) + ridge.intercepts
            for ridge in (self, other)
        )
        weights = self.weights + share * (other.weights - self.weights)
        return Ridge(means, weights, own + share * (others - own))


def _by_tree(amounts: Array) -> Array:
    return amounts.reshape(-1, LEAVES).sum(axis=1)


def _by_size(groups: Array) -> list[Array]:
    """For each size that a group has, the cases of such groups, with a row for each."""
    order = np.argsort(groups, kind="stable")
    sizes = np.bincount(groups)[groups[order]]
    return [order[sizes == size].reshape(-1, size) for size in np.unique(sizes)]


def deal_blocks(cases: Labelled) -> list[Array]:
    """Each block has every class. A group stays whole, unless it would make a block too large."""
    n_blocks = -(-len(cases) // BLOCK)
    parts = partition(replace(cases, in_time_order=False), n_blocks, 0)
    sizes = np.bincount(parts, minlength=n_blocks)
    if sizes.max() > _LARGEST_BLOCK or not sizes.all():
        parts = partition(replace(cases, groups=None, in_time_order=False), n_blocks, 0)
    return [np.flatnonzero(parts == part) for part in range(n_blocks)]


class _Block:
    """Some cases, whose features it changes: they are centred, weighted and scaled, so that every
    tree has the same spread."""

    def __init__(self, features: Array, goals: Array, weights: Array, n_threads: int) -> None:
        self.weights = weights / weights.mean()
        self._roots = np.sqrt(self.weights)[:, None]
        self._intercepts = self.weights @ goals / len(goals)
        self._goals = (goals - self._intercepts) * self._roots
        self._features = features
        self._means = (self.weights / len(goals)).astype(np.float32) @ features
        features -= self._means
        if np.ptp(weights):
            features *= self._roots.astype(np.float32)
        self._factors, alignments = self._judge_trees()
        self._groups = np.array_split(np.argsort(alignments, kind="stable"), len(_EMPHASIS))
        self._plain, self._emphasised = self._grams(n_threads)

    def _judge_trees(self) -> tuple[Array, Array]:
        """Each feature's factor; and how much more alike each tree finds two cases whose goals are
        alike, which is its kernel-target alignment with no case paired with itself."""
        goals = self._goals.astype(np.float32)
        lengths = np.stack([np.ones(len(goals), np.float32), np.square(goals).sum(axis=1)])
        squares, with_self = lengths @ np.square(self._features)
        deviations = np.sqrt(squares / len(goals))
        factors = (deviations > 1e-5) / (deviations + _DAMPING * deviations.mean() + 1e-30)
        spreads = np.sqrt(_by_tree(np.square(factors * deviations)))
        factors /= np.repeat(np.where(spreads > 0, spreads, 1), LEAVES)
        factors /= np.sqrt(np.count_nonzero(spreads) or 1)
        products = np.square(goals.T @ self._features).sum(axis=0) - with_self
        return factors.astype(np.float32), _by_tree(products * np.square(factors))

    def _grams(self, n_threads: int) -> tuple[Array, Array]:
        """With no emphasis and with it. The groups are added in one order, on any threads."""
        n_cases = len(self._features)
        plain, emphasised = np.zeros((2, n_cases, n_cases))
        squares = np.square(_EMPHASIS) / np.square(_EMPHASIS).mean()

        def add(result: tuple[int, Array]) -> None:
            group, gram = result
            np.add(plain, gram, out=plain)
            np.add(emphasised, squares[group] * gram.astype(np.float64), out=emphasised)

        def multiply(group: int, _: Array) -> None:
            trees = self._groups[group]
            part = self._features.reshape(n_cases, -1, LEAVES).take(trees, axis=1)
            part *= self._factors.reshape(-1, LEAVES)[trees]
            part = part.reshape(n_cases, -1)
            in_order.put(group, (group, part @ part.T))

        in_order = threads.InOrder(add)
        threads.each(multiply, range(len(self._groups)), n_threads)
        return plain, emphasised

    def leave_out(self, groups: Array, folds: list[Fold]) -> tuple[float, Array]:
        """The best penalty, and each case's scores by the cases of the other groups; or else by the
        training cases of the fold that holds it out, and NaN if none does. There is no emphasis
        here, since the case's own goals have had a say in that."""
        values, vectors = np.linalg.eigh(self._plain)
        values = np.maximum(values, 0)
        projections = vectors.T @ self._goals
        cases = np.arange(len(values))
        if folds:
            sets = [np.setdiff1d(cases, train)[None] for train, _ in folds]
            scored = [held for _, held in folds]
        else:
            sets = _by_size(groups)
            scored = [each.ravel() for each in sets]
        own_vectors = [vectors[each] for each in sets]

        def errors(penalty: float) -> Array:
            """Those of cases that are left out together are their residuals, over their own block
            of the matrix that makes the residuals."""
            kept = penalty / (values + penalty)  # of each direction, in the residuals
            residuals = vectors @ (kept[:, None] * projections)
            result, found = np.full((2, *residuals.shape), np.nan)
            for left_out, own, held in zip(sets, own_vectors, scored, strict=True):
                roots = self._roots[left_out]
                blocks = (own * kept) @ own.mT - roots @ roots.mT / len(cases)
                blocks += 1e-12 * np.eye(left_out.shape[1])
                found[left_out] = np.linalg.solve(blocks, residuals[left_out])
                result[held] = found[held]
            return result

        best = min(_PENALTIES, key=lambda penalty: np.nansum(np.square(errors(penalty))))
        return best, (self._goals - errors(best)) / self._roots + self._intercepts

    def solve(self, penalty: float) -> Ridge:
        """The ridge of these cases."""
        penalised = self._emphasised + penalty * np.eye(len(self._goals))
        duals = solve(penalised, self._goals, assume_a="sym", check_finite=False)
        squares = np.empty(len(self._factors) // LEAVES)
        for trees, emphasis in zip(self._groups, _EMPHASIS, strict=True):
            squares[trees] = emphasis**2 / np.square(_EMPHASIS).mean()
        products = (duals.T.astype(np.float32) @ self._features).T
        weights = products * (np.repeat(squares, LEAVES) * np.square(self._factors))[:, None]
        return Ridge(
            self._means.astype(np.float64), np.ascontiguousarray(weights), self._intercepts
        )


def fit_ridge(
    features_of: Callable[[Array], Array],
    goals: Array,
    cases: Labelled,
    folds: Sequence[Fold],
    blocks: list[Array],
    n_threads: int,
) -> tuple[Ridge, Array]:
    """The ridge; and scores for the first block's cases, from fits that left out their groups.
    With the user's `folds`, the cases that those do not hold out have NaN."""
    weights = cases.weights
    groups = group_numbers(cases.groups, len(cases))
    first_groups = group_numbers(groups[blocks[0]], len(blocks[0]))
    if not first_groups.any():  # with no other group to judge by, each case is left out alone
        first_groups = np.arange(len(first_groups))
    first_folds = folds_within(folds, blocks[0])[-_MOST_FOLDS:]

    def fit_block(own: Array, penalty: float | None) -> tuple[Ridge, float, Array]:
        features = features_of(own)
        with threads.blas_on_one_thread():
            block = _Block(features, goals[own], weights[own], n_threads)
            scores = np.empty(0)
            if penalty is None:
                penalty, scores = block.leave_out(first_groups, first_folds)
            return block.solve(max(penalty / len(blocks), _PENALTIES[0])), penalty, scores

    first, penalty, scores = fit_block(blocks[0], None)
    if len(blocks) == 1:
        return first, scores
    others = first
    totals = np.array([weights[own].sum() for own in blocks])
    for index in range(1, len(blocks)):
        ridge, _, _ = fit_block(blocks[index], penalty)
        others = others.blend(ridge, totals[index] / totals[1 : index + 1].sum())
    is_shared = np.isin(groups[blocks[0]], groups[np.concatenate(blocks[1:])])
    if not folds and not is_shared.any():  # the other blocks together are more like the result
        scores = others.scores(features_of(blocks[0]))
    return others.blend(first, totals[0] / totals.sum()), scores
