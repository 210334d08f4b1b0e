"""Compiles every kernel and part, for all the types that each declares."""

import os
import pkgutil
import subprocess
import sys
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any

import numba

from .exact.criteria import CRITERIA
from .runtime import cache, units
from .runtime.ahead import compile_jobs
from .runtime.levels import LEVELS


def all_jobs() -> list[units.Job]:
    """Each once."""
    for module in pkgutil.walk_packages([str(Path(__file__).parent)], f"{__package__}."):
        if ".runtime." not in module.name:  # which has no kernels, and some optional modules
            import_module(module.name)
    jobs = (job for unit in units.ALL for variant in CRITERIA for job in unit.jobs(variant))
    return list(dict.fromkeys(jobs))


def compile_all(
    jobs: list[units.Job], n_processes: int, tick: Callable[[int], Any] = lambda _: None
) -> None:
    """Raises unless they are all saved in the end. `tick` is told how many have been begun."""
    if cache.is_writable():
        compile_jobs(jobs, n_processes, tick)
    for job in jobs:
        if not job.is_saved:  # another process may have died
            job.unit.build(job.signature)
        if not job.is_saved:
            raise ValueError(
                f"The kernels could not be saved in {' or '.join(map(str, cache.folders()))}. Set "
                "NUMBA_CACHE_DIR to a folder that can be written and has room."
            )


def _compile_every_level() -> None:
    """A process compiles for one level, which it reads as it starts."""
    n_processes = numba.config.NUMBA_NUM_THREADS
    script = f"from {__package__}.everything import *; compile_all(all_jobs(), {n_processes})"
    for level in LEVELS:
        print(f"Compiling the kernels for {level.name}", flush=True)
        settings = os.environ | {"FASTML_LEVEL": level.name}
        subprocess.run([sys.executable, "-P", "-c", script], env=settings, check=True)


if __name__ == "__main__":  # as a prebuilt wheel runs it
    _compile_every_level()
