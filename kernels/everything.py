"""Compiles every kernel and part, for all the types that each declares."""

import pkgutil
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any

from .exact.criteria import CRITERIA
from .runtime import cache, units
from .runtime.ahead import compile_jobs


def all_jobs() -> list[units.Job]:
    """Each once."""
    for module in pkgutil.walk_packages([str(Path(__file__).parent)], f"{__package__}."):
        if ".runtime." not in module.name:  # which has no kernels, and some optional modules
            import_module(module.name)
    jobs = (job for unit in units.ALL for variant in CRITERIA for job in unit.jobs(variant))
    return list(dict.fromkeys(jobs))


def compile_all(jobs: list[units.Job], n_processes: int, tick: Callable[[int], Any]) -> None:
    """Raises unless they are all saved in the end. `tick` is told how many have been begun."""
    compile_jobs(jobs, n_processes, tick)
    for job in jobs:
        if not job.is_saved:  # another process may have died
            job.unit.build(job.signature)
        if not job.is_saved:
            raise ValueError(
                f"The kernels could not be saved in {' or '.join(map(str, cache.folders()))}. Set "
                "NUMBA_CACHE_DIR to a folder that can be written and has room."
            )
