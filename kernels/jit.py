"""The compile flags of every kernel, in one place."""

import copy
import gc
import hashlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from llvmlite import binding
from numba.core import compiler, types
from numba.core.codegen import JITCodeLibrary
from numba.core.registry import cpu_target
from numba.core.typing.templates import AbstractTemplate, infer, infer_global
from numba.extending import lower_builtin

Function = TypeVar("Function", bound=Callable[..., Any])

VECTOR = 8 if binding.get_host_cpu_features().get("avx512f") else 4  # float64s to a register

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
    function.__qualname__ += f"_{_STAMP}"
    try:
        return cast(Function, numba.njit(cache=True, **_FLAGS)(function))
    except RuntimeError:  # no writable cache folder
        return cast(Function, numba.njit(**_FLAGS)(function))


class _Unoptimised(JITCodeLibrary):
    """LLVM code that is only ever linked into a kernel, and optimised there.

    Numba would optimise a function and generate its machine code once for itself and again inside
    each caller up the chain, which more than doubles the time to compile the tree.
    """

    def _optimize_functions(self, module: Any) -> None:
        pass

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


@cache
def _typing_context() -> Any:
    """Numba's own, but it remembers how it typed each operation: a sixth of the time."""
    context, resolve = (
        copy.copy(cpu_target.typing_context),
        cpu_target.typing_context.resolve_function_type,
    )
    remembered = cache(lambda function, arguments: resolve(function, arguments, {}))

    def resolve_function_type(function: Any, arguments: Any, keywords: Any) -> Any:
        if keywords or not all(isinstance(argument, types.Type) for argument in arguments):
            return resolve(function, arguments, keywords)
        return remembered(function, tuple(arguments))

    context.resolve_function_type = resolve_function_type
    return context


def _register(function: Function, forceinline: bool) -> Function:
    @cache
    def compiled(argument_types: tuple[Any, ...]) -> Any:
        flags = compiler.Flags()
        options = {**_FLAGS, "forceinline": forceinline, "no_cpython_wrapper": True}
        cpu_target.options.parse_as_flags(flags, options)
        flags.no_compile = True
        contexts = _typing_context(), cpu_target.target_context
        library = _Unoptimised(contexts[1].codegen(), function.__name__)
        collecting = gc.isenabled()
        gc.disable()  # the collector would walk the compiler's objects for a twelfth of the time
        try:
            return compiler.compile_extra(
                *contexts, function, argument_types, None, flags, {}, library
            )
        finally:
            if collecting:
                gc.enable()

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
