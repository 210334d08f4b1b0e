"""Boosting by the local grower, with its sums over rows made on the workers.

Each worker's rows live in a Dask actor. An actor that is lost cannot be rebuilt in the middle of a
fit, so that ends the fit with an error.
"""

from collections import defaultdict
from contextlib import suppress
from typing import Any

import numpy as np
from sklearn.base import clone

from fastml._inputs import Schema
from fastml.dask._partitions import Partitions, threads_here
from fastml.ensemble._binning import sample_rows
from fastml.ensemble._rows import Plan, Rows
from fastml.ensemble._stack import Stack
from fastml.kernels.boosting.crew import CHOOSE, DIFFERENTIATE, FILL, SCAN
from fastml.kernels.records import Array
from fastml.tree._training import Labelled, tame_scale

_ORDERS = ("orders", "goes_left", "active", "steps")  # the fields of Shards that the tree writes
_LOST = "A Dask worker was lost during the fit, with its share of the rows. Fit again."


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

    def _run(self, stages: int, orders: list[bytes]) -> Array | None:
        shards = self._rows.shards
        for name, value in zip(_ORDERS, orders, strict=True):
            getattr(shards, name).view(np.uint8)[:] = np.frombuffer(value, np.uint8)
        with self._rows.helped():
            self._rows.run(stages)
        if stages & FILL and shards.orders[0]["filled"] >= 0:
            return shards.histograms.sum(axis=0)
        return shards.sums.sum(axis=0) if stages & DIFFERENTIATE else None


class _ClusterRows(Rows):
    """Holds no rows, and gets each sum over them from the actors."""

    def __init__(
        self, plan: Plan, n_columns: int, partitions: Partitions, futures: dict[str, Any]
    ) -> None:
        super().__init__(plan, Labelled(np.empty((0, n_columns)), np.empty(0), np.empty(0)), 1)
        self._client, self._futures, self._calls = partitions.client, futures, 0
        partitions.wait(futures.values(), self._check_workers)
        self._actors = [future.result() for future in futures.values()]

    def _check_workers(self) -> None:
        if not self._futures.keys() <= self._client.nthreads().keys():
            raise RuntimeError(_LOST)

    def _ask(self, method: str, *arguments: Any) -> Any:
        """The sum of all the actors' answers, or None if they give none."""
        try:
            pending = [actor.call(self._calls, method, *arguments) for actor in self._actors]
            answers = [self._answer(reply) for reply in pending]
        except (OSError, ValueError) as error:  # how an actor reports a dead worker
            raise RuntimeError(f"{_LOST} ({error})") from error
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
        orders = [getattr(self.shards, name).tobytes() for name in _ORDERS]
        sums = self._ask("run", stages & ~(SCAN | CHOOSE), orders)
        if sums is not None:
            (self.shards.histograms if stages & FILL else self.shards.sums)[0] = sums
        return bool(stages & CHOOSE) and super().run(SCAN | CHOOSE)

    def target_sums(self, n_classes: int) -> Array:
        return self._ask("target_sums", n_classes)

    def start_from(self, baseline: Array, stack: Stack | None) -> None:
        self._ask("start_from", baseline, stack)

    def sort_residuals(self, nodes: Array) -> None:
        self._ask("sort_residuals", nodes)

    def weight_up_to(self, probes: Array) -> Array:
        return self._ask("weight_up_to", probes)


def _figures(rows: Labelled) -> tuple[int, float, float]:
    return len(rows), rows.weights.sum(), np.abs(rows.targets).max(initial=0)


def _take(rows: Labelled, places: Array) -> Array:
    return rows.values[places]


def _plan(model: Any, schema: Schema, samples: list[Array], n_rows: int, mean_weight: float) -> Any:
    return model._plan(schema, np.concatenate(samples), n_rows, mean_weight)


def fit_boosting(model: Any, partitions: Partitions) -> None:
    """Take the bin edges from the rows that a local fit would sample, and boost."""
    coded = partitions.code(model)
    model._start(model._candidates(coded.schema)[1], coded.classes)
    model._remember(coded.schema)
    sizes, weights, largest = zip(*partitions.each(_figures, coded.parts), strict=True)
    starts = np.cumsum([0, *sizes]).tolist()
    places = np.split(sampled := sample_rows(starts[-1]), sampled.searchsorted(starts[1:-1]))
    samples = [
        partitions.submit(_take, part, places[i] - starts[i]) for i, part in enumerate(coded.parts)
    ]
    planner = clone(model)
    if coded.classes is not None:
        planner.classes_, planner.n_classes_ = coded.classes, len(coded.classes)
    planning = partitions.submit(
        _plan, planner, coded.schema, samples, starts[-1], sum(weights) / starts[-1]
    )
    plan = partitions.gather([planning])[0]

    homes, holders = defaultdict(list), partitions.client.who_has(coded.parts)
    for i, part in enumerate(coded.parts):
        if not holders.get(part.key):
            raise RuntimeError(_LOST)
        homes[min(holders[part.key])].append(i)
    futures = {
        worker: partitions.submit(
            _WorkerRows,
            planning,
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
        model._boost(rows, [], tame_scale(np.array(largest)), None)
    finally:
        for future in futures.values():
            future.release()
