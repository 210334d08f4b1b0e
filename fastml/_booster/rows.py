"""Boosting's training rows: the source of its histograms, and of every other sum over rows."""

import copy
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from fastml._booster.encoding import FOLDS, folds_of, slots_of, with_fold
from fastml._booster.plan import BoostingPlan, Penalty
from fastml._booster.sparse import NO_CELLS, apply_sparse_bins
from fastml._core import threads
from fastml._core.types import Array
from fastml._data.labelled import Labelled
from fastml._trees.binning import apply_bins
from fastml._trees.node_tests import cycles_of
from fastml._trees.prediction import add_trees
from fastml._trees.trees import Trees, are_equal
from fastml.kernels.binning.records import BINS, FEATURE_BLOCK, ROW_BLOCK
from fastml.kernels.boosting import derivatives, scheduler
from fastml.kernels.boosting.quantiles import sum_exponents
from fastml.kernels.boosting.records import (
    FEWEST_COUNT_BITS,
    N_SUMS,
    REQUEST,
    SPLIT,
    BoostingFit,
    Shards,
    Tree,
)
from fastml.kernels.runtime.bundle import aligned
from fastml.kernels.splits.records import NODE
from fastml.kernels.splits.subsets import HEAD

_SHARD = 4096  # the fewest rows whose histograms repay adding them to the others'
_CALL = 2**26  # rows x blocks of features x splits to a call, after which Ctrl-C is heard


def _histograms(plan: BoostingPlan, count: int) -> Array:
    """Room for the histograms of `count` nodes. Pages that are never used cost no memory."""
    return aligned(count * int(plan.starts[-1]), np.int64).reshape(count, -1)


def _new_tree(plan: BoostingPlan) -> Tree:
    n_nodes = 2 * plan.max_leaves
    candidates = plan.binning.candidates
    cycles = cycles_of(candidates)
    directions = np.empty(0, np.int64)
    groups = np.empty((len(candidates), 0), np.int64)
    if plan.parameters.constraints:
        directions, groups = plan.parameters.constraints.for_kernels(candidates, plan.binning.sums)
    return Tree(
        directions=directions,
        bounds=np.tile([-np.inf, np.inf], (n_nodes, 1)),
        feature_groups=groups,
        node_groups=np.full((n_nodes, groups.shape[1]), -1),
        max_leaves=plan.max_leaves,
        max_depth=plan.parameters.max_depth,
        n_cuts=plan.parameters.n_cuts,
        min_leaf=plan.parameters.min_leaf(plan.summary.n_rows),
        cycles=cycles,
        blank_codes=plan.blank_codes,
        spans=np.zeros((len(cycles.date_of), 2)),
        relatedness=plan.usable_relatedness,
        doubts=np.zeros(len(candidates)),
        size=np.ones(1, np.int64),
        kept=np.arange(n_nodes),
        pruning=np.zeros((n_nodes, 2)),
        nodes=np.zeros(n_nodes, NODE),
        splits=np.zeros(n_nodes, SPLIT),
        depths=np.zeros(n_nodes, np.int64),
        slots=np.zeros(n_nodes, np.int64),
        histograms=_histograms(plan, plan.max_leaves),
        block_splits=np.zeros(2 * plan.n_blocks, SPLIT),
        orderings=np.zeros((plan.n_blocks, BINS), np.int64),
        keys=np.zeros((plan.n_blocks, BINS + 8)),
        running_sums=np.zeros((plan.n_blocks, 2 * (BINS + 8)), np.int64),
        subsets=np.empty(plan.max_leaves * (HEAD + BINS), np.uint32),
        subsets_end=np.zeros(1, np.int64),
    )


