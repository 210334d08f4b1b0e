"""Boosting's training rows: the source of its histograms, and of every other sum over rows."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from fastml._boost.plan import Plan
from fastml._boost.sparse import NO_CELLS, apply_sparse_bins
from fastml._core import threads
from fastml._core.types import Array
from fastml._data.labelled import Labelled
from fastml._trees.binning import apply_bins
from fastml._trees.fitted import Trees
from fastml._trees.prediction import add_trees
from fastml.kernels.boosting import scheduler
from fastml.kernels.boosting.records import (
    BINS,
    REQUEST,
    ROW_BLOCK,
    SPLIT,
    Fit,
    Shards,
    Tree,
)
from fastml.kernels.runtime.bundle import aligned
from fastml.kernels.splits.records import NODE
from fastml.kernels.splits.subsets import HEAD

_SHARD = 4096  # the fewest rows whose histograms repay adding them to the others'
_CALL = 2**26  # rows x blocks of features x splits to a call, after which Ctrl-C is heard
_SIGN = np.uint64(2**63)


def _histograms(plan: Plan, count: int) -> Array:
    """Room for the histograms of `count` nodes. Pages that are never used cost no memory."""
    return aligned(count * int(plan.starts[-1]), np.int64).reshape(count, -1)


def _new_tree(plan: Plan) -> Tree:
    n_nodes = 2 * plan.max_leaves
    return Tree(
        max_leaves=plan.max_leaves,
        max_depth=plan.recipe.max_depth,
        n_cuts=plan.recipe.n_cuts,
        min_leaf=plan.min_leaf,
        min_hessian=plan.min_hessian,
        l2=plan.l2,
        size=np.ones(1, np.int64),
        nodes=np.zeros(n_nodes, NODE),
        splits=np.zeros(n_nodes, SPLIT),
        depths=np.zeros(n_nodes, np.int64),
        slots=np.zeros(n_nodes, np.int64),
        histograms=_histograms(plan, plan.max_leaves),
        block_splits=np.zeros(2 * plan.n_blocks, SPLIT),
        orderings=np.zeros((plan.n_blocks, BINS), np.int64),
        keys=np.zeros((plan.n_blocks, BINS)),
        subsets=np.empty(plan.max_leaves * (HEAD + BINS), np.uint32),
        subsets_end=np.zeros(1, np.int64),
    )


def _bounds(size: int, n_shards: int) -> Array:
    n_row_blocks = -(-size // ROW_BLOCK)
    return np.minimum(np.arange(n_shards + 1) * n_row_blocks // n_shards * ROW_BLOCK, size)


def _workspace(plan: Plan, size: int, n_watched: int, n_threads: int) -> dict[str, Any]:
    """The fields of `Shards` that do not describe the rows themselves."""
    n_nodes = 2 * plan.max_leaves
    n_row_blocks = -(-size // ROW_BLOCK)
    n_shards = max(1, min(n_threads, size // _SHARD))
    bounds = _bounds(size, n_shards)
    if n_watched:
        bounds = np.append(bounds, size + _bounds(n_watched, n_shards)[1:])
    ranges = np.zeros((len(bounds) - 1, 2 * n_nodes + 8), np.int64)  # so threads share no line
    ranges[:, 0], ranges[:, 1] = bounds[:-1], bounds[1:]
    return {
        "bounds": bounds,
        "n_training": n_shards,
        "starts": plan.starts,
        "loss": plan.loss.code,
        "loss_parameter": plan.loss.parameter,
        "subsample": plan.recipe.subsample,
        "count_bits": plan.extent.n_rows.bit_length(),
        "rounded": np.ones(2 * size, np.int64),
        "rows": np.arange(bounds[-1], dtype=np.uint32),
        "ranges": ranges,
        "picked": np.empty(bounds[-1], np.uint32),
        "picked_rounded": np.empty(2 * size, np.int64),
        "n_picked": np.zeros(n_shards, np.int64),
        "request": np.zeros(1, REQUEST),
        "goes_left": np.zeros(BINS, np.uint8),
        "active": np.ones(len(plan.binning.candidates), np.uint8),
        "leaves": np.zeros(n_nodes, np.uint8),
        "steps": np.zeros(n_nodes),
        "block_sums": np.zeros((max(n_row_blocks, 1), 2 * plan.loss.n_outputs)),
        "histograms": _histograms(plan, n_shards),
        "leaf_sums": np.zeros((n_shards, 2 * n_nodes), np.int64),
    }


def _new_shards(
    plan: Plan, data: Labelled, tables: list[Any], identities: Array, n_threads: int
) -> Shards:
    size = len(data)
    n_watched = sum(map(len, tables)) - size
    if plan.is_sparse:
        bins = np.empty((plan.n_blocks, 0), np.uint8)
        sparse = apply_sparse_bins(tables, plan.binning, n_threads)
    else:
        parts = [apply_bins(values, plan.binning, n_threads) for values in tables]
        bins = np.hstack(parts) if n_watched else parts[0]
        sparse = NO_CELLS
    n_outputs = plan.loss.n_outputs
    weights = data.weights / plan.weight_unit
    uneven = weights[:0] if plan.extent.equal_weights else weights
    return Shards(
        identities=identities.astype(np.uint32),
        bins=bins,
        sparse=sparse,
        targets=data.targets / plan.target_unit,
        weights=weights,
        whole_weights=np.ceil(uneven / plan.whole_weight).astype(np.int64),
        scores=np.zeros((n_outputs, size + n_watched)),
        gradients=np.empty((n_outputs, size)),
        hessians=np.empty((n_outputs, size)),
        **_workspace(plan, size, n_watched, n_threads),
    )


def _as_floats(keys: Array) -> Array:
    """The floats that some 64-bit keys stand for, which sort as they do. No key is NaN."""
    floats = np.where(keys >= _SIGN, keys ^ _SIGN, ~keys).view(np.float64)
    return np.where(np.isnan(floats), np.where(keys >= _SIGN, np.inf, -np.inf), floats)


class Rows:
    """Rows in this process. `fastml.dask` has a subclass whose rows are on other machines.

    The `watched` rows are only scored.
    """

    def __init__(
        self,
        plan: Plan,
        data: Labelled,
        n_threads: int,
        identities: Array | None = None,
        watched: Labelled | None = None,
    ) -> None:
        identities = np.arange(len(data)) if identities is None else identities
        self.plan = plan
        self._size = len(data)
        self._tables = [data.values] if watched is None else [data.values, watched.values]
        self.shards = _new_shards(plan, data, self._tables, identities, n_threads)
        self.tree = _new_tree(plan)
        self._fit = Fit(
            self.shards, plan.binning, self.tree, aligned(scheduler.N_SIGNALS, np.int64)
        )
        self._n_threads = n_threads
        self._residuals: list[tuple[Array, Array]] = []

    def twin(self) -> "Rows":
        """The same rows, gradients and scores, on which one thread can grow a tree of its own."""
        shards = self.shards
        shared = (
            "identities",
            "bins",
            "sparse",
            "targets",
            "weights",
            "whole_weights",
            "scores",
            "gradients",
            "hessians",
        )
        twin = copy.copy(self)
        twin.shards = Shards(
            **{name: getattr(shards, name) for name in shared},
            **_workspace(self.plan, self._size, len(shards.rows) - self._size, 1),
        )
        twin.tree = _new_tree(self.plan)
        signals = aligned(scheduler.N_SIGNALS, np.int64)
        twin._fit = Fit(twin.shards, self.plan.binning, twin.tree, signals)
        return twin

    def run(self, stages: int) -> bool:
        """Run some of the scheduler's stages. Returns whether another split is requested."""
        return scheduler.run(self._fit, stages, 0)

    def grow(self) -> None:
        """Grow `tree` from its root."""
        n_blocks = 1 if self.plan.is_sparse else self.plan.n_blocks
        n_more = _CALL // (self.plan.extent.n_rows * n_blocks + int(self.plan.starts[-1]) // 8)
        growing = scheduler.run(self._fit, scheduler.FIRST_SPLIT, n_more)
        while growing:
            growing = scheduler.run(self._fit, scheduler.NEXT_SPLIT, n_more)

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
        for trees in earlier:
            for values, own in zip(self._tables, np.split(scores, [self._size]), strict=False):
                add_trees(trees, values, own, self._n_threads)
        self.shards.scores[:] = scores.T / self.plan.target_unit

    @property
    def watched_scores(self) -> Array:
        """Rows x outputs: a view that follows the fit."""
        return self.shards.scores[:, self._size :].T

    def target_sums(self, n_classes: int) -> Array:
        """Each class's weight; or, with no classes, the weight and the weighted sum of targets."""
        weights = self.shards.weights
        if n_classes:
            return np.bincount(self.shards.targets.astype(np.intp), weights, n_classes)
        return np.array([weights.sum(), (weights * self.shards.targets).sum()])

    def residual_exponents(self) -> Array:
        """The sum of the binary exponents of the residuals that are not zero, and their number."""
        residuals = self.shards.targets - self.shards.scores[0, : self._size]
        return np.array([np.frexp(residuals)[1].sum(dtype=np.int64), np.count_nonzero(residuals)])

    def sort_residuals(self, nodes: Array) -> None:
        """Prepare `weight_up_to` for the sampled rows of these nodes of the latest tree."""
        shards = self.shards
        self._residuals = []
        for node in nodes:
            ranges = shards.ranges[: shards.n_training, 2 * node : 2 * node + 2]
            rows = np.concatenate([shards.rows[start:end] for start, end in ranges])
            rows = rows[shards.rounded[1::2][rows] != 0]
            residuals = shards.targets[rows] - shards.scores[0, rows]
            order = np.argsort(residuals)
            weights_below = np.append(0, np.cumsum(shards.weights[rows[order]]))
            self._residuals.append((residuals[order], weights_below))

    def weight_up_to(self, probes: Array) -> Array:
        """For each of those nodes, the weight of the residuals at or below each of its probes."""
        found = []
        for (residuals, weights_below), own_probes in zip(self._residuals, probes, strict=True):
            found.append(weights_below[residuals.searchsorted(own_probes, "right")])
        return np.array(found)

    def residual_quantiles(self, nodes: Array, quantile: float) -> Array:
        """Each node's least residual with that share of the weight at or below it.

        It is found a byte at a time, from sums alone, so the rows need not be in one place.
        """
        self.sort_residuals(nodes)
        needed = self.weight_up_to(np.full((len(nodes), 1), np.inf)) * quantile * (1 - 1e-12)
        keys = np.zeros((len(nodes), 1), np.uint64)
        for shift in range(56, -1, -8):
            ends = keys + (np.arange(256, dtype=np.uint64) << shift) + (2**shift - 1)
            byte = np.argmax(self.weight_up_to(_as_floats(ends)) >= needed, axis=1, keepdims=True)
            keys += byte.astype(np.uint64) << shift
        return np.where(needed > 0, _as_floats(keys), 0.0)[:, 0]
