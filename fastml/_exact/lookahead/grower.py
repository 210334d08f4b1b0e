"""Grows a lookahead tree, in place of the greedy grower."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from fastml._booster.relatedness import relatedness
from fastml._core.settings import one_of, real_number
from fastml._core.types import Array
from fastml._data.labelled import Labelled
from fastml._data.schema import Schema
from fastml._data.target import Target
from fastml._exact.lookahead.branches import Branch, Branches
from fastml._exact.lookahead.goals import TIE_BREAK, Goals
from fastml._exact.lookahead.search import Effort, Search
from fastml._exact.shaping import Shape
from fastml._trees.binning import apply_bins, bins_of
from fastml._trees.candidates import Tests
from fastml._trees.node_tests import cycles_of
from fastml._trees.one_tree import OneTree, list_levels
from fastml._trees.subsets import pack
from fastml._trees.trees import Values
from fastml.kernels.binning.records import BINS, FEATURE_BLOCK, Binning
from fastml.kernels.exact.records import Limits
from fastml.kernels.lookahead.records import COUNT, FIRST_TARGET, HEAD, PRICE, WEIGHT, Sample
from fastml.kernels.splits.records import NODE, SUBSET

MAX_DEPTH = 6
COUNTING_ERRORS = "misclassification"
_MOST_CELLS = 2**31  # rows x candidates
_MOST_CLASSES = 1000
_MOST_SEARCHES = 3  # for a limit on the leaves
_ROOT_WIDTH = 16
_ROOT_FEATURES = 96
_ROOT_CELLS = 2e7
_FIRST_PRICE = 3  # of a leaf in the tree that shows the noise, by the variance of the targets
_POLISHES = 2
_CATEGORY_PRICE = 0.15


def check_settings(model: Any, target: Target) -> None:
    """Refuse those that a lookahead tree cannot keep to."""
    criteria = ["gini"] if target.has_classes else ["squared_error", "friedman_mse"]
    if target.classes is not None:
        criteria.append(COUNTING_ERRORS)
    one_of('With splitter="lookahead", criterion', model.criterion, criteria)
    for name in "max_features", "oblique", "monotonic_cst":
        if getattr(model, name) is not None and getattr(model, name) is not False:
            raise ValueError(f'splitter="lookahead" cannot be used with {name}.')


def check_depth(depth: int | None) -> int:
    """Which must be given, and be small."""
    if depth is None or depth > MAX_DEPTH:
        raise ValueError(
            f'splitter="lookahead" is for small trees, and needs a max_depth of at most '
            f"{MAX_DEPTH}, such as 3. It is {depth}."
        )
    return depth


def _new_sample(
    rows: Labelled, binning: Binning, goals: Goals, limits: Limits, n_classes: int, n_threads: int
) -> Sample:
    by_block = apply_bins(rows.values, binning, n_threads).reshape(-1, len(rows), FEATURE_BLOCK)
    bins = np.ascontiguousarray(by_block.transpose(0, 2, 1)).reshape(-1, len(rows))
    indices, amounts = goals.indices, goals.amounts
    of_errors = float(goals.counts_errors)
    if goals.has_classes and len(goals.units) == 2:  # for which one signed sum serves
        indices, amounts = np.zeros_like(indices), (2 * indices - 1) * np.sqrt(0.5)
        of_errors *= np.sqrt(0.5)
    n_sums = -(-(FIRST_TARGET + int(indices.max()) + 1) // HEAD) * HEAD
    heads = np.zeros((len(rows), HEAD))
    heads[:, COUNT] = 1
    heads[:, WEIGHT] = goals.weights
    indices = np.ascontiguousarray(FIRST_TARGET + indices, np.int32)
    amounts = np.ascontiguousarray(amounts * goals.weights[:, None])
    if n_sums == HEAD:
        np.put_along_axis(heads, indices, amounts, axis=1)
        indices, amounts = indices[:, :0].copy(), amounts[:, :0].copy()
    return Sample(
        bins=bins,
        missing_bins=binning.n_bins,
        has_subsets=binning.candidates["cut"] == SUBSET,
        relatedness=relatedness(rows.by_target()[0], n_classes, binning.candidates),
        heads=heads,
        indices=indices,
        amounts=amounts,
        n_sums=n_sums,
        min_rows=limits.min_leaf,
        min_weight=max(limits.min_weight / goals.weight_unit, 1e-12 * goals.weights.sum()),
        of_squares=TIE_BREAK if goals.counts_errors else 1.0,
        of_errors=of_errors,
        category_price=_CATEGORY_PRICE,
    )


class Lookahead:
    """The training rows of a tree that is searched for anew at each depth."""

    finished = False

    def __init__(
        self,
        rows: Labelled,
        goals: Goals,
        schema: Schema,
        tests: Tests,
        limits: Limits,
        leaf_price: Any,
        n_threads: int,
    ) -> None:
        """The rows must all have some weight."""
        if len(rows) * len(tests.candidates) > _MOST_CELLS or len(goals.units) > _MOST_CLASSES:
            raise ValueError(
                f'splitter="lookahead" takes up to {_MOST_CLASSES:,} classes, and rows times tests '
                f"of up to {_MOST_CELLS:,}. Here there are {len(goals.units):,}, and "
                f"{len(rows):,} times {len(tests.candidates):,}."
            )
        binning = bins_of(rows, *tests, BINS - 1, n_threads)
        n_classes = (
            0 if rows.targets.dtype.kind == "f" else int(rows.by_target()[0].targets.max()) + 1
        )
        self._sample = _new_sample(rows, binning, goals, limits, n_classes, n_threads)
        self._branches = Branches(rows.values.copy(), binning, goals, limits, schema.blank_codes)
        self._cycles = cycles_of(tests.candidates)
        self._rows = np.arange(len(rows))
        self._limits = limits
        self._leaf_price = real_number("leaf_price", leaf_price, 0)
        self._n_threads = n_threads

    def _features_for(self, rows: Array) -> Array:
        """A part of a date needs rows that span more than one of its cycles."""
        cycles = self._cycles
        is_allowed = np.ones(len(self._sample.missing_bins), np.bool_)
        for date in cycles.dates.tolist():
            seconds = self._branches.numbers(date)[rows]
            span = np.fmax.reduce(seconds) - np.fmin.reduce(seconds)
            is_part = (cycles.date_of == date) & (cycles.seconds > 0)
            is_allowed[is_part] = span > cycles.seconds[is_part]
        return np.flatnonzero(is_allowed)

    def _search(self, depth: int, prices: Array, width: int) -> Branch:
        """A leaf's price is the mean of its rows' `prices`."""
        self._branches.prices = prices
        self._sample.heads[:, PRICE] = prices * self._sample.heads[:, WEIGHT]
        price = float(np.average(prices, weights=self._sample.heads[:, WEIGHT]))
        halt = np.zeros(1, np.int64)
        search = Search(self._sample, price, self._limits.min_split, self._features_for, halt)
        effort = Effort(width, _ROOT_FEATURES, _ROOT_CELLS, self._n_threads)
        split = search.solve(self._rows, depth, effort).split
        tree = self._branches.from_split(split, self._sample.bins, self._rows)
        for _ in range(_POLISHES):
            tree = self._branches.polished(tree, self._rows)
        return tree

    def _noise(self, tree: Branch) -> Array:
        """What each row's noise costs, as a tree shows it. Half is the row's own error, so a leaf
        that picks out a few wild rows is dear."""
        errors = self._branches.squared_errors(tree, self._rows, self._branches.goals.tamed())
        return (errors + errors.mean()) / 2

    def _within(self, depth: int, prices: Array, most: int) -> Iterator[tuple[float, Branch]]:
        """Trees of at most so many leaves, with their costs. Higher prices give fewer leaves."""
        for _ in range(_MOST_SEARCHES):
            pruned = self._branches.pruned(self._search(depth, prices, _ROOT_WIDTH), self._rows)
            yield pruned[:most][-1]
            if len(pruned) <= most:
                return
            prices = np.maximum(1.5 * prices, (pruned[most - 2][0] - pruned[most][0]) / 2)

    def tree(self, depth: int | None, shape: Shape, scale: float) -> OneTree:
        """The best that is found. A limit on a split's gain acts as a price."""
        depth = check_depth(depth)
        quick = self._search(depth, _FIRST_PRICE * self._noise(Branch()), 1)
        least = self._limits.min_gain / scale / scale / self._branches.goals.cost_unit
        prices = np.maximum(self._leaf_price * self._noise(quick), least)
        if shape.max_leaves is None:
            return self._as_tree(self._search(depth, prices, _ROOT_WIDTH))
        most = shape.max_leaves
        depths = range(min(most.bit_length() - 1, depth), min(most - 1, depth) + 1)
        found = (each for own in depths for each in self._within(own, prices, most))
        return self._as_tree(min(found, key=lambda each: each[0])[1])

    def _as_tree(self, root: Branch) -> OneTree:
        branches = self._branches
        goals = branches.goals
        in_order = [(root, self._rows)]
        for branch, rows in in_order:  # which grows as it is read
            in_order += branches.parted(branch, rows)
        nodes = np.zeros(len(in_order), NODE)
        splits = [number for number, (branch, _) in enumerate(in_order) if branch.children]
        subsets = {}
        for index, number in enumerate(splits):
            branch = in_order[number][0]
            kind, first, second, _ = branches.binning.candidates[branch.feature].item()
            nodes[number] = (
                branch.threshold,
                2 * index + 1,
                first,
                second,
                kind,
                branch.missing_left,
            )
            if branch.codes is not None:
                subsets[number] = branch.codes.astype(np.int64)
        owners = np.repeat(np.arange(len(subsets)), np.fromiter(map(len, subsets.values()), int))
        codes = np.concatenate([np.empty(0, np.int64), *subsets.values()])
        words, nodes["second"][list(subsets)] = pack(owners, codes, len(subsets))
        by_node = [rows for _, rows in in_order]
        return OneTree(
            nodes=nodes,
            starts=np.array([0, len(nodes)]),
            values=Values.of(
                goals.centres + goals.units * np.array(list(map(goals.means, by_node)))
            ),
            sizes=np.array(list(map(len, by_node))),
            weights=goals.weight_unit * np.array([goals.weights[rows].sum() for rows in by_node]),
            costs=np.array(list(map(goals.impurity, by_node))),
            subsets=words,
            sums=branches.binning.sums,
            level_starts=list_levels(nodes["left"].copy())[1],
        )
