"""The Dask actors that hold boosting's rows, one to a worker.

They form a binary tree. Each adds its children's sums to its own and passes them up, so no process
ever collects from more than two others. The root grows the trees, and the client gets only those.
An actor that is lost cannot be rebuilt in the middle of a fit, so that ends the fit with an error.
"""

from collections.abc import Callable, Collection, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from distributed import KilledWorker, get_client

from fastml._booster.booster import Booster
from fastml._booster.plan import BoostingPlan
from fastml._booster.rows import BinnedRows
from fastml._core.types import Array
from fastml._data.labelled import Labelled
from fastml._trees.trees import Trees
from fastml.dask._partitions import threads_here
from fastml.dask._quantiles import SortedResiduals, find_quantiles
from fastml.kernels.boosting import scheduler
from fastml.kernels.boosting.records import N_AMOUNTS, NO_NODE, STRIDE, Shards
from fastml.kernels.boosting.scheduler import (
    CHOOSE,
    DIFFERENTIATE,
    EXPONENTS,
    FILL,
    MEANS,
    PARTITION,
    PLANT,
    PRUNE,
    REQUEST,
    ROUTE,
    SCAN,
    SETTLE,
    UPDATE,
    WEIGH_NOISE,
)

LOST = (
    "A Dask worker was lost during the fit, with its share of the rows. Fit again. An adaptive "
    "cluster retires workers that seem idle, so fix its size first: cluster.adapt(minimum=n, "
    "maximum=n)."
)


def _read_by(stages: int, shards: Shards) -> Iterator[Array]:
    """What some stages read, of all that the tree writes. The request says what follows it."""
    yield shards.request
    request = shards.request[0]
    routes = shards.routes
    if stages & PLANT:
        yield shards.active
    elif stages & PARTITION:
        yield routes.nodes[request["node"] :][:1]
        yield routes.goes_left[request["node"]]
    elif stages & ROUTE:
        yield from (each[: request["n_nodes"]] for each in (routes.nodes, routes.goes_left))
        yield from (routes.turns[: request["n_nodes"]], routes.is_tested)
    elif stages & UPDATE:
        yield shards.steps
    elif not stages & FILL:
        yield shards.derivatives.typical_residuals


@contextmanager
def reporting_lost_workers() -> Iterator[None]:
    """Around calls to actors."""
    try:
        yield
    except (CancelledError, KilledWorker, OSError, RuntimeError, ValueError) as error:
        # Dask has all these ways to report a lost actor, but another fault could look the same.
        if LOST in str(error):
            raise
        raise RuntimeError(f"{LOST} Dask said: {error!r}") from error


def check_workers(client: Any, workers: Collection[str]) -> None:
    """Raise if any of them has left the cluster."""
    if len(client.nthreads(list(workers))) < len(workers):
        raise RuntimeError(LOST)


@dataclass(frozen=True)
class _Sparse:
    """Sums without their zeros, such as those of empty bins, for sending."""

    length: int
    bits: Array
    values: Array

    @classmethod
    def of(cls, sums: Array) -> "_Sparse":
        return cls(len(sums), np.packbits(sums != 0), sums[sums != 0])

    def array(self) -> Array:
        sums = np.zeros(self.length, self.values.dtype)
        sums[np.unpackbits(self.bits, count=self.length).astype(np.bool_)] = self.values
        return sums


class Channel:
    """Numbers the calls to an actor, so that it can tell if it has missed or repeated one."""

    def __init__(self, actor: Any, worker: str) -> None:
        self._actor = actor
        self._worker = worker
        self._n_calls = 0

    def send(self, method: str, *arguments: Any) -> Any:
        """Start a call, whose reply is for `receive`."""
        self._n_calls += 1
        with reporting_lost_workers():
            return self._actor.call(self._n_calls, method, *arguments)

    def receive(self, reply: Any) -> Any:
        """Wait for a call's result. Dask itself would wait forever for a worker that has died."""
        with reporting_lost_workers():
            while not reply.done():
                with suppress(TimeoutError):
                    reply.result(timeout=1)
                if not reply.done():
                    check_workers(get_client(), [self._worker])
            result = reply.result()
        if isinstance(result, ValueError):  # a refusal, which is no loss
            raise result
        return result.array() if isinstance(result, _Sparse) else result


