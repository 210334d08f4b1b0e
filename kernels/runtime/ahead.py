"""Compiles units before they are reached, in several processes side by side.

Numba compiles under one lock, so threads cannot share the work. Each process claims a job by making
a folder with its number, and hands its code over through the cache.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.core.compiler_lock import global_compiler_lock

from . import cache
from .units import Job, say_compiling

# Starting a process costs about as much as a job, and a fit has too few jobs for many processes.
_JOBS_PER_PROCESS = 4

_expected: set[tuple[Any, Any]] = set()


def _work(jobs: Sequence[Job], claims: Path, tick: Callable[[int], Any]) -> None:
    for number, job in enumerate(jobs):
        try:
            (claims / str(number)).mkdir()
        except FileExistsError:
            continue
        if not job.is_saved:
            job.unit.build(job.signature)
        tick(number + 1)


def _start(claims: str) -> subprocess.Popen[bytes]:
    settings = {"PYTHONPATH": os.pathsep.join(map(str, sys.path)), "OPENBLAS_NUM_THREADS": "1"}
    settings["NUMBA_CACHE_DIR"] = str(numba.config.CACHE_DIR)
    command = [sys.executable, "-P", "-m", __name__, claims]
    silent: dict[str, Any] = dict.fromkeys(("stdout", "stderr"), subprocess.DEVNULL)
    return subprocess.Popen(command, stdin=subprocess.PIPE, env=os.environ | settings, **silent)


def _can_start_python() -> bool:
    """In a frozen or embedding program, `sys.executable` would start that program again."""
    name = Path(sys.executable or "").name.lower()
    return name.startswith("python") and not hasattr(sys, "frozen")


@global_compiler_lock
def compile_jobs(
    jobs: Sequence[Job], n_processes: int, tick: Callable[[int], Any] = lambda _: None
) -> None:
    """Compile them in this process and some others. Any that no process saves are left for later.

    `tick` is told how many jobs have been claimed.
    """
    n_others = min(n_processes, len(jobs) // _JOBS_PER_PROCESS) - 1
    with suppress(OSError), ExitStack() as stack:
        claims = stack.enter_context(tempfile.TemporaryDirectory(prefix="fastml-"))
        Path(claims, "jobs").write_text("\n".join(map(str, jobs)), encoding="utf-8")
        others = []
        if _can_start_python():
            for _ in range(n_others):
                others.append(stack.enter_context(_start(claims)))
                stack.callback(others[-1].kill)
        _work(jobs, Path(claims), tick)
        for process in others:
            process.wait()


def _likeliest(function: Any, variant: Any, dtype: Any) -> list[Job]:
    """Its job for a table of that type, or else its first, if it serves the variant."""
    jobs = getattr(function, "unit", function).jobs(variant)
    table = numba.from_dtype(np.dtype(dtype))[:, ::1]
    return ([job for job in jobs if table in job.signature] or jobs)[:1]


def expect(
    functions: Iterable[Any], n_processes: int, variant: Any = None, dtype: Any = np.float64
) -> None:
    """Say which kernels and parts a fit is likely to reach, the largest first. If several are still
    to be compiled, they are compiled side by side. This only saves time, so it may be wrong."""
    new = [each for each in dict.fromkeys(functions) if (each, variant) not in _expected]
    if not new or n_processes < 2 or numba.config.DISABLE_JIT:
        return
    jobs = [job for each in new for job in _likeliest(each, variant, dtype) if not job.is_saved]
    if len(jobs) >= 2 * _JOBS_PER_PROCESS and cache.is_writable():
        say_compiling()
        compile_jobs(jobs, n_processes)
    _expected.update((each, variant) for each in new)


def _end_with_parent(claims: Path) -> None:
    """The pipe from the first process closes when that ends, on every system."""
    os.read(sys.stdin.fileno(), 1)
    shutil.rmtree(claims, ignore_errors=True)
    os._exit(0)


def _serve(claims: Path) -> None:
    names = (claims / "jobs").read_text(encoding="utf-8").splitlines()
    jobs = list(map(Job.named, names))  # first: on Windows, a pending read can stall an import
    threading.Thread(target=_end_with_parent, args=[claims], daemon=True).start()
    _work(jobs, claims, lambda _: None)
    os._exit(0)  # tearing the compiler down would keep the first process waiting


if __name__ == "__main__":
    _serve(Path(sys.argv[1]))
