"""The targets of a lookahead tree, as numbers whose squared error is its cost."""

from dataclasses import dataclass, replace

import numpy as np

from fastml._core.scales import tame_scale
from fastml._core.types import Array
from fastml._data.target import Target
from fastml.kernels.exact.records import Targets

TIE_BREAK = 0.05  # of the Gini impurity, which is added to a count of errors


@dataclass(frozen=True)
class Goals:
    """Each row adds some `amounts` to the outputs at some `indices`: 1 to each of its classes, or
    each of its centred targets. A leaf's values are `centres` plus `units` times its means."""

    indices: Array
    amounts: Array
    weights: Array  # whose largest is 1
    centres: Array
    units: Array
    cost_unit: float  # of the tree's own costs
    weight_unit: float
    counts_errors: bool = False  # which the search then does, though the costs stay squared

    @property
    def has_classes(self) -> bool:
        """Whether there are outputs that a row adds nothing to."""
        return self.indices.shape[1] < len(self.units)

    @classmethod
    def of(cls, target: Target, coded: Array, targets: Targets, scale: float) -> "Goals":
        """For the rows that have some weight. The tree's costs are in `scale` squared."""
        kept = targets.weights > 0
        weight_unit = float(targets.weights.max())
        weights = np.maximum(targets.weights[kept] / weight_unit, 1e-300)
        coded = coded.reshape(len(coded), -1)[kept]
        cost_unit = weight_unit / target.n_columns
        zeros, ones = np.zeros(target.n_outputs), np.ones(target.n_outputs)
        if target.has_classes:
            indices = coded + np.cumsum([0, *map(len, target.labels[:-1])])
            return cls(indices, np.ones(coded.shape), weights, zeros, ones, cost_unit, weight_unit)
        units = targets.units if len(targets.units) else ones
        size = tame_scale(coded / units)
        amounts = coded / units / size
        centres = np.median(amounts, axis=0)
        indices = np.broadcast_to(np.arange(target.n_outputs), coded.shape)
        units = units * size
        cost_unit *= (size / scale) ** 2
        return cls(
            indices, amounts - centres, weights, centres * units, units, cost_unit, weight_unit
        )

    def tamed(self) -> "Goals":
        """With the few farthest targets drawn in, lest a glitch pass for noise in every row."""
        n_far = min(2 + len(self.amounts) // 1000, len(self.amounts) // 10)
        reach = 2 * np.sort(np.abs(self.amounts), axis=0)[-1 - n_far]
        return replace(self, amounts=np.clip(self.amounts, -reach, reach))

    def means(self, rows: Array) -> Array:
        """Of each output."""
        weights = self.weights[rows]
        weighted = self.amounts[rows] * weights[:, None]
        sums = np.bincount(self.indices[rows].ravel(), weighted.ravel(), len(self.units))
        return sums / weights.sum()

    def squared_errors(self, rows: Array, means: Array) -> Array:
        """Each row's weighted squared error, if it is predicted by some means."""
        own = means[self.indices[rows]]
        errors = np.square(self.amounts[rows] - own).sum(axis=1)
        if self.has_classes:  # for the classes that the row is not of
            errors += np.maximum(means @ means - np.square(own).sum(axis=1), 0)
        return errors * self.weights[rows]

    def errors(self, rows: Array, means: Array) -> Array:
        """Likewise, what the search minimises."""
        squares = self.squared_errors(rows, means)
        if not self.counts_errors:
            return squares
        return self.weights[rows] * (self.indices[rows, 0] != means.argmax()) + TIE_BREAK * squares

    def cost(self, rows: Array) -> float:
        """The errors of some rows as one leaf."""
        return float(self.errors(rows, self.means(rows)).sum())

    def impurity(self, rows: Array) -> float:
        """And their cost as the fitted tree holds it."""
        return self.cost_unit * float(self.squared_errors(rows, self.means(rows)).sum())
