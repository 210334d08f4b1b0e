"""Each tree's sample of the rows."""

import numpy as np

from fastml._base.classes import class_factors
from fastml._core.scales import tame_weights
from fastml._core.types import Array
from fastml._data.folds import group_numbers
from fastml._data.labelled import Labelled


class Bags:
    """A bootstrap makes `n_drawn` draws in proportion to the rows' weights, and counts them.
    With none, every tree gets the weights themselves. A group of rows is drawn as one."""

    def __init__(self, rows: Labelled, n_drawn: int | None, seed: int) -> None:
        self._weights = tame_weights(rows.weights)
        self._groups = None
        if rows.groups is not None and n_drawn is not None:
            self._groups = group_numbers(rows.groups, len(rows))
            sizes = np.bincount(self._groups, self._weights > 0)
            means = np.bincount(self._groups, self._weights) / np.maximum(sizes, 1)
            self._within_group = self._weights / np.where(means > 0, means, 1)[self._groups]
            self._weights = means
            n_drawn = max(round(n_drawn * np.count_nonzero(sizes) / sizes.sum()), 1)
        self._drawable = np.flatnonzero(self._weights)
        self._are_even = self._weights[self._drawable].min() == self._weights.max()
        self._n_drawn = n_drawn
        self._seed = seed

    def _count_draws(self, rng: np.random.Generator) -> Array:
        """Those of each row, or of each group."""
        weights = self._weights
        drawable = self._drawable
        if self._n_drawn is None:
            return weights
        if self._are_even and self._n_drawn <= 4 * len(drawable):
            drawn = rng.integers(len(drawable), size=self._n_drawn)
            if len(drawable) < len(weights):
                drawn = drawable[drawn]
            return np.bincount(drawn, minlength=len(weights)).astype(np.float64)
        counts = np.zeros(len(weights))
        counts[drawable] = rng.multinomial(self._n_drawn, weights[drawable] / weights.sum())
        return counts

    def draw(self, tree: int) -> tuple[Array, int]:
        """A tree's weight for each row, and its seed, which depend on nothing but its number."""
        rng = np.random.default_rng([self._seed, tree])
        bag = self._count_draws(rng)
        seed = int(rng.integers(2**62))
        if self._groups is not None:  # rounded at random, since whole weights are faster
            bag = np.floor(bag[self._groups] * self._within_group + rng.random(len(self._groups)))
        return bag, seed

    def is_left_out(self, tree: int) -> Array:
        """For each row, whether a tree drew neither it nor any other row of its group."""
        counts = self._count_draws(np.random.default_rng([self._seed, tree]))
        return np.asarray((counts if self._groups is None else counts[self._groups]) == 0)


def balanced(bag: Array, columns: list[Array]) -> Array:
    """The same bag, with equal weight for each class in it. Several targets' factors multiply."""
    weights = bag
    for labels in columns:
        totals = np.bincount(labels, bag)
        weights = weights * class_factors("balanced", totals, totals)[labels]
    return weights
