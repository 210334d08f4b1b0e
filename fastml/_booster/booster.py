"""Grows boosting's trees from the sums that a source of rows gives."""

import hashlib
from contextlib import AbstractContextManager, nullcontext
from typing import NamedTuple

import numpy as np

from fastml._booster.grown import GrownTree
from fastml._booster.rarities import bin_rarities
from fastml._booster.rows import BinnedRows
from fastml._core import threads
from fastml._core.types import Array
from fastml._model.line import Line
from fastml._model.losses import Leaves
from fastml._model.tree_parts import Boosted
from fastml._trees.trees import Trees
from fastml.kernels.binning.records import Binning
from fastml.kernels.boosting.scheduler import (
    DIFFERENTIATE,
    FIRST_SPLIT,
    PRUNE,
    ROUTE,
    SETTLE,
    UPDATE,
)

_SMALL_TABLE = 2**22  # rows x blocks of features, up to which a tree takes well under a second
_TWINS_BYTES = 2**29


def _mixed(seed: int, number: int) -> int:
    """62 random bits for a round."""
    digest = hashlib.blake2b(f"{seed} {number}".encode(), digest_size=8).digest()
    return int.from_bytes(digest) >> 2


class BoostedTrees(NamedTuple):
    """A row's scores are the baseline plus what any line and the trees give it."""

    baseline: Array
    trees: Trees
    rates: Array = np.empty(0)  # of each output's next sample, if the rows were sampled
    line: Line | None = None

    @property
    def part(self) -> Boosted:
        """As a model holds them."""
        return Boosted(self.trees, self.line)


class Booster:
    """All that a fit asks of its rows. `fastml.dask` has a stand-in that asks a worker."""

    def __init__(self, rows: BinnedRows, n_threads: int = 1) -> None:
        self.plan = rows.plan
        self.rows = rows
        # Threads that each grow whole trees never wait for each other, but each needs its own room.
        has_classes_enough = 1 < n_threads <= self.plan.loss.n_outputs / 2
        is_small = self.plan.summary.n_rows * self.plan.n_blocks <= _SMALL_TABLE
        has_room = n_threads * rows.tree.histograms.nbytes <= _TWINS_BYTES
        self._twins = []
        if has_classes_enough and is_small and has_room:
            self._twins = [rows.twin() for _ in range(n_threads)]

    def start(self, earlier: BoostedTrees | None) -> tuple[Array, Binning]:
        """Find the baseline, settle the penalty and the target encodings there, and give the rows
        the scores of any earlier trees. Returns the baseline, and the binning, which is now
        whole."""
        rows = self.rows
        plan = self.plan
        baseline = earlier.baseline if earlier else plan.loss.baseline(rows) * plan.target_unit
        rows.start_from(baseline, [])
        penalty = plan.penalty(plan.loss.hessian_unit(rows))
        for each in rows, *self._twins:
            each.shards.request["l2"] = penalty.l2
            each.shards.request["min_hessian"] = penalty.min_hessian
            each.shards.request["subsample"] = plan.parameters.subsample
        rows.outputs["first_error"] = rows.differentiate()[:, 0]
        if plan.loss.steps_by_residuals:
            with np.errstate(over="ignore"):
                rows.outputs["first_error"] *= 2 * rows.shards.derivatives.typical_residuals
        if plan.encoding.counts:
            tally = rows.tally_categories()
            rows.tree.doubts[:] = plan.encoding.doubts(tally, plan.binning.candidates)
            if plan.encoding.targets:
                rows.encode(plan.encoding.tables(tally))
        if plan.samples:
            rows.mark_rare_rows(bin_rarities(plan, rows.count_bins()))
        rows.outputs["rate"] = 2 * plan.least_rate if plan.samples else np.inf
        if earlier:
            rows.start_from(baseline, [earlier.trees])
            if plan.samples and len(earlier.rates):
                rows.outputs["rate"] = np.maximum(earlier.rates, plan.least_rate)
        return baseline, plan.binning

    def helped(self) -> AbstractContextManager[None]:
        """Keep the other threads at hand for `grow_round`."""
        return nullcontext() if self._twins else self.rows.helped()

    def grow_round(self, number: int) -> list[GrownTree]:
        """Add a tree for each output. Its draws follow from the round's number."""
        rows = self.rows
        parameters = self.plan.parameters
        is_random = parameters.subsample < 1 or parameters.n_cuts  # or else no seed is to matter
        seeds = (
            _mixed(parameters.seed if is_random else 0, number),
            _mixed(parameters.seed, ~number),
        )
        if self.plan.loss.n_outputs == 1:
            return [_grow_tree(rows, 0, seeds, DIFFERENTIATE)]
        with rows.helped() if self._twins else nullcontext():
            rows.run(DIFFERENTIATE)
        trees: dict[int, GrownTree] = {}
        waiting = iter(range(self.plan.loss.n_outputs))

        def job(counter: Array, thread: int) -> None:
            own = self._twins[thread] if self._twins else rows
            for output in waiting:
                if not threads.stopped(counter):
                    trees[output] = _grow_tree(own, output, seeds)

        threads.share(job, len(self._twins), np.inf)
        return [trees[output] for output in range(len(trees))]


def _revise_steps(rows: BinnedRows, output: int) -> None:
    leaves = rows.tree.leaves[:, : rows.tree.size[0] // 2 + 1]
    l2 = rows.shards.request[0]["l2"]
    gradients, hessians, sizes, steps = leaves
    typical = rows.shards.derivatives.typical_residuals[output]
    sums = Leaves(output, gradients, hessians, sizes, steps, l2, typical)
    with np.errstate(over="ignore"):  # of a step that is then cut short, or refused
        steps[:] = rows.plan.loss.revise_steps(rows, sums, rows.plan.parameters.rate)


def _grow_tree(rows: BinnedRows, output: int, seeds: tuple[int, int], before: int = 0) -> GrownTree:
    """`before` are any stages that are to run first. Most losses need only one call of the kernel,
    so that fits on other threads seldom wait for Python."""
    loss = rows.plan.loss
    tree = rows.tree
    request = rows.shards.request[0]
    request["output"] = output
    request["seed"], request["feature_seed"] = seeds
    if loss.revises_steps:
        rows.run(before | FIRST_SPLIT | ROUTE | PRUNE)
        _revise_steps(rows, output)
        rows.run(SETTLE | UPDATE)
    else:
        rows.run(before | FIRST_SPLIT | ROUTE | PRUNE | SETTLE | UPDATE)
    if request["overflows"]:
        raise ValueError("Boosting overflowed: y spans more than a float can hold. Rescale it.")
    size = tree.size[0]
    if shift := loss.imbalance(rows) if request["l2"] else 0:
        rows.shards.steps[:] = shift
        rows.run(UPDATE)
        tree.outcomes["amount"][:size] += shift
    return GrownTree(
        output=output,
        nodes=tree.nodes[:size].tobytes(),
        outcomes=tree.outcomes[:size].tobytes(),
        subsets=tree.subsets[: tree.subsets_end[0]].copy(),
        next_rate=rows.outputs[output]["rate"],
    )
