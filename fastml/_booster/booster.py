"""Grows boosting's trees from the sums that a source of rows gives."""

import math
from contextlib import AbstractContextManager, nullcontext
from typing import NamedTuple

import numpy as np

from fastml._booster.grown import GrownTree
from fastml._booster.plan import Penalty
from fastml._booster.rows import BinnedRows
from fastml._booster.sampling import GRADIENT_SHARE, bin_rarities, first_rate, next_rate
from fastml._core import threads
from fastml._core.types import Array
from fastml._model.losses import Leaves
from fastml._trees.trees import Trees
from fastml.kernels.binning.records import Binning
from fastml.kernels.boosting.records import ROOT

_SMALL_TABLE = 2**22  # rows x blocks of features, up to which a tree takes well under a second
_TWINS_BYTES = 2**29
_COPIED_RATE = 1.0  # under which a sample is quicker to read from a copy


def _scale(total: float, bits: int) -> float:
    """A power of two that brings a sum just under 2**bits."""
    return math.ldexp(1.0, min(bits - math.frexp(total)[1], 1023))


class BoostedTrees(NamedTuple):
    """A row's scores are the baseline plus what the trees give it."""

    baseline: Array
    trees: Trees
    rates: Array = np.empty(0)  # of each output's next sample, if the rows were sampled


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
        rows.penalty = plan.penalty(plan.loss.hessian_unit(rows))
        rows.first_noise = _noise(rows, rows.differentiate())
        if plan.encoding.counts:
            tally = rows.tally_categories()
            rows.tree.doubts[:] = plan.encoding.doubts(tally, plan.binning.candidates)
            if plan.encoding.targets:
                rows.encode(plan.encoding.tables(tally))
        if plan.samples:
            rows.mark_rare_rows(bin_rarities(plan, rows.count_bins()))
        rows.rates[:] = first_rate(plan)
        if earlier:
            rows.start_from(baseline, [earlier.trees])
            if plan.samples and len(earlier.rates):
                rows.rates[:] = np.maximum(earlier.rates, plan.least_rate)
        return baseline, plan.binning

    def helped(self) -> AbstractContextManager[None]:
        """Keep the other threads at hand for `grow_round`."""
        return nullcontext() if self._twins else self.rows.helped()

    def grow_round(self, number: int) -> list[GrownTree]:
        """Add a tree for each output. Its draws follow from the round's number."""
        rows = self.rows
        rng = np.random.default_rng([self.plan.parameters.seed, number])
        sample_seed = int(rng.integers(2**62))
        if self.plan.parameters.subsample == 1 and not self.plan.parameters.n_cuts:
            # A fit that asks for nothing random is the same for every seed.
            sample_seed = int(np.random.default_rng(number).integers(2**62))
        with rows.helped() if self._twins else nullcontext():
            all_sums = rows.differentiate()
        sums = all_sums.tolist()
        penalty = rows.penalty
        strictness = [0.0] * len(sums)
        if penalty.l2 and self.plan.parameters.prunes:
            strictness = _strictness(_noise(rows, all_sums), rows.first_noise)
        count = len(rows.shards.active)
        n_features = self.plan.n_features
        actives = [
            rng.permutation(count) < n_features if n_features < count else True for _ in sums
        ]
        trees: dict[int, GrownTree] = {}
        waiting = iter(range(len(sums)))

        def job(counter: Array, thread: int) -> None:
            own = self._twins[thread] if self._twins else rows
            for output in waiting:
                if threads.stopped(counter):
                    return
                own.shards.active[:] = actives[output]
                own.shards.active[own.tree.cycles.dates] = True  # which their parts are judged by
                scales = _request_tree(own, output, sample_seed, sums[output], penalty)
                own.shards.request["strictness"] = strictness[output] * self.plan.tame_share
                trees[output] = _grow_tree(own, output, scales, penalty, sums[output][1])

        threads.share(job, len(self._twins), np.inf)
        return [trees[output] for output in range(len(sums))]


def _noise(rows: BinnedRows, sums: Array) -> Array:
    """For each output, a measure of what is left to explain."""
    with np.errstate(over="ignore"):
        return sums[:, 0] * rows.plan.loss.step_unit(rows.shards.typical_residuals)


def _strictness(noise: Array, first_noise: Array) -> list[float]:
    """While the model has explained little, a split must gain all that chance could. The more it
    explains, the more of its small gains are real too."""
    with np.errstate(all="ignore"):
        left = np.fmin(noise / first_noise, 1)
    return np.square(left).tolist()


