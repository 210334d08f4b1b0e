"""Compiles a unit, with the fast compiler if that passes a self-check, or else with Numba's own."""

import os
from collections.abc import Callable
from functools import cache
from typing import Any

import numba
import numpy as np
from numba.core import compiler
from numba.core.codegen import JITCPUCodegen
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target
from numba.extending import register_jitable

from .bundle import Array
from .levels import LEVEL
from .signatures import Signature, result_of
from .simd import load, total

# Kernels allocate nothing, so they run without reference counts (`_nrt`), which would otherwise
# cost two atomic operations for each array that a call passes on.
_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}

# What the compiler has yet to be told of. A process that finds all its code saved never tells it.
new_helpers: list[tuple[Callable[..., Any], bool]] = []  # with whether each is always merged
new_parts: list[Any] = []


class _LevelCodegen(JITCPUCodegen):
    """Generates code for the level, and leaves the user's own Numba functions as they are."""

    def _get_host_cpu_name(self) -> str:
        return LEVEL.cpu

    def _get_host_cpu_features(self) -> str:
        return LEVEL.features


@cache
def target_context() -> Any:
    """Numba's, but for the level."""
    return cpu_target.target_context.subtarget(_internal_codegen=_LevelCodegen("fastml"))


def _register(function: Callable[..., Any], forceinline: bool, fast: Any) -> None:
    options = {**_OPTIONS, "forceinline": forceinline, "no_cpython_wrapper": True}
    if fast:
        fast.register(function, options)
    else:
        register_jitable(**options)(function)


def _halves(values: Array) -> tuple[float, float]:
    return total(load(values, 0, 2)), values[-1]


def _probe(values: Array, count: int) -> float:
    for i in range(count):
        first, last = _halves(values[i:])
        values[i] = first if i else min(first, last)
    return values[0] / (count - 2)


@cache
def fast_compiler() -> Any:
    """That module, if a small kernel that uses a little of everything comes out right; or None."""
    if os.environ.get("FASTML_PLAIN_NJIT"):
        return None
    try:
        from . import fast_compiler as fast

        _register(_halves, True, fast)
        values = np.array([5.0, 6.0, 7.0])
        result = numba.njit(pipeline_class=fast.Pipeline, **_OPTIONS)(_probe)(values, 2)
    except Exception:  # Numba's internals may fail in any way
        return None
    return fast if result == np.inf and values.tolist() == [7, 13, 7] else None


@global_compiler_lock
def compile_function(function: Callable[..., Any], signature: Signature, is_part: bool) -> Any:
    """Its code for the level."""
    fast = fast_compiler()
    while new_helpers:
        _register(*new_helpers[0], fast)
        del new_helpers[0]
    while new_parts:
        new_parts[0].register()
        del new_parts[0]
    flags = compiler.Flags()
    options = {**_OPTIONS, "nopython": True, "no_cpython_wrapper": is_part}
    cpu_target.options.parse_as_flags(flags, options)
    result = result_of(function) if is_part else None
    pipeline = fast.Pipeline if fast else compiler.Compiler
    contexts = cpu_target.typing_context, target_context()
    return pipeline(*contexts, None, signature, result, flags, {}).compile_extra(function)
