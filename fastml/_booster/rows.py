"""Boosting's training rows: the source of its histograms, and of every other sum over rows."""

import copy
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from fastml._booster.encoding import FOLDS, folds_of, slots_of, with_fold
from fastml._booster.plan import BoostingPlan
from fastml._booster.workspace import new_fit, new_shards, new_tree, tree_fields
from fastml._core import threads
from fastml._core.types import Array
from fastml._data.labelled import Labelled
from fastml._trees.prediction import add_trees
from fastml._trees.trees import Trees, are_equal
from fastml.kernels.binning.records import BINS, FEATURE_BLOCK
from fastml.kernels.boosting import sampling, scheduler
from fastml.kernels.boosting.records import N_SUMS, OUTPUT, Shards

_CALL = 2**26  # rows x blocks of features x splits to a call, after which Ctrl-C is heard


def _weighted_targets(targets: Array, scores: Array, weights: Array) -> float:
    return float((weights * targets).sum())


class BinnedRows:
    """Rows in this process. `fastml.dask` has a subclass whose rows are on other machines.

    The `validation` rows are only scored. `like` has the bins of the same rows, if any does.
    """

    def __init__(
        self,
        plan: BoostingPlan,
        data: Labelled,
        n_threads: int,
        identities: Array | None = None,
        validation: Labelled | None = None,
        like: Shards | None = None,
    ) -> None:
        self.plan = plan
        self._folds = np.empty(0, np.int64)
        if plan.encoding.counts:
            self._folds = folds_of(data, np.arange(len(data)) if identities is None else identities)
        self._size = len(data)
        self._tables = [data.values] if validation is None else [data.values, validation.values]
        self.shards = new_shards(plan, data, self._tables, identities, n_threads, like)
        self.tree = new_tree(plan)
        self.outputs = np.zeros(plan.loss.n_outputs, OUTPUT)
        self._fit = new_fit(plan, self.shards, self.outputs, self.tree)
        n_blocks = 1 if plan.is_sparse else plan.n_blocks
        self._n_splits = _CALL // (plan.summary.n_rows * n_blocks + int(plan.starts[-1]) // 8)
        self._n_threads = n_threads
        self._encodings: list[Array] = []
        self.largest_target = plan.summary.largest_target
        self.has_offsets = bool(plan.parameters.offset or plan.line)
        if self.has_offsets:
            self.start_from(np.zeros(plan.loss.n_outputs), [])

    def twin(self) -> "BinnedRows":
        """The same rows, gradients and scores, on which one thread can grow a tree of its own."""
        twin = copy.copy(self)
        n_validation = len(self.validation_scores)
        twin.shards = replace(self.shards, **tree_fields(self.plan, self._size, n_validation, 1))
        twin.tree = replace(new_tree(self.plan), doubts=self.tree.doubts)
        twin._fit = new_fit(self.plan, twin.shards, self.outputs, twin.tree)
        return twin

    def run(self, stages: int) -> None:
        """Run some of the scheduler's stages. A tree that they begin is grown to its end."""
        if stages & scheduler.DIFFERENTIATE:
            if self.plan.loss.follows_residuals:
                self.shards.derivatives.typical_residuals[:] = self.typical_residuals()
            self.plan.loss.prepare(self.shards.derivatives)
        while scheduler.run(self._fit, stages, self._n_splits):
            stages = scheduler.NEXT_SPLIT | stages & -scheduler.ROUTE

    @property
    def owners(self) -> Array:
        """For each leaf of the grown tree, the leaf of the pruned one that has its rows."""
        return self.tree.owners[: self.shards.request[0]["n_nodes"] // 2 + 1]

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
        if not earlier and not self.has_offsets:
            self.shards.scores[:] = baseline[:, None] / self.plan.target_unit
            return
        scores = np.tile(baseline, (len(self.shards.row_leaves), 1))
        if line := self.plan.line:
            scores += np.concatenate([line.scores(table) for table in self._tables])
        if self.plan.parameters.offset:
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
        folds = np.full(len(self.shards.row_leaves), FOLDS)
        folds[: self._size] = self._folds
        for feature, table in zip(encoding.features(binning), tables, strict=True):
            column = binning.candidates["first"][feature]
            slots = slots_of(np.concatenate([values[:, column] for values in self._tables]))
            bins = np.searchsorted(binning.edges[feature], table).astype(np.uint8)
            block, member = divmod(feature, FEATURE_BLOCK)
            self.shards.bins[block, member::FEATURE_BLOCK] = bins[folds, slots]

    def count_bins(self) -> Array:
        """The training rows in each bin, as features, in whole blocks, x BINS."""
        counts = np.zeros((self.plan.n_blocks * FEATURE_BLOCK, BINS), np.int64)
        work = self.shards.bins.size
        threads.run(sampling.count_bins, self._n_threads, work, self.shards, counts)
        return counts

    def mark_rare_rows(self, rarities: Array) -> None:
        """Given those of the bins, which are laid out as their counts."""
        work = self.shards.bins.size
        threads.run(sampling.mark_rare_rows, self._n_threads, work, self.shards, rarities)

    @property
    def validation_scores(self) -> Array:
        """Rows x outputs: a view that follows the fit."""
        return self.shards.scores[:, self._size :].T

    def total(self, measure: Callable[[Array, Array, Array], Any]) -> Any:
        """What a function of the targets, the first scores and the weights comes to."""
        shards = self.shards
        return measure(shards.targets, shards.scores[0, : self._size], shards.weights)

    def total_by_leaf(self, measure: Callable[[Array, Array], Array], steps: Array) -> Array:
        """For each of the latest tree's leaves, the weighted sum of `measure(targets, first
        scores)` over its rows in the bag, if it took that step."""
        return np.bincount(self.owners, self.total_by_grown_leaf(measure, steps[self.owners]))

    def total_by_grown_leaf(self, measure: Callable[[Array, Array], Array], steps: Array) -> Array:
        """The same, for the leaves before pruning."""
        shards = self.shards
        row_leaves = shards.row_leaves[: self._size]
        amounts = measure(shards.targets, shards.scores[0, : self._size] + steps[row_leaves // 2])
        return np.bincount(row_leaves, amounts * shards.weights, 2 * len(steps))[::2]

    def _sum_blocks(self, stage: int) -> Array:
        """Outputs x N_SUMS."""
        self.run(stage)
        return self.shards.totals.reshape(-1, N_SUMS)

    def total_of_means(self) -> float:
        """Under a log link, the weighted sum of the predictions."""
        return float(self._sum_blocks(scheduler.MEANS)[0, 0])

    @cached_property
    def total_of_targets(self) -> float:
        """Likewise for the targets."""
        return float(self.total(_weighted_targets))

    def differentiate(self) -> Array:
        """Write the gradients and hessians. Returns, for each output, the sums of the gradients'
        sizes, of the hessians and of the squared gradients."""
        return self._sum_blocks(scheduler.DIFFERENTIATE)

    def mean_hessian(self) -> float:
        """The weighted mean over the rows and the outputs."""
        summary = self.plan.summary
        weight = summary.mean_weight / self.plan.weight_unit * summary.n_rows
        return float(self.differentiate()[:, 1].mean() / weight)

    def typical_residuals(self) -> Array:
        """For each output, about the residuals' geometric mean."""
        exponents, counts, _ = self._sum_blocks(scheduler.EXPONENTS).T
        return 2.0 ** np.minimum(exponents / np.maximum(counts, 1), 1000)

    def residual_quantile(self, quantile: float) -> float:
        """Before the first tree: the least residual with that share of the weight up to it."""
        self.run(scheduler.ROUTE)
        return float(self.leaf_quantiles(np.zeros(1, np.intp), quantile)[0])

    def leaf_quantiles(self, leaves: Array, quantile: float) -> Array:
        """The same for the rows in the bag of some of the latest tree's leaves."""
        groups = np.full(len(self.owners), -1)
        groups[leaves] = np.arange(len(leaves))
        return self.group_quantiles(groups[self.owners], quantile)

    def group_quantiles(self, groups: Array, quantile: float) -> Array:
        """The same for groups of the leaves before pruning, given each one's group or -1."""
        self._fit.quantiles.groups[: len(groups)] = groups
        self.shards.request["quantile"] = quantile
        self.run(scheduler.GATHER | scheduler.QUANTILES)
        return self._fit.quantiles.found[: groups.max() + 1].copy()
