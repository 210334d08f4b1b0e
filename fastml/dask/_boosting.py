"""Boosting by the local grower, with its sums over rows made on the workers.

Each worker's rows live in a Dask actor. An actor that is lost cannot be rebuilt in the middle of a
fit, so that ends the fit with an error.
"""

from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from functools import partial, reduce
from operator import add
from typing import Any

import numpy as np
from distributed import KilledWorker

from fastml._core.types import Array
from fastml._models.training import Labelled
from fastml._trees.fitted import Trees
from fastml.boosting._binning import Values, few_values, find_bins, new_values, sample_rows
from fastml.boosting._plan import Extent, Plan, make_plan
from fastml.boosting._rows import Rows
from fastml.dask._partitions import Partitions, threads_here
from fastml.kernels.boosting.records import NO_NODE, Binning
from fastml.kernels.boosting.scheduler import (
    CHOOSE,
    DIFFERENTIATE,
    FILL,
    FIRST_SPLIT,
    NEXT_SPLIT,
    SCAN,
    UPDATE,
)
from fastml.kernels.splits.records import Sums

# The fields of Shards that the tree writes, and the one that each stage answers in.
_REQUESTS = "request", "goes_left", "active", "leaves", "steps"
_ANSWERS = {DIFFERENTIATE: "block_sums", FILL: "histograms", UPDATE: "leaf_sums"}
_LOST = (
    "A Dask worker was lost during the fit, with its share of the rows. Fit again. An adaptive "
    "cluster retires workers that seem idle, so fix its size first: cluster.adapt(minimum=n, "
    "maximum=n)."
)


@contextmanager
def _reporting_a_loss() -> Iterator[None]:
    try:
        yield
    except (CancelledError, KilledWorker, OSError, RuntimeError, ValueError) as error:
        raise RuntimeError(_LOST) from error  # Dask has all these ways to report a lost actor


def _answer_of(shards: Any, stages: int) -> Array:
    return next(getattr(shards, name) for stage, name in _ANSWERS.items() if stages & stage)


class _WorkerRows:
    """The actor."""

    def __init__(
        self, plan: Plan, parts: list[Labelled], starts: list[int], n_jobs: int | None
    ) -> None:
        rows = Labelled.join(parts)
        identities = [
            start + np.arange(len(part)) for part, start in zip(parts, starts, strict=True)
        ]
        self._rows = Rows(plan, rows, threads_here(n_jobs), np.concatenate(identities))
        self._calls = 0

    def call(self, number: int, method: str, *arguments: Any) -> Any:
        if number != self._calls:  # Dask has made this actor anew, or repeated a call
            raise RuntimeError(_LOST)
        self._calls += 1
        return self._run(*arguments) if method == "run" else getattr(self._rows, method)(*arguments)

    def _run(self, stages: int, requests: list[bytes]) -> Array | None:
        shards = self._rows.shards
        for name, value in zip(_REQUESTS, requests, strict=True):
            getattr(shards, name).view(np.uint8)[:] = np.frombuffer(value, np.uint8)
        with self._rows.helped():
            self._rows.run(stages)
        if stages & FILL and shards.request[0]["to_fill"] == NO_NODE:
            return None
        return _answer_of(shards, stages).sum(axis=0)


