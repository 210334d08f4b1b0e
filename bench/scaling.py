"""Estimates each fit's speed-up on many cores, from a run on one.

A fit is laid out for so many threads, but all its tasks run in turn on this one. Each stage is
timed, and is then taken to share its tasks out evenly. The estimate leaves out the limit of the
memory's bandwidth, the traffic between caches, and tasks of unequal size.
"""

import argparse
from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path
from time import perf_counter
from typing import Any
from unittest.mock import patch

import numpy as np
import workloads
from fastml.kernels.boosting import scheduler

import fastml
from fastml._booster.rows import BinnedRows
from fastml._core import threads

WAKING = 1e-4  # seconds to start a stage from Python
SIGNALLING = 1e-6  # and from within a kernel

Stage = tuple[float, int, float]  # its seconds, its tasks, and the seconds to start it


class Recorder:
    """Stands in for the two ways in which work is shared."""

    def __init__(self) -> None:
        self.stages: list[Stage] = []
        self._is_inside = False

    def share(self, job: Callable[..., Any], n_threads: int, work: float, _: Any = None) -> None:
        counter = np.zeros(1, np.int64)
        if self._is_inside or n_threads < 2 or not threads.pays(work):
            job(counter, 0)
            return
        self._is_inside = True
        start = perf_counter()
        job(counter, 0)
        n_tasks = int(counter[0]) - 1 if counter[0] > 1 else n_threads  # or Python handed them out
        self.stages.append((perf_counter() - start, n_tasks, WAKING))
        self._is_inside = False

    def _run_stage(self, fit: Any, stage: int) -> bool:
        start = perf_counter()
        is_growing = scheduler.run(fit, stage, 0)
        seconds = perf_counter() - start
        shards = fit.shards
        by_shard = scheduler.DIFFERENTIATE | scheduler.PLANT | scheduler.PARTITION
        if stage & (by_shard | scheduler.ROUTE | scheduler.UPDATE):
            n_tasks = shards.n_training
        elif stage == scheduler.FILL:
            n_tasks = int(shards.request[0]["n_parts"]) * len(shards.bins)
        else:
            n_tasks = len(shards.bins) if stage == scheduler.SCAN else 1
        self.stages.append((seconds, n_tasks, SIGNALLING * (n_tasks > 1)))
        return is_growing

    def run(self, rows: BinnedRows, stages: int) -> None:
        each = [2**bit for bit in range(stages.bit_length()) if stages >> bit & 1]
        next_split = scheduler.PARTITION, scheduler.FILL, scheduler.SCAN, scheduler.CHOOSE
        for stage in each:
            is_growing = self._run_stage(rows._fit, stage)
            while is_growing:
                *_, is_growing = [self._run_stage(rows._fit, stage) for stage in next_split]


def estimate(model: Any, data: workloads.Split, n_threads: int) -> str:
    """A row of the table."""
    model.set_params(n_jobs=1).fit(data.X[:60_000], data.y[:60_000])  # which loads the kernels
    start = perf_counter()
    model.fit(data.X, data.y)
    alone = perf_counter() - start

    recorder = Recorder()
    with (
        patch.object(threads, "share", recorder.share),
        patch.object(threads, "beside", lambda *_: nullcontext()),
        patch.object(threads, "_default_count", lambda: n_threads),
        patch.object(BinnedRows, "run", lambda rows, stages: recorder.run(rows, stages)),
    ):
        start = perf_counter()
        model.set_params(n_jobs=n_threads).fit(data.X, data.y)
        whole = perf_counter() - start
    seconds, tasks, starts = np.array(recorder.stages).T
    serial = whole - seconds[tasks > 1].sum()
    shared = (seconds * np.ceil(tasks / n_threads) / tasks + starts)[tasks > 1].sum()
    usual_tasks = np.exp(np.average(np.log(tasks[tasks > 1]), weights=seconds[tasks > 1]))
    return f"{serial / whole:.1%} | {usual_tasks:.0f} | {alone / (serial + shared):.1f}x"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=16)
    parser.add_argument("--flights", type=Path, help="the Parquet file of flights")
    options = parser.parse_args()
    fits = {
        "Tree: MNIST": (fastml.TreeClassifier(), workloads.images),
        "Tree: FLOATS": (fastml.TreeClassifier(), workloads.floats),
        "Forest: FLOATS": (fastml.ForestClassifier(random_state=0), workloads.floats),
        "Boosting: FLOATS": (fastml.BoostingClassifier(), workloads.floats),
        "Boosting: 2,000,000 x 28": (fastml.BoostingClassifier(), workloads.tall_floats),
    }
    if options.flights:
        flights = fastml.BoostingClassifier(), lambda: workloads.flights(options.flights)
        fits["Boosting: flights"] = flights
    print(f"| fit | serial share | tasks in a stage | speed-up on {options.threads} threads |")
    print("| --- " * 4 + "|")
    for name, (model, load) in fits.items():
        print(f"| {name} | {estimate(model, load(), options.threads)} |", flush=True)


if __name__ == "__main__":
    main()
