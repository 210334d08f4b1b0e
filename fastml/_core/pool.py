"""A pool of threads that stays open for as long as the process runs.

Python's own executor closes when the main thread ends, though a fit may go on in another thread.
"""

import os
from collections.abc import Callable
from concurrent.futures import Future
from queue import SimpleQueue
from threading import Semaphore, Thread
from typing import Any

_jobs: SimpleQueue[tuple[Future[Any], Callable[[], Any]]]
_idle: Semaphore


def _open() -> None:
    global _jobs, _idle
    _jobs = SimpleQueue()
    _idle = Semaphore(0)


_open()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_open)


def _run(future: Future[Any], job: Callable[[], Any]) -> None:
    if not future.set_running_or_notify_cancel():
        _idle.release()
        return
    try:
        job()
    except BaseException as error:
        _idle.release()
        future.set_exception(error)
    else:
        _idle.release()  # first, so that the caller's next job finds this thread
        future.set_result(None)


def _serve() -> None:
    while True:
        _run(*_jobs.get())


def submit(job: Callable[[], Any]) -> Future[None]:
    """Start a job at once, on an idle thread or a new one."""
    if not _idle.acquire(blocking=False):
        Thread(target=_serve, name="fastml", daemon=True).start()
    future: Future[None] = Future()
    _jobs.put((future, job))
    return future