class _BranchRows(BinnedRows):
    """A worker's rows, whose sums include those of the actors below it."""

    def __init__(
        self,
        plan: BoostingPlan,
        data: Labelled,
        n_threads: int,
        identities: Array,
        children: list[Channel],
    ) -> None:
        self._children: list[Channel] = []  # which set their own first scores
        super().__init__(plan, data, n_threads, identities)
        self._children = children

    @cached_property
    def _in_use(self) -> Array:
        """The indices in a node's histograms that hold a bin."""
        lengths = 2 * self.plan.binning.n_bins + 2
        return np.flatnonzero(np.arange(STRIDE) < lengths[:, None])

    def _add_up(self, own: Callable[..., Any], method: str, *arguments: Any) -> Any:
        """The sum of this worker's answer and its children's, or None if they give none."""
        replies = [child.send(method, *arguments) for child in self._children]
        answers = [own(*arguments), *map(Channel.receive, self._children, replies)]
        return None if answers[0] is None else sum(answers)

    def _run_alone(self, stages: int) -> bool:
        return scheduler.run(self._fit, stages, 0)

    def _run_here(self, stages: int, fields: list[bytes]) -> Array | None:
        shards = self.shards
        for field, value in zip(_read_by(stages, shards), fields, strict=True):
            field.reshape(-1).view(np.uint8)[:] = np.frombuffer(value, np.uint8)
        if stages & DIFFERENTIATE:
            self.plan.loss.prepare(shards.derivatives)
        self._run_alone(stages)
        if stages & PLANT:
            return shards.sample.block_noise.sum(keepdims=True)
        if stages & FILL:
            return shards.sample.histograms[: shards.request[0]["n_parts"]].sum(axis=0)[
                self._in_use
            ]
        if stages & ROUTE:
            return shards.leaf_totals[: 2 * len(self.owners) * N_AMOUNTS]
        return None if stages & UPDATE else shards.totals

    def run_below(self, stages: int, fields: list[bytes]) -> Array | None:
        """Run stages that concern the rows, here and below, and return the sums that they make."""
        return self._add_up(self._run_here, "run_below", stages, fields)

    def _run_everywhere(self, stages: int) -> Any:
        return self.run_below(stages, [field.tobytes() for field in _read_by(stages, self.shards)])

    def _split(self, stages: int) -> bool:
        if self.shards.request[0]["to_fill"] != NO_NODE:
            sums = self._run_everywhere(stages)
            self.shards.request["n_parts"] = 1
            self.shards.sample.histograms[0, self._in_use] = sums
        return self._run_alone(SCAN | CHOOSE)

    def _grow(self) -> None:
        self._run_alone(REQUEST)
        noise = self._run_everywhere(PLANT)
        self.shards.sample.block_noise[:] = 0
        self.shards.sample.block_noise[:1] = noise
        self._run_alone(WEIGH_NOISE)
        growing = self._split(FILL)
        while growing:
            growing = self._split(PARTITION | FILL)

    def run(self, stages: int) -> None:
        shards = self.shards
        if stages & DIFFERENTIATE and self.plan.loss.follows_residuals:
            shards.derivatives.typical_residuals[:] = self.typical_residuals()
        for stage in EXPONENTS, MEANS, DIFFERENTIATE:
            if stages & stage:
                shards.totals[:] = self._run_everywhere(stage)
        if stages & REQUEST:
            self._grow()
        if stages & ROUTE:
            totals = self._run_everywhere(ROUTE)
            shards.leaf_totals[: len(totals)] = totals
        self._run_alone(stages & (PRUNE | SETTLE))
        if stages & UPDATE:
            self._run_everywhere(UPDATE)

    def start_from(self, baseline: Array, earlier: list[Trees]) -> None:
        self._add_up(super().start_from, "start_from", baseline, earlier)

    def total(self, measure: Callable[[Array, Array, Array], Any]) -> Any:
        return self._add_up(super().total, "total", measure)

    def total_by_grown_leaf(self, measure: Callable[[Array, Array], Array], steps: Array) -> Array:
        return self._add_up(super().total_by_grown_leaf, "total_by_grown_leaf", measure, steps)

    def tally_categories(self) -> Array:
        return self._add_up(super().tally_categories, "tally_categories")

    def encode(self, tables: list[Array]) -> None:
        self._add_up(super().encode, "encode", tables)

    def count_bins(self) -> Array:
        return self._add_up(super().count_bins, "count_bins")

    def mark_rare_rows(self, rarities: Array) -> None:
        self._add_up(super().mark_rare_rows, "mark_rare_rows", rarities)

    def _sort_here(self, groups: Array) -> None:
        self._sorted = SortedResiduals(self.shards, groups)

    def sort_residuals(self, groups: Array) -> None:
        self._add_up(self._sort_here, "sort_residuals", groups)

    def weight_up_to(self, probes: Array) -> Array:
        return self._add_up(self._sorted.weight_up_to, "weight_up_to", probes)

    def group_quantiles(self, groups: Array, quantile: float) -> Array:
        self.sort_residuals(groups)
        return find_quantiles(self.weight_up_to, groups.max() + 1, quantile)


class Actor:
    """Some partitions, whose first rows have the numbers `starts` among all the rows."""

    def __init__(
        self,
        plan: BoostingPlan,
        parts: list[Labelled],
        starts: list[int],
        n_jobs: int | None,
        children: dict[str, Any],
    ) -> None:
        numbers = [start + np.arange(len(part)) for part, start in zip(parts, starts, strict=True)]
        channels = [Channel(child, worker) for worker, child in children.items()]
        rows = Labelled.join(parts)
        self._rows = _BranchRows(plan, rows, threads_here(n_jobs), np.hstack(numbers), channels)
        self._n_calls = 0

    def call(self, number: int, method: str, *arguments: Any) -> Any:
        """A method of the rows or, for the root, of their booster. A refusal is returned."""
        self._n_calls += 1
        if number != self._n_calls:  # Dask has made this actor anew, or repeated a call
            raise RuntimeError(LOST)
        owner = Booster(self._rows) if method in ("start", "grow_round") else self._rows
        with self._rows.helped():
            try:
                result = getattr(owner, method)(*arguments)
            except ValueError as refusal:
                return refusal
        return _Sparse.of(result) if method == "run_below" and result is not None else result
