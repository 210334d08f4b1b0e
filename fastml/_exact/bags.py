"""Each tree's sample of the rows."""

import numpy as np

from fastml._base.classes import class_factors
from fastml._core.scales import tame_weights
from fastml._core.types import Array


class Bags:
    """A bootstrap makes `n_drawn` draws in proportion to the rows' weights, and counts them.
    With none, every tree gets the weights themselves."""

    def __init__(self, weights: Array, n_drawn: int | None, seed: int) -> None:
        self._weights = tame_weights(weights)
        self._rows = np.flatnonzero(self._weights)
        self._are_even = self._weights[self._rows].min() == self._weights.max()
        self._n_drawn = n_drawn
        self._seed = seed

    def draw(self, tree: int) -> tuple[Array, int]:
        """A tree's weight for each row, and its seed, which depend on nothing but its number."""
        rng = np.random.default_rng([self._seed, tree])
        weights = self._weights
        rows = self._rows
        if self._n_drawn is None:
            bag = weights
        elif self._are_even and self._n_drawn <= 4 * len(rows):
            drawn = rng.integers(len(rows), size=self._n_drawn)
            if len(rows) < len(weights):
                drawn = rows[drawn]
            bag = np.bincount(drawn, minlength=len(weights)).astype(np.float64)
        else:
            bag = np.zeros(len(weights))
            bag[rows] = rng.multinomial(self._n_drawn, weights[rows] / weights.sum())
        return bag, int(rng.integers(2**62))


def balanced(bag: Array, columns: list[Array]) -> Array:
    """The same bag, with equal weight for each class in it. Several targets' factors multiply."""
    weights = bag
    for labels in columns:
        totals = np.bincount(labels, bag)
        weights = weights * class_factors("balanced", totals, totals)[labels]
    return weights
