"""Boosting on a cluster: the client settles the plan, and then asks the workers for each round."""

from collections import defaultdict
from contextlib import AbstractContextManager, ExitStack, nullcontext
from functools import partial
from typing import Any

from fastml._booster.plan import BoostingPlan
from fastml.dask._actors import LOST, Actor, Channel, check_workers, reporting_lost_workers
from fastml.dask._partitions import SpreadRows


def _start_actors(rows: SpreadRows, plan: BoostingPlan, n_jobs: int | None) -> dict[str, Any]:
    """An actor on each worker that holds any rows. Children come before their parents."""
    homes = defaultdict(list)
    holders = rows.partitions.client.who_has(rows.parts)
    for i, part in enumerate(rows.parts):
        if not holders.get(part.key):
            raise RuntimeError(LOST)
        homes[min(holders[part.key])].append(i)
    workers = list(homes)
    futures: dict[str, Any] = {}
    for index, worker in reversed(list(enumerate(workers))):
        children = {child: futures[child] for child in workers[2 * index + 1 : 2 * index + 3]}
        parts = [rows.parts[i] for i in homes[worker]]
        starts = [rows.starts[i] for i in homes[worker]]
        futures[worker] = rows.partitions.submit(
            Actor, plan, parts, starts, n_jobs, children, actor=True, workers=[worker]
        )
    return futures


class RemoteBooster:
    """Stands in for the `Booster` of the root actor. The actors last until the `stack` closes."""

    def __init__(
        self, stack: ExitStack, n_jobs: int | None, plan: BoostingPlan, rows: SpreadRows
    ) -> None:
        client = rows.partitions.client
        self._futures = _start_actors(rows, plan, n_jobs)
        # By force: an actor holds its children, which would keep their rows until it is collected.
        stack.callback(client.cancel, list(self._futures.values()), force=True)
        *_, (worker, root) = self._futures.items()
        with reporting_lost_workers():
            rows.partitions.wait([root], partial(check_workers, client, self._futures))
            self._root = Channel(root.result(), worker)

    def _ask(self, method: str, *arguments: Any) -> Any:
        return self._root.receive(self._root.send(method, *arguments))

    def start(self, earlier: Any) -> Any:
        return self._ask("start", earlier)

    def helped(self) -> AbstractContextManager[None]:
        return nullcontext()

    def grow_round(self, number: int) -> Any:
        return self._ask("grow_round", number)
