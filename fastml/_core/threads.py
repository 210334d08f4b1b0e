"""Shares kernels' work among threads.

Numba's own threading layers are not used: OpenMP kills a forked child, the work queue aborts under
two Python threads, and both hold off Ctrl-C.
"""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from functools import cache, partial
from numbers import Integral
from threading import Lock, RLock
from typing import Any

import joblib
import numba
import numpy as np
from threadpoolctl import ThreadpoolController

from fastml._core import pool
from fastml._core.types import Array
from fastml.kernels.runtime.atomics import STOP

# Waking threads takes about 0.1 ms, which is about this many steps of a kernel's inner loop.
_INLINE_WORK = 100_000
_BLAS_LOCK = RLock()  # its limit is the whole process's
_MOST = max(32, os.cpu_count() or 1)


@cache
def cores() -> int:
    """How many threads can run at once, under the process's affinity and its CPU quota."""
    return int(joblib.cpu_count())


@cache
def _default_count() -> int:
    limit = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    wanted = int(limit) if limit.isdecimal() and int(limit) else cores()
    return min(wanted, cores(), int(numba.config.NUMBA_NUM_THREADS))


def count(n_jobs: int | None) -> int:
    """The threads that `n_jobs` asks for: None and -1 mean all, -2 all but one, and so on."""
    available = _default_count()
    if n_jobs is None:
        return available
    if not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise ValueError(f"n_jobs must be None or a whole number other than 0, not {n_jobs!r}.")
    return min(int(n_jobs), _MOST) if n_jobs > 0 else max(1, available + 1 + int(n_jobs))


@cache
def _libraries() -> ThreadpoolController:
    return ThreadpoolController()


@contextmanager
def blas_on_one_thread() -> Iterator[None]:
    """BLAS's own threads spin long after a product, and would take the cores from the kernels."""
    with _BLAS_LOCK, _libraries().limit(limits=1, user_api="blas"):
        yield


def pays(work: float) -> bool:
    """Whether a job of so many inner steps is worth waking threads for."""
    return work >= _INLINE_WORK


def _wait(future: Future[None]) -> None:
    """In short spells, because on Windows Ctrl-C cannot break a wait that has no time limit."""
    while not future.done():
        with suppress(TimeoutError):
            future.exception(timeout=0.1)


def share(
    job: Callable[[Array, int], Any], n_threads: int, work: float, halt: Array | None = None
) -> None:
    """Call `job(counter, thread)` on each thread; the calls claim task numbers from the counter.

    `work` is roughly the number of inner steps. A small job, or one with no threads, runs in the
    caller. Otherwise the caller only waits, so Ctrl-C reaches it and ends the job after the tasks
    in hand; a long task can watch `halt`, which is stopped too.
    """
    counter = np.zeros(1, np.int64)
    if n_threads == 0 or not pays(work):
        job(counter, 0)
        return
    futures = []
    try:
        for thread in range(n_threads):
            futures.append(pool.submit(partial(job, counter, thread)))
        for future in futures:
            _wait(future)
            future.result()
    except BaseException:
        counter[0] = STOP
        if halt is not None:
            halt[0] = STOP
        for future in futures:
            _wait(future)
        raise


def each(job: Callable[[Any, Array], Any], items: Sequence[Any], n_threads: int) -> list[Any]:
    """The result of `job(item, counter)` for each item. A long job should watch `stopped`."""
    results = {}
    waiting = iter(range(len(items)))

    def work(counter: Array, _: int) -> None:
        for index in waiting:
            if not stopped(counter):
                results[index] = job(items[index], counter)

    share(work, min(n_threads, len(items)), np.inf)
    return [results[index] for index in range(len(items))]


def stopped(counter: Array) -> bool:
    """Whether a shared job should end early, for Ctrl-C or an error on another thread."""
    return bool(counter[0] >= STOP)


@contextmanager
def beside(job: Callable[[], Any], n_threads: int, dismissed: Array) -> Iterator[None]:
    """Run a job on some threads during a block. It must return once `dismissed[0]` is set."""
    futures = []
    try:
        dismissed[0] = 0
        futures += [pool.submit(job) for _ in range(n_threads)]
        yield
    finally:
        dismissed[0] = 1
        for future in futures:
            if not future.cancel():
                _wait(future)


def run(kernel: Callable[..., Any], n_threads: int, work: float, *arguments: Any) -> None:
    """Share out a kernel whose first parameter is the counter."""
    share(lambda counter, _: kernel(counter, *arguments), n_threads, work)


class InOrder:
    """Hands on results that threads finish in any order, in the order of their numbers from 0."""

    def __init__(self, take: Callable[[Any], Any]) -> None:
        self._take = take
        self._early: dict[int, Any] = {}
        self._next = 0
        self._lock = Lock()

    def put(self, number: int, result: Any) -> None:
        """Hand it on as soon as all the earlier ones have come."""
        with self._lock:
            self._early[number] = result
            while self._next in self._early:
                self._take(self._early.pop(self._next))
                self._next += 1
