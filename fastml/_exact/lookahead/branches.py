"""A small tree on the rows' own numbers, whose thresholds can be moved to their best values."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import product

import numpy as np

from fastml._core.types import Array
from fastml._exact.lookahead.goals import Goals
from fastml._exact.lookahead.search import Split
from fastml._trees.rounding import round_between
from fastml.kernels.binning.dense import read_features
from fastml.kernels.binning.records import Binning
from fastml.kernels.exact.records import Limits
from fastml.kernels.splits.kinds import CATEGORY
from fastml.kernels.splits.records import SUBSET, THRESHOLD, TRUTH

_DOUBTED_ROWS = 8


@dataclass(frozen=True)
class Branch:
    """A leaf has no children."""

    feature: int = 0
    threshold: float = 0.0
    missing_left: bool = False
    codes: Array | None = None  # of the categories that leave the side of the missing values
    children: list["Branch"] = field(default_factory=list)


class Branches:
    """Makes and improves trees of all the rows that have some weight."""

    def __init__(
        self, values: Array, binning: Binning, goals: Goals, limits: Limits, blank_codes: Array
    ) -> None:
        self.binning = binning
        self.goals = goals
        self.prices = np.zeros(len(values))  # of a leaf, at each row
        self._values = values
        self._limits = limits
        self._blank_codes = blank_codes
        self._columns: dict[int, Array] = {}

    def numbers(self, feature: int) -> Array:
        """What one of the tests reads from every row."""
        if feature not in self._columns:
            numbers = np.empty((1, len(self._values)))
            tests = self.binning.candidates[feature : feature + 1]
            read_features(self._values, tests, self.binning.sums, numbers)
            self._columns[feature] = numbers[0]
        return self._columns[feature]

    def goes_left(self, branch: Branch, rows: Array) -> Array:
        """As in prediction."""
        numbers = self.numbers(branch.feature)[rows]
        if branch.codes is not None:
            return np.isin(numbers, branch.codes) != branch.missing_left
        return ~(numbers > branch.threshold) if branch.missing_left else numbers <= branch.threshold

    def parted(self, branch: Branch, rows: Array) -> list[tuple[Branch, Array]]:
        """Each child, with its rows."""
        if not branch.children:
            return []
        is_left = self.goes_left(branch, rows)
        return list(zip(branch.children, (rows[is_left], rows[~is_left]), strict=True))

    def leaves(self, branch: Branch, rows: Array) -> Iterator[Array]:
        """The rows of each."""
        if not branch.children:
            yield rows
        for child, own in self.parted(branch, rows):
            yield from self.leaves(child, own)

    def cost(self, branch: Branch, rows: Array) -> float:
        """With the prices of its leaves; or infinity, if a node is too small."""
        weight = self.goals.weights[rows].sum() * self.goals.weight_unit
        if len(rows) < self._limits.min_leaf or weight < self._limits.min_weight:
            return np.inf
        if not branch.children:
            return self.goals.cost(rows) + np.average(
                self.prices[rows], weights=self.goals.weights[rows]
            )
        if len(rows) < self._limits.min_split:
            return np.inf
        return sum(self.cost(child, own) for child, own in self.parted(branch, rows))

    def _of_categories(self, feature: int, rows: Array, is_left: Array) -> Branch:
        """Missing values and unknown categories go to the side of the rarer ones."""
        kind, column = self.binning.candidates[["kind", "first"]][feature].item()
        blank = self._blank_codes[column] if kind == CATEGORY else -1
        codes, rarities = [], []
        for side in rows[is_left], rows[~is_left]:
            own, indices = np.unique(self.numbers(feature)[side], return_inverse=True)
            weights = np.bincount(indices, self.goals.weights[side])
            codes.append(own)
            rarities.append(np.inf if np.isnan(own[-1]) else (1 / weights[own != blank]).sum())
        missing_left = bool(rarities[0] >= rarities[1])
        return Branch(feature, missing_left=missing_left, codes=codes[missing_left])

    def _parting(self, feature: int, rows: Array, is_left: Array, children: list[Branch]) -> Branch:
        """The test that parts some rows in that way. A threshold is a round number."""
        cut = self.binning.candidates["cut"][feature]
        if cut == SUBSET:
            return replace(self._of_categories(feature, rows, is_left), children=children)
        numbers = self.numbers(feature)[rows]
        is_missing = np.isnan(numbers)
        lows, highs = numbers[is_left & ~is_missing], numbers[~is_left & ~is_missing]
        if not len(lows) or not len(highs):
            return Branch(feature, np.inf, children=children if len(lows) else children[::-1])
        threshold = round_between(lows.max(keepdims=True), highs.min(keepdims=True))[0]
        weights = self.goals.weights[rows]
        missing_left = weights[is_left].sum() >= weights[~is_left].sum()
        if is_missing.any():
            missing_left = is_left[is_missing][0]
        return Branch(
            feature, 0.0 if cut == TRUTH else threshold, bool(missing_left), None, children
        )

    def from_split(self, split: Split | None, bins: Array, rows: Array) -> Branch:
        """Given the bins that the search read."""
        if split is None:
            return Branch()
        is_left = split.goes_left[bins[split.feature, rows]]
        sides = zip(split.children, (rows[is_left], rows[~is_left]), strict=True)
        children = [self.from_split(child, bins, own) for child, own in sides]
        return self._parting(split.feature, rows, is_left, children)

    def _errors(self, branch: Branch, own: Array, rows: Array) -> Array:
        """Those of some rows in a subtree whose means are of its `own` rows."""
        errors = np.zeros(len(self.goals.weights))
        for trained, tried in zip(self.leaves(branch, own), self.leaves(branch, rows), strict=True):
            errors[tried] = self.goals.errors(tried, self.goals.means(trained))
        return errors[rows]

    def _best_sides(self, branch: Branch, rows: Array) -> Array:
        """Which rows go left at the best threshold, with all that is below held still."""
        left, right = (self._errors(*side, rows) for side in self.parted(branch, rows))
        numbers = self.numbers(branch.feature)[rows]
        is_missing = np.isnan(numbers)
        distinct, ranks = np.unique(numbers[~is_missing], return_inverse=True)
        losses = np.cumsum(np.bincount(ranks, (left - right)[~is_missing]))
        is_left = numbers <= distinct[losses.argmin()]
        is_left[is_missing] = left[is_missing].sum() < right[is_missing].sum()
        return is_left

    def squared_errors(self, branch: Branch, rows: Array, goals: Goals) -> Array:
        """Each row's, with its weight. A small node may owe its fit to chance, so its rows keep
        much of their errors from the node above."""
        errors = goals.squared_errors(rows, goals.means(rows))
        for child, own in self.parted(branch, rows):
            places = np.searchsorted(rows, own)
            doubt = _DOUBTED_ROWS / (len(own) + _DOUBTED_ROWS)
            below = self.squared_errors(child, own, goals)
            errors[places] = doubt * errors[places] + (1 - doubt) * below
        return errors

    def polished(self, branch: Branch, rows: Array) -> Branch:
        """From the top down, move each threshold to where the tree's cost is lower."""
        if not branch.children:
            return branch
        is_left = self.goes_left(branch, rows)
        if self.binning.candidates["cut"][branch.feature] == THRESHOLD:
            better = self._best_sides(branch, rows)
            if 0 < better.sum() < len(rows) and (better != is_left).any():
                moved = self._parting(branch.feature, rows, better, branch.children)
                if self.cost(moved, rows) < self.cost(branch, rows) * (1 - 1e-12):
                    is_left = better
        sides = zip(branch.children, (rows[is_left], rows[~is_left]), strict=True)
        children = [self.polished(child, own) for child, own in sides]
        return self._parting(branch.feature, rows, is_left, children)

    def pruned(self, branch: Branch, rows: Array) -> list[tuple[float, Branch]]:
        """The least cost with one leaf, with two and so on, and the tree that has it."""
        best = [(self.goals.cost(rows), Branch())]
        if not branch.children:
            return best
        lefts, rights = (self.pruned(*side) for side in self.parted(branch, rows))
        best += [(np.inf, branch)] * (len(lefts) + len(rights) - 1)
        for (i, left), (j, right) in product(enumerate(lefts), enumerate(rights)):
            if left[0] + right[0] < best[i + j + 1][0]:
                best[i + j + 1] = left[0] + right[0], replace(branch, children=[left[1], right[1]])
        return best
