"""The decorators that make kernels, and the choice of compiler behind them."""

import hashlib
import os
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from llvmlite import binding
from numba.extending import register_jitable

from .cache import KernelCache

Function = TypeVar("Function", bound=Callable[..., Any])

# The float64s to a register. FASTML_VECTOR lets tests run the other processors' code.
_NATIVE = 8 if binding.get_host_cpu_features().get("avx512f") else 4
VECTOR = {"4": 4, "8": 8}.get(os.environ.get("FASTML_VECTOR", ""), _NATIVE)

# The releases of Numba on which the kernel tests have passed with `fast_compiler.py`.
_TESTED = ("0.68.",)

# A kernel's machine code holds that of all it calls, so any edit must make it stale.
_SOURCES = b"".join(path.read_bytes() for path in sorted(Path(__file__).parents[1].rglob("*.py")))
_STAMP = hashlib.sha256(_SOURCES + bytes([VECTOR, bool(numba.config.BOUNDSCHECK)])).hexdigest()

# Kernels allocate nothing, so they run without reference counts (`_nrt`), which would otherwise
# cost two atomic operations for each array that a call passes on.
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "_nrt": False,
    "no_cfunc_wrapper": True,
}


def _kernel(function: Function, fast: Any) -> Function:
    options = {**_OPTIONS, "pipeline_class": fast.Pipeline} if fast else _OPTIONS
    compiled = numba.njit(**options)(function)
    name = f"{function.__module__}.{function.__name__}"
    compiled._cache = KernelCache(name, f"{_STAMP} {bool(fast)}", announce=function is not _probe)
    return cast(Function, compiled)


def _helper(function: Function, fast: Any, forceinline: bool) -> Function:
    options = {**_OPTIONS, "forceinline": forceinline, "no_cpython_wrapper": True}
    if fast:
        return cast(Function, fast.register(function, options))
    return cast(Function, register_jitable(**options)(function))


def _double(value: int) -> int:
    return 2 * value


def _probe(value: int) -> int:
    return _double(value) + 1


def _find_fast_compiler() -> Any:
    """That module, if this Numba is a tested one and a small kernel comes out right; or None."""
    if os.environ.get("FASTML_PLAIN_NJIT") or not numba.__version__.startswith(_TESTED):
        return None
    try:
        from . import fast_compiler

        _helper(_double, fast_compiler, forceinline=True)
        return fast_compiler if _kernel(_probe, fast_compiler)(20) == 41 else None
    except Exception:  # Numba's internals may fail in any way
        return None


FAST_COMPILER = None if numba.config.DISABLE_JIT else _find_fast_compiler()


def kernel(function: Function) -> Function:
    """Compile a function that Python calls, on first use, and keep the result on disk."""
    if not numba.config.DISABLE_JIT:
        return _kernel(function, FAST_COMPILER)

    @wraps(function)
    def refuse(*arguments: Any) -> None:
        raise RuntimeError(
            "NUMBA_DISABLE_JIT is set, but fastml's kernels use vector and atomic instructions "
            "that only run compiled. Unset it."
        )

    return cast(Function, refuse)


def helper(function: Function) -> Function:
    """Let kernels call a function, with positional arguments. Python may not call it."""
    return _helper(function, FAST_COMPILER, forceinline=False)


def inline(function: Function) -> Function:
    """Like `helper`, but always merged into its callers."""
    return _helper(function, FAST_COMPILER, forceinline=True)