def _request_tree(
    rows: BinnedRows, output: int, seed: int, sums: list[float], penalty: Penalty
) -> tuple[float, float]:
    """`sums` are as `differentiate` gives them. Returns the scales of the first two."""
    gradients, hessians, squares = sums
    rate = min(rows.rates[output], rows.plan.parameters.most_rate)
    spare_bits = 2 if rate < math.inf else 0  # for the sums of a lucky sample
    scales = (
        _scale(gradients, 61 - spare_bits),
        _scale(hessians, 62 - spare_bits - rows.shards.count_bits),
    )
    request = rows.shards.request[0]
    request["output"] = output
    request["seed"] = seed
    request["subsample"] = rows.plan.parameters.subsample
    request["to_fill"] = ROOT
    request["gradient_scale"], request["hessian_scale"] = scales
    request["l2"] = penalty.l2
    request["min_hessian"] = penalty.min_hessian
    dispersion = squares * scales[0] * scales[0] / (hessians * scales[1] or 1)
    request["dispersion"] = dispersion if penalty.l2 and dispersion < np.inf else 0
    request["chance_gain"] = rows.plan.chance_gain
    request["square_scale"] = _scale(squares * scales[0] * scales[0], 61)
    request["chance_per_gradient"] = 0.0
    if rate < math.inf and gradients and hessians:
        size = rate * rows.plan.summary.n_rows
        request["chance_per_gradient"] = np.float32(GRADIENT_SHARE * size / (gradients * scales[0]))
        request["chance_per_hessian"] = np.float32(
            (1 - GRADIENT_SHARE) * size / (hessians * scales[1])
        )
    request["copies"] = rows.plan.samples and rate < _COPIED_RATE
    return scales


@np.errstate(over="ignore")  # of a step that is then cut short, or refused
def _grow_tree(
    rows: BinnedRows, output: int, scales: tuple[float, float], penalty: Penalty, hessian: float
) -> GrownTree:
    plan = rows.plan
    tree = rows.tree
    shards = rows.shards
    request = shards.request[0]
    noise = rows.plant() / (hessian * scales[1] * plan.parameters.subsample or 1)
    request["sampling_noise"] = noise / request["dispersion"] if request["dispersion"] else 0
    rows.grow()
    rows.prune()
    if plan.samples:
        gains = tree.splits["gain"][: request["n_nodes"]]
        rows.rates[output] = next_rate(plan, rows.rates[output], gains, noise)
    kept = tree.kept[: tree.size[0]]
    nodes = tree.nodes[: len(kept)]
    splits = tree.splits
    leaves = kept[nodes["left"] == 0]
    gradient_scale, hessian_scale = scales
    gradients = splits["gradient"][leaves] / gradient_scale
    hessians = (splits["mass"][leaves] >> shards.count_bits) / hessian_scale
    sums = Leaves(
        output=output,
        gradients=gradients,
        hessians=np.maximum(hessians, penalty.min_hessian),
        sizes=splits["mass"][leaves] & (1 << shards.count_bits) - 1,
        l2=penalty.l2,
        typical_residual=shards.typical_residuals[output],
    )
    steps = plan.loss.steps(rows, sums, plan.parameters.rate)
    if len(tree.directions):
        unit = plan.loss.step_unit(sums.typical_residual) * hessian_scale / gradient_scale
        lowest, highest = tree.bounds[leaves].T * max(min(plan.parameters.rate, 1) * unit, 5e-324)
        steps = np.clip(steps, lowest, highest)
    amounts = steps * plan.target_unit
    if not np.isfinite(amounts).all():
        raise ValueError("Boosting overflowed: y spans more than a float can hold. Rescale it.")
    rows.add_steps(steps)
    if shift := plan.loss.imbalance(rows) if penalty.l2 else 0:
        rows.add_steps(np.full(len(steps), shift))
        amounts += shift
    return GrownTree(
        output=output,
        nodes=nodes.tobytes(),
        gains=splits["gain"][kept] * (hessian_scale / gradient_scale / gradient_scale),
        features=splits["feature"][kept],
        counts=tree.counts[: len(leaves)].copy(),
        next_rate=rows.rates[output],
        amounts=amounts,
        subsets=tree.subsets[: tree.subsets_end[0]].copy(),
    )
