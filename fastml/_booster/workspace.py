"""Makes the arrays that boosting's kernels share. Pages that are never used cost no memory."""

import mmap
from typing import Any

import numpy as np

from fastml._booster.plan import BoostingPlan
from fastml._booster.sparse import NO_CELLS, apply_sparse_bins
from fastml._core.types import Array
from fastml._data.labelled import Labelled
from fastml._trees.binning import apply_bins
from fastml._trees.node_tests import cycles_of
from fastml.kernels.binning.records import BINS, FEATURE_BLOCK, ROW_BLOCK
from fastml.kernels.boosting import scheduler
from fastml.kernels.boosting.records import (
    FEWEST_COUNT_BITS,
    N_AMOUNTS,
    N_SUMS,
    OUTCOME,
    REQUEST,
    ROUTE,
    SPLIT,
    BoostingFit,
    Quantiles,
    Routes,
    Rules,
    Sample,
    Shards,
    Tree,
)
from fastml.kernels.boosting.routing import N_COPIES
from fastml.kernels.runtime.bundle import aligned
from fastml.kernels.splits.records import NODE
from fastml.kernels.splits.subsets import HEAD

_SHARD = 4096  # the fewest rows whose histograms repay adding them to the others'


def _rows_apart(count: int, length: int, dtype: Any) -> Array:
    """Zeros, in rows that are at least so long, and that share no cache line."""
    per_line = 64 // np.dtype(dtype).itemsize
    length = -(-length // per_line) * per_line
    return aligned(count * length, dtype).reshape(count, length)


def new_tree(plan: BoostingPlan) -> Tree:
    n_nodes = 2 * plan.most_grown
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
        most_grown=plan.most_grown,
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
        owners=np.zeros(plan.most_grown, np.int64),
        leaves=np.zeros((4, plan.max_leaves)),
        outcomes=np.zeros(n_nodes, OUTCOME),
        pruning=np.zeros((n_nodes, 2)),
        nodes=np.zeros(n_nodes, NODE),
        splits=np.zeros(n_nodes, SPLIT),
        depths=np.zeros(n_nodes, np.int64),
        slots=np.zeros(n_nodes, np.int64),
        starts=plan.packed_starts,
        histograms=_rows_apart(plan.most_grown, int(plan.packed_starts[-1]), np.int64),
        block_splits=np.zeros(2 * plan.n_blocks, SPLIT),
        orderings=np.zeros((plan.n_blocks, BINS), np.int64),
        keys=np.zeros((plan.n_blocks, BINS + 8)),
        running_sums=np.zeros((plan.n_blocks, 2 * (BINS + 8)), np.int64),
        subsets=np.empty(plan.most_grown * (HEAD + BINS), np.uint32),
        subsets_end=np.zeros(1, np.int64),
    )


def _rules(plan: BoostingPlan) -> Rules:
    parameters = plan.parameters
    return Rules(
        n_rows=plan.summary.n_rows,
        n_features=plan.n_features,
        least_rate=plan.least_rate if plan.samples else np.inf,
        most_rate=parameters.most_rate,
        strictness=plan.tame_share if parameters.prunes else 0.0,
        learning_rate=parameters.rate,
        step_limit=np.array(plan.loss.step_limit, np.float64),
        steps_by_residuals=plan.loss.steps_by_residuals,
        target_unit=plan.target_unit,
    )


def new_fit(plan: BoostingPlan, shards: Shards, outputs: Array, tree: Tree) -> BoostingFit:
    """All that the threads share."""
    quantiles = Quantiles(
        groups=np.zeros(plan.most_grown, np.int64),
        cursors=_rows_apart(shards.n_training, plan.most_grown, np.int64),
        starts=np.zeros(plan.most_grown + 1, np.int64),
        found=np.zeros(plan.most_grown),
    )
    signals = aligned(scheduler.N_SIGNALS, np.int64)
    return BoostingFit(shards, plan.binning, _rules(plan), outputs, tree, quantiles, signals)


