"""Searches for a small tree, on bins.

The last two levels are solved exactly. A higher node tries the few splits that do best two levels
deep, and the one that does best alone, and keeps whichever has the best subtrees.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from fastml._core import threads
from fastml._core.types import Array
from fastml.kernels.binning.records import BINS
from fastml.kernels.lookahead.pairs import PairRoom, rate_pairs
from fastml.kernels.lookahead.records import (
    FIRST_TARGET,
    HEAD,
    MOST_CUTS,
    PRICE,
    WEIGHT,
    Node,
    Room,
    Sample,
)
from fastml.kernels.lookahead.singles import plan_node, rate_singles

_BEST_SINGLE = -1  # in place of a cut
_FEWEST_BINS = 16
_NARROWING = 4  # of the width, from a node to its children
_LOWER_FEATURES = 32  # whose pairs are rated below the root
_LAST_WIDTH = 2  # two levels from the bottom, where the scores are exact but for the coarse bins
_CUTS_PER_FEATURE = 2
_APART = 0.15  # of a feature's bins, between two of its cuts that are tried
_CLIMBERS = 2  # of the best splits, whose neighbouring cuts are tried too
_CLIMBING_WIDTH = 8  # from which they are


@dataclass(frozen=True)
class Split:
    """A child that is None is a leaf."""

    feature: int
    goes_left: Array  # for each bin
    children: tuple["Split | None", "Split | None"] = None, None


class Found(NamedTuple):
    """The sum of the leaves' scores less the splits' prices, and the tree that has it."""

    score: float
    split: Split | None


class Effort(NamedTuple):
    """How hard one node searches."""

    width: int  # the splits that it tries, besides the best single one
    n_features: int  # whose pairs it rates
    n_cells: float  # in the histograms of all those pairs
    n_threads: int


def _new_room(n_sums: int) -> Room:
    return Room(
        histogram=np.empty((BINS, n_sums)),
        running=np.empty((MOST_CUTS, n_sums)),
        order=np.empty(BINS + 1, np.int64),
        keys=np.empty(BINS),
        direction=np.empty((2, n_sums)),
        lists=np.empty((2, MOST_CUTS), np.int32),
    )


def _split_of(node: Node, index: int, cut: int) -> Split:
    if cut == _BEST_SINGLE:
        return Split(int(node.features[index]), node.best_lefts[index] > 0)
    is_left = np.zeros(BINS, np.bool_)
    while cut:
        is_left[node.members[index, cut]] = True
        cut = node.parents[index, cut]
    return Split(int(node.features[index]), is_left[node.coarse_bins[index]])


def _best_of(options: list[Found]) -> Found:
    """The first of those that tie, to rounding."""
    most = max(option.score for option in options)
    return next(option for option in options if option.score >= most - 1e-12 * abs(most))


@dataclass(frozen=True)
class Search:
    """`features_for(rows)` gives those that a node of the sample's rows may test."""

    sample: Sample
    price: float
    min_split: int
    features_for: Callable[[Array], Array]
    halt: Array

    def _leaf_score(self, rows: Array) -> float:
        sample = self.sample
        indices, amounts = sample.indices[rows].ravel(), sample.amounts[rows].ravel()
        sums = np.bincount(indices, amounts, sample.n_sums).astype(np.float64)
        sums[:HEAD] += sample.heads[rows].sum(axis=0)
        squares = sample.of_squares * np.square(sums[FIRST_TARGET:]).sum()
        most = np.abs(sums[FIRST_TARGET:]).max()
        return float((squares - sums[PRICE]) / sums[WEIGHT] + sample.of_errors * most)

    def _count_bins(self, features: Array, n_rows: int, effort: Effort) -> int:
        """As many as the effort allows, or as cost no more than the rows do."""
        counts = np.arange(1, BINS)
        sums = np.minimum(counts[:, None], self.sample.missing_bins[features]).sum(axis=1)
        allowed = np.searchsorted(self.sample.n_sums * sums**2 / 2, effort.n_cells)
        free = np.sqrt(n_rows / self.sample.n_sums)
        return int(np.clip(max(allowed, free), _FEWEST_BINS, BINS - 1))

    def _plan(self, rows: Array, features: Array, n_bins: int, room: Room) -> tuple[Node, Array]:
        count = len(features)
        node = Node(
            features=features,
            bins=np.empty((count, len(rows)), np.uint8),
            coarse_bins=np.zeros((count, BINS), np.uint8),
            n_bins=np.empty(count, np.int64),
            parents=np.empty((count, MOST_CUTS), np.int32),
            members=np.empty((count, MOST_CUTS), np.int32),
            n_cuts=np.empty(count, np.int64),
            prices=np.empty(count),
            best_lefts=np.zeros((count, BINS), np.uint8),
            heads=self.sample.heads.take(rows, axis=0),
            indices=self.sample.indices.take(rows, axis=0),
            amounts=self.sample.amounts.take(rows, axis=0),
        )
        sides = np.full((count, 2 * MOST_CUTS), -np.inf)
        plan_node(self.sample, rows, self.price, n_bins, room, node, sides)
        return node, sides

    def _two_levels(self, node: Node, sides: Array, n_threads: int) -> Array:
        """Features x cuts: the score of each with the best splits below it."""
        n_sums, n_bins, n_cuts = self.sample.n_sums, node.n_bins.max(), node.n_cuts.max()
        results = []

        def job(counter: Array, _: int) -> None:
            room = PairRoom(
                histogram=np.empty(n_bins * n_bins * n_sums),
                lines=np.empty(n_cuts * n_bins * n_sums),
                lefts=np.zeros((n_sums, MOST_CUTS)),
                wholes=np.zeros((n_sums, MOST_CUTS)),
                sides=sides.copy(),
            )
            rate_pairs(counter, self.sample, node, room)
            results.append(room.sides)

        threads.share(job, n_threads, len(sides) ** 2 * (node.bins.shape[1] + n_cuts**2) / 4)
        best = np.max(results, axis=0)
        return best[:, :n_cuts] + best[:, MOST_CUTS:][:, :n_cuts] - node.prices[:, None]

    def _promising(self, node: Node, scores: Array, count: int) -> list[tuple[int, int]]:
        """The features and cuts that score best, of which few are of one feature, and none are
        close together."""
        scores = scores.copy()
        chosen: list[tuple[int, int]] = []
        while len(chosen) < count and scores.max() > -np.inf:
            index, cut = map(int, np.unravel_index(scores.argmax(), scores.shape))
            chosen.append((index, cut))
            reach = int(_APART * node.n_bins[index])
            scores[index, max(cut - reach, 0) : cut + reach + 1] = -np.inf
            if sum(other == index for other, _ in chosen) == _CUTS_PER_FEATURE:
                scores[index] = -np.inf
        return chosen

    def _ranked(self, rows: Array, room: Room) -> tuple[Array, float]:
        """The features that can split the rows, from the best down, and the first one's score."""
        features = self.features_for(rows)
        scores = np.empty(len(features))
        rate_singles(self.sample, rows, features, self.price, room, scores)
        order = np.argsort(-scores, kind="stable")[: np.count_nonzero(scores > -np.inf)]
        return features[order], scores.max(initial=-np.inf)

    def solve(self, rows: Array, depth: int, effort: Effort, hints: Array | None = None) -> Found:
        """`hints` are the features that did best at the node above."""
        leaf = Found(self._leaf_score(rows), None)
        if not depth or len(rows) < self.min_split or threads.stopped(self.halt):
            return leaf
        room = _new_room(self.sample.n_sums)
        ranked, best_single = self._ranked(rows, room)
        if not len(ranked):
            return leaf
        if depth > 1:
            return _best_of([leaf, *self._look_ahead(rows, depth, effort, ranked, hints, room)])
        node, _ = self._plan(rows, ranked[:1], BINS - 1, room)
        return _best_of([leaf, Found(best_single, _split_of(node, 0, _BEST_SINGLE))])

    def _complete(
        self,
        rows: Array,
        depth: int,
        effort: Effort,
        hints: Array | None,
        node: Node,
        choice: tuple[int, int],
    ) -> Found:
        """One of a node's splits, with the subtrees that so much effort finds."""
        split = _split_of(node, *choice)
        is_left = split.goes_left[self.sample.bins[split.feature, rows]]
        left = self.solve(rows[is_left], depth - 1, effort, hints)
        right = self.solve(rows[~is_left], depth - 1, effort, hints)
        whole = Split(split.feature, split.goes_left, (left.split, right.split))
        return Found(left.score + right.score - node.prices[choice[0]], whole)

    def _look_ahead(
        self,
        rows: Array,
        depth: int,
        effort: Effort,
        ranked: Array,
        hints: Array | None,
        room: Room,
    ) -> list[Found]:
        if hints is not None and len(ranked) > effort.n_features:
            is_first = np.isin(ranked, np.append(ranked[0], hints[: effort.n_features // 2]))
            ranked = ranked[np.argsort(~is_first, kind="stable")]
        ranked = ranked[: effort.n_features]
        node, sides = self._plan(rows, ranked, self._count_bins(ranked, len(rows), effort), room)
        scores = self._two_levels(node, sides, effort.n_threads)
        width = effort.width if depth > 2 else min(effort.width, _LAST_WIDTH)
        hints = ranked[np.argsort(-scores.max(axis=1), kind="stable")]
        n_cells = effort.n_cells / 2 / (width + 1)
        below = Effort(max(width // _NARROWING, 1), _LOWER_FEATURES, n_cells, 0)
        tried: dict[tuple[int, int], Found] = {}

        def try_out(choices: list[tuple[int, int]]) -> None:
            def complete(choice: tuple[int, int], counter: Array) -> Found:
                search = replace(self, halt=counter) if effort.n_threads else self
                return search._complete(rows, depth, below, hints, node, choice)

            new = [choice for choice in dict.fromkeys(choices) if choice not in tried]
            tried.update(zip(new, threads.each(complete, new, effort.n_threads), strict=True))

        try_out([(0, _BEST_SINGLE), *self._promising(node, scores, width)])
        # The best cut for two levels is seldom quite the best for more, so try its neighbours.
        step = int(node.n_bins.max()) // 8 if width >= _CLIMBING_WIDTH else 0
        while step:
            cuts = [choice for choice in tried if choice[1] != _BEST_SINGLE]
            best = sorted(cuts, key=lambda choice: -tried[choice].score)[:_CLIMBERS]
            near = [(index, cut + way) for index, cut in best for way in (-step, step)]
            near = [(index, cut) for index, cut in near if 0 < cut < node.n_cuts[index]]
            try_out([choice for choice in near if scores[choice] > -np.inf])
            step //= 2
        return list(tried.values())
