"""Numba's compiler, less the work that these kernels have no use for.

Numba optimises a function and generates its machine code once for itself, and again inside each
caller up the chain. Here only a kernel is optimised, once, with all that it calls. That and the
smaller savings below cut the time to compile to about a third. It uses Numba's internals,
so `compiler.py` takes it only after a self-check.
"""

import copy
import gc
import re
from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar

from llvmlite import binding
from numba.core import compiler, typed_passes, types, untyped_passes
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler_machinery import PassManager
from numba.core.registry import cpu_target
from numba.core.typing.templates import AbstractTemplate, infer, infer_global
from numba.extending import lower_builtin

Function = TypeVar("Function", bound=Callable[..., Any])

# For closures, `with`, array expressions and `literally`, none of which a kernel may use.
_IDLE_PASSES = {
    untyped_passes.InlineClosureLikes,
    untyped_passes.WithLifting,
    untyped_passes.InlineInlinables,
    untyped_passes.MakeFunctionToJitFunction,
    untyped_passes.FindLiterallyCalls,
    untyped_passes.LiteralUnroll,
    untyped_passes.LiteralPropagationSubPipelinePass,
    typed_passes.InlineOverloads,
    typed_passes.NopythonRewrites,
}

_SELECT = re.compile(r" = select i1 [^!\n]*$", re.MULTILINE)


class _Part(JITCodeLibrary):
    """A helper's LLVM code, which stays as it is until a kernel links it."""

    def _optimize_functions(self, module: Any) -> None:
        pass

    def finalize(self) -> None:
        self._finalized = True


class _Whole(JITCodeLibrary):
    """A kernel's LLVM code."""

    _final_module: Any

    def _optimize_functions(self, module: Any) -> None:
        pass

    def add_linking_library(self, library: Any) -> None:
        if library not in self._linking_libraries:
            super().add_linking_library(library)
            if isinstance(library, _Part):
                for callee in library._linking_libraries:
                    self.add_linking_library(callee)

    def _optimize_final_module(self) -> None:
        options = binding.create_pipeline_tuning_options(speed_level=3)
        options.loop_vectorization = True
        options.slp_vectorization = False
        builder = binding.create_pass_builder(self._codegen._tm, options)
        builder.getModulePassManager().run(self._final_module, builder)
        # Kernels choose without a branch where one would be mispredicted. Tuning for a whole level,
        # LLVM would turn such choices back into branches, at up to six times the cost.
        marked = _SELECT.sub(r"\g<0>, !unpredictable !{}", str(self._final_module))
        self._final_module = binding.parse_assembly(marked)


@cache
def _typing_context() -> Any:
    """Numba's own, but it remembers how it typed each operation."""
    context = copy.copy(cpu_target.typing_context)
    resolve = cpu_target.typing_context.resolve_function_type
    remembered = cache(lambda function, arguments: resolve(function, arguments, {}))

    def resolve_function_type(function: Any, arguments: Any, keywords: Any) -> Any:
        if keywords or not all(isinstance(argument, types.Type) for argument in arguments):
            return resolve(function, arguments, keywords)
        return remembered(function, tuple(arguments))

    context.resolve_function_type = resolve_function_type
    return context


class Pipeline(compiler.CompilerBase):
    """Compiles a kernel or, with the flag `no_compile`, a helper."""

    def define_pipelines(self) -> list[PassManager]:
        passes = compiler.DefaultPassBuilder.define_nopython_pipeline(self.state)
        passes.passes = [step for step in passes.passes if step[0] not in _IDLE_PASSES]
        passes.finalize()
        return [passes]

    def compile_extra(self, function: Callable[..., Any]) -> Any:
        state = self.state
        kind = _Part if state.flags.no_compile else _Whole
        state.library = kind(state.targetctx.codegen(), function.__name__)
        state.library.enable_object_caching()
        state.typingctx = _typing_context()
        collecting = gc.isenabled()
        gc.disable()  # the collector would walk the compiler's objects over and over
        try:
            return super().compile_extra(function)
        finally:
            if collecting:
                gc.enable()


def register(function: Function, options: dict[str, Any]) -> Function:
    """Let kernels call a function, which is compiled with these options for each set of types."""

    @cache
    def compiled(argument_types: tuple[Any, ...]) -> Any:
        flags = compiler.Flags()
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