class _ClusterRows(Rows):
    """Holds no rows, and gets each sum over them from the actors."""

    def __init__(
        self, plan: Plan, n_columns: int, partitions: Partitions, futures: dict[str, Any]
    ) -> None:
        super().__init__(plan, Labelled(np.empty((0, n_columns)), np.empty(0), np.empty(0)), 1)
        self._client = partitions.client
        self._futures = futures
        self._calls = 0
        with _reporting_a_loss():
            partitions.wait(futures.values(), self._check_workers)
            self._actors = [future.result() for future in futures.values()]

    def _check_workers(self) -> None:
        if not self._futures.keys() <= self._client.nthreads().keys():
            raise RuntimeError(_LOST)

    def _ask(self, method: str, *arguments: Any) -> Any:
        """The sum of all the actors' answers, or None if they give none."""
        with _reporting_a_loss():
            pending = [actor.call(self._calls, method, *arguments) for actor in self._actors]
            answers = [self._answer(reply) for reply in pending]
        self._calls += 1
        return None if answers[0] is None else sum(answers)

    def _answer(self, reply: Any) -> Any:
        while True:
            with suppress(TimeoutError):
                return reply.result(timeout=1)
            if reply.done():
                return reply.result()
            self._check_workers()

    def run(self, stages: int) -> bool:
        requests = [getattr(self.shards, name).tobytes() for name in _REQUESTS]
        sums = self._ask("run", stages & ~(SCAN | CHOOSE), requests)
        if sums is not None:
            _answer_of(self.shards, stages)[0] = sums
        return bool(stages & CHOOSE) and super().run(SCAN | CHOOSE)

    def grow(self) -> None:
        growing = self.run(FIRST_SPLIT)
        while growing:
            growing = self.run(NEXT_SPLIT)

    def target_sums(self, n_classes: int) -> Array:
        return self._ask("target_sums", n_classes)

    def start_from(self, baseline: Array, earlier: list[Trees]) -> None:
        self._ask("start_from", baseline, earlier)

    def residual_exponents(self) -> Array:
        return self._ask("residual_exponents")

    def sort_residuals(self, nodes: Array) -> None:
        self._ask("sort_residuals", nodes)

    def weight_up_to(self, probes: Array) -> Array:
        return self._ask("weight_up_to", probes)


def _take(rows: Labelled, places: Array) -> Array:
    return rows.values[places]


def _new_values(rows: Labelled, known: Values, candidates: Array, sums: Sums) -> Values:
    return new_values(rows.values, known, candidates, sums, 1)


def _find_bins(
    partitions: Partitions,
    parts: list[Any],
    starts: list[int],
    candidates: Array,
    sums: Sums,
    max_bins: int,
) -> Binning:
    """Take the bin edges from the rows that a local fit would sample, on the workers."""
    sampled = sample_rows(starts[-1])
    places = np.split(sampled, sampled.searchsorted(starts[1:-1]))
    pieces = [partitions.submit(_take, part, places[i] - starts[i]) for i, part in enumerate(parts)]
    sample = partitions.submit(np.concatenate, pieces)
    missed = []
    if len(sampled) < starts[-1]:
        known = partitions.submit(few_values, sample, candidates, sums, 1)
        missed = [partitions.submit(_new_values, part, known, candidates, sums) for part in parts]
    binning = partitions.submit(find_bins, sample, missed, candidates, sums, max_bins, 1)
    return partitions.gather([binning])[0]


def fit_boosting(model: Any, partitions: Partitions) -> None:
    """Boost, with each worker's rows in an actor."""
    coded = partitions.code(model)
    model._start(coded.schema, coded.classes)
    model._remember(coded.schema)
    model._warn_of_idle_validation(None)
    extents = partitions.each(Extent.of, coded.parts)
    starts = np.cumsum([0, *(extent.n_rows for extent in extents)]).tolist()
    plan = make_plan(
        model,
        coded.schema,
        reduce(add, extents),
        partial(_find_bins, partitions, coded.parts, starts),
    )

    homes = defaultdict(list)
    holders = partitions.client.who_has(coded.parts)
    for i, part in enumerate(coded.parts):
        if not holders.get(part.key):
            raise RuntimeError(_LOST)
        homes[min(holders[part.key])].append(i)
    futures = {
        worker: partitions.submit(
            _WorkerRows,
            plan,
            [coded.parts[i] for i in own],
            [starts[i] for i in own],
            model.n_jobs,
            actor=True,
            workers=[worker],
        )
        for worker, own in homes.items()
    }
    try:
        rows = _ClusterRows(plan, coded.schema.n_columns, partitions, futures)
        model._boost(rows, [], None)
    finally:
        for future in futures.values():
            future.release()
