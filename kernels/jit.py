"""The compile flags of every kernel, in one place."""

import hashlib
import os
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from llvmlite import binding
from numba.core import compiler, types
from numba.core.registry import cpu_target
from numba.core.typing.templates import AbstractTemplate, infer, infer_global
from numba.extending import lower_builtin

from .cache import KernelCache
from .pipeline import Pipeline

Function = TypeVar("Function", bound=Callable[..., Any])

# The float64s to a register. FASTML_VECTOR lets tests run the other processors' code.
_NATIVE = 8 if binding.get_host_cpu_features().get("avx512f") else 4
VECTOR = {"4": 4, "8": 8}.get(os.environ.get("FASTML_VECTOR", ""), _NATIVE)

# Numba's cache notices an edit to a kernel's own file, but not to a callee's in another file.
# A hash of all the sources, in the cache's name, keeps stale code from running.
_SOURCES = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py")))
_STAMP = hashlib.sha256(_SOURCES + bytes([VECTOR, bool(numba.config.BOUNDSCHECK)])).hexdigest()[:12]

# Kernels allocate nothing, so they run without reference counts (`_nrt`), which would otherwise
# cost two atomic operations for each array that a call passes on.
_FLAGS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "_nrt": False,
    "no_cfunc_wrapper": True,
}


def kernel(function: Function) -> Function:
    """Compile a function that Python calls, on first use, and keep the result on disk."""
    compiled = numba.njit(pipeline_class=Pipeline, **_FLAGS)(function)
    compiled._cache = KernelCache(f"{function.__module__}.{function.__name__}", _STAMP)
    return cast(Function, compiled)


def _register(function: Function, forceinline: bool) -> Function:
    @cache
    def compiled(argument_types: tuple[Any, ...]) -> Any:
        flags = compiler.Flags()
        options = {**_FLAGS, "forceinline": forceinline, "no_cpython_wrapper": True}
        cpu_target.options.parse_as_flags(flags, options)
        flags.no_compile = True
        contexts = cpu_target.typing_context, cpu_target.target_context
        return Pipeline(*contexts, None, argument_types, None, flags, {}).compile_extra(function)

    @infer
    class _Typing(AbstractTemplate):
        key = function

        def generic(self, arguments: Any, keywords: Any) -> Any:
            return compiled(tuple(map(types.unliteral, arguments))).signature

    infer_global(function, types.Function(_Typing))

    @lower_builtin(function, types.VarArg(types.Any))
    def _call(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        result = compiled(signature.args)
        context.add_linking_libs([result.library])
        return context.call_internal(builder, result.fndesc, signature, arguments)

    return function


def helper(function: Function) -> Function:
    """Let kernels call a function, with positional arguments. Python may not call it."""
    return _register(function, forceinline=False)


def inline(function: Function) -> Function:
    """Like `helper`, but always merged into its callers."""
    return _register(function, forceinline=True)
