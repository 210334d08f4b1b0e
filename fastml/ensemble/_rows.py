"""Boosting's training rows: the source of its histograms, and of every other sum over rows."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from fastml import _threads
from fastml.ensemble._binning import apply_bins
from fastml.ensemble._stack import Stack
from fastml.kernels.boosting import crew
from fastml.kernels.boosting.records import (
    BAND,
    BINS,
    BLOCK,
    BUD,
    CUT,
    ORDER,
    STRIDE,
    Binning,
    Sapling,
    Shards,
)
from fastml.kernels.bundle import aligned
from fastml.kernels.records import NODE, Array, Windows
from fastml.tree._training import Labelled, tame_scale

_SHARD = 4096  # the fewest rows whose histograms repay adding them to the others'


@dataclass(frozen=True)
class Extent:
    """How many rows there are, and the size of their numbers."""

    n_rows: int
    mean_weight: float
    largest_target: float

    @classmethod
    def of(cls, rows: Labelled) -> "Extent":
        """That of some rows."""
        unit = tame_scale(rows.weights)
        mean_weight = max(float((rows.weights / unit).mean()) * unit, 5e-324)
        return cls(len(rows), mean_weight, float(np.abs(rows.targets).max()))

    def __add__(self, other: "Extent") -> "Extent":
        n_rows = self.n_rows + other.n_rows
        mean = self.mean_weight + (other.mean_weight - self.mean_weight) * (other.n_rows / n_rows)
        return Extent(n_rows, mean, max(self.largest_target, other.largest_target))


@dataclass(frozen=True)
class Plan:
    """All that is settled before the first tree, the same wherever the rows are."""

    binning: Binning
    windows: Windows
    n_rows: int
    n_outputs: int
    loss: int
    quantile: float
    subsample: float
    max_leaves: int
    max_depth: int
    min_leaf: int
    min_hessian: float
    l2: float
    target_unit: (
        float  # the rows' targets and scores are in this unit, and their weights in the next
    )
    weight_unit: float
    subset_bytes: int

    @property
    def n_bands(self) -> int:
        """The number of groups of `BAND` features."""
        return -(-len(self.binning.candidates) // BAND)

    def histograms(self, count: int) -> Array:
        """Room for the histograms of `count` nodes. Pages that are never used cost no memory."""
        return aligned(count * self.n_bands * BAND * STRIDE, np.int64).reshape(count, -1)

    def new_sapling(self) -> Sapling:
        """Room for a tree."""
        return Sapling(
            max_leaves=self.max_leaves,
            max_depth=self.max_depth,
            min_leaf=self.min_leaf,
            min_hessian=self.min_hessian,
            l2=self.l2,
            size=np.ones(1, np.int64),
            nodes=np.zeros(2 * self.max_leaves, NODE),
            cuts=np.zeros(2 * self.max_leaves, CUT),
            buds=np.zeros(2 * self.max_leaves, BUD),
            slots=self.histograms(self.max_leaves),
            band_cuts=np.zeros(2 * self.n_bands, CUT),
            orderings=np.zeros((self.n_bands, BINS), np.int64),
            keys=np.zeros((self.n_bands, BINS)),
            subset_bytes=self.subset_bytes,
            subsets=np.zeros(self.max_leaves * self.subset_bytes, np.uint8),
        )


class Rows:
    """Rows in this process. `fastml.dask` has a subclass whose rows are on other machines."""

    def __init__(
        self, plan: Plan, data: Labelled, threads: int, identities: Array | None = None
    ) -> None:
        values, self._threads = data.values, threads
        self.plan, self.sapling, self._values = plan, plan.new_sapling(), values
        self._board = aligned(crew.BOARD, np.int64)
        size, n_shards = len(values), max(1, min(threads, len(values) // _SHARD))
        n_blocks = -(-size // BLOCK)
        self.shards = Shards(
            bounds=np.minimum(np.arange(n_shards + 1) * n_blocks // n_shards * BLOCK, size),
            identities=np.arange(size, dtype=np.uint32)
            if identities is None
            else identities.astype(np.uint32),
            bins=apply_bins(values, plan.binning, plan.windows, threads),
            loss=plan.loss,
            quantile=plan.quantile,
            subsample=plan.subsample,
            count_bits=plan.n_rows.bit_length(),
            targets=data.targets / plan.target_unit,
            weights=data.weights / plan.weight_unit,
            scores=np.zeros((size, plan.n_outputs)),
            slopes=np.empty((plan.n_outputs, 2 * size)),
            pairs=np.ones(2 * size, np.int64),
            rows=np.arange(size, dtype=np.uint32),
            ranges=np.zeros((n_shards, 4 * plan.max_leaves + 8), np.int64),
            picked=np.empty(size, np.uint32),
            picked_pairs=np.empty(2 * size, np.int64),
            n_picked=np.zeros(n_shards, np.int64),
            orders=np.zeros(1, ORDER),
            goes_left=np.zeros(BINS, np.uint8),
            active=np.ones(len(plan.binning.candidates), np.uint8),
            steps=np.zeros(2 * plan.max_leaves),
            sums=np.zeros((max(n_blocks, 1), 2 * plan.n_outputs)),
            histograms=plan.histograms(n_shards),
        )
        self.shards.ranges[:, :2] = np.column_stack(
            [self.shards.bounds[:-1], self.shards.bounds[1:]]
        )
        self._residuals: list[tuple[Array, Array]] = []

    def run(self, stages: int) -> bool:
        """Run some of `crew`'s stages. Returns whether another split is ordered."""
        return crew.work(self._board, self.shards, self.plan.binning, self.sapling, stages)

    @contextmanager
    def helped(self) -> Iterator[None]:
        """Keep the other threads at hand for `run`."""
        Rows.run(self, 2 * crew.UPDATE)  # no stage: compiles before the helpers wait on it
        useful = max(len(self.shards.ranges), self.plan.n_bands // 2)
        helpers = min(self._threads, useful, _threads.cores()) - 1
        with _threads.beside(
            lambda: Rows.run(self, crew.SERVE), helpers, self._board[crew.DISMISSED :]
        ):
            yield

    def target_sums(self, n_classes: int) -> Array:
        """Each class's weight; or, with no classes, the weight and the weighted sum of targets."""
        targets, weights = self.shards.targets, self.shards.weights
        if n_classes:
            return np.bincount(targets.astype(np.intp), weights, n_classes)
        return np.array([weights.sum(), (weights * targets).sum()])

    def start_from(self, baseline: Array, stack: Stack | None) -> None:
        """Set the scores to those of a model."""
        self.shards.scores[:] = baseline
        if stack:
            stack.add_to(self.shards.scores, self._values, self._threads)
        self.shards.scores[:] /= self.plan.target_unit

    def residual_exponents(self) -> Array:
        """The sum of the binary exponents of the residuals that are not zero, and their number."""
        residuals = self.shards.targets - self.shards.scores[:, 0]
        return np.array([np.frexp(residuals)[1].sum(dtype=np.int64), np.count_nonzero(residuals)])

    def sort_residuals(self, nodes: Array) -> None:
        """Prepare `weight_up_to` for the sampled rows of these nodes of the latest tree."""
        shards, self._residuals = self.shards, []
        for node in nodes:
            rows = np.concatenate(
                [shards.rows[start:end] for start, end in shards.ranges[:, 2 * node : 2 * node + 2]]
            )
            rows = rows[shards.pairs[1::2][rows] != 0]
            residuals = shards.targets[rows] - shards.scores[rows, 0]
            order = np.argsort(residuals)
            self._residuals.append(
                (residuals[order], np.append(0, np.cumsum(shards.weights[rows[order]])))
            )

    def weight_up_to(self, probes: Array) -> Array:
        """For each of those nodes, the weight of the residuals at or below each of its probes."""
        return np.array(
            [
                below[residuals.searchsorted(values, "right")]
                for (residuals, below), values in zip(self._residuals, probes, strict=True)
            ]
        )