def _bounds(size: int, n_shards: int) -> Array:
    n_row_blocks = -(-size // ROW_BLOCK)
    return np.minimum(np.arange(n_shards + 1) * n_row_blocks // n_shards * ROW_BLOCK, size)


def _workspace(plan: BoostingPlan, size: int, n_validation: int, n_threads: int) -> dict[str, Any]:
    """The fields of `Shards` that do not describe the rows themselves."""
    n_nodes = 2 * plan.max_leaves
    n_row_blocks = -(-size // ROW_BLOCK)
    n_shards = max(1, min(n_threads, size // _SHARD))
    bounds = _bounds(size, n_shards)
    if n_validation:
        bounds = np.append(bounds, size + _bounds(n_validation, n_shards)[1:])
    ranges = np.zeros((len(bounds) - 1, 2 * n_nodes + 8), np.int64)  # so threads share no line
    ranges[:, 0], ranges[:, 1] = bounds[:-1], bounds[1:]
    return {
        "bounds": bounds,
        "n_training": n_shards,
        "starts": plan.starts,
        "loss": derivatives.ALL.index(plan.loss.kernel),
        "loss_parameters": np.array(plan.loss.parameters, np.float64),
        "subsample": plan.parameters.subsample,
        "count_bits": max(plan.summary.n_rows.bit_length(), FEWEST_COUNT_BITS),
        "rounded": np.ones(2 * size, np.int64),
        "rows": np.arange(bounds[-1], dtype=np.uint32),
        "ranges": ranges,
        "picked": np.empty(bounds[-1], np.uint32),
        "picked_rounded": np.empty(2 * size, np.int64),
        "n_picked": np.zeros(n_shards, np.int64),
        "residuals": np.empty((2, size)),
        "request": np.zeros(1, REQUEST),
        "goes_left": np.zeros(BINS, np.uint8),
        "active": np.ones(len(plan.binning.candidates), np.uint8),
        "leaves": np.zeros(n_nodes, np.uint8),
        "steps": np.zeros(n_nodes),
        "block_sums": np.zeros((max(n_row_blocks, 1), N_SUMS * plan.loss.n_outputs)),
        "histograms": _histograms(plan, n_shards),
        "leaf_sums": np.zeros((n_shards, 2 * n_nodes), np.int64),
        "squares": np.zeros((n_shards, n_nodes)),
    }


def _new_shards(
    plan: BoostingPlan,
    data: Labelled,
    tables: list[Any],
    identities: Array,
    n_threads: int,
    like: Shards | None,
) -> Shards:
    size = len(data)
    n_validation = sum(map(len, tables)) - size
    if like:
        bins, sparse = like.bins, like.sparse
    elif plan.is_sparse:
        bins = np.empty((plan.n_blocks, 0), np.uint8)
        sparse = apply_sparse_bins(tables, plan.binning, n_threads)
    else:
        parts = [apply_bins(values, plan.binning, n_threads) for values in tables]
        bins = np.hstack(parts) if n_validation else parts[0]
        sparse = NO_CELLS
    n_outputs = plan.loss.n_outputs
    weights = data.weights / plan.weight_unit
    uneven = weights[:0] if plan.summary.equal_weights else weights
    return Shards(
        identities=identities.astype(np.uint32),
        bins=bins,
        sparse=sparse,
        targets=data.targets / plan.target_unit,
        weights=weights,
        whole_weights=np.ceil(uneven / plan.whole_weight).astype(np.int64),
        scores=np.zeros((n_outputs, size + n_validation)),
        gradients=np.empty((n_outputs, size)),
        hessians=np.empty((n_outputs, size)),
        typical_residuals=np.ones(n_outputs),
        **_workspace(plan, size, n_validation, n_threads),
    )


class BinnedRows:
    """Rows in this process. `fastml.dask` has a subclass whose rows are on other machines.

    The `validation` rows are only scored. `like` has the bins of the same rows, if any does.
    """

    penalty: Penalty
    first_noise: Array  # of each output, at the baseline

    def __init__(
        self,
        plan: BoostingPlan,
        data: Labelled,
        n_threads: int,
        identities: Array | None = None,
        validation: Labelled | None = None,
        like: Shards | None = None,
    ) -> None:
        identities = np.arange(len(data)) if identities is None else identities
        self.plan = plan
        self._folds = folds_of(data, identities) if plan.encoding.counts else identities[:0]
        self._size = len(data)
        self._tables = [data.values] if validation is None else [data.values, validation.values]
        self.shards = _new_shards(plan, data, self._tables, identities, n_threads, like)
        self.tree = _new_tree(plan)
        signals = aligned(scheduler.N_SIGNALS, np.int64)
        self._fit = BoostingFit(self.shards, plan.binning, self.tree, signals)
        self._n_threads = n_threads
        self._encodings: list[Array] = []
        self.largest_target = plan.summary.largest_target
        self.has_offsets = bool(plan.parameters.offset)
        if self.has_offsets:
            self.start_from(np.zeros(plan.loss.n_outputs), [])

    def twin(self) -> "BinnedRows":
        """The same rows, gradients and scores, on which one thread can grow a tree of its own."""
        twin = copy.copy(self)
        n_validation = len(self.shards.rows) - self._size
        twin.shards = replace(self.shards, **_workspace(self.plan, self._size, n_validation, 1))
        twin.tree = replace(_new_tree(self.plan), doubts=self.tree.doubts)
        signals = aligned(scheduler.N_SIGNALS, np.int64)
        twin._fit = BoostingFit(twin.shards, self.plan.binning, twin.tree, signals)
        return twin

    def run(self, stages: int) -> bool:
        """Run some of the scheduler's stages. Returns whether another split is requested."""
        if stages & scheduler.DIFFERENTIATE:
            self.plan.loss.prepare(self.shards)
        return scheduler.run(self._fit, stages, 0)

    def grow(self) -> None:
        """Grow `tree` from its root."""
        n_blocks = 1 if self.plan.is_sparse else self.plan.n_blocks
        n_more = _CALL // (self.plan.summary.n_rows * n_blocks + int(self.plan.starts[-1]) // 8)
        growing = scheduler.run(self._fit, scheduler.FIRST_SPLIT, n_more)
        while growing:
            growing = scheduler.run(self._fit, scheduler.NEXT_SPLIT, n_more)

    def prune(self) -> None:
        """Take the splits that the request's bar refuses out of `tree`."""
        self.run(scheduler.SQUARES | scheduler.PRUNE)

    @contextmanager
    def helped(self) -> Iterator[None]:
        """Keep the other threads at hand for `run`."""

        def serve() -> None:
            scheduler.run(self._fit, scheduler.SERVE, 0)

        scheduler.run(self._fit, 0, 0)  # no stage: compiles before the helpers wait on it
        n_useful = max(self.shards.n_training, self.plan.n_blocks // 2)
        n_helpers = min(self._n_threads, n_useful, threads.cores()) - 1
        with threads.beside(serve, n_helpers, self._fit.signals[scheduler.DISMISSED :]):
            yield

    def start_from(self, baseline: Array, earlier: list[Trees]) -> None:
        """Set the scores to those of a model."""
        scores = np.tile(baseline, (len(self.shards.rows), 1))
        if self.has_offsets:
            offsets = [self.plan.parameters.offset.of(table) for table in self._tables]
            scores += np.concatenate(offsets)[:, None]
        for trees in earlier:
            self._add_as_trained(trees, scores[: self._size])
            for values in self._tables[1:]:
                add_trees(trees, values, scores[self._size :], self._n_threads)
        self.shards.scores[:] = scores.T / self.plan.target_unit

    def _add_as_trained(self, trees: Trees, scores: Array) -> None:
        """Trees that have this fit's own encodings read each row's fold's, as when they grew."""
        if not self._encodings or not are_equal(trees.sums, self.plan.binning.sums):
            add_trees(trees, self._tables[0], scores, self._n_threads)
            return
        folds = self._folds
        for fold in np.unique(folds):
            rows = np.flatnonzero(folds == fold)
            own = replace(trees, sums=with_fold(trees.sums, self._encodings, fold))
            scores[rows] = add_trees(own, self._tables[0][rows], scores[rows], self._n_threads)

    def tally_categories(self) -> Array:
        """The latest gradients and hessians, as `Encoding.tally` sums them."""
        shards = self.shards
        folds = self._folds
        return self.plan.encoding.tally(self._tables[0], folds, shards.gradients, shards.hessians)

    def encode(self, tables: list[Array]) -> None:
        """Write the target encodings, and the rows' bins of them."""
        self._encodings = tables
        encoding = self.plan.encoding
        binning = self.plan.binning
        encoding.write(tables, binning)
        folds = np.full(len(self.shards.rows), FOLDS)
        folds[: self._size] = self._folds
        for feature, table in zip(encoding.features(binning), tables, strict=True):
            column = binning.candidates["first"][feature]
            slots = slots_of(np.concatenate([values[:, column] for values in self._tables]))
            bins = np.searchsorted(binning.edges[feature], table).astype(np.uint8)
            block, member = divmod(feature, FEATURE_BLOCK)
            self.shards.bins[block, member::FEATURE_BLOCK] = bins[folds, slots]

    @property
    def validation_scores(self) -> Array:
        """Rows x outputs: a view that follows the fit."""
        return self.shards.scores[:, self._size :].T

    def total(self, measure: Callable[[Array, Array, Array], Any]) -> Any:
        """What a function of the targets, the first scores and the weights comes to."""
        shards = self.shards
        return measure(shards.targets, shards.scores[0, : self._size], shards.weights)

    def total_by_leaf(
        self, measure: Callable[[Array, Array], Array], nodes: Array, steps: Array
    ) -> Array:
        """For each of the latest tree's leaves, the weighted sum of `measure(targets, first
        scores)` over its sampled rows, if it took that step."""
        shards = self.shards
        leaves = np.empty(self._size, np.intp)
        for leaf, node in enumerate(nodes):
            for start, end in shards.ranges[: shards.n_training, 2 * node : 2 * node + 2]:
                leaves[shards.rows[start:end]] = leaf
        amounts = measure(shards.targets, shards.scores[0, : self._size] + steps[leaves])
        is_sampled = shards.rounded[1::2] != 0
        return np.bincount(leaves, np.where(is_sampled, amounts * shards.weights, 0), len(nodes))

    def differentiate(self) -> Array:
        """Write the gradients and hessians. Returns, for each output, the sums of the gradients'
        sizes, of the hessians and of the squared gradients."""
        if self.plan.loss.follows_residuals:
            self.shards.typical_residuals[:] = self.typical_residuals()
        self.run(scheduler.DIFFERENTIATE)
        return self.shards.block_sums.sum(axis=0).reshape(-1, N_SUMS)

    def mean_hessian(self) -> float:
        """The weighted mean over the rows and the outputs."""
        summary = self.plan.summary
        weight = summary.mean_weight / self.plan.weight_unit * summary.n_rows
        return float(self.differentiate()[:, 1].mean() / weight)

    def exponent_sums(self) -> Array:
        """As `sum_exponents` writes them."""
        sums = np.empty((self.plan.loss.n_outputs, 2), np.int64)
        sum_exponents(self.shards, sums)
        return sums

    def typical_residuals(self) -> Array:
        """For each output, about the residuals' geometric mean."""
        exponents, counts = self.exponent_sums().T
        return 2.0 ** np.minimum(exponents / np.maximum(counts, 1), 1000)

    def residual_quantiles(self, nodes: Array, quantile: float) -> Array:
        """Each node's least residual with that share of its sampled rows' weight at or below it."""
        self.shards.leaves[:] = False
        self.shards.leaves[nodes] = True
        self.shards.request["quantile"] = quantile
        self.run(scheduler.QUANTILES)
        return self.shards.steps[nodes]
