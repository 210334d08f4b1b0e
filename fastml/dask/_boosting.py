"""Boosting on a cluster: the client settles the plan, and then asks the workers for each round."""

from collections import defaultdict
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import partial, reduce
from operator import add
from typing import Any

import numpy as np

from fastml._boosting.encoding import Encoding, count_categories
from fastml._boosting.grown import Grown
from fastml._boosting.plan import Extent, Plan, make_plan
from fastml._boosting.training import Run
from fastml._core.types import Array
from fastml._data.labelled import Labelled
from fastml._data.schema import Schema
from fastml._model.binning import Values, few_values, find_bins, new_values, sample_rows
from fastml._model.trees import Trees
from fastml.dask._actors import LOST, Actor, Link, check_workers, reporting_lost_workers
from fastml.dask._partitions import Partitions
from fastml.kernels.binning.records import Binning
from fastml.kernels.splits.records import Sums


class _RemoteBooster:
    """Stands in for the `Booster` of the root actor. `futures` are all the actors, by worker."""

    def __init__(self, plan: Plan, partitions: Partitions, futures: dict[str, Any]) -> None:
        self.plan = plan
        self._futures = futures
        *_, (worker, root) = futures.items()
        with reporting_lost_workers():
            partitions.wait([root], partial(check_workers, partitions.client, futures))
            self._root = Link(root.result(), worker)

    def _ask(self, method: str, *arguments: Any) -> Any:
        return self._root.receive(self._root.send(method, *arguments))

    def baseline(self) -> Array:
        return self._ask("baseline")

    def start(self, baseline: Array, earlier: list[Trees]) -> None:
        self.plan = replace(self.plan, binning=self._ask("start", baseline, earlier))

    def helped(self) -> AbstractContextManager[None]:
        return nullcontext()

    def grow_round(self, number: int) -> list[Grown]:
        return self._ask("grow_round", number)


def _count_categories(rows: Labelled, schema: Schema) -> list[Array]:
    return count_categories(rows.values, schema)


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
    sample = partitions.submit(getattr, partitions.take(parts, starts, sampled), "values")
    missed = []
    if len(sampled) < starts[-1]:
        known = partitions.submit(few_values, sample, candidates, sums, 1)
        missed = [partitions.submit(_new_values, part, known, candidates, sums) for part in parts]
    binning = partitions.submit(find_bins, sample, missed, candidates, sums, max_bins, 1)
    return partitions.gather([binning])[0]


def _start_actors(
    partitions: Partitions, parts: list[Any], starts: list[int], plan: Plan, n_jobs: int | None
) -> dict[str, Any]:
    """An actor on each worker that holds any rows. Children come before their parents."""
    homes = defaultdict(list)
    holders = partitions.client.who_has(parts)
    for i, part in enumerate(parts):
        if not holders.get(part.key):
            raise RuntimeError(LOST)
        homes[min(holders[part.key])].append(i)
    workers = list(homes)
    futures: dict[str, Any] = {}
    for index, worker in reversed(list(enumerate(workers))):
        children = {child: futures[child] for child in workers[2 * index + 1 : 2 * index + 3]}
        own_parts = [parts[i] for i in homes[worker]]
        own_starts = [starts[i] for i in homes[worker]]
        futures[worker] = partitions.submit(
            Actor, plan, own_parts, own_starts, n_jobs, children, actor=True, workers=[worker]
        )
    return futures


def fit_boosting(model: Any, partitions: Partitions, callbacks: Any) -> None:
    """Boost, with each worker's rows in an actor."""
    coded = partitions.code(model)
    model._start(coded.schema, coded.classes)
    parameters = model._boosting_parameters()
    partitions.each(model._check_rows, coded.parts)
    partitions.search(model, coded)
    model._warn_of_idle_validation(None)
    extents = partitions.each(Extent.of, coded.parts)
    starts = np.cumsum([0, *(extent.n_rows for extent in extents)]).tolist()
    extent = reduce(add, extents)
    parts = coded.parts
    counts = partitions.add_up(
        [partitions.submit(_count_categories, part, coded.schema) for part in parts]
    )
    encoding = Encoding.of(counts, coded.schema, parameters, extent.nonzero_share)
    find_bins = partial(_find_bins, partitions, parts, starts)
    candidates, sums = model._tests(coded.schema)
    plan = make_plan(parameters, candidates, sums, extent, find_bins, encoding)

    futures = _start_actors(partitions, parts, starts, plan, model.n_jobs)
    try:
        booster: Any = _RemoteBooster(plan, partitions, futures)
        model._boost(Run(booster), callbacks)
        model._remember(coded.schema)
    finally:
        # By force: an actor holds its children, which would keep their rows until it is collected.
        partitions.client.cancel(list(futures.values()), force=True)
