"""Grows boosting's trees from the sums that a source of rows gives."""

import math
from contextlib import AbstractContextManager, nullcontext

import numpy as np

from fastml._core import threads
from fastml._core.types import Array
from fastml._trees.fitted import Trees, Values
from fastml.boosting._rows import Rows
from fastml.kernels.boosting.losses import Leaves
from fastml.kernels.boosting.records import ROOT
from fastml.kernels.boosting.scheduler import DIFFERENTIATE, UPDATE
from fastml.kernels.predict.structure import add_up
from fastml.kernels.splits.records import NODE

_SMALL_TABLE = 2**22  # rows x blocks of features, up to which a tree takes well under a second
_TWINS_BYTES = 2**29


def _scale(total: float, bits: int) -> float:
    """A power of two that brings a sum just under 2**bits."""
    return math.ldexp(1.0, min(bits - math.frexp(total)[1], 1023))


class Booster:
    """All that a fit asks of its rows. `fastml.dask` has a stand-in that asks a worker."""

    def __init__(self, rows: Rows, n_threads: int = 1) -> None:
        self.plan = rows.plan
        self._rows = rows
        # Threads that each grow whole trees never wait for each other, but each needs its own room.
        has_classes_enough = 1 < n_threads <= self.plan.loss.n_outputs / 2
        is_small = self.plan.extent.n_rows * self.plan.n_blocks <= _SMALL_TABLE
        has_room = n_threads * rows.tree.histograms.nbytes <= _TWINS_BYTES
        self._twins = []
        if has_classes_enough and is_small and has_room:
            self._twins = [rows.twin() for _ in range(n_threads)]

    def baseline(self) -> Array:
        """The best constant scores."""
        return self.plan.loss.baseline(self._rows) * self.plan.target_unit

    def start_from(self, baseline: Array, earlier: list[Trees]) -> None:
        """Set the rows' scores to those of a model."""
        self._rows.start_from(baseline, earlier)

    def helped(self) -> AbstractContextManager[None]:
        """Keep the other threads at hand for `grow_round`."""
        return nullcontext() if self._twins else self._rows.helped()

    def grow_round(self, rate: float, n_features: int, seed: list[int]) -> list[Trees]:
        """Add a tree for each output, each on `n_features` features."""
        rows = self._rows
        rng = np.random.default_rng(seed)
        sample_seed = int(rng.integers(2**62))
        rows.shards.request["residual_scale"] = self.plan.loss.residual_scale(rows)
        with rows.helped() if self._twins else nullcontext():
            rows.run(DIFFERENTIATE)
        sums = rows.shards.block_sums.sum(axis=0).reshape(-1, 2).tolist()
        count = len(rows.shards.active)
        actives = [
            rng.permutation(count) < n_features if n_features < count else True for _ in sums
        ]
        trees: dict[int, Trees] = {}
        waiting = iter(range(len(sums)))

        def job(counter: Array, thread: int) -> None:
            own = self._twins[thread] if self._twins else rows
            for output in waiting:
                if threads.stopped(counter):
                    return
                own.shards.active[:] = actives[output]
                _request_tree(own, output, sample_seed, *sums[output])
                trees[output] = _grow_tree(own, rate)

        threads.share(job, len(self._twins), np.inf)
        return [trees[output] for output in range(len(sums))]


def _request_tree(rows: Rows, output: int, seed: int, gradients: float, hessians: float) -> None:
    """`gradients` and `hessians` are the sums of their sizes over all the rows."""
    request = rows.shards.request[0]
    request["output"] = output
    request["seed"] = seed
    request["to_fill"] = ROOT
    request["gradient_scale"] = _scale(gradients, 61)
    request["hessian_scale"] = _scale(hessians, 62 - rows.shards.count_bits)


def _leaves(rows: Rows, is_leaf: Array) -> Leaves:
    request = rows.shards.request[0]
    nodes = np.flatnonzero(is_leaf)
    gradients = rows.tree.splits["gradient"][nodes] / request["gradient_scale"]
    hessians = (rows.tree.splits["mass"][nodes] >> rows.shards.count_bits) / request[
        "hessian_scale"
    ]
    return Leaves(nodes, gradients, np.maximum(hessians, rows.plan.min_hessian), rows.plan.l2)


@np.errstate(over="ignore")  # of a step that is then cut short, or refused
def _grow_tree(rows: Rows, rate: float) -> Trees:
    tree = rows.tree
    tree.size[0] = 1
    tree.nodes.view(np.uint8).fill(0)
    tree.splits.view(np.uint8).fill(0)
    rows.grow()

    nodes = tree.nodes[: tree.size[0]].view(np.uint8).copy().view(NODE)
    is_leaf = nodes["left"] == 0
    leaves = _leaves(rows, is_leaf)
    steps = rows.plan.loss.steps(rows, leaves, rate)
    amounts = steps * rows.plan.target_unit
    if not np.isfinite(amounts).all():
        raise ValueError("Boosting overflowed: y spans more than a float can hold. Rescale it.")
    rows.shards.leaves.fill(False)
    rows.shards.leaves[leaves.nodes] = True
    rows.shards.steps[leaves.nodes] = steps
    rows.run(UPDATE)
    return _fitted(rows, nodes, is_leaf, amounts)


def _fitted(rows: Rows, nodes: Array, is_leaf: Array, amounts: Array) -> Trees:
    """The tree that has just grown. A node's cost is what all the splits from there on gain."""
    plan = rows.plan
    request = rows.shards.request[0]
    starts = np.array([0, len(nodes)])
    sizes, whole_weights = rows.shards.leaf_sums.sum(axis=0).reshape(-1, 2)[: len(nodes)].T.copy()
    add_up(nodes, starts, sizes)
    if plan.extent.equal_weights:
        weights = sizes * (plan.extent.mean_weight / plan.weight_unit)
    else:
        add_up(nodes, starts, whole_weights)
        weights = whole_weights * plan.whole_weight
    unit = request["hessian_scale"] / request["gradient_scale"] / request["gradient_scale"]
    costs = rows.tree.splits["gain"][: len(nodes)] * ~is_leaf * unit
    add_up(nodes, starts, costs)
    value_starts = np.zeros(len(nodes) + 1, np.int64)
    is_leaf.cumsum(out=value_starts[1:])
    outputs = np.full(len(amounts), request["output"], np.int32)
    values = Values(value_starts, outputs, amounts, plan.loss.n_outputs)
    subsets = rows.tree.subsets[: len(nodes) // 2 * plan.subset_bytes].copy()
    return Trees(nodes, starts, values, sizes, weights, costs, subsets, plan.binning.sums)