def _bounds(size: int, n_shards: int) -> Array:
    n_row_blocks = -(-size // ROW_BLOCK)
    return np.minimum(np.arange(n_shards + 1) * n_row_blocks // n_shards * ROW_BLOCK, size)


def _by_small_pages(length: int, dtype: Any) -> Array:
    """For room of which only some short stretches are used. NumPy would ask for pages of 2 MB."""
    return np.frombuffer(
        mmap.mmap(-1, max(length, 1) * np.dtype(dtype).itemsize, access=mmap.ACCESS_COPY),
        dtype,
        length,
    )


def _new_sample(plan: BoostingPlan, size: int, n_shards: int) -> Sample:
    n_copied = size if plan.samples else 0
    empty: Any = _by_small_pages if plan.samples else np.empty
    bins = empty(plan.n_blocks * n_copied * FEATURE_BLOCK, np.uint8)
    return Sample(
        bins=bins.reshape(plan.n_blocks, n_copied * FEATURE_BLOCK),
        rounded=empty(2 * size, np.int64),
        rows=empty(size, np.uint32),
        ranges=_rows_apart(n_shards, 4 * plan.most_grown, np.int64),
        picked=empty(size, np.uint32),
        picked_rounded=empty(2 * size, np.int64),
        n_picked=np.zeros(n_shards, np.int64),
        block_noise=np.zeros(-(-size // ROW_BLOCK)),
        histograms=_rows_apart(n_shards, int(plan.starts[-1]), np.int64),
    )


def _new_routes(plan: BoostingPlan) -> Routes:
    n_nodes = 2 * plan.most_grown
    return Routes(
        nodes=np.zeros(n_nodes, ROUTE),
        goes_left=np.zeros((n_nodes, BINS), np.uint8),
        turns=np.zeros((n_nodes, BINS), np.uint8),
        is_tested=np.zeros(plan.n_blocks, np.uint8),
    )


def tree_fields(plan: BoostingPlan, size: int, n_validation: int, n_threads: int) -> dict[str, Any]:
    """The fields of `Shards` that belong to one growing tree. It starts as a lone leaf."""
    n_training = max(1, min(n_threads, size // _SHARD))
    bounds = _bounds(size, n_training)
    if n_validation:
        bounds = np.append(bounds, size + _bounds(n_validation, n_training)[1:])
    n_shards = len(bounds) - 1
    request = np.zeros(1, REQUEST)
    request["subsample"] = request["n_nodes"] = 1
    request["chance_gain"] = plan.chance_gain
    n_totals = 2 * plan.most_grown * N_AMOUNTS
    return {
        "bounds": bounds,
        "n_training": n_training,
        "sample": _new_sample(plan, size, n_training),
        "row_leaves": np.zeros(bounds[-1], np.uint16),
        "tiles": _rows_apart(n_shards, plan.n_blocks * FEATURE_BLOCK * ROW_BLOCK, np.uint8),
        "block_leaves": _rows_apart(n_shards, ROW_BLOCK, np.uint16),
        "margins": _rows_apart(n_training, ROW_BLOCK, np.float64),
        "amounts": _rows_apart(n_shards, ROW_BLOCK * N_AMOUNTS, np.int64),
        "leaf_sums": _rows_apart(n_training, N_COPIES * n_totals, np.int64),
        "residuals": np.empty((2, size)),
        "request": request,
        "active": np.ones(len(plan.binning.candidates), np.uint8),
        "routes": _new_routes(plan),
        "steps": np.zeros(plan.most_grown),
        "block_sums": np.zeros((max(-(-size // ROW_BLOCK), 1), N_SUMS * plan.loss.n_outputs)),
        "leaf_totals": np.zeros(n_totals, np.int64),
    }


def _in_unit(values: Array, unit: float) -> Array:
    """With no copy, if that can be."""
    return np.ascontiguousarray(values, np.float64) if unit == 1 else values / unit


def new_shards(
    plan: BoostingPlan,
    data: Labelled,
    tables: list[Any],
    identities: Array | None,
    n_threads: int,
    like: Shards | None,
) -> Shards:
    """`tables` are the training rows' and any validation rows'. `like` has their bins, if given."""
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
    targets = _in_unit(data.targets, plan.target_unit)
    derivatives = plan.loss.new_derivatives(targets, size + n_validation)
    shifts = np.zeros(size, np.uint32)  # which takes no memory until it is written
    if identities is not None:
        shifts[:] = identities - np.arange(size)
    return Shards(
        shifts=shifts,
        bins=bins,
        sparse=sparse,
        starts=plan.starts,
        derivatives=derivatives,
        count_bits=max(plan.summary.n_rows.bit_length(), FEWEST_COUNT_BITS),
        targets=derivatives.targets,
        weights=_in_unit(data.weights, plan.weight_unit),
        equal_weights=plan.summary.equal_weights,
        weight_scale=1 / plan.whole_weight,
        rarities=np.zeros(size, np.uint8),
        scores=derivatives.scores,
        gradients=derivatives.gradients,
        hessians=derivatives.hessians,
        totals=np.zeros(N_SUMS * plan.loss.n_outputs),
        **tree_fields(plan, size, n_validation, n_threads),
    )
